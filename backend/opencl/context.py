"""A driver's context: what the driver reports on it, and where its memory lies."""

from __future__ import annotations

import ctypes
import itertools
import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLInvalidOperationException, CLMemObjectAllocationFailureException
from ..interface import BuildRequest, BuildResult, Cancellation, HostArray, ImageLayout
from . import builder, loading, memory, native, queue, relay
from .handles import ContextHandle, Handle

if TYPE_CHECKING:
    from .backend import Device

Listener = Callable[[str, bytes], object]

_PAGE = 4096
_MOST_COPIED_BYTES = 1 << 20
"""NVIDIA's driver copies at a fifth of a write's rate, and uploads only at the first launch."""
_PLACEMENT = cl.CL_MEM_USE_HOST_PTR | cl.CL_MEM_ALLOC_HOST_PTR
_MOST_EARLY_MESSAGES = 100

_listeners: dict[int, Listener] = {}
_next_key = itertools.count(1).__next__


@native.ContextNotify  # type: ignore[untyped-decorator]
def _notify(text: bytes | None, private_info: int | None, size: int, key: int) -> None:
    """One function for all contexts, since a driver may still call it for one that is gone."""
    if listener := _listeners.get(key):
        info = ctypes.string_at(private_info, size) if private_info else b""
        listener((text or b"").decode(errors="replace").strip(), info)


native.leak(_notify)


def _without_unsafe_sharing(flags: int, host: HostArray | None, alignment: int) -> int:
    """A driver could crash if it used such an array in place, so it gets a copy."""
    if host is None or not flags & cl.CL_MEM_USE_HOST_PTR:
        return flags
    is_safe = host.flags.writeable and memory.address_of(host) % alignment == 0
    return flags if is_safe else flags & ~cl.CL_MEM_USE_HOST_PTR


class Context(interface.Context):
    queue_class = queue.Queue

    def __init__(self, devices: Sequence[Device], pointer: int = 0) -> None:
        """`pointer` is a reference to a context that was made elsewhere."""
        self._key = _next_key()
        early: deque[tuple[str, bytes]] = deque(maxlen=_MOST_EARLY_MESSAGES)
        self._early_messages = early
        _listeners[self._key] = lambda *message: early.append(message)
        discrete = [
            device
            for device in devices
            if not device.type & cl.CL_DEVICE_TYPE_CPU and not device.host_unified_memory
        ]
        if discrete:
            loading.start()
        platform = devices[0].native.platform
        pointer = pointer or native.create(
            native.create_context,
            "create a context",
            native.pointers([cl.CL_CONTEXT_PLATFORM, platform.int_ptr, 0]),
            len(devices),
            native.pointers([device.native.int_ptr for device in devices]),
            _notify,
            self._key,
        )
        self.handle = ContextHandle(pointer, native.release_context, pyopencl.Context)
        self.handle.platform = native.query_text(
            native.get_platform_info, platform.int_ptr, cl.CL_PLATFORM_NAME
        )
        self._version = native.query_text(
            native.get_platform_info, platform.int_ptr, cl.CL_PLATFORM_VERSION
        )
        self._devices = devices
        self._is_cpu = all(device.type & cl.CL_DEVICE_TYPE_CPU for device in devices)
        self._is_unified = all(device.host_unified_memory for device in devices)
        can_place = discrete and all("cl_nv_create_buffer" in each.extensions for each in devices)
        self._create_buffer_nv = native.create_buffer_nv(platform.int_ptr) if can_place else None
        self._alignment = max(128, *(device.mem_base_addr_align // 8 for device in devices))
        self._builder = builder.Builder(self.handle)
        self._relays = {
            device: relay.Relay(
                self.handle, partial(queue.create_handle, self.handle, device.native)
            )
            for device in discrete
        }

    def __del__(self, listeners: dict[int, Listener] = _listeners) -> None:
        listeners.pop(self._key, None)

    def listen(self, listener: Listener) -> None:
        _listeners[self._key] = listener
        while self._early_messages:
            listener(*self._early_messages.popleft())

    @cached_property
    def _own_queue(self) -> queue.Queue:
        """For zeroing and mapping, which must not wait behind the application's commands."""
        return self.create_queue(self._devices[0], profiling=False)

    def create_queue(self, device: interface.Device, profiling: bool) -> queue.Queue:
        return self.create_prioritised_queue(device, profiling, 0)

    def create_prioritised_queue(
        self, device: interface.Device, profiling: bool, priority: int
    ) -> queue.Queue:
        own = self._own(device)
        hint = priority if "cl_khr_priority_hints" in own.extensions else 0
        return self.queue_over(own, queue.create_handle(self.handle, own.native, profiling, hint))

    def queue_over(self, device: interface.Device, handle: Handle) -> queue.Queue:
        own = self._own(device)
        is_cpu = bool(own.type & cl.CL_DEVICE_TYPE_CPU)
        return self.queue_class(self.handle, handle, is_cpu, self._relays.get(own))

    def _own(self, device: interface.Device) -> Device:
        return next(each for each in self._devices if each is device)

    def create_buffer(self, size: int, flags: int, host: HostArray | None) -> memory.Buffer:
        memory.free_lent_memory()
        flags = _without_unsafe_sharing(flags, host, 1)
        if flags & cl.CL_MEM_USE_HOST_PTR:
            return memory.create_buffer(self.handle, size, flags, host)
        if self._is_cpu or (self._is_unified and flags & cl.CL_MEM_ALLOC_HOST_PTR):
            return self._create_shared(size, flags, host)
        if flags & cl.CL_MEM_ALLOC_HOST_PTR and (placed := self._create_on_host(size, flags, host)):
            return placed
        if host is None and size <= memory.MOST_COPIED_ZEROS:
            return memory.create_zeroed_buffer(self.handle, size, flags)
        if host is not None and size <= _MOST_COPIED_BYTES:
            return memory.create_buffer(self.handle, size, flags, host)
        buffer = memory.create_buffer(self.handle, size, flags, None)
        commands, whole = self._own_queue, (size, 1, 1)
        if host is None:
            event = commands.fill(interface.Place(buffer), whole, b"\0", True)
        else:
            event = commands.copy(interface.Place(host), interface.Place(buffer), whole, True)
        event.wait()
        commands.reports.clear()
        if event.exception:
            raise event.exception
        return buffer

    def _create_shared(self, size: int, flags: int, host: HostArray | None) -> memory.Buffer:
        """In memory of jocl's own, so that a mapping is no copy and yet safe to keep."""
        alignment = max(self._alignment, _PAGE if size >= _PAGE else 0)
        try:
            shared = memory.aligned_zeros(size, alignment)
        except MemoryError:
            raise CLMemObjectAllocationFailureException(
                f"there is not enough memory for a buffer of {size} bytes"
            ) from None
        if host is not None:
            shared[:] = memory.as_bytes(host)
        flags = flags & ~_PLACEMENT | cl.CL_MEM_USE_HOST_PTR
        return memory.create_buffer(self.handle, size, flags, shared)

    def _create_on_host(
        self, size: int, flags: int, host: HostArray | None
    ) -> memory.Buffer | None:
        """NVIDIA's driver takes CL_MEM_ALLOC_HOST_PTR to mean a second copy, and not the place."""
        if self._create_buffer_nv is None:
            return None
        access = flags & ~(_PLACEMENT | cl.CL_MEM_COPY_HOST_PTR)
        buffer = memory.create_buffer_on_host(
            self._create_buffer_nv, self.handle, self._own_queue.handle, size, access
        )
        if buffer and (shared := buffer.host_side()) is not None:
            shared[:] = 0 if host is None else memory.as_bytes(host)
        return buffer

    def allocate_host(self, size: int) -> HostArray | None:
        if self._is_cpu or size < _PAGE:
            return None
        array = memory.page_locked(self.handle, self._own_queue.handle, size)
        if array is not None:
            array[:] = 0
        return array

    def image_formats(self, kind: int, flags: int) -> Sequence[tuple[int, int]]:
        return memory.image_formats(self.handle.native, kind, flags)

    def create_image(self, layout: ImageLayout, flags: int, host: HostArray | None) -> memory.Image:
        flags = _without_unsafe_sharing(flags, host, layout.pixel_size & -layout.pixel_size)
        return memory.Image(self.handle, layout, flags, host)

    def create_image_of(
        self, layout: ImageLayout, flags: int, buffer: interface.Buffer
    ) -> memory.Image:
        assert isinstance(buffer, memory.Buffer)
        if old := re.search(r"pocl [0-6]\.\d+", self._version, re.IGNORECASE):
            raise CLInvalidOperationException(
                f"{old[0]} may crash on an image1d_buffer_t; use PoCL 7, or the built-in device"
            )
        return memory.Image(self.handle, layout, flags, buffer)

    def create_sampler(self, sampler: interface.Sampler) -> None:
        with native.translating("create a sampler"):
            sampler.native = pyopencl.Sampler(
                self.handle.native, sampler.normalized, sampler.addressing, sampler.filtering
            )

    def build(
        self, device: interface.Device, request: BuildRequest, stop: Cancellation
    ) -> BuildResult:
        return self._builder.build(self._own(device).native, request, stop)

    def load(self, device: interface.Device, binary: bytes) -> interface.Code:
        return self._builder.load(self._own(device).native, binary)
