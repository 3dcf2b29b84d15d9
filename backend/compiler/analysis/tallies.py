"""Finds the buffers that a kernel only counts into, as a histogram or a depth buffer does.

Nothing in the launch can tell when such updates arrive. So each thread may count in a copy of its
own, with no lock, and merge that into the buffer afterwards (`runtime/native/tallies.py`). Sums
of floats can be put off too (`codegen/memory/journal.py`).
"""

from __future__ import annotations

from collections.abc import Iterable

from ..abi import MAX_TALLIED_PARAMETER, TALLY_OPERATIONS
from ..ir import BITS, F32, F64, Function, Op, Region
from ..ir import opcodes as oc
from .addresses import escaping_regions, is_argument
from .calls import all_operations

_FENCES = oc.FENCE, oc.ORDER, oc.RELEASE


def _operation(atomic: Op) -> tuple[str, int]:
    name = atomic.access.operation
    return {"sub": "add", "fsub": "fadd"}.get(name, name), atomic.access.size


def _is_on_argument(atomic: Op) -> bool:
    region = atomic.known_region
    return bool(region and is_argument(region) and (region.parameter or 0) <= MAX_TALLIED_PARAMETER)


def may_tally(atomic: Op) -> bool:
    """If its result is unused. Sums of floats depend on their order, and so get no copy."""
    return _operation(atomic) in TALLY_OPERATIONS and _is_on_argument(atomic)


def _only_updated(function: Function) -> dict[int, tuple[str, int]]:
    """The parameters that get atomics of one kind, whose results are unused, and nothing else."""
    ops = all_operations(function)
    if not any(op.opcode is oc.ATOMIC and _is_on_argument(op) for op in ops):
        return {}
    if any(op.opcode in _FENCES for op in ops):  # it may be telling another queue of its counts
        return {}
    used = {arg for op in ops for arg in op.args}
    operations: dict[Region, set[tuple[str, int]]] = {}
    seen: set[Region | None] = {*escaping_regions(ops)}
    for op in ops:
        if op.opcode.accesses and op.access.space not in ("private", "local"):
            if op.opcode is oc.ATOMIC and op not in used and _is_on_argument(op):
                operations.setdefault(op.args[0].region, set()).add(_operation(op))
            else:
                seen.add(op.known_region)
    if None in seen:
        return {}
    return {
        region.parameter: min(found)
        for region, found in operations.items()
        if region.parameter is not None and region not in seen and len(found) == 1
    }


def tallied_parameters(function: Function) -> tuple[tuple[int, int], ...]:
    """The index of each, and that of its operation in `TALLY_OPERATIONS`."""
    return tuple(
        (parameter, TALLY_OPERATIONS.index(operation))
        for parameter, operation in _only_updated(function).items()
        if operation in TALLY_OPERATIONS
    )


def journaled_parameters(forms: Iterable[Function]) -> tuple[tuple[int, ...], str]:
    """Those to which every form of a kernel only adds floats, and the one type of those floats."""
    first, *others = (_only_updated(form).items() for form in forms)
    common = set(first).intersection(*others)
    for type in F32, F64:
        sums = "fadd", BITS[type] // 8
        if found := sorted(parameter for parameter, operation in common if operation == sums):
            return tuple(found), type
    return (), ""
