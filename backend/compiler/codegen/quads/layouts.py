"""The shuffles and moves between a packed vector, one vector for each channel, and memory."""

from __future__ import annotations

from collections.abc import Sequence

from ..operands import vector_type
from ..text import Code
from ..transposed import transpose
from .finding import CHANNELS, QUAD_BYTES


def _pieces(code: Code, type: str, lanes: int, vector: str) -> list[str]:
    """Runs of four lanes."""
    starts = range(0, lanes, CHANNELS)
    return [code.shuffle(type, lanes, vector, "poison", range(at, at + CHANNELS)) for at in starts]


def pack(code: Code, type: str, lanes: int, channels: Sequence[str]) -> str:
    # Opaque, or LLVM would shuffle its own way.
    rows = [code.opaque(row, lanes, type) for row in transpose(code, type, lanes, channels)]
    by_row = [_pieces(code, type, lanes, row) for row in rows]
    items = [by_row[item % CHANNELS][item // CHANNELS] for item in range(lanes)]
    return code.concatenate(type, CHANNELS, items)


def unpack(code: Code, type: str, lanes: int, packed: str) -> list[str]:
    items = _pieces(code, type, CHANNELS * lanes, packed)
    rows = [code.concatenate(type, CHANNELS, items[first::CHANNELS]) for first in range(CHANNELS)]
    return transpose(code, type, lanes, [code.opaque(row, lanes, type) for row in rows])


def pack_by_call(code: Code, type: str, lanes: int, channels: Sequence[str]) -> str:
    """LLVM takes a millisecond over these shuffles, and a function is compiled only once."""
    vector, wide = vector_type(type, lanes), vector_type(type, CHANNELS * lanes)

    def listed(operands: Sequence[str]) -> str:
        return ", ".join(f"{vector} {each}" for each in operands)

    def define(name: str) -> str:
        inner, given = Code(code.module), [f"%channel{n}" for n in range(CHANNELS)]
        inner.do(f"ret {wide} {pack(inner, type, lanes, given)}")
        return inner.finish(f"internal fastcc {wide} {name}({listed(given)}) noinline")

    name = code.module.once(("pack", type, lanes), "pack", define)
    return code.value(f"call fastcc {wide} {name}({listed(channels)})")


def unpack_by_call(code: Code, type: str, lanes: int, packed: str) -> list[str]:
    vector, wide = vector_type(type, lanes), vector_type(type, CHANNELS * lanes)
    result = f"[{CHANNELS} x {vector}]"

    def define(name: str) -> str:
        inner = Code(code.module)
        inner.leave_with(vector, unpack(inner, type, lanes, "%packed"))
        return inner.finish(f"internal fastcc {result} {name}({wide} %packed) noinline")

    name = code.module.once(("unpack", type, lanes), "unpack", define)
    channels = code.value(f"call fastcc {result} {name}({wide} {packed})")
    return [code.value(f"extractvalue {result} {channels}, {n}") for n in range(CHANNELS)]


def load_packed(code: Code, type: str, width: int, pointers: Sequence[str]) -> list[str]:
    """A packed vector for every four scalars at those addresses."""
    load = f"load {vector_type(type, CHANNELS)}, ptr"
    return [
        code.concatenate(
            type,
            CHANNELS,
            [code.value(f"{load} {code.at(each, at)}, align 1") for each in pointers],
        )
        for at in range(0, 4 * width, QUAD_BYTES)
    ]


def store_packed(code: Code, type: str, pointers: Sequence[str], packed: Sequence[str]) -> None:
    by_quad = [_pieces(code, type, CHANNELS * len(pointers), each) for each in packed]
    # Item by item, so that where addresses collide one item's value wins whole.
    for item, pointer in enumerate(pointers):
        for index, pieces in enumerate(by_quad):
            address = code.at(pointer, QUAD_BYTES * index)
            code.do(f"store {vector_type(type, CHANNELS)} {pieces[item]}, ptr {address}, align 1")
