"""An in-order queue. Python makes each command's record and retires it; native threads run it.

A launch whose machine code is not ready is held here, with all the commands behind it, until the
compiler's thread passes them on. So are all commands until the thread pool itself has its code.
"""

from __future__ import annotations

import _thread
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from ctypes import byref, memmove
from functools import partial
from threading import get_ident, main_thread
from typing import Any

from ... import constants as cl
from ... import interface
from ...compiler.abi import SCRATCH_MARGIN
from ...errors import CLCancelledException, CLException, CLOutOfResourcesException, CLWarning
from ...interface import Place, Triple
from ..compilers import Job
from ..system import LoadError
from . import faults, memory, printf, transfers
from .kernel import Bound, Launch
from .native import records
from .native.records import pointer
from .pool import IS_WEAKLY_ORDERED, ThreadPool, find_pool, keep_for_ever
from .shadows import Arena, Watch

_STOP_SECONDS = 2.0
_POLL_SECONDS = 0.001
_COPY_COST = 100  # 10 GB/s
_COPY_HANDOVER = 15_000  # most transfers are waited for, so waking a worker would be a loss

_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
_dropped: set[Queue] = set()
"""Queues that nobody refers to, but whose commands still run."""
keep_for_ever(_dropped)


class Command(records.Command):
    """The record, with all that its addresses refer to."""

    __slots__ = ("exception", "faults_before", "output", "watch", "work")
    work: Launch | transfers.Transfer | None
    output: printf.Output
    """Only of a kernel that prints."""
    watch: Watch
    """Only of a sanitized kernel."""
    exception: CLException
    """Only of a command that failed."""
    faults_before: int
    """Only once the queue has had a fault."""


_copy_command = Command.from_buffer_copy
_TEMPLATE_START: int = vars(records.Command)["routine"].offset
_TEMPLATE_END: int = vars(records.Command)["status"].offset
"""A launch's template sets the fields between these."""


class _Held:
    """A command that has not been submitted. It has its `arguments`, or else a `bound` kernel."""

    __slots__ = ("arguments", "bound", "command", "job")

    def __init__(self, command: Command, arguments: bytes, bound: Bound | None) -> None:
        self.command, self.arguments, self.bound = command, arguments, bound
        self.job: Job | None = None
        """What it waits for."""

    def fail(self, reason: str) -> None:
        name = f"kernel '{self.bound.plan.kernel.signature.name}'" if self.bound else "the command"
        self.command.exception = CLOutOfResourcesException(f"{name} cannot run: {reason}")
        self.command.error = records.NO_CODE

    def fill_in(self, launch: Launch) -> None:
        """Only the template's fields are set, as a thread may be waiting on the others."""
        command, fields = self.command, launch.template[_TEMPLATE_START:]
        memmove(pointer(command) + _TEMPLATE_START, fields, _TEMPLATE_END - _TEMPLATE_START)
        command.work, self.arguments, self.bound = launch, launch.arguments, None


class Queue(interface.Queue):
    """The lock keeps `_pending` in the order of submission, and reports in that of commands."""

    can_cancel = True

    def __init__(self, profiling: bool, priority: int = records.NORMAL) -> None:
        super().__init__()
        self._priority = priority
        self._faults = 0
        self._arena: weakref.ref[Arena] | None = None
        self._pending: deque[Command] = deque()
        self._held: deque[_Held] = deque()
        """The last of the pending commands."""
        self._pool: ThreadPool | None = None
        """None until the first command."""
        self._transfer = records.Routine(is_transfer=1, cost=_COPY_COST, handover=_COPY_HANDOVER)
        self._scratch = memory.allocate(records.HOST_SCRATCH + 2 * SCRATCH_MARGIN)
        self._attach(profiling)
        _queues.add(self)

    def _attach(self, profiling: int) -> None:
        self._lock = threading.RLock()
        self._awaited: Job | None = None
        self._record = records.Queue(
            pool=pointer(self._pool.record) if self._pool else 0,
            profiling=profiling,
            priority=self._priority,
            host_scratch=self._scratch.ctypes.data + SCRATCH_MARGIN,
        )
        self._reference = byref(self._record)
        self._reused: tuple[Command, Any] | None = None

    # The last finalisers run when modules have lost their globals, hence the defaults.
    def __del__(
        self, dropped: set[Any] = _dropped, is_finalizing: Callable[[], bool] = sys.is_finalizing
    ) -> None:
        if self._pending:
            dropped.add(self)
            if not is_finalizing():
                _thread.start_new_thread(self._drain, ())  # unlike threading, it takes no lock

    def _drain(self) -> None:
        self.finish()
        _dropped.discard(self)

    def launch(self, bound: Any, track: bool) -> Event | None:
        launch = bound.launch
        if launch is None or launch.lineup is not bound.tuning.lineup:
            try:
                launch = bound.prepare()
            except LoadError:  # it will fail in its turn
                launch = None
            if not isinstance(launch, Launch):
                command = Command()
                command.work = None
                held = _Held(command, b"", bound)
                held.job = launch
                return self._hold(held, track)
        if launch.may_run_at_once and not track and self._run_at_once(launch):
            return None
        command = _copy_command(launch.template)
        command.work = launch
        if launch.prints or launch.shadows:
            self._equip(command, launch)
        return self._submit(command, launch.arguments, track)

    def _run_at_once(self, launch: Launch) -> bool:
        """Whether it has. A launch that is over in microseconds needs no record of its own."""
        with self._lock:
            if self._pending or (pool := self._pool) is None:
                return False
            reused, self._reused = self._reused, None  # a signal's handler may launch too
            command, reference = reused = reused or ((made := Command()), byref(made))
            try:
                pool.run_at_once(self._reference, reference, launch.template, launch.arguments)
            finally:  # Ctrl-C must not lose a fault
                if (outcome := command.outcome) == records.NOTEWORTHY:
                    command.work = launch
                    self._pending.append(command)
                else:
                    self._reused = reused
        if outcome == records.NOTEWORTHY:
            self.retire()
        return outcome != records.PENDING

    def _equip(self, command: Command, launch: Launch) -> None:
        if launch.prints:
            command.output = printf.Output(command.status)
        if launch.shadows:
            command.watch = Watch(
                launch.shadows, command.status, self._arena() if self._arena else None
            )
            self._arena = weakref.ref(command.watch.arena)

    def copy(self, source: Place, target: Place, size: Triple, track: bool) -> Event | None:
        return self._submit_transfer(transfers.copy(source, target, size), track)

    def fill(self, target: Place, size: Triple, pattern: bytes, track: bool) -> Event | None:
        return self._submit_transfer(transfers.fill(target, size, pattern), track)

    def marker(self) -> Event:
        command = Command()
        command.work = None
        event = self._submit(command, b"", True)
        assert event is not None
        return event

    def _submit_transfer(self, transfer: transfers.Transfer, track: bool) -> Event | None:
        command = Command()
        command.work = transfer
        command.is_bounded = command.suits_host = 1
        command.routine = pointer(self._transfer)
        command.groups = transfer.pieces
        command.items = transfer.size
        return self._submit(command, transfer.arguments, track)

    def _submit(self, command: Command, arguments: bytes, track: bool) -> Event | None:
        pool, pending = self._pool, self._pending
        with self._lock:
            is_held = bool(self._held) or pool is None or not pool.is_started
            if pool and not is_held:
                try:
                    pending.append(command)
                    outcome = pool.submit(self._reference, byref(command), arguments)
                except BaseException:  # Ctrl-C must not leave a command that never ends
                    pool.cancel(pool.reference, byref(command))
                    raise
                if outcome == records.DONE and not track and pending and pending[-1] is command:
                    pending.pop().work = None
            has_ended = pending and pending[0].outcome
        if is_held:
            return self._hold(_Held(command, arguments, None), track)
        if has_ended:
            self.retire()
        return Event(self, command) if track else None

    def _hold(self, held: _Held, track: bool) -> Event | None:
        command = held.command
        command.is_blocked = 1
        command.queued_at = time.perf_counter_ns()
        with self._lock:
            try:
                self._pending.append(command)
                self._held.append(held)
            except BaseException:  # Ctrl-C must not leave a command that never ends
                command.error = records.CANCELLED
                if not (self._held and self._held[-1] is held):
                    command.outcome = records.NOTEWORTHY
                raise
            finally:
                self._pass_on()
        self.retire()
        return Event(self, command) if track else None

    def _pass_on(self) -> None:
        """Submit held commands up to one that must wait, and be called again when it need not."""
        with self._lock:
            while self._held:
                held = self._held[0]
                command = held.command
                if not (command.queue or command.outcome):
                    if not self._is_ready(held):
                        return
                    command.is_blocked = 0
                    if command.error:
                        command.groups = 0
                    if self._pool:
                        self._pool.submit(self._reference, byref(command), held.arguments)
                    else:  # it has nothing left to run, nor has any before it
                        command.started_at = command.ended_at = command.queued_at
                        command.outcome = records.NOTEWORTHY
                if self._held and self._held[0] is held:
                    self._held.popleft()
            self._awaited = None

    def _is_ready(self, held: _Held) -> bool:
        """Whether it can run or has failed."""
        command = held.command
        while not command.error:
            if job := held.job:
                if not job.is_done:
                    if self._awaited is not job:
                        job.when_done(partial(_pass_on, weakref.ref(self)))
                        self._awaited = job
                    return False
                if job.failure:
                    held.fail(job.failure)
                    break
            try:
                held.job = self._next_job(held)
            except (LoadError, CLException) as error:
                held.fail(str(error))
            if held.job is None:
                break
        return True

    def _next_job(self, held: _Held) -> Job | None:
        if held.bound:
            launch = held.bound.prepare()
            if isinstance(launch, Job):
                return launch
            self._equip(held.command, launch)
            held.fill_in(launch)
        if held.command.groups:
            pool = find_pool()
            if isinstance(pool, Job):
                work = held.command.work
                is_done = isinstance(work, transfers.Transfer) and work.run_if_small()
                return None if is_done else pool
            if not pool.is_started:
                pool.start()
            self._record.pool = pointer(pool.record)
            self._transfer.entries[0] = pool.copy_entry
            self._pool = pool
        return None

    def finish(self) -> None:
        if self._pending:
            try:
                last = self._pending[-1]
            except IndexError:  # another thread has just retired it
                return
            self.wait_for(last)

    def wait_for(self, command: Command) -> None:
        while not command.outcome:
            if self._held:
                self._pass_on()  # in case Ctrl-C came while that was being arranged
            if (pool := self._pool) is None:
                time.sleep(_POLL_SECONDS)
            elif not pool.wait(pool.reference, byref(command), get_ident() == main_thread().ident):
                self.retire()
        self.retire()

    def retire(self) -> None:
        """Report on the commands that have ended, and let go of what they used."""
        pending = self._pending
        used = []  # freed after the lock, since freeing memory tells its listeners
        with self._lock:
            while pending:
                command = pending[0]
                outcome = command.outcome
                if not outcome:
                    break
                if IS_WEAKLY_ORDERED and self._pool:
                    self._pool.acquire()
                work = command.work
                used.append(work)
                command.work = None
                if self._faults:
                    command.faults_before = self._faults
                try:
                    if outcome == records.NOTEWORTHY:
                        self._report(command, work)
                except KeyboardInterrupt:
                    if not hasattr(command, "exception"):  # the fault had not been worded yet
                        self._report(command, work)
                    raise
                finally:
                    if self._arena and hasattr(command, "watch"):
                        del command.watch  # its event must not keep the shadow memory
                    if pending and pending[0] is command:  # a finaliser may have been here too
                        pending.popleft()

    def _report(self, command: Command, work: Launch | transfers.Transfer | None) -> None:
        if command.error == records.CANCELLED:
            command.exception = CLCancelledException("the command was cancelled")
        elif command.error == records.NO_CODE:
            self._fail(command.exception)
        if not isinstance(work, Launch):
            return
        if command.error == records.OUT_OF_SCRATCH:
            copies = ", besides a copy of the buffers that it counts in" * bool(command.tally_count)
            command.exception = CLOutOfResourcesException(
                f"kernel '{work.kernel.signature.name}' needs {command.scratch_size:,} bytes on "
                f"each thread for its private and local memory{copies}, and the system has no "
                "room; try a smaller work-group"
            )
            self._fail(command.exception)
        for report in faults.describe(
            work, command.geometry[0], command.status, getattr(command, "watch", None)
        ):
            if isinstance(report, CLWarning):
                self.reports.append(report)
            elif not command.error:
                command.exception = report
                self._fail(report)
        if command.has_news:
            work.tuning.review(work.lineup, command.busy)
        if work.prints:
            self.reports.extend(command.output.deliver(work, command.status))
            del command.output

    def _fail(self, fault: CLException) -> None:
        self._faults += 1
        self.reports.append(fault)

    def cancel(self) -> None:
        with self._lock:
            for command in reversed(list(self._pending)):  # so that none of them starts
                if not command.queue:
                    command.error = command.error or records.CANCELLED
                elif pool := self._pool:
                    pool.cancel(pool.reference, byref(command))
            self._pass_on()

    def _adopt_after_fork(self) -> None:
        """The threads that ran the parent's commands do not exist here."""
        unfinished = [command for command in self._pending if not command.outcome]
        for command in unfinished:
            command.exception = CLCancelledException("the command runs in the parent process")
            command.outcome = records.DONE
        for command in self._pending:
            command.work = None
        self._pending.clear()
        self._held.clear()
        self._attach(self._record.profiling)
        if unfinished:
            self.reports.append(
                CLWarning(
                    f"{len(unfinished)} commands were unfinished when this process was forked, so "
                    "its buffers lack their results; call finish() before forking"
                )
            )


def _pass_on(reference: weakref.ref[Queue]) -> None:
    if queue := reference():
        queue._pass_on()


class Event(interface.Event):
    def __init__(self, queue: Queue, command: Command) -> None:
        self._queue = queue
        self._command = command

    def status(self) -> int:
        command = self._command
        if not command.outcome:
            if command.started_at:
                return cl.CL_RUNNING
            if command.queue and not command.groups:
                return cl.CL_SUBMITTED  # a marker so tells that nothing waits for the compiler
            return cl.CL_QUEUED if command.is_blocked else cl.CL_SUBMITTED
        self._queue.retire()
        self._read_outcome()
        return self.exception.error_code if self.exception else cl.CL_COMPLETE

    def wait(self) -> None:
        self._queue.wait_for(self._command)
        self._read_outcome()

    def _read_outcome(self) -> None:
        self.exception = getattr(self._command, "exception", None)
        self.faults_before = getattr(self._command, "faults_before", 0)

    def times(self) -> tuple[int, int, int, int]:
        command = self._command
        queued, ended = command.queued_at, command.ended_at
        return queued, queued, command.started_at or ended, ended


def stop_all() -> None:
    """Cancel every command, and give the threads a moment to leave the application's memory."""
    queues = [*_queues, *_dropped]
    for queue in queues:
        queue.cancel()
    deadline = time.monotonic() + _STOP_SECONDS
    for queue in queues:
        while queue._pending and time.monotonic() < deadline:
            time.sleep(0.0005)
            queue.retire()


def reset_after_fork() -> None:
    for queue in [*_queues, *_dropped]:
        queue._adopt_after_fork()
    _dropped.clear()
