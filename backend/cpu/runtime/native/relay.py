"""Moves ordinary memory to or from a driver's GPU through a ring of page-locked slots.

A transfer is copied to or from the slots in pieces, and the bus carries runs of those as chunks.
Any number of threads copy. Only one at a time steers, which is to call the driver, since drivers
slow down badly when threads compete for them. No state belongs to a thread, so one may leave at any
time and another go on. `opencl.ring` is the other end.
"""

from __future__ import annotations

import ctypes
from typing import Annotated

from . import primitives as c
from .clock import now
from .launches import as_int32, stage_of
from .records import Words, record
from .streaming import stream

# What `take_part` gives
OVER, STALLED, MOVING = 0, 1, 2

MOST_SLOTS = 512
MOST_HELPERS = 7
MOST_CHUNKS = 8  # on the bus
ENOUGH_HELPERS = 3  # beside fewer, whoever steers copies too
PATIENCE = 10_000  # turns of a loop in which nothing moves: some milliseconds
WAITER_PIECES = 8192  # after these a waiter leaves, to notice Ctrl-C


@record
class Ring(ctypes.Structure):
    """All that helpers see, since one may wake up long after the transfer that it was called to."""

    read_function: int
    write_function: int
    flush: int
    finish: int
    get_event_info: int
    release_event: int
    """These six are the driver's."""
    driver_queue: int
    first_slot: int
    slot_count: int
    slot_bytes: int
    least_chunk: int
    most_read_chunk: int
    most_write_chunk: int
    """In pieces, as are the counts below. Piece n has the slot n % `slot_count`."""
    is_closed: int
    helper_semaphores: Annotated[Words, MOST_HELPERS]
    helper_sleeps: Annotated[Words, MOST_HELPERS]
    """Whoever clears one of these releases that semaphore."""
    is_occupied: int
    """A lock over the rest, which a transfer holds and not a thread."""
    copy_host: int
    copy_length: int
    copies_out: int
    pieces: int
    gap_before_pieces: Annotated[Words, 8]
    taking: int
    """A lock over `taken`."""
    taken: int
    free_to_take: int
    helpers: int
    gap_after_pieces: Annotated[Words, 8]
    copied: int
    sent: int
    arrived: int
    chunks_sent: int
    chunks_arrived: int
    chunk_events: Annotated[Words, MOST_CHUNKS]
    chunk_ends: Annotated[Words, MOST_CHUNKS]
    slot_marks: Annotated[Words, MOST_SLOTS]
    """One more than the last piece that has been copied there."""


@record
class Passage(ctypes.Structure):
    """One transfer."""

    buffer: int
    buffer_offset: int
    host: int
    length: int
    is_read: int
    helpers_wanted: int
    ring: Ring
    """It waits while this is 0."""
    turn: int
    """An event to wait for, or 0."""
    steering: int
    """A lock over the rest, and over the ring's counts from `copied` on."""
    has_ring: int
    is_over: int
    failure: int
    """The driver's first error. From then on the counts go on, but nothing is sent."""
    nanoseconds: int
    is_attended: int


def _copy_piece(ring: Ring) -> int:
    """0 if there is none to take."""
    if ring.taken >= ring.free_to_take or c.exchange(ring.taking, 1):
        return 0
    piece = ring.taken
    is_ours = piece < ring.free_to_take
    ring.taken = piece + is_ours
    ring.taking = 0
    if not is_ours:
        return 0
    start = piece * ring.slot_bytes
    slot = piece % ring.slot_count
    size = min(ring.slot_bytes, ring.copy_length - start)
    place = ring.first_slot + slot * ring.slot_bytes
    if size > 0 and ring.copies_out:
        stream(ring.copy_host + start, place, size)
    elif size > 0:
        stream(place, ring.copy_host + start, size)
    ring.slot_marks[slot] = piece + 1
    return 1


def help_out(ring: Ring, number: int) -> None:
    """A helper's whole life. It sleeps here, since waking in Python means queueing for the GIL."""
    semaphore = c.allocate_semaphore()
    c.acquire_semaphore(semaphore, 0, 0)
    ring.helper_semaphores[number] = semaphore
    while 1:
        c.exchange(ring.helper_sleeps[number], 1)
        if ring.is_closed and c.exchange(ring.helper_sleeps[number], 0):
            break
        c.acquire_semaphore(semaphore, -1, 0)
        c.fetch_add(ring.helpers, 1)
        patience = PATIENCE
        while patience and ring.taken < ring.pieces:
            if _copy_piece(ring):
                patience = PATIENCE
            else:
                patience -= 1
                c.yield_processor()
        c.fetch_add(ring.helpers, -1)


def _wake(ring: Ring, count: int) -> None:
    for number in range(count):
        if ring.helper_sleeps[number] and c.exchange(ring.helper_sleeps[number], 0):
            c.release_semaphore(ring.helper_semaphores[number])


def close(ring: Ring) -> None:
    """Has the helpers return."""
    c.exchange(ring.is_closed, 1)
    _wake(ring, MOST_HELPERS)


def _begin(passage: Passage, ring: Ring) -> int:
    """0 if it has to wait."""
    if passage.turn and stage_of(ring.get_event_info, passage.turn) > 0:
        return 0
    passage.turn = 0
    if ring.is_occupied or c.exchange(ring.is_occupied, 1):
        return 0
    passage.has_ring = 1
    passage.nanoseconds = -now()
    while c.exchange(ring.taking, 1):
        c.yield_processor()
    ring.free_to_take = 0
    ring.taken = 0
    ring.taking = 0
    ring.copy_host = passage.host
    ring.copy_length = passage.length
    ring.copies_out = passage.is_read
    ring.pieces = (passage.length + ring.slot_bytes - 1) // ring.slot_bytes
    ring.copied = 0
    ring.sent = 0
    ring.arrived = 0
    for slot in range(min(ring.pieces, ring.slot_count)):
        ring.slot_marks[slot] = 0
    return 1


def _next_chunk(ring: Ring) -> int:
    """How many pieces to send now.

    Each chunk costs the bus some microseconds, but it stands idle while the first of a write or the
    last of a read is copied. So those are short, and the others long.
    """
    on_bus = ring.chunks_sent - ring.chunks_arrived
    left = ring.pieces - ring.sent
    most = ring.most_read_chunk if ring.copies_out else ring.most_write_chunk
    most = min(min(most, left), ring.slot_count - ring.sent % ring.slot_count)
    if on_bus == MOST_CHUNKS:
        return 0
    if ring.copies_out:
        count = min(max(min(ring.sent, left // 2), ring.least_chunk), most)
        return count if ring.sent + count <= ring.copied + ring.slot_count else 0
    count = min(ring.copied - ring.sent, most)
    return count if count == most or (count >= ring.least_chunk and on_bus < 2) else 0


def _send(passage: Passage, ring: Ring, count: int) -> None:
    queue = ring.driver_queue
    start = ring.sent * ring.slot_bytes
    size = min(count * ring.slot_bytes, passage.length - start)
    offset = passage.buffer_offset + start
    place = ring.first_slot + ring.sent % ring.slot_count * ring.slot_bytes
    event = 0
    if not passage.failure:
        enqueue = ring.read_function if passage.is_read else ring.write_function
        made = c.address_of(event)
        status = c.call(enqueue, queue, passage.buffer, 0, offset, size, place, 0, 0, made)
        passage.failure = as_int32(status) or as_int32(c.call(ring.flush, queue))
    ring.sent += count
    ring.chunk_events[ring.chunks_sent % MOST_CHUNKS] = event
    ring.chunk_ends[ring.chunks_sent % MOST_CHUNKS] = ring.sent
    ring.chunks_sent += 1


def _note_arrival(passage: Passage, ring: Ring) -> None:
    """Of the oldest chunk on the bus."""
    event = ring.chunk_events[ring.chunks_arrived % MOST_CHUNKS]
    if event:
        stage = stage_of(ring.get_event_info, event)
        if stage > 0:
            return
        passage.failure = passage.failure or stage
        c.call(ring.release_event, event)
    ring.arrived = ring.chunk_ends[ring.chunks_arrived % MOST_CHUNKS]
    ring.chunks_arrived += 1


def _steer(passage: Passage, ring: Ring) -> int:
    """Whether the ring is this transfer's, and it can spare this thread to copy a piece."""
    is_first = not passage.has_ring
    if passage.is_over or (is_first and not _begin(passage, ring)):
        return 0
    while ring.copied < ring.pieces:
        if ring.slot_marks[ring.copied % ring.slot_count] != ring.copied + 1:
            break
        ring.copied += 1
    if ring.chunks_arrived < ring.chunks_sent:
        _note_arrival(passage, ring)
    count = _next_chunk(ring)
    if count:
        _send(passage, ring, count)
    if passage.failure:
        ring.copy_length = 0  # a failed read must not bring another transfer's bytes
    free = min(ring.arrived + (0 if passage.is_read else ring.slot_count), ring.pieces)
    if is_first or ring.free_to_take != free:
        ring.free_to_take = free
        _wake(ring, passage.helpers_wanted)
    if min(ring.copied, ring.arrived) < ring.pieces:
        return not count and (ring.helpers < ENOUGH_HELPERS or ring.arrived == ring.pieces)
    if passage.failure:
        c.call(ring.finish, ring.driver_queue)  # the driver may still be using a slot
    passage.nanoseconds += now()
    passage.is_over = 1
    ring.is_occupied = 0
    return 0


def take_part(passage: Passage, is_waiter: int, patience: int) -> int:
    """Steers a transfer for a while. Other threads make way for one that waits for it anyway."""
    c.fetch_add(passage.is_attended, is_waiter)
    first = -1
    seen = -1
    outcome = STALLED
    while patience and not passage.is_over and (is_waiter or not passage.is_attended):
        ring = passage.ring
        has_copied = 0
        if ring and not c.exchange(passage.steering, 1):
            may_copy = _steer(passage, ring)
            passage.steering = 0
            has_copied = may_copy and _copy_piece(ring)
        if not has_copied and not passage.is_over:
            c.yield_processor()
        patience -= 1
        if ring and passage.has_ring and ring.taken + ring.arrived != seen:
            if first < 0:
                first = ring.arrived
            else:
                patience = PATIENCE
            seen = ring.taken + ring.arrived
            if is_waiter and ring.arrived - first > WAITER_PIECES:
                outcome = MOVING
                break
    c.fetch_add(passage.is_attended, -is_waiter)
    return OVER if passage.is_over else outcome
