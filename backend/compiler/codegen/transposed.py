"""Accesses of several scalars a lane, at any addresses: short vectors, and transposes.

For a float4 that is a quarter of the memory operations that four gathers or scatters would take.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...optimisations import Optimisation
from ..ir import BITS, Access
from .text import Code, Module


def suits_transposing(access: Access, lanes: int, module: Module) -> bool:
    is_suited = access.width > 1 and BITS[access.type] >= 32 and lanes >= 4
    return is_suited and module.settings.allows(Optimisation.TRANSPOSE)


def transpose(code: Code, type: str, lanes: int, rows: Sequence[str]) -> list[str]:
    """Transposes each 4x4 block of four vectors, with shuffles that stay within 128 bits."""

    def mix(a: str, b: str, pattern: tuple[int, ...]) -> str:
        order = [block + at % 4 + at // 4 * lanes for block in range(0, lanes, 4) for at in pattern]
        return code.shuffle(type, lanes, a, b, order)

    halves = [
        (mix(rows[0], rows[1], pattern), mix(rows[2], rows[3], pattern))
        for pattern in ((0, 4, 1, 5), (2, 6, 3, 7))
    ]
    return [mix(a, b, pattern) for a, b in halves for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))]


def pair_places(type: str, lanes: int) -> list[int]:
    """Where each lane's pair begins in two vectors that unpacking within 128 bits turns into one
    of first and one of second halves."""
    run = 64 // BITS[type]
    return [
        lane // run % 2 * lanes + 2 * (lane // (2 * run) * run + lane % run)
        for lane in range(lanes)
    ]


def _load_pairs(code: Code, type: str, pointers: Sequence[str]) -> list[str]:
    lanes = len(pointers)
    places, pair = pair_places(type, lanes), f"<2 x {type}>"
    chunks = [
        code.value(f"load {pair}, ptr {pointer}, align 1")
        for _, pointer in sorted(zip(places, pointers, strict=True))
    ]
    a, b = (
        code.opaque(code.concatenate(type, 2, half), lanes, type)  # or LLVM shuffles its own way
        for half in (chunks[: lanes // 2], chunks[lanes // 2 :])
    )
    return [code.shuffle(type, lanes, a, b, [at + index for at in places]) for index in range(2)]


def interleave_pairs(code: Code, type: str, lanes: int, values: Sequence[str]) -> list[str]:
    """Two vectors in which the pairs lie at `pair_places`."""
    starts = {at: lane for lane, at in enumerate(pair_places(type, lanes))}
    order = [starts[at - at % 2] + at % 2 * lanes for at in range(2 * lanes)]
    firsts, seconds = values
    halves = [
        code.shuffle(type, lanes, firsts, seconds, order[at : at + lanes]) for at in (0, lanes)
    ]
    return [code.opaque(half, lanes, type) for half in halves]


def load_transposed(
    code: Code, access: Access, pointers: Sequence[str], overhanging: int = 0
) -> list[str]:
    """The first `overhanging` lanes may read four scalars even if they need fewer."""
    type, lanes, results = access.type, len(pointers), []
    if access.width == 2 and not overhanging:
        return _load_pairs(code, type, pointers)
    if BITS[type] == 64 and access.width % 2 == 0 and not code.target.has_mask_registers:
        # Only pairs of them lie within 128 bits, where shuffles are cheap.
        pairs = ([code.at(each, at) for each in pointers] for at in range(0, access.size, 16))
        return [each for pair in pairs for each in _load_pairs(code, type, pair)]
    for start in range(0, access.width, 4):
        count = min(4, access.width - start)
        chunks = []
        for lane, pointer in enumerate(pointers):
            address = code.at(pointer, start * BITS[type] // 8)
            length = 4 if lane < overhanging else count
            chunk = code.value(f"load <{length} x {type}>, ptr {address}, align 1")
            if length < 4:
                chunk = code.shuffle(
                    type, count, chunk, "poison", [*range(count), count, count, count][:4]
                )
            chunks.append(chunk)
        rows = [code.concatenate(type, 4, chunks[first::4]) for first in range(4)]
        results += transpose(code, type, lanes, rows)[:count]
    return results


def store_transposed(
    code: Code, access: Access, pointers: Sequence[str], values: Sequence[str]
) -> None:
    type, lanes = access.type, len(pointers)
    if access.width == 2:
        a, b = interleave_pairs(code, type, lanes, values)
        for at, pointer in zip(pair_places(type, lanes), pointers, strict=True):
            chunk = code.shuffle(type, lanes, a, b, (at, at + 1))
            code.do(f"store <2 x {type}> {chunk}, ptr {pointer}, align 1")
        return
    starts = range(0, access.width, 4)
    blocks = [
        transpose(code, type, lanes, [*values[at : at + 4], *["poison"] * 3]) for at in starts
    ]
    # Lane by lane, so that where addresses collide one item's value wins whole.
    for lane, pointer in enumerate(pointers):
        for start, rows in zip(starts, blocks, strict=True):
            count, first = min(4, access.width - start), lane // 4 * 4
            chunk = code.shuffle(type, lanes, rows[lane % 4], "poison", range(first, first + count))
            address = code.at(pointer, start * BITS[type] // 8)
            code.do(f"store <{count} x {type}> {chunk}, ptr {address}, align 1")
