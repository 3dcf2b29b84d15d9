"""Finds the buffers that a kernel only counts into, as a histogram or a depth buffer does.

Nothing in the launch can tell when such updates arrive. So each thread may count in a copy of its
own, with no lock, and merge that into the buffer afterwards (`runtime/native/tallies.py`).
"""

from __future__ import annotations

from ..abi import MAX_TALLIED_PARAMETER, TALLY_OPERATIONS
from ..ir import Function, Op, Region
from ..ir import opcodes as oc
from .addresses import escaping_regions, is_argument
from .calls import all_operations

_FENCES = oc.FENCE, oc.ORDER, oc.RELEASE


def _operation(atomic: Op) -> tuple[str, int]:
    name = atomic.access.operation
    return "add" if name == "sub" else name, atomic.access.size


def may_tally(atomic: Op) -> bool:
    """If its result is unused. Sums of floats depend on their order, and are left alone."""
    region = atomic.known_region
    return (
        _operation(atomic) in TALLY_OPERATIONS
        and region is not None
        and is_argument(region)
        and (region.parameter or 0) <= MAX_TALLIED_PARAMETER
    )


def tallied_parameters(function: Function) -> tuple[tuple[int, int], ...]:
    """The index of each, and that of its operation in `TALLY_OPERATIONS`."""
    ops = all_operations(function)
    if not any(op.opcode is oc.ATOMIC and may_tally(op) for op in ops):
        return ()
    if any(op.opcode in _FENCES for op in ops):  # it may be telling another queue of its counts
        return ()
    used = {arg for op in ops for arg in op.args}
    operations: dict[Region, set[tuple[str, int]]] = {}
    seen: set[Region | None] = {*escaping_regions(ops)}
    for op in ops:
        if op.opcode.accesses and op.access.space not in ("private", "local"):
            if op.opcode is oc.ATOMIC and op not in used and may_tally(op):
                operations.setdefault(op.args[0].region, set()).add(_operation(op))
            else:
                seen.add(op.known_region)
    if None in seen:
        return ()
    return tuple(
        (region.parameter, TALLY_OPERATIONS.index(min(found)))
        for region, found in operations.items()
        if region.parameter is not None and region not in seen and len(found) == 1
    )
