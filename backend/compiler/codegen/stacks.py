"""Chooses a *stack*: a gang with one item in each row, for a kernel written in long vectors.

Each item keeps its `float16` in a register as it would alone. But while one sum waits for its
last step the others go on, and what several rows read is loaded once.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.addresses import is_long_vector, is_private
from ..analysis.gang import DIVERGENT, Gang
from ..analysis.loops import is_phi_of
from ..analysis.shapes import Shapes
from ..analysis.versions import Triple, Version
from ..ir import BITS, Function, Loop, Op, constructs, operations
from ..ir import opcodes as oc
from .text import Module

_MOST_ROWS = 8
"""Enough for two multiply-adds a cycle that take four cycles each."""
_REGISTER_SHARE = 0.6
_SUPPORTED = frozenset((oc.LOAD, oc.STORE, oc.SET, oc.ASSUME))
"""Of the operations that have an effect."""


def suits_stack(version: Version, module: Module) -> bool:
    """A stack has no masks, so its items must all go one way, or else be replayed."""
    for op in operations(version.function.body):
        if op.opcode.calls or op.opcode.collective:
            return False
        if op.opcode.effect and op.opcode not in _SUPPORTED:
            return False
        if op.opcode.accesses and (not op.known_region or is_private(op) or op.access.volatile):
            return False
    return DIVERGENT not in version.shapes(module.settings, tuned=True).levels.values()


def choose_stack(
    function: Function, local_size: Triple | None, most_rows: Sequence[int], module: Module
) -> tuple[Gang, bool] | None:
    """With whether its rows share a long vector. `most_rows` has a limit for each dimension."""
    loops = [each for each in constructs(function.body) if isinstance(each, Loop)]
    loads = {op for loop in loops for op in operations(loop.body) if op.opcode is oc.LOAD}
    if not loops or not any(map(is_long_vector, operations(function.body))):
        return None
    found: list[tuple[list[Op], Gang]] = []
    for axis in range(3):
        others = [each for each in range(3) if each != axis]
        # The items of a tile take turns along a dimension that it has.
        others.sort(key=lambda each: most_rows[each] == 1)
        axes = others[0], axis, others[1]
        version = Version(function, Gang(1, rows=2, axes=axes), local_size)
        version = Version(function, version.gang, local_size, fallback=version)
        if most_rows[axis] > 1 and suits_stack(version, module):
            shapes = version.shapes(module.settings, tuned=True)
            rows = min(most_rows[axis], _rows_in_registers(loops, shapes, module))
            if rows > 1:
                shared = [load for load in loads if not shapes[load].by_row]
                found.append((shared, Gang(1, rows=rows, axes=axes)))
    if not found:
        return None
    shared, gang = max(found, key=lambda each: sum(load.access.size for load in each[0]))
    return gang, any(map(is_long_vector, shared))


def _rows_in_registers(loops: list[Loop], shapes: Shapes, module: Module) -> int:
    def carried_bits(loop: Loop) -> int:
        phis = (op for op in loop.body if isinstance(op, Op) and is_phi_of(op, loop))
        return sum(BITS[phi.type] for phi in phis if shapes[phi].by_row)

    target = module.target
    registers = max(1, max(map(carried_bits, loops)) // (32 * target.lanes))
    rows = min(_MOST_ROWS, int(_REGISTER_SHARE * target.registers) // registers)
    return 1 << max(rows, 1).bit_length() - 1
