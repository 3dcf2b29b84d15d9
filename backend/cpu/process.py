"""Runs the compiler in long-lived processes of its own (see `process_main` for the other end).

That leaves the GIL to the application, lets builds run side by side and be killed, and turns an
abort in LLVM into one failed build.
"""

from __future__ import annotations

import contextlib
import enum
import os
import queue
import sys
import threading
import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from .. import registry
from . import process_main

if TYPE_CHECKING:
    from ..interface import Cancellation

_IDLE_KEPT = 2
# An editor cancels build after build, and would never have a warm compiler if each one killed it.
# So a few cancelled builds may run on, unheeded, for some seconds; longer in a new process.
_MOST_REPRIEVED = 2
_REPRIEVE_SECONDS = 0.5
_FIRST_REPRIEVE_SECONDS = 3.0
# The package is named by its folder, since an editable install can be found only through `site`,
# which is slow. Ctrl-C in a terminal reaches this process too, and is the application's business.
_BOOTSTRAP = """\
import sys, _signal
_signal.signal(_signal.SIGINT, _signal.SIG_IGN)
name, folder, *sys.path = sys.argv[1:]
root, backend = name.rpartition(".")[0], type(sys)(name)
sys.modules[root], sys.modules[name] = type(sys)(root), backend
sys.modules[root].__path__, backend.__path__ = [], [folder]
__import__(name + ".cpu.process_main", fromlist=["serve"]).serve()
"""
_CANCELLED = "the build was cancelled"


class CompilerFailure(Exception):
    """The compiler itself broke down. The message is fit for a build log."""


class Role(enum.Enum):
    """A job has a process to itself, so that a build never waits behind tuning."""

    BUILD = enum.auto()
    TUNING = enum.auto()
    """May borrow an unused build process, which is warm already."""
    IDLE_TUNING = enum.auto()
    """Runs only when a core has nothing else to do."""


class _Process:
    def __init__(self, role: Role) -> None:
        import subprocess  # a program that the cache knows needs none of this

        backend = __name__.rsplit(".", 2)[0]
        folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        paths = [os.path.abspath(path) for path in sys.path if isinstance(path, str)]
        self.role = role
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW
            flags |= subprocess.IDLE_PRIORITY_CLASS if role is Role.IDLE_TUNING else 0
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-S", "-c", _BOOTSTRAP, backend, folder, *paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if process_main.is_debugging() else subprocess.DEVNULL,
                creationflags=flags,
            )
        except OSError as error:
            raise CompilerFailure(f"the compiler process could not be started: {error}") from None
        self._requests: Any = self._child.stdin
        self._replies: Any = self._child.stdout
        self._inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.is_warm = False
        _processes.add(self)
        threading.Thread(target=self._listen, name="jocl-compiler", daemon=True).start()
        if role is Role.IDLE_TUNING and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._child.pid, 19)
                if sys.platform == "linux":
                    os.sched_setscheduler(self._child.pid, os.SCHED_IDLE, os.sched_param(0))

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def _listen(self) -> None:
        import pickle

        with contextlib.suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            while True:
                self._inbox.put(pickle.load(self._replies))
        self.kill()
        self._inbox.put(("failure", _explain_death(self._child.wait())))

    def send(self, job: str, arguments: tuple[object, ...]) -> None:
        import pickle

        with contextlib.suppress(OSError, ValueError):  # the listener will say that it has died
            self._requests.write(pickle.dumps((job, arguments)))
            self._requests.flush()

    def replies(self) -> Iterator[tuple[str, Any]]:
        while True:
            yield self._inbox.get()

    def interrupt(self) -> None:
        self._inbox.put(("failure", _CANCELLED))

    def forget_interruption(self) -> None:
        """One that came after the job's last reply must not fail the next job."""
        while not self._inbox.empty():
            self._inbox.get()

    def sit_out(self) -> None:
        """Let a cancelled job end, if it does so soon, and keep the process."""
        seconds = _REPRIEVE_SECONDS if self.is_warm else _FIRST_REPRIEVE_SECONDS
        deadline = time.monotonic() + seconds
        kind, value = "value", None
        with contextlib.suppress(queue.Empty):
            while kind == "value":
                kind, value = self._inbox.get(timeout=max(0, deadline - time.monotonic()))
        _reprieved.discard(self)
        if kind == "end" and value:
            _put_back(self)
        else:
            self.close()

    def kill(self) -> None:
        self._child.kill()

    def close(self, wait: bool = True) -> None:
        self.kill()
        if wait:
            self._child.wait()
        self.abandon()
        _processes.discard(self)

    def abandon(self) -> None:
        """Close the pipes beneath their buffers, whose locks may be held."""
        self._requests.raw.close()
        self._replies.raw.close()
        self._child.returncode = self._child.returncode or 0


def _explain_death(status: int) -> str:
    import signal

    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if -status == getattr(signal, "SIGKILL", None):
        return "the compiler process was killed, perhaps for lack of memory; try building again"
    return f"the compiler process ended unexpectedly ({cause}); {process_main.BUG_ADVICE}"


_lock = threading.Lock()
_in_process = threading.Lock()
_processes: set[_Process] = set()
_idle: list[_Process] = []
_reprieved: set[_Process] = set()


def _acquire(role: Role) -> _Process:
    roles = (role, Role.BUILD) if role is Role.TUNING else (role,)
    while True:
        with _lock:
            process = next((each for kind in roles for each in _idle if each.role is kind), None)
            if process is None:
                break
            _idle.remove(process)
        if process.is_alive:
            return process
        process.close()
    return _Process(role)


def _put_back(process: _Process) -> None:
    process.is_warm = True
    with _lock:
        _idle.insert(0, process)  # the one used last is the warmest
        peers = [each for each in _idle if each.role is process.role]
        surplus = peers[_IDLE_KEPT:]
        for each in surplus:
            _idle.remove(each)
    for each in surplus:
        each.close()


def stream(
    job: str, *arguments: object, stop: Cancellation | None = None, role: Role = Role.BUILD
) -> Iterator[Any]:
    """What "module:function", within this package, yields or returns. Raises CompilerFailure."""
    if not _can_start_interpreter():
        yield from _unwrap(_answer_here(job, arguments))
        return
    process = _acquire(role)
    is_reusable = is_running = False
    try:
        with stop.on_cancel(process.interrupt) if stop else contextlib.nullcontext():
            process.send(job, arguments)
            is_reusable = yield from _unwrap(process.replies())
    except CompilerFailure as failure:
        is_running = failure.args == (_CANCELLED,)
        raise
    finally:
        if is_running and role is Role.BUILD and len(_reprieved) < _MOST_REPRIEVED:
            _reprieved.add(process)
            with contextlib.suppress(RuntimeError):  # the interpreter is exiting, and will end it
                threading.Thread(target=process.sit_out, name="jocl-compiler", daemon=True).start()
        elif is_reusable:
            process.forget_interruption()
            _put_back(process)
        else:
            process.close()


def _can_start_interpreter() -> bool:
    """In a frozen application, or one that embeds Python, `sys.executable` is the application."""
    name = os.path.basename(sys.executable or "").lower()
    return "python" in name and not getattr(sys, "frozen", False)


def _answer_here(job: str, arguments: tuple[object, ...]) -> Iterator[tuple[str, Any]]:
    """For an application that cannot start an interpreter. Jobs take turns, a reply at a time."""
    replies = process_main.answer(job, arguments)
    while True:
        with _in_process:
            reply = next(replies)
        yield reply


def _unwrap(replies: Iterator[tuple[str, Any]]) -> Generator[Any, None, Any]:
    for kind, value in replies:
        if kind == "failure":
            raise CompilerFailure(value)
        if kind == "end":
            return value
        yield value
    return False


def call(job: str, *arguments: object, stop: Cancellation | None = None) -> Any:
    (result,) = stream(job, *arguments, stop=stop)
    return result


def dismiss_tuners() -> None:
    """End the unused processes that tune kernels."""
    with _lock:
        dismissed = [process for process in _idle if process.role is not Role.BUILD]
        _idle[:] = [process for process in _idle if process.role is Role.BUILD]
    for process in dismissed:
        process.close()


def _shut_down() -> None:
    """A process would also end by itself, when its pipe closes."""
    for process in list(_processes):
        process.close(wait=process.role is not Role.IDLE_TUNING)  # even dying needs a free core


def _forget_after_fork() -> None:
    """The processes are the parent's, and must see their pipes close when it ends."""
    global _lock, _in_process
    _lock, _in_process = threading.Lock(), threading.Lock()
    for process in _processes:
        process.abandon()
    _processes.clear()
    _idle.clear()
    _reprieved.clear()


registry.at_exit(_shut_down)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
