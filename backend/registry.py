"""Finds backends by name, and loads each one the first time that it is asked for."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .errors import CLInvalidValueException
from .interface import Backend, Platform

ENTRY_POINT_GROUP = "jocl.backends"
_BUILT_IN = {
    "pyopencl": f"{__package__}.opencl.backend:OpenCLBackend",
    "llvmlite": f"{__package__}.cpu.backend:CpuBackend",
}
_HEAD_STARTS = {"llvmlite": f"{__package__}.cpu.process:start_ahead"}
"""What a first run waits for longest, and so begins even before its backend is loaded."""


class Loaded(NamedTuple):
    """A backend and its platforms. One that is broken has only `problems`."""

    backend: Backend | None
    platforms: Sequence[Platform]
    problems: Sequence[str]


_lock = threading.RLock()
_loaded: dict[str, Loaded] = {}
_exit_actions: list[Callable[[], object]] = []


def _targets() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    plug_ins = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    return _BUILT_IN | {name: plug_ins[name] for name in sorted(plug_ins.keys() - _BUILT_IN.keys())}


def backend_names() -> list[str]:
    """The built-in backends, then the plug-ins."""
    return list(_targets())


def load(name: str) -> Loaded:
    """The backend of that name. Only an unknown name raises."""
    with _lock:
        if name not in _loaded:
            target = _BUILT_IN.get(name) or _targets().get(name)
            if target is None:
                known = ", ".join(backend_names())
                raise CLInvalidValueException(f"there is no backend {name!r}; there are: {known}")
            _loaded[name] = _start(name, target)
        return _loaded[name]


def anticipate_context(name: str) -> None:
    """Tells a backend that it will probably be asked for a context."""
    with _lock:
        if name in _HEAD_STARTS and name not in _loaded:
            with contextlib.suppress(ImportError):  # loading the backend reports it
                _find(_HEAD_STARTS[name])()
        backend = load(name).backend
    if backend:
        backend.anticipate_context()


def _find(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(importlib.import_module(module), attribute)


def _start(name: str, target: str) -> Loaded:
    try:
        backend: Backend = _find(target)()
        platforms = tuple(backend.list_platforms())
    except Exception as error:  # a broken backend must cost only its own platforms
        return Loaded(None, (), (f"backend {name!r} failed: {type(error).__name__}: {error}",))
    at_exit(backend.shutdown)
    return Loaded(backend, platforms, tuple(backend.problems))


def at_exit(action: Callable[[], object]) -> None:
    """Unlike `atexit.register`, runs `action` only after jocl has cancelled builds and queues."""
    _exit_actions.append(action)


@atexit.register  # before the public objects register theirs, and so it runs after
def _shut_down() -> None:
    while _exit_actions:
        _exit_actions.pop()()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
