"""The interface `storage`: `spaces`, in the user's space."""

from wit_world.imports import spaces, storage

from . import fake_spaces
from .memory import state

# What the real host counts for a key beyond its bytes, and its default limit.
KEY_OVERHEAD = 32
LIMIT = 64 << 20


def get(key: str) -> bytes | None:
    return fake_spaces.get(_key(key))


def scan(prefix: str, after: str | None, limit: int) -> list[storage.Item]:
    return fake_spaces.scan(_key(prefix), after, limit)


def commit(steps: list[storage.Step]) -> None:
    fake_spaces.commit([_change(step) for step in steps])


def get_usage() -> storage.Usage:
    all_keys = [state.storage, state.deployment_storage, *state.project_storage.values()]
    return storage.Usage(sum(_size(keys, "") for keys in all_keys), LIMIT)


def measure(prefix: str) -> int:
    return _size(state.storage, prefix)


def fire_wakeup(name: str) -> bool:
    wakeup = state.wakeups.get(name)
    if wakeup is None or not isinstance(wakeup.moment, storage.Moment_At):
        return False
    wakeup.moment = storage.Moment_At(min(wakeup.moment.value, state.now))
    return True


def _key(name: str) -> spaces.Key:
    return spaces.Key(spaces.Space.USER, name)


def _size(keys: dict[str, bytes], prefix: str) -> int:
    return sum(KEY_OVERHEAD + len(key.encode()) + len(value) for key, value in keys.items() if key.startswith(prefix))


def _change(step: storage.Step) -> spaces.Change:
    match step:
        case storage.Step_Check((name, expected)):
            return spaces.Change_Check((_key(name), expected))
        case storage.Step_Put(item):
            return spaces.Change_Put((_key(item.key), item.value))
        case storage.Step_Delete(name):
            return spaces.Change_Delete(_key(name))
        case storage.Step_Wake((name, wakeup)):
            return spaces.Change_Wake(spaces.NamedWakeup(name, wakeup, None))
        case storage.Step_CancelWakeup(name):
            return spaces.Change_CancelWakeup(name)
    raise TypeError(f"{step!r} is no storage.Step")
