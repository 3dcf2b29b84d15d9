"""Merges accesses of neighbouring scalars, such as a struct's fields, into one wide access.

That saves bounds checks, and turns several gathers into whole-vector loads and shuffles. A wide
load may read what the narrow ones would not have only where a failed check replays the gang, or
where none can fail. Elsewhere it stands for exactly those, which a failed check takes one by one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from ..analysis.addresses import Span, computed_early, linear_form, span_of, step_of_items
from ..analysis.shapes import Shapes
from ..analysis.speculation import replayable_operations
from ..ir import BITS, VOID, Function, Op, Site, Statement, all_bodies, operations
from ..ir import opcodes as oc
from .editing import Changes, apply_changes, redirect_parts, values_of

MAX_WIDTH = 16
"""That of the widest vector type, which code generation handles anyway."""
_ARITHMETIC = (oc.ADD, oc.SUB, oc.MUL)


class _Member(NamedTuple):
    span: Span
    op: Op

    @property
    def position(self) -> int:
        """In bytes, from an origin that its neighbours share."""
        return self.span.start


def merge_accesses(
    function: Function,
    replays: bool,
    is_in_bounds: Callable[[Op], bool],
    shapes: Callable[[], Shapes],
    *,
    is_scalar: bool,
) -> bool:
    """Returns whether any were; `expand` then tidies up. `shapes` are for a whole vector."""
    changed = False
    replayable = replayable_operations(function) if replays else set()
    gathered = {
        op: _wrapping_indices(op.args[1], shapes())
        for op in operations(function.body)
        if op.opcode is oc.LOAD and op not in replayable and _is_gathered(op, shapes)
    }
    for body in all_bodies(function.body):
        loads: defaultdict[Hashable, list[_Member]] = defaultdict(list)
        exact: defaultdict[Hashable, list[_Member]] = defaultdict(list)
        stores: list[tuple[Hashable, list[_Member]]] = [(None, [])]
        effects = 0
        for op in body:
            effects += not isinstance(op, Op) or op.opcode.effect
            if not isinstance(op, Op) or op.opcode not in (oc.LOAD, oc.STORE) or not may_merge(op):
                if not isinstance(op, Op) or op.opcode.effect or op.opcode is oc.LOAD:
                    stores.append((None, []))
                continue
            span = span_of(op)
            key = op.args[0], BITS[op.access.type], span.terms
            if op.opcode is oc.LOAD or stores[-1][0] != key:
                stores.append((key if op.opcode is oc.STORE else None, []))
            if op.opcode is oc.STORE:
                stores[-1][1].append(_Member(span, op))
            elif op in replayable:
                loads[key].append(_Member(span, op))
            elif _is_strided(op) and is_in_bounds(op):
                loads[key, effects].append(_Member(span, op))
            elif op in gathered:
                exact[key, effects, gathered[op]].append(_Member(span, op))
        changes: Changes = {}
        new_parts: dict[Op, list[Op]] = {}
        places = {each: index for index, each in enumerate(body)}
        for members in loads.values():
            for run in _runs(members, gaps=True):
                pads = not is_scalar and _lacks_padding(run) and run[0].op in replayable
                if pads or (len(run) > 1 and not (is_scalar and _slides(run))):
                    new_parts |= _merge_loads(run, places, changes, padding=pads)
        for members in exact.values():
            for run in _exact_runs(members):
                new_parts |= _merge_loads(run, places, changes)
        for _, members in stores:
            for run in _exact_runs(members):
                _merge_stores(run, places, changes)
        if changes:
            apply_changes(body, changes)
            redirect_parts(body, new_parts)
            changed = True
    return changed


def may_merge(op: Op) -> bool:
    region = op.args[0]
    return (
        region.opcode is oc.REGION and region.region.space != "private" and not op.access.volatile
    )


def _is_strided(load: Op) -> bool:
    """Whether neighbouring items read with gaps between them. Other loads are cheap as they are."""
    return abs(step_of_items(load.args[1], ["local_id"])) > load.access.size


def _is_gathered(load: Op, shapes: Callable[[], Shapes]) -> bool:
    if not may_merge(load):
        return False
    stride = shapes()[load.args[1]].stride
    return stride is None or abs(stride) > load.access.size


def _wrapping_indices(offset: Op, shapes: Shapes) -> frozenset[Op]:
    """For a `uint`, `a[i - 1]` may lie far from `a[i]`, which must still be read.

    An int wraps to far below zero, and only another large term can bring that back in bounds.
    """
    parts, pending = {offset}, [offset]
    for op in pending:
        if op.opcode in _ARITHMETIC:
            pending += set(op.args) - parts
            parts.update(op.args)
    terms = [op for op in parts if op.opcode not in (*_ARITHMETIC, oc.CONST)]
    has_base = len(terms) > 1 or abs(linear_form(offset)[1]) >> 30

    def is_wrapping_int(op: Op) -> bool:
        is_computed = op.opcode is oc.SEXT and op.args[0].opcode in _ARITHMETIC
        return is_computed and not shapes.ranges.is_exact(op.args[0])

    return frozenset(
        op for op in terms if shapes.ranges.is_large_uint(op) or (has_base and is_wrapping_int(op))
    )


def _end(member: _Member) -> int:
    return int(member.position + member.op.access.size)


def _slides(run: list[_Member]) -> bool:
    """Whether vectors overlap. Scalar code reads each again sooner than it cuts it out of one."""
    return any(_end(a) > b.position and b.op.access.width > 2 for a, b in pairwise(run))


def _exact_runs(members: list[_Member]) -> list[list[_Member]]:
    """Those in which each byte belongs to one member. There are none if any members overlap."""
    ordered = sorted(members, key=lambda member: member.position)
    overlap = any(_end(a) > b.position for a, b in pairwise(ordered))
    return [] if overlap else [run for run in _runs(ordered, gaps=False) if len(run) > 1]


def _runs(members: list[_Member], gaps: bool) -> list[list[_Member]]:
    runs: list[list[_Member]] = []
    for member in sorted(members, key=lambda member: member.position):
        size = member.op.access.scalar_size
        if runs:
            gap = member.position - max(map(_end, runs[-1]))
            fits = _end(member) - runs[-1][0].position <= MAX_WIDTH * size
            fits = fits and runs[-1][0].span.can_lead(member.span)
            if fits and gap % size == 0 and gap <= gaps * size:
                runs[-1].append(member)
                continue
        runs.append([member])
    return runs


def _lacks_padding(run: list[_Member]) -> bool:
    """Whether it ends in a `float3`, which moves best with the word that follows."""
    access, size = run[0].op.access, max(map(_end, run)) - run[0].position
    return access.scalar_size == 4 and access.alignment >= 16 and size % 16 == 12


def _origins(run: list[_Member]) -> tuple[tuple[int, Site | None], ...]:
    return tuple((member.op.access.width, member.op.site) for member in run)


def _merge_loads(
    run: list[_Member], places: dict[Statement, int], changes: Changes, *, padding: bool = False
) -> dict[Op, list[Op]]:
    """Returns, for each narrow load, the wide one's parts from its own first on."""
    first, start = min(run, key=lambda member: places[member.op]), run[0].position
    size = first.op.access.scalar_size
    # The lowest's own offset, so that an unsigned index that wraps below zero is out of bounds.
    offset = computed_early(run[0].op.args[1], lambda op: places.get(op, 0) > places[first.op])
    if offset is None:
        return {}
    stored = reduce(or_, (member.op.access.stored << member.position - start for member in run))
    access = first.op.access._replace(
        width=(max(map(_end, run)) - start) // size + padding, merged=_origins(run), stored=stored
    )
    wide = Op(oc.LOAD, VOID, (first.op.args[0], offset[-1]), access)
    steps: list[Statement] = [*offset, wide]
    parts = values_of(wide, steps)
    for member in run:
        changes[member.op] = steps if member is first else []
    return {member.op: parts[(member.position - start) // size :] for member in run}


def _merge_stores(run: list[_Member], places: dict[Statement, int], changes: Changes) -> None:
    lowest = run[0].op
    values = [
        Op(oc.BITCAST, lowest.access.type, (v,)) for member in run for v in member.op.args[2:]
    ]
    access = lowest.access._replace(width=len(values), merged=_origins(run))
    changes.update((member.op, []) for member in run)
    wide = Op(oc.STORE, VOID, (*lowest.args[:2], *values), access)
    changes[max(run, key=lambda member: places[member.op]).op] = [*values, wide]
