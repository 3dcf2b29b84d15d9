"""The edits of a list of statements that the passes over loads and stores have in common."""

from __future__ import annotations

from ..ir import Op, Statement
from ..ir import opcodes as oc

Changes = dict[Statement, list[Statement]]
"""For each statement that goes, those that take its place."""


def apply_changes(body: list[Statement], changes: Changes) -> None:
    body[:] = [new for each in body for new in changes.get(each, [each])]


def redirect_parts(body: list[Statement], values: dict[Op, list[Op]]) -> None:
    """Makes each part of a load in `values` a copy of the value at its index there."""
    for op in body:
        if isinstance(op, Op) and op.opcode is oc.PART and op.args[0] in values:
            op.opcode, op.args, op.attribute = oc.BITCAST, (values[op.args[0]][op.index],), None
