"""A driver's queue, and waiting for it in a way that Ctrl-C can interrupt.

A driver's wait is deaf to signals, and polling takes a core from a CPU device. So the main thread
polls briefly, and then sleeps while a waiter thread blocks in the driver. Other threads get no
signals, and block there themselves. Polling needs an event, which costs a GPU a microsecond. So
where all its work is sure to end soon, the main thread blocks in clFinish too. Other launches on a
GPU are first polled for in native code (see `shortcuts`), which is as much as most of them need.
"""

from __future__ import annotations

import _thread
import ctypes
import itertools
import math
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import NVIDIA_FAULT, CLException
from ..interface import Place, Triple
from . import loading, memory, native, relay
from .events import STATUS, EndedEvent, Event, RelayedEvent, status_of
from .handles import ContextHandle, Handle, SlowHandle
from .helper import Helper, result_of
from .kernel import Bound

if TYPE_CHECKING:
    from .ring import Passage
    from .shortcuts import Shortcuts

_CPU_POLL_SECONDS = 25e-6
_GPU_POLL_SECONDS = 30e-3  # a thread that has slept takes some 100 us to get up to speed again
_BATCH = 128
_LAUNCHES_WITH_EVENTS = 4
"""Of a batch, on a processor. For the others, and on a GPU, one marker after them costs less."""
_POLL_PAUSE = 1 / 64
"""Of the time waited so far. Polling takes a lock that the driver needs to submit a backlog."""
_SHORT_BACKLOG = 3
"""In batches and other commands. Behind a longer one, a driver may make a launch wait."""

_enqueue_kernel = pyopencl.enqueue_nd_range_kernel
_quick_launch = native.quick_launch
_finish = native.bare_finish
_wrap_event: Any = pyopencl.Event.from_int_ptr
_now = time.perf_counter
_has_gil: Callable[[], bool] = getattr(sys, "_is_gil_enabled", lambda: True)

Pending = deque[tuple[Any, object]]
"""pyopencl's event for each command that may not have ended, with all that the command uses."""


class KeptPlace(NamedTuple):
    """A command's place in a queue that others use too."""

    take: Callable[[], AbstractContextManager[None]]
    """Commands within the block run at that place."""
    give_up: Callable[[], object]
    """Lets the queue go on, once they have ended."""


_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
_dropped: dict[int, tuple[Handle, Pending]] = {}
"""What is left of queues that nobody refers to, until their commands end."""
_idle_waiters: list[Helper] = []
_open_ended: set[int] = set()
"""The queues that may hold a command which is not sure to end soon."""


def _block_elsewhere(event: Any) -> int:
    """After Ctrl-C the waiter is stuck with this event, so the next wait takes another."""
    waiter = _idle_waiters.pop() if _idle_waiters else Helper("jocl-waiter")
    status: int = result_of(waiter.submit(native.block, event))
    _idle_waiters.append(waiter)
    return status


def create_handle(
    context: Handle, device: pyopencl.Device, profiling: bool = False, priority: int = 0
) -> Handle:
    """A `priority` needs cl_khr_priority_hints."""
    flags, where = cl.CL_QUEUE_PROFILING_ENABLE * profiling, (context.pointer, device.int_ptr)
    if priority and (create := native.create_queue_with_properties()):
        pairs = cl.CL_QUEUE_PROPERTIES, flags, cl.CL_QUEUE_PRIORITY_KHR, priority, 0
        pointer = native.create(create, "create a queue", *where, (ctypes.c_uint64 * 5)(*pairs))
    else:
        pointer = native.create(native.create_queue, "create a queue", *where, flags)
    return own_handle(context, pointer)


def create_user_event(context: Handle) -> Handle:
    pointer = native.create(native.create_user_event, "create an event", context.pointer)
    return Handle(pointer, native.release_event)


def own_handle(context: Handle, pointer: int) -> Handle:
    # The closure keeps the context, which Intel's queue does not.
    return SlowHandle(
        pointer, lambda queue: (native.release_queue(queue), context), pyopencl.CommandQueue
    )


class Queue(interface.Queue):
    """`route` is for a device with memory of its own."""

    def __init__(
        self, context: ContextHandle, handle: Handle, is_cpu: bool, route: relay.Relay | None
    ) -> None:
        super().__init__()
        self.handle = handle
        self._is_shared = False
        self._side: Handle | None = None
        """Runs the commands whose places are kept."""
        self._aim_at(handle)
        self._pending: Pending = deque()
        self._launched: list[Bound] = []
        """The launches since the last entry of `_pending`. The shortcuts have this very list."""
        self._latest: Any = None
        """The event of the last of those, if it has one."""
        self._spent: Any = None
        self._is_backed_up = False
        self._lock = threading.RLock()
        self._context = context
        self._relay = route
        self._is_profiling = bool(route and self.native.properties & cl.CL_QUEUE_PROFILING_ENABLE)
        self._shortcuts: Shortcuts | None = None
        self._relayer: Helper | None = None
        self._transfer: relay.Transfer | None = None
        """The latest through the relay."""
        self._is_unfenced = False
        """Whether that is the last command, so that the driver would not hold back the next."""
        self._with_events = _LAUNCHES_WITH_EVENTS if is_cpu else 0
        self._poll_seconds = _CPU_POLL_SECONDS if is_cpu else _GPU_POLL_SECONDS
        _queues.add(self)

    def _aim_at(self, handle: Handle) -> None:
        self.native, self._pointer = handle.native, handle.pointer
        self._c_pointer = native.argument(handle.pointer)

    def share(self) -> None:
        """From now on it gets commands from elsewhere too.

        The relay is given up, as its threads need the GIL, which pyopencl holds in some waits.
        So are the shortcuts, which know nothing of kept places.
        """
        if self._transfer:
            self.finish()
        with self._lock:
            if self._shortcuts:
                self._shortcuts.close()
                self._shortcuts.pass_on_failure(self._report_failure)
            self._is_shared, self._relay, self._shortcuts = True, None, None

    @property
    def can_keep_places(self) -> bool:
        """On rusticl a blocking call behind a kept place never returns; on Oclgrind, no call."""
        return self._context.platform not in ("rusticl", "Oclgrind")

    def keep_place(self) -> KeptPlace:
        """Holds up the queue at this point, for a command that will run on a queue beside it."""
        gate = create_user_event(self._context)
        with self._lock:
            turn = self.marker()
            self._enqueue((native.barrier, ()), gate, [gate.pointer])
            self.flush()
        return KeptPlace(
            partial(self._beside, turn),
            lambda: native.set_user_event_status(gate.pointer, cl.CL_COMPLETE),
        )

    @contextmanager
    def _beside(self, turn: Event) -> Iterator[None]:
        with self._lock:
            self._side = self._side or create_handle(self._context, self.handle.native.device, True)
            # The gate opens only after these commands, so its entry covers them.
            pending, self._pending = self._pending, deque()
            self._aim_at(self._side)
            try:
                self._enqueue((native.barrier, ()), turn, [turn.native.int_ptr])
                yield
                self.flush()
            finally:
                _open_ended.discard(self._pointer)
                self._aim_at(self.handle)
                used, self._pending = list(self._pending), pending
                if used and pending:
                    pending[-1] = pending[-1][0], (pending[-1][1], used)

    # The last finalisers run when modules have lost their globals, hence the default.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        self.native = None
        if (self._pending or self._launched) and not is_finalizing():
            self._pending.append((self._latest, self._launched))
            _dropped[id(self._pending)] = self.handle, self._pending
            # Unlike `threading`, this takes no lock that the interrupted code might hold.
            _thread.start_new_thread(_drain, (self._pointer, id(self._pending)))

    def launch(self, bound: Bound, track: bool) -> Event | None:
        shortcuts = self._shortcuts
        if shortcuts is not None and not track:
            status = shortcuts.relaunch(bound)
            if not status:
                return None
            if status < 0:
                raise self._launch_failure(status, bound)
        kernel, plan, arguments, serial, packed = bound
        status = 0
        with self._lock, kernel.lock:
            if shortcuts := self._shortcuts:
                shortcuts.close()
            if self._is_unfenced:
                self.fence()
            launched = self._launched
            if not plan.is_brief:
                _open_ended.add(self._pointer)
            try:
                if kernel.serial.value != serial:
                    kernel.set_arguments(arguments)
                if self._is_backed_up or not plan.has_run:
                    # At a first launch, a driver may compile or load the kernel.
                    made = ctypes.c_void_p()
                    status = native.launch(self._c_pointer, *plan.call[1:-1], ctypes.byref(made))
                    event = None if status else _wrap_event(made.value, retain=False)
                    plan.has_run = not status
                elif track or len(launched) < self._with_events:
                    event = _enqueue_kernel(
                        self.native, kernel.native, plan.global_size, plan.local_size, plan.offset
                    )
                elif shortcuts := shortcuts or self._find_shortcuts():
                    status, event = shortcuts.launch(packed), None
                else:
                    if plan.call[0] is not self._c_pointer:
                        plan.call = self._c_pointer, *plan.call[1:]
                    status, event = _quick_launch(*plan.call), None
            except pyopencl.Error as error:
                status = error.code
            if not status:
                kernel.serial.value = serial
                self._latest = event
                launched.append(bound)
                if not track and len(launched) < _BATCH:
                    if shortcuts:
                        self._open_shortcuts()
                    return None
                self._seal()
        if status:
            raise self._launch_failure(status, bound)
        self._let_go()
        return Event(self, event) if track else None

    def _launch_failure(self, status: int, bound: Bound) -> CLException:
        kernel, plan = bound[:2]
        sizes = f"global size {plan.global_size} and local size {plan.local_size}"
        return self._failure(status, f"the driver could not launch {kernel.name!r} with {sizes}")

    def _find_shortcuts(self) -> Shortcuts | None:
        if self._relay and loading.is_done and _has_gil():
            from .shortcuts import Shortcuts

            self._shortcuts = Shortcuts(self.handle, self._launched, _BATCH - 1, _open_ended)
        return self._shortcuts

    def _close_shortcuts(self) -> None:
        """The first step under the lock, for all that enqueues or that looks at `_launched`."""
        if self._shortcuts:
            self._shortcuts.close()

    def _open_shortcuts(self) -> None:
        """Call it last, and only in the outermost holder of the lock."""
        needs_python = self._is_unfenced or self._is_backed_up or (self._latest and self._launched)
        if self._shortcuts and not needs_python:
            self._latest = None  # that event does not cover the launches that the shortcuts make
            self._shortcuts.open(not self._pending)

    def _seal(self) -> None:
        """Makes the latest launches one entry of `_pending`. The caller holds the lock."""
        if self._launched:
            event = self._latest or self._call((native.marker, ()))
            self._pending.append((event, self._launched.copy()))
            self._latest = None
            self._launched.clear()

    def copy(self, source: Place, target: Place, size: Triple, track: bool) -> Event:
        image, other = (source, target) if _is_line_array(source) else (target, source)
        if _is_line_array(image) and isinstance(other.memory, memory.Buffer):
            return self._copy_layers(image, other, size, image is source)
        is_read = isinstance(target.memory, np.ndarray)
        host, device = (target, source) if is_read else (source, target)
        array, buffer = host.memory, device.memory
        if size[1:] == (1, 1) and isinstance(array, np.ndarray) and type(buffer) is memory.Buffer:
            shared = buffer.host_side()
            if shared is not None and (
                memory.address_of(shared) + device.offset == memory.address_of(array) + host.offset
            ):
                if buffer.lies_on_host:
                    return self._enqueue((native.marker, ()), buffer)
                # rusticl refuses to unmap what it has yet to map.
                if self._relay is None and self._context.platform != "rusticl":
                    return self._synchronise(buffer, device.offset, size[0], is_read)
            elif self._relay and size[0] >= relay.LEAST_BYTES and loading.is_done:
                route, ends = self._relay, (buffer, device.offset, array, host.offset)
                passage = route.prepare(*ends, size[0], is_read)
                if passage and (event := self._relayed(route, passage, ends)):
                    return event
        return self._enqueue(memory.copy_call(source, target, size), (source, target))

    def _synchronise(self, buffer: memory.Buffer, offset: int, size: int, is_read: bool) -> Event:
        """Maps and unmaps a buffer's own host memory, which moves nothing where that is shared."""
        mode = cl.CL_MAP_READ if is_read else cl.CL_MAP_WRITE_INVALIDATE_REGION
        where = self._pointer, buffer.pointer, cl.CL_NON_BLOCKING, mode, offset, size
        with self._lock:
            address = native.create(native.map_buffer, "map a buffer", *where, 0, None, None)
            return self._enqueue((native.unmap, (buffer.pointer, address)), buffer)

    def _relayed(self, route: relay.Relay, passage: Passage, used: object) -> Event | None:
        """None if the driver would be quicker."""
        record = passage.record
        with self._lock:
            self._close_shortcuts()
            if self._pending or self._launched or self._is_unfenced or self._is_profiling:
                if record.length < relay.LEAST_QUEUED_BYTES:
                    return None
            elif record.ring and record.length <= relay.MOST_BRIEF_BYTES:
                with passage:
                    try:
                        passage.attend()
                    finally:  # it goes on after Ctrl-C, as any other command does
                        event = None if record.is_over else self._hand_over(route, passage, used)
                if failure := None if event else passage.failure():
                    self.reports.append(failure)
                self._open_shortcuts()
                return event or EndedEvent(self, failure)
            return self._hand_over(route, passage, used)

    def _hand_over(self, route: relay.Relay, passage: Passage, used: object) -> Event:
        with self._lock:
            transfer = relay.Transfer(passage, self.marker().native, used, self.reports.append)
            self.flush()
            # The job comes first, so that no Ctrl-C leaves the queue behind a gate nobody opens.
            self._relayer = self._relayer or Helper("jocl-transfer")
            self._relayer.submit(transfer.run, route)
            earlier, self._transfer, self._is_unfenced = self._transfer, transfer, True
            if earlier:
                earlier.make_way()
        return RelayedEvent(self, transfer)

    def ended_user_event(self) -> Handle:
        event = create_user_event(self._context)
        native.set_user_event_status(event.pointer, cl.CL_COMPLETE)
        return event

    def fence(self) -> None:
        """Has the driver hold back later commands until the relay's latest transfer is over."""
        with self._lock:
            transfer = self._is_unfenced and self._transfer
            if transfer and (gate := transfer.gate(partial(create_user_event, self._context))):
                _open_ended.add(self._pointer)
                transfer.barrier = self._call((native.barrier, ()), [gate.pointer])
                self._pending.append((transfer.barrier, gate))
            self._is_unfenced = False

    def _copy_layers(self, image: Place, buffer: Place, size: Triple, is_read: bool) -> Event:
        """NVIDIA's driver copies between a buffer and no layer of a 1D array but the first."""
        assert isinstance(image.memory, memory.Image)
        row, (x, _, first), layout = size[0], image.origin, image.memory.layout
        layout = layout._replace(
            size=(row // layout.pixel_size, 1, 1), row_pitch=row, slice_pitch=row
        )
        line = Place(memory.Image(self._context, layout, cl.CL_MEM_READ_WRITE, None))
        for layer in range(size[2]):
            route = [
                buffer._replace(offset=buffer.offset + layer * row),
                line,
                image._replace(origin=(x, 0, first + layer)),
            ]
            for hop in itertools.pairwise(reversed(route) if is_read else route):
                event = self._enqueue(memory.copy_call(*hop, (row, 1, 1)), hop)
        return event

    def fill(self, target: Place, size: Triple, pattern: bytes, track: bool) -> Event:
        if isinstance(target.memory, memory.Buffer):
            arguments = target.memory.pointer, pattern, len(pattern), target.offset, size[0]
            return self._enqueue((native.fill_buffer, arguments), target)
        # clEnqueueFillImage takes a colour and not a pixel, and drivers convert it differently.
        nbytes = math.prod(size)
        pixels = Place(memory.create_buffer(self._context, nbytes, cl.CL_MEM_READ_WRITE, None))
        self.fill(pixels, (nbytes, 1, 1), pattern, False)
        return self.copy(pixels, target, size, track)

    def marker(self) -> Event:
        return self._enqueue((native.marker, ()), None)

    def order_after(self, events: Sequence[interface.Event]) -> bool:
        ours = [event for event in events if isinstance(event, Event)]
        others = [event for event in ours if event.queue is not self]
        if others:
            self._enqueue((native.barrier, ()), others, [each.export().int_ptr for each in others])
        return True

    def _call(self, call: memory.Call, after: Sequence[int] = ()) -> Any:
        function, arguments = call
        made = ctypes.c_void_p()
        wait_list = native.pointers(after) if after else None
        if status := function(self._pointer, *arguments, len(after), wait_list, ctypes.byref(made)):
            raise self._failure(status, f"the driver refused {function.__name__}")
        return _wrap_event(made.value, retain=False)

    def _enqueue(self, call: memory.Call, used: object, after: Sequence[int] = ()) -> Event:
        with self._lock:
            self._close_shortcuts()
            if self._is_unfenced:
                self.fence()
            _open_ended.add(self._pointer)
            event = self._call(call, after)
            self._latest = self._latest or event  # it ends after the launches, as a marker would
            self._seal()
            self._pending.append((event, used))
        self._let_go()
        return Event(self, event)

    def _let_go(self) -> None:
        """Drops the commands that have ended, for an application that never waits."""
        pending, used = self._pending, []
        with self._lock:
            while len(pending) > 1 and status_of(pending[0][0]) == cl.CL_COMPLETE:
                used.append(pending.popleft())
            self._is_backed_up = len(pending) > _SHORT_BACKLOG

    def flush(self) -> None:
        if status := native.flush(self._pointer):
            raise self._failure(status, "the driver could not flush a queue")

    def _failure(self, status: int, message: str) -> CLException:
        """After a fault NVIDIA's driver refuses calls with misleading codes, so name the cause."""
        events = self._latest, *(event for event, _ in list(self._pending)[-1:])
        is_nvidia = self._context.platform.startswith("NVIDIA")
        if (is_nvidia and status == cl.CL_INVALID_COMMAND_QUEUE) or NVIDIA_FAULT in (
            status,
            *(status_of(event) for event in events if event),
        ):
            self._context.is_lost = True
        return CLException.new_exception(NVIDIA_FAULT if self._context.is_lost else status, message)

    def _command_failure(self, status: int) -> CLException:
        error = self._failure(status, "a command failed in the driver")
        if not self._context.is_lost:
            error.message += (
                ", most likely a kernel that went out of bounds; "
                "the built-in device (JOCL_BACKEND=llvmlite) names the line"
            )
        return error

    def _report_failure(self, status: int) -> None:
        self.reports.append(self._command_failure(status))

    def finish(self) -> None:
        shortcuts = self._shortcuts
        if shortcuts is not None and not shortcuts.finish():
            return
        with self._lock:
            if shortcuts := self._shortcuts or shortcuts:
                shortcuts.close()
                shortcuts.pass_on_failure(self._report_failure)
            launched = self._launched
            if not (self._pending or self._with_events or self._is_shared) and not (
                launched and _open_ended
            ):
                if launched and (status := _finish(self._c_pointer)):
                    self._report_failure(status)
                _ended = launched.copy()  # keeps what they used until the lock is free
                launched.clear()
                self._latest = None
                _open_ended.discard(self._pointer)
                self._open_shortcuts()
                return
            try:
                if self._is_shared:
                    self.marker()
                self._seal()
            except CLException as error:  # a lost context refuses even a marker
                self.reports.append(error)
                return
            if not self._pending:
                return
            last, transfer = self._pending[-1], self._is_unfenced and self._transfer
        if transfer:
            transfer.wait()
            self.fence()
        # What follows the wait adds to every launch's time, so the driver frees the event only
        # during the next one.
        event = self._spent = last[0]
        status = self._wait(event)
        with self._lock:
            pending = self._pending
            if not status and pending and pending[0] is last:
                pending.popleft()
                self._note_progress()
                return
        self.retire(event, status)

    def wait_for(self, event: Any) -> CLException | None:
        return self.retire(event, self._wait(event))

    def _wait(self, event: Any) -> int:
        ask = event.get_info
        try:
            status: int = ask(STATUS)
            if status <= cl.CL_COMPLETE:
                return status
            if threading.current_thread() is not threading.main_thread():
                return native.block(event)
            native.flush(self._pointer)
            if relay.running or (self._transfer and not self._transfer.is_over):
                return _block_elsewhere(event)  # the relay needs the GIL, which polling keeps
            start, pause = _now(), _POLL_PAUSE * self._is_backed_up
            while (status := ask(STATUS)) > 0:
                waited = _now() - start
                if waited > self._poll_seconds:
                    return _block_elsewhere(event)
                if pause:
                    resume = start + waited * (1 + pause)
                    while _now() < resume:
                        pass
        except pyopencl.Error as error:
            return error.code
        return status

    def retire(self, event: Any, status: int) -> CLException | None:
        """Lets go of a command that has ended, and so of all before it."""
        error = None
        if status < cl.CL_COMPLETE:
            error = self._command_failure(min(status_of(event), 0) or status)
        pending = self._pending
        used: list[tuple[Any, object]] = []  # freed after the lock, as that tells listeners
        with self._lock:
            if pending and (pending[-1][0] is event or any(e is event for e, _ in pending)):
                # Launches may share the event of the command after them.
                while pending and (not used or pending[0][0] is event or used[-1][0] is not event):
                    used.append(pending.popleft())
                if error is not None:
                    self.reports.append(error)
                self._note_progress()
        return error

    def _note_progress(self) -> None:
        """The last step under the lock, once commands have left `_pending`."""
        self._close_shortcuts()
        self._is_backed_up = len(self._pending) > _SHORT_BACKLOG
        if not (self._pending or self._launched):
            _open_ended.discard(self._pointer)
        self._open_shortcuts()


def _is_line_array(place: Place) -> bool:
    image = place.memory
    return isinstance(image, memory.Image) and image.layout.kind == cl.CL_MEM_OBJECT_IMAGE1D_ARRAY


def _drain(queue: int, key: int) -> None:
    native.finish(queue)
    _open_ended.discard(queue)
    del _dropped[key]


def leave_all(seconds: float) -> bool:
    """Waits a while for every queue, since a kernel may never end. False if one is still busy."""
    deadline = time.monotonic() + seconds
    remains = [(each.handle, each._pending, each._launched) for each in _queues]
    remains += [(handle, pending, []) for handle, pending in list(_dropped.values())]
    transfers = [*relay.running.copy(), *filter(None, (each._transfer for each in _queues))]
    while not (is_idle := all(each.is_over for each in transfers)) and time.monotonic() < deadline:
        time.sleep(0.002)
    for handle, pending, launched in remains:
        if pending or launched:
            native.leak((handle, list(pending), list(launched)))
            made = ctypes.c_void_p()
            if native.marker(handle.pointer, 0, None, ctypes.byref(made)):
                continue
            last = _wrap_event(made.value, retain=False)
            native.leak(last)
            native.flush(handle.pointer)
            while status_of(last) > cl.CL_COMPLETE and time.monotonic() < deadline:
                time.sleep(0.002)
            is_idle &= status_of(last) <= cl.CL_COMPLETE
    return is_idle
