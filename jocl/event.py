"""Events: the progress of commands, user events, and lists of either.

An event has *ended* once its outcome is known, which any thread may find out. It is *concluded*
once the actions that waited for that have run, which for a queue's events happens in their order.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from .backend import constants as cl
from .backend import errors, interface
from .callbacks.interfaces import CLEventListener
from .callbacks.workers import wait_until
from .resource import CLResource, Releasable, as_callback, describe, reported

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Self

    from .context import CLContext
    from .scheduler import Scheduler

WaitFor: TypeAlias = "CLEvent | Iterable[CLEvent] | None"


class CLEvent(CLResource[bool]):
    """One command's progress. It can be awaited, which raises what `wait` would."""

    _invalid = errors.CLInvalidEventException

    class ExecutionStatus(enum.IntEnum):
        """How far a command has got. ERROR stands for every negative code."""

        QUEUED = cl.CL_QUEUED
        SUBMITTED = cl.CL_SUBMITTED
        RUNNING = cl.CL_RUNNING
        COMPLETE = cl.CL_COMPLETE
        ERROR = -1

    class ProfilingCommand(enum.IntEnum):
        """The moments of a command that a profiling queue records."""

        QUEUED = cl.CL_PROFILING_COMMAND_QUEUED
        SUBMIT = cl.CL_PROFILING_COMMAND_SUBMIT
        START = cl.CL_PROFILING_COMMAND_START
        END = cl.CL_PROFILING_COMMAND_END

    class CommandType(enum.IntEnum):
        """What a command does."""

        NDRANGE_KERNEL = cl.CL_COMMAND_NDRANGE_KERNEL
        TASK = cl.CL_COMMAND_TASK
        READ_BUFFER = cl.CL_COMMAND_READ_BUFFER
        WRITE_BUFFER = cl.CL_COMMAND_WRITE_BUFFER
        COPY_BUFFER = cl.CL_COMMAND_COPY_BUFFER
        READ_BUFFER_RECT = cl.CL_COMMAND_READ_BUFFER_RECT
        WRITE_BUFFER_RECT = cl.CL_COMMAND_WRITE_BUFFER_RECT
        COPY_BUFFER_RECT = cl.CL_COMMAND_COPY_BUFFER_RECT
        FILL_BUFFER = cl.CL_COMMAND_FILL_BUFFER
        READ_IMAGE = cl.CL_COMMAND_READ_IMAGE
        WRITE_IMAGE = cl.CL_COMMAND_WRITE_IMAGE
        COPY_IMAGE = cl.CL_COMMAND_COPY_IMAGE
        FILL_IMAGE = cl.CL_COMMAND_FILL_IMAGE
        COPY_IMAGE_TO_BUFFER = cl.CL_COMMAND_COPY_IMAGE_TO_BUFFER
        COPY_BUFFER_TO_IMAGE = cl.CL_COMMAND_COPY_BUFFER_TO_IMAGE
        MAP_BUFFER = cl.CL_COMMAND_MAP_BUFFER
        MAP_IMAGE = cl.CL_COMMAND_MAP_IMAGE
        UNMAP_MEM_OBJECT = cl.CL_COMMAND_UNMAP_MEM_OBJECT
        MARKER = cl.CL_COMMAND_MARKER
        BARRIER = cl.CL_COMMAND_BARRIER
        USER = cl.CL_COMMAND_USER

    def __init__(self, context: CLContext, scheduler: Scheduler | None, kind: int) -> None:
        super().__init__(context, True)
        self._scheduler = scheduler
        self._kind = kind
        self._native: interface.Event | None = None
        """None while the command is held back, and for ever if it is never submitted."""
        self._has_ended = False
        self._error: errors.CLException | None = None
        self._actions: list[Callable[[], object]] | None = []
        """None once concluded."""

    @property
    def type(self) -> CLEvent.CommandType:
        """What its command does."""
        self._use()
        return CLEvent.CommandType(self._kind)

    @property
    def status_code(self) -> int:
        """An ExecutionStatus, or the negative code of a failure. Never blocks."""
        self._use()
        if self._scheduler is not None and not self._has_ended:
            self._scheduler.native.flush()  # or polling might never see it start
        return self._poll()

    @property
    def status(self) -> CLEvent.ExecutionStatus:
        """How far the command has got. Never blocks."""
        return CLEvent.ExecutionStatus(max(self.status_code, -1))

    @property
    def is_complete(self) -> bool:
        """Whether the command has ended without an error."""
        return self.status_code == cl.CL_COMPLETE

    @property
    def exception(self) -> errors.CLException | None:
        """Why the command failed or was cancelled; None until it ends, and if it succeeds."""
        self._poll()
        return self._error

    @reported
    def wait(self) -> Self:
        """Blocks until the command ends, and raises its `exception` if it has one."""
        self._use()
        self._wait()
        self._raise_outcome()
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        from .futures import CLFuture

        self._use()
        ended: CLFuture[None] = CLFuture()
        self._when_ended(partial(ended._end, None, None))
        yield from ended.__await__()
        self._raise_outcome()
        return self

    @reported
    def register_callback(
        self,
        listener: CLEventListener | Callable[[CLEvent, int], object],
        *,
        dispatcher: Executor | None = None,
    ) -> Self:
        """Has `listener` told once, on the context's callback thread, when the command ends."""
        self._use()
        callback = as_callback(listener, CLEventListener, dispatcher)

        def post() -> None:
            status = self._poll() or CLEvent.ExecutionStatus.COMPLETE
            self._courier.post(callback, self, status)

        self._when_ended(post)
        return self

    @reported
    def get_profiling_info(self, moment: CLEvent.ProfilingCommand) -> int:
        """The device's clock at that moment, in nanoseconds. Needs a queue in PROFILING_MODE."""
        if moment not in list(CLEvent.ProfilingCommand):
            raise errors.CLInvalidValueException(
                f"expected a CLEvent.ProfilingCommand, got {describe(moment)}"
            )
        is_profiled = self._scheduler is not None and self._scheduler.is_profiling
        if not self.is_complete or not is_profiled or self._native is None:
            reason = "it is not complete" if is_profiled else "it is of no queue in PROFILING_MODE"
            raise errors.CLProfilingInfoNotAvailableException(f"{self!r} has no times: {reason}")
        return self._native.times()[moment - cl.CL_PROFILING_COMMAND_QUEUED]

    @property
    def duration(self) -> float:
        """The seconds that the command ran. Needs a queue in PROFILING_MODE."""
        moments = CLEvent.ProfilingCommand
        return (self.get_profiling_info(moments.END) - self.get_profiling_info(moments.START)) / 1e9

    @property
    def is_released(self) -> bool:
        """Whether it has been released, by itself or with its context."""
        return self._handle is None or self.context._handle is None

    def _use(self) -> bool:
        # A listener may ask how the command ended, even if the context's release came first.
        if self.context._is_orphaned:
            self._refuse()
        return super()._use()

    def _poll(self) -> int:
        native = self._native
        if not self._has_ended:
            if native is None:
                return cl.CL_SUBMITTED if self._scheduler is None else cl.CL_QUEUED
            status = native.status()
            if status > cl.CL_COMPLETE:
                return status
            self._end(native.exception)
        return cl.CL_COMPLETE if self._error is None else self._error.error_code

    def _end(self, error: errors.CLException | None) -> bool:
        changed = self.context._changed
        with changed:
            if self._has_ended:
                return False
            self._error, self._has_ended = error, True
            if self._native is None:
                changed.notify_all()
        return True

    def _wait_for_submission(self) -> None:
        if self._native is None and not self._has_ended:
            changed = self.context._changed
            with changed:
                wait_until(changed, lambda: self._native is not None or self._has_ended)

    def _wait(self) -> None:
        try:
            self._wait_for_submission()
            if self._native is not None and not self._has_ended:
                self._native.wait()
                self._end(self._native.exception)
        except KeyboardInterrupt:
            if self._scheduler is not None:
                self._scheduler.interrupt()
            raise

    def _raise_outcome(self) -> None:
        if self._scheduler is not None:
            self._scheduler.raise_own(self._error)
        if self._error is not None:
            raise self._error

    def _when_ended(self, action: Callable[[], object]) -> None:
        """Has `action` run once, with no lock held. It must not block."""
        with self.context._changed:
            actions = self._actions
            if actions is not None:
                actions.append(action)
            is_submitted = self._native is not None
        if actions is None:
            action()
        elif is_submitted and self._scheduler is not None:
            self._scheduler.watch(self)

    def _conclude(self) -> None:
        with self.context._changed:
            actions, self._actions = self._actions, None
        for action in actions or ():
            action()

    def _summary(self) -> str:
        status = (
            "" if self.context._is_orphaned else CLEvent.ExecutionStatus(max(self._poll(), -1)).name
        )
        return f"{CLEvent.CommandType(self._kind).name} {status}"


class CLUserEvent(CLEvent):
    """An event that the application ends. It starts as SUBMITTED."""

    def __init__(self, context: CLContext) -> None:
        super().__init__(context, None, cl.CL_COMMAND_USER)

    @staticmethod
    def create(context: CLContext) -> CLUserEvent:
        """The same as `context.create_user_event()`."""
        return context.create_user_event()

    def set_complete(self) -> CLUserEvent:
        """Lets the commands that wait for it run."""
        return self.set_status(CLEvent.ExecutionStatus.COMPLETE)

    @reported
    def set_status(self, status: int) -> CLUserEvent:
        """Ends it, once: with COMPLETE, or with a negative code that fails its dependants."""
        self._use()
        if not isinstance(status, int) or status > cl.CL_COMPLETE:
            raise errors.CLInvalidValueException(
                f"a user event's status is COMPLETE or a negative code, not {status!r}"
            )
        error = None
        if status != cl.CL_COMPLETE:
            error = errors.CLException.new_exception(int(status), "a user event was set to fail")
            error.reported = True
        if not self._end(error):
            raise errors.CLInvalidOperationException(f"the status of {self!r} is already set")
        self._conclude()
        return self

    def release(self) -> None:
        """Fails it if it is still open, as nothing could end it later. Twice is harmless."""
        if self._handle is not None:
            self._abandon()
            self._handle = None

    def _abandon(self) -> None:
        self._end(errors.CLCancelledException("a user event was released before it was set"))
        self._conclude()

    _release_with_context = _abandon


class CLEventList(Releasable):
    """Events that commands append themselves to (`events=`) and can wait for (`wait_for=`).

    It grows as needed, unless it is given a `capacity`.
    """

    def __init__(self, events: Iterable[CLEvent] | int = (), capacity: int | None = None) -> None:
        self._events = [] if isinstance(events, int) else list(events)
        self.capacity = events if isinstance(events, int) else capacity
        """The most events that it takes, or None."""

    def append(self, event: CLEvent) -> None:
        """Adds an event at the end."""
        self._check_room()
        self._events.append(event)

    def get_event(self, index: int) -> CLEvent:
        """The same as `events[index]`."""
        return self._events[index]

    @property
    def size(self) -> int:
        """The same as `len(events)`."""
        return len(self._events)

    def wait_for_events(self, start: int = 0, count: int | None = None) -> CLEventList:
        """Blocks until all, or `count` from `start`, have ended; then raises the first failure."""
        stop = len(self) if count is None else start + count
        if not 0 <= start <= stop <= len(self):
            raise errors.CLInvalidValueException(f"{self!r} has no events {start} to {stop - 1}")
        chosen = self._events[start:stop]
        for event in chosen:
            event._use()
            event._wait()
        for event in chosen:
            event.wait()
        return self

    def wait_for_event(self, index: int) -> CLEventList:
        """Waits for one of them."""
        self._events[index].wait()
        return self

    def __await__(self) -> Generator[Any, None, CLEventList]:
        for event in list(self._events):
            yield from event.__await__()
        return self

    def release(self) -> None:
        """Releases the events and empties the list, which can then be used again."""
        while self._events:
            self._events.pop().release()

    @property
    def is_released(self) -> bool:
        """Whether it is empty."""
        return not self._events

    def _check_room(self) -> None:
        if self.capacity is not None and len(self) >= self.capacity:
            raise errors.CLInvalidValueException(f"{self!r} is full; release() empties it")

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, index: int) -> CLEvent:
        return self._events[index]

    def __iter__(self) -> Iterator[CLEvent]:
        return iter(self._events)

    def __repr__(self) -> str:
        return f"<CLEventList of {len(self)} events>"


def check_wait_list(context: CLContext, wait_for: WaitFor) -> list[CLEvent]:
    if wait_for is None:
        return []
    events = list(wait_for) if isinstance(wait_for, Iterable) else [wait_for]
    for event in events:
        if not isinstance(event, CLEvent) or event._handle is None:
            raise errors.CLInvalidEventWaitListException(
                f"wait_for takes events that have not been released, not {describe(event)}"
            )
        if event.context is not context:
            raise errors.CLInvalidContextException(
                f"{event!r} is of another context; a MultiQueueBarrier waits across contexts"
            )
    return events
