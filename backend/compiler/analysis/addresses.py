"""What can be told of the regions that a function uses, and of the offsets into them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from ..ir import (
    BITS,
    I64,
    Function,
    Op,
    Opcode,
    Region,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed, signed_constant
from .calls import all_operations

_MAX_TERMS = 36
"""A sum is taken apart no further, so that a long one costs no quadratic time."""
_MAX_COPIES = 48
_LONG_VECTOR_BYTES = 32
_LONGEST_VECTOR = 16
_PACKED_VECTOR_SCALARS = 8
_ITEM_IDS = ("local_id", "global_id")
_ABOUT_A_REGION = frozenset((oc.IMAGE_FAULT, oc.ROOM, oc.DECLARE, oc.NOTE))


Term = tuple[Op, Opcode | None]
"""A value, and how it was widened: a negative int is a large number as a `uint`."""


class _Sum(NamedTuple):
    terms: dict[Term, int]
    """With their factors."""
    rest: int
    unsigned_rest: int
    """The part of that constant which was added to a `uint`."""
    wrapping_error: int


def _terms(offset: Op) -> _Sum:
    terms: defaultdict[Term, int] = defaultdict(int)
    rest = unsigned_rest = error = 0
    pending: list[tuple[Op, int, Opcode | None]] = [(offset, 1, None)]
    for op, factor, widening in pending:
        if op.opcode is oc.CONST:
            rest += (addend := factor * signed(op.number, op.type))
            unsigned_rest += addend * (widening is oc.ZEXT)
        elif len(pending) > _MAX_TERMS or BITS[op.type] < 32:
            terms[op, widening] += factor
        elif op.opcode in (oc.ADD, oc.SUB):
            pending += (
                (op.args[0], factor, widening),
                (op.args[1], factor if op.opcode is oc.ADD else -factor, widening),
            )
        elif op.opcode is oc.MUL and (scale := signed_constant(op.args[1])) is not None:
            pending.append((op.args[0], factor * scale, widening))
        elif op.opcode in oc.WIDENING and op.type == I64 and BITS[op.args[0].type] == 32:
            pending.append((op.args[0], factor, op.opcode))
            if op.args[0].opcode in (oc.ADD, oc.SUB, oc.MUL):
                error = math.gcd(error, factor << 32)
        else:
            terms[op, widening] += factor
    return _Sum({it: factor for it, factor in terms.items() if factor}, rest, unsigned_rest, error)


def wrapping_error(offset: Op) -> int:
    """If an int in it wraps around, it is a multiple of this away from the sum of its terms."""
    return _terms(offset).wrapping_error


def linear_form(offset: Op) -> tuple[dict[Op, int], int]:
    """The offset as multiples of other values, plus a constant, unless an int in it wraps."""
    (terms, rest, *_), factors = _terms(offset), Counter[Op]()
    for (op, _), factor in terms.items():
        factors[op] += factor
    return {op: factor for op, factor in factors.items() if factor}, rest


def difference(a: Op, b: Op) -> int | None:
    """If it is a constant, even where they wrap around."""
    (terms, rest, *_), (other_terms, other_rest, *_) = _terms(a), _terms(b)
    is_exact = terms == other_terms and not any(widening for _, widening in terms)
    return signed(rest - other_rest, a.type) if is_exact else None


def is_item_id(op: Op) -> bool:
    return op.opcode is oc.WORK_ITEM and op.query.name in _ITEM_IDS


def step_of_items(offset: Op, queries: Container[str] = _ITEM_IDS) -> int:
    """At a glance, what the offset gains from one item to the next along dimension 0."""
    step = 0
    for term, factor in linear_form(offset)[0].items():
        id = term.args[0] if term.opcode is oc.TRUNC else term
        if id.opcode is oc.WORK_ITEM and id.query.name in queries and id.query.dimension == 0:
            step += factor
    return step


class Span(NamedTuple):
    """The bytes that an access touches, counted from the sum of its offset's terms.

    An int that wraps around before it is widened is taken not to: an access that covers several
    spans is then out of bounds, and a replay makes the narrow ones at their own offsets.
    """

    terms: frozenset[tuple[Term, int]]
    start: int
    end: int
    unsigned_start: int = 0
    """The part of `start` that is added to a `uint`."""

    def can_lead(self, other: Span) -> bool:
        """Whether the other may be addressed from it. `a[u + 1]` may be far from `(a + u)[2]`."""
        return self.unsigned_start <= other.unsigned_start

    def distance_from(self, other: Span) -> int | None:
        """If it is fixed, and so small that an int which wraps around cannot make it zero."""
        distance = self.start - other.start
        return distance if self.terms == other.terms and abs(distance) < 1 << 30 else None

    def lies_beside(self, other: Span) -> bool:
        """Whether they are sure not to overlap if they are in the same region."""
        is_known = self.distance_from(other) is not None
        return is_known and (self.end <= other.start or other.end <= self.start)


def span_of(access: Op) -> Span:
    terms, start, unsigned_start, _ = _terms(access.args[1])
    return Span(frozenset(terms.items()), start, start + access.access.size, unsigned_start)


def computed_early(value: Op, is_later: Callable[[Op], bool]) -> list[Op] | None:
    """Operations that end in the same value and need no later one, if a few pure ones do."""
    copies: dict[Op, Op] = {}
    pending = [value]
    while pending:
        op = pending[-1]
        if not is_later(op) or op in copies:
            pending.pop()
        elif not op.opcode.pure or len(copies) + len(pending) > _MAX_COPIES:
            return None
        elif missing := [arg for arg in op.args if is_later(arg) and arg not in copies]:
            pending += missing
        else:
            args = tuple(copies.get(arg, arg) for arg in op.args)
            copies[op] = Op(op.opcode, op.type, args, op.attribute)
    return [*copies.values(), Op(oc.BITCAST, value.type, (copies.get(value, value),))]


def is_argument(region: Region) -> bool:
    """Whether it is a buffer or an image. All other regions are known to lie apart."""
    return region.parameter is not None and region.space != "local" and not region.size


def escaping_regions(ops: list[Op]) -> set[Region]:
    """Those whose number is used as a value, so that any pointer might lead to them."""
    found = set()
    for op in ops:
        names_one = op.opcode.accesses or op.opcode in _ABOUT_A_REGION
        for arg in () if op.opcode is oc.APART else op.args[names_one:]:
            if arg.opcode is oc.REGION:
                found.add(arg.region)
    return found


def private_memory(function: Function) -> int:
    regions = {op.region for op in all_operations(function) if op.opcode is oc.REGION}
    return sum(region.size for region in regions if region.space == "private")


def channel_allowance(accesses: Iterable[Op]) -> int:
    """How many times as long scalar code may be, as a vector's channels share an instruction."""
    widest = max((op.access.width for op in accesses), default=1)
    return max(1, min(widest, _LONGEST_VECTOR) // 2)


def is_long_vector(op: Op) -> bool:
    """Whether it is an access that the source wrote for a type such as `float8`."""
    return op.opcode.accesses and op.access.size >= _LONG_VECTOR_BYTES and not op.access.merged


def is_packed_vector(op: Op) -> bool:
    """Whether it is an access for a type such as `uchar8`, whose scalars have become words."""
    return op.opcode.accesses and op.access.joined >= _PACKED_VECTOR_SCALARS


def is_private(access: Op) -> bool:
    return (access.known_region or access.access).space == "private"


def spaces_reached(accesses: Iterable[Op]) -> set[str]:
    """A cast pointer may lead into any. One buffer may be passed as `global` and as `constant`."""
    regions = {op.known_region for op in accesses}
    spaces = {each.generic_space for each in regions if each}
    return {"global", "local", "private"} if None in regions else spaces
