"""Turns plain functions into a Chamberlain component: its manifest, dispatch, failures and storage."""

import base64
import importlib
import inspect
import json
import sys
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Literal, TypeVar

from componentize_py_types import Err
from wit_world import WitWorld
from wit_world.imports import call, spaces, storage
from wit_world.imports.types import Code, Failure

JsonObject = Mapping[str, object]
Function = Callable[..., JsonObject | Awaitable[JsonObject | None] | None]
Action = TypeVar("Action", bound=Function)
Value = TypeVar("Value")

# Each round, one of the contending calls commits, so at least this many may contend.
MAX_ATTEMPTS = 100

FILE_CODES: dict[type, Code] = {
    FileExistsError: Code.CONFLICT,
    FileNotFoundError: Code.NOT_FOUND,
    PermissionError: Code.DENIED,
}


def failure(code: Code, message: str, details: JsonObject | None = None) -> Err[Failure]:
    """An exception that reaches the caller with this code, as those that host functions raise do."""
    return Err(Failure(code, message, None if details is None else json.dumps(details)))


def parameter(
    name: str,
    kind: Literal["string", "integer", "number", "boolean", "enum", "list", "object", "variant"],
    description: str,
    **members: object,
) -> JsonObject:
    """A parameter. `members` go into the manifest as they are, such as `required=True` or `maxLength=80`.

    With the feature `structures`, an object or a variant takes `properties`, and a list `items`.
    """
    return {"name": name, "type": kind, "description": description, **members}


def fields(**paths: str) -> JsonObject:
    """A view with one line for each label, showing the result's member at that path."""
    return {"view": "fields", "fields": [{"label": label, "path": path} for label, path in paths.items()]}


def attachment(name: str, media_type: str, data: bytes) -> JsonObject:
    """A file for the list `attachments` in the result of an action with `attaches=True`. Feature: `attachments`."""
    return {"name": name, "mediaType": media_type, "data": base64.b64encode(data).decode()}


def update(
    name: str, change: Callable[[Value], Value], *, default: Value, space: spaces.Space = spaces.Space.USER
) -> Value:
    """Stores `change` of the key's JSON value, or of `default`, and returns it.

    When another call writes the key first, `change` runs again on the newer value, so it must have no side effects.
    The shared spaces need the grant `storage.project` or `storage.deployment`.
    """
    key = spaces.Key(space, name)
    for attempt in range(MAX_ATTEMPTS):
        stored = spaces.get(key)
        value = change(default if stored is None else json.loads(stored))
        put = spaces.Change_Put((key, json.dumps(value).encode()))
        try:
            spaces.commit([spaces.Change_Check((key, stored)), put])
        except Err as error:
            if error.value.code != Code.CONFLICT:
                raise
            # A random pause keeps the same calls from colliding again.
            call.sleep(call.random() % (4 * attempt + 1))
        else:
            return value
    raise failure(Code.BUSY, "other calls keep changing the same key; try again")


def wake(name: str, at: int, action: str, arguments: JsonObject, *, authority: str | None = None) -> None:
    """Sets the wake-up `name` to call one of the family's actions, by its full name, at a time in epoch milliseconds.

    It needs the grant `wakeups`. It runs as this call does, or with a handle from the interface `authority`.
    """
    wakeup = storage.Wakeup(storage.Moment_At(at), action, json.dumps(arguments))
    spaces.commit([spaces.Change_Wake(spaces.NamedWakeup(name, wakeup, authority))])


class Family:
    """A family of actions. `members` go into the manifest as they are, such as `requires`, `needs` or `secrets`."""

    def __init__(self, name: str, *, version: str, description: str, **members: object) -> None:
        self._name = name
        self._manifest = {"name": name, "version": version, "description": description, **members}
        self._actions: list[JsonObject] = []
        self._functions: dict[str, Function] = {}

    def action(self, title: str, **members: object) -> Callable[[Action], Action]:
        """Declares a function as the action of its name, with dashes for underscores.

        It takes the input as keyword arguments, so an optional parameter needs a default. It may be `async`.
        `members` go into the action's manifest entry as they are, such as `scope` or `audience`.
        """

        def declare(function: Action) -> Action:
            name = function.__name__.replace("_", "-")
            self._actions.append({"name": name, "title": title, **members})
            self._functions[f"{self._name}.{name}"] = function
            if inspect.iscoroutinefunction(function):
                # Loaded during the build, it costs a call nothing.
                importlib.import_module("asyncio")
            return function

        return declare

    def exports(self) -> type[WitWorld]:
        """The class that implements the world's exports."""
        family = self

        class Exports(WitWorld):
            def describe(self) -> str:
                return json.dumps({**family._manifest, "actions": family._actions})

            def invoke(self, action: str, input: str) -> str:
                return family._invoke(action, input)

        return Exports

    def _invoke(self, action: str, arguments: str) -> str:
        if action not in self._functions:
            raise failure(Code.NOT_FOUND, f"{self._name} has no action {action}")
        # The host gives no arguments, and `argparse` and others expect a program's name.
        sys.argv = sys.argv or [self._name]
        try:
            result = self._functions[action](**json.loads(arguments))
            if isinstance(result, Coroutine):
                result = importlib.import_module("asyncio").run(result)
            return json.dumps({} if result is None else result, allow_nan=False)
        except Err:
            raise
        except (Exception, SystemExit) as error:
            # Any other exception would trap, and the caller would not learn its message.
            raise _failure_for(error) from error


def _failure_for(error: BaseException) -> Err[Failure]:
    """Keeps the code of a host's failure that an HTTP client or `open` has turned into an exception of its own."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ConnectionError | TimeoutError) and isinstance(cause.__cause__, Err):
            return Err(cause.__cause__.value)
        # `urllib` and `requests` raise an `OSError` that names no cause.
        cause = cause.__cause__ or (cause.__context__ if isinstance(error, OSError) else None)
    traceback.print_exception(error)
    return failure(FILE_CODES.get(type(error), Code.FAILED), f"{type(error).__name__}: {error}")
