"""Puts the source's vectors together again, in code that runs one item at a time.

The IR has a scalar for each channel of a `float16` or a `short8`. A *bundle* is a quad as wide as
such a vector. LLVM would find only those that end in a store, and only at its full effort.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator

from ...analysis.shapes import Shapes
from ...ir import BITS, Function, Op, Var, operations
from ...ir import opcodes as oc
from ..text import Module
from .choosing import Chooser, Packing
from .finding import Finder, Format, Four, Quad

_WIDTHS = 16, 8, 4, 2
_LEAST_BYTES = 8
_LEAST_BYTES_IN_A_PAIR = 16
_ONLY_SCALAR = frozenset((oc.ROOM, oc.APART, oc.COUNT, oc.IN_SPACE))


def choose_bundles(
    function: Function, shapes: Shapes, module: Module, kept: Collection[Var], fixed: Container[Op]
) -> Packing | None:
    """The operations in `fixed` stay scalars."""
    if not any(_width(op, shapes) for op in operations(function.body) if op.opcode is oc.LOAD):
        return None
    packing = _BundleChooser(_BundleFinder(function, shapes, kept, fixed), module).packing()
    packing.has_bundles = True
    return packing if packing.places else None


def _width(op: Op, shapes: Shapes) -> int:
    """That of an access which can move a bundle, or else 0."""
    access = op.access
    is_vector = access.width in _WIDTHS and not access.merged
    is_vector &= access.size >= (_LEAST_BYTES_IN_A_PAIR if access.width == 2 else _LEAST_BYTES)
    is_simple = op.known_region is not None or access.space != "private"
    is_simple &= not access.volatile and shapes[op.args[1]].same_along_row
    return access.width if is_vector and is_simple else 0


class _BundleFinder(Finder):
    """It goes forward from the loads as well as back from the stores."""

    def __init__(
        self, function: Function, shapes: Shapes, kept: Collection[Var], fixed: Container[Op]
    ) -> None:
        self._fixed = fixed
        super().__init__(function, shapes, kept, Format())

    def _width(self, access: Op) -> int:
        return _width(access, self.shapes)

    def _fits(self, op: Op) -> bool:
        return op.type in BITS

    def _varies(self, op: Op) -> bool:
        is_special = op.opcode.leaf or op.opcode in _ONLY_SCALAR or op in self.shapes.guesses
        return self._fits(op) and not (is_special or op in self._fixed)

    def _search(self, function: Function) -> None:
        """The widest first, or a `float16` that ends up in a `float4` would be four of those."""
        accesses = [op for op in self._runs if op.opcode in (oc.LOAD, oc.STORE)]
        for width in _WIDTHS:
            first = len(self.quads)
            for op in accesses:
                if op.access.width == width:
                    self._claim_load(op)
                    self._claim_store(op)
            self._claim_operands(first)
            for quad in self.quads:  # the list grows
                for users in self._alike_users(quad):
                    if len(users) == width:
                        first = len(self.quads)
                        self._claim(users)
                        self._claim_operands(first)

    def _claim_alike(self, members: Four) -> None:
        """Channels are lowered in their order, which a swizzle further on does not change."""
        ops = sorted(filter(None, members), key=self.order.__getitem__)
        if not set(ops).isdisjoint(arg for op in ops for arg in op.args):
            return  # as after `v.hi += v.lo`, they are from two operations of the source
        super()._claim_alike(tuple(ops) if len(ops) == len(members) else members)

    def _alike_users(self, quad: Quad) -> Iterator[Four]:
        """First those that treat each channel alike, then those as in `v.lo + v.hi`."""
        width = len(quad.members)
        by_form: defaultdict[object, list[Op | None]] = defaultdict(lambda: [None] * width)
        for channel, member in enumerate(quad.members):
            seen = Counter[object]()
            for user, kind in self._free_users(member):
                seen[kind] += 1
                by_form[kind, seen[kind]][channel] = user
        for users in by_form.values():
            if len(set(users)) == width:
                yield tuple(users)
        by_kind: defaultdict[object, dict[Op, None]] = defaultdict(dict)
        for member in quad.members:
            for user, kind in self._free_users(member):
                by_kind[kind][user] = None
        for alike in by_kind.values():
            if len(alike) in _WIDTHS:
                yield tuple(sorted(alike, key=self.order.__getitem__))

    def _free_users(self, value: Op | None) -> Iterator[tuple[Op, object]]:
        """Each with its kind. A phi's read stands for what sets it."""
        for user in self.users[value] if value else ():
            if isinstance(user, Op):
                uses = self._of_variable[user.variable] if user.opcode is oc.SET else [user]
                for op in uses:
                    if op not in self.places and self._varies(op) and (kind := self._kind(op)):
                        yield op, kind


class _BundleChooser(Chooser):
    """Costs are in instructions."""

    def __init__(self, found: Finder, module: Module) -> None:
        super().__init__(found, 1)
        self._register_bits = 32 * module.target.lanes

    def _own_gain(self, quad: Quad) -> float:
        ops = list(filter(None, quad.values))
        if quad.leader.opcode is oc.GET or not ops:
            return 0
        return len(ops) - max(1, len(quad.values) * BITS[ops[0].type] / self._register_bits)

    def _cost_of_channels(self, count: int) -> float:
        return count

    def _cost_of(self, four: Four) -> float:
        values = {op for op in four if op and op not in self._places}
        inserted = sum(op.opcode is not oc.CONST for op in values)
        sources = self._sources(four)
        is_moved = any(len(quad.members) != len(four) for quad in sources) or any(
            self._places[op][1] != channel for channel, op in enumerate(four) if op in self._places
        )
        return inserted + max(is_moved, len(sources) - 1)

    def _shared_load(self, four: Four) -> None:
        return None
