"""Lets a gang's items share the counter of a loop such as `for (j = i + 1; j < n; j++)`.

The counter starts at the gang's least start, and each item sits out the passes before its own. That
takes no more passes than the slowest item did, and makes `a[j]` one load for the whole gang.
"""

from __future__ import annotations

from collections.abc import Callable

from ..analysis.gang import DIVERGENT, GROUP_UNIFORM
from ..analysis.loops import Counting, counting
from ..analysis.shapes import Shapes
from ..ir import I1, VOID, Function, If, Jump, Loop, Op, Statement, all_bodies, constant, walk
from ..ir import opcodes as oc


def align_loops(function: Function, shapes: Callable[[], Shapes]) -> bool:
    """Returns whether it changed a loop; `expand` then restores SSA. `shapes` is a wide gang's."""
    chosen = []
    for body in all_bodies(function.body):
        if body and isinstance(loop := body[-1], Loop) and (found := counting(loop, body)):
            start = found.starts[found.counter.variable]
            if (
                start.opcode is not oc.CONST
                and _runs_to_its_bound(loop, found)
                and shapes()[start].level == DIVERGENT
                and shapes()[found.bound].level == GROUP_UNIFORM
            ):
                chosen.append((body, loop, found))
    for body, loop, found in chosen:
        _align(body, loop, found)
    return bool(chosen)


def _runs_to_its_bound(loop: Loop, found: Counting) -> bool:
    """Whether it has no other exit, barrier or collective, and its counter is unused after it."""
    place = loop.body.index(found.test)
    rest = list(walk(loop.body[place + 1 :]))
    inside = set(rest)
    for each in rest:
        if isinstance(each, Jump) and each.target not in inside:
            return False
        if isinstance(each, Op) and (each.opcode.synchronises or each.opcode.collective):
            return False
    counted = {found.counter}
    for op in loop.body[:place]:
        if isinstance(op, Op) and not counted.isdisjoint(op.args):
            counted.add(op)
    exit_is_flat = all(isinstance(each, Op | Jump) for each in found.test.then)
    last_steps = (op for op in found.test.then if isinstance(op, Op))
    uses_counter = any(not counted.isdisjoint(op.args) for op in last_steps)
    return exit_is_flat and not (uses_counter or found.test.otherwise)


def _align(around: list[Statement], loop: Loop, found: Counting) -> None:
    counter, variable = found.counter, found.counter.variable
    start, comparison = found.starts[variable], found.test.condition.opcode
    least = Op(oc.LEAST, start.type, (start,), "smin" if comparison.signed else "umin")
    around[-1:-1] = least, Op(oc.SET, VOID, (least,), variable)
    place = loop.body.index(found.test) + 1
    has_begun = Op(comparison, I1, (start, counter))
    following = Op(oc.ADD, counter.type, (counter, constant(counter.type, 1)))
    work = If(has_begun, loop.body[place:], [], loop.site)
    loop.body[place:] = has_begun, work, following, Op(oc.SET, VOID, (following,), variable)
    for phi in found.starts:
        phi.owner = None
