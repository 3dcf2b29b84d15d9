"""Replaces a hot kernel's first code by the fastest of several versions made for its launches.

The versions are compiled in spare time, and race within the application's own launches (see
`native.worker`). Tuning makes no launch wait, unless JOCL_TUNE asks for that.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import weakref
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...compiler import abi
from ...compiler.products import decode_versions, encode_versions
from ...errors import CLInvalidValueException
from .. import cache, compilers, host
from ..compilers import Job, Rank
from ..kernel_code import KernelJobs
from ..system import LoadError
from .loader import LoadedObject
from .native import records

HOT_NANOSECONDS = 300_000
URGENT_NANOSECONDS = 25_000_000
"""Run time after which tuning gets normal priority, since the cores may never be idle."""
_LESS_URGENT_NANOSECONDS = 3_000_000_000
"""The same, once the first candidate's draft has brought most of the gain."""
_HANDOVER_NANOSECONDS = 1_500
MAX_TUNED = 8
"""How many specialisations of one kernel are compiled."""
_MAX_TRACKED = 64
_MAX_CANDIDATES = records.MAX_VERSIONS - 1


class Version(NamedTuple):
    """A kernel's machine code, loaded."""

    code: abi.KernelCode
    loaded: LoadedObject
    origin: abi.MachineCode | None = None
    """None for the first code."""


def _load(data: bytes) -> list[Version]:
    return [
        Version(code, LoadedObject(origin.object, helpers=origin.helpers), origin)
        for origin in decode_versions(data)
        for code in origin.kernels.values()
    ]


class Lineup:
    """The versions that launches use for now. If there are several, they race; the first leads."""

    def __init__(self, versions: Sequence[Version], cost: int = 0, heat: int = 0) -> None:
        self.versions = versions
        self._replaced: list[Version] = []
        x, y, z = (max(version.code.gang[axis] for version in versions) for axis in range(3))
        self.gang = x, y, z
        self.routine = routine = records.Routine(
            cost=cost, heat=heat, handover=_HANDOVER_NANOSECONDS
        )
        for index, version in enumerate(versions):
            routine.entries[index] = version.loaded.addresses[version.code.symbol]
        if len(versions) > 1:
            self._laps = (ctypes.c_int64 * (records.LAP_WORDS * host.thread_count()))()
            routine.laps = records.pointer(self._laps)
            routine.contenders = (1 << len(versions)) - 1

    def swap(self, old: Version | None, new: Version) -> None:
        """Only for code that needs the same memory. The old code stays loaded."""
        versions = list(self.versions)
        for index, version in enumerate(self.versions):
            if version is old and version.code == new.code:
                self._replaced.append(version)
                self.routine.entries[index] = new.loaded.addresses[new.code.symbol]
                versions[index] = new  # a race that it wins must not settle on the old
        self.versions = versions


class _Subject:
    """What the tunings of one kernel share."""

    def __init__(self, jobs: KernelJobs) -> None:
        self.jobs = jobs
        self.allowance = MAX_TUNED
        self._first: dict[Job, Version] = {}

    def first_version(self, job: Job) -> Version:
        if job not in self._first:
            self._first[job] = _load(job.result)[0]._replace(origin=None)
        return self._first[job]


class Tunings:
    """One kernel's tunings, by the launches that they are for."""

    def __init__(self, jobs: KernelJobs) -> None:
        self._subject = _Subject(jobs)
        self._tunings: dict[abi.Specialisation | None, Tuning] = {}

    def find(self, launch: abi.Specialisation | None) -> Tuning:
        """None stands for launches that only generic code can run."""
        tuning = self._tunings.get(launch)
        if tuning is None:
            if launch and len(self._tunings) >= _MAX_TRACKED:
                return self.find(None)
            tuning = self._tunings.setdefault(launch, Tuning(self._subject, launch))
        return tuning


class Tuning:
    """`lineup` goes from the first code to a tuned draft, to a race, to its winner."""

    def __init__(self, subject: _Subject, launch: abi.Specialisation | None) -> None:
        self._subject = subject
        self._launch = launch
        self._mode, self._only = _mode()
        if launch is None or subject.jobs.settings.sanitize:
            self._mode = "off"
        self._first: Version | None = None
        self._candidates: list[Version] = []
        self._job: Job | None = None
        """The latest to make candidates."""
        self._is_overdue = False
        self.lineup: Lineup | None = None
        """None until `find_lineup` has succeeded."""
        winner = cache.read(self._winner_key()) if self._mode == "on" else None
        if winner is not None:
            self._mode = "off"
            if versions := _load(winner):
                self.lineup = Lineup(versions)

    def find_lineup(self) -> Lineup | Job:
        """The lineup, or a job that has been started and must end first. Raises LoadError."""
        if self.lineup:
            return self.lineup
        jobs, launch = self._subject.jobs, self._launch
        constants = launch.constants if launch else ()
        ordinary = jobs.ordinary(constants)
        first = ordinary if self._mode == "now" else jobs.soonest(constants)
        needed = [first]
        if launch and self._mode == "now":
            if self._job is None or self._job.failure:
                self._job = jobs.tuned(launch, range(_MAX_CANDIDATES))
            needed.append(self._job)
        if missing := [job for job in needed if not job.recall() or job.failure]:
            compilers.start(missing, Rank.AWAITED)
            return missing[0]
        self._first = self._subject.first_version(first)
        candidates = _load(needed[1].result) if self._mode == "now" else []
        if candidates and self._only is not None:
            versions = [candidates[self._only % len(candidates)]]
        else:
            versions = [*candidates, self._first]
        self.lineup = Lineup(versions, heat=HOT_NANOSECONDS if self._mode == "on" else 0)
        if first is not ordinary:
            ordinary.when_done(
                partial(Tuning._replace_draft, weakref.ref(self), weakref.ref(ordinary))
            )
            compilers.start([ordinary], Rank.OVERDUE)
        return self.lineup

    @staticmethod
    def _replace_draft(reference: weakref.ref[Tuning], made: weakref.ref[Job]) -> None:
        """A launch that is running takes the new code from its next work-group on."""
        tuning, job = reference(), made()
        if tuning and tuning.lineup and job and not job.failure:
            with contextlib.suppress(LoadError):  # this costs only speed
                draft, tuning._first = tuning._first, tuning._subject.first_version(job)
                tuning.lineup.swap(draft, tuning._first)

    def review(self, lineup: Lineup, busy: int) -> None:
        """Hear that a launch of `busy` nanoseconds has made a lineup hot, or ended its race."""
        if lineup is not self.lineup:
            return
        if len(lineup.versions) > 1:
            self._settle_on(lineup.versions[lineup.routine.leader])
        elif self._job:
            lineup.routine.heat = _LESS_URGENT_NANOSECONDS
            self._is_overdue = True
            compilers.start([self._job], Rank.OVERDUE)
        elif self._subject.allowance > 0:
            self._subject.allowance -= 1
            remaining = URGENT_NANOSECONDS - busy
            lineup.routine.heat = remaining if remaining > 0 else _LESS_URGENT_NANOSECONDS
            self._request(Rank.FIRST_TUNING if remaining > 0 else Rank.OVERDUE, is_draft=True)

    def _request(self, rank: Rank, *, is_draft: bool = False) -> None:
        """One at a time, so that other kernels' drafts, which gain most, go between."""
        assert self._launch
        wanted = range(len(self._candidates), len(self._candidates) + 1)
        self._job = job = self._subject.jobs.tuned(self._launch, wanted, is_draft=is_draft)
        job.when_done(partial(Tuning._receive, weakref.ref(self), is_draft))
        compilers.start([job], rank)

    @staticmethod
    def _receive(reference: weakref.ref[Tuning], is_draft: bool) -> None:
        if tuning := reference():
            tuning._advance(is_draft)

    def _advance(self, is_draft: bool) -> None:
        assert self._job and self._first and self.lineup
        candidates, has_failed = self._candidates, bool(self._job.failure)
        try:
            arrived = [] if has_failed else _load(self._job.result)
        except LoadError:  # like a failure, this costs only speed
            arrived, has_failed = [], True
        if is_draft and arrived:
            self._is_overdue = False
            self._field(arrived, _LESS_URGENT_NANOSECONDS)
        else:
            candidates += arrived
        if arrived and len(candidates) < _MAX_CANDIDATES:
            # Cores that have had no time for one candidate will have none for the next.
            self._request(Rank.OVERDUE if self._is_overdue else Rank.TUNING)
        elif candidates or has_failed:
            self._field([*candidates, self._first])
            self._candidates = []
        else:
            self._settle_on(self._first)

    def _field(self, versions: Sequence[Version], heat: int = 0) -> None:
        self.lineup = Lineup(versions, self.lineup.routine.cost if self.lineup else 0, heat)

    def _settle_on(self, winner: Version) -> None:
        self._field([winner])
        cache.write(self._winner_key(), encode_versions([winner.origin] if winner.origin else []))

    def _winner_key(self) -> str:
        return self._subject.jobs.key("winner", self._launch)


def _mode() -> tuple[str, int | None]:
    setting = os.environ.get("JOCL_TUNE") or "on"
    match = re.fullmatch(r"(on|off|now)|now:([0-9]{1,9})", setting)
    if not match:
        message = f"JOCL_TUNE is {setting!r}, but must be on, off, now or now:NUMBER"
        raise CLInvalidValueException(message)
    return (match[1], None) if match[1] else ("now", int(match[2]))
