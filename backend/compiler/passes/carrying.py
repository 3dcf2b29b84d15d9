"""Hands a loop's next pass the values that it would read, if this pass has them.

That is so for `out[j - 1]` in a recursive filter, and for `a[best]` in the search for a maximum.
Only the first pass's value is read, before the loop.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress

from ..analysis.loops import is_phi_of, last_sets
from ..analysis.overlaps import Overlaps
from ..analysis.versions import Apart
from ..ir import VOID, Function, Loop, Op, Opcode, Statement, Var, all_bodies, operations
from ..ir import opcodes as oc
from ..ir.builder import Builder
from .editing import apply_changes, copied, emit, redirect_parts, values_of
from .loops import first_test
from .rereads import Known, known_after

_MOST_CARRIED = 8
"""Scalars in one loop. Each takes a register."""
_MOST_STATEMENTS = 400
_MOST_STEPS = 16
"""Operations that give an offset."""


class _Unknown(Exception):
    pass


def carry_reads(
    function: Function, overlaps: Overlaps, is_costly: Callable[[Op], bool], *, may_test: bool
) -> set[Apart] | None:
    """Returns what the version must test before it runs a gang, or None if there were none.

    A read that is not costly goes only if it would wait for a write.
    """
    needs, values = set[Apart](), dict[Op, list[Op]]()
    for body in all_bodies(function.body):
        if body and isinstance(loop := body[-1], Loop) and len(loop.body) <= _MOST_STATEMENTS:
            carrier = _Carrier(loop, body, known_after(loop.body, overlaps, may_test=may_test))
            values |= carrier.carry(is_costly)
            needs |= carrier.needs
    for body in all_bodies(function.body):
        redirect_parts(body, values)
    return needs if values else None


class _Numbering(Builder):
    """What it makes is only compared, and never run. `a + b` is then the same as `b + a`."""

    def make(self, op: Opcode, type: str, *args: Op) -> Op:
        is_known = op.commutative and (op, type, args[::-1]) in self.known
        return super().make(op, type, *(args[::-1] if is_known else args))


class _Carrier:
    def __init__(self, loop: Loop, around: list[Statement], known: list[Known]) -> None:
        self._loop, self._around = loop, around
        self._inside = {op: order for order, op in enumerate(operations(loop.body))}
        self._starts, self._updates = last_sets(around), last_sets(loop.body)
        self._build = _Numbering()
        self._known: dict[Hashable, Known] = {}
        for each in known:
            with suppress(_Unknown):
                self._known[self._place(each.access, {})] = each
        self._guard: list[Statement] = []
        self.needs: set[Apart] = set()

    def carry(self, is_costly: Callable[[Op], bool]) -> dict[Op, list[Op]]:
        """Returns the values that stand in for each read."""
        before, values = list[Statement](), dict[Op, list[Op]]()
        ends, room = list[Statement](), _MOST_CARRIED
        for load in self._first_reads():
            try:
                choice, sources = self._sources(load)
            except _Unknown:
                continue
            waits = any(each.access.opcode is oc.STORE for each in sources)
            if load.access.width > room or not (waits or choice or is_costly(load)):
                continue
            room -= load.access.width
            first = self._first_read(load, before)
            options = [values_of(each.access, ends) for each in sources]
            values[load] = []
            for index, start in enumerate(values_of(first, before)):
                variable, later = Var(start.type, self._loop), options[0][index]
                if choice:
                    later = emit(ends, oc.SELECT, start.type, choice, later, options[1][index])
                emit(before, oc.SET, VOID, start, attribute=variable)
                emit(ends, oc.SET, VOID, later, attribute=variable)
                values[load].append(Op(oc.GET, start.type, (), variable))
            self.needs.update(need for each in sources for need in each.needs)
        if values:
            apply_changes(self._loop.body, {load: [] for load in values})
            self._loop.body[:0] = [value for each in values.values() for value in each]
            self._loop.body += ends
            self._around[-1:-1] = *self._guard, *before
        return values

    def _first_reads(self) -> Iterator[Op]:
        """Those that every pass makes once it is past the loop's test, and before any effect.

        None comes before a test that can be copied, so all of them can follow that copy.
        """
        for index, each in enumerate(self._loop.body):
            if not isinstance(each, Op):
                if self._guard:
                    return
                self._guard = first_test(self._loop.body[: index + 1], self._starts)
                if not self._guard:
                    return
            elif each.opcode.effect:
                return
            elif each.opcode is oc.LOAD and each.known_region and not each.access.volatile:
                yield each

    def _sources(self, load: Op) -> tuple[Op | None, list[Known]]:
        """What has the next pass's value, or a condition and what has it in either case."""
        steps = self._steps(load.args[1])
        inputs = dict.fromkeys(arg for op in (*steps, load) for arg in op.args)
        phis = [op for op in inputs if op in self._inside and not op.opcode.pure]
        if not phis or not all(is_phi_of(op, self._loop) for op in phis):
            raise _Unknown
        following = {phi: self._updates.get(phi.variable, phi) for phi in phis}
        choice, cases = None, [following]
        for phi, update in following.items():
            if update.opcode is oc.SELECT and update in self._inside:
                choice, cases = update.args[0], [following | {phi: it} for it in update.args[1:]]
        sources = [self._known.get(self._place(load, case)) for case in cases]
        if not all(each and each.serves(load) for each in sources):
            raise _Unknown
        return choice, list(filter(None, sources))

    def _steps(self, value: Op) -> list[Op]:
        """The loop's pure operations that give it, in their order."""
        found, pending = set[Op](), [value]
        for op in pending:  # the list grows
            if op in self._inside and op.opcode.pure and op not in found:
                found.add(op)
                pending += op.args
            if len(found) > _MOST_STEPS:
                raise _Unknown
        return sorted(found, key=self._inside.__getitem__)

    def _numbered(self, value: Op, phis: dict[Op, Op]) -> Op:
        """The same operation for equal values, here with other values for some phis."""
        build, twins = self._build, {phi: self._numbered(it, {}) for phi, it in phis.items()}

        def twin(op: Op) -> Op:
            return build.constant(op.type, op.value) if op.opcode is oc.CONST else twins.get(op, op)

        for op in self._steps(value):
            twins[op] = build.make(op.opcode, op.type, *map(twin, op.args))
        return twin(value)

    def _place(self, access: Op, phis: dict[Op, Op]) -> Hashable:
        offset = self._numbered(access.args[1], phis)
        return access.args[0], offset, access.access.type, access.access.width

    def _first_read(self, load: Op, before: list[Statement]) -> Op:
        twins = {op: self._starts[op.variable] for op in self._inside if is_phi_of(op, self._loop)}
        before += copied([*self._steps(load.args[1]), load], twins)
        return twins[load]
