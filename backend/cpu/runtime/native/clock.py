"""The time, for the thread pool and the relay. Native code: see this package's docstring."""

from __future__ import annotations

from . import primitives as c


def now() -> int:
    stored = -1
    returned = c.read_clock(c.address_of(stored))
    return returned if stored == -1 else stored
