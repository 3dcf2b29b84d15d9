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
    """Records for those of `code.tallies` that nothing else can see, the smallest first."""
    spans = {
        index: abi.MEMORY_ARGUMENT.unpack_from(value.packed)
        for index, value in enumerate(values)
        if isinstance(value, Buffer | Image)
    }

    def is_suited(index: int, operation: int) -> bool:
        buffer = values[index]
        if not isinstance(buffer, Buffer) or buffer.is_hosts:
            return False
        start, size = spans[index]
        if start % abi.TALLY_OPERATIONS[operation][1]:
            return False
        others = (span for other, span in spans.items() if other != index)
        return all(start + size <= at or at + length <= start for at, length in others)

    chosen = sorted(
        (spans[index][1], index, operation)
        for index, operation in code.tallies
        if is_suited(index, operation)
    )
    records = (Tally(1 << index, offsets[index] // 8, operation) for _, index, operation in chosen)
    return (Tally * len(chosen))(*records)
