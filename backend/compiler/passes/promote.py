"""Turns private objects that are only accessed at constant offsets into variables."""

from __future__ import annotations

from collections import defaultdict

from ..analysis.addresses import escaping_regions
from ..ir import (
    BITS,
    VOID,
    Function,
    Op,
    Opcode,
    Region,
    Statement,
    Var,
    all_bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc

_MAX_VARIABLES = 512
"""More would be spilled to memory anyway, after making every merge of paths slow to compile."""

_Scalar = tuple[int, int]
"""Its offset and size."""
_Cells = dict[_Scalar, tuple[Var, int]]
"""The variable that holds each scalar, and the bit at which it starts there."""


def promote_privates(function: Function, *, nests: bool) -> bool:
    """Returns whether any was promoted; `expand` then restores SSA form.

    With `nests`, a scalar may lie within a wider one, as the bytes of a union do.
    """
    ops = operations(function.body)
    accesses: defaultdict[Region, list[Op]] = defaultdict(list)
    for op in ops:
        if op.opcode.accesses and (region := op.known_region) and region.space == "private":
            accesses[region].append(op)
    if not accesses:
        return False
    escaping = escaping_regions(ops) | set(function.borrowed)
    escaping.update(each for op in ops if op.opcode.calls for each in op.call.function.borrowed)
    cells = {
        region: found
        for region, uses in accesses.items()
        if region not in escaping and (found := _cells(region, uses, nests=nests))
    }
    if not cells:
        return False
    promoted = {op: cells[region] for region in cells for op in accesses[region]}
    promoted |= {
        op: cells[r] for op in ops if op.opcode is oc.DECLARE and (r := op.args[0].region) in cells
    }
    for body in all_bodies(function.body):
        body[:] = [new for statement in body for new in _rewrite(statement, promoted)]
    function.body[:0] = [
        Op(oc.SET, VOID, (Op(oc.CONST, variable.type, (), 0),), variable)
        for found in cells.values()
        for variable in _variables(found)
    ]
    return True


def _cells(region: Region, uses: list[Op], *, nests: bool) -> _Cells | None:
    """None if accesses vary, are out of bounds, or overlap other than `nests` allows."""
    types: dict[_Scalar, str] = {}
    for op in uses:
        if op.args[1].opcode is not oc.CONST or op.opcode not in (oc.LOAD, oc.STORE):
            return None
        for index in range(op.access.width):
            types.setdefault(_scalar(op, index), op.access.type)
    cells: _Cells = {}
    start = end = 0
    for offset, size in sorted(types, key=lambda scalar: (scalar[0], -scalar[1])):
        if offset >= end:
            start, end, variable = offset, offset + size, Var(types[offset, size])
        elif not nests or offset + size > end:
            return None
        cells[offset, size] = variable, 8 * (offset - start)
    is_few = len(_variables(cells)) <= _MAX_VARIABLES
    return cells if end <= region.size and is_few else None


def _scalar(access: Op, index: int) -> _Scalar:
    size = access.access.scalar_size
    return access.args[1].number + index * size, size


def _variables(cells: _Cells) -> dict[Var, int]:
    """Each with its offset."""
    return {variable: offset for (offset, _), (variable, shift) in cells.items() if not shift}


class _Steps(list[Statement]):
    """Operations on the bits of a variable."""

    def add(self, opcode: Opcode, type: str, *args: Op) -> Op:
        self.append(made := Op(opcode, type, args))
        return made

    def bits_of(self, value: Op) -> Op:
        return self.add(oc.BITCAST, f"i{BITS[value.type]}", value)

    def read(self, variable: Var, shift: int, type: str) -> Op:
        """As many bits as the type has."""
        self.append(value := Op(oc.GET, variable.type, (), variable))
        if BITS[type] == BITS[variable.type]:
            return value
        word = self.bits_of(value)
        shifted = self.add(oc.LSHR, word.type, word, constant(word.type, shift))
        return self.add(oc.TRUNC, f"i{BITS[type]}", shifted)

    def write(self, variable: Var, shift: int, value: Op) -> None:
        if BITS[value.type] < BITS[variable.type]:
            old = self.bits_of(self.read(variable, 0, variable.type))
            word, field = old.type, (1 << BITS[value.type]) - 1 << shift
            widened = self.add(oc.ZEXT, word, self.bits_of(value))
            placed = self.add(oc.SHL, word, widened, constant(word, shift))
            others = self.add(oc.AND, word, old, constant(word, ~field))
            value = self.add(oc.OR, word, others, placed)
        self.append(Op(oc.SET, VOID, (self.add(oc.BITCAST, variable.type, value),), variable))


def _rewrite(statement: Statement, promoted: dict[Op, _Cells]) -> list[Statement]:
    if not isinstance(statement, Op):
        return [statement]
    if statement.opcode is oc.PART and (load := statement.args[0]) in promoted:
        steps = _Steps()
        read = steps.read(*promoted[load][_scalar(load, statement.index)], statement.type)
        statement.opcode, statement.args, statement.attribute = oc.BITCAST, (read,), None
        return [*steps, statement]
    if statement not in promoted:
        return [statement]
    steps = _Steps()
    if statement.opcode is oc.DECLARE:
        region = statement.args[0].region
        for variable, offset in _variables(promoted[statement]).items():
            if not region.padding >> offset % region.element_size & 1:
                nothing = Op(oc.UNDEFINED, variable.type, (), region.name)
                steps += nothing, Op(oc.SET, VOID, (nothing,), variable)
    for index, value in enumerate(statement.args[2:]):
        steps.write(*promoted[statement][_scalar(statement, index)], value)
    return steps
