"""The interface `spaces`."""

from copy import deepcopy

from wit_world.imports import spaces, storage
from wit_world.imports.types import Code

from . import fake_authority
from .memory import Wakeup, failure, state

# What a commit can change.
DURABLE = ["storage", "project_storage", "deployment_storage", "wakeups", "publications"]
SEALED = "sealed "


def get(key: spaces.Key) -> bytes | None:
    return _keys(key.space).get(key.name)


def scan(prefix: spaces.Key, after: str | None, limit: int) -> list[storage.Item]:
    keys = _keys(prefix.space)
    names = [name for name in sorted(keys) if name.startswith(prefix.name) and (after is None or name > after)]
    return [storage.Item(name, keys[name]) for name in names[:limit]]


def commit(changes: list[spaces.Change]) -> None:
    before = {name: deepcopy(getattr(state, name)) for name in DURABLE}
    try:
        for change in changes:
            _apply(change)
    except Exception:
        vars(state).update(before)
        raise


def seal(text: str) -> str:
    return SEALED + text


def unseal(sealed: str) -> str:
    if not sealed.startswith(SEALED):
        raise failure(Code.DENIED, "this family has not sealed that")
    return sealed.removeprefix(SEALED)


def _apply(change: spaces.Change) -> None:
    match change:
        case spaces.Change_Check((key, expected)):
            if get(key) != expected:
                raise failure(Code.CONFLICT, f"{key.name} has changed")
        case spaces.Change_Put((key, value)):
            _keys(key.space)[key.name] = value
        case spaces.Change_Delete(key):
            _keys(key.space).pop(key.name, None)
        case spaces.Change_Wake(named):
            owner = state.authority if named.authority is None else fake_authority.name_of(named.authority)
            state.wakeups[named.name] = Wakeup(named.wakeup.moment, named.wakeup.action, named.wakeup.input, owner)
        case spaces.Change_CancelWakeup(name):
            state.wakeups.pop(name, None)
        case spaces.Change_Publish(publication):
            state.publications.append(publication)
        case _:
            raise TypeError(f"{change!r} is no spaces.Change")


def _keys(space: spaces.Space) -> dict[str, bytes]:
    if space == spaces.Space.USER:
        return state.storage
    if space == spaces.Space.DEPLOYMENT:
        return state.deployment_storage
    if state.scope is None or state.scope.project is None:
        raise failure(Code.INVALID_INPUT, "the project's space needs a scope that is in a project")
    return state.project_storage.setdefault(state.scope.project.id, {})
