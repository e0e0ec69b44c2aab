"""The interface `events`."""

import re

from wit_world.imports.events import Event
from wit_world.imports.types import Code

from .memory import failure, state


def is_streamed() -> bool:
    return state.is_streamed


def last_event_id() -> str | None:
    return state.last_event_id


def emit(events: list[Event]) -> None:
    for event in events:
        if event.name in ("result", "error") or not re.fullmatch(r"[a-z0-9-]{1,30}", event.name):
            raise failure(Code.INVALID_INPUT, f"{event.name!r} is no name for an event")
    state.emitted.extend(events)
