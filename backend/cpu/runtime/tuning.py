"""Replaces a hot kernel's first code by the fastest of several versions made for its launches.

The versions are compiled in spare time, and race within the application's own launches (see
`native.racing`). Tuning makes no launch wait, unless JOCL_TUNE asks for that.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import weakref
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...compiler import abi
from ...compiler.products import decode_versions, encode_versions, pack, unpack
from ...errors import CLInvalidValueException
from ...quick_dataclasses import replace
from .. import cache, compilers, host
from ..compilers import Job, Rank
from ..kernel_code import KernelJobs
from ..system import LoadError
from .loader import LoadedObject
from .native import records

HOT_NANOSECONDS = 300_000
_URGENT_NANOSECONDS_PER_BYTE = 32_000
"""Run time after which tuning gets normal priority, since the cores may never be idle. For each
byte of first code, it is about the time of which the draft would have saved as much as it costs.
This is about the median for the benchmarks, whose drafts save half of the time."""
_SCALAR_PATIENCE = 2
"""A draft that runs one item at a time needs all of LLVM's passes, and gains less."""
_LESS_URGENT_NANOSECONDS = 3_000_000_000
"""The same in all, once the first candidate's draft has brought most of the gain."""
_HANDOVER_NANOSECONDS = 4_000
"""About what it costs to give a launch to a worker on another core."""
_UNEVEN_FACTOR = 4
"""Cold caches and a busy machine seldom make one launch take this much longer than another."""
MAX_TUNED = 8
"""How many specialisations of one kernel are compiled."""


class Version(NamedTuple):
    """A kernel's machine code, loaded."""

    code: abi.KernelCode
    loaded: LoadedObject
    origin: abi.MachineCode | None = None
    """None for the first code."""
    size: int = 0
    """For first code, as `MachineCode.own_bytes`."""


def _load(data: bytes) -> list[Version]:
    return [
        Version(code, LoadedObject(origin.object, helpers=origin.helpers), origin, origin.own_bytes)
        for origin in decode_versions(data)
        for code in origin.kernels.values()
    ]


def _entrants(tuned: list[Version], first: Version) -> list[Version]:
    """Versions in a race share a launch's groups, so first code joins only those that it is like.

    It must agree with them on tiles. It keeps no journal, and then none of them could.
    """
    is_alike = all(
        each.code.tileable == first.code.tileable and not each.code.journaled for each in tuned
    )
    return [*tuned, first] if is_alike else tuned


class Lineup:
    """The versions that launches use for now. If there are several, they race; the first leads."""

    def __init__(
        self, versions: Sequence[Version], cost: int = 0, heat: int = 0, *, varies: bool = False
    ) -> None:
        """`varies` says that the launches differ in their integer arguments or their work."""
        self.versions = versions
        self._replaced: list[Version] = []
        x, y, z = (max(version.code.gang[axis] for version in versions) for axis in range(3))
        self.gang = x, y, z
        first, *others = (version.code for version in versions)
        self.tallies = set(first.tallies).intersection(*(code.tallies for code in others))
        self.journaled = set(first.journaled).intersection(*(code.journaled for code in others))
        grows = any(version.code.scratch_per_gang for version in versions)
        self._fixed_scratch = None if grows else max(it.code.scratch_fixed for it in versions)
        self.routine = routine = records.Routine(
            cost=cost, heat=heat, handover=_HANDOVER_NANOSECONDS
        )
        for index, version in enumerate(versions):
            routine.entries[index] = version.loaded.addresses[version.code.symbol]
        if len(versions) > 1:
            self._laps = (ctypes.c_int64 * (records.LAP_WORDS * host.thread_count()))()
            routine.laps = records.pointer(self._laps)
            routine.has_varying_launches = varies
            routine.contenders = (1 << len(versions)) - 1

    @property
    def has_uneven_launches(self) -> bool:
        """As in a graph search, whose rounds differ in their data alone."""
        routine = self.routine
        return len(self.versions) == 1 and routine.most_cost > _UNEVEN_FACTOR * routine.least_cost

    def scratch_size(self, group: tuple[int, int, int]) -> int:
        """Enough for any of the versions."""
        if self._fixed_scratch is not None:
            return self._fixed_scratch
        return max(version.code.scratch_size(group) for version in self.versions)

    def standing(self, candidates: int) -> Standing:
        """After a race, in which so many versions, from the first on, have variations."""
        routine = self.routine
        winner = self.versions[routine.leader]
        if not candidates:
            return Standing([winner])
        others = [index for index in range(len(self.versions)) if index != routine.leader]
        others.sort(key=lambda index: routine.scores[index] / routine.weights[index])
        close = [self.versions[index] for index in others if routine.undecided >> index & 1]
        best_candidate = next(index for index in (routine.leader, *others) if index < candidates)
        return Standing([winner, *close[:1]], best_candidate)

    def swap(self, old: Version | None, new: Version) -> None:
        """Only for code that needs the same memory. The old code stays loaded."""
        versions = list(self.versions)
        for index, version in enumerate(self.versions):
            if version is old and version.code == new.code:
                self._replaced.append(version)
                self.routine.entries[index] = new.loaded.addresses[new.code.symbol]
                versions[index] = new  # a race that it wins must not settle on the old
        self.versions = versions


class Standing(NamedTuple):
    """What a race has left."""

    versions: list[Version]
    """The winner, and the runner-up if that gets another chance."""
    to_vary: int | None = None
    """The number of the candidate whose variations are still to race."""


class Mode(NamedTuple):
    """The value of JOCL_TUNE."""

    name: str
    only: int | None = None
    """The number of the one candidate that is to run."""


class Subject:
    """What the tunings of one kernel share."""

    def __init__(self, jobs: KernelJobs) -> None:
        self.jobs = jobs
        self._first: dict[Job, Version] = {}
        self._drafts: dict[abi.Specialisation, Job] = {}

    def first_version(self, job: Job) -> Version:
        if job not in self._first:
            self._first[job] = _load(job.result)[0]._replace(origin=None)
        return self._first[job]

    def draft(self, launch: abi.Specialisation) -> Job | None:
        """The job for a tuned draft, which suits any arguments. None past `MAX_TUNED`."""
        kind = replace(launch, steady=())
        if kind not in self._drafts and len(self._drafts) < MAX_TUNED:
            self._drafts[kind] = self.jobs.tuned(kind, range(1), is_draft=True)
        return self._drafts.get(kind)

    def finished_draft(self, launch: abi.Specialisation) -> list[Version]:
        job = self._drafts.get(replace(launch, steady=()))
        return _load(job.result) if job and job.is_done and not job.failure else []

    def remember(self, launch: abi.Specialisation, standing: Standing) -> None:
        origins = [each.origin for each in standing.versions if each.origin]
        has_tuned_leader = standing.versions[0].origin is not None
        data = pack((encode_versions(origins if has_tuned_leader else []), standing.to_vary))
        steady_key = self.jobs.key("steady", replace(launch, steady=()))
        steady = json.dumps(launch.steady).encode()
        cache.write_soon({self.jobs.key("winner", launch): data, steady_key: steady})

    def recall_standing(self, launch: abi.Specialisation | None) -> Standing | None:
        """It has no versions if the first code has won."""
        data = cache.read(self.jobs.key("winner", launch))
        if data is None:
            return None
        versions, to_vary = unpack(data)
        return Standing(_load(versions), to_vary)

    def recall_steady(self, kind: abi.Specialisation | None) -> abi.Steady | None:
        """The arguments that the last winner for this kind of launch took for granted."""
        data = cache.read(self.jobs.key("steady", kind))
        return None if data is None else tuple(map(tuple, json.loads(data)))


class Tuning:
    """`lineup` goes from the first code to a tuned draft, to a race, to its winner.

    That then races against variations of the best candidate.
    """

    def __init__(
        self,
        subject: Subject,
        launch: abi.Specialisation | None,
        mode: Mode,
        *,
        varies: bool,
        large_buffers: tuple[int, ...] = (),
    ) -> None:
        self._subject, self._varies, self._large_buffers = subject, varies, large_buffers
        self._launch = launch
        self.steady = launch.steady if launch else ()
        self._mode, self._only = mode
        self._first: Version | None = None
        self._candidates: list[Version] = []
        self._draft: list[Version] = []
        self._job: Job | None = None
        """The latest to make candidates."""
        self._is_overdue = False
        self._variable = 0
        """How many of the racing versions, from the first on, have variations to try."""
        self.lineup: Lineup | None = None
        """None until `find_lineup` has succeeded."""
        self._standing = subject.recall_standing(launch) if self._mode == "on" else None
        if self._standing:
            self._mode = "off"
            if versions := self._standing.versions:
                is_final = self._standing.to_vary is None
                self.lineup = Lineup(versions[:1], heat=0 if is_final else HOT_NANOSECONDS)

    def find_lineup(self) -> Lineup | Job:
        """The lineup, or a job that has been started and must end first. Raises LoadError."""
        if lineup := self.lineup:
            return lineup
        jobs, launch = self._subject.jobs, self._launch
        constants = launch.constants if launch else ()
        ordinary = jobs.ordinary(constants)
        first = ordinary if self._mode == "now" else jobs.soonest(constants)
        needed = [first]
        if launch and self._mode == "now":
            job = self._job
            if job is None or job.failure:
                # A higher number may wrap around, and so needs all that there are.
                count = 1 if self._only == 0 else abi.MAX_CANDIDATES
                job = self._job = jobs.tuned(launch, range(count))
            needed.append(job)
        if missing := [job for job in needed if not job.recall() or job.failure]:
            compilers.start(missing, Rank.AWAITED)
            return missing[0]
        self._first = self._subject.first_version(first)
        candidates = _load(needed[1].result) if self._mode == "now" else []
        if candidates and self._only is not None:
            versions = [candidates[self._only % len(candidates)]]
        else:
            drafts = self._subject.finished_draft(launch) if launch and self._mode == "on" else []
            versions = drafts or _entrants(candidates, self._first)
            self._variable = len(candidates)
        heat = HOT_NANOSECONDS if self._mode == "on" else 0
        lineup = self.lineup = Lineup(versions, heat=heat, varies=self._varies)
        if first is not ordinary:
            ordinary.when_done(
                partial(Tuning._replace_draft, weakref.ref(self), weakref.ref(ordinary))
            )
            compilers.start([ordinary], Rank.OVERDUE)
        return lineup

    def retire(self) -> None:
        """Stops its work, and sends its launches to look for another. Those under way are right."""
        self.lineup = self._job = None

    @staticmethod
    def _replace_draft(reference: weakref.ref[Tuning], made: weakref.ref[Job]) -> None:
        """A launch that is running takes the new code from its next work-group on."""
        tuning, job = reference(), made()
        if tuning and (lineup := tuning.lineup) and job and not job.failure:
            with contextlib.suppress(LoadError):  # this costs only speed
                draft, tuning._first = tuning._first, tuning._subject.first_version(job)
                lineup.swap(draft, tuning._first)

    def review(self, lineup: Lineup, busy: int) -> None:
        """Hear that a launch of `busy` nanoseconds has made a lineup hot, or ended its race."""
        if lineup is not self.lineup or not self._launch:
            return
        if len(lineup.versions) > 1:
            variable, self._variable = self._variable, 0
            self._settle_on(lineup.standing(variable))
            self._request_variations()
        elif job := self._job:
            lineup.routine.heat = _LESS_URGENT_NANOSECONDS
            self._is_overdue = True
            compilers.start([job], Rank.OVERDUE)
        elif self._standing:  # an earlier process ended between the two races
            self._request_variations()
        elif draft := self._subject.draft(self._launch):
            first = lineup.versions[0]
            patience = _SCALAR_PATIENCE if first.code.gang == (1, 1, 1) else 1
            remaining = patience * _URGENT_NANOSECONDS_PER_BYTE * first.size - busy
            lineup.routine.heat = remaining if remaining > 0 else _LESS_URGENT_NANOSECONDS
            self._await(draft, Rank.FIRST_TUNING if remaining > 0 else Rank.OVERDUE, is_draft=True)

    def _request_candidate(self) -> None:
        """One at a time, so that other kernels' drafts, which gain most, go between."""
        assert self._launch
        wanted = range(len(self._candidates), len(self._candidates) + 1)
        # Cores that have had no time for one candidate will have none for the next.
        rank = Rank.OVERDUE if self._is_overdue else Rank.TUNING
        self._await(self._subject.jobs.tuned(self._launch, wanted), rank, is_draft=False)

    def _request_variations(self) -> None:
        number = self._standing.to_vary if self._standing else None
        if number is not None and self._launch and (lineup := self.lineup):
            lineup.routine.heat = _LESS_URGENT_NANOSECONDS
            launch = replace(self._launch, large_buffers=self._large_buffers)
            job = self._job = self._subject.jobs.variations(launch, number)
            job.when_done(partial(Tuning._race_variations, weakref.ref(self)))
            compilers.start([job], Rank.TUNING)

    @staticmethod
    def _race_variations(reference: weakref.ref[Tuning]) -> None:
        tuning = reference()
        if tuning and (job := tuning._job) and (standing := tuning._standing) and not job.failure:
            with contextlib.suppress(LoadError):  # like a failure, this costs only speed
                versions = [*standing.versions, *_load(job.result)][: records.MAX_VERSIONS]
                if len(versions) > 1:
                    tuning._field(versions)
                else:
                    tuning._settle_on(Standing(versions))

    def _await(self, job: Job, rank: Rank, *, is_draft: bool) -> None:
        self._job = job
        job.when_done(partial(Tuning._receive, weakref.ref(self), is_draft))
        compilers.start([job], rank)

    @staticmethod
    def _receive(reference: weakref.ref[Tuning], is_draft: bool) -> None:
        if (tuning := reference()) and (job := tuning._job):
            tuning._advance(job, is_draft)

    def _advance(self, job: Job, is_draft: bool) -> None:
        assert self._first
        candidates, has_failed = self._candidates, bool(job.failure)
        try:
            arrived = [] if has_failed else _load(job.result)
        except LoadError:  # like a failure, this costs only speed
            arrived, has_failed = [], True
        if is_draft and arrived:
            self._is_overdue, self._draft = False, arrived
            self._field(arrived, _LESS_URGENT_NANOSECONDS)
        else:
            candidates += arrived
        if arrived and len(candidates) < abi.MAX_CANDIDATES:
            self._request_candidate()
        elif candidates or has_failed or self._draft:
            # Unrolled for its arguments, a kernel may be slower than its draft, or past a limit.
            self._variable = len(candidates)
            self._field(_entrants([*candidates, *self._draft], self._first))
            self._candidates, self._draft = [], []
        else:
            self._settle_on(Standing([self._first]))

    def _field(self, versions: Sequence[Version], heat: int = 0) -> None:
        if earlier := self.lineup:
            self._varies |= earlier.has_uneven_launches
            lineup = Lineup(versions, earlier.routine.cost, heat, varies=self._varies)
            lineup.routine.has_second_round = self._variable > 0 and not self._varies
            lineup.routine.repeats_addresses = earlier.routine.repeats_addresses
            self.lineup = lineup

    def _settle_on(self, standing: Standing) -> None:
        assert self._launch
        self._standing = standing
        self._field(standing.versions[:1])
        self._subject.remember(self._launch, standing)


def tuning_mode() -> Mode:
    setting = os.environ.get("JOCL_TUNE") or "on"
    match = re.fullmatch(r"(on|off|now)|now:([0-9]{1,9})", setting)
    if not match:
        message = f"JOCL_TUNE is {setting!r}, but must be on, off, now or now:NUMBER"
        raise CLInvalidValueException(message)
    return Mode(match[1]) if match[1] else Mode("now", int(match[2]))
