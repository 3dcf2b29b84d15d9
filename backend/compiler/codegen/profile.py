"""A rough count of what a kernel does, from which gangs are chosen and the report is written."""

from __future__ import annotations

from collections import Counter

from ...quick_dataclasses import dataclass, field
from ..analysis.addresses import is_long_vector, is_packed_vector, is_private
from ..analysis.calls import reachable
from ..analysis.gang import DIVERGENT
from ..analysis.shapes import Shapes
from ..analysis.versions import Version
from ..ir import BITS, F64, FLOATS, VOID, If, Loop, Op, Opcode, Statement, bodies, operations
from ..ir import opcodes as oc
from .memory.atomic import COMBINED
from .memory.choice import window_of
from .memory.patterned import find_covers
from .memory.tables import find_byte_table
from .memory.word_tables import find_word_table
from .quads.choosing import choose_packing
from .text import Module

_UNCOUNTED_PASSES = 24
"""Taken for a loop whose length is unknown: enough to outweigh the code around it."""
_MAX_WEIGHT = 1e9
"""Keeps the weights of deeply nested loops finite."""
_UNSEEN_CYCLES = 60
"""A shorter chain of results overlaps with the next one by itself."""
_DIVISION_CYCLES, _PRODUCT_CYCLES = 12, 4
_QUICK_ON_FLOATS = frozenset((oc.FMIN, oc.FMAX, oc.FABS, oc.FNEG, oc.SELECT, oc.BITCAST))
_SCALAR_COST = 0.1
"""Of an operation done once for a row, beside one done on vectors."""
_PATTERN_SIZE = 8
"""What the tests and shuffles of a patterned access add to the code, in operations."""


@dataclass
class Profile:
    """Rough counts of what a kernel does in one gang of one part, with loops weighted."""

    work: float = 0
    scattered: float = 0
    """Scalars gathered or scattered, and atomics done lane by lane."""
    shared_by_rows: float = 0
    """Vector operations that several rows could share."""
    shared_apart: float = 0
    """Scalars in those loads among them whose lanes lie apart, as along a transposed matrix."""
    shared_doubles: float = 0
    """Those of them that have 64 bits."""
    divergent_loops: float = 0
    wide: float = 0
    """Scalars in accesses that fill a vector register by themselves."""
    long_vectors: float = 0
    """Scalars in those that `is_long_vector` picks, unless the whole gang shares them."""
    scattered_packed: float = 0
    """Bytes in those that `is_packed_vector` picks, unless one item's adjoins the next's."""
    joined: float = 0
    """Runs of types such as `uchar4` that are read as words."""
    narrow: float = 0
    """Accesses of bytes or shorts that move whole vectors."""
    others: float = 0
    """All other accesses, but for those that a row shares."""
    waiting: float = 0
    """Cycles along chains of results that are too long for the processor to see past."""
    packed: float = 0
    """Operations on packed quads, each of which is several independent instructions."""
    scatters_extremes: bool = False
    """Whether it has an atomic minimum or maximum in a buffer, at each item's own address."""
    shuffles_tables: bool = False
    has_only_runs: bool = True
    """Whether every access moves whole vectors, or one value for a row."""
    doubts: frozenset[Opcode] = frozenset()
    """The operations in indices whose steps rest on a number that only the launch knows."""
    live: int = 2
    """Vectors that the busiest loop keeps from one pass to the next."""
    live_doubles: int = 0
    """Those of them that are halves of 64-bit values."""
    held_doubles: int = 0
    """The most vectors of 64-bit values that one list of statements keeps at once."""
    size: int = 0
    notes: dict[Statement, str] = field(default_factory=dict)


def _is_global_extreme(access: Op) -> bool:
    return access.access.operation.endswith(("min", "max")) and access.access.space != "local"


def _longest_chain(body: list[Statement], shapes: Shapes) -> int:
    """In cycles, among the statements' own vector arithmetic."""
    ready: dict[Op, int] = {}
    for op in body:
        if isinstance(op, Op) and op.opcode.pure and op.args and shapes[op].stride is None:
            is_slow = op.opcode is oc.MUL or (
                op.type in FLOATS and op.opcode not in _QUICK_ON_FLOATS
            )
            cycles = _DIVISION_CYCLES if op.opcode.costly else _PRODUCT_CYCLES if is_slow else 1
            ready[op] = cycles + max(ready.get(arg, 0) for arg in op.args)
    return max(ready.values(), default=0)


def _held_doubles(body: list[Statement], shapes: Shapes) -> int:
    held, most = set[Op](), 0
    for op in reversed(body):
        if isinstance(op, Op):
            held.discard(op)
            held.update(arg for arg in op.args if arg.type == F64 and shapes[arg].stride is None)
            most = max(most, len(held))
    return most


def profile(version: Version, module: Module, tuned: bool) -> Profile:
    shapes = version.shapes(module.settings, tuned)
    counted = shapes.ranges.loops
    result = Profile(size=sum(map(len, list(reachable(version.function).values())[:-1])))
    result.doubts = frozenset(op.opcode for op in shapes.doubtful)
    packed = choose_packing(version.function, shapes, module, tuned=True).places if tuned else {}
    loops: Counter[Loop] = Counter()
    pending: list[tuple[list[Statement], float, Loop | None]] = [(version.function.body, 1, None)]
    for body, weight, loop in pending:
        if tuned and (cycles := _longest_chain(body, shapes)) > _UNSEEN_CYCLES:
            result.waiting += weight * cycles
        if tuned:
            result.held_doubles = max(result.held_doubles, _held_doubles(body, shapes))
        for statement in body:
            if isinstance(statement, Loop):
                passes = counted[statement].passes if statement in counted else _UNCOUNTED_PASSES
                pending.append((statement.body, min(weight * passes, _MAX_WEIGHT), statement))
                if shapes.loses_items(statement):
                    result.divergent_loops += weight * passes
                    result.notes[statement] = "items leave this loop at different times"
            elif not isinstance(statement, Op):
                pending += [(inner, weight, loop) for inner in bodies(statement)]
                is_loop_test = loop is not None and shapes.exits.get(statement)
                if (
                    isinstance(statement, If)
                    and shapes.levels[statement] == DIVERGENT
                    and not is_loop_test
                ):
                    result.notes[statement] = "items may take different branches"
            elif statement.opcode not in (oc.GET, oc.SET, oc.PART):
                shape = shapes[statement]
                cost = statement.access.width if statement.opcode.accesses else 1
                result.size += cost
                result.packed += weight * (statement in packed)
                is_vector = shape.stride is None or statement.opcode.accesses
                result.work += weight * cost * (1 if is_vector else _SCALAR_COST)
                if loop is not None:
                    loops[loop] += int(weight)
                if statement.opcode.accesses:
                    result.wide += (
                        weight * cost * (statement.access.size >= 4 * module.target.lanes)
                    )
                    address = shapes[statement.args[1]]
                    contiguous = not is_private(statement) and window_of(statement, shapes, module)
                    uniform = address.stride == 0 and shapes[statement.args[0]].level != DIVERGENT
                    uniform &= statement.access.operation in ("", *COMBINED)
                    if is_long_vector(statement) and not (uniform or is_private(statement)):
                        result.long_vectors += weight * cost
                    is_adjacent = abs(address.stride or 0) == statement.access.size
                    if is_packed_vector(statement) and not (uniform or is_adjacent):
                        result.scattered_packed += weight * statement.access.size
                    is_narrow = bool(contiguous) and statement.access.scalar_size < 4
                    result.narrow += weight * is_narrow
                    result.joined += weight * bool(contiguous and statement.access.joined in (2, 4))
                    result.others += weight * (not (is_narrow or uniform))
                    result.has_only_runs &= bool(contiguous or uniform) and not is_private(
                        statement
                    )
                    looks_up = tuned and not (uniform or contiguous)
                    size = statement.known_region.size if statement.known_region else 0
                    if looks_up and find_covers(statement, shapes, module):
                        result.size += _PATTERN_SIZE
                    elif looks_up and find_word_table(statement, shapes, module, size):
                        pass
                    elif looks_up and find_byte_table(statement, shapes, module):
                        result.shuffles_tables = True
                    elif not uniform and (statement.opcode is oc.ATOMIC or not contiguous):
                        result.scattered += weight * (1 + cost // 4)
                        result.scatters_extremes |= _is_global_extreme(statement)
                        result.notes[statement] = _SCATTERED[statement.opcode]
                    if statement.opcode is oc.LOAD and address.stride != 0 and not address.by_row:
                        result.shared_by_rows += weight * cost
                        if abs(address.stride or 0) > statement.access.size:
                            result.shared_apart += weight * cost
                            result.shared_doubles += (
                                weight * cost * (statement.access.scalar_size == 8)
                            )
                elif shape.stride is None and not shape.by_row:
                    result.shared_by_rows += weight
    for loop, _ in loops.most_common(1):
        carried = {
            op
            for op in loop.body
            if isinstance(op, Op) and op.opcode is oc.GET and op.variable.owner is loop
        }
        inside = operations(loop.body)
        used = carried | ({arg for op in inside for arg in op.args} - set(inside))
        vectors = [op for op in used if shapes[op].stride is None and op.type != VOID]
        result.live = max(1, sum(1 + (BITS[op.type] == 64) for op in vectors))
        result.live_doubles = sum(2 for op in vectors if BITS[op.type] == 64)
    return result


_SCATTERED = {
    oc.LOAD: "gather: neighbouring items read addresses that are not neighbours",
    oc.STORE: "scatter: neighbouring items write addresses that are not neighbours",
    oc.ATOMIC: "atomic, one item at a time",
}
