"""Skips the passes of a loop that only counts bits, as `while (v) { v &= v - 1; count++; }` does.

The loop stays, and starts at or just before its last pass.
"""

from __future__ import annotations

from functools import partial

from ..analysis.loops import is_phi_of, last_sets, only_leaves, phi_step
from ..ir import BITS, I32, I64, VOID, Function, If, Loop, Op, Statement, all_bodies, constant
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import emit


def skip_bit_loops(function: Function) -> bool:
    """Returns whether there were any; `expand` then restores SSA form."""
    bodies = [it for it in all_bodies(function.body) if it and isinstance(it[-1], Loop)]
    return sum(map(_skip, bodies)) > 0


def _skip(around: list[Statement]) -> bool:
    loop = around[-1]
    assert isinstance(loop, Loop)
    others = [each for each in loop.body if not _only_computes(each)]
    if len(others) != 1 or not isinstance(test := others[0], If) or not only_leaves(test):
        return False
    starts, updates = last_sets(around), last_sets(loop.body)
    phis = [op for op in loop.body if isinstance(op, Op) and is_phi_of(op, loop)]
    counters = {op: step for op in phis if (step := phi_step(op, updates))}
    rest = [op for op in phis if op not in counters and op.variable in updates]
    if len(rest) != 1 or (bits := rest[0]).type not in (I32, I64):
        return False
    steps: list[Statement] = []
    found = _skipped(bits, updates[bits.variable], test.condition, starts[bits.variable], steps)
    if not found:
        return False
    make, (passes, left) = partial(emit, steps), found
    make(oc.SET, VOID, left, attribute=bits.variable)
    for counter, step in counters.items():
        type = counter.type
        conversion = oc.ZEXT if BITS[type] > BITS[bits.type] else oc.TRUNC
        count = passes if type == bits.type else make(conversion, type, passes)
        gained = make(oc.MUL, type, count, constant(type, step))
        start = make(oc.ADD, type, starts[counter.variable], gained)
        make(oc.SET, VOID, start, attribute=counter.variable)
    around[-1:-1] = steps
    return True


def _only_computes(each: Statement) -> bool:
    return isinstance(each, Op) and (each.opcode.pure or each.opcode in (oc.GET, oc.SET))


def _is(op: Op, opcodes: tuple[oc.Opcode, ...], value: Op, *numbers: int) -> bool:
    """Whether it is such an operation on that value and one of those constants."""
    return op.opcode in opcodes and op.args[0] is value and signed_constant(op.args[1]) in numbers


def _skipped(
    bits: Op, update: Op, exit: Op, start: Op, steps: list[Statement]
) -> tuple[Op, Op] | None:
    """A number of passes that are sure not to leave, and what remains of the bits after them."""
    make, type = partial(emit, steps), bits.type
    if update.opcode is oc.AND and bits in update.args:
        clears_lowest = any(_is(arg, (oc.ADD,), bits, -1) for arg in update.args)
        if clears_lowest and _is(exit, (oc.EQ, oc.ULE), bits, 0):
            return make(oc.CTPOP, type, start), constant(type, 0)
    if not _is(update, (oc.LSHR, oc.ASHR), bits, 1):
        return None
    ends_at_one = _is(exit, (oc.EQ, oc.ULE, oc.SLE), bits, 0, 1)
    if not (ends_at_one or _is(exit, (oc.EQ, oc.ULE, oc.SLE), update, 0)):
        return None
    is_signed = update.opcode is oc.ASHR or exit.opcode is oc.SLE
    positive = make(oc.SMAX if is_signed else oc.UMAX, type, start, constant(type, 1))
    passes = make(oc.SUB, type, constant(type, BITS[type] - 1), make(oc.CTLZ, type, positive))
    return passes, make(oc.LSHR, type, start, passes)
