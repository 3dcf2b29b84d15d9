"""Lends a driver's objects to the application's own pyopencl code, and borrows from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pyopencl

from .. import interface
from . import events, memory, native, queue
from .backend import Device, context_on
from .context import Context

_Theirs = TypeVar("_Theirs")


def _keeping(context: pyopencl.Context, theirs: _Theirs) -> _Theirs:
    """Intel's objects do not keep their context."""
    vars(theirs)["jocl_context"] = context
    return theirs


def lend_device(device: interface.Device) -> pyopencl.Device:
    assert isinstance(device, Device)
    return device.native


def lend_context(context: interface.Context) -> pyopencl.Context:
    assert isinstance(context, Context)
    return pyopencl.Context.from_int_ptr(context.handle.pointer)


def lend_queue(ours: interface.Queue, context: pyopencl.Context) -> pyopencl.CommandQueue:
    assert isinstance(ours, queue.Queue)
    return _keeping(context, pyopencl.CommandQueue.from_int_ptr(ours.handle.pointer))


def share_queue(ours: interface.Queue) -> Callable[[], queue.KeptPlace] | None:
    """Prepares it for commands that jocl does not see. Gives what keeps a place, if any."""
    assert isinstance(ours, queue.Queue)
    ours.share()
    return ours.keep_place if ours.can_keep_places else None


def lend_memory(ours: interface.Buffer | interface.Image, context: pyopencl.Context) -> Any:
    assert isinstance(ours, memory.Buffer | memory.Image)
    ours.keep_host_memory()
    return _keeping(context, pyopencl.MemoryObject.from_int_ptr(ours.pointer))


def lend_event(event: interface.Event) -> pyopencl.Event:
    assert isinstance(event, events.Event)
    return pyopencl.Event.from_int_ptr(event.export().int_ptr)


def stand_in_event(context: interface.Context) -> tuple[pyopencl.Event, Callable[[int], object]]:
    """For what the driver does not know of: an event, and what ends it with a status."""
    assert isinstance(context, Context)
    event = queue.create_user_event(context.handle)
    return (
        pyopencl.Event.from_int_ptr(event.pointer),
        lambda status: native.set_user_event_status(event.pointer, status),
    )


def borrow_context(theirs: pyopencl.Context, devices: Sequence[interface.Device]) -> Context:
    native.retain_context(theirs.int_ptr)
    return context_on([each for each in devices if isinstance(each, Device)], theirs.int_ptr)


def borrow_queue(
    context: interface.Context, theirs: pyopencl.CommandQueue, device: interface.Device
) -> interface.Queue:
    assert isinstance(context, Context)
    native.retain_queue(theirs.int_ptr)
    return context.queue_over(device, queue.own_handle(context.handle, theirs.int_ptr))


def borrow_buffer(theirs: Any) -> memory.Buffer:
    native.retain_memory(theirs.int_ptr)
    return memory.Buffer(theirs.int_ptr, None, None)
