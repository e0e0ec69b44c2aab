"""Loads `app.py`, and fails the build if it imports what the component would lack."""

import ast
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType

from . import embedded
from .importing import APP, PACKAGES


def load_app() -> ModuleType:
    try:
        app = importlib.import_module("app")
    except ModuleNotFoundError as error:
        place = traceback.extract_tb(error.__traceback__)
        frame = next(frame for frame in reversed(place) if not frame.filename.startswith("<"))
        raise _missing(error.name or "", frame.filename, frame.lineno) from None
    _check_late_imports()
    return app


def _check_late_imports() -> None:
    paths = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    pending = [path for path in paths if path.startswith(f"{APP}/") and "/sdk_runtime/" not in path]
    seen = set(pending)
    while pending:
        path = pending.pop()
        for name, line in _unconditional_imports(ast.parse(embedded.read(path))):
            try:
                # A call would have to compile it each time, and this also finds what the module itself lacks.
                source = _load(name)
            except ModuleNotFoundError as error:
                raise _missing(error.name or name, path, line) from None
            if source.startswith(f"{APP}/") and source not in seen:
                seen.add(source)
                pending.append(source)


def _load(name: str) -> str:
    """Returns the module's path. The author's own is only found: they may import it late for what loading it does."""
    top = name.partition(".")[0]
    spec = None if top in sys.modules else importlib.util.find_spec(top)
    if spec and spec.origin and spec.origin.startswith(f"{APP}/"):
        return spec.origin
    try:
        importlib.import_module(name)
    except ModuleNotFoundError:
        raise
    except Exception:  # noqa: BLE001, S110
        # It may need the host to load, which only a call has.
        pass
    return ""


def _unconditional_imports(node: ast.AST) -> Iterator[tuple[str, int]]:
    if isinstance(node, ast.Import):
        yield from ((alias.name, node.lineno) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
        yield node.module, node.lineno
    elif not _is_guard(node):
        for child in ast.iter_child_nodes(node):
            yield from _unconditional_imports(child)


def _is_guard(node: ast.AST) -> bool:
    """Whether the author expects that an import in it may fail or never run."""
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) for handler in node.handlers if handler.type]
        return any("ImportError" in names or "ModuleNotFoundError" in names for names in caught)
    if isinstance(node, ast.If):
        return any(word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "__name__", "sys."))
    return False


def _missing(name: str, path: str, line: int | None) -> ImportError:
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        advice = "Python for WebAssembly does not have it. Do without the module that needs it."
    elif top != name and os.path.isdir(f"{PACKAGES}/{top}"):
        advice = f"{top} has no such module in Python. If it is native code, choose a package that is pure Python."
    else:
        advice = "It is not in .venv, or it is native code. Add a pure Python package that has it to requirements.txt."
    return ImportError(f"{path.removeprefix(f'{APP}/')}:{line} needs the module {name}. {advice}")
