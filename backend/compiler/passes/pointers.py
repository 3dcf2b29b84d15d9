"""Finds the region of a pointer that has been kept in a struct, or passed by its address.

Such a pointer is packed into one integer. Once that is a variable in a loop, nothing says any more
where it points, and every access through it would have to look up its bounds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ..ir import I32, I64, Function, Op, Statement, Var, all_bodies, operations
from ..ir import opcodes as oc

_Choice = Var | Op
"""A phi, or a `select`."""
_UNKNOWN = Op(oc.CONST, I64, (), 0)
"""Stands for the region of a value that may point into several, or is no pointer."""


def unpack_pointers(function: Function) -> bool:
    """Lets choices among pointers into one region choose among offsets. Returns whether any do."""
    ops = operations(function.body)
    if not any(op.opcode is oc.PACK_POINTER for op in ops):
        return False
    regions = _trace(ops, I64, _packed_source)
    for body in all_bodies(function.body) if regions else ():
        body[:] = [new for statement in body for new in _rewrite(statement, regions)]
    return bool(regions)


def settle_regions(function: Function) -> bool:
    """Replaces each choice whose options are all one region. Returns whether there were any.

    After `if (++p == end) p = first;` a loop chooses between that region and its own last choice.
    """
    ops = operations(function.body)
    if all(op.args[0].opcode not in (oc.GET, oc.SELECT) for op in ops if op.opcode.accesses):
        return False
    regions = _trace(ops, I32, _named_source)
    settled = {op: regions[each] for op in ops if (each := _choice_of(op, I32)) in regions}
    for op in ops:
        op.args = tuple(settled.get(arg, arg) for arg in op.args)
    return bool(settled)


def _choice_of(op: Op, type: str = I64) -> _Choice | None:
    """That which the operation reads, sets or is."""
    if op.opcode in (oc.GET, oc.SET):
        return op.variable if op.variable.type == type and op.variable.owner else None
    return op if op.opcode is oc.SELECT and op.type == type else None


def _options(op: Op) -> tuple[Op, ...]:
    return op.args[1:] if op.opcode is oc.SELECT else op.args


def _named_source(number: Op) -> _Choice:
    return number if number.opcode is oc.REGION else _choice_of(number, I32) or _UNKNOWN


def _packed_source(value: Op) -> _Choice:
    """The region that it was packed with, or the choice whose region it has."""
    while value.opcode is oc.PACK_POINTER:
        region = value.args[0]
        if region.opcode is not oc.POINTER_REGION:
            return region if region.opcode is oc.REGION else _UNKNOWN
        value = region.args[0]
    return _choice_of(value) or _UNKNOWN


def _trace(ops: list[Op], type: str, source: Callable[[Op], _Choice]) -> dict[_Choice, Op]:
    takers: defaultdict[_Choice, list[_Choice]] = defaultdict(list)
    for op in ops:
        if choice := _choice_of(op, type):
            for option in _options(op):
                takers[source(option)].append(choice)
    return _spread(takers)


def _spread(takers: dict[_Choice, list[_Choice]]) -> dict[_Choice, Op]:
    """Each choice's region, if it has only one. It flows from its source, and so through loops."""
    pending = [
        (taker, source)
        for source, its_takers in takers.items()
        if isinstance(source, Op) and source.opcode is not oc.SELECT
        for taker in its_takers
    ]
    regions: dict[_Choice, Op] = {}
    for choice, region in pending:  # the list grows
        known = regions.get(choice)
        if known is not region and known is not _UNKNOWN:
            regions[choice] = region if known is None else _UNKNOWN
            pending += [(taker, regions[choice]) for taker in takers.get(choice, ())]
    return {choice: region for choice, region in regions.items() if region is not _UNKNOWN}


def _rewrite(op: Statement, regions: dict[_Choice, Op]) -> list[Statement]:
    if not isinstance(op, Op) or (choice := _choice_of(op)) is None or choice not in regions:
        return [op]
    offsets = [Op(oc.POINTER_OFFSET, I64, (option,)) for option in _options(op)]
    args = *op.args[: len(op.args) - len(offsets)], *offsets
    if op.opcode is oc.SET:
        op.args = args
        return [*offsets, op]
    chosen = Op(op.opcode, I64, args, op.attribute)
    op.opcode, op.args, op.attribute = oc.PACK_POINTER, (regions[choice], chosen), None
    return [*offsets, chosen, op]
