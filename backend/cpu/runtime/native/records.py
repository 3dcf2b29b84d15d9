"""The memory that Python and the native threads share. Every field is an int64 or an address."""

from __future__ import annotations

import ctypes
import sys
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

from ....compiler import abi

NULL: Any = 0

# Command.outcome
PENDING = 0
DONE = 1
NOTEWORTHY = 2  # done, and Python has something to report or to do

# Command.error
CANCELLED = 1
OUT_OF_SCRATCH = 2
NO_CODE = 3

# Queue.priority
LOW, NORMAL, HIGH = 1, 2, 3

MAX_VERSIONS = 7
PAR = 1024
"""The score of a lap's winner."""
LAP_WORDS = 16
CORE_WORDS = 16
TALLY_WORDS = 3
MERGE_GUARDS = 32
HOST_SCRATCH = 16 << 10


class Words(Protocol):
    """The address of some int64s."""

    def __getitem__(self, index: int, /) -> Any: ...

    def __setitem__(self, index: int, value: Any, /) -> None: ...


class FieldLayout(NamedTuple):
    offset: int
    is_array: bool


FIELDS: dict[str, FieldLayout] = {}
"""No two records use the same name, so the translator needs no types."""

_Record = TypeVar("_Record", bound=ctypes.Structure)


def record(cls: type[_Record]) -> type[_Record]:
    """Lay out the annotated fields. `Annotated[Words, n]` is an array within the record."""
    fields: list[tuple[str, Any]] = []
    offset = 0
    for name, annotation in cls.__annotations__.items():
        assert name not in FIELDS, name
        is_array = annotation.startswith("Annotated")
        words = (
            eval(annotation, vars(sys.modules[cls.__module__])).__metadata__[0] if is_array else 1
        )
        fields.append((name, ctypes.c_int64 * words if is_array else ctypes.c_int64))
        FIELDS[name] = FieldLayout(offset, is_array)
        offset += 8 * words
    cls._fields_ = fields
    return cls


def pointer(target: ctypes.Structure | ctypes.Array[Any]) -> Any:
    """The value for a field that refers to `target`, which the caller must keep alive."""
    return ctypes.addressof(target)


@record
class Waiter(ctypes.Structure):
    """A sleeping thread."""

    link: Waiter
    semaphore: int
    core: int
    """Where a worker rests and wakes up, if `Pool.set_affinity` is there."""
    owner: Worker
    """Of a worker's `bed`."""


@record
class Pool(ctypes.Structure):
    """`guard` is a spin lock over this record and over the links between all commands."""

    guard: int
    threads: int
    spare_cores: int
    """How many workers may be awake beside a busy host thread."""
    awake: int
    idle: int
    """Workers that are awake and have no command."""
    spinning: int
    spinning_cores: int
    """Theirs, as a mask of `core_bit`s, if the workers have cores of their own."""
    host_core: int
    """The `core_bit` of the thread that last submitted a command, or 0."""
    hosts_waiting: int
    """Host threads that have left their cores to the pool."""
    hosts_yielding: int
    """Those of them that do not sleep."""
    busy_queues: int
    latest_end: int
    """When a worker last left a command."""
    sleeps_until: int
    """Before then no host thread yields, as one has found its core taken by something else."""
    wakeups: Waiter
    """Threads to wake once the lock is given up."""
    current_core: int
    get_affinity: int
    set_affinity: int
    """These three are Linux's functions, or 0 if the workers have no cores of their own."""
    sleepers: Waiter
    unused_waiters: Waiter
    turn_beginner: int
    turn_ender: int
    tally_merger: int
    """The addresses of `begin_turn`, `end_turn` and `merge_tallies`, for kernels."""
    gap_before_ready: Annotated[Words, 12]
    first_ready: Command
    """Commands that have room for another worker, by priority. Workers poll this cache line."""
    ready_priority: int
    """That of `first_ready`, or 0. A worker without the lock may not look into the command."""
    gap_after_ready: Annotated[Words, 14]
    merge_guards: Annotated[Words, MERGE_GUARDS]
    """Spin locks, each over the stripes of buffers that `tallies` assigns to it."""


@record
class Worker(ctypes.Structure):
    crew: Pool
    number: int
    bed: Waiter
    scratch: int
    scratch_block: int
    scratch_capacity: int
    spin_until: int
    leaves_at: int
    """While a host thread stands in for it, when that must return to Python; otherwise 0."""
    is_pinned: int
    lingers: int
    """Whether a host thread yielded for its last command, and could not have stood in for it."""
    random: int
    allowed_cores: Annotated[Words, CORE_WORDS]
    own_core: Annotated[Words, CORE_WORDS]
    gap_after_worker: Annotated[Words, 16]


@record
class Queue(ctypes.Structure):
    pool: Pool
    profiling: int
    priority: int
    host_scratch: int
    """HOST_SCRATCH bytes, for a command that a host thread runs."""
    tail: Command
    backlog: int
    """The sum of the unfinished commands' estimates."""


@record
class Routine(ctypes.Structure):
    """Interchangeable entry points, with what has been learnt from running them."""

    cost: int
    """Nanoseconds for 1024 items in the latest launch; 0 before the first."""
    least_cost: int
    most_cost: int
    """These two leave out the first launch, which may have met untouched memory."""
    is_transfer: int
    """If so, its items are bytes, and its cost is fixed: sizes vary too much to learn from."""
    handover: int
    """Bounded commands that take fewer nanoseconds than this are run on the spot."""
    heat: int
    """Nanoseconds of running left until Python wants to hear of it; 0 if it does not."""
    leader: int
    contenders: int
    """A bit for each entry point that is still in the race; 0 when there is no race."""
    entries: Annotated[Words, MAX_VERSIONS]
    scores: Annotated[Words, MAX_VERSIONS]
    squares: Annotated[Words, MAX_VERSIONS]
    """As `scores`, the weighted sum over the laps, but of the scores' squares."""
    weights: Annotated[Words, MAX_VERSIONS]
    """The evidence that there was when each version was last judged."""
    has_varying_launches: int
    """Launches with other arguments, such as the strides of a sort, may favour another version."""
    repeats_addresses: int
    """Neighbours have added floats to the same address, which is faster without a journal."""
    has_second_round: int
    """If so, a close race ends early."""
    undecided: int
    """The contenders that were left at the end."""
    launches: int
    """Those of the race that have ended."""
    evidence: int
    """The sum of the weights of the laps run so far."""
    laps: int
    """The address of LAP_WORDS words for each worker."""


@record
class Lap(ctypes.Structure):
    """One timed chunk for each contender, run back to back by one worker."""

    starters: int
    yet_to_run: int
    warmed_up: int
    """1 + the contender that has just run an untimed chunk, or 0."""
    weight: int
    """The time of its shortest chunk, up to a limit. Short ones tell little, and matter little."""
    times: Annotated[Words, MAX_VERSIONS]


@record
class Tally(ctypes.Structure):
    """A buffer that a kernel only counts into, and that overlaps no other argument."""

    parameter_bit: int
    argument_word: int
    """Where its address stands among the arguments. Its size is in the next word."""
    operation: int
    """Its index in `abi.TALLY_OPERATIONS`."""


@record
class Command(ctypes.Structure):
    """A launch, a transfer, or with no groups a marker."""

    outcome: int
    error: int
    has_news: int
    """Whether the routine has become hot, or its race has ended."""
    queue: Queue
    is_blocked: int
    successor: Command
    waiters: Waiter
    next_ready: Command
    is_ready: int
    width: int
    """How many workers the command can use."""
    present: int
    """How many threads are in it."""
    is_drained: int
    """A worker has found that no group is left to take."""
    estimate: int
    """Nanoseconds on one thread."""
    busy: int
    shares: int
    share_length: int
    cursors: int
    """The address of each share's count of groups taken, a cache line apart."""
    only_cursor: int
    queued_at: int
    started_at: int
    """0 until a thread has joined it."""
    ended_at: int
    routine: Routine
    groups: int
    items: int
    is_bounded: int
    """It is sure to end soon, so a host thread can run it without going deaf to Ctrl-C."""
    suits_host: int
    """The same holds for each of its groups, and those need little memory."""
    scratch_size: int
    tallies: int
    """The address of `tally_count` Tally records, the smallest buffer's first."""
    tally_count: int
    argument_bytes: int
    """Only if there are tallies."""
    journaled: int
    """A bit for each parameter whose sums may go through a journal."""
    repeat_balance: int
    """Journals' entries that had the same address as the one before, less the others."""
    arguments: Words
    geometry: Annotated[Words, abi.GEOMETRY.size // 8]
    status: Annotated[Words, abi.STATUS_WORDS]


COMMAND_BYTES = ctypes.sizeof(Command)


@record
class Copy(ctypes.Structure):
    """The arguments of a transfer, whose groups are the pieces of its rows."""

    target: int
    target_row_pitch: int
    target_slice_pitch: int
    origin: int
    origin_row_pitch: int
    origin_slice_pitch: int
    origin_piece_pitch: int
    """0 for a fill, whose every piece comes from the same block."""
    row_bytes: int
    piece_bytes: int
    pieces_per_row: int
    rows: int
