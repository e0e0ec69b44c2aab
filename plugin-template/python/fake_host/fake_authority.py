"""The interface `authority`. A handle is its authority's name behind a prefix."""

from collections.abc import Iterator
from contextlib import contextmanager

from wit_world.imports import actions
from wit_world.imports.types import Code

from .memory import failure, state

PREFIX = "handle of "
# Between the names of two authorities, in that of a handle which was narrowed.
JOINED = " and "


def get_handle() -> str:
    return PREFIX + state.authority


def check(handle: str) -> None:
    reason = why_ended(name_of(handle))
    if reason is not None:
        raise failure(Code.DENIED, reason, '{"reason": "authority-ended"}')


def narrow(handle: str) -> str:
    return PREFIX + name_of(handle) + JOINED + state.authority


def invoke_as(handle: str, action: str, arguments: str) -> str:
    check(handle)
    with acting_as(name_of(handle)):
        return actions.invoke(action, arguments)


def name_of(handle: str) -> str:
    if not handle.startswith(PREFIX):
        raise failure(Code.DENIED, "that is no handle that this family was given")
    return handle.removeprefix(PREFIX)


def why_ended(authority: str) -> str | None:
    ended = state.ended_authorities
    return next((ended[name] for name in authority.split(JOINED) if name in ended), None)


@contextmanager
def acting_as(authority: str) -> Iterator[None]:
    """Within it, calls have the authority of that name."""
    before = state.authority
    state.authority = authority
    try:
        yield
    finally:
        state.authority = before
