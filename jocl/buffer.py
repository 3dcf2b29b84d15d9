"""Buffers and sub-buffers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ._engine.arrays import Array, aligned_zeros, as_array, as_host_side, as_shape, check_dtype
from ._engine.crossing import Shareable, interop
from ._engine.messages import describe
from ._engine.weak_list import WeakList
from .backend import constants as cl
from .backend import errors, interface
from .memory import (
    ArrayOrShape,
    CLMemory,
    allocate_host,
    backend_flags,
    check_flags,
    check_shareable,
)
from .resource import reported, session_of, use

if TYPE_CHECKING:
    import pyopencl
    from numpy.typing import DTypeLike
    from pyopencl.array import Array as PyopenclArray

    from .command_queue import CLCommandQueue
    from .context import CLContext

_Mem = CLMemory.Mem
_Buffer = TypeVar("_Buffer", bound="CLBuffer")


class Placement(NamedTuple):
    """Where a buffer lies. Those with the same `root` are the same memory."""

    root: object
    start: int
    """In bytes."""


class CLBuffer(CLMemory, Shareable["pyopencl.Buffer"]):
    """Linear device memory, paired with a NumPy array. Get one from `CLContext.create_buffer`.

    Offsets and sizes count elements of its dtype, in C order.

    Threads:
        Any thread may use it. Leave its `array` alone while a transfer is in flight.
    """

    _sub_buffers: WeakList[CLSubBuffer] | None = None
    _staging: Array | None = None

    def __init__(
        self,
        context: CLContext,
        handle: interface.Buffer,
        flags: CLMemory.Mem,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        array: Array | None,
        placement: Placement,
    ) -> None:
        super().__init__(context, handle, flags, shape, dtype, array)
        self._placement = placement
        element = dtype, shape[-1:] == (3,)
        self._element_token: object = self._session.token(element)
        """The same for living buffers of one context that suit the same parameters; else None."""

    @property
    def is_sub_buffer(self) -> bool:
        """Whether it is a part of another buffer."""
        return isinstance(self, CLSubBuffer)

    @property
    def sub_buffers(self) -> list[CLSubBuffer]:
        """Its sub-buffers that have not been released."""
        self._held()
        return self._living_parts()

    @reported
    def create_sub_buffer(self, offset: int, size: int, *flags: CLMemory.Mem) -> CLSubBuffer:
        """Creates a buffer of `size` elements from `offset` on, which shares this one's memory.

        Raises:
            CLMisalignedSubBufferOffsetException: The offset is not aligned to
                `context.max_mem_base_addr_align` bits.
            CLInvalidValueException: The range is outside the buffer, or the flags allow more access
                than the buffer does.
            CLInvalidMemObjectException: This is already a sub-buffer.
        """
        handle = self._held()
        if self.is_sub_buffer:
            raise errors.CLInvalidMemObjectException(
                f"{self!r} is a sub-buffer, and they do not nest; divide its parent"
            )
        if size == 0:
            raise errors.CLInvalidBufferSizeException("a sub-buffer needs at least one element")
        start, nbytes = byte_range(self, offset, size)
        alignment = self.context.max_mem_base_addr_align // 8
        if start % alignment:
            raise errors.CLMisalignedSubBufferOffsetException(
                f"element {offset} of {self!r} is at byte {start}, "
                f"and a sub-buffer must start at a multiple of {alignment}"
            )
        placement = _Mem.USE_BUFFER | _Mem.ALLOCATE_BUFFER | _Mem.COPY_BUFFER
        inherited = self._flags & ~placement
        access = check_flags(flags) if flags else inherited
        if access & placement or inherited not in (_Mem.READ_WRITE, access):
            raise errors.CLInvalidValueException(
                f"a sub-buffer can only narrow its parent's access, {inherited!r}; got {access!r}"
            )
        part = handle.sub_buffer(start, nbytes, int(access))
        access |= self._flags & placement
        sub_buffer = self._alias(CLSubBuffer, self, part, access, start, nbytes)
        # Of two threads that get here, both use the first one's list.
        vars(self).setdefault("_sub_buffers", WeakList()).add(sub_buffer)
        return sub_buffer

    @reported
    def clone_with(self, array: Array) -> CLBuffer:
        """Creates a second buffer on the same device memory, with `array` as its host side.

        The dtype may differ. The memory is freed when both buffers have been released.

        Raises:
            CLInvalidValueException: The array is too large, or its elements do not divide the size.
        """
        handle = self._held()
        array = as_array(array, "the host side")
        flags = self._flags & ~_Mem.USE_BUFFER
        if not array.itemsize or self._nbytes % array.itemsize:
            raise errors.CLInvalidValueException(
                f"the {self._nbytes} bytes of {self!r} are no whole number of {array.dtype}s"
            )
        shape = array.shape if array.nbytes == self._nbytes else (self._nbytes // array.itemsize,)
        parts = self.context, handle, flags, shape, array.dtype, None, self._placement
        return self._alias(CLBuffer, *parts).use(array)

    @reported
    def view(self, dtype: DTypeLike) -> CLBuffer:
        """Returns the same device memory and host side under another dtype. Nothing is copied.

        As in NumPy, the last axis changes its length if the elements differ in size. The memory is
        freed when both buffers have been released.

        Raises:
            CLInvalidValueException: The last axis is not a whole number of the new elements.
        """
        handle = self._held()
        wanted = as_dtype(dtype)
        check_dtype(wanted, "the dtype")
        *outer, last = self._shape or (1,)
        length, spare = divmod(last * self._dtype.itemsize, wanted.itemsize or 1)
        if spare or not wanted.itemsize:
            raise errors.CLInvalidValueException(
                f"cannot view {self!r} as {wanted}: the {last * self._dtype.itemsize} bytes of "
                f"its last axis are no whole number of elements of {wanted.itemsize}"
            )
        shape = (*outer, length) if self._shape or length > 1 else ()
        return self._alias(CLBufferView, self, handle, shape + wanted.shape, wanted.base)

    @reported
    def to_pyopencl_array(self, queue: CLCommandQueue | pyopencl.CommandQueue) -> PyopenclArray:
        """Returns a `pyopencl.array.Array` over the device memory, with the same shape and dtype.

        The Array's operations run on `queue`.

        Raises:
            CLException: The queue belongs to another context.
        """
        array: PyopenclArray = interop().array_over(self, queue)
        return array

    def release(self) -> None:
        """Frees it and its sub-buffers once no command uses them. Releasing twice is harmless."""
        for part in self._living_parts():
            part.release()
        self._staging = self._element_token = None
        super().release()

    def _alias(self, kind: type[_Buffer], *arguments: Any) -> _Buffer:
        """Makes another buffer on the same device memory."""
        return self._session.adopt(kind(*arguments))

    def _living_parts(self) -> list[CLSubBuffer]:
        return [part for part in self._sub_buffers or () if not part.is_released]

    def _check_host_side(self, array: object) -> Array:
        host = as_array(array, "the host side")
        if host.dtype != self._dtype or host.nbytes > self._nbytes:
            raise errors.CLInvalidValueException(
                f"{describe(host)} cannot be the host side of {self!r}: it must have the same "
                "dtype, which clone_with() can change, and be no larger"
            )
        return host


class CLSubBuffer(CLBuffer):
    """A part of a buffer, from `CLBuffer.create_sub_buffer`. It shares its parent's host side."""

    def __init__(
        self,
        parent: CLBuffer,
        handle: interface.Buffer,
        flags: CLMemory.Mem,
        start: int,
        nbytes: int,
    ) -> None:
        dtype = parent.dtype
        placement = parent._placement._replace(start=parent._placement.start + start)
        shape = (nbytes // dtype.itemsize,)
        super().__init__(parent.context, handle, flags, shape, dtype, None, placement)
        self._parent = parent
        self._offset = start
        if parent._array is not None and parent._array.flags.c_contiguous:
            self._array = self._make_host_side()

    @property
    def parent(self) -> CLBuffer:
        """The buffer that it is a part of."""
        return self._parent

    @property
    def offset(self) -> int:
        """Where it starts in its parent, in elements."""
        return self._offset // self.element_size

    @property
    def cl_offset(self) -> int:
        """Where it starts in its parent, in bytes."""
        return self._offset

    def _make_host_side(self) -> Array:
        return flat_view(self._parent)[self.offset : self.offset + self._shape[0]]


class CLBufferView(CLBuffer):
    """What `CLBuffer.view` gives."""

    def __init__(
        self, base: CLBuffer, handle: interface.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        super().__init__(base.context, handle, base.config, shape, dtype, None, base._placement)
        self._base = base
        self._is_part = base.is_sub_buffer
        if base._array is not None and base._array.flags.c_contiguous:
            self._array = self._make_host_side()

    @property
    def is_sub_buffer(self) -> bool:
        """Whether it is a view of a part of another buffer."""
        return self._is_part

    def _make_host_side(self) -> Array:
        host = self._base.array
        try:
            if host.flags.c_contiguous and host.nbytes == self._nbytes:
                return np.asarray(host).reshape(-1).view(self._dtype).reshape(self._shape)
            return host.view(self._dtype)
        except ValueError as error:
            raise errors.CLInvalidValueException(
                f"the host side of {self._base!r} cannot be viewed as {self._dtype}: {error}"
            ) from None


def remembering(check: Callable[[object], CLBuffer | None]) -> Callable[[Any], CLBuffer | None]:
    """As `check`, but a buffer like one that has passed it passes with a single look-up."""
    passed: set[object] = set()

    def convert(value: Any) -> Any:
        try:
            if value._element_token in passed:
                return value
        except AttributeError:  # it is no buffer
            pass
        buffer = check(value)
        if buffer is not None and (token := buffer._element_token) is not None:
            passed.add(token)
        return buffer

    return convert


def create_buffer(
    context: CLContext,
    array_or_shape: ArrayOrShape,
    given_flags: Iterable[CLMemory.Mem],
    given_dtype: DTypeLike | None,
    kind: type[CLBuffer] = CLBuffer,
) -> CLBuffer:
    backend = use(context)
    limit = session_of(context).max_allocation
    flags = check_flags(given_flags)
    is_in_place = int(flags) & cl.CL_MEM_USE_HOST_PTR != 0
    array, shape, dtype = _array_or_shape(array_or_shape, given_dtype, is_in_place)
    nbytes = math.prod(shape) * dtype.itemsize
    if not 0 < nbytes <= limit or (len(shape) > 1 and min(shape) < 1):
        raise errors.CLInvalidBufferSizeException(
            f"a buffer of {dtype} with shape {shape} would have {nbytes} bytes; "
            f"this context allows 1 to {limit}"
        )
    if is_in_place:
        if array is None:
            array = aligned_zeros(nbytes).view(dtype).reshape(shape)
        check_shareable(array, array.flags.c_contiguous, flags)
    placement = Placement(object(), 0)
    host = None if array is None else np.ascontiguousarray(array)
    handle = backend.create_buffer(nbytes, backend_flags(flags, array), host)
    return kind(context, handle, flags, shape, dtype, array, placement)


def byte_range(buffer: CLBuffer, offset: int, size: int | None) -> tuple[int, int]:
    """Checks a range of elements, where no size means to the end."""
    itemsize = buffer.dtype.itemsize
    count = math.prod(buffer.shape)
    numbers = as_shape([offset] if size is None else [offset, size])
    if numbers is None or min(numbers) < 0 or sum(numbers) > count:
        raise errors.CLInvalidValueException(
            f"offset {offset!r}{'' if size is None else f' and size {size!r}'} "
            f"must be ints within the {count} elements of {buffer!r}"
        )
    length = count - numbers[0] if size is None else numbers[1]
    return numbers[0] * itemsize, length * itemsize


def placement_of(buffer: CLBuffer) -> Placement:
    return buffer._placement


def staging_of(buffer: CLBuffer) -> Array:
    """What its mappings are parts of, on a device whose memory the host cannot address."""
    if buffer._staging is None:
        buffer._staging = allocate_host(buffer.context, buffer.cl_size)
    return buffer._staging


def flat_view(buffer: CLBuffer) -> Array:
    """The host side as one axis, for taking a range of its elements."""
    array = buffer.array
    if array.ndim > 1 and not array.flags.c_contiguous:
        raise errors.CLInvalidValueException(
            f"the host side of {buffer!r} is not C-contiguous, so it cannot be taken in parts; "
            "create the buffer from np.ascontiguousarray(array)"
        )
    return np.asarray(array).reshape(-1)


def as_dtype(given: DTypeLike) -> np.dtype[Any]:
    try:
        return np.dtype(given)
    except (TypeError, ValueError) as error:
        raise errors.CLInvalidValueException(
            f"{given!r} is not a NumPy dtype; jocl.dtype_of() gives those of OpenCL's types"
        ) from error


def _array_or_shape(
    given: ArrayOrShape, given_dtype: DTypeLike | None, is_in_place: bool
) -> tuple[Array | None, tuple[int, ...], np.dtype[Any]]:
    shape = as_shape(given)
    dtype = None if given_dtype is None else as_dtype(given_dtype)
    if shape is not None and dtype is not None:
        check_dtype(dtype, "the dtype")
        return None, shape + dtype.shape, dtype.base
    if shape is not None and not isinstance(given, np.generic):
        raise errors.CLInvalidValueException(
            f"a buffer of the shape {describe(given)} needs dtype=; for values pass a NumPy array"
        )
    array = as_host_side(given, "a buffer's data", is_in_place)
    if dtype is not None and dtype != array.dtype:
        raise errors.CLInvalidValueException(
            f"dtype={dtype} goes with a shape, but got {describe(array)}; convert it with astype()"
        )
    return array, array.shape, array.dtype
