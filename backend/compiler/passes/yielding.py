"""Makes loops that wait for other work-items give way to them.

Items of a gang move in step, so one that has taken a lock would wait at the loop's end for those
that still spin on it, for ever. Instead, a waiting item notes its place and stands aside. The
others run on to the next barrier or the kernel's end, and then it takes up its loop again:

    block done { loop { block aside { ...; jump done }; yield } }
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..analysis.waiting import Waiting
from ..ir import (
    I1,
    I32,
    VOID,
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
)
from ..ir import opcodes as oc

_PATIENCE = 256
"""Passes before a loop gives way if it is more likely to be working than waiting."""


def give_way(function: Function, loops: Mapping[Loop, Waiting], *, to_group: bool) -> None:
    """`expand` then restores SSA form.

    Without `to_group`, an item gives way only to the rest of its gang.
    """
    rewriter = _Rewriter(loops, to_group)
    rewriter.survey(function.body)
    rewriter.wrap(function.body)
    for body in all_bodies(function.body):
        body[:] = [new for statement in body for new in rewriter.through_variables(statement)]
    # Control can now enter a construct halfway, so no variable is any one construct's phi.
    variables = {op.variable: None for op in operations(function.body) if op.opcode is oc.SET}
    for variable in variables:
        variable.owner = None
    function.body[:0] = [_set(variable, 0) for variable in variables]


def _set(variable: Var, number: int) -> Op:
    return Op(oc.SET, VOID, (constant(variable.type, number),), variable)


class _Rewriter:
    """`_place` is 0 in an item that runs, or the number of the loop that it is going back to."""

    def __init__(self, loops: Mapping[Loop, Waiting], to_group: bool) -> None:
        self._kinds, self._to_group = loops, to_group
        self._numbers = {loop: number for number, loop in enumerate(loops, 1)}
        self._last: dict[Statement, int] = {}
        """For each statement that holds waiting loops, the greatest of their numbers."""
        self._meeting: set[Statement] = set()
        """The statements that hold a place where items must come together."""
        self._saved: dict[Op, Var] = {}
        self._place, self._aside = Var(I32), Block([])

    def survey(self, body: list[Statement]) -> None:
        for statement in body:
            if isinstance(statement, Op):
                if statement.opcode.synchronises or statement.opcode.collective:
                    self._meeting.add(statement)
                continue
            last = self._numbers.get(statement, 0) if isinstance(statement, Loop) else 0
            for inner in bodies(statement):
                self.survey(inner)
                last = max(last, self._last_in(inner))
                if not self._meeting.isdisjoint(inner):
                    self._meeting.add(statement)
            if last:
                self._last[statement] = last

    def _last_in(self, body: list[Statement]) -> int:
        return max((self._last.get(statement, 0) for statement in body), default=0)

    def wrap(self, body: list[Statement]) -> None:
        """Makes a retrying loop of each run from a waiting loop to a meeting place."""
        result: list[Statement] = []
        run: list[Statement] = []
        for statement in body:
            if statement in self._meeting:
                result += *self._retried(run), statement
                run = []
                for inner in bodies(statement):
                    self.wrap(inner)
            else:
                (run if run or statement in self._last else result).append(statement)
        body[:] = *result, *self._retried(run)

    def _retried(self, run: list[Statement]) -> list[Statement]:
        if not run:
            return []
        self._place, self._aside, done = Var(I32), Block([]), Block([])
        self._aside.body = self._resumable(run)
        self._save(run)
        if not leaves(self._aside.body):
            self._aside.body.append(Jump(done))
        pause = [Op(oc.YIELD, VOID)] if self._to_group else []
        done.body.append(Loop([self._aside, *pause]))
        return [_set(self._place, 0), done]

    def _save(self, statements: list[Statement]) -> None:
        for op in statements:
            if isinstance(op, Op) and op.type != VOID and not op.opcode.leaf:
                self._saved.setdefault(op, Var(op.type))

    def _test(self, body: list[Statement], opcode: oc.Opcode, number: int) -> Op:
        place = Op(oc.GET, I32, (), self._place)
        test = Op(opcode, I1, (place, constant(I32, number)))
        body += place, test
        return test

    def _resumable(self, body: list[Statement]) -> list[Statement]:
        """An item that is going back to a loop skips all that comes before that."""
        result: list[Statement] = []
        skipped: list[Statement] = []
        last = self._last_in(body)
        for statement in body:
            if statement not in self._last:
                skipped.append(statement)
                continue
            if skipped:
                self._save(skipped)
                result.append(If(self._test(result, oc.EQ, 0), skipped, []))
                skipped = []
            entered = self._entered(statement)
            if self._last[statement] < last:
                entered = [If(self._test(result, oc.ULE, self._last[statement]), entered, [])]
            result += entered
        return result + skipped

    def _entered(self, construct: Statement) -> list[Statement]:
        before: list[Statement] = []
        if isinstance(construct, If):
            is_running = self._test(before, oc.EQ, 0)
            was_taken = self._test(before, oc.ULE, self._last_in(construct.then))
            choice = Op(oc.SELECT, I1, (is_running, construct.condition, was_taken))
            before.append(choice)
            construct.condition = choice
        for body in bodies(construct):
            body[:] = self._resumable(body)
        if isinstance(construct, Loop) and construct in self._numbers:
            self._stand_aside(construct, before)
        return [*before, construct]

    def _stand_aside(self, loop: Loop, before: list[Statement]) -> None:
        number, kind, top = self._numbers[loop], self._kinds[loop], list[Statement]()
        for op in operations(loop.body):
            if op.opcode is oc.LOAD and kind is not Waiting.ENDS and op.access.space == "global":
                op.attribute = op.access._replace(volatile=True)  # another thread may write it
        top.append(If(self._test(top, oc.EQ, number), [_set(self._place, 0)], []))
        leave: list[Statement] = [_set(self._place, number), Jump(self._aside)]
        if kind is not Waiting.SPINS:
            counter = Var(I32)
            before.append(_set(counter, 0))
            passes = Op(oc.GET, I32, (), counter)
            more = Op(oc.ADD, I32, (passes, constant(I32, 1)))
            tired = Op(oc.EQ, I1, (more, constant(I32, _PATIENCE)))
            leave = [passes, more, Op(oc.SET, VOID, (more,), counter), tired, If(tired, leave, [])]
        loop.body[:] = *top, *loop.body, *leave

    def through_variables(self, statement: Statement) -> Iterator[Statement]:
        """A value that may have been computed before the item stood aside is kept in a variable."""
        reads: list[Op] = []

        def fetched(value: Op) -> Op:
            if value not in self._saved:
                return value
            reads.append(Op(oc.GET, value.type, (), self._saved[value]))
            return reads[-1]

        if isinstance(statement, Op):
            statement.args = tuple(map(fetched, statement.args))
        elif isinstance(statement, If):
            statement.condition = fetched(statement.condition)
        yield from (*reads, statement)
        if isinstance(statement, Op) and statement in self._saved:
            yield Op(oc.SET, VOID, (statement,), self._saved[statement])
