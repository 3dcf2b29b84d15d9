"""Chooses the dimension of the range along which a tuned gang's lanes lie."""

from __future__ import annotations

from typing import NamedTuple

from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..abi import Specialisation
from ..analysis.gang import Gang
from ..analysis.versions import Triple, Version, has_barriers
from ..ir import Function
from .profile import Profile, profile
from .text import Module

NARROWEST_VECTOR = 4
"""Fewer lanes are no faster than scalar code."""
_SCATTER_COST = 2
"""Operations for each lane of a gather or scatter."""
_DIVERGENCE_COST = 16
"""Operations for each pass of a loop that items leave at different times."""
_MARGIN = 0.8
"""A later dimension must cost this much of an earlier one's, since memory favours the first."""
_CLOSE = 2
"""A dimension that seems to cost up to this many times as much may still be the faster."""
_MOSTLY_AGREEING = 0.5
"""The share of a gang's divergent passes that may be left in one row, for that to be tried."""


class Direction(NamedTuple):
    axes: Triple
    """As `Gang.axes`."""
    found: Profile
    cost: float
    """For each item, roughly."""
    rows_part_ways: bool
    """Whether the loops of one row end together, and those of several do not."""


def choose_directions(
    function: Function, launch: Specialisation, module: Module
) -> tuple[Direction, Direction | None]:
    """The one with the fewest scattered accesses and idle lanes, and one that may beat it."""
    extent = launch.local_size or launch.extent
    dimensions = [each for each in range(3) if extent[each] > 1] or [0]
    best, *later = options = [_along(axis, function, launch, module) for axis in dimensions]
    for each in later:
        best = each if each.cost < _MARGIN * best.cost else best
    others = (each for each in options if each is not best)
    rival = min(others, key=lambda each: (each.cost, -extent[each.axes[0]]), default=None)
    if not rival or rival.cost > _CLOSE * best.cost:
        return best, None
    # Where both are alike, as in a warp or a symmetric product, the first nearly always wins.
    length, rival_length = (extent[each.axes[0]] for each in (best, rival))
    is_short = length < min(2 * module.target.lanes, rival_length)
    is_open = is_short or best is not options[0] or rival.cost < best.cost
    return best, rival if is_open and module.settings.allows(Optimisation.OTHER_AXIS) else None


def _along(axis: int, function: Function, launch: Specialisation, module: Module) -> Direction:
    extent, lanes = launch.local_size or launch.extent, module.target.lanes
    others = sorted((each for each in range(3) if each != axis), key=lambda it: extent[it] == 1)
    axes = axis, others[0], others[1]

    def with_rows(rows: int) -> Profile:
        version = Version(function, Gang(lanes, 1, rows, axes), launch.local_size)
        if not has_barriers(function):
            version = replace(version, fallback=version)
        return profile(version, module, tuned=True)

    found, part_ways = with_rows(2), False
    has_rows = extent[axes[1]] > 1 and module.settings.allows(Optimisation.ONE_ROW)
    if found.divergent_loops and has_rows:
        in_one_row = with_rows(1).divergent_loops
        if part_ways := in_one_row < _MOSTLY_AGREEING * found.divergent_loops:
            found = replace(found, divergent_loops=in_one_row)
    cost = found.work + _SCATTER_COST * lanes * found.scattered
    cost += _DIVERGENCE_COST * found.divergent_loops
    busy_lanes = min(extent[axis], lanes) if extent[axis] >= NARROWEST_VECTOR else 1
    return Direction(axes, found, cost / busy_lanes, part_ways)
