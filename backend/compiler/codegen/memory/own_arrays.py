"""Accesses of an interleaved private array, at an index that may differ from item to item.

One element of all the items' copies is a run of memory. So a short array is swept, element by
element under a mask, which costs less than a gather and far less than a scatter. In a longer one,
the items often turn out to agree on the index.
"""

from __future__ import annotations

from functools import partial

from ....optimisations import Optimisation
from ...ir import I32, Op
from ..frame import Bounds, Frame
from ..operands import literal, series, vector_type
from ..text import Indexed
from ..values import Values
from .lanewise import transfer_indexed
from .scattered import Scattered
from .separate import Separate
from .strategy import Attempt


def suits_own_array(values: Values, frame: Frame, access: Op) -> bool:
    return (
        frame.unit.tuned
        and access.known_region in frame.layout.interleaved
        and values.code.allows(Optimisation.OWN_ARRAYS)
    )


class OwnArray(Scattered):
    def __init__(self, values: Values, frame: Frame, op: Op) -> None:
        super().__init__(values, frame, op)
        assert self.region is not None
        self._element = frame.layout.interleaved[self.region]
        self._length = self.region.size // self._element
        self._ints = vector_type(I32, self.lanes)

    def emit(self) -> list[list[str]]:
        bounds, parts = self.bounds(), range(self.gang.parts)
        test = self.code.all_of([self.indexed(bounds, part)[0] for part in parts])

        def fast() -> list[str]:
            return [each for part in parts for each in self._move(bounds, part)]

        def slow() -> list[str]:
            separate = Separate(self.values, self.frame, self.op)
            return [each for part in separate.emit() for each in part]

        return self.run_parts([Attempt(test, fast, slow)])

    def _apply(self, operation: str, vector: str, number: int) -> str:
        return self.code.value(
            f"{operation} {self._ints} {vector}, {literal(I32, number, self.lanes)}"
        )

    def _move(self, bounds: Bounds, part: int) -> list[str]:
        code, shift = self.code, self._element.bit_length() - 1
        indices = self._apply("lshr", self.short_offsets(part), shift)
        first = code.at(bounds.base, part * self.lanes * self._element)
        if self._length * self.access.width <= self.lanes:
            return self._sweep(first, indices, part)
        mask = self.values.part_mask(part)
        # An idle part has no first item, and then agrees on the array's first element.
        bits = code.value(f"or i64 {code.masks.bits(mask, self.lanes)}, {1 << self.lanes - 1}")
        leader = code.value(f"call i64 @llvm.cttz(i64 {bits}, i1 true)")
        active = code.select(I32, self.lanes, mask, indices, "zeroinitializer")
        common = code.value(f"extractelement {self._ints} {active}, i64 {leader}")
        differs = code.value(
            f"icmp ne {self._ints} {indices}, {code.splat(I32, common, self.lanes)}"
        )
        strays = code.masks.within(mask, code.masks.made(differs), self.lanes)
        return code.either(
            code.masks.compare("eq", strays, self.lanes, 0),
            self.vector,
            self.scoped(partial(self._at_one_index, first, common, part, mask)),
            self.scoped(partial(self._lane_by_lane, first, indices, part)),
            likely=False,
        )

    def _at_one_index(self, first: str, index: str, part: int, mask: str | None) -> list[str]:
        code, step, loaded = self.code, self.gang.size * self._element, []
        start = code.value(f"getelementptr [{step} x i8], ptr {first}, i32 {index}")
        for scalar in range(self.access.width):
            address = code.at(start, scalar * step)
            old = code.value(f"load {self.vector}, ptr {address}, align 1")
            if self.writes:
                new = self.values.vector(self.op.args[2 + scalar], part)
                new = code.blend(self.access.type, self.lanes, mask, new, old)
                code.do(f"store {self.vector} {new}, ptr {address}, align 1")
            else:
                loaded.append(old)
        return loaded

    def _sweep(self, first: str, indices: str, part: int) -> list[str]:
        code, lanes, loaded = self.code, self.lanes, list[str]()
        if self.writes:
            nowhere = literal(I32, -1, lanes)
            indices = code.select(I32, lanes, self.values.part_mask(part), indices, nowhere)
        for index in range(max(1, self._length - self.access.width + 1)):
            is_here = code.masks.made(self._apply("icmp eq", indices, index))
            found = self._at_one_index(first, str(index), part, is_here)
            loaded = [
                code.select(self.access.type, lanes, is_here, new, old)
                for new, old in zip(found, loaded or found, strict=True)
            ]
        return loaded

    def _lane_by_lane(self, first: str, indices: str, part: int) -> list[str]:
        code, lanes, loaded = self.code, self.lanes, []
        runs = self._apply("mul", indices, self.gang.size)
        places = code.value(f"add {self._ints} {runs}, {series(I32, range(lanes))}")
        one, mask = self.access._replace(width=1), self.values.part_mask(part)
        if mask is not None and not (self.writes or code.target.has_mask_registers):
            places, mask = code.select(I32, lanes, mask, places, "zeroinitializer"), None
        for scalar in range(self.access.width):
            start = code.at(first, scalar * self.gang.size * self._element)
            stored = [self.values.vector(self.op.args[2 + scalar], part)] if self.writes else None
            at = Indexed(start, self._element, I32, places)
            loaded += transfer_indexed(code, one, lanes, at, mask, stored)
        return loaded
