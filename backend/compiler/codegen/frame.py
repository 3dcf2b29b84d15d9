"""What surrounds a function's statements: arguments, work-item ids, and the bounds of regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...quick_dataclasses import dataclass
from .. import abi
from ..analysis.gang import Gang
from ..analysis.inventory import Inventory
from ..analysis.versions import Apart
from ..ir import I32, I64, Op, Region, Site, with_pointers
from ..ir import opcodes as oc
from .layout import Layout, item_stride
from .text import INVARIANT, Code

PARAMETERS = "ptr %geometry, ptr %arguments, ptr %status, ptr %scratch"
# %frame points to the Status pointer, the global id of the gang's first item, room where inactive
# lanes may read and write, and for callees the local and group ids, gang memory and region table.
# Last comes room for `Bounds.by_reference`.
FRAME_TYPE = "[30 x i64]"
FRAME_IDS = 8
FRAME_SPARE = 32
SPARE_SIZE = 128
FRAME_CONTEXT = FRAME_SPARE + SPARE_SIZE
_FRAME_MEMORY = FRAME_CONTEXT + 48
_FRAME_TABLE = _FRAME_MEMORY + 8
_FRAME_BOUNDS = _FRAME_TABLE + 8
GANG_STRIDE = "%gang_stride"
"""Stands for the scratch memory of each gang, known once the kernel's body is written."""
BOUNDS_PARAMETERS = "ptr %bounds, i64 %numbers"
_MOST_SPARE_SCATTERS = 48
"""In one function, counting each part. It bounds the time to compile."""
_MOST_UNROLLED_LANES = 64
"""The same for the lanes of atomics in first code."""
TABLE_FIELDS = ("base", "readable", "writable", "item_stride")


@dataclass(frozen=True)
class Unit:
    """What all the functions of one version of a kernel share."""

    inventory: Inventory
    argument_offsets: list[int]
    checked: bool
    tuned: bool
    is_draft: bool
    """It will soon be replaced, so it leaves out what takes long to compile."""
    sizes: dict[int, int]
    """By parameter, the bytes of the arrays whose size is taken for granted."""
    journaled: tuple[int, ...] = ()
    """As `KernelCode.journaled`."""
    journal_type: str = ""

    def known_size(self, region: Region) -> int:
        """0 if only a launch knows it."""
        given = 0 if region.parameter is None else self.sizes.get(region.parameter, 0)
        return region.size or given

    def site_number(self, site: Site | None) -> int:
        return 1 + (0 if site is None else self.inventory.sites.get(site, 0))


class Bounds(NamedTuple):
    base: str
    size: str
    number: str
    """The i32 that names the region in a report."""
    invariant: bool = True
    """`size` is known on entry to the function."""
    argument: int | None = None
    """If `base` and `size` stand side by side among the arguments, their offset there."""

    def by_reference(self, code: Code) -> str:
        """A pointer to `base` and `size`, so that a rare call keeps neither in a register."""
        if self.argument is not None:
            return code.at("%arguments", self.argument)
        pair = code.at("%frame", _FRAME_BOUNDS)
        code.do(f"store ptr {self.base}, ptr {pair}")
        code.do(f"store i64 {self.size}, ptr {code.at(pair, 8)}")
        return pair

    def number_with(self, code: Code, constant: int) -> str:
        """An i64 with the region's number in its low half, and another in its high half."""
        if self.number.isdigit():
            return str(constant << 32 | int(self.number))
        return code.value(
            f"or i64 {code.value(f'zext i32 {self.number} to i64')}, {constant << 32}"
        )


def receive_bounds(code: Code) -> tuple[Bounds, str]:
    """The other side of those two methods, from BOUNDS_PARAMETERS: the bounds and an i32."""
    base = code.value("load ptr, ptr %bounds")
    size = code.value(f"load i64, ptr {code.at('%bounds', 8)}")
    number = code.value("trunc i64 %numbers to i32")
    constant = code.value(f"trunc i64 {code.value('lshr i64 %numbers, 32')} to i32")
    return Bounds(base, size, number, False), constant


def make_frame(code: Code) -> None:
    code.entry += [f"%frame = alloca {FRAME_TYPE}", "store ptr %status, ptr %frame"]


def poll(code: Code, stop_label: str) -> None:
    flag = code.hoisted(f"getelementptr i64, ptr %status, i64 {abi.STOP_WORD}")
    stop = code.value(f"load atomic volatile i64, ptr {flag} monotonic, align 8")
    code.require(code.value(f"icmp eq i64 {stop}, 0"), stop_label)


def call_pool(code: Code, name: str, operands: str) -> str:
    """One of the thread pool's functions that the geometry has. Gives an i64."""
    function, command = (
        code.value(f"load ptr, ptr {code.at('%geometry', 8 * abi.GEOMETRY_WORDS[word])}")
        for word in (name, "command")
    )
    return code.value(f"call i64 {function}(ptr {command}, {operands})")


def _define_data(name: str, data: bytes) -> str:
    data += bytes(8)  # so that an inactive lane can read any scalar at offset 0
    escaped = "\\" + data.hex("\\")
    return f'{name} = private constant [{len(data)} x i8] c"{escaped}", align 64'


class Frame:
    def __init__(self, code: Code, unit: Unit, gang: Gang, layout: Layout) -> None:
        self.code, self.unit, self.gang, self.layout = code, unit, gang, layout
        self.group_ids = self.origin = self.local_ids = ["0"] * 3
        """For each dimension; `origin` is the global id of the group's first item."""
        self.gang_memory = ""
        """The scratch memory of the gang at hand."""
        self.edge_mask: list[str] | None = None
        """If the gang overhangs its group, the lanes that have an item at all."""
        self.looks_ahead, self.looks_first = False, True
        self.bypassed: frozenset[Region] = frozenset()
        """These three are as in `Version`."""
        self.replay_label = ""
        self.replayed_items = ""
        """If not all need be: a cell with a bit for each item that is to be replayed."""
        self.stop_label = code.new_label()
        self._table = ""
        self._is_callee = False
        self._spare_scatters = _MOST_SPARE_SCATTERS
        self._unrolled_lanes = _MOST_UNROLLED_LANES

    def spend_on_atomic(self) -> bool:
        """Whether one more part of an atomic may be written out lane by lane."""
        self._unrolled_lanes -= self.gang.lanes
        return self._unrolled_lanes >= 0

    def spend_on_scatter(self) -> bool:
        """Whether one more access may have a gather or scatter beside its usual code."""
        self._spare_scatters -= self.gang.parts
        return self._spare_scatters >= 0

    def hand_over(self) -> None:
        """Leaves in %frame what a callee needs to know of the gang at hand."""
        code = self.code
        if not self._is_callee:
            for index, id in enumerate((*self.local_ids, *self.group_ids)):
                code.do(f"store i64 {id}, ptr {code.at('%frame', FRAME_CONTEXT + 8 * index)}")
            code.do(f"store ptr {self.gang_memory}, ptr {code.at('%frame', _FRAME_MEMORY)}")

    def handed_ids(self) -> list[str]:
        """The local ids and then the group's, as they were on entry to the function."""
        return [self._from_frame(I64, FRAME_CONTEXT + 8 * index) for index in range(6)]

    def take_over(self) -> None:
        """The other side of `hand_over`."""
        self._is_callee = True
        ids = self.handed_ids()
        self.local_ids, self.group_ids = ids[:3], ids[3:]
        self.origin = [
            self.code.hoisted(f"sub i64 {self._from_frame(I64, FRAME_IDS + 8 * index)}, {id}")
            for index, id in enumerate(self.local_ids)
        ]
        self.gang_memory = self._from_frame("ptr", _FRAME_MEMORY)

    def finish(self, code: Code, header: str) -> str:
        return code.finish(header).replace(GANG_STRIDE, str(self.layout.scratch_needed()[1]))

    def share_table(self) -> None:
        """For a kernel, once its callees have been written."""
        if self.layout.needs_table:
            cell = self.code.hoisted(f"getelementptr i8, ptr %frame, i64 {_FRAME_TABLE}")
            table = self.table()
            self.code.entry.append(f"store ptr {table}, ptr {cell}")

    @contextmanager
    def own_table(self) -> Iterator[None]:
        """Around code that may become another function, and so must fill in a table itself."""
        outer, self._table = self._table, ""
        yield
        self._table = outer

    def _from_frame(self, type: str, offset: int) -> str:
        address = self.code.hoisted(f"getelementptr i8, ptr %frame, i64 {offset}")
        return self.code.hoisted(f"load {type}, ptr {address}")

    def _invariant(self, type: str, pointer: str, offset: int) -> str:
        address = self.code.hoisted(f"getelementptr i8, ptr {pointer}, i64 {offset}")
        return self.code.hoisted(f"load {type}, ptr {address}, align 1{INVARIANT}")

    def geometry(self, query: str, dimension: int) -> str:
        return self._invariant(I64, "%geometry", 8 * (abi.GEOMETRY_WORDS[query] + dimension))

    def has_tally(self, parameters: Iterable[int]) -> str:
        """An i1 for whether the launch has a copy or a journal for any of them."""
        mask = sum(1 << parameter for parameter in parameters)
        bits = self.code.hoisted(f"and i64 {self.geometry('tallies', 0)}, {mask}")
        return self.code.hoisted(f"icmp ne i64 {bits}, 0")

    def merge_tallies(self) -> None:
        code, end = self.code, self.code.new_label()
        code.require(code.value(f"icmp ne i64 {self.geometry('merge_tallies', 0)}, 0"), end)
        call_pool(code, "merge_tallies", "ptr %arguments")
        code.enter(end)

    def _argument(self, type: str, parameter: int, offset: int) -> str:
        return self._invariant(type, "%arguments", self.unit.argument_offsets[parameter] + offset)

    def leaf(self, op: Op, row: int) -> str:
        """For an id, that of the row's first item."""
        code = self.code
        if op.opcode is oc.ARGUMENT:
            return self._argument(op.type, *op.argument)
        if op.opcode is oc.IMAGE_FIELD:
            region, name = op.field
            assert region.parameter is not None
            offset = abi.MEMORY_ARGUMENT.size + 4 * abi.IMAGE_FIELDS.index(name)
            return self._argument(I32, region.parameter, offset)
        if op.opcode is oc.REGION:
            return self._identity(op.region)
        query, dimension = op.query
        if query == "group_id":
            return self.group_ids[dimension]
        if query == "local_size" and code.module.settings.uneven_groups:
            return self.extent(dimension, self.geometry(query, dimension))
        if query not in ("local_id", "global_id"):
            return self.geometry(query.removeprefix("enqueued_"), dimension)
        id = self.local_ids[dimension]
        if query == "global_id":
            id = code.value(f"add i64 {self.origin[dimension]}, {id}")
        return code.value(f"add i64 {id}, {row}") if row else id

    def extent(self, dimension: int, local_size: str) -> str:
        """How many items the group has along a dimension, if the last one may be cut short."""
        code = self.code
        start = code.value(f"mul i64 {self.group_ids[dimension]}, {local_size}")
        rest = code.value(f"sub i64 {self.geometry('global_size', dimension)}, {start}")
        return code.value(f"call i64 @llvm.smin(i64 {local_size}, i64 {rest})")

    def _identity(self, region: Region) -> str:
        """A region's number as a value: 0 for a null argument, and the same for the same buffer."""
        code, numbers = self.code, self.unit.inventory.regions
        identity = str(numbers[region])
        if region not in self.layout.escaping or region.parameter is None or region.size:
            return identity
        base, size, *_ = self.bounds(region)
        for other, number in reversed(numbers.items()):
            if other.space == region.space and other.parameter is not None and not other.size:
                other_base, other_size, *_ = self.bounds(other)
                same_base = code.hoisted(f"icmp eq ptr {base}, {other_base}")
                same_size = code.hoisted(f"icmp eq i64 {size}, {other_size}")
                same = code.hoisted(f"and i1 {same_base}, {same_size}")
                identity = code.hoisted(f"select i1 {same}, i32 {number}, i32 {identity}")
        null = code.hoisted(f"icmp eq i64 {size}, 0")
        return code.hoisted(f"select i1 {null}, i32 0, i32 {identity}")

    def bounds(self, region: Region, writing: bool = False) -> Bounds:
        """For a private region, of the copy of the gang's first item."""
        code = self.code
        number = str(self.unit.inventory.regions[region])
        size, argument = str(region.size), None
        if region.data is not None:
            numbers = self.unit.inventory.regions
            data = with_pointers(region.data, region, numbers)
            base = code.module.once(data, "data", lambda name: _define_data(name, data))
        elif region.position is not None:
            block = self._invariant("ptr", "%arguments", self.unit.argument_offsets[-1])
            base = code.hoisted(f"getelementptr i8, ptr {block}, i64 {region.position}")
        elif region.space == "private":
            base = code.at(self.gang_memory, self.layout.offsets[region])
        elif region.parameter is None:
            base = code.hoisted(
                f"getelementptr i8, ptr %scratch, i64 {self.layout.offsets[region]}"
            )
        elif region.size:
            offset = self.unit.argument_offsets[region.parameter]
            base = code.hoisted(f"getelementptr i8, ptr %arguments, i64 {offset}")
        else:
            size = str(self.unit.known_size(region) or self._argument(I64, region.parameter, 8))
            base = self._argument(I64 if region.space == "local" else "ptr", region.parameter, 0)
            if region.space == "local":
                base = code.hoisted(f"getelementptr i8, ptr %scratch, i64 {base}")
            else:
                argument = self.unit.argument_offsets[region.parameter]
        if writing and region.space == "constant":
            return Bounds(base, "0", number)
        return Bounds(base, size, number, argument=argument)

    def lie_apart(self, pairs: Iterable[Apart]) -> str:
        """Whether all do, as worked out on entry to the function."""
        once, numbers, result = self.code.hoisted, self.unit.inventory.regions, "true"
        ordered = sorted(pairs, key=lambda it: (numbers[it.first], numbers[it.second], it.or_same))
        for pair in ordered:
            a, b = self.bounds(pair.first), self.bounds(pair.second)
            holds = once(f"icmp eq ptr {a.base}, {b.base}") if pair.or_same else "false"
            for lower, upper in (a, b), (b, a):
                end = once(f"getelementptr i8, ptr {lower.base}, i64 {lower.size}")
                holds = once(f"or i1 {holds}, {once(f'icmp ule ptr {end}, {upper.base}')}")
            result = once(f"and i1 {result}, {holds}")
        return result

    def table_rows(self) -> int:
        """Row 0 is the null pointer's; the last is for numbers that name no region."""
        return len(self.unit.inventory.regions) + 2

    def table(self) -> str:
        """TABLE_FIELDS by region number, for pointers whose region is known only at run time.

        A private region's base is an offset in the gang's memory, and its item stride is not 0.
        """
        if self._is_callee:
            self.layout.needs_table = True
            return self._from_frame("ptr", _FRAME_TABLE)
        if self._table:
            return self._table
        code = self.code
        self._table = code.slot(f"[{self.table_rows() * len(TABLE_FIELDS)} x i64]")
        spare = code.hoisted(f"getelementptr i8, ptr %frame, i64 {FRAME_SPARE}")
        rows = [(code.hoisted(f"ptrtoint ptr {spare} to i64"), "0", "0", "0")] * self.table_rows()
        for region, number in self.unit.inventory.regions.items():
            if region.space == "private":
                if region in self.layout.escaping:
                    size, stride = str(region.size), str(item_stride(region))
                    rows[number] = str(self.layout.offsets[region]), size, size, stride
            elif region in self.layout.offsets or not region.is_in_scratch:
                base, size, *_ = self.bounds(region)
                address = code.hoisted(f"ptrtoint ptr {base} to i64")
                rows[number] = address, size, self.bounds(region, writing=True).size, "0"
        for index, word in enumerate(word for row in rows for word in row):
            cell = code.hoisted(f"getelementptr i64, ptr {self._table}, i64 {index}")
            code.entry.append(f"store i64 {word}, ptr {cell}")
        return self._table

    def poll(self) -> None:
        """Returns from the function if the launch has been told to stop."""
        poll(self.code, self.stop_label)
