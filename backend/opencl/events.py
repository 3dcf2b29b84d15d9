"""The events of a driver's queue: the driver's own, and those of the relay's transfers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLException
from . import native, relay

if TYPE_CHECKING:
    from .queue import Queue

STATUS: Any = cl.CL_EVENT_COMMAND_EXECUTION_STATUS


def status_of(event: Any) -> int:
    try:
        status: int = event.get_info(STATUS)
    except pyopencl.Error as error:  # a GPU's context is lost after an illegal access
        return error.code
    return status


class Event(interface.Event):
    def __init__(self, queue: Queue, event: Any) -> None:
        self.queue = queue
        self.native = event

    def status(self) -> int:
        status = status_of(self.native)
        if status > cl.CL_COMPLETE:
            return status
        self.exception = self.exception or self.queue.retire(self.native, status)
        return status

    def wait(self) -> None:
        self.exception = self.exception or self.queue.wait_for(self.native)

    def export(self) -> Any:
        """pyopencl's event that ends with the command, for other queues to wait for."""
        self.queue.flush()
        return self.native

    def times(self) -> tuple[int, int, int, int]:
        first, ask = cl.CL_PROFILING_COMMAND_QUEUED, self.native.get_profiling_info
        with native.translating("tell a command's times"):
            return ask(first), ask(first + 1), ask(first + 2), ask(first + 3)


class RelayedEvent(Event):
    """`native` is the marker before the transfer, which stays pending until that is over."""

    def __init__(self, queue: Queue, transfer: relay.Transfer) -> None:
        super().__init__(queue, transfer.turn)
        self._transfer = transfer

    def status(self) -> int:
        if not self._transfer.is_over:
            return cl.CL_QUEUED if status_of(self.native) > cl.CL_COMPLETE else cl.CL_RUNNING
        status = super().status()
        if status == cl.CL_COMPLETE and self._transfer.failure:
            self.exception = self._transfer.failure
            return self.exception.error_code
        return status

    def wait(self) -> None:
        self._transfer.wait()
        self.queue.fence()  # which spares the next launch the trouble
        super().wait()
        self.status()

    def export(self) -> Any:
        self.queue.fence()
        turn = super().export()
        return self._transfer.barrier or turn

    def times(self) -> tuple[int, int, int, int]:
        queued, submitted, _, started = super().times()
        return queued, submitted, started, started + self._transfer.nanoseconds


class EndedEvent(Event):
    """Of a transfer that was made on the spot. Its queue does not profile."""

    def __init__(self, queue: Queue, failure: CLException | None) -> None:
        self.queue, self.native, self.exception = queue, None, failure

    def status(self) -> int:
        return self.exception.error_code if self.exception else cl.CL_COMPLETE

    def wait(self) -> None:
        pass

    def export(self) -> Any:
        if self.native is None:
            self._stand_in = self.queue.ended_user_event()
            self.native = pyopencl.Event.from_int_ptr(self._stand_in.pointer)
        return self.native
