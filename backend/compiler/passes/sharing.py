"""Picks the pure functions that are called from too many places to inline, or too seldom."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ..analysis.addresses import escaping_regions
from ..analysis.inventory import Inventory, uses_of
from ..analysis.loops import counted_loops
from ..analysis.ranges import Ranges
from ..ir import CompileError, Function, Op, operations
from ..ir import opcodes as oc

_SHARED_SIZES = range(30, 10_000)
"""A smaller function costs no more to inline than to call; a larger one is seldom pure."""
_SHUFFLES = frozenset(("shuffle", "shuffle2", "__jocl_lane"))

Shared = dict[Function, Function]
Simplify = Callable[[Function, Shared], Function]


def shared_functions(
    entry: Function,
    inventory: Inventory,
    allowance: float,
    simplify: Simplify,
    *,
    sanitize: bool,
    inlines_shuffles: bool,
) -> Shared:
    """Each with its optimised form. Inlined copies, beyond the first, may fill `allowance`."""
    copies: Counter[Function] = Counter({entry: 1})
    for function, callees in reversed(inventory.callees.items()):
        for callee, count in callees.items():
            copies[callee] = min(copies[callee] + copies[function] * count, _SHARED_SIZES.stop)
    shared: Shared = {}
    impure: set[Function] = set()
    sizes: dict[Function, int] = {}
    for function, callees in inventory.callees.items():
        size = inventory.sizes[function] + sum(sizes[f] * count for f, count in callees.items())
        if uses_of(function).is_impure or not impure.isdisjoint(callees):
            impure.add(function)
        elif sanitize and (function.site or len(function.results) != 1):
            pass  # the taint of a shared function's result is that of all its arguments
        elif inlines_shuffles and function.site is None and function.name in _SHUFFLES:
            pass  # most fold away, though that takes long
        elif _cost(function, size, copies[function]) > allowance:
            alone = _pure_form(function, shared, simplify)
            if alone is not None:
                shared[function], size = alone, len(function.parameters) + 1
        sizes[function] = min(size, _SHARED_SIZES.stop)
    return shared


def _cost(function: Function, size: int, copies: int) -> int:
    """Even one copy of a cold function is too dear, as it would pass for the kernel's real work."""
    if function.is_cold and size < _SHARED_SIZES.stop:
        return _SHARED_SIZES.stop
    return size * (copies - 1) if size in _SHARED_SIZES else 0


def _pure_form(function: Function, shared: Shared, simplify: Simplify) -> Function | None:
    """The function optimised by itself, if all that it reads is its arguments and constants."""
    try:
        alone = simplify(function, shared)
    except CompileError:  # it is too deep, or asks about an image that only its caller knows
        return None
    ops, ranges = operations(alone.body), Ranges(alone, counted_loops(alone), {})
    for op in ops:
        if op.opcode.effect or op.opcode is oc.WORK_ITEM:
            return None
        if op.opcode is oc.LOAD and not _reads_constant(op, ranges):
            return None
    return alone if alone.results and not escaping_regions(ops) else None


def _reads_constant(load: Op, ranges: Ranges) -> bool:
    """And cannot fault, for a shared function does not know which work-item to blame."""
    region, (low, high) = load.args[0], ranges[load.args[1]]
    if region.opcode is not oc.REGION or region.region.data is None:
        return False
    end = high + load.access.size
    return load.site is None or (low >= 0 and end <= region.region.size)
