"""A quick slice of the address-pattern kernels."""

import pytest

from . import quads
from .addresses import failing_ways


@pytest.mark.parametrize("seed", range(12))
def test_wide_gangs_agree_with_one_lane(seed, monkeypatch):
    assert failing_ways(seed, monkeypatch.setenv, ("off", "now:0", f"now:{1 + seed % 3}")) == []


@pytest.mark.parametrize("seed", range(6))
def test_packed_quads_agree_with_one_lane(seed, monkeypatch):
    assert failing_ways(seed, monkeypatch.setenv, ("off", "now:0"), make_body=quads.make_body) == []
