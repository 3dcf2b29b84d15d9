"""Repeats an access for each of the arrays that its pointer may lead into, under a test.

Dynamic programming swaps two rows by their pointers. An array whose address is a value cannot be
interleaved, and every access would look up its bounds and then gather. The same goes for
items that choose between two buffers, or whose pointer may still be null.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from ..analysis.addresses import is_private
from ..ir import (
    I1,
    I32,
    VOID,
    Function,
    Op,
    Region,
    Statement,
    Var,
    all_bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc
from .editing import repeat_access

_MOST_ARRAYS = 4
_MOST_COPIES = 400
"""Of accesses, in all. It bounds the time to compile."""


def resolve_array_choices(function: Function, is_wanted: Callable[[Op], bool]) -> bool:
    """For the accesses that are wanted. Returns whether any were; `expand` then restores SSA."""
    ops = operations(function.body)
    accesses = [
        op
        for op in ops
        if op.opcode in (oc.LOAD, oc.STORE)
        and op.args[0].opcode in (oc.GET, oc.SELECT)
        and is_wanted(op)
    ]
    if not accesses or 2 * len(accesses) > _MOST_COPIES:
        return False
    choices = _Choices(ops)
    for access in accesses:
        choices.trace(access)
    for body in all_bodies(function.body) if choices.options else ():
        body[:] = [new for statement in body for new in choices.rewrite(statement)]
    return bool(choices.options)


class _Choices:
    """Each choice among regions gets a twin that chooses among small numbers, their *tags*.

    The choice itself then dies, unless the pointer has another use.
    """

    def __init__(self, ops: list[Op]) -> None:
        self._sets: defaultdict[Var, list[Op]] = defaultdict(list)
        for op in ops:
            if op.opcode is oc.SET:
                self._sets[op.variable].append(op.args[0])
        self.options: dict[Op, list[Op]] = {}
        """The regions that each access may address."""
        self._tags: dict[Region | None, Op] = {}
        self._twins: dict[Op, Op] = {}
        self._twin_variables: dict[Var, Var] = {}
        self._results: dict[Op, list[Var]] = {}

    def trace(self, access: Op) -> None:
        found, choices, pending = dict[Region | None, Op](), [], [access.args[0]]
        seen = set(pending)
        for op in pending:
            if op.opcode in (oc.SELECT, oc.GET):
                choices.append(op)
                sources = op.args[1:] or self._sets[op.variable]
                pending += [each for each in dict.fromkeys(sources) if each not in seen]
                seen.update(sources)
            elif op.opcode is oc.REGION and (op.region.space == "private") == is_private(access):
                found[op.region] = op
            elif op.opcode is oc.CONST and not op.number:
                found[None] = op
            else:
                return
        if not 0 < len(found) <= _MOST_ARRAYS:
            return
        self.options[access] = list(found.values())
        for op in choices:
            if op.opcode is oc.GET:
                twin = self._twin_variables.setdefault(op.variable, Var(I32, op.variable.owner))
                self._twins.setdefault(op, Op(oc.GET, I32, (), twin))
            else:
                self._twins.setdefault(op, Op(oc.SELECT, I32))

    def _tag(self, value: Op) -> Op:
        if value in self._twins:
            return self._twins[value]
        region = value.region if value.opcode is oc.REGION else None
        return self._tags.setdefault(region, constant(I32, len(self._tags)))

    def rewrite(self, op: Statement) -> list[Statement]:
        if not isinstance(op, Op):
            return [op]
        if twin := self._twins.get(op):
            twin.args = *op.args[:1], *map(self._tag, op.args[1:])
            return [op, twin]
        if op.opcode is oc.SET and (variable := self._twin_variables.get(op.variable)):
            return [op, Op(oc.SET, VOID, (self._tag(op.args[0]),), variable)]
        if op.opcode is oc.PART and op.args[0] in self._results:
            result = self._results[op.args[0]][op.index]
            op.opcode, op.args, op.attribute = oc.GET, (), result
        elif regions := self.options.get(op):
            is_it = partial(Op, oc.EQ, I1)
            tests = [is_it((self._tag(op.args[0]), self._tag(each))) for each in regions[:-1]]
            copies = [Op(op.opcode, op.type, (each, *op.args[1:]), op.access) for each in regions]
            chain, self._results[op] = repeat_access(copies, tests)
            return chain
        return [op]
