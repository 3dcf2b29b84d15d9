"""Spreads one job over several cores: LLVM's work on threads, and Python's on forked processes."""

from __future__ import annotations

import contextlib
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, TypeVar

_Result = TypeVar("_Result")
_MOST_CORES = 4
"""Each costs memory, and the part of a job that cannot be shared soon outweighs the rest."""


class _Allowance:
    """An application's own process gets neither more threads nor forks."""

    owns_process = False
    threads = 1
    processes = 1

    def grant(self, cores: int, *, may_fork: bool) -> None:
        self.owns_process = True
        self.threads = min(cores, _MOST_CORES)
        self.processes = self.threads if may_fork else 1


allowance = _Allowance()
_chores: deque[Callable[[], object]] = deque()
_suggestions: list[Callable[[], object]] = []


def suggest(work: Callable[[], object]) -> None:
    """Leaves work that the next job may need to `get_ahead`, if the reply is followed by that."""
    if allowance.owns_process:
        _suggestions[:] = [work]


def get_ahead() -> None:
    if _suggestions:
        _suggestions.pop()()


def put_off(chore: Callable[[], object]) -> None:
    """Leaves work that the job at hand does not need to `catch_up`, if a pause will call that."""
    if allowance.owns_process:
        _chores.append(chore)
    else:
        chore()


def catch_up() -> None:
    while _chores:
        _chores.popleft()()


def on_threads(tasks: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """Their results. They begin in order, and this thread takes part.

    Importing `concurrent.futures` would add to the time that every first build waits.
    """
    waiting, results, failures = deque(enumerate(tasks)), {}, []

    def work() -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = task()
            except Exception as error:
                failures.append(error)

    threads = []
    with contextlib.suppress(RuntimeError):  # the system may refuse a thread
        for _ in range(min(allowance.threads, len(tasks)) - 1):
            (thread := threading.Thread(target=work)).start()
            threads.append(thread)
    work()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(tasks))]


def on_forks(tasks: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """Their results in any order, less those of a fork that died. There may be up to 256.

    Each process takes the next task when it is free, since cores are seldom equally fast or idle.
    """
    with contextlib.ExitStack() as stack:
        reading, writing = os.pipe()
        tickets = stack.enter_context(open(reading, "rb", buffering=0))
        with open(writing, "wb") as writer:
            writer.write(bytes(range(len(tasks))))

        def work() -> list[_Result]:
            return [tasks[ticket]() for (ticket,) in iter(lambda: tickets.read(1), b"")]

        pipes = []
        with contextlib.suppress(OSError):
            for _ in range(min(allowance.processes, len(tasks)) - 1):
                pipes.append(stack.enter_context(_forked(work)))
        results = work()
        for pipe in pipes:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                results += pickle.load(pipe)
        return results


def beside(task: Callable[[], _Result], own_work: Callable[[], object]) -> _Result:
    """The task's result. It is made on a fork if one can be had, while this process works."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), _forked(task) as pipe:
        own_work()
        result: _Result = pickle.load(pipe)
        return result
    return task()


@contextlib.contextmanager
def _forked(task: Callable[[], object]) -> Iterator[BinaryIO]:
    """Gives the pipe that brings its pickled result. The child ends when this process does."""
    (answer, answering), (lifeline, holding) = os.pipe(), os.pipe()
    with open(answer, "rb") as results, open(holding, "wb") as held:
        with open(answering, "wb") as writer, open(lifeline, "rb") as line:
            if (child := os.fork()) == 0:
                try:
                    held.close()
                    threading.Thread(target=_end_with, args=[line]).start()
                    writer.write(pickle.dumps(task()))
                    writer.flush()
                finally:
                    os._exit(0)
        try:
            yield results
        finally:
            held.close()
            # Freeing its memory takes a while, and nothing need wait for that.
            threading.Thread(target=os.waitpid, args=[child, 0]).start()


def _end_with(lifeline: BinaryIO) -> None:
    lifeline.read()
    os._exit(0)
