"""Makes a kernel whose groups have one item each blind to them, so that several share a gang.

Such an item has nobody to wait for, its group's id follows from its own, and local memory is its
alone.
"""

from __future__ import annotations

from collections.abc import Mapping

from ...quick_dataclasses import replace
from ..analysis.inventory import Inventory
from ..ir import I64, Function, Op, Query, Region, all_bodies, operations
from ..ir import opcodes as oc

_MOST_LOCAL_BYTES = 32 << 10
"""Every item of a gang gets a copy."""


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


def ungroup(function: Function, twins: Mapping[Region, Region]) -> None:
    """The local id and size must be constants already."""
    function.borrowed = tuple(twins.get(each, each) for each in function.borrowed)
    for body in all_bodies(function.body):
        body[:] = [op for op in body if not (isinstance(op, Op) and op.opcode is oc.BARRIER)]
    for op in operations(function.body):
        if op.opcode is oc.REGION:
            op.attribute = twins.get(op.region, op.region)
        elif op.opcode.accesses and op.access.space == "local":
            op.attribute = op.access._replace(space="private")
        elif op.opcode is oc.WORK_ITEM and op.query.name == "num_groups":
            op.attribute = op.query._replace(name="global_size")
        elif op.opcode is oc.WORK_ITEM and op.query.name == "group_id":
            queries = (Query(name, op.query.dimension) for name in ("global_id", "global_offset"))
            op.args = tuple(Op(oc.WORK_ITEM, I64, (), query) for query in queries)
            op.opcode, op.attribute = oc.SUB, None
            function.body[:0] = op.args
