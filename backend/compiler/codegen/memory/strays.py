"""Reads that leave their object. The bytes inside are kept, and those outside read as zero.

Such a read is a fault if a byte outside is one that the kernel stores, and otherwise a warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ... import abi
from ...ir import I32, I64, Access
from ..faults import BYTES_SHIFT, COLD, WORD_SHIFT, report
from ..frame import BOUNDS_PARAMETERS, FRAME_SPARE, SPARE_SIZE, Bounds, receive_bounds
from ..operands import literal, vector_type
from ..text import Code, Spread

MOST_BYTES_IN_A_WORD = 32
"""Of an access whose `Access.stored` fits an i32."""


class Places(NamedTuple):
    """Where an access leads: a scalar of each kind, or a vector."""

    regions: str
    pointers: str
    offsets: str
    sizes: str


class Blame(NamedTuple):
    """As operands: the facts of a read's warning, or 0 for none, and `Access.stored`."""

    facts: int | str
    stored: int | str


def _typed(places: Places, lanes: int) -> str:
    types = I32, "ptr", I64, I64
    return ", ".join(
        f"{vector_type(t, lanes)} {each}" for t, each in zip(types, places, strict=True)
    )


_PARAMETERS = Places("%region", "%address", "%offset", "%size")


def read_stray(
    code: Code, access: Access, at: Places, blame: Blame, lanes: str, step: int = 0
) -> list[str]:
    """The scalars of one read. `lanes` is as for `report`, and `step` as for `transfer`."""
    size = access.scalar_size
    facts = code.value(f"or i64 {blame.facts}, {access.size << BYTES_SHIFT}")
    _call_stray(code, facts, blame.stored, at, lanes, size, (step or size) - size)
    return _from_spare_room(code, access)


def read_stray_within(
    code: Code, access: Access, bounds: Bounds, offset: str, blame: Blame, lanes: str
) -> list[str]:
    """As `read_stray`, with a call that is quicker to compile."""
    if access.size > MOST_BYTES_IN_A_WORD:
        at = Places(bounds.number, code.at(bounds.base, offset), offset, bounds.size)
        return read_stray(code, access, at, blame, lanes)

    def define(name: str) -> str:
        inner = Code(code.module)
        (base, size, number, *_), stored = receive_bounds(inner)
        at = Places(number, inner.at(base, "%offset"), "%offset", size)
        _call_stray(inner, "%facts", inner.value(f"zext i32 {stored} to i128"), at, "%lanes", 1, 0)
        inner.do("ret void")
        parameters = f"ptr %frame, i64 %facts, {BOUNDS_PARAMETERS}, i64 %offset, i64 %lanes"
        return inner.finish(f"internal fastcc void {name}({parameters}) {COLD}")

    name = code.module.recurring("stray within", "stray", define)
    facts = int(blame.facts) | access.size << BYTES_SHIFT
    numbers = bounds.number_with(code, int(blame.stored) & 0xFFFF_FFFF)
    code.do(
        f"call fastcc void {name}(ptr %frame, i64 {facts}, ptr {bounds.by_reference(code)}, "
        f"i64 {numbers}, i64 {offset}, i64 {lanes})"
    )
    return _from_spare_room(code, access)


def _call_stray(
    code: Code, facts: str, stored: int | str, at: Places, lanes: str, size: int, gap: int
) -> None:
    name = code.module.recurring(
        "stray", "stray", lambda name: _define_stray(Code(code.module), name)
    )
    code.do(
        f"call fastcc void {name}(ptr %frame, i64 {facts}, i128 {stored}, {_typed(at, 1)}, "
        f"i64 {lanes}, i64 {size}, i64 {gap})"
    )


def _from_spare_room(code: Code, access: Access) -> list[str]:
    size = access.scalar_size
    places = (code.at("%frame", FRAME_SPARE + index * size) for index in range(access.width))
    return [code.value(f"load {access.type}, ptr {place}, align 1") for place in places]


def _define_stray(code: Code, name: str) -> str:
    """It leaves the bytes in the frame's spare room. Scalars lie `%gap` bytes apart."""
    spare = code.at("%frame", FRAME_SPARE)
    length = code.value(
        f"and i64 {code.value(f'lshr i64 %facts, {BYTES_SHIFT}')}, {2 * SPARE_SIZE - 1}"
    )
    head, inside, following, done = (code.new_label() for _ in range(4))
    code.enter(head)
    code.do(f"%byte = phi i64 [0, %entry], [%next, {following}]")
    code.do(f"%lost = phi i128 [%stored, %entry], [%still_lost, {following}]")
    is_inside = code.value(f"icmp ult i64 {code.value('add i64 %offset, %byte')}, %size")
    code.branch(is_inside, inside, following)
    code.start(inside)
    skipped = code.value(f"mul i64 {code.value('udiv i64 %byte, %scalar')}, %gap")
    byte = code.value(f"load i8, ptr {code.at(code.at('%address', '%byte'), skipped)}")
    bit = code.value(f"shl i128 1, {code.value('zext i64 %byte to i128')}")
    found = code.value(f"and i128 %lost, {code.value(f'xor i128 {bit}, -1')}")
    code.enter(following)
    value = code.value(f"phi i8 [0, {head}], [{byte}, {inside}]")
    code.do(f"%still_lost = phi i128 [%lost, {head}], [{found}, {inside}]")
    code.do(f"store i8 {value}, ptr {code.at(spare, '%byte')}")
    code.do("%next = add i64 %byte, 1")
    code.branch(code.value(f"icmp ult i64 %next, {length}"), head, done)
    code.start(done)
    further = (abi.STORED_READ_FAULT_WORD - abi.READ_FAULT_WORD) << WORD_SHIFT
    moved = code.select(I64, 1, code.value("icmp ne i128 %still_lost, 0"), str(further), "0")
    lanes = code.select(
        I64,
        1,
        code.value(f"icmp ne i64 {code.value(f'lshr i64 %facts, {WORD_SHIFT}')}, 0"),
        "%lanes",
        "0",
    )
    report(code, code.value(f"add i64 %facts, {moved}"), "%region", "%offset", "%size", lanes)
    code.do("ret void")
    return code.finish(
        f"internal fastcc void {name}(ptr %frame, i64 %facts, i128 %stored, "
        f"{_typed(_PARAMETERS, 1)}, i64 %lanes, i64 %scalar, i64 %gap) {COLD}"
    )


def mend(
    code: Code,
    access: Access,
    lanes: int,
    at: Places,
    blame: Blame,
    wrong: str,
    loaded: Sequence[str],
    step: int = 0,
) -> list[str]:
    """`loaded`, with the lanes in the bits `wrong` put right and reported."""
    vector = vector_type(access.type, lanes)
    result = f"[{access.width} x {vector}]"

    def signature(at: Places, blame: Blame, wrong: str, values: Sequence[str]) -> str:
        fixed = (
            f"ptr %frame, i64 {blame.facts}, i128 {blame.stored}, {_typed(at, lanes)}, i64 {wrong}"
        )
        return ", ".join([fixed, *(f"{vector} {value}" for value in values)])

    def define(name: str) -> str:
        inner, values = Code(code.module), [f"%value{index}" for index in range(access.width)]
        inner.leave_with(vector, _mended(inner, access, lanes, values, step))
        parameters = signature(_PARAMETERS, Blame("%facts", "%stored"), "%wrong", values)
        return inner.finish(f"internal fastcc {result} {name}({parameters}) {COLD}")

    def call() -> list[str]:
        name = code.module.recurring(("mend", vector, access.width, step), "mend", define)
        packed = code.value(f"call fastcc {result} {name}({signature(at, blame, wrong, loaded)})")
        return [
            code.value(f"extractvalue {result} {packed}, {each}") for each in range(access.width)
        ]

    return code.either(code.value(f"icmp eq i64 {wrong}, 0"), vector, lambda: loaded, call)


def _mended(code: Code, access: Access, lanes: int, values: Sequence[str], step: int) -> list[str]:
    words, margin = vector_type(I64, lanes), literal(I64, access.size - 1, lanes)
    ends, limits = (code.value(f"add {words} {each}, {margin}") for each in ("%offset", "%size"))
    touching = code.masks.bits(code.value(f"icmp ult {words} {ends}, {limits}"), lanes)
    straddling = code.value(f"and i64 %wrong, {touching}")
    # The lanes that lie wholly outside are zero already, and one speaks for them all.
    outside = code.value(f"xor i64 %wrong, {straddling}")
    first = code.value(f"and i64 {outside}, {code.value(f'sub i64 0, {outside}')}")
    types = I32, "ptr", I64, I64
    places = [
        Spread(code, type, lanes, each) for type, each in zip(types, _PARAMETERS, strict=True)
    ]
    scalars = [Spread(code, access.type, lanes, value) for value in values]

    def mend_lane(lane: str) -> None:
        at, bit = Places(*(each[lane] for each in places)), code.value(f"shl i64 1, {lane}")
        read = read_stray(code, access, at, Blame("%facts", "%stored"), bit, step)
        for spread, value in zip(scalars, read, strict=True):
            spread[lane] = value

    code.for_each_lane(code.value(f"or i64 {straddling}, {first}"), mend_lane)
    return [spread.whole() for spread in scalars]
