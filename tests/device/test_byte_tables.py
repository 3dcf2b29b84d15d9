"""Tuned code reads small tables of bytes by shuffles, with the results and faults of a gather."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault

LOOK_UP = """
kernel void k(global uchar *out, global const uchar *in, global const uchar *table, int start) {
    int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    uchar v = in[i];
    if (v != 7) out[i] = table[%s];
}
"""
INPUT = np.random.default_rng(3).permutation(np.arange(4096) % 256).astype(np.uint8)


def look_up(index, table, start):
    device = Device()
    with device.context as context:
        out, *inputs = map(context.create_buffer, (np.zeros_like(INPUT), INPUT, table))
        device.run(device.build(LOOK_UP % index), "k", (128, 32), out, *inputs, start)
        return device.read(out).copy()


@pytest.mark.parametrize("version", ["now:0", "now:1"])
@pytest.mark.parametrize(
    ("index", "length", "expected"),
    [
        ("start + v", 261, lambda v: 5 + v),
        ("(char)v + 128", 256, lambda v: v ^ 128),
        ("v % 150", 160, lambda v: v % 150),
        ("v % 150", 150, lambda v: v % 150),
        ("(v & 15) + 16 * get_global_id(1)", 512, lambda v: v % 16 + np.arange(4096) // 128 * 16),
    ],
)
def test_every_entry_is_found(monkeypatch, version, index, length, expected):
    monkeypatch.setenv("JOCL_TUNE", version)
    table = np.random.default_rng(4).integers(1, 256, length, np.uint8)
    wanted = np.where(INPUT == 7, 0, table[expected(INPUT.astype(int))])
    np.testing.assert_array_equal(look_up(index, table, 5), wanted)


@pytest.mark.parametrize("start", [-1, 1, 2**31 - 100])
def test_an_entry_outside_the_table_is_a_fault(monkeypatch, start):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    with pytest.raises(CLKernelFault, match="out-of-bounds read"):
        look_up("start + v", np.ones(256, np.uint8), start)
