"""Scattered accesses around a pointer into an array, where either part may be negative."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLMemory

ITEMS, LENGTH = 256, 3000
PLACES = np.random.default_rng(3).permutation(LENGTH)[:ITEMS]
SOURCE = """
typedef struct {{ int a, b, c; }} Three;
kernel void k(global int *out, global int *table, global const {type} *deltas, long start) {{
    int i = get_global_id(0);
    {type} delta = deltas[i];
    if (i % 5) {statement};
}}"""
TYPES = {"short": "i2", "int": "i4", "uint": "u4", "long": "i8"}
IS_ACTIVE = np.arange(ITEMS) % 5 > 0

pytestmark = pytest.mark.usefixtures("vector_level")


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


def run(device, program, type, deltas, start):
    table = np.arange(1, 3 * LENGTH + 1, dtype=np.int32)
    arrays = np.zeros(ITEMS, np.int32), table, deltas.astype(TYPES[type])
    buffers = [device.context.create_buffer(it, CLMemory.Mem.COPY_BUFFER) for it in arrays]
    device.run(program, "k", ITEMS, *buffers, start)
    return device.read(buffers[0]), device.read(buffers[1])


@pytest.mark.parametrize(
    ("type", "statement", "step", "first"),
    [
        ("short", "out[i] = (table + start)[delta]", 1, 0),
        ("int", "out[i] = (table + delta + 2)[start - 1]", 1, 1),
        ("long", "out[i] = (table + start)[delta]", 1, 0),
        ("int", "out[i] = ((global Three *)table + start)[delta].c", 3, 2),
        ("int", "out[i] = (table + start + (delta >> 1))[delta - (delta >> 1)]", 1, 0),
        ("int", "out[i] = atomic_or(table + start + delta, 0)", 1, 0),
    ],
)
def test_the_right_elements_are_read(device, type, statement, step, first):
    program = device.build(SOURCE.format(type=type, statement=statement))
    for start in -700, 0, 1, 1500, 20_000:
        out, _ = run(device, program, type, PLACES - start, start)
        assert np.array_equal(out, (step * PLACES + first + 1) * IS_ACTIVE)


def test_the_right_elements_are_written(device):
    program = device.build(SOURCE.format(type="int", statement="(table + start)[delta] = -1"))
    for start in -(2**31) + LENGTH, -700, 1500, 2**31:
        _, table = run(device, program, "int", PLACES - start, start)
        assert set(np.flatnonzero(table < 0)) == set(PLACES[IS_ACTIVE])


@pytest.mark.parametrize(
    ("type", "index", "cases"),
    [
        ("int", "delta", [(5, -6), (-5, 4), (-5, 3 * LENGTH + 5), (5 - 2**31, -(2**31))]),
        ("uint", "delta", [(5, 2**32 - 1), (-5, 4)]),
        ("long", "delta", [(5, -6), (2**32, -1)]),
        ("int", "delta + (long)delta", [(5, 2**31 - 1), (5, -3)]),
    ],
)
def test_a_sum_out_of_bounds_is_a_fault(device, type, index, cases):
    statement = f"out[i] = (table + start)[{index}]"
    program = device.build(SOURCE.format(type=type, statement=statement))
    for start, delta in cases:
        deltas = np.full(ITEMS, -start if abs(start) > 5 else 5)
        deltas[77] = delta
        with pytest.raises(CLKernelFault, match="work-item 77 "):
            run(device, program, type, deltas, start)
