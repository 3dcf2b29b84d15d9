"""Finds the loops that may wait for another work-item to write to memory, as a spin lock does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from ..ir import Block, Function, If, Jump, Loop, Op, Statement, Var, bodies, walk
from ..ir import opcodes as oc


class Waiting(Enum):
    SPINS = auto()
    PROBES = auto()
    """It moves on to other addresses, as the search of a hash table does, and so seldom waits."""
    ENDS = auto()
    """It would also end by itself, as a loop that counts its tries does."""


def waiting_loops(function: Function, calls_may_watch: bool) -> dict[Loop, Waiting]:
    """With `calls_may_watch`, the result of a function that is run may come from shared memory."""
    loops = (each for each in walk(function.body) if isinstance(each, Loop))
    return {loop: kind for loop in loops if (kind := _LoopFacts(loop, calls_may_watch).classify())}


def _is_shared(op: Op) -> bool:
    return op.opcode.accesses and op.access.space not in ("private", "constant")


def _bare(value: Op) -> Op:
    return value.args[0] if value.opcode is oc.BITCAST else value


class _LoopFacts:
    def __init__(self, loop: Loop, calls_may_watch: bool) -> None:
        self._loop, self._calls_may_watch = loop, calls_may_watch
        self._parents: dict[Statement, Statement] = {}
        self._sets: defaultdict[Var, list[Op]] = defaultdict(list)
        self._jumps: defaultdict[Block, list[Jump]] = defaultdict(list)
        self._stores: list[Op] = []
        constructs: list[Statement] = [loop]
        for construct in constructs:
            for body in bodies(construct):
                for statement in body:
                    self._parents[statement] = construct
                    if isinstance(statement, Jump):
                        self._jumps[statement.target].append(statement)
                    elif not isinstance(statement, Op):
                        constructs.append(statement)
                    elif statement.opcode is oc.SET:
                        self._sets[statement.variable].append(statement)
                    elif statement.opcode is oc.STORE:
                        self._stores.append(statement)

    def classify(self) -> Waiting | None:
        """None if it does not wait."""
        exits = [
            jump
            for target, jumps in self._jumps.items()
            if target not in self._parents
            for jump in jumps
        ]
        causes = self._causes(exits)
        if not self._depends_on_others(causes):
            # Without `volatile`, a loop can only be waiting if nothing else could ever end it.
            reads = {op.known_region for op in causes if _is_shared(op)}
            writes = {
                op.known_region
                for op in self._parents
                if isinstance(op, Op) and op.opcode.effect and _is_shared(op)
            }
            is_stuck = reads and reads.isdisjoint(writes) and not self._advances(causes)
            return Waiting.SPINS if is_stuck else None
        places = (op.args[1] for op in causes if op.opcode.accesses and self._watches(op))
        probes, ends = self._advances(self._causes(places)), False
        for jump in exits:
            test = self._parents[jump]
            if isinstance(test, If) and self._parents[test] is self._loop:
                if self._is_update(test.condition):
                    return None
                causes = self._causes([jump])
                ends |= not self._depends_on_others(causes) and self._advances(causes)
        return Waiting.ENDS if ends else Waiting.PROBES if probes else Waiting.SPINS

    def _watches(self, op: Op) -> bool:
        if op.opcode is oc.RUN:
            return self._calls_may_watch
        return _is_shared(op) and (op.opcode is oc.ATOMIC or op.access.volatile)

    def _depends_on_others(self, causes: set[Op]) -> bool:
        """Also by way of memory, as when a lock's result is kept in an array."""
        if not any(self._watches(op) for op in self._parents if isinstance(op, Op)):
            return False
        stores = self._stores
        while not any(map(self._watches, causes)):
            read = {op.known_region for op in causes if op.opcode is oc.LOAD}
            feeding = {
                store
                for store in stores
                if None in read or store.known_region in read or (read and not store.known_region)
            }
            if not feeding:
                return False
            causes, stores = self._causes(feeding), [op for op in stores if op not in feeding]
        return True

    def _causes(self, statements: Iterable[Statement]) -> set[Op]:
        """The loop's operations that decide whether these run, or with what values."""
        seen: set[Statement] = set()
        pending = list(statements)
        while pending:
            each = pending.pop()
            if each in seen or each not in self._parents:
                continue
            seen.add(each)
            pending.append(self._parents[each])
            if isinstance(each, If):
                pending.append(each.condition)
            elif isinstance(each, Block):
                pending += self._jumps.get(each, ())
            elif isinstance(each, Op):
                pending += self._sets.get(each.variable, ()) if each.opcode is oc.GET else each.args
        return {each for each in seen if isinstance(each, Op)}

    def _advances(self, causes: set[Op]) -> bool:
        """Whether any of them computes with the loop's own state, as a counter's step does."""
        state = {op for op in causes if op.opcode is oc.GET and op.variable.owner is self._loop}
        handed_on = self._handed_on(state, causes)
        for op in causes:
            if op.opcode is oc.RUN or (op.opcode.accesses and not _is_shared(op)):
                return True
            only_tests = op.opcode.compares or op.opcode in (oc.SET, oc.SELECT)
            if not only_tests and not state.isdisjoint(op.args):
                return True
            if op.opcode in (oc.ADD, oc.SUB) and not handed_on.isdisjoint(op.args):
                return True
        return False

    @staticmethod
    def _handed_on(state: set[Op], causes: set[Op]) -> set[Op]:
        """With the reads of phis that take it over, as an inner loop takes a pointer to step."""
        reads: defaultdict[Var, list[Op]] = defaultdict(list)
        takers: defaultdict[Op, list[Var]] = defaultdict(list)
        for op in causes:
            if op.opcode is oc.GET:
                reads[op.variable].append(op)
            elif op.opcode is oc.SET:
                takers[op.args[0]].append(op.variable)
        found = list(state)
        for op in found:  # the list grows
            for phi in takers.get(op, ()):
                found += reads.pop(phi, ())
        return set(found)

    def _is_update(self, condition: Op) -> bool:
        """Whether it says that a compare-and-swap found the value last seen at its address.

        That fails only when another item has succeeded, so such a loop always gets somewhere.
        """
        if condition.opcode is oc.XOR and condition.args[0].opcode is oc.FNE:
            condition = condition.args[0]
        elif condition.opcode not in (oc.EQ, oc.FEQ):
            return False
        for swap, expected in condition.args, condition.args[::-1]:
            swap, expected = _bare(swap), _bare(expected)
            if swap.opcode is not oc.ATOMIC or swap.access.operation != "cmpxchg":
                continue
            if self._parents.get(swap) is not self._loop or _bare(swap.args[2]) is not expected:
                continue
            if expected.opcode is oc.PART:
                load = expected.args[0]
                return load in self._parents and load.args == swap.args[:2]
            if expected.opcode is oc.GET:
                return [_bare(op.args[0]) for op in self._sets[expected.variable]] == [swap]
        return False
