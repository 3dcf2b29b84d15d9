"""Suggests the name that a slip was meant to be."""

from __future__ import annotations

import bisect
from collections.abc import Iterable

# Comparing is quadratic in a name's length and linear in the number of names, so both are bounded.
_LONGEST_NAME = 160
_MAX_COMPARED_NAMES = 2000
_NEIGHBOURS = 100


def near_name(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a slip for, if any is close."""
    import difflib  # a correct program starts without it

    if len(name) > _LONGEST_NAME:
        return None
    by_lower_case = {candidate.lower(): candidate for candidate in candidates if candidate != name}
    wanted, known = name.lower(), list(by_lower_case)
    if len(known) > _MAX_COMPARED_NAMES:
        # One slip leaves a long start or a long end as it was.
        backwards = _neighbours(wanted[::-1], [each[::-1] for each in known])
        known = [*_neighbours(wanted, known), *(each[::-1] for each in backwards)]
    matches = difflib.get_close_matches(wanted, known, n=1, cutoff=0.74)
    return by_lower_case[matches[0]] if matches else None


def _neighbours(name: str, names: list[str]) -> list[str]:
    """Those around `name` in alphabetical order."""
    names = sorted(names)
    place = bisect.bisect(names, name)
    return names[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A suggestion to append to a message, or "" if there is none."""
    near = near_name(name, candidates)
    return f"; did you mean '{near}'?" if near else ""
