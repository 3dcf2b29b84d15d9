"""Bounds on integer values. They hold in every lane, active or not."""

from __future__ import annotations

from collections.abc import Mapping

from ..ir import BITS, FLOATS, I1, VOID, Function, If, Loop, Op, Var, operations
from ..ir import opcodes as oc
from ..ir.arithmetic import signed
from .loops import Counted

Range = tuple[int, int]
_FULL = {type: (-(1 << bits - 1), (1 << bits - 1) - 1) for type, bits in BITS.items()}


class Ranges:
    """`queries` has the range of each work-item query, by (name, dimension), where one is known."""

    def __init__(
        self,
        function: Function,
        loops: Mapping[Loop, Counted],
        queries: Mapping[tuple[str, int], Range],
    ) -> None:
        self.loops = loops
        self._found: dict[Op, Range] = {}
        variables: dict[Var, Range] = {}
        for counted in loops.values():
            variables.update(counted.ranges)
        for op in operations(function.body):
            if op.opcode is oc.SET:
                if isinstance(op.variable.owner, If) and op.variable.type not in FLOATS:
                    # Lanes that took neither arm hold zero.
                    variables[op.variable] = _union(
                        variables.get(op.variable, (0, 0)), self[op.args[0]]
                    )
            elif op.type not in (VOID, I1, *FLOATS):
                if op.opcode is oc.GET:
                    found = variables.get(op.variable)
                else:
                    found = queries.get(op.query) if op.opcode is oc.WORK_ITEM else self._derive(op)
                full = _FULL[op.type]
                if found and full[0] <= found[0] and found[1] <= full[1]:
                    self._found[op] = found

    def __getitem__(self, op: Op) -> Range:
        """The least and greatest value, read as signed."""
        if op.opcode is oc.CONST:
            value = signed(op.number, op.type)
            return value, value
        return self._found.get(op) or _FULL[op.type]

    def is_exact(self, op: Op) -> bool:
        """For a sum or a truncation, whether it is sure not to wrap around."""
        return op in self._found

    def is_large_uint(self, op: Op) -> bool:
        """Whether it widens a `uint` that may not fit in an int."""
        return op.opcode is oc.ZEXT and self[op][1] >> 31 != 0

    def _derive(self, op: Op) -> Range | None:
        name = op.opcode
        if name in (oc.TRUNC, oc.SEXT):
            return self[op.args[0]]
        if name is oc.ZEXT:
            source = self[op.args[0]]
            return source if source[0] >= 0 else (0, (1 << BITS[op.args[0].type]) - 1)
        if name is oc.SELECT:
            return _union(self[op.args[1]], self[op.args[2]])
        if name in (oc.CTLZ, oc.CTPOP):
            return 0, BITS[op.type]
        if len(op.args) != 2 or name in (oc.ATOMIC, oc.PACK_POINTER):
            return None
        (low, high), (other_low, other_high) = a, b = self[op.args[0]], self[op.args[1]]
        if name is oc.ADD:
            return low + other_low, high + other_high
        if name is oc.SUB:
            return low - other_high, high - other_low
        if name is oc.MUL:
            corners = [x * y for x in a for y in b]
            return min(corners), max(corners)
        if name is oc.SMIN:
            return min(low, other_low), min(high, other_high)
        if name is oc.SMAX:
            return max(low, other_low), max(high, other_high)
        if name in (oc.AND, oc.UMIN):
            limits = [top for bottom, top in (a, b) if bottom >= 0]
            return (0, min(limits)) if limits else None
        if name in (oc.OR, oc.XOR) and low >= 0 and other_low >= 0:
            return 0, (1 << max(high, other_high).bit_length()) - 1
        if name in (oc.LSHR, oc.ASHR) and op.args[1].opcode is oc.CONST:
            if low < 0 and name is oc.LSHR:
                low, high = 0, (1 << BITS[op.type]) - 1
            return low >> other_low, high >> other_low
        if other_low > 0:
            if name is oc.UREM or (name is oc.SREM and low >= 0):
                return 0, other_high - 1
            if name is oc.SREM:
                return 1 - other_high, other_high - 1
            if name in (oc.UDIV, oc.SDIV) and low >= 0:
                return low // other_high, high // other_low
        return None


def _union(a: Range, b: Range) -> Range:
    return min(a[0], b[0]), max(a[1], b[1])
