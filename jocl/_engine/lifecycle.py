"""What happens to living contexts when the interpreter exits or the process forks."""

from __future__ import annotations

import atexit
import os
import time
import weakref
from typing import TYPE_CHECKING

from ..backend import registry  # noqa: F401  # its exit hook must be registered before ours
from ..platforms import is_orphaned
from .building import build_threads

if TYPE_CHECKING:
    from ..context import CLContext
    from .session import Session

_CALLBACK_GRACE = 1.0
"""Seconds that exit waits, in all, for the callbacks that are already running."""
_CODE_GRACE = 3.0
"""Seconds that exit waits, in all, for the code of kernels that have been launched."""
_FAULT_GRACE = 0.25
"""Seconds that exit waits, in all, for kernels that might yet fault."""

_contexts: weakref.WeakKeyDictionary[Session, weakref.ref[CLContext]] = weakref.WeakKeyDictionary()
"""A session outlives its context for as long as it has work."""


def enrol(session: Session, context: CLContext) -> None:
    _contexts[session] = weakref.ref(context)


def _living_sessions() -> list[Session]:
    sessions = [reference() for reference in _contexts.keyrefs()]
    return [session for session in sessions if session and not session.is_orphaned]


def _at_exit() -> None:
    living = _living_sessions()
    for session in living:
        session.courier.silence()
    deadline = time.monotonic() + _CODE_GRACE
    for session in living:
        session.wait_for_code(deadline)
    deadline = time.monotonic() + _FAULT_GRACE
    for session in living:
        session.show_unheard(deadline)
        session.cancel()
    deadline = time.monotonic() + _CALLBACK_GRACE
    for session in living:
        session.courier.thread.drain(max(0, deadline - time.monotonic()))
    for session in living:
        session.cancel()  # what those callbacks started
    build_threads.drain()  # a driver aborts if it is unloaded in the middle of a build


def _after_fork() -> None:
    for session in _living_sessions():
        if is_orphaned(session.devices[0].platform):
            session.orphan(_contexts[session]())
        else:
            session.after_fork()


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
