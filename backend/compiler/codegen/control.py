"""Statements as SIMD code: uniform control flow branches, divergent control flow masks.

Code runs only while some item of the gang is active. Items that take the other arm of an `If`, or
jump to a divergent `Block`, wait; when none is left active, control goes to the innermost place
where some may be waiting.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from ...optimisations import Optimisation
from ...quick_dataclasses import dataclass
from .. import abi
from ..analysis.gang import DIVERGENT
from ..analysis.shapes import Shapes
from ..analysis.versions import Apart
from ..ir import Block, Function, Gangs, If, Jump, Loop, Op, Statement, Var, leaves, operations
from ..ir import opcodes as oc
from ..passes.hoisting import MAX_SHORT_WORK
from . import tracking
from .calls import Callees
from .collectives import emit_collective
from .faults import fault_facts, report
from .frame import FRAME_IDS, Frame
from .memory import emit_access, emit_atomic
from .quads.choosing import Packing
from .serial import print_records, report_image_fault
from .values import Mask, Values
from .variables import MaskCells, Variables

_MAX_UNPOLLED_PASSES = 4096
"""A nest of loops with up to this many passes ends soon enough without asking whether to stop."""
_MAX_UNBRANCHED = 6
"""An arm with up to this many cheap operations runs without asking whether any item takes it."""


@dataclass
class _Exit:
    label: str
    arrived: MaskCells | None
    """Kept only if items can also leave the block for good."""


class Body:
    """Each method that takes a statement returns whether the current LLVM block is still open."""

    def __init__(
        self,
        function: Function,
        shapes: Shapes,
        frame: Frame,
        callees: Callees,
        kept: Collection[Var] = (),
        packing: Packing | None = None,
    ) -> None:
        self.shapes, self.frame, self.code, self._callees = shapes, frame, frame.code, callees
        self.counted = shapes.ranges.loops
        self.values = Values(frame.code, shapes, packing)
        self.variables = Variables(self.values, frame, kept)
        self.for_each_gang: Callable[[Gangs], None] | None = None
        self._results: dict[Op, list[list[str]]] = {}
        self._exits: dict[Block, _Exit] = {}
        self._waiting_at: list[str] = []
        self._passes = 1
        self._unconfirmed: int | None = None
        """Operations since an exit that may have left no item active, such as a `switch`'s case."""
        self._phis: defaultdict[Statement | None, list[Var]] = defaultdict(list)
        self._used: set[Op] = set()
        for op in operations(function.body):
            self._used.update(op.args)
            if op.opcode is oc.GET and op.variable not in kept:
                self._phis[op.variable.owner].append(op.variable)

    def sequence(self, body: list[Statement]) -> bool:
        with self.values.scope():
            return self.statements(body)

    def statements(self, body: list[Statement]) -> bool:
        return all(map(self.statement, body)) and self.confirm_active()

    def confirm_active(self) -> bool:
        """Makes the test that a cheap exit has put off."""
        if self._unconfirmed is not None and self.values.mask is not None:
            self._go_on_with(self.values.mask)
        self._unconfirmed = None
        return True

    def _runs_idle(self, statement: Statement) -> bool:
        """Whether it does no harm, and costs little, when no item is active."""
        if isinstance(statement, Op):
            return statement.opcode.pure and not statement.opcode.costly
        return self._is_cheap_exit(statement)

    def _is_cheap_exit(self, statement: Statement) -> bool:
        if not isinstance(statement, If) or statement.otherwise or not leaves(statement.then):
            return False
        return self.shapes.levels[statement] == DIVERGENT and _is_cheap(statement.then)

    def statement(self, statement: Statement) -> bool:
        if self._unconfirmed is not None:
            self._unconfirmed += isinstance(statement, Op)
            if self._unconfirmed > _MAX_UNBRANCHED or not self._runs_idle(statement):
                self.confirm_active()
        if isinstance(statement, Op):
            self._operation(statement)
        elif isinstance(statement, If):
            diverges = self.shapes.levels[statement] == DIVERGENT
            self._divergent_if(statement) if diverges else self._uniform_if(statement)
        elif isinstance(statement, Gangs):
            assert self.for_each_gang is not None
            self.for_each_gang(statement)
        elif isinstance(statement, Block):
            self._block(statement)
        else:
            self._loop(statement) if isinstance(statement, Loop) else self._jump(statement)
            return False
        return True

    def _operation(self, op: Op) -> None:
        name, values = op.opcode, self.values
        if name.leaf:
            values.scalars[op] = [
                self.frame.leaf(op, row) for row in values.rows_of(self.shapes[op])
            ]
        elif name is oc.COUNT:
            values.scalars[op] = [values.count(op.args[0])]
        elif name is oc.LEAST:
            values.scalars[op] = [values.least(op.args[0], op.name)]
        elif name is oc.ROOM:
            region, size, writes = op.args[0].region, op.args[1].number, bool(op.args[2].number)
            limit = f"i64 {self.frame.bounds(region, writes).size}, i64 {size - 1}"
            values.scalars[op] = [self.code.value(f"call i64 @llvm.usub.sat({limit})")]
        elif name is oc.APART:
            pair = Apart(op.args[0].region, op.args[1].region, or_same=False)
            values.scalars[op] = [self.frame.lie_apart([pair])]
        elif name is oc.WHEN:
            values.scalars[op] = [values.scalar(op.args[0])]
        elif name.pure:
            values.define(op)
            if self.shapes.replays(op) and (confirmed := values.confirm(op)):
                self.code.require(confirmed, self.frame.replay_label)
        elif name is oc.GET:
            self.variables.get(op)
        elif name is oc.SET:
            self.variables.set(
                op.variable,
                op.args[0],
                values.mask if self.shapes.is_blended(op.variable) else None,
            )
        elif name is oc.PART:
            if op not in values.packing.places:
                self._define(op, [each[op.index] for each in self._results[op.args[0]]])
        elif name in (oc.LOAD, oc.STORE):
            self._results[op] = results = emit_access(values, self.frame, op)
            if name is oc.LOAD:
                for index, quad in enumerate(values.packing.of_access.get(op, ())):
                    values.packed.vectors[quad] = [each[index] for each in results]
        elif name is oc.CALL:
            self._results[op] = self._callees.call(values, self.frame, op)
        elif name is oc.RUN:
            self._results[op] = self._callees.run(values, self.frame, op)
        elif name is oc.TRAP:
            self._trap(op)
        elif name is oc.REPLAY:
            if self.frame.replayed_items:
                self.code.do(f"store i64 {values.row_bits(0)}, ptr {self.frame.replayed_items}")
            self.code.require("false", self.frame.replay_label)
        elif name is oc.ASSUME:
            self.code.require(self._holds_for_all(op.args[0]), self.frame.replay_label)
        elif name is oc.ATOMIC:
            self._define(op, emit_atomic(values, self.frame, op, op in self._used))
        elif name is oc.TRACK:
            self._define(op, tracking.Tracked(values, self.frame, op).emit()[0])
        elif name is oc.NOTE:
            self._define(op, tracking.note(values, self.frame, op))
        elif name is oc.PASS_BARRIER:
            tracking.pass_barrier(values, self.frame, op)
        elif name is oc.MERGE_TALLIES:
            self.frame.merge_tallies()
        elif name is oc.PRINTF:
            print_records(values, self.frame, op)
        elif name is oc.IMAGE_FAULT:
            if self.frame.unit.checked:
                report_image_fault(values, self.frame, op)
        elif name in (oc.BARRIER_FAULT, oc.COLLECTIVE_FAULT):
            self._report_barrier(op)
        elif name is oc.ORDER:
            self.code.do("fence acq_rel")
        elif name.collective:
            if name is not oc.SUB_GROUP_BARRIER:  # a gang is in step already
                self._define(op, emit_collective(values, op))
        else:
            self.code.do("fence seq_cst")

    def _holds_for_all(self, condition: Op) -> str:
        if self.shapes[condition].level == DIVERGENT:
            return self.values.none(self.values.narrowed(condition, False))
        return self.values.scalar(condition)

    def _define(self, op: Op, operands: list[str]) -> None:
        (self.values.vectors if self.shapes[op].stride is None else self.values.scalars)[op] = (
            operands
        )

    def _report_barrier(self, op: Op) -> None:
        code, frame = self.code, self.frame
        for dimension, id in enumerate(frame.group_ids):
            code.do(f"store i64 {id}, ptr {code.at('%frame', FRAME_IDS + 8 * dimension)}")
        arrived, expected = (
            code.value(f"zext i32 {self.values.scalar(arg)} to i64") for arg in op.args
        )
        is_barrier = op.opcode is oc.BARRIER_FAULT
        word = abi.BARRIER_FAULT_WORD if is_barrier else abi.COLLECTIVE_FAULT_WORD
        facts = fault_facts(word, frame.unit.site_number(op.site), 0, frame.gang, 0)
        report(code, facts, "0", arrived, expected, "1")

    def _trap(self, op: Op) -> None:
        code, frame = self.code, self.frame
        site = frame.unit.site_number(op.site)
        for row in range(frame.gang.rows):
            facts = fault_facts(abi.TRAP_FAULT_WORD, site, 0, frame.gang, row * frame.gang.columns)
            report(code, facts, "0", "0", "0", self.values.row_bits(row))
        code.require("false", frame.stop_label)

    def _mask_cells(self, construct: Statement) -> MaskCells | None:
        return MaskCells(self.values) if self.shapes.loses_items(construct) else None

    def _uniform_if(self, statement: If) -> None:
        code, values = self.code, self.values
        entry, labels, end = values.mask, (code.new_label(), code.new_label()), code.new_label()
        only_leaves = leaves(statement.then) and not statement.otherwise
        remaining = None if only_leaves else self._mask_cells(statement)
        code.branch(values.scalar(statement.condition), *labels)
        for label, arm in zip(labels, (statement.then, statement.otherwise), strict=True):
            code.start(label)
            values.mask = entry
            if self.sequence(arm):
                if remaining is not None:
                    remaining.write(values.mask)
                code.jump(end)
        code.start(end)
        values.mask = entry if remaining is None else remaining.read()

    def _divergent_if(self, statement: If) -> None:
        values = self.values
        entry = values.mask
        taken, skipped = (values.narrowed(statement.condition, holds) for holds in (True, False))
        if leaves(statement.then) and not statement.otherwise:
            self._unconfirmed = None
            self._arm(statement.then, taken, None, entry)
            values.mask, self._unconfirmed = skipped, 0
            if not (
                self._is_cheap_exit(statement) and self.code.allows(Optimisation.UNBRANCHED_ARMS)
            ):
                self.confirm_active()
            return
        arms = [(statement.then, taken), (statement.otherwise, skipped)]
        remaining = self._mask_cells(statement)
        if remaining is not None:
            remaining.clear()
        # An arm that only names the values from before needs no mask, if it goes first.
        trivial = [arm for arm in arms if self._only_sets_phis(arm[0], statement)]
        if trivial:
            arms.remove(trivial[0])
            values.mask = None
            self.sequence(trivial[0][0])
            if remaining is not None:
                remaining.write(trivial[0][1])
        else:
            for phi in self._phis[statement]:
                self.variables.clear(phi)
        for arm, mask in arms:
            self._arm(arm, mask, remaining, mask)
        values.mask = entry
        if remaining is not None:
            self._go_on_with(remaining.read())

    @staticmethod
    def _only_sets_phis(arm: list[Statement], owner: If) -> bool:
        return all(
            isinstance(op, Op) and op.opcode is oc.SET and op.variable.owner is owner for op in arm
        )

    def _arm(
        self, body: list[Statement], mask: list[str], remaining: MaskCells | None, wider: Mask
    ) -> None:
        """`wider` may stand in for `mask` in setting phis that the other items will set later."""
        code, values = self.code, self.values
        values.mask = mask
        if _is_cheap(body) and code.allows(Optimisation.UNBRANCHED_ARMS):
            for statement in body:
                if isinstance(statement, Jump):
                    self._arrive(statement.target)
                    return
                assert isinstance(statement, Op)
                if statement.opcode is oc.SET and statement.variable not in self.shapes.masked:
                    self.variables.set(statement.variable, statement.args[0], wider)
                else:
                    self._operation(statement)
            if remaining is not None:
                remaining.include(mask)
            return
        end = code.new_label()
        if _is_cold(body):
            code.branch(values.none(mask), end, cold := code.new_label(), likely=True)
            code.start(cold)
        else:
            code.require(values.any(mask), end, likely=False)
        self._waiting_at.append(end)
        if self.sequence(body):
            if remaining is not None:
                remaining.include(values.mask)
            code.jump(end)
        self._waiting_at.pop()
        code.start(end)

    def _go_on_with(self, mask: list[str]) -> None:
        self.values.mask = mask
        if self._waiting_at:  # or else the only way out was an endless loop, and nobody took it
            self.code.require(self.values.any(mask), self._waiting_at[-1], likely=False)

    def _arrive(self, target: Block) -> None:
        arrived = self._exits[target].arrived
        if arrived is not None:
            diverges = self.shapes.levels[target] == DIVERGENT
            arrived.include(self.values.mask) if diverges else arrived.write(self.values.mask)

    def _jump(self, jump: Jump) -> None:
        self._arrive(jump.target)
        diverges = self.shapes.levels[jump.target] == DIVERGENT
        self.code.jump(self._waiting_at[-1] if diverges else self._exits[jump.target].label)

    def _block(self, block: Block) -> None:
        code, values = self.code, self.values
        entry, diverges = values.mask, self.shapes.levels[block] == DIVERGENT
        exit = self._exits[block] = _Exit(code.new_label(), self._mask_cells(block))
        if diverges:
            self._waiting_at.append(exit.label)
            for phi in self._phis[block]:
                self.variables.clear(phi)
            if exit.arrived is not None:
                exit.arrived.clear()
        if self.sequence(block.body):
            self._jump(Jump(block))
        if diverges:
            self._waiting_at.pop()
        code.start(exit.label)
        values.mask = entry if exit.arrived is None else exit.arrived.read()
        if diverges and exit.arrived is not None and values.mask is not None:
            self._go_on_with(values.mask)

    def _loop(self, loop: Loop) -> None:
        code, values = self.code, self.values
        remaining, head, outer_passes = self._mask_cells(loop), code.new_label(), self._passes
        passes = self.counted[loop].passes * outer_passes if loop in self.counted else None
        polls = passes is None or passes > _MAX_UNPOLLED_PASSES
        self._passes = 1 if polls or passes is None else passes
        if remaining is not None:
            remaining.write(values.mask)
        if polls and loop.most_work * outer_passes > MAX_SHORT_WORK:
            self.frame.poll()
        if remaining is None or self.before_masked_loop(
            loop, head, remaining, polls and not loop.most_work
        ):
            code.jump(head)
        code.start(head)
        if remaining is not None:
            values.mask = remaining.read()
        if self.sequence(loop.body):
            if remaining is not None:
                remaining.write(values.mask)
            if polls and not loop.most_work:
                self.frame.poll()
            code.jump(head)
        self._passes = outer_passes

    def before_masked_loop(self, loop: Loop, head: str, remaining: MaskCells, polls: bool) -> bool:
        """For a subclass, before a loop that items may leave at different times."""
        return True


def _is_cold(body: list[Statement]) -> bool:
    return any(isinstance(op, Op) and op.opcode.calls and op.call.function.is_cold for op in body)


def _is_cheap(body: list[Statement]) -> bool:
    work = 0
    for statement in body:
        if isinstance(statement, Op) and not statement.opcode.costly:
            if not statement.opcode.pure and statement.opcode is not oc.SET:
                return False
            work += statement.opcode is not oc.SET
        elif not isinstance(statement, Jump):
            return False
    return work <= _MAX_UNBRANCHED
