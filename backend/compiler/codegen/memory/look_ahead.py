"""Asks for `table[indices[j]]` some passes early, in code that runs one item at a time.

A short ragged loop ends in a branch that the processor cannot foresee, so it cannot start the next
row's scattered reads by itself. The indices of the next rows mostly follow those of this one.
"""

from __future__ import annotations

from ....optimisations import Optimisation
from ...analysis.addresses import linear_form
from ...ir import I32, Loop, Op
from ...ir import opcodes as oc
from ..frame import FRAME_SPARE, Frame
from ..values import Values

_DISTANCE = 24
"""Indices: far enough for a read from memory to arrive, at a few cycles a pass."""


def look_ahead(values: Values, frame: Frame, access: Op, *, writes: bool = False) -> None:
    looks_ahead = frame.looks_ahead and values.gang.size == 1
    if not (looks_ahead and values.code.allows(Optimisation.LOOK_AHEAD)):
        return
    terms, _ = linear_form(access.args[1])
    table = access.known_region
    if len(terms) != 1 or table is None or table.space != "global":
        return
    ((index, scale),) = terms.items()
    if (
        index.opcode is not oc.PART
        or index.type != I32
        or (source := index.args[0]).opcode is not oc.LOAD
    ):
        return
    indices, steps = source.known_region, linear_form(source.args[1])[0]
    if indices is None or indices.space != "global":
        return
    if not any(term.opcode is oc.GET and isinstance(term.variable.owner, Loop) for term in steps):
        return
    code, bounds = values.code, frame.bounds(indices)
    is_tiny = code.hoisted(f"icmp ult i64 {bounds.size}, 4")  # it may end where its page does
    spare = code.hoisted(f"getelementptr i8, ptr %frame, i64 {FRAME_SPARE}")
    base = code.hoisted(f"select i1 {is_tiny}, ptr {spare}, ptr {bounds.base}")
    last = code.hoisted(f"call i64 @llvm.usub.sat(i64 {bounds.size}, i64 4)")
    ahead = code.value(f"add i64 {values.scalar(source.args[1])}, {_DISTANCE * source.access.size}")
    ahead = code.value(f"call i64 @llvm.umin(i64 {ahead}, i64 {last})")
    later = code.value(f"load i32, ptr {code.at(base, ahead)}, align 1")
    address = code.value(
        f"getelementptr [{abs(scale)} x i8], ptr {frame.bounds(table).base}, i32 {later}"
    )
    code.prefetch(address, writes=writes)
