"""Guesses at strides that hold for most gangs but not for all.

`clamp(x, 0, n)` steps as x does except at the edges, and `i / n` stands still except where a row of
the matrix ends. A guess makes an access contiguous, after a test of a gang's first and last item.

Until a work-item has had an effect its gang can be *replayed*: where a guess or a bounds check
fails, narrower code runs the gang again from the start. So in that stretch a guess is as good as a
fact, and comparisons such as `x < width` can be guessed to agree across the gang.
"""

from __future__ import annotations

from collections import defaultdict

from ..ir import BITS, Function, Loop, Op, Var, operations, walk
from ..ir import opcodes as oc
from ..ir.arithmetic import signed, signed_constant

_LONG_ROW = 8
"""In gangs."""


def low_bits(stride: int, width: int) -> int:
    """A mask of the bits in which a row's values differ from its first, carries aside."""
    return (1 << (abs(stride) * (width - 1)).bit_length()) - 1


def guess_stride(op: Op, position: int, stride: int, width: int) -> int | None:
    """For a binary `op` whose operand at `position` has `stride` while the other stands still."""
    name, other = op.opcode, op.args[1 - position]
    number = other.number if other.opcode is oc.CONST else None
    if name in oc.EXTREMES:
        return stride
    if name in oc.MASKING:
        low = low_bits(stride, width)
        if number is None:
            clears_low_bits = name is oc.AND and _is_negation(other)
            return 0 if clears_low_bits else stride
        if number & low == 0:
            return 0 if name is oc.AND else stride
        return stride if name is oc.AND and number & low == low else None
    shifts = name in (oc.LSHR, oc.ASHR)
    if position != 0 or not (shifts or name.divides):
        return None
    if number is not None:
        divisor = 1 << number if shifts else abs(signed(number, op.type))
        if shifts and stride % divisor == 0:
            return stride // divisor
        span = abs(stride) * width
        if divisor < (span if divisor % span == 0 else 2 * span):  # it would fail in most gangs
            return None
    return stride if name in (oc.UREM, oc.SREM) else 0


def is_doubtful(op: Op, position: int) -> bool:
    """Whether a mask, shift or divisor that is not a constant decides if the guess holds."""
    splits = op.opcode in (*oc.MASKING, oc.LSHR, oc.ASHR) or op.opcode.divides
    return splits and op.args[1 - position].opcode is not oc.CONST


def _is_negation(op: Op) -> bool:
    if op.opcode is oc.XOR:
        return bool(op.args[1].opcode is oc.CONST and op.args[1].number == (1 << BITS[op.type]) - 1)
    return op.opcode is oc.SUB and op.args[0].opcode is oc.CONST


def address_inputs(ops: list[Op]) -> set[Op]:
    """The values that offsets are computed from: only for those is a guess worth its test."""
    sets: defaultdict[Var, list[Op]] = defaultdict(list)
    pending = []
    for op in ops:
        if op.opcode is oc.SET:
            sets[op.variable].append(op.args[0])
        elif op.opcode.accesses:
            pending.append(op.args[1])
    found: set[Op] = set()
    while pending:
        op = pending.pop()
        if op not in found and op.opcode not in (oc.PART, oc.ATOMIC):
            found.add(op)
            pending += sets.pop(op.variable, ()) if op.opcode is oc.GET else op.args
    return found


def tested_coordinates(ops: list[Op], width: int) -> set[Op]:
    """Values such as `i % 1000` that are compared with an edge, which few gangs would straddle."""
    compared = (arg for op in ops if op.opcode.compares for arg in op.args)
    sources = (op.args[0] if op.opcode is oc.ADD else op for op in compared)
    divisions = (op for op in sources if op.opcode.divides)
    return {op for op in divisions if (signed_constant(op.args[1]) or 0) >= _LONG_ROW * width}


def loop_dependent(ops: list[Op]) -> set[Op]:
    found: set[Op] = set()
    for op in ops:
        if op.opcode in (oc.GET, oc.LOAD) or not found.isdisjoint(op.args):
            found.add(op)
    return found


def is_visible(op: Op) -> bool:
    is_private = op.opcode is oc.STORE and op.access.space == "private"
    return op.opcode.effect and not is_private and op.opcode is not oc.ASSUME


def replayable_operations(function: Function) -> set[Op]:
    """Those that no visible effect can come before."""
    found = set()
    for statement in walk(function.body):
        if isinstance(statement, Op):
            found.add(statement)
            if is_visible(statement):
                break
        elif isinstance(statement, Loop) and any(map(is_visible, operations(statement.body))):
            break
    return found
