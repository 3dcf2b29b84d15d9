"""Finds loops that count: with a constant number of passes, or up to a bound."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

from ...quick_dataclasses import dataclass
from ..ir import (
    FLOATS,
    I32,
    I64,
    Function,
    If,
    Jump,
    Loop,
    Op,
    Statement,
    Var,
    constructs,
    leaves,
    operations,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import evaluate, signed, signed_constant
from .addresses import linear_form

_MAX_PASSES = 300
"""A loop is counted by running its counters. This covers a table of 256 entries."""
_MAX_COUNTER_OPERATIONS = 16
"""With more in its exit test, a loop is doing real work there, and running it would be slow."""


@dataclass(frozen=True)
class Counted:
    """A loop that reaches its exit test at most `passes` times."""

    passes: int
    ranges: dict[Var, tuple[int, int]]
    """The least and greatest value that each counter has where the body's work is done."""


def counted_loops(function: Function) -> dict[Loop, Counted]:
    first: dict[Var, Op] = {}
    last: dict[Var, Op] = {}
    loops = [each for each in constructs(function.body) if isinstance(each, Loop)]
    for op in operations(function.body) if loops else ():
        if op.opcode is oc.SET:
            first.setdefault(op.variable, op.args[0])
            last[op.variable] = op.args[0]
    found = {}
    for loop in loops:
        for test in loop.body:
            if isinstance(test, If) and test.then and isinstance(test.then[-1], Jump):
                inputs = _counters(loop, test.condition, first, last)
                if inputs and (counted := _run(loop, test, inputs, first, last)):
                    found[loop] = counted
                    break
    return found


def _counters(loop: Loop, condition: Op, first: dict[Var, Op], last: dict[Var, Op]) -> set[Op]:
    """All that the condition depends on; empty unless that is constants and the loop's own phis."""
    found: set[Op] = set()
    pending = [condition]
    while pending:
        op = pending.pop()
        if op in found or op.opcode is oc.CONST:
            continue
        found.add(op)
        if (
            op.opcode is oc.GET
            and op.variable.owner is loop
            and first[op.variable].opcode is oc.CONST
        ):
            pending.append(last[op.variable])
        elif not op.opcode.pure or op.opcode.leaf or len(found) > _MAX_COUNTER_OPERATIONS:
            return set()
        pending += op.args
    return found


def _run(
    loop: Loop,
    test: If,
    inputs: set[Op],
    first: dict[Var, Op],
    last: dict[Var, Op],
) -> Counted | None:
    steps = [op for op in loop.body if isinstance(op, Op) and op in inputs]
    if len(steps) < len(inputs):
        return None
    state = {op.variable: first[op.variable].value for op in steps if op.opcode is oc.GET}
    history: list[dict[Var, Any]] = []
    values: dict[Op, Any] = {}
    while len(history) < _MAX_PASSES:
        history.append(state)
        for op in steps:
            if op.opcode is oc.GET:
                values[op] = state[op.variable]
                continue
            operands = [values.get(arg, arg.value) for arg in op.args]
            values[op] = evaluate(op.opcode, op.type, op.args[0].type, operands)
            if values[op] is None:
                return None
        if values[test.condition]:
            # What the loop does before its test, or as it leaves, sees the counter's last value.
            tests_first = only_leaves(test) and all(
                isinstance(op, Op) and (op in inputs or op.opcode is oc.GET)
                for op in loop.body[: loop.body.index(test)]
            )
            working = history[:-1] or history if tests_first else history
            ranges = {}
            for counter in state:
                if counter.type not in FLOATS:
                    seen = [signed(each[counter], counter.type) for each in working]
                    ranges[counter] = min(seen), max(seen)
            return Counted(len(history), ranges)
        state = {counter: values.get(last[counter], last[counter].value) for counter in state}
    return None


def passes_at_first(test: Statement, starts: dict[Var, Op]) -> bool:
    """Whether the first pass of a loop whose phis start so is sure to skip this branch."""
    if not isinstance(test, If) or test.otherwise:
        return False
    remaining = _MAX_COUNTER_OPERATIONS

    def first_value(op: Op) -> Any:
        nonlocal remaining
        op, remaining = starts.get(op.variable, op) if op.opcode is oc.GET else op, remaining - 1
        if op.opcode is oc.CONST:
            return op.value
        if remaining < 0 or not op.opcode.pure or op.opcode.leaf:
            return None
        operands = list(map(first_value, op.args))
        return None if None in operands else evaluate(op.opcode, op.type, op.args[0].type, operands)

    return bool(first_value(test.condition) == 0)


def only_leaves(test: If) -> bool:
    sets = all(isinstance(op, Op) and op.opcode is oc.SET for op in test.then[:-1])
    return sets and bool(test.then) and isinstance(test.then[-1], Jump) and not test.otherwise


def last_sets(body: list[Statement]) -> dict[Var, Op]:
    return {op.variable: op.args[0] for op in body if isinstance(op, Op) and op.opcode is oc.SET}


def is_phi_of(op: Statement, loop: Loop) -> bool:
    return isinstance(op, Op) and op.opcode is oc.GET and op.variable.owner is loop


def phi_step(phi: Op, updates: dict[Var, Op]) -> int | None:
    """The constant that it gains with every pass. `updates` are its loop's `last_sets`."""
    following = updates.get(phi.variable)
    if following is None or following.opcode is not oc.ADD or following.args[0] is not phi:
        return None
    return signed_constant(following.args[1])


class Counting(NamedTuple):
    """A loop that starts by leaving unless `counter < bound`, and adds 1 to the counter."""

    test: If
    counter: Op
    bound: Op
    starts: dict[Var, Op]
    steps: dict[Op, int]
    """Of each phi that gains a constant with every pass."""


def counting(loop: Loop, around: list[Statement], fixed: Container[Op] = ()) -> Counting | None:
    """`fixed` are operations of the loop that give the same in every pass."""
    changing = [each for each in loop.body if each not in fixed]
    test = next(
        (
            each
            for each in changing
            if not isinstance(each, Op) or not (each.opcode.pure or each.opcode is oc.GET)
        ),
        None,
    )
    if not isinstance(test, If) or not test.then or not isinstance(test.then[-1], Jump):
        return None
    starts, steps = _starts_and_steps(loop, around)
    if test.condition.opcode not in (oc.SLE, oc.ULE):
        return None
    bound, counter = test.condition.args
    if steps.get(counter) != 1 or bound in changing:
        return None
    return Counting(test, counter, bound, starts, steps)


def _starts_and_steps(loop: Loop, around: list[Statement]) -> tuple[dict[Var, Op], dict[Op, int]]:
    updates = last_sets(loop.body)
    phis = [op for op in loop.body if isinstance(op, Op) and is_phi_of(op, loop)]
    steps = {op: step for op in phis if op.type in (I32, I64) and (step := phi_step(op, updates))}
    return {phi: start for phi, start in last_sets(around).items() if phi.owner is loop}, steps


class Closing(NamedTuple):
    """A loop with an exit whose two sides draw together, as in `p != end` or `i >= 0`."""

    test: If
    gain: int
    """What the second side gains on the first with every pass, unless one wraps around."""
    starts: dict[Var, Op]
    steps: dict[Op, int]


def closing(loop: Loop, around: list[Statement], fixed: Container[Op]) -> Closing | None:
    """The test's condition follows from the phis that step, and from what the loop leaves alone."""
    starts, steps = _starts_and_steps(loop, around)
    # Each value that can be worked out for any pass, with the operations that this takes.
    inside, foreseen = set(operations(loop.body)), dict.fromkeys(steps, 1)
    for each in loop.body:
        if isinstance(each, Op):
            used = [
                foreseen.get(arg, _MAX_COUNTER_OPERATIONS * (arg in inside)) for arg in each.args
            ]
            if each in fixed:
                foreseen[each] = 0
            elif each.opcode.pure and used and sum(used) < _MAX_COUNTER_OPERATIONS:
                foreseen[each] = 1 + sum(used)
        elif isinstance(each, If) and leaves(each.then) and each.condition in foreseen:
            comparison = each.condition
            if comparison.opcode.compares and comparison.args[0].type in (I32, I64):
                first, second = (linear_form(side)[0] for side in comparison.args)
                gain = sum((second.get(it, 0) - first.get(it, 0)) * steps[it] for it in steps)
                may_end = gain > 0 or (gain < 0 and comparison.opcode is oc.EQ)
                if may_end and comparison.opcode is not oc.NE:
                    return Closing(each, gain, starts, steps)
    return None
