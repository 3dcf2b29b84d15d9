"""Turns a `switch` whose arms only give constants into a read of a table.

A gang would otherwise compare and blend once for every case.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial

from ..analysis.loops import last_sets, only_leaves
from ..ir import (
    BITS,
    I1,
    I32,
    I64,
    STRUCT_FORMATS,
    VOID,
    Access,
    Block,
    Function,
    If,
    Jump,
    Op,
    Region,
    Statement,
    Var,
    constant,
    constructs,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import emit

_FEWEST_CASES = 8
_MOST_ENTRIES = 256


def tabulate_switches(function: Function, add_region: Callable[[Region], None]) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    blocks = [each for each in constructs(function.body) if isinstance(each, Block)]
    return sum(_tabulate(block, add_region) for block in blocks) > 0


def _tabulate(block: Block, add_region: Callable[[Region], None]) -> bool:
    default = {phi: op for phi, op in last_sets(block.body).items() if phi.owner is block}
    if not default or not _are_constants(default):
        return False
    subject, cases, gone = None, dict[int, dict[Var, Op]](), set[Statement]()
    for each in reversed(block.body):  # so that the first case with a number wins
        if isinstance(each, Op) and each.opcode is oc.SET and each.variable in default:
            gone.add(each)
        elif not (isinstance(each, Op) and each.opcode.pure):
            if not (isinstance(each, If) and _gives_constants(each, block)):
                break
            compared = _equalities(each.condition)
            subject = subject or next((value for value, _ in compared), None)
            if not compared or any(value is not subject for value, _ in compared):
                break
            gone.add(each)
            cases.update((number, last_sets(each.then)) for _, number in compared)
    if not subject or len(cases) < _FEWEST_CASES or max(cases) - min(cases) + 2 > _MOST_ENTRIES:
        return False
    numbers = range(min(cases), max(cases) + 2)  # the last entry is for all other numbers
    block.body[:] = [each for each in block.body if each not in gone]
    make = partial(emit, block.body)
    index = make(oc.SUB, I32, subject, constant(I32, numbers[0]))
    index = make(oc.ZEXT, I64, make(oc.UMIN, I32, index, constant(I32, len(numbers) - 1)))
    for phi in default:
        entries = (cases.get(number, default)[phi].value for number in numbers)
        data = b"".join(struct.pack(STRUCT_FORMATS[phi.type], each) for each in entries)
        size = BITS[phi.type] // 8
        add_region(table := Region("switch", "constant", len(data), size, size, data=data))
        address = (
            make(oc.REGION, I32, attribute=table),
            make(oc.MUL, I64, index, constant(I64, size)),
        )
        access = Access(phi.type, 1, size, "constant", None, proved=True)
        value = make(
            oc.PART, phi.type, make(oc.LOAD, VOID, *address, attribute=access), attribute=0
        )
        make(oc.SET, VOID, value, attribute=phi)
    return True


def _are_constants(values: dict[Var, Op]) -> bool:
    """A NaN could change its bits on the way into a table."""
    return all(
        op.opcode is oc.CONST and op.type != I1 and op.value == op.value for op in values.values()
    )


def _gives_constants(test: If, block: Block) -> bool:
    jumps = only_leaves(test) and isinstance(last := test.then[-1], Jump) and last.target is block
    return jumps and _are_constants(last_sets(test.then))


def _equalities(condition: Op) -> list[tuple[Op, int]]:
    """The ints and constants, if it holds exactly when one of those pairs is equal."""
    found, pending = [], [condition]
    for op in pending:  # the list grows
        if op.opcode is oc.OR and len(pending) < 2 * _MOST_ENTRIES:
            pending += op.args
        elif op.opcode is oc.EQ and op.args[0].type == I32 and op.args[1].opcode is oc.CONST:
            found.append((op.args[0], signed_constant(op.args[1]) or 0))
        else:
            return []
    return found
