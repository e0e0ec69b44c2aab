"""Makes every import, however late, load from the embedded files. No code is ever loaded from the project."""

import linecache
import sys
from importlib.machinery import FileFinder, SourceFileLoader
from typing import Any

from . import embedded

APP = f"{embedded.ROOT}/app"
PACKAGES = f"{embedded.ROOT}/packages"
STANDARD_LIBRARY = f"{embedded.ROOT}/python"

# Where componentize-py shows each folder during the build, in the order in which imports search them.
SOURCES = {
    "/python": STANDARD_LIBRARY,
    "/world": f"{embedded.ROOT}/world",
    "/bundled": f"{embedded.ROOT}/bundled",
    "/0": APP,
    "/1": PACKAGES,
}


def install() -> None:
    sys.dont_write_bytecode = True
    sys.path[:] = SOURCES.values()
    sys.path_hooks[:] = [_finder]
    sys.path_importer_cache.clear()
    sys.prefix = sys.exec_prefix = sys.base_prefix = sys.base_exec_prefix = STANDARD_LIBRARY

    for module in sys.modules.values():
        if hasattr(module, "__path__"):
            module.__path__[:] = [_moved(path) for path in module.__path__]
        if path := getattr(module, "__file__", None):
            module.__file__ = _moved(path)

    read_lines = linecache.updatecache

    def read_embedded_lines(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
        # A traceback would otherwise look in the project for the source of each frame.
        path = _moved(filename)
        return read_lines(path, module_globals) if embedded.holds(path) else []

    linecache.updatecache = read_embedded_lines


def _moved(path: str) -> str:
    """The embedded path for that of a module which was loaded before `install`."""
    for source, target in SOURCES.items():
        if path.startswith(f"{source}/"):
            return target + path.removeprefix(source)
    return path


class _Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return embedded.read(path)


def _finder(path: str) -> FileFinder:
    if not embedded.holds(path):
        raise ImportError(f"{path} is not part of the component")
    return FileFinder(path, (_Loader, [".py"]))
