"""Tells the thread pool which buffers of a launch each worker may put off updating."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any

from ...compiler import abi
from .memory import Buffer, Image
from .native.records import Tally

_Memory = Buffer | Image


def _span(value: _Memory) -> tuple[int, ...]:
    return abi.MEMORY_ARGUMENT.unpack_from(value.packed)


def _unseen_size(values: Sequence[object], index: int, alignment: int = 1) -> int | None:
    """That of the argument, if it is an aligned buffer that nothing else can see."""
    buffer = values[index]
    if not isinstance(buffer, Buffer) or buffer.is_hosts:
        return None
    start, size = _span(buffer)
    others = (_span(it) for n, it in enumerate(values) if n != index and isinstance(it, _Memory))
    is_apart = all(start + size <= at or at + length <= start for at, length in others)
    return size if is_apart and start % alignment == 0 else None


def find_tallies(
    tallies: Iterable[tuple[int, int]], values: Sequence[object], offsets: Sequence[int]
) -> ctypes.Array[Any]:
    """Records for those of `KernelCode.tallies` that nothing else can see, the smallest first."""
    chosen = sorted(
        (size, index, operation)
        for index, operation in tallies
        if (size := _unseen_size(values, index, abi.TALLY_OPERATIONS[operation][1])) is not None
    )
    records = (Tally(1 << index, offsets[index] // 8, operation) for _, index, operation in chosen)
    return (Tally * len(chosen))(*records)


def find_journaled(parameters: Iterable[int], values: Sequence[object]) -> int:
    """A bit for each of them that nothing else can see."""
    return sum(1 << index for index in parameters if _unseen_size(values, index) is not None)
