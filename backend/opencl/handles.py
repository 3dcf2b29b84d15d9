"""References to a driver's objects, given up without the GIL.

The last release of an object can take long: a context joins threads, a buffer waits for the GPU,
and a program waits for any build that PoCL is running. pyopencl would hold the GIL meanwhile.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from typing import Any

from .helper import Helper

_releaser = Helper("jocl-driver-release")
_process = os.getpid()
_is_open = True
_has_serial_driver = False
serial_lock = threading.RLock()
"""Held during calls into a driver that cannot take two at once."""


class Handle:
    """Owns one reference. `native` is pyopencl's view of it, which never holds the last one."""

    pointer = 0

    def __init__(self, pointer: int, release: Callable[[int], object], wrapper: Any = None) -> None:
        self.pointer = pointer
        self._release = release
        self.native: Any = wrapper and wrapper.from_int_ptr(pointer)  # which retains it

    def __del__(self) -> None:
        self.native = None
        if self.pointer and _is_open and os.getpid() == _process:
            self._give_up()

    def _give_up(self) -> None:
        if _has_serial_driver:
            _releaser.submit(_release_in_turn, self._release, self.pointer)
        else:
            self._release(self.pointer)


class SlowHandle(Handle):
    """One whose release may wait for other work, and so is left to a thread."""

    def _give_up(self) -> None:
        _releaser.submit(_release_in_turn, self._release, self.pointer)


class ContextHandle(SlowHandle):
    """With what every object of a context has to know about it."""

    is_lost = False
    """Whether a fault on the GPU has ended it."""
    platform = ""
    """The name, for working around a driver's faults."""


def _release_in_turn(release: Callable[[int], object], pointer: int) -> None:
    with serial_lock:
        release(pointer)


def expect_serial_driver() -> None:
    """From now on every release takes `serial_lock`, for which a finaliser must not wait."""
    global _has_serial_driver
    _has_serial_driver = True


def close(seconds: float) -> bool:
    """Leaves what is still alive to the end of the process. False if a release is stuck."""
    global _is_open
    _is_open = False
    with suppress(Empty):
        return bool(_releaser.submit(bool, True).get(timeout=seconds))
    return False
