"""Turns the loop by which OpenCL C 1.2 adds a float atomically into one atomic addition.

    do old = *p; while (atomic_cmpxchg(p, as_int(old), as_int(old + x)) != as_int(old));

In a gang, all the items with one address would try together, and only one succeed in each pass. The
addition stands for the pass whose guess at the old value is right; the others have no effect.
"""

from __future__ import annotations

from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from ..ir import BITS, Function, If, Loop, Op, Statement, all_bodies, leaves, operations
from ..ir import opcodes as oc


class _Sum(NamedTuple):
    swap: Op
    guess: Op
    """The part of a load, or the loop's phi."""
    addition: Op
    operand: Op


def fuse_atomic_sums(function: Function) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    changed = False
    for body in all_bodies(function.body):
        if body and isinstance(loop := body[-1], Loop) and (fused := _fused(loop, function)):
            body[-1:], changed = fused, True
    return changed


def _bare(value: Op) -> Op:
    while value.opcode is oc.BITCAST:
        value = value.args[0]
    return value


def _fused(loop: Loop, function: Function) -> list[Statement] | None:
    head = operations(list(takewhile(lambda each: isinstance(each, Op), loop.body)))
    test, *tail = loop.body[len(head) :] or [loop]
    if not (isinstance(test, If) and leaves(test.then) and (found := _find_sum(test.condition))):
        return None
    swap, guess, addition, operand = found
    source = guess.args[0] if guess.opcode is oc.PART else guess
    if not (swap in head and source in head and _retries(loop, [*test.otherwise, *tail], found)):
        return None
    later = {source, swap}
    before_swap = set(head[: head.index(swap)])
    for op in head:
        if op not in later:
            reads = op in before_swap and _reads_elsewhere(op, swap) and later.isdisjoint(op.args)
            if not (op.opcode.pure or op.opcode is oc.PART or reads):
                return None
            if not later.isdisjoint(op.args):
                later.add(op)
    if not later.isdisjoint((operand, *swap.args[:2])):
        return None
    access = swap.access._replace(type=addition.type, operation=str(addition.opcode))
    old = Op(oc.ATOMIC, addition.type, (*swap.args[:2], operand), access)
    if guess.opcode is oc.GET:
        guess.variable.owner = None  # its loop is gone
        _forget_first_guess(guess, swap, function)
    for each in guess, swap:
        each.opcode, each.args, each.attribute = oc.BITCAST, (old,), None
    after = [op for op in head if op in later and op.opcode is not oc.LOAD]
    return [*(op for op in head if op not in later), old, *after, *test.then]


def _find_sum(condition: Op) -> _Sum | None:
    """Only bits are compared: a loop that compares floats never ends once it meets a NaN."""
    if condition.opcode is not oc.EQ:
        return None
    swap, guess = sorted(map(_bare, condition.args), key=lambda it: it.opcode is not oc.ATOMIC)
    if swap.opcode is not oc.ATOMIC or swap.access.operation != "cmpxchg":
        return None
    addition = _bare(swap.args[3])
    if _bare(swap.args[2]) is not guess or addition.opcode not in (oc.FADD, oc.FSUB):
        return None
    first, second = addition.args
    if addition.opcode is oc.FADD and _bare(second) is guess:
        first, second = second, first
    is_sum = _bare(first) is guess and BITS[addition.type] >= 32
    return _Sum(swap, guess, addition, second) if is_sum else None


def _retries(loop: Loop, after_failure: list[Statement], found: _Sum) -> bool:
    """Whether all that a failed pass does is to take what the memory holds for its next guess."""
    swap, guess = found.swap, found.guess
    effects = [it for it in after_failure if not (isinstance(it, Op) and it.opcode.pure)]
    if guess.opcode is oc.PART:
        return not effects and _reads_target(guess, swap)
    if guess.opcode is not oc.GET or guess.variable.owner is not loop or len(effects) != 1:
        return False
    (step,) = effects
    if not (isinstance(step, Op) and step.opcode is oc.SET):
        return False
    return step.variable is guess.variable and _bare(step.args[0]) is swap


def _reads_elsewhere(op: Op, swap: Op) -> bool:
    """Whether it is a read whose value no failed pass would change."""
    if op.opcode is not oc.LOAD or op.access.volatile:
        return False
    regions = op.known_region, swap.known_region
    return None not in regions and regions[0] is not regions[1]


def _reads_target(part: Op, swap: Op) -> bool:
    load = part.args[0]
    return load.opcode is oc.LOAD and load.access.width == 1 and load.args == swap.args[:2]


def _forget_first_guess(phi: Op, swap: Op, function: Function) -> None:
    """A volatile read that gave nothing else would stay, and cost about as much as the addition."""
    ops = operations(function.body)
    uses = Counter(arg for op in ops for arg in op.args)
    for op in ops:
        if op.opcode is oc.SET and op.variable is phi.variable:
            first = _bare(op.args[0])
            is_unused = uses[first] == uses[op.args[0]] == 1
            if first.opcode is oc.PART and is_unused and _reads_target(first, swap):
                first.args[0].attribute = first.args[0].access._replace(volatile=False)
