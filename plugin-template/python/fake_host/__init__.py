"""A host for tests. Importing this makes `wit_world`, so import it before `app`. It checks no grants and no limits.

`call`, `files`, `storage`, `spaces`, `authority`, `events`, `http` and `actions` work on `state`. Every other function
of the host fails until a test gives it an answer with `script`.
"""

from . import wit

wit.install()

# isort: split
from componentize_py_types import Err
from wit_world.imports import actions, authority, call, events, files, http, spaces, storage
from wit_world.imports.types import Code, Failure

from .dispatch import script
from .driving import acting_as, fire_wakeups, reset, respond, run
from .fake_files import contents
from .memory import state

__all__ = [
    "Code",
    "Err",
    "Failure",
    "acting_as",
    "actions",
    "authority",
    "call",
    "contents",
    "events",
    "files",
    "fire_wakeups",
    "http",
    "reset",
    "respond",
    "run",
    "script",
    "spaces",
    "state",
    "storage",
]
