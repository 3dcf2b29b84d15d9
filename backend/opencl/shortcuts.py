"""A queue's two commonest calls in native code, since on a GPU each microsecond of theirs shows."""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable
from typing import Any

from ..cpu.runtime.native import launches as code
from ..cpu.system import address_of
from . import library, native
from .handles import Handle
from .kernel import Bound

_POLL_SECONDS = 50e-6
_TAKES_NOTHING = 4  # METH_NOARGS
_TAKES_ONE_OBJECT = 8  # METH_O

_new_method = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@functools.cache
def _definition(name: str, flags: int) -> int:
    definition = _MethodDefinition(name.encode(), library.load()[name], flags, None)
    native.leak(definition)
    return ctypes.addressof(definition)


class Shortcuts:
    """`relaunch` and `finish` change `launched` and `open_ended`, and take no lock.

    So whoever holds the queue's lock calls `close` before relying on those or on the order of the
    commands, and from then on the two decline. The caller keeps the queue alive.
    """

    __slots__ = ("_objects", "_record", "finish", "launch", "relaunch")

    def __init__(
        self, queue: Handle, launched: list[Bound], most_launches: int, open_ended: set[int]
    ) -> None:
        key = queue.pointer
        self._objects = launched, open_ended, key
        self._record = code.DriverQueue(
            handle=queue.pointer,
            launch_list=id(launched),
            most_launches=most_launches,
            open_ended_set=id(open_ended),
            open_ended_key=id(key),
            launch_function=address_of(native.launch),
            marker_function=address_of(native.marker),
            flush_function=address_of(native.flush),
            finish_function=address_of(native.finish),
            event_info_function=address_of(native.get_event_info),
            release_function=address_of(native.release_event),
        )
        self.launch: Callable[[bytes], int] = self._method("launch", _TAKES_ONE_OBJECT)
        """Takes `Plan.packed`, keeps the GIL and gives the driver's status."""
        self.relaunch: Callable[[Bound], int] = self._method("relaunch", _TAKES_ONE_OBJECT)
        """The same, and notes the launch. Above 0 if it declines."""
        self.finish: Callable[[], int] = self._method("finish", _TAKES_NOTHING)
        """Waits without the GIL, and for about a millisecond at most if the work is open-ended.

        Unless it gives 0, there may be a failure to report, or more to wait for.
        """

    def _method(self, name: str, flags: int) -> Any:
        return _new_method(_definition(name, flags), ctypes.addressof(self._record), None)

    def open(self, has_only_launches: bool) -> None:
        self._record.access = code.FOR_WAITS_TOO if has_only_launches else code.FOR_LAUNCHES

    def close(self) -> None:
        """A wait for brief launches is deaf to Ctrl-C, so no command may get in before it ends."""
        self._record.access = code.CLOSED
        while self._record.is_in_finish:
            time.sleep(_POLL_SECONDS)

    def pass_on_failure(self, report: Callable[[int], object]) -> None:
        """With the status that `finish` has met, if any."""
        if status := self._record.unreported:
            report(status)
            self._record.unreported = 0

    # The last finalisers run when modules have lost their globals, hence the defaults.
    def __del__(
        self, own: type[Handle] = Handle, release: Callable[[int], object] = native.release_event
    ) -> None:
        own(self._record.spent_event, release)
