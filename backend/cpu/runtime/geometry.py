"""Chooses work-group sizes and tiles."""

from __future__ import annotations

import functools
import math

from ...interface import Triple

_GROUP_ITEMS = 256
_TILE_ITEMS = 4096
_TILES_PER_THREAD = 32
_TILE_STEPS = 16384
_LOOPING_TILES_FACTOR = 16
_FEWEST_LOOPING_ITEMS = 64
_WHOLE_ROW_FACTOR = 4


def choose_local_size(global_size: Triple, gang: Triple) -> Triple:
    """A large group that divides the range and wastes few lanes. A small range is one group."""
    if math.prod(global_size) <= _GROUP_ITEMS:
        return global_size
    room = _GROUP_ITEMS
    chosen = []
    for size, lanes in zip(global_size, gang, strict=True):
        divisors = [n for n in range(1, min(size, room) + 1) if size % n == 0]
        # A group's own overhead counts as one more gang.
        chosen.append(max(divisors, key=lambda n: n / (-(-n // lanes) + 1)))
        room //= chosen[-1]
    return chosen[0], chosen[1], chosen[2]


@functools.cache
def _longest_first(gang: Triple) -> list[int]:
    return sorted(range(3), key=lambda axis: -gang[axis])


def choose_tile(global_size: Triple, gang: Triple, threads: int, steps: int | None) -> Triple:
    """Whole gangs, long where they are (memory runs that way), yet many, for uneven work."""
    items = math.prod(global_size) // (threads * _TILES_PER_THREAD)
    if steps:  # starting a tile should cost little beside its work
        items = max(items, _TILE_STEPS // steps)
    elif steps is None:  # a loop may be long, and other queues wait for the end of a tile
        few = max(min(items, _FEWEST_LOOPING_ITEMS), items // _LOOPING_TILES_FACTOR)
        row = -(-global_size[0] // gang[0]) * math.prod(gang)  # its edges can share one replay
        items = row if few < row <= min(items, _WHOLE_ROW_FACTOR * few) else few
    room = max(1, min(items, _TILE_ITEMS) // math.prod(gang))
    tile = list(gang)
    for axis in _longest_first(gang):
        if global_size[axis] == 1:
            continue
        gangs = -(-global_size[axis] // gang[axis])
        tiles = -(-gangs // room)
        taken = -(-gangs // tiles)
        tile[axis] *= taken
        room //= taken
    return tile[0], tile[1], tile[2]
