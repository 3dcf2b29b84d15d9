"""Moves large arrays of ordinary host memory to and from a GPU at nearly the bus's rate.

A GPU can only reach page-locked memory, so a driver relays other memory through a block of its
own, on one core. Here several threads do that, in native code (see `ring`).
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import constants as cl
from ..errors import CLException, CLOutOfResourcesException
from ..interface import HostArray
from . import loading, memory, native
from .handles import Handle
from .helper import SIGNAL_INTERVAL

if TYPE_CHECKING:
    from .ring import Passage, Ring

LEAST_BYTES = 8 << 20
"""Below this, waking the threads costs more than they save."""

running: set[Transfer] = set()
"""The transfers that a thread has taken up."""


def prepare(buffer: memory.Buffer, offset: int, array: HostArray, is_read: bool) -> Passage | None:
    """`array` is the very bytes to move. None if that is better left to the driver."""
    if not loading.is_done or buffer.host_side() is not None or memory.is_page_locked(array):
        return None
    from . import ring

    return ring.Passage(buffer, offset, array, is_read)


class Relay:
    """A device's ring, which is made for the first transfer and shared by its queues."""

    def __init__(self, context: Handle, create_queue: Callable[[], Handle]) -> None:
        self._context = context
        self._create_queue = create_queue
        self._lock = threading.Lock()
        self._ring: Ring | None = None

    def move(self, passage: Passage) -> None:
        """Blocks until the bytes have arrived. It waits for no queue's commands."""
        from . import ring

        with self._lock:
            self._ring = self._ring or ring.Ring(self._context, self._create_queue())
            self._ring.carry(passage)


class Transfer:
    """A passage as a command of a queue, which a thread makes once the marker `turn` has ended.

    The driver does not know of it. Commands that come before its end wait behind a gate, which is
    a user event. There is none otherwise, as NVIDIA's launches are slower for a while after one.
    """

    def __init__(self, passage: Passage, turn: Any, used: object) -> None:
        self.turn = turn
        self.barrier: Any = None
        """The event of the command that waits for the gate, if there is one."""
        self.is_over = False
        self.failure: CLException | None = None
        self.nanoseconds = 0
        self._passage = passage
        self._used = used
        self._gate: Handle | None = None
        self._lock = threading.Lock()
        self._under_way = threading.Lock()
        self._under_way.acquire()

    def run(self, route: Relay, report: Callable[[CLException], object]) -> None:
        try:
            running.add(self)
            native.block(self.turn)
            start = time.perf_counter_ns()
            route.move(self._passage)
            self.nanoseconds = time.perf_counter_ns() - start
        except Exception as error:
            if not isinstance(error, CLException):
                error = CLOutOfResourcesException(str(error))
            self.failure = error
            report(error)
        finally:
            self._used = None
            with self._lock:
                self.is_over = True
            if self._gate:
                # Drivers differ in what a failed user event does to the rest of a queue.
                native.set_user_event_status(self._gate.pointer, cl.CL_COMPLETE)
            running.discard(self)
            self._under_way.release()

    def gate(self, create: Callable[[], Handle]) -> Handle | None:
        """A user event that ends with it. None if it is over."""
        with self._lock:
            if self.is_over:
                return None
            self._gate = self._gate or create()
            return self._gate

    def wait(self) -> None:
        """Lends a hand, and is open to Ctrl-C."""
        if not self.is_over:
            self._passage.attend()
        while not self.is_over:
            if self._under_way.acquire(timeout=SIGNAL_INTERVAL):
                self._under_way.release()
