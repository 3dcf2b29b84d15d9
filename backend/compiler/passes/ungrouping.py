"""Makes a kernel blind to its work-groups, so that a gang or a tile may span several.

An item that is alone in its group has nobody to wait for, and local memory is its own. Other
kernels ask for the group only to work out `get_group_id(0) * 16 + get_local_id(0)`.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import NamedTuple

from ...quick_dataclasses import replace
from ..analysis.calls import all_operations
from ..analysis.gang import Gang
from ..analysis.inventory import Inventory
from ..analysis.ranges import Ranges
from ..analysis.versions import Triple, Version
from ..ir import (
    BITS,
    I32,
    I64,
    Function,
    Op,
    Query,
    Region,
    Statement,
    all_bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import Changes, apply_changes, emit

_MOST_LOCAL_BYTES = 32 << 10
"""Every item of a gang gets a copy."""
_MOST_TERMS = 24
"""A sum is taken apart no further, so that a long one costs no quadratic time."""
_IDS = "group_id", "local_id"


class Ungrouping(NamedTuple):
    local_size: Triple
    twins: dict[Region, Region]
    """The private region that stands in for each local one."""


def private_twins(inventory: Inventory) -> dict[Region, Region] | None:
    """What stands in for each local variable, or None if the items must stay in their groups."""
    local = [each for each in inventory.regions if each.space == "local"]
    if inventory.watches or inventory.lockstep or inventory.has_generic or inventory.has_collective:
        return None
    if not all(each.is_in_scratch for each in local):
        return None
    if sum(each.size for each in local) > _MOST_LOCAL_BYTES:
        return None
    return {each: replace(each, space="private") for each in local}


def ungroup(function: Function, how: Ungrouping) -> None:
    """The local size must be a constant already. `expand` then restores SSA form."""
    twins, changes = how.twins, Changes()
    join_ids(function, how.local_size)
    function.borrowed = tuple(twins.get(each, each) for each in function.borrowed)
    for op in operations(function.body):
        if op.opcode is oc.BARRIER:
            changes[op] = []
        elif op.opcode is oc.REGION:
            op.attribute = twins.get(op.region, op.region)
        elif op.opcode.accesses and op.access.space == "local":
            op.attribute = op.access._replace(space="private")
        elif op.opcode is oc.WORK_ITEM and op.query.name in (*_IDS, "num_groups"):
            (name, dimension), steps = op.query, changes.setdefault(op, [])
            if name == "num_groups":
                whole = emit(steps, oc.WORK_ITEM, I64, attribute=Query("global_size", dimension))
            else:
                whole = _place_in_range(steps, dimension)
            op.opcode, op.attribute = oc.UREM if name == "local_id" else oc.UDIV, None
            op.args = whole, constant(I64, how.local_size[dimension])
            steps.append(op)
    for body in all_bodies(function.body):
        apply_changes(body, changes)


def uses_ids_apart(function: Function) -> bool:
    """Whether it still asks for a group's id or a local id."""
    return any(map(_is_id, all_operations(function)))


def _is_id(op: Op) -> bool:
    return op.opcode is oc.WORK_ITEM and op.query.name in _IDS


def _place_in_range(steps: list[Statement], dimension: int) -> Op:
    ask = partial(emit, steps, oc.WORK_ITEM, I64)
    id, offset = (ask(attribute=Query(name, dimension)) for name in ("global_id", "global_offset"))
    return emit(steps, oc.SUB, I64, id, offset)


def join_ids(function: Function, local_size: Triple) -> None:
    """Rewrites each sum that holds a group's start and the local id, in terms of the global id."""
    ranges, ops = Version(function, Gang(1), local_size).ranges(True), operations(function.body)
    ids = {op.query: op for op in ops if _is_id(op)}
    carriers, changes = set(ids.values()), Changes()
    for op in ops:
        if carriers.isdisjoint(op.args) or not _addends(op):
            continue
        carriers.add(op)
        terms, steps = _terms(op, carriers, ranges), list[Statement]()
        for dimension, size in enumerate(local_size):
            group, own = (ids.get(Query(name, dimension)) for name in _IDS)
            if group and own and terms[own] and terms[group] == size * terms[own]:
                terms[_place_in_range(steps, dimension)] = terms.pop(own)
                del terms[group]
        if not steps:
            continue
        total = constant(op.type, 0)
        for term, factor in terms.items():
            if term.type != op.type:
                term = emit(steps, oc.TRUNC if op.type == I32 else oc.SEXT, op.type, term)
            scaled = emit(steps, oc.MUL, op.type, term, constant(op.type, factor))
            total = emit(steps, oc.ADD, op.type, total, scaled)
            if not carriers.isdisjoint((term, *term.args)):
                carriers.update((term, scaled))
            if not carriers.isdisjoint(total.args):
                carriers.add(total)
        op.args, op.opcode, changes[op] = (total, constant(op.type, 0)), oc.ADD, [*steps, op]
    for body in all_bodies(function.body):
        apply_changes(body, changes)


def _addends(op: Op) -> list[tuple[Op, int]]:
    """The operands, each with its factor, if the operation is a sum of their multiples."""
    if not op.args or {op.type, op.args[0].type} - {I32, I64}:
        return []
    if op.opcode in (oc.ADD, oc.SUB):
        return [(op.args[0], 1), (op.args[1], 1 if op.opcode is oc.ADD else -1)]
    if op.opcode is oc.MUL and (factor := signed_constant(op.args[1])) is not None:
        return [(op.args[0], factor)]
    return [(op.args[0], 1)] if op.opcode in (oc.TRUNC, *oc.WIDENING) else []


def _terms(total: Op, carriers: set[Op], ranges: Ranges) -> Counter[Op]:
    """Only the `carriers`, which hold an id, are taken apart. An int among longs is signed."""
    terms, pending = Counter[Op](), [(total, 1)]
    for op, factor in pending:  # the list grows
        may_wrap = BITS[op.type] < BITS[total.type] and not ranges.is_exact(op)
        is_large = total.type == I64 and ranges.is_large_uint(op)
        opens = op in carriers and len(pending) < _MOST_TERMS and not (may_wrap or is_large)
        if opens and (addends := _addends(op)):
            pending += [(each, factor * times) for each, times in addends]
        else:
            terms[op] += factor
    return terms
