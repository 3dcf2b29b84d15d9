"""Turns a `switch` whose arms only give constants into a read of a table.

A gang would otherwise compare and blend once for every case.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar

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
    all_bodies,
    constant,
    constructs,
    operations,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import Changes, apply_changes, emit

_FEWEST_CASES = 8
_MOST_ENTRIES = 256

_T = TypeVar("_T")
_AddRegion = Callable[[Region], Region]
"""Gives the kernel a table, and returns it or an equal one that the kernel has."""


def tabulate_switches(function: Function, add_region: _AddRegion) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    blocks = [each for each in constructs(function.body) if isinstance(each, Block)]
    changed, changes, seen = sum(_tabulate(it, add_region) for it in blocks), Changes(), set[Op]()
    for op in reversed(operations(function.body)):  # a short switch has become selections
        if op.opcode is oc.SELECT and op not in seen:
            chain, cases = _selections(op)
            seen.update(chain)
            if chain and _are_constants([default := chain[-1].args[2]]) and cases.suit_table:
                steps = changes.setdefault(op, [])
                value = _look_up(cases.subject, cases.values, default, steps, add_region)
                op.opcode, op.args = oc.BITCAST, (value,)
                steps.append(op)
    for body in all_bodies(function.body):
        apply_changes(body, changes)
    return bool(changed or changes)


class _Cases(Generic[_T]):
    """What each number of one int leads to."""

    subject: Op

    def __init__(self) -> None:
        self.values: dict[int, _T] = {}

    def add(self, condition: Op, value: _T, *, is_earlier: bool) -> bool:
        """Returns whether the condition only compares that int with constants."""
        compared = _equalities(condition)
        if compared and not self.values:
            self.subject = compared[0][0]
        if not compared or any(each is not self.subject for each, _ in compared):
            return False
        added = {number: value for _, number in compared}
        self.values = self.values | added if is_earlier else added | self.values
        return True

    @property
    def suit_table(self) -> bool:
        numbers = self.values
        return len(numbers) >= _FEWEST_CASES and max(numbers) - min(numbers) + 2 <= _MOST_ENTRIES


def _selections(op: Op) -> tuple[list[Op], _Cases[Op]]:
    chain, cases = list[Op](), _Cases[Op]()
    while op.opcode is oc.SELECT and _are_constants(op.args[1:2]) and len(chain) < _MOST_ENTRIES:
        if not cases.add(op.args[0], op.args[1], is_earlier=False):
            break
        chain.append(op)
        op = op.args[2]
    return chain, cases


def _tabulate(block: Block, add_region: _AddRegion) -> bool:
    default = {phi: op for phi, op in last_sets(block.body).items() if phi.owner is block}
    if not default or not _are_constants(default.values()):
        return False
    cases, gone = _Cases[dict[Var, Op]](), set[Statement]()
    for each in reversed(block.body):
        if isinstance(each, Op) and each.opcode.pure:
            continue
        if isinstance(each, If) and _gives_constants(each, block) and len(gone) < _MOST_ENTRIES:
            if not cases.add(each.condition, last_sets(each.then), is_earlier=True):
                break
        elif not (isinstance(each, Op) and each.opcode is oc.SET and each.variable in default):
            break
        gone.add(each)
    if not cases.suit_table:
        return False
    block.body[:] = [each for each in block.body if each not in gone]
    for phi, other in default.items():
        entries = {number: values[phi] for number, values in cases.values.items()}
        value = _look_up(cases.subject, entries, other, block.body, add_region)
        emit(block.body, oc.SET, VOID, value, attribute=phi)
    return True


def _look_up(
    subject: Op, entries: dict[int, Op], default: Op, steps: list[Statement], add_region: _AddRegion
) -> Op:
    make, type, size = partial(emit, steps), default.type, BITS[default.type] // 8
    numbers = range(min(entries), max(entries) + 2)  # the last is for all other numbers
    data = b"".join(
        struct.pack(STRUCT_FORMATS[type], entries.get(n, default).value) for n in numbers
    )
    table = add_region(Region("switch", "constant", len(data), size, size, data=data))
    index = make(oc.SUB, I32, subject, constant(I32, numbers[0]))
    index = make(oc.ZEXT, I64, make(oc.UMIN, I32, index, constant(I32, len(numbers) - 1)))
    address = make(oc.REGION, I32, attribute=table), make(oc.MUL, I64, index, constant(I64, size))
    load = make(oc.LOAD, VOID, *address, attribute=Access(type, 1, size, "constant", None))
    return make(oc.PART, type, load, attribute=0)


def _are_constants(values: Iterable[Op]) -> bool:
    """A NaN could change its bits on the way into a table."""
    return all(op.opcode is oc.CONST and op.type != I1 and op.value == op.value for op in values)


def _gives_constants(test: If, block: Block) -> bool:
    jumps = only_leaves(test) and isinstance(last := test.then[-1], Jump) and last.target is block
    return jumps and _are_constants(last_sets(test.then).values())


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
