"""A driver's buffers and images, and the OpenCL command for each kind of copy."""

from __future__ import annotations

import ctypes
import struct
from functools import partial
from typing import Any

import numpy as np
import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLException, check_for_error
from ..interface import HostArray, ImageLayout, Place, Triple
from . import native
from .handles import Handle, SlowHandle
from .native import sizes, translating

Call = tuple[Any, tuple[Any, ...]]
"""A clEnqueue function, and its arguments between the queue and the wait list."""

_driver: Any = pyopencl  # its stubs want its own enums where OpenCL has plain integers
_BUFFER_CREATE_TYPE_REGION = 0x1220
_LOCATION_HOST_NV = 1
_WIDEST_TYPE = 128
_WITHOUT_SLICES = (
    cl.CL_MEM_OBJECT_IMAGE1D,
    cl.CL_MEM_OBJECT_IMAGE1D_BUFFER,
    cl.CL_MEM_OBJECT_IMAGE2D,
)

MOST_COPIED_ZEROS = 256 << 10
"""A buffer of up to this size is made as a copy, which is quicker than waiting for a fill."""
_ZEROS = np.zeros(MOST_COPIED_ZEROS, np.uint8)
_ZEROS_ADDRESS = native.argument(_ZEROS.ctypes.data)

_lent: dict[int, tuple[ctypes.c_void_p, object]] = {}
"""Host memory under objects that others hold too, each with what the driver marks at their end."""
native.leak(_lent)


class _Memory(Handle):
    _shared: object
    _is_lent = False
    lies_on_host = False
    """Whether the host memory under it is the driver's own, of which there is no other copy."""

    def keep_host_memory(self) -> None:
        """Has the host memory under it last as long as the driver's object, whoever holds that."""
        if self._shared is not None and not (self._is_lent or self.lies_on_host):
            self._is_lent, mark = True, ctypes.c_void_p()
            _lent[ctypes.addressof(mark)] = mark, self._shared
            native.set_destructor_callback(self.pointer, native.mark_user_data, ctypes.byref(mark))


def free_lent_memory() -> None:
    for key, (mark, _) in _lent.copy().items() if _lent else ():
        if mark.value:
            _lent.pop(key, None)


class Buffer(interface.Buffer, _Memory):
    """`shared` is the host memory that the driver uses in place, if any."""

    def __init__(self, pointer: int, shared: HostArray | None, parent: Buffer | None) -> None:
        Handle.__init__(self, pointer, native.release_memory, pyopencl.Buffer)
        self._shared: HostArray | None = shared
        self._parent = parent
        address = 0 if shared is None else address_of(shared)
        self.misalignment = address % _WIDEST_TYPE
        """How far the application's array is from the alignment that a buffer should have."""

    def sub_buffer(self, offset: int, size: int, flags: int) -> Buffer:
        pointer = native.create(
            native.create_sub_buffer,
            "create a sub-buffer",
            self.pointer,
            flags,
            _BUFFER_CREATE_TYPE_REGION,
            sizes((offset, size)),
        )
        shared = None if self._shared is None else self._shared[offset : offset + size]
        part = Buffer(pointer, shared, self)
        part.lies_on_host = self.lies_on_host
        return part

    def host_side(self) -> HostArray | None:
        return self._shared


def as_bytes(host: HostArray) -> HostArray:
    return np.asarray(host).reshape(-1).view(np.uint8)


def address_of(host: HostArray) -> int:
    return host.ctypes.data


def aligned_zeros(size: int, alignment: int) -> HostArray:
    block = np.zeros(size + alignment, np.uint8)
    start = -address_of(block) % alignment
    return block[start : start + size]


def create_buffer(context: Handle, size: int, flags: int, host: HostArray | None) -> Buffer:
    """Without `host`, its contents are undefined."""
    if host is None:
        return Buffer(_allocate(context, size, flags, None), None, None)
    pointer = _allocate(context, size, _with_host(flags), address_of(host))
    return Buffer(pointer, as_bytes(host) if flags & cl.CL_MEM_USE_HOST_PTR else None, None)


def create_zeroed_buffer(context: Handle, size: int, flags: int) -> Buffer:
    assert size <= MOST_COPIED_ZEROS
    pointer = _allocate(context, size, flags | cl.CL_MEM_COPY_HOST_PTR, _ZEROS_ADDRESS)
    return Buffer(pointer, None, None)


def _allocate(context: Handle, size: int, flags: int, address: object) -> int:
    """As `native.create`, which would add half as much again to the time of the call."""
    status = ctypes.c_int32()
    pointer: int = native.create_buffer(context.pointer, flags, size, address, ctypes.byref(status))
    if status.value:
        check_for_error(status.value, f"the driver could not allocate a buffer of {size} bytes")
    return pointer


def _with_host(flags: int) -> int:
    return flags if flags & cl.CL_MEM_USE_HOST_PTR else flags | cl.CL_MEM_COPY_HOST_PTR


class _PageLocked(SlowHandle):
    """A mapped buffer, which is OpenCL's way to such memory, as the base of NumPy arrays."""

    def __init__(self, buffer: Buffer, queue: Handle, size: int) -> None:
        where = queue.pointer, buffer.pointer, cl.CL_BLOCKING, cl.CL_MAP_READ | cl.CL_MAP_WRITE
        address = native.create(native.map_buffer, "map a buffer", *where, 0, size, 0, None, None)
        super().__init__(address, partial(_unmap, queue, buffer))
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "|u1"}


def _unmap(queue: Handle, buffer: Buffer, address: int) -> None:
    native.unmap(queue.pointer, buffer.pointer, address, 0, None, None)
    native.finish(queue.pointer)


def page_locked(context: Handle, queue: Handle, size: int) -> HostArray | None:
    """Bytes of any value, which a GPU can reach by itself."""
    try:
        buffer = create_buffer(context, size, cl.CL_MEM_ALLOC_HOST_PTR, None)
        return np.asarray(_PageLocked(buffer, queue, size))
    except CLException:  # it is scarce, and ordinary memory is only slower
        return None


def create_buffer_on_host(
    create: Any, context: Handle, queue: Handle, size: int, flags: int
) -> Buffer | None:
    """One that kernels reach over the bus, so that mapping it moves nothing. None if refused.

    `create` is `native.create_buffer_nv`'s function. The contents are undefined.
    """
    arguments = context.pointer, flags, _LOCATION_HOST_NV, size, None
    try:
        mapped = Buffer(native.create(create, "allocate a buffer", *arguments), None, None)
        shared = np.asarray(_PageLocked(mapped, queue, size))
    except CLException:
        return None
    # The array has a reference of its own, as it may outlive the buffer.
    native.retain_memory(mapped.pointer)
    buffer = Buffer(mapped.pointer, shared, None)
    buffer.lies_on_host = True
    return buffer


def is_page_locked(host: HostArray) -> bool:
    owner: object = host
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, _PageLocked)


def image_formats(context: pyopencl.Context, kind: int, flags: int) -> list[tuple[int, int]]:
    with translating("list image formats"):
        formats = _driver.get_supported_image_formats(context, flags, kind)
    return [(format.channel_order, format.channel_data_type) for format in formats]


class Image(interface.Image, _Memory):
    def __init__(
        self,
        context: Handle,
        layout: ImageLayout,
        flags: int,
        pixels: HostArray | Buffer | None,
    ) -> None:
        interface.Image.__init__(self, layout)
        width, height, depth = layout.size
        if pixels is None:
            pixels = np.zeros(layout.slice_pitch * depth, np.uint8)
        is_shared = isinstance(pixels, Buffer) or flags & cl.CL_MEM_USE_HOST_PTR
        self._shared = pixels if is_shared else None
        if isinstance(pixels, Buffer):
            pitches, buffer, address = (0, 0), pixels.pointer, None
        else:
            pitches = self.pitches(layout.row_pitch, layout.slice_pitch)
            flags, buffer, address = _with_host(flags), 0, pixels.ctypes.data
        # pyopencl would refuse a padded array, which lacks the padding after its last row.
        pointer = native.create(
            native.create_image,
            f"create an image of {width} x {height} x {depth}",
            context.pointer,
            flags,
            struct.pack("II", layout.channel_order, layout.channel_type),
            struct.pack("I6NIIP", layout.kind, width, height, depth, depth, *pitches, 0, 0, buffer),
            address,
        )
        Handle.__init__(self, pointer, native.release_memory, pyopencl.MemoryObject)

    def pitches(self, row_pitch: int, slice_pitch: int) -> tuple[int, int]:
        return row_pitch, slice_pitch * (self.layout.kind not in _WITHOUT_SLICES)

    def coordinates(self, triple: Triple) -> Any:
        x, y, z = triple
        return sizes((x, z, y) if self.layout.kind == cl.CL_MEM_OBJECT_IMAGE1D_ARRAY else triple)

    def region(self, size: Triple) -> Any:
        return self.coordinates((size[0] // self.layout.pixel_size, size[1], size[2]))


def _origin(place: Place) -> Any:
    slices, rest = divmod(place.offset, place.slice_pitch)
    rows, x = divmod(rest, place.row_pitch)
    return sizes((x, rows, slices))


def copy_call(source: Place, target: Place, size: Triple) -> Call:
    is_read = isinstance(target.memory, np.ndarray)
    if is_read or isinstance(source.memory, np.ndarray):
        host, device = (target, source) if is_read else (source, target)
        return _transfer_call(host, device, size, is_read)
    first: Any = source.memory
    second: Any = target.memory
    both = first.pointer, second.pointer
    if isinstance(first, Image):
        origin, region = first.coordinates(source.origin), first.region(size)
        if isinstance(second, Image):
            return native.copy_image, (*both, origin, second.coordinates(target.origin), region)
        return native.copy_image_to_buffer, (*both, origin, region, target.offset)
    if isinstance(second, Image):
        box = second.coordinates(target.origin), second.region(size)
        return native.copy_buffer_to_image, (*both, source.offset, *box)
    if size[1:] == (1, 1):
        return native.copy_buffer, (*both, source.offset, target.offset, size[0])
    pitches = source.row_pitch, source.slice_pitch, target.row_pitch, target.slice_pitch
    return native.copy_buffer_rect, (*both, _origin(source), _origin(target), sizes(size), *pitches)


def _transfer_call(host: Place, device: Place, size: Triple, is_read: bool) -> Call:
    assert isinstance(host.memory, np.ndarray)
    address = host.memory.ctypes.data + host.offset
    memory: Any = device.memory
    start = memory.pointer, cl.CL_NON_BLOCKING
    if isinstance(memory, Image):
        box = memory.coordinates(device.origin), memory.region(size)
        pitches = memory.pitches(host.row_pitch, host.slice_pitch)
        if memory.layout.kind == cl.CL_MEM_OBJECT_IMAGE1D_ARRAY:
            pitches = host.slice_pitch, host.slice_pitch  # drivers differ in which they step by
        function = native.read_image if is_read else native.write_image
        return function, (*start, *box, *pitches, address)
    if size[1:] == (1, 1):
        function = native.read_buffer if is_read else native.write_buffer
        return function, (*start, device.offset, size[0], address)
    function = native.read_buffer_rect if is_read else native.write_buffer_rect
    box = _origin(device), sizes((0, 0, 0))
    both = device.row_pitch, device.slice_pitch, host.row_pitch, host.slice_pitch
    return function, (*start, *box, sizes(size), *both, address)
