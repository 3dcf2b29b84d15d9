"""Checks kernel arguments against their parameters, and packs those passed by value.

Each parameter gets a converter when its kernel is made. A converter returns a value's bytes, the
size of local memory, a memory object, a sampler or None, and takes the common case first.
"""

from __future__ import annotations

import numbers
import operator
import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .backend import errors
from .backend.builtin_types import SCALAR_CODES
from .backend.signature import DataType, Parameter
from .buffer import CLBuffer
from .dtypes import to_dtype
from .image import CLImage
from .memory import CLMemory
from .resource import CLResource, describe, warn
from .sampler import CLSampler

if TYPE_CHECKING:
    from .context import CLContext

Converter = Callable[[Any], Any]

_PACKERS = {name: struct.Struct("=" + code).pack for name, code in SCALAR_CODES.items()}
_FLOATS = "half", "float", "double"


class CLLocalMemory:
    """The argument for a `local` pointer: this many bytes in each work-group."""

    def __init__(self, nbytes: int) -> None:
        if not isinstance(nbytes, int | np.integer):
            raise errors.CLInvalidArgSizeException(
                f"the size of local memory is a number of bytes, not {describe(nbytes)}"
            )
        self.nbytes = int(nbytes)

    def __repr__(self) -> str:
        return f"CLLocalMemory({self.nbytes})"


class _Mismatch(Exception):
    """A value does not fit a type. The text, if any, says more than naming the two would."""

    def __init__(
        self, reason: str = "", kind: type[errors.CLException] = errors.CLInvalidArgValueException
    ) -> None:
        self.reason = reason
        self.kind = kind


def declaration(parameter: Parameter) -> str:
    """Such as "global float* data"."""
    space = parameter.kind if parameter.kind in ("global", "constant", "local") else ""
    return " ".join(filter(None, (space, parameter.access, parameter.type_name, parameter.name)))


def make_converter(context: CLContext, kernel: str, index: int, parameter: Parameter) -> Converter:
    slot = _Slot(context, kernel, index, parameter)
    layout = parameter.type
    if parameter.kind in ("global", "constant"):
        return _buffer_converter(slot)
    if parameter.kind == "value" and layout is not None and layout.name in _PACKERS:
        return _scalar_converter(slot, layout)
    return {"local": slot.local, "image": slot.image, "sampler": slot.sampler}.get(
        parameter.kind, slot.value
    )


def _buffer_converter(slot: _Slot) -> Converter:
    context = slot.context

    def convert(value: Any) -> Any:
        if (
            type(value) is CLBuffer
            and value.context is context
            and value._handle is not None
            and not value._is_suspect
        ):
            return value
        return slot.buffer(value)

    return convert


def _scalar_converter(slot: _Slot, layout: DataType) -> Converter:
    pack = _PACKERS[layout.name]
    native = float if layout.name in _FLOATS else int
    exact = np.dtype(SCALAR_CODES[layout.name]).type

    def convert(value: Any) -> Any:
        kind = type(value)
        if kind is native or kind is int or kind is exact:
            try:
                return pack(value)
            except (struct.error, OverflowError):
                pass
        return slot.value(value)

    return convert


class _Slot:
    """One parameter of one kernel: the full checks for each kind of argument."""

    def __init__(self, context: CLContext, kernel: str, index: int, parameter: Parameter) -> None:
        self.context = context
        self._kernel = kernel
        self._index = index
        self._parameter = parameter

    @property
    def _title(self) -> str:
        return f"kernel {self._kernel!r}, argument {self._index} ({declaration(self._parameter)})"

    def _wrong(self, expected: str, value: object, advice: str = "") -> str:
        return f"{self._title}: expected {expected}, got {describe(value)}{advice and '; '}{advice}"

    def _check_resource(self, value: CLResource[Any]) -> None:
        if value.is_released and not value.context._is_orphaned:
            raise value._invalid(f"{self._title}: {value!r} was used after its release")
        value._use()
        if value.context is not self.context:
            raise errors.CLInvalidContextException(
                f"{self._title}: {value!r} belongs to another context"
            )

    def buffer(self, value: object) -> CLBuffer | None:
        if value is None:
            return None
        if not isinstance(value, CLBuffer):
            advice = "upload it with context.create_buffer(array)"
            raise errors.CLInvalidMemObjectException(
                self._wrong("a CLBuffer or None", value, advice * isinstance(value, np.ndarray))
            )
        self._check_resource(value)
        doubt = _doubt(value, self._parameter.type)
        if doubt:
            warn(errors.CLWarning(f"{self._title}: {doubt}"))
        return value

    def local(self, value: object) -> int:
        if not isinstance(value, CLLocalMemory):
            raise errors.CLInvalidArgValueException(self._wrong("CLLocalMemory(nbytes)", value))
        if value.nbytes <= 0:
            raise errors.CLInvalidArgSizeException(self._wrong("at least one byte", value.nbytes))
        return value.nbytes

    def image(self, value: object) -> CLImage:
        parameter = self._parameter
        declared = parameter.type_name if parameter.type_name.startswith("image") else None
        if not isinstance(value, CLImage) or declared not in (None, value._type_name):
            raise errors.CLInvalidMemObjectException(
                self._wrong(f"an image of the kind {parameter.type_name}", value)
            )
        self._check_resource(value)
        if (value.is_write_only and parameter.access != "write_only") or (
            value.is_read_only and parameter.access not in ("", "read_only")
        ):
            flag = "WRITE_ONLY" if value.is_write_only else "READ_ONLY"
            raise errors.CLInvalidArgValueException(
                f"{self._title}: {value!r} was created with CLMemory.Mem.{flag}"
            )
        return value

    def sampler(self, value: object) -> CLSampler:
        if not isinstance(value, CLSampler):
            raise errors.CLInvalidSamplerException(self._wrong("a CLSampler", value))
        self._check_resource(value)
        return value

    def value(self, value: object) -> bytes:
        layout = self._parameter.type
        try:
            if value is None or isinstance(value, CLMemory | CLSampler | CLLocalMemory | str):
                raise _Mismatch
            return _raw(value) if layout is None else _pack(value, layout)
        except _Mismatch as mismatch:
            expected = self._parameter.type_name if layout is None else layout.name
            raise mismatch.kind(self._wrong(expected, value, mismatch.reason)) from None


def _doubt(buffer: CLBuffer, pointee: DataType | None) -> str | None:
    """Spots NumPy's default types, and unpadded triples, where the kernel cannot mean them."""
    if pointee is None or pointee.kind not in ("scalar", "vector"):
        return None
    scalar = pointee.element or pointee
    dtype = buffer.dtype
    if dtype.kind in "fiu" and dtype.itemsize == 8 and scalar.name in ("float", "int", "uint"):
        return (
            f"the buffer holds {dtype}, which the kernel will read as {scalar.name}; "
            f"convert the array with astype(np.{to_dtype(scalar)})"
        )
    if pointee.count == 3 and len(buffer.shape) > 1 and buffer.shape[-1] == 3 and not dtype.names:
        return (
            f"the buffer has shape {buffer.shape}, but a {pointee.name} takes the room of 4; "
            "pad the last axis to 4, or use vload3"
        )
    return None


def _raw(value: object) -> bytes:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.tobytes()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise _Mismatch("jocl could not resolve this type, so pass a NumPy scalar, array or record")


def _pack(value: Any, layout: DataType) -> bytes:
    if layout.name in _PACKERS:
        return _pack_scalar(value, layout.name)
    if layout.kind in ("scalar", "pointer"):  # a bool or a pointer in a struct
        return _pack_scalar(value, {1: "uchar", 4: "uint", 8: "ulong"}[layout.size])
    if isinstance(value, bytes | bytearray | memoryview):
        return _exactly(bytes(value), layout)
    if isinstance(value, np.ndarray) and value.dtype.kind == "V" and value.size == 1:
        value = value.reshape(())[()]
    if layout.element is not None:
        return _pack_elements(value, layout, layout.element)
    return _pack_fields(value, layout)


def _exactly(data: bytes, layout: DataType) -> bytes:
    if len(data) != layout.size:
        raise _Mismatch(
            f"that is {len(data)} bytes, and {layout.name} is {layout.size}; "
            "program.dtype_of() gives the right layout",
            errors.CLInvalidArgSizeException,
        )
    return data


def _pack_scalar(value: Any, name: str) -> bytes:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.reshape(())[()]
    if isinstance(value, np.bool_):
        value = bool(value)
    is_float = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    if not is_float and (isinstance(value, np.ndarray) or not hasattr(value, "__index__")):
        raise _Mismatch
    if name not in _FLOATS:
        if is_float and not float(value).is_integer():
            raise _Mismatch(f"{value} is not a whole number")
        value = int(value) if is_float else operator.index(value)
    try:
        return _PACKERS[name](value)
    except (struct.error, OverflowError):
        dtype = np.dtype(SCALAR_CODES[name])
        limits = np.finfo(dtype) if name in _FLOATS else np.iinfo(dtype)
        raise _Mismatch(f"the range of {name} is {limits.min} to {limits.max}") from None


def _pack_elements(value: Any, layout: DataType, element: DataType) -> bytes:
    if isinstance(value, np.void):
        if value.dtype.names is None:
            return _exactly(value.tobytes(), layout)
        value = [value[name] for name in value.dtype.names]
    elif isinstance(value, np.ndarray):
        value = list(value.reshape(-1) if element.kind == "scalar" else np.atleast_1d(value))
    elif isinstance(value, complex | np.complexfloating):
        value = value.real, value.imag
    elif not isinstance(value, tuple | list):
        raise _Mismatch(f"give {layout.count} values as a tuple or an array")
    if len(value) not in (layout.count, layout.size // element.size):
        raise _Mismatch(
            f"that is {len(value)} values, and {layout.name} has {layout.count}",
            errors.CLInvalidArgSizeException,
        )
    return b"".join(_pack(item, element) for item in value[: layout.count]).ljust(
        layout.size, b"\0"
    )


def _pack_fields(value: Any, layout: DataType) -> bytes:
    """Members are matched by name where the names agree, so that a record may lack C's padding."""
    fields = {field.name: field for field in layout.fields}
    is_union = layout.kind == "union"
    if isinstance(value, np.void) and not is_union and set(value.dtype.names or ()) == set(fields):
        if value.dtype == to_dtype(layout):
            return value.tobytes()
        try:
            return _pack_fields({name: value[name] for name in fields}, layout)
        except _Mismatch:
            if value.nbytes != layout.size:
                raise
    if isinstance(value, np.ndarray | np.generic):
        return _exactly(_raw(value), layout)
    if isinstance(value, tuple | list) and len(value) == (1 if is_union else len(layout.fields)):
        members = list(zip(layout.fields, value, strict=False))
    elif isinstance(value, Mapping) and (
        len(value) == 1 and set(value) <= set(fields) if is_union else set(value) == set(fields)
    ):
        members = [(fields[name], member) for name, member in value.items()]
    else:
        raise _Mismatch(f"give a NumPy record, or a tuple or dict of {', '.join(fields)}")
    data = bytearray(layout.size)
    for field, member in members:
        try:
            data[field.offset : field.offset + field.type.size] = _pack(member, field.type)
        except _Mismatch as mismatch:
            reason = mismatch.reason or f"expected {field.type.name}, got {describe(member)}"
            raise _Mismatch(f"in {field.name!r}: {reason}", mismatch.kind) from None
    return bytes(data)
