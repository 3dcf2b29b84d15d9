"""Leaves to narrower code the gangs in which any item gets past a test of its data.

A graph search looks at every node, but only the few on its frontier walk a list of edges. Vectors
are good at the first and bad at the second, so wide code only sifts, and replays what is left.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.speculation import is_visible, loop_dependent
from ..ir import VOID, Function, If, Loop, Op, Statement, bodies, constructs, leaves, operations
from ..ir import opcodes as oc


def screen(function: Function) -> None:
    """`expand` then restores SSA form."""
    if place := find_screened(function):
        guarded, start = place
        guarded[start:] = Op(oc.REPLAY, VOID), Loop([])  # control never comes back


def only_screens(function: Function) -> bool:
    """Whether the items that do not get past the test have nothing to do, and need no replay."""
    return {op.opcode for op in operations(function.body) if is_visible(op)} == {oc.REPLAY}


def find_screened(function: Function) -> tuple[list[Statement], int] | None:
    """Where statements with a loop begin that only such a test lets in, before any effect."""
    loaded = loop_dependent(operations(function.body))
    for body, index in _places(function.body):
        statement = body[index]
        if isinstance(statement, Loop) or (isinstance(statement, Op) and is_visible(statement)):
            break
        if isinstance(statement, If) and statement.condition in loaded:
            if _has_loop(statement.then):
                return statement.then, 0
            if _is_plain_exit(statement) and _has_loop(body[index + 1 :]):
                return body, index + 1
    return None


def _has_loop(body: list[Statement]) -> bool:
    return any(isinstance(each, Loop) for each in constructs(body))


def _is_plain_exit(statement: If) -> bool:
    return leaves(statement.then) and not any(map(is_visible, operations(statement.then)))


def _places(body: list[Statement]) -> Iterator[tuple[list[Statement], int]]:
    for index, statement in enumerate(body):
        yield body, index
        for inner in bodies(statement):
            yield from _places(inner)
