"""Command queues: launches, ordering and waiting. Moving data is in `memory_commands`."""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING

from ._engine.crossing import Shareable
from ._engine.geometry import Size
from ._engine.messages import describe
from ._engine.scheduler import Scheduler
from .backend import constants as cl
from .backend import errors
from .device import CLDevice, QueueMode, handle_of_device
from .event import WaitFor, check_wait_list, progress_of
from .gl import objects as gl
from .kernel import CLKernel, launcher_of
from .memory_commands import Events, MemoryCommands
from .resource import reported, session_of, use

if TYPE_CHECKING:
    import pyopencl  # noqa: F401  # a base class names it

    from .context import CLContext
    from .futures import CLFuture


class CLCommandQueue(MemoryCommands, Shareable["pyopencl.CommandQueue"]):
    """Runs commands on one device. Get one from `CLContext.create_command_queue`.

    Every `put_` method returns the queue, except those that map memory. Each takes `wait_for`,
    events that must complete first, and `events`, a list to which it appends its own event.
    Offsets, sizes, origins and pitches count the elements of a buffer, or the pixels of an image.

    Besides the errors that they list, all commands raise `CLInvalidContextException` for an object
    of another context, and `CLException` for one that has been released. A call that blocks also
    raises the `CLKernelFault` of an earlier kernel, once.

    Threads:
        Any thread may use it. Commands run in the background, and a `put_` method waits for its
        command only if `blocking` is true, which is the default for reads, writes and mappings.
    """

    _invalid = errors.CLInvalidCommandQueueException

    Mode = QueueMode

    class Priority(enum.IntEnum):
        """Which queue's commands run first when several have work on one device."""

        HIGH = cl.CL_QUEUE_PRIORITY_HIGH_KHR
        NORMAL = cl.CL_QUEUE_PRIORITY_MED_KHR
        LOW = cl.CL_QUEUE_PRIORITY_LOW_KHR

    def __init__(
        self,
        context: CLContext,
        device: CLDevice,
        modes: Iterable[QueueMode],
        priority: CLCommandQueue.Priority,
        scheduler: Scheduler | None = None,
    ) -> None:
        self._handle = None
        if not isinstance(priority, CLCommandQueue.Priority):
            raise errors.CLInvalidValueException(
                f"priority is a CLCommandQueue.Priority, not {describe(priority)}"
            )
        self._priority = priority
        self._device = device
        self._modes = QueueMode(0)
        for mode in modes:
            if not isinstance(mode, int) or int(mode) & ~int(device.queue_properties):
                raise errors.CLInvalidValueException(
                    f"expected a CLCommandQueue.Mode, got {describe(mode)}"
                )
            self._modes |= mode
        super().__init__(context, scheduler or self._create_scheduler(context))

    def _create_scheduler(self, context: CLContext) -> Scheduler:
        device, priority = self._device, self._priority
        is_profiling = QueueMode.PROFILING_MODE in self._modes
        is_in_order = QueueMode.OUT_OF_ORDER_MODE not in self._modes
        backend, handle = use(context), handle_of_device(device)
        if priority is CLCommandQueue.Priority.NORMAL:
            native = backend.create_queue(handle, is_profiling)
        else:
            native = backend.create_prioritised_queue(handle, is_profiling, int(priority))
        return Scheduler(session_of(context), device, native, is_profiling, is_in_order)

    @property
    def priority(self) -> CLCommandQueue.Priority:
        """The priority that it was created with."""
        return self._priority

    @property
    def device(self) -> CLDevice:
        """The device that runs its commands."""
        return self._device

    @property
    def properties(self) -> QueueMode:
        """Its modes."""
        self._use()
        return self._modes

    @property
    def is_profiling_enabled(self) -> bool:
        """Whether its events record when their commands ran."""
        return QueueMode.PROFILING_MODE in self.properties

    @property
    def is_out_of_order_mode_enabled(self) -> bool:
        """Whether a command may overtake one that waits for events."""
        return QueueMode.OUT_OF_ORDER_MODE in self.properties

    def put_nd_range_kernel(
        self,
        kernel: CLKernel,
        global_size: Size,
        local_size: Size | None = None,
        offset: Size | None = None,
        *,
        args: Sequence[object] | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Launches a kernel with one work-item for each point of `global_size`.

        Sizes are ints, or tuples of up to three. Without `local_size`, the device chooses the
        work-groups. `args` replaces the kernel's own arguments for this one launch, so that threads
        can share a kernel.

        Raises:
            CLInvalidKernelArgsException: An argument has not been set.
            CLInvalidWorkGroupSizeException: The local size does not divide the global size, or is
                too large.
            CLException: Another size is invalid, or a value in `args` does not suit its parameter.

        Threads:
            It returns at once. A kernel's fault is raised by the next call that blocks.
        """
        # The hot path: with the same arguments and sizes as last time, this is all that runs.
        scheduler = self._handle or self._use()
        try:
            try:
                launcher = launcher_of(kernel)
            except AttributeError:
                raise errors.CLInvalidKernelException(
                    f"expected a CLKernel, got {describe(kernel)}"
                ) from None
            last = launcher.last
            if (
                last is not None
                and (route := last.route).global_size is global_size
                and route.local_size is local_size
                and route.offset is offset
                and route.target is scheduler.target
                and args is None
            ):
                bound = last.bound
            else:
                bound = launcher.bind(scheduler, global_size, local_size, offset, args)
            if events is None and wait_for is None and not scheduler.held:
                scheduler.native.launch(bound, False)
            else:
                submit = partial(scheduler.native.launch, bound, True)
                self._enqueue(cl.CL_COMMAND_NDRANGE_KERNEL, submit, wait_for, events)
        except errors.CLException as error:
            self._session.report(error)
            raise
        if scheduler.handlers or scheduler.reports:
            scheduler.after_launch()
        return self

    def put_1d_range_kernel(
        self,
        kernel: CLKernel,
        offset: int,
        global_size: int,
        local_size: int = 0,
        *,
        args: Sequence[object] | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Launches a kernel, with the arguments in JOCL's order. A local size of 0 means any.

        Raises:
            CLException: As for `put_nd_range_kernel`.
        """
        sizes = global_size, local_size or None, offset or None
        return self.put_nd_range_kernel(kernel, *sizes, args=args, wait_for=wait_for, events=events)

    def put_2d_range_kernel(
        self,
        kernel: CLKernel,
        offset_x: int,
        offset_y: int,
        global_x: int,
        global_y: int,
        local_x: int = 0,
        local_y: int = 0,
        *,
        args: Sequence[object] | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Launches a kernel in two dimensions, with the arguments in JOCL's order.

        Raises:
            CLException: As for `put_nd_range_kernel`.
        """
        sizes = (global_x, global_y), _if_any(local_x, local_y), _if_any(offset_x, offset_y)
        return self.put_nd_range_kernel(kernel, *sizes, args=args, wait_for=wait_for, events=events)

    def put_3d_range_kernel(
        self,
        kernel: CLKernel,
        offset_x: int,
        offset_y: int,
        offset_z: int,
        global_x: int,
        global_y: int,
        global_z: int,
        local_x: int = 0,
        local_y: int = 0,
        local_z: int = 0,
        *,
        args: Sequence[object] | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Launches a kernel in three dimensions, with the arguments in JOCL's order.

        Raises:
            CLException: As for `put_nd_range_kernel`.
        """
        offset = _if_any(offset_x, offset_y, offset_z)
        sizes = (global_x, global_y, global_z), _if_any(local_x, local_y, local_z), offset
        return self.put_nd_range_kernel(kernel, *sizes, args=args, wait_for=wait_for, events=events)

    def put_task(
        self,
        kernel: CLKernel,
        *,
        args: Sequence[object] | None = None,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Launches a kernel with a single work-item.

        Raises:
            CLException: As for `put_nd_range_kernel`.
        """
        self.put_nd_range_kernel(kernel, 1, 1, args=args, wait_for=wait_for, events=events)
        if events is not None:
            progress_of(events[-1]).relabel(cl.CL_COMMAND_TASK)
        return self

    @reported
    def put_marker(self, events: Events = None, *, wait_for: WaitFor = None) -> CLCommandQueue:
        """Enqueues a command that completes after `wait_for`, or else after all earlier commands.

        Raises:
            CLInvalidEventWaitListException: `wait_for` holds something that is not a usable event.
        """
        self._enqueue(cl.CL_COMMAND_MARKER, self._use().native.marker, wait_for, events)
        return self

    @reported
    def put_barrier(self, *, wait_for: WaitFor = None, events: Events = None) -> CLCommandQueue:
        """Enqueues a marker that later commands wait for, even in out-of-order mode.

        Raises:
            CLInvalidEventWaitListException: `wait_for` holds something that is not a usable event.
        """
        self._enqueue(cl.CL_COMMAND_BARRIER, self._use().native.marker, wait_for, events)
        return self

    @reported
    def put_wait_for_events(
        self, wait_for: WaitFor, blocking: bool = False, *, events: Events = None
    ) -> CLCommandQueue:
        """Makes later commands wait for some events. With `blocking`, the caller waits too.

        Raises:
            CLInvalidEventWaitListException: `wait_for` holds something that is not a usable event.
            CLException: The call blocks, and one of the events failed.
        """
        wait_list = check_wait_list(self.context, wait_for)
        self.put_barrier(wait_for=wait_list, events=events)
        for event in wait_list if blocking else ():
            event.wait()
        return self

    @reported
    def put_acquire_gl_objects(
        self,
        objects: Iterable[gl.CLGLObject] | gl.CLGLObject,
        *,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Copies shared objects from OpenGL to the device, so that later commands may use them.

        Raises:
            CLException: Their OpenGL context is not current, or an object is already acquired.

        Threads:
            Call it on the thread where their OpenGL context is current. It waits for OpenGL's
            pending drawing, but not for the queue.
        """
        checked = gl.checked(self, objects, acquired=False)
        awaited = check_wait_list(self.context, wait_for)
        self.put_barrier(wait_for=awaited)
        gl.acquire(self, checked, awaited)
        self.put_barrier().put_marker(events, wait_for=awaited)
        if events is not None:
            progress_of(events[-1]).relabel(cl.CL_COMMAND_ACQUIRE_GL_OBJECTS)
        return self

    @reported
    def put_release_gl_objects(
        self,
        objects: Iterable[gl.CLGLObject] | gl.CLGLObject,
        *,
        wait_for: WaitFor = None,
        events: Events = None,
    ) -> CLCommandQueue:
        """Waits for the commands so far, and copies shared objects back to OpenGL.

        Raises:
            CLKernelFault: An earlier kernel went wrong. OpenGL then keeps what it had.
            CLException: Their OpenGL context is not current, an object is not acquired, or an
                event in `wait_for` has failed.

        Threads:
            Call it on the thread where their OpenGL context is current. It blocks.
        """
        checked = gl.checked(self, objects, acquired=True)
        awaited = check_wait_list(self.context, wait_for)
        self.put_barrier(wait_for=awaited).put_barrier()
        gl.release(self, checked, awaited)
        self.put_marker(events)
        if events is not None:
            progress_of(events[-1]).relabel(cl.CL_COMMAND_RELEASE_GL_OBJECTS)
        return self

    @reported
    def flush(self) -> CLCommandQueue:
        """Tells the device to start on the queued commands, and returns at once.

        Raises:
            CLInvalidCommandQueueException: The queue has been released.
        """
        self._use().native.flush()
        return self

    def finish(self) -> CLCommandQueue:
        """Blocks until all commands enqueued so far have ended.

        Raises:
            CLKernelFault: A kernel on the built-in device went wrong. Each fault is raised once.
            KeyboardInterrupt: Ctrl-C was pressed. On the built-in device that cancels the commands.
        """
        (self._handle or self._use()).finish()
        return self

    @reported
    def finish_async(self) -> CLFuture[CLCommandQueue]:
        """Returns at once with a future that is done when the commands so far have ended.

        The future can be awaited, and has any exception that `finish` would raise. Cancelling it
        does not stop the commands.

        Raises:
            CLInvalidCommandQueueException: The queue has been released.
        """
        from .futures import Promise

        scheduler = self._use()
        promise: Promise[CLCommandQueue] = Promise()
        promise.start()

        def resolve() -> None:
            if promise.future.done():
                return
            try:
                scheduler.raise_unseen()
            except (errors.CLException, errors.CLWarning) as error:
                promise.end(self, error)
            else:
                promise.end(self)

        scheduler.marker().when_ended(resolve)
        return promise.future

    @reported
    def cancel(self) -> CLCommandQueue:
        """Stops the running kernel and drops the queued commands, on the built-in device.

        Their events fail with `CLCancelledException`, and the queue stays usable.

        Raises:
            CLInvalidOperationException: The queue is on a driver, which cannot stop a kernel.

        Threads:
            It blocks until the kernel has stopped. Another thread may be waiting for the queue.
        """
        scheduler = self._use()
        if not scheduler.native.can_cancel:
            raise errors.CLInvalidOperationException(
                f"cannot cancel on {self._device!r}: an OpenCL driver cannot stop a kernel"
            )
        last = scheduler.native.marker()
        scheduler.cancel()
        last.wait()
        return self

    def release(self) -> None:
        """Waits for the queue's commands, and releases it. Releasing twice is harmless.

        If some commands are still waiting for events, it returns at once and they run later.

        Raises:
            KeyboardInterrupt: Ctrl-C came while it waited.
        """
        scheduler, self._handle = self._handle, None
        if scheduler is None:
            return
        if scheduler.held:
            scheduler.retire()
            return
        try:
            scheduler.settle()
        except KeyboardInterrupt:
            scheduler.interrupt()
            raise
        scheduler.leave()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        scheduler = self._handle
        if kind is None:
            self.release()
        elif scheduler is not None:
            scheduler.cancel()
            self._release_with_context()

    def _release_with_context(self) -> None:
        scheduler, self._handle = self._handle, None
        if scheduler is not None:
            scheduler.retire()

    # The last finalisers run when modules have lost their globals, hence the default.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._release_with_context()

    def _summary(self) -> str:
        modes = (mode.name or "" for mode in QueueMode if mode in self._modes)
        return " ".join([f"on {self._device.name!r}", *modes])


def queue_over(
    context: CLContext,
    scheduler: Scheduler,
    modes: QueueMode,
    priority: CLCommandQueue.Priority = CLCommandQueue.Priority.NORMAL,
) -> CLCommandQueue:
    """For a queue that is shared with pyopencl."""
    queue = CLCommandQueue(context, scheduler.device, [modes], priority, scheduler)
    return session_of(context).adopt(queue)


def _if_any(*values: int) -> tuple[int, ...] | None:
    return values if any(values) else None
