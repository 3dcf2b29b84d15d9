"""The edits of a list of statements that the passes have in common."""

from __future__ import annotations

from typing import Any

from ...quick_dataclasses import replace
from ..ir import (
    I1,
    I32,
    VOID,
    Attribute,
    Block,
    If,
    Jump,
    Loop,
    Op,
    Opcode,
    Statement,
    Var,
    bodies,
    constant,
    walk,
)
from ..ir import opcodes as oc

Changes = dict[Statement, list[Statement]]
"""For each statement that goes, those that take its place."""


def emit(
    body: list[Statement], opcode: Opcode, type: str, *args: Op, attribute: Attribute = None
) -> Op:
    made = Op(opcode, type, args, attribute)
    body.append(made)
    return made


def apply_changes(body: list[Statement], changes: Changes) -> None:
    body[:] = [new for each in body for new in changes.get(each, [each])]


def copied(body: list[Statement], copies: dict[Any, Any]) -> list[Statement]:
    """`copies` gains the twin of each statement, and of each phi that one of them owns."""
    for old in walk(body):
        if isinstance(old, If):
            copies[old] = If(old.condition, [], [], old.site)
        elif isinstance(old, (Block, Loop)):
            copies[old] = replace(old, body=[])

    def twin(old: Statement) -> Statement:
        if isinstance(old, Jump):
            return Jump(copies.get(old.target, old.target))
        if isinstance(old, Op):
            attribute = old.attribute
            if isinstance(attribute, Var) and attribute.owner in copies:
                phi = Var(attribute.type, copies[attribute.owner])
                attribute = copies.setdefault(attribute, phi)
            args = tuple(copies.get(arg, arg) for arg in old.args)
            copies[old] = Op(old.opcode, old.type, args, attribute)
        elif isinstance(old, If):
            copies[old].condition = copies.get(old.condition, old.condition)
        new: Statement = copies[old]
        for source, target in zip(bodies(old), bodies(new), strict=True):
            target += map(twin, source)
        return new

    return list(map(twin, body))


def agreed(steps: list[Statement], condition: Op) -> Op:
    """Whether it holds for all the active items of the gang."""
    least = emit(steps, oc.LEAST, I32, emit(steps, oc.ZEXT, I32, condition), attribute="umin")
    return emit(steps, oc.NE, I1, least, constant(I32, 0))


def values_of(access: Op, steps: list[Statement]) -> list[Op]:
    """What it reads or writes."""
    if access.opcode is oc.STORE:
        return list(access.args[2:])
    type, width = access.access.type, access.access.width
    return [emit(steps, oc.PART, type, access, attribute=index) for index in range(width)]


def redirect_parts(body: list[Statement], values: dict[Op, list[Op]]) -> None:
    """Makes each part of a load in `values` a copy of the value at its index there."""
    for op in body:
        if isinstance(op, Op) and op.opcode is oc.PART and op.args[0] in values:
            op.opcode, op.args, op.attribute = oc.BITCAST, (values[op.args[0]][op.index],), None


def repeat_access(copies: list[Op], tests: list[Op]) -> tuple[list[Statement], list[Var]]:
    """Makes the first copy whose test holds, or else the last. The variables get what it reads."""
    access = copies[0].access
    results = [Var(access.type) for _ in range(access.width) if copies[0].opcode is not oc.STORE]

    def arm(copy: Op) -> list[Statement]:
        body: list[Statement] = [copy]
        values = values_of(copy, body) if copy.opcode is oc.LOAD else [copy] * len(results)
        pairs = zip(values, results, strict=True)
        return [*body, *(Op(oc.SET, VOID, (value,), result) for value, result in pairs)]

    chain = arm(copies[-1])
    for copy, test in reversed(list(zip(copies[:-1], tests, strict=True))):
        chain = [test, If(test, arm(copy), chain, access.site)]
    chain[:0] = [Op(oc.SET, VOID, (constant(each.type, 0),), each) for each in results]
    return chain, results
