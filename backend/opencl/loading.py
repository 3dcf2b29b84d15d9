"""Gets the native code that serves a GPU ready, in the background.

Until it is loaded, or if it cannot be, transfers are left to the driver and launches to ctypes.
"""

from __future__ import annotations

import functools

from .helper import Helper, Outcome

is_done = False
"""From then on `ring` and `shortcuts` work, and cost nothing to import."""


@functools.cache
def start() -> Outcome:
    """A GPU's driver takes longer to create a context than this takes beside it."""
    return Helper("jocl-loader").submit(_load)


def _load() -> None:
    global is_done
    from . import library, ring, shortcuts  # noqa: F401

    library.load()
    is_done = True
