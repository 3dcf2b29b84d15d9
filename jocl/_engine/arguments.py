"""Checks kernel arguments against their parameters, and packs those passed by value.

Each parameter gets a converter when its kernel is made. A converter returns a value's bytes, the
size of local memory, a memory object, a sampler or None, and takes the common case first.
"""

from __future__ import annotations

import numbers
import operator
import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..backend import errors
from ..backend.builtin_types import SCALAR_CODES
from ..backend.signature import DataType, Parameter
from ..buffer import CLBuffer, remembering
from ..dtypes import to_dtype
from ..image import CLImage, type_name_of
from ..local_memory import CLLocalMemory
from ..memory import CLMemory
from ..resource import CLResource, invalid, session_of, use
from ..sampler import CLSampler
from .layouts import pointer_mismatch
from .messages import describe, is_of_pyopencl

if TYPE_CHECKING:
    from .session import Session

Converter = Callable[[Any], Any]

_PACKERS = {name: struct.Struct("=" + code).pack for name, code in SCALAR_CODES.items()}
_FLOATS = "half", "float", "double"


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


def _scalar_converter(slot: Slot, layout: DataType) -> Converter:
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


class Slot:
    """One parameter of one kernel: the full checks for each kind of argument."""

    def __init__(self, session: Session, kernel: str, index: int, parameter: Parameter) -> None:
        self._session = session
        self._kernel = kernel
        self._index = index
        self._parameter = parameter

    @property
    def _title(self) -> str:
        return f"kernel {self._kernel!r}, argument {self._index} ({declaration(self._parameter)})"

    def _wrong(self, expected: str, value: object, advice: str = "") -> str:
        return f"{self._title}: expected {expected}, got {describe(value)}{advice and '; '}{advice}"

    def converter(self) -> Converter:
        kind, layout = self._parameter.kind, self._parameter.type
        if kind in ("global", "constant"):
            return remembering(self.typed_buffer)
        if kind == "value" and layout is not None and layout.name in _PACKERS:
            return _scalar_converter(self, layout)
        others = {"local": self.local, "image": self.image, "sampler": self.sampler}
        return others.get(kind, self.value)

    def convert_untyped(self, value: object) -> Any:
        is_pointer = self._parameter.kind in ("global", "constant")
        return self.buffer(value) if is_pointer else self.converter()(value)

    def refuse(self, released: CLResource[Any]) -> NoReturn:
        if session_of(released).is_orphaned or not released.is_released:
            use(released)
        raise invalid(type(released), f"{self._title}: {released!r} was used after its release")

    def _check_resource(self, value: CLResource[Any]) -> None:
        if value.is_released:
            self.refuse(value)
        if session_of(value) is not self._session:
            raise errors.CLInvalidContextException(
                f"{self._title}: {value!r} belongs to another context"
            )

    def buffer(self, value: object) -> CLBuffer | None:
        if value is None:
            return None
        if not isinstance(value, CLBuffer):
            advice = "upload it with context.create_buffer(array)" * isinstance(value, np.ndarray)
            if is_of_pyopencl(value):
                advice = "share it with context.buffer_from_pyopencl()"
            raise errors.CLInvalidMemObjectException(
                self._wrong("a CLBuffer or None", value, advice)
            )
        self._check_resource(value)
        return value

    def typed_buffer(self, value: object) -> CLBuffer | None:
        buffer = self.buffer(value)
        if buffer is not None:
            has_triples = buffer.shape[-1:] == (3,)
            if mismatch := pointer_mismatch(buffer.dtype, has_triples, self._parameter.type):
                raise errors.CLInvalidArgValueException(f"{self._title}: {mismatch}")
        return buffer

    def local(self, value: object) -> int:
        if not isinstance(value, CLLocalMemory):
            raise errors.CLInvalidArgValueException(self._wrong("CLLocalMemory(nbytes)", value))
        if value.nbytes <= 0:
            raise errors.CLInvalidArgSizeException(self._wrong("at least one byte", value.nbytes))
        return value.nbytes

    def image(self, value: object) -> CLImage:
        parameter = self._parameter
        declared = parameter.type_name if parameter.type_name.startswith("image") else None
        if not isinstance(value, CLImage) or declared not in (None, type_name_of(value)):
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
