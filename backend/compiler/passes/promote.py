"""Turns private objects that are only accessed at constant offsets into variables."""

from __future__ import annotations

from collections import defaultdict

from ..analysis.addresses import escaping_regions
from ..ir import BITS, VOID, Function, Op, Region, Statement, Var, all_bodies, operations
from ..ir import opcodes as oc

_MAX_VARIABLES = 512
"""More would be spilled to memory anyway, after making every merge of paths slow to compile."""


def promote_privates(function: Function) -> bool:
    """Returns whether any was promoted; `expand` then restores SSA form."""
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
        if region not in escaping and (found := _cells(region, uses))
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
        for variables in cells.values()
        for variable in variables.values()
    ]
    return True


def _cells(region: Region, uses: list[Op]) -> dict[int, Var] | None:
    """A variable for each offset, unless accesses vary, overlap in part or are out of bounds."""
    cells: dict[int, Var] = {}
    for op in uses:
        if op.args[1].opcode is not oc.CONST or op.opcode not in (oc.LOAD, oc.STORE):
            return None
        type = op.access.type
        for index in range(op.access.width):
            cell = cells.setdefault(op.args[1].number + index * BITS[type] // 8, Var(type))
            if BITS[cell.type] != BITS[type]:
                return None
    end = 0
    for offset in sorted(cells):
        if offset < end:
            return None
        end = offset + BITS[cells[offset].type] // 8
    return cells if end <= region.size and len(cells) <= _MAX_VARIABLES else None


def _rewrite(statement: Statement, promoted: dict[Op, dict[int, Var]]) -> list[Statement]:
    if not isinstance(statement, Op):
        return [statement]

    def cell(access: Op, index: int) -> Var:
        return promoted[access][access.args[1].number + index * access.access.scalar_size]

    if statement.opcode is oc.PART and statement.args[0] in promoted:
        variable = cell(statement.args[0], statement.index)
        read = Op(oc.GET, variable.type, (), variable)
        statement.opcode, statement.args, statement.attribute = oc.BITCAST, (read,), None
        return [read, statement]
    if statement not in promoted:
        return [statement]
    writes: list[Statement] = []
    if statement.opcode is oc.DECLARE:
        region = statement.args[0].region
        for offset, variable in promoted[statement].items():
            if not region.padding >> offset % region.element_size & 1:
                nothing = Op(oc.UNDEFINED, variable.type, (), region.name)
                writes += nothing, Op(oc.SET, VOID, (nothing,), variable)
    for index, value in enumerate(statement.args[2:]):
        variable = cell(statement, index)
        cast = Op(oc.BITCAST, variable.type, (value,))
        writes += cast, Op(oc.SET, VOID, (cast,), variable)
    return writes
