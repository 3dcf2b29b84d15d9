"""Tests whether gathers at `x` and at `min(x + 1, last)` are neighbours, as they are off the edges.

An interpolation reads several such places. If the whole gang's are neighbours, a copy of the reads
says so in its offsets, and `merging` makes them one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial, reduce
from typing import NamedTuple

from ..analysis.addresses import computed_early, linear_form
from ..analysis.shapes import Shapes
from ..ir import I1, VOID, Function, If, Op, Statement, Var, all_bodies, constant
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import Changes, agreed, apply_changes, emit, redirect_parts, values_of
from .merging import may_merge

_MOST_BYTES = 8
"""A longer element is read as a vector anyway."""
_MOST_NEIGHBOURS = 8
_MOST_STEPS = 8
"""From an index back to its origin."""
_MOST_RUNS = 32
"""Each doubles its reads in the code."""
_LIMITS = (*oc.EXTREMES, oc.AND, oc.UREM, oc.SREM)
_SUMS = (oc.ADD, oc.SUB, oc.MUL, *oc.WIDENING)


class _Tap(NamedTuple):
    load: Op
    term: Op
    """The one in its offset that steps from one element to the next."""
    place: int
    """What that is above its neighbours' common origin, unless a limit takes effect."""


def guess_neighbours(
    function: Function, shapes: Shapes, is_in_large_array: Callable[[Op], bool]
) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    room, values = _MOST_RUNS, dict[Op, list[Op]]()
    for body in all_bodies(function.body):
        changes, order = Changes(), {each: at for at, each in enumerate(body)}
        for run in _runs(body, shapes, is_in_large_array):
            if room and changes.keys().isdisjoint(tap.load for tap in run):
                room -= _rewrite(run, order, changes, values)
        apply_changes(body, changes)
    for body in all_bodies(function.body):
        redirect_parts(body, values)
    return bool(values)


def _unlimited(index: Op, shapes: Shapes) -> tuple[Op, int]:
    """As a value and a constant, if no limit that the gang shares takes effect."""
    place = 0
    for _ in range(_MOST_STEPS):
        if not index.args:
            break
        first, last = index.args[0], index.args[-1]
        if index.opcode is oc.ADD and (step := signed_constant(last)) is not None:
            place += step
        elif not (index.opcode in _LIMITS and shapes[last].same_along_row):
            break
        index = first
    return index, place


def _runs(
    body: list[Statement], shapes: Shapes, is_in_large_array: Callable[[Op], bool]
) -> Iterator[list[_Tap]]:
    groups: defaultdict[Hashable, dict[int, _Tap]] = defaultdict(dict)
    effects = 0
    for op in body:
        effects += not isinstance(op, Op) or op.opcode.effect
        if not (isinstance(op, Op) and op.opcode is oc.LOAD and may_merge(op)):
            continue
        if op.access.size > _MOST_BYTES or not is_in_large_array(op):
            continue
        terms, rest = linear_form(op.args[1])
        for index, factor in terms.items():
            if factor == op.access.size and shapes[index].stride is None:
                origin, place = _unlimited(index, shapes)
                others = frozenset(it for it in terms.items() if it[0] is not index)
                key = op.args[0], op.access.type, op.access.width, effects, origin, others, rest
                groups[key].setdefault(place, _Tap(op, index, place))
    for group in groups.values():
        places = sorted(group)
        if 1 < len(places) <= _MOST_NEIGHBOURS and places[-1] - places[0] == len(places) - 1:
            yield [group[place] for place in places]


def _rewrite(
    run: list[_Tap], order: dict[Statement, int], changes: Changes, values: dict[Op, list[Op]]
) -> bool:
    first = min((tap.load for tap in run), key=order.__getitem__)

    def is_later(op: Op) -> bool:
        return order.get(op, 0) > order[first]

    def early(value: Op, steps: list[Statement]) -> Op:
        steps += (copies := computed_early(value, is_later) or [])
        return copies[-1]

    if not all(computed_early(tap.load.args[1], is_later) for tap in run):
        return False
    before, near, apart = list[Statement](), list[Statement](), list[Statement]()
    after, tests, lowest = list[Statement](), list[Op](), early(run[0].term, before)
    for tap in run:
        load, type = tap.load, tap.term.type
        guess = emit(before, oc.ADD, type, lowest, constant(type, tap.place - run[0].place))
        tests.append(emit(before, oc.EQ, I1, early(tap.term, before), guess))
        variables = [Var(load.access.type) for _ in range(load.access.width)]
        offsets = _with(load.args[1], tap.term, guess, near, early), early(load.args[1], apart)
        for arm, offset in zip((near, apart), offsets, strict=True):
            copy = emit(arm, oc.LOAD, VOID, load.args[0], offset, attribute=load.access)
            for variable, value in zip(variables, values_of(copy, arm), strict=True):
                emit(arm, oc.SET, VOID, value, attribute=variable)
        for variable in variables:
            emit(before, oc.SET, VOID, constant(variable.type, 0), attribute=variable)
        values[load] = [emit(after, oc.GET, each.type, attribute=each) for each in variables]
        changes[load] = []
    holds = agreed(before, reduce(partial(emit, before, oc.AND, I1), tests))
    changes[first] = [*before, If(holds, near, apart, first.site), *after]
    return True


def _with(
    sum: Op,
    index: Op,
    guess: Op,
    steps: list[Statement],
    early: Callable[[Op, list[Statement]], Op],
) -> Op:
    """A copy that has the guess for one of its terms."""
    if sum is index:
        return guess
    if sum.opcode not in _SUMS or index not in linear_form(sum)[0]:
        return early(sum, steps)
    args = [_with(arg, index, guess, steps, early) for arg in sum.args]
    return emit(steps, sum.opcode, sum.type, *args)
