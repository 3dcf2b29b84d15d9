"""Orders commands, and decides which threads are awake. Native code: see this package's docstring.

Python owns every command, and may free one as soon as its outcome is stored. Times are nanoseconds.
Functions whose name starts with an underscore or ends in `_locked` need the pool's lock.
"""

from __future__ import annotations

from ....compiler.abi import (
    FAULTED_WORD,
    PRINT_CURSOR_WORD,
    STOP_WORD,
)
from . import primitives as c
from .clock import now
from .records import (
    CANCELLED,
    COMMAND_BYTES,
    DONE,
    MERGE_GUARDS,
    NOTEWORTHY,
    NULL,
    Command,
    Pool,
    Queue,
    Waiter,
    Words,
)

LONG = 100_000  # work beside which waking and sleeping cost little
WORTH_SHARING = 2_000  # the least work for a thread that is already awake
WORTH_WAKING = 10_000
GRACE = 40_000  # how long a place in a command is kept for the host thread, in case it waits
MAX_COST = 1 << 30  # keeps estimates from overflowing
SPINS_PER_YIELD = 8
WAITER_WORDS = 4


def acquire() -> None:
    """After Python has read an outcome, keeps it from seeing memory as it was before the end."""
    c.acquire()


def lock(pool: Pool) -> None:
    take_guard(c.address_of(pool.guard))


def take_guard(guard: Words) -> None:
    spins = 0
    while c.exchange(guard[0], 1):
        while guard[0]:
            c.relax()
            spins += 1
            if spins % SPINS_PER_YIELD == 0:
                c.yield_processor()


def unlock(pool: Pool) -> None:
    """Threads are woken only now, since each wake-up is a system call.

    They go in the order in which they were chosen. The worker of this core comes last, because it
    may take the core at once, and would then run the whole command while the others sleep on.
    """
    latest = pool.wakeups
    if latest:
        pool.wakeups = NULL
    pool.guard = 0
    waiter: Waiter = c.view(NULL)
    while latest:
        earlier = latest.link
        latest.link = waiter
        waiter = latest
        latest = earlier
    while waiter:
        following = waiter.link
        c.release_semaphore(waiter.semaphore)
        waiter = following


def spin(word: Words, other: Words, deadline: int) -> int:
    """Wait for either to be set. Yielding lets in a thread that has landed on the same core."""
    spins = 0
    while not (word[0] or other[0]):
        c.relax()
        spins += 1
        if spins % SPINS_PER_YIELD == 0:
            if now() > deadline:
                return 0
            c.yield_processor()
    return 1


def new_sleeper() -> Waiter:
    waiter: Waiter = c.calloc(WAITER_WORDS, 8)
    waiter.semaphore = c.allocate_semaphore()
    c.acquire_semaphore(waiter.semaphore, 0, 0)
    return waiter


def _wake(pool: Pool, waiter: Waiter) -> None:
    waiter.link = pool.wakeups
    pool.wakeups = waiter


def is_on_this_core(pool: Pool, sleeper: Waiter) -> int:
    return pool.current_core and sleeper.core == c.call(pool.current_core) & 0xFFFF


def core_bit(core: int) -> int:
    """Cores that share one cost at most a needless wake-up."""
    return 1 << (core & 63)


def spinning_beside_host(pool: Pool) -> int:
    """1 if a worker looks for commands on the host thread's core, which it may not get for long."""
    return pool.spinning_cores & pool.host_core != 0


def recruit_locked(pool: Pool, wanted: int) -> None:
    """See to it that this many workers are looking for a command."""
    while pool.idle < wanted and pool.sleepers:
        sleeper = pool.sleepers
        if sleeper.link and is_on_this_core(pool, sleeper):
            sleeper = sleeper.link  # the first would have to wait for this thread's core
            pool.sleepers.link = sleeper.link
        else:
            pool.sleepers = sleeper.link
        pool.idle += 1
        pool.awake += 1
        _wake(pool, sleeper)


def _note_first_ready(pool: Pool) -> None:
    pool.ready_priority = pool.first_ready.queue.priority if pool.first_ready else 0


def offer_locked(pool: Pool, command: Command) -> None:
    """It goes behind the ready commands of its own priority."""
    command.is_ready = 1
    place: Words = c.address_of(pool.first_ready)
    while place[0]:
        earlier: Command = place[0]
        if earlier.queue.priority < command.queue.priority:
            break
        place = c.address_of(earlier.next_ready)
    command.next_ready = place[0]
    place[0] = command
    _note_first_ready(pool)


def withdraw_locked(pool: Pool, command: Command) -> None:
    if command.is_ready:
        command.is_ready = 0
        place: Words = c.address_of(pool.first_ready)
        while place[0] != command:
            earlier: Command = place[0]
            place = c.address_of(earlier.next_ready)
        place[0] = command.next_ready
        _note_first_ready(pool)


def _start(pool: Pool, command: Command) -> None:
    """Short commands leave a core to the host thread, which is probably enqueuing or spinning.

    So does one in which it could take part, until a worker finds that `GRACE` has passed.
    """
    estimate = command.estimate
    command.width = max(1, min(min(pool.threads, command.groups), estimate // WORTH_SHARING))
    wanted = command.width
    if estimate < LONG:
        wanted = min(wanted, 1 + command.queue.backlog // WORTH_WAKING)
    has_brief_groups = command.routine.cost and estimate // command.groups < GRACE
    if (estimate < LONG or (command.suits_host and has_brief_groups)) and not pool.hosts_waiting:
        wanted = max(1, min(wanted, pool.spare_cores))
    offer_locked(pool, command)
    recruit_locked(pool, wanted + (not pool.hosts_waiting and spinning_beside_host(pool)))


def _end(pool: Pool, command: Command, outcome: int) -> None:
    while command.waiters:
        waiter = command.waiters
        command.waiters = waiter.link
        _wake(pool, waiter)
    command.outcome = outcome


def _outcome_of(command: Command) -> int:
    status = command.status
    remarks = status[FAULTED_WORD] | status[PRINT_CURSOR_WORD] | command.error | command.has_news
    return NOTEWORTHY if remarks else DONE


def _estimate(command: Command) -> None:
    queue = command.queue
    cost = command.routine.cost
    estimate = cost * command.items >> 10 if cost else LONG * queue.pool.threads
    queue.backlog += estimate - command.estimate
    command.estimate = estimate


def complete_locked(pool: Pool, command: Command) -> None:
    """Complete a command, and start the next of its queue that has anything to run."""
    queue = command.queue
    if command.shares > 1:
        c.free(command.cursors)
    while True:
        queue.backlog -= command.estimate
        if queue.profiling:
            command.ended_at = now()
        successor = command.successor
        if not successor:
            queue.tail = NULL
            pool.busy_queues -= 1
        _end(pool, command, _outcome_of(command))
        if not successor:
            return
        command = successor
        command.is_blocked = 0
        if command.groups and not command.error:
            _estimate(command)  # again, as launches of its kernel may have ended meanwhile
            _start(pool, command)
            return


def measured_cost(command: Command) -> int:
    return max(1, min(MAX_COST, (command.busy << 10) // command.items))


def _run_on_host(command: Command) -> None:
    routine = command.routine
    entry = routine.entries[routine.leader]
    scratch = command.queue.host_scratch
    mode = c.standardise_floats()
    c.call(entry, command.geometry, command.arguments, command.status, scratch, 0, command.groups)
    c.restore_floats(mode)
    command.busy = now() - command.started_at
    if not routine.is_transfer:  # averaged, since data from a worker's cache is slow once
        routine.cost = (3 * routine.cost + measured_cost(command)) // 4


def run_here_locked(pool: Pool, command: Command) -> None:
    command.present = 1
    command.started_at = now()
    unlock(pool)
    _run_on_host(command)
    lock(pool)
    complete_locked(pool, command)


def _await_merges(pool: Pool) -> None:
    """A worker that has found its queue the only busy one may be merging counts without atomics."""
    for index in range(MERGE_GUARDS):
        take_guard(c.address_of(pool.merge_guards[index]))
        pool.merge_guards[index] = 0


def submit(queue: Queue, command: Command, arguments: Words) -> int:
    """Gives the command's outcome so far."""
    pool = queue.pool
    command.arguments = arguments
    if queue.profiling and not command.queued_at:
        command.queued_at = now()
    lock(pool)
    if pool.current_core:
        pool.host_core = core_bit(c.call(pool.current_core))
    command.queue = queue
    if command.groups:
        _estimate(command)
    predecessor = queue.tail
    queue.tail = command
    if not predecessor:
        pool.busy_queues += 1
        if pool.busy_queues == 2:
            _await_merges(pool)
    if predecessor:
        predecessor.successor = command
        command.is_blocked = 1
    elif not command.groups:
        complete_locked(pool, command)
    elif command.is_bounded and command.estimate < command.routine.handover:
        run_here_locked(pool, command)
    else:
        _start(pool, command)
    unlock(pool)
    return command.outcome


def run_at_once(queue: Queue, command: Command, template: int, arguments: Words) -> None:
    """For an idle queue and a bounded launch. It stays pending if it is worth handing over.

    It also stays pending while another queue is busy, so that `submit` can wait for that queue's
    plain merges. The GIL keeps any other queue from starting meanwhile.
    """
    c.memmove(c.view(command), template, COMMAND_BYTES)
    routine = command.routine
    is_brief = routine.cost and routine.cost * command.items >> 10 < routine.handover
    if is_brief and not queue.pool.busy_queues:
        command.arguments = arguments
        command.queue = queue
        command.started_at = now()
        _run_on_host(command)
        command.outcome = _outcome_of(command)


def cancel(pool: Pool, command: Command) -> None:
    """Stop a command, or keep it from starting. It still ends after its predecessor."""
    lock(pool)
    if not command.outcome:
        command.error = CANCELLED
        command.status[STOP_WORD] = 1
        if not command.queue:  # Python was interrupted before it could submit it
            _end(pool, command, NOTEWORTHY)
        elif not command.is_blocked and not command.present:
            withdraw_locked(pool, command)
            complete_locked(pool, command)
    unlock(pool)
