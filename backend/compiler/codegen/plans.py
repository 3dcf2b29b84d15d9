"""Chooses gangs: one that is quick to compile, and a few that may be fastest for a launch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..abi import Specialisation
from ..analysis.addresses import is_item_id, is_long_vector, is_packed_vector, private_memory
from ..analysis.calls import all_operations
from ..analysis.gang import Gang
from ..analysis.inventory import Inventory
from ..analysis.loops import counted_loops
from ..analysis.versions import Triple, Version, has_barriers
from ..ir import Function, Loop, Op, constructs, operations
from ..ir import opcodes as oc
from ..passes.screening import find_screened
from .axes import NARROWEST_VECTOR, Direction, choose_directions
from .llvm import Target
from .memory.tables import SHUFFLED_LANES
from .profile import Profile, profile
from .quads.finding import CHANNELS, WIDTH_MATTERS
from .stacks import choose_stack
from .text import Module

WARP = 32
"""The items that move together on the GPUs that lockstep code was written for."""
_NARROWEST_WARP_ROW = 8
"""Taken for a group of unknown size; narrower ones are rare."""
_WIDE_SQUARE = 16
_MAX_GANG_PRIVATE_MEMORY = 1 << 20
"""More would leave the cache, and take too much memory on many threads."""
_MAX_TUNED_OPERATIONS = 2600
"""A gang's parts times the kernel's size, which decides how long a tuned build takes."""
_FEWEST_PAIRED, _MOST_PAIRED = 60, 250
"""Operations in first code of two parts, which takes an eighth longer to make and a third less to
run. With fewer and no loop, a kernel waits only for memory."""
_MOST_QUADRUPLED = 110
"""Operations in first code of four parts. A short loop mostly works out and checks addresses."""
_MOST_EXAMINED = 1500
"""Operations. A longer kernel seldom just walks lists, and profiling it would delay its build."""
_MAX_ROW = 64
"""A row's mask is kept in one 64-bit word."""
_MAX_ROWS = 16
"""Each row has its own addresses, and there are only so many scalar registers."""
_MAX_SCATTERED_ROWS = 8
"""With more, the rows' cache lines evict each other."""
_UNSHARED_PARTS = 4
"""Enough to hide the latency of arithmetic. More pay only where rows share work."""
_OTHER_PARTS = {1: (2, 4), 2: (4, 1), 4: (2, 8, 1)}
"""What to try after the estimate. More parts spill registers, but may still hide more latency."""
_REGISTER_SHARE = 0.6
"""Of the vector registers, for values that a loop keeps. The rest hold temporaries."""
_WORTH_ROWS = 0.08
"""The share of the work that rows must have in common for a square tile to pay."""
_NOTABLY_DIVERGENT = 0.02
"""The share of divergent passes in the work from which scalar code is worth a try."""
_MOSTLY_SCATTERED = 0.15
"""The share of scattered accesses from which scalar code is tried first."""
_MOSTLY_LONG_VECTORS = 0.2
"""The same for accesses of long vectors, which would all have to be transposed."""
_MOSTLY_GATHERED_BYTES = 0.1
"""The same for gathered vectors of bytes or shorts, which take more operations to unpack."""
_MOSTLY_WAITING = 0.75
"""Cycles of waiting for each operation, from which overlapping the parts is worth spilling."""
_MOSTLY_PACKED = 0.25
"""The share of operations on packed quads from which few parts give enough to overlap."""
_MOSTLY_DOUBLES = 0.75
"""The share of 64-bit values in what a loop keeps, from which half the lanes are tried first."""
_LAST_IN_RACE = 3
_MOST_LANES = 32
"""A mask is built from a bit for each lane in one word."""
_OF_ANY_WIDTH = frozenset((oc.LOAD, oc.PART, oc.STORE, oc.GET, oc.SET, oc.ASSUME))


class Plan(NamedTuple):
    gang: Gang
    replays: bool
    in_order: bool = False
    screens: bool = False
    """Whether it leaves its loops to scalar code, as `passes.screening` arranges."""
    looks_ahead: bool = False
    looks_first: bool = True
    aligns: bool = False
    """Whether its items share the counters of loops, as `passes.aligning` arranges."""
    joins_words: bool = True
    """Whether a `uchar4` moves as a word, which keeps it from being a packed quad."""
    predicates: bool = False
    """Whether its scalar code runs both arms of short branches (`passes.predicating`)."""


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


def _walks_lists(found: Profile) -> bool:
    """Ragged ones, along which most lanes would wait or gather."""
    return bool(found.divergent_loops) and found.scattered > _MOSTLY_SCATTERED * found.work


def _suits_scalar_code(function: Function, found: Profile) -> bool:
    has_own_lanes = found.long_vectors > _MOSTLY_LONG_VECTORS * found.work
    has_own_lanes |= found.scattered_packed > _MOSTLY_GATHERED_BYTES * found.work
    return (has_own_lanes or _walks_lists(found)) and not has_barriers(function)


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
    if may_be_scalar and _suits_scalar_code(function, found):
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


def _power_of_two_below(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1


def tuned_gangs(
    function: Function, launch: Specialisation, module: Module, *, is_draft: bool, has_bytes: bool
) -> Iterator[Plan]:
    """The most promising first. `has_bytes` says that the source has vectors like `uchar16`."""
    best, rival = choose_directions(function, launch, module)
    along = partial(_plans_along, function, launch, module, is_draft=is_draft, has_bytes=has_bytes)
    plans = list(along(best))
    if rival and (wide := [plan for plan in along(rival) if plan.gang.lanes > 1]):
        plans.insert(_LAST_IN_RACE, wide[0])
    return iter(plans)


def _suits_more_lanes(version: Version, module: Module) -> bool:
    """Than a register has for words. The special ways to gather are made for one register."""
    opcodes = {op.opcode for op in operations(version.function.body)}
    if any(each in WIDTH_MATTERS or not each.pure for each in opcodes - _OF_ANY_WIDTH):
        return False
    found = profile(replace(version, fallback=version), module, tuned=True)
    return found.has_only_runs and not (found.divergent_loops or found.doubts)


def _plans_along(
    function: Function,
    launch: Specialisation,
    module: Module,
    direction: Direction,
    *,
    is_draft: bool,
    has_bytes: bool,
) -> Iterator[Plan]:
    extent, target = launch.local_size or launch.extent, module.target
    allows, (axes, found, _, rows_part_ways) = module.settings.allows, direction
    along, across = extent[axes[0]], extent[axes[1]] if allows(Optimisation.ROWS) else 1
    replays = allows(Optimisation.REPLAY) and not has_barriers(function)
    lanes = (
        min(target.lanes, max(NARROWEST_VECTOR, 1 << (along - 1).bit_length())) if along > 1 else 1
    )
    lanes = min(lanes, launch.largest_gang) if launch.largest_gang >= NARROWEST_VECTOR else 1
    if lanes == 1:
        yield Plan(Gang(1, axes=axes), replays, looks_ahead=True)
        return

    def fits(size: int) -> int:
        """Within a group, only gangs that divide it are full."""
        return size & -size if launch.local_size else _power_of_two_below(size)

    def shaped(parts: int) -> Gang:
        parts = min(parts, launch.largest_gang // lanes)
        most_columns = max(1, min(_MAX_ROW, fits(along)) // lanes)
        most_rows = min(fits(across), _MAX_ROWS)
        columns = min(parts, most_columns)
        if found.shared_by_rows > _WORTH_ROWS * found.work:
            rows = min(most_rows, _power_of_two_below((2 * parts) ** 0.5))
            columns = min(parts // rows, most_columns)
        elif found.divergent_loops:  # items in a compact patch tend to do alike
            columns = min(parts // min(parts, most_rows), most_columns)
        return Gang(lanes, columns, min(parts // columns, most_rows), axes)

    affordable = _power_of_two_below(_MAX_TUNED_OPERATIONS / found.size) if found.size else 1
    parts = _power_of_two_below(_REGISTER_SHARE * target.registers / found.live)
    is_split_draft = is_draft and has_barriers(function)
    if across == 1 or found.shared_by_rows <= _WORTH_ROWS * found.work:
        is_long = is_split_draft or not found.doubts.isdisjoint(oc.MASKING)
        parts = min(parts, _UNSHARED_PARTS // 2 if is_long else _UNSHARED_PARTS)
    elif is_split_draft:  # all the rows of a tile would take three times as long to compile
        parts = min(parts, _UNSHARED_PARTS)
    is_packed = found.packed > _MOSTLY_PACKED * found.work
    if is_packed:
        parts = min(parts, 1 if found.scattered else 2)
    if found.shuffles_tables:
        parts = max(parts, SHUFFLED_LANES // lanes)
    parts = min(parts, affordable)
    gangs = [shaped(each) for each in (parts, *_OTHER_PARTS.get(parts, (parts // 2, 1)))]
    waits = allows(Optimisation.IN_ORDER) and found.waiting > _MOSTLY_WAITING * found.work

    def plan(gang: Gang) -> Plan:
        return Plan(
            gang,
            replays and gang.lanes <= along,  # a gang that overhangs its row is always replayed
            in_order=waits and gang.parts > 1,
            looks_ahead=gang.size == 1 and bool(found.divergent_loops),
        )

    plans = [plan(gang) for gang in dict.fromkeys(gangs) if gang.parts <= 2 * affordable]
    if rows_part_ways:
        longest = min(_MAX_ROW, fits(along), launch.largest_gang)
        columns = min(2 * parts, affordable, longest // lanes)
        plans.insert(0, plan(Gang(lanes, max(1, columns), 1, axes)))
    rows = min(fits(across), affordable, launch.largest_gang // lanes, _MAX_SCATTERED_ROWS)
    if found.scattered and rows > 1:
        # What is scattered along a row often shares its cache lines with the next rows.
        plans.insert(1, plan(Gang(lanes, 1, rows, axes)))
    if found.live > _REGISTER_SHARE * target.registers and lanes > CHANNELS:
        # With half the lanes, quads and doubles still fill whole registers.
        if found.live_doubles > _MOSTLY_DOUBLES * found.live:
            plans.insert(0, plan(Gang(lanes // 2, axes=axes)))
        elif is_packed:
            plans.insert(1, plan(Gang(lanes // 2, axes=axes)))
    elif 2 * found.held_doubles > target.registers and lanes > CHANNELS:
        plans.insert(0, plan(Gang(lanes // 2, axes=axes)))
    # The extent is rounded down, and the rows that are left over are replayed.
    rows = fits(across) if launch.local_size else across // 2
    rows = min(rows, 2 * affordable, launch.largest_gang // lanes, _MAX_SCATTERED_ROWS)
    shares_much = found.shared_apart > _WORTH_ROWS * found.work and not found.long_vectors
    if shares_much and rows > 2 and allows(Optimisation.TALL_GANGS):
        has_doubles = found.shared_doubles > _MOSTLY_DOUBLES * found.shared_apart
        narrow = max(NARROWEST_VECTOR, lanes // 2) if has_doubles else lanes
        plans.insert(0, plan(Gang(narrow, 1, rows, axes)))
    more = Gang(min(fits(along), launch.largest_gang, _MOST_LANES, 4 * target.lanes), axes=axes)
    if replays and more.lanes > lanes and found.narrow > found.others:
        version = Version(function, more, launch.local_size)
        if allows(Optimisation.BYTE_LANES) and _suits_more_lanes(version, module):
            plans.insert(1, plan(more))
    if found.joined and allows(Optimisation.PACKED_TYPES):
        plans.insert(1, plan(shaped(min(parts, 2)))._replace(joins_words=False))
    is_divergent = found.divergent_loops > _NOTABLY_DIVERGENT * found.work
    scalar, prefers_scalar = Gang(1, axes=axes), _suits_scalar_code(function, found)
    is_wide = found.wide or has_bytes
    if prefers_scalar or is_wide or found.scattered or is_divergent or lanes > along:
        plans.insert(0 if prefers_scalar else 1 if is_wide else 2, plan(scalar))
    if replays and _walks_lists(found):
        # Looking ahead only costs time if the table fits in the cache.
        plans.insert(0 if prefers_scalar else 1, Plan(scalar, True))
        if allows(Optimisation.SCREEN) and find_screened(function):
            columns = min(
                _UNSHARED_PARTS, affordable, min(fits(along), launch.largest_gang) // lanes
            )
            plans.insert(1, Plan(Gang(lanes, max(1, columns), 1, axes), True, screens=True))
    elif replays:
        plans.insert(_LAST_IN_RACE, Plan(shaped(1), False))
    may_stack = replays and allows(Optimisation.STACKS) and allows(Optimisation.BUNDLES)
    if may_stack and (prefers_scalar or is_wide):
        limit = min(affordable, launch.largest_gang)
        most_rows = [min(fits(size), limit) for size in extent]
        if stack := choose_stack(function, launch.local_size, most_rows, module):
            gang, shares_vectors = stack
            if not prefers_scalar:
                plans.insert(_LAST_IN_RACE - 1, plans.pop(plans.index(plan(scalar))))
            plans.insert(0 if prefers_scalar and shares_vectors else 1, Plan(gang, True))
    if found.scatters_extremes and allows(Optimisation.LOOK_FIRST) and not has_barriers(function):
        # Where about half of them win, a lock costs less than a branch that nothing foresees.
        locking = plan(scalar if prefers_scalar else gangs[0])
        plans.insert(_LAST_IN_RACE, locking._replace(looks_first=False))
    yield from dict.fromkeys(plans)


def with_half_the_lanes(plans: list[Plan]) -> Plan | None:
    """The first that has lanes to spare. A double then takes one register, and short rows fit."""
    for plan in plans:
        if plan.gang.lanes > NARROWEST_VECTOR:
            narrower = plan._replace(gang=replace(plan.gang, lanes=plan.gang.lanes // 2))
            return None if narrower in plans else narrower
    return None
