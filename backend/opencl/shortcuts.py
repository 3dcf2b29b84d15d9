"""A queue's two commonest calls in native code, since on a GPU each microsecond of theirs shows."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from ..cpu.runtime.native.launches import DriverQueue
from ..cpu.system import address_of
from . import library, native
from .handles import Handle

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
def _launch_definition() -> int:
    definition = _MethodDefinition(b"launch", library.load()["launch"], _TAKES_ONE_OBJECT, None)
    native.leak(definition)
    return ctypes.addressof(definition)


class Shortcuts:
    """The caller keeps the queue alive, and lets one thread in at a time."""

    def __init__(self, queue: Handle) -> None:
        self._record = DriverQueue(
            handle=queue.pointer,
            launch_function=address_of(native.launch),
            marker_function=address_of(native.marker),
            flush_function=address_of(native.flush),
            event_info_function=address_of(native.get_event_info),
            release_function=address_of(native.release_event),
        )
        address = ctypes.addressof(self._record)
        self.launch: Callable[[bytes], int] = _new_method(_launch_definition(), address, None)
        """Takes `Plan.packed`, keeps the GIL and gives the driver's status."""
        finish_soon: Any = ctypes.CFUNCTYPE(ctypes.c_int32)(library.load()["finish_soon"])
        finish_soon.argtypes = None
        self.finish_soon: Callable[[], int] = functools.partial(
            finish_soon, native.argument(address)
        )
        """Polls a marker for about a millisecond without the GIL, and gives its status."""

    # The last finalisers run when modules have lost their globals, hence the defaults.
    def __del__(
        self, own: type[Handle] = Handle, release: Callable[[int], object] = native.release_event
    ) -> None:
        own(self._record.spent_event, release)
