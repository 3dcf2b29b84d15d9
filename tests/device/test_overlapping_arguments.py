"""Tuned code reorders reads and writes, with no change in the result if two arguments overlap."""

from random import Random

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLMemory

ITEMS, STRIDE = 256, 8


def make_steps(seed):
    """Each sets an element of `a` or `b` from two others, all within the item's own stride."""
    random = Random(seed)
    targets = [(name, index) for name in "ab"[: 1 + seed % 2] for index in range(4)]
    random.shuffle(targets)
    if seed % 3 == 0:  # as for the channels of a pixel
        return [(each, ("b", each[1]), each) for each in targets]
    return [(each, *((random.choice("ab"), random.randrange(4)) for _ in "xy")) for each in targets]


def source_of(steps):
    def element(name, index):
        return f"{name}[i + {index}]"

    lines = [
        f"{element(*to)} = 3 * {element(*x)} + ({element(*x)} & 1 ? {element(*y)} : 7);"
        for to, x, y in steps
    ]
    head = f"kernel void k(global int *a, global int *b) {{ int i = {STRIDE} * get_global_id(0);"
    return "\n".join([head, *lines, "}"])


@pytest.mark.parametrize("seed", range(6))
def test_each_item_sees_its_own_writes(monkeypatch, seed):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    steps, size, device = make_steps(seed), ITEMS * STRIDE, Device()
    with device.context as context:
        program = device.build(source_of(steps))
        for starts in (0, size), (size, 0), (0, 0), (0, 1), (2, 0):
            memory = np.random.default_rng(seed).integers(0, 99, 2 * size, np.int32)
            expected = memory.copy()
            rows = {
                name: expected[start : start + size].reshape(ITEMS, STRIDE).T
                for name, start in zip("ab", starts, strict=True)
            }
            for to, x, y in steps:
                first, second = (rows[name][index] for name, index in (x, y))
                rows[to[0]][to[1]] = 3 * first + np.where(first & 1, second, 7)
            views = [memory[start : start + size] for start in starts]
            buffers = [context.create_buffer(each, CLMemory.Mem.USE_BUFFER) for each in views]
            device.run(program, "k", ITEMS, *buffers)
            np.testing.assert_array_equal(memory, expected, str(starts))


@pytest.mark.parametrize(("lengths", "words"), [((599, 600), "write"), ((600, 599), "read")])
def test_a_fault_keeps_its_line(monkeypatch, lengths, words):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = """kernel void k(global int *a, global const int *b) { int i = 2 * get_global_id(0);
        a[i + 1] = b[i + 1];
        a[i] = b[i];
    }"""
    device = Device()
    with device.context, pytest.raises(CLKernelFault, match=f":2:.*out-of-bounds {words}"):
        device.run(device.build(source), "k", 300, *map(device.ints, lengths))
