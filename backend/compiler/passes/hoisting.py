"""Moves bounds checks out of counted loops, for code that runs one item at a time.

Where a loop's offsets step evenly, checking the first and the last covers them all. If that passes,
a copy of the loop runs without those checks and without polling, which LLVM can then vectorise.

In `for (e = first[v]; e < first[v + 1]; e++) depth[edges[e]] = 1;` a store could change the bound,
if the buffers overlapped. The copy reads the bound once, and runs only if they do not.
"""

from __future__ import annotations

from functools import partial, reduce
from itertools import takewhile

from ..analysis.addresses import channel_allowance, is_argument, linear_form
from ..analysis.loops import Closing, Counting, closing, counting
from ..ir import (
    BITS,
    I1,
    I64,
    VOID,
    Attribute,
    Function,
    If,
    Loop,
    Op,
    Opcode,
    Statement,
    Var,
    all_bodies,
    constant,
    operations,
    walk,
)
from ..ir import opcodes as oc
from .editing import Changes, agreed, apply_changes, copied

_MAX_BODY = 400
"""In a longer loop the checks are a small part, and a copy would double the time to compile."""
_MAX_UNPOLLED_OPERATIONS = 1 << 25
"""Some milliseconds' worth, after which the launch must be able to stop."""
MAX_SHORT_WORK = 1 << 14
"""The same for each item of a large group, so that the items need not ask whether to stop."""
_MAX_OFFSET_TERMS = 20
"""Each is computed twice more before the loop."""
_MAX_STEP = 1 << 30
"""Times the number of passes, a step cannot then overflow."""


def hoist_checks(function: Function, *, together: bool) -> bool:
    """Returns whether any were; `expand` then restores SSA form.

    With `together`, the items of a gang all take a loop's copy, or none does.
    """
    changed = False
    for body in all_bodies(function.body):
        if not body or not isinstance(loop := body[-1], Loop):
            continue
        inside = list(walk(loop.body))
        accesses = (op for op in inside if isinstance(op, Op) and op.opcode.accesses)
        if len(inside) > _MAX_BODY * channel_allowance(accesses) or any(
            isinstance(each, Loop)
            or (isinstance(each, Op) and (each.opcode.synchronises or each.opcode.calls))
            for each in inside
        ):
            continue
        fixed, pairs = _fixed_while_apart(loop)
        found = counting(loop, body, fixed) or closing(loop, body, fixed)
        if found and (fast := _Hoister(loop, found, fixed).fast_path(pairs, together)):
            body[-1:-1] = fast
            changed = True
    return changed


def _fixed_while_apart(loop: Loop) -> tuple[list[Op], list[tuple[Op, Op]]]:
    """What gives the same before the first test of every pass, if these buffers lie apart."""
    effects = [op for op in operations(loop.body) if op.opcode.effect]
    if not all(op.opcode.accesses and op.known_region for op in effects):
        return [], []
    written = {op.args[0].region: op.args[0] for op in effects}
    changing, fixed, pairs = set(operations(loop.body)), [], []
    for op in takewhile(lambda each: isinstance(each, Op) and not each.opcode.effect, loop.body):
        assert isinstance(op, Op)
        if not changing.isdisjoint(op.args):
            continue
        if op.opcode is oc.LOAD:
            region = op.known_region
            if region is None or region in written or op.access.volatile:
                continue
            others = (written[each] for each in written if is_argument(each))
            pairs += [(op.args[0], other) for other in others if is_argument(region)]
        elif not (op.opcode.pure or op.opcode is oc.PART):
            continue
        changing.remove(op)
        fixed.append(op)
    return fixed, list(dict.fromkeys(pairs))


class _Hoister:
    def __init__(self, loop: Loop, found: Counting | Closing, fixed: list[Op]) -> None:
        self.loop, self.found = loop, found
        self.guard: list[Statement] = []
        self.early: dict[object, Op] = {}
        """For each of `fixed`, its copy before the loop."""
        for op in fixed:
            args = (self.early.get(arg, arg) for arg in op.args)
            self.early[op] = self.emit(op.opcode, op.type, *args, attribute=op.attribute)
        self.ops = [op for op in operations(loop.body) if op not in self.early]
        self.inside = set(self.ops)
        walks_list = any(side.opcode is oc.PART for side in found.test.condition.args)
        self.most_work = MAX_SHORT_WORK if walks_list else _MAX_UNPOLLED_OPERATIONS
        """In the copy. For lists it serves only the short ones, which feel every instruction."""
        self.walkers: dict[Op, tuple[Var, int]] = {}
        """The variable that stands for an access's offset in the copy, and its step."""

    def emit(self, opcode: Opcode, type: str, *args: Op, attribute: Attribute = None) -> Op:
        made = Op(opcode, type, args, attribute)
        self.guard.append(made)
        return made

    def step_of(self, access: Op) -> int | None:
        """What its offset gains with each pass, unless an int in it wraps around."""
        pending, widenings = [access.args[1]], 0
        for op in pending:
            if op in self.inside and op not in self.found.steps:
                widens = op.opcode in (oc.SEXT, oc.ZEXT) and BITS[op.args[0].type] == 32
                scales = op.opcode is oc.MUL and op.args[1].opcode is oc.CONST
                if (
                    not (widens or scales or op.opcode in (oc.ADD, oc.SUB))
                    or len(pending) > _MAX_OFFSET_TERMS
                ):
                    return None
                widenings += widens
                pending += op.args
        # Two ints could wrap around in opposite directions, and the ends would not show it.
        if widenings > 1 or access.args[0].opcode is not oc.REGION or access.access.volatile:
            return None
        terms = linear_form(access.args[1])[0]
        # Each is limited, since large ones that cancel could hide an int's wrapping around.
        gains = [terms.get(phi, 0) * each for phi, each in self.found.steps.items()]
        return sum(gains) if sum(map(abs, gains)) < _MAX_STEP else None

    def is_counter_times(self, offset: Op) -> bool:
        """Whether it is a multiple of the counter, widened as the loop's test reads that."""
        if not isinstance(self.found, Counting):
            return False
        index = offset.args[0] if offset.opcode is oc.MUL else offset
        widening = oc.SEXT if self.found.test.condition.opcode is oc.SLE else oc.ZEXT
        return index.opcode == widening and index.args[0] is self.found.counter

    def after(self, value: Op, passes: Op) -> Op:
        if value in self.found.steps:
            count = self.emit(oc.TRUNC, value.type, passes)
            gained = self.emit(
                oc.MUL, value.type, count, constant(value.type, self.found.steps[value])
            )
            return self.emit(oc.ADD, value.type, self.found.starts[value.variable], gained)
        if value not in self.inside:
            return self.early.get(value, value)
        return self.emit(value.opcode, value.type, *[self.after(arg, passes) for arg in value.args])

    def fast_path(self, pairs: list[tuple[Op, Op]], together: bool) -> list[Statement] | None:
        on_leaving = set(operations(self.found.test.then))  # that is one pass beyond the last
        accesses = [op for op in self.ops if op.opcode in (oc.LOAD, oc.STORE)]
        accesses = [op for op in accesses if op not in on_leaving]
        steps = {op: step for op in accesses if (step := self.step_of(op)) is not None}
        if accesses and not any(steps.values()):  # with none, LLVM may find a formula for the loop
            return None
        tests = [*(self.emit(oc.APART, I1, *pair) for pair in pairs), *self.bounds_tests(steps)]
        walkers = {access.args[1]: Var(I64) for access in steps}
        for offset, variable in walkers.items():
            self.emit(oc.SET, VOID, self.after(offset, constant(I64, 0)), attribute=variable)
        self.walkers = {access: (walkers[access.args[1]], step) for access, step in steps.items()}
        passed = reduce(partial(self.emit, oc.AND, I1), tests)
        passed = agreed(self.guard, passed) if together else passed
        for variable in self.found.starts:
            variable.owner = None
        return [*self.guard, If(passed, [self.copy_loop()], [], self.loop.site)]

    def last_counted(self, found: Counting, steps: dict[Op, int]) -> tuple[Op, Op, list[Op]]:
        """The number of the last pass, the widened bound, and what they rest on."""
        emit, start = self.emit, found.starts[found.counter.variable]
        bound = self.early.get(found.bound, found.bound)
        is_signed, tests = found.test.condition.opcode.signed, []
        has_lengths = any(
            step > 0 and self.is_counter_times(access.args[1]) for access, step in steps.items()
        )
        if start.type == I64:
            tests.append(emit(oc.SLT if is_signed else oc.ULT, I1, start, bound))
        else:  # widened, a loop with no pass has a count that fails the next test
            widening = (
                oc.SEXT if is_signed and not has_lengths else oc.ZEXT
            )  # no length is negative
            start, bound = (emit(widening, I64, n) for n in (start, bound))
        return emit(oc.ADD, I64, emit(oc.SUB, I64, bound, start), constant(I64, -1)), bound, tests

    def last_closing(self, found: Closing, steps: dict[Op, int]) -> tuple[Op, list[Op]]:
        """The pass that leaves is a guess, which the loop's own test then confirms."""
        emit, comparison, gain = self.emit, found.test.condition, abs(found.gain)
        first, second = (self.after(side, constant(I64, 0)) for side in comparison.args)
        first, second = (first, second) if found.gain > 0 else (second, first)
        gap = emit(oc.SUB, first.type, first, second)
        gap = gap if gap.type == I64 else emit(oc.SEXT, I64, gap)
        must_pass = comparison.opcode in (oc.SLT, oc.ULT)
        gap = emit(oc.ADD, I64, gap, constant(I64, gain - 1 + must_pass))
        leaving = emit(oc.UDIV, I64, gap, constant(I64, gain))
        before_test = operations(self.loop.body[: self.loop.body.index(found.test)])
        idle_passes = 0 if any(op in steps for op in before_test) else 1
        last = emit(oc.SUB, I64, leaving, constant(I64, idle_passes))
        return last, [self.after(comparison, leaving)]

    def bounds_tests(self, steps: dict[Op, int]) -> list[Op]:
        """Short loops, such as the rows of a sparse matrix, feel every one of these."""
        found, emit, bound = self.found, self.emit, None
        if isinstance(found, Counting):
            last, bound, tests = self.last_counted(found, steps)
        else:
            last, tests = self.last_closing(found, steps)
        tests.append(emit(oc.ULT, I1, last, constant(I64, self.most_work // len(self.ops))))
        rooms: dict[tuple[Op, int], Op] = {}
        for access, step in steps.items():
            size, writes = (
                constant(I64, access.access.size),
                constant(I1, access.opcode is oc.STORE),
            )
            room = emit(oc.ROOM, I64, access.args[0], size, writes)
            if (walked := (access.args[1], step)) in rooms:
                room = emit(oc.UMIN, I64, rooms[walked], room)
            rooms[walked] = room
        lengths = []
        for (offset, step), room in rooms.items():
            if step > 0 and self.is_counter_times(offset):
                rounded = emit(oc.ADD, I64, room, constant(I64, step - 1))
                lengths.append(emit(oc.UDIV, I64, rounded, constant(I64, step)))
                continue
            ends = [self.after(offset, passes) for passes in (constant(I64, 0), last)]
            gain = emit(oc.MUL, I64, last, constant(I64, step))
            tests.append(emit(oc.EQ, I1, ends[1], emit(oc.ADD, I64, ends[0], gain)))
            tests += [emit(oc.ULT, I1, end, room) for end in ends]
        if bound and lengths:
            lengths += [constant(I64, (1 << 31) - 1)] * found.test.condition.opcode.signed
            tests.append(emit(oc.ULE, I1, bound, reduce(partial(emit, oc.UMIN, I64), lengths)))
        return tests

    def copy_loop(self) -> Loop:
        copies, changes = dict(self.early), Changes()
        body = copied([op for op in self.loop.body if op not in self.early], copies)
        for access, (variable, _) in self.walkers.items():
            twin, offset = copies[access], Op(oc.GET, I64, (), variable)
            twin.args = twin.args[0], offset, *twin.args[2:]
            twin.attribute, changes[twin] = access.access._replace(proved=True), [offset, twin]
        for inner in all_bodies(body):
            apply_changes(inner, changes)
        for variable, step in dict.fromkeys(self.walkers.values()):
            now = Op(oc.GET, I64, (), variable)
            following = Op(oc.ADD, I64, (now, constant(I64, step)))
            body += now, following, Op(oc.SET, VOID, (following,), variable)
        return Loop(body, self.loop.site, most_work=self.most_work)
