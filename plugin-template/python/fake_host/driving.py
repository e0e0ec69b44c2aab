"""What a test does to the host and to the family."""

import importlib
import json
from collections.abc import Mapping
from typing import Any

from sdk_runtime import http_clients
from wit_world.imports import call, http, storage

from . import fake_authority, fake_files
from .fake_authority import acting_as as acting_as  # noqa: PLC0414
from .memory import OPERATOR, State, Wakeup, state

# `urllib`, `requests` and `httpx` reach the fake host, as they would the real one.
http_clients.install()


def reset() -> None:
    """Forgets everything, and makes the scope's empty root the working directory."""
    vars(state).update(vars(State()))
    fake_files.enter_new_root()


def run(action: str, /, **arguments: object) -> Any:
    """Calls one of the family's actions by its full name, and returns its result."""
    return json.loads(_exports().invoke(action, json.dumps(arguments)))


def respond(
    url: str,
    body: bytes | str = b"",
    *,
    method: str = "GET",
    status: int = 200,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Sets what requests with this method and URL get."""
    data = body.encode() if isinstance(body, str) else body
    state.responses[method, url] = http.Response(status, list((headers or {}).items()), data)


def fire_wakeups() -> None:
    """Fires the timed wake-ups that are due. One that fails stays set, as it would on the real host."""
    while name := next((name for name, wakeup in state.wakeups.items() if _is_due(wakeup)), None):
        wakeup = state.wakeups.pop(name)
        caller = state.caller
        state.caller = call.Caller_Component("self")
        try:
            _fire(name, wakeup)
        except Exception:
            state.wakeups.setdefault(name, wakeup)
            raise
        finally:
            state.caller = caller


def _exports() -> Any:
    return importlib.import_module("app").WitWorld()


def _is_due(wakeup: Wakeup) -> bool:
    has_ended = fake_authority.why_ended(wakeup.authority) is not None
    return has_ended or (isinstance(wakeup.moment, storage.Moment_At) and wakeup.moment.value <= state.now)


def _fire(name: str, wakeup: Wakeup) -> None:
    reason = fake_authority.why_ended(wakeup.authority)
    if reason is None:
        with acting_as(wakeup.authority):
            _exports().invoke(wakeup.action, wakeup.input)
        return
    manifest = json.loads(_exports().describe())
    for trigger in manifest.get("triggers", []):
        if trigger["on"] == "authority-ended":
            with acting_as(OPERATOR):
                run(f"{manifest['name']}.{trigger['action']}", wakeup=name, reason=reason)
