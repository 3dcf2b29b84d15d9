"""What happens to living contexts when the interpreter exits or the process forks."""

from __future__ import annotations

import atexit
import ctypes
import os
import threading
import time
import weakref
from typing import TYPE_CHECKING

from .backend import registry  # noqa: F401  # its exit hook must be registered before ours
from .building import build_threads
from .resource import CLResource

if TYPE_CHECKING:
    from .context import CLContext

_CALLBACK_GRACE = 1.0
"""Seconds that exit waits, in all, for the callbacks that are already running."""

contexts: weakref.WeakSet[CLContext] = weakref.WeakSet()


def _living_contexts() -> list[CLContext]:
    return [context for context in contexts if not context._is_orphaned]


def _at_exit() -> None:
    living = _living_contexts()
    for context in living:
        context._courier.is_silenced = True
    for context in living:
        context._cancel()
    deadline = time.monotonic() + _CALLBACK_GRACE
    for context in living:
        context._courier.thread.drain(max(0, deadline - time.monotonic()))
    for context in living:
        context._cancel()  # what those callbacks started
    build_threads.drain()  # a driver aborts if it is unloaded in the middle of a build


def _after_fork() -> None:
    for context in _living_contexts():
        context._changed = threading.Condition()
        if context._devices[0].platform._is_orphaned:
            _orphan(context)
            continue
        for scheduler in context._schedulers:
            scheduler.after_fork()
        for build in list(context._builds):
            build.after_fork()


def _orphan(context: CLContext) -> None:
    """Even releasing a driver's handle can hang in the child, so every one is leaked."""
    context._is_orphaned = True
    for resource in (context, *context._living(CLResource)):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(vars(resource))))
        resource._handle = None
    context._forget_launches()


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
