"""Removes what cannot affect memory, the results, or whether a function ends."""

from __future__ import annotations

from collections import defaultdict

from ..ir import Function, If, Jump, Loop, Op, Statement, Var, bodies
from ..ir import opcodes as oc


def remove_dead_code(function: Function) -> None:
    sets: defaultdict[Var, list[Op]] = defaultdict(list)
    parents: dict[Statement, Statement | None] = {}
    pending: list[Statement] = []
    nested: list[tuple[Statement | None, list[Statement]]] = [(None, function.body)]
    for parent, body in nested:
        for statement in body:
            parents[statement] = parent
            if isinstance(statement, Op):
                if statement.opcode is oc.SET:
                    sets[statement.variable].append(statement)
                elif statement.opcode.effect or (
                    # A read that was judged a fault stays one, even if its factor turns out zero.
                    statement.opcode is oc.LOAD
                    and (statement.access.volatile or statement.access.stored)
                ):
                    pending.append(statement)
            else:
                if isinstance(statement, (Jump, Loop)):
                    pending.append(statement)
                nested += [(statement, inner) for inner in bodies(statement)]
    for result in function.results:
        pending += sets.pop(result, ())

    live: set[Statement] = set()
    while pending:
        statement = pending.pop()
        if statement in live:
            continue
        live.add(statement)
        parent = parents.get(statement)
        if parent is not None:
            pending.append(parent)
        if isinstance(statement, Op):
            pending += (
                sets.pop(statement.variable, ()) if statement.opcode is oc.GET else statement.args
            )
        elif isinstance(statement, If):
            pending.append(statement.condition)
    for _, body in nested:
        body[:] = [statement for statement in body if statement in live]
