"""Atomics: a gang's operands combined into one update, or applied one item after another."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ....optimisations import Optimisation
from ...analysis.gang import DIVERGENT
from ...analysis.tallies import may_tally
from ...ir import BITS, Op
from ...ir import opcodes as oc
from ..frame import Frame
from ..operands import literal, vector_type
from ..operations import combine
from ..text import Indexed, Spread
from ..values import Values
from .choice import has_common_base
from .journal import Journal
from .look_ahead import look_ahead
from .predicated import Predicated
from .scattered import Scattered
from .separate import Separate
from .strategy import Strategy
from .uniform import Uniform
from .updates import Lock, update, updated

_CLAIMS = frozenset(("and", "or", "xchg", "cmpxchg"))
"""With these, items mark a place or take a lock, which mostly another has done before."""
_FLOAT_SUMS = {"fadd": -0.0, "fsub": 0.0}
"""Each with the operand that changes nothing."""
COMBINED = frozenset(
    ("add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax", *_FLOAT_SUMS)
)
"""The operations that a gang with one address can make in a single update of memory."""

_Update = Callable[[str, list[str]], str]
"""Takes a pointer and the operands, and gives the old value."""


def _identity(operation: str, type: str) -> int:
    top = 1 << BITS[type] - 1
    return {"and": -1, "umin": -1, "smin": top - 1, "smax": top}.get(operation, 0)


def emit_atomic(values: Values, frame: Frame, op: Op, used: bool) -> list[str]:
    """The old values, for each part. They are meaningless unless they are `used`."""
    if op.args[1].opcode is oc.WHEN:
        return _PredicatedCount(values, frame, op, used).emit()[0]
    shapes = values.shapes
    one_address = has_common_base(op, shapes) and shapes[op.args[1]].level != DIVERGENT
    combines = op.access.operation in COMBINED and values.code.allows(Optimisation.COMBINE_ATOMICS)
    strategy = _Combined if one_address and (values.lanes == 1 or combines) else _InTurn
    return strategy(values, frame, op, used).emit()[0]


class _Atomic(Strategy):
    def __init__(self, values: Values, frame: Frame, op: Op, used: bool) -> None:
        super().__init__(values, frame, op)
        self.used = used
        self.lock = self._needed_lock()
        self.is_tally = self._is_tally()
        """An i1 for whether the buffer is this thread's own copy, or None if it never is."""
        self.is_journaled = self._is_journaled()
        """The same for whether its sums go through a journal."""

    def _is_tally(self) -> str | None:
        code = self.code
        if self.used or not (may_tally(self.op) and code.allows(Optimisation.TALLY)):
            return None
        assert self.region and self.region.parameter is not None
        return self.frame.has_tally([self.region.parameter])

    def _is_journaled(self) -> str | None:
        parameter = self.region.parameter if self.region else None
        if parameter is None or parameter not in self.frame.unit.journaled:
            return None
        return self.frame.has_tally([parameter])

    def note(self, pointer: str, amount: str) -> list[str]:
        if self.access.operation == "fsub":
            amount = self.code.value(f"fneg {self.access.type} {amount}")
        Journal(self.frame).note(pointer, amount)
        return ["zeroinitializer"]

    def update(self, pointer: str, operands: list[str]) -> str:
        type = self.access.type
        apply = partial(update, self.code, self.access.operation, type, pointer, operands)
        if self.is_journaled:
            note = partial(self.note, pointer, operands[0])
            return self.code.either(
                self.is_journaled, type, note, lambda: [apply(self.lock)], likely=False
            )[0]
        if self.is_tally is None:
            return apply(self.lock)
        return self.code.either(
            self.is_tally,
            type,
            lambda: [apply(Lock.NONE)],
            lambda: [apply(self.lock)],
            likely=False,
        )[0]

    def _needed_lock(self) -> Lock:
        operation = self.access.operation
        if self.access.space == "local":  # one thread runs a whole group
            return Lock.NONE
        # Otherwise the test would be a branch that is hard to foresee, where there was none.
        is_watched = self.used or self.shape.level != DIVERGENT
        is_retry = operation == "cmpxchg" and self.op.args[2].opcode not in (oc.CONST, oc.ARGUMENT)
        is_claim = operation in _CLAIMS and is_watched and not is_retry
        may_lose = is_claim or operation[1:] in ("min", "max")
        # A read in place of a release could pass the writes that were to be published.
        may_look = self.frame.looks_first and not self.frame.unit.inventory.publishes
        may_look &= self.code.allows(Optimisation.LOOK_FIRST)
        return Lock.IF_CHANGING if may_lose and may_look else Lock.ALWAYS

    def operands(self, part: int) -> list[Spread]:
        vectors = self.stored(part) or ()
        return [Spread(self.code, self.access.type, self.lanes, vector) for vector in vectors]

    def sum_in_order(self, pointer: str, masks: dict[int, str | None]) -> list[str]:
        """Floats are added to the old value one by one, and so round as they would in turn.

        `masks` has the parts that take part, each with its lanes that do.
        """
        code, values, type, lanes = self.code, self.values, self.access.type, self.lanes
        operation, bits = self.access.operation, f"i{BITS[type]}"
        neutral = literal(type, _FLOAT_SUMS[operation], lanes)
        operands = [
            code.select(type, lanes, mask, values.vector(self.op.args[2], part), neutral)
            for part, mask in masks.items()
        ]
        code.enter(again := code.new_label())
        expected = code.value(f"load volatile {bits}, ptr {pointer}, align 1")
        total, olds = code.value(f"bitcast {bits} {expected} to {type}"), []
        for vector in operands:
            old = "zeroinitializer"
            for lane in range(lanes):
                if self.used:
                    old = code.value(
                        f"insertelement {self.vector} {old}, {type} {total}, i32 {lane}"
                    )
                operand = code.value(f"extractelement {self.vector} {vector}, i32 {lane}")
                total = combine(code, operation, type, total, operand)
            olds.append(old)
        new = code.value(f"bitcast {type} {total} to {bits}")
        found = update(code, "cmpxchg", bits, pointer, [expected, new], self.lock)
        code.require(code.value(f"icmp eq {bits} {found}, {expected}"), again)
        return olds


class _Combined(_Atomic, Uniform):
    def emit(self) -> list[list[str]]:
        look_ahead(self.values, self.frame, self.op, writes=self.lock is Lock.ALWAYS)
        return [self._at_one_address()]

    def _at_one_address(self) -> list[str]:
        """Combines the gang's operands first, so that memory is updated once."""
        code, values, type, operation = (
            self.code,
            self.values,
            self.access.type,
            self.access.operation,
        )
        bounds = self.bounds()
        self.rows = range(1)
        attempt = self.attempt(bounds, 0)
        test, blame = attempt.test, attempt.slow

        def fast() -> list[str]:
            pointer = code.at(bounds.base, values.scalar(self.offset))
            if self.lanes == 1:
                return [self.update(pointer, self.stored(0) or [])]
            if operation in _FLOAT_SUMS:
                return self._sum_floats(pointer)
            total = code.slot(type)
            code.do(f"store {type} {literal(type, _identity(operation, type))}, ptr {total}")
            before = [self._accumulate(part, total) for part in range(self.gang.parts)]
            operand = code.value(f"load {type}, ptr {total}")
            old = self.update(pointer, [operand])
            olds = code.splat(type, old, self.lanes)
            return [updated(code, operation, self.vector, olds, [each]) for each in before]

        def slow() -> list[str]:
            return blame() + ["zeroinitializer"] * self.gang.parts

        return (
            code.either(test, self.vector, self.scoped(fast), self.scoped(slow)) if test else fast()
        )

    def _sum_floats(self, pointer: str) -> list[str]:
        code, parts = self.code, range(self.gang.parts)
        masks = {part: self.values.part_mask(part) for part in parts}
        at_once = partial(self.sum_in_order, pointer, masks)
        if self.is_journaled is None:
            return at_once()

        def note_lane(amounts: Spread, lane: str) -> None:
            self.note(pointer, amounts[lane])

        def note_all() -> list[str]:
            for part, mask in masks.items():
                (amounts,) = self.operands(part)
                code.for_each_lane(code.masks.bits(mask, self.lanes), partial(note_lane, amounts))
            return ["zeroinitializer"] * len(parts)

        paths = self.scoped(note_all), self.scoped(at_once)
        return code.either(self.is_journaled, self.vector, *paths, likely=False)

    def _accumulate(self, part: int, total: str) -> str:
        """Adds a part's operands to `total`, and gives each lane the total before its own."""
        code, type, mask = self.code, self.access.type, self.values.part_mask(part)
        operation = "add" if self.access.operation == "sub" else self.access.operation
        if not self.used:
            neutral = literal(type, _identity(operation, type), self.lanes)
            vector = code.select(
                type, self.lanes, mask, self.values.vector(self.op.args[2], part), neutral
            )
            reduced = code.value(
                f"call {type} @llvm.vector.reduce.{operation}({self.vector} {vector})"
            )
            update(code, operation, type, total, [reduced], lock=Lock.NONE)
            return "zeroinitializer"
        (operands,), before = (
            self.operands(part),
            Spread(code, type, self.lanes, "zeroinitializer"),
        )

        def step(lane: str) -> None:
            before[lane] = update(code, operation, type, total, [operands[lane]], lock=Lock.NONE)

        code.for_each_lane(code.masks.bits(mask, self.lanes), step)
        return before.whole()


class _PredicatedCount(_Combined, Predicated):
    """One whose result is unused. Only a lock is worth a branch on whether it counts."""

    def update(self, pointer: str, operands: list[str]) -> str:
        code, type = self.code, self.access.type
        apply = partial(update, code, self.access.operation, type, operands=operands)

        def locked() -> list[str]:
            return code.either(
                self.counts, type, lambda: [apply(pointer, lock=self.lock)], lambda: ["0"], False
            )

        def in_copy() -> list[str]:
            return [apply(self.destination(pointer), lock=Lock.NONE)]

        return code.either(self.is_tally or "false", type, in_copy, locked, likely=False)[0]


class _InTurn(_Atomic, Scattered, Separate):
    def emit(self) -> list[list[str]]:
        if self._prefetches():
            if is_unlocked := self.is_tally or self.is_journaled:
                self.code.either(is_unlocked, "", list, self.scoped(self._prefetch), likely=False)
            else:
                self._prefetch()
        return [[self._in_turn(part) for part in range(self.gang.parts)]]

    def _prefetches(self) -> bool:
        return (
            self.frame.unit.tuned
            and self.lock is not Lock.NONE
            and self.shape.stride is None
            and has_common_base(self.op, self.shapes)
            and self.code.allows(Optimisation.PREFETCH_ATOMICS)
        )

    def _prefetch(self) -> list[str]:
        """The processor reads nothing ahead of a lock. A prefetch needs no mask and no bounds."""
        code, base, writes = self.code, self.bounds().base, self.lock is Lock.ALWAYS
        for part in range(self.gang.parts):
            start, scale, type, indices = self.offsets(part)
            indexed = Indexed(code.at(base, start), scale, type, indices)
            for pointer in indexed.each(code, self.lanes):
                code.prefetch(pointer, writes=writes)
        return []

    def _in_turn(self, part: int) -> str:
        code, lanes, type = self.code, self.lanes, self.access.type
        operands, olds = self.operands(part), Spread(code, type, lanes, "zeroinitializer")

        def step(lane: str, pointer: str, apply: _Update) -> None:
            old = apply(pointer, [operand[lane] for operand in operands])
            if self.used:
                olds[lane] = old

        def each_lane(pointers: Callable[[str], str], mask: str | None) -> list[str]:
            bits = code.masks.bits(mask, lanes)
            code.for_each_lane(bits, lambda lane: step(lane, pointers(lane), self.update))
            return []

        def checked() -> list[str]:
            pointers, mask = self.lane_addresses(part)
            one_by_one = partial(each_lane, Spread(code, "ptr", lanes, pointers).__getitem__, mask)
            if not self._joins_sums():
                return one_by_one()
            # An idle lane's address may be poison, on which no branch may depend.
            pointers = code.value(f"freeze {vector_type('ptr', lanes)} {pointers}")
            joined = self.scoped(partial(self._sum_by_address, part, pointers, mask))
            joins = self._mostly_repeats(pointers)
            if self.is_journaled:
                joins = code.value(f"select i1 {self.is_journaled}, i1 false, i1 {joins}")
            return code.either(joins, "", joined, one_by_one, likely=False)

        if not self._unrolls():
            checked()
            return olds.whole()
        test, indexed = self.indexed(self.bounds(), part)
        mask = self.values.part_mask(part)

        def unrolled() -> list[str]:
            unlocked = partial(update, code, self.access.operation, type, lock=Lock.NONE)
            for lane, pointer in enumerate(indexed.each(code, lanes)):
                step(str(lane), pointer, unlocked)
            return []

        def in_bounds() -> list[str]:
            is_full = mask and code.masks.compare("eq", mask, lanes, -1)
            if (is_simple := code.all_of([self.is_tally, is_full])) is None:
                return unrolled()
            return code.either(
                is_simple, "", unrolled, lambda: each_lane(indexed.by_lane(code, lanes), mask)
            )

        if test:
            code.either(test, "", self.scoped(in_bounds), self.scoped(checked))
        else:
            in_bounds()
        return olds.whole()

    def _joins_sums(self) -> bool:
        return (
            self.frame.unit.tuned
            and self.access.operation in _FLOAT_SUMS
            and self.lock is not Lock.NONE
            and not self.used
            and self.lanes > 1
            and self.code.allows(Optimisation.JOIN_SUMS)
        )

    def _mostly_repeats(self, pointers: str) -> str:
        """Whether half of the lanes have their neighbour's address, as in sums over segments."""
        code, lanes = self.code, self.lanes
        neighbours = code.shuffle("ptr", lanes, pointers, pointers, [*range(1, lanes), 0])
        same = code.value(f"icmp eq {vector_type('ptr', lanes)} {pointers}, {neighbours}")
        count = code.value(f"call i64 @llvm.ctpop(i64 {code.masks.bits(same, lanes)})")
        return code.value(f"icmp uge i64 {count}, {lanes // 2}")

    def _sum_by_address(self, part: int, pointers: str, mask: str | None) -> list[str]:
        code, lanes = self.code, self.lanes
        addresses = Spread(code, "ptr", lanes, pointers)

        def sum_all_there(lane: str) -> str:
            pointer = addresses[lane]
            operands = (
                f"{vector_type('ptr', lanes)} {pointers}, {code.splat('ptr', pointer, lanes)}"
            )
            there = code.masks.within(mask, code.value(f"icmp eq {operands}"), lanes)
            self.sum_in_order(pointer, {part: there})
            return code.masks.bits(there, lanes)

        code.for_each_lane(code.masks.bits(mask, lanes), sum_all_there)
        return []

    def _unrolls(self) -> bool:
        return (
            (self.lock is Lock.NONE or self.is_tally is not None)
            and has_common_base(self.op, self.shapes)
            and self.code.allows(Optimisation.UNROLL_ATOMICS)
            and (self.frame.unit.tuned or (self.lock is Lock.NONE and self.frame.spend_on_atomic()))
        )
