"""Unrolls by four the loops in which each item walks along a row of its own.

Neighbouring items then read far apart, which takes a gather a step. Four steps together can be
merged into one short vector for each item, and so can their writes.
"""

from __future__ import annotations

from ..analysis.addresses import is_item_id, linear_form
from ..analysis.loops import Counting, closing, counting
from ..ir import (
    I1,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Op,
    Statement,
    all_bodies,
    constant,
    walk,
)
from ..ir import opcodes as oc

_STEPS = 4
"""Four scalars a lane are what a transposing load takes."""
_MAX_BODY = 60
"""In a longer loop the gathers are a small part."""


def strip_row_walks(function: Function) -> bool:
    """Returns whether any loop was; `expand` then restores SSA form."""
    per_item: set[Op] = set()
    for op in walk(function.body):
        if isinstance(op, Op) and (is_item_id(op) or not per_item.isdisjoint(op.args)):
            per_item.add(op)
    changed = False
    for body in all_bodies(function.body):
        if (
            body
            and isinstance(loop := body[-1], Loop)
            and (strips := _strips(loop, body, per_item))
        ):
            body.insert(-1, strips)
            changed = True
    return changed


def _strips(loop: Loop, around: list[Statement], per_item: set[Op]) -> Block | None:
    """A loop that takes whole strips, to go before `loop`, which is left with the remainder."""
    found = counting(loop, around) or _counting_down(loop, around)
    if found is None:
        return None
    test, counter, bound, starts, steps = found
    ops = [each for each in loop.body if isinstance(each, Op)]
    if (
        len(ops) + 1 != len(loop.body)
        or len(ops) > _MAX_BODY
        or any(op.opcode.effect and op.opcode is not oc.STORE for op in ops)
    ):
        return None
    if bound in per_item or starts[counter.variable] in per_item:
        return None
    if not any(_walks_row(op, counter, per_item) for op in ops):
        return None
    for variable in starts:
        variable.owner = None
    left = Op(oc.SUB, counter.type, (bound, counter)[:: steps[counter]])
    few = Op(oc.ULT, I1, (left, constant(counter.type, _STEPS)))
    done = Op(oc.OR, I1, (test.condition, few))
    strips = Block([])
    guard: list[Statement] = [
        counter,
        test.condition,
        left,
        few,
        done,
        If(done, [Jump(strips)], []),
    ]
    strips.body.append(Loop([*guard, *ops * _STEPS], loop.site))
    return strips


def _counting_down(loop: Loop, around: list[Statement]) -> Counting | None:
    """As in `for (j = n - 1; j >= 0; j--)`."""
    found = closing(loop, around, ())
    if found is None or found.test.condition.opcode not in oc.ORDERS:
        return None
    counter, bound = found.test.condition.args
    if found.steps.get(counter) != -1 or bound in loop.body:
        return None
    return Counting(found.test, counter, bound, found.starts, found.steps)


def _walks_row(op: Op, counter: Op, per_item: set[Op]) -> bool:
    """Through a buffer or a constant table."""
    if (
        op.opcode not in (oc.LOAD, oc.STORE)
        or op.args[1] not in per_item
        or (op.known_region or op.access).space in ("private", "local", "image")
    ):
        return False
    return bool(abs(linear_form(op.args[1])[0].get(counter, 0)) == op.access.size)
