"""Whether memory of one dtype may be taken for another type without turning numbers to garbage."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from ..backend.signature import DataType
from ..dtypes import to_dtype

_Dtype: TypeAlias = "np.dtype[Any]"
_Shape: TypeAlias = tuple[int, ...]

# A signed type and its unsigned twin are one. A type that is in neither table is of no use to C.
_BITS = {"i1": 1, "i2": 2, "i4": 4, "i8": 8, "f2": 16, "f4": 32, "f8": 64}
_FAMILIES = {"b": "i", "u": "i", "m": "i", "M": "i"}
_BYTE, _FOREIGN = _BITS["i1"], 128


def _types_by_byte(dtype: _Dtype) -> np.ndarray[Any, Any]:
    """For each byte of an element, the bits of the scalar types that lie there; 0 for padding."""
    if dtype.subdtype is not None:
        return np.tile(_types_by_byte(dtype.base), int(np.prod(dtype.shape)))
    types = np.zeros(dtype.itemsize, np.uint8)
    if dtype.fields is not None:
        for member, offset, *_ in dtype.fields.values():
            types[offset : offset + member.itemsize] |= _types_by_byte(member)
    elif dtype.kind == "c":
        types[:] = _BITS.get(f"f{dtype.itemsize // 2}", _FOREIGN)
    elif dtype.kind in "SU":
        types[:] = _BYTE if dtype.kind == "S" else _BITS["i4"]
    elif dtype.kind != "V":
        types[:] = _BITS.get(f"{_FAMILIES.get(dtype.kind, dtype.kind)}{dtype.itemsize}", _FOREIGN)
    return types


def _scalars(dtype: _Dtype) -> int:
    return int(np.bitwise_or.reduce(_types_by_byte(dtype)))


def _is_scalar(dtype: _Dtype) -> bool:
    return dtype.names is None and dtype.kind != "c"


def is_bytes(dtype: _Dtype) -> bool:
    """Whether it is raw memory, which may stand for anything."""
    return _scalars(dtype) in (0, _BYTE)


def _agree(given: _Dtype, wanted: _Dtype) -> bool:
    if _is_scalar(given) or _is_scalar(wanted):
        return _scalars(given) == _scalars(wanted)
    if given.itemsize != wanted.itemsize:
        return False
    has, needs = _types_by_byte(given), _types_by_byte(wanted)
    # What lies in the wanted type's padding is never looked at, and untyped bytes are anything.
    return bool((((has & needs) != 0) | (needs == 0) | _untyped_bytes(given)).all())


def _untyped_bytes(dtype: _Dtype) -> np.ndarray[Any, Any]:
    untyped = np.zeros(dtype.itemsize, bool)
    for member, offset, *_ in (dtype.fields or {}).values():
        if member.base.kind == "V" and member.base.names is None:
            untyped[offset : offset + member.itemsize] = True
    return untyped


@lru_cache(256)
def suits_transfer(first: _Dtype, second: _Dtype) -> bool:
    """Whether copying the bytes of one into the other keeps their meaning."""
    return is_bytes(first) or is_bytes(second) or _agree(first, second)


def grouping_mismatch(
    host: _Dtype, host_shape: _Shape, device: _Dtype, device_shape: _Shape, room: int
) -> str | None:
    """Why scalars would not line up with the other side's vectors or complex numbers, with the fix.

    The dtypes suit a transfer, and `room` is how many of the buffer's bytes it may cover.
    """
    if is_bytes(host) or is_bytes(device) or _is_scalar(host) == _is_scalar(device):
        return None
    sides = (host, host_shape), (device, device_shape)
    (scalar, shape), (group, _) = sides if _is_scalar(host) else sides[::-1]
    lanes, last = group.itemsize // scalar.itemsize, (shape or (1,))[-1]
    if last == lanes or math.prod(host_shape) * host.itemsize == room:
        return None
    if group.kind == "c":
        return "a transfer does not convert between real and complex; use astype(buffer.dtype)"
    if _is_scalar(host) and last % lanes:
        return f"an element takes the room of {lanes} numbers; make the last axis that long"
    return None


@lru_cache(256)
def pointer_mismatch(dtype: _Dtype, has_triples: bool, pointee: DataType | None) -> str | None:
    """Why a buffer does not suit a pointer, with the fix; None if it does, or nothing is known.

    `has_triples` says that the buffer's last axis has the length 3.
    """
    while pointee is not None and pointee.kind == "array":
        pointee = pointee.element
    if pointee is None or pointee.kind == "void" or not pointee.size:
        return None
    if pointee.kind == "vector" and pointee.count == 3 and has_triples and _is_scalar(dtype):
        return (
            f"the buffer holds {dtype} with a last axis of 3, but a {pointee.name} takes the room "
            "of 4; pad the last axis to 4, or use vload3"
        )
    wanted, is_record = to_dtype(pointee), pointee.kind in ("struct", "union")
    is_vector = (dtype.names or "x")[0] in ("x", "s0")
    if is_bytes(dtype) and (is_vector or not is_record):
        return None
    if (is_bytes(wanted) and not is_record) or _agree(dtype, wanted):
        return None
    if (pointee.element or pointee).name == "half" and _scalars(dtype) == _BITS["i2"]:
        return None
    if pointee.kind == "union" and any(
        each.type.size == pointee.size and not pointer_mismatch(dtype, has_triples, each.type)
        for each in pointee.fields
    ):
        return None
    if is_record:
        fix = f"make the array with program.dtype_of({pointee.name!r}), of {pointee.size} bytes"
    elif _scalars(dtype) == _scalars(wanted):
        fix = f"make the array with jocl.dtype_of({pointee.name!r})"
    else:
        fix = f"convert the array with astype(np.{to_dtype(pointee.element or pointee)})"
    return (
        f"the buffer holds {dtype}, which the kernel would read as {pointee.name}; {fix}, "
        "or pass buffer.view(dtype) to reinterpret its bytes"
    )
