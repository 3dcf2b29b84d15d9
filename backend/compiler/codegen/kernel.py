"""A kernel's entry point: the loop over work-groups, and within each the loops over gangs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..analysis.gang import GROUP_UNIFORM, Gang
from ..analysis.versions import Version
from ..ir import I32, I64, Block, Gangs, If, Op, Statement, Var, operations
from ..ir import opcodes as oc
from ..passes.screening import only_screens
from .calls import Callees
from .control import Body
from .frame import FRAME_IDS, GANG_STRIDE, PARAMETERS, Frame, Unit, make_frame
from .full_gangs import FullGangBody
from .layout import Layout
from .memory.journal import Journal
from .operands import series, vector_type
from .quads.bundles import choose_bundles
from .quads.choosing import Packing, choose_packing
from .quads.list_sums import pack_list_sums
from .row_checks import count_passing
from .stretches import Stretches
from .text import Code, Module
from .tracking import begin_group
from .walker import ENTRY_PARAMETERS, PART_PARAMETERS, define_entry, for_each_group

_BOX = [f"%{name}{dimension}" for name in ("group", "start", "end") for dimension in range(3)]


def define_kernel(module: Module, unit: Unit, version: Version, symbol: str) -> tuple[int, int]:
    """Returns the scratch memory that it needs: in all, and for each gang."""
    fallback_size, picks_items = 0, only_screens(version.function)
    if version.fallback is not None:
        fallback = _KernelFunction(module, unit, version.fallback)
        fallback.write_box(_fallback_name(f"@{symbol}"), picks_items=picks_items)
        fallback_size = fallback.frame.layout.scratch_needed()[0]
    entry = _KernelFunction(module, unit, version)
    if picks_items:
        entry.frame.replayed_items = entry.code.slot(I64)
    if unit.tuned or module.settings.sanitize:
        entry.write_entry(f"@{symbol}")
    else:
        entry.write_part(f"@{symbol}")
    fixed, per_gang = entry.frame.layout.scratch_needed()
    return max(fixed, fallback_size), per_gang


def _fallback_name(entry: str) -> str:
    """It ends in a number, as all internal names do."""
    return f"{entry}_narrow.0"


def _only_computes(statement: Statement) -> bool:
    return isinstance(statement, Op) and (statement.opcode is oc.GET or statement.opcode.pure)


class _KernelFunction:
    def __init__(self, module: Module, unit: Unit, version: Version) -> None:
        self.version, self.gang, function = version, version.gang, version.function
        self.code = Code(module)
        self.code.keeps_selects = version.is_predicated
        self.split = version.split
        self.shapes = version.shapes(module.settings, unit.tuned)
        interleaves = self.code.allows(Optimisation.INTERLEAVE) and not module.settings.sanitize
        layout = Layout(function, self.gang, split=self.split is not None, interleaves=interleaves)
        self.frame = Frame(self.code, unit, self.gang, layout)
        self.frame.looks_ahead, self.frame.looks_first = version.looks_ahead, version.looks_first
        self.frame.bypassed = version.bypassed
        kept = self.split.kept if self.split else ()
        forks = unit.tuned and self.code.allows(Optimisation.FULL_GANGS)
        forks &= not (unit.is_draft and self.split)
        writer = FullGangBody if forks and not module.target.has_mask_registers else Body
        packing = self._packing(unit, kept)
        self.body = writer(function, self.shapes, self.frame, Callees(version, Body), kept, packing)
        self.body.for_each_gang = self._stretch
        self.starts: Sequence[str] = ["0"] * 3
        self.ends: Sequence[str] = ["1"] * 3
        self.fallback_name = ""
        self._picks_items = False
        self._is_one_row = False
        self._stretches: Stretches | None = None
        self._restart: tuple[str, str] | None = None
        """If gangs can shift: the slot with the id at which a row goes on, and the label there."""

    def _packing(self, unit: Unit, kept: Collection[Var]) -> Packing | None:
        function = self.version.function
        if unit.is_draft and not unit.tuned:  # without LLVM's optimiser it would only take longer
            return None
        if self.gang.lanes == 1 and self.code.allows(Optimisation.BUNDLES):
            fixed = {op for check in self.version.row_checks for op in check.operations}
            if bundles := choose_bundles(function, self.shapes, self.code.module, kept, fixed):
                return bundles
        if self.gang.size == 1 and not self.split and self.code.allows(Optimisation.LIST_SUMS):
            return pack_list_sums(function)
        return choose_packing(function, self.shapes, self.code.module, kept, tuned=unit.tuned)

    def _local_size(self, dimension: int) -> str:
        known = self.version.local_size
        return str(known[dimension]) if known else self.frame.geometry("local_size", dimension)

    def _finish(
        self, header: str, when_stopped: str = "void", journal: Journal | None = None
    ) -> str:
        code = self.code
        code.start(self.frame.stop_label)
        if journal:
            journal.close()
        if self.version.bypassed:  # such stores may otherwise arrive after later ones
            code.do("fence seq_cst")
        code.do(f"ret {when_stopped}")
        code.module.catch_up()
        self.frame.share_table()
        return self.frame.finish(code, header)

    def write_entry(self, name: str) -> None:
        frame = self.frame
        self.fallback_name = _fallback_name(name)
        make_frame(self.code)
        journal = Journal(frame) if frame.unit.journaled else None
        if journal:
            journal.open()

        def group(ids: list[str], number: str) -> None:
            frame.poll()
            self.ends = self._enter_group(ids)
            if self.code.module.settings.sanitize:
                begin_group(frame, number)
            self._run_group()

        counts = [frame.geometry("num_groups", dimension) for dimension in range(2)]
        for_each_group(self.code, counts, frame.stop_label, group)
        text = self._finish(f"void {name}({ENTRY_PARAMETERS})", journal=journal)
        self.code.module.definitions.append(text)

    def write_part(self, name: str) -> None:
        """An entry point that leaves the outer loops to the shared `walker`."""
        self._is_one_row = self.split is None and self.gang.rows == 1 and self.gang.axes[0] == 0
        ends = self._enter_group(self.frame.handed_ids()[3:])
        self.ends = [ends[0] if ends[0].isdigit() else "%length", *ends[1:]]
        # LLVM spends little on a draft's lines, but as much as ever on each function.
        if self.split and self.code.allows(Optimisation.STRETCHES) and not self.frame.unit.is_draft:
            self._stretches = Stretches(self.frame)
        self._run_group()
        self.code.do("ret i1 true")
        if self._stretches:
            self._stretches.settle(name, self._types_of_scalars())
        module, part = self.code.module, f"{name}_part.0"
        header = f"internal fastcc i1 {part}({PART_PARAMETERS}) noinline"
        module.add_own(part, self._finish(header, "i1 false"))
        define_entry(module, name, part, by_rows=self._is_one_row)

    def _types_of_scalars(self) -> dict[str, str]:
        types = dict.fromkeys([*self.frame.group_ids, *self.frame.origin, *self.ends], I64)
        scalars = self.body.values.scalars.items()
        return types | {name: vector_type(op.type, 1) for op, names in scalars for name in names}

    def _run_group(self) -> None:
        if self.split is None:
            self._gangs(self.version.function.body)
        elif not self.body.sequence(self.version.function.body):
            self.code.start(self.code.new_label())

    def write_box(self, name: str, *, picks_items: bool) -> None:
        """A function that runs the items of one group whose local ids lie in a box.

        If it `picks_items`, it runs one at a time, and takes a bit for each along the box's row.
        """
        self._picks_items = picks_items
        make_frame(self.code)
        self._enter_group(_BOX[:3])
        self.starts, self.ends = _BOX[3:6], _BOX[6:]
        self._gangs(self.version.function.body)
        self.code.jump(self.frame.stop_label)
        box = ", ".join(f"i64 {parameter}" for parameter in _BOX + ["%items"] * picks_items)
        text = self._finish(f"internal fastcc void {name}({PARAMETERS}, {box}) noinline")
        self.code.module.definitions.append(text)

    def _enter_group(self, ids: Sequence[str]) -> list[str]:
        """Returns the group's extent, which for a tile may be less than the local size."""
        code, frame = self.code, self.frame
        frame.group_ids, frame.origin, extent = list(ids), [], []
        for dimension, id in enumerate(ids):
            size = self._local_size(dimension)
            start = code.value(f"mul i64 {id}, {size}")
            offset = frame.geometry("global_offset", dimension)
            frame.origin.append(code.value(f"add i64 {start}, {offset}"))
            is_uneven = code.module.settings.uneven_groups and not self.version.local_size
            may_be_short = frame.unit.inventory.tileable or is_uneven
            is_needed = may_be_short and not self._is_one_row  # or the walker has worked it out
            extent.append(frame.extent(dimension, size) if is_needed else size)
        return extent

    def _stretch(self, gangs: Gangs) -> None:
        skips_idle = self.code.allows(Optimisation.BUSY_ITEMS)
        busy = self._busy_items(gangs.body) if skips_idle else None
        if self._stretches and busy is None:  # for a few items, a call would cost too much
            self.body.variables.prepare(operations(gangs.body))
            self._stretches.add(lambda: self._gangs(gangs.body))
        else:
            self._gangs(gangs.body, busy)

    def _busy_items(self, body: list[Statement]) -> str | None:
        """For a stretch that is all `if (local_id < n)` or `if (local_id == 0)`, n or 1."""
        work = [each for each in body if not _only_computes(each)]
        if len(work) == 1 and isinstance(work[0], Block):
            return self._busy_items(work[0].body)
        if len(work) != 1 or not isinstance(work[0], If) or work[0].otherwise:
            return None
        code, condition = self.code, work[0].condition
        if condition.opcode not in (oc.ULT, oc.SLT, oc.EQ):
            return None
        id, limit = condition.args
        while id.opcode in (oc.TRUNC, oc.ZEXT, oc.SEXT) and id.type in (I32, I64):
            id = id.args[0]
        if id.opcode is not oc.WORK_ITEM or id.query != ("local_id", self.gang.axes[0]):
            return None
        if condition.opcode is oc.EQ:
            return "1" if limit.opcode is oc.CONST and limit.number == 0 else None
        if self.shapes[limit].level != GROUP_UNIFORM:
            return None
        if limit.opcode is not oc.CONST and limit not in self.body.values.scalars:
            return None
        count = self.body.values.scalar(limit)
        if limit.type != I64:
            count = code.value(
                f"{'s' if condition.opcode is oc.SLT else 'z'}ext {limit.type} {count} to i64"
            )
        return count

    def _gangs(self, body: list[Statement], busy: str | None = None) -> None:
        code, frame, gang = self.code, self.frame, self.gang
        frame.local_ids = ["0"] * 3
        first = code.at("%scratch", frame.layout.fixed_size)
        if self.split:  # each gang then has memory of its own
            code.do(f"store ptr {first}, ptr {(memory := code.slot('ptr'))}")
        lane_axis = gang.axes[0]
        end = self.ends[lane_axis]
        if busy is not None:
            end = code.value(f"call i64 @llvm.umin(i64 {end}, i64 {busy})")

        def row() -> None:
            start = code.value(f"load ptr, ptr {memory}") if self.split else first

            def one_gang() -> None:
                frame.gang_memory = start
                if self.split:
                    index = code.value(f"udiv i64 {frame.local_ids[lane_axis]}, {gang.width}")
                    frame.gang_memory = code.at(
                        start, code.value(f"mul i64 {index}, {GANG_STRIDE}")
                    )
                self._gang(body)

            if self.version.row_checks:
                self._checked_row(end, one_gang)
            elif self._shifts_gangs():
                self._restart = cell, head = code.slot(I64), code.new_label()
                code.do(f"store i64 0, ptr {cell}")
                code.enter(head)
                self._count(lane_axis, end, one_gang, code.value(f"load i64, ptr {cell}"))
            else:
                (self._pick if self._picks_items else self._count)(lane_axis, end, one_gang)
            if self.split:
                padded = code.value(f"add i64 {self.ends[lane_axis]}, {gang.width - 1}")
                count = code.value(f"udiv i64 {padded}, {gang.width}")
                following = code.at(start, code.value(f"mul i64 {count}, {GANG_STRIDE}"))
                code.do(f"store ptr {following}, ptr {memory}")

        def plane() -> None:
            self._count(gang.axes[1], self.ends[gang.axes[1]], row)

        if self._is_one_row:
            frame.local_ids = ["0", *frame.handed_ids()[1:3]]
            row()
        else:
            self._count(gang.axes[2], self.ends[gang.axes[2]], plane)
        self.body.values.mask = None

    def _shifts_gangs(self) -> bool:
        """Whether a failed gang replays only its first vector, and the next gang starts there.

        Both edges of a stencil's row then cost one gang between them, and not one each. A single
        guess is mostly `i < n`, which has only one edge.
        """
        if self.gang.columns == 1 or self.frame.replayed_items or not self.version.fallback:
            return False
        has_edges = sum(map(self.shapes.replays, self.shapes.guesses)) > 1
        is_tile = self.frame.unit.inventory.tileable and not self.ends[self.gang.axes[0]].isdigit()
        return has_edges and is_tile and self.code.allows(Optimisation.SHIFT_GANGS)

    def _count(self, dimension: int, end: str, inner: Callable[[], None], start: str = "") -> None:
        """Steps the local id through one dimension. The first step is always taken."""
        code, step = self.code, self.gang.extent[dimension]
        id = start or self.starts[dimension]
        repeats = not (end.isdigit() and int(end) <= step)
        cell, head = code.slot(I64), code.new_label()
        if repeats:
            code.do(f"store i64 {id}, ptr {cell}")
            code.enter(head)
            id = code.value(f"load i64, ptr {cell}")
        self._move_to(dimension, id)
        inner()
        if repeats:
            following = code.value(f"add nuw nsw i64 {id}, {step}")
            code.do(f"store i64 {following}, ptr {cell}")
            code.require(code.value(f"icmp sge i64 {following}, {end}"), head, likely=False)

    def _checked_row(self, end: str, inner: Callable[[], None]) -> None:
        """Runs the first items, as many as pass the row's checks, and replays the others."""
        code, axis = self.code, self.gang.axes[0]
        count = count_passing(self.body, self.version.row_checks, axis, end)
        rest, done = code.new_label(), code.new_label()
        code.require(code.value(f"icmp ne i64 {count}, 0"), rest)
        self._count(axis, count, inner)
        code.branch(code.value(f"icmp eq i64 {count}, {end}"), done, rest, likely=True)
        code.start(rest)
        self.frame.local_ids[axis] = count
        ends = [code.value(f"add i64 {id}, 1") for id in self.frame.local_ids]
        ends[axis] = end
        self._replay(ends)
        code.enter(done)

    def _replay(self, ends: list[str]) -> None:
        """The fallback runs the items from the one at hand up to those local ids."""
        frame = self.frame
        box = ", ".join(f"i64 {each}" for each in (*frame.group_ids, *frame.local_ids, *ends))
        self.code.do(f"call fastcc void {self.fallback_name}({PARAMETERS}, {box})")

    def _pick(self, dimension: int, end: str, inner: Callable[[], None]) -> None:
        """Asking each item in turn whether it has work would be a branch that nothing foresees."""
        code = self.code

        def item(lane: str) -> None:
            id = code.value(f"add i64 {self.starts[dimension]}, {lane}")
            code.require(code.value(f"icmp slt i64 {id}, {end}"), self.frame.stop_label)
            self._move_to(dimension, id)
            inner()

        code.for_each_lane("%items", item)

    def _move_to(self, dimension: int, id: str) -> None:
        code, frame = self.code, self.frame
        frame.local_ids[dimension] = id
        global_id = code.value(f"add i64 {frame.origin[dimension]}, {id}")
        code.do(f"store i64 {global_id}, ptr {code.at('%frame', FRAME_IDS + 8 * dimension)}")

    def _is_whole(self, dimension: int) -> bool:
        end, step = self.ends[dimension], self.gang.extent[dimension]
        return step == 1 or (end.isdigit() and int(end) % step == 0)

    def _gang(self, body: list[Statement]) -> None:
        code, frame, gang, values = self.code, self.frame, self.gang, self.body.values
        done, values.mask = code.new_label(), None
        partial = [dimension for dimension in gang.axes if not self._is_whole(dimension)]
        left = {d: code.value(f"sub i64 {self.ends[d]}, {frame.local_ids[d]}") for d in partial}
        if self.version.fallback is not None:
            replay_all = code.new_label()
            frame.replay_label = code.new_label() if self._restart else replay_all
            if frame.replayed_items:
                code.do(f"store i64 {(1 << gang.width) - 1}, ptr {frame.replayed_items}")
            for dimension, count in left.items():
                whole = code.value(f"icmp sge i64 {count}, {gang.extent[dimension]}")
                code.require(whole, replay_all)
            if self.version.relies_on:
                code.require(frame.lie_apart(self.version.relies_on), replay_all)
        elif partial:
            values.mask = self._edge_mask(left)
        frame.edge_mask = values.mask
        if self.body.sequence(body):
            code.jump(done)
        if self.version.fallback is not None:
            if self._restart:
                code.start(frame.replay_label)
                ends = self._ends_of(replace(gang, columns=1))
                self._replay(ends)
                cell, head = self._restart
                code.do(f"store i64 {ends[gang.axes[0]]}, ptr {cell}")
                code.jump(head)
            code.start(replay_all)
            ends = self._ends_of(gang)
            if frame.replayed_items:
                ends.append(code.value(f"load i64, ptr {frame.replayed_items}"))
            self._replay(ends)
            code.jump(done)
        code.start(done)

    def _ends_of(self, gang: Gang) -> list[str]:
        """The local ids past such a gang's last item, if it starts at the item at hand."""
        value = self.code.value
        return [
            value(f"call i64 @llvm.smin(i64 {end}, i64 {value(f'add i64 {id}, {size}')})")
            for id, size, end in zip(self.frame.local_ids, gang.extent, self.ends, strict=True)
        ]

    def _edge_mask(self, left: dict[int, str]) -> list[str]:
        """`left` has the items that remain, along each dimension where the gang may overhang."""
        code, gang, mask = self.code, self.gang, []
        along = left.get(gang.axes[0], str(gang.width))
        along = code.value(f"call i64 @llvm.smin(i64 {along}, i64 {gang.width})")
        for row in range(gang.rows):
            count = code.value(f"trunc i64 {along} to i32")
            if row and gang.axes[1] in left:
                exists = code.value(f"icmp sgt i64 {left[gang.axes[1]]}, {row}")
                count = code.select(I32, 1, exists, count, "0")
            counts = code.splat(I32, count, gang.lanes)
            for first in range(0, gang.width, gang.lanes):
                places = series(I32, range(first, first + gang.lanes))
                inside = code.value(f"icmp slt <{gang.lanes} x i32> {places}, {counts}")
                mask.append(code.masks.made(inside))
        return mask
