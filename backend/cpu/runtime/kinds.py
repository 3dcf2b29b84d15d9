"""Sorts a kernel's launches into kinds, and notes which integer arguments each kind never changes.

Those are mostly sizes and counts, and tuned code that knows them has shorter address arithmetic,
no divisions and unrolled loops. The sizes of `local` arguments count too, and spare bounds checks.
An argument that has changed once is never taken for granted again.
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


class _Current(NamedTuple):
    """A tuning and its test of a launch's arguments. Threads must see them change together."""

    tuning: Tuning
    pick_steady: Callable[[tuple[Any, ...]], object] | None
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
        tuning = Tuning(self._subject, launch, self._mode)
        pick = operator.itemgetter(*(index for index, _ in steady)) if steady else None
        self._current = _Current(tuning, pick, pick and pick(arguments))
        if current:
            current.tuning.retire()
        return tuning

    def _integers(self, arguments: tuple[Any, ...]) -> abi.Steady:
        jobs = self._subject.jobs
        if self._mode.name == "off" or not jobs.settings.allows(Optimisation.STEADY_ARGUMENTS):
            return ()
        values = {n: arguments[n] for n in abi.steady_parameters(jobs.signature.parameters)}
        return tuple(
            (index, value if isinstance(value, int) else int.from_bytes(value, sys.byteorder))
            for index, value in values.items()
        )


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
