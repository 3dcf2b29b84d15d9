"""When a race drops a version, from the scores of its laps."""

import ctypes

import pytest

from jocl.backend.cpu.runtime.loader import LoadedObject
from jocl.backend.cpu.runtime.native import racing, records
from jocl.backend.cpu.runtime.native.translator import compile_library
from jocl.backend.cpu.runtime.pool import common_imports


@pytest.fixture(scope="module")
def race():
    """Runs launches of like laps, whose times recur, and gives the routine at the end."""
    code = LoadedObject(compile_library("pool", ""), common_imports())
    judge = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(code.addresses["judge"])

    def run(*laps, laps_per_launch=1, **settings):
        routine, weight = records.Routine(**settings), laps_per_launch * racing.FULL_WEIGHT
        routine.contenders = (1 << len(laps[0])) - 1
        while routine.contenders:
            times = laps[routine.launches % len(laps)]
            for version, time in enumerate(times):
                score = records.PAR * time // min(times)
                routine.scores[version] += score * weight
                routine.squares[version] += score * score * weight
            routine.evidence += weight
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
    assert race(*laps, has_varying_launches=True).leader == 1


def test_the_many_laps_of_one_such_launch_decide_nothing(race):
    laps = (100, 160), *[(200, 100)] * 3
    assert race(*laps, laps_per_launch=200).leader == 0
    assert race(*laps, laps_per_launch=200, has_varying_launches=True).leader == 1


def test_a_close_first_round_ends_early_and_names_the_undecided(race):
    laps = (100, 130, 240), (130, 100, 240)
    routine = race(*laps, has_second_round=True)
    assert (routine.launches, routine.undecided) == (racing.FIRST_ROUND_LAPS, 0b011)
    assert race(*laps).launches > racing.FIRST_ROUND_LAPS
