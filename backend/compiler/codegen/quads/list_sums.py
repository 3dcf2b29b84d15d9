"""Has code that runs one item at a time add up a list's integers in a vector register.

In `least = min(least, table[indices[j]] + weights[j])` the arithmetic waits for scattered reads. On
AMD's processors it would fill the queue of the integer unit, and so hold up the next reads. Such a
value is a quad with one channel.
"""

from __future__ import annotations

from collections import Counter

from ...analysis.addresses import linear_form
from ...ir import I32, Function, Loop, Op, constructs, operations
from ...ir import opcodes as oc
from .choosing import Packing
from .finding import Quad

_COMBINING = frozenset((oc.ADD, oc.SUB, *oc.EXTREMES, *oc.MASKING))


def pack_list_sums(function: Function) -> Packing:
    packing, ops = Packing(), operations(function.body)
    # Leaving a loop with a sum is no reason to keep it in an ordinary register.
    uses = Counter(arg for op in ops if op.opcode is not oc.SET for arg in op.args)
    reads = Counter(op.variable for op in ops if op.opcode is oc.GET)
    for loop in constructs(function.body):
        if not isinstance(loop, Loop):
            continue
        own = [each for each in loop.body if isinstance(each, Op)]
        updates = {op.variable: op.args[0] for op in own if op.opcode is oc.SET}
        for read in own:
            is_phi = read.opcode is oc.GET and read.variable.owner is loop
            is_suited = is_phi and read.type == I32 and reads[read.variable] == 1
            update = updates.get(read.variable) if is_suited else None
            if update and not uses[update] and read in update.args and uses[read] == 1:
                terms = _combining(update, set(own), uses)
                if any(_is_scattered(arg) for op in terms for arg in op.args):
                    _add(packing, read, terms)
    return packing


def _combining(update: Op, own: set[Op], uses: Counter[Op]) -> list[Op]:
    """The simple operations that serve nothing but that update."""
    terms = [update] if update.opcode in _COMBINING and update in own else []
    for op in terms:  # the list grows
        terms += (it for it in op.args if it.opcode in _COMBINING and it in own and uses[it] == 1)
    return terms


def _is_scattered(value: Op) -> bool:
    if value.opcode is not oc.PART or (load := value.args[0]).opcode is not oc.LOAD:
        return False
    terms, _ = linear_form(load.args[1])
    return load.access.space == "global" and any(term.opcode is oc.PART for term in terms)


def _add(packing: Packing, read: Op, terms: list[Op]) -> None:
    for op in read, *terms:
        packing.places[op] = Quad(op, (op,), [((arg,), op) for arg in op.args]), 0
    packing.of_variable[read.variable] = packing.places[read]
