"""A driver's queue, and waiting for it in a way that Ctrl-C can interrupt.

A driver's wait is deaf to signals, and polling takes a core from a CPU device. So the main thread
polls briefly, and then sleeps while a waiter thread blocks in the driver. Other threads get no
signals, and block there themselves.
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
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any

import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLException, check_for_error
from ..interface import Place, Triple
from . import memory, native
from .kernel import Bound

_CPU_POLL_SECONDS = 25e-6
_GPU_POLL_SECONDS = 30e-3  # a thread that has slept takes some 100 us to get up to speed again
_SIGNAL_INTERVAL = 0.1  # on Windows a wait without a timeout is deaf too
_EXIT_SECONDS = 3.0
_BATCH = 64
_STATUS: Any = cl.CL_EVENT_COMMAND_EXECUTION_STATUS

_driver: Any = pyopencl._cl
_enqueue_kernel = pyopencl.enqueue_nd_range_kernel
_now = time.perf_counter

Pending = deque[tuple[Any, object]]
"""pyopencl's event for each command that may not have ended, with all that the command uses."""

_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
_dropped: dict[int, tuple[Any, Pending]] = {}
"""What is left of queues that nobody refers to, until their commands end."""


def _block(event: Any) -> int:
    status: int = native.wait_for_events(1, ctypes.byref(ctypes.c_void_p(event.int_ptr)))
    return status


class _Waiter:
    """A thread that blocks in the driver on the main thread's behalf."""

    idle: list[_Waiter] = []  # noqa: RUF012

    def __init__(self) -> None:
        self.events: SimpleQueue[Any] = SimpleQueue()
        self.statuses: SimpleQueue[int] = SimpleQueue()
        threading.Thread(target=self._serve, name="jocl-waiter", daemon=True).start()

    def _serve(self) -> None:
        while (event := self.events.get()) is not None:
            status, event = _block(event), None
            self.statuses.put(status)

    @staticmethod
    def wait(event: Any) -> int:
        waiter = _Waiter.idle.pop() if _Waiter.idle else _Waiter()
        try:
            waiter.events.put(event)
            while True:
                try:
                    status = waiter.statuses.get(timeout=_SIGNAL_INTERVAL)
                except Empty:
                    continue
                _Waiter.idle.append(waiter)
                return status
        except BaseException:
            waiter.events.put(None)  # it is stuck with this event, so the next wait takes another
            raise


class Queue(interface.Queue):
    def __init__(self, context: pyopencl.Context, device: pyopencl.Device, profiling: bool) -> None:
        super().__init__()
        self._pending: Pending = deque()
        self._launched: list[Bound] = []
        self._latest: Any = None
        self._lock = threading.RLock()
        self._context = context
        with native.translating("create a queue"):
            self.native = _driver.CommandQueue(
                context, device, cl.CL_QUEUE_PROFILING_ENABLE * profiling
            )
        self._pointer = self.native.int_ptr
        is_cpu = device.type & cl.CL_DEVICE_TYPE_CPU
        self._poll_seconds = _CPU_POLL_SECONDS if is_cpu else _GPU_POLL_SECONDS
        _queues.add(self)

    def __del__(self) -> None:
        self._seal()
        if self._pending and not sys.is_finalizing():
            _dropped[id(self._pending)] = self.native, self._pending
            # Unlike `threading`, this takes no lock that the interrupted code might hold.
            _thread.start_new_thread(_drain, (self._pointer, id(self._pending)))

    def launch(self, bound: Bound, track: bool) -> Event | None:
        kernel, sizes, arguments, serial = bound
        try:
            with self._lock, kernel.lock:
                if kernel.serial != serial:
                    kernel.set_arguments(arguments, serial)
                event = _enqueue_kernel(self.native, kernel.native, *sizes)
                # Keeping every launch's event slows a driver down, and the latest tells enough.
                self._latest = event
                self._launched.append(bound)
                if track or len(self._launched) >= _BATCH:
                    self._seal()
        except pyopencl.Error as error:
            attempt = (
                f"launch {kernel.name!r} with global size {sizes[0]} and local size {sizes[1]}"
            )
            raise native.translate(error, attempt) from None
        if not self._launched:
            self._let_go()
        return Event(self, event) if track else None

    def _seal(self) -> None:
        """Makes the latest launches one entry of `_pending`. The caller holds the lock."""
        if self._launched:
            self._pending.append((self._latest, self._launched))
            self._latest, self._launched = None, []

    def copy(self, source: Place, target: Place, size: Triple, track: bool) -> Event:
        image, other = (source, target) if _is_line_array(source) else (target, source)
        if _is_line_array(image) and isinstance(other.memory, memory.Buffer):
            return self._copy_layers(image, other, size, image is source)
        return self._enqueue(memory.copy_call(source, target, size), (source, target))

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
        for event in others:
            event.queue.flush()
        if others:
            self._enqueue((native.barrier, ()), others, [event.native.int_ptr for event in others])
        return True

    def _enqueue(self, call: memory.Call, used: object, after: Sequence[int] = ()) -> Event:
        function, arguments = call
        made = ctypes.c_void_p()
        wait_list = native.pointers(after) if after else None
        with self._lock:
            status = function(self._pointer, *arguments, len(after), wait_list, ctypes.byref(made))
            check_for_error(status, f"the driver refused {function.__name__}")
            event = _driver.Event.from_int_ptr(made.value, retain=False)
            self._seal()
            self._pending.append((event, used))
        self._let_go()
        return Event(self, event)

    def _let_go(self) -> None:
        """Drops the commands that have ended, for an application that never waits."""
        pending, used = self._pending, []
        with self._lock:
            while len(pending) > 1 and _status(pending[0][0]) == cl.CL_COMPLETE:
                used.append(pending.popleft())

    def flush(self) -> None:
        try:
            self.native.flush()
        except pyopencl.Error as error:
            raise native.translate(error, "flush a queue") from None

    def finish(self) -> None:
        with self._lock:
            self._seal()
            if not self._pending:
                return
            event = self._pending[-1][0]
        self.wait_for(event)

    def wait_for(self, event: Any) -> CLException | None:
        status = _status(event)
        if status > cl.CL_COMPLETE:
            if threading.current_thread() is not threading.main_thread():
                status = _block(event)
            else:
                self.flush()
                deadline = _now() + self._poll_seconds
                while (status := _status(event)) > cl.CL_COMPLETE and _now() < deadline:
                    pass
                if status > cl.CL_COMPLETE:
                    status = _Waiter.wait(event)
        return self.retire(event, status)

    def retire(self, event: Any, status: int) -> CLException | None:
        """Lets go of a command that has ended, and so of all before it."""
        error = None
        if status < cl.CL_COMPLETE:
            error = CLException.new_exception(
                min(_status(event), 0) or status,
                "a command failed in the driver, most likely a kernel that went out of bounds; "
                "the built-in device (JOCL_BACKEND=llvmlite) names the line",
            )
        pending = self._pending
        used: list[tuple[Any, object]] = []  # freed after the lock, as that tells listeners
        with self._lock:
            if pending and (pending[-1][0] is event or any(e is event for e, _ in pending)):
                while not used or used[-1][0] is not event:
                    used.append(pending.popleft())
                if error is not None:
                    self.reports.append(error)
        return error


def _is_line_array(place: Place) -> bool:
    image = place.memory
    return isinstance(image, memory.Image) and image.layout.kind == cl.CL_MEM_OBJECT_IMAGE1D_ARRAY


def _status(event: Any) -> int:
    try:
        status: int = event.get_info(_STATUS)
    except pyopencl.Error as error:  # a GPU's context is lost after an illegal access
        return error.code
    return status


def _drain(queue: int, key: int) -> None:
    native.finish(queue)
    del _dropped[key]


class Event(interface.Event):
    def __init__(self, queue: Queue, event: Any) -> None:
        self.queue = queue
        self.native = event

    def status(self) -> int:
        status = _status(self.native)
        if status > cl.CL_COMPLETE:
            return status
        self.exception = self.exception or self.queue.retire(self.native, status)
        return status

    def wait(self) -> None:
        self.exception = self.exception or self.queue.wait_for(self.native)

    def times(self) -> tuple[int, int, int, int]:
        first, ask = cl.CL_PROFILING_COMMAND_QUEUED, self.native.get_profiling_info
        with native.translating("tell a command's times"):
            return ask(first), ask(first + 1), ask(first + 2), ask(first + 3)


def leave_all() -> None:
    """A driver may crash if it is unloaded while busy, and a kernel may never end: wait a while."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for each in _queues:
        each._seal()
    remains = [(queue.native, queue._pending) for queue in _queues] + list(_dropped.values())
    for queue, pending in remains:
        commands = list(pending)
        if commands:
            native.leak((queue, commands))
            native.flush(queue.int_ptr)
            while _status(commands[-1][0]) > cl.CL_COMPLETE and time.monotonic() < deadline:
                time.sleep(0.002)
            if _status(commands[-1][0]) > cl.CL_COMPLETE:
                native.skip_driver_teardown()
