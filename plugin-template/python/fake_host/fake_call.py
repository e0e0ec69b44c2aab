"""The interface `call`."""

import json
import re
from random import Random

from wit_world.imports import call
from wit_world.imports.types import Code

from .memory import failure, state

MILLISECONDS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def get_caller() -> call.Caller:
    return state.caller


def get_user() -> call.User | None:
    return state.user


def get_scope() -> call.Scope | None:
    return state.scope


def is_own_scope() -> bool:
    return True


def awake_since() -> int:
    return 0


def get_id() -> str:
    return "call"


def is_running(call_id: str) -> bool:
    return call_id == get_id()


def now() -> int:
    return state.now


def time_zone() -> str:
    return "UTC"


def parse_since(text: str) -> int:
    """It knows epoch milliseconds, and whole seconds, minutes, hours and days."""
    match = re.fullmatch(r"(\d+)([smhd]?)", text)
    if match is None:
        raise failure(Code.INVALID_INPUT, f"{text!r} must be a length of time")
    return max(0, state.now - int(match[1]) * MILLISECONDS[match[2]]) if match[2] else int(text)


def random() -> int:
    """Another number each time, and the same ones in each run."""
    return Random(len(state.calls)).getrandbits(64)


def sleep(milliseconds: int) -> None:
    state.now += milliseconds


def log(level: call.Level, message: str) -> None:
    state.log.append(message)


def progress(message: str) -> None:
    pass


def notice(message: str) -> None:
    state.notices.append(message)


def set_failure_details(details: str) -> None:
    state.failure_details = json.loads(details)


def config(key: str) -> str | None:
    return state.config.get(key)
