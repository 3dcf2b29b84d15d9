"""Buffers and sub-buffers."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .backend import errors, interface
from .memory import (
    Array,
    ArrayOrShape,
    CLMemory,
    aligned_zeros,
    as_array,
    as_shape,
    backend_flags,
    check_dtype,
    check_flags,
    check_shareable,
)
from .resource import describe, reported

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from .context import CLContext

_Mem = CLMemory.Mem


class CLBuffer(CLMemory):
    """Linear device memory. Offsets and sizes count elements of its dtype, in C order."""

    def __init__(
        self,
        context: CLContext,
        handle: interface.Buffer,
        flags: CLMemory.Mem,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        array: Array | None,
    ) -> None:
        super().__init__(context, handle, flags, shape, dtype, array)
        self._is_suspect = dtype.itemsize == 8 or shape[-1:] == (3,)
        """Whether passing it to a kernel could deserve a warning."""
        self._sub_buffers: list[weakref.ref[CLSubBuffer]] = []
        self._staging: Array | None = None
        """What mappings are parts of, on a device whose memory the host cannot address."""
        self._root: object = object()
        self._start = 0
        """Buffers with the same `_root` are the same memory, each from its `_start` in bytes."""

    @staticmethod
    def _create(
        context: CLContext,
        array_or_shape: ArrayOrShape,
        given_flags: Iterable[CLMemory.Mem],
        given_dtype: DTypeLike | None,
    ) -> CLBuffer:
        backend = context._use()
        flags = check_flags(given_flags)
        array, shape, dtype = _array_or_shape(array_or_shape, given_dtype)
        nbytes = math.prod(shape) * dtype.itemsize
        if min(shape, default=1) < 1 or not 0 < nbytes <= context._max_allocation:
            raise errors.CLInvalidBufferSizeException(
                f"a buffer of {dtype} with shape {shape} would have {nbytes} bytes; "
                f"this context allows 1 to {context._max_allocation}"
            )
        if _Mem.USE_BUFFER in flags:
            if array is None:
                array = aligned_zeros(nbytes).view(dtype).reshape(shape)
            check_shareable(array, array.flags.c_contiguous, flags)
        host = None if array is None else np.ascontiguousarray(array)
        handle = backend.create_buffer(nbytes, backend_flags(flags), host)
        return CLBuffer(context, handle, flags, shape, dtype, array)

    @property
    def is_sub_buffer(self) -> bool:
        """Whether it is a part of another buffer."""
        return isinstance(self, CLSubBuffer)

    @property
    def sub_buffers(self) -> list[CLSubBuffer]:
        """Its living sub-buffers."""
        self._use()
        return self._living_parts()

    @reported
    def create_sub_buffer(self, offset: int, size: int, *flags: CLMemory.Mem) -> CLSubBuffer:
        """`size` elements from `offset` on, which share this buffer's memory and host side.

        The offset must be aligned to `context.max_mem_base_addr_align` bits.
        """
        handle = self._use()
        if self.is_sub_buffer:
            raise errors.CLInvalidMemObjectException(
                f"{self!r} is a sub-buffer, and they do not nest; divide its parent"
            )
        if size == 0:
            raise errors.CLInvalidBufferSizeException("a sub-buffer needs at least one element")
        start, nbytes = self._byte_range(offset, size)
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
        sub_buffer = CLSubBuffer(self, part, access | (self._flags & placement), start, nbytes)
        self._sub_buffers.append(weakref.ref(sub_buffer, self._sub_buffers.remove))
        return self.context._adopt(sub_buffer)

    @reported
    def clone_with(self, array: Array) -> CLBuffer:
        """A second buffer on the same device memory, with `array` as its host side.

        The dtype may differ. The memory is freed when both have been released.
        """
        handle = self._use()
        array = as_array(array, "the host side")
        flags = self._flags & ~_Mem.USE_BUFFER
        if not array.itemsize or self._nbytes % array.itemsize:
            raise errors.CLInvalidValueException(
                f"the {self._nbytes} bytes of {self!r} are no whole number of {array.dtype}s"
            )
        shape = array.shape if array.nbytes == self._nbytes else (self._nbytes // array.itemsize,)
        twin = CLBuffer(self.context, handle, flags, shape, array.dtype, None).use(array)
        twin._root, twin._start = self._root, self._start
        return self.context._adopt(twin)

    def release(self) -> None:
        """Frees it and its sub-buffers once no command uses them. Releasing twice is harmless."""
        for part in self._living_parts():
            part.release()
        self._staging = None
        super().release()

    def _living_parts(self) -> list[CLSubBuffer]:
        parts = [reference() for reference in self._sub_buffers.copy()]
        return [part for part in parts if part is not None and not part.is_released]

    def _byte_range(self, offset: int, size: int | None) -> tuple[int, int]:
        """Checks a range of elements, where no size means to the end."""
        itemsize = self._dtype.itemsize
        count = self._nbytes // itemsize
        numbers = as_shape([offset] if size is None else [offset, size])
        if numbers is None or min(numbers) < 0 or sum(numbers) > count:
            raise errors.CLInvalidValueException(
                f"offset {offset!r}{'' if size is None else f' and size {size!r}'} "
                f"must be ints within the {count} elements of {self!r}"
            )
        length = count - numbers[0] if size is None else numbers[1]
        return numbers[0] * itemsize, length * itemsize

    def _check_host_side(self, array: object) -> Array:
        host = as_array(array, "the host side")
        if host.dtype != self._dtype or host.nbytes > self._nbytes:
            raise errors.CLInvalidValueException(
                f"{describe(host)} cannot be the host side of {self!r}: it must have the same "
                "dtype, which clone_with() can change, and be no larger"
            )
        return host


class CLSubBuffer(CLBuffer):
    """A part of a buffer. Its host side is that part of the parent's."""

    def __init__(
        self,
        parent: CLBuffer,
        handle: interface.Buffer,
        flags: CLMemory.Mem,
        start: int,
        nbytes: int,
    ) -> None:
        dtype = parent.dtype
        super().__init__(parent.context, handle, flags, (nbytes // dtype.itemsize,), dtype, None)
        self._parent = parent
        self._offset = start
        self._root, self._start = parent._root, parent._start + start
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


def flat_view(buffer: CLBuffer) -> Array:
    """The host side as one axis, for taking a range of its elements."""
    array = buffer.array
    if array.ndim > 1 and not array.flags.c_contiguous:
        raise errors.CLInvalidValueException(
            f"the host side of {buffer!r} is not C-contiguous, so it cannot be taken in parts; "
            "create the buffer from np.ascontiguousarray(array)"
        )
    return np.asarray(array).reshape(-1)


def _array_or_shape(
    given: ArrayOrShape, given_dtype: DTypeLike | None
) -> tuple[Array | None, tuple[int, ...], np.dtype[Any]]:
    shape = as_shape(given)
    try:
        dtype = None if given_dtype is None else np.dtype(given_dtype)
    except (TypeError, ValueError) as error:
        raise errors.CLInvalidValueException(
            f"{given_dtype!r} is not a NumPy dtype; jocl.dtype_of() gives those of OpenCL's types"
        ) from error
    if shape is not None and dtype is not None:
        check_dtype(dtype, "the dtype")
        return None, shape + dtype.shape, dtype.base
    if shape is not None and not isinstance(given, np.generic):
        raise errors.CLInvalidValueException(
            f"a buffer of the shape {describe(given)} needs dtype=; for values pass a NumPy array"
        )
    array = as_array(given, "a buffer's data")
    if dtype is not None and dtype != array.dtype:
        raise errors.CLInvalidValueException(
            f"dtype={dtype} goes with a shape, but got {describe(array)}; convert it with astype()"
        )
    return array, array.shape, array.dtype
