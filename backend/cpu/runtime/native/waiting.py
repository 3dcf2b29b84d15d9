"""What a host thread does while it waits for a command: it works, spins or sleeps.

Native code: see this package's docstring. Waking a worker on the host thread's core, and then the
host thread again, takes some 40 microseconds. So where it can, the host thread *stands in* for that
worker: it takes the sleeper off the list, and works with its record until it puts it back.
"""

from __future__ import annotations

from . import primitives as c
from .clock import now
from .records import NULL, Command, Pool, Queue, Waiter, Words
from .scheduler import (
    LONG,
    WORTH_WAKING,
    is_on_this_core,
    lock,
    new_sleeper,
    recruit_locked,
    run_here_locked,
    spin,
    unlock,
    withdraw_locked,
)
from .worker import attend_locked

SIGNAL_INTERVAL = 20_000_000  # a waiting host thread returns this often, to notice Ctrl-C
BRIEF_WAIT = 1_000_000  # beside a longer one, waking up again costs little
PATIENCE = 100  # so that at most a hundredth of the time is lost to yielding in vain
MOST_LATENESS = 10_000_000


def _unlink(place: Words, waiter: Waiter) -> None:
    while place[0] != waiter:
        earlier: Waiter = place[0]
        place = c.address_of(earlier.link)
    place[0] = waiter.link


def _recruit_for_first_ready(pool: Pool) -> None:
    ready = pool.first_ready
    if ready:
        recruit_locked(pool, ready.width - ready.present)


def _sleep_on(pool: Pool, command: Command) -> None:
    waiter = pool.unused_waiters
    if waiter:
        pool.unused_waiters = waiter.link
    else:
        waiter = new_sleeper()
    waiter.link = command.waiters
    command.waiters = waiter
    pool.hosts_waiting += 1
    _recruit_for_first_ready(pool)  # this thread's core is free now
    unlock(pool)
    was_woken = c.acquire_semaphore(waiter.semaphore, SIGNAL_INTERVAL // 1000, 0) & 255 == 1
    lock(pool)
    pool.hosts_waiting -= 1
    if not was_woken:
        if command.outcome:  # the wake-up is on its way, and must not be left for the next sleep
            unlock(pool)
            c.acquire_semaphore(waiter.semaphore, -1, 0)
            lock(pool)
        else:
            _unlink(c.address_of(command.waiters), waiter)
    waiter.link = pool.unused_waiters
    pool.unused_waiters = waiter


def _may_yield(pool: Pool, queue: Queue) -> int:
    if not queue or not pool.current_core or pool.busy_queues > 1:
        return False
    return queue.backlog < BRIEF_WAIT * pool.threads and now() > pool.sleeps_until


def _yield_until_ended(pool: Pool, command: Command) -> None:
    """It takes only time that its core's worker leaves, and then needs no waking."""
    pool.hosts_waiting += 1
    pool.hosts_yielding += 1
    _recruit_for_first_ready(pool)
    unlock(pool)
    clock = now()
    deadline = clock + 2 * BRIEF_WAIT
    while not command.outcome and clock < deadline:
        c.yield_processor()
        clock = now()
    lock(pool)
    pool.hosts_waiting -= 1
    pool.hosts_yielding -= 1
    lateness = clock - pool.latest_end
    if command.outcome and lateness > LONG:
        pool.sleeps_until = clock + min(lateness, MOST_LATENESS) * PATIENCE


def _may_help(pool: Pool, awaited: Command) -> int:
    """Whether the first ready command is one of its own queue that a host thread can work on."""
    ready = pool.first_ready
    return ready != NULL and ready.queue == awaited.queue and ready.suits_host != 0


def _sleeper_of_this_core(pool: Pool) -> Waiter:
    """Any will do where the workers have no cores of their own."""
    sleeper = pool.sleepers
    while sleeper and pool.current_core and not is_on_this_core(pool, sleeper):
        sleeper = sleeper.link
    return sleeper


def _stand_in(pool: Pool, awaited: Command, sleeper: Waiter) -> None:
    worker = sleeper.owner
    _unlink(c.address_of(pool.sleepers), sleeper)
    pool.hosts_waiting += 1
    pool.awake += 1
    pool.idle += 1
    mode = c.standardise_floats()
    clock = now()
    worker.leaves_at = clock + SIGNAL_INTERVAL
    worker.spin_until = clock + LONG
    while not awaited.outcome and clock < worker.leaves_at:
        if _may_help(pool, awaited):
            attend_locked(worker, pool.first_ready)
        elif pool.first_ready or clock > worker.spin_until:
            break
        else:
            unlock(pool)
            spin(c.address_of(awaited.outcome), c.address_of(pool.first_ready), worker.spin_until)
            lock(pool)
        clock = now()
    c.restore_floats(mode)
    worker.leaves_at = 0
    pool.hosts_waiting -= 1
    pool.awake -= 1
    pool.idle -= 1
    sleeper.link = pool.sleepers
    pool.sleepers = sleeper
    _recruit_for_first_ready(pool)


def _try_to_stand_in(pool: Pool, awaited: Command) -> int:
    lock(pool)
    sleeper = _sleeper_of_this_core(pool)
    stands_in = sleeper != NULL and not awaited.outcome and _may_help(pool, awaited)
    if stands_in:
        _stand_in(pool, awaited, sleeper)
    unlock(pool)
    return stands_in


def wait(pool: Pool, command: Command, has_large_stack: int) -> int:
    """Gives the command's outcome, which is PENDING if it is time to look for a signal.

    A wide gang's frame can take hundreds of kilobytes, so a thread with a small stack does no work.
    """
    if command.outcome:
        return command.outcome
    queue = command.queue  # none yet, if another thread is about to submit the command
    may_work = has_large_stack & 1 and queue and queue.backlog >= WORTH_WAKING
    if may_work and _try_to_stand_in(pool, command):
        return command.outcome
    outcome: Words = c.address_of(command.outcome)
    may_spin = queue and queue.backlog < LONG and pool.awake <= pool.spare_cores
    if may_spin and spin(outcome, outcome, now() + 2 * LONG):
        return command.outcome
    lock(pool)
    if command.is_bounded and command.is_ready and not command.started_at and not pool.idle:
        withdraw_locked(pool, command)  # every worker is busy with another queue
        run_here_locked(pool, command)
    elif not command.outcome:
        if _may_yield(pool, queue):
            _yield_until_ended(pool, command)
        if not command.outcome:
            _sleep_on(pool, command)
    unlock(pool)
    return command.outcome
