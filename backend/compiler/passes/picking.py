"""Makes one operation of a tree of selections on an index's bits, for code that runs one item.

`shuffle` is such a tree, because a selection shows the sanitizer, and the judge of stray reads,
which value was taken. Across a vector's channels, the picks then become one instruction.
"""

from __future__ import annotations

from ..ir import BITS, I1, Function, Op, operations
from ..ir import opcodes as oc

_TOP_BITS = 2, 4, 8, 16
"""Of an index into 4 to 32 values."""


def find_picks(function: Function) -> bool:
    """Returns whether there were any. The trees' inner selections are left for dead."""
    changed = False
    for op in reversed(operations(function.body)):
        tested = _tested_bit(op)
        if tested is None or tested[1] not in _TOP_BITS or op.type == I1 or op.type not in BITS:
            continue
        options = _options(op, *tested)
        if len(set(options)) > tested[1]:  # or it is hardly a tree
            op.opcode, op.args, changed = oc.PICK, (tested[0], *options), True
    return changed


def _tested_bit(op: Op) -> tuple[Op, int] | None:
    """The index and the mask, if it is `index & mask ? a : b`."""
    if op.opcode is not oc.SELECT or op.args[0].opcode is not oc.NE:
        return None
    masked, zero = op.args[0].args
    if zero.opcode is not oc.CONST or zero.number or masked.opcode is not oc.AND:
        return None
    index, mask = masked.args
    if index.opcode in oc.WIDENING and index.args[0].type != I1:
        index = index.args[0]
    return (index, mask.number) if mask.opcode is oc.CONST else None


def _options(value: Op, index: Op, bit: int) -> list[Op]:
    """For each number below twice that bit, what the value is if the index ends in it."""
    if not bit:
        return [value]
    high, low = value.args[1:] if _tested_bit(value) == (index, bit) else (value, value)
    return _options(low, index, bit // 2) + _options(high, index, bit // 2)
