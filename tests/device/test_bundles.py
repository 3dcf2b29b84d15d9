"""Vectors of the source that stay whole in code that runs one item at a time."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLWarning

ITEMS = 40
VALUES = np.random.default_rng(2).integers(1, 120, (ITEMS + 3, 8))
OWN, NEXT = VALUES[:ITEMS], VALUES[1 : ITEMS + 1]
IS_ODD = np.arange(ITEMS)[:, None] % 2 == 1
CASES = {
    "v = v.s76543210 + next.s11223344;": OWN[:, ::-1] + NEXT[:, [1, 1, 2, 2, 3, 3, 4, 4]],
    "v.lo -= next.hi;": OWN - np.c_[NEXT[:, 4:], np.zeros((ITEMS, 4), int)],
    "v *= next; v.hi += v.lo;": np.c_[(OWN * NEXT)[:, :4], (OWN * NEXT).reshape(-1, 2, 4).sum(1)],
    "v.s0123 = v.even + next.odd;": np.c_[OWN[:, ::2] + NEXT[:, 1::2], OWN[:, 4:]],
    "v = v > next ? v - next : next;": np.where(OWN > NEXT, OWN - NEXT, NEXT),
    "v = v * (T8)(2, 3, 1, 2, 3, 2, 3, 2) - next;": OWN * (2, 3, 1, 2, 3, 2, 3, 2) - NEXT,
    "v += next; v.s3 = v.s0 + i;": np.where(
        np.arange(8) == 3, (OWN + NEXT)[:, :1] + np.arange(ITEMS)[:, None], OWN + NEXT
    ),
    "if (i % 2) v += in[i + 2]; else v = next;": np.where(IS_ODD, OWN + VALUES[2:-1], NEXT),
    "for (int j = 1; j < n; j++) v = v.s12345670 + in[i + j];": np.roll(
        np.roll(OWN, -1, 1) + NEXT, -1, 1
    )
    + VALUES[2:-1],
    "v.s1 += v.s0; v.s2 += v.s1; v.s3 += v.s2; v.s4 += v.s3;": np.c_[
        OWN[:, :5].cumsum(1), OWN[:, 5:]
    ],
}


@pytest.fixture(params=["off", "now:0"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def run(device, type, dtype, statement):
    source = f"""kernel void k(global const T8 *in, global T8 *out, int n) {{
        int i = get_global_id(0);
        T8 v = in[i], next = in[i + 1];
        {statement}
        out[i] = v;
    }}"""
    program = device.build(source, f"-DT8={type}8 -jocl-lanes=1")
    data, out = (device.context.create_buffer(each.astype(dtype)) for each in (VALUES, 0 * OWN))
    device.run(program, "k", ITEMS, data, out, 3)
    return device.read(out)


@pytest.mark.parametrize(("type", "dtype"), [("int", np.int32), ("double", np.float64)])
@pytest.mark.parametrize("statement", CASES)
def test_each_channel_gets_its_own_result(device, statement, type, dtype):
    assert np.array_equal(run(device, type, dtype, statement), CASES[statement])


def test_a_channel_that_is_left_out_divides_by_nothing(device):
    got = run(device, "long", np.int64, "v /= (T8)(3, 3, 3, 1, 3, 3, 3, 3); v.lo %= next.lo;")
    want = OWN // (3, 3, 3, 1, 3, 3, 3, 3)
    assert np.array_equal(got, np.c_[want[:, :4] % NEXT[:, :4], want[:, 4:]])


def test_complex_numbers_in_double(device):
    statement = """global const double2 *z = (global const double2 *)in + 4 * i;
        double2 a = z[0] + z[1], b = z[2] - z[3];
        v.s01 = (double2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x) + (double2)(b.y, -b.x);"""
    z = OWN.astype(float).view(complex)
    a, b = z[:, :1] + z[:, 1:2], z[:, 2:3] - z[:, 3:]
    want = np.c_[(a * b - 1j * b).view(float), OWN[:, 2:]]
    assert np.array_equal(run(device, "double", np.float64, statement), want)


def test_a_whole_vector_past_the_end_is_still_found(device):
    with pytest.raises(CLKernelFault, match=r"work-item 39 read in\[43\]"):
        run(device, "int", np.int32, "v += in[i + 4];")
    with pytest.warns(CLWarning, match=r"work-item 39 read in\[43\]"):
        got = run(device, "int", np.int32, "v = max(v, in[i + 4]); if (i == 39) v = next;")
    assert np.array_equal(got, np.r_[np.maximum(OWN[:-1], VALUES[4:]), NEXT[-1:]])
