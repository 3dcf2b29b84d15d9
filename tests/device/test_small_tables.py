"""Tuned code reads small tables by permuting words, with the results and faults of a gather."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLMemory

ITEMS = 1000
INDICES = np.random.default_rng(5).permutation(ITEMS).astype(np.int32)
TYPES = {"uchar": "u1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"}
LOOK_UP = """
kernel void k(global {type} *out, global const int *in, global const {type} *table, int start) {{
    int i = get_global_id(0), v = in[i];
    if (v != 7) out[i] = {entry};
}}"""


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


def filled(type, length):
    return np.random.default_rng(length).integers(1, 1 << 30, length).astype(TYPES[type])


def build(device, type, entry):
    return device.build(LOOK_UP.format(type=type, entry=entry))


def run(device, program, indices, table, start=0):
    arrays = np.zeros(ITEMS, table.dtype), indices, table
    out, *inputs = (device.context.create_buffer(it, CLMemory.Mem.COPY_BUFFER) for it in arrays)
    device.run(program, "k", ITEMS, out, *inputs, start)
    return device.read(out).copy()


@pytest.mark.usefixtures("vector_level")
@pytest.mark.parametrize(
    ("type", "length"),
    [("uchar", 3), ("uchar", 61), ("short", 89), ("float", 13), ("int", 256), ("double", 7)],
)
def test_every_entry_of_a_small_buffer_is_found(device, type, length):
    table, indices = filled(type, length), INDICES % length
    found = run(device, build(device, type, "table[v]"), indices, table)
    np.testing.assert_array_equal(found, np.where(indices == 7, 0, table[indices]))


@pytest.mark.usefixtures("vector_level")
@pytest.mark.parametrize(
    ("type", "entry", "index"),
    [
        ("int", "table[start + (v & 255)]", lambda v: 5 + v % 256),
        ("short", "(table + 3 * start)[(uint)v % 21]", lambda v: 15 + v % 21),
        ("float", "vload3(v & 3, table + start).z", lambda v: 7 + v % 4 * 3),
        ("double", "table[start + (v & 7)]", lambda v: 5 + v % 8),
    ],
)
def test_a_small_part_of_a_large_buffer_is_a_table(device, type, entry, index):
    table = filled(type, 5000)
    found = run(device, build(device, type, entry), INDICES, table, 5)
    np.testing.assert_array_equal(found, np.where(INDICES == 7, 0, table[index(INDICES)]))


def test_an_int_that_straddles_two_words_is_read_whole(device):
    table, indices = filled("int", 16), INDICES % 61
    program = build(device, "int", "*(global const int *)((global const char *)table + v)")
    want = [0 if at == 7 else np.frombuffer(table.tobytes(), "i4", 1, at)[0] for at in indices]
    np.testing.assert_array_equal(run(device, program, indices, table), want)


@pytest.mark.parametrize("index", [-1, 16, 32, 1 << 30])
def test_an_entry_outside_a_small_buffer_is_a_fault(device, index):
    indices = np.where(np.arange(ITEMS) == 500, index, INDICES % 16).astype(np.int32)
    with pytest.raises(CLKernelFault, match=rf"read table\[{index}\]"):
        run(device, build(device, "int", "table[v]"), indices, filled("int", 16))


@pytest.mark.parametrize("start", [-1, 4990, 2**31 - 3])
def test_a_part_that_overhangs_its_buffer_is_a_fault(device, start):
    program = build(device, "int", "table[start + (v & 15)]")
    with pytest.raises(CLKernelFault, match="out-of-bounds read"):
        run(device, program, INDICES, filled("int", 5000), start)


def test_code_for_one_size_of_buffer_never_gets_another(device):
    program = build(device, "int", "table[v] + table[15]")
    for length in 16, 40:
        table, indices = filled("int", length), INDICES % length
        want = np.where(indices == 7, 0, table[indices] + table[15])
        np.testing.assert_array_equal(run(device, program, indices, table), want)
    program = build(device, "int", "table[v] - table[15]")
    run(device, program, INDICES % 16, filled("int", 16))
    with pytest.raises(CLKernelFault, match=r"read table\[15\]"):
        run(device, program, INDICES % 15, filled("int", 15))


def test_an_index_of_64_bits_may_step_back(device):
    table = filled("int", 5000)
    found = run(device, build(device, "int", "table[(long)(v + 1) * 3 - 2]"), INDICES, table)
    np.testing.assert_array_equal(found, np.where(INDICES == 7, 0, table[3 * INDICES + 1]))
