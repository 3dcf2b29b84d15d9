"""What the IR's pure operations compute, for constant folding and for counting loop trips."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from . import opcodes as oc
from .nodes import Op
from .opcodes import Opcode
from .scalars import BITS, F32, FLOATS, STRUCT_FORMATS


def signed(value: int, type: str) -> int:
    half = 1 << (BITS[type] - 1)
    return ((value + half) & (2 * half - 1)) - half


def signed_constant(op: Op) -> int | None:
    return signed(op.number, op.type) if op.opcode is oc.CONST else None


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_UNSIGNED: dict[Opcode, Callable[..., Any]] = {
    oc.ADD: operator.add,
    oc.SUB: operator.sub,
    oc.MUL: operator.mul,
    oc.AND: operator.and_,
    oc.OR: operator.or_,
    oc.XOR: operator.xor,
    oc.UDIV: operator.floordiv,
    oc.UREM: operator.mod,
    oc.UMIN: min,
    oc.UMAX: max,
    oc.EQ: operator.eq,
    oc.NE: operator.ne,
    oc.ULT: operator.lt,
    oc.ULE: operator.le,
    oc.TRUNC: int,
    oc.ZEXT: int,
    oc.CTPOP: int.bit_count,
}
_SIGNED: dict[Opcode, Callable[..., Any]] = {
    oc.SDIV: _quotient,
    oc.SREM: lambda a, b: a - b * _quotient(a, b),
    oc.SMIN: min,
    oc.SMAX: max,
    oc.SLT: operator.lt,
    oc.SLE: operator.le,
    oc.SEXT: int,
    oc.ABS: abs,
}
# Rounding the double result of one of these to float gives the correctly rounded float.
_FLOATING: dict[Opcode, Callable[..., Any]] = {
    oc.FADD: operator.add,
    oc.FSUB: operator.sub,
    oc.FMUL: operator.mul,
    oc.FDIV: operator.truediv,
    oc.FNEG: operator.neg,
    oc.FABS: abs,
    oc.FPEXT: float,
    oc.FPTRUNC: float,
    oc.FEQ: operator.eq,
    oc.FNE: operator.ne,
    oc.FLT: operator.lt,
    oc.FLE: operator.le,
}


def evaluate(op: Opcode, type: str, operand_type: str, values: Sequence[Any]) -> Any:
    """The result for constant operands, or None where that is left to the machine."""
    if op is oc.SELECT:
        return values[1] if values[0] else values[2]
    if op is oc.PICK:
        return None
    try:
        result = _unrounded(op, type, operand_type, values)
        if result is None:
            return None
        if type not in FLOATS:
            return int(result) & ((1 << BITS[type]) - 1)
        if math.isnan(result):
            return None
        return struct.unpack("f", struct.pack("f", result))[0] if type == F32 else result
    except (ZeroDivisionError, OverflowError):
        return None


def _unrounded(op: Opcode, type: str, operand_type: str, values: Sequence[Any]) -> Any:
    if op in _UNSIGNED:
        return _UNSIGNED[op](*values)
    if op in _SIGNED:
        return _SIGNED[op](*[signed(value, operand_type) for value in values])
    if op in _FLOATING:
        return _FLOATING[op](*values)
    value = values[0]
    if op in (oc.SHL, oc.LSHR, oc.ASHR, oc.ROTL):
        count = values[1] % BITS[type]
        if op is oc.ROTL:
            return value << count | value >> (BITS[type] - count)
        if op is oc.SHL:
            return value << count
        return (signed(value, type) if op is oc.ASHR else value) >> count
    if op is oc.FROM_HALF:
        return struct.unpack("<e", struct.pack("<H", value))[0]
    if op is oc.TO_HALF:
        return struct.unpack("<H", struct.pack("<e", value))[0]
    if op is oc.CTLZ:
        return BITS[type] - value.bit_length()
    if op in (oc.SITOFP, oc.UITOFP):
        value = signed(value, operand_type) if op is oc.SITOFP else value
        return float(value) if abs(value) < 2**53 else None
    if op is oc.BITCAST and type != operand_type and value == value:
        return struct.unpack(
            STRUCT_FORMATS[type], struct.pack(STRUCT_FORMATS[operand_type], value)
        )[0]
    return None
