"""Picks the cheapest way that an access's address allows."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from ....optimisations import Optimisation
from ...analysis.addresses import is_private
from ...analysis.gang import DIVERGENT
from ...analysis.shapes import Shapes
from ...ir import Op
from ...ir import opcodes as oc
from ..text import Module
from .windows import MAX_SPACING, SpacedWindow, Window


class Kind(Enum):
    UNIFORM = auto()
    MOSTLY_UNIFORM = auto()
    CONTIGUOUS = auto()
    SCATTERED = auto()
    SEPARATE = auto()


class Choice(NamedTuple):
    kind: Kind
    window: Window | None = None
    """Of a contiguous access."""


def has_common_base(access: Op, shapes: Shapes) -> bool:
    """Whether all the gang's items address the same object."""
    if is_private(access):
        return access.known_region is not None and shapes.gang.lanes == 1
    return shapes[access.args[0]].level != DIVERGENT


def window_of(access: Op, shapes: Shapes, module: Module) -> Window | None:
    stride = shapes[access.args[1]].stride
    if not stride or not module.settings.allows(Optimisation.CONTIGUOUS):
        return None
    return Window.fit(
        access.access, stride, shapes.gang.lanes, module, access.opcode is not oc.LOAD
    )


def choose(
    access: Op, shapes: Shapes, module: Module, *, may_move_all: bool, tuned: bool
) -> Choice:
    """`may_move_all` says that idle lanes can take part, and that this is seldom a waste."""
    shape = shapes[access.args[1]]
    if not has_common_base(access, shapes):
        return Choice(Kind.SEPARATE)
    if shape.same_along_row:
        return Choice(Kind.UNIFORM)
    if window := window_of(access, shapes, module):
        return Choice(Kind.CONTIGUOUS, window)
    # AVX-512's gather is quicker to compile than a load for each lane, but slower to run.
    if shape.stride and may_move_all and (tuned or not module.target.has_mask_registers):
        step, rest = divmod(shape.stride, access.access.scalar_size)
        if (
            not rest
            and abs(step) < MAX_SPACING
            and module.settings.allows(Optimisation.LANE_BY_LANE)
        ):
            return Choice(Kind.CONTIGUOUS, SpacedWindow(access.access, shapes.gang.lanes, step))
    is_guessed = shape.stride == 0 and access.opcode is oc.LOAD
    return Choice(Kind.MOSTLY_UNIFORM if is_guessed else Kind.SCATTERED)
