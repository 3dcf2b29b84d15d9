"""Gathers at indices that are neighbours unless a limit takes effect."""

import numpy as np
import pytest
from device_support import tuned_device, upload

from jocl import CLKernelFault

LENGTH = 2048
INNER = np.random.default_rng(6).integers(2, LENGTH - 2, 128)
PLACES = np.r_[INNER, 0, INNER[:63], LENGTH - 1, INNER[:63]].astype(np.int32)
LIMITS = {
    "clamp(at + tap, 0, n - 1)": lambda at: np.clip(at, 0, LENGTH - 1),
    "(at + tap) & (n - 1)": lambda at: at % LENGTH,
    "(at + n + tap) % n": lambda at: at % LENGTH,
    "min((uint)(at + tap), n - 1u)": lambda at: np.where((at < 0) | (at >= LENGTH), LENGTH - 1, at),
}
SOURCE = """
kernel void k(global const int *places, global const {type} *table, global int *out, int n) {{
    int i = get_global_id(0), at = places[i], sum = 0;
    {before}
    for (int tap = -1; tap < 3; tap++) sum = 3 * sum + table[{index}];
    out[i] += sum;
}}"""


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


def run(device, type, before, index, table):
    program = device.build(SOURCE.format(type=type, before=before, index=index))
    arguments = upload(device, PLACES), upload(device, table), device.ints(len(PLACES))
    device.run(program, "k", len(PLACES), *arguments, LENGTH)
    return device.read(arguments[-1])


@pytest.mark.parametrize("index", LIMITS)
@pytest.mark.parametrize(("type", "before"), [("int", ""), ("short", "out[i] = 0; barrier(0);")])
def test_each_item_gets_its_own_elements(device, type, before, index):
    table = np.arange(LENGTH, dtype=np.int32 if type == "int" else np.int16)[::-1]
    taps = [table[LIMITS[index](PLACES + tap)].astype(int) for tap in range(-1, 3)]
    assert np.array_equal(run(device, type, before, index, table), np.dot([27, 9, 3, 1], taps))


@pytest.mark.parametrize("before", ["", "out[i] = 0; barrier(0);"])
def test_a_limit_that_is_too_high_is_a_fault(device, before):
    with pytest.raises(CLKernelFault, match=rf"work-item 192 read table\[{LENGTH}\]"):
        run(device, "int", before, "clamp(at + tap, 0, 2 * n)", np.zeros(LENGTH, np.int32))
