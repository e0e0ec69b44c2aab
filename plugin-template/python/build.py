"""Builds build/component.wasm from this folder and the packages of its .venv, and from nothing else."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
STAGE = FOLDER / "build/stage"
OUTPUT = FOLDER / "build/component.wasm"

# What every build needs, by the name that it is imported with.
TOOLS = {"componentize_py": "componentize-py==0.25.1", "tzdata": "tzdata"}

# Native code cannot run in a component. Many packages that have some fall back to Python without it.
NEVER_TAKEN = ["__pycache__", "*.pyc", "*.pyi", "*.so", "*.so.*", "*.dylib", "*.wasm"]
OWN_NOT_TAKEN = ["bindings", "build", "build.py", "fake_host", "fake_host.py", "test_*.py", "tests", "wit"]
PACKAGES_NOT_TAKEN = ["_distutils_hack", "componentize_py*", "pip", "pip-*", "setuptools", "setuptools-*"]

LOADER_FRAME = re.compile(r'  File ".*/(sdk_runtime|importlib)/.*\n(    .*\n)*')


def copy(source: Path, target: Path, not_at_top: list[str], nowhere: list[str]) -> None:
    def ignore(folder: str, names: list[str]) -> set[str]:
        patterns = nowhere + not_at_top if Path(folder) == source else nowhere
        environments = {name for name in names if Path(folder, name, "pyvenv.cfg").exists()}
        return environments | shutil.ignore_patterns(*patterns)(folder, names)

    shutil.copytree(source, target, ignore=ignore, ignore_dangling_symlinks=True)


def install_missing_tools() -> None:
    missing = [requirement for module, requirement in TOOLS.items() if importlib.util.find_spec(module) is None]
    if missing and subprocess.run([sys.executable, "-m", "pip", "install", *missing], check=False).returncode != 0:
        sys.exit(f"The build needs {' and '.join(missing)}, which pip could not install.")


def componentize_py(*arguments: str | Path) -> None:
    tool = Path(sysconfig.get_path("scripts"), "componentize-py")
    command = [tool, "--quiet", "--wit-path", FOLDER / "wit", "--world", "family", *arguments]
    # Without VIRTUAL_ENV, it looks for packages elsewhere.
    environment = {**os.environ, "VIRTUAL_ENV": sys.prefix, "RUST_BACKTRACE": "0"}
    result = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        # The component's own error stands between the tool's traceback and a repetition of its last line.
        _, found, own = result.stderr.partition("\nAssertionError: ")
        if not found or "Traceback" not in own:
            sys.exit(result.stderr)
        report = LOADER_FRAME.sub("", own.rsplit("\nCaused by:", 1)[0])
        sys.exit(
            report.replace("/.component/app/", "").replace("Traceback (most recent call last):\nImportError: ", "")
        )


def main() -> None:
    if Path(sys.prefix).resolve() != (FOLDER / ".venv").resolve():
        sys.exit("build.py takes its packages from this folder's .venv; run `chamberlain component build`.")
    install_missing_tools()

    for stale in (STAGE, FOLDER / "bindings"):
        shutil.rmtree(stale, ignore_errors=True)
    componentize_py("bindings", FOLDER / "bindings")

    # Dot files, such as .env, stay out at any depth: whoever has the component can read what is in it.
    copy(FOLDER, STAGE / "app", OWN_NOT_TAKEN, [*NEVER_TAKEN, ".*", "node_modules"])
    copy(Path(sysconfig.get_path("purelib")), STAGE / "packages", PACKAGES_NOT_TAKEN, NEVER_TAKEN)
    paths: list[str | Path] = ["--python-path", STAGE / "app", "--python-path", STAGE / "packages"]
    componentize_py("componentize", "sdk_runtime.entry", *paths, "--output", OUTPUT)
    shutil.rmtree(STAGE)


if __name__ == "__main__":
    main()
