"""Finds the shape of every value, and where the items of a gang or a group part ways.

A `Block` diverges if items can reach its end at different times: a `Jump` to it lies under a
condition that differs among them, or inside another `Block` that diverges. Its phis then vary,
whatever they are set to. A loop's own phis do not, since items that have left no longer count.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..ir import BITS, FLOATS, I1, Block, Function, If, Jump, Loop, Op, Statement, Var, operations
from ..ir import opcodes as oc
from ..ir.arithmetic import signed, signed_constant
from .gang import DIVERGENT, GANG_UNIFORM, GROUP_UNIFORM, UNIFORM, Gang, Shape
from .ranges import Ranges
from .speculation import (
    address_inputs,
    guess_stride,
    is_doubtful,
    loop_dependent,
    replayable_operations,
    tested_coordinates,
)

_MAX_GUARDED_DEPTH = 24
"""Guarded values are recomputed where a guess fails, so their chains are kept short."""
_MAX_RISING_TERMS = 200
"""An index that takes more operations is hardly a resampling position, and slow to trace."""
_SHRINKING = frozenset((oc.FPTOSI, oc.FPTOUI, oc.SDIV, oc.UDIV, oc.LSHR, oc.ASHR, *oc.MASKING))


class Shapes:
    """`masked` are variables with no owner that only the active items set."""

    def __init__(
        self,
        function: Function,
        gang: Gang,
        ranges: Ranges,
        masked: Collection[Var] = (),
        replay: bool = False,
        guesses: bool = True,
        parameters: Sequence[Shape] = (),
    ) -> None:
        self.gang, self.ranges, self.masked = gang, ranges, masked
        self.values: dict[Op, Shape] = dict.fromkeys(function.parameters, gang.varying)
        self.values.update(zip(function.parameters, parameters, strict=False))
        self.variables: dict[Var, Shape] = {}
        self.levels: dict[Statement, int] = {}
        """Of each `If` and `Block`."""
        self.exits: dict[Statement, set[Block]] = {}
        """The blocks around each construct that it jumps to."""
        self.guesses: dict[Op, int] = {}
        """Operations whose shape is a guess, with the position of the operand that steps."""
        self.doubtful: set[Op] = set()
        """Values whose guess rests on a number that only the launch knows. If that is small, as
        the short strides of a butterfly are, it fails in every gang."""
        self.replayable = replayable_operations(function) if replay else set()
        ops = operations(function.body)
        self._worth_guessing = address_inputs(ops) if guesses else set()
        if guesses and replay:
            self._worth_guessing |= tested_coordinates(ops, gang.width) & self.replayable
        self._loop_dependent = loop_dependent(ops) if replay else set()
        self._depths: dict[Op, int] = {}
        self._enclosing: list[Statement] = []
        self._passed: set[Statement] = set()
        self._unsettled_loops: set[Statement] = set()
        self._varying = gang.varying
        self._unsettled = True
        while self._unsettled:
            self._unsettled = False
            self._passed.clear()
            self._visit(function.body)

    def __getitem__(self, op: Op) -> Shape:
        return self.values.get(op, UNIFORM)

    def of_variable(self, variable: Var) -> Shape:
        if self.is_blended(variable):
            return self._varying
        shape = self.variables.get(variable, UNIFORM)
        if variable.owner is not None and self.levels.get(variable.owner) == GANG_UNIFORM:
            return shape._replace(by_item=True)
        return shape

    def is_blended(self, variable: Var) -> bool:
        """Whether setting it must leave the inactive items' values alone."""
        owner = variable.owner
        return variable in self.masked or (
            owner is not None and self.levels.get(owner) == DIVERGENT
        )

    def loses_items(self, construct: Statement) -> bool:
        """Whether fewer items of a gang may come out of it than went in."""
        return any(self.levels[block] == DIVERGENT for block in self.exits.get(construct, ()))

    def replays(self, op: Op) -> bool:
        """Whether a wrong guess at it replays the gang, so that its shape is a fact."""
        return op in self.guesses and not self[op].guarded

    def may_rise_slowly(self, value: Op) -> bool:
        """Whether it comes from the items' ids by arithmetic that can shrink their steps."""
        pending, shrinks = [value], False
        for op in pending:
            if self[op].stride is not None:
                continue
            if op.opcode in (oc.GET, oc.PART, oc.ATOMIC) or len(pending) > _MAX_RISING_TERMS:
                return False
            shrinks |= op.opcode in _SHRINKING
            pending += op.args
        return shrinks

    def _visit(self, body: list[Statement]) -> None:
        values = self.values
        for statement in body:
            if isinstance(statement, Op):
                if statement.opcode is oc.SET:
                    self._set(statement.variable, self[statement.args[0]])
                    continue
                if statement in values:
                    self.guesses.pop(statement, None)
                    self.doubtful.discard(statement)
                values[statement] = self._shape(statement)
            elif isinstance(statement, Jump):
                self._jump(statement.target)
            else:
                self._enclosing.append(statement)
                if isinstance(statement, If):
                    self.levels[statement] = self[statement.condition].level
                    self._visit(statement.then)
                    self._visit(statement.otherwise)
                else:
                    self.levels.setdefault(statement, GROUP_UNIFORM)
                    self._unsettled_loops.add(statement)
                    while statement in self._unsettled_loops:
                        self._unsettled_loops.remove(statement)
                        self._visit(statement.body)
                self._enclosing.pop()

    def _set(self, variable: Var, shape: Shape) -> None:
        old = self.variables.get(variable)
        new = self.variables[variable] = shape if old is None else old.join(shape)
        if isinstance(variable.owner, Loop) and old not in (None, new):
            self._unsettled_loops.add(variable.owner)

    def _jump(self, target: Block) -> None:
        level = self.levels[target]
        for construct in reversed(self._enclosing):
            if construct is target:
                break
            level = max(level, self.levels[construct])
            self.exits.setdefault(construct, set()).add(target)
            self._passed.add(construct)
        if level > self.levels[target]:
            self.levels[target] = level
            self._unsettled |= target in self._passed

    def _shape(self, op: Op) -> Shape:
        name, gang = op.opcode, self.gang
        if name.pure and op.type in FLOATS:  # the commonest case has a short cut
            for arg in op.args:
                if self.values.get(arg) is self._varying:
                    return self._varying
        if name is oc.GET:
            return self.of_variable(op.variable)
        if name is oc.WORK_ITEM:
            query, dimension = op.query
            if query not in ("global_id", "local_id"):
                return UNIFORM
            steps = dimension == gang.axes[0] and gang.lanes > 1
            return Shape(int(steps), dimension == gang.axes[1] and gang.rows > 1, True)
        if name.collective:
            return Shape(0, gang.rows > 1, True) if self._agrees(op) else self._varying
        if name is oc.LEAST:
            return Shape(0, False, True)
        if name is oc.COUNT:
            return UNIFORM
        if name in (oc.ATOMIC, oc.RUN, oc.TRACK, oc.NOTE) or (
            name is oc.LOAD and op.access.space == "private"
        ):
            return self._varying
        shapes = [self.values.get(arg, UNIFORM) for arg in op.args]
        still, by_row, by_item = True, False, False
        for shape in shapes:
            if shape is not UNIFORM:
                still &= shape.same_along_row
                by_row |= shape.by_row
                by_item |= shape.by_item
        # Another gang may find another value there.
        by_item |= name is oc.LOAD and op.access.volatile
        if not by_item:
            return UNIFORM
        if name is oc.LOAD and (self._is_private(op.args[0]) or shapes[0].level == DIVERGENT):
            return self._varying  # each item has an object of its own, or each row has
        if name.compares and op in self.replayable and self._guess_agreement(op, shapes):
            return Shape(0, False, True)
        if still:
            return Shape(0, by_row, True)
        if name in (oc.LOAD, oc.CALL):
            return self._varying  # only the items that are active get a result
        if op.type not in BITS or op.type == I1 or op.type in FLOATS:
            return self._irregular(by_row)
        stride, guarded = self._stride(op, shapes)
        if guarded:
            if not self.doubtful.isdisjoint(op.args):
                self.doubtful.add(op)
            self._depths[op] = 1 + max(self._depths.get(arg, 0) for arg in op.args)
            if self._depths[op] > _MAX_GUARDED_DEPTH:
                self.guesses.pop(op, None)
                stride = None
        if stride is None:
            return self._irregular(by_row)
        return Shape(signed(stride, op.type), by_row, True, guarded)

    def _irregular(self, by_row: bool) -> Shape:
        shape = Shape(None, by_row, True)
        return self._varying if shape == self._varying else shape

    def _agrees(self, op: Op) -> bool:
        """Whether a collective gives all the items of a row one result."""
        if op.opcode is oc.SHUFFLE:
            is_shared = self[op.args[1]].same_along_row
        else:
            is_shared = op.opcode in (oc.REDUCE, oc.BALLOT)
        return is_shared and (signed_constant(op.args[-1]) or 0) >= self.gang.width

    @staticmethod
    def _is_private(region: Op) -> bool:
        return bool(region.opcode is oc.REGION and region.region.space == "private")

    def _stride(self, op: Op, shapes: list[Shape]) -> tuple[int | None, bool]:
        name = op.opcode
        if name is oc.SELECT:
            return self._select_stride(op, *shapes)
        strides = [shape.stride for shape in shapes if shape.stride is not None]
        if len(strides) < len(shapes):
            return None, False
        guarded = any(shape.guarded for shape in shapes)
        if name in (oc.ADD, oc.SUB):
            return strides[0] + (strides[1] if name is oc.ADD else -strides[1]), guarded
        if name is oc.TRUNC or not any(strides):
            return strides[0], guarded
        if name is oc.MUL and (factor := signed_constant(op.args[1])) is not None:
            return strides[0] * factor, guarded
        if name in oc.EXTREMES and strides[0] == -strides[1]:  # a mirror, as `min(x, 2 * n - x)`
            position = strides.index(stride := max(strides))
            is_short = self._spans_little(op, stride)
            return self._guess(op, position, stride) if is_short else (None, False)
        position = 0 if strides[0] else 1
        stride = strides[position]
        if any(strides[position + 1 :]) or not self._spans_little(op.args[position], stride):
            return None, False
        if name in (oc.SEXT, oc.ZEXT):
            low, high = self.ranges[op.args[0]]
            cannot_wrap = high - low + abs(stride) < 1 << BITS[op.args[0].type]
            if cannot_wrap and (name is oc.SEXT or low >= 0):
                return stride, guarded
            # The test of a widened int is mostly left to a bounds check, so it never replays.
            if name is oc.SEXT and BITS[op.args[0].type] == 32 and op in self._worth_guessing:
                self.guesses[op] = 0
                return stride, True
            return self._guess(op, 0, stride)
        if name is oc.ABS:
            return self._guess(op, 0, stride)
        if len(strides) != 2:
            return None, False
        return self._guess(op, position, guess_stride(op, position, stride, self.gang.width))

    def _spans_little(self, value: Op, stride: int) -> bool:
        """Whether a row of it can wrap around at most once."""
        return abs(stride) * self.gang.width < 1 << BITS[value.type] - 1

    def _select_stride(
        self, op: Op, condition: Shape, a: Shape, b: Shape
    ) -> tuple[int | None, bool]:
        if condition.same_along_row and a.stride == b.stride:
            return a.stride, a.stride is not None and (a.guarded or b.guarded)
        # An edge case is the arm that stands still or, for `x < 0 ? x + n : x`, the derived one.
        # So is one that runs against what is tested, as in a mirror, or that more tests follow.
        test, first, second = op.args
        tested = {self[each].stride for each in test.args}
        if test.opcode.compares and None in tested and not any(tested):
            return None, False  # a test of data, or of `i % 12`, which most gangs would straddle
        is_edge = second in first.args or second.opcode is oc.SELECT
        if a.stride != b.stride and (a.stride in tested) != (b.stride in tested):
            is_edge = b.stride in tested
        edge_first = not a.stride or (bool(b.stride) and is_edge)
        return self._guess(op, 2 if edge_first else 1, (b if edge_first else a).stride or None)

    def _guess(self, op: Op, position: int, stride: int | None) -> tuple[int | None, bool]:
        if stride is None or op not in self._worth_guessing:
            return None, False
        self.guesses[op] = position
        if self._often_fails(op.args[position]):
            return stride, True
        if is_doubtful(op, position):
            self.doubtful.add(op)
            if op.opcode in oc.MASKING:  # a divisor is more often the width of a matrix
                return stride, True
        return stride, op not in self.replayable

    def _often_fails(self, value: Op) -> bool:
        """If so, no guess that rests on it replays the gang."""
        return value in self.doubtful and self[value].guarded

    def _guess_agreement(self, op: Op, shapes: list[Shape]) -> bool:
        """Whether a comparison is with a fixed boundary, which few gangs straddle."""
        for position in 0, 1:
            moving, fixed = shapes[position], shapes[1 - position]
            if (
                moving.stride is not None
                and (moving.stride or moving.by_row)
                and fixed.level < DIVERGENT
                and not self._often_fails(op.args[position])
                and op.args[1 - position] not in self._loop_dependent
                and self._spans_little(op.args[position], moving.stride)
                and not self._soon_repeats(op.args[position], moving.stride)
            ):
                self.guesses[op] = position
                return True
        return False

    def _soon_repeats(self, value: Op, stride: int) -> bool:
        """Whether it has so few values, as `y % 2` has, that most gangs would straddle any."""
        low, high = self.ranges[value]
        return high - low < 2 * (abs(stride) * self.gang.width if stride else self.gang.rows)
