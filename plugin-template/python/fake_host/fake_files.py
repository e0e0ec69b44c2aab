"""The interface `files`. It works on a temporary folder, so that `open` sees the same files."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator, MutableMapping
from pathlib import Path

from wit_world.imports import files
from wit_world.imports.types import Code

from .memory import failure

ROOT = Path(tempfile.mkdtemp(prefix="fake-host-"))
atexit.register(shutil.rmtree, ROOT, ignore_errors=True)


class Contents(MutableMapping[str, bytes]):
    """Each file's bytes, by its relative path."""

    def __getitem__(self, path: str) -> bytes:
        if not _locate(path).is_file():
            raise KeyError(path)
        return read(path)

    def __setitem__(self, path: str, data: bytes) -> None:
        write(path, data, files.Existing.REPLACE)

    def __delitem__(self, path: str) -> None:
        delete(path)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(file.relative_to(ROOT).as_posix() for file in ROOT.rglob("*") if file.is_file()))

    def __len__(self) -> int:
        return sum(1 for _ in self)


contents = Contents()


def enter_new_root() -> None:
    shutil.rmtree(ROOT)
    ROOT.mkdir(mode=0o700)
    os.chdir(ROOT)


def read(path: str) -> bytes:
    return _file(path).read_bytes()


def list_directory(path: str) -> list[files.Entry]:
    folder = _existing(path)
    if not folder.is_dir():
        raise failure(Code.INVALID_INPUT, f"{path} is not a folder")
    return [_entry(child) for child in sorted(folder.iterdir())]


def stat(path: str) -> files.Entry:
    return _entry(_existing(path))


def write(path: str, data: bytes, existing: files.Existing) -> None:
    _make_room(path, existing).write_bytes(data)


def list_skipped(path: str) -> list[tuple[str, files.SkipReason]]:
    return []


def delete(path: str) -> None:
    place = _existing(path)
    if not place.is_dir():
        place.unlink()
    elif any(place.iterdir()):
        raise failure(Code.CONFLICT, f"{path} is not empty")
    else:
        place.rmdir()


def rename(path: str, new_path: str, existing: files.Existing) -> None:
    _file(path).replace(_make_room(new_path, existing))


def _locate(path: str) -> Path:
    if path.startswith("/") or ".." in path.split("/"):
        raise failure(Code.DENIED, f"{path} leaves the scope")
    return ROOT / path


def _existing(path: str) -> Path:
    if not _locate(path).exists():
        raise failure(Code.NOT_FOUND, f"{path} does not exist")
    return _locate(path)


def _file(path: str) -> Path:
    if not _existing(path).is_file():
        raise failure(Code.INVALID_INPUT, f"{path} is not a regular file")
    return _locate(path)


def _make_room(path: str, existing: files.Existing) -> Path:
    place = _locate(path)
    if existing == files.Existing.KEEP and place.exists():
        raise failure(Code.CONFLICT, f"{path} exists")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _entry(place: Path) -> files.Entry:
    status = place.stat()
    return files.Entry(place.name, place.is_dir(), status.st_size, status.st_mtime_ns // 1_000_000)
