"""Runs once, during the build. The component is a snapshot of the interpreter as this leaves it."""

import gc

from . import embedded, importing

embedded.install(importing.SOURCES)
importing.install()

# These load from the embedded files, so they come after them.
from . import adapters, checks

adapters.install()
WitWorld = checks.load_app().WitWorld

# A collection would write to each page of the snapshot, and so make every call copy it.
gc.collect()
gc.freeze()
