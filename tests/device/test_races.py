"""When a race drops a version, from the scores of its laps."""

import ctypes

import pytest

from jocl.backend.cpu.runtime.loader import LoadedObject
from jocl.backend.cpu.runtime.native import racing, records
from jocl.backend.cpu.runtime.native.translator import compile_library
from jocl.backend.cpu.runtime.pool import common_imports
from jocl.backend.cpu.runtime.tuning import _STEADY_SPREAD, _VARYING_SPREAD


@pytest.fixture(scope="module")
def race():
    """Runs launches of one lap each, whose times recur, and gives the routine at the end."""
    code = LoadedObject(compile_library("pool", ""), common_imports())
    judge = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(code.addresses["judge"])

    def run(*laps, spread=_STEADY_SPREAD, has_second_round=False):
        routine = records.Routine(unseen_spread=spread, has_second_round=has_second_round)
        routine.contenders = (1 << len(laps[0])) - 1
        while routine.contenders:
            times = laps[routine.launches % len(laps)]
            for version, time in enumerate(times):
                score = records.PAR * time // min(times)
                routine.scores[version] += score * racing.FULL_WEIGHT
                routine.squares[version] += score * score * racing.FULL_WEIGHT
            routine.evidence += racing.FULL_WEIGHT
            judge(ctypes.addressof(routine))
        return routine

    yield run
    del code


def test_even_laps_decide_at_once(race):
    routine = race((130, 100, 200))
    assert (routine.leader, routine.launches) == (1, racing.FEWEST_LAPS)


def test_a_lucky_start_does_not_win_where_laps_are_uneven(race):
    routine = race((100, 150), (100, 105), (100, 140), *[(140, 100)] * 7)
    assert routine.leader == 1


def test_launches_with_other_arguments_are_waited_for(race):
    laps = *[(100, 130)] * 8, *[(200, 100)] * 8
    assert race(*laps).leader == 0
    assert race(*laps, spread=_VARYING_SPREAD).leader == 1


def test_a_close_first_round_ends_early_and_names_the_undecided(race):
    laps = (100, 130, 240), (130, 100, 240)
    routine = race(*laps, has_second_round=True)
    assert (routine.launches, routine.undecided) == (racing.FIRST_ROUND_LAPS, 0b011)
    assert race(*laps).launches > racing.FIRST_ROUND_LAPS
