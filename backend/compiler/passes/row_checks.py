"""Finds the accesses whose bounds can be checked once for a whole row of items.

It serves code that runs one item at a time, where those checks are a good part of a short kernel.
"""

from __future__ import annotations

from typing import NamedTuple

from ..analysis.addresses import is_argument, linear_form
from ..analysis.versions import RowCheck
from ..ir import BITS, I64, Function, Loop, Op, Statement, bodies
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant

_MOST_CHECKS = 12
_MOST_OPERATIONS = 24
"""In one offset. Each is worked out twice more for a row."""
_MOST_STEP = 1 << 20
"""Over a row's length, neither a step nor what an int loses by wrapping can then overflow."""


class _Step(NamedTuple):
    """What a value gains from one item to the next, unless an int in it wraps around."""

    size: int
    widened: int = 0
    """The factor of the one stepping int that was widened to make it, if there is one."""


def take_row_checks(function: Function, axis: int) -> tuple[RowCheck, ...]:
    """Marks those accesses as proved. Each row along that dimension must pass the checks first."""
    checks: list[RowCheck] = []
    for access in _accesses_outside_loops(function.body):
        offset, region = access.args[1], access.known_region
        # One that looks back, as `ends[i - 1]` does, would fail in the first row.
        if not (region and is_argument(region)) or linear_form(offset)[1] < 0:
            continue
        steps: dict[Op, _Step] = {}
        step = _step_of(offset, axis, steps, _MOST_OPERATIONS)
        if step and step.size >= 0:
            access.attribute = access.access._replace(proved=True)
            checks.append(RowCheck(access, tuple(steps), step.size))
            if len(checks) == _MOST_CHECKS:
                break
    return tuple(checks)


def _accesses_outside_loops(body: list[Statement]) -> list[Op]:
    found = []
    for each in body:
        if isinstance(each, Op) and each.opcode in (oc.LOAD, oc.STORE):
            found.append(each)
        elif not isinstance(each, Loop):
            found += [op for inner in bodies(each) for op in _accesses_outside_loops(inner)]
    return found


def _step_of(op: Op, axis: int, known: dict[Op, _Step], room: int) -> _Step | None:
    """`known` gains the operations that lead to it, in an order in which they can run."""
    if op.opcode is oc.CONST:
        return _Step(0)
    if op in known:
        return known[op]
    if not op.opcode.pure or len(known) >= _MOST_OPERATIONS or not room:
        return None
    args = []
    for arg in op.args:
        if not (step := _step_of(arg, axis, known, room - 1)):
            return None
        args.append(step)
    step = _combined(op, axis, args)
    if not step or max(map(abs, step)) >= _MOST_STEP:
        return None
    known[op] = step
    return step


def _combined(op: Op, axis: int, args: list[_Step]) -> _Step | None:
    name = op.opcode
    if name is oc.WORK_ITEM:
        return _Step(int(op.query in (("global_id", axis), ("local_id", axis))))
    if not any(each.size or each.widened for each in args):
        return _Step(0)
    # Two ints could wrap around in opposite directions, and the ends would not show it.
    if name in (oc.ADD, oc.SUB) and not (args[0].widened and args[1].widened):
        sign = 1 if name is oc.ADD else -1
        return _Step(args[0].size + sign * args[1].size, args[0].widened + sign * args[1].widened)
    if name is oc.MUL and (factor := signed_constant(op.args[1])) is not None:
        return _Step(args[0].size * factor, args[0].widened * factor)
    if name is oc.TRUNC and BITS[op.type] == 32:
        return args[0]
    if name in oc.WIDENING and op.type == I64 and not args[0].widened:
        return _Step(args[0].size, 1)
    return None
