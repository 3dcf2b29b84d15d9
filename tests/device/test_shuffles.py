"""Shuffles by a mask that is not a constant, which scalar code makes a permutation of."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLMemory

ITEMS = 64
TYPES = {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8", "float": "f4", "double": "f8"}
MASK_TYPES = {"float": "uint", "double": "ulong"}
SOURCE = """
kernel void k(global const {type}{given} *v, global const {mask}{taken} *masks,
              global {type}{taken} *out) {{
    int i = get_global_id(0);
    {type}{given} a = v[2 * i], b = v[2 * i + 1];
    out[i] = {call};
}}"""


@pytest.fixture(params=["now:0", "now:1"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


@pytest.mark.parametrize("sources", [1, 2])
@pytest.mark.parametrize(
    ("type", "given", "taken"),
    [("uchar", 16, 16), ("uchar", 4, 16), ("ushort", 16, 2), ("float", 8, 8), ("double", 4, 8)],
)
def test_only_the_low_bits_of_each_index_count(device, type, given, taken, sources):
    rng, mask = np.random.default_rng(given * taken), MASK_TYPES.get(type, type)
    values = rng.integers(0, 256, (ITEMS, 2 * given)).astype(TYPES[type])
    masks = rng.integers(0, 2**63, (ITEMS, taken)).astype(TYPES[mask])
    call = "shuffle(a, masks[i])" if sources == 1 else "shuffle2(a, b, masks[i])"
    source = SOURCE.format(type=type, given=given, mask=mask, taken=taken, call=call)
    arrays = values, masks, np.zeros(masks.shape, values.dtype)
    buffers = [device.context.create_buffer(it.ravel(), CLMemory.Mem.COPY_BUFFER) for it in arrays]
    device.run(device.build(source), "k", ITEMS, *buffers)
    want = np.take_along_axis(values, (masks % (sources * given)).astype(int), 1)
    assert np.array_equal(device.read(buffers[2]), want.ravel())


def test_a_lopsided_tree_of_selections_keeps_its_meaning(device):
    source = """kernel void k(global const int8 *v, global int8 *out) {
        int8 a = v[get_global_id(0)];
        int n = a.s0;
        out[get_global_id(0)] = n & 4 ? (n & 2 ? (n & 1 ? a.s1 : a.s2) : (n & 8 ? a.s3 : a.s4))
                                      : (n & 2 ? a.s5 + n : (n & 1 ? a.s6 : a.s7));
    }"""
    v = np.random.default_rng(1).integers(-999, 999, (ITEMS, 8), np.int32)
    buffer, out = device.context.create_buffer(v, CLMemory.Mem.COPY_BUFFER), device.ints(8 * ITEMS)
    device.run(device.build(source), "k", ITEMS, buffer, out)
    want = [
        (a[2 - n % 2] if n & 2 else a[3 if n & 8 else 4])
        if n & 4
        else (a[5] + n if n & 2 else a[7 - n % 2])
        for a, n in zip(v, v[:, 0], strict=True)
    ]
    assert device.read(out).tolist() == np.repeat(want, 8).tolist()
