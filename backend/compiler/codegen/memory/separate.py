"""Accesses in which each item may address another object, such as its own private array."""

from __future__ import annotations

from ...ir import I32, I64
from ..layout import item_stride
from ..operands import literal, series, vector_type
from .lanewise import check_lanes, checked_load, transfer
from .strategy import Attempt, Strategy
from .strays import Places
from .uniform import Uniform


class Separate(Strategy):
    def emit(self) -> list[list[str]]:
        element = self.frame.layout.interleaved.get(self.region) if self.region else None
        code, access, step = self.code, self.access, (element or 0) * self.gang.size
        results = []
        for part in range(self.gang.parts):
            if self.writes or not self._checks:
                pointers, mask = self.lane_addresses(part)
                loaded = transfer(code, access, self.lanes, pointers, mask, self.stored(part), step)
            else:
                at, mask = self.places(part), self.values.part_mask(part)
                loaded = checked_load(
                    code, access, self.lanes, at, mask, self.blame(part, self.access), step
                )
            results.append(loaded)
        return results

    @property
    def _checks(self) -> bool:
        return bool(self.checked) and not self.is_proved()

    def lane_addresses(self, part: int) -> tuple[str, str | None]:
        """Every lane's address, and the mask of those that may use it."""
        at, mask = self.places(part), self.values.part_mask(part)
        if self._checks:
            facts = self.facts(part, self.access)
            mask = check_lanes(self.code, self.access, self.lanes, at, mask, facts)
        return at.pointers, mask

    def places(self, part: int) -> Places:
        code, values, lanes = self.code, self.values, self.lanes
        words = vector_type(I64, lanes)
        numbers, offsets = values.vector(self.number, part), values.vector(self.offset, part)
        items = range(part * lanes, (part + 1) * lanes)
        if self.region is not None:
            base, size, number, *_ = self.frame.bounds(self.region, self.writes)
            numbers, sizes = code.splat(I32, number, lanes), code.splat(I64, size, lanes)
            places, spacing = offsets, item_stride(self.region)
            if element := self.frame.layout.interleaved.get(self.region):
                whole = code.value(f"and {words} {offsets}, {literal(I64, -element, lanes)}")
                places = code.value(f"mul {words} {whole}, {literal(I64, self.gang.size, lanes)}")
                spacing = element
            if spacing and lanes > 1:
                places = code.value(
                    f"add {words} {places}, {series(I64, [i * spacing for i in items])}"
                )
            pointers = code.value(f"getelementptr i8, ptr {base}, {words} {places}")
        else:
            bases, sizes, strides = self.look_up(numbers, lanes)
            if self.access.space == "private":
                memory = code.value(f"ptrtoint ptr {self.frame.gang_memory} to i64")
                own = code.value(f"mul {words} {strides}, {series(I64, items) if lanes > 1 else 0}")
                own = code.value(f"add {words} {own}, {code.splat(I64, memory, lanes)}")
                shared = code.value(f"icmp eq {words} {strides}, zeroinitializer")
                own = code.select(I64, lanes, shared, "zeroinitializer", own)
                bases = code.value(f"add {words} {bases}, {own}")
            else:
                sizes = self.unless_private(sizes, strides, lanes)
            addresses = code.value(f"add {words} {bases}, {offsets}")
            pointers = code.value(f"inttoptr {words} {addresses} to {vector_type('ptr', lanes)}")
        return Places(numbers, pointers, offsets, sizes)


class Interleaved(Uniform):
    """The same element of every item's private array, which is one run of memory."""

    def emit(self) -> list[list[str]]:
        assert self.region is not None
        element = self.frame.layout.interleaved[self.region]
        code, values, gang = self.code, self.values, self.gang
        bounds, offset = self.frame.bounds(self.region), values.scalar(self.offset)
        width, parts = self.access.width, range(gang.parts)

        def fast() -> list[str]:
            whole = code.value(f"and i64 {offset}, {-element}")
            first = code.at(bounds.base, code.value(f"mul i64 {whole}, {gang.size}"))
            loaded = []
            for part in parts:
                for index in range(width):
                    address = code.at(first, (index * gang.size + part * self.lanes) * element)
                    old = code.value(f"load {self.vector}, ptr {address}, align 1")
                    if self.writes:
                        new = values.vector(self.op.args[2 + index], part)
                        if values.mask is not self.frame.edge_mask:
                            mask = values.part_mask(part)
                            new = code.blend(self.access.type, self.lanes, mask, new, old)
                        code.do(f"store {self.vector} {new}, ptr {address}, align 1")
                    else:
                        loaded.append(old)
            return loaded

        self.rows = range(1)
        attempt = self.attempt(bounds, 0)
        test, blame = attempt.test, attempt.slow

        def slow() -> list[str]:
            if self.writes or width == 1:
                # One element lies wholly outside, so what is read is zero.
                blame()
                return ["zeroinitializer"] * gang.parts * (not self.writes)
            return [each for part in Separate(values, self.frame, self.op).emit() for each in part]

        (loaded,) = self.run([Attempt(test, fast, slow)], self.vector)
        return [loaded[part * width : (part + 1) * width] for part in parts]
