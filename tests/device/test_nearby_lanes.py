"""Indices that do not step evenly, but lie close together."""

import numpy as np
import pytest
from device_support import tuned_device

import jocl

ITEMS = 256
SHUFFLE = """
kernel void spread(global const T *in, global T *out, uint span, int shift) {
    uint i = get_global_id(0), at = 2 * i - (i & (span - 1));
    if (i % 5 != 3) out[at + shift] = in[i ^ span];
}
kernel void swap(global const T *in, global T *out, uint span, int shift) {
    uint i = get_global_id(0), at = 2 * i - (i & (span - 1));
    if (i % 5 != 3) out[i ^ span] = in[at + shift];
}
"""
TYPES = {"int": ("i4", ()), "float2": ("f4", (2,)), "double": ("f8", ())}


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


@pytest.mark.parametrize("name", ["spread", "swap"])
@pytest.mark.parametrize("type", TYPES)
def test_butterflies_move_the_right_elements_and_no_others(device, type, name):
    dtype, shape = TYPES[type]
    program = device.build(SHUFFLE, f"-DT={type}")
    items = np.flatnonzero(np.arange(ITEMS) % 5 != 3)
    for span in 1, 2, 4, 8, 32:
        for shift in 0, 3, span:
            pairs = items ^ span, 2 * items - (items & span - 1) + shift
            source, target = pairs if name == "spread" else pairs[::-1]
            # No room to spare, so that the last run of elements would overhang.
            values = np.random.default_rng(span).integers(1, 999, (source.max() + 1, *shape))
            expected = np.full((target.max() + 1, *shape), -1, dtype)
            out = device.context.create_buffer(expected.copy())
            expected[target] = values[source]
            data = device.context.create_buffer(values.astype(dtype))
            device.run(program, name, ITEMS, data, out, span, shift)
            assert np.array_equal(device.read(out), expected), (span, shift)


def test_a_butterfly_past_the_end_is_reported(device):
    program = device.build(SHUFFLE, "-DT=int")
    with pytest.raises(jocl.CLKernelFault, match="'out'"):
        device.run(program, "spread", ITEMS, device.ints(ITEMS), device.ints(2 * ITEMS - 3), 2, 0)


@pytest.mark.parametrize(("type", "dtype"), [("uchar", "u1"), ("short", "i2"), ("float", "f4")])
def test_resampling_reads_the_right_elements_at_any_rate(device, type, dtype):
    program = device.build(f"""
    kernel void resample(global const {type} *in, global {type} *out, float rate, int start) {{
        int i = get_global_id(0);
        out[i] = (in + start)[(int)(i * rate)];
    }}""")
    for rate, start in (0.25, 0), (0.75, 1), (2, 2), (2.125, 3), (9.5, 1), (-0.5, ITEMS):
        sources = start + (np.arange(ITEMS) * rate).astype(int)
        values = np.random.default_rng(start).integers(0, 256, sources.max() + 1).astype(dtype)
        data, out = map(device.context.create_buffer, (values, np.zeros(ITEMS, dtype)))
        device.run(program, "resample", ITEMS, data, out, rate, start)
        assert np.array_equal(device.read(out), values[sources]), rate


def test_an_index_from_a_moved_pointer_is_not_added_as_an_int(device):
    program = device.build("""
    kernel void k(global const int *table, global const int2 *places, global int *out) {
        int2 place = places[get_global_id(0)];
        out[get_global_id(0)] = (table + place.x)[place.y];
    }""")
    table, out = device.context.create_buffer(np.arange(ITEMS, dtype="i4")), device.ints(ITEMS)
    starts = np.random.default_rng(0).integers(-(2**30), 2**30, ITEMS)
    places = np.stack([starts, np.arange(ITEMS) - starts], 1).astype("i4")
    device.run(program, "k", ITEMS, table, device.context.create_buffer(places), out)
    assert np.array_equal(device.read(out), np.arange(ITEMS))
    places[40] = -(2**31), 5 - 2**31
    with pytest.raises(jocl.CLKernelFault, match="'table'"):
        device.run(program, "k", ITEMS, table, device.context.create_buffer(places), out)
