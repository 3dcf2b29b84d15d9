"""Contexts for Oclgrind, which crashes if two threads are in it at once.

It also runs commands only inside a wait, on the thread that waits. So here each call takes one
lock, and a command has run by the time that its call returns.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.lib.stride_tricks import as_strided

from .. import constants as cl
from ..interface import HostArray, ImageLayout
from . import context, handles, memory, native, queue
from .events import Event
from .kernel import Bound

if TYPE_CHECKING:
    from .backend import Device

_Class = TypeVar("_Class", bound=type)


def _locking(*methods: str) -> Callable[[_Class], _Class]:
    def locked(method: Any) -> Any:
        @functools.wraps(method)
        def call(*arguments: object, **keywords: object) -> object:
            with handles.serial_lock:
                return method(*arguments, **keywords)

        return call

    def decorate(kind: _Class) -> _Class:
        for name in methods:
            setattr(kind, name, locked(getattr(kind, name)))
        return kind

    return decorate


@_locking("launch", "_enqueue", "copy", "fill", "flush", "finish")
class Queue(queue.Queue):
    def launch(self, bound: Bound, track: bool) -> Event | None:
        return super().launch(bound, True)

    def _let_go(self) -> None:
        native.finish(self.handle.pointer)
        super()._let_go()


@_locking("create_buffer", "create_image", "create_image_of", "create_sampler", "build")
class Context(context.Context):
    queue_class = Queue

    def __init__(self, devices: Sequence[Device], pointer: int = 0) -> None:
        handles.expect_serial_driver()
        super().__init__(devices, pointer)

    def create_image(self, layout: ImageLayout, flags: int, host: HostArray | None) -> memory.Image:
        """Oclgrind ignores pitches, so it gets a packed copy of a padded array."""
        width, height, depth = layout.size
        row = width * layout.pixel_size
        packed = layout._replace(row_pitch=row, slice_pitch=row * height)
        if host is None or packed == layout:
            return super().create_image(packed, flags, host)
        strides = layout.slice_pitch, layout.row_pitch, 1
        pixels = as_strided(memory.as_bytes(host), (depth, height, row), strides).copy()
        return super().create_image(packed, flags & ~cl.CL_MEM_USE_HOST_PTR, pixels)
