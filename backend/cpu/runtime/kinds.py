"""Sorts a kernel's launches into kinds, and notes which integer arguments each kind never changes.

Those are mostly sizes and counts, and tuned code that knows them has shorter address arithmetic,
no divisions and unrolled loops. The sizes of `local` arguments and of small buffers count too: they
spare bounds checks, and a table can be kept in registers. An argument that has changed once is
never taken for granted again.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ...compiler import abi
from ...optimisations import Optimisation
from ...quick_dataclasses import replace
from ..kernel_code import KernelJobs
from .tuning import Subject, Tuning, tuning_mode

_MAX_KINDS = 64
_MOST_STEADY_BYTES = 4096
"""A larger buffer holds data and not a table, so its size is more likely to change."""
_Picker = Callable[[tuple[Any, ...]], object]


class _Current(NamedTuple):
    """A tuning and its test of a launch's arguments. Threads must see them change together."""

    tuning: Tuning
    pick_steady: _Picker | None
    expected: object


class Kind:
    """Launches that the same tuned code can run, as long as their steady arguments stay."""

    def __init__(self, subject: Subject, launch: abi.Specialisation | None) -> None:
        self._subject, self._launch, self._mode = subject, launch, tuning_mode()
        if launch is None or subject.jobs.settings.sanitize:
            self._mode = self._mode._replace(name="off")
        self._current: _Current | None = None

    def tuning_for(self, arguments: tuple[Any, ...]) -> Tuning:
        current = self._current
        if current and (
            current.pick_steady is None or current.pick_steady(arguments) == current.expected
        ):
            return current.tuning
        now = self._integers(arguments)
        before: abi.Steady | None = None
        if current:
            before = current.tuning.steady
        elif now:
            before = self._subject.recall_steady(self._launch)
        steady = now if before is None else tuple(each for each in now if each in before)
        launch = self._launch and replace(self._launch, steady=steady)
        large = tuple(
            index
            for index, value in enumerate(arguments)
            if self._is_buffer(index) and value and value.size >= abi.LARGE_BUFFER_BYTES
        )
        tuning = Tuning(
            self._subject, launch, self._mode, varies=steady != now, large_buffers=large
        )
        pick = self._picker([index for index, _ in steady])
        self._current = _Current(tuning, pick, pick and pick(arguments))
        if current:
            current.tuning.retire()
        return tuning

    def _integers(self, arguments: tuple[Any, ...]) -> abi.Steady:
        jobs = self._subject.jobs
        if self._mode.name == "off" or not jobs.settings.allows(Optimisation.STEADY_ARGUMENTS):
            return ()
        found = []
        for index in abi.steady_parameters(jobs.signature.parameters):
            value = arguments[index]
            if not self._is_buffer(index):
                number = value if isinstance(value, int) else int.from_bytes(value, sys.byteorder)
                found.append((index, number))
            elif value is not None and 0 < value.size <= _MOST_STEADY_BYTES:
                found.append((index, value.size))
        return tuple(found)

    def _is_buffer(self, index: int) -> bool:
        return self._subject.jobs.signature.parameters[index].kind in ("global", "constant")

    def _picker(self, steady: list[int]) -> _Picker | None:
        buffers = [index for index in steady if self._is_buffer(index)]
        others = [index for index in steady if index not in buffers]
        pick: _Picker | None = operator.itemgetter(*others) if others else None
        if not buffers:
            return pick
        return lambda given: (pick and pick(given), [given[n] and given[n].size for n in buffers])


class Kinds:
    """Those of one kernel."""

    def __init__(self, jobs: KernelJobs) -> None:
        self._subject = Subject(jobs)
        self._kinds: dict[abi.Specialisation | None, Kind] = {}

    def find(self, launch: abi.Specialisation | None) -> Kind:
        """None stands for launches that only generic code can run."""
        kind = self._kinds.get(launch)
        if kind is None:
            if launch and len(self._kinds) >= _MAX_KINDS:
                return self.find(None)
            kind = self._kinds.setdefault(launch, Kind(self._subject, launch))
        return kind
