"""One compiler process, as the application sees it (`process_main` is the other end).

A process of its own leaves the GIL to the application, lets jobs run side by side and be killed,
and turns an abort in LLVM into one failed job. This is the only place that starts one.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any

from . import process_main, system
from .process_main import Reply, Request

# The package is named by its folder, since an editable install can be found only through `site`,
# which is slow. Ctrl-C in a terminal reaches this process too, and is the application's business.
_BOOTSTRAP = """\
import sys, _signal, gc
gc.disable()
_signal.signal(_signal.SIGINT, _signal.SIG_IGN)
name, folder, *sys.path = sys.argv[1:]
root, backend = name.rpartition(".")[0], type(sys)(name)
sys.modules[root], sys.modules[name] = type(sys)(root), backend
sys.modules[root].__path__, backend.__path__ = [], [folder]
__import__(name + ".cpu.process_main", fromlist=["serve"]).serve()
"""
_ROLE = "_JOCL_COMPILER_PROCESS"
_INTERPRETER = re.compile(r"pythonw?[\d.]*(t|d|_d)?(\.exe)?", re.IGNORECASE)
_own_executable: list[str] = []
_started_ahead: dict[int, Any] = {}


def use_own_executable() -> None:
    """The application promises to come here first, so it can be started as a compiler process."""
    if os.environ.get(_ROLE):
        process_main.serve()
    _own_executable[:] = [system.current.own_executable()]


def _interpreter() -> str | None:
    """In a frozen application, or one that embeds Python, `sys.executable` is not one."""
    if chosen := os.environ.get("JOCL_PYTHON"):
        return chosen
    for path in () if getattr(sys, "frozen", False) else system.current.interpreters():
        if _INTERPRETER.fullmatch(os.path.basename(path)) and os.path.isfile(path):
            return path
    return None


def can_start() -> bool:
    return bool(_own_executable or _interpreter())


def _command() -> list[str]:
    interpreter = _interpreter()
    if _own_executable and (not interpreter or getattr(sys, "frozen", False)):
        return _own_executable
    backend = __name__.rsplit(".", 2)[0]
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    paths = [os.path.abspath(path) for path in sys.path if isinstance(path, str)]
    return [str(interpreter), "-S", "-c", _BOOTSTRAP, backend, folder, *paths]


def _environment() -> dict[str, str]:
    """A PyInstaller bundle is to use the files that are unpacked already, and show no picture."""
    settings = {**os.environ, _ROLE: "1", "PYINSTALLER_SUPPRESS_SPLASH_SCREEN": "1"}
    settings.pop("PYINSTALLER_RESET_ENVIRONMENT", None)
    return settings


def _start() -> Any:
    import subprocess

    return subprocess.Popen(
        _command(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if process_main.is_debugging() else subprocess.DEVNULL,
        env=_environment(),
        creationflags=system.current.process_flags,
    )


def start_ahead() -> None:
    """Without a cache a process is sure to be needed, and it can start while the device loads.

    The first `Process` takes it over.
    """
    if can_start() and not os.path.exists(system.current.cache_folder()):
        with contextlib.suppress(OSError):  # that one tries again, and reports it
            _started_ahead[0] = _start()


def _abandon(child: Any) -> None:
    """Close the pipes beneath their buffers, whose locks may be held."""
    if child:
        child.stdin.raw.close()
        child.stdout.raw.close()
        child.returncode = child.returncode or 0


if hasattr(os, "register_at_fork"):  # it must see its pipe close when its parent ends
    os.register_at_fork(after_in_child=lambda: _abandon(_started_ahead.pop(0, None)))


class Process:
    """It starts with its first request. One thread asks and closes; any thread may kill."""

    def __init__(self) -> None:
        self._child: Any = None
        self._is_killed = False

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def has_died(self) -> bool:
        return self._child is not None and self._child.poll() is not None

    def ask(self, request: Request) -> Reply:
        """Blocks until the job ends or the process does."""
        if not (self._child or can_start()):
            return process_main.answer(request)._replace(is_worn=False)
        import pickle  # a program that the cache knows needs neither this nor subprocess

        try:
            self._child = self._child or _started_ahead.pop(0, None) or _start()
        except OSError as error:
            return Reply(None, f"the compiler process could not be started: {error}", True)
        with contextlib.suppress(OSError, EOFError, ValueError, MemoryError, pickle.PickleError):
            if not self._is_killed:
                self._child.stdin.write(pickle.dumps(request))
                self._child.stdin.flush()
                reply: Reply = pickle.load(self._child.stdout)
                return reply
        self.kill()
        return Reply(None, _explain_death(self._child.wait()), True)

    def kill(self) -> None:
        self._is_killed = True
        if self._child:
            self._child.kill()

    def close(self) -> None:
        self.kill()
        if self._child:
            self._child.wait()
            self.abandon()

    def abandon(self) -> None:
        _abandon(self._child)


def _explain_death(status: int) -> str:
    import signal

    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if -status == getattr(signal, "SIGKILL", None):
        return "the compiler process was killed, perhaps for lack of memory; try again"
    return f"the compiler process ended unexpectedly ({cause}); {process_main.BUG_ADVICE}"
