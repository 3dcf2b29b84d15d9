"""Launches kernels on a driver's GPU and waits for short ones. `opencl.shortcuts` is the other end.

ctypes takes longer to pass a launch's nine arguments than the rest of jocl takes over the launch.
"""

from __future__ import annotations

import ctypes

from . import primitives as c
from .records import Words, record

POLLS = 10_000  # about a millisecond
EXECUTION_STATUS = 0x11D3


@record
class DriverQueue(ctypes.Structure):
    """A queue, and five of the driver's functions."""

    handle: int
    launch_function: int
    marker_function: int
    flush_function: int
    event_info_function: int
    release_function: int
    spent_event: int
    """The last wait's. Releasing it is left until the next one, when the GPU is busy anyway."""


def as_int32(word: int) -> int:
    return word << 32 >> 32


def stage_of(get_event_info: int, event: int) -> int:
    """An execution status, or an error."""
    stage = 0
    status = c.call(get_event_info, event, EXECUTION_STATUS, 4, c.address_of(stage), 0)
    return as_int32(status) or as_int32(stage)


def launch(queue_object: int, plan_object: int) -> int:
    """A method for Python: of a queue's address, it takes `Plan.packed` and gives a status."""
    queue: DriverQueue = c.address_in_int(queue_object)
    plan: Words = c.address_in_bytes(plan_object)
    status = c.call(
        queue.launch_function, queue.handle, plan[0], plan[1], plan[2], plan[3], plan[4], 0, 0, 0
    )
    return c.new_int(as_int32(status))


def finish_soon(queue: DriverQueue) -> int:
    """The status of a marker, which is above 0 if the commands before it take too long."""
    event = 0
    stage = as_int32(c.call(queue.marker_function, queue.handle, 0, 0, c.address_of(event)))
    if stage:
        return stage
    c.call(queue.flush_function, queue.handle)
    if queue.spent_event:
        c.call(queue.release_function, queue.spent_event)
    queue.spent_event = event
    for _ in range(POLLS):
        stage = stage_of(queue.event_info_function, event)
        if stage <= 0:
            break
        c.relax()
    return stage
