"""Splits a kernel at its barriers into stretches, each of which every gang runs in turn.

What is left outside the `Gangs` runs once a group: values that are uniform in it, and the control
flow around barriers. Values that cross from one stretch to another are recomputed if that is cheap,
and otherwise kept in a variable, which the code generator places in scratch memory.

Where control flow around a barrier differs among items, each item has a state: 0 while it is
active, else the number of the `Block` at whose end it waits. The group goes on while any is active.
"""

from __future__ import annotations

from ...quick_dataclasses import dataclass, field
from ..analysis.gang import GROUP_UNIFORM
from ..analysis.shapes import Shapes
from ..analysis.versions import Split
from ..ir import (
    I1,
    I32,
    VOID,
    Block,
    Function,
    Gangs,
    If,
    Jump,
    Loop,
    Op,
    Opcode,
    Statement,
    Var,
    bodies,
    constant,
    leaves,
    walk,
)
from ..ir import opcodes as oc
from .dead_code import remove_dead_code
from .editing import emit

_RETURNED = -1
_NO_STATE = -2
_ALL_FENCES = 7
_NEEDS_ALL = 256
"""In the flags of a reduction's or a scan's barrier: without every item, the result is wrong."""
_ROUNDS_PER_MERGE = 256
"""A power of two. Few probes of a hash table take so many."""
_MAX_RECOMPUTED = 24
"""Operands of a value that is computed again; past that, keeping it in memory is cheaper."""


@dataclass(eq=False)
class _Stretch:
    number: int
    sequence: list[Statement]
    """The group's statement list that it is in."""
    gangs: Gangs = field(default_factory=lambda: Gangs([]))
    work: Block = field(default_factory=lambda: Block([]))
    imports: dict[Op, Op] = field(default_factory=dict)
    parks: bool = False


def split_at_barriers(function: Function, shapes: Shapes, *, sanitize: bool) -> Split:
    """Changes the function in place."""
    splitter = _Splitter(function, shapes, sanitize)
    function.body = splitter.run(function.body)
    remove_dead_code(function)
    return splitter.split


def _needs_all(barrier: Op) -> bool:
    return any(each.opcode is oc.CONST and each.number & _NEEDS_ALL for each in barrier.args)


class _Splitter:
    def __init__(self, function: Function, shapes: Shapes, sanitize: bool) -> None:
        self.shapes, self.sanitize = shapes, sanitize
        self.split = Split()
        self.with_barrier: set[Statement] = set()
        self.find_barriers(function.body)
        self.of_group: set[Statement] = set()
        self.numbers: dict[Block, int] = {}
        self.open_blocks: list[Block] = []
        """The divergent blocks around the current place, innermost last."""
        self.state = Var(I32)
        self.rounds: Var | None = None
        self.returning = self.returning_blocks(function.body)
        self.homes: dict[Op, _Stretch | None] = {}
        """Where each value that is not the group's was computed; None for a phi's."""
        self.exports: dict[Op, Op] = {}
        self.last_readers: dict[Var, int] = {}
        self.stretch: _Stretch | None = None
        self.stretches = 0
        self.output: list[Statement] = []
        self.deferred: list[Op] = []

    def find_barriers(self, body: list[Statement]) -> bool:
        found = False
        for statement in body:
            inside = isinstance(statement, Op) and statement.opcode.synchronises
            for inner in bodies(statement):
                inside |= self.find_barriers(inner)
            if inside:
                self.with_barrier.add(statement)
                found = True
        return found

    def returning_blocks(self, body: list[Statement]) -> set[Block]:
        """Those that `return` jumps to: they end the kernel, and are not a loop's exit."""
        found = set()
        while body and isinstance(block := body[-1], Block):
            body = block.body
            jumpers = [each for each in body if block in self.shapes.exits.get(each, ())]
            if not (jumpers == body[-1:] and isinstance(body[-1], Loop)):
                found.add(block)
        return found

    def run(self, body: list[Statement]) -> list[Statement]:
        result = self.sequence(body)
        if self.numbers:
            self.split.kept.add(self.state)
            self.split.masked.add(self.state)
            result.insert(0, Gangs([self.set_state(0)]))
        if self.rounds:
            result.insert(0, Op(oc.SET, VOID, (constant(I32, 0),), self.rounds))
        return result

    def set_state(self, number: int) -> Op:
        return Op(oc.SET, VOID, (constant(I32, number),), self.state)

    def state_test(self, body: list[Statement], comparison: Opcode, number: int) -> Op:
        state = emit(body, oc.GET, I32, attribute=self.state)
        return emit(body, comparison, I1, state, constant(I32, number))

    def sequence(self, body: list[Statement]) -> list[Statement]:
        self.finish_stretch()
        outer, self.output = self.output, []
        updates = []
        for statement in body:
            if isinstance(statement, Op):
                if self.is_loop_update(statement, body):
                    updates.append(statement)
                else:
                    self.operation(statement)
            elif not self.runs_once_a_group(statement):
                self.add_to_stretch(statement)
            elif isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Jump):
                self.finish_stretch()
                self.output.append(statement)
            else:
                self.construct(statement)
        self.update_loop(updates)
        self.finish_stretch()
        result, self.output = self.output, outer
        return result

    def runs_once_a_group(self, statement: Statement) -> bool:
        exits = (
            {statement.target} if isinstance(statement, Jump) else self.shapes.exits.get(statement)
        )
        return statement in self.with_barrier or any(
            block in self.of_group and block not in self.numbers for block in exits or ()
        )

    def is_group_phi(self, variable: Var) -> bool:
        owner = variable.owner
        return owner is not None and (owner in self.of_group or self.runs_once_a_group(owner))

    def is_uniform(self, variable: Var) -> bool:
        return self.shapes.of_variable(variable).level == GROUP_UNIFORM

    def operation(self, op: Op) -> None:
        if op.opcode.synchronises:
            self.finish_stretch()
            if op.opcode is oc.BARRIER:
                self.check_arrivals(op)
                if self.sanitize:
                    self.output.append(Op(oc.PASS_BARRIER, VOID, (self.fence_flags(op),)))
            else:
                self.count_round()
        elif op.opcode in (oc.GET, oc.SET) and self.is_group_phi(op.variable):
            if self.is_uniform(op.variable):
                (self.output if op.opcode is oc.GET else self.deferred).append(op)
                return
            self.split.kept.add(op.variable)
            if op.opcode is oc.GET:
                self.homes[op] = None
            else:
                self.add_to_stretch(op)
        elif not op.opcode.pure or self.shapes[op].level != GROUP_UNIFORM or self.needs_stretch(op):
            self.add_to_stretch(op)
        else:
            op.args = tuple(map(self.for_group, op.args))
            self.output.append(op)

    def count_round(self) -> None:
        """A group whose items keep giving way may be waiting for an answer to its counts."""
        output = self.output
        self.rounds = rounds = self.rounds or Var(I32)
        so_far = emit(output, oc.GET, I32, attribute=rounds)
        so_far = emit(output, oc.ADD, I32, so_far, constant(I32, 1))
        so_far = emit(output, oc.AND, I32, so_far, constant(I32, _ROUNDS_PER_MERGE - 1))
        emit(output, oc.SET, VOID, so_far, attribute=rounds)
        is_due = emit(output, oc.EQ, I1, so_far, constant(I32, 0))
        output.append(If(is_due, [Op(oc.MERGE_TALLIES, VOID)], []))

    def fence_flags(self, barrier: Op) -> Op:
        if _needs_all(barrier):
            return constant(I32, barrier.args[0].number & ~_NEEDS_ALL)
        if barrier.args and self.shapes[barrier.args[0]].level == GROUP_UNIFORM:
            return self.for_group(barrier.args[0])
        return constant(I32, _ALL_FENCES)

    def needs_stretch(self, op: Op) -> bool:
        return self.stretch is not None and any(self.homes.get(a) is self.stretch for a in op.args)

    def branch(self, old: If) -> None:
        if self.shapes.levels[old] == GROUP_UNIFORM:
            self.finish_stretch()
            self.of_group.add(old)
            old.condition = self.for_group(old.condition)
            old.then, old.otherwise = self.sequence(old.then), self.sequence(old.otherwise)
            self.output.append(old)
            return
        whole, first = Block([]), Block([])
        skips = Op(oc.XOR, I1, (old.condition, constant(I1, 1)))
        self.shapes.values[skips] = self.shapes[old.condition]
        first.body = [skips, If(skips, [Jump(first)], [], old.site), *old.then, Jump(whole)]
        whole.body = [first, *old.otherwise]
        for block in whole, first:
            self.shapes.levels[block] = self.shapes.levels[old]
            self.with_barrier.add(block)
        if leaves(old.then):
            first.body.pop()
        self.of_group.add(old)
        self.construct(whole)
        self.split.masked.update(phi for phi in self.split.kept if phi.owner is old)

    def construct(self, old: Block | Loop) -> None:
        self.finish_stretch()
        self.of_group.add(old)
        if isinstance(old, Loop) or self.shapes.levels[old] == GROUP_UNIFORM:
            old.body = self.sequence(old.body)
            self.output.append(old)
            return
        number = self.numbers[old] = _RETURNED if old in self.returning else len(self.numbers) + 1
        phis = {op.variable for op in walk(old.body) if isinstance(op, Op) and op.opcode is oc.SET}
        phis = {phi for phi in phis if phi.owner is old}
        self.split.kept |= phis
        self.split.masked |= phis
        self.open_blocks.append(old)
        old.body = self.sequence(old.body)
        self.open_blocks.pop()
        self.output.append(old)
        if number != _RETURNED:
            wake = Gangs([])
            waited = self.state_test(wake.body, oc.EQ, number)
            wake.body.append(If(waited, [self.set_state(0)], []))
            self.output.append(wake)
            if self.open_blocks:
                self.leave_if_idle(wake)

    def count_items(self, gangs: Gangs, comparison: Opcode, number: int) -> Op:
        """How many items' states compare so, after `gangs`, which is the last statement so far."""
        total = Var(I32)
        self.output.insert(self.output.index(gangs), Op(oc.SET, VOID, (constant(I32, 0),), total))
        body = gangs.body
        here = emit(body, oc.COUNT, I32, self.state_test(body, comparison, number))
        so_far = emit(body, oc.ADD, I32, emit(body, oc.GET, I32, attribute=total), here)
        emit(body, oc.SET, VOID, so_far, attribute=total)
        return emit(self.output, oc.GET, I32, attribute=total)

    def leave_if_idle(self, gangs: Gangs) -> None:
        idle = emit(self.output, oc.EQ, I1, self.count_items(gangs, oc.EQ, 0), constant(I32, 0))
        self.output.append(If(idle, [Jump(self.open_blocks[-1])], []))

    def check_arrivals(self, barrier: Op) -> None:
        # Many kernels let surplus items return early, and GPUs allow it. The sanitizer does not.
        excused = _NO_STATE if self.sanitize or _needs_all(barrier) else _RETURNED
        if all(self.numbers[block] == excused for block in self.open_blocks):
            return
        census = Gangs([])
        self.output.append(census)
        counts = self.count_items(census, oc.EQ, 0), self.count_items(census, oc.NE, excused)
        differ = emit(self.output, oc.NE, I1, *counts)
        fault = oc.COLLECTIVE_FAULT if _needs_all(barrier) else oc.BARRIER_FAULT
        self.output.append(If(differ, [Op(fault, VOID, counts, barrier.site)], []))

    def add_to_stretch(self, statement: Statement) -> None:
        if self.stretch is None:
            self.stretches += 1
            self.stretch = _Stretch(self.stretches, self.output)
            if self.open_blocks:
                work = self.stretch.work
                work.body.append(If(self.state_test(work.body, oc.NE, 0), [Jump(work)], []))
        stretch = self.stretch
        added = [statement]
        nested = [added]
        for each in walk(added):
            nested += bodies(each)
            if isinstance(each, Op):
                each.args = tuple(self.for_stretch(arg, stretch) for arg in each.args)
            elif isinstance(each, If):
                each.condition = self.for_stretch(each.condition, stretch)
        for body in nested:
            if body and isinstance(jump := body[-1], Jump) and jump.target in self.numbers:
                body[-1:] = self.set_state(self.numbers[jump.target]), Jump(stretch.work)
                stretch.parks = True
        stretch.work.body += added
        if isinstance(statement, Op):
            self.homes[statement] = stretch

    def finish_stretch(self) -> None:
        stretch, self.stretch = self.stretch, None
        if stretch is not None:
            stretch.gangs.body.append(stretch.work)
            self.output.append(stretch.gangs)
            if stretch.parks:
                self.leave_if_idle(stretch.gangs)
        for op in self.deferred:
            op.args = (self.for_group(op.args[0]),)
            self.output.append(op)
        self.deferred.clear()

    def for_group(self, value: Op) -> Op:
        """A uniform value, for use outside the stretches."""
        home = self.homes.get(value)
        if home is None:
            return value
        if value not in self.exports:
            read = self.exports[value] = self.export(value, home)
            home.sequence.insert(home.sequence.index(home.gangs) + 1, read)
        return self.exports[value]

    def export(self, value: Op, home: _Stretch) -> Op:
        variable = Var(value.type)
        self.split.kept.add(variable)
        self.set_at_end(home, variable, value)
        return Op(oc.GET, value.type, (), variable)

    def set_at_end(self, stretch: _Stretch, variable: Var, value: Op) -> None:
        body = stretch.work.body
        end = len(body) - isinstance(body[-1], Jump)
        body.insert(end, Op(oc.SET, VOID, (value,), variable))

    def for_stretch(self, value: Op, stretch: _Stretch) -> Op:
        if value not in self.homes or self.homes[value] is stretch:
            return value
        if self.shapes[value].level == GROUP_UNIFORM:
            return self.for_group(value)
        if value not in stretch.imports:
            home = self.homes[value]
            if home is None or self.is_cheap(value):
                source = value
                if value.opcode is oc.GET:  # a phi's own, or an earlier stretch's copy of that
                    self.last_readers[value.variable] = stretch.number
            else:
                source = self.exports[value] = self.exports.get(value) or self.export(value, home)
            args = tuple(self.for_stretch(arg, stretch) for arg in source.args)
            copy = stretch.imports[value] = Op(source.opcode, source.type, args, source.attribute)
            self.shapes.values[copy] = self.shapes[value]
            # At the top, so that a phi is read before the stretch sets it.
            stretch.gangs.body.append(copy)
            self.homes[copy] = stretch
        return stretch.imports[value]

    def is_cheap(self, value: Op) -> bool:
        """Whether it steps evenly, or follows in a few steps from values that do."""
        pending = [value]
        for index, op in enumerate(pending):
            if op in self.homes and self.shapes[op].level != GROUP_UNIFORM:
                if op.opcode is oc.GET and op.variable in self.split.kept:
                    if self.shapes[op].stride is None and op is not value:
                        return False
                elif not op.opcode.pure or op.opcode.costly or index > _MAX_RECOMPUTED:
                    return False
                pending += op.args
        return True

    def is_loop_update(self, op: Op, body: list[Statement]) -> bool:
        owner = op.variable.owner if op.opcode is oc.SET else None
        return isinstance(owner, Loop) and owner.body is body and not self.is_uniform(op.variable)

    def update_loop(self, updates: list[Op]) -> None:
        """Sets each phi in the stretch that computed its next value, if it is not read later."""
        early = {}
        for update in updates:
            home = self.homes.get(update.args[0])
            if home is not None and home is not self.stretch and home.sequence is self.output:
                early[update] = home
            else:
                self.add_to_stretch(update)
        for update, home in early.items():
            if self.last_readers.get(update.variable, 0) <= home.number:
                self.set_at_end(home, update.variable, update.args[0])
            else:
                value = update.args[0]
                self.add_to_stretch(read := self.export(value, home))
                self.shapes.values[read] = self.shapes[value]
                self.add_to_stretch(Op(oc.SET, VOID, (read,), update.variable))
