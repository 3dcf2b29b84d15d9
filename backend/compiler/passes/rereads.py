"""Drops a read of what the item has read or written before, if no write since can have changed it.

`expand` forgets all memory at every write. Here a write costs only the values that it may reach.
For another buffer that takes a test of the launch, as in `sinking`.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ..analysis.addresses import is_argument
from ..analysis.overlaps import Overlaps
from ..analysis.versions import Apart
from ..ir import Function, Loop, Op, Statement, all_bodies, bodies, operations
from ..ir import opcodes as oc
from .editing import Changes, apply_changes, redirect_parts, values_of

_MOST_KNOWN = 40
"""Each write is compared with them all."""


class Known(NamedTuple):
    """An access whose values memory still has, if those buffers lie apart."""

    access: Op
    needs: frozenset[Apart] = frozenset()

    def serves(self, load: Op) -> bool:
        """Out of bounds, a read is a fault only if it is sure to affect what is stored."""
        earlier = self.access
        return earlier.opcode is oc.STORE or not load.access.stored & ~earlier.access.stored


_Memory = dict[Hashable, Known]


def drop_rereads(function: Function, overlaps: Overlaps, *, may_test: bool) -> set[Apart] | None:
    """Returns what the version must test before it runs a gang, or None if there were none."""
    finder = _Finder(overlaps, may_test)
    finder.follow(function.body, {})
    changes: Changes = {load: [] for load in finder.earlier}
    values = {load: values_of(it.access, changes[load]) for load, it in finder.earlier.items()}
    for body in all_bodies(function.body):
        redirect_parts(body, values)
        apply_changes(body, changes)
    return {need for known in finder.earlier.values() for need in known.needs} if values else None


def known_after(body: list[Statement], overlaps: Overlaps, *, may_test: bool) -> list[Known]:
    memory: _Memory = {}
    _Finder(overlaps, may_test).follow(body, memory)
    return list(memory.values())


class _Finder:
    def __init__(self, overlaps: Overlaps, may_test: bool) -> None:
        self._overlaps, self._may_test = overlaps, may_test
        self.earlier: dict[Op, Known] = {}
        """For each read that can go, the access that has its values."""

    def follow(self, body: list[Statement], memory: _Memory) -> None:
        for each in body:
            if isinstance(each, Op):
                self._pass(each, memory)
                self._note(each, memory)
                continue
            before = dict(memory)
            for op in operations([each]) if memory else ():
                self._pass(op, memory)
            for inner in bodies(each):
                self.follow(inner, dict(memory if isinstance(each, Loop) else before))

    def _note(self, op: Op, memory: _Memory) -> None:
        if op.opcode not in (oc.LOAD, oc.STORE) or not op.known_region or op.access.volatile:
            return
        place = op.args[0], op.args[1], op.access.type, op.access.width
        known = memory.pop(place, None)
        if op.opcode is oc.LOAD and known and known.serves(op):
            self.earlier[op] = memory[place] = known
            return
        memory[place] = Known(op)
        if len(memory) > _MOST_KNOWN:
            del memory[next(iter(memory))]

    def _pass(self, op: Op, memory: _Memory) -> None:
        """Forgets what the operation may change."""
        if not op.opcode.effect or op.opcode is oc.ASSUME:
            return
        written = op.known_region if op.opcode is oc.STORE and not op.access.volatile else None
        for place, known in list(memory.items()):
            region = known.access.args[0].region
            if written is region:
                if not self._overlaps.lie_apart(known.access, op):
                    del memory[place]
            elif written and is_argument(written) and is_argument(region) and self._may_test:
                need = Apart(written, region, or_same=self._overlaps.lie_apart(known.access, op))
                memory[place] = known._replace(needs=known.needs | {need})
            elif not written or (is_argument(written) and is_argument(region)):
                del memory[place]
