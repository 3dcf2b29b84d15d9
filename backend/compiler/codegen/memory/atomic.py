"""Atomics: a gang's operands combined into one update, or applied one item after another."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from ....optimisations import Optimisation
from ...analysis.gang import DIVERGENT
from ...analysis.tallies import may_tally
from ...ir import BITS, FLOATS, Op
from ...ir import opcodes as oc
from ..frame import Frame
from ..operands import literal
from ..operations import combine
from ..text import Code, Spread
from ..values import Values
from .choice import has_common_base
from .scattered import Scattered
from .separate import Separate
from .strategy import Strategy
from .uniform import Uniform

_LLVM_NAMES = {"smin": "min", "smax": "max"}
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


class _Lock(Enum):
    NONE = auto()
    ALWAYS = auto()
    IF_CHANGING = auto()
    """Most offers lose, and one that does needs no lock, nor takes the line from other cores."""


def _combine(code: Code, operation: str, type: str, old: str, operands: list[str]) -> str:
    if operation == "xchg":
        return operands[0]
    if operation == "cmpxchg":
        matches = code.value(f"icmp eq {type} {old}, {operands[0]}")
        return code.value(f"select i1 {matches}, {type} {operands[1]}, {type} {old}")
    return combine(code, operation, type, old, operands[0])


def _update(
    code: Code, operation: str, type: str, pointer: str, operands: list[str], lock: _Lock
) -> str:
    if lock is _Lock.NONE:
        old = code.value(f"load {type}, ptr {pointer}, align 1")
        code.do(
            f"store {type} {_combine(code, operation, type, old, operands)}, ptr {pointer}, align 1"
        )
        return old
    if code.target.is_x86:
        return _update_locked(code, operation, type, pointer, operands, lock)
    # On ARM a misaligned atomic would end the process. Its result is undefined, but not that.
    address = code.value(f"ptrtoint ptr {pointer} to i64")
    is_aligned = code.value(
        f"icmp eq i64 {code.value(f'and i64 {address}, {BITS[type] // 8 - 1}')}, 0"
    )
    return code.either(
        is_aligned,
        type,
        lambda: [_update_locked(code, operation, type, pointer, operands, lock)],
        lambda: [_update(code, operation, type, pointer, operands, lock=_Lock.NONE)],
    )[0]


def _update_locked(
    code: Code, operation: str, type: str, pointer: str, operands: list[str], lock: _Lock
) -> str:
    def update() -> list[str]:
        typed = ", ".join(f"{type} {operand}" for operand in operands)
        if operation == "cmpxchg":
            pair = code.value(f"cmpxchg ptr {pointer}, {typed} seq_cst seq_cst")
            return [code.value(f"extractvalue {{{type}, i1}} {pair}, 0")]
        name = _LLVM_NAMES.get(operation, operation)
        return [code.value(f"atomicrmw {name} ptr {pointer}, {typed} seq_cst")]

    if lock is _Lock.ALWAYS:
        return update()[0]
    old = code.value(f"load atomic {type}, ptr {pointer} seq_cst, align {BITS[type] // 8}")
    same = "fcmp oeq" if type in FLOATS else "icmp eq"
    loses = code.value(f"{same} {type} {old}, {_combine(code, operation, type, old, operands)}")
    return code.either(loses, type, lambda: [old], update, likely=False)[0]


def _identity(operation: str, type: str) -> int:
    top = 1 << BITS[type] - 1
    return {"and": -1, "umin": -1, "smin": top - 1, "smax": top}.get(operation, 0)


def emit_atomic(values: Values, frame: Frame, op: Op, used: bool) -> list[str]:
    """The old values, for each part. They are meaningless unless they are `used`."""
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

    def _is_tally(self) -> str | None:
        code = self.code
        if self.used or not (may_tally(self.op) and code.allows(Optimisation.TALLY)):
            return None
        assert self.region and self.region.parameter is not None
        tallies = self.frame.geometry("tallies", 0)
        bit = code.hoisted(f"and i64 {tallies}, {1 << self.region.parameter}")
        return code.hoisted(f"icmp ne i64 {bit}, 0")

    def update(self, pointer: str, operands: list[str]) -> str:
        type = self.access.type
        update = partial(_update, self.code, self.access.operation, type, pointer, operands)
        if self.is_tally is None:
            return update(self.lock)
        return self.code.either(
            self.is_tally,
            type,
            lambda: [update(_Lock.NONE)],
            lambda: [update(self.lock)],
            likely=False,
        )[0]

    def _needed_lock(self) -> _Lock:
        operation = self.access.operation
        if self.access.space == "local":  # one thread runs a whole group
            return _Lock.NONE
        # Otherwise the test would be a branch that is hard to foresee, where there was none.
        is_watched = self.used or self.shape.level != DIVERGENT
        is_retry = operation == "cmpxchg" and self.op.args[2].opcode not in (oc.CONST, oc.ARGUMENT)
        is_claim = operation in _CLAIMS and is_watched and not is_retry
        may_lose = is_claim or operation[1:] in ("min", "max")
        # A read in place of a release could pass the writes that were to be published.
        may_look = self.frame.looks_first and not self.frame.unit.inventory.publishes
        may_look &= self.code.allows(Optimisation.LOOK_FIRST)
        return _Lock.IF_CHANGING if may_lose and may_look else _Lock.ALWAYS

    def operands(self, part: int) -> list[Spread]:
        vectors = self.stored(part) or ()
        return [Spread(self.code, self.access.type, self.lanes, vector) for vector in vectors]


class _Combined(_Atomic, Uniform):
    def emit(self) -> list[list[str]]:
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
                return self._sum_in_order(pointer)
            total = code.slot(type)
            code.do(f"store {type} {literal(type, _identity(operation, type))}, ptr {total}")
            before = [self._accumulate(part, total) for part in range(self.gang.parts)]
            operand = code.value(f"load {type}, ptr {total}")
            old = self.update(pointer, [operand])
            olds = code.splat(type, old, self.lanes)
            return [_combine(code, operation, self.vector, olds, [each]) for each in before]

        def slow() -> list[str]:
            return blame() + ["zeroinitializer"] * self.gang.parts

        return (
            code.either(test, self.vector, self.scoped(fast), self.scoped(slow)) if test else fast()
        )

    def _sum_in_order(self, pointer: str) -> list[str]:
        """Floats are added to the old value one by one, and so round as they would in turn."""
        code, values, type, lanes = self.code, self.values, self.access.type, self.lanes
        operation, bits = self.access.operation, f"i{BITS[type]}"
        neutral = literal(type, _FLOAT_SUMS[operation], lanes)
        operands = [
            code.select(
                type, lanes, values.part_mask(n), values.vector(self.op.args[2], n), neutral
            )
            for n in range(self.gang.parts)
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
        found = _update(code, "cmpxchg", bits, pointer, [expected, new], self.lock)
        code.require(code.value(f"icmp eq {bits} {found}, {expected}"), again)
        return olds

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
            _update(code, operation, type, total, [reduced], lock=_Lock.NONE)
            return "zeroinitializer"
        (operands,), before = (
            self.operands(part),
            Spread(code, type, self.lanes, "zeroinitializer"),
        )

        def step(lane: str) -> None:
            before[lane] = _update(code, operation, type, total, [operands[lane]], lock=_Lock.NONE)

        code.for_each_lane(code.masks.bits(mask, self.lanes), step)
        return before.whole()


class _InTurn(_Atomic, Scattered, Separate):
    def emit(self) -> list[list[str]]:
        return [[self._in_turn(part) for part in range(self.gang.parts)]]

    def _in_turn(self, part: int) -> str:
        code, lanes, type = self.code, self.lanes, self.access.type
        operands, olds = self.operands(part), Spread(code, type, lanes, "zeroinitializer")

        def step(lane: str, pointer: str, update: _Update) -> None:
            old = update(pointer, [operand[lane] for operand in operands])
            if self.used:
                olds[lane] = old

        def each_lane(pointers: Callable[[str], str], mask: str | None) -> list[str]:
            bits = code.masks.bits(mask, lanes)
            code.for_each_lane(bits, lambda lane: step(lane, pointers(lane), self.update))
            return []

        def checked() -> list[str]:
            pointers, mask = self.lane_addresses(part)
            return each_lane(Spread(code, "ptr", lanes, pointers).__getitem__, mask)

        if not self._unrolls():
            checked()
            return olds.whole()
        test, indexed = self.indexed(self.bounds(), part)
        mask = self.values.part_mask(part)

        def unrolled() -> list[str]:
            unlocked = partial(_update, code, self.access.operation, type, lock=_Lock.NONE)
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

    def _unrolls(self) -> bool:
        return (
            (self.lock is _Lock.NONE or self.is_tally is not None)
            and has_common_base(self.op, self.shapes)
            and self.code.allows(Optimisation.UNROLL_ATOMICS)
            and (
                self.frame.unit.tuned or (self.lock is _Lock.NONE and self.frame.spend_on_atomic())
            )
        )
