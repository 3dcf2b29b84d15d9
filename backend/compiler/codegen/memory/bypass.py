"""Stores that go past the caches, for a large buffer that the kernel only writes.

An ordinary store first reads its line from memory. That is wasted if the whole line is then
overwritten, and is gone from the cache again before anything reads it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...abi import LARGE_BUFFER_BYTES
from ...ir import Op
from ..frame import Bounds, Frame
from ..text import Code

_LEAST_BYTES = 16


def may_bypass(frame: Frame, store: Op, size: int) -> bool:
    """For a store that moves runs of `size` bytes."""
    is_suited = store.known_region in frame.bypassed and not store.access.volatile
    return is_suited and size > 0 and size % _LEAST_BYTES == 0


def store_or_bypass(
    code: Code, bounds: Bounds, type: str, size: int, runs: Sequence[tuple[str, str]]
) -> None:
    """Each run is a value and its address. They follow each other in memory."""
    alignment = min(size & -size, 4 * code.target.lanes)

    def store(instruction: str, details: str) -> list[str]:
        for value, address in runs:
            code.do(f"{instruction} {type} {value}, ptr {address}, {details}")
        return []

    # Tuned code outlives the launch whose buffers it was made for.
    is_large = code.hoisted(f"icmp uge i64 {bounds.size}, {LARGE_BUFFER_BYTES}")
    place = code.value(f"ptrtoint ptr {runs[0][1]} to i64")
    is_aligned = code.value(f"icmp eq i64 {code.value(f'and i64 {place}, {alignment - 1}')}, 0")
    # Volatile, or LLVM would merge the two ways into the ordinary one.
    bypassing = partial(store, "store volatile", f"align {alignment}, !nontemporal !{{i32 1}}")
    test = code.value(f"and i1 {is_large}, {is_aligned}")
    code.either(test, "", bypassing, partial(store, "store", "align 1"), likely=False)
