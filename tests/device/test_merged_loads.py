"""Neighbouring gathers merge in a kernel with a barrier, which cannot be replayed if one strays."""

import warnings

import numpy as np
import pytest
from device_support import tuned_device

import jocl

ITEMS = 64
VALUES = np.arange(1, 3 * ITEMS + 1, dtype=np.int32)
STARTS = np.arange(ITEMS, dtype=np.int32) * 3
PLACES = {"gathered": "starts[id]", "strided": "3 * id", "one_for_a_row": "starts[get_local_id(1)]"}


@pytest.fixture(params=["off", "now:0", "now:1", "now:2"])
def device(request, monkeypatch, vector_level):
    yield from tuned_device(monkeypatch, request.param)


def run(device, place, result, values, starts=STARTS, type="int"):
    source = f"""kernel void k(global int *values, global int *starts, global int *out) {{
        int id = get_local_id(0) + get_local_id(1);
        barrier(CLK_LOCAL_MEM_FENCE);
        {type} at = {PLACES[place]};
        int a = values[at];
        int b = values[at + 1];
        int c = values[at + 2];
        out[id] = {result};
    }}"""
    shape = (1, ITEMS) if place == "one_for_a_row" else (ITEMS, 1)
    out, inputs = device.ints(ITEMS), map(device.context.create_buffer, (values, starts))
    device.run(device.build(source), "k", shape, *inputs, out, group=shape)
    return device.read(out)


@pytest.mark.parametrize("place", PLACES)
def test_a_stray_read_is_blamed_on_its_own_line(device, place):
    with pytest.raises(jocl.CLKernelFault, match=rf"(?s):7:.*values\[{len(VALUES) - 1}\]"):
        run(device, place, "a + b + c", VALUES[:-1])


@pytest.mark.parametrize("place", PLACES)
def test_a_discarded_one_leaves_its_neighbours_alone(device, place):
    with pytest.warns(jocl.CLWarning, match=":7:"):
        out = run(device, place, f"a + b + (id < {ITEMS - 1} ? c : 0)", VALUES[:-1])
    assert np.array_equal(out, np.append(VALUES[:-1], 0).reshape(-1, 3).sum(axis=1))


@pytest.mark.parametrize("type", ["int", "uint"])
def test_an_index_below_zero_does_not_hide_the_next(device, type):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jocl.CLWarning)
        out = run(device, "gathered", "(id ? a : 0) + b + c", VALUES, STARTS - 1, type)
    assert np.array_equal(out, np.append(0, VALUES[:-1]).reshape(-1, 3).sum(axis=1))


def test_an_int_that_wraps_is_read_at_its_own_place(device):
    source = """kernel void k(global int *values, global uint *starts, global int *out, long base) {
        int id = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        int a = values[base + (int)starts[id]];
        int b = values[base + (int)(starts[id] + 1)];
        out[id] = (id ? a : 0) + b;
    }"""
    starts = STARTS.astype(np.uint32) + np.uint32(2**31 - 1)
    out, inputs = device.ints(ITEMS), map(device.context.create_buffer, (VALUES, starts))
    with pytest.warns(jocl.CLWarning, match=":4:"):
        device.run(device.build(source), "k", ITEMS, *inputs, out, np.int64(2**31), group=ITEMS)
    assert np.array_equal(device.read(out), np.append(0, VALUES)[STARTS] + VALUES[STARTS])


def test_a_store_between_two_reads_is_seen_by_the_second(device):
    source = """kernel void k(global int *values, global int *starts, global int *out) {
        int id = get_local_id(0), at = starts[id];
        barrier(CLK_LOCAL_MEM_FENCE);
        int a = values[at];
        values[3 * id + 1] = 1000;
        out[id] = a + values[at + 1];
    }"""
    out, inputs = device.ints(ITEMS), map(device.context.create_buffer, (VALUES.copy(), STARTS))
    device.run(device.build(source), "k", ITEMS, *inputs, out, group=ITEMS)
    assert np.array_equal(device.read(out), VALUES[STARTS] + 1000)


@pytest.mark.parametrize(("type", "length"), [("uchar", 3), ("uchar", 7), ("ushort", 5)])
def test_records_of_an_odd_length_keep_their_bytes_and_spare_their_neighbours(device, type, length):
    program = device.build(f"""
    kernel void k(global const {type} *in, global const int *places, global {type} *out) {{
        int i = get_global_id(0);
        {type} record[{length}];
        for (int j = 0; j < {length}; j++) record[j] = in[places[i] * {length} + j];
        for (int j = 0; j < {length}; j++) out[11 * i + j] = record[{length} - 1 - j];
    }}""")
    dtype, places = (
        np.dtype("u1" if type == "uchar" else "u2"),
        np.arange(256, dtype="i4") * 7 % 256,
    )
    records = np.random.default_rng(0).integers(0, 256**dtype.itemsize, (256, length), dtype)
    want = np.ones((256, 11), dtype)
    buffers = [device.context.create_buffer(each.copy()) for each in (records, places, want)]
    device.run(program, "k", 256, *buffers)
    want[:, :length] = records[places, ::-1]
    assert np.array_equal(device.read(buffers[2]), want)
