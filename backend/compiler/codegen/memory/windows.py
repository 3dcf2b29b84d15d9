"""Accesses whose lanes lie a small, even distance apart: whole vectors, and shuffles."""

from __future__ import annotations

from collections.abc import Sequence

from ....quick_dataclasses import dataclass
from ...ir import BITS, I1, Access
from ..llvm import Target
from ..operands import vector_type
from ..quads.layouts import load_packed, store_packed
from ..text import Code, Module
from ..transposed import (
    interleave_pairs,
    load_transposed,
    pair_places,
    store_transposed,
    suits_transposing,
    transpose,
)
from .lanewise import transfer_by_lane

_MAX_SHUFFLED_STEP = 4
"""Past it, loading the gaps costs more than a gather. AVX-512 shuffles two vectors at once."""
MAX_SPACING = 1 << 20
"""Keeps the length of a row's memory far from overflowing."""


@dataclass(frozen=True)
class Window:
    """The run of memory that one part touches. Lanes are `step` scalars apart."""

    access: Access
    lanes: int
    step: int

    @staticmethod
    def fit(access: Access, stride: int, lanes: int, module: Module, writes: bool) -> Window | None:
        """None where a gather or scatter is the better way."""
        step, rest = divmod(stride, access.scalar_size)
        if rest or not 0 < abs(step) < MAX_SPACING:
            return None
        if abs(step) > _MAX_SHUFFLED_STEP and suits_transposing(access, lanes, module):
            return SpacedWindow(access, lanes, step)
        window, target = Window(access, lanes, step), module.target
        is_quad = (step, lanes, BITS[access.type]) == (4, 8, 32) and (
            access.width <= 4 or not writes
        )
        is_quad &= target.is_x86 and not (target.has_mask_registers or access.volatile)
        if is_quad and suits_transposing(access, lanes, module):
            window = QuadWindow(access, lanes, step)
        is_pair = (step, access.width, lanes, BITS[access.type]) == (2, 2, 8, 64) and target.is_x86
        if is_pair and not target.has_mask_registers and suits_transposing(access, lanes, module):
            window = PairWindow(access, lanes, step)
        if abs(step) > _MAX_SHUFFLED_STEP * (2 if target.has_mask_registers else 1):
            return None
        return None if writes and window.has_gaps and not window.takes_mask(target) else window

    def takes_mask(self, target: Target) -> bool:
        """Whether a store can leave some lanes out."""
        return target.has_mask_registers or (target.has_avx2 and BITS[self.access.type] >= 32)

    @property
    def has_gaps(self) -> bool:
        return self.access.width % self.step != 0

    @property
    def value_type(self) -> str:
        """Of each value that it loads or stores."""
        return vector_type(self.access.type, self.lanes)

    @property
    def _size(self) -> int:
        return self.access.scalar_size

    @property
    def _length(self) -> int:
        return abs(self.step) * self.lanes

    @property
    def _starts(self) -> range:
        """Lanes that overlap take a run for each `step` of their scalars."""
        return range(0, self.access.width, abs(self.step))

    def extent(self, columns: int, writes: bool) -> tuple[int, int]:
        """Where a row's memory starts, from its first item's address, and how long it is."""
        span = self.step * (self.lanes * columns - 1)
        last_lane = self._starts[-1] + abs(self.step) if writes else self.access.width
        return min(span, 0) * self._size, (abs(span) + last_lane) * self._size

    def _address(self, code: Code, first: str, column: int, start: int) -> str:
        lowest = column * self.lanes + (self.lanes - 1 if self.step < 0 else 0)
        return code.at(first, (lowest * self.step + start) * self._size)

    def _lane_order(self) -> range:
        return range(self.lanes)[:: 1 if self.step > 0 else -1]

    def load(self, code: Code, first: str, column: int) -> list[str]:
        type, step, results = self.access.type, abs(self.step), []
        volatile = "volatile " * self.access.volatile

        def read(address: str, length: int) -> str:
            return code.value(f"load {volatile}<{length} x {type}>, ptr {address}, align 1")

        for start in self._starts:
            address = self._address(code, first, column, start)
            if self.step == 1:
                results.append(read(address, self.lanes))
                continue
            count, length = min(step, self.access.width - start), self._length
            if gap := step - count:
                # The upper half is read early, or the gap after a table's last lane would overhang.
                length //= 2
                upper = read(code.at(address, (length - gap) * self._size), length)
            else:
                upper = "poison"
            lower = read(address, length)
            places = [lane * step + gap * (lane * step >= length) for lane in self._lane_order()]
            for index in range(count):
                order = [place + index for place in places]
                results.append(code.shuffle(type, length, lower, upper, order))
        return results

    def store(
        self,
        code: Code,
        first: str,
        column: int,
        values: Sequence[str],
        mask: str | None,
        owned: bool,
    ) -> None:
        """Memory that is `owned` by this thread can be read and written back whole."""
        type, step, lanes = self.access.type, abs(self.step), self.lanes
        vector = f"<{self._length} x {type}>"
        mask = mask and code.masks.here(mask, lanes)
        for start in self._starts:
            chosen = values[start : start + step]
            run, active = chosen[0], mask
            if self.step != 1:
                places = [(lane, index) for lane in self._lane_order() for index in range(step)]
                run = self._interleave(code, chosen, places)
                count = min(step, self.access.width - start)
                if mask is not None or count < step:
                    order = [lane if index < count else lanes for lane, index in places]
                    active = code.shuffle(
                        I1, lanes, mask or "splat (i1 true)", "zeroinitializer", order
                    )
            address = self._address(code, first, column, start)
            if active is not None and owned:
                old = code.value(f"load {vector}, ptr {address}, align 1")
                run, active = code.blend(type, self._length, active, run, old), None
            if active is None:
                volatile = "volatile " * self.access.volatile
                code.do(f"store {volatile}{vector} {run}, ptr {address}, align 1")
            else:
                code.do(
                    f"call void @llvm.masked.store({vector} {run}, ptr {address}, "
                    f"<{self._length} x i1> {active})"
                )

    @property
    def run_bytes(self) -> int:
        """Of one part, if the parts fill their memory in order, and otherwise 0."""
        return self._length * self._size if self.step == self.access.width else 0

    def run(self, code: Code, first: str, column: int, values: Sequence[str]) -> tuple[str, str]:
        """If it has `run_bytes`: all that a part stores as one vector, and its address."""
        places = [(lane, index) for lane in range(self.lanes) for index in range(self.step)]
        whole = values[0] if self.step == 1 else self._interleave(code, values, places)
        return whole, self._address(code, first, column, 0)

    def _interleave(self, code: Code, values: Sequence[str], places: list[tuple[int, int]]) -> str:
        type, lanes = self.access.type, self.lanes
        half = 1 << max((len(values) - 1).bit_length() - 1, 0)
        padded = [*values, *["poison"] * half]
        a, b = (code.concatenate(type, lanes, padded[at : at + half]) for at in (0, half))
        order = [min(index, len(values) - 1) * lanes + lane for lane, index in places]
        return code.shuffle(type, half * lanes, a, b, order)


class SpacedWindow(Window):
    """Lanes too far apart for whole vectors, each moved by itself. A mask needs owned memory."""

    def takes_mask(self, target: Target) -> bool:
        return False

    @property
    def run_bytes(self) -> int:
        return 0

    def extent(self, columns: int, writes: bool) -> tuple[int, int]:
        return super().extent(columns, writes=False)

    def _pointers(self, code: Code, first: str, column: int) -> list[str]:
        items = range(column * self.lanes, (column + 1) * self.lanes)
        return [code.at(first, item * self.step * self._size) for item in items]

    def load(self, code: Code, first: str, column: int) -> list[str]:
        pointers = self._pointers(code, first, column)
        if suits_transposing(self.access, self.lanes, code.module):
            return load_transposed(code, self.access, pointers)
        return transfer_by_lane(code, self.access, pointers, None)

    def store(
        self,
        code: Code,
        first: str,
        column: int,
        values: Sequence[str],
        mask: str | None,
        owned: bool,
    ) -> None:
        if mask is not None:
            assert owned
            type, olds = self.access.type, self.load(code, first, column)
            pairs = zip(values, olds, strict=True)
            values = [code.select(type, self.lanes, mask, new, old) for new, old in pairs]
        pointers = self._pointers(code, first, column)
        if suits_transposing(self.access, self.lanes, code.module):
            store_transposed(code, self.access, pointers, values)
        else:
            transfer_by_lane(code, self.access, pointers, values)


class QuadWindow(Window):
    """Eight of `float4` or its like. LLVM's own shuffles take twice as long."""

    def load(self, code: Code, first: str, column: int) -> list[str]:
        start = self._address(code, first, column, 0)
        pointers = [code.at(start, 16 * lane) for lane in range(self.lanes)]
        return load_transposed(code, self.access, pointers, overhanging=self.lanes - 1)

    def _interleave(self, code: Code, values: Sequence[str], places: list[tuple[int, int]]) -> str:
        type, lanes = self.access.type, self.lanes
        rows = transpose(code, type, lanes, [*values, *values][:4])
        rows = [code.opaque(row, lanes, type) for row in rows]  # or LLVM would shuffle its own way
        a, b = (code.concatenate(type, lanes, pair) for pair in (rows[:2], rows[2:]))
        order = [lane % 4 * lanes + lane // 4 * 4 + index for lane, index in places]
        return code.shuffle(type, 2 * lanes, a, b, order)


class _PackedRun(Window):
    """Packed quads that follow each other in memory."""

    def load(self, code: Code, first: str, column: int) -> list[str]:
        vector = vector_type(self.access.type, self._length)
        addresses = (self._address(code, first, column, start) for start in self._starts)
        return [code.value(f"load {vector}, ptr {address}, align 1") for address in addresses]

    @property
    def value_type(self) -> str:
        return vector_type(self.access.type, self._length)

    def _interleave(self, code: Code, values: Sequence[str], places: list[tuple[int, int]]) -> str:
        return values[0]


@dataclass(frozen=True)
class _PackedApart(SpacedWindow):
    channels: int

    def load(self, code: Code, first: str, column: int) -> list[str]:
        pointers = self._pointers(code, first, column)
        return load_packed(code, self.access, self.channels, pointers)

    def store(
        self,
        code: Code,
        first: str,
        column: int,
        values: Sequence[str],
        mask: str | None,
        owned: bool,
    ) -> None:
        type, lanes = self.access.type, self.channels * self.lanes
        if mask is not None:
            assert owned
            order = [lane // self.channels for lane in range(lanes)]
            active = code.shuffle(
                I1, self.lanes, code.masks.here(mask, self.lanes), "poison", order
            )
            pairs = zip(values, self.load(code, first, column), strict=True)
            values = [code.select(type, lanes, active, new, old) for new, old in pairs]
        store_packed(code, self.access, self._pointers(code, first, column), values)


def packed_window(window: Window, channels: int) -> Window:
    """One for the same memory that moves packed vectors."""
    if window.step == channels:
        return _PackedRun(window.access, window.lanes, window.step)
    return _PackedApart(window.access, window.lanes, window.step, channels)


class PairWindow(Window):
    """Eight of `double2` or its like. LLVM would move each element across a register's halves."""

    def _interleave(self, code: Code, values: Sequence[str], places: list[tuple[int, int]]) -> str:
        type, lanes = self.access.type, self.lanes
        starts, (a, b) = pair_places(type, lanes), interleave_pairs(code, type, lanes, values)
        return code.shuffle(type, lanes, a, b, [starts[lane] + index for lane, index in places])


@dataclass(frozen=True)
class CalledWindow(Window):
    """Another window's moves in a function of their own, for a kernel's first code.

    LLVM takes milliseconds over the shuffles of each `float4`, and a function is compiled once.
    """

    moves: Window

    def load(self, code: Code, first: str, column: int) -> list[str]:
        vector = vector_type(self.access.type, self.lanes)
        result = f"[{self.access.width} x {vector}]"

        def define(name: str) -> str:
            inner = Code(code.module)
            inner.leave_with(vector, self.moves.load(inner, "%first", column))
            return inner.finish(f"internal fastcc {result} {name}(ptr %first) noinline")

        name = code.module.once(self._key("read", column), "read", define)
        packed = code.value(f"call fastcc {result} {name}(ptr {first})")
        return [
            code.value(f"extractvalue {result} {packed}, {n}") for n in range(self.access.width)
        ]

    def store(
        self,
        code: Code,
        first: str,
        column: int,
        values: Sequence[str],
        mask: str | None,
        owned: bool,
    ) -> None:
        vector = self.moves.value_type

        def signature(first: str, bits: str, values: Sequence[str]) -> str:
            return ", ".join([f"ptr {first}, i64 {bits}", *(f"{vector} {each}" for each in values)])

        def define(name: str) -> str:
            inner, given = Code(code.module), [f"%value{n}" for n in range(len(values))]
            active = mask and inner.masks.from_bits("%lanes", self.lanes)
            self.moves.store(inner, "%first", column, given, active, owned)
            inner.do("ret void")
            return inner.finish(
                f"internal fastcc void {name}({signature('%first', '%lanes', given)}) noinline"
            )

        name = code.module.once(
            self._key("write", vector, column, mask is None, owned), "write", define
        )
        bits = code.masks.bits(mask, self.lanes)
        code.do(f"call fastcc void {name}({signature(first, bits, values)})")

    def _key(self, *details: object) -> tuple[object, ...]:
        access = self.access
        return access.type, access.width, access.volatile, self.lanes, self.step, *details
