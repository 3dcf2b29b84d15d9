"""Gives each access through a generic pointer an address space.

Inlining has done that wherever the region is known. What is left is traced through the choices that
it comes from. Only if those lead to several spaces is the access repeated for each, under a test.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..ir import I1, I32, Function, Op, Region, Statement, Var, all_bodies, constant, operations
from ..ir import opcodes as oc
from .editing import repeat_access


def resolve_generic(function: Function, numbers: Mapping[Region, int]) -> bool:
    """Returns whether there was anything to do; `expand` then restores SSA form."""
    ops = operations(function.body)
    if not any(op.opcode is oc.IN_SPACE or _is_generic(op) for op in ops):
        return False
    resolver = _Resolver(ops, numbers)
    for body in all_bodies(function.body):
        body[:] = [new for statement in body for new in resolver.rewrite(statement)]
    return True


def _is_generic(op: Op) -> bool:
    return op.opcode.accesses and op.access.space == "generic"


class _Resolver:
    def __init__(self, ops: list[Op], numbers: Mapping[Region, int]) -> None:
        self._members: dict[str, list[Op]] = {space: [] for space in oc.SPACES}
        for region, number in numbers.items():
            self._members[region.generic_space].append(constant(I32, number))
        self._sets: defaultdict[Var, list[Op]] = defaultdict(list)
        for op in ops:
            if op.opcode is oc.SET:
                self._sets[op.variable].append(op.args[0])
        self._spaces: dict[Op, list[str]] = {}
        self._results: dict[Op, list[Var]] = {}

    def _spaces_of(self, region: Op) -> list[str]:
        """In the order of SPACES. The last also takes the pointers that lead nowhere."""
        if region not in self._spaces:
            found, seen, pending = set[str](), {region}, [region]
            for op in pending:
                sources: list[Op] = []
                if op.opcode is oc.REGION:
                    found.add(op.region.generic_space)
                elif op.opcode is oc.SELECT:
                    sources = list(op.args[1:])
                elif op.opcode is oc.GET:
                    sources = self._sets[op.variable]
                elif op.opcode is not oc.CONST:
                    found.update(space for space, members in self._members.items() if members)
                pending += [each for each in sources if each not in seen]
                seen.update(sources)
            self._spaces[region] = [space for space in oc.SPACES if space in found] or ["global"]
        return self._spaces[region]

    def _test(self, region: Op, space: str) -> tuple[Op, ...]:
        return region, constant(I32, oc.SPACES.index(space)), *self._members[space]

    def rewrite(self, op: Statement) -> list[Statement]:
        if not isinstance(op, Op):
            return [op]
        if op.opcode is oc.IN_SPACE:
            op.args = self._test(op.args[0], oc.SPACES[op.args[1].number])
        elif op.opcode is oc.PART and op.args[0] in self._results:
            result = self._results[op.args[0]][op.index]
            op.opcode, op.args, op.attribute = oc.GET, (), result
        elif _is_generic(op):
            spaces = self._spaces_of(op.args[0])
            if len(spaces) > 1:
                return self._dispatched(op, spaces)
            op.attribute = op.access._replace(space=spaces[0])
        return [op]

    def _dispatched(self, op: Op, spaces: list[str]) -> list[Statement]:
        copies = [Op(op.opcode, op.type, op.args, op.access._replace(space=it)) for it in spaces]
        tests = [Op(oc.IN_SPACE, I1, self._test(op.args[0], space)) for space in spaces[:-1]]
        chain, results = repeat_access(copies, tests)
        self._results[op] = results
        if op.opcode is oc.ATOMIC:
            op.opcode, op.args, op.attribute = oc.GET, (), results[0]
            chain.append(op)
        return chain
