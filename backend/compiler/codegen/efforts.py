"""How hard LLVM works, and which of its passes each effort leaves out."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import llvmlite.binding as binding

from ..parallel import allowance


class Effort(IntEnum):
    """Past the least, time grows faster than a function's length."""

    MINIMAL = 0
    QUICK = 1
    FULL = 2
    VECTORISING = 3
    """As FULL, for code that runs one item at a time. It unrolls, and makes a `float8` a vector."""
    IN_ORDER = 4
    """As FULL, but a gang's parts keep taking turns. To save registers LLVM would finish one before
    it begins the next, which leaves the processor waiting along one chain of results."""


_DISPENSABLE = (
    "enable-misched",
    "disable-lsr",
    "disable-machine-sink",
    "disable-machine-licm",
    "disable-copyprop",
    "disable-early-taildup",
    "disable-tail-duplicate",
    "disable-postra-machine-licm",
    "disable-postra-machine-sink",
    "disable-constant-hoisting",
    "disable-ssc",
    "disable-branch-fold",
    "disable-cgp",
    "disable-machine-cse",
    "disable-early-ifcvt",
    "disable-mergeicmps",
    "disable-partial-libcall-inlining",
    "lower-interleaved-accesses",
    "combiner-store-merging",
)
"""They take a quarter of the back end's time, and gain a few percent."""
_REORDERING = "enable-misched", "disable-machine-sink", "instcombine-code-sinking"
_LEFT_OUT: dict[int, tuple[str, ...]] = {
    Effort.MINIMAL: _DISPENSABLE,
    Effort.QUICK: _DISPENSABLE,
    Effort.IN_ORDER: _REORDERING,
}
"""The passes, by the names of their switches."""

_lock = threading.Lock()
_off: set[str] = set()


def _leave_out(switches: tuple[str, ...]) -> None:
    with _lock:
        for name in _off.symmetric_difference(switches):
            is_on = name in _off
            binding.set_option("", f"-{name}={is_on != name.startswith('disable'):d}")
        _off.clear()
        _off.update(switches)


@contextmanager
def switched_for(effort: int) -> Iterator[None]:
    """The switches are the whole process's, so threads side by side must need the same ones.

    Setting them takes a millisecond. They are put back only where others may use LLVM too.
    """
    _leave_out(_LEFT_OUT.get(effort, ()))
    try:
        yield
    finally:
        if not allowance.owns_process:
            _leave_out(())
