"""Runs the relay's native code on page-locked memory and helper threads."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from ..cpu import host, system
from ..cpu.runtime.native import relay as code
from ..cpu.runtime.native.records import pointer
from ..errors import CLException
from . import library, memory, native
from .handles import Handle
from .helper import Helper

_SLOT_BYTES = 64 << 10
_SLOTS = code.MOST_SLOTS
_LEAST_CHUNK = 8
_MOST_READ_CHUNK = 32
_MOST_WRITE_CHUNK = 128
"""These three count slots. A read's are shorter, as the helpers idle until one has arrived."""
_BYTES_PER_HELPER = 256 << 10
_TURNS_AFTER_NAP = 50


@functools.cache
def _function(name: str, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *parameters)(library.load()[name])


class Ring:
    """Carries one transfer at a time."""

    def __init__(self, context: Handle, queue: Handle) -> None:
        self._queue, size = queue, _SLOTS * _SLOT_BYTES
        block = memory.page_locked(context, queue, size)
        self._block = np.empty(size, np.uint8) if block is None else block
        self.record = code.Ring(
            read_function=system.address_of(native.read_buffer),
            write_function=system.address_of(native.write_buffer),
            flush=system.address_of(native.flush),
            finish=system.address_of(native.finish),
            get_event_info=system.address_of(native.get_event_info),
            release_event=system.address_of(native.release_event),
            driver_queue=queue.pointer,
            first_slot=memory.address_of(self._block),
            slot_count=_SLOTS,
            slot_bytes=_SLOT_BYTES,
            least_chunk=_LEAST_CHUNK,
            most_read_chunk=_MOST_READ_CHUNK,
            most_write_chunk=_MOST_WRITE_CHUNK,
        )
        reference = ctypes.byref(self.record)  # which keeps it for as long as a helper runs
        self._close = functools.partial(_function("close"), reference)
        for number in range(min(code.MOST_HELPERS, host.core_count() * 3 // 4 - 2)):
            Helper("jocl-transfer").submit(_function("help_out", ctypes.c_int64), reference, number)

    def __del__(self) -> None:
        self._close()


class Passage:
    """One transfer. It does not keep the memory at either end alive."""

    def __init__(self, buffer: int, offset: int, address: int, size: int, is_read: bool) -> None:
        helpers = min(code.MOST_HELPERS, size // _BYTES_PER_HELPER)
        self.record = code.Passage(buffer, offset, address, size, is_read, helpers)
        self._address = ctypes.addressof(self.record)
        self._take_part = _function("take_part", ctypes.c_int64, ctypes.c_int64)

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: object, *_: object) -> None:
        """Half a transfer that no thread has taken over would occupy the ring for ever."""
        while failure and self.record.has_ring and not self.carry(has_napped=False):
            pass

    def use(self, ring: Ring) -> None:
        self._ring = ring
        self.record.ring = pointer(ring.record)

    def attend(self) -> bool:
        """Has a thread that would only wait do the work. False if other work is holding it up.

        A thread that has slept instead comes back to cold caches, and its next launch is slow.
        """
        while (outcome := self._take_part(self._address, 1, code.PATIENCE)) == code.MOVING:
            pass
        return bool(outcome == code.OVER)

    def carry(self, has_napped: bool) -> bool:
        """False if other work is holding it up, or another thread attends to it."""
        patience = _TURNS_AFTER_NAP if has_napped else code.PATIENCE
        return bool(self._take_part(self._address, 0, patience) == code.OVER)

    def failure(self) -> CLException | None:
        status = self.record.failure
        if not status:
            return None
        return CLException.new_exception(status, "a transfer failed in the driver")
