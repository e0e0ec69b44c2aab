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


@dataclass
class Item:
    key: str
    value: bytes


@dataclass
class Check:
    value: tuple[str, bytes | None]


@dataclass
class Put:
    value: Item


contents: dict[str, bytes] = {}
stored: dict[str, bytes] = {}


def reset() -> None:
    contents.clear()
    stored.clear()


def read(path: str) -> bytes:
    if path not in contents:
        raise Err(Failure(Code.NOT_FOUND, f"{path} does not exist"))
    return contents[path]


def commit(steps: list[Check | Put]) -> None:
    for key, expected in (step.value for step in steps if isinstance(step, Check)):
        if stored.get(key) != expected:
            raise Err(Failure(Code.CONFLICT, f"{key} has changed"))
    stored.update((step.value.key, step.value.value) for step in steps if isinstance(step, Put))


call = SimpleNamespace(random=lambda: 0, sleep=lambda milliseconds: None)
files = SimpleNamespace(read=read)
storage = SimpleNamespace(get=stored.get, commit=commit, Item=Item, Step_Check=Check, Step_Put=Put)

MODULES: dict[str, Any] = {
    "componentize_py_types": SimpleNamespace(Err=Err),
    "wit_world": SimpleNamespace(WitWorld=object),
    "wit_world.imports": SimpleNamespace(call=call, files=files, storage=storage),
    "wit_world.imports.types": SimpleNamespace(Code=Code, Failure=Failure),
}
sys.modules.update(MODULES)
