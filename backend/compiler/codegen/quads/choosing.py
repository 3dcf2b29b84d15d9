"""Keeps the groups of quads that save more shuffles at loads and stores than they add elsewhere."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from ....optimisations import Optimisation
from ....quick_dataclasses import dataclass, field
from ...analysis.shapes import Shapes
from ...ir import Function, Loop, Op, Statement, Var, constructs, operations
from ...ir import opcodes as oc
from ..text import Module
from .finding import CHANNELS, Finder, Format, Four, Quad, is_packable, stores_triple

# In instructions for each register of a packed vector.
_TRANSPOSE = 3.0
_GATHERED_TRANSPOSE = 2.0
"""Putting the items' pieces together is then needed either way."""
_SWIZZLE = 1.0
_SPREAD = 1.5
"""Of one value to all the channels of its item."""
MOST_SPREAD = 2
"""For more values in one quad, a transpose is shorter."""


@dataclass
class Packing:
    places: dict[Op, tuple[Quad, int]] = field(default_factory=dict)
    """The quad and the channel of each value that is packed."""
    of_access: dict[Op, list[Quad]] = field(default_factory=dict)
    of_variable: dict[Var, tuple[Quad, int]] = field(default_factory=dict)
    shared_loads: set[Op] = field(default_factory=set)
    """Those of one quad for a whole row, which packed operations take as it is."""
    has_bundles: bool = False
    channels: int = CHANNELS


def choose_packing(
    function: Function, shapes: Shapes, module: Module, kept: Collection[Var] = (), *, tuned: bool
) -> Packing:
    if not module.settings.allows(Optimisation.QUADS) or shapes.gang.lanes < CHANNELS:
        return Packing()
    is_any = tuned and module.settings.allows(Optimisation.PACKED_TYPES)
    format = Format(bits=(8, 16, 32, 64)) if is_any else Format()
    packing = _packing_of(format, function, shapes, module, kept)
    tries_pairs = tuned and not packing.places and module.settings.allows(Optimisation.PACKED_PAIRS)
    return (
        _packing_of(format._replace(channels=2), function, shapes, module, kept)
        if tries_pairs
        else packing
    )


def _packing_of(
    format: Format, function: Function, shapes: Shapes, module: Module, kept: Collection[Var]
) -> Packing:
    accesses = [op for op in operations(function.body) if op.opcode.accesses]
    kinds = {op.opcode for op in accesses if is_packable(op, shapes, format)}
    kinds.update(op.opcode for op in accesses if stores_triple(op))
    if oc.LOAD not in kinds:
        return Packing()
    if oc.STORE not in kinds and not any(isinstance(it, Loop) for it in constructs(function.body)):
        return Packing()
    found = Finder(function, shapes, kept, format)
    registers = format.channels * shapes.gang.lanes / module.target.lanes
    return Chooser(found, registers).packing()


class Chooser:
    def __init__(self, found: Finder, registers: float) -> None:
        self._found, self._shapes, self._registers = found, found.shapes, registers
        self._quads = dict.fromkeys(found.quads)
        self._places = dict(found.places)
        self._members: defaultdict[Quad, list[Op]] = defaultdict(list)
        for op, (quad, _) in found.places.items():
            self._members[quad].append(op)
        self._needed_at: dict[Statement, Op] = {}
        """For the operations that take packed operands, where they do so."""

    def packing(self) -> Packing:
        self._note_needs()
        while early := [quad for quad in self._quads if self._is_needed_early(quad)]:
            self._drop(early)
        self._drop(quad for group in self._groups() if self._gain(group) <= 0 for quad in group)
        places, accesses = self._places, self._found.of_access.items()
        fours = [four for quad in self._quads for four, _ in quad.operands]
        return Packing(
            places,
            {access: quads for access, quads in accesses if quads[0] in self._quads},
            {op.variable: place for op, place in places.items() if op.opcode is oc.GET},
            {load for four in fours if (load := self._shared_load(four))},
            channels=self._found.channels,
        )

    def _note_needs(self) -> None:
        self._needed_at.clear()
        for quad in self._quads:
            if quad.leader.opcode is oc.GET:
                variables = {op.variable for op in quad.members if op}
                for four, last in quad.operands:
                    users = (user for op in four if op for user in self._found.users[op])
                    self._needed_at.update((op, last) for op in users if _sets(op, variables))
            else:
                takers = [quad.leader] if quad.leader.opcode.accesses else quad.members
                self._needed_at.update((op, quad.leader) for op in takers if op)

    def _drop(self, quads: Iterable[Quad]) -> None:
        for quad in list(quads):
            del self._quads[quad]
            for op in self._members[quad]:
                del self._places[op]
        self._note_needs()

    def _is_needed_early(self, quad: Quad) -> bool:
        """Whether one channel is used before the last can be worked out."""
        order = self._found.order
        users = (user for op in self._members[quad] for user in self._found.users[op])
        return any(order[self._needed_at.get(user, user)] <= order[quad.leader] for user in users)

    def _groups(self) -> list[list[Quad]]:
        """Those that take operands from each other, or share an access."""
        links: defaultdict[Quad, list[Quad]] = defaultdict(list)
        for quad in self._quads:
            sources = [source for four, _ in quad.operands for source in self._sources(four)]
            for other in sources + self._found.of_access.get(quad.leader, []):
                links[quad].append(other)
                links[other].append(quad)
        groups, seen = [], set[Quad]()
        for first in self._quads:
            if first not in seen:
                seen.add(first)
                groups.append(group := [first])
                for quad in group:
                    group += (new := [it for it in dict.fromkeys(links[quad]) if it not in seen])
                    seen.update(new)
        return groups

    def _sources(self, four: Four) -> list[Quad]:
        return list(dict.fromkeys(self._places[op][0] for op in four if op in self._places))

    def _gain(self, group: list[Quad]) -> float:
        weights = self._found.weights
        fours = {four for quad in group for four, _ in quad.operands}
        packing = sum(
            self._cost_of(four) * max(weights.get(op, 1) for op in four if op) for four in fours
        )
        unpacking = sum(map(self._cost_of_unpacking, group))
        own = sum(self._own_gain(quad) * weights[quad.leader] for quad in group)
        return own - (packing + unpacking) * self._registers

    def _own_gain(self, quad: Quad) -> float:
        leader, members = quad.leader, self._members[quad]
        if leader.opcode.accesses:
            channels = self._found.channels
            is_run = self._shapes[leader.args[1]].stride == leader.access.scalar_size * channels
            used = len(members) if leader.opcode is oc.LOAD else channels
            return min(_TRANSPOSE if is_run else _GATHERED_TRANSPOSE, used) * channels
        return 0 if leader.opcode is oc.GET else len(members) - self._registers

    def _cost_of_unpacking(self, quad: Quad) -> float:
        """For the users of single channels."""
        weights, channels, weight = self._found.weights, set(), 0
        for op in self._members[quad]:
            for user in self._found.users[op]:
                if user not in self._needed_at or (isinstance(user, Op) and _is_address(op, user)):
                    channels.add(self._places[op][1])
                    weight = max(weight, weights[user])
        return self._cost_of_channels(len(channels)) * min(weight, weights[quad.leader])

    def _cost_of_channels(self, count: int) -> float:
        return min(_TRANSPOSE, count)

    def _cost_of(self, four: Four) -> float:
        """Of making a packed vector of those values."""
        values = {op for op in four if op and op not in self._places}
        apart = sum(not self._shapes[op].same_along_row for op in values)
        if apart > MOST_SPREAD:
            return _TRANSPOSE
        pieces = len(self._sources(four)) + apart + (len(values) > apart)
        is_moved = any(
            self._places[op][1] != channel for channel, op in enumerate(four) if op in self._places
        )
        return apart * _SPREAD + (is_moved + (pieces - 1) / 2) * _SWIZZLE

    def _shared_load(self, four: Four) -> Op | None:
        loads = [op.args[0] for op in set(four) if op and op.opcode is oc.PART]
        if (
            len(loads) >= min(len(four), CHANNELS - 1)
            and len(set(loads)) == 1
            and loads[0].opcode is oc.LOAD
        ):
            return loads[0] if self._shapes[loads[0]].same_along_row else None
        return None


def _sets(statement: Statement, variables: set[Var]) -> bool:
    return (
        isinstance(statement, Op) and statement.opcode is oc.SET and statement.variable in variables
    )


def _is_address(op: Op, user: Op) -> bool:
    return user.opcode.accesses and op in user.args[:2]
