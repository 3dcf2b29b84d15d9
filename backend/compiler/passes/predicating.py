"""Turns the short branches of code that runs one item at a time into straight code.

A test of the data, as in a merge or a filter, is mispredicted half of the time, and each miss costs
more than running both arms. So every statement runs, and knows the condition under which it counts:
a variable keeps its value without it, and an access has a `when` for its offset.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container

from ..analysis.tallies import tallied_parameters
from ..analysis.versions import has_barriers
from ..ir import (
    I1,
    I64,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Op,
    Statement,
    Var,
    all_bodies,
    bodies,
    constant,
    leaves,
    operations,
    walk,
)
from ..ir import opcodes as oc
from .editing import Changes, apply_changes, emit

_MOST_WORK = 70
"""Operations in the arms of one construct, which take about as long as two misses."""
_COSTLY_WORK = 12
_NEVER, _ALWAYS = constant(I1, 0), constant(I1, 1)


def predicate_branches(function: Function) -> None:
    """`expand` then restores SSA form."""
    changes: Changes = {each: _Flattener(each).flattened() for each in find_branches(function)}
    for body in all_bodies(function.body):
        apply_changes(body, changes)


def find_branches(function: Function) -> list[If | Block]:
    """The outermost constructs that are short, and test the data."""
    from_data, found = _from_data(function), list[If | Block]()
    tallied = dict(tallied_parameters(function))
    pending = [] if has_barriers(function) else list(function.body)
    for each in pending:  # the list grows
        if isinstance(each, (If, Block)) and _pays(each, from_data, tallied):
            found.append(each)
        else:
            pending += (statement for inner in bodies(each) for statement in inner)
    return found


def _from_data(function: Function) -> set[Op | Var]:
    """The values and variables that depend on what was read from memory."""
    ops, found = operations(function.body), set[Op | Var]()
    for _ in range(2):  # the second time for what a loop carries round
        for op in ops:
            sources = (op.variable,) if op.opcode is oc.GET else op.args
            if op.opcode is oc.LOAD or not found.isdisjoint(sources):
                found.add(op.variable if op.opcode is oc.SET else op)
    return found


def _is_exit(branch: Statement, inside: set[Statement]) -> bool:
    """Whether it is an `if` that leaves the construct for good, and so stays a branch."""
    if not isinstance(branch, If) or branch.otherwise or not leaves(branch.then):
        return False
    own = set(walk(branch.then))
    return all(it.target in own or it.target not in inside for it in own if isinstance(it, Jump))


def _pays(construct: If | Block, from_data: set[Op | Var], tallied: Container[int | None]) -> bool:
    inside = set(walk([construct]))
    pending: list[Statement] = [construct]
    work, tests_data = 0, False
    for each in pending:  # the list grows
        if isinstance(each, Loop) or work > _MOST_WORK:
            return False
        if isinstance(each, Op):
            if not _may_run_idle(each, tallied):
                return False
            is_free = each.opcode in (oc.GET, oc.PART)
            work += _COSTLY_WORK if each.opcode.costly else not is_free
        elif not _is_exit(each, inside):
            tests_data |= isinstance(each, If) and each.condition in from_data
            pending += (statement for inner in bodies(each) for statement in inner)
    return tests_data


def _may_run_idle(op: Op, tallied: Container[int | None]) -> bool:
    if op.opcode is oc.ATOMIC:
        return op.known_region is not None and op.known_region.parameter in tallied
    if op.opcode in (oc.LOAD, oc.STORE):
        return op.known_region is not None and not op.access.volatile
    return op.opcode.pure or op.opcode in (oc.GET, oc.SET, oc.PART)


class _Flattener:
    def __init__(self, construct: If | Block) -> None:
        self._construct, self._inside = construct, set(walk([construct]))
        self._made: list[Statement] = []
        self._arrivals: defaultdict[Block, list[Op]] = defaultdict(list)
        self._is_set: set[Var] = set()

    def flattened(self) -> list[Statement]:
        self._statements([self._construct], _ALWAYS)
        for variable in self._is_set:
            variable.owner = None
        return self._made

    def _statements(self, body: list[Statement], when: Op) -> Op:
        """Returns the condition under which control comes out at their end."""
        for index, each in enumerate(body):
            if isinstance(each, Jump) and each.target in self._inside:
                self._arrivals[each.target].append(when)
                return _NEVER
            if isinstance(each, If):
                when = self._branch(each, when)
            elif isinstance(each, Block):
                when = self._block(each, when)
            elif isinstance(each, Op) and not self._sets_outer(each):
                self._operation(each, when)
            else:  # it is on its way out
                self._made.append(If(when, body[index:], []))
                return _NEVER
        return when

    def _sets_outer(self, op: Op) -> bool:
        return op.opcode is oc.SET and op.variable.owner not in self._inside

    def _branch(self, branch: If, when: Op) -> Op:
        taken = self._both(when, branch.condition)
        if _is_exit(branch, self._inside):
            self._made.append(If(taken, branch.then, [], branch.site))
            return when
        skipped = self._both(when, emit(self._made, oc.XOR, I1, branch.condition, _ALWAYS))
        ends = [self._statements(branch.then, taken), self._statements(branch.otherwise, skipped)]
        return when if ends == [taken, skipped] else self._any(ends)

    def _block(self, block: Block, when: Op) -> Op:
        ends = [self._statements(block.body, when), *self._arrivals[block]]
        own = set(walk([block]))
        passed_by = any(isinstance(it, Jump) and it.target in self._inside - own for it in own)
        return self._any(ends) if passed_by else when

    def _both(self, when: Op, condition: Op) -> Op:
        return condition if when is _ALWAYS else emit(self._made, oc.AND, I1, when, condition)

    def _any(self, conditions: list[Op]) -> Op:
        total = _NEVER
        for each in conditions:
            total = emit(self._made, oc.OR, I1, total, each)
        return total

    def _operation(self, op: Op, when: Op) -> None:
        if op.opcode is oc.SET:
            # Whatever passes the first by is set later, since a phi is set on every path.
            if op.variable in self._is_set:
                old = emit(self._made, oc.GET, op.variable.type, attribute=op.variable)
                op.args = (emit(self._made, oc.SELECT, old.type, when, op.args[0], old),)
            self._is_set.add(op.variable)
        elif op.opcode.accesses and when is not _ALWAYS:
            op.args = op.args[0], emit(self._made, oc.WHEN, I64, op.args[1], when), *op.args[2:]
        self._made.append(op)
