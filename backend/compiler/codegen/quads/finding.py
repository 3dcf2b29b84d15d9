"""Collects quads, from stores of four channels and from loops' sums back to the loads."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple, TypeAlias

from ....quick_dataclasses import dataclass, field
from ...analysis.addresses import is_private
from ...analysis.gang import DIVERGENT
from ...analysis.loops import last_sets
from ...analysis.shapes import Shapes
from ...ir import BITS, FLOATS, I1, Function, If, Jump, Loop, Op, Statement, Var, bodies, constructs
from ...ir import opcodes as oc

CHANNELS = 4
"""Of a quad. In a kernel that is written in `float2`, each has only two."""
Four: TypeAlias = tuple[Op | None, ...]
"""A value for each channel. None stands where any will do, as beside a `float3`."""

_LOOP_WEIGHT = 8
WIDTH_MATTERS = (oc.RSQRT, oc.ROUGH_RSQRT)
"""They have instructions for one register alone."""


@dataclass(eq=False, slots=True)
class Quad:
    """Like operations on each channel, the reads of four phis, or four channels of an access."""

    leader: Op
    """The access, the first read, or the last operation: it is worked out there."""
    members: Four = ()
    """A store has none."""
    operands: list[tuple[Four, Op]] = field(default_factory=list)
    """Each with the operation at which it is needed."""

    @property
    def values(self) -> Four:
        """Its members, or what a store moves."""
        return self.members or self.operands[0][0]


class Format(NamedTuple):
    """What a kernel's quads are like."""

    channels: int = CHANNELS
    bits: tuple[int, ...] = (32,)
    """What a channel may have."""


def is_packable(access: Op, shapes: Shapes, format: Format) -> bool:
    """Whether each item moves whole quads at an address of its own."""
    details, shape = access.access, shapes[access.args[1]]
    overlaps = 0 < abs(shape.stride or 0) < details.size
    is_run = shape.stride == details.scalar_size * format.channels
    is_usual = format.channels == CHANNELS and BITS[details.type] == 32
    return (
        details.width % format.channels == 0
        and (is_run or is_usual)  # others that lie apart have better ways
        and BITS[details.type] in format.bits
        and not (details.volatile or is_private(access) or shape.same_along_row)
        and shapes[access.args[0]].level != DIVERGENT
        and (not overlaps or (access.opcode is oc.LOAD and is_run))
    )


def stores_triple(op: Op) -> bool:
    """Such a store cannot move a quad, but what leads to it may be worked out in quads."""
    return op.opcode is oc.STORE and op.access.width == CHANNELS - 1


class Finder:
    def __init__(
        self, function: Function, shapes: Shapes, kept: Collection[Var], format: Format
    ) -> None:
        self.shapes, self._kept, self._format = shapes, kept, format
        self.channels = format.channels
        self.quads: list[Quad] = []
        self.places: dict[Op, tuple[Quad, int]] = {}
        """The quad and the channel of each member."""
        self.of_access: dict[Op, list[Quad]] = {}
        self.order: dict[Statement, int] = {}
        self.weights: dict[Statement, int] = {}
        """How often each runs, roughly."""
        self.users: defaultdict[Op, list[Statement]] = defaultdict(list)
        self._runs: dict[Op, int] = {}
        """The same number for operations with no other statement between them."""
        self._bodies: dict[Op, int] = {}
        self._of_variable: defaultdict[Var, list[Op]] = defaultdict(list)
        self._survey(function.body, 1)
        self._search(function)

    def _search(self, function: Function) -> None:
        for op in self._runs:
            self._claim_store(op)
        self._claim_operands(0)
        for op in self._runs:
            if stores_triple(op):
                self._claim_from(op.args[2:])
        for loop in constructs(function.body):
            if isinstance(loop, Loop):
                self._claim_sums(loop)

    def _width(self, access: Op) -> int:
        """Of the quads that it moves, or 0 if it cannot."""
        return self.channels * is_packable(access, self.shapes, self._format)

    def _fits(self, op: Op) -> bool:
        return op.type == I1 or BITS.get(op.type) in self._format.bits

    def _claim_store(self, store: Op) -> None:
        if store.opcode is oc.STORE and (width := self._width(store)):
            fours = (store.args[at : at + width] for at in range(2, len(store.args), width))
            self.of_access[store] = [Quad(store, operands=[(four, store)]) for four in fours]
            self.quads += self.of_access[store]

    def _claim_operands(self, first: int) -> None:
        for quad in islice(self.quads, first, None):  # the list grows
            for four, _ in quad.operands:
                self._claim(four)

    def _claim_sums(self, loop: Loop) -> None:
        """A `float4` that a loop adds up is worth packing even if it is never stored whole."""
        reads = [op for op in loop.body if isinstance(op, Op) and op.opcode is oc.GET]
        sums = [
            op for op in reads if op.type in FLOATS and op not in self.places and self._varies(op)
        ]
        if len(sums) % self.channels == 0:
            self._claim_from(sums)
            return
        # A sum of weights mostly stands beside that of the channels.
        updates = {phi: op.opcode for phi, op in last_sets(loop.body).items()}
        for _, alike in groupby(sums, lambda op: updates.get(op.variable)):
            self._claim_from(list(alike))

    def _claim_from(self, values: Sequence[Op]) -> None:
        """Makes quads of them in their order. The last may be a `float3`."""
        known = len(self.quads)
        for start in range(0, len(values), self.channels):
            self._claim((*values[start:], None, None, None)[: self.channels])
        self._claim_operands(known)

    def _survey(self, body: list[Statement], weight: int) -> None:
        run = len(self.order)
        for statement in body:
            self.order[statement], self.weights[statement] = len(self.order), weight
            if isinstance(statement, Op):
                self._runs[statement], self._bodies[statement] = run, id(body)
                for arg in statement.args:
                    self.users[arg].append(statement)
                if statement.opcode in (oc.GET, oc.SET):
                    self._of_variable[statement.variable].append(statement)
                continue
            if isinstance(statement, If):
                self.users[statement.condition].append(statement)
            for inner in bodies(statement):
                self._survey(inner, self._weight_within(statement, inner, weight))
            run = len(self.order)

    def _weight_within(self, construct: Statement, body: list[Statement], weight: int) -> int:
        if isinstance(construct, Loop):
            return weight * _LOOP_WEIGHT
        is_exit = isinstance(construct, If) and bool(body) and isinstance(body[-1], Jump)
        is_taken_once = is_exit and self.shapes.levels[construct] != DIVERGENT
        return max(1, weight // _LOOP_WEIGHT) if is_taken_once else weight

    def _add(self, quad: Quad) -> None:
        self.quads.append(quad)
        self.places.update((op, (quad, index)) for index, op in enumerate(quad.members) if op)

    def _claim(self, four: Four) -> None:
        """Makes a quad of those values if three in four of them are alike."""
        free = [op for op in four if op and op not in self.places and self._varies(op)]
        for op in free:
            if op.opcode is oc.PART:
                self._claim_load(op.args[0])
        kinds = {op: self._kind(op) for op in free if op.opcode is not oc.PART}
        for kind, count in Counter(kinds.values()).items():
            if kind and 4 * count >= 3 * len(four):
                members = tuple(
                    op if op and kinds.get(op) == kind and op not in four[:index] else None
                    for index, op in enumerate(four)
                )
                self._claim_alike(members)

    def _varies(self, op: Op) -> bool:
        return self.shapes[op].stride is None and self._fits(op)

    def _kind(self, op: Op) -> tuple[object, ...] | None:
        """The same for operations that one instruction can stand for."""
        common = op.opcode, op.type, self._bodies.get(op), self.shapes[op].by_row
        if op.opcode is oc.GET:
            return None if op.variable in self._kept else (*common, op.variable.owner)
        if op.opcode is oc.PICK:
            return *common, op.args[0].type, *op.args[1:]
        if op.opcode.pure and op.opcode not in WIDTH_MATTERS and all(map(self._fits, op.args)):
            return *common, *(arg.type for arg in op.args), _shortcut_of(op)
        return None

    def _claim_load(self, load: Op) -> None:
        if load in self.of_access or load.opcode is not oc.LOAD:
            return
        if width := self._width(load):
            parts = {part.index: part for part in self.users[load] if isinstance(part, Op)}
            channels = tuple(map(parts.get, range(load.access.width)))
            starts = range(0, len(channels), width)
            self.of_access[load] = [Quad(load, channels[at : at + width]) for at in starts]
            for quad in self.of_access[load]:
                self._add(quad)

    def _claim_alike(self, members: Four) -> None:
        ops = sorted(filter(None, members), key=self.order.__getitem__)
        if ops[0].opcode is not oc.GET:
            operands = [
                (tuple(op and op.args[index] for op in members), ops[-1])
                for index in range(1 if ops[0].opcode is oc.PICK else len(ops[0].args))
            ]
            self._add(Quad(ops[-1], members, operands))
        elif len({self._runs[op] for op in ops}) == 1 and (sets := list(self._sets(members))):
            self._add(Quad(ops[0], members, sets))

    def _sets(self, reads: Four) -> Iterator[tuple[Four, Op]]:
        """The values that those phis get, or none unless they always get them together."""
        uses = [self._of_variable[read.variable] for read in reads if read]
        runs = {tuple((op.opcode, self._runs[op]) for op in each) for each in uses}
        if len(runs) > 1 or [opcode for opcode, _ in min(runs, key=len)].count(oc.GET) > 1:
            return
        for together in zip(*uses, strict=True):
            if together[0].opcode is oc.SET:
                values = {op.variable: op.args[0] for op in together}
                four = tuple(read and values[read.variable] for read in reads)
                yield four, max(together, key=self.order.__getitem__)


def _shortcut_of(op: Op) -> object:
    """A constant divisor or count gets no guard, and one operation decides that for its quad."""
    is_guarded = op.opcode.divides or op.opcode in (oc.SHL, oc.LSHR, oc.ASHR)
    if not is_guarded or op.args[1].opcode is not oc.CONST:
        return None
    return op.args[1].number if op.opcode.divides else oc.CONST
