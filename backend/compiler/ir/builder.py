"""Makes operations in canonical form: folded, simplified, and each computed only once."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any

from . import opcodes as oc
from .arithmetic import evaluate, signed
from .attributes import Attribute
from .nodes import Op, Statement, constant
from .opcodes import Opcode
from .scalars import BITS, FLOATS, I1, I32, I64

_SMALL_ADDEND = 4096
"""Constants up to this size move outwards in a sum. They are the offsets of neighbours."""
_EXTREMES = {
    oc.SLT: (oc.SMIN, oc.SMAX),
    oc.SLE: (oc.SMIN, oc.SMAX),
    oc.ULT: (oc.UMIN, oc.UMAX),
    oc.ULE: (oc.UMIN, oc.UMAX),
}
_NEGATED = {
    oc.EQ: oc.NE,
    oc.NE: oc.EQ,
    oc.SLT: oc.SLE,
    oc.SLE: oc.SLT,
    oc.ULT: oc.ULE,
    oc.ULE: oc.ULT,
}
_QUOTIENTS = {oc.SREM: oc.SDIV, oc.UREM: oc.UDIV}
_ON_OFFSETS = {
    oc.EQ: oc.EQ,
    oc.NE: oc.NE,
    oc.ULT: oc.SLT,
    oc.ULE: oc.SLE,
    oc.SLT: oc.SLT,
    oc.SLE: oc.SLE,
}


class Builder:
    """Appends to `body`. What is made between `mark` and `forget` is not reused afterwards."""

    def __init__(self, simplifies: bool = True) -> None:
        self._rules = _ALL_RULES if simplifies else _NEEDED_RULES
        self.body: list[Statement] = []
        self.leaves: dict[tuple[Any, ...], Op] = {}
        """They belong at the top of the function."""
        self.known: dict[tuple[Any, ...], Any] = {}
        self.size = 0
        """How many operations have been appended."""
        self._constants: dict[tuple[str, Any], Op] = {}

    def mark(self) -> int:
        return len(self.known)

    def forget(self, mark: int) -> None:
        for _ in range(len(self.known) - mark):
            self.known.popitem()

    def constant(self, type: str, value: float) -> Op:
        made = constant(type, value)
        # As keys, 0.0 equals -0.0 and a NaN equals nothing.
        key = type, struct.pack("d", value) if type in FLOATS else made.value
        return self._constants.setdefault(key, made)

    def leaf(self, op: Opcode, type: str, attribute: Attribute) -> Op:
        key = op, type, attribute
        if key not in self.leaves:
            self.leaves[key] = Op(op, type, (), attribute)
        return self.leaves[key]

    def append(
        self, op: Opcode, type: str, args: tuple[Op, ...] = (), attribute: Attribute = None
    ) -> Op:
        made = Op(op, type, args, attribute)
        self.body.append(made)
        self.size += 1
        return made

    def make(self, op: Opcode, type: str, *args: Op) -> Op:
        """A pure operation."""
        if args[0].opcode is oc.CONST:
            if all(arg.opcode is oc.CONST for arg in args):
                value = evaluate(op, type, args[0].type, [arg.value for arg in args])
                if value is not None:
                    return self.constant(type, value)
            elif op.commutative:
                args = args[1], args[0]
        key = op, type, args
        found: Op | None = self.known.get(key)
        if found is None:
            rule = self._rules.get(op)
            found = rule(self, op, type, *args) if rule else None
            if found is None:
                found = self.known[key] = self.append(op, type, args)
        return found

    def with_constant(self, op: Opcode, value: Op, number: int) -> Op:
        type = I1 if op.compares else value.type
        return self.make(op, type, value, self.constant(value.type, number))

    def negate(self, condition: Op) -> Op:
        return self.with_constant(oc.XOR, condition, 1)


def _has_constant(value: Op, op: Opcode) -> bool:
    return value.opcode is op and value.args[1].opcode is oc.CONST


def _is_small(addend: Op) -> bool:
    return -_SMALL_ADDEND <= signed(addend.number, addend.type) < _SMALL_ADDEND


def _add(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is oc.CONST:
        if b.number == 0:
            return a
        if _has_constant(a, oc.ADD):
            return build.with_constant(oc.ADD, a.args[0], a.args[1].number + b.number)
    elif type in (I32, I64):
        if whole := _rejoined(build, a, b) or _rejoined(build, b, a):
            return whole
        # With constants outermost, neighbouring addresses share all but their last step.
        for sum, other in (a, b), (b, a):
            if _has_constant(sum, oc.ADD) and _is_small(sum.args[1]):
                rest = build.make(oc.ADD, type, sum.args[0], other)
                return build.make(oc.ADD, type, rest, sum.args[1])
    return None


def _factors(value: Op) -> tuple[Op, int]:
    return (value.args[0], value.args[1].number) if _has_constant(value, oc.MUL) else (value, 1)


def _rejoined(build: Builder, rows: Op, rest: Op) -> Op | None:
    """`i / n * n + i % n` is `i`, also as the offset of `tile[i / 18][i % 18]`."""
    if rows.opcode is not oc.MUL:
        return None
    (quotient, length), (remainder, size) = rows.args, _factors(rest)
    widening = remainder.opcode
    if widening in oc.WIDENING and quotient.opcode is widening:
        quotient, remainder = quotient.args[0], remainder.args[0]
    if _QUOTIENTS.get(remainder.opcode) is not quotient.opcode or quotient.args != remainder.args:
        return None
    whole, divisor = remainder.args
    if divisor.opcode is oc.CONST and length.opcode is oc.CONST:
        is_positive = signed(divisor.number, divisor.type) > 0
        is_row = is_positive and length.number == divisor.number * size
    else:
        is_row = length is divisor and size == 1
    if widening in oc.WIDENING:
        is_row &= widening.signed == remainder.opcode.signed
    if not is_row:
        return None
    whole = build.make(widening, rows.type, whole) if widening in oc.WIDENING else whole
    return build.with_constant(oc.MUL, whole, size)


def _subtract(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is oc.CONST:
        return build.with_constant(oc.ADD, a, -b.number)
    if a is b:
        return build.constant(type, 0)
    if a.opcode == b.opcode is oc.PACK_POINTER and a.args[0] is b.args[0]:
        return build.make(oc.SUB, type, a.args[1], b.args[1])
    return None


def _multiply(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is not oc.CONST:
        return None
    if b.number in (0, 1):
        return a if b.number else b
    if _has_constant(a, oc.MUL):
        return build.with_constant(oc.MUL, a.args[0], a.args[1].number * b.number)
    if _has_constant(a, oc.ADD):
        product = build.make(oc.MUL, type, a.args[0], b)
        return build.with_constant(oc.ADD, product, a.args[1].number * b.number)
    return None


def _divide(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is not oc.CONST or b.number.bit_count() != 1 or (op.signed and b.number != 1):
        return None
    if op in (oc.SDIV, oc.UDIV):
        return build.with_constant(oc.LSHR, a, b.number.bit_length() - 1)
    return build.with_constant(oc.AND, a, b.number - 1)


def _shift(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is not oc.CONST:
        return None
    count = b.number % BITS[type]
    if op is oc.SHL:
        return build.with_constant(oc.MUL, a, 1 << count)
    if count != b.number:
        return build.with_constant(op, a, count)
    return None if count else a


def _bitwise(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if a is b:
        return build.constant(type, 0) if op is oc.XOR else a
    if (
        a.opcode == b.opcode
        and a.opcode in (oc.ZEXT, oc.SEXT)
        and a.args[0].type == b.args[0].type == I1
    ):
        return build.make(a.opcode, type, build.make(op, I1, a.args[0], b.args[0]))
    if b.opcode is not oc.CONST:
        return None
    if b.number == 0:
        return b if op is oc.AND else a
    if b.number == (1 << BITS[type]) - 1 and op is not oc.XOR:
        return a if op is oc.AND else b
    if _has_constant(a, op):
        return build.make(op, type, a.args[0], build.make(op, type, a.args[1], b))
    if op is oc.XOR and a.opcode in _NEGATED:
        return build.make(_NEGATED[a.opcode], I1, a.args[1], a.args[0])
    return None


def _cases(build: Builder, value: Op) -> tuple[Op, Op, Op] | None:
    """For a value that is one of two constants: the condition, and both."""
    if value.opcode in (oc.ZEXT, oc.SEXT) and value.args[0].type == I1:
        true = build.constant(value.type, 1 if value.opcode is oc.ZEXT else -1)
        return value.args[0], true, build.constant(value.type, 0)
    if value.opcode is oc.SELECT and value.args[1].opcode == value.args[2].opcode is oc.CONST:
        return value.args[0], value.args[1], value.args[2]
    return None


def _points_at_private(value: Op) -> bool:
    if value.opcode is not oc.PACK_POINTER:
        return False
    region = value.args[0]
    return region.opcode is oc.REGION and region.region.space == "private"


def _compare(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if a is b:
        return build.constant(I1, op in (oc.EQ, oc.SLE, oc.ULE))
    if a.opcode == b.opcode is oc.PACK_POINTER and a.args[0] is b.args[0]:
        return build.make(_ON_OFFSETS[op], I1, a.args[1], b.args[1])
    if b.opcode is oc.CONST:
        if a.type == I1 and op in (oc.EQ, oc.NE):
            return a if bool(b.number) == (op is oc.EQ) else build.negate(a)
        if op in (oc.EQ, oc.NE) and not b.number and _points_at_private(a):
            return build.constant(I1, op is oc.NE)  # so that `if (result)` lets nothing escape
        if op in (oc.EQ, oc.NE) and not b.number and a.opcode is oc.PACK_POINTER:
            parts = (build.with_constant(op, part, 0) for part in a.args)
            return build.make(oc.AND if op is oc.EQ else oc.OR, I1, *parts)
        if cases := _cases(build, a):
            outcomes = [build.make(op, I1, case, b) for case in cases[1:]]
            return build.make(oc.SELECT, I1, cases[0], *outcomes)
    return None


def _select(build: Builder, op: Opcode, type: str, condition: Op, a: Op, b: Op) -> Op | None:
    if condition.opcode is oc.CONST:
        return a if condition.number else b
    if a is b:
        return a
    if _has_constant(condition, oc.XOR):
        return build.make(op, type, condition.args[0], b, a)
    if type == I1:
        if b is condition or (b.opcode is oc.CONST and not b.number):
            return build.make(oc.AND, I1, condition, a)
        if a is condition or (a.opcode is oc.CONST and a.number):
            return build.make(oc.OR, I1, condition, b)
        if a.opcode is oc.CONST:
            return build.make(oc.AND, I1, build.negate(condition), b)
        if b.opcode is oc.CONST:
            return build.make(oc.OR, I1, build.negate(condition), a)
    elif condition.opcode in _EXTREMES and {a, b} == set(condition.args):
        return build.make(_EXTREMES[condition.opcode][a is not condition.args[0]], type, a, b)
    elif (
        (a.opcode is oc.ZEXT or b.opcode is oc.ZEXT)
        and (left := _truth(a))
        and (right := _truth(b))
    ):
        return build.make(oc.ZEXT, type, build.make(op, I1, condition, left, right))
    return None


def _truth(value: Op) -> Op | None:
    """The I1 that an integer 0 or 1 stands for."""
    if value.opcode is oc.ZEXT and value.args[0].type == I1:
        return value.args[0]
    return (
        constant(I1, value.number) if value.opcode is oc.CONST and value.number in (0, 1) else None
    )


def _resize(build: Builder, op: Opcode, type: str, a: Op) -> Op | None:
    if a.type == type:
        return a
    if a.opcode in (oc.ZEXT, oc.SEXT):
        source = a.args[0]
        if op is oc.TRUNC and BITS[source.type] >= BITS[type]:
            return build.make(oc.TRUNC, type, source)
        if (op, a.opcode) != (oc.ZEXT, oc.SEXT):
            return build.make(a.opcode, type, source)
    return build.make(op, type, a.args[0]) if op == a.opcode is oc.TRUNC else None


def _truncate(build: Builder, op: Opcode, type: str, a: Op) -> Op | None:
    """In `int i = 4 * get_global_id(0) + 1`, the constants are needed to find neighbours."""
    if type == I32 and a.type == I64 and (_has_constant(a, oc.ADD) or _has_constant(a, oc.MUL)):
        return build.make(a.opcode, type, *(build.make(op, type, arg) for arg in a.args))
    return _resize(build, op, type, a)


def _bitcast(build: Builder, op: Opcode, type: str, a: Op) -> Op | None:
    if a.type == type:
        return a
    return build.make(op, type, a.args[0]) if a.opcode is oc.BITCAST else None


def _scale(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op | None:
    if b.opcode is not oc.CONST:
        return None
    if b.value == 1:
        return a
    if op is oc.FDIV and 2.0**-100 < abs(b.value) < 2.0**100 and abs(math.frexp(b.value)[0]) == 0.5:
        return build.make(oc.FMUL, type, a, build.constant(type, 1 / b.value))
    return None


def _within(build: Builder, op: Opcode, type: str, offset: Op, index: Op, count: Op) -> Op | None:
    return offset if index.opcode is oc.CONST and index.number < count.number else None


def _negate(build: Builder, op: Opcode, type: str, a: Op) -> Op | None:
    return a.args[0] if a.opcode is oc.FNEG else None


def _to_half(build: Builder, op: Opcode, type: str, a: Op) -> Op | None:
    return a.args[0] if a.opcode is oc.FROM_HALF else None


def _loose_add(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op:
    for term, other in (a, b), (b, a):
        product = term.args[0] if term.opcode is oc.FNEG else term
        if product.opcode is oc.FMUL:
            first, second = product.args
            first = first if product is term else build.make(oc.FNEG, type, first)
            return build.make(oc.FMULADD, type, first, second, other)
    if b.opcode is oc.FNEG:
        return build.make(oc.FSUB, type, a, b.args[0])
    return build.make(oc.FADD, type, a, b)


def _loose_divide(build: Builder, op: Opcode, type: str, a: Op, b: Op) -> Op:
    """A reciprocal pays where it is the same for every item, or comes cheaper than a root."""
    if b.opcode is oc.SQRT:
        return build.make(oc.FMUL, type, build.make(oc.ROUGH_RSQRT, type, b.args[0]), a)
    divisor = b.args[0] if b.opcode in (oc.SITOFP, oc.UITOFP) else b
    if divisor.opcode in (oc.CONST, oc.ARGUMENT):
        return build.make(oc.FMUL, type, a, build.make(oc.FDIV, type, build.constant(type, 1), b))
    return build.make(oc.FDIV, type, a, b)


def _in_space(build: Builder, op: Opcode, type: str, region: Op, space: Op, *_: Op) -> Op | None:
    if region.opcode is oc.REGION:
        return build.constant(I1, region.region.generic_space == oc.SPACES[space.number])
    return build.constant(I1, 0) if region.opcode is oc.CONST else None


def _pack(build: Builder, op: Opcode, type: str, region: Op, offset: Op) -> Op | None:
    if region.opcode is oc.CONST and region.number == 0:
        return offset
    if (region.opcode, offset.opcode) == (
        oc.POINTER_REGION,
        oc.POINTER_OFFSET,
    ) and region.args == offset.args:
        return region.args[0]
    return None


def _unpack(build: Builder, op: Opcode, type: str, packed: Op) -> Op | None:
    if packed.opcode is oc.PACK_POINTER:
        return packed.args[op is oc.POINTER_OFFSET]
    return build.constant(type, 0) if packed.opcode is oc.CONST and packed.number == 0 else None


_Rules = dict[Opcode, Callable[..., Op | None]]
# Later stages count on these: no cast to the same type, no constant shift past the width, and a
# region that is named wherever it is known.
_NEEDED_RULES: _Rules = {
    oc.SELECT: _select,
    oc.BITCAST: _bitcast,
    oc.PACK_POINTER: _pack,
    oc.WITHIN: _within,
    oc.IN_SPACE: _in_space,
    oc.LOOSE_ADD: _loose_add,
    oc.LOOSE_DIV: _loose_divide,
    **dict.fromkeys((oc.SHL, oc.LSHR, oc.ASHR, oc.ROTL), _shift),
    **dict.fromkeys((oc.TRUNC, oc.ZEXT, oc.SEXT), _resize),
    **dict.fromkeys((oc.POINTER_REGION, oc.POINTER_OFFSET), _unpack),
}
_ALL_RULES: _Rules = {
    **_NEEDED_RULES,
    oc.ADD: _add,
    oc.SUB: _subtract,
    oc.MUL: _multiply,
    oc.TRUNC: _truncate,
    oc.FNEG: _negate,
    oc.TO_HALF: _to_half,
    **{opcode: _divide for opcode in oc.BY_NAME.values() if opcode.divides},
    **{opcode: _compare for opcode in oc.BY_NAME.values() if opcode.compares},
    **dict.fromkeys(oc.MASKING, _bitwise),
    **dict.fromkeys((oc.FMUL, oc.FDIV), _scale),
}
