"""Executors that run callbacks on the thread of a Qt, Tk or asyncio event loop.

Each imports its toolkit only when made, takes jobs from any thread without blocking, keeps their
order, and cancels the futures of jobs that come after its window or loop has gone.
"""

from __future__ import annotations

import importlib
import sys
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    import asyncio
    import tkinter

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Job = Callable[[], None]


class _LoopDispatcher(Executor):
    _is_open = True

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Has the loop's thread call `fn`. Any thread may call this."""
        future: Future[_T] = Future()
        if not self._post(partial(self._run, future, partial(fn, *args, **kwargs))):
            future.cancel()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Drops the jobs that have not run, and all later ones. Never waits."""
        self._is_open = False

    def _run(self, future: Future[_T], call: Callable[[], _T]) -> None:
        if not self._is_wanted():
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    def _is_wanted(self) -> bool:
        return self._is_open

    def _post(self, job: _Job) -> bool:
        raise NotImplementedError


class AsyncioDispatcher(_LoopDispatcher):
    """Runs callbacks on the thread of `loop`, by default the running one. Silent once it closes."""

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


@cache
def _qt_relay(binding: str) -> Any:
    """One object a process, so that it outlives its signals and no worker ever destroys it."""
    core = importlib.import_module(f"{binding}.QtCore")
    is_pyside = binding == "PySide6"
    signal, slot = (core.Signal, core.Slot) if is_pyside else (core.pyqtSignal, core.pyqtSlot)
    jobs: deque[_Job] = deque()

    def run_next(_: object) -> None:
        jobs.popleft()()

    members = {"jobs": jobs, "posted": signal(), "run_next": slot()(run_next)}
    relay = type("JoclRelay", (core.QObject,), members)()
    application = core.QCoreApplication.instance()
    if application is not None:
        relay.moveToThread(application.thread())
    relay.posted.connect(relay.run_next, core.Qt.ConnectionType.QueuedConnection)
    return relay


class QtDispatcher(_LoopDispatcher):
    """Runs callbacks on Qt's GUI thread, with PySide6 or PyQt6. Silent once `owner` is destroyed.

    `owner` is a QObject, which the dispatcher does not keep alive.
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
        module, exists = _QT_BINDINGS[self._binding]
        owner = self._owner()
        return owner is not None and exists(importlib.import_module(module), owner)

    def _post(self, job: _Job) -> bool:
        self._relay.jobs.append(job)
        try:
            self._relay.posted.emit()
        except RuntimeError:  # Qt has been torn down
            self._relay.jobs.remove(job)
            return False
        return True


_TK_POLL_MS = 5
# Tcl aborts if an interpreter is freed on another thread, as it would be when a worker drops a
# callback that is the last to refer to a closed window.
_tk_interpreters: set[object] = set()


class TkDispatcher(_LoopDispatcher):
    """Runs callbacks on the thread of the widget `root`. Silent once that is destroyed.

    Make it on that thread, which then polls for jobs: no other thread may call Tk.
    """

    def __init__(self, root: tkinter.Misc) -> None:
        jobs: deque[_Job] = deque()
        self._jobs = jobs
        _tk_interpreters.add(root.tk)
        dispatcher = weakref.ref(self)  # a job refers to its dispatcher, so none is lost
        name = str(root)
        timer: str

        def poll() -> None:
            nonlocal timer
            if dispatcher() is not None:
                timer = root.after(_TK_POLL_MS, poll)
                while jobs:
                    jobs.popleft()()

        def on_destroy(event: tkinter.Event[tkinter.Misc]) -> None:
            living = dispatcher()
            if str(event.widget) == name:  # a window hears of its children too
                root.after_cancel(timer)
                if living is not None:
                    living.shutdown()
                while jobs:
                    jobs.popleft()()

        timer = root.after(_TK_POLL_MS, poll)
        root.bind("<Destroy>", on_destroy, add=True)

    def _post(self, job: _Job) -> bool:
        if self._is_open:
            self._jobs.append(job)
        return self._is_open
