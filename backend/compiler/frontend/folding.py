"""Arithmetic on constants, with the results that the same operations give at run time."""

from __future__ import annotations

import ctypes
import math
import operator
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...builtin_types import SCALAR_CODES
from .types import BOOL, FLOAT, HALF, Scalar, Type

if TYPE_CHECKING:
    from fractions import Fraction

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_STRUCT_CODES = {"bool": "?", **SCALAR_CODES}


def wrap(value: int, type: Scalar) -> int:
    return ((value - type.minimum) & (type.maximum - type.minimum)) + type.minimum


def to_single(value: float) -> float:
    return ctypes.c_float(value).value


def to_half(value: float) -> float:
    try:
        return float(struct.unpack("e", struct.pack("e", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def exact_to_single(nearest: float, exact: Callable[[], Fraction | int]) -> float:
    """Round to float a number whose nearest double is given, without rounding twice."""
    single = to_single(nearest)
    if single == nearest:
        return single
    below = to_single(math.nextafter(nearest, -math.inf))
    above = to_single(math.nextafter(nearest, math.inf))
    if below == above or (value := exact()) == nearest:
        return single
    return above if value > nearest else below


def convert(value: Any, type: Scalar) -> Any:
    if type is BOOL:
        return int(value != 0)
    if type.is_integer:
        if isinstance(value, float):
            # C leaves a value out of range undefined; GPUs saturate.
            return 0 if math.isnan(value) else int(max(type.minimum, min(value, type.maximum)))
        return wrap(value, type)
    if type is FLOAT:
        if isinstance(value, float):
            return to_single(value)
        return exact_to_single(float(value), lambda: value)
    return to_half(float(value)) if type is HALF else float(value)


def binary(symbol: str, left: Any, right: Any, type: Scalar) -> Any:
    """An integer divisor must not be zero."""
    if type.is_float:
        result = _divide(left, right) if symbol == "/" else _OPERATIONS[symbol](left, right)
        return convert(result, type)
    if symbol in ("<<", ">>"):
        count = right % (type.size * 8)
        result = left << count if symbol == "<<" else left >> count
    elif symbol in ("/", "%"):
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        result = quotient if symbol == "/" else left - quotient * right
    else:
        result = _OPERATIONS[symbol](left, right)
    return wrap(result, type)


def _divide(left: float, right: float) -> float:
    if right:
        return left / right
    if left == 0 or math.isnan(left):
        return math.nan
    return math.copysign(math.inf, left) * math.copysign(1, right)


def lanes_of(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def from_lanes(lanes: tuple[Any, ...]) -> Any:
    return lanes if len(lanes) > 1 else lanes[0]


def encode(value: Any, type: Type) -> bytes:
    """The bytes of a number, a vector, a sampler or an address, without padding."""
    return struct.pack(_layout(type), *lanes_of(value))


def decode(content: bytes, offset: int, type: Type) -> Any:
    value = from_lanes(struct.unpack_from(_layout(type), content, offset))
    return int(value) if type is BOOL else value


def _layout(type: Type) -> str:
    if type.is_numeric:
        return f"={type.lanes}{_STRUCT_CODES[type.element.name]}"
    return "=Q" if type.size == 8 else "=i"
