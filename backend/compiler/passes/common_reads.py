"""Moves a read that both arms of an `If` make to before it, as in `c ? v[i] : -v[i]`.

A gang runs both arms, and so would gather twice. It is done only where a failed check replays the
gang, since a fault must name the arm that the item took.
"""

from __future__ import annotations

from collections.abc import Container, Hashable
from itertools import takewhile

from ..analysis.speculation import replayable_operations
from ..ir import Function, If, Op, Statement, all_bodies, bodies
from ..ir import opcodes as oc


def hoist_common_reads(function: Function) -> bool:
    """Returns whether there were any; `expand` then finds the second read known already."""
    replayable, changed = replayable_operations(function), False
    for body in reversed(all_bodies(function.body)):
        for branch in [each for each in body if isinstance(each, If) and each.otherwise]:
            known: dict[Hashable, int] = {}
            first, second = (_forms(arm, replayable, known) for arm in bodies(branch))
            in_both = {form for op, form in second.items() if op.opcode is oc.LOAD}
            moved = {op for op, form in first.items() if op.opcode is oc.LOAD and form in in_both}
            for op in reversed(first):
                if op in moved:
                    moved.update(arg for arg in op.args if arg in first)
            if moved:
                at, changed = body.index(branch), True
                body[at:at] = [op for op in first if op in moved]
                branch.then[:] = [each for each in branch.then if each not in moved]
    return changed


def _forms(
    arm: list[Statement], replayable: Container[Op], known: dict[Hashable, int]
) -> dict[Op, int]:
    """For the operations that it begins with, numbers that are equal if they do the same."""
    forms: dict[Op, int] = {}
    for op in takewhile(lambda each: _may_move(each, replayable), arm):
        assert isinstance(op, Op)
        detail = op.access._replace(site=None) if op.opcode is oc.LOAD else op.attribute
        form = op.opcode, op.type, detail, *(forms.get(arg, arg) for arg in op.args)
        forms[op] = known.setdefault(form, len(known))
    return forms


def _may_move(op: Statement, replayable: Container[Op]) -> bool:
    if not isinstance(op, Op):
        return False
    if op.opcode is oc.LOAD:
        return op in replayable and not op.access.volatile
    return op.opcode.pure or op.opcode is oc.PART
