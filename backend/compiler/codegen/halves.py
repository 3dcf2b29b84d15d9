"""Conversions between half and float: one instruction, or a few on an x86 that lacks F16C.

Left to itself, LLVM would there call a function for each lane, which not every system has.
"""

from __future__ import annotations

from ..ir import F32, I16, I32
from .operands import literal, vector_type
from .text import Code

_SHIFT = 13
"""How many more bits of significand a float has."""
_REBIAS = (127 - 15) << 23
_INFINITY, _QUIET_NAN, _LEAST_NORMAL, _SIGN = 0x7C00, 0x7E00, 0x400, 0x8000


class _Words:
    """Arithmetic on the bits of floats."""

    def __init__(self, code: Code, lanes: int) -> None:
        self._code, self._lanes = code, lanes
        self.type, self.real = vector_type(I32, lanes), vector_type(F32, lanes)

    def _operand(self, value: str | int) -> str:
        return value if isinstance(value, str) else literal(I32, value, self._lanes)

    def __call__(self, operation: str, a: str, b: str | int) -> str:
        return self._code.value(f"{operation} {self.type} {a}, {self._operand(b)}")

    def as_floats(self, operation: str, a: str, b: str | int) -> str:
        code = self._code
        x, y = (
            code.value(f"bitcast {self.type} {self._operand(v)} to {self.real}") for v in (a, b)
        )
        result = code.value(f"{operation} {self.real} {x}, {y}")
        return code.value(f"bitcast {self.real} {result} to {self.type}")

    def if_below(self, value: str, limit: int, a: str | int, b: str | int) -> str:
        below = self("icmp slt", value, limit)
        return self._code.select(I32, self._lanes, below, self._operand(a), self._operand(b))


def from_half(code: Code, lanes: int, bits: str) -> str:
    short, half, words = vector_type(I16, lanes), vector_type("half", lanes), _Words(code, lanes)
    if code.target.converts_halves:
        value = code.value(f"bitcast {short} {bits} to {half}")
        return code.value(f"fpext {half} {value} to {words.real}")
    bits = code.value(f"zext {short} {bits} to {words.type}")
    size = words("and", bits, _SIGN - 1)
    shifted = words("shl", size, _SHIFT)
    normal = words("add", shifted, words.if_below(size, _INFINITY, _REBIAS, 2 * _REBIAS))
    # A subnormal half is rebuilt by a subtraction of normal floats, which is never slow.
    least = _REBIAS + (1 << 23)
    subnormal = words.as_floats("fsub", words("add", shifted, least), least)
    value = words.if_below(size, _LEAST_NORMAL, subnormal, normal)
    value = words("or", value, words("shl", words("and", bits, _SIGN), 16))
    return code.value(f"bitcast {words.type} {value} to {words.real}")


def to_half(code: Code, lanes: int, value: str) -> str:
    short, half, words = vector_type(I16, lanes), vector_type("half", lanes), _Words(code, lanes)
    if code.target.converts_halves:
        rounded = code.value(f"fptrunc {words.real} {value} to {half}")
        return code.value(f"bitcast {half} {rounded} to {short}")
    bits = code.value(f"bitcast {words.real} {value} to {words.type}")
    size = words("and", bits, (1 << 31) - 1)
    # Adding a half leaves a subnormal's rounded bits at the end of the sum's.
    one_half = 126 << 23
    subnormal = words("sub", words.as_floats("fadd", size, one_half), one_half)
    is_odd = words("and", words("lshr", size, _SHIFT), 1)
    normal = words("add", words("add", size, (1 << _SHIFT - 1) - 1 - _REBIAS), is_odd)
    result = words.if_below(size, _REBIAS + (1 << 23), subnormal, words("lshr", normal, _SHIFT))
    special = words.if_below(size, (255 << 23) + 1, _INFINITY, _QUIET_NAN)
    result = words.if_below(size, _REBIAS + (_INFINITY << _SHIFT), result, special)
    result = words("or", result, words("and", words("lshr", bits, 16), _SIGN))
    return code.value(f"trunc {words.type} {result} to {short}")
