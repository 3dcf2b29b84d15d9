"""Loops along each item's own row, which tuned code takes in strips and hands values on in."""

import numpy as np
import pytest
from device_support import Device, upload

from jocl import CLKernelFault

ITEMS, PITCH = 64, 23
VALUES = np.random.default_rng(4).integers(0, 1000, ITEMS * PITCH, np.int32)
FRAME = """kernel void k(global int *a, global int *b, int n) {{
    int row = 23 * get_global_id(0), best = 0, level = 0;
    {loop}
    b[row] += best + level;
}}"""
LOOPS = (
    "for (int j = 1; j < n; j++) if (a[row + j] > a[row + best]) best = j;",
    "for (int j = n - 1; j > 0; j--) best = a[row + j] < a[row + best] ? j : best;",
    "for (int j = 1; j < n; j++) { if (a[row + j] > a[row + best]) best = j; b[row + j] = j; }",
    "for (int j = 1; j < n; j++) { if (a[row + j] > a[row + best]) best = j; a[row + j] /= 2; }",
    "for (int j = 1; j < n; j++) a[row + j] += a[row + j - 1] / 2;",
    "for (int j = 2; j < n; j++) b[row + j] = a[row + j - 1] + b[row + j - 1] - b[row + j - 2];",
    "for (int j = n - 2; j >= 0; j--) b[row + j] = a[row + j] ^ b[row + j + 1];",
    "for (uint j = n; j > 0; j--) b[row + j - 1] = level += a[row + j - 1];",
    "for (int j = 1; j < n; j++) { b[row + j] = b[row + j - 1] + 1; a[row + j] = 0; }",
    "for (int j = 1; j < n; j++) { b[row + j] = b[row + j - 1] + 1; b[row + j % 3] = j; }",
)


def results(monkeypatch, tuning, loop, lengths, values=VALUES):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    device, found = Device(), []
    with device.context:
        program = device.build(FRAME.format(loop=loop), "-jocl-disable=steady-arguments")
        for length in lengths:
            for is_aliased in False, True:
                a, b = upload(device, values), upload(device, VALUES[::-1])
                device.run(program, "k", ITEMS, a, a if is_aliased else b, length)
                found += [device.read(each).tolist() for each in (a, b)]
    return found


@pytest.mark.parametrize("loop", LOOPS)
def test_tuned_code_gives_the_same_values(monkeypatch, loop):
    lengths = PITCH, 0, 1, 2, 5, 8
    assert results(monkeypatch, "now:0", loop, lengths) == results(
        monkeypatch, "off", loop, lengths
    )


@pytest.mark.parametrize("loop", [LOOPS[5].replace("j - 1] + b", "j] + b"), LOOPS[7]])
def test_a_row_that_is_cut_short_is_a_fault(monkeypatch, loop):
    with pytest.raises(CLKernelFault, match=rf":3:.*work-item {ITEMS - 1} "):
        results(monkeypatch, "now:0", loop, [PITCH], VALUES[:-1])
