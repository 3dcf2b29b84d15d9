"""Makes the checks that `passes.row_checks` has taken out of a row's items."""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.versions import RowCheck
from ..ir import I64
from ..ir import opcodes as oc
from .control import Body


def count_passing(body: Body, checks: Sequence[RowCheck], axis: int, length: str) -> str:
    """How many of the row's items, from the first on, are sure to pass them all."""
    code, count, tests = body.code, length, []
    firsts = _offsets(body, checks, axis, "0")
    for (access, _, step), first in zip(checks, firsts, strict=True):
        size = body.frame.bounds(access.args[0].region, access.opcode is oc.STORE).size
        room = code.value(f"call i64 @llvm.usub.sat(i64 {size}, i64 {access.access.size - 1})")
        tests.append(code.value(f"icmp ult i64 {first}, {room}"))
        if step:
            left = code.value(f"add i64 {code.value(f'sub i64 {room}, {first}')}, {step - 1}")
            fitting = code.value(f"udiv i64 {left}, {step}")
            count = code.value(f"call i64 @llvm.umin(i64 {count}, i64 {fitting})")
    last = code.value(f"call i64 @llvm.usub.sat(i64 {count}, i64 1)")
    for check, first, found in zip(checks, firsts, _offsets(body, checks, axis, last), strict=True):
        expected = code.value(f"add i64 {first}, {code.value(f'mul i64 {last}, {check.step}')}")
        tests.append(code.value(f"icmp eq i64 {found}, {expected}"))  # or an int has wrapped around
    return code.select(I64, 1, code.all_of(tests), count, "0")


def _offsets(body: Body, checks: Sequence[RowCheck], axis: int, item: str) -> list[str]:
    body.frame.local_ids[axis] = item
    body.sequence(list(dict.fromkeys(op for check in checks for op in check.operations)))
    return [body.values.scalar(check.access.args[1]) for check in checks]
