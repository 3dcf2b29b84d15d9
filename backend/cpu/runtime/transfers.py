"""Describes copies and fills to the thread pool, as rows cut into pieces."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

import numpy as np

from ...interface import Place, Triple
from .memory import Buffer, Image
from .native.records import Copy

_COPY_PIECE = 64 << 10
_FILL_PIECE = 8 << 10
_MOST_BYTES_HERE = 1 << 20
"""They take well under a millisecond."""


class Transfer(NamedTuple):
    arguments: bytes
    pieces: int
    size: int
    memory: tuple[object, object]
    """What has to stay alive."""

    def run_if_small(self) -> bool:
        """Copies on this thread, for when the thread pool still waits for the compiler."""
        job = Copy.from_buffer_copy(self.arguments)
        is_small = self.size == job.row_bytes <= _MOST_BYTES_HERE and bool(job.origin_piece_pitch)
        if is_small:
            ctypes.memmove(job.target, job.origin, self.size)
        return is_small


def _locate(place: Place) -> Triple:
    """The address of a box, and its two pitches."""
    memory = place.memory
    if isinstance(memory, Image):
        x, y, z = place.origin
        offset = x * memory.layout.pixel_size + y * memory.row_pitch + z * memory.slice_pitch
        return memory.address + offset, memory.row_pitch, memory.slice_pitch
    assert isinstance(memory, (Buffer, np.ndarray))
    address = memory.address if isinstance(memory, Buffer) else memory.ctypes.data
    return address + place.offset, place.row_pitch, place.slice_pitch


def _describe(
    target: Triple,
    origin: Triple,
    size: Triple,
    piece: int,
    is_fill: bool,
    memory: tuple[object, object],
) -> Transfer:
    row_bytes, rows, slices = size
    pieces_per_row = -(-row_bytes // piece)
    job = Copy(*target, *origin, 0 if is_fill else piece, row_bytes, piece, pieces_per_row, rows)
    pieces = 0 if target == origin else pieces_per_row * rows * slices
    return Transfer(bytes(job), pieces, row_bytes * rows * slices, memory)


def copy(source: Place, target: Place, size: Triple) -> Transfer:
    memory = source.memory, target.memory
    return _describe(_locate(target), _locate(source), size, _COPY_PIECE, False, memory)


def fill(target: Place, size: Triple, pattern: bytes) -> Transfer:
    block = np.frombuffer(pattern * (min(size[0], _FILL_PIECE) // len(pattern)), np.uint8)
    origin = block.ctypes.data, 0, 0
    return _describe(_locate(target), origin, size, block.size, True, (block, target.memory))
