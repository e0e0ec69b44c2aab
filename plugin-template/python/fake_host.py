"""An in-memory host. Importing this stands in for the bindings that componentize-py makes, so import it before `app`.

When the component imports another interface, add it to `MODULES`.
"""

import sys
from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

Payload = TypeVar("Payload")
Code = Enum("Code", "INVALID_INPUT DENIED NOT_FOUND CONFLICT TOO_LARGE BUSY CANCELLED FAILED UNAVAILABLE TIMEOUT")


@dataclass
class Failure:
    code: Code
    message: str
    details: str | None = None


@dataclass(frozen=True)
class Err(Exception, Generic[Payload]):
    value: Payload


Space = Enum("Space", "USER PROJECT DEPLOYMENT")


@dataclass(frozen=True)
class Key:
    space: Space
    name: str


@dataclass
class At:
    value: int


@dataclass
class Wakeup:
    moment: At
    action: str
    input: str


@dataclass
class NamedWakeup:
    name: str
    wakeup: Wakeup
    authority: str | None


@dataclass
class Check:
    value: tuple[Key, bytes | None]


@dataclass
class Put:
    value: tuple[Key, bytes]


@dataclass
class Wake:
    value: NamedWakeup


HANDLE = "handle of the caller"

contents: dict[str, bytes] = {}
stored: dict[Key, bytes] = {}
wakeups: dict[str, NamedWakeup] = {}


def reset() -> None:
    contents.clear()
    stored.clear()
    wakeups.clear()


def read(path: str) -> bytes:
    if path not in contents:
        raise Err(Failure(Code.NOT_FOUND, f"{path} does not exist"))
    return contents[path]


def check(handle: str) -> None:
    if handle != HANDLE:
        raise Err(Failure(Code.DENIED, "that is no handle that this family was given"))


def commit(changes: list[Check | Put | Wake]) -> None:
    for change in changes:
        if isinstance(change, Wake):
            check(change.value.authority or HANDLE)
        if isinstance(change, Check) and stored.get(change.value[0]) != change.value[1]:
            raise Err(Failure(Code.CONFLICT, f"{change.value[0].name} has changed"))
    stored.update(change.value for change in changes if isinstance(change, Put))
    wakeups.update((change.value.name, change.value) for change in changes if isinstance(change, Wake))


authority = SimpleNamespace(get_handle=lambda: HANDLE, check=check)
call = SimpleNamespace(random=lambda: 0, sleep=lambda milliseconds: None)
files = SimpleNamespace(read=read)
storage = SimpleNamespace(Wakeup=Wakeup, Moment_At=At)
spaces = SimpleNamespace(
    get=stored.get,
    commit=commit,
    Space=Space,
    Key=Key,
    NamedWakeup=NamedWakeup,
    Change_Check=Check,
    Change_Put=Put,
    Change_Wake=Wake,
)

MODULES: dict[str, Any] = {
    "componentize_py_types": SimpleNamespace(Err=Err),
    "wit_world": SimpleNamespace(WitWorld=object),
    "wit_world.imports": SimpleNamespace(authority=authority, call=call, files=files, spaces=spaces, storage=storage),
    "wit_world.imports.types": SimpleNamespace(Code=Code, Failure=Failure),
}
sys.modules.update(MODULES)
