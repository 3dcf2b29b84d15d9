"""Loops that count bits, of which tuned code skips the passes."""

import numpy as np
import pytest
from device_support import tuned_device, upload

EDGES = [0, 1, 2, 3, 4, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
VALUES = np.array(EDGES + [3**n for n in range(41)] + [2**n for n in range(12)], np.uint64)


def signed(value):
    return (value + 2**31) % 2**32 - 2**31


LOOPS = {
    "uint v = x; while (v) { v &= v - 1; n += 3; }": lambda x: 3 * (x % 2**32).bit_count(),
    "for (ulong v = x; v > 0; v = (v - 1) & v) n--;": lambda x: -x.bit_count(),
    "ulong v = x; while (v) v >>= 1, n++;": int.bit_length,
    "uint v = x; while (v >>= 1) n++;": lambda x: (x % 2**32 // 2).bit_length(),
    "int v = x; while (v > 1) v >>= 1, n++; n += v;": lambda x: (
        signed(x).bit_length() if signed(x) > 0 else signed(x)
    ),
    "uint v = x; do n++; while (v >>= 1);": lambda x: max(1, (x % 2**32).bit_length()),
    "uint v = x; while (v) n += v & 1, v >>= 1;": lambda x: (x % 2**32).bit_count(),
}


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


@pytest.mark.parametrize("loop", LOOPS)
def test_the_count_is_that_of_the_loop(device, loop):
    program = device.build(f"""kernel void k(global const ulong *in, global int *out) {{
        ulong x = in[get_global_id(0)];
        int n = 0;
        {loop}
        out[get_global_id(0)] = n;
    }}""")
    device.run(program, "k", len(VALUES), upload(device, VALUES), out := device.ints(len(VALUES)))
    assert device.read(out).tolist() == list(map(LOOPS[loop], VALUES.tolist()))
