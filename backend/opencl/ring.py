"""Runs the relay's native code on page-locked memory and helper threads."""

from __future__ import annotations

import ctypes
import time

import numpy as np

from ..cpu import host, system
from ..cpu.runtime.native import relay as code
from ..errors import check_for_error
from ..interface import HostArray
from . import library, memory, native
from .handles import Handle
from .helper import Helper

_RING_BYTES = 32 << 20
_MOST_CHUNK_BYTES = 2 << 20
_LEAST_CHUNK_BYTES = 512 << 10
_LEAST_CHUNKS = 16
"""The bus and the threads each stand idle for one chunk, at the start or at the end."""
_BYTES_PER_HELPER = 2 << 20
_MOST_HELPERS = 7
_MOST_READ_HELPERS = 4
"""Copying out of the ring is the quicker way, and spare threads only slow the driver."""
_NAP_SECONDS = 1e-3
_TURNS_AFTER_NAP = 50

_TakePart = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Passage:
    """One transfer. It does not keep the memory at either end alive."""

    def __init__(self, buffer: memory.Buffer, offset: int, array: HostArray, is_read: bool) -> None:
        even = array.size // _LEAST_CHUNKS >> 16 << 16
        chunk = min(max(even, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES)
        self._function = _TakePart(library.load()["take_part"])
        self.record = code.Passage(
            enqueue=system.address_of(native.read_buffer if is_read else native.write_buffer),
            flush=system.address_of(native.flush),
            get_event_info=system.address_of(native.get_event_info),
            release_event=system.address_of(native.release_event),
            buffer=buffer.pointer,
            buffer_offset=offset,
            host=memory.address_of(array),
            length=array.size,
            is_read=is_read,
            slot_count=min(_RING_BYTES // chunk, code.MOST_SLOTS),
            chunk_bytes=chunk,
            chunks=-(-array.size // chunk),
        )

    def attend(self) -> None:
        """Has a thread that would only wait call the driver, for as long as Ctrl-C can wait.

        A thread that has slept instead comes back to cold caches, and its next launch is slow.
        """
        self._take_part(code.WAITER, code.PATIENCE)

    def see_through(self, role: int) -> None:
        patience = code.PATIENCE
        while not self._take_part(role, patience):  # other work is holding up the bus
            time.sleep(_NAP_SECONDS)
            patience = _TURNS_AFTER_NAP

    def _take_part(self, role: int, patience: int) -> bool:
        return bool(self._function(ctypes.addressof(self.record), role, patience))


class Ring:
    """Carries one transfer at a time."""

    def __init__(self, context: Handle, queue: Handle) -> None:
        self._queue = queue
        block = memory.page_locked(context, queue, _RING_BYTES)
        self._block = np.empty(_RING_BYTES, np.uint8) if block is None else block
        self._address = memory.address_of(self._block)
        count = min(_MOST_HELPERS, host.core_count() * 3 // 4 - 2)
        self._helpers = [Helper("jocl-transfer") for _ in range(count)]

    def carry(self, passage: Passage) -> None:
        record = passage.record
        record.driver_queue, record.ring = self._queue.pointer, self._address
        most = _MOST_READ_HELPERS if record.is_read else _MOST_HELPERS
        for helper in self._helpers[: min(most, record.length // _BYTES_PER_HELPER)]:
            helper.submit(passage.see_through, code.HELPER)
        passage.see_through(code.OWNER)
        if record.failure:
            native.finish(self._queue.pointer)  # the driver may still be using a slot
            check_for_error(record.failure, "a transfer failed in the driver")
