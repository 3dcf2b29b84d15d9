"""The compiler process. It answers jobs from its standard input, and ends when that closes."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import queue
import sys
import threading
from functools import partial
from typing import Any, NamedTuple

from .. import quick_dataclasses
from ..compiler import parallel
from . import system

BUG_ADVICE = "this is a bug in jocl, and JOCL_DEBUG=1 shows the details"
_RECURSION_LIMIT = 20_000
_PEAK_MEMORY = 400 << 20  # a process that has needed more is replaced
_PAUSE_SECONDS = 0.05  # after this long without a job, the next is probably not about to come
_MOST_YOUNG_OBJECTS = 500_000
_OBJECTS_PER_FULL_COLLECTION = 3_000_000


class Request(NamedTuple):
    function: str
    """As "module:function", within the backend package."""
    arguments: tuple[object, ...]
    in_spare_time: bool = False
    """Whether it is to run only on a core that has nothing else to do."""
    warms_up: bool = False
    """Whether the process is to load the compiler meanwhile. Only for a system that forks."""


WARM_UP = Request("compiler.entry_points:load", ())
_LOAD_LLVM = Request("compiler.codegen.llvm:initialise", ())
_CATCH_UP = Request("compiler.parallel:catch_up", ())
_GET_AHEAD = Request("compiler.parallel:get_ahead", ())


class Reply(NamedTuple):
    result: Any
    failure: str | None = None
    """Why the compiler broke down, fit for a build log."""
    is_worn: bool = False
    """Whether the process should get no more jobs."""


def is_debugging() -> bool:
    return os.environ.get("JOCL_DEBUG", "") not in ("", "0")


def answer(request: Request) -> Reply:
    module, _, name = request.function.partition(":")
    try:
        function = getattr(importlib.import_module(f"..{module}", __package__), name)
        return Reply(
            function(*request.arguments), None, system.current.peak_memory() > _PEAK_MEMORY
        )
    except MemoryError:
        return Reply(None, "the compiler ran out of memory", True)
    except Exception as error:
        message = f"internal compiler error ({type(error).__name__}); {BUG_ADVICE}"
        if is_debugging():
            import traceback

            message = f"internal compiler error\n{traceback.format_exc()}"
        return Reply(None, message, True)


def _answer_in_spare_time(request: Request) -> Reply:
    """A thread cannot regain its priority. Using one up keeps the process fit for builds."""
    replies = []

    def work() -> None:
        system.current.lower_thread_priority()
        replies.append(answer(request))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return replies[0]


def _answer_while_warming_up(request: Request) -> Reply:
    """Both need LLVM. Loading it once saves a quarter of what a second process would cost."""
    if (loaded := answer(_LOAD_LLVM)).failure:
        return loaded
    return parallel.beside(partial(answer, request), partial(answer, WARM_UP))


class _Collector:
    """Does chores and collects garbage between jobs, and mostly only what the last ones made."""

    def __init__(self) -> None:
        self._since_full = 0

    def next_request(self, requests: queue.SimpleQueue[Request]) -> Request:
        young = gc.get_count()[0]
        if young < _MOST_YOUNG_OBJECTS:
            with contextlib.suppress(queue.Empty):
                return requests.get(timeout=_PAUSE_SECONDS)
        answer(_CATCH_UP)
        self._since_full += young
        is_full = self._since_full > _OBJECTS_PER_FULL_COLLECTION
        self._since_full *= not is_full
        gc.collect(2 if is_full else 0)
        return requests.get()


def serve() -> None:
    """This thread only listens, so that it notices at once when the application has gone."""
    import pickle
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    orders, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    # On Windows a library that looks at standard input as it loads would wait for the next job.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # nothing that is printed may pass for a reply
    os.chdir(os.path.abspath(os.sep))  # so as not to keep the application's folder in use
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()

    def work() -> None:
        collector = _Collector()
        try:
            answer(_LOAD_LLVM)  # every job needs it, and reports a failure
            while True:
                request = collector.next_request(requests)
                if request.warms_up:
                    reply = _answer_while_warming_up(request)
                else:
                    reply = (_answer_in_spare_time if request.in_spare_time else answer)(request)
                replies.write(pickle.dumps(reply))
                replies.flush()
                if requests.empty():
                    answer(_GET_AHEAD)  # the job that needs it meets any failure again
        finally:
            os._exit(1)

    parallel.allowance.grant(system.current.core_count(), may_fork=system.current.forks_safely)
    quick_dataclasses.has_users = False
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(system.current.compiler_stack_bytes)
    threading.Thread(target=work).start()
    try:
        while True:
            requests.put(pickle.load(orders))
    finally:
        os._exit(0)
