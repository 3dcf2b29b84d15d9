"""Gives a loop such as `for (i = x - 1; i <= x + 1; i++)` a counter that starts at zero.

Every item then leaves it in the same pass, and it can be unrolled.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations, product
from typing import NamedTuple

from ..analysis.addresses import difference
from ..analysis.loops import last_sets, only_leaves
from ..analysis.ranges import Ranges
from ..ir import (
    BITS,
    I1,
    I32,
    I64,
    VOID,
    Function,
    If,
    Jump,
    Loop,
    Op,
    Opcode,
    Statement,
    Var,
    all_bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant

_MOST_DISTANCE = 1 << 24
"""Keeps the new counter far from wrapping around."""


class _Window(NamedTuple):
    """A loop whose counter goes a fixed distance from a start that is not fixed."""

    test: If
    """It leaves the loop, so that of `i <= n` is `n < i`."""
    counter: Op
    start: Op
    step: int
    distance: int
    """From the start to the bound, in the direction of the steps."""
    late_start: Op | None
    early_end: Op | None
    """The other operands, where the source has `max(x - 1, 0)` or `min(x + 1, last)`."""

    @property
    def passes(self) -> int:
        includes_bound = self.test.condition.opcode in (oc.SLT, oc.ULT)
        return -(-(self.distance + includes_bound) // abs(self.step))


def count_from_zero(function: Function, ranges: Callable[[], Ranges], *, in_lockstep: bool) -> bool:
    """Returns whether it changed a loop; `expand` then restores SSA.

    Items `in_lockstep` count on making their first passes together, so none may sit one out.
    """
    chosen = [
        (body, loop, window, _may_wrap(window, ranges()))
        for body in all_bodies(function.body)
        if body and isinstance(loop := body[-1], Loop)
        if (window := _find_window(loop, body, in_lockstep))
    ]
    for body, loop, window, may_wrap in chosen:
        _recount(body, loop, window, may_wrap)
    return bool(chosen)


def _find_window(loop: Loop, around: list[Statement], in_lockstep: bool) -> _Window | None:
    test = next((each for each in loop.body if not isinstance(each, Op)), None)
    if not isinstance(test, If) or test.condition.opcode not in oc.ORDERS or not only_leaves(test):
        return None
    order, starts, updates = test.condition.opcode, last_sets(around), last_sets(loop.body)
    for direction in 1, -1:
        bound, counter = test.condition.args[::direction]
        if counter.opcode is not oc.GET or counter.variable.owner is not loop:
            continue
        start, following = starts[counter.variable], updates.get(counter.variable)
        if not following or following.opcode is not oc.ADD or following.args[0] is not counter:
            continue
        step = signed_constant(following.args[1]) or 0
        if counter.type not in (I32, I64) or step * direction <= 0:
            continue
        nearer, further = ((oc.SMIN, oc.SMAX) if order.signed else (oc.UMIN, oc.UMAX))[::direction]
        may_start_early = abs(step) == 1 and not in_lockstep and _may_idle(loop, test, counter)
        begins = _readings(start, further if may_start_early else None)
        for (begin, late_start), (end, early_end) in product(begins, _readings(bound, nearer)):
            distance = direction * (difference(end, begin) or 0)
            # An unsigned counter that can step over its bound may wrap around and go on.
            stops = order.signed or (order is oc.ULE and distance % step == 0)
            if stops and 0 < distance <= _MOST_DISTANCE and begin.opcode is not oc.CONST:
                return _Window(test, counter, begin, step, distance, late_start, early_end)
    return None


def _readings(value: Op, clip: Opcode | None) -> list[tuple[Op, Op | None]]:
    """As itself, or as a value and what clips it."""
    return [(value, None), *(permutations(value.args, 2) if value.opcode is clip else ())]


def _may_idle(loop: Loop, test: If, counter: Op) -> bool:
    """Whether passes in which an item only makes the test leave no trace."""
    counted = {counter}
    for op in loop.body[: loop.body.index(test)]:
        if not isinstance(op, Op) or not (op.opcode.pure or op.opcode is oc.GET):
            return False
        if not counted.isdisjoint(op.args):
            counted.add(op)
    meets = any(op.opcode.synchronises or op.opcode.collective for op in operations(loop.body))
    bound_moves = any(arg in counted and arg is not counter for arg in test.condition.args)
    is_counter_kept = any(not counted.isdisjoint(op.args) for op in operations(test.then))
    return not (meets or bound_moves or is_counter_kept)


def _may_wrap(window: _Window, ranges: Ranges) -> bool:
    """Whether the bound may have wrapped around, in which case the loop makes no pass."""
    (low, high), half = ranges[window.start], 1 << BITS[window.start.type] - 1
    least = -half if window.test.condition.opcode.signed else 0
    if window.step > 0:
        return low < least or high + window.distance >= half
    return low - window.distance < least


def _wraps(window: _Window) -> Op:
    """As a comparison with a constant, on which a gang's items can be guessed to agree."""
    type, is_signed = window.start.type, window.test.condition.opcode.signed
    least = -(1 << BITS[type] - 1) if is_signed else 0
    less = oc.SLT if is_signed else oc.ULT
    if window.step > 0:
        return Op(less, I1, (constant(type, least - 1 - window.distance), window.start))
    return Op(less, I1, (window.start, constant(type, least + window.distance)))


def _recount(around: list[Statement], loop: Loop, window: _Window, may_wrap: bool) -> None:
    test, counter, type = window.test, window.counter, window.counter.type

    def leave_if(condition: Op) -> list[Statement]:
        *sets, jump = test.then
        assert isinstance(jump, Jump)
        copies = [Op(oc.SET, VOID, op.args, op.variable) for op in sets if isinstance(op, Op)]
        return [condition, If(condition, [*copies, Jump(jump.target)], [], test.site)]

    variable = Var(type, loop)
    count = Op(oc.GET, type, (), variable)
    tests = leave_if(Op(oc.SLE, I1, (constant(type, window.passes), count)))
    order, direction = test.condition.opcode, 1 if window.step > 0 else -1
    if may_wrap:
        is_first, wraps = Op(oc.EQ, I1, (count, constant(type, 0))), _wraps(window)
        tests += is_first, wraps, *leave_if(Op(oc.AND, I1, (wraps, is_first)))
    if window.early_end:
        tests += leave_if(Op(order, I1, (window.early_end, counter)[::direction]))
    place = loop.body.index(test)
    work = loop.body[place + 1 :]
    if window.late_start:
        reached = oc.SLE if order.signed else oc.ULE
        has_begun = Op(reached, I1, (window.late_start, counter)[::direction])
        work = [has_begun, If(has_begun, work, [], loop.site)]
        for phi in last_sets(around):
            if phi.owner is loop:
                phi.owner = None
    loop.body[place:] = *tests, *work
    gone = Op(oc.MUL, type, (count, constant(type, window.step)))
    counter.opcode, counter.args, counter.attribute = oc.ADD, (window.start, gone), None
    following = Op(oc.ADD, type, (count, constant(type, 1)))
    loop.body[:] = count, gone, *loop.body, following, Op(oc.SET, VOID, (following,), variable)
    around.insert(-1, Op(oc.SET, VOID, (constant(type, 0),), variable))
