"""Picks the loops to unroll, and takes out of loops what is the same in every pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from ..analysis.addresses import is_argument, spaces_reached
from ..analysis.loops import Counted, counted_loops, last_sets, only_leaves, passes_at_first
from ..analysis.overlaps import Overlaps
from ..analysis.speculation import address_inputs, is_doubtful
from ..analysis.versions import Apart
from ..ir import (
    Function,
    If,
    Jump,
    Loop,
    Op,
    Region,
    Statement,
    Var,
    all_bodies,
    bodies,
    operations,
    walk,
)
from ..ir import opcodes as oc
from .editing import copied

_INNERMOST_FACTOR = 2.5
"""Unrolled, a stencil's row tests its edges once. An outer loop would multiply the code again."""
_MOST_COMPARED = 64
"""Writes to its own buffer that a read may pass. It keeps the pass linear."""


def choose_unrolled(
    function: Function, budget: int, array_budget: int, *, with_barriers: bool, with_stages: bool
) -> dict[Loop, int]:
    """The loops to unroll fully, with their passes. Each may grow by about `budget` operations.

    One that indexes a private array may grow to `array_budget`, as the array can then live in
    registers; so may one with `#pragma unroll`, and one over the stages of a transform.
    """
    counted = counted_loops(function)
    chosen: dict[Loop, int] = {}

    def size_of(body: list[Statement]) -> int:
        total = len(body)
        for statement in body:
            size = 0
            for inner in bodies(statement):
                size += size_of(inner)
            if isinstance(statement, Loop) and statement in counted and statement.unroll != 1:
                passes = counted[statement].passes
                grown = size * (passes - 1)
                is_innermost = not any(isinstance(each, Loop) for each in walk(statement.body))
                allowed = budget * (_INNERMOST_FACTOR if is_innermost else 1)
                pays = grown <= allowed
                if not pays and grown <= array_budget:
                    pays = _gains_registers(statement)
                    pays |= with_stages and _runs_stages(statement, counted[statement])
                if pays and (with_barriers or not _has_barrier(statement)):
                    chosen[statement], size = passes, grown
            total += size
        return total

    if counted:
        size_of(function.body)
    return chosen


def move_invariants(function: Function, overlaps: Overlaps | None = None) -> set[Apart]:
    """Takes out of each loop what is the same in every pass, which lays its induction bare.

    Given `overlaps`, reads also pass the loop's first test, of which a copy then guards them, and
    its writes to other places. The result says which buffers must lie apart for that.
    """
    needs = set[Apart]()
    for body in reversed(all_bodies(function.body)):
        if body and isinstance(loop := body[-1], Loop):
            _move_out(loop, body, overlaps, needs)
    return needs


def _move_out(
    loop: Loop, around: list[Statement], overlaps: Overlaps | None, needs: set[Apart]
) -> None:
    inside = set(operations(loop.body))
    effects = [op for op in inside if op.opcode.effect]
    if any(op.opcode.synchronises for op in effects):
        return
    stores = [op for op in effects if op.opcode is oc.STORE]
    written, by_region = spaces_reached(stores), defaultdict[Region | None, list[Op]](list)
    for store in stores:
        by_region[store.known_region].append(store)
    starts = {phi: op for phi, op in last_sets(around).items() if phi.owner is loop}
    known = {phi: op for phi, op in starts.items() if op.opcode is oc.CONST}
    may_load, guard = len(stores) == len(effects), list[Statement]()
    kept, moved = list[Statement](), list[Statement]()
    for op in loop.body:
        # Past an exit, a load might not have happened at all.
        if may_load and not isinstance(op, Op) and not passes_at_first(op, known):
            guard = [] if overlaps is None else first_test([*kept, op], starts)
            may_load = bool(guard)
        if isinstance(op, Op) and inside.isdisjoint(op.args):
            loads = op.opcode is oc.LOAD and may_load and not op.access.volatile
            if loads and not written.isdisjoint(spaces_reached([op])):
                loads = overlaps is not None and _keep_apart(op, by_region, overlaps, needs)
            if loads:
                moved += guard
                guard = []
            if loads or op.opcode is oc.PART or op.opcode.pure:
                inside.remove(op)
                moved.append(op)
                continue
        kept.append(op)
    loop.body[:], around[-1:-1] = kept, moved


def first_test(head: list[Statement], starts: dict[Var, Op]) -> list[Statement]:
    """A copy of a loop's opening statements as its first pass runs them, if they only test."""
    *steps, test = head
    if not isinstance(test, If) or not only_leaves(test):
        return []
    firsts: dict[Statement, Op] = {}
    for op in steps:
        if not isinstance(op, Op) or not (op.opcode.pure or op.opcode is oc.GET):
            return []
        if op.opcode is oc.GET:
            firsts[op] = starts[op.variable]
    return copied([each for each in head if each not in firsts], firsts)


def _keep_apart(
    load: Op, stores: Mapping[Region | None, list[Op]], overlaps: Overlaps, needs: set[Apart]
) -> bool:
    """Whether none of those writes can reach it, once `needs` has gained what that takes."""
    region = load.known_region
    if region is None or None in stores:
        return False
    own = stores.get(region, [])
    if len(own) > _MOST_COMPARED or not all(overlaps.lie_apart(load, op) for op in own):
        return False
    others = filter(None, stores.keys() - {region})
    buffers = (each for each in others if is_argument(each) and is_argument(region))
    needs.update(Apart(each, region, or_same=False) for each in buffers)
    return True


def _has_barrier(loop: Loop) -> bool:
    return any(op.opcode.synchronises for op in operations(loop.body))


def _gains_registers(loop: Loop) -> bool:
    if _has_barrier(loop):
        return False
    if loop.unroll is not None:
        return True
    from_data = set[Op]()  # an index of that kind stays unknown, as a histogram's does
    for op in operations(loop.body):
        accesses = op.opcode in (oc.LOAD, oc.STORE)
        if accesses and op.access.space == "private":
            if op.args[1] not in from_data:
                return True
        elif (accesses and op.access.space != "constant") or not from_data.isdisjoint(op.args):
            from_data.add(op)
    return False


def _runs_stages(loop: Loop, counted: Counted) -> bool:
    """Whether its counter splits an index, as in `id & (span - 1)`, which is slow unless known."""
    ops, counters, known = operations(loop.body), set(counted.ranges), set[Op]()
    indices = address_inputs(ops)
    for op in ops:
        if op.opcode is oc.GET and op.variable in counters:
            known.add(op)
        elif op.opcode is oc.SET and op.args[0] in known and isinstance(op.variable.owner, Loop):
            counters.add(op.variable)  # that of an inner loop, as in a bitonic sort
        elif op.opcode.pure and not known.isdisjoint(op.args):
            if all(arg in known or arg.opcode is oc.CONST for arg in op.args):
                known.add(op)
            elif op in indices and _splits_by(op, known):
                return True
    return False


def _splits_by(op: Op, values: set[Op]) -> bool:
    is_binary = len(op.args) == 2
    return is_binary and is_doubtful(op, 0) and (op.opcode.commutative or op.args[1] in values)


def has_idle_phi(function: Function) -> bool:
    """Whether a loop has a phi that it never changes, or does not repeat at all."""
    sets: Counter[Var] = Counter()
    for statement in walk(function.body):
        if isinstance(statement, Op):
            if statement.opcode is oc.SET and isinstance(statement.variable.owner, Loop):
                sets[statement.variable] += 1
        elif (
            isinstance(statement, Loop) and statement.body and isinstance(statement.body[-1], Jump)
        ):
            return True
    return 1 in sets.values()
