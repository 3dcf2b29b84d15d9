"""Reads from a small table by permuting its words, as in checksums, palettes and codebooks.

With AVX-512, one permutation serves 16 lanes from 32 words. Eight cost less than a gather does.
"""

from __future__ import annotations

from functools import partial

from ....optimisations import Optimisation
from ...analysis.addresses import linear_form
from ...analysis.shapes import Shapes
from ...ir import BITS, I8, I32, I64, Op
from ..frame import Bounds
from ..operands import literal, vector_type
from ..text import Code, Module
from .strategy import Attempt
from .tables import Table, TableStrategy, find_table, is_table_read

_WORD = 4
_MOST_BYTES = {16: 1024, 8: 64}
"""By the lanes. It is half as many where each item reads several scalars, or one of two words."""


def find_word_table(load: Op, shapes: Shapes, module: Module, size: int) -> Table | None:
    """`size` is that of the region, or 0 if only the launch knows it."""
    access, lanes = load.access, shapes.gang.lanes
    if not (is_table_read(load, shapes, module) and module.settings.allows(Optimisation.TABLES)):
        return None
    if lanes > module.target.lanes:
        return None
    most = _MOST_BYTES[lanes] // (2 if access.width > 1 or access.size > _WORD else 1)
    unit = min(access.scalar_size, _WORD)  # no scalar may straddle words
    part = find_table(load, shapes, most)
    if part and part.scale % unit == 0 and not 0 < size <= part.length:
        return part
    factors, rest = linear_form(load.args[1])
    is_aligned = all(each % unit == 0 for each in (*factors.values(), rest))
    return Table(None, load.args[1], 1, size) if is_aligned and 0 < size <= most else None


class Permuted(TableStrategy):
    def emit(self) -> list[list[str]]:
        if self.table.start is None:
            return super().emit()
        bounds, loaded, width = self.bounds(), [], self.access.width
        for row in range(self.gang.rows):
            start, fits = self.locate(bounds, row, self.table.length)
            parts = self.values.parts_in(row)
            permute = self.scoped(partial(self._look_up, bounds.base, start, parts))
            gather = self.scoped(partial(self.gather, bounds, parts))
            loaded += self.code.either(fits, self.vector, permute, gather)
        return [loaded[first : first + width] for first in range(0, len(loaded), width)]

    def attempt(self, bounds: Bounds, part: int) -> Attempt:
        """Where the table is the whole region, a gather's own test serves the permutation."""
        gather = super().attempt(bounds, part)
        if self.table.start is not None:
            return gather
        return gather._replace(fast=partial(self._look_up, bounds.base, "0", range(part, part + 1)))

    def _look_up(self, base: str, start: str, parts: range) -> list[str]:
        code, lanes, results = self.code, self.lanes, []
        words = _Words(code, lanes, code.at(base, start), self.table.length)
        for part in parts:
            first = (
                self._entries(part) if self.table.start is not None else self.short_offsets(part)
            )
            for at in range(0, self.size, self.access.scalar_size):
                results.append(words.scalar(self.access.type, words.apply("add", first, at)))
        return results

    def _entries(self, part: int) -> str:
        """Their offsets in the table."""
        code, entry, ints = self.code, self.table.entry, vector_type(I32, self.lanes)
        index = self.values.vector(entry, part)
        if entry.type == I64:
            index = code.value(f"trunc {vector_type(I64, self.lanes)} {index} to {ints}")
        return code.value(f"mul {ints} {index}, {literal(I32, self.table.scale, self.lanes)}")


class _Words:
    """A table's contents, in vectors."""

    def __init__(self, code: Code, lanes: int, table: str, length: int) -> None:
        self._code, self._lanes, self.type = code, lanes, vector_type(I32, lanes)
        step = lanes * _WORD
        self._vectors = [
            self._read(code.at(table, at), min(step, length - at)) for at in range(0, length, step)
        ]

    def _read(self, address: str, length: int) -> str:
        code, whole = self._code, self._lanes * _WORD
        if length == whole:
            return code.value(f"load {self.type}, ptr {address}, align 1")
        data = vector_type(I8, whole)
        if code.target.has_mask_registers:
            mask = f"<{whole} x i1> bitcast (i{whole} {(1 << length) - 1} to <{whole} x i1>)"
            operands = f"ptr {address}, {mask}, {data} zeroinitializer"
            padded = code.value(f"call {data} @llvm.masked.load({operands})")
        else:
            short = code.value(f"load <{length} x i8>, ptr {address}, align 1")
            order = [min(at, length) for at in range(whole)]
            padded = code.shuffle(I8, length, short, "zeroinitializer", order)
        return code.value(f"bitcast {data} {padded} to {self.type}")

    def apply(self, operation: str, vector: str, number: int) -> str:
        operand = literal(I32, number, self._lanes)
        return self._code.value(f"{operation} {self.type} {vector}, {operand}")

    def scalar(self, type: str, offsets: str) -> str:
        """Each lane's scalar at its offset in bytes."""
        code, lanes, result = self._code, self._lanes, vector_type(type, self._lanes)
        indices = self.apply("lshr", offsets, 2)
        word = self._among(self._vectors, indices)
        if BITS[type] < 32:
            shift = self.apply("shl", self.apply("and", offsets, _WORD - 1), 3)
            word = code.value(f"lshr {self.type} {word}, {shift}")
            return code.value(f"trunc {self.type} {word} to {result}")
        if BITS[type] == 32:
            return code.value(f"bitcast {self.type} {word} to {result}")
        high = self._among(self._vectors, self.apply("add", indices, 1))
        order = [lane + half * lanes for lane in range(lanes) for half in (0, 1)]
        pairs = code.shuffle(I32, lanes, word, high, order)
        return code.value(f"bitcast {vector_type(I32, 2 * lanes)} {pairs} to {result}")

    def _among(self, vectors: list[str], indices: str) -> str:
        code, type = self._code, self.type
        if self._lanes == 16 and len(vectors) <= 2:
            operands = f"{type} {vectors[0]}, {type} {indices}, {type} {vectors[-1]}"
            return code.value(f"call {type} @llvm.x86.avx512.vpermi2var.d.512({operands})")
        if len(vectors) == 1:
            operands = f"{type} {vectors[0]}, {type} {indices}"
            return code.value(f"call {type} @llvm.x86.avx2.permd({operands})")
        half = 1 << (len(vectors) - 1).bit_length() - 1
        is_low = self.apply("icmp eq", self.apply("and", indices, half * self._lanes), 0)
        low, high = self._among(vectors[:half], indices), self._among(vectors[half:], indices)
        return code.select(I32, self._lanes, is_low, low, high)
