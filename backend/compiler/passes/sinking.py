"""Puts a store off until that of its neighbour, so that `merging` can make them one.

In `out[3 * i] = f(in[3 * i]); out[3 * i + 1] = f(in[3 * i + 1]);` the second read stands between
the writes, and could see the first if the buffers overlapped. Only a launch knows that they do not,
so a version that relies on it tests it, and otherwise has all its gangs replayed.
"""

from __future__ import annotations

from collections.abc import Hashable

from ...quick_dataclasses import dataclass, field
from ..analysis.addresses import Span, is_argument, span_of
from ..analysis.versions import Apart
from ..ir import Function, Jump, Loop, Op, Statement, all_bodies, walk
from ..ir import opcodes as oc
from .editing import Changes, apply_changes
from .merging import MAX_WIDTH, may_merge

_MOST_GROUPS = 8
"""That wait at one time. It keeps the pass linear."""


@dataclass(slots=True)
class _Group:
    """Neighbouring stores, and what must hold for them to pass the statements since the last."""

    stores: dict[Op, Span] = field(default_factory=dict)
    needs: set[Apart] = field(default_factory=set)

    def takes(self, store: Op, span: Span) -> bool:
        places = [place for each in (*self.stores.values(), span) for place in each[1:]]
        fits = max(places) - min(places) <= MAX_WIDTH * store.access.scalar_size
        return fits and all(map(span.lies_beside, self.stores.values()))

    def passes(self, other: Op, span: Span, may_test: bool) -> bool:
        own, region = next(iter(self.stores)).args[0].region, other.known_region
        if region is None or other.access.volatile:
            return False
        is_beside = all(map(span.lies_beside, self.stores.values()))
        if region is own:
            return is_beside
        if is_argument(own) and is_argument(region):
            self.needs.add(Apart(own, region, or_same=is_beside))
            return may_test
        return True


def _accesses_in(statement: Statement) -> dict[Op, Span] | None:
    """None if it does anything else that a store must not pass, or may not come to its end."""
    inside, found = set(walk([statement])), {}
    for each in walk([statement]):
        if isinstance(each, Loop) or (isinstance(each, Jump) and each.target not in inside):
            return None
        if isinstance(each, Op) and not (each.opcode.pure or each.opcode in (oc.GET, oc.SET)):
            if each.opcode in (oc.LOAD, oc.STORE):
                found[each] = span_of(each)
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
    groups: list[_Group] = []
    for statement in body:
        accesses = _accesses_in(statement)
        if accesses is None:
            waiting.clear()
            continue
        key = joined = None
        if isinstance(statement, Op) and statement.opcode is oc.STORE and may_merge(statement):
            key = statement.args[0], statement.access.scalar_size, accesses[statement].terms
            joined = waiting.pop(key, None)
        for other in accesses.items():
            waiting = {at: each for at, each in waiting.items() if each.passes(*other, may_test)}
        if key and len(waiting) < _MOST_GROUPS:
            (store,) = accesses.items()
            if not (joined and joined.takes(*store)):
                groups.append(joined := _Group())
            joined.stores |= accesses
            needs |= joined.needs
            waiting[key] = joined
    changes: Changes = {}
    for group in groups:
        *earlier, last = group.stores
        changes.update((each, []) for each in earlier)
        changes[last] = [*earlier, last]
    apply_changes(body, changes)
    return needs
