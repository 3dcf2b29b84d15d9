"""Moves ordinary memory to or from a driver's GPU through a ring of page-locked slots.

The bus carries a transfer chunk by chunk, and each chunk is copied to or from its slot in pieces.
Any number of threads copy. Only one at a time steers, which is to call the driver, since drivers
slow down badly when threads compete for them. `opencl.ring` is the other end.
"""

from __future__ import annotations

import ctypes
from typing import Annotated

from . import primitives as c
from .launches import as_int32, stage_of
from .records import Words, record

HELPER, OWNER, WAITER = 0, 1, 2
"""A helper only copies. The owner stays until the end, and steers unless a waiter does."""

MOST_SLOTS = 32
PIECES = 8  # in a chunk
LINE = 64
ENOUGH_HELPERS = 3  # beside fewer, whoever steers copies too
PATIENCE = 10_000  # turns of the loop in which nothing moves: some milliseconds
WAITER_CHUNKS = 256  # after these a waiter leaves, to notice Ctrl-C


@record
class Passage(ctypes.Structure):
    """One transfer. Its counts only grow, and chunk n has the slot n % `slot_count`."""

    enqueue: int
    flush: int
    get_event_info: int
    release_event: int
    """These four are the driver's functions."""
    driver_queue: int
    buffer: int
    buffer_offset: int
    host: int
    length: int
    is_read: int
    ring: int
    slot_count: int
    chunk_bytes: int
    chunks: int
    is_started: int
    is_attended: int
    is_over: int
    failure: int
    """The driver's first error. From then on the counts go on, but nothing is moved."""
    helpers: int
    gap_before_pieces: Annotated[Words, 8]
    taking: int
    """A lock over `taken`."""
    taken: int
    free_to_take: int
    arrived: int
    gap_after_pieces: Annotated[Words, 8]
    steering: int
    """A lock over `sent`, `arrived`, `copied` and `slot_events`."""
    sent: int
    copied: int
    slot_events: Annotated[Words, MOST_SLOTS]
    slot_pieces: Annotated[Words, MOST_SLOTS]
    """How many pieces have been copied, over all the chunks that have had the slot."""


def _stream(target: int, source: int, size: int) -> None:
    """Writing past the cache saves reading the target first, which is a third of the traffic."""
    done = min(-target & (LINE - 1), size)
    c.memmove(target, source, done)
    while done + LINE <= size:
        c.stream_line(target + done, source + done)
        done += LINE
    c.memmove(target + done, source + done, size - done)
    c.end_stream()


def _copy_piece(passage: Passage) -> int:
    """0 if there is none to take."""
    if passage.taken >= passage.free_to_take or c.exchange(passage.taking, 1):
        return 0
    piece = passage.taken
    is_ours = piece < passage.free_to_take
    passage.taken = piece + is_ours
    passage.taking = 0
    if not is_ours:
        return 0
    piece_bytes = passage.chunk_bytes // PIECES
    size = min(piece_bytes, passage.length - piece * piece_bytes)
    if size > 0 and not passage.failure:
        host = passage.host + piece * piece_bytes
        place = passage.ring + piece % (passage.slot_count * PIECES) * piece_bytes
        if passage.is_read:
            _stream(host, place, size)
        else:
            _stream(place, host, size)
    c.fetch_add(passage.slot_pieces[piece // PIECES % passage.slot_count], 1)
    return 1


def _send(passage: Passage) -> None:
    queue = passage.driver_queue
    slot = passage.sent % passage.slot_count
    start = passage.sent * passage.chunk_bytes
    size = min(passage.chunk_bytes, passage.length - start)
    offset = passage.buffer_offset + start
    place = passage.ring + slot * passage.chunk_bytes
    event = 0
    if not passage.failure:
        made = c.address_of(event)
        status = c.call(passage.enqueue, queue, passage.buffer, 0, offset, size, place, 0, 0, made)
        passage.failure = as_int32(status) or as_int32(c.call(passage.flush, queue))
    passage.slot_events[slot] = event
    passage.sent += 1


def _has_arrived(passage: Passage) -> int:
    """Of the oldest chunk on the bus."""
    event = passage.slot_events[passage.arrived % passage.slot_count]
    if event:
        stage = stage_of(passage.get_event_info, event)
        if stage > 0:
            return 0
        passage.failure = passage.failure or stage
        c.call(passage.release_event, event)
    return 1


def _steer(passage: Passage) -> None:
    slots = passage.slot_count
    while passage.slot_pieces[passage.copied % slots] == (passage.copied // slots + 1) * PIECES:
        passage.copied += 1
    if passage.arrived < passage.sent and _has_arrived(passage):
        passage.arrived += 1
    free = PIECES * min(passage.arrived + (0 if passage.is_read else slots), passage.chunks)
    if passage.free_to_take != free:
        passage.free_to_take = free
    if passage.sent < min(passage.copied + (slots if passage.is_read else 0), passage.chunks):
        _send(passage)
    if min(passage.copied, passage.arrived) == passage.chunks:
        passage.is_over = 1


def _take_turn(passage: Passage, role: int) -> int:
    """Whether it has copied something."""
    steers = role == WAITER or (role == OWNER and not passage.is_attended)
    if steers and not c.exchange(passage.steering, 1):
        _steer(passage)
        passage.steering = 0
    return (not steers or passage.helpers < ENOUGH_HELPERS) and _copy_piece(passage)


def take_part(passage: Passage, role: int, patience: int) -> int:
    """1 once this role has nothing left to do. 0 if nothing moves, or a waiter's time is up."""
    c.fetch_add(passage.helpers, role == HELPER)
    c.fetch_add(passage.is_attended, role == WAITER)
    if role == OWNER:
        passage.is_started = 1
    first = passage.arrived
    seen = passage.taken + first
    is_done = 0
    while patience and not is_done:
        if not (passage.is_started and _take_turn(passage, role)):
            c.yield_processor()
        progress = passage.taken + passage.arrived
        patience = patience - 1 if progress == seen else PATIENCE
        seen = progress
        is_done = passage.taken == passage.chunks * PIECES if role == HELPER else passage.is_over
        if role == WAITER and passage.arrived - first > WAITER_CHUNKS:
            break
    c.fetch_add(passage.helpers, -(role == HELPER))
    c.fetch_add(passage.is_attended, -(role == WAITER))
    return is_done
