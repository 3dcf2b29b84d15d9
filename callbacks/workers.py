"""Daemon threads that start on demand, take jobs in order, and leave when there is no work."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from queue import Empty, SimpleQueue

# On Windows a wait without a timeout is deaf to Ctrl-C.
_SIGNAL_INTERVAL = 0.1

Job = Callable[[], object]


def wait_until(
    changed: threading.Condition, is_true: Callable[[], object], timeout: float | None = None
) -> bool:
    """Waits on a condition that the caller holds, open to Ctrl-C. False means a timeout."""
    if timeout is not None:
        return bool(changed.wait_for(is_true, timeout))
    while not is_true():
        changed.wait(_SIGNAL_INTERVAL)
    return True


def log_error(message: str, *values: object, error: BaseException | None = None) -> None:
    """Writes to the logger `jocl`."""
    import logging  # slow to import, and a program without errors never needs it

    logging.getLogger("jocl").error(message, *values, exc_info=error)


class Workers:
    """Up to `limit` threads over one list of jobs. With a limit of 1, jobs run one at a time.

    A job that raises is logged. `submit` may be called from a finaliser. An idle thread holds no
    job, and leaves after `linger` seconds, or with None only once `retire` has been called.
    """

    def __init__(self, name: str, limit: int = 1, linger: float | None = 1.0) -> None:
        self._name = name
        self._limit = limit
        self._linger = linger
        self._reset()
        _everyone.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition(threading.RLock())
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._threads: set[threading.Thread] = set()
        self._unfinished = 0
        self.submitted = 0

    @property
    def is_current(self) -> bool:
        """Whether the calling thread is one of these."""
        return threading.current_thread() in self._threads

    def submit(self, job: Job) -> None:
        """Returns at once."""
        with self._changed:
            self._unfinished += 1
            self.submitted += 1
            self._jobs.put(job)
            if len(self._threads) < min(self._limit, self._unfinished):
                thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
                self._threads.add(thread)
                thread.start()

    def drain(self, timeout: float | None = None) -> None:
        """Waits until there is no job left. On one of these threads it returns at once."""
        if not self.is_current:
            with self._changed:
                wait_until(self._changed, lambda: not self._unfinished, timeout)

    def retire(self) -> None:
        """From now on threads leave as soon as they are idle. Later jobs still run."""
        self._linger = 0
        for _ in range(len(self._threads)):
            self._jobs.put(None)

    def _serve(self) -> None:
        while True:
            ran = self._run_next()
            with self._changed:
                if ran:
                    self._unfinished -= 1
                    self._changed.notify_all()
                # `submit` counts on this thread for as long as it is listed, so look again after
                # leaving the list: a finaliser may have submitted in between, lock or no lock.
                elif self._unfinished < len(self._threads):
                    self._threads.discard(threading.current_thread())
                    if self._unfinished <= len(self._threads):
                        return
                    self._threads.add(threading.current_thread())

    def _run_next(self) -> bool:
        """A frame of its own, so that the job is dropped before it counts as finished."""
        try:
            job = self._jobs.get(timeout=self._linger)
        except Empty:
            return False
        if job is None:
            return False
        try:
            job()
        except BaseException as error:
            log_error("a job on the thread %s failed", self._name, error=error)
        return True


_everyone: weakref.WeakSet[Workers] = weakref.WeakSet()


def _after_fork() -> None:
    for workers in _everyone:
        workers._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
