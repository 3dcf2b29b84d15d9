"""Operations across the items of a cluster, as permutations of a gang's row.

Values are combined in an order that depends on the cluster's length alone, so a sum of floats is
the same in every version of a kernel and on every processor. Where that length is not known yet,
each step is taken or skipped at run time.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import BITS, FLOATS, I32, I64, Op
from ..ir import opcodes as oc
from .operands import literal, series, vector_type
from .operations import combine
from .text import Spread
from .values import Values

_PERMUTES = {8: "@llvm.x86.avx2.permd", 16: "@llvm.x86.avx512.permvar.si.512"}


def emit_collective(values: Values, op: Op) -> list[str]:
    """A scalar for each row if all of a row's items get the same, else a vector for each part."""
    rows = (_Row(values, op, row) for row in range(values.gang.rows))
    return [result for row in rows for result in row.emit()]


class _Row:
    """Works on vectors as wide as the row, which LLVM splits into registers."""

    def __init__(self, values: Values, op: Op, row: int) -> None:
        self._values, self._code, self._op, self._row = values, values.code, op, row
        self._width, self._parts = values.gang.width, values.parts_in(row)
        self._is_uniform = values.shapes[op].stride is not None
        length = op.args[-1]
        self._known = min(length.number, self._width) if length.opcode is oc.CONST else None
        if self._known:
            self._lengths = literal(I32, self._known, self._width)
        else:
            self._lengths = self._whole(length)
        self._places = series(I32, range(self._width))

    def emit(self) -> list[str]:
        opcode = self._op.opcode
        if opcode is oc.SHUFFLE:
            return self._shuffle()
        if opcode is oc.BALLOT:
            return self._ballot()
        value, neutral = map(self._whole, self._op.args[:2])
        if self._values.mask is not None:
            mask = self._joined("i1", [self._values.mask[part] for part in self._parts])
            value = self._code.select(self._op.type, self._width, mask, value, neutral)
        return self._reduce(value) if opcode is oc.REDUCE else self._scan(value, neutral)

    def _joined(self, type: str, vectors: Sequence[str]) -> str:
        return self._code.concatenate(type, self._values.lanes, vectors)

    def _whole(self, value: Op) -> str:
        return self._joined(value.type, [self._values.vector(value, part) for part in self._parts])

    def _pieces(self, type: str, whole: str) -> list[str]:
        lanes = self._values.lanes
        if lanes == self._width:
            return [whole]
        starts = range(0, self._width, lanes)
        return [self._picked(type, whole, range(start, start + lanes)) for start in starts]

    def _picked(self, type: str, whole: str, order: Sequence[int]) -> str:
        return self._code.shuffle(type, self._width, whole, "poison", order)

    def _apply(self, operation: str, a: str, b: str | int) -> str:
        b = b if isinstance(b, str) else literal(I32, b, self._width)
        return self._code.value(f"{operation} {vector_type(I32, self._width)} {a}, {b}")

    def _steps(self) -> list[int]:
        return [1 << power for power in range((self._known or self._width).bit_length() - 1)]

    def _reduce(self, value: str) -> list[str]:
        """The furthest pairs go first, since those lie in different registers."""
        code, type, name, width = self._code, self._op.type, self._op.name, self._width
        for step in reversed(self._steps()):
            if self._is_uniform:
                orders = range(step), range(step, 2 * step)
                low, high = (code.shuffle(type, 2 * step, value, "poison", each) for each in orders)
                value = combine(code, name, f"<{step} x {type}>", low, high)
                continue
            partners = self._picked(type, value, [lane ^ step for lane in range(width)])
            joined = combine(code, name, vector_type(type, width), value, partners)
            applies = None if self._known else self._apply("icmp ugt", self._lengths, step)
            value = code.select(type, width, applies, joined, value)
        if self._is_uniform:
            return [code.value(f"extractelement <1 x {type}> {value}, i32 0")]
        return self._pieces(type, value)

    def _scan(self, value: str, neutral: str) -> list[str]:
        code, type, width = self._code, self._op.type, self._width
        ranks = self._apply("and", self._places, self._apply("sub", self._lengths, 1))

        def earlier(step: int) -> tuple[str, str]:
            """Whether each item has one that far before it, and that one's value."""
            order = [max(lane - step, 0) for lane in range(width)]
            return self._apply("icmp uge", ranks, step), self._picked(type, value, order)

        for step in self._steps():
            exists, other = earlier(step)
            joined = combine(code, self._op.name, vector_type(type, width), other, value)
            value = code.select(type, width, exists, joined, value)
        if self._op.opcode is oc.EXCLUSIVE:
            value = code.select(type, width, *earlier(1), neutral)
        return self._pieces(type, value)

    def _starts(self) -> str:
        """The place of the first item of each item's cluster."""
        return self._apply(
            "and", self._places, self._apply("sub", "zeroinitializer", self._lengths)
        )

    def _ballot(self) -> list[str]:
        code, values, width = self._code, self._values, self._width
        holds = values.narrowed(self._op.args[0], True)
        mask = self._joined("i1", [holds[part] for part in self._parts])
        bits = code.value(f"bitcast <{width} x i1> {mask} to i{width}")
        if width < BITS[I64]:
            bits = code.value(f"zext i{width} {bits} to i64")
        if self._is_uniform:
            return [code.value(f"trunc i64 {bits} to i32")]
        words, longs = vector_type(I32, width), vector_type(I64, width)
        starts = code.value(f"zext {words} {self._starts()} to {longs}")
        own = code.value(f"lshr {longs} {code.splat(I64, bits, width)}, {starts}")
        spare = self._apply("and", self._apply("sub", "zeroinitializer", self._lengths), 31)
        members = self._apply("lshr", literal(I32, -1, width), spare)
        own = code.value(f"trunc {longs} {own} to {words}")
        return self._pieces(I32, self._apply("and", own, members))

    def _shuffle(self) -> list[str]:
        code, values, width = self._code, self._values, self._width
        (value, index, _), type = self._op.args, self._op.type
        shape, vector = values.shapes[value], vector_type(type, width)
        is_first = index.opcode is oc.CONST and index.number == 0
        has_scalar = shape.same_along_row or (is_first and shape.stride and not shape.guarded)
        if self._is_uniform and has_scalar:
            return [values.scalar(value, self._row)]
        # An inactive item's operands may be poison, which could make a later bounds check vanish.
        whole = code.value(f"freeze {vector} {self._whole(value)}")
        if self._is_uniform:
            lane = code.value(f"and i32 {values.scalar(index, self._row)}, {width - 1}")
            return [code.value(f"extractelement {vector} {whole}, i32 {lane}")]
        indices = code.value(f"freeze <{width} x i32> {self._whole(index)}")
        rank = self._apply("and", indices, self._apply("sub", self._lengths, 1))
        sources = self._apply("and", self._apply("or", self._starts(), rank), width - 1)
        return self._pieces(type, self._permuted(type, whole, sources))

    def _permuted(self, type: str, whole: str, sources: str) -> str:
        code, width = self._code, self._width
        vector, words = vector_type(type, width), vector_type(I32, width)
        if BITS[type] == 64:
            pairs = code.value(f"bitcast {vector} {whole} to <{2 * width} x i32>")
            orders = (range(first, 2 * width, 2) for first in (0, 1))
            low, high = (
                self._permuted(I32, code.shuffle(I32, 2 * width, pairs, "poison", order), sources)
                for order in orders
            )
            order = [lane + half for lane in range(width) for half in (0, width)]
            pairs = code.shuffle(I32, width, low, high, order)
            return code.value(f"bitcast <{2 * width} x i32> {pairs} to {vector}")
        if type != I32:
            there, back = ("bitcast", "bitcast") if type in FLOATS else ("zext", "trunc")
            moved = self._permuted(I32, code.value(f"{there} {vector} {whole} to {words}"), sources)
            return code.value(f"{back} {words} {moved} to {vector}")
        if code.target.has_avx2 and self._values.lanes in _PERMUTES:
            columns = self._pieces(I32, whole)
            pieces = enumerate(self._pieces(I32, sources))
            return self._joined(I32, [self._from_columns(columns, *piece) for piece in pieces])
        stored, result = Spread(code, I32, width, whole), "poison"
        for lane in range(width):
            source = code.value(f"extractelement {words} {sources}, i32 {lane}")
            taken = stored[code.value(f"zext i32 {source} to i64")]
            result = code.value(f"insertelement {words} {result}, i32 {taken}, i32 {lane}")
        return result

    def _from_columns(self, columns: list[str], own: int, sources: str) -> str:
        code, lanes = self._code, self._values.lanes
        type, result = vector_type(I32, lanes), ""
        reach = max((self._known or self._width) // lanes, 1)
        for column in range(own // reach * reach, (own // reach + 1) * reach):
            operands = f"{type} {columns[column]}, {type} {sources}"
            moved = code.value(f"call {type} {_PERMUTES[lanes]}({operands})")
            first = literal(I32, column * lanes, lanes)
            is_there = code.value(f"icmp sge {type} {sources}, {first}") if result else None
            result = code.select(I32, lanes, is_there, moved, result)
        return result
