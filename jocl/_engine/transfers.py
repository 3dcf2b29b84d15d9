"""Checks the arguments of memory commands, and turns each into one copy or fill for a backend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..backend import errors
from ..backend.interface import Place, Triple
from ..buffer import CLBuffer, byte_range, flat_view, placement_of, staging_of
from ..image import CLImage, box, check_host, host_part, pitched, shape_of
from ..memory import CLMemory, is_shared
from ..resource import use
from .arrays import Array, as_array, as_shape, as_target
from .conversions import as_elements
from .layouts import grouping_mismatch, is_bytes, suits_transfer
from .messages import describe

if TYPE_CHECKING:
    from ..context import CLContext

Coordinates: TypeAlias = Sequence[int] | int
_Memory = TypeVar("_Memory", bound=CLMemory)

_PATTERN_SIZES = 1, 2, 4, 8, 16, 32, 64, 128


class Copy(NamedTuple):
    """A copy for the backend. One whose host array has gaps goes through a contiguous stand-in."""

    source: Place
    target: Place
    size: Triple
    scatter: Array | None = None
    """Where the target must be copied afterwards."""
    gather: Array | None = None
    """What must be copied into the source when the command's turn comes."""

    def reversed(self) -> Copy:
        return Copy(self.target, self.source, self.size)


class Fill(NamedTuple):
    """A pattern to repeat over a box."""

    target: Place
    size: Triple
    pattern: bytes


class Mapping(NamedTuple):
    """An array that `put_map_*` gives out, and the copies that mapping and unmapping make."""

    array: Array
    read: Copy | None
    write_back: Copy | None


def check_memory(context: CLContext, memory: object, kind: type[_Memory]) -> _Memory:
    if not isinstance(memory, kind):
        raise errors.CLInvalidMemObjectException(
            f"expected a {kind.__name__}, got {describe(memory)}"
        )
    use(memory)
    if memory.context is not context:
        raise errors.CLInvalidContextException(f"{memory!r} belongs to another context")
    return memory


def _as_source(value: object, buffer: CLBuffer, offset: int = 0, size: int | None = None) -> Array:
    if isinstance(value, list | tuple):
        try:
            return as_elements(value, buffer.dtype)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise errors.CLInvalidValueException(f"cannot write to {buffer!r}: {error}") from None
    return _check_type(as_array(value, "the source"), buffer, offset, size)


def _as_target(value: object, buffer: CLBuffer, offset: int = 0, size: int | None = None) -> Array:
    if isinstance(value, np.generic):
        raise errors.CLInvalidValueException(f"cannot read into {describe(value)}; give an array")
    return _check_type(as_target(value, "the array to read into"), buffer, offset, size)


def _check_type(array: Array, buffer: CLBuffer, offset: int, size: int | None) -> Array:
    ours, theirs = buffer.dtype, array.dtype
    if ours == theirs:
        return array
    # Bytes stand for anything, but one for each element, or a part of one, is meant as numbers.
    are_numbers = (
        theirs.itemsize == 1 < ours.itemsize
        and not is_bytes(ours)
        and (array.size == math.prod(buffer.shape) or array.size % ours.itemsize)
        and not isinstance(array.base, memoryview)
    )
    if are_numbers or not suits_transfer(theirs, ours):
        raise errors.CLInvalidValueException(
            f"the array holds {theirs} and {buffer!r} holds {ours}, and a transfer does not "
            "convert; use astype(buffer.dtype), or buffer.view(array.dtype) to move the bytes"
        )
    room = byte_range(buffer, offset, size)[1]
    if mismatch := grouping_mismatch(theirs, array.shape, ours, buffer.shape, room):
        raise errors.CLInvalidValueException(
            f"{describe(array)} does not suit {buffer!r}: {mismatch}, "
            "or use buffer.view(array.dtype) to move the bytes"
        )
    return array


def _contiguous(host: Array) -> tuple[Array, Array | None]:
    """What a write reads, and what must first be gathered into that."""
    return (host, None) if host.flags.c_contiguous else (np.empty(host.shape, host.dtype), host)


def _check_writeable(host: Array, memory: CLMemory) -> None:
    if not host.flags.writeable:
        raise errors.CLInvalidValueException(
            f"cannot read {memory!r} into a read-only array; pass a writeable one as out="
        )


def _staging(host: Array, memory: CLMemory, blocking: bool) -> Array:
    if not blocking:
        raise errors.CLInvalidValueException(
            f"cannot read {memory!r} into a non-contiguous array without blocking; "
            "pass blocking=True, or a contiguous array as out="
        )
    return np.empty(host.shape, host.dtype)


def _host_range(
    buffer: CLBuffer, given: Array | None, offset: int, size: int | None
) -> tuple[Array, int]:
    """The host memory of a read or write, and where it starts in the buffer."""
    if given is None and size is None and type(offset) is int and not offset:
        return buffer.array, 0
    start, nbytes = byte_range(buffer, offset, size)
    itemsize = buffer.dtype.itemsize
    if given is None:
        given = flat_view(buffer)[start // itemsize : (start + nbytes) // itemsize]
    elif size is not None and given.nbytes > nbytes and given.flags.c_contiguous:
        given = given.reshape(-1).view(np.uint8)[:nbytes]
    if given.nbytes > nbytes or (size is not None and given.nbytes < nbytes):
        raise errors.CLInvalidValueException(
            f"{describe(given)} is {given.nbytes} bytes, but the range of {buffer!r} "
            f"from element {offset} is {nbytes}"
        )
    return given, start


def write_buffer(buffer: CLBuffer, source: object, offset: int, size: int | None) -> Copy:
    given = None if source is None else _as_source(source, buffer, offset, size)
    host, start = _host_range(buffer, given, offset, size)
    host, gather = _contiguous(host)
    return Copy(Place(host), Place(use(buffer), start), (host.nbytes, 1, 1), None, gather)


def read_buffer(
    buffer: CLBuffer, out: object, offset: int, size: int | None, blocking: bool
) -> Copy:
    given = None if out is None else _as_target(out, buffer, offset, size)
    host, start = _host_range(buffer, given, offset, size)
    _check_writeable(host, buffer)
    place, size_in_bytes = Place(use(buffer), start), (host.nbytes, 1, 1)
    if host.flags.c_contiguous:
        return Copy(place, Place(host), size_in_bytes)
    return Copy(place, Place(_staging(host, buffer, blocking)), size_in_bytes, host)


def copy_buffer(
    source: CLBuffer, target: CLBuffer, source_offset: int, target_offset: int, size: int | None
) -> Copy:
    start, nbytes = byte_range(source, source_offset, size)
    target_start, room = byte_range(target, target_offset, None)
    if nbytes > room:
        raise errors.CLInvalidValueException(
            f"cannot copy {nbytes} bytes of {source!r} into the {room} that {target!r} has "
            f"from element {target_offset}; size= limits the copy"
        )
    copy = Copy(Place(use(source), start), Place(use(target), target_start), (nbytes, 1, 1))
    _check_apart(source, target, copy)
    return copy


def fill_buffer(buffer: CLBuffer, value: Any, offset: int, size: int | None) -> Fill:
    start, nbytes = byte_range(buffer, offset, size)
    if isinstance(value, bytes):
        pattern = value
    else:
        try:
            pattern = as_elements(value, buffer.dtype).tobytes()
        except (TypeError, ValueError, ArithmeticError) as error:
            raise errors.CLInvalidValueException(
                f"cannot fill {buffer!r} with {describe(value)}: {error}"
            ) from None
    if not pattern or nbytes % len(pattern):
        raise errors.CLInvalidValueException(
            f"a pattern of {len(pattern)} bytes does not divide the {nbytes} to fill in {buffer!r}"
        )
    for period in _PATTERN_SIZES:
        if pattern == pattern[:period] * (len(pattern) // period):
            pattern = pattern[:period]
            break
    return Fill(Place(use(buffer), start), (nbytes, 1, 1), pattern)


def as_write(fill: Fill) -> Copy | None:
    """The write that does a buffer's fill, if the pattern is one that devices cannot repeat."""
    place, size, pattern = fill
    if len(pattern) in _PATTERN_SIZES and not place.offset % len(pattern):
        return None
    data = np.tile(np.frombuffer(pattern, np.uint8), size[0] // len(pattern))
    return Copy(Place(data), place, size)


def _triple(given: Coordinates | None, unused: int, role: str) -> Triple:
    values = () if given is None else as_shape(given)
    if values is None or len(values) > 3 or min(values, default=unused) < unused:
        raise errors.CLInvalidValueException(
            f"the {role} is up to 3 ints of at least {unused}, x first, not {describe(given)}"
        )
    x, y, z = (*values, unused, unused, unused)[:3]
    return x, y, z


def _rect_place(
    memory: CLBuffer | Array,
    origin: Coordinates | None,
    pitches: Coordinates | None,
    size: Triple,
) -> Place:
    """A box of `size` bytes, rows and slices in a buffer or an array, counted in its elements."""
    itemsize, shape = memory.dtype.itemsize, memory.shape
    row, plane, _ = (pitch * itemsize for pitch in _triple(pitches, 0, "list of pitches"))
    if not row and len(shape) > 1:
        row, plane = shape[-1] * itemsize, plane or shape[-1] * shape[-2] * itemsize
    row = row or size[0]
    plane = plane or row * size[1]
    x, y, z = _triple(origin, 0, "origin")
    start = x * itemsize + y * row + z * plane
    end = start + (size[2] - 1) * plane + (size[1] - 1) * row + size[0]
    total = math.prod(shape) * itemsize
    spills = pitches is None and len(shape) > 1 and x * itemsize + size[0] > row
    if row < size[0] or plane < row * size[1] or plane % row or end > total or spills:
        region = size[0] // itemsize, *size[1:]
        raise errors.CLInvalidValueException(
            f"the region {region} at the origin {(x, y, z)}, with a row pitch of {row // itemsize} "
            f"and a slice pitch of {plane // itemsize} elements, does not fit {describe(memory)}"
        )
    return Place(use(memory) if isinstance(memory, CLBuffer) else memory, start, row, plane)


def _rect_size(buffer: CLBuffer, region: Coordinates) -> Triple:
    width, height, depth = _triple(region, 1, "region")
    return width * buffer.dtype.itemsize, height, depth


def host_rect(
    buffer: CLBuffer,
    given: object,
    is_read: bool,
    region: Coordinates,
    origins: tuple[Coordinates | None, Coordinates | None],
    pitches: tuple[Coordinates | None, Coordinates | None],
) -> Copy:
    """`origins` and `pitches` are the buffer's, then the host's."""
    size = _rect_size(buffer, region)
    (origin, host_origin), (buffer_pitches, host_pitches) = origins, pitches
    if given is None:
        host = buffer.array
        host_origin = origin if host_origin is None else host_origin
        host_pitches = buffer_pitches if host_pitches is None else host_pitches
    else:
        host = _as_target(given, buffer) if is_read else _as_source(given, buffer)
    if is_read:
        _check_writeable(host, buffer)
        if not host.flags.c_contiguous:
            raise errors.CLInvalidValueException(
                f"a rectangular read of {buffer!r} needs a C-contiguous array; "
                "pass the whole array, and say where with host_origin="
            )
    on_device = _rect_place(buffer, origin, buffer_pitches, size)
    host, gather = _contiguous(host)
    write = Copy(_rect_place(host, host_origin, host_pitches, size), on_device, size, None, gather)
    return write.reversed() if is_read else write


def copy_rect(
    source: CLBuffer,
    target: CLBuffer,
    region: Coordinates,
    origins: tuple[Coordinates | None, Coordinates | None],
    pitches: tuple[Coordinates | None, Coordinates | None],
) -> Copy:
    size = _rect_size(source, region)
    first = _rect_place(source, origins[0], pitches[0], size)
    copy = Copy(first, _rect_place(target, origins[1], pitches[1], size), size)
    _check_apart(source, target, copy)
    return copy


def _check_apart(source: CLBuffer, target: CLBuffer, copy: Copy) -> None:
    if placement_of(source).root is not placement_of(target).root:
        return
    width, height, depth = copy.size

    def row_starts(buffer: CLBuffer, place: Place) -> Array:
        slices = (
            placement_of(buffer).start
            + place.offset
            + np.arange(depth)[:, None] * place.slice_pitch
        )
        return (slices + np.arange(height) * place.row_pitch).ravel()

    # The rows of one box never overlap each other, so any two that do are of different boxes.
    starts = np.concatenate([row_starts(source, copy.source), row_starts(target, copy.target)])
    if (np.diff(np.sort(starts)) < width).any():
        raise errors.CLMemCopyOverlapException(
            f"the source and the target of a copy overlap in {source!r}"
        )


def image_box(
    image: CLImage, origin: Coordinates | None, region: Coordinates | None
) -> tuple[Place, Triple]:
    start, (width, height, depth) = box(image, origin, region)
    return Place(use(image), origin=start), (width * image.element_size, height, depth)


def host_image(
    image: CLImage,
    given: object,
    is_read: bool,
    origin: Coordinates | None,
    region: Coordinates | None,
    blocking: bool,
) -> Copy:
    start, pixels = box(image, origin, region)
    place, size = image_box(image, origin, region)
    if is_read and given is not None:
        given = as_target(given, "the array to read into")
    host = host_part(image, start, pixels) if given is None else check_host(image, given, pixels)
    on_host = pitched(host, pixels, image.element_size)
    row, plane = size[0], size[0] * size[1]
    if not is_read:
        if on_host is not None:
            return Copy(on_host, place, size)
        host, gather = _contiguous(host)
        return Copy(Place(host, 0, row, plane), place, size, None, gather)
    _check_writeable(host, image)
    if on_host is not None:
        return Copy(place, on_host, size)
    return Copy(place, Place(_staging(host, image, blocking), 0, row, plane), size, host)


def copy_image(
    source: CLImage,
    target: CLImage,
    source_origin: Coordinates | None,
    target_origin: Coordinates | None,
    region: Coordinates | None,
) -> Copy:
    if source.format != target.format:
        raise errors.CLImageFormatMismatchException(f"{source!r} and {target!r} differ in format")
    first, pixels = box(source, source_origin, region)
    second, room = box(target, target_origin, None)
    if any(length > limit for length, limit in zip(pixels, room, strict=True)):
        raise errors.CLInvalidValueException(
            f"a region of {pixels} pixels does not fit {target!r} at the origin {second}"
        )
    if source is target and all(
        abs(a - b) < n for a, b, n in zip(first, second, pixels, strict=True)
    ):
        raise errors.CLMemCopyOverlapException(
            f"the source and the target of a copy overlap in {source!r}"
        )
    place, size = image_box(source, source_origin, region)
    return Copy(place, Place(use(target), origin=second), size)


def image_to_buffer(
    image: CLImage,
    buffer: CLBuffer,
    origin: Coordinates | None,
    region: Coordinates | None,
    offset: int,
) -> Copy:
    place, size = image_box(image, origin, region)
    start, room = byte_range(buffer, offset, None)
    if math.prod(size) > room:
        raise errors.CLInvalidValueException(
            f"that part of {image!r} is {math.prod(size)} bytes, "
            f"and {buffer!r} has {room} from element {offset}"
        )
    return Copy(place, Place(use(buffer), start, size[0], size[0] * size[1]), size)


def _is_in_place(memory: CLMemory) -> bool:
    return CLMemory.Mem.USE_BUFFER in memory.config and is_shared(memory.config, memory.array)


def _check_map_mode(mode: CLMemory.Map, array: Array, memory: CLMemory) -> bool:
    """Whether the mapping is for writing. One that is not is made read-only."""
    if (
        not isinstance(mode, int)
        or isinstance(mode, bool)
        or not 0 < mode <= CLMemory.Map.READ_WRITE
    ):
        raise errors.CLInvalidValueException(f"expected a CLMemory.Map, got {describe(mode)}")
    if not mode & CLMemory.Map.WRITE:
        array.flags.writeable = False
        return False
    if CLMemory.Mem.USE_BUFFER in memory.config and not _is_in_place(memory):
        raise errors.CLInvalidOperationException(f"{memory!r} lies in a read-only array")
    return True


def map_buffer(buffer: CLBuffer, mode: CLMemory.Map, offset: int, size: int | None) -> Mapping:
    """It needs no copies if it is the device's own memory."""
    handle = use(buffer)
    start, nbytes = byte_range(buffer, offset, size)
    whole = handle.view()
    is_direct = whole is not None
    if whole is None:
        whole = handle.host_side()
    if whole is None and _is_in_place(buffer):
        whole = flat_view(buffer).view(np.uint8)
    elif whole is None:
        whole = staging_of(buffer)
    part = whole[start : start + nbytes]
    array = part.view(buffer.dtype).reshape(buffer.shape if nbytes == buffer.cl_size else -1)
    is_writing = _check_map_mode(mode, array, buffer)
    if is_direct:
        return Mapping(array, None, None)
    read = Copy(Place(handle, start), Place(part), (nbytes, 1, 1))
    return Mapping(array, read, read.reversed() if is_writing else None)


def map_image(
    image: CLImage, mode: CLMemory.Map, origin: Coordinates | None, region: Coordinates | None
) -> Mapping:
    start, pixels = box(image, origin, region)
    if _is_in_place(image):
        host = host_part(image, start, pixels)
    else:
        host = np.empty(shape_of(image, pixels), image.dtype)
    read = host_image(image, host, True, origin, region, blocking=False)
    array = host.view()
    is_writing = _check_map_mode(mode, array, image)
    return Mapping(array, read, read.reversed() if is_writing else None)
