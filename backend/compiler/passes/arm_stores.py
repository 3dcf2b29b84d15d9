"""Makes one store of those that end the arms of a `switch`, as `registers[to] = ...` does.

A gang runs every arm that one of its items takes, and a store at each item's own index of a private
array costs more than most arms' other work. An arm then only notes the index and the value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ..analysis.gang import DIVERGENT
from ..analysis.shapes import Shapes
from ..ir import (
    I1,
    I32,
    I64,
    VOID,
    Block,
    Function,
    If,
    Jump,
    Op,
    Statement,
    Var,
    all_bodies,
    bodies,
    constant,
)
from ..ir import opcodes as oc
from .editing import Changes, apply_changes, emit

_FEWEST_ARMS = 3
_NOWHERE = -1


def join_arm_stores(function: Function, shapes: Shapes) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    changes: Changes = {}
    for body in all_bodies(function.body):  # outermost first
        for each in body:
            if isinstance(each, (Block, If)) and shapes.levels[each] == DIVERGENT:
                alike: defaultdict[Hashable, list[Op]] = defaultdict(list)
                for store in _last_stores(each):
                    if store not in changes and shapes[store.args[1]].level == DIVERGENT:
                        kind = store.known_region, store.access.type, store.access.width
                        alike[kind].append(store)
                stores = max(alike.values(), key=len, default=[])
                if len(stores) >= _FEWEST_ARMS:
                    _join(each, stores, shapes, changes)
    for body in all_bodies(function.body):
        apply_changes(body, changes)
    return bool(changes)


def _last_stores(construct: Block | If) -> Iterator[Op]:
    """Of private arrays, if nothing else that touches memory comes before the construct's end."""
    pending = [(body, True) for body in bodies(construct)]
    for body, ends_it in pending:  # the list grows
        for each in reversed(body):
            if isinstance(each, Jump):
                ends_it = each.target is construct
            elif isinstance(each, If):
                pending += [(arm, ends_it) for arm in bodies(each)]
                ends_it = False
            elif not isinstance(each, Op):
                ends_it = False
            elif not (each.opcode.pure or each.opcode in (oc.GET, oc.SET)):
                region = each.known_region if each.opcode is oc.STORE else None
                if ends_it and region and region.space == "private" and not each.access.volatile:
                    yield each
                ends_it = False


def _join(construct: Statement, stores: list[Op], shapes: Shapes, changes: Changes) -> None:
    model = stores[0]
    last = model.args[0].region.size - model.access.size
    variables = [Var(I32), *(Var(model.access.type) for _ in model.args[2:])]

    def note(*values: Op) -> list[Statement]:
        return [Op(oc.SET, VOID, (v,), to) for to, v in zip(variables, values, strict=True)]

    for store in stores:
        offset, steps = store.args[1], list[Statement]()
        noted = note(emit(steps, oc.TRUNC, I32, offset), *store.args[2:])
        low, high = shapes.ranges[offset]
        if low < 0 or high > last:  # a fault must name its own arm
            fits = emit(steps, oc.ULT, I1, offset, constant(I64, max(last + 1, 0)))
            noted = [If(fits, noted, [Op(oc.STORE, VOID, store.args, store.access)])]
        changes[store] = steps + noted
    after, arm = list[Statement](), list[Statement]()
    place, *values = (emit(after, oc.GET, each.type, attribute=each) for each in variables)
    is_noted = emit(after, oc.NE, I1, place, constant(I32, _NOWHERE))
    offset, alignment = emit(arm, oc.ZEXT, I64, place), min(op.access.alignment for op in stores)
    access = model.access._replace(proved=True, alignment=alignment)
    emit(arm, oc.STORE, VOID, model.args[0], offset, *values, attribute=access)
    unset = note(constant(I32, _NOWHERE), *(constant(each.type, 0) for each in values))
    changes[construct] = [*unset, construct, *after, If(is_noted, arm, [])]
