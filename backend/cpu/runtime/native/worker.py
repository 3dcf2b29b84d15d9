"""What a pool thread does: take chunks of work-groups, run them and time them.

Native code: see this package's docstring. A command's groups are split into one share for each
thread, so that a thread meets the same data from launch to launch; it then helps with the others.
"""

from __future__ import annotations

from ....compiler.abi import SCRATCH_ALIGNMENT, SCRATCH_MARGIN, STOP_WORD
from . import primitives as c
from .clock import now
from .racing import FULL_WEIGHT, judge, pick_contender, record_chunk
from .records import (
    CORE_WORDS,
    LAP_WORDS,
    NULL,
    OUT_OF_SCRATCH,
    Command,
    Copy,
    Lap,
    Pool,
    Words,
    Worker,
)
from .scheduler import (
    GRACE,
    LONG,
    WORTH_SHARING,
    complete_locked,
    core_bit,
    lock,
    measured_cost,
    offer_locked,
    recruit_locked,
    spin,
    spinning_beside_host,
    unlock,
    withdraw_locked,
)
from .streaming import stream
from .tallies import choose_journal, choose_tallies, close_tallies, open_tallies

SPIN = 300_000  # how long a worker stays awake after its last command
CHUNK = 25_000  # the time that a chunk should take
TURN = 1_000_000  # how long a worker stays with a command while one of equal priority waits
TALLY_TURN = 50 * TURN  # the same while it keeps counts to itself, which another queue may read
CURSOR_BYTES = 128
STREAMED_BYTES = 32 << 20  # little of a longer transfer would be left in the cache for a kernel
SCRATCH_KEPT = 16 << 20  # more than this is freed before sleeping
LAPS_PER_LAUNCH = 16  # for each worker, spread over the launch, since groups can differ


def copy_pieces(
    geometry: Words, job: Copy, status: Words, scratch: int, first: int, last: int
) -> None:
    """Every transfer and fill, in the form of a kernel."""
    for group in range(first, last):
        piece = group % job.pieces_per_row
        row = group // job.pieces_per_row % job.rows
        layer = group // job.pieces_per_row // job.rows
        start = piece * job.piece_bytes
        target = job.target + layer * job.target_slice_pitch + row * job.target_row_pitch
        origin = job.origin + layer * job.origin_slice_pitch + row * job.origin_row_pitch
        count = min(job.piece_bytes, job.row_bytes - start)
        if job.row_bytes >= STREAMED_BYTES:
            stream(target + start, origin + piece * job.origin_piece_pitch, count)
        else:
            c.memmove(target + start, origin + piece * job.origin_piece_pitch, count)


def _resize_scratch(worker: Worker, size: int) -> int:
    """Gives 0 if there is no memory."""
    c.free(worker.scratch_block)
    block: int = c.calloc(size + SCRATCH_ALIGNMENT + 2 * SCRATCH_MARGIN, 1)
    worker.scratch_block = block
    worker.scratch = block + SCRATCH_MARGIN + SCRATCH_ALIGNMENT - 1 & -SCRATCH_ALIGNMENT
    worker.scratch_capacity = size if block else -1
    return block


def _widen(pool: Pool, command: Command) -> None:
    """It is not as short as expected, or the host thread has not come: every thread may help."""
    lock(pool)
    command.width = min(pool.threads, command.groups)
    if command.present < command.width and not command.is_drained:
        if not command.is_ready:
            offer_locked(pool, command)
        recruit_locked(pool, command.width - command.present)
    unlock(pool)


def _has_rival(command: Command) -> int:
    """Whether a ready command is another queue's."""
    return command.queue.pool.first_ready != command or command.next_ready != NULL


def _run(worker: Worker, command: Command, arguments: Words, clock: int) -> int:
    """Run chunks from time `clock` until none is left or a rival's turn comes. Gives the time."""
    pool = worker.crew
    priority = command.queue.priority
    turn_end = clock + TURN
    routine = command.routine
    lap: Lap = c.view(routine.laps + worker.number * LAP_WORDS * 8)
    is_short = command.estimate < LONG
    awaits_host = command.suits_host and not is_short
    most = max(1, command.share_length // (2 if is_short else 16))
    if not is_short and command.width < pool.threads:  # another core may be the idle one
        _unpin(pool, worker)
    size = 1
    # Other arguments can make a launch far slower than the last, so one group goes first.
    planned = 0
    if routine.cost:
        planned = max(1, min(most, command.groups // (1 + command.estimate // CHUNK)))
    next_lap = clock
    share = worker.number % command.shares
    shares_left = command.shares
    while shares_left and not command.status[STOP_WORD]:
        cursor: Words = c.view(command.cursors + share * CURSOR_BYTES)
        start = share * command.share_length
        length = min(command.share_length, command.groups - start)
        first = cursor[0]
        if first < length:
            first = c.fetch_add(cursor[0], size)
        if first >= length:
            share = 0 if share + 1 == command.shares else share + 1
            shares_left -= 1
            continue
        count = min(size, length - first)

        version = routine.leader
        contenders = routine.contenders
        is_racing = contenders and (lap.yet_to_run or clock >= next_lap)
        if is_racing:
            if not lap.yet_to_run or lap.starters != contenders:
                lap.starters = contenders
                lap.yet_to_run = contenders
                lap.weight = FULL_WEIGHT
                lap.warmed_up = 0
                next_lap = clock + command.estimate // command.shares // LAPS_PER_LAUNCH
            version = pick_contender(worker, lap)

        first += start
        geometry = command.geometry
        entry = routine.entries[version]
        scratch = worker.scratch
        c.call(entry, geometry, arguments, command.status, scratch, first, first + count)
        time = now() - clock
        clock += time

        if is_racing:
            record_chunk(routine, lap, version, count, time)
        if planned and time * planned < TURN:
            size = planned
        elif not (is_racing and lap.yet_to_run):
            if time < CHUNK // 2:
                size = min(most, 2 * size)
            elif time > 2 * CHUNK:
                size = max(1, size // (time // CHUNK))
        planned = 0
        if is_short and clock - command.started_at > LONG:
            is_short = False
            most = max(1, most // 8)
            size = min(size, most)
            _widen(pool, command)
        if awaits_host and clock - command.started_at > GRACE:
            awaits_host = False
            if command.present < command.width:
                _widen(pool, command)
        if clock > turn_end + TURN:
            _unpin(pool, worker)
        rival = pool.ready_priority
        if rival > priority or (rival == priority and clock > turn_end and _has_rival(command)):
            return clock
        if command.tally_count and clock > turn_end + TALLY_TURN:
            return clock
        if worker.leaves_at and clock > worker.leaves_at:
            return clock
    command.is_drained = 1
    return clock


def _visit(worker: Worker, command: Command, clock: int) -> int:
    """`_run`, with the memory that it needs. Gives 0 if there is none."""
    size = command.scratch_size
    if size > worker.scratch_capacity and not _resize_scratch(worker, size):
        return 0
    if not command.tally_count:
        return _run(worker, command, command.arguments, clock)
    arguments = open_tallies(command)
    if not arguments:
        return 0
    _run(worker, command, arguments, now())
    close_tallies(command, arguments, worker.number)
    return now()


def _join(pool: Pool, command: Command, clock: int) -> None:
    if not command.started_at:
        command.started_at = clock
        cursors = c.calloc(command.width, CURSOR_BYTES) if command.width > 1 else NULL
        command.shares = command.width if cursors else 1
        command.cursors = cursors or c.address_of(command.only_cursor)
        command.share_length = (command.groups - 1) // command.shares + 1
        choose_tallies(command)
        choose_journal(command)
    command.present += 1
    pool.idle -= 1
    if command.present >= command.width:
        withdraw_locked(pool, command)
    other = command.next_ready if command.is_ready else pool.first_ready
    if other and not other.present:  # it must not starve behind a command that never ends
        recruit_locked(pool, 2 if command.is_ready else 1)


def _learn(command: Command) -> None:
    routine = command.routine
    if not routine.is_transfer:
        cost = measured_cost(command)
        if routine.cost:
            routine.least_cost = min(routine.least_cost or cost, cost)
            routine.most_cost = max(routine.most_cost, cost)
        routine.cost = cost
    if command.repeat_balance > 0:
        routine.repeats_addresses = 1
    if routine.heat and command.busy > WORTH_SHARING:  # less is mostly overhead
        routine.heat = max(0, routine.heat - command.busy)
        if not routine.heat:
            command.has_news = 1
    if routine.contenders and judge(routine):
        command.has_news = 1


def _leave(pool: Pool, command: Command, busy: int) -> None:
    pool.idle += 1
    withdraw_locked(pool, command)
    command.busy += busy
    command.present -= 1
    if not (command.is_drained or command.status[STOP_WORD]):
        offer_locked(pool, command)  # behind the rival that this worker makes way for
    elif not command.present:
        if not command.error:
            _learn(command)
        complete_locked(pool, command)


def attend_locked(worker: Worker, command: Command) -> None:
    """Takes one turn at a ready command, without the lock meanwhile."""
    pool = worker.crew
    start = now()
    _join(pool, command, start)
    unlock(pool)
    end = _visit(worker, command, start)
    if not end:
        end = start
        command.error = OUT_OF_SCRATCH
        command.status[STOP_WORD] = 1
    worker.spin_until = end + SPIN
    lock(pool)
    pool.latest_end = end
    worker.lingers = pool.hosts_yielding and not command.suits_host
    _leave(pool, command, end - start)


def _pin(pool: Pool, worker: Worker) -> None:
    """Holds the thread to its own core, from when it rests until it has worked for a while.

    Left to itself, Linux may put all the workers on one core while another has a thread that
    yields, or a task of idle priority such as tuning.
    """
    if pool.set_affinity and not worker.is_pinned:
        c.call(pool.get_affinity, 0, 8 * CORE_WORDS, worker.allowed_cores)
        word = worker.bed.core // 64
        worker.own_core[word] = worker.allowed_cores[word] & 1 << worker.bed.core % 64
        worker.is_pinned = c.call(pool.set_affinity, 0, 8 * CORE_WORDS, worker.own_core) & 255 == 0


def _unpin(pool: Pool, worker: Worker) -> None:
    """A host thread that stands in has only borrowed the record."""
    if worker.is_pinned and not worker.leaves_at:
        c.call(pool.set_affinity, 0, 8 * CORE_WORDS, worker.allowed_cores)
        worker.is_pinned = False


def _rest(pool: Pool, worker: Worker) -> None:
    """Called and returns with the lock held.

    One core is left to the host thread, unless that is likely to launch and wait again.
    """
    core = core_bit(worker.bed.core) if pool.current_core else 0
    has_room = pool.spinning - spinning_beside_host(pool) < pool.spare_cores
    if worker.lingers or (has_room and (pool.hosts_waiting or not core & pool.host_core)):
        pool.spinning += 1
        pool.spinning_cores |= core
        unlock(pool)
        _pin(pool, worker)
        ready: Words = c.address_of(pool.first_ready)
        has_seen_work = spin(ready, ready, worker.spin_until)
        lock(pool)
        pool.spinning -= 1
        pool.spinning_cores &= ~core
        if pool.first_ready or (has_seen_work and now() < worker.spin_until):
            return
    if worker.scratch_capacity > SCRATCH_KEPT:  # now, as a host thread may use a sleeper's scratch
        unlock(pool)
        _resize_scratch(worker, 0)
        lock(pool)
        return
    pool.idle -= 1
    pool.awake -= 1
    worker.bed.link = pool.sleepers
    pool.sleepers = worker.bed
    unlock(pool)
    _pin(pool, worker)
    c.acquire_semaphore(worker.bed.semaphore, -1, 0)
    worker.spin_until = now() + SPIN
    lock(pool)


def serve(worker: Worker) -> None:
    """A pool thread's whole life."""
    pool = worker.crew
    worker.scratch_capacity = -1
    c.standardise_floats()  # a new thread has the mode of the one that started it
    lock(pool)
    pool.awake += 1
    pool.idle += 1
    while True:
        if pool.first_ready:
            attend_locked(worker, pool.first_ready)
        else:
            _rest(pool, worker)
