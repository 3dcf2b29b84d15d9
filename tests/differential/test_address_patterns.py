"""A quick slice of the address-pattern kernels."""

import pytest

from . import byte_runs, quads, short_vectors
from .addresses import failing_ways


@pytest.mark.parametrize("seed", range(12))
def test_wide_gangs_agree_with_one_lane(seed, monkeypatch):
    assert failing_ways(seed, monkeypatch.setenv, ("off", "now:0", f"now:{1 + seed % 3}")) == []


@pytest.mark.parametrize("kind", [quads, short_vectors])
@pytest.mark.parametrize("seed", range(5))
def test_packed_quads_agree_with_one_lane(kind, seed, monkeypatch):
    tunings = "now:0", "off" if kind is quads else "now:1"
    assert failing_ways(seed, monkeypatch.setenv, tunings, make_body=kind.make_body) == []


@pytest.mark.parametrize("seed", range(4))
def test_more_lanes_for_bytes_agree_with_one_lane(seed, monkeypatch):
    assert failing_ways(seed, monkeypatch.setenv, ("now:1",), make_body=byte_runs.make_body) == []
