"""Fits the modules that expect an operating system to the host."""

import importlib
import time
from typing import Any

from componentize_py_types import Err

from . import http_clients
from .after_import import after_import

# What the standard library imports behind the author's back. Any other module is compiled by each call that needs it.
PRELOADED = ["_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1", "encodings.utf_8_sig"]


def install() -> None:
    # Each of these would look in the project for a file of the system, and the host would audit the refusal.
    after_import("zoneinfo", lambda zoneinfo: zoneinfo.reset_tzpath([]))
    after_import("requests.utils", lambda utils: setattr(utils, "NETRC_FILES", ()))
    after_import("mimetypes", lambda mimetypes: mimetypes.knownfiles.clear())

    # It is a frozen dataclass, so `contextlib` could not set its traceback.
    type.__setattr__(Err, "__setattr__", Exception.__setattr__)

    after_import("asyncio", _adapt_asyncio)
    http_clients.install()
    for name in PRELOADED:
        importlib.import_module(name)


def _adapt_asyncio(asyncio: Any) -> None:
    class Timer:
        def select(self, timeout: float | None) -> list[object]:
            if timeout is None:
                raise RuntimeError("every task waits, and nothing can wake one")
            time.sleep(timeout)
            return []

    class Loop(asyncio.BaseEventLoop):  # type: ignore[misc]
        """The usual loop needs sockets and threads. This one has tasks and timers."""

        _selector = Timer()

        def _process_events(self, events: object) -> None:
            pass

        def _write_to_self(self) -> None:
            pass

        def run_in_executor(self, executor: object, function: Any, *arguments: object) -> object:
            async def run() -> object:
                return function(*arguments)

            return self.create_task(run())

    asyncio.new_event_loop = asyncio.events.new_event_loop = Loop
