"""Accesses of one object at addresses that follow no rule: gathers and scatters."""

from __future__ import annotations

from functools import partial

from ....optimisations import Optimisation
from ...ir import I32, I64, Op
from ...ir import opcodes as oc
from ..frame import Bounds
from ..operands import literal, vector_type
from ..quads.layouts import load_packed, store_packed
from ..text import Indexed
from .lanewise import lane_pointers, transfer, transfer_indexed
from .nearby import suits_rising, try_rising
from .strategy import Attempt, Strategy, scaled_index


def _sum_of_ints(offset: Op) -> tuple[list[Op], int] | None:
    """Two ints and an element's size, if that is all there is to it, as in `(base + a)[b]`."""
    if offset.opcode is not oc.ADD:
        return None
    indices, scales = zip(*map(scaled_index, offset.args), strict=True)
    are_ints = all(each.opcode is oc.SEXT and each.args[0].type == I32 for each in indices)
    return (
        ([each.args[0] for each in indices], scales[0])
        if are_ints and scales[0] == scales[1]
        else None
    )


class Scattered(Strategy):
    def emit(self) -> list[list[str]]:
        bounds = self.bounds()
        is_shared = len(self.rows) == 1 and self.values.mask is None  # one row loads for all
        parts = range(self.gang.columns if is_shared else self.gang.parts)
        return self.run_parts([self.attempt(bounds, part) for part in parts])

    def row(self, bounds: Bounds, row: int) -> list[str]:
        """The vectors of one row, for another strategy whose test has failed."""
        self.replays &= not self.writes  # an earlier row may have stored
        attempts = [self.attempt(bounds, part) for part in self.values.parts_in(row)]
        whole = Attempt(
            self.code.all_of(attempt.test for attempt in attempts),
            lambda: [vector for attempt in attempts for vector in attempt.fast()],
            lambda: self.careful_row(bounds, row),
        )
        return self.run([whole], self.moved)[0]

    @property
    def _loads_all_lanes(self) -> bool:
        """Whether inactive lanes read the first element, which costs less than masking them."""
        is_safe = self.checked or self.is_proved()
        is_slow = self.frame.unit.tuned and not self.code.target.has_mask_registers
        return bool(is_safe and is_slow and not self.writes and not self.access.proved)

    def indexed(self, bounds: Bounds, part: int) -> tuple[str | None, Indexed]:
        """A part's addresses, and a test that the active ones are in bounds.

        The indices are 32 bits wide where the source's were, which halves the work of a gather.
        """
        code, values, lanes = self.code, self.values, self.lanes
        start, index, scale = self.split_offset(part // self.gang.columns)
        checks = self.checked and not self.is_proved()
        ints = self.as_ints(index, part) or self._narrowed(index, part)
        is_large_uint = self.shapes.ranges.is_large_uint(index)
        is_signed = not is_large_uint
        if checks and self.frame.unit.tuned and scale == 1 and (found := _sum_of_ints(index)):
            (first, second), scale = found
            ints, is_signed = self._added(first, second, part), False
        type, indices = (I32, ints) if ints else (I64, values.vector(index, part))
        vector, test = vector_type(type, lanes), None
        mask = values.part_mask(part)
        if checks:
            most = None
            if self.rebases and self._may_reach_back():
                start, shift, most = self._rebased(start, scale, type, is_signed=is_signed)
                indices = code.value(f"add {vector} {indices}, {code.splat(type, shift, lanes)}")
            count = self._index_count(bounds, start, scale, type, most)
            beyond = code.value(f"icmp uge {vector} {indices}, {code.splat(type, count, lanes)}")
            test = code.masks.compare("eq", code.masks.within(mask, beyond, lanes), lanes, 0)
            if mask is not None and self._loads_all_lanes:
                test = code.all_of([test, code.value(f"icmp ne {type} {count}, 0")])
                indices = code.select(type, lanes, mask, indices, "zeroinitializer")
        elif type == I32 and is_large_uint:
            type, indices = I64, values.vector(index, part)
        is_in_range = test is not None and type == I32 and self.frame.unit.tuned
        return test, Indexed(code.at(bounds.base, start), scale, type, indices, is_in_range)

    def _narrowed(self, index: Op, part: int) -> str | None:
        """As ints, if it is known to be small, as the offset in `boxes[local_id][x & 255]` is."""
        code, (low, high) = self.code, self.shapes.ranges[index]
        is_small = low >= -(1 << 31) and high < 1 << 31
        if not (is_small and self.frame.unit.tuned and code.allows(Optimisation.NARROW_INDICES)):
            return None
        longs, ints = (vector_type(type, self.lanes) for type in (I64, I32))
        return code.value(f"trunc {longs} {self.values.vector(index, part)} to {ints}")

    def _added(self, first: Op, second: Op, part: int) -> str:
        """Their sum, which is made negative where two negative ints would wrap into range."""
        code, vector = self.code, vector_type(I32, self.lanes)
        a, b = self.values.vector(first, part), self.values.vector(second, part)
        both = code.value(f"and {vector} {a}, {b}")
        sign = code.value(f"and {vector} {both}, {literal(I32, 1 << 31, self.lanes)}")
        return code.value(f"or {vector} {code.value(f'add {vector} {a}, {b}')}, {sign}")

    def _may_reach_back(self) -> bool:
        """Whether the start or an index may be negative though their sum is not."""
        ranges, (terms, rest) = self.shapes.ranges, self.shared_terms()
        index, scale = scaled_index(rest)
        is_past_first = sum(ranges[term][1] for term in terms) >= scale
        is_before_first = any(ranges[term][0] < 0 for term in terms)
        return is_before_first or (is_past_first and ranges[index][0] < 0)

    def _rebased(self, start: str, scale: int, type: str, *, is_signed: bool) -> tuple[str, ...]:
        """Moves whole elements from the start to the indices, as `centre[-3]` needs.

        Gives what is left of the start, the elements moved, and a count of indices below which
        no int has wrapped around. Unless the indices are signed, one that looks negative is large.
        """
        value, limit = self.code.value, Indexed.most_indices(scale) // 2 if type == I32 else 1 << 40
        bounded = value(f"call i64 @llvm.smax(i64 {start}, i64 {-limit * scale})")
        bounded = value(f"call i64 @llvm.smin(i64 {bounded}, i64 {limit * scale * is_signed})")
        raised = value(f"udiv i64 {value(f'add i64 {bounded}, {limit * scale}')}, {scale}")
        shift = value(f"sub i64 {raised}, {limit}")
        rest = value(f"sub i64 {start}, {value(f'mul i64 {shift}, {scale}')}")
        most = value(f"add i64 {shift}, {1 << 31}")
        return rest, value(f"trunc i64 {shift} to i32") if type == I32 else shift, most

    def _index_count(
        self, bounds: Bounds, start: str, scale: int, type: str, unwrapped: str | None
    ) -> str:
        """How many indices from 0 up are in bounds."""
        code = self.code
        value = code.hoisted if bounds.invariant and start == "0" else code.value
        limit = value(f"call i64 @llvm.usub.sat(i64 {bounds.size}, i64 {self.size - 1})")
        if start != "0":
            limit = value(f"call i64 @llvm.usub.sat(i64 {limit}, i64 {start})")
        count = value(f"udiv i64 {value(f'add i64 {limit}, {scale - 1}')}, {scale}")
        if type == I64:
            return count
        if unwrapped:
            count = value(f"call i64 @llvm.umin(i64 {count}, i64 {unwrapped})")
        most = Indexed.most_indices(scale)
        return value(f"trunc i64 {value(f'call i64 @llvm.umin(i64 {count}, i64 {most})')} to i32")

    def attempt(self, bounds: Bounds, part: int) -> Attempt:
        code = self.code
        test, indexed = self.indexed(bounds, part)

        def fast() -> list[str]:
            mask, stored = self.values.part_mask(part), self.stored_as_moved(part)
            access, lanes = self.access, self.lanes
            mask = None if self._loads_all_lanes else mask
            if self.quads:
                pointers = lane_pointers(code, lanes, indexed, mask)
                if stored is None:
                    return load_packed(code, access, self.channels, pointers)
                store_packed(code, access, pointers, stored)
                return []
            if not self.frame.unit.tuned:
                return transfer(code, access, lanes, indexed.pointers(code, lanes), mask, stored)
            move = partial(transfer_indexed, code, access, lanes, indexed, mask, stored)
            is_suited = not self.writes and suits_rising(access, lanes, code.target, indexed.scale)
            is_suited &= code.allows(Optimisation.RISING)
            aligns = self.offset in self.shapes.doubtful
            if is_suited and (aligns or self.shapes.may_rise_slowly(self.offset)):
                return try_rising(code, access, lanes, bounds, indexed, mask, move, aligns=aligns)
            return move()

        return Attempt(test, fast, lambda: self.as_moved(self.careful(bounds, part)))
