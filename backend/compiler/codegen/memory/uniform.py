"""Accesses at one address for a whole row of the gang: one scalar comparison, and one scalar."""

from __future__ import annotations

from functools import partial

from ....optimisations import Optimisation
from ...ir import FLOATS, Op
from ...ir import opcodes as oc
from ..faults import report
from ..frame import Bounds
from ..operands import vector_type
from ..quads.layouts import load_packed
from .bypass import may_bypass, store_or_bypass
from .nearby import run_fits
from .strategy import Attempt, Strategy
from .strays import read_stray_within

_REGISTER_BYTES = 16
_MANY_SCALARS = 8
_PAGE_BYTES = 4096


class Uniform(Strategy):
    def emit(self) -> list[list[str]]:
        bounds = self.bounds()
        attempts = [self.attempt(bounds, row) for row in self.rows]
        return self.run(attempts, self.moved if self.quads else self.access.type)

    def attempt(self, bounds: Bounds, row: int) -> Attempt:
        code, values, type = self.code, self.values, self.access.type
        offset = values.scalar(self.offset, row)
        may_be_idle = values.mask is not None and len(self.rows) > 1
        tests = []
        if not self.is_proved() and (self.checked or may_be_idle):
            tests.append(self.fits(bounds, row, 0, self.size))

        def store() -> list[str]:
            if self._is_whole:
                return self._store_whole(bounds, offset, row)
            if self._sets_flag:
                return self._set_flag(code.at(bounds.base, offset))
            first = self.destination(code.at(bounds.base, offset))
            for index, value in enumerate(self.op.args[2:]):
                scalar = self._last_active(value, row)
                address = code.at(first, index * self.access.scalar_size) + ", align 1"
                code.do(f"store {self._volatile}{type} {scalar}, ptr {address}")
            return []

        def fast() -> list[str]:
            if not self.writes:
                return self._load_scalars(bounds, offset)
            if not may_be_idle:
                return store()
            active = values.any([values.part_mask(part) or "" for part in values.parts_in(row)])
            return code.either(active, "", self.scoped(store), list, likely=False)

        def slow() -> list[str]:
            if self.access.merged and self.writes:
                return self.careful_row(bounds, row)
            loaded = []
            for user in self.users(row):
                part, bits = user * self.gang.columns, values.row_bits(user)
                if not self.writes:
                    loaded = self._read_strays(bounds, offset, part, bits)
                elif (facts := self.facts(part, self.access)) is not None:
                    report(code, facts, bounds.number, offset, bounds.size, bits)
            return [code.vector_of(type, loaded)] if loaded and self.quads else loaded

        return Attempt(code.all_of(tests), fast, slow)

    def destination(self, address: str) -> str:
        """Where a write to that address goes."""
        return address

    def _read_strays(self, bounds: Bounds, offset: str, part: int, bits: str) -> list[str]:
        """Of a merged load, some pieces may be in bounds."""
        code, loaded = self.code, list[str]()
        for access, start in self.pieces():
            at, blame = self.past(offset, start), self.blame(part, access)
            stray = partial(read_stray_within, code, access, bounds, at, blame, bits)
            if access.width == self.access.width:
                return stray()
            fits = run_fits(code, at, access.size, bounds.size)
            load = partial(self._load_each, bounds, at, access.width)
            loaded += code.either(fits, access.type, load, stray)
        return loaded

    @property
    def _volatile(self) -> str:
        return "volatile " * self.access.volatile

    def _element(self, bounds: Bounds, offset: str, index: int) -> str:
        first = self.code.at(bounds.base, offset)
        return self.code.at(first, index * self.access.scalar_size) + ", align 1"

    @property
    def _sets_flag(self) -> bool:
        """As in `*changed = 1`, for which the cores would keep taking the line from each other."""
        access, fixed = self.access, (oc.CONST, oc.ARGUMENT)
        return (
            (access.space, access.width) == ("global", 1)
            and access.type not in FLOATS
            and self.offset.opcode is oc.CONST
            and self.op.args[2].opcode in fixed
            and not self.frame.unit.inventory.publishes
            and self.code.allows(Optimisation.LOOK_FIRST)
        )

    def _set_flag(self, address: str) -> list[str]:
        code, type, value = self.code, self.access.type, self.values.scalar(self.op.args[2])

        def store() -> list[str]:
            code.do(
                f"store {self._volatile}{type} {value}, ptr {self.destination(address)}, align 1"
            )
            return []

        # Volatile, or LLVM would see that the test changes nothing, and remove it.
        old = code.value(f"load volatile {type}, ptr {address}, align 1")
        return code.either(code.value(f"icmp eq {type} {old}, {value}"), "", list, store)

    @property
    def _is_whole(self) -> bool:
        """Whether the source's vector moves as one. LLVM then joins the operations on its lanes,
        where it would otherwise try to vectorise the loop around them."""
        access = self.access
        is_long = access.size >= _REGISTER_BYTES or access.width >= _MANY_SCALARS
        is_vector = is_long and not (access.merged or access.volatile)
        is_shared_quad = self.op in self.values.packing.shared_loads and not access.volatile
        is_vector &= self.lanes == 1 and self.frame.unit.tuned
        return bool(self.quads) or is_shared_quad or is_vector

    @property
    def _prefetches(self) -> bool:
        """Items that take turns hide the stream from the CPU, so the next page is asked for."""
        takes_turns = self.gang.size == 1 and self.frame.layout.is_split
        is_global = self.access.space == "global"
        return takes_turns and is_global and self.code.allows(Optimisation.PREFETCH)

    def _store_whole(self, bounds: Bounds, offset: str, row: int) -> list[str]:
        code, type = self.code, vector_type(self.access.type, self.access.width)
        stored = self.stored_as_moved(row) or []
        whole = stored[0] if self.quads else code.vector_of(self.access.type, stored)
        address = self.destination(code.at(bounds.base, offset))
        if may_bypass(self.frame, self.op, self.size):
            store_or_bypass(code, bounds, type, self.size, [(whole, address)])
        else:
            code.do(f"store {type} {whole}, ptr {address}, align 1")
        return []

    def _load_scalars(self, bounds: Bounds, offset: str) -> list[str]:
        if self._is_whole:
            code, type = self.code, vector_type(self.access.type, self.access.width)
            whole = code.value(f"load {type}, ptr {self._element(bounds, offset, 0)}")
            if self._prefetches:
                code.prefetch(code.at(code.at(bounds.base, offset), _PAGE_BYTES), writes=False)
            if self.quads:
                return [whole]
            lanes = range(self.access.width)
            return [code.value(f"extractelement {type} {whole}, i32 {lane}") for lane in lanes]
        return self._load_each(bounds, offset, self.access.width)

    def _load_each(self, bounds: Bounds, offset: str, count: int) -> list[str]:
        load = f"load {self._volatile}{self.access.type}, ptr "
        addresses = [self._element(bounds, offset, index) for index in range(count)]
        return [self.code.value(load + address) for address in addresses]

    def _last_active(self, value: Op, row: int) -> str:
        """Of the items that store to one address, the last wins, as if they had run in turn."""
        code, values = self.code, self.values
        if self.shapes[value].same_along_row:
            return values.scalar(value, row)
        zeros = code.value(f"call i64 @llvm.ctlz(i64 {values.row_bits(row)}, i1 false)")
        item = code.value(f"and i64 {code.value(f'sub i64 63, {zeros}')}, {self.gang.width - 1}")
        spread = code.slot(f"[{self.gang.columns} x {self.vector}]")
        for column, part in enumerate(values.parts_in(row)):
            address = code.value(f"getelementptr {self.vector}, ptr {spread}, i64 {column}")
            code.do(f"store {self.vector} {values.vector(value, part)}, ptr {address}")
        address = code.value(f"getelementptr {value.type}, ptr {spread}, i64 {item}")
        return code.value(f"load {value.type}, ptr {address}")


class MostlyUniform(Uniform):
    """A load whose address is only guessed to stand still, as that of `a[i / n]` is."""

    def emit(self) -> list[list[str]]:
        bounds = self.bounds()
        return self.run_parts([self.attempt(bounds, row) for row in self.rows])

    def attempt(self, bounds: Bounds, row: int) -> Attempt:
        code = self.code

        def fast() -> list[str]:
            offset, type = self.values.scalar(self.offset, row), self.access.type
            if self.quads:
                pointers = [code.at(bounds.base, offset)] * self.lanes
                return load_packed(code, self.access, self.channels, pointers) * self.gang.columns
            scalars = self._load_scalars(bounds, offset)
            return [code.splat(type, each, self.lanes) for each in scalars] * self.gang.columns

        tests = self.values.guard(self.offset, row, True), self.fits(bounds, row, 0, self.size)
        return Attempt(code.all_of(tests), fast, lambda: self.careful_row(bounds, row))
