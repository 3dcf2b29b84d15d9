"""Accesses whose lanes follow a fixed pattern within a few vectors: whole moves, fixed shuffles.

The short stages of sorting networks and FFTs are of this kind, once their spans are constants.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ....optimisations import Optimisation
from ...abi import PADDING, SCRATCH_MARGIN
from ...analysis.patterns import Pattern, find_patterns
from ...analysis.shapes import Shapes
from ...ir import I1, I32, Op
from ...ir import opcodes as oc
from ..frame import Bounds, Frame
from ..operands import series, vector_type
from ..text import Module
from ..values import Values
from .nearby import run_fits
from .scattered import Scattered
from .strategy import Attempt

_FEWEST_LANES = 8
_MOST_RUNS = 4
"""More take as many shuffles as a gather takes cycles."""


class Cover(NamedTuple):
    """Runs of memory that hold all that a part accesses. Places count scalars from its first."""

    places: list[int]
    """Of each lane."""
    starts: list[int]
    length: int
    is_sure: bool
    reach: tuple[int, int]
    """If it is sure, the least offset in any gang, and the end of the greatest."""


def find_covers(access: Op, shapes: Shapes, module: Module) -> list[Cover] | None:
    """One for each column of the gang, if whole vectors pay."""
    region, lanes = access.known_region, shapes.gang.lanes
    if region is None or region.space == "private" or access.access.volatile:
        return None
    if lanes < _FEWEST_LANES or not module.settings.allows(Optimisation.PATTERNS):
        return None
    is_shared_store = access.opcode is oc.STORE and region.space != "local"
    if access.opcode is oc.ATOMIC or (is_shared_store and not module.target.has_mask_registers):
        return None
    covers = [_cover(access, each, lanes) for each in find_patterns(access.args[1], shapes)]
    return list(filter(None, covers)) if covers and all(covers) else None


def _cover(access: Op, pattern: Pattern, lanes: int) -> Cover | None:
    size, width = access.access.scalar_size, access.access.width
    if any(distance % size for distance in pattern.distances):
        return None
    places = [distance // size for distance in pattern.distances]
    needed = sorted({place + index for place in places for index in range(width)})
    if access.opcode is oc.STORE and len(needed) < lanes * width:
        return None
    # Other accesses then use the same runs, and their loads need not wait for a store to end.
    phases = {start // size % lanes for start in pattern.starts}
    phase = phases.pop() if len(phases) == 1 and _is_local(access) else None
    length = lanes
    if phase is None:
        length = min(lanes, 1 << (needed[-1] + 1 - needed[0]).bit_length() - 1)
    starts: list[int] = []
    for place in needed:
        if not starts or place >= starts[-1] + length:
            inside = min(place, needed[-1] + 1 - length)
            starts.append(inside if phase is None else place - (place + phase) % lanes)
    if len(starts) > _MOST_RUNS or length == 1:
        return None
    reach = min(pattern.starts) + needed[0] * size, max(pattern.starts) + (needed[-1] + 1) * size
    return Cover(places, starts, length, pattern.is_sure, reach)


def _is_local(access: Op) -> bool:
    """Such memory is the thread's own and has margins, so it can be read and written back."""
    return access.known_region is not None and access.known_region.space == "local"


class Patterned(Scattered):
    def __init__(self, values: Values, frame: Frame, op: Op, covers: list[Cover]) -> None:
        super().__init__(values, frame, op)
        self._covers = covers

    def attempt(self, bounds: Bounds, part: int) -> Attempt:
        code, size = self.code, self.access.scalar_size
        cover, mask = self._covers[part % self.gang.columns], self.values.part_mask(part)
        first, tests = self._locate(cover, part)
        if not self._is_inside(cover):
            tests += self._bounds_tests(bounds, cover, first, part)

        def fast() -> list[str]:
            addresses = [code.at(code.at(bounds.base, first), each * size) for each in cover.starts]
            if stored := self.stored(part):
                return self._store(cover, addresses, stored, mask)
            return self._channels(cover, self._read(cover, addresses))

        return Attempt(code.all_of(tests), fast, lambda: self.careful(bounds, part))

    def _is_inside(self, cover: Cover) -> bool:
        """Whether every lane, active or not, is sure to be in bounds."""
        assert self.region
        if not cover.is_sure or (self.writes and self.region.space == "constant"):
            return False
        return cover.reach[0] >= 0 and cover.reach[1] <= self.frame.unit.known_size(self.region)

    def _locate(self, cover: Cover, part: int) -> tuple[str, list[str | None]]:
        """The first lane's offset, and the tests that the others follow the pattern from there."""
        code, lanes = self.code, self.lanes
        start, scale, type, indices = self.offsets(part)
        vector = vector_type(type, lanes)
        steps = [place * self.access.scalar_size // scale for place in cover.places]
        indices = code.value(f"freeze {vector} {indices}")
        index = code.value(f"extractelement {vector} {indices}, i32 0")
        tests: list[str | None] = []
        if not cover.is_sure:
            firsts = code.splat(type, index, lanes)
            expected = code.value(f"add {vector} {firsts}, {series(type, steps)}")
            strays = code.value(f"icmp ne {vector} {indices}, {expected}")
            tests.append(code.masks.compare("eq", strays, lanes, 0))
        index = code.value(f"sext i32 {index} to i64") if type == I32 else index
        if type == I32 and not cover.is_sure:  # none may have wrapped around
            lowest = code.value(f"add i64 {index}, {(1 << 31) + min(steps)}")
            room = (1 << 32) - (max(steps) - min(steps))
            tests.append(code.value(f"icmp ult i64 {lowest}, {max(room, 0)}"))
        return code.value(f"add i64 {start}, {code.value(f'mul i64 {index}, {scale}')}"), tests

    def _bounds_tests(
        self, bounds: Bounds, cover: Cover, first: str, part: int
    ) -> list[str | None]:
        if _is_local(self.op) and self.values.mask is not None:  # idle lanes may lie in the margin
            low, high = cover.starts[0], cover.starts[-1] + cover.length
            is_near = self._holds(bounds, first, low, high, SCRATCH_MARGIN - PADDING)
            return [is_near, self.indexed(bounds, part)[0]]
        low, high = min(cover.places), max(cover.places) + self.access.width
        return [self._holds(bounds, first, low, high, 0)]

    def _holds(self, bounds: Bounds, first: str, low: int, high: int, margin: int) -> str:
        """Whether those places are in bounds, or no further out than the margin."""
        code, size = self.code, self.access.scalar_size
        lowest = code.value(f"add i64 {first}, {low * size + margin}")
        room = code.value(f"add i64 {bounds.size}, {2 * margin}")
        return run_fits(code, lowest, (high - low) * size, room)

    def _read(self, cover: Cover, addresses: list[str]) -> list[str]:
        run = vector_type(self.access.type, cover.length)
        return [self.code.value(f"load {run}, ptr {each}, align 1") for each in addresses]

    def _channels(self, cover: Cover, runs: list[str]) -> list[str]:
        def position(place: int) -> int:
            run = next(n for n, start in enumerate(cover.starts) if place < start + cover.length)
            return run * cover.length + place - cover.starts[run]

        return [
            self._picked(runs, cover.length, [position(place + index) for place in cover.places])
            for index in range(self.access.width)
        ]

    def _picked(self, vectors: list[str], length: int, order: Sequence[int]) -> str:
        """A shuffle of any number of vectors."""
        count = 1 << (len(vectors) - 1).bit_length()
        padded = vectors + ["poison"] * (count - len(vectors))
        whole = self.code.concatenate(self.access.type, length, padded)
        return self.code.shuffle(self.access.type, count * length, whole, "poison", order)

    def _store(
        self, cover: Cover, addresses: list[str], stored: list[str], mask: str | None
    ) -> list[str]:
        code, type, lanes, length = self.code, self.access.type, self.lanes, cover.length
        olds = self._read(cover, addresses) if _is_local(self.op) else []
        if olds and mask is not None:
            pairs = zip(stored, self._channels(cover, olds), strict=True)
            stored, mask = [code.select(type, lanes, mask, new, old) for new, old in pairs], None
        sources = {
            place + index: index * lanes + lane
            for lane, place in enumerate(cover.places)
            for index in range(len(stored))
        }
        for number, (start, address) in enumerate(zip(cover.starts, addresses, strict=True)):
            order = [sources.get(place) for place in range(start, start + length)]
            run, flags = self._picked(stored, lanes, [each or 0 for each in order]), None
            if mask is not None:
                owners = [lanes if each is None else each % lanes for each in order]
                flags = code.shuffle(I1, lanes, mask, "zeroinitializer", owners)
            elif None in order:
                flags = series(I1, [each is not None for each in order])
            if olds:
                run, flags = code.blend(type, length, flags, run, olds[number]), None
            operands = f"{vector_type(type, length)} {run}, ptr {address}"
            if flags:
                code.do(f"call void @llvm.masked.store({operands}, <{length} x i1> {flags})")
            else:
                code.do(f"store {operands}, align 1")
        return []
