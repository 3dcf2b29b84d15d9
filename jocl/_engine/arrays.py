"""Takes what an application passes as host memory or as a shape."""

from __future__ import annotations

import operator
from typing import Any, TypeAlias

import numpy as np

from ..backend import errors
from ..resource import CLResource
from .messages import describe, is_of_pyopencl

Array: TypeAlias = "np.ndarray[Any, Any]"


_PROTOCOLS = "__dlpack__", "__array__", "__array_interface__"
_HOST_DEVICES = 1, 3, 11
"""DLPack's numbers for ordinary memory, and for that which CUDA and ROCm have page-locked."""


def as_array(value: object, role: str) -> Array:
    """`value` without a copy, by the buffer protocol, DLPack or NumPy's own protocols."""
    if isinstance(value, np.ndarray):
        array = value
    elif isinstance(value, np.generic):
        array = np.array(value)
    else:
        try:
            array = np.asarray(memoryview(value))  # type: ignore[arg-type]
        except TypeError:
            array = _from_another_library(value, role)
    check_dtype(array.dtype, role)
    return array


def as_target(value: object, role: str) -> Array:
    """As `as_array`, for memory that will be written: a copy would swallow the result."""
    array = as_array(value, role)
    if _is_copy(array, value):
        raise errors.CLInvalidValueException(
            f"{role} is a {type(value).__name__}, which hands out copies of its memory; "
            "read into a NumPy array, and make one from that"
        )
    return array


def as_host_side(value: object, role: str, is_in_place: bool) -> Array:
    """As `as_array`, for a new memory object, which is later read into that array.

    Pillow's arrays are read-only, though they are copies that nothing else holds.
    """
    array = as_array(value, role)
    is_fit = is_in_place or array.flags.writeable or not _is_copy(array, value)
    return array if is_fit else array.copy()


def _is_copy(array: Array, value: object) -> bool:
    if array is value or not array.size:
        return False
    return not np.may_share_memory(array, as_array(value, "an array"))


def _is_array_like(value: object) -> bool:
    return any(hasattr(type(value), name) for name in _PROTOCOLS) or (
        "__array_interface__" in getattr(value, "__dict__", ())
    )


def _from_another_library(value: Any, role: str) -> Array:
    if isinstance(value, CLResource):
        raise errors.CLInvalidValueException(
            f"{role} must be host memory, not {value!r}; pass its .array, or copy on the device"
        )
    if is_of_pyopencl(value):
        raise errors.CLInvalidValueException(
            f"{role} must be host memory, not {describe(value)}; "
            "share it with context.buffer_from_pyopencl()"
        )
    if not _is_array_like(value):
        raise errors.CLInvalidValueException(
            f"{role} must be a NumPy array, or have DLPack, the buffer protocol or __array__, "
            f"not {describe(value)}; make one with np.array(values, dtype)"
        )
    try:
        if hasattr(value, "__dlpack__"):
            if value.__dlpack_device__()[0] not in _HOST_DEVICES:
                raise BufferError("it lies in a device's memory; move it to the host first")
            array = np.from_dlpack(value)
            # Before DLPack 1.0 nothing said that memory may be written.
            if array.flags.writeable or not hasattr(value, "__array__"):
                return array
        return np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise errors.CLInvalidValueException(
            f"{role} is a {type(value).__name__} that gives no array: {error}"
        ) from error


def check_dtype(dtype: np.dtype[Any], role: str) -> None:
    if dtype.hasobject:
        raise errors.CLInvalidValueException(
            f"{role} holds Python objects, which no device can use"
        )
    # `isnative` overlooks the arrays in a record.
    if dtype.isbuiltin != 1 and dtype != dtype.newbyteorder("="):
        raise errors.CLInvalidValueException(
            f"{role} has the foreign byte order of {dtype}; "
            "convert it with astype(dtype.newbyteorder('='))"
        )


def as_shape(value: Any) -> tuple[int, ...] | None:
    """An int, or a tuple or list of ints, as a tuple."""
    if type(value) is int:
        return (value,)
    if type(value) is np.ndarray:
        return None
    try:
        if isinstance(value, tuple | list):
            return tuple(map(operator.index, value))
        # An array or a tensor with one element can pass for an int.
        is_array = not isinstance(value, int | np.generic) and _is_array_like(value)
        return None if is_array else (operator.index(value),)
    except TypeError:
        return None


def aligned_zeros(nbytes: int) -> Array:
    """Zeroed uint8s on a page boundary, which any device can use in place."""
    page = 4096
    block = np.zeros(nbytes + page, np.uint8)
    start = -block.ctypes.data % page
    return block[start : start + nbytes]
