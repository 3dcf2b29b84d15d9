"""Tells the thread pool which buffers of a launch each worker may count into a copy of."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from ...compiler import abi
from .memory import Buffer, Image
from .native.records import Tally


def find_tallies(
    code: abi.KernelCode, values: Sequence[object], offsets: Sequence[int]
) -> ctypes.Array[Any]:
    """Records for those of `code.tallies` that no other argument can see, the smallest first."""
    spans = {
        index: abi.MEMORY_ARGUMENT.unpack_from(value.packed)
        for index, value in enumerate(values)
        if isinstance(value, Buffer | Image)
    }

    def is_alone(index: int) -> bool:
        start, size = spans[index]
        others = (span for other, span in spans.items() if other != index)
        return all(start + size <= at or at + length <= start for at, length in others)

    chosen = sorted(
        (spans[index][1], index, counter_bytes)
        for index, counter_bytes in code.tallies
        if index in spans and spans[index][0] % counter_bytes == 0 and is_alone(index)
    )
    records = (Tally(1 << index, offsets[index] // 8, size) for _, index, size in chosen)
    return (Tally * len(chosen))(*records)
