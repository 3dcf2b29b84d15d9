"""The low-level calls on queues and events. `events` is a list that a command appends to."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._engine.arrays import as_shape
from .._engine.geometry import Size
from .._engine.listeners import as_callback
from .._engine.progress import Progress
from ..backend import constants as cl
from ..backend import errors
from ..callbacks.delivery import Callback
from ..callbacks.interfaces import CLEventListener
from ..callbacks.locks import once
from ..callbacks.workers import Workers
from ..command_queue import CLCommandQueue
from ..context import CLContext
from ..device import CLDevice
from ..event import CLEvent, CLEventList, CLUserEvent, WaitFor, progress_of, queue_of
from ..kernel import CLKernel
from ..memory_commands import Events
from ..resource import session_of
from .calls import (
    Properties,
    answer,
    as_listed,
    count,
    gives_status,
    gives_value,
    handle,
    parse_properties,
)
from .lifetimes import add_dependant, keeping, record_of, reference_count, release, retain

_POLL_SECONDS = 0.002
_ON_DEVICE = cl.CL_QUEUE_ON_DEVICE | cl.CL_QUEUE_ON_DEVICE_DEFAULT


class _Stage(NamedTuple):
    """A callback that waits for a command to be submitted or to start."""

    progress: Progress
    status: int
    tell: Callable[[], None]


_stages: deque[_Stage] = deque()
_stage_watcher = Workers("jocl-stages")


def _watch_stages() -> None:
    """Backends tell only of a command's end, so its earlier stages are polled."""
    while _stages:
        for _ in range(len(_stages)):
            _look_at(_stages.popleft())
        time.sleep(_POLL_SECONDS)


def _look_at(stage: _Stage) -> None:
    if stage.progress.stage() <= stage.status:
        stage.tell()
    else:
        _stages.append(stage)


def _call_at_stage(event: CLEvent, status: int, listener: Callable[..., object]) -> None:
    # Two threads may post it, and the first to arrive counts, so that neither delays the other.
    callback, progress = Callback(once(listener), None), progress_of(event)

    def tell() -> None:
        session_of(event).courier.post(callback, event, min(progress.status(), 0) or status)

    _look_at(_Stage(progress, status, tell))
    progress.when_ended(tell)  # so that it comes no later than the callbacks for the end
    if _stages:
        _stage_watcher.submit(_watch_stages)


def _check_events(events: Sequence[CLEvent] | CLEventList, context: CLContext | None) -> None:
    if not isinstance(events, list | tuple | CLEventList) or not events:
        raise errors.CLInvalidValueException("there are no events to wait for")
    contexts = {handle(event, CLEvent).context for event in events}
    if len(contexts | {context} - {None}) > 1:
        raise errors.CLInvalidContextException(f"{list(events)} are not all of one context")


def _create_queue(
    context: CLContext, device: CLDevice, modes: Any, priority: Any = cl.CL_QUEUE_PRIORITY_MED_KHR
) -> CLCommandQueue:
    session_of(handle(context, CLContext)).check_device(device, context)
    if priority in list(CLCommandQueue.Priority):
        priority = CLCommandQueue.Priority(priority)
    return context.create_command_queue(device, modes, priority=priority)


def put_empty(queue: CLCommandQueue, kind: int, wait_for: WaitFor, events: Events) -> None:
    """A command of this kind that has nothing to do."""
    queue.put_marker(events, wait_for=wait_for)
    if events is not None:
        progress_of(events[-1]).relabel(kind)


class CommandCalls:
    @gives_value
    def clCreateCommandQueue(
        self, context: CLContext, device: CLDevice, properties: int | None = 0
    ) -> CLCommandQueue:
        """Creates a queue. `properties` is a combination of `CL_QUEUE_` bits."""
        return _create_queue(context, device, properties or 0)

    @gives_value
    def clCreateCommandQueueWithProperties(
        self, context: CLContext, device: CLDevice, properties: Properties = None
    ) -> CLCommandQueue:
        """Creates a queue from `CL_QUEUE_PROPERTIES` and `CL_QUEUE_PRIORITY_KHR`.

        On-device queues are not supported.
        """
        handle(context, CLContext)
        known = cl.CL_QUEUE_PROPERTIES, cl.CL_QUEUE_PRIORITY_KHR, cl.CL_QUEUE_SIZE
        given = parse_properties(properties, known, errors.CLInvalidValueException)
        modes = count(given.get(cl.CL_QUEUE_PROPERTIES, 0), "CL_QUEUE_PROPERTIES")
        if modes & _ON_DEVICE or cl.CL_QUEUE_SIZE in given:
            raise errors.CLInvalidQueuePropertiesException("kernels cannot enqueue kernels")
        priority = given.get(cl.CL_QUEUE_PRIORITY_KHR, cl.CL_QUEUE_PRIORITY_MED_KHR)
        queue = _create_queue(context, device, modes, priority)
        record_of(queue).properties = as_listed(given)
        return queue

    @gives_value
    def clGetCommandQueueInfo(self, queue: CLCommandQueue, parameter: int) -> Any:
        """Returns a `CL_QUEUE_` property."""
        handle(queue, CLCommandQueue)
        return answer(
            parameter,
            {
                cl.CL_QUEUE_CONTEXT: lambda: queue.context,
                cl.CL_QUEUE_REFERENCE_COUNT: lambda: reference_count(queue),
                cl.CL_QUEUE_DEVICE: lambda: queue.device,
                cl.CL_QUEUE_PROPERTIES: lambda: queue.properties,
                cl.CL_QUEUE_PROPERTIES_ARRAY: lambda: list(record_of(queue).properties),
                cl.CL_QUEUE_DEVICE_DEFAULT: lambda: None,
            },
        )

    @gives_status
    def clRetainCommandQueue(self, queue: CLCommandQueue) -> None:
        """Adds a reference, so that it takes one more release to free the object."""
        retain(queue, CLCommandQueue)

    @gives_status
    def clReleaseCommandQueue(self, queue: CLCommandQueue) -> None:
        """The last release waits for its commands, unless some wait for events."""
        release(queue, CLCommandQueue)

    @gives_status
    def clEnqueueNDRangeKernel(
        self,
        queue: CLCommandQueue,
        kernel: CLKernel,
        offset: Size | None,
        global_size: Size,
        local_size: Size | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> None:
        """Launches a kernel.

        The sizes are in C's order, and their length is the number of dimensions.

        From OpenCL 2.1 on, a global size of 0 makes a command that does nothing.
        """
        put = handle(queue, CLCommandQueue).put_nd_range_kernel
        if 0 in (as_shape(global_size) or ()) and queue.device.version.is_at_least(2, 1):
            handle(kernel, CLKernel)
            put_empty(queue, cl.CL_COMMAND_NDRANGE_KERNEL, wait_for, events)
        else:
            put(kernel, global_size, local_size, offset, wait_for=wait_for, events=events)

    @gives_status
    def clEnqueueNativeKernel(self, queue: CLCommandQueue, *arguments: object) -> None:
        """No device runs native kernels, so it is CL_INVALID_OPERATION."""
        device = handle(queue, CLCommandQueue).device
        raise errors.CLInvalidOperationException(f"{device!r} runs no native kernels")

    @gives_status
    def clEnqueueTask(
        self,
        queue: CLCommandQueue,
        kernel: CLKernel,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> None:
        """Launches a single work-item."""
        handle(queue, CLCommandQueue).put_task(kernel, wait_for=wait_for, events=events)

    @gives_status
    def clEnqueueMarkerWithWaitList(
        self, queue: CLCommandQueue, wait_for: WaitFor = None, events: Events = None
    ) -> None:
        """Completes when `wait_for` has, or else all earlier commands."""
        handle(queue, CLCommandQueue).put_marker(events, wait_for=wait_for)

    @gives_status
    def clEnqueueBarrierWithWaitList(
        self, queue: CLCommandQueue, wait_for: WaitFor = None, events: Events = None
    ) -> None:
        """A marker that later commands wait for."""
        handle(queue, CLCommandQueue).put_barrier(wait_for=wait_for, events=events)

    @gives_status
    def clEnqueueMarker(self, queue: CLCommandQueue, events: Events) -> None:
        """OpenCL 1.1's marker, which must give an event."""
        handle(queue, CLCommandQueue)
        if events is None:
            raise errors.CLInvalidValueException("a marker needs a list to append its event to")
        queue.put_marker(events)

    @gives_status
    def clEnqueueBarrier(self, queue: CLCommandQueue) -> None:
        """OpenCL 1.1's barrier."""
        handle(queue, CLCommandQueue).put_barrier()

    @gives_status
    def clEnqueueWaitForEvents(
        self, queue: CLCommandQueue, events: Sequence[CLEvent] | CLEventList
    ) -> None:
        """OpenCL 1.1's barrier with a wait list."""
        _check_events(events, handle(queue, CLCommandQueue).context)
        queue.put_barrier(wait_for=events)

    @gives_status
    def clFlush(self, queue: CLCommandQueue) -> None:
        """Has the device start on what is queued."""
        handle(queue, CLCommandQueue).flush()

    @gives_status
    def clFinish(self, queue: CLCommandQueue) -> None:
        """Blocks until the queue is empty. A fault in a kernel gives CL_OUT_OF_RESOURCES."""
        handle(queue, CLCommandQueue).finish()

    @gives_status
    def clWaitForEvents(self, events: Sequence[CLEvent] | CLEventList) -> None:
        """Blocks until all have ended."""
        _check_events(events, None)
        try:
            CLEventList(events).wait_for_events()
        except errors.CLException as error:
            raise errors.CLExecStatusErrorForEventsInWaitListException(error.message) from error

    @gives_value
    def clGetEventInfo(self, event: CLEvent, parameter: int) -> Any:
        """Returns a `CL_EVENT_` property. The queue is None for a user event, or if collected."""
        handle(event, CLEvent)
        return answer(
            parameter,
            {
                cl.CL_EVENT_COMMAND_QUEUE: lambda: queue_of(event),
                cl.CL_EVENT_COMMAND_TYPE: lambda: event.type,
                cl.CL_EVENT_COMMAND_EXECUTION_STATUS: lambda: event.status_code,
                cl.CL_EVENT_CONTEXT: lambda: event.context,
                cl.CL_EVENT_REFERENCE_COUNT: lambda: reference_count(event),
            },
        )

    @gives_value
    def clGetEventProfilingInfo(self, event: CLEvent, parameter: Any) -> int:
        """Returns a `CL_PROFILING_COMMAND_` time, in nanoseconds."""
        if parameter == cl.CL_PROFILING_COMMAND_COMPLETE:  # no kernel has children
            parameter = cl.CL_PROFILING_COMMAND_END
        return handle(event, CLEvent).get_profiling_info(parameter)

    @gives_status
    def clSetEventCallback(self, event: CLEvent, status: int, callback: Any) -> None:
        """Has `callback` called when the command reaches the stage `status`.

        `callback` runs once, on the context's callback thread, at that stage or after it.

        It gets the event and `status`, or the code of a command that has failed by then. It
        may ask about a command's event even if the application has released that.
        """
        handle(event, CLEvent)
        if status not in (cl.CL_SUBMITTED, cl.CL_RUNNING, cl.CL_COMPLETE):
            raise errors.CLInvalidValueException(
                f"a callback waits for CL_SUBMITTED, CL_RUNNING or CL_COMPLETE, not {status!r}"
            )
        listener = as_callback(callback, CLEventListener, None).function
        if not isinstance(event, CLUserEvent):  # releasing that one is what ends it
            listener = keeping(event, listener)
        if status == cl.CL_COMPLETE:
            event.register_callback(listener)
        else:
            _call_at_stage(event, status, listener)

    @gives_value
    def clCreateUserEvent(self, context: CLContext) -> CLUserEvent:
        """An event that the application ends."""
        return add_dependant(context, handle(context, CLContext).create_user_event())

    @gives_status
    def clSetUserEventStatus(self, event: CLUserEvent, status: int) -> None:
        """Ends a user event with CL_COMPLETE or a negative code. That can be done only once."""
        handle(event, CLUserEvent).set_status(status)

    @gives_status
    def clRetainEvent(self, event: CLEvent) -> None:
        """Adds a reference, so that it takes one more release to free the object."""
        retain(event, CLEvent)

    @gives_status
    def clReleaseEvent(self, event: CLEvent) -> None:
        """Drops a reference to the event. Its command still runs."""
        release(event, CLEvent)
