"""Indices that follow the same uneven pattern in every gang."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault

pytestmark = pytest.mark.usefixtures("vector_level")

ITEMS, GROUP = 384, 96
VALUES = np.random.default_rng(4).integers(0, 100, 8 * ITEMS)
INDICES = ["2 * i - (i & 3)", "i ^ 5", "(i >> 3) * 64 + (i & 7)", "2 * GROUP - 1 - (i ^ 1)"]
TYPES = {"uchar": np.uint8, "float": np.float32, "long": np.int64}


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


def run(device, source, type="float", offset=0):
    data = device.context.create_buffer(VALUES.astype(TYPES[type]))
    program = device.build(source, f"-DT={type} -DGROUP={GROUP}")
    kernel = program.create_kernel("k").set_args(data)
    device.queue.put_nd_range_kernel(kernel, ITEMS, GROUP, offset).finish()
    return device.read(data)


@pytest.mark.parametrize(("index", "type"), list(zip(INDICES, [*TYPES, "float"], strict=True)))
def test_some_items_update_local_memory(device, index, type):
    source = f"""kernel void k(global T *v) {{
        local T own[8 * GROUP];
        int i = get_local_id(0);
        v += 8 * GROUP * get_group_id(0);
        for (int j = i; j < 8 * GROUP; j += GROUP) own[j] = v[j];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own[{index}] > 40) own[{index}] += i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = i; j < 8 * GROUP; j += GROUP) v[j] = own[j];
    }}"""
    i, want = np.arange(GROUP), VALUES.reshape(-1, 8 * GROUP).copy()
    at = eval(index)
    want[:, at] += np.where(want[:, at] > 40, i, 0)
    assert np.array_equal(run(device, source, type), want.ravel())


@pytest.mark.parametrize("offset", [0, 3])
def test_the_pattern_of_a_global_id_is_only_a_guess(device, offset):
    source = """kernel void k(global T *v) {
        int i = get_global_id(0), low = 2 * i - (i & 3);
        T a = v[low], b = v[low + 4];
        if (a > b) v[low] = b, v[low + 4] = a;
    }"""
    i, want = np.arange(ITEMS) + offset, VALUES.copy()
    low = 2 * i - (i & 3)
    want[low], want[low + 4] = np.sort([VALUES[low], VALUES[low + 4]], 0)
    assert np.array_equal(run(device, source, offset=offset), want)


def test_only_active_lanes_must_be_in_bounds(device):
    source = """kernel void k(global T *v) {
        local T own[2 * GROUP];
        int i = get_local_id(0), at = 2 * i - (i & 1) - 2;
        own[i] = own[i + GROUP] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i >= %d) own[at] = 7;
        barrier(CLK_LOCAL_MEM_FENCE);
        v[get_global_id(0)] = own[i];
    }"""
    want = np.where(np.arange(ITEMS) % 4 >= 2, 7, 1)
    assert np.array_equal(run(device, source % 2)[:ITEMS], want)
    with pytest.raises(CLKernelFault, match=r"wrote own\[-1\]"):
        run(device, source % 1)
