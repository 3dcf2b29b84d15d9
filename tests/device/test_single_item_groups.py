"""Groups of one work-item, of which tuned code runs several in a gang."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLLocalMemory, CLWarning

ITEMS = 4100
STEPS = """
int step(local int *own, int j) {
    own[j] = own[j - 1] * 3 + (int)get_group_id(0) % (j + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    return own[j / 2];
}
kernel void k(global int *out, int steps) {
    local int own[9];
    int sum = own[0] = get_group_id(0);
    for (int j = 1; j < steps; j++) sum += step(own, j);
    out[get_group_id(0)] = sum;
}"""


@pytest.fixture(params=["off", "now", "now:0", "now:1"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def test_an_item_knows_its_group(device):
    source = """kernel void k(global int *out) {
        global int *own = out + 5 * (get_group_id(1) * get_num_groups(0) + get_group_id(0));
        own[0] = get_global_id(0), own[1] = get_global_id(1), own[2] = get_num_groups(1);
        own[3] = get_local_id(0) + get_local_id(1), own[4] = get_local_size(0) + get_local_size(2);
    }"""
    out = device.ints(5 * 131 * 37)
    kernel = device.build(source).create_kernel("k").set_args(out)
    device.queue.put_nd_range_kernel(kernel, (131, 37), (1, 1), (7, 300))
    want = [[x + 7, y + 300, 37, 0, 2] for y in range(37) for x in range(131)]
    assert device.read(out).reshape(-1, 5).tolist() == want


def test_each_group_has_its_own_local_memory(device):
    out, own = device.ints(ITEMS), [np.arange(ITEMS)]
    device.run(device.build(STEPS), "k", ITEMS, out, 9, group=1)
    for j in range(1, 9):
        own.append(own[-1] * 3 + own[0] % (j + 1))
    assert np.array_equal(device.read(out), own[0] + sum(own[j // 2] for j in range(1, 9)))


def test_a_fault_still_names_local_memory(device):
    with pytest.raises(CLKernelFault, match=r"own\[9\], but local variable 'own' has 9 elements"):
        device.run(device.build(STEPS), "k", ITEMS, device.ints(ITEMS), 10, group=1)


def test_a_stray_read_by_way_of_local_memory_is_only_a_warning(device):
    source = """kernel void k(global const int *in, global int *out) {
        local int own;
        own = in[get_group_id(0) + 1];
        out[get_group_id(0)] = own;
    }"""
    buffers = device.ints(ITEMS), device.ints(ITEMS)
    with pytest.warns(CLWarning, match="out-of-bounds read"):
        device.run(device.build(source), "k", ITEMS, *buffers, group=1)


@pytest.mark.parametrize(
    ("declarations", "update"),
    [(", local int *own) {", "own[1] += 5"), (") { local int own[2];", "atomic_add(own + 1, 5)")],
)
def test_local_arguments_and_atomics_stay_in_their_groups(device, declarations, update):
    source = f"""kernel void k(global int *out{declarations}
        own[1] = get_group_id(0);
        {update};
        out[get_group_id(0)] = own[1];
    }}"""
    out, more = device.ints(ITEMS), [CLLocalMemory(8)] * declarations.startswith(",")
    device.run(device.build(source), "k", ITEMS, out, *more, group=1)
    assert np.array_equal(device.read(out), np.arange(ITEMS) + 5)
