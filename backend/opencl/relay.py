"""Moves large arrays of ordinary host memory to and from a GPU at nearly the bus's rate.

A GPU can only reach page-locked memory, so a driver relays other memory through a block of its
own, on one core. Here several threads do that, in native code (see `ring`).
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from .. import constants as cl
from ..errors import CLException, CLOutOfResourcesException
from ..interface import HostArray
from . import memory, native
from .handles import Handle
from .helper import SIGNAL_INTERVAL

if TYPE_CHECKING:
    from .ring import Passage, Ring

LEAST_BYTES = 1 << 20
"""Below this, waking the helpers costs more than they save."""
LEAST_QUEUED_BYTES = 4 << 20
"""The same for a transfer that has to wait for its turn, and so needs another thread."""
MOST_BRIEF_BYTES = 32 << 20
"""These take about a millisecond, so on an idle queue the thread that enqueues them moves them."""
_NAP_SECONDS = 1e-3
_LONG_NAP_SECONDS = 0.1
"""While a waiter does the work. After a short one, the thread would contend for the GIL just when
the waiter's program goes on."""

running: set[Transfer] = set()
"""The transfers that a thread has taken up."""


class Relay:
    """A device's ring, which is made for the first transfer and shared by its queues."""

    def __init__(self, context: Handle, create_queue: Callable[[], Handle]) -> None:
        self._context = context
        self._create_queue = create_queue
        self._lock = threading.Lock()
        self._ring: Ring | None = None
        self._new_passage: type[Passage] | None = None

    def prepare(
        self,
        buffer: memory.Buffer,
        offset: int,
        array: HostArray,
        start: int,
        size: int,
        is_read: bool,
    ) -> Passage | None:
        """None if the transfer is better left to the driver."""
        is_in_place = buffer.host_side() is not None and not buffer.lies_on_host
        if is_in_place or memory.is_page_locked(array):
            return None
        if self._new_passage is None:  # an import statement takes microseconds every time
            from .ring import Passage

            self._new_passage = Passage
        address = memory.address_of(array) + start
        passage = self._new_passage(buffer.pointer, offset, address, size, is_read)
        if self._ring:
            passage.use(self._ring)
        return passage

    def equip(self, passage: Passage) -> None:
        """Sees to it that it has the ring, which takes milliseconds to make."""
        from .ring import Ring

        with self._lock:
            self._ring = self._ring or Ring(self._context, self._create_queue())
        passage.use(self._ring)


class Transfer:
    """A passage as a command of a queue, which is made once the marker `turn` has ended.

    The driver does not know of it. Commands that come before its end wait behind a gate, which is
    a user event. There is none otherwise, as NVIDIA's launches are slower for a while after one.
    """

    def __init__(
        self, passage: Passage, turn: Any, used: object, report: Callable[[CLException], object]
    ) -> None:
        self.turn = turn
        self.barrier: Any = None
        """The event of the command that waits for the gate, if there is one."""
        self.is_over = False
        self.failure: CLException | None = None
        self.nanoseconds = 0
        passage.record.turn = turn.int_ptr
        self._passage: Passage | None = passage
        self._used = used
        self._report = report
        self._has_successor = False
        self._gate: Handle | None = None
        self._prods: SimpleQueue[None] = SimpleQueue()
        self._lock = threading.Lock()
        self._under_way = threading.Lock()
        self._under_way.acquire()

    def run(self, route: Relay) -> None:
        """Sees it through, for a thread that Ctrl-C cannot stop."""
        failure = None
        try:
            if passage := self._passage:
                running.add(self)
                if not passage.record.ring:
                    route.equip(passage)
                if not passage.record.is_attended:
                    native.block(self.turn)
                has_napped = False
                while not passage.carry(has_napped):
                    nap = _LONG_NAP_SECONDS if passage.record.is_attended else _NAP_SECONDS
                    with suppress(Empty):
                        self._prods.get(timeout=nap)
                    has_napped = True
        except CLException as error:
            failure = error
        except Exception as error:
            failure = CLOutOfResourcesException(str(error))
        finally:
            self._end(failure)

    def prod(self) -> None:
        """Cuts short a nap of `run`, whose thread is wanted for this transfer or the next."""
        self._prods.put(None)

    def make_way(self) -> None:
        """Another transfer now waits for the thread that is in `run`."""
        self._has_successor = True
        self.prod()

    def _end(self, failure: CLException | None) -> None:
        """`run` comes here in any case, and so makes up for a waiter that was interrupted."""
        with self._lock:
            passage, is_first = self._passage, not self.is_over
            if passage and is_first:
                self.failure = failure or passage.failure()
                self.nanoseconds = passage.record.nanoseconds
                if self.failure:
                    self._report(self.failure)
            self.is_over, self._passage, self._used = True, None, None
            if self._gate:
                # Drivers differ in what a failed user event does to the rest of a queue.
                native.set_user_event_status(self._gate.pointer, cl.CL_COMPLETE)
                self._gate = None
        running.discard(self)
        if is_first:
            self._under_way.release()

    def gate(self, create: Callable[[], Handle]) -> Handle | None:
        """A user event that ends with it. None if it is over."""
        with self._lock:
            if self.is_over:
                return None
            self._gate = self._gate or create()
            return self._gate

    def wait(self) -> None:
        """Does the work unless that is held up, and is open to Ctrl-C."""
        try:
            if (passage := self._passage) and passage.attend():
                self._end(None)
        finally:
            if not self.is_over or self._has_successor:
                self.prod()
        while not self.is_over:
            if self._under_way.acquire(timeout=SIGNAL_INTERVAL):
                self._under_way.release()
