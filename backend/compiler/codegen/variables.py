"""Where phis and masks wait while control flow merges.

That is a stack slot, which LLVM turns into a register, or across a barrier the gang's scratch.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...quick_dataclasses import dataclass
from ..analysis.gang import GROUP_UNIFORM
from ..ir import BITS, I1, I32, Op, Var
from ..ir import opcodes as oc
from .frame import Frame
from .operands import literal, vector_type
from .quads.finding import Quad
from .text import Code
from .values import Mask, Values


class Cell:
    """Holds one scalar or one vector."""

    def __init__(self, code: Code, type: str, lanes: int, frame: Frame | None = None) -> None:
        self._code, self._frame, self._lanes = code, frame, lanes
        self._type = self._stored = vector_type(type, lanes)
        # Without mask registers a mask is a vector of ints; LLVM would keep repacking an i1 one.
        if type == I1 and lanes > 1 and not code.target.has_mask_registers:
            type = I32
            self._stored = vector_type(I32, lanes)
        if frame is None:
            self._slot = code.slot(self._stored)
        else:
            self._offset = frame.layout.reserve_for_gang(-(-BITS[type] * lanes // 8))

    def _address(self) -> str:
        if self._frame is None:
            return self._slot
        return self._code.at(self._frame.gang_memory, self._offset) + ", align 1"

    def read(self) -> str:
        value = self._code.value(f"load {self._stored}, ptr {self._address()}")
        if self._stored != self._type:
            return self._code.masks.from_words(value, self._lanes)
        return value

    def write(self, value: str) -> None:
        if self._stored != self._type:
            value = self._code.masks.words(value, self._lanes)
        self._code.do(f"store {self._stored} {value}, ptr {self._address()}")


class MaskCells:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._cells = [Cell(values.code, I1, values.lanes) for _ in range(values.gang.parts)]

    def read(self) -> list[str]:
        return [cell.read() for cell in self._cells]

    def write(self, mask: Mask) -> None:
        for part, cell in enumerate(self._cells):
            cell.write(literal(I1, 1, self._values.lanes) if mask is None else mask[part])

    def clear(self) -> None:
        for cell in self._cells:
            cell.write("zeroinitializer")

    def include(self, mask: Mask) -> None:
        if mask is not None:
            masks, lanes = self._values.code.masks, self._values.lanes
            pairs = zip(self.read(), mask, strict=True)
            mask = [masks.combine("or", a, b, lanes) for a, b in pairs]
        self.write(mask)


@dataclass
class _Storage:
    scalars: list[Cell]
    guards: list[Cell]
    vectors: list[Cell]


class Variables:
    def __init__(self, values: Values, frame: Frame, kept: Collection[Var]) -> None:
        self._values, self._frame, self._kept = values, frame, kept
        self._storage: dict[Var, _Storage] = {}
        self._packed: dict[Quad, list[Cell]] = {}
        self._channels: dict[Var, Op] = {}
        """The values of packed phis, until their quad's other channels have been set too."""

    def _cells(self, variable: Var) -> _Storage:
        if variable not in self._storage:
            values, type = self._values, variable.type
            code, shape = values.code, values.shapes.of_variable(variable)
            home = self._frame if variable in self._kept and shape.level != GROUP_UNIFORM else None
            rows = () if shape.stride is None else values.rows_of(shape)
            parts = values.parts_of(shape) if shape.stride is None or shape.guarded else ()
            self._storage[variable] = _Storage(
                [Cell(code, type, 1, home) for _ in rows],
                [Cell(code, I1, 1, home) for _ in rows if shape.guarded],
                [Cell(code, type, values.lanes, home) for _ in parts],
            )
        return self._storage[variable]

    def prepare(self, ops: Iterable[Op]) -> None:
        """Gives a place now to their variables, if those live on after them."""
        for variable in (op.variable for op in ops if op.opcode in (oc.GET, oc.SET)):
            if variable.owner is None or variable in self._kept:
                self._cells(variable)

    def _packed_cells(self, quad: Quad) -> list[Cell]:
        if quad not in self._packed:
            values, read = self._values, quad.leader
            parts = values.parts_of(values.shapes[read])
            lanes = values.packed.lanes_of(quad)
            self._packed[quad] = [Cell(values.code, read.type, lanes) for _ in parts]
        return self._packed[quad]

    def get(self, op: Op) -> None:
        if place := self._values.packing.places.get(op):
            if op is (quad := place[0]).leader:
                self._values.packed.vectors[quad] = [
                    each.read() for each in self._packed_cells(quad)
                ]
            return
        values, storage = self._values, self._cells(op.variable)
        values.scalars[op] = [cell.read() for cell in storage.scalars]
        values.guards[op] = [cell.read() for cell in storage.guards]
        values.vectors[op] = [cell.read() for cell in storage.vectors]

    def set(self, variable: Var, value: Op, mask: Mask) -> None:
        """Items outside `mask` keep their value."""
        if place := self._values.packing.of_variable.get(variable):
            self._channels[variable] = value
            self._set_packed(place[0], mask)
            return
        values, storage = self._values, self._cells(variable)
        for row, cell in enumerate(storage.scalars):
            cell.write(values.scalar(value, row))
        for row, cell in enumerate(storage.guards):
            cell.write(values.guard(value, row) or "true")
        for part, cell in enumerate(storage.vectors):
            vector = values.vector(value, part)
            if mask is not None:
                choose = values.code.blend if variable in self._kept else values.code.select
                vector = choose(variable.type, values.lanes, mask[part], vector, cell.read())
            cell.write(vector)

    def _set_packed(self, quad: Quad, mask: Mask) -> None:
        if any(read and read.variable not in self._channels for read in quad.members):
            return
        four = tuple(read and self._channels.pop(read.variable) for read in quad.members)
        code, packed = self._values.code, self._values.packed
        for part, cell in enumerate(self._packed_cells(quad)):
            vector = packed.of(four, part)
            if mask is not None:
                active = packed.spread_mask(mask[part])
                vector = code.select(quad.leader.type, packed.lanes, active, vector, cell.read())
            cell.write(vector)

    def clear(self, variable: Var) -> None:
        place = self._values.packing.of_variable.get(variable)
        for cell in self._packed_cells(place[0]) if place else self._cells(variable).vectors:
            cell.write("zeroinitializer")
