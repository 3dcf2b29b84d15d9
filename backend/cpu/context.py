"""A context on the built-in device, which brings in all that builds and runs kernels."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .. import constants as cl
from .. import interface, registry
from ..interface import BuildRequest, BuildResult, Cancellation, HostArray, ImageLayout
from . import builder
from .runtime import memory, pool, queue
from .runtime.native import records

_PRIORITIES = {1: records.HIGH, 2: records.NORMAL, 4: records.LOW}
"""By the values of cl_khr_priority_hints."""


class CpuContext(interface.Context):
    """It has no state: all contexts share the thread pool and the cache."""

    def create_queue(self, device: interface.Device, profiling: bool) -> queue.Queue:
        return queue.Queue(profiling)

    def create_prioritised_queue(
        self, device: interface.Device, profiling: bool, priority: int
    ) -> queue.Queue:
        return queue.Queue(profiling, _PRIORITIES[priority])

    def create_buffer(self, size: int, flags: int, host: HostArray | None) -> memory.Buffer:
        return memory.create_buffer(size, flags, host)

    def image_formats(self, kind: int, flags: int) -> Sequence[tuple[int, int]]:
        return memory.IMAGE_FORMATS

    def create_image(self, layout: ImageLayout, flags: int, host: HostArray | None) -> memory.Image:
        return memory.Image(layout, flags, host)

    def create_image_of(
        self, layout: ImageLayout, flags: int, buffer: interface.Buffer
    ) -> memory.Image:
        return memory.Image(layout, cl.CL_MEM_USE_HOST_PTR, buffer.view(), buffer)

    def build(
        self, device: interface.Device, request: BuildRequest, stop: Cancellation
    ) -> BuildResult:
        return builder.build(request, stop)

    def load(self, device: interface.Device, binary: bytes) -> builder.Code:
        return builder.load(binary)


def _reset_after_fork() -> None:
    pool.reset_after_fork()
    queue.reset_after_fork()


registry.at_exit(queue.stop_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
