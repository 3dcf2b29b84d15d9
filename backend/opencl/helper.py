"""Threads that block in a driver, so that the application's do not have to."""

from __future__ import annotations

import _thread
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

SIGNAL_INTERVAL = 0.1  # on Windows a wait without a timeout is deaf to Ctrl-C

Outcome = SimpleQueue[Any]


class Helper:
    """One thread that runs jobs in order, and ends once nothing refers to this object.

    Unlike an executor's it is a daemon, since a driver's wait may never end.
    """

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        thread = threading.Thread(target=_serve, args=(self._jobs,), name=name, daemon=True)
        _thread.start_new_thread(thread.start, ())  # `start` waits on a lock that Ctrl-C can break

    def __del__(self) -> None:
        self._jobs.put(None)

    def submit(self, job: Callable[..., object], *arguments: object) -> Outcome:
        """Takes no lock, so a finaliser may call it."""
        outcome: Outcome = SimpleQueue()
        self._jobs.put((outcome, job, arguments))
        return outcome


def _serve(jobs: SimpleQueue[Any]) -> None:
    while (item := jobs.get()) is not None:
        outcome = item[0]
        try:
            result = item[1](*item[2])
        except Exception as error:
            result = error
        del item  # whoever waits may count on the arguments being free
        outcome.put(result)
        del outcome, result


def result_of(outcome: Outcome) -> Any:
    """Waits for a job, open to Ctrl-C. Gives what it returned, or the exception that it raised."""
    while True:
        try:
            return outcome.get(timeout=SIGNAL_INTERVAL)
        except Empty:
            continue
