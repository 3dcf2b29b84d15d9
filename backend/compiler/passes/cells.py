"""Keeps in variables the few elements of a buffer that a work-item uses as if they were variables.

That is so in `sum[i] += x` within a loop, for a generator's state, and for a pixel that each arm
of a branch writes. These *cells* are read before their first use and written after their last, if
the source wrote them. The early read checks their bounds, so it must be one that replays the gang.
Where it is too late for that, a cell that begins with a write needs no such read. Any other loop
gets a copy with cells, which runs if they are in bounds and the buffers lie apart.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import islice

from ..analysis.addresses import Span, computed_early, is_argument, span_of
from ..analysis.overlaps import Overlaps
from ..analysis.speculation import is_visible
from ..analysis.versions import Apart
from ..ir import (
    I1,
    I64,
    VOID,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Op,
    Region,
    Statement,
    Var,
    all_bodies,
    bodies,
    constant,
    operations,
    walk,
)
from ..ir import opcodes as oc
from .editing import Changes, agreed, apply_changes, copied, emit, redirect_parts

_MOST_CELLS = 32
_MOST_REGIONS = 8
_MOST_STRETCHES = 16
"""These bound the registers and the time that it takes."""
_MOST_COPIED = 600
"""Operations, in all the loops that get a copy."""


class _Unsuited(Exception):
    pass


def stored_buffers(function: Function) -> list[Region]:
    stores = (op for op in operations(function.body) if op.opcode is oc.STORE)
    regions = dict.fromkeys(op.known_region for op in stores)
    return [each for each in regions if each and each.space == "global"][:_MOST_REGIONS]


def has_cells(function: Function, region: Region, overlaps: Overlaps) -> bool:
    return next(_stretches(function, region, overlaps), None) is not None


def keep_cells(function: Function, region: Region, overlaps: Overlaps) -> set[Apart]:
    """Returns what the version must test before it runs a gang. `expand` then restores SSA form."""
    needs: set[Apart] = set()
    for stretch in islice(_stretches(function, region, overlaps), _MOST_STRETCHES):
        stretch.rewrite(function)
        needs |= stretch.needs
    return needs


def copy_loops_with_cells(function: Function, overlaps: Overlaps) -> bool:
    """Returns whether any loop got a copy; `expand` then restores SSA form."""
    pending, room = [function.body], _MOST_COPIED
    for body in pending:  # the list grows, outermost first
        for index in reversed(range(len(body))):
            statement = body[index]
            size = len(operations([statement])) if _is_whole_loop(statement) else room + 1
            if size <= room and (guarded := _with_copy(statement, overlaps)):
                body[index : index + 1] = guarded
                room -= size
            else:
                pending += bodies(statement)
    return room < _MOST_COPIED


def _is_whole_loop(statement: Statement) -> bool:
    return isinstance(statement, Block) and any(isinstance(it, Loop) for it in statement.body[-1:])


def _with_copy(loop: Statement, overlaps: Overlaps) -> list[Statement] | None:
    stores = (op for op in operations([loop]) if op.opcode is oc.STORE)
    regions = list(dict.fromkeys(op.known_region for op in stores))[:_MOST_REGIONS]
    guard, tests, suited = list[Statement](), list[Op](), list[Region]()
    for region in regions:
        if region and region.space in ("global", "local"):
            with suppress(_Unsuited):
                stretch = _Stretch(
                    [loop], slice(0, 1), region, overlaps.lie_apart, reads_early=True
                )
                tests += stretch.tests(guard)
                suited.append(region)
    if not suited:
        return None
    for op in operations([loop]):
        if op.opcode is oc.SET and op.variable.owner is loop:  # either copy now gives the result
            op.variable.owner = None
            guard.append(_set(op.variable, constant(op.variable.type, 0)))
    copy = Function("", body=copied([loop], {}))
    (twin,) = copy.body
    for region in suited:
        place = copy.body.index(twin)
        part = slice(place, place + 1)  # its accesses lie apart wherever the original's do
        _Stretch(copy.body, part, region, lambda *_: True, reads_early=True).rewrite(copy)
    holds = agreed(guard, reduce(partial(emit, guard, oc.AND, I1), tests))
    return [*guard, If(holds, copy.body, [loop])]


def _stretches(function: Function, region: Region, overlaps: Overlaps) -> Iterator[_Stretch]:
    """Each may be rewritten before the next is asked for."""
    if whole := _with_all_uses(function.body, region, overlaps):
        yield whole
        return
    for body in reversed(all_bodies(function.body)):
        for part in reversed(_accumulations(body, region)):
            with suppress(_Unsuited):
                yield _Stretch(body, part, region, overlaps.lie_apart, reads_early=False)


def _uses(body: list[Statement], region: Region) -> list[Op]:
    return [op for op in operations(body) if op.opcode.accesses and op.known_region is region]


def _with_all_uses(body: list[Statement], region: Region, overlaps: Overlaps) -> _Stretch | None:
    """The innermost, so that a read does not come before the test that guards it."""
    places = [index for index, statement in enumerate(body) if _uses([statement], region)]
    if not places:
        return None
    effects = (at for at in range(places[0]) if any(map(is_visible, operations([body[at]]))))
    places = [*islice(effects, 1), *places]  # the early reads must come before any
    first = body[places[0]]
    inner = [each for each in bodies(first) if _uses(each, region)]
    is_within = len(places) == len(inner) == 1 and not isinstance(first, Loop)
    if is_within and inner[0] is not bodies(first)[0]:  # replay ends at the other arm's first write
        is_within = not any(map(is_visible, operations(bodies(first)[0])))
    if is_within and (found := _with_all_uses(inner[0], region, overlaps)):
        return found
    try:
        part = slice(places[0], places[-1] + 1)
        return _Stretch(body, part, region, overlaps.lie_apart, reads_early=True)
    except _Unsuited:
        return None


def _accumulations(body: list[Statement], region: Region) -> list[slice]:
    """Each begins with a write, and has no other address in the region than that write's."""
    parts: list[slice] = []
    written = None
    for index, statement in enumerate(body):
        uses = _uses([statement], region)
        places = {(op.args[1], op.access.type, op.access.width) for op in uses}
        if places == written:
            parts[-1] = slice(parts[-1].start, index + 1)
        elif uses == [statement] and uses[0].opcode is oc.STORE:
            written = places
            parts.append(slice(index, index + 1))
        elif uses:
            written = None
    return [part for part in parts if part.stop > part.start + 1]


class _Stretch:
    """Statements whose writes to a region are at fixed distances from one another.

    So are its reads, but for those that cannot meet any of the writes.
    """

    def __init__(
        self,
        body: list[Statement],
        part: slice,
        region: Region,
        lie_apart: Callable[[Op, Op], bool],
        *,
        reads_early: bool,
    ) -> None:
        self._body, self._part, self._region = body, part, region
        self._reads_early = reads_early
        self._inside = set(walk(body[part]))
        self._spans: dict[Op, Span] = {}
        for each in walk(body[part]):
            if isinstance(each, Jump) and each.target not in self._inside:
                raise _Unsuited
            if isinstance(each, Loop) and _is_endless(each):
                raise _Unsuited
            if isinstance(each, Op) and each.opcode in (oc.LOAD, oc.STORE):
                if each.known_region is None or each.access.volatile:
                    raise _Unsuited
                self._spans[each] = span_of(each)
            elif isinstance(each, Op) and (each.opcode.effect or each.opcode.collective):
                raise _Unsuited
        self._own = self._near_writes(lie_apart)
        # From the lowest, an unsigned index that wraps below zero puts every cell out of bounds.
        self._model = model = min(self._own, key=lambda op: self._spans[op].start)
        self._origin, self._size = self._spans[model], model.access.scalar_size
        if not all(map(self._lines_up, self._own)):
            raise _Unsuited
        self._cells = sorted({cell for op in self._own for cell in self._cells_of(op)})
        if len(self._cells) > _MOST_CELLS:  # at once, as each access is compared with each cell
            raise _Unsuited
        prelude = computed_early(model.args[1], self._inside.__contains__)
        if prelude is None:
            raise _Unsuited
        self._prelude, self._base = prelude, prelude[-1]
        self.needs: set[Apart] = set()
        self._writes: Counter[int] = Counter()
        self._saves_accesses = False
        self._follow(body[part], set(), is_repeated=False)
        if not self._saves_accesses:
            raise _Unsuited

    def _near_writes(self, lie_apart: Callable[[Op, Op], bool]) -> list[Op]:
        uses = [op for op in self._spans if op.known_region is self._region]
        writes = {self._spans[op]: op for op in uses if op.opcode is oc.STORE}
        if not writes or len(writes) > _MOST_CELLS:
            raise _Unsuited
        span, first = next(iter(writes.items()))
        near = []
        for op in uses:
            is_alike = op.access.scalar_size == first.access.scalar_size
            if op.opcode is oc.STORE or (is_alike and self._spans[op].terms == span.terms):
                near.append(op)
            elif all(lie_apart(op, write) for write in writes.values()):
                del self._spans[op]
            else:
                raise _Unsuited
        return near

    def _lines_up(self, op: Op) -> bool:
        span = self._spans[op]
        distance = span.distance_from(self._origin)
        return (
            distance is not None
            and self._origin.can_lead(span)
            and not distance % self._size
            and (op.access.scalar_size == self._size)
        )

    def _cells_of(self, op: Op) -> range:
        """Each is named by its position."""
        return range(self._spans[op].start, self._spans[op].end, self._size)

    def _follow(self, body: list[Statement], dirty: set[int], *, is_repeated: bool) -> None:
        """`dirty` has the cells that may have been written so far."""
        for statement in body:
            if isinstance(statement, If):
                other = set(dirty)
                self._follow(statement.then, dirty, is_repeated=is_repeated)
                self._follow(statement.otherwise, other, is_repeated=is_repeated)
                dirty |= other
            elif isinstance(statement, Op):
                if statement in self._spans:
                    self._meet(statement, dirty, is_repeated)
            elif not isinstance(statement, Jump):
                (inner,) = bodies(statement)
                if isinstance(statement, Loop):
                    for op in operations(inner):
                        if op.opcode is oc.STORE and op.known_region is self._region:
                            dirty.update(self._cells_of(op))
                self._follow(inner, dirty, is_repeated=is_repeated or isinstance(statement, Loop))

    def _meet(self, access: Op, dirty: set[int], is_repeated: bool) -> None:
        region, writes = access.args[0].region, access.opcode is oc.STORE
        if region is self._region:
            cells = self._cells_of(access)
            if writes:
                self._writes.update(cells)
                self._saves_accesses |= is_repeated or self._writes[cells[0]] > 1
                dirty.update(cells)
            else:
                self._saves_accesses |= not dirty.isdisjoint(cells)
        elif (writes or dirty) and is_argument(region) and is_argument(self._region):
            span, terms = self._spans[access], self._origin.terms
            at_stake = self._cells if writes else dirty
            touched = (Span(terms, at, at + self._size) for at in at_stake)
            self.needs.add(Apart(self._region, region, all(map(span.lies_beside, touched))))

    def tests(self, steps: list[Statement]) -> list[Op]:
        """For a copy of the statements: that the cells are in bounds, and what they need holds."""
        steps += self._prelude
        numbers = {op.args[0].region: op.args[0] for op in self._spans}
        own, size = numbers[self._region], constant(I64, self._size)
        room = emit(steps, oc.ROOM, I64, own, size, constant(I1, 1))
        ends = [self._offset(cell) for cell in (self._cells[0], self._cells[-1])]
        steps += ends
        others = (numbers[it] for it in numbers if any(it is need.second for need in self.needs))
        return [
            *(emit(steps, oc.ULT, I1, end, room) for end in ends),
            *(emit(steps, oc.APART, I1, own, other) for other in others),
        ]

    def rewrite(self, function: Function) -> None:
        type = self._model.access.type
        variables = {cell: Var(type) for cell in self._cells}
        flags = self._flags()
        values: dict[Op, list[Op]] = {}
        changes: Changes = {}
        for op in self._own:
            cells = self._cells_of(op)
            if op.opcode is oc.LOAD:
                values[op] = [Op(oc.GET, type, (), variables[cell]) for cell in cells]
                changes[op] = [*values[op]]
                continue
            changes[op] = [_set(flags[cell], constant(I1, 1)) for cell in cells]
            for cell, value in zip(cells, op.args[2:], strict=True):
                changes[op] += (bits := Op(oc.BITCAST, type, (value,))), _set(variables[cell], bits)
        self._body[self._part] = [
            *self._prelude,
            *(self._reads(variables) if self._reads_early else ()),
            *(_set(flag, constant(I1, 0)) for flag in dict.fromkeys(flags.values())),
            *self._body[self._part],
            *(
                self._writes_if_set(variables, flags)
                if self._reads_early
                else self._write(variables)
            ),
        ]
        for body in all_bodies(function.body):
            apply_changes(body, changes)
            redirect_parts(body, values)

    def _flags(self) -> dict[int, Var]:
        """Whether each cell has been written. Those that are always written together share one."""
        places: defaultdict[int, set[Hashable]] = defaultdict(set)
        for number, body in enumerate(all_bodies(self._body[self._part])):
            run = 0
            for op in body:
                if not isinstance(op, Op):
                    run += 1
                elif op.opcode is oc.STORE and op.known_region is self._region:
                    for cell in self._cells_of(op):
                        places[cell].add((number, run))
        shared: defaultdict[Hashable, Var] = defaultdict(lambda: Var(I1))
        return {cell: shared[frozenset(places[cell])] for cell in sorted(places)}

    def _offset(self, cell: int) -> Op:
        return Op(oc.ADD, I64, (self._base, constant(I64, cell - self._origin.start)))

    def _reads(self, variables: dict[int, Var]) -> list[Statement]:
        model, made = self._model, list[Statement]()
        # Marked like this, it is checked even if it is unused or checks are off.
        access = model.access._replace(width=1, merged=((1, model.site),), stored=1)
        for cell, variable in variables.items():
            load = Op(oc.LOAD, VOID, (model.args[0], offset := self._offset(cell)), access)
            value = Op(oc.PART, access.type, (load,), 0)
            made += offset, load, value, _set(variable, value)
        return made

    def _write(self, variables: dict[int, Var]) -> list[Statement]:
        """As the first, so that out of bounds it is the same fault."""
        values = [Op(oc.GET, each.type, (), each) for each in variables.values()]
        args = self._model.args[0], self._base, *values
        return [*values, Op(oc.STORE, VOID, args, self._model.access)]

    def _writes_if_set(self, variables: dict[int, Var], flags: dict[int, Var]) -> list[Statement]:
        model, arms = self._model, defaultdict[Var, list[Statement]](list)
        access = model.access._replace(width=1, stored=0)
        for cell, flag in flags.items():
            offset, value = self._offset(cell), Op(oc.GET, access.type, (), variables[cell])
            arms[flag] += offset, value, Op(oc.STORE, VOID, (model.args[0], offset, value), access)
        made: list[Statement] = []
        for flag, arm in arms.items():
            made += (is_set := Op(oc.GET, I1, (), flag)), If(is_set, arm, [], model.site)
        return made


def _is_endless(loop: Loop) -> bool:
    inside = set(walk(loop.body))
    return all(each.target in inside for each in inside if isinstance(each, Jump))


def _set(variable: Var, value: Op) -> Op:
    return Op(oc.SET, VOID, (value,), variable)
