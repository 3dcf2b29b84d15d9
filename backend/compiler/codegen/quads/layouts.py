"""The shuffles and moves between a packed vector, one vector for each channel, and memory."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import Access
from ..operands import vector_type
from ..text import Code
from ..transposed import transpose
from .finding import CHANNELS


def _pieces(code: Code, type: str, lanes: int, vector: str, length: int = CHANNELS) -> list[str]:
    starts = range(0, lanes, length)
    return [code.shuffle(type, lanes, vector, "poison", range(at, at + length)) for at in starts]


def pack(code: Code, type: str, lanes: int, channels: Sequence[str]) -> str:
    if len(channels) == 2:
        order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
        return code.shuffle(type, lanes, channels[0], channels[1], order)
    # Opaque, or LLVM would shuffle its own way.
    rows = [code.opaque(row, lanes, type) for row in transpose(code, type, lanes, channels)]
    by_row = [_pieces(code, type, lanes, row) for row in rows]
    items = [by_row[item % CHANNELS][item // CHANNELS] for item in range(lanes)]
    return code.concatenate(type, CHANNELS, items)


def unpack(code: Code, type: str, lanes: int, channels: int, packed: str) -> list[str]:
    if channels == 2:
        packed = code.opaque(packed, 2 * lanes, type)  # or LLVM would split what leads to it
        return [
            code.shuffle(type, 2 * lanes, packed, "poison", range(at, 2 * lanes, 2))
            for at in (0, 1)
        ]
    items = _pieces(code, type, CHANNELS * lanes, packed)
    rows = [code.concatenate(type, CHANNELS, items[first::CHANNELS]) for first in range(CHANNELS)]
    return transpose(code, type, lanes, [code.opaque(row, lanes, type) for row in rows])


def pack_by_call(code: Code, type: str, lanes: int, channels: Sequence[str]) -> str:
    """LLVM takes a millisecond over these shuffles, and a function is compiled only once."""
    vector, wide = vector_type(type, lanes), vector_type(type, len(channels) * lanes)

    def listed(operands: Sequence[str]) -> str:
        return ", ".join(f"{vector} {each}" for each in operands)

    def define(name: str) -> str:
        inner, given = Code(code.module), [f"%channel{n}" for n in range(len(channels))]
        inner.do(f"ret {wide} {pack(inner, type, lanes, given)}")
        return inner.finish(f"internal fastcc {wide} {name}({listed(given)}) noinline")

    name = code.module.once(("pack", vector, wide), "pack", define)
    return code.value(f"call fastcc {wide} {name}({listed(channels)})")


def unpack_by_call(code: Code, type: str, lanes: int, channels: int, packed: str) -> list[str]:
    vector, wide = vector_type(type, lanes), vector_type(type, channels * lanes)
    result = f"[{channels} x {vector}]"

    def define(name: str) -> str:
        inner = Code(code.module)
        inner.leave_with(vector, unpack(inner, type, lanes, channels, "%packed"))
        return inner.finish(f"internal fastcc {result} {name}({wide} %packed) noinline")

    name = code.module.once(("unpack", vector, wide), "unpack", define)
    apart = code.value(f"call fastcc {result} {name}({wide} {packed})")
    return [code.value(f"extractvalue {result} {apart}, {n}") for n in range(channels)]


def load_packed(code: Code, access: Access, channels: int, pointers: Sequence[str]) -> list[str]:
    """A packed vector for every quad at those addresses."""
    load = f"load {vector_type(access.type, channels)}, ptr"
    return [
        code.concatenate(
            access.type,
            channels,
            [code.value(f"{load} {code.at(each, at)}, align 1") for each in pointers],
        )
        for at in range(0, access.size, access.scalar_size * channels)
    ]


def store_packed(
    code: Code, access: Access, pointers: Sequence[str], packed: Sequence[str]
) -> None:
    type, channels = access.type, access.width // len(packed)
    by_quad = [_pieces(code, type, channels * len(pointers), each, channels) for each in packed]
    # Item by item, so that where addresses collide one item's value wins whole.
    for item, pointer in enumerate(pointers):
        for index, pieces in enumerate(by_quad):
            address = code.at(pointer, access.scalar_size * channels * index)
            code.do(f"store {vector_type(type, channels)} {pieces[item]}, ptr {address}, align 1")
