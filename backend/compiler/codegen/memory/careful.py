"""The routine that rare paths call: out of line, and right for any offsets.

Every access has such a call, and they would take a third of LLVM's time. So the caller passes what
it has at hand, in registers, and the routine does the arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ....optimisations import Optimisation
from ...ir import I32, I64, Access
from ..frame import BOUNDS_PARAMETERS, Bounds, receive_bounds
from ..operands import vector_type
from ..text import Code
from .lanewise import check_lanes, checked_load, transfer
from .nearby import Neighbourhood, suits_nearby
from .strays import MOST_BYTES_IN_A_WORD, Blame, Places


class Offsets(NamedTuple):
    """`start + scale * indices`, where the indices are signed."""

    start: str
    scale: int
    type: str
    indices: str


class _Routine(NamedTuple):
    """All that its code depends on."""

    access: Access
    lanes: int
    index_type: str
    writes: bool
    reports_writes: bool
    tries_nearby: bool

    @property
    def vector(self) -> str:
        return vector_type(self.access.type, self.lanes)

    @property
    def result(self) -> str:
        return "void" if self.writes else f"[{self.access.width} x {self.vector}]"

    @property
    def stored_type(self) -> str:
        return I32 if self.access.size <= MOST_BYTES_IN_A_WORD else "i128"


def careful_transfer(
    code: Code,
    lanes: int,
    bounds: Bounds,
    mask: str | None,
    tuned: bool,
    access: Access,
    offsets: Offsets,
    facts: int | None,
    stored: Sequence[str] | None,
) -> list[str]:
    """For the gangs that a fast path turns down."""
    nearby = tuned and suits_nearby(access, lanes, code.target, bool(stored))
    nearby &= code.allows(Optimisation.NEARBY)
    routine = _Routine(access, lanes, offsets.type, bool(stored), facts is not None, nearby)
    key = "careful", access.type, access.width, nearby and access.space, *routine[1:]
    stem = "store" if stored else "load"
    name = code.module.recurring(key, stem, lambda name: _define(Code(code.module), routine, name))
    operands = [
        f"ptr %frame, i64 {facts or 0}, ptr {bounds.by_reference(code)}",
        f"i64 {bounds.number_with(code, offsets.scale)}, i64 {offsets.start}",
        f"{vector_type(offsets.type, lanes)} {offsets.indices}",
        code.masks.passed(mask, lanes),
    ]
    if stored:
        operands += [f"{routine.vector} {value}" for value in stored]
        code.do(f"call fastcc void {name}({', '.join(operands)})")
        return []
    operands.append(f"{routine.stored_type} {access.stored & (1 << access.size) - 1}")
    packed = code.value(f"call fastcc {routine.result} {name}({', '.join(operands)})")
    return [code.value(f"extractvalue {routine.result} {packed}, {n}") for n in range(access.width)]


def _define(code: Code, routine: _Routine, name: str) -> str:
    access, lanes, vector = routine.access, routine.lanes, routine.vector
    values = [f"%value{index}" for index in range(access.width * routine.writes)]
    bounds, scale = receive_bounds(code)
    mask_parameter, active = code.masks.received("%lanes", lanes)
    offsets = _offsets(code, routine, scale)
    if routine.tries_nearby:
        near, far = Neighbourhood(code, access, lanes), code.new_label()
        near.locate(bounds.base, bounds.size, offsets, far)
        if routine.writes:
            near.store(values, active, far)
        code.leave_with(vector, [] if routine.writes else near.load(active))
        code.start(far)
    words = vector_type(I64, lanes)
    pointers = code.value(f"getelementptr i8, ptr {bounds.base}, {words} {offsets}")
    regions, sizes = code.splat(I32, bounds.number, lanes), code.splat(I64, bounds.size, lanes)
    at = Places(regions, pointers, offsets, sizes)
    if routine.writes:
        facts = "%facts" if routine.reports_writes else None
        valid = check_lanes(code, access, lanes, at, active, facts)
        loaded = transfer(code, access, lanes, pointers, valid, values)
    else:
        is_narrow = routine.stored_type == I32
        stored = code.value("zext i32 %stored to i128") if is_narrow else "%stored"
        loaded = checked_load(code, access, lanes, at, active, Blame("%facts", stored))
    code.leave_with(vector, loaded)
    parameters = [
        f"ptr %frame, i64 %facts, {BOUNDS_PARAMETERS}, i64 %start",
        f"{vector_type(routine.index_type, lanes)} %indices",
        mask_parameter,
        *([f"{vector} {value}" for value in values] or [f"{routine.stored_type} %stored"]),
    ]
    return code.finish(f"internal fastcc {routine.result} {name}({', '.join(parameters)}) noinline")


def _offsets(code: Code, routine: _Routine, scale: str) -> str:
    lanes, indices = routine.lanes, "%indices"
    ints, words = vector_type(I32, lanes), vector_type(I64, lanes)
    if routine.index_type == I32:
        indices = code.value(f"sext {ints} {indices} to {words}")
    scales = code.value(f"sext {ints} {code.splat(I32, scale, lanes)} to {words}")
    scaled = code.value(f"mul {words} {indices}, {scales}")
    return code.value(f"add {words} {scaled}, {code.splat(I64, '%start', lanes)}")
