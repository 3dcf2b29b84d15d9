"""Buffers and images: where their bytes lie, and how a kernel is handed them."""

from __future__ import annotations

import itertools

import numpy as np

from ... import constants as cl
from ... import interface
from ...compiler import abi
from ...errors import CLInvalidImageSizeException, CLMemObjectAllocationFailureException
from ...interface import HostArray, ImageLayout
from .. import system

ALIGNMENT = 128
_MAX_INT = (1 << 31) - 1
_LARGE = 1 << 20
# Arrays that start at the same place in a page, or in a huge page, compete for the same cache sets.
_COLOUR_STEP = 2 * 4096 + 10 * ALIGNMENT
_colours = itertools.cycle(range(0, 16 * _COLOUR_STEP, _COLOUR_STEP))

_EIGHT_BIT = (cl.CL_UNORM_INT8, cl.CL_SNORM_INT8, cl.CL_SIGNED_INT8, cl.CL_UNSIGNED_INT8)
_NORMALISED = (cl.CL_UNORM_INT8, cl.CL_SNORM_INT8, cl.CL_UNORM_INT16, cl.CL_SNORM_INT16)
_REAL = (*_NORMALISED, cl.CL_HALF_FLOAT, cl.CL_FLOAT)
_INTEGER = tuple(range(cl.CL_SIGNED_INT8, cl.CL_UNSIGNED_INT32 + 1))
IMAGE_FORMATS = (
    *itertools.product((cl.CL_R, cl.CL_A, cl.CL_RG, cl.CL_RA, cl.CL_RGBA), _REAL + _INTEGER),
    *itertools.product((cl.CL_BGRA, cl.CL_ARGB), _EIGHT_BIT),
    *itertools.product((cl.CL_INTENSITY, cl.CL_LUMINANCE), _REAL),
)

_SAMPLER_BITS = {
    getattr(cl, prefix + name): bits
    for prefix, table in (
        ("CL_ADDRESS_", abi.SAMPLER_ADDRESSING),
        ("CL_FILTER_", abi.SAMPLER_FILTERING),
    )
    for name, bits in table.items()
}


def allocate(size: int) -> HostArray:
    """Zeroed, aligned bytes."""
    try:
        if size >= _LARGE:
            return _allocate_large(size)
        block = np.zeros(size + ALIGNMENT + abi.PADDING, np.uint8)
    except (MemoryError, OSError, OverflowError):
        message = f"the system has no room for {size:,} bytes of device memory"
        raise CLMemObjectAllocationFailureException(message) from None
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def _allocate_large(size: int) -> HostArray:
    colour = next(_colours)
    pages, start = system.current.data_pages(colour + size + abi.PADDING)
    return np.frombuffer(pages, np.uint8, size, start + colour)


def as_bytes(array: HostArray) -> HostArray:
    return np.asarray(array).reshape(-1).view(np.uint8)


_NOWHERE = allocate(abi.PADDING)
NULL_POINTER = abi.MEMORY_ARGUMENT.pack(_NOWHERE.ctypes.data, 0)


class Buffer(interface.Buffer):
    """`packed` is the buffer as a kernel argument."""

    def __init__(
        self, data: HostArray, parent: Buffer | None = None, *, is_hosts: bool = False
    ) -> None:
        self.is_hosts = is_hosts
        """Whether it is the application's own array, which that can watch as a kernel runs."""
        self._data = data
        self._parent = parent
        self.address: int = data.ctypes.data
        self.size = data.size
        self.packed = abi.MEMORY_ARGUMENT.pack(self.address, data.size)

    def sub_buffer(self, offset: int, size: int, flags: int) -> Buffer:
        return Buffer(self._data[offset : offset + size], self, is_hosts=self.is_hosts)

    def view(self) -> HostArray:
        return self._data


def create_buffer(size: int, flags: int, host: HostArray | None) -> Buffer:
    if host is not None and flags & cl.CL_MEM_USE_HOST_PTR:
        return Buffer(as_bytes(host)[:size], is_hosts=True)
    data = allocate(size)
    if host is not None:
        data[:] = as_bytes(host)[:size]
    return Buffer(data)


def create_variables(variables: abi.Variables) -> HostArray:
    """A program's variables as they are after a build."""
    block = allocate(variables.size)
    for position, content in variables.contents:
        block[position : position + len(content)] = np.frombuffer(content, np.uint8)
    return block


class Image(interface.Image):
    """Pixels in rows, with the pitches of the host's array if that is their memory."""

    def __init__(
        self, layout: ImageLayout, flags: int, host: HostArray | None, owner: object = None
    ) -> None:
        super().__init__(layout)
        self._owner = owner
        width, height, depth = layout.size
        row_bytes = width * layout.pixel_size
        host_row_pitch = layout.row_pitch or row_bytes
        host_slice_pitch = layout.slice_pitch or host_row_pitch * height
        shared = host if flags & cl.CL_MEM_USE_HOST_PTR else None
        self.row_pitch = row_bytes if shared is None else host_row_pitch
        self.slice_pitch = row_bytes * height if shared is None else host_slice_pitch
        size = self.slice_pitch * depth
        pitches = [pitch // layout.pixel_size for pitch in (self.row_pitch, self.slice_pitch)]
        if max(pitches) > _MAX_INT:
            raise CLInvalidImageSizeException(
                f"an image of {width} x {height} x {depth} pixels has a pitch of {max(pitches):,} "
                f"pixels, and the built-in device allows {_MAX_INT:,}"
            )
        self._data = allocate(size) if shared is None else as_bytes(shared)
        if host is not None and shared is None:
            shape, strides = (depth, height, row_bytes), (host_slice_pitch, host_row_pitch, 1)
            self._data.reshape(shape)[...] = np.ndarray(shape, np.uint8, as_bytes(host), 0, strides)
        self.address: int = self._data.ctypes.data
        self.format = (
            layout.pixel_size,
            layout.channel_order,
            layout.channel_type,
            size > _MAX_INT,
        )
        self.packed = abi.IMAGE_ARGUMENT.pack(
            self.address,
            self._data.size,
            *layout.size,
            *pitches,
            *self.format,
        )


def sampler_bits(sampler: interface.Sampler) -> int:
    bits = _SAMPLER_BITS[sampler.addressing] | _SAMPLER_BITS[sampler.filtering]
    return bits | (abi.SAMPLER_NORMALIZED if sampler.normalized else 0)
