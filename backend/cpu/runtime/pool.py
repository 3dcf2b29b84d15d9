"""The process's one thread pool: its native code, its shared record and its threads."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ...errors import CLOutOfResourcesException
from .. import cache, compilers, host, system
from ..compilers import Job, Rank
from ..system import address_of
from .loader import LoadedObject
from .native import records
from .native.records import pointer

_STACK_BYTES = 256 << 20  # the largest kernels spill some 100 MB, and only that takes memory
COMPILE_LIBRARY = "cpu.runtime.native.translator:compile_library"
IS_WEAKLY_ORDERED = system.current.machine() != "x86_64"
"""Whether Python, whose reads of a record are plain ones, needs `ThreadPool.acquire`."""


class ThreadPool:
    """The functions are those of `native`. Threads start with the first command."""

    def __init__(self, machine_code: bytes) -> None:
        self._code = LoadedObject(machine_code, common_imports())
        self.threads = host.thread_count()
        # These are over in microseconds, which is less than handing over the GIL can cost.
        self.submit = self._function("submit", ctypes.PYFUNCTYPE)
        self.run_at_once = self._function("run_at_once", ctypes.PYFUNCTYPE)
        self.cancel = self._function("cancel", ctypes.PYFUNCTYPE)
        self.wait = self._function("wait", ctypes.CFUNCTYPE)
        self.acquire = self._function("acquire", ctypes.PYFUNCTYPE)
        self.copy_entry = self._code.addresses["copy_pieces"]
        self.reset()

    def _function(self, name: str, convention: Any) -> Any:
        """It takes `byref` references and bytes. Declaring their types would make calls slower."""
        function = convention(ctypes.c_int64)(self._code.addresses[name])
        function.argtypes = None
        return function

    def reset(self) -> None:
        """Begin without threads, as a forked child does."""
        self.record = records.Pool(threads=self.threads, spare_cores=host.core_count() - 1)
        self.record.turn_beginner = self._code.addresses["begin_turn"]
        self.record.turn_ender = self._code.addresses["end_turn"]
        self.record.tally_merger = self._code.addresses["merge_tallies"]
        self.reference = ctypes.byref(self.record)
        self.is_started = False
        self._workers: list[records.Worker] = []
        self._starting = threading.Lock()

    def start(self) -> None:
        new_sleeper = self._function("new_sleeper", ctypes.PYFUNCTYPE)
        cores = self._cores_for_workers()
        if cores:
            c_function = system.current.c_function
            self.record.current_core = c_function("sched_getcpu")
            self.record.get_affinity = c_function("sched_getaffinity")
            self.record.set_affinity = c_function("sched_setaffinity")
        with self._starting:
            for number in range(len(self._workers), self.threads):
                worker = records.Worker(crew=pointer(self.record), number=number, random=number)
                worker.bed = new_sleeper()
                bed = records.Waiter.from_address(worker.bed)
                bed.owner, bed.core = pointer(worker), cores[number] if cores else 0
                self._workers.append(worker)
                if not any(self._start_thread(worker, stack) for stack in (_STACK_BYTES, 0)):
                    self._workers.pop()
                    break
            if not self._workers:
                raise CLOutOfResourcesException("the system refused to start a thread for kernels")
            self.is_started = True

    def _cores_for_workers(self) -> list[int]:
        """One for each, if the pool has the machine to itself; else none: the system chooses."""
        cores = system.current.pinnable_cores()
        fits = len(cores) == self.threads > 1 and cores[-1] < 64 * records.CORE_WORDS
        return cores if fits else []

    def _start_thread(self, worker: records.Worker, stack_bytes: int) -> bool:
        serve = self._code.addresses["serve"]
        return system.current.start_thread(serve, pointer(worker), stack_bytes)


def common_imports() -> dict[str, int]:
    """What `native.primitives` declares."""
    python, c_function = ctypes.pythonapi, system.current.c_function
    clock = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
    return {
        "c_calloc": c_function("calloc"),
        "c_free": c_function("free"),
        "c_memmove": c_function("memmove"),
        "c_yield_processor": c_function(system.current.yield_function),
        "c_read_clock": address_of(python[clock]),
        "c_allocate_semaphore": address_of(python.PyThread_allocate_lock),
        "c_acquire_semaphore": address_of(python.PyThread_acquire_lock_timed),
        "c_release_semaphore": address_of(python.PyThread_release_lock),
    }


def keep_for_ever(value: object) -> None:
    """Native threads outlive the interpreter, so what they use must survive its clean-up."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


_Loaded = TypeVar("_Loaded")


class NativeCode(Generic[_Loaded]):
    """One of `native.translator`'s libraries, compiled and loaded when it is first needed."""

    def __init__(self, name: str, load: Callable[[bytes], _Loaded]) -> None:
        self._name, self._load = name, load
        self._job: Job | None = None
        self.loaded: dict[int, _Loaded] = {}
        """Of those that racing threads may load, one is kept."""
        keep_for_ever(self.loaded)

    def find(self) -> _Loaded | Job:
        """It, or the job that makes its code and has been started. Raises LoadError."""
        if not self.loaded:
            job = self._current_job()
            if not job.recall() or job.failure:
                compilers.start([job], Rank.BUILD)
                return job
            self.loaded.setdefault(0, self._load(job.result))
        return self.loaded[0]

    def _current_job(self) -> Job:
        if self._job is None or self._job.failure:
            arguments, key = (self._name, host.vector_level()), cache.key(self._name)
            self._job = Job(
                COMPILE_LIBRARY,
                lambda: arguments,
                key,
                needs_compiler=False,
                heralds_builds=self._name == "pool",  # a cache that lacks it has no program either
            )
        return self._job

    def supply(self, machine_code: bytes) -> None:
        """Spares the wait for a compiler, in this process and the next."""
        if not self.loaded and not (job := self._current_job()).recall():
            job.finish(machine_code)
            cache.write(cache.key(self._name), machine_code)


_pool = NativeCode("pool", ThreadPool)
find_pool, supply_pool = _pool.find, _pool.supply


def reset_after_fork() -> None:
    for pool in _pool.loaded.values():
        pool.reset()
