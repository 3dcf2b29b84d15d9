"""What all the ways to access memory share: bounds, their tests, and the path for rare cases.

A gang that fails a strategy's test is replayed if it can be, and otherwise takes an out-of-line
path that looks at each lane.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ....optimisations import Optimisation
from ... import abi
from ...ir import BITS, I32, I64, Access, Op
from ...ir import opcodes as oc
from ..faults import fault_facts
from ..frame import TABLE_FIELDS, Bounds, Frame
from ..operands import literal, series, vector_type
from ..quads.layouts import pack_by_call, unpack_by_call
from ..values import Values
from .careful import Offsets, careful_transfer
from .lanewise import transfer
from .strays import Blame

_MAX_SCALE = 1 << 20
"""Times any 32-bit index, an element size up to this cannot overflow."""


class Attempt(NamedTuple):
    """One row or part of an access. Both paths give the loaded values."""

    test: str | None
    fast: Callable[[], list[str]]
    slow: Callable[[], list[str]]
    is_likely: bool = True


def scaled_index(offset: Op) -> tuple[Op, int]:
    is_scaled = offset.opcode is oc.MUL and offset.args[1].opcode is oc.CONST
    if is_scaled and offset.args[1].number < _MAX_SCALE:
        return offset.args[0], offset.args[1].number
    return offset, 1


def _scaled_int(offset: Op) -> tuple[Op, int] | None:
    """As a widened int and the size of a scalar, whose product cannot wrap around."""
    if offset.opcode is not oc.MUL:
        return None
    index, scale = offset.args
    is_scaled = scale.opcode is oc.CONST and scale.number in (2, 4, 8)
    return (index, scale.number) if is_scaled and index.opcode in (oc.SEXT, oc.ZEXT) else None


class Strategy(ABC):
    """Writes the code of one access in one way."""

    def __init__(self, values: Values, frame: Frame, op: Op) -> None:
        self.values, self.frame, self.op = values, frame, op
        self.code, self.gang, self.shapes = values.code, values.gang, values.shapes
        self.lanes = values.lanes
        self.access = op.access
        self.number, self.offset = op.args[:2]
        self.region = op.known_region
        self.writes = op.opcode is not oc.LOAD
        # A merged load may reach past what a valid kernel reads.
        self.checked = self._may_stray() or bool(self.access.merged and not self.writes)
        self.shape = self.shapes[self.offset]
        self.replays = op in self.shapes.replayable
        """Whether a failed test replays the gang."""
        self.rebases = frame.unit.tuned and self.code.allows(Optimisation.REBASE)
        """Whether the test of a gather allows for a negative start, and for negative indices."""
        self.size = self.access.size
        self.vector = vector_type(self.access.type, self.lanes)
        self.quads = values.packing.of_access.get(op, [])
        """If there are any, the access moves packed vectors."""
        self.channels = values.packing.channels
        self.moved = (
            vector_type(self.access.type, values.packed.lanes_of(self.quads[0]))
            if self.quads
            else self.vector
        )
        self.rows = range(self.gang.rows if self.writes or self.shape.by_row else 1)

    def _may_stray(self) -> bool:
        """The built-ins keep an image's active lanes inside it. A check lets idle ones load too."""
        is_image = self.region is not None and self.region.space == "image"
        masks_freely = self.values.mask is None or self.code.target.has_mask_registers
        is_safe = is_image and masks_freely and self.code.allows(Optimisation.PROVE_BOUNDS)
        return self.frame.unit.checked and not is_safe

    @abstractmethod
    def emit(self) -> list[list[str]]:
        """For a load: the scalars of each row, or the vectors of each part."""

    def run_parts(self, attempts: list[Attempt]) -> list[list[str]]:
        """Runs attempts that give vectors, and groups those by part."""
        loaded = [value for values in self.run(attempts, self.moved) for value in values]
        width = len(self.quads) or self.access.width
        return [loaded[start : start + width] for start in range(0, len(loaded), width)]

    def run(self, attempts: list[Attempt], type: str) -> list[list[str]]:
        code = self.code
        if self.replays:
            for attempt in attempts:
                if attempt.test is not None:
                    code.require(attempt.test, self.frame.replay_label)
            return [attempt.fast() for attempt in attempts]
        return [
            code.either(test, type, self.scoped(fast), self.scoped(slow), likely)
            if test
            else fast()
            for test, fast, slow, likely in attempts
        ]

    def scoped(self, path: Callable[[], list[str]]) -> Callable[[], list[str]]:
        def run() -> list[str]:
            with self.values.scope():
                return path()

        return run

    def facts(self, part: int, access: Access) -> int | None:
        if not self.frame.unit.checked:
            return None
        word = abi.WRITE_FAULT_WORD if self.writes else abi.READ_FAULT_WORD
        site = self.frame.unit.site_number(access.site)
        return fault_facts(word, site, access.size, self.gang, part)

    def blame(self, part: int, access: Access) -> Blame:
        return Blame(self.facts(part, access) or 0, access.stored)

    def pieces(self) -> Iterator[tuple[Access, int]]:
        """The source's accesses, which are blamed one by one, and the byte at which each starts.

        A merged load with gaps stays whole. It is replayed, or is known to be in bounds.
        """
        whole, start = self.access, 0
        if sum(width for width, _ in whole.merged) != whole.width:
            yield whole, 0
            return
        for width, site in whole.merged:
            size = width * whole.scalar_size
            stored = whole.stored >> start & (1 << size) - 1
            yield whole._replace(width=width, site=site, stored=stored), start
            start += size

    def past(self, offset: str, distance: int) -> str:
        return self.code.value(f"add i64 {offset}, {distance}") if distance else offset

    def bounds(self) -> Bounds:
        if self.region is not None:
            return self.frame.bounds(self.region, self.writes)
        number = self.values.scalar(self.number)
        base, size, stride = self.look_up(number, 1)
        size = self.unless_private(size, stride, 1)
        return Bounds(self.code.value(f"inttoptr i64 {base} to ptr"), size, number, False)

    def look_up(self, numbers: str, lanes: int) -> list[str]:
        code, type = self.code, vector_type(I32, lanes)
        last = literal(I32, self.frame.table_rows() - 1, lanes)
        rows = code.value(f"call {type} @llvm.umin({type} {numbers}, {type} {last})")
        row_type = f"[{len(TABLE_FIELDS)} x i64]"
        pointers = code.value(f"getelementptr {row_type}, ptr {self.frame.table()}, {type} {rows}")
        fields = Access(I64, len(TABLE_FIELDS), 8, "private", None)
        base, readable, writable, stride = transfer(code, fields, lanes, pointers, None, None)
        return [base, writable if self.writes else readable, stride]

    def unless_private(self, sizes: str, strides: str, lanes: int) -> str:
        """A pointer cast out of the private address space leads nowhere."""
        shared = self.code.value(f"icmp eq {vector_type(I64, lanes)} {strides}, zeroinitializer")
        return self.code.select(I64, lanes, shared, sizes, "zeroinitializer")

    def is_proved(self, slack: int = 0) -> bool:
        """Whether every lane, active or not, is sure to be in bounds by `slack` bytes."""
        region = self.region
        if self.access.proved:
            return True
        if region is None or (self.writes and region.space == "constant"):
            return False
        if not self.code.allows(Optimisation.PROVE_BOUNDS):
            return False
        low, high = self.shapes.ranges[self.offset]
        return low >= 0 and high + self.size + slack <= self.frame.unit.known_size(region)

    def fits(self, bounds: Bounds, row: int, start: int, length: int) -> str:
        """Whether `length` bytes from `start` past the row's first offset are in bounds."""
        code = self.code
        if bounds.size.isdigit():
            limit = str(max(int(bounds.size) - length + 1, 0))
        else:
            text = f"call i64 @llvm.usub.sat(i64 {bounds.size}, i64 {length - 1})"
            limit = code.hoisted(text) if bounds.invariant else code.value(text)
        if not start and bounds.invariant and (scaled := _scaled_int(self.offset)):
            # The address can then scale the index itself, and LLVM merges neighbouring tests.
            index, scale = scaled
            rounded = code.hoisted(f"add i64 {limit}, {scale - 1}")
            count = code.hoisted(f"udiv i64 {rounded}, {scale}")
            return code.value(f"icmp ult i64 {self.values.scalar(index, row)}, {count}")
        offset = self.past(self.values.scalar(self.offset, row), start)
        return code.value(f"icmp ult i64 {offset}, {limit}")

    def stored(self, part: int) -> list[str] | None:
        return [self.values.vector(value, part) for value in self.op.args[2:]] or None

    def stored_as_moved(self, part: int) -> list[str] | None:
        if self.writes and self.quads:
            return [self.values.packed.of(quad.values, part) for quad in self.quads]
        return self.stored(part)

    def as_moved(self, channels: list[str]) -> list[str]:
        """A part's vectors from the rare path, packed if the access is."""
        if not self.quads:
            return channels
        fours = (channels[at : at + self.channels] for at in range(0, len(channels), self.channels))
        return [pack_by_call(self.code, self.access.type, self.lanes, four) for four in fours]

    def users(self, row: int) -> range:
        """The rows that a row's access serves."""
        return range(row, row + 1) if len(self.rows) > 1 else range(self.gang.rows)

    def shared_terms(self) -> tuple[list[Op], Op]:
        """The terms of the offset that a row shares, and the rest."""
        shapes, index, terms = self.shapes, self.offset, []
        while index.opcode is oc.ADD and any(shapes[arg].same_along_row for arg in index.args):
            fixed, rest = sorted(index.args, key=lambda arg: not shapes[arg].same_along_row)
            if shapes.ranges[fixed][1] < 0 and not self.rebases:
                break  # as in `v[i - 1]`, whose start is out of bounds
            index = rest
            terms.append(fixed)
        return terms, index

    def split_offset(self, row: int) -> tuple[str, Op, int]:
        """As a start that the row shares, plus an index times a constant."""
        start, (terms, index) = "0", self.shared_terms()
        for term in terms:
            start = self.code.value(f"add i64 {start}, {self.values.scalar(term, row)}")
        return start, *scaled_index(index)

    def as_ints(self, index: Op, part: int) -> str | None:
        """The lanes of an index before it was widened to 64 bits, if it was."""
        if index.opcode not in (oc.SEXT, oc.ZEXT) or BITS[(source := index.args[0]).type] > 32:
            return None
        indices = self.values.vector(source, part)
        if source.type == I32:
            return indices
        narrow, wide = vector_type(source.type, self.lanes), vector_type(I32, self.lanes)
        return self.code.value(f"{index.opcode} {narrow} {indices} to {wide}")

    def offsets(self, part: int) -> Offsets:
        code, values, lanes, stride = self.code, self.values, self.lanes, self.shape.stride
        row, column = divmod(part, self.gang.columns)
        if stride is not None and not self.shape.guarded and abs(stride) < _MAX_SCALE:
            places = series(I32, range(column * lanes, (column + 1) * lanes)) if lanes > 1 else "0"
            return Offsets(values.scalar(self.offset, row), stride, I32, places)
        start, index, scale = self.split_offset(row)
        if (indices := self.as_ints(index, part)) is None:
            return Offsets(start, scale, I64, values.vector(index, part))
        if self.shapes.ranges.is_large_uint(index):
            half = literal(I32, 1 << 31, lanes)
            indices = code.value(f"xor {vector_type(I32, lanes)} {indices}, {half}")
            start = self.past(start, scale << 31)
        return Offsets(start, scale, I32, indices)

    def short_offsets(self, part: int) -> str:
        """As ints, for a region that is known to be small."""
        code, lanes, ints = self.code, self.lanes, vector_type(I32, self.lanes)
        start, scale, type, indices = self.offsets(part)
        if type == I64:
            indices = code.value(f"trunc {vector_type(I64, lanes)} {indices} to {ints}")
        scaled = code.value(f"mul {ints} {indices}, {literal(I32, scale, lanes)}")
        first = code.splat(I32, code.value(f"trunc i64 {start} to i32"), lanes)
        return code.value(f"add {ints} {scaled}, {first}")

    def careful(self, bounds: Bounds, part: int) -> list[str]:
        offsets, mask = self.offsets(part), self.values.part_mask(part)
        code, lanes, stored = self.code, self.lanes, self.stored_as_moved(part)
        if stored and self.quads:
            unpack = partial(unpack_by_call, code, self.access.type, lanes, self.channels)
            stored = [channel for packed in stored for channel in unpack(packed)]
        move = partial(careful_transfer, code, lanes, bounds, mask, self.frame.unit.tuned)
        loaded = []
        for access, start in self.pieces():
            at = offsets._replace(start=self.past(offsets.start, start))
            values = stored and stored[start // access.scalar_size :][: access.width]
            loaded += move(access, at, self.facts(part, access), values)
        return loaded

    def careful_row(self, bounds: Bounds, row: int) -> list[str]:
        code, values, results = self.code, self.values, []
        for column in range(self.gang.columns):
            merged: list[str] = []
            for user in self.users(row):
                part = user * self.gang.columns + column
                loaded, mask = self.careful(bounds, part), values.part_mask(part)
                merged = [
                    code.select(self.access.type, self.lanes, mask, new, old)
                    for new, old in zip(loaded, merged or loaded, strict=True)
                ]
            results += self.as_moved(merged)
        return results
