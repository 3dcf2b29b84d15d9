"""Finds the buffers that a kernel only counts into, as a histogram does.

Nothing in the launch can tell when such additions arrive. So each thread may count in a copy of its
own, with no lock, and add that to the buffer afterwards (`runtime/native/tallies.py`).
"""

from __future__ import annotations

from ..abi import MAX_TALLIED_PARAMETER
from ..ir import FLOATS, Function, Loop, Op, Region, walk
from ..ir import opcodes as oc
from .addresses import escaping_regions, is_argument
from .calls import reachable


def may_tally(atomic: Op) -> bool:
    """If its result is unused. Sums of floats depend on their order, and are left alone."""
    region, access = atomic.known_region, atomic.access
    return (
        access.operation in ("add", "sub")
        and access.type not in FLOATS
        and region is not None
        and is_argument(region)
        and (region.parameter or 0) <= MAX_TALLIED_PARAMETER
    )


def tallied_parameters(function: Function) -> tuple[tuple[int, int], ...]:
    """The index of each, and the bytes of its counters."""
    functions = reachable(function)
    ops = [op for each in functions.values() for op in each]
    if not any(op.opcode is oc.ATOMIC and may_tally(op) for op in ops):
        return ()
    used = {arg for op in ops for arg in op.args}
    sizes: dict[Region | None, set[int]] = {region: {0} for region in escaping_regions(ops)}
    watches = False
    for op in ops:
        if op.opcode.accesses and op.access.space not in ("private", "local"):
            counts = op.opcode is oc.ATOMIC and op not in used and may_tally(op)
            sizes.setdefault(op.known_region, set()).add(op.access.size if counts else 0)
            watches |= op in used if op.opcode is oc.ATOMIC else _is_volatile_read(op)
    # It could be waiting for the host, or another queue, to answer what it has counted.
    may_wait = watches and any(isinstance(it, Loop) for each in functions for it in walk(each.body))
    if may_wait or None in sizes:
        return ()
    return tuple(
        (region.parameter, max(found))
        for region, found in sizes.items()
        if region and region.parameter is not None and len(found) == 1 and 0 not in found
    )


def _is_volatile_read(access: Op) -> bool:
    return access.opcode is oc.LOAD and access.access.volatile
