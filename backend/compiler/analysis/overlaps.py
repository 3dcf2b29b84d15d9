"""Tells that two accesses of one region cannot meet, as those of a struct's fields cannot.

That holds for `p[i].force` and `p[j].mass` whatever the indices are, and for `e->sums[k]` and
`e->count` if the range of `k` is known.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import cache

from ..ir import Op
from ..ir import opcodes as oc
from .addresses import Term, span_of, wrapping_error
from .ranges import Ranges

_MOST_SPREAD = 1 << 20
"""In bytes. A term that may move an offset further is taken to have any value."""


class Overlaps:
    """A value in both offsets must be the same for both accesses, and not from another pass."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self._span_of, self._error_of = ranges, cache(span_of), cache(wrapping_error)

    def lie_apart(self, a: Op, b: Op) -> bool:
        """If they are in the same region."""
        first, second = self._span_of(a), self._span_of(b)
        if first.distance_from(second) is not None:
            return first.lies_beside(second)
        factors = Counter[Term](dict(first.terms))
        factors.subtract(dict(second.terms))
        # The distance from the second to the first lies in this range, plus some periods.
        low = high = first.start - second.start
        period = math.gcd(self._error_of(a.args[1]), self._error_of(b.args[1]))
        for (term, widening), factor in factors.items():
            least, most = self._ranges[term]
            if abs(factor) * (most - least) > _MOST_SPREAD or (least < 0 and widening is oc.ZEXT):
                period = math.gcd(period, factor)
            else:
                low += min(factor * least, factor * most)
                high += max(factor * least, factor * most)
        period = period or 1 << 64
        return low % period >= b.access.size and low % period + high - low + a.access.size <= period
