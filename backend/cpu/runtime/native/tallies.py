"""Gives each worker its own copy of the buffers that a kernel only counts into.

Native code: see this package's docstring. An atomic addition costs several plain ones, and many
more while cores take a cache line from each other. A worker's copies start as zeros, follow its own
copy of the arguments, and are added to the buffers when it leaves the command.
"""

from __future__ import annotations

from ....compiler.abi import GEOMETRY_WORDS, PADDING
from . import primitives as c
from .records import NULL, TALLY_WORDS, Command, Tally, Words

TALLIES_WORD = GEOMETRY_WORDS["tallies"]
LINE = 64
MOST_BYTES = 4 << 20  # for each worker
LEAST_BYTES = 1024  # what even the smallest copy is taken to cost


def _tally(command: Command, index: int) -> Tally:
    tally: Tally = c.view(command.tallies + 8 * TALLY_WORDS * index)
    return tally


def _in_lines(size: int) -> int:
    return size + LINE - 1 & -LINE


def _copy_bytes(command: Command, index: int) -> int:
    return _in_lines(c.word(command.arguments, _tally(command, index).argument_word + 1))


def choose_tallies(command: Command) -> None:
    """Keeps those that pay: a byte for each nanosecond that a worker is expected to take.

    If the kernel hardly counts, clearing and reading them then adds a tenth to its time.
    """
    room = min(MOST_BYTES, command.estimate // command.width - LEAST_BYTES)
    for index in range(command.tally_count):
        room -= _copy_bytes(command, index)
        if room < 0:
            command.tally_count = index
            return
        command.geometry[TALLIES_WORD] |= _tally(command, index).parameter_bit


def open_tallies(command: Command) -> Words:
    """Gives the worker's own arguments, or 0 if there is no memory."""
    start = _in_lines(command.argument_bytes)
    size = start + PADDING
    for index in range(command.tally_count):
        size += _copy_bytes(command, index)
    block: int = c.calloc(size, 1)
    if not block:
        return c.view(NULL)  # type: ignore[no-any-return]
    c.memmove(block, c.view(command.arguments), command.argument_bytes)
    for index in range(command.tally_count):
        c.set_word(block, _tally(command, index).argument_word, block + start)
        start += _copy_bytes(command, index)
    arguments: Words = c.view(block)
    return arguments


def close_tallies(command: Command, arguments: Words) -> None:
    for index in range(command.tally_count):
        tally = _tally(command, index)
        copy = c.word(arguments, tally.argument_word)
        distance = c.word(command.arguments, tally.argument_word) - copy
        for line in range(_copy_bytes(command, index) // LINE):
            at = copy + line * LINE
            first_half = c.word(at, 0) | c.word(at, 1) | c.word(at, 2) | c.word(at, 3)
            if first_half | c.word(at, 4) | c.word(at, 5) | c.word(at, 6) | c.word(at, 7):
                _add_line(at, distance, tally.counter_bytes)
    c.free(c.view(arguments))


def _add_line(at: int, distance: int, counter_bytes: int) -> None:
    """Zeros are left out, and so is all that lies past the buffer's end."""
    end = at + LINE
    while at < end:
        if counter_bytes == 8:
            if c.peek(at, 8):
                c.add_to(at + distance, 8, c.peek(at, 8))
        elif c.peek(at, 4):
            c.add_to(at + distance, 4, c.peek(at, 4))
        at += counter_bytes
