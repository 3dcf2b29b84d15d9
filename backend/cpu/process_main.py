"""The compiler process. It answers jobs from its standard input, and ends when that closes."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

BUG_ADVICE = "this is a bug in jocl, and JOCL_DEBUG=1 shows the details"
_STACK_BYTES = 128 << 20  # LLVM recurses over long chains of instructions
_RECURSION_LIMIT = 20_000
_JOBS_PER_FULL_COLLECTION = 200
_PEAK_MEMORY = 400 << 20  # a process that has needed more is replaced


def is_debugging() -> bool:
    return os.environ.get("JOCL_DEBUG", "") not in ("", "0")


def answer(job: str, arguments: tuple[object, ...]) -> Iterator[tuple[str, Any]]:
    """A "value" for each result, then a "failure", or an "end" that says if more jobs may come."""
    module, _, name = job.partition(":")
    try:
        result = getattr(importlib.import_module(f".{module}", __package__), name)(*arguments)
        for value in result if isinstance(result, Iterator) else [result]:
            yield "value", value
    except MemoryError:
        yield "failure", "the compiler ran out of memory"
    except Exception as error:
        message = f"internal compiler error ({type(error).__name__}); {BUG_ADVICE}"
        if is_debugging():
            import traceback

            message = f"internal compiler error\n{traceback.format_exc()}"
        yield "failure", message
    else:
        yield "end", _peak_memory() < _PEAK_MEMORY


def _peak_memory() -> int:
    """Where the system tells it. Linux's getrusage would count the parent's memory too."""
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as file:
        return int(file.read().partition(b"VmHWM:")[2].split()[0]) << 10
    return 0


def serve() -> None:
    """This thread only listens, so that it notices at once when the application has gone."""
    import pickle
    import queue

    replies = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # nothing that is printed may pass for a reply
    os.chdir(os.path.abspath(os.sep))  # so as not to keep the application's folder in use
    jobs: queue.SimpleQueue[tuple[str, tuple[object, ...]]] = queue.SimpleQueue()

    def work() -> None:
        try:
            for count in itertools.count(1):
                for reply in answer(*jobs.get()):
                    replies.write(pickle.dumps(reply))
                    replies.flush()
                # Garbage is collected between jobs, and mostly only what the last one made.
                gc.collect(0 if count % _JOBS_PER_FULL_COLLECTION else 2)
        finally:
            os._exit(1)

    gc.disable()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=work).start()
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    os._exit(0)
