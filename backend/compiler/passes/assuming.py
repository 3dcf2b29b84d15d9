"""Takes for granted that an item with several elements has them all inside the array.

In `for (j = 0; j < 4; j++) if (4 * i + j < n) out[4 * i + j] = ...`, each test keeps an access
from its neighbours. Made before anything else, the tests can replay the few gangs at the edges.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ..analysis.addresses import computed_early, is_item_id, linear_form, step_of_items
from ..ir import I1, I32, I64, VOID, Function, Op, Statement, constant, operations
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant

_MOST_LOW_EDGE = 16
"""An index is mostly above a constant up to this, and below any other bound."""
_MOST_STEP = 16
"""Elements of one item. More could not be merged into one access."""


class _Test(NamedTuple):
    """A comparison, minimum or maximum of an item's index and a bound that all items share."""

    op: Op
    place: int
    """That of the index among the operands."""

    @property
    def is_below(self) -> bool:
        """Whether the index mostly is."""
        if self.op.opcode in oc.EXTREMES:
            return self.op.opcode in (oc.SMIN, oc.UMIN)
        bound = signed_constant(self.op.args[1 - self.place])
        return bound is None or bound > _MOST_LOW_EDGE


def has_edge_tests(function: Function) -> bool:
    return bool(_edge_tests(function))


def assume_inside(function: Function) -> None:
    """`expand` then folds the tests away."""
    leaves = sum(isinstance(each, Op) and each.opcode.leaf for each in function.body)
    early: list[Statement] = []
    outcomes: dict[Op, Op] = {}
    for test in _edge_tests(function):
        if copies := computed_early(test.op, lambda op: not op.opcode.leaf):
            outcomes[test.op], assumed = _outcome(test, copies[-2])
            early += *copies, assumed, Op(oc.ASSUME, VOID, (assumed,))
    for op, outcome in outcomes.items():
        op.opcode, op.args = oc.BITCAST, (outcome,)
    function.body[leaves:leaves] = early


def _outcome(test: _Test, copy: Op) -> tuple[Op, Op]:
    """What stands in for the test, and what must then hold. `copy` is the test, made early."""
    if test.op.opcode in oc.EXTREMES:
        index, bound = copy.args[test.place], copy.args[1 - test.place]
        order = oc.SLE if copy.opcode.signed else oc.ULE
        holds = Op(order, I1, (index, bound) if test.is_below else (bound, index))
        return test.op.args[test.place], holds
    is_true = test.is_below == (test.place == 0)
    return constant(I1, is_true), Op(oc.XOR, I1, (copy, constant(I1, not is_true)))


def _edge_tests(function: Function) -> list[_Test]:
    """Those of neighbouring elements against one bound."""
    shared: set[Op] = set()
    groups: defaultdict[Hashable, list[_Test]] = defaultdict(list)
    for op in operations(function.body):
        is_known = [arg in shared or arg.opcode is oc.CONST for arg in op.args]
        if op.opcode.pure and not is_item_id(op) and all(is_known):
            shared.add(op)
        elif op.opcode in (*oc.ORDERS, *oc.EXTREMES) and any(is_known):
            place = is_known.index(False)
            index = op.args[place]
            if index.type in (I32, I64) and 1 < step_of_items(index, ["global_id"]) <= _MOST_STEP:
                terms = frozenset(linear_form(index)[0].items())
                groups[terms, op.args[1 - place]].append(_Test(op, place))
    return [test for group in groups.values() if len(group) > 1 for test in group]
