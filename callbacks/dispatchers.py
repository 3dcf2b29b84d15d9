"""Executors that run callbacks on the thread of a Qt, Tk or asyncio event loop.

Each imports its toolkit only when made, takes jobs from any thread without blocking, keeps their
order, and cancels the futures of jobs that come after its window or loop has gone.
"""

from __future__ import annotations

import atexit
import importlib
import math
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from .locks import Monitor
from .workers import log_error

if TYPE_CHECKING:
    import asyncio
    import tkinter

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _JobFuture(Future[_T]):
    """Logs an exception that nobody has asked for, since most callers drop a job's future."""

    def __init__(self) -> None:
        super().__init__()
        self._condition = Monitor()
        self._was_asked = False

    def result(self, timeout: float | None = None) -> _T:
        self._was_asked = True
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._was_asked = True
        return super().exception(timeout)

    def __del__(self) -> None:
        if not getattr(self, "_was_asked", True) and self.done() and not self.cancelled():
            error = self.exception()
            if isinstance(error, Exception):
                log_error("a job that was given to a dispatcher raised", error=error)


class _Job:
    """One call for a loop to make. If the loop drops it instead, its future is cancelled."""

    _future: Future[Any] | None = None

    def __init__(
        self, future: Future[Any], call: Callable[[], object], is_wanted: Callable[[], bool]
    ) -> None:
        self._future, self._call, self._is_wanted = future, call, is_wanted

    def __call__(self) -> None:
        if not self._is_wanted():
            self.drop()
        future, self._future = self._future, None
        if future is not None and future.set_running_or_notify_cancel():
            try:
                future.set_result(self._call())
            except BaseException as error:
                future.set_exception(error)
                if not isinstance(error, Exception):  # such as sys.exit(), which is for the loop
                    raise
            finally:
                del future  # a traceback holds this frame, and would hold the future in a cycle

    def drop(self) -> None:
        future, self._future = self._future, None
        if future is not None:
            future.cancel()
            future.set_running_or_notify_cancel()  # wakes concurrent.futures.wait

    __del__ = drop


def _run_present(jobs: deque[_Job], seconds: float = math.inf) -> None:
    """Leaves out the jobs that arrive meanwhile, or an animation would starve the loop."""
    deadline = time.monotonic() + seconds
    for _ in range(len(jobs)):
        if not jobs or time.monotonic() > deadline:  # a job may run a nested loop
            return
        jobs.popleft()()


class _LoopDispatcher(Executor):
    _is_open = True

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Has the event loop's thread call `fn`, and returns a future at once.

        If `fn` raises and nobody asks the future, the exception goes to the logger `jocl`. If the
        loop has gone, the future is cancelled.
        """
        future: Future[_T] = _JobFuture()
        job = _Job(future, partial(fn, *args, **kwargs), self._is_wanted)
        if not self._is_open or not self._post(job):
            job.drop()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Drops the jobs that have not run, and all later ones. Never waits."""
        self._is_open = False

    def _is_wanted(self) -> bool:
        return self._is_open

    def _post(self, job: _Job) -> bool:
        raise NotImplementedError


class AsyncioDispatcher(_LoopDispatcher):
    """Runs callbacks in an asyncio loop, by default the running one, until that loop closes.

    Raises:
        RuntimeError: No loop is given, and none is running.

    Threads:
        Any thread may submit jobs. They run in order on the loop's thread.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        import asyncio

        self._loop = loop or asyncio.get_running_loop()

    def _post(self, job: _Job) -> bool:
        try:
            self._loop.call_soon_threadsafe(job)
        except RuntimeError:  # the loop is closed
            return False
        return True


# Each binding's module with the function that tells whether a wrapper's C++ object still exists.
_QT_BINDINGS: dict[str, tuple[str, Callable[[Any, object], bool]]] = {
    "PySide6": ("shiboken6", lambda module, owner: module.isValid(owner)),
    "PyQt6": ("PyQt6.sip", lambda module, owner: not module.isdeleted(owner)),
}


_QT_WAIT_SECONDS = 5.0
"""The longest wait for another thread to set the relay up. After a fork, it is gone for good."""


def _qt_exists(binding: str, wrapper: object) -> bool:
    module, exists = _QT_BINDINGS[binding]
    return exists(importlib.import_module(module), wrapper)


class _QtRelay:
    """Carries jobs to the GUI thread. A process has one for each binding.

    Qt crashes if another thread sends a signal while the application is being destroyed. So a job
    is announced by a byte on a socket, which the GUI thread watches.
    """

    def __init__(self, binding: str) -> None:
        import socket

        self._binding = binding
        self._core = importlib.import_module(f"{binding}.QtCore")
        self._jobs: deque[_Job] = deque()
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._ear.setblocking(False)
        self._opening = threading.RLock()
        self._is_exiting = False
        self._listener = self._new_listener()
        atexit.register(self._close)  # after the binding registered its own, so this runs before

    def post(self, job: _Job) -> bool:
        """False means that there is no application left to run the job."""
        if self._is_exiting or not (_qt_exists(self._binding, self._listener) or self._reopen()):
            return False
        self._jobs.append(job)
        self._ring()
        return True

    def _ring(self) -> None:
        with suppress(OSError):  # if the socket is full, the GUI thread will wake anyway
            self._bell.send(b"!")

    def _reopen(self) -> bool:
        """Each application takes the listener along as it ends, and the jobs that were left."""
        if not self._opening.acquire(timeout=_QT_WAIT_SECONDS):
            return False
        left = []
        try:
            if not (self._is_exiting or _qt_exists(self._binding, self._listener)):
                left = [self._jobs.popleft() for _ in range(len(self._jobs))]
                if not self._core.QCoreApplication.startingUp():
                    self._listener = self._new_listener()
            return _qt_exists(self._binding, self._listener)
        finally:
            self._opening.release()
            for job in left:
                job.drop()

    def _new_listener(self) -> Any:
        """A QObject that begins to watch the socket as soon as the GUI thread handles events."""
        core = self._core
        is_pyside = self._binding == "PySide6"
        signal, slot = (core.Signal, core.Slot) if is_pyside else (core.pyqtSignal, core.pyqtSlot)

        def start(listener: Any) -> None:
            listener.setParent(core.QCoreApplication.instance())  # so it goes after the shutdown
            notifier = core.QSocketNotifier(
                self._ear.fileno(), core.QSocketNotifier.Type.Read, listener
            )
            notifier.activated.connect(listener.run)

        def run(_: object) -> None:
            with suppress(OSError):
                self._ear.recv(1 << 16)
            if len(self._jobs) > 1:  # the first may open a modal dialog, whose loop runs the rest
                self._ring()
            _run_present(self._jobs)

        members = {"made": signal(), "start": slot()(start), "run": slot()(run)}
        listener = type("JoclRelay", (core.QObject,), members)()
        application = core.QCoreApplication.instance()
        if application is not None and core.QThread.currentThread() == application.thread():
            listener.start()
            return listener
        if application is not None:
            listener.moveToThread(application.thread())
        listener.made.connect(listener.start, core.Qt.ConnectionType.QueuedConnection)
        listener.made.emit()
        return listener

    def _close(self) -> None:
        self._is_exiting = True
        if self._opening.acquire(timeout=_QT_WAIT_SECONDS):
            self._opening.release()
        self._bell.close()
        self._ear.close()


_qt_relay = cache(_QtRelay)


class QtDispatcher(_LoopDispatcher):
    """Runs callbacks in Qt's event loop, with PySide6 or PyQt6, until `owner` is destroyed.

    `owner` is a QObject. The dispatcher does not keep it alive.

    Raises:
        TypeError: `owner` is not a QObject, or neither binding has been imported.

    Threads:
        Any thread may submit jobs. They run in order on Qt's GUI thread. Before the `QApplication`
        exists, only the thread that will create it may create a dispatcher.
    """

    def __init__(self, owner: object = None) -> None:
        if owner is None:
            used = [name for name in _QT_BINDINGS if f"{name}.QtCore" in sys.modules]
        else:
            packages = {base.__module__.partition(".")[0] for base in type(owner).__mro__}
            used = [name for name in _QT_BINDINGS if name in packages]
        if not used:
            raise TypeError(
                "QtDispatcher needs PySide6 or PyQt6: import one of them first"
                if owner is None
                else f"the owner of a QtDispatcher is a PySide6 or PyQt6 QObject, not {owner!r}"
            )
        self._binding = used[0]
        self._relay = _qt_relay(self._binding)
        self._owner = None if owner is None else weakref.ref(owner)

    def _is_wanted(self) -> bool:
        if self._owner is None or not self._is_open:
            return self._is_open
        owner = self._owner()
        return owner is not None and _qt_exists(self._binding, owner)

    def _post(self, job: _Job) -> bool:
        try:
            return self._relay.post(job)
        except RuntimeError:  # Qt has been torn down
            return False


_TK_TURN_SECONDS = 0.01
"""How long jobs run in a row before Tk gets to draw and take input."""
_TK_POLL_MS = 5
# Tcl aborts if an interpreter is freed on another thread, as it would be when a worker drops a
# callback that is the last to refer to a closed window.
_tk_interpreters: set[object] = set()


class TkDispatcher(_LoopDispatcher):
    """Runs callbacks in Tk's event loop, until the widget `root` is destroyed.

    Threads:
        Create it on Tk's thread, which then polls for jobs and runs them in order. Any thread may
        submit jobs.
    """

    def __init__(self, root: tkinter.Misc) -> None:
        jobs: deque[_Job] = deque()
        self._jobs = jobs
        _tk_interpreters.add(root.tk)
        dispatcher = weakref.ref(self)  # a job refers to its dispatcher, so none is lost
        timer: str

        def poll() -> None:
            nonlocal timer
            living = dispatcher()
            if living is None:
                return
            timer = root.after(_TK_POLL_MS, poll)  # for a job that opens a modal dialog
            if jobs:
                _run_present(jobs, _TK_TURN_SECONDS)
                if living._is_open:  # Tk draws only while no timer is due, so count from now
                    root.after_cancel(timer)
                    timer = root.after(_TK_POLL_MS, poll)

        def on_destroy() -> None:
            living = dispatcher()
            root.after_cancel(timer)
            if living is not None:
                living.shutdown()
            while jobs:
                jobs.popleft().drop()

        timer = root.after(_TK_POLL_MS, poll)
        # Under a tag of its own, as the application's bind() replaces the widget's bindings.
        command = root.register(on_destroy)
        root.bind_class(f"jocl{command}", "<Destroy>", command)
        root.bindtags((f"jocl{command}", *root.bindtags()))

    def _post(self, job: _Job) -> bool:
        self._jobs.append(job)
        return self._is_open
