"""Launches kernels on a driver's GPU and waits for short ones. `opencl.shortcuts` is the other end.

The driver pushes the interpreter out of the processor's caches, so even a lock and a few lines of
Python around a launch take microseconds. The functions that take objects are Python methods bound
to a queue's address. The GIL is their lock.
"""

from __future__ import annotations

import ctypes

from . import primitives as c
from .records import Words, record

POLLS = 10_000  # about a millisecond
EXECUTION_STATUS = 0x11D3
QUEUED = 3

# DriverQueue.access
CLOSED, FOR_LAUNCHES, FOR_WAITS_TOO = 0, 1, 2

DECLINED = 1
"""Beside a driver's statuses, which are not above 0: Python has to do it."""

# The places in a `Bound`, and the words of a `Plan.packed`
SERIAL, PACKED = 3, 4
KERNEL, DIMENSIONS, OFFSET, GLOBAL_SIZE, LOCAL_SIZE, KERNELS_SERIAL, IS_BRIEF = range(7)


@record
class DriverQueue(ctypes.Structure):
    """A queue, and six of the driver's functions."""

    access: int
    """A wait puts its own negative number here, to notice if Python uses the queue meanwhile."""
    handle: int
    launch_function: int
    launch_list: int
    most_launches: int
    open_ended_set: int
    open_ended_key: int
    """The list, the set and the key are Python's objects."""
    wait_count: int
    marker_function: int
    flush_function: int
    finish_function: int
    event_info_function: int
    release_function: int
    spent_event: int
    """The last wait's. Releasing it is left until the next one, when the GPU is busy anyway."""
    is_in_finish: int
    """Whether a thread is in the driver's own wait, which would cover later commands too."""
    unreported: int
    """The error that a wait has ended with. Ctrl-C could make Python miss a returned one."""


def as_int32(word: int) -> int:
    return word << 32 >> 32


def stage_of(get_event_info: int, event: int) -> int:
    """An execution status, or an error."""
    stage = 0
    status = c.call(get_event_info, event, EXECUTION_STATUS, 4, c.address_of(stage), 0)
    return as_int32(status) or as_int32(stage)


def _enqueue(queue: DriverQueue, plan: Words) -> int:
    status = c.call(
        queue.launch_function,
        queue.handle,
        plan[KERNEL],
        plan[DIMENSIONS],
        plan[OFFSET],
        plan[GLOBAL_SIZE],
        plan[LOCAL_SIZE],
        0,
        0,
        0,
    )
    return as_int32(status)


def launch(queue_object: int, plan_object: int) -> int:
    """Only calls the driver, which ctypes is slow to pass nine arguments to."""
    return c.new_int(_enqueue(c.address_in_int(queue_object), c.address_in_bytes(plan_object)))


def relaunch(queue_object: int, bound_object: int) -> int:
    """All of a launch that repeats its kernel's latest."""
    queue: DriverQueue = c.address_in_int(queue_object)
    plan: Words = c.address_in_bytes(c.tuple_item(bound_object, PACKED))
    if (
        queue.access <= CLOSED
        or c.word(plan[KERNELS_SERIAL], 0) != c.address_in_int(c.tuple_item(bound_object, SERIAL))
        or c.list_size(queue.launch_list) >= queue.most_launches
    ):
        return c.new_int(DECLINED)
    status = _enqueue(queue, plan)
    if status:
        return c.new_int(status)
    if as_int32(c.list_append(queue.launch_list, bound_object)):
        return 0
    if not plan[IS_BRIEF] and as_int32(c.set_add(queue.open_ended_set, queue.open_ended_key)):
        return 0
    return c.new_int(0)


def _poll(queue: DriverQueue, event: int) -> int:
    """Its status, which is above 0 if it takes too long."""
    stage = stage_of(queue.event_info_function, event)
    if stage == QUEUED:  # NVIDIA's driver needs no flush, and takes a microsecond over one
        c.call(queue.flush_function, queue.handle)
    for _ in range(POLLS):
        if stage <= 0:
            break
        c.relax()
        stage = stage_of(queue.event_info_function, event)
    return stage


def finish(queue_object: int, _: int) -> int:
    """Waits for the launches and lets go of them. Gives 0 if that leaves nothing for Python."""
    queue: DriverQueue = c.address_in_int(queue_object)
    if queue.access != FOR_WAITS_TOO or queue.unreported:
        return c.new_int(DECLINED)
    count = c.list_size(queue.launch_list)
    if not count:
        return c.new_int(0)
    queue.wait_count += 1
    ticket = -queue.wait_count
    queue.access = ticket
    may_take_long = c.set_size(queue.open_ended_set)
    spent = c.exchange(queue.spent_event, 0)
    event = 0
    queue.is_in_finish = not may_take_long

    thread = c.leave_python()
    stage = 0
    if may_take_long:
        stage = as_int32(c.call(queue.marker_function, queue.handle, 0, 0, c.address_of(event)))
    if spent:
        c.call(queue.release_function, spent)
    if not may_take_long:
        stage = as_int32(c.call(queue.finish_function, queue.handle))
        queue.is_in_finish = 0
    elif not stage:
        stage = _poll(queue, event)
    c.enter_python(thread)

    spent = c.exchange(queue.spent_event, event)
    if spent:  # by another thread's wait
        c.call(queue.release_function, spent)
    if stage < 0:
        queue.unreported = stage
    if stage > 0 or queue.access != ticket:
        return c.new_int(DECLINED)
    queue.access = FOR_WAITS_TOO
    if may_take_long:
        c.set_discard(queue.open_ended_set, queue.open_ended_key)
    c.list_replace(queue.launch_list, 0, count, 0)  # last, as it may run finalisers
    return c.new_int(DECLINED if stage else 0)
