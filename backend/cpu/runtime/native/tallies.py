"""Gives each worker its own copy of the buffers that a kernel only counts into.

Native code: see this package's docstring. An atomic addition costs several plain ones, and many
more while cores take a cache line from each other. A worker's copies follow its own copy of the
arguments, start with values that change nothing, and are merged into the buffers as it leaves.

Merging needs atomics itself only while another queue is busy, whose kernel may count there too.
The same goes for the journals in which kernels note their sums of floats.
"""

from __future__ import annotations

from ....compiler.abi import GEOMETRY_WORDS, PADDING, TALLY_OPERATIONS
from . import primitives as c
from .records import MERGE_GUARDS, NULL, TALLY_WORDS, Command, Pool, Tally, Words
from .scheduler import take_guard
from .streaming import LINE

TALLIES_WORD = GEOMETRY_WORDS["tallies"]
COMMAND_WORD = GEOMETRY_WORDS["command"]
BEGIN_TURN_WORD = GEOMETRY_WORDS["begin_turn"]
END_TURN_WORD = GEOMETRY_WORDS["end_turn"]
MERGE_WORD = GEOMETRY_WORDS["merge_tallies"]
ADD, ADD_LONG, AND, OR, SMIN, SMAX, UMIN, UMAX = range(len(TALLY_OPERATIONS))
MOST_BYTES = 2 << 20  # for each worker
EXTREME_COST = 4  # these take a loop to merge, and the kernel would have skipped most of them
PLAIN_GAIN = 4  # by so much a merge without atomics is cheaper
STRIPE = 16 << 10  # the bytes that are merged under one guard
LINES_AHEAD = 4
EVEN_BITS = 0x5555
LEAST_BYTES = 1024  # what even the smallest copy is taken to cost


def _tally(command: Command, index: int) -> Tally:
    tally: Tally = c.view(command.tallies + 8 * TALLY_WORDS * index)
    return tally


def _in_lines(size: int) -> int:
    return size + LINE - 1 & -LINE


def _buffer_bytes(command: Command, index: int) -> int:
    return c.word(command.arguments, _tally(command, index).argument_word + 1)


def _neutral(operation: int) -> int:
    """Two 32-bit counters that change nothing."""
    if operation == SMIN:
        return 0x7FFFFFFF_7FFFFFFF
    if operation == SMAX:
        return ~0x7FFFFFFF_7FFFFFFF
    if operation == UMIN:
        return -1
    return -1 if operation == AND else 0


def _fill(start: int, size: int, word: int) -> None:
    c.set_word(start, 0, word)
    done = 8
    while done < size:
        c.memmove(start + done, start, min(done, size - done))
        done *= 2


def choose_tallies(command: Command) -> None:
    """Keeps those that pay: a few bytes for each nanosecond that a worker is expected to take.

    If the kernel hardly counts, clearing and reading them then adds up to an eighth to its time.
    """
    is_alone = command.queue.pool.busy_queues == 1
    room = command.estimate // command.width - LEAST_BYTES
    room = min(MOST_BYTES, PLAIN_GAIN * room if is_alone else room)
    for index in range(command.tally_count):
        is_extreme = _tally(command, index).operation >= SMIN and not is_alone
        room -= _buffer_bytes(command, index) * (EXTREME_COST if is_extreme else 1)
        if room < 0:
            command.tally_count = index
            return
        command.geometry[TALLIES_WORD] |= _tally(command, index).parameter_bit
        command.geometry[MERGE_WORD] = command.queue.pool.tally_merger
        command.geometry[COMMAND_WORD] = command


def choose_journal(command: Command) -> None:
    pool = command.queue.pool
    if command.journaled and pool.busy_queues == 1 and not command.routine.repeats_addresses:
        command.geometry[TALLIES_WORD] |= command.journaled
        command.geometry[BEGIN_TURN_WORD] = pool.turn_beginner
        command.geometry[END_TURN_WORD] = pool.turn_ender
        command.geometry[COMMAND_WORD] = command


def begin_turn(command: Command, number: int) -> int:
    """At the addresses of a journal's list. Gives whether their sums need no atomics."""
    pool = command.queue.pool
    take_guard(c.address_of(pool.merge_guards[number]))
    return pool.busy_queues == 1


def end_turn(command: Command, number: int, entries: int, repeats: int) -> None:
    command.queue.pool.merge_guards[number] = 0
    c.fetch_add(command.repeat_balance, 2 * repeats - entries)


def open_tallies(command: Command) -> Words:
    """Gives the worker's own arguments, or 0 if there is no memory."""
    start = _in_lines(command.argument_bytes)
    size = start + PADDING
    for index in range(command.tally_count):
        size += _in_lines(_buffer_bytes(command, index))
    block: int = c.calloc(size, 1)
    if not block:
        return c.view(NULL)  # type: ignore[no-any-return]
    c.memmove(block, c.view(command.arguments), command.argument_bytes)
    for index in range(command.tally_count):
        tally = _tally(command, index)
        size = _buffer_bytes(command, index)
        if _neutral(tally.operation):
            _fill(block + start, _in_lines(size), _neutral(tally.operation))
        c.set_word(block, tally.argument_word, block + start)
        start += _in_lines(size)
    arguments: Words = c.view(block)
    return arguments


def close_tallies(command: Command, arguments: Words, number: int) -> None:
    _merge_all(command, arguments, number)
    c.free(c.view(arguments))


def merge_tallies(command: Command, arguments: Words) -> None:
    """For a group that waits, perhaps until another queue has seen its counts."""
    _merge_all(command, arguments, 0)
    for index in range(command.tally_count):
        tally = _tally(command, index)
        size = _in_lines(_buffer_bytes(command, index))
        if size:
            _fill(c.word(arguments, tally.argument_word), size, _neutral(tally.operation))


def _merge_all(command: Command, arguments: Words, number: int) -> None:
    """Workers end together. Each begins by its `number`, or they would want the same lines."""
    pool = command.queue.pool
    for index in range(command.tally_count):
        tally = _tally(command, index)
        copy = c.word(arguments, tally.argument_word)
        distance = c.word(command.arguments, tally.argument_word) - copy
        size = _buffer_bytes(command, index)
        stripes = (size + STRIPE - 1) // STRIPE
        first = stripes * (number % command.shares) // command.shares
        for step in range(stripes):
            stripe = (first + step) % stripes
            start = stripe * STRIPE
            end = min(size, start + STRIPE)
            _merge(pool, stripe, tally.operation, copy + start, copy + end, distance)


def _merge(pool: Pool, stripe: int, operation: int, at: int, end: int, distance: int) -> None:
    """What is still neutral is left out, and so is all that lies past the buffer's end."""
    neutral = _neutral(operation)
    guard: Words = c.address_of(pool.merge_guards[stripe % MERGE_GUARDS])
    take_guard(guard)
    last_plain = end - LINE if pool.busy_queues == 1 else 0
    while at < end:
        changes = c.differing(at, neutral)
        if changes:  # another core has probably just written the line
            c.prefetch_to_write(at + distance + LINES_AHEAD * LINE)
            if at <= last_plain:
                _merge_plainly(operation, at, at + distance)
            else:
                _merge_atomically(operation, at, distance, changes)
        at += LINE
    guard[0] = 0


def _merge_plainly(operation: int, line: int, target: int) -> None:
    if operation == ADD:
        c.update_line("add", target, 4, line)
    elif operation == ADD_LONG:
        c.update_line("add", target, 8, line)
    elif operation == AND:
        c.update_line("and", target, 4, line)
    elif operation == OR:
        c.update_line("or", target, 4, line)
    elif operation == SMIN:
        c.update_line("smin", target, 4, line)
    elif operation == SMAX:
        c.update_line("smax", target, 4, line)
    elif operation == UMIN:
        c.update_line("umin", target, 4, line)
    else:
        c.update_line("umax", target, 4, line)


def _merge_atomically(operation: int, line: int, distance: int, changes: int) -> None:
    """`changes` has a bit for each int, which spares a branch that nothing foresees."""
    if operation == ADD_LONG:
        changes = (changes | changes >> 1) & EVEN_BITS
    while changes:
        at = line + 4 * c.lowest_bit(changes)
        changes &= changes - 1
        target = at + distance
        value = c.peek(at, 8) if operation == ADD_LONG else c.peek(at, 4)
        if operation == ADD:
            c.update("add", target, 4, value)
        elif operation == ADD_LONG:
            c.update("add", target, 8, value)
        elif operation == AND:
            c.update("and", target, 4, value)
        elif operation == OR:
            c.update("or", target, 4, value)
        elif operation == SMIN:
            c.update("min", target, 4, value)
        elif operation == SMAX:
            c.update("max", target, 4, value)
        elif operation == UMIN:
            c.update("umin", target, 4, value)
        else:
            c.update("umax", target, 4, value)
