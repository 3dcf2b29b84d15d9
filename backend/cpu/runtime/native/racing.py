"""Finds the fastest of a kernel's versions from the times of their chunks.

Native code: see this package's docstring. In a lap each contender runs one timed chunk, and scores
its time over the best. Groups can differ in their work, so a lead counts only beside the spread of
the scores: a kernel with even groups needs three laps, and a fractal may need a hundred.
"""

from __future__ import annotations

from . import primitives as c
from .records import MAX_VERSIONS, PAR, Lap, Routine, Worker
from .scheduler import LONG

FULL_WEIGHT = 12_500  # nanoseconds: a lap with a shorter chunk counts as a part of one
FEWEST_LAPS = 3
MOST_LAPS = 144
FIRST_ROUND_LAPS = 12  # these and the launches are enough to pick two versions for a second round
FIRST_ROUND_LAUNCHES = 4
WORST = 5 * PAR // 2  # limits the harm of one chunk that the system interrupted
SURENESS = 6  # the square of the standard errors by which a version must trail
STEADY_SPREAD = PAR // 16  # by how much scores may differ in launches that the race has not met
VARYING_SPREAD = PAR // 2
NEGLIGIBLE = PAR // 20  # a version that can at best be this much faster is not worth more laps


def pick_contender(worker: Worker, lap: Lap) -> int:
    """The order is random, so that no pattern in the data can favour a version."""
    if lap.warmed_up:
        return lap.warmed_up - 1
    while True:
        worker.random = worker.random * 6364136223846793005 + 1442695040888963407
        version: int = (worker.random >> 33 & 0xFFFF) % MAX_VERSIONS
        if lap.yet_to_run >> version & 1:
            return version


def record_chunk(routine: Routine, lap: Lap, version: int, groups: int, time: int) -> None:
    """A short first chunk only warms the caches and predictors, or it would penalise long code."""
    if not lap.warmed_up and time < LONG:
        lap.warmed_up = 1 + version
        return
    lap.warmed_up = 0
    lap.times[version] = max(1, (time << 8) // groups)
    lap.weight = min(lap.weight, time)
    lap.yet_to_run &= ~(1 << version)
    if lap.yet_to_run:
        return
    best = lap.times[version]
    for other in range(MAX_VERSIONS):
        if lap.starters >> other & 1:
            best = min(best, lap.times[other])
    for other in range(MAX_VERSIONS):
        if lap.starters >> other & 1:
            score = min(WORST, lap.times[other] * PAR // best)
            c.fetch_add(routine.scores[other], score * lap.weight)
            c.fetch_add(routine.squares[other], score * score * lap.weight)
    c.fetch_add(routine.evidence, lap.weight)


def _variance(routine: Routine, version: int) -> int:
    mean = routine.scores[version] // routine.evidence
    return max(0, routine.squares[version] // routine.evidence - mean * mean)


def judge(routine: Routine) -> int:
    """Drop the versions that trail by more than chance explains. Gives 1 when one has won."""
    laps = routine.evidence // FULL_WEIGHT
    routine.launches += 1
    spread = STEADY_SPREAD
    if routine.has_varying_launches:  # the laps of one launch say little of the next
        laps = min(laps, routine.launches * routine.launches)
        spread = VARYING_SPREAD
    if laps < FEWEST_LAPS:
        return 0
    scores = routine.scores
    for version in range(MAX_VERSIONS):
        if routine.contenders >> version & 1:
            routine.weights[version] = routine.evidence
            if scores[version] < scores[routine.leader]:
                routine.leader = version
    leader = routine.leader
    shared = _variance(routine, leader) + spread * spread
    for version in range(MAX_VERSIONS):
        if routine.contenders >> version & 1 and version != leader:
            gap = (scores[version] - scores[leader]) // routine.evidence + NEGLIGIBLE
            # Two laps fewer, since a variance from so few is often too small.
            if gap * gap * (laps - 2) > SURENESS * (shared + _variance(routine, version)):
                routine.contenders &= ~(1 << version)
    ends_early = routine.has_second_round and routine.launches >= FIRST_ROUND_LAUNCHES
    if laps < (FIRST_ROUND_LAPS if ends_early else MOST_LAPS) and routine.contenders != 1 << leader:
        return 0
    routine.undecided = routine.contenders
    routine.contenders = 0
    return 1
