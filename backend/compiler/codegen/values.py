"""The LLVM operands that stand for the IR's values in one gang, and the mask of its active items.

A value with a stride is a scalar for each row: that of the row's first item. Any other is a vector
for each part. A value that does not depend on the row has only the first row's. Vectors of strided
values and the tests of guessed strides are made where they are first needed, which is often only on
a rare path.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from ..analysis.gang import DIVERGENT, Shape
from ..analysis.shapes import Shapes
from ..analysis.speculation import low_bits
from ..ir import BITS, I1, I32, I64, Op
from ..ir import opcodes as oc
from .operands import literal, series, vector_type
from .operations import compute
from .quads.choosing import Packing
from .quads.packed import Bundled, Packed
from .text import Code

Mask: TypeAlias = "list[str] | None"
"""A vector of i1 for each part, or None where all items are known to be active."""
_Made = TypeVar("_Made")


class Values:
    def __init__(self, code: Code, shapes: Shapes, packing: Packing | None = None) -> None:
        self.code, self.shapes, self.gang = code, shapes, shapes.gang
        self.lanes = self.gang.lanes
        self.mask: Mask = None
        self.scalars: dict[Op, list[str]] = {}
        self.vectors: dict[Op, list[str]] = {}
        self.guards: dict[Op, list[str]] = {}
        """Of guarded phis; other values' guards follow from their operands."""
        self._made: dict[tuple[Any, ...], Any] = {}
        self.packing = packing or Packing()
        self.packed = (Bundled if self.packing.has_bundles else Packed)(self, self.packing)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Around code that does not dominate what follows it."""
        mark = len(self._made)
        yield
        for _ in range(len(self._made) - mark):
            self._made.popitem()

    def once(self, key: tuple[object, ...], make: Callable[[], _Made]) -> _Made:
        """What has been made under that key in code that dominates this, or else makes it."""
        if key not in self._made:
            self._made[key] = make()
        found: _Made = self._made[key]
        return found

    def rows_of(self, shape: Shape) -> range:
        return range(self.gang.rows if shape.by_row else 1)

    def parts_of(self, shape: Shape) -> range:
        return range(self.gang.parts if shape.by_row else self.gang.columns)

    def parts_in(self, row: int) -> range:
        return range(row * self.gang.columns, (row + 1) * self.gang.columns)

    def scalar(self, op: Op, row: int = 0) -> str:
        if op.opcode is oc.CONST:
            return literal(op.type, op.value)
        found = self.scalars.get(op)
        return found[row % len(found)] if found else self.packed.channel(op, row)

    def vector(self, op: Op, part: int) -> str:
        if op.opcode is oc.CONST:
            return literal(op.type, op.value, self.lanes)
        if found := self.vectors.get(op):
            return found[part % len(found)]
        if op in self.packing.places:
            return self.packed.channel(op, part)
        shape = self.shapes[op]
        row, column = divmod(part, self.gang.columns)
        row, column = row * shape.by_row, column * (not shape.same_along_row)
        key = op, row, column
        return self.once(key, lambda: self._spread(op, shape, row, column))

    def _spread(self, op: Op, shape: Shape, row: int, column: int) -> str:
        code, lanes = self.code, self.lanes
        if shape.guarded:
            part = row * self.gang.columns + column
            return compute(code, op, lanes, [self.vector(arg, part) for arg in op.args])
        if op.type == I1:
            return code.masks.splat(self.scalar(op, row), lanes)
        first = code.splat(op.type, self.scalar(op, row), lanes)
        if not shape.stride:
            return first
        steps = series(op.type, [(column * lanes + lane) * shape.stride for lane in range(lanes)])
        return code.value(f"add {vector_type(op.type, lanes)} {first}, {steps}")

    def define(self, op: Op) -> None:
        """Computes a pure operation."""
        code, shape = self.code, self.shapes[op]
        if op in self.packing.places:
            self.packed.define(op)
        elif shape.stride is None:
            self.vectors[op] = [
                compute(code, op, self.lanes, [self.vector(arg, part) for arg in op.args])
                for part in self.parts_of(shape)
            ]
        elif op.opcode in (oc.SELECT, *oc.EXTREMES) and op in self.shapes.guesses:
            chosen = op.args[self.shapes.guesses[op]]
            self.scalars[op] = [self.scalar(chosen, row) for row in self.rows_of(shape)]
        else:
            self.scalars[op] = [self._at_first_item(op, row) for row in self.rows_of(shape)]

    def _at_first_item(self, op: Op, row: int) -> str:
        if op.opcode in oc.WIDENING and op.type == I64 and (wide := self._uncut(op, row)):
            return wide
        return compute(self.code, op, 1, [self.scalar(arg, row) for arg in op.args])

    def _uncut(self, widening: Op, row: int) -> str | None:
        """For an id that was cut to an int, plus any constant. LLVM cannot know that it fits."""
        cut, ranges, addend = widening.args[0], self.shapes.ranges, 0
        if ranges[cut][0] < 0 and widening.opcode is oc.ZEXT:
            return None
        if cut.opcode is oc.ADD and cut.args[1].opcode is oc.CONST and ranges.is_exact(cut):
            cut, addend = cut.args[0], ranges[cut.args[1]][0]
        if cut.opcode is oc.TRUNC and cut.args[0].opcode is oc.WORK_ITEM and ranges.is_exact(cut):
            return self.code.value(f"add i64 {self.scalar(cut.args[0], row)}, {addend}")
        return None

    def guard(self, op: Op, row: int, bounded: bool = False) -> str | None:
        """Whether the value's stride holds in this row; None if it is sure to.

        With `bounded` the value is an offset whose whole row is checked against a buffer's size.
        That catches an int that wraps around, so widening one needs no test of its own.
        """
        shape = self.shapes[op]
        if not shape.guarded:
            return None
        if stored := self.guards.get(op):
            return stored[row % len(stored)]
        row *= shape.by_row
        key = "guard", op, row, bounded
        if key not in self._made:
            widens = op.opcode is oc.SEXT and op.args[0].type == I32
            if op in self.shapes.guesses and not (bounded and widens):
                tests = self._guess_tests(op, row)
            else:
                passes_on = (
                    bounded and op.opcode in (oc.ADD, oc.SUB, oc.MUL, oc.SEXT) and op.type == I64
                )
                tests = [self.guard(arg, row, passes_on) for arg in op.args]
            self._made[key] = self.code.all_of(tests)
        found: str | None = self._made[key]
        return found

    def confirm(self, op: Op) -> str | None:
        """Whether the guess at `op` holds in the whole gang."""
        by_row = any(self.shapes[arg].by_row for arg in op.args)
        rows = range(self.gang.rows if by_row else 1)
        return self.code.all_of([test for row in rows for test in self._guess_tests(op, row)])

    def _guess_tests(self, op: Op, row: int) -> list[str | None]:
        code, position = self.code, self.shapes.guesses[op]
        moving = op.args[position]
        if op.opcode is oc.SELECT:
            return [self.guard(moving, row), self._all_are(op.args[0], position == 1, row)]
        tests = [self.guard(arg, row) for arg in op.args]
        type, stride = moving.type, self.shapes[moving].stride
        assert stride is not None
        span = stride * (self.gang.width - 1)
        args = [self.scalar(arg, row) for arg in op.args]
        first, other = args[position], args[position - 1]
        last = args[position] = code.value(f"add {type} {first}, {literal(type, span)}")
        low, high = (first, last) if stride > 0 else (last, first)
        sign = "s" if op.opcode.signed else "u"
        if op.opcode in oc.MASKING:
            bits = literal(type, low_bits(stride, self.gang.width))
            keeps = op.opcode is oc.AND and self.shapes[op].stride
            kept = code.value(f"and {type} {other}, {bits}")
            tests.append(code.value(f"icmp eq {type} {kept}, {bits if keeps else 0}"))
        elif op.opcode in (oc.EQ, oc.NE) and stride:
            distance = code.value(f"sub {type} {other}, {low}")
            tests.append(code.value(f"icmp ugt {type} {distance}, {abs(span)}"))
        elif stride and op.opcode not in (oc.SEXT, oc.ZEXT) and self._may_wrap(moving):
            tests.append(code.value(f"icmp {sign}le {type} {low}, {high}"))
        if op.opcode in oc.EXTREMES:
            is_least = op.opcode in (oc.SMIN, oc.UMIN)
            if self.shapes[op.args[position - 1]].stride:  # it falls as fast as the other rises
                lowest = code.value(f"sub {type} {other}, {literal(type, span)}")
                tests.append(code.value(f"icmp {sign}le {type} {lowest}, {other}"))
                other = lowest if is_least else other
            within = f"{high}, {other}" if is_least else f"{other}, {low}"
            return [*tests, code.value(f"icmp {sign}le {type} {within}")]
        is_natural = op.opcode is oc.UREM or (op.opcode is oc.SREM and not self._may_wrap(moving))
        if is_natural and stride > 0:  # this spares a second division
            room = code.value(f"sub {type} {other}, {self.scalar(op, row)}")
            tests.append(code.value(f"icmp {sign}lt {type} 0, {other}"))
            return [*tests, code.value(f"icmp ugt {type} {room}, {span}")]
        at_last = compute(code, op, 1, args)
        if op.opcode.compares:
            ends = [at_last, self._at_first_item(op, row)] if row and stride else [at_last]
            return tests + [code.value(f"icmp eq i1 {end}, {self.scalar(op)}") for end in ends]
        gained = code.value(f"sub {op.type} {at_last}, {self.scalar(op, row)}")
        expected = literal(op.type, (self.shapes[op].stride or 0) * (self.gang.width - 1))
        return [*tests, code.value(f"icmp eq {op.type} {gained}, {expected}")]

    def _may_wrap(self, value: Op) -> bool:
        # Values that are never negative cannot step from one end of either range to the other.
        return self.shapes.ranges[value][0] < 0

    def _all_are(self, condition: Op, wanted: bool, row: int) -> str:
        code = self.code
        if self.shapes[condition].same_along_row:
            return code.value(f"icmp eq i1 {self.scalar(condition, row)}, {literal(I1, wanted)}")
        vectors = [self.vector(condition, part) for part in self.parts_in(row)]
        merged = self._reduce("and" if wanted else "or", vectors)
        return code.masks.compare("eq", merged, self.lanes, -wanted)

    def _reduce(self, operation: str, masks: list[str]) -> str:
        result = masks[0]
        for mask in dict.fromkeys(masks[1:]):
            result = self.code.masks.combine(operation, result, mask, self.lanes)
        return result

    def part_mask(self, part: int) -> str | None:
        return None if self.mask is None else self.mask[part]

    def row_bits(self, row: int) -> str:
        """An i64 with a bit for each active item of the row."""
        code = self.code
        if self.mask is None:
            return literal(I64, (1 << self.gang.width) - 1)
        result = ""
        for column, part in enumerate(self.parts_in(row)):
            bits = code.masks.bits(self.mask[part], self.lanes)
            if column:
                bits = code.value(f"shl i64 {bits}, {column * self.lanes}")
                bits = code.value(f"or i64 {result}, {bits}")
            result = bits
        return result

    def narrowed(self, condition: Op, holds: bool) -> list[str]:
        """The mask of the active items for which the condition holds, or does not."""
        masks, result = self.code.masks, []
        for part in range(self.gang.parts):
            chosen = self.vector(condition, part)
            if not holds:
                chosen = masks.combine("xor", chosen, literal(I1, 1, self.lanes), self.lanes)
            result.append(masks.within(self.part_mask(part), chosen, self.lanes))
        return result

    def any(self, mask: list[str]) -> str:
        return self.code.masks.compare("ne", self._reduce("or", mask), self.lanes, 0)

    def none(self, mask: list[str]) -> str:
        return self.code.masks.compare("eq", self._reduce("or", mask), self.lanes, 0)

    def all(self, mask: list[str]) -> str:
        return self.code.masks.compare("eq", self._reduce("and", mask), self.lanes, -1)

    def everywhere(self, condition: Op, wanted: bool) -> str:
        """Whether a condition has this value in every lane of the gang, active or not."""
        code, shape, args = self.code, self.shapes[condition], condition.args
        if shape.same_along_row:
            tests = [self._all_are(condition, wanted, row) for row in self.rows_of(shape)]
        elif condition.opcode is (oc.AND if wanted else oc.OR):
            tests = [self.everywhere(arg, wanted) for arg in args]
        elif condition.opcode is oc.XOR and args[1].opcode is oc.CONST:
            return self.everywhere(args[0], wanted != bool(args[1].number))
        elif self._shows_at_ends(condition):
            tests = [self._at_both_ends(condition, wanted, row) for row in self.rows_of(shape)]
        else:
            vectors = [self.vector(condition, part) for part in self.parts_of(shape)]
            merged = self._reduce("and" if wanted else "or", vectors)
            return code.masks.compare("eq", merged, self.lanes, -wanted)
        return code.all_of(tests) or "true"

    def _shows_at_ends(self, condition: Op) -> bool:
        """Whether it compares a value that steps evenly, across several vectors, with a limit."""
        if not condition.opcode.compares or condition.opcode in (oc.EQ, oc.NE):
            return False
        a, b = (self.shapes[arg] for arg in condition.args)
        moving = b if a.same_along_row else a
        if not (a.same_along_row or b.same_along_row) or moving.guarded or not moving.stride:
            return False
        span = abs(moving.stride) * self.gang.width
        return self.gang.columns > 1 and span < 1 << BITS[condition.args[0].type] - 1

    def _at_both_ends(self, condition: Op, wanted: bool, row: int) -> str:
        """It fails too if the value wraps around between the ends."""
        code, type = self.code, condition.args[0].type
        position = int(self.shapes[condition.args[0]].same_along_row)
        moving = condition.args[position]
        span = (self.shapes[moving].stride or 0) * (self.gang.width - 1)
        firsts = [self.scalar(arg, row) for arg in condition.args]
        lasts = firsts.copy()
        lasts[position] = code.value(f"add {type} {firsts[position]}, {literal(type, span)}")
        order = ("s" if condition.opcode.signed else "u") + ("le" if span > 0 else "ge")
        tests = [code.value(f"icmp {order} {type} {firsts[position]}, {lasts[position]}")]
        for args in firsts, lasts:
            found = compute(code, condition, 1, args)
            tests.append(code.value(f"icmp eq i1 {found}, {literal(I1, wanted)}"))
        return code.all_of(tests) or "true"

    def count(self, condition: Op) -> str:
        """An i32: how many active items the condition holds for."""
        code, total = self.code, "0"
        for mask in self.narrowed(condition, True):
            number = code.value(f"call i64 @llvm.ctpop(i64 {code.masks.bits(mask, self.lanes)})")
            total = code.value(f"add i64 {total}, {number}")
        return code.value(f"trunc i64 {total} to i32")

    def least(self, value: Op, operation: str) -> str:
        """The least that an active item has. `operation` is "smin" or "umin"."""
        code, type, vector = self.code, value.type, vector_type(value.type, self.lanes)
        most = result = literal(type, (1 << BITS[type] - (operation == "smin")) - 1, self.lanes)
        for part in range(self.gang.parts):
            own = code.select(
                type, self.lanes, self.part_mask(part), self.vector(value, part), most
            )
            result = code.value(
                f"call {vector} @llvm.{operation}({vector} {result}, {vector} {own})"
            )
        if self.lanes == 1:
            return result
        return code.value(f"call {type} @llvm.vector.reduce.{operation}({vector} {result})")

    def diverges(self, op: Op) -> bool:
        return self.shapes[op].level == DIVERGENT
