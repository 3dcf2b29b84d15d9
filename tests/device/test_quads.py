"""Vectors whose channels are computed side by side, where one channel differs from the rest."""

import numpy as np
import pytest
from device_support import tuned_device

ITEMS = 256
VALUES = np.random.default_rng(0).integers(1, 1 << 20, (ITEMS + 1, 4)).astype(np.int32)
OWN, NEXT = VALUES[:-1], VALUES[1:]
CASES = {
    "v.xyz /= (int3)(3, 5, 7);": OWN // (3, 5, 7, 1),
    "v.xyz /= 3;": OWN // (3, 3, 3, 1),
    "v.xyz %= 7;": OWN % (7, 7, 7, 1 << 20),
    "v.xyz /= n;": OWN // (33, 33, 33, 1),
    "v /= (int4)(n - 33, n, n, 3); v.x &= n - 33;": OWN // (1 << 20, 33, 33, 3),
    "v >>= (int4)(next.xyz, 1);": OWN >> np.c_[NEXT[:, :3] & 31, np.ones(ITEMS, int)],
    "v >>= (int4)(1, 2, 3, n);": OWN >> (1, 2, 3, 1),
    "v = v.wzyx + next * v.x % 2;": OWN[:, ::-1] + np.fmod(NEXT * OWN[:, :1], 2),
}


@pytest.fixture(params=["off", "now:0"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


@pytest.mark.parametrize("statement", CASES)
def test_each_channel_gets_its_own_result(device, statement):
    program = device.build(f"""
    kernel void k(global const int4 *in, global int4 *out, int n) {{
        int4 v = in[get_global_id(0)], next = in[get_global_id(0) + 1];
        {statement}
        out[get_global_id(0)] = v;
    }}""")
    data, out = map(device.context.create_buffer, (VALUES, np.zeros_like(OWN)))
    device.run(program, "k", ITEMS, data, out, 33)
    assert np.array_equal(device.read(out), CASES[statement])


def test_a_long_vector_that_ends_in_a_short_one(device):
    program = device.build("""
    kernel void k(global const int16 *in, global int4 *out, int n) {
        int i = get_global_id(0);
        int16 a = in[i * n % 64], b = in[i * i % 64], mixed = (a > b ? a : b * n) + i;
        out[i] = mixed.s0123 - mixed.s89ab + mixed.sfedc + a.s4567 + mixed.s7;
    }""")
    table, i = OWN.reshape(64, 16), np.arange(ITEMS)
    data, out = map(device.context.create_buffer, (table, np.zeros_like(OWN)))
    device.run(program, "k", ITEMS, data, out, 33)
    a, b = table[i * 33 % 64], table[i * i % 64]
    mixed = np.where(a > b, a, b * 33) + i[:, None]
    expected = mixed[:, :4] - mixed[:, 8:12] + mixed[:, :11:-1] + a[:, 4:8] + mixed[:, 7:8]
    assert np.array_equal(device.read(out), expected)
