"""Shares out jobs among the compiler processes: what is waited for first, the rest in spare time.

One thread, the dispatcher, owns all the state and hears of everything through its inbox, so there
are no locks. Each process has a thread that talks to it. Both refer to a job only weakly: work that
nobody holds on to any more is dropped, or stopped.
"""

from __future__ import annotations

import contextlib
import enum
import heapq
import itertools
import math
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import registry
from ..errors import CLException
from . import cache, host, system
from .process import Process, can_start
from .process_main import WARM_UP, Reply, Request

if TYPE_CHECKING:
    from ..interface import Cancellation

_MOST_PROCESSES = 8
"""For machine code. Each takes about 100 MB, and a quarter of a second to start."""
_KEPT_PROCESSES = 2
"""One stays free for the next build while the other works in spare time."""
_SURPLUS_SECONDS = 5.0
# An editor cancels build after build, and would never have a warm compiler if each one killed it.
# So a few jobs that nobody wants may run on for a moment.
_MOST_REPRIEVED = 2
_REPRIEVE_SECONDS = 0.5
_PATIENCE_SECONDS = 0.1
"""A job that began in spare time and is now wanted gets this long, and is then begun again."""
_MOST_LOYAL_SECONDS = 0.15
"""A build may wait this long for the process that remembers the one before."""
_LULL_SECONDS = 0.03
"""The application's next request is given this long to come, before spare time is used."""
_HEAD_START_SECONDS = 0.06
"""Time enough for a first small build, before a second process takes a core to warm up."""
_TICK_SECONDS = 0.02


class CompilerFailure(Exception):
    """The compiler itself broke down, or was stopped. The message is fit for a build log."""


class Rank(enum.IntEnum):
    """Lower ones go first."""

    BUILD = enum.auto()
    """It gets a process of its own if need be, and so never waits long for another job."""
    AWAITED = enum.auto()
    EXPECTED = enum.auto()
    OVERDUE = enum.auto()
    """Tuning that would get no spare time. This and all before it run at normal priority."""
    FIRST_TUNING = enum.auto()
    TUNING = enum.auto()
    SPARE_TIME = enum.auto()


class Job:
    """A call in a compiler process. With a cache key, its result is bytes and is cached."""

    def __init__(
        self,
        function: str,
        arguments: Callable[[], tuple[object, ...]],
        key: str | None = None,
        *,
        needs_compiler: bool = True,
        heralds_builds: bool = False,
    ) -> None:
        self.function, self.arguments, self.key = function, arguments, key
        self.needs_compiler = needs_compiler
        """If not, it need not wait until a new process has loaded the whole compiler."""
        self.heralds_builds = heralds_builds
        """If so, a new process loads the compiler while it works on this."""
        self.created = time.monotonic()
        self.is_done = False
        self.result: Any = None
        self.failure: str | None = None
        self._listeners: list[Callable[[], object]] = []

    def recall(self) -> bool:
        """Whether it is done, now that the cache has been asked."""
        if not self.is_done and self.key and (data := cache.read(self.key)) is not None:
            self.finish(data)
        return self.is_done

    def finish(self, result: Any, failure: str | None = None) -> None:
        if not self.is_done:
            self.result, self.failure, self.is_done = result, failure, True
        self._tell()

    def when_done(self, listener: Callable[[], object]) -> None:
        """It is called once, on any thread, and must not wait for another job."""
        self._listeners.append(listener)
        if self.is_done:
            self._tell()

    def _tell(self) -> None:
        while True:
            try:
                listener = self._listeners.pop()
            except IndexError:
                return
            listener()


_Entry = tuple[int, int, weakref.ref[Job]]
"""A job's place among those of its rank."""


class _Compiler:
    """A process, the thread that talks to it, and what it is doing."""

    def __init__(self, report: Callable[[_Compiler, Reply], None]) -> None:
        self.process = Process()
        self.is_warm = False
        """Whether it has loaded the compiler."""
        self.is_warming = False
        self.next_rehearsal: int | None = 0
        self.is_busy = False
        self.job: Callable[[], Job | None] | None = None
        """None while it warms up, rehearses or rests."""
        self.rank = Rank.BUILD
        """That with which its job began."""
        self.since = time.monotonic()
        """When it began to rest, or its job became wanted or unwanted."""
        self.longest_build = 0.0
        """Seconds, and so about what another process would take to catch up with it."""
        self.wanted_as: Rank | None = None
        """If its job has become more urgent than it was."""
        self.in_spare_time = False
        self.is_reprieved = False
        self._requests: queue.SimpleQueue[tuple[Request, str | None] | None] = queue.SimpleQueue()
        threading.Thread(
            target=self._talk, args=[report], name="jocl-compiler", daemon=True
        ).start()

    def _talk(self, report: Callable[[_Compiler, Reply], None]) -> None:
        for request, key in iter(self._requests.get, None):
            reply = self.process.ask(request)
            if key and not reply.failure:
                with contextlib.suppress(CLException):  # a bad setting is reported by builds
                    if self.is_awaited:
                        cache.write_soon({key: reply.result})
                    else:
                        cache.write(key, reply.result)
            report(self, reply)
            del request, reply
        self.process.close()

    @property
    def is_awaited(self) -> bool:
        """Whether the application is waiting for the code that it makes."""
        rank = self.wanted_as or self.rank
        return bool(self.job) and not self.is_reprieved and Rank.BUILD < rank <= Rank.EXPECTED

    @property
    def is_soon_free(self) -> bool:
        """Whether it is only warming up or rehearsing."""
        return self.is_warming or (self.is_busy and not self.job)

    def begin(self, job: weakref.ref[Job], rank: Rank, request: Request, key: str | None) -> None:
        self.is_busy, self.job, self.rank = True, job, rank
        self.in_spare_time, self.is_warming = request.in_spare_time, request.warms_up
        self._requests.put((request, key))

    def warm_up(self) -> None:
        self._requests.put((WARM_UP, None))
        self.is_busy, self.is_warming, self.rank = True, True, Rank.BUILD

    def rehearse(self) -> None:
        """Not at idle priority, since a build may come and have to wait for it."""
        arguments = self.next_rehearsal, host.vector_level()
        self._requests.put((Request("compiler.entry_points:rehearse", arguments), None))
        self.is_busy, self.rank = True, Rank.SPARE_TIME

    def rest(self) -> None:
        self.is_busy = self.is_warming = self.is_reprieved = self.in_spare_time = False
        self.job = self.wanted_as = None
        self.since = time.monotonic()

    def close(self) -> None:
        self.process.kill()
        self._requests.put(None)


class _Load:
    """Whether the application leaves a core idle.

    Idle priority is not enough to spare it: cores share caches and execution units, and a spinning
    worker yields to anything. A short job would lose more to tuning than it gains.
    """

    def __init__(self) -> None:
        self.is_light = False
        self._sample = 0.0, 0.0
        self._most_cores = max(0.25, host.core_count() - 1.25)

    def update(self, now: float) -> None:
        then, used_then = self._sample
        if now - then >= 0.9 * _TICK_SECONDS:
            self._sample = _, used = now, time.process_time()
            is_recent = now - then < 10 * _TICK_SECONDS
            self.is_light = is_recent and used - used_then < self._most_cores * (now - then)


class _Dispatcher:
    def __init__(self) -> None:
        self.compilers: list[_Compiler] = []
        self.is_closed = False
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._threads: dict[int, threading.Thread] = {}
        self._waiting: dict[Rank, list[_Entry]] = {rank: [] for rank in Rank}
        self._delayed: list[tuple[float, Rank, list[weakref.ref[Job]]]] = []
        self._serial = itertools.count()
        self._hired = 0
        self._lull_ends = 0.0
        self._spare_due = math.inf
        self._expects_builds_until = 0.0
        """After that no process is kept: an application that uses only a GPU has one small job."""
        self._load = _Load()
        self._has_processes = can_start()
        self._most = min(host.core_count(), _MOST_PROCESSES)
        self._forks = self._has_processes and self._most > 1 and system.current.forks_safely

    def post(self, action: Callable[[], object]) -> bool:
        """False if no thread can carry it out, as when the interpreter is exiting."""
        if not self._threads:
            thread = threading.Thread(target=self._serve, name="jocl-compilers", daemon=True)
            if self._threads.setdefault(0, thread) is thread:
                try:
                    thread.start()
                except RuntimeError:
                    self._threads.clear()
                    return False
        self._inbox.put(action)
        return not self.is_closed

    def add(self, jobs: list[weakref.ref[Job]], rank: Rank, due: float = 0.0) -> None:
        """Work that is waited for goes in order; of other work, the latest matters most."""
        if due > time.monotonic():
            self._delayed.append((due, rank, jobs))
        elif rank < Rank.SPARE_TIME or self._has_processes:
            serial = next(self._serial) * (1 if rank <= Rank.EXPECTED else -1)
            for index, job in enumerate(jobs):
                heapq.heappush(self._waiting[rank], (serial, index, job))

    def prepare(self, is_certain: bool) -> None:
        until = math.inf if is_certain else time.monotonic() + _SURPLUS_SECONDS
        self._expects_builds_until = max(self._expects_builds_until, until)
        if self._has_processes and len(self.compilers) < min(self._most, _KEPT_PROCESSES):
            compiler = self._hire()
            if not any(each.is_warm or each.is_warming for each in self.compilers):
                compiler.warm_up()

    @property
    def _kept(self) -> int:
        """How many processes stay when there is nothing to do."""
        is_sure_of_builds = self._has_processes and self._expects_builds_until == math.inf
        return _KEPT_PROCESSES if is_sure_of_builds else 0

    def _serve(self) -> None:
        while not self.is_closed:
            timeout = None
            is_settled = all(each.is_warm and not each.is_busy for each in self.compilers)
            is_settled &= not self._unrehearsed()
            if any(self._waiting.values()) or self._delayed or not is_settled:
                timeout = _TICK_SECONDS
            elif len(self.compilers) > self._kept and self._has_processes:
                timeout = _SURPLUS_SECONDS
            try:
                with contextlib.suppress(queue.Empty):
                    self._inbox.get(timeout=timeout)()
                self._review()
                self._assign()
            except Exception as error:  # every later build depends on this thread
                self._fail_next(_explain(error))

    def _hire(self) -> _Compiler:
        self.compilers.append(_Compiler(lambda *news: self._inbox.put(partial(self._hear, *news))))
        self._hired += 1
        if self._hired > _KEPT_PROCESSES:  # where processes are often killed, it would not pay
            self.compilers[-1].next_rehearsal = None
        return self.compilers[-1]

    def _dismiss(self, compiler: _Compiler) -> None:
        self.compilers.remove(compiler)
        compiler.close()

    def _hear(self, compiler: _Compiler, reply: Reply) -> None:
        if compiler not in self.compilers:
            return
        was_warming, job = compiler.is_warming, compiler.job and compiler.job()
        if compiler.is_warm and not compiler.job and compiler.next_rehearsal is not None:
            compiler.next_rehearsal = compiler.next_rehearsal + 1 if reply.result else None
        compiler.is_warm |= was_warming
        if was_warming:
            self._spare_due = min(self._spare_due, time.monotonic() + _HEAD_START_SECONDS)
        if job and job.needs_compiler and compiler.rank is Rank.BUILD:
            compiler.longest_build = max(compiler.longest_build, time.monotonic() - job.created)
        if compiler.is_awaited or compiler.rank is Rank.BUILD:
            self._lull_ends = time.monotonic() + _LULL_SECONDS
        compiler.rest()
        if reply.is_worn:
            self._dismiss(compiler)
        if job:
            job.finish(reply.result, reply.failure)
        elif was_warming and reply.failure:  # or it would be tried again for ever
            self._fail_next(reply.failure)

    def _fail_next(self, failure: str) -> None:
        for waiting in self._waiting.values():
            while waiting:
                if (job := heapq.heappop(waiting)[-1]()) and not job.is_done:
                    job.finish(None, failure)
                    return

    def _review(self) -> None:
        """Act on the passing of time, and on jobs that are no longer wanted."""
        now = time.monotonic()
        self._load.update(now)
        delayed, self._delayed = self._delayed, []
        for due, rank, jobs in delayed:
            self.add(jobs, rank, due)
        for compiler in self.compilers[::-1]:
            waited = now - compiler.since
            if compiler.is_reprieved:
                if waited > _REPRIEVE_SECONDS and self._has_processes:
                    self._dismiss(compiler)
                    if len(self.compilers) < self._kept:  # it warms up before it is needed
                        self._hire()
            elif compiler.job:
                job = compiler.job()
                if job is None or job.is_done:
                    is_room = sum(each.is_reprieved for each in self.compilers) < _MOST_REPRIEVED
                    compiler.is_reprieved, compiler.wanted_as = True, None
                    compiler.since = now if is_room else 0.0
                elif compiler.in_spare_time and compiler.wanted_as and waited > _PATIENCE_SECONDS:
                    self.add([weakref.ref(job)], compiler.wanted_as)
            elif not compiler.is_busy:
                is_surplus = len(self.compilers) > _KEPT_PROCESSES and waited >= _SURPLUS_SECONDS
                if is_surplus or compiler.process.has_died or now > self._expects_builds_until:
                    self._dismiss(compiler)

    def _assign(self) -> None:
        """Give out jobs in order, and start processes for those that have to wait."""
        unserved = 0
        for rank, waiting in self._waiting.items():
            kept: list[_Entry] = []
            while waiting and len(kept) < (self._most if rank < Rank.OVERDUE else 1):
                entry = heapq.heappop(waiting)
                job = entry[-1]()
                is_new = job and all(job is not each[-1]() for each in kept)
                if job and is_new and not self._serve_job(job, rank, unserved):
                    kept.append(entry)
                    unserved += (
                        self._has_room(rank) if rank is Rank.OVERDUE else rank < Rank.OVERDUE
                    )
                if not self._inbox.empty():  # it may be more urgent
                    break
            for entry in kept:
                heapq.heappush(waiting, entry)
            if unserved or not self._inbox.empty():
                break
        # A build uses the other cores itself, so a second process warms up after it.
        is_spare_due = bool(self._kept) and time.monotonic() > self._spare_due and self._is_lull()
        if self._waiting[Rank.SPARE_TIME]:
            is_spare_due |= any(each.is_awaited for each in self.compilers)
        for compiler in self.compilers:
            is_needed = unserved > sum(each.is_soon_free for each in self.compilers)
            is_due = is_spare_due or not any(c.is_busy or c.is_warm for c in self.compilers)
            if not (compiler.is_busy or compiler.is_warm) and (is_due or is_needed):
                compiler.warm_up()
        is_idle = not any(each.is_busy for each in self.compilers)
        if is_idle and not any(self._waiting.values()) and self._has_room(Rank.SPARE_TIME):
            for compiler in self._unrehearsed()[:1]:
                compiler.rehearse()

    def _unrehearsed(self) -> list[_Compiler]:
        kept = self.compilers[: self._kept]
        return [each for each in kept if each.is_warm and each.next_rehearsal is not None]

    def _is_lull(self) -> bool:
        """Whether the application has waited for no compiler for a moment."""
        is_waiting = any(
            each.is_awaited or (each.job and each.rank is Rank.BUILD and not each.is_reprieved)
            for each in self.compilers
        )
        return not is_waiting and time.monotonic() > self._lull_ends

    def _serve_job(self, job: Job, rank: Rank, ahead: int) -> bool:
        """False if it has to wait."""
        try:
            return job.recall() or self._is_running(job, rank) or self._begin(job, rank, ahead)
        except (RuntimeError, MemoryError, CLException) as error:
            job.finish(None, _explain(error))
            return True

    def _is_running(self, job: Job, rank: Rank) -> bool:
        """Whether a process has it in hand, and may be expected to finish it in time."""
        runners = [each for each in self.compilers if each.job and each.job() is job]
        if not runners or rank > Rank.OVERDUE:
            return bool(runners)
        runner = min(runners, key=lambda each: each.in_spare_time)
        if runner.wanted_as is None:
            runner.since = time.monotonic()
        wanted_as = min(rank, runner.wanted_as or rank)
        for each in runners:
            each.wanted_as = wanted_as if each is runner else None
        return not runner.in_spare_time or time.monotonic() - runner.since <= _PATIENCE_SECONDS

    def _begin(self, job: Job, rank: Rank, ahead: int) -> bool:
        """`ahead` jobs are already waiting for a process."""
        if job.needs_compiler:
            self._expects_builds_until = math.inf
        if not self._has_room(rank) or (rank is Rank.BUILD and self._is_worth_waiting(job)):
            return False
        free = [each for each in self.compilers if not each.is_busy]
        free = [each for each in free if each.is_warm or not job.needs_compiler]
        if not free:
            starting = sum(not (each.is_warm and each.job) for each in self.compilers)
            if (starting > ahead and job.needs_compiler) or not self._may_hire(rank):
                return False
            free = [self._hire()]
            if job.needs_compiler:
                free[0].warm_up()
                return False
        # Builds go to the same process if they can, since it remembers the one before.
        compiler = free[0] if rank <= Rank.EXPECTED else free[-1]
        if rank is Rank.BUILD and job.needs_compiler:
            self.compilers = [compiler, *(each for each in self.compilers if each is not compiler)]
        # An application that waits for one kernel will probably want the next, and has cores free.
        looks_ahead = rank is Rank.SPARE_TIME and any(each.is_awaited for each in self.compilers)
        in_spare_time = rank > Rank.OVERDUE and not looks_ahead
        warms_up = job.heralds_builds and self._forks and not compiler.is_warm
        request = Request(job.function, job.arguments(), in_spare_time, warms_up)
        compiler.begin(weakref.ref(job), rank, request, job.key)
        if rank >= Rank.OVERDUE and self._has_processes and len(self.compilers) == 1:
            self._hire().warm_up()
        return True

    def _is_worth_waiting(self, build: Job) -> bool:
        """For the latest builder, if it is busy with a kernel's code, which is soon made."""
        builder = self.compilers[0] if self.compilers else None
        if not builder or not builder.is_busy or builder.rank is Rank.BUILD:
            return False
        patience = min(builder.longest_build / 2, _MOST_LOYAL_SECONDS)
        return patience > _TICK_SECONDS and time.monotonic() - build.created < patience

    def _has_room(self, rank: Rank) -> bool:
        busy = [each for each in self.compilers if each.job]
        if rank is Rank.BUILD:
            return True
        if rank <= Rank.EXPECTED:
            return sum(each.is_awaited and not each.in_spare_time for each in busy) < self._most
        awaited = sum(each.is_awaited for each in busy)
        if rank is Rank.OVERDUE:
            is_due = self._is_lull() or len(busy) + 2 < self._most
            return is_due and sum(each.rank is rank for each in busy) < max(1, self._most // 4)
        # Work that nobody waits for leaves one process free for work that somebody does.
        if rank is Rank.SPARE_TIME and awaited:
            return len(busy) < self._most
        is_due = self._is_lull() and self._load.is_light
        return is_due and len(busy) < max(1, self._most - 1)

    def _may_hire(self, rank: Rank) -> bool:
        if not self._has_processes:
            return not self.compilers
        if rank <= Rank.OVERDUE:  # a process that works in spare time may never get any
            kept = [
                each for each in self.compilers if not (each.in_spare_time or each.is_reprieved)
            ]
            is_all_building = all(each.job and each.rank is Rank.BUILD for each in kept)
            if rank is Rank.BUILD or is_all_building:
                return True
        return len(self.compilers) < self._most


def _explain(error: Exception) -> str:
    """Such as a thread that the system refuses, or a bad setting."""
    return f"the compiler could not be started: {str(error) or type(error).__name__}"


_dispatcher: dict[int, _Dispatcher] = {}


def _the_dispatcher() -> _Dispatcher:
    return _dispatcher.get(0) or _dispatcher.setdefault(0, _Dispatcher())


def start(jobs: Sequence[Job], rank: Rank, delay: float = 0.0) -> None:
    """Returns at once. The caller keeps the jobs alive. Starting one again can only hasten it."""
    jobs = [job for job in jobs if not job.is_done]
    if jobs:
        dispatcher, due = _the_dispatcher(), time.monotonic() + delay
        if not dispatcher.post(partial(dispatcher.add, list(map(weakref.ref, jobs)), rank, due)):
            for job in jobs:
                job.finish(None, "the compiler cannot be started, as the application is exiting")


def prepare(*, is_certain: bool = True) -> None:
    """Get a process ready for a build. Unless that is certain to come, it waits a few seconds."""
    dispatcher = _the_dispatcher()
    dispatcher.post(partial(dispatcher.prepare, is_certain))


def complete(
    jobs: Sequence[Job], stop: Cancellation | None = None, rank: Rank = Rank.AWAITED
) -> list[Any]:
    """Waits for their results. Raises CompilerFailure. Stopping fails the jobs themselves."""
    missing = [job for job in jobs if not job.recall()]
    start(missing, rank)
    news: queue.SimpleQueue[None] = queue.SimpleQueue()
    wake = partial(news.put, None)
    with stop.on_cancel(wake) if stop else contextlib.nullcontext():
        for job in missing:
            job.when_done(wake)
            while not (job.is_done or (stop and stop.cancelled)):
                with contextlib.suppress(queue.Empty):
                    news.get(timeout=5 * _TICK_SECONDS)  # Windows hears Ctrl-C only in between
    for job in missing:
        job.finish(None, "the build was cancelled")
    for job in jobs:
        if job.failure:
            raise CompilerFailure(job.failure)
    return [job.result for job in jobs]


def process_ids() -> list[int]:
    compilers = list(_the_dispatcher().compilers)
    return [pid for each in compilers if (pid := each.process.pid)]


def _shut_down() -> None:
    """A process would also end by itself, when its pipe closes."""
    dispatcher = _the_dispatcher()
    dispatcher.is_closed = True
    for compiler in list(dispatcher.compilers):
        compiler.process.kill()


def _forget_after_fork() -> None:
    """The processes are the parent's, and must see their pipes close when it ends."""
    for dispatcher in _dispatcher.values():
        for compiler in dispatcher.compilers:
            compiler.process.abandon()
    _dispatcher.clear()


registry.at_exit(_shut_down)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
