"""Proposes the few gangs that may be fastest for a kind of launch."""

from __future__ import annotations

from typing import NamedTuple

from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..abi import Specialisation
from ..analysis.gang import Gang
from ..analysis.versions import Version, has_barriers
from ..ir import Function, operations
from ..ir import opcodes as oc
from ..passes.screening import find_screened
from .axes import NARROWEST_VECTOR, Direction, choose_directions
from .first_gangs import suits_scalar_code, walks_lists
from .memory.tables import SHUFFLED_LANES
from .profile import profile
from .quads.finding import CHANNELS, WIDTH_MATTERS
from .stacks import choose_stack
from .text import Module

_MAX_TUNED_OPERATIONS = 2600
"""A gang's parts times the kernel's size, which decides how long a tuned build takes."""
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


def _power_of_two_below(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1


def tuned_gangs(
    function: Function, launch: Specialisation, module: Module, *, is_draft: bool, has_bytes: bool
) -> list[Plan]:
    """The most promising first. `has_bytes` says that the source has vectors like `uchar16`."""
    best, rival = choose_directions(function, launch, module)

    def along(direction: Direction) -> list[Plan]:
        return _Planner(function, launch, module, direction).plans(is_draft, has_bytes)

    plans = along(best)
    if rival and (wide := [plan for plan in along(rival) if plan.gang.lanes > 1]):
        plans.insert(_LAST_IN_RACE, wide[0])
    return plans


class _Planner:
    """Starts from gangs of the usual shapes. Each later proposal takes a rank among them."""

    def __init__(
        self, function: Function, launch: Specialisation, module: Module, direction: Direction
    ) -> None:
        self._function, self._launch, self._module = function, launch, module
        self._axes, self._found, _, self._rows_part_ways = direction
        self._allows, self._target = module.settings.allows, module.target
        self._extent = extent = launch.local_size or launch.extent
        self._along = along = extent[self._axes[0]]
        self._across = extent[self._axes[1]] if self._allows(Optimisation.ROWS) else 1
        self._replays = self._allows(Optimisation.REPLAY) and not has_barriers(function)
        lanes = min(self._target.lanes, max(NARROWEST_VECTOR, 1 << (along - 1).bit_length()))
        has_lanes = along > 1 and launch.largest_gang >= NARROWEST_VECTOR
        self._lanes = min(lanes, launch.largest_gang) if has_lanes else 1
        self._most_parts = launch.largest_gang // self._lanes
        size = self._found.size
        self._affordable = _power_of_two_below(_MAX_TUNED_OPERATIONS / size) if size else 1
        self._plans: list[Plan] = []

    def plans(self, is_draft: bool, has_bytes: bool) -> list[Plan]:
        if self._lanes == 1:
            return [Plan(Gang(1, axes=self._axes), self._replays, looks_ahead=True)]
        parts = self._estimated_parts(is_draft)
        gangs = [self._shaped(it) for it in (parts, *_OTHER_PARTS.get(parts, (parts // 2, 1)))]
        self._plans = [
            self._plan(it) for it in dict.fromkeys(gangs) if it.parts <= 2 * self._affordable
        ]
        self._propose_rows(parts)
        self._propose_half_the_lanes()
        self._propose_tall_gang()
        self._propose_for_bytes(parts)
        self._propose_scalar_code(has_bytes, gangs[0])
        return list(dict.fromkeys(self._plans))

    def _fits(self, size: int) -> int:
        """Within a group, only gangs that divide it are full."""
        return size & -size if self._launch.local_size else _power_of_two_below(size)

    def _plan(self, gang: Gang) -> Plan:
        found = self._found
        waits = self._allows(Optimisation.IN_ORDER) and found.waiting > _MOSTLY_WAITING * found.work
        return Plan(
            gang,
            self._replays and gang.lanes <= self._along,  # one that overhangs is always replayed
            in_order=waits and gang.parts > 1,
            looks_ahead=gang.size == 1 and bool(found.divergent_loops),
        )

    def _propose(self, rank: int, lanes: int, columns: int = 1, rows: int = 1) -> None:
        self._plans.insert(rank, self._plan(Gang(lanes, columns, rows, self._axes)))

    @property
    def _is_packed(self) -> bool:
        return self._found.packed > _MOSTLY_PACKED * self._found.work

    def _estimated_parts(self, is_draft: bool) -> int:
        found = self._found
        parts = _power_of_two_below(_REGISTER_SHARE * self._target.registers / found.live)
        is_split_draft = is_draft and has_barriers(self._function)
        if self._across == 1 or found.shared_by_rows <= _WORTH_ROWS * found.work:
            is_long = is_split_draft or not found.doubts.isdisjoint(oc.MASKING)
            parts = min(parts, _UNSHARED_PARTS // 2 if is_long else _UNSHARED_PARTS)
        elif is_split_draft:  # all the rows of a tile would take three times as long to compile
            parts = min(parts, _UNSHARED_PARTS)
        if self._is_packed:
            parts = min(parts, 1 if found.scattered else 2)
        if found.shuffles_tables:
            parts = max(parts, SHUFFLED_LANES // self._lanes)
        return min(parts, self._affordable)

    def _shaped(self, parts: int) -> Gang:
        found, parts = self._found, min(parts, self._most_parts)
        most_columns = max(1, min(_MAX_ROW, self._fits(self._along)) // self._lanes)
        most_rows = min(self._fits(self._across), _MAX_ROWS)
        columns = min(parts, most_columns)
        if found.shared_by_rows > _WORTH_ROWS * found.work:
            rows = min(most_rows, _power_of_two_below((2 * parts) ** 0.5))
            columns = min(parts // rows, most_columns)
        elif found.divergent_loops:  # items in a compact patch tend to do alike
            columns = min(parts // min(parts, most_rows), most_columns)
        return Gang(self._lanes, columns, min(parts // columns, most_rows), self._axes)

    def _columns_for(self, parts: int) -> int:
        """Of a gang that has one row."""
        longest = min(_MAX_ROW, self._fits(self._along), self._launch.largest_gang)
        return max(1, min(parts, self._affordable, longest // self._lanes))

    def _propose_rows(self, parts: int) -> None:
        if self._rows_part_ways:
            self._propose(0, self._lanes, self._columns_for(2 * parts))
        rows = min(
            self._fits(self._across), self._affordable, self._most_parts, _MAX_SCATTERED_ROWS
        )
        if self._found.scattered and rows > 1:
            # What is scattered along a row often shares its cache lines with the next rows.
            self._propose(1, self._lanes, rows=rows)

    def _propose_half_the_lanes(self) -> None:
        """Quads and doubles then still fill whole registers."""
        found, registers = self._found, self._target.registers
        if self._lanes <= CHANNELS:
            return
        if found.live <= _REGISTER_SHARE * registers:
            if 2 * found.held_doubles > registers:
                self._propose(0, self._lanes // 2)
        elif found.live_doubles > _MOSTLY_DOUBLES * found.live:
            self._propose(0, self._lanes // 2)
        elif self._is_packed:
            self._propose(1, self._lanes // 2)

    def _propose_tall_gang(self) -> None:
        found, lanes = self._found, self._lanes
        # The extent is rounded down, and the rows that are left over are replayed.
        rows = self._fits(self._across) if self._launch.local_size else self._across // 2
        rows = min(rows, 2 * self._affordable, self._most_parts, _MAX_SCATTERED_ROWS)
        shares_much = found.shared_apart > _WORTH_ROWS * found.work and not found.long_vectors
        if shares_much and rows > 2 and self._allows(Optimisation.TALL_GANGS):
            has_doubles = found.shared_doubles > _MOSTLY_DOUBLES * found.shared_apart
            self._propose(0, max(NARROWEST_VECTOR, lanes // 2) if has_doubles else lanes, rows=rows)

    def _propose_for_bytes(self, parts: int) -> None:
        found, launch = self._found, self._launch
        more = min(
            self._fits(self._along), launch.largest_gang, _MOST_LANES, 4 * self._target.lanes
        )
        if self._replays and more > self._lanes and found.narrow > found.others:
            version = Version(self._function, Gang(more, axes=self._axes), launch.local_size)
            if self._allows(Optimisation.BYTE_LANES) and _suits_more_lanes(version, self._module):
                self._propose(1, more)
        if found.joined and self._allows(Optimisation.PACKED_TYPES):
            self._plans.insert(
                1, self._plan(self._shaped(min(parts, 2)))._replace(joins_words=False)
            )

    def _propose_scalar_code(self, has_bytes: bool, usual: Gang) -> None:
        found, plans, allows = self._found, self._plans, self._allows
        scalar, is_preferred = Gang(1, axes=self._axes), suits_scalar_code(self._function, found)
        is_wide = bool(found.wide) or has_bytes
        is_divergent = found.divergent_loops > _NOTABLY_DIVERGENT * found.work
        if is_preferred or is_wide or found.scattered or is_divergent or self._lanes > self._along:
            self._propose(0 if is_preferred else 1 if is_wide else 2, 1)
        if self._replays and walks_lists(found):
            # Looking ahead only costs time if the table fits in the cache.
            plans.insert(0 if is_preferred else 1, Plan(scalar, True))
            if allows(Optimisation.SCREEN) and find_screened(self._function):
                sieve = Gang(self._lanes, self._columns_for(_UNSHARED_PARTS), 1, self._axes)
                plans.insert(1, Plan(sieve, True, screens=True))
        elif self._replays:
            plans.insert(_LAST_IN_RACE, Plan(self._shaped(1), False))
        if self._replays and (is_preferred or is_wide):
            self._propose_stack(self._plan(scalar), is_preferred)
        is_split = has_barriers(self._function)
        if found.scatters_extremes and allows(Optimisation.LOOK_FIRST) and not is_split:
            # Where about half of them win, a lock costs less than a branch that nothing foresees.
            locking = self._plan(scalar if is_preferred else usual)
            plans.insert(_LAST_IN_RACE, locking._replace(looks_first=False))

    def _propose_stack(self, scalar: Plan, is_scalar_preferred: bool) -> None:
        plans, launch = self._plans, self._launch
        if not (self._allows(Optimisation.STACKS) and self._allows(Optimisation.BUNDLES)):
            return
        limit = min(self._affordable, launch.largest_gang)
        most_rows = [min(self._fits(size), limit) for size in self._extent]
        if stack := choose_stack(self._function, launch.local_size, most_rows, self._module):
            gang, shares_vectors = stack
            if not is_scalar_preferred:
                plans.insert(_LAST_IN_RACE - 1, plans.pop(plans.index(scalar)))
            plans.insert(0 if is_scalar_preferred and shares_vectors else 1, Plan(gang, True))


def _suits_more_lanes(version: Version, module: Module) -> bool:
    """Than a register has for words. The special ways to gather are made for one register."""
    opcodes = {op.opcode for op in operations(version.function.body)}
    if any(each in WIDTH_MATTERS or not each.pure for each in opcodes - _OF_ANY_WIDTH):
        return False
    found = profile(replace(version, fallback=version), module, tuned=True)
    return found.has_only_runs and not (found.divergent_loops or found.doubts)


def with_half_the_lanes(plans: list[Plan]) -> Plan | None:
    """The first that has lanes to spare. A double then takes one register, and short rows fit."""
    for plan in plans:
        if plan.gang.lanes > NARROWEST_VECTOR:
            narrower = plan._replace(gang=replace(plan.gang, lanes=plan.gang.lanes // 2))
            return None if narrower in plans else narrower
    return None
