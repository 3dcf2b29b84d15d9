"""Where objects lie, in Vars or in memory, and how they are read, written, copied and zeroed.

A value is a list of scalars, one for each of its type's `parts`. A type without parts always lies
in memory, and is handled as a `Memory`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

from ...quick_dataclasses import dataclass
from ..frontend.tokens import Token
from ..frontend.types import (
    BOOL,
    UNSIGNED_BY_SIZE,
    Array,
    Pointer,
    Record,
    Type,
    innermost,
    leaf_count,
)
from ..ir import I1, I8, I32, I64, VOID, Access, Loop, Op, Region, Var, constant
from ..ir import opcodes as oc
from .emitter import Emitter

_MAX_UNROLLED_LEAVES = 16
"""An array of more is copied or zeroed by a loop."""
_MAX_NESTED_LEAVES = 256
"""A struct of more, inside another object, is copied as plain words, to bound the code."""
_MAX_PADDED_SIZE = 1 << 16
"""The padding of a larger struct is not worked out, as its mask would be slow to make."""


class Memory(NamedTuple):
    region: Op
    offset: Op
    space: str
    alignment: int
    volatile: bool = False
    limits: tuple[tuple[Op, int], ...] = ()
    """The indices into rows and members that lead here, each with that row's length."""


@dataclass(slots=True)
class Lanes:
    """Some components of a vector in memory."""

    vector: Memory
    lanes: tuple[int, ...]
    count: int
    """How many the vector has."""


@dataclass(slots=True)
class IndexedLane:
    """A component, chosen at run time, of a vector that is not plainly in memory."""

    vector: Place
    type: Type
    index: Op


Place: TypeAlias = list[Var] | Memory | Lanes | IndexedLane


@lru_cache(maxsize=256)
def padding_of(type: Type) -> int:
    """As `Region.padding`. In a union, that is whatever any one member leaves out."""
    if type.size > _MAX_PADDED_SIZE:
        return 0
    if isinstance(type, Array):
        item = padding_of(type.item)
        return sum(item << index * type.item.size for index in range(type.count if item else 0))
    whole = (1 << type.size) - 1
    if not isinstance(type, Record):
        return (
            whole >> type.size * 3 // 4 << type.size * 3 // 4
            if type.is_numeric and type.lanes == 3
            else 0
        )
    held = [
        ((1 << each.type.size) - 1 & ~padding_of(each.type)) << each.offset for each in type.fields
    ]
    return whole & ~reduce(operator.and_ if type.kind == "union" else operator.or_, held or [0])


def new_region(name: str, space: str, type: Type, alignment: int = 0) -> Region:
    lengths, item = [], type
    while isinstance(item, Array):
        lengths.append(item.count)
        item = item.item
    return Region(
        name,
        space,
        type.size,
        max(type.alignment, alignment),
        max(item.size, 1),
        padding=padding_of(item),
        lengths=tuple(lengths),
    )


class PlaceEmitter(Emitter):
    def start_of(self, region: Region, *, volatile: bool = False) -> Memory:
        number = self.emit(oc.REGION, I32, (), region)
        return Memory(number, constant(I64, 0), region.space, region.alignment, volatile)

    def temporary(self, type: Type, token: Token) -> Memory:
        region = new_region(f"a temporary '{type}'", "private", type)
        region.site = self.site(token)
        return self.start_of(region)

    def displaced(self, memory: Memory, distance: int) -> Memory:
        if distance == 0:
            return memory
        offset = memory.offset
        if offset.opcode is oc.CONST:
            offset = constant(I64, offset.number + distance)
        else:
            offset = self.emit(oc.ADD, I64, (offset, constant(I64, distance)))
        alignment = min(memory.alignment, distance & -distance)
        return Memory(memory.region, offset, memory.space, alignment, *memory[4:])

    def advance(self, offset: Op, index: Op, stride: int) -> Op:
        if stride != 1:
            index = self.emit(oc.MUL, I64, (index, constant(I64, stride)))
        return self.emit(oc.ADD, I64, (offset, index))

    def indexed(self, memory: Memory, index: Op, stride: int) -> Memory:
        offset = self.advance(memory.offset, index, stride)
        alignment = min(memory.alignment, stride & -stride) or memory.alignment
        return Memory(memory.region, offset, memory.space, alignment, *memory[4:])

    def address(self, memory: Memory) -> tuple[Op, Op]:
        """For an access. Merely pointing past a row is no mistake."""
        offset = memory.offset
        for index, count in memory.limits:
            offset = self.emit(oc.WITHIN, I64, (offset, index, constant(I64, count)))
        return memory.region, offset

    def pack(self, pointer: Sequence[Op]) -> Op:
        return self.emit(oc.PACK_POINTER, I64, tuple(pointer))

    def unpack(self, packed: Op) -> list[Op]:
        return [
            self.emit(oc.POINTER_REGION, I32, (packed,)),
            self.emit(oc.POINTER_OFFSET, I64, (packed,)),
        ]

    def access(self, memory: Memory, type: str, width: int, token: Token) -> Access:
        return Access(
            type, width, memory.alignment, memory.space, self.site(token), memory.volatile
        )

    def load_scalars(self, memory: Memory, type: str, width: int, token: Token) -> list[Op]:
        load = self.emit(
            oc.LOAD, VOID, self.address(memory), self.access(memory, type, width, token)
        )
        return [self.emit(oc.PART, type, (load,), index) for index in range(width)]

    def store_scalars(self, memory: Memory, values: Sequence[Op], token: Token) -> None:
        access = self.access(memory, values[0].type, len(values), token)
        self.emit(oc.STORE, VOID, (*self.address(memory), *values), access)

    def read(self, place: Place, type: Type, token: Token) -> list[Op]:
        if isinstance(place, list):
            return [self.emit(oc.GET, variable.type, (), variable) for variable in place]
        if isinstance(place, Memory):
            return self._load(place, type, token)
        if isinstance(place, Lanes):
            lanes = [min(lane, place.count - 1) for lane in place.lanes]
            first, element = min(lanes), type.element
            start = self.displaced(place.vector, first * element.size)
            span = self.load_scalars(start, element.part, max(lanes) - first + 1, token)
            return [span[lane - first] for lane in lanes]
        result, *others = self.read(place.vector, place.type, token)
        for lane, value in enumerate(others, 1):
            result = self.select(self.equals(place.index, lane), value, result)
        return [result]

    def _load(self, memory: Memory, type: Type, token: Token) -> list[Op]:
        if isinstance(type, Record):
            return [
                scalar
                for field in type.fields
                for scalar in self._load(self.displaced(memory, field.offset), field.type, token)
            ]
        if isinstance(type, Pointer):
            return self.unpack(self.load_scalars(memory, I64, 1, token)[0])
        if type is BOOL:
            byte = self.load_scalars(memory, I8, 1, token)[0]
            return [self.emit(oc.NE, I1, (byte, constant(I8, 0)))]
        assert type.parts
        return self.load_scalars(memory, type.parts[0], type.lanes, token)

    def write(self, place: Place, type: Type, values: list[Op], token: Token) -> None:
        if isinstance(place, list):
            if isinstance(type, Pointer) and values[0].attribute is place[0]:
                place, values = place[1:], values[1:]  # `p += n` stays in its region
            for variable, value in zip(place, values, strict=True):
                self.body.append(Op(oc.SET, VOID, (value,), variable))
        elif isinstance(place, Memory):
            self._store(place, type, values, token)
        elif isinstance(place, Lanes):
            self._store_lanes(place, type.element.size, values, token)
        else:
            old = self.read(place.vector, place.type, token)
            new = [
                self.select(self.equals(place.index, lane), values[0], value)
                for lane, value in enumerate(old)
            ]
            self.write(place.vector, place.type, new, token)

    def _store(self, memory: Memory, type: Type, values: list[Op], token: Token) -> None:
        if isinstance(type, Record):
            for field in type.fields:
                scalars = values[field.first_part : field.first_part + len(field.type.parts or ())]
                self._store(self.displaced(memory, field.offset), field.type, scalars, token)
            return
        if isinstance(type, Pointer):
            values = [self.pack(values)]
        elif type is BOOL:
            values = [self.emit(oc.ZEXT, I8, (values[0],))]
        self.store_scalars(memory, values, token)

    def _store_lanes(self, place: Lanes, size: int, values: list[Op], token: Token) -> None:
        by_lane = dict(zip(place.lanes, values, strict=True))
        runs: list[tuple[int, list[Op]]] = []
        for lane in range(place.count):
            if lane in by_lane:
                if lane - 1 not in by_lane:
                    runs.append((lane, []))
                runs[-1][1].append(by_lane[lane])
        for first, run in runs:
            self.store_scalars(self.displaced(place.vector, first * size), run, token)

    def copy(self, target: Memory, source: Memory, type: Type, token: Token) -> None:
        def copy_leaf(leaf: Type, places: Sequence[Memory]) -> None:
            self._store(places[0], leaf, self._load(places[1], leaf, token), token)

        self._for_each_leaf(type, (target, source), copy_leaf, token, is_nested=False)

    def zero(self, target: Memory, type: Type, token: Token) -> None:
        def zero_leaf(leaf: Type, places: Sequence[Memory]) -> None:
            self._store(places[0], leaf, [constant(part, 0) for part in leaf.parts or ()], token)

        self._for_each_leaf(type, (target,), zero_leaf, token, is_nested=False)

    def _for_each_leaf(
        self,
        type: Type,
        places: Sequence[Memory],
        action: Callable[[Type, Sequence[Memory]], None],
        token: Token,
        *,
        is_nested: bool,
    ) -> None:
        if isinstance(type, Record) and (
            type.kind == "union" or (is_nested and type.leaf_count > _MAX_NESTED_LEAVES)
        ):
            type = _covering_type(type)
        if isinstance(type, Record):
            pieces = [(field.type, field.offset) for field in type.fields]
        elif not isinstance(type, Array):
            action(type, places)
            return
        elif type.size == 0:
            return
        elif leaf_count(type) <= _MAX_UNROLLED_LEAVES:
            pieces = [(type.item, index * type.item.size) for index in range(type.count)]
        else:
            counter, site = self.new_variable(I32), self.site(token)
            block, loop = self.add_block(), Loop([], site)
            block.body.append(loop)
            with self.inside(loop.body):
                count = self.get(counter)
                more = self.emit(oc.SLT, I1, (count, constant(I32, min(type.count, (1 << 31) - 1))))
                self.jump_unless(more, block, site)
                index = self.emit(oc.SEXT, I64, (count,))
                items = [self.indexed(place, index, type.item.size) for place in places]
                self._for_each_leaf(type.item, items, action, token, is_nested=True)
                self.set(counter, self.emit(oc.ADD, I32, (count, constant(I32, 1))))
            return
        for piece, offset in pieces:
            if piece.size:
                inner = [self.displaced(place, offset) for place in places]
                self._for_each_leaf(piece, inner, action, token, is_nested=True)


def _covering_type(record: Record) -> Type:
    """A type without padding whose leaves cover every byte of the record."""
    for field in record.fields:
        leaf = innermost(field.type)
        if (
            field.type.size == record.size
            and leaf.is_numeric
            and leaf.lanes != 3
            and leaf is not BOOL
        ):
            return field.type
    word = UNSIGNED_BY_SIZE[min(record.alignment, 4)]
    return Array(word, record.size // word.size)
