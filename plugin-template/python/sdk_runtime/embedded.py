"""Keeps the standard library, the packages and the component's own files in memory, as a read-only folder.

At run time the real file system is the caller's project. No path below `ROOT` ever reaches it.
"""

import builtins
import errno
import io
import os
import posix
import stat
import tokenize
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, Self

ROOT = "/.component"

# The parts of the standard library that need a screen or a process. They are a third of its size.
UNUSABLE = {
    f"/python/{name}"
    for name in [
        "config-3.14-wasm32-wasi",
        "ensurepip",
        "idlelib",
        "pydoc_data",
        "tkinter",
        "turtle.py",
        "turtledemo",
        "venv",
    ]
}

# By absolute path: a file's compressed bytes, or a folder's names.
_nodes: dict[str, bytes | list[str]] = {}


def install(sources: Mapping[str, str]) -> None:
    """Takes in each folder of `sources` under the path that it maps to, and makes Python's file functions see it."""
    _nodes[ROOT] = [os.path.basename(target) for target in sources.values()]
    for source, target in sources.items():
        _take(source, target)

    replacements: dict[str, Callable[..., object]] = {
        "access": _access,
        "listdir": _listdir,
        "lstat": _stat,
        "scandir": _Entries,
        "stat": _stat,
    }
    for name, replacement in replacements.items():
        # The import system calls `posix`, and everything else `os`.
        vars(os)[name] = vars(posix)[name] = _Diverted(getattr(os, name), replacement)
    vars(builtins)["open"] = vars(io)["open"] = vars(tokenize)["_builtin_open"] = _Diverted(open, _open)


def holds(path: str) -> bool:
    return path == ROOT or path.startswith(f"{ROOT}/")


def read(path: str) -> bytes:
    node = _find(path)
    if isinstance(node, list):
        raise _error(errno.EISDIR, path)
    return zlib.decompress(node)


def _take(source: str, target: str) -> None:
    if not os.path.isdir(source):
        with open(source, "rb") as file:
            _nodes[target] = zlib.compress(file.read())
        return
    names = sorted(name for name in os.listdir(source) if name != "__pycache__" and f"{source}/{name}" not in UNUSABLE)
    _nodes[target] = names
    for name in names:
        _take(f"{source}/{name}", f"{target}/{name}")


class _Diverted:
    """Calls `embedded` for a path below `ROOT`. It is no function, since a built-in does not bind as a method."""

    def __init__(self, real: Callable[..., object], embedded: Callable[..., object]) -> None:
        self.__name__ = real.__name__
        self._real = real
        self._embedded = embedded

    def __call__(self, *arguments: Any, **options: Any) -> object:
        if arguments and isinstance(arguments[0], str | bytes | os.PathLike):
            path = os.fsdecode(arguments[0])
            if holds(path):
                return self._embedded(path, *arguments[1:], **options)
        return self._real(*arguments, **options)


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _find(path: str) -> bytes | list[str]:
    node = _nodes.get(os.path.normpath(path))
    if node is None:
        raise _error(errno.ENOENT, path)
    return node


def _access(path: str, mode: int, **_: object) -> bool:
    return os.path.normpath(path) in _nodes and not mode & os.W_OK


def _listdir(path: str) -> list[str]:
    node = _find(path)
    if not isinstance(node, list):
        raise _error(errno.ENOTDIR, path)
    return list(node)


def _stat(path: str, **_: object) -> os.stat_result:
    node = _find(path)
    mode = stat.S_IFDIR | 0o555 if isinstance(node, list) else stat.S_IFREG | 0o444
    size = 0 if isinstance(node, list) else len(read(path))
    return os.stat_result((mode, id(node), 0, 1, 0, 0, size, 0, 0, 0))


class _File(io.BytesIO):
    name: str


def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **_: object,
) -> IO[Any]:
    if set(mode) - set("rbt"):
        raise _error(errno.EROFS, path)
    file = _File(read(path))
    file.name = path
    return file if "b" in mode else io.TextIOWrapper(file, encoding or "utf-8", errors, newline)


class _Entry:
    """As `os.DirEntry`."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: object) -> bool:
        return isinstance(_find(self.path), list)

    def is_file(self, **_: object) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    def is_junction(self) -> bool:
        return False

    def stat(self, **_: object) -> os.stat_result:
        return _stat(self.path)


class _Entries(Iterator[_Entry]):
    """As what `os.scandir` returns."""

    def __init__(self, path: str) -> None:
        self._entries = iter([_Entry(path, name) for name in _listdir(path)])

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def close(self) -> None:
        pass
