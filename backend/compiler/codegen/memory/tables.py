"""Reads from a table of up to 256 bytes by shuffling its rows, as in curves and cipher boxes.

One shuffle serves 32 lanes from 16 entries, so the whole table costs less than a gather does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ....optimisations import Optimisation
from ...analysis.shapes import Shapes
from ...ir import I8, I16, I32, I64, Op
from ...ir import opcodes as oc
from ..frame import Bounds, Frame
from ..operands import literal, vector_type
from ..text import Code, Module
from ..values import Values
from .choice import has_common_base
from .nearby import run_fits
from .scattered import Scattered
from .strategy import scaled_index

_ROW = 16
SHUFFLED_LANES = 32
_MOST_ENTRIES = 256
_WIDE = f"<{SHUFFLED_LANES} x i8>"


class Table(NamedTuple):
    """An offset as a start that a row of the gang shares, plus a small index times a scale."""

    start: list[tuple[Op, int]] | None
    """Terms of 64 bits or of 32, each with its factor. None if the table is the whole region."""
    entry: Op
    scale: int
    length: int
    """In bytes."""


def is_table_read(load: Op, shapes: Shapes, module: Module) -> bool:
    """Whether shuffles could stand in for it, if the table is small."""
    is_suited = load.opcode is oc.LOAD and not load.access.volatile
    is_suited &= module.target.has_avx2 and shapes.gang.lanes in (8, 16)
    return is_suited and has_common_base(load, shapes)


def find_table(load: Op, shapes: Shapes, most_bytes: int) -> Table | None:
    index, scale = load.args[1], 1
    start: list[tuple[Op, int]] = []
    while True:
        low, high = shapes.ranges[index]
        inner, factor = scaled_index(index)
        if index.type == I64 and factor > 1:
            index, scale = inner, scale * factor
        elif low >= 0 and (length := high * scale + load.access.size) <= most_bytes:
            return Table(start, index, scale, length)
        elif index.opcode in (oc.SEXT, oc.ZEXT) and index.args[0].type == I32:
            index = index.args[0]
        elif index.opcode is oc.ADD and any(shapes[arg].same_along_row for arg in index.args):
            term, index = sorted(index.args, key=lambda arg: not shapes[arg].same_along_row)
            start.append((term, scale))
        else:
            return None


def find_byte_table(load: Op, shapes: Shapes, module: Module) -> Table | None:
    is_suited = load.access.size == 1 and is_table_read(load, shapes, module)
    if not (is_suited and module.settings.allows(Optimisation.BYTE_TABLES)):
        return None
    table = find_table(load, shapes, _MOST_ENTRIES)
    return table if table and table.scale == 1 else None


class TableStrategy(Scattered):
    """It gathers as usual from a table that is shorter than its index could reach."""

    def __init__(self, values: Values, frame: Frame, op: Op, table: Table) -> None:
        super().__init__(values, frame, op)
        self.table = table

    def locate(self, bounds: Bounds, row: int, length: int) -> tuple[str, str]:
        """The table's offset, and whether that many bytes are in bounds with no int wrapping."""
        code, start, ints = self.code, "0", "0"
        for term, factor in self.table.start or ():
            value = self.values.scalar(term, row)
            if term.type == I32:
                ints = code.value(f"add i32 {ints}, {value}")
            else:
                start = code.value(f"add i64 {start}, {code.value(f'mul i64 {value}, {factor}')}")
        scaled = code.value(f"mul i64 {code.value(f'zext i32 {ints} to i64')}, {self.table.scale}")
        start = code.value(f"add i64 {start}, {scaled}")
        is_inside = run_fits(code, start, length, bounds.size)
        is_small = code.value(f"icmp ult i32 {ints}, {2**31 - length}")
        return start, code.value(f"and i1 {is_inside}, {is_small}")

    def gather(self, bounds: Bounds, parts: range) -> list[str]:
        loaded = self.run_parts([self.attempt(bounds, part) for part in parts])
        return [each for vectors in loaded for each in vectors]


class Shuffled(TableStrategy):
    @property
    def _rows(self) -> int:
        return -(-self.table.length // _ROW)

    def emit(self) -> list[list[str]]:
        bounds, results = self.bounds(), []
        words = vector_type(I32, self.lanes)  # in which LLVM keeps a few bytes best across a branch
        for row in range(self.gang.rows):
            start, fits = self.locate(bounds, row, self._rows * _ROW)
            parts = self.values.parts_in(row)
            shuffle = self.scoped(partial(self._shuffle, bounds.base, start, parts))
            gather = self.scoped(partial(self._gather_words, bounds, parts))
            results += self.code.either(fits, words, shuffle, gather)
        return [[self.code.value(f"trunc {words} {each} to {self.vector}")] for each in results]

    def _gather_words(self, bounds: Bounds, parts: range) -> list[str]:
        return [_widened(self.code, self.lanes, each) for each in self.gather(bounds, parts)]

    def _shuffle(self, base: str, start: str, parts: range) -> list[str]:
        code, lanes, index = self.code, self.lanes, self.table.entry
        own, together, results = vector_type(index.type, lanes), SHUFFLED_LANES // lanes, []
        look_up = partial(_look_up, code, code.at(base, start), self._rows)
        for first in range(0, len(parts), together):
            indices = [
                code.value(f"trunc {own} {self.values.vector(index, part)} to {self.vector}")
                for part in parts[first : first + together]
            ]
            padded = indices + ["zeroinitializer"] * (together - len(indices))
            found = (_within_halves if lanes == 8 else _in_order)(code, padded, look_up)
            results += found[: len(indices)]
        return results


def _widened(code: Code, lanes: int, entries: str) -> str:
    return code.value(f"zext {vector_type(I8, lanes)} {entries} to {vector_type(I32, lanes)}")


def _in_order(code: Code, indices: list[str], look_up: Callable[[str], str]) -> list[str]:
    lanes = SHUFFLED_LANES // len(indices)
    found = look_up(code.concatenate(I8, lanes, indices))
    runs = (range(first, first + lanes) for first in range(0, SHUFFLED_LANES, lanes))
    parts = [code.shuffle(I8, SHUFFLED_LANES, found, "poison", run) for run in runs]
    return [_widened(code, lanes, part) for part in parts]


def _within_halves(code: Code, indices: list[str], look_up: Callable[[str], str]) -> list[str]:
    """For four vectors of AVX2, which is slow to move bytes between the halves of a register."""

    def pack(name: str, source: str, result: str, a: str, b: str) -> str:
        return code.value(f"call {result} @llvm.x86.avx2.{name}({source} {a}, {source} {b})")

    words, shorts = vector_type(I32, 8), vector_type(I16, 16)
    a, b, c, d = (_widened(code, 8, each) for each in indices)
    low, high = (pack("packusdw", words, shorts, *pair) for pair in ((a, b), (c, d)))
    found, results = look_up(pack("packuswb", shorts, _WIDE, low, high)), []
    for part in range(4):
        places = [lane // 4 * _ROW + 4 * part + lane % 4 for lane in range(8)]
        order = [each for place in places for each in (place, *[SHUFFLED_LANES] * 3)]
        spread = code.shuffle(I8, SHUFFLED_LANES, found, "zeroinitializer", order)
        results.append(code.value(f"bitcast {_WIDE} {spread} to {words}"))
    return results


def _look_up(code: Code, table: str, rows: int, indices: str) -> str:
    """A shuffle reads an index's low four bits, and gives zero where its top bit is set."""

    def from_row(row: int, keys: str) -> str:
        entries = code.value(f"load <{_ROW} x i8>, ptr {code.at(table, row * _ROW)}, align 1")
        twice = code.shuffle(I8, _ROW, entries, "poison", [*range(_ROW)] * 2)
        return code.value(f"call {_WIDE} @llvm.x86.avx2.pshuf.b({_WIDE} {twice}, {_WIDE} {keys})")

    def has_bit(bit: int) -> str:
        words = code.value(f"bitcast {_WIDE} {indices} to <16 x i16>")
        moved = code.value(f"shl <16 x i16> {words}, splat (i16 {7 - bit})")
        signs = code.value(f"bitcast <16 x i16> {moved} to {_WIDE}")
        return code.value(f"icmp slt {_WIDE} {signs}, zeroinitializer")

    flipped = code.value(f"xor {_WIDE} {indices}, {literal(I8, 128, SHUFFLED_LANES)}")
    lower_rows = _MOST_ENTRIES // _ROW // 2

    def among(first: int, count: int) -> str:
        if count == 1:
            found = from_row(first, indices)
            if first + lower_rows < rows:
                found = code.value(f"or {_WIDE} {found}, {from_row(first + lower_rows, flipped)}")
            return found
        half = count // 2
        low = among(first, half)
        if first + half >= rows:
            return low
        is_high = has_bit((half * _ROW).bit_length() - 1)
        return code.select(I8, SHUFFLED_LANES, is_high, among(first + half, half), low)

    return among(0, lower_rows)
