"""Chooses the gang that a kernel requires, or else one for its first code."""

from __future__ import annotations

from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..analysis.addresses import is_item_id, is_long_vector, is_packed_vector, private_memory
from ..analysis.calls import all_operations
from ..analysis.gang import Gang
from ..analysis.inventory import Inventory
from ..analysis.loops import counted_loops
from ..analysis.versions import Triple, Version, has_barriers
from ..ir import Function, Loop, Op, constructs, operations
from ..ir import opcodes as oc
from .axes import NARROWEST_VECTOR
from .llvm import Target
from .profile import Profile, profile
from .text import Module

WARP = 32
"""The items that move together on the GPUs that lockstep code was written for."""
_NARROWEST_WARP_ROW = 8
"""Taken for a group of unknown size; narrower ones are rare."""
_WIDE_SQUARE = 16
_MAX_GANG_PRIVATE_MEMORY = 1 << 20
"""More would leave the cache, and take too much memory on many threads."""
_FEWEST_PAIRED, _MOST_PAIRED = 60, 250
"""Operations in first code of two parts, which takes an eighth longer to make and a third less to
run. With fewer and no loop, a kernel waits only for memory."""
_MOST_QUADRUPLED = 110
"""Operations in first code of four parts. A short loop mostly works out and checks addresses."""
_MOST_EXAMINED = 1500
"""Operations. A longer kernel seldom just walks lists, and profiling it would delay its build."""
_MOSTLY_SCATTERED = 0.15
"""The share of scattered accesses from which scalar code is tried first."""
_MOSTLY_LONG_VECTORS = 0.2
"""The same for accesses of long vectors, which would all have to be transposed."""
_MOSTLY_GATHERED_BYTES = 0.1
"""The same for gathered vectors of bytes or shorts, which take more operations to unpack."""


def _of_width(width: int, target: Target) -> Gang:
    lanes = min(width, target.lanes)
    return Gang(lanes, width // lanes)


def required_gang(
    function: Function,
    inventory: Inventory,
    target: Target,
    lanes: int | None,
    local_size: Triple | None,
) -> Gang | None:
    """The gang that the user, or the kernel's correctness or size, leaves no choice of."""
    gang = _gang_for_items(function, inventory, target, lanes, local_size)
    if not any(op.opcode.collective for op in operations(function.body)):
        return gang
    # A row holds whole sub-groups, or the whole of the group's own row.
    row = 1 << (local_size[0] - 1).bit_length() if local_size else WARP
    width = max(NARROWEST_VECTOR, min(inventory.sub_group_limit, row), gang.width if gang else 0)
    return replace(_of_width(width, target), rows=gang.rows if gang else 1)


def _gang_for_items(
    function: Function,
    inventory: Inventory,
    target: Target,
    lanes: int | None,
    local_size: Triple | None,
) -> Gang | None:
    if lanes is not None:
        return _of_width(lanes, target)
    if inventory.lockstep:
        # A warp takes in several rows of a narrow group.
        row = local_size[0] if local_size else _NARROWEST_WARP_ROW
        queries = {op.query for op in all_operations(function) if op.opcode is oc.WORK_ITEM}
        rows = -(-WARP // row) if queries & {("local_id", 1), ("global_id", 1)} else 1
        width = (
            max(NARROWEST_VECTOR, 1 << (row - 1).bit_length()) if local_size and rows > 1 else WARP
        )
        return replace(_of_width(width, target), rows=rows)
    is_large = private_memory(function) * target.lanes > _MAX_GANG_PRIVATE_MEMORY
    return Gang(1) if is_large else None


def walks_lists(found: Profile) -> bool:
    """Ragged ones, along which most lanes would wait or gather."""
    return bool(found.divergent_loops) and found.scattered > _MOSTLY_SCATTERED * found.work


def suits_scalar_code(function: Function, found: Profile) -> bool:
    has_own_lanes = found.long_vectors > _MOSTLY_LONG_VECTORS * found.work
    has_own_lanes |= found.scattered_packed > _MOSTLY_GATHERED_BYTES * found.work
    return (has_own_lanes or walks_lists(found)) and not has_barriers(function)


def choose_quick(
    function: Function, module: Module, inventory: Inventory, local_size: Triple | None
) -> Version:
    """One to four registers wide, or else one item. Many kernels are not worth a closer look."""
    allows, lanes, ops = module.settings.allows, module.target.lanes, operations(function.body)
    loops = [each for each in constructs(function.body) if isinstance(each, Loop)]
    if allows(Optimisation.SCALAR_LISTS) and _works_alone(ops, local_size):
        return Version(function, Gang(1), local_size)
    may_be_scalar = allows(Optimisation.SCALAR_LISTS) and _may_suit_scalar_code(
        function, ops, loops
    )
    may_pair = allows(Optimisation.PAIRS)
    may_pair = may_pair and _likely_row(ops, inventory, local_size) % (2 * lanes) == 0
    repeats = bool(loops) or any(op.opcode.synchronises for op in ops)
    may_pair = may_pair and _is_one_short_chain(ops, has_loop=repeats)
    may_pair = may_pair and 4 * lanes * private_memory(function) <= _MAX_GANG_PRIVATE_MEMORY
    is_tight_loop = bool(loops) and inventory.tileable and len(ops) <= _MOST_QUADRUPLED
    gang = Gang(lanes, (4 if is_tight_loop else 2) if may_pair else 1)
    version = Version(function, gang, local_size)
    if not (may_be_scalar or may_pair):
        return version
    found = profile(version, module, False)
    if may_be_scalar and suits_scalar_code(function, found):
        return replace(version, gang=Gang(1))
    narrow, pair = (replace(version, gang=Gang(lanes, columns)) for columns in (1, 2))
    gathers_badly = not repeats or any(op.opcode is oc.ATOMIC for op in ops)
    if not may_pair or found.doubts or (found.scattered and gathers_badly):
        return narrow
    if is_tight_loop and (found.scattered or found.divergent_loops):
        version = pair
        found = profile(pair, module, False) if found.scattered else found
    # An index such as `i % 8` steps evenly only within one vector.
    gathers_more = found.scattered and found.scattered > profile(narrow, module, False).scattered
    return narrow if gathers_more else version


def _likely_row(ops: list[Op], inventory: Inventory, local_size: Triple | None) -> int:
    """A number that probably divides the length of a group's rows."""
    if local_size:
        return local_size[0]
    queries = (op.query for op in ops if op.opcode is oc.WORK_ITEM)
    if inventory.tileable or not any(dimension for _, dimension in queries):
        return WARP
    # A group of two dimensions is mostly a square, with an element of a local array for each item.
    arrays = (each for each in inventory.regions if each.space == "local")
    is_large = any(each.size >= _WIDE_SQUARE**2 * each.element_size for each in arrays)
    return _WIDE_SQUARE if is_large else _NARROWEST_WARP_ROW


def _works_alone(ops: list[Op], local_size: Triple | None) -> bool:
    """A kernel that asks only for its group's id is written for groups of one item.

    A call or an atomic counter could tell items apart too. Lanes lie along the first dimension,
    so the others do not matter.
    """
    if local_size:
        return local_size[0] == 1
    return not any(is_item_id(op) or op.opcode.calls or op.opcode is oc.ATOMIC for op in ops)


def _may_suit_scalar_code(function: Function, ops: list[Op], loops: list[Loop]) -> bool:
    """At a glance, without a profile."""
    if len(ops) > _MOST_EXAMINED or any(op.opcode.synchronises for op in ops):
        return False
    loads = any(op.opcode is oc.LOAD for loop in loops for op in operations(loop.body))
    if loads and len(counted_loops(function)) < len(loops):
        return True
    return any(is_long_vector(op) or is_packed_vector(op) for op in ops)


def _is_one_short_chain(ops: list[Op], *, has_loop: bool) -> bool:
    """The elements of a `float4` are four chains already."""
    has_vectors = any(op.opcode.accesses and op.access.width > 2 for op in ops)
    return len(ops) <= _MOST_PAIRED and (has_loop or len(ops) >= _FEWEST_PAIRED) and not has_vectors
