"""Puts a store off until that of its neighbour, so that `merging` can make them one.

In `out[3 * i] = f(in[3 * i]); out[3 * i + 1] = f(in[3 * i + 1]);` the second read stands between
the writes, and could see the first if the buffers overlapped. Only a launch knows that they do not,
so a version that relies on it tests it, and otherwise has all its gangs replayed.
"""

from __future__ import annotations

from collections.abc import Hashable

from ...quick_dataclasses import dataclass, field
from ..analysis.addresses import linear_form
from ..analysis.versions import Apart
from ..ir import Function, Jump, Loop, Op, Region, Statement, all_bodies, walk
from ..ir import opcodes as oc
from .merging import MAX_WIDTH, may_merge

_MOST_GROUPS = 8
"""That wait at one time. It keeps the pass linear."""
_NO_WRAP = 1 << 31
"""Offsets that differ by less stay different if an int in one of them wraps around."""


@dataclass(slots=True)
class _Access:
    op: Op
    terms: Hashable
    start: int
    end: int


@dataclass(slots=True)
class _Group:
    """Neighbouring stores, and what must hold for them to pass the statements since the last."""

    stores: list[_Access]
    needs: set[Apart] = field(default_factory=set)

    def takes(self, store: _Access) -> bool:
        places = [place for each in (*self.stores, store) for place in (each.start, each.end)]
        fits = max(places) - min(places) <= MAX_WIDTH * store.op.access.scalar_size
        return fits and all(_lie_apart(store, each) for each in self.stores)

    def passes(self, other: _Access, may_test: bool) -> bool:
        own, region = self.stores[0].op.args[0].region, other.op.known_region
        if region is None or other.op.access.volatile:
            return False
        is_beside = all(_lie_apart(other, each) for each in self.stores)
        if region is own:
            return is_beside
        if _is_argument(own) and _is_argument(region):
            self.needs.add(Apart(own, region, or_same=is_beside))
            return may_test
        return True


def _is_argument(region: Region) -> bool:
    """Whether it is a buffer or an image. All other regions are known to lie apart."""
    return region.parameter is not None and region.space != "local" and not region.size


def _lie_apart(a: _Access, b: _Access) -> bool:
    """If they were in the same region."""
    gap = max(a.start - b.end, b.start - a.end)
    return a.terms == b.terms and 0 <= gap < _NO_WRAP


def _described(op: Op) -> _Access:
    terms, start = linear_form(op.args[1])
    return _Access(op, frozenset(terms.items()), start, start + op.access.size)


def _accesses_in(statement: Statement) -> list[_Access] | None:
    """None if it does anything else that a store must not pass, or may not come to its end."""
    inside, found = set(walk([statement])), []
    for each in walk([statement]):
        if isinstance(each, Loop) or (isinstance(each, Jump) and each.target not in inside):
            return None
        if isinstance(each, Op) and not (each.opcode.pure or each.opcode in (oc.GET, oc.SET)):
            if each.opcode in (oc.LOAD, oc.STORE):
                found.append(_described(each))
            elif each.opcode is not oc.PART:
                return None
    return found


def sink_stores(function: Function, may_test: bool) -> set[Apart]:
    """Returns what the version must test before it runs a gang."""
    needs: set[Apart] = set()
    for body in all_bodies(function.body):
        if sum(isinstance(op, Op) and op.opcode is oc.STORE for op in body) > 1:
            needs |= _sink(body, may_test)
    return needs


def _sink(body: list[Statement], may_test: bool) -> set[Apart]:
    needs: set[Apart] = set()
    waiting: dict[Hashable, _Group] = {}
    group_of: dict[Statement, list[_Access]] = {}
    for statement in body:
        accesses = _accesses_in(statement)
        if accesses is None:
            waiting.clear()
            continue
        key = joined = None
        if isinstance(statement, Op) and statement.opcode is oc.STORE and may_merge(statement):
            key = statement.args[0], statement.access.scalar_size, accesses[0].terms
            joined = waiting.pop(key, None)
        for other in accesses:
            waiting = {at: each for at, each in waiting.items() if each.passes(other, may_test)}
        if key and len(waiting) < _MOST_GROUPS:
            if not (joined and joined.takes(accesses[0])):
                joined = _Group([])
            joined.stores.append(accesses[0])
            needs |= joined.needs
            waiting[key], group_of[statement] = joined, joined.stores
    body[:] = [
        moved
        for statement in body
        if (stores := group_of.get(statement)) is None or stores[-1].op is statement
        for moved in ([each.op for each in stores] if stores else [statement])
    ]
    return needs
