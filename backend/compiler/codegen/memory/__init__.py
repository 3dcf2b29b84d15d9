"""Loads, stores and atomics: `choice` picks one strategy for each, which checks its bounds."""

from __future__ import annotations

from ...analysis.gang import DIVERGENT
from ...ir import Op
from ...ir import opcodes as oc
from ..frame import Frame
from ..values import Values
from .atomic import emit_atomic
from .choice import Kind, choose
from .contiguous import Contiguous, may_overhang
from .look_ahead import look_ahead
from .own_arrays import OwnArray, suits_own_array
from .patterned import Patterned, find_covers
from .predicated import Predicated
from .scattered import Scattered
from .separate import Interleaved, Separate
from .strategy import Strategy
from .tables import Shuffled, find_byte_table
from .uniform import MostlyUniform, Uniform
from .word_tables import Permuted, find_word_table

__all__ = ["emit_access", "emit_atomic"]

_STRATEGIES: dict[Kind, type[Strategy]] = {
    Kind.UNIFORM: Uniform,
    Kind.MOSTLY_UNIFORM: MostlyUniform,
    Kind.SCATTERED: Scattered,
    Kind.SEPARATE: Separate,
}


def emit_access(values: Values, frame: Frame, op: Op) -> list[list[str]]:
    """For a load: the scalars of each row, or the vectors of each part."""
    if op.opcode is oc.LOAD:
        look_ahead(values, frame, op)
    if op.args[1].opcode is oc.WHEN:
        return Predicated(values, frame, op).emit()
    # First code has a mask everywhere, but mostly for the edge of the range alone.
    may_move_all = values.mask is None or (op.opcode is oc.LOAD and not frame.unit.tuned)
    may_move_all |= may_overhang(values, frame, op)
    kind, window = choose(
        op, values.shapes, values.code.module, may_move_all=may_move_all, tuned=frame.unit.tuned
    )
    if window is not None:
        return Contiguous(values, frame, op, window).emit()
    if op.known_region in frame.layout.interleaved and values.shapes[op.args[1]].level != DIVERGENT:
        return Interleaved(values, frame, op).emit()
    if suits_own_array(values, frame, op):
        return OwnArray(values, frame, op).emit()
    if kind is Kind.SCATTERED and frame.unit.tuned and op not in values.packing.of_access:
        shapes, module = values.shapes, values.code.module
        size = frame.unit.known_size(op.known_region) if op.known_region else 0
        if covers := find_covers(op, shapes, module):
            return Patterned(values, frame, op, covers).emit()
        if table := find_word_table(op, shapes, module, size):
            return Permuted(values, frame, op, table).emit()
        if table := find_byte_table(op, shapes, module):
            return Shuffled(values, frame, op, table).emit()
    return _STRATEGIES[kind](values, frame, op).emit()
