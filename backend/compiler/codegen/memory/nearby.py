"""Accesses whose lanes turn out to lie close together: whole vectors, permuted at run time.

Where the guess that an index steps evenly fails, it mostly fails narrowly: at an edge, or in the
short strides of a butterfly. Resampling reads close together too. A gather or scatter would take
several times as long.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir import BITS, I1, I32, I64, Access
from ..frame import Bounds
from ..llvm import Target
from ..operands import literal, series, vector_type
from ..text import Code, Indexed

_PERMUTES = {8: "@llvm.x86.avx2.permd", 16: "@llvm.x86.avx512.permvar.si.512"}
_WORD = 4


def suits_nearby(access: Access, lanes: int, target: Target, writes: bool) -> bool:
    if BITS[access.type] < 32 or BITS[access.type] * access.width > 64 or access.volatile:
        return False
    if lanes == 16:
        return target.has_mask_registers
    # A masked store is slow without mask registers, but local memory can be rewritten whole.
    return lanes == 8 and target.has_avx2 and (not writes or access.space == "local")


def suits_rising(access: Access, lanes: int, target: Target, scale: int) -> bool:
    fills_words = scale in (1, 2, _WORD) and _WORD % access.size == 0
    return fills_words and suits_nearby(access._replace(type=I32, width=1), lanes, target, False)


def run_fits(code: Code, offset: str, length: int, room: str) -> str:
    """Whether `length` bytes from `offset` lie within `room` bytes."""
    limit = code.value(f"call i64 @llvm.usub.sat(i64 {room}, i64 {length - 1})")
    return code.value(f"icmp ult i64 {offset}, {limit}")


def try_rising(
    code: Code,
    access: Access,
    lanes: int,
    bounds: Bounds,
    at: Indexed,
    mask: str | None,
    gather: Callable[[], list[str]],
    *,
    aligns: bool = False,
) -> list[str]:
    """A load at indices that may well rise slowly from the first lane's, as in resampling.

    If it `aligns`, they start at the multiple of `lanes` below that, as a butterfly's do.
    """
    vector, length = vector_type(at.type, lanes), 2 * lanes * _WORD
    indices = code.value(f"freeze {vector} {at.indices}")
    lowest = code.value(f"extractelement {vector} {indices}, i32 0")
    if aligns:
        lowest = code.value(f"and {at.type} {lowest}, {-lanes}")
    steps = code.value(f"sub {vector} {indices}, {code.splat(at.type, lowest, lanes)}")
    allowed = (length - max(access.size, at.scale)) // at.scale  # so that none spans two words
    excess = code.value(f"and {vector} {steps}, {literal(at.type, ~allowed, lanes)}")
    strays = code.value(f"icmp ne {vector} {excess}, zeroinitializer")
    first = code.value(f"getelementptr [{at.scale} x i8], ptr {at.base}, {at.type} {lowest}")
    start, origin = (code.value(f"ptrtoint ptr {each} to i64") for each in (first, bounds.base))
    fits = run_fits(code, code.value(f"sub i64 {start}, {origin}"), length, bounds.size)
    is_near = code.value(f"and i1 {fits}, {code.masks.compare('eq', strays, lanes, 0)}")

    def near() -> list[str]:
        words = vector_type(I32, lanes)
        narrow = steps if at.type == I32 else code.value(f"trunc {vector} {steps} to {words}")
        distances = code.value(f"mul {words} {narrow}, {literal(I32, at.scale, lanes)}")
        return Neighbourhood(code, access, lanes).load_rising(first, distances, mask)

    return code.either(is_near, vector_type(access.type, lanes), near, gather, likely=False)


class Neighbourhood:
    """A run of twice as many elements as there are lanes. An element is one word or two."""

    def __init__(self, code: Code, access: Access, lanes: int) -> None:
        self._code, self._access, self._lanes = code, access, lanes
        self._words = BITS[access.type] * access.width // 32
        self._vector, self._flags = vector_type(I32, lanes), vector_type(I1, lanes)
        self._start = self._places = ""

    def _apply(self, operation: str, vector: str, number: int) -> str:
        operand = literal(I32, number, self._lanes)
        return self._code.value(f"{operation} {self._vector} {vector}, {operand}")

    def _permute(self, vector: str, order: str) -> str:
        type = self._vector
        return self._code.value(
            f"call {type} {_PERMUTES[self._lanes]}({type} {vector}, {type} {order})"
        )

    def locate(self, base: str, room: str, offsets: str, otherwise: str) -> None:
        """Goes on here if the run holds every lane, active or not, and is in bounds."""
        code, lanes, size = self._code, self._lanes, _WORD * self._words
        longs, length = vector_type(I64, lanes), 2 * lanes * size
        offsets = code.value(f"freeze {longs} {offsets}")

        def distances_from(start: str) -> tuple[str, str]:
            """And whether they are all whole elements within the run."""
            distances = code.value(f"sub {longs} {offsets}, {code.splat(I64, start, lanes)}")
            excess = code.value(f"and {longs} {distances}, {literal(I64, ~(length - size), lanes)}")
            strays = code.value(f"icmp ne {longs} {excess}, zeroinitializer")
            return distances, code.masks.compare("eq", strays, lanes, 0)

        def lowest() -> list[str]:
            start = code.value(f"call i64 @llvm.vector.reduce.umin({longs} {offsets})")
            code.require(distances_from(start)[1], otherwise)
            return [start]

        # Aligned runs never overlap the next gang's, whose loads would wait for these stores.
        first = code.value(f"extractelement {longs} {offsets}, i32 0")
        aligned = code.value(f"and i64 {first}, {-length}")
        (start,) = code.either(distances_from(aligned)[1], I64, lambda: [aligned], lowest)
        code.require(run_fits(code, start, length, room), otherwise)
        distances = code.value(f"trunc {longs} {distances_from(start)[0]} to {self._vector}")
        self._places = self._apply("lshr", distances, size.bit_length() - 1)
        self._start = code.at(base, start)

    def _address(self, index: int) -> str:
        return self._code.at(self._start, index * self._lanes * _WORD)

    def load(self, mask: str) -> list[str]:
        code, lanes, type = self._code, self._lanes, self._access.type
        run = self._read(2 * self._words)
        first = self._apply("mul", self._places, self._words)
        planes = [
            code.select(I32, lanes, mask, self._pick(run, order), "zeroinitializer")
            for order in (self._apply("or", first, word) for word in range(self._words))
        ]
        source, result = self._vector, vector_type(type, lanes)
        if BITS[type] == 64:
            order = [lane + half * lanes for lane in range(lanes) for half in (0, 1)]
            source = vector_type(I32, 2 * lanes)
            planes = [code.shuffle(I32, lanes, planes[0], planes[1], order)]
        return [code.value(f"bitcast {source} {plane} to {result}") for plane in planes]

    def load_rising(self, first: str, distances: str, mask: str | None) -> list[str]:
        """Of a word or less, which lies `distances` bytes past `first` and within one word."""
        code, lanes, type = self._code, self._lanes, self._access.type
        self._start = first
        word = self._pick(self._read(2), self._apply("lshr", distances, 2))
        word = code.select(I32, lanes, mask, word, "zeroinitializer")
        result = vector_type(type, lanes)
        if BITS[type] == 32:
            return [code.value(f"bitcast {self._vector} {word} to {result}")]
        shift = self._apply("shl", self._apply("and", distances, _WORD - 1), 3)
        word = code.value(f"lshr {self._vector} {word}, {shift}")
        scalars = [self._apply("lshr", word, at * BITS[type]) for at in range(self._access.width)]
        return [code.value(f"trunc {self._vector} {scalar} to {result}") for scalar in scalars]

    def _read(self, count: int) -> list[str]:
        addresses = [self._address(index) for index in range(count)]
        return [self._code.value(f"load {self._vector}, ptr {at}, align 1") for at in addresses]

    def _pick(self, run: Sequence[str], order: str) -> str:
        if len(run) == 1:
            return self._permute(run[0], order)
        half = len(run) // 2
        is_low = self._apply("icmp eq", self._apply("and", order, half * self._lanes), 0)
        low, high = self._pick(run[:half], order), self._pick(run[half:], order)
        return self._code.select(I32, self._lanes, is_low, low, high)

    def store(self, values: Sequence[str], mask: str, otherwise: str) -> None:
        """Goes on here unless two active lanes have one address, or with AVX-512 they fall."""
        code, lanes, words = self._code, self._lanes, self._words
        planes, owners = (
            self._planes(values),
            (self._owners if lanes == 16 else self._few_owners)(mask, otherwise),
        )
        is_first_word = series(I1, [lane % words == 0 for lane in range(lanes)])
        for index in range(2 * words):
            order = [(index * lanes + lane) // words for lane in range(lanes)]
            owner = code.shuffle(I32, lanes, owners[0], owners[1], order)
            run = self._permute(planes[0], owner)
            if words == 2:
                run = code.select(I32, lanes, is_first_word, run, self._permute(planes[1], owner))
            address, is_set = self._address(index), self._apply("icmp sge", owner, 0)
            if code.target.has_mask_registers:
                operands = f"{self._vector} {run}, ptr {address}, {self._flags} {is_set}"
                code.do(f"call void @llvm.masked.store({operands})")
            else:
                old = code.opaque(code.value(f"load {self._vector}, ptr {address}, align 1"), lanes)
                run = code.select(I32, lanes, is_set, run, old)
                code.do(f"store {self._vector} {run}, ptr {address}, align 1")

    def _planes(self, values: Sequence[str]) -> list[str]:
        """Every lane's first word, and then its second if it has one."""
        code, lanes, type = self._code, self._lanes, self._access.type
        count = lanes * BITS[type] // 32
        cast = [
            code.value(f"bitcast {vector_type(type, lanes)} {value} to {vector_type(I32, count)}")
            for value in values
        ]
        if count == lanes:
            return cast
        return [code.shuffle(I32, count, cast[0], "poison", range(at, count, 2)) for at in (0, 1)]

    def _few_owners(self, mask: str, otherwise: str) -> list[str]:
        """As `_owners` for 8 lanes: the run's 16 elements each get four bits of one word."""
        code, lanes, longs = self._code, self._lanes, vector_type(I64, self._lanes)
        marks = code.select(
            I32, lanes, mask, series(I32, range(lanes, 2 * lanes)), "zeroinitializer"
        )
        marks, shifts = (
            code.value(f"zext {self._vector} {each} to {longs}")
            for each in (marks, self._apply("shl", self._places, 2))
        )
        placed = code.value(f"shl {longs} {marks}, {shifts}")
        word = code.value(f"call i64 @llvm.vector.reduce.or({longs} {placed})")
        taken = code.value(f"and i64 {word}, {literal(I64, 0x8888_8888_8888_8888)}")
        counts = [
            code.value(f"call i64 @llvm.ctpop(i64 {each})")
            for each in (taken, code.masks.bits(mask, lanes))
        ]
        code.require(code.value(f"icmp eq i64 {counts[0]}, {counts[1]}"), otherwise)
        owners = []
        for half in word, code.value(f"lshr i64 {word}, 32"):
            spread = code.splat(I32, code.value(f"trunc i64 {half} to i32"), lanes)
            tops = code.value(f"shl {self._vector} {spread}, {series(I32, range(28, -4, -4))}")
            owners.append(self._apply("xor", self._apply("ashr", tops, 28), -lanes))
        return owners

    def _owners(self, mask: str, otherwise: str) -> list[str]:
        """For each element of the run, the active lane that writes it, or -1."""
        code, lanes, vector = self._code, self._lanes, self._vector
        numbers, nobody = series(I32, range(lanes)), literal(I32, -1, lanes)

        def move(how: str, values: str, flags: str) -> str:
            operands = f"{vector} {values}, {vector} {nobody}, {self._flags} {flags}"
            return code.value(f"call {vector} @llvm.x86.avx512.mask.{how}({operands})")

        writers, places = move("compress", numbers, mask), move("compress", self._places, mask)
        following = code.shuffle(I32, lanes, places, nobody, range(1, lanes + 1))
        falls = code.value(f"icmp ult {vector} {following}, {self._apply('add', places, 1)}")
        code.require(code.masks.compare("eq", falls, lanes, 0), otherwise)
        bits = code.value(f"shl {vector} {literal(I32, 1, lanes)}, {self._places}")
        bits = code.select(I32, lanes, mask, bits, "zeroinitializer")
        taken = code.value(f"call i32 @llvm.vector.reduce.or({vector} {bits})")
        low = code.value(f"and i32 {taken}, {(1 << lanes) - 1}")
        skipped = code.splat(I32, code.value(f"call i32 @llvm.ctpop(i32 {low})"), lanes)
        later = self._permute(writers, code.value(f"add {vector} {numbers}, {skipped}"))
        owners = []
        for chosen, half in (writers, low), (later, code.value(f"lshr i32 {taken}, {lanes}")):
            half = code.value(f"trunc i32 {half} to i{lanes}")
            flags = code.value(f"bitcast i{lanes} {half} to {self._flags}")
            owners.append(move("expand", chosen, flags))
        return owners
