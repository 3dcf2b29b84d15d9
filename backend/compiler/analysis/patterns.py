"""Finds offsets that follow the same uneven pattern in every gang, as `2 * id - id % 4` does.

It works the offset out: for every gang of the group if the local id is all that it depends on, and
otherwise for a few, which makes the pattern a guess.
"""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..ir import BITS, FLOATS, I64, Op
from ..ir import opcodes as oc
from ..ir.arithmetic import evaluate, signed
from .shapes import Shapes

_MOST_OPERATIONS = 24
_MOST_TRIED_ITEMS = 1024
_SAMPLE_GANGS = 0, 1, 6, 11, 20, 45
"""Numbers along the row, which between them set and clear each of the low bits."""

_Rows = dict[tuple[Op, int], list[int]]
"""By an operation and a gang's number, its value for each item of a row."""
_rows: WeakKeyDictionary[Shapes, _Rows] = WeakKeyDictionary()


class Pattern(NamedTuple):
    distances: tuple[int, ...]
    """In bytes, of each lane from the first."""
    starts: tuple[int, ...]
    """The first lane's offset in each gang that was tried."""
    is_sure: bool
    """Whether those are all the gangs."""


def find_patterns(offset: Op, shapes: Shapes) -> list[Pattern]:
    """One for each column of the gang, or none."""
    steps: dict[Op, None] = {}
    if shapes[offset].stride is not None or not _trace(offset, shapes, steps, _MOST_OPERATIONS):
        return []
    lanes, every_gang = shapes.gang.lanes, _every_gang(steps, shapes)
    columns = range(0, shapes.gang.width, lanes)
    found: dict[int, set[tuple[int, ...]]] = {column: set() for column in columns}
    rows = []
    for gang in every_gang or _SAMPLE_GANGS:
        rows.append(row := _offsets(steps, shapes, gang))
        for column, seen in found.items():
            seen.add(tuple(each - row[column] for each in row[column : column + lanes]))
            if len(seen) > 1 or not row:
                return []
    return [
        Pattern(seen.pop(), tuple(row[column] for row in rows), bool(every_gang))
        for column, seen in found.items()
    ]


def _trace(op: Op, shapes: Shapes, steps: dict[Op, None], room: int) -> bool:
    """`steps` gains what leads to it, in order. False unless all starts from even steps."""
    if op in steps:
        return True
    if not room or len(steps) > _MOST_OPERATIONS or op.type in FLOATS:
        return False
    if _is_source(op, shapes):
        is_suited = shapes[op].stride is not None
    else:
        is_suited = all(_trace(arg, shapes, steps, room - 1) for arg in op.args)
        if op.opcode.divides:  # others than powers of two repeat out of step with the gangs
            is_suited &= op.args[1].opcode is oc.CONST and op.args[1].number.bit_count() == 1
    steps[op] = None
    return is_suited


def _is_source(op: Op, shapes: Shapes) -> bool:
    return not (op.opcode.pure and op.args) or shapes[op].same_along_row


def _every_gang(steps: dict[Op, None], shapes: Shapes) -> range | None:
    sources = [op for op in steps if _is_source(op, shapes) and op.opcode is not oc.CONST]
    own_id = "local_id", shapes.gang.axes[0]
    if not sources or any(op.opcode is not oc.WORK_ITEM or op.query != own_id for op in sources):
        return None
    last = shapes.ranges[sources[0]][1]
    return range(last // shapes.gang.width + 1) if last < _MOST_TRIED_ITEMS else None


def _arbitrary(seed: int) -> int:
    """Stands in for a number that only the launch knows, on which no pattern may depend."""
    return pow(37, seed, 1009)


def _offsets(steps: dict[Op, None], shapes: Shapes, gang: int) -> list[int]:
    """Of that gang's row, or none if they cannot be worked out."""
    width, rows = shapes.gang.width, _rows.setdefault(shapes, {})
    for op in steps:
        if (op, gang) in rows:
            continue
        if op.opcode is oc.CONST:
            row = [op.number] * width
        elif _is_source(op, shapes):
            stride, bits = shapes[op].stride or 0, (1 << BITS[op.type]) - 1
            first = gang * width * stride if stride else _arbitrary(len(rows))
            row = [first + item * stride & bits for item in range(width)]
        else:
            operands = zip(*(rows[arg, gang] for arg in op.args), strict=True)
            row = [evaluate(op.opcode, op.type, op.args[0].type, each) for each in operands]
            if None in row:
                return []
        rows[op, gang] = row
    return [signed(each, I64) for each in rows[op, gang]]
