"""Finds the accesses that a lock, a flag or a counter may order, for the sanitizer.

One work-item hands memory to another by a *release*, an atomic write that follows a fence or opens
a lock, which the other sees by an *acquire*, an atomic whose result it looks at. So an access can
be the first of an ordered pair only if a release may follow it, and the second only if an acquire
may precede it. Each needs a counterpart in its own buffer or variable. Beyond that, which lock it
is does not count: that can hide a race, but never invents one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ..abi import Event
from ..ir import Block, Function, If, Jump, Loop, Op, Statement, bodies, walk
from ..ir import opcodes as oc

_Point: TypeAlias = Statement | Function
"""A function stands for its own end."""
_Edges: TypeAlias = defaultdict[_Point, list[_Point]]
_LOCKING = ("cmpxchg", "xchg", "or")


class _Flow:
    """Which statement may run right after which, into calls and out of them."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self.forwards: _Edges = defaultdict(list)
        self.backwards: _Edges = defaultdict(list)
        self._after: dict[Block, _Point] = {}
        for function in functions:
            self._link_body(function.body, function)

    def _link(self, first: _Point, second: _Point) -> None:
        self.forwards[first].append(second)
        self.backwards[second].append(first)

    def _link_body(self, body: list[Statement], after: _Point) -> _Point:
        """Gives its start."""
        for statement in reversed(body):
            if isinstance(statement, Jump):
                self._link(statement, self._after[statement.target])
            elif isinstance(statement, Op):
                if statement.opcode is oc.RUN and (callee := statement.call.function).body:
                    self._link(statement, callee.body[0])
                    self._link(callee, after)
                else:
                    self._link(statement, after)
            else:
                if isinstance(statement, Block):
                    self._after[statement] = after
                end = statement if isinstance(statement, Loop) else after
                for inner in bodies(statement):
                    self._link(statement, self._link_body(inner, end))
            after = statement
        return after


def _reached(edges: _Edges, starts: Iterable[Op], *, past_barriers: bool = True) -> set[_Point]:
    found: set[_Point] = set()
    pending = [point for start in starts for point in edges[start]]
    while pending:
        if (point := pending.pop()) not in found:
            found.add(point)
            if past_barriers or not (isinstance(point, Op) and point.opcode is oc.BARRIER):
                pending += edges[point]
    return found


def _may_lock(atomic: Op) -> bool:
    """Counting does not, but adding zero is how OpenCL 1.2 reads a ticket lock."""
    operand = atomic.args[-1]
    adds_zero = operand.opcode is oc.CONST and not operand.value
    return atomic.opcode is oc.ATOMIC and (adds_zero or atomic.access.operation in _LOCKING)


def _meeting(atomics: list[Op], others: list[Op]) -> list[Op]:
    """Those that may be in the same buffer or variable as one of the others."""
    regions = {op.known_region for op in others}
    return [
        op
        for op in atomics
        if None in regions or op.known_region in regions or (regions and not op.known_region)
    ]


def orderings(functions: Sequence[Function]) -> dict[Op, int]:
    """What to add to the event of each access. Empty unless the kernel can hand memory over."""
    statements = [statement for function in functions for statement in walk(function.body)]
    ops = [each for each in statements if isinstance(each, Op)]
    atomics = [op for op in ops if op.opcode.accesses and op.access.operation]
    if not atomics:
        return {}
    used = {arg for op in ops for arg in op.args}
    used.update(each.condition for each in statements if isinstance(each, If))
    writes = [op for op in atomics if op.access.operation != "load"]
    acquires = _meeting([op for op in atomics if op in used], writes)
    writes = _meeting(writes, acquires)
    flow = _Flow(functions)
    before_writes = _reached(flow.backwards, writes)
    fences = [op for op in ops if op.opcode in (oc.FENCE, oc.RELEASE) and op in before_writes]
    # OpenCL 1.2 gives its atomics no order, so its locks are commonly written without a fence.
    unlocks: list[Op] = []
    for lock in filter(_may_lock, acquires):
        held = _reached(flow.forwards, [lock]) - used
        unlocks += [op for op in writes if op in held and op.known_region is lock.known_region]
    releases = _reached(flow.forwards, fences).intersection(writes).union(unlocks)
    acquires = _meeting(acquires, [op for op in writes if op in releases])
    if not acquires:
        return {}
    points = {
        Event.RELEASED: _reached(flow.backwards, fences + unlocks) | releases,
        Event.RELEASED_IN_GROUP: (
            _reached(flow.backwards, fences + unlocks, past_barriers=False) | releases
        ),
        Event.ACQUIRED: _reached(flow.forwards, acquires),
        Event.ACQUIRED_IN_GROUP: _reached(flow.forwards, acquires, past_barriers=False),
    }
    return {
        op: Event.ORDERED + sum(flag for flag, where in points.items() if op in where)
        for op in ops
        if op.opcode.accesses and op.access.space != "private"
    }
