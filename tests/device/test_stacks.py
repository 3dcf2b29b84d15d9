"""Kernels in long vectors, of which tuned code runs several items at once without lanes."""

import numpy as np
import pytest
from device_support import tuned_device

import jocl
from jocl.backend.cpu import builder

PRODUCT = """kernel void k(global const int *a, global const int *b, global int *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (y >= 37) return;
    int8 sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[y * n + i] * vload8(x, b + i * 40);
    vstore8(sum, x, c + y * 40);
}"""
FILTER = """kernel void k(global const int *samples, global int *out, int taps) {
    int id = get_global_id(0);
    int8 sum = 0;
    for (int i = 0; i < taps; i++)
        sum = sum * 3 + vload8(id, samples + i);
    vstore8(sum, id, out);
}"""
NUMBERS = np.random.default_rng(4).integers(-99, 99, 9000, np.int32)


@pytest.fixture(params=["now:0", "now:1"])
def device(request, monkeypatch, vector_level):
    yield from tuned_device(monkeypatch, request.param)


def filtered(samples, taps, count):
    want = np.zeros(count, np.int32)
    for i in range(taps):
        want = want * 3 + samples[i : i + count]
    return want


def run_filter(device, samples, taps, items, out):
    buffer = device.context.create_buffer(samples.copy())
    device.run(device.build(FILTER), "k", items, buffer, out, taps)


@pytest.mark.parametrize(
    ("change", "is_stacked"),
    [("", True), ("if (a[y] > 5) ", False), ("atomic_inc(c + x), ", False)],
)
def test_only_items_that_all_go_one_way_are_stacked(change, is_stacked):
    source = PRODUCT.replace("sum +=", change + "sum +=")
    text, _ = builder.emit("ir=hoist-checks", [("", source)], [])
    assert (" = least " in text) == is_stacked


@pytest.mark.parametrize("group", [None, (1, 1), (5, 8)])
def test_rows_that_share_their_loads_end_at_the_edge(device, group):
    a, b, c = NUMBERS[:3700], NUMBERS[-4000:], device.ints(40 * 40)
    inputs = (device.context.create_buffer(each.copy()) for each in (a, b))
    device.run(device.build(PRODUCT), "k", (5, 40), *inputs, c, 100, group=group)
    want = a.reshape(37, 100) @ b.reshape(100, 40)
    assert np.array_equal(device.read(c), [*want.flat, *[0] * 120])


@pytest.mark.parametrize(("taps", "items"), [(0, 64), (3, 1001), (200, 1003)])
def test_each_item_keeps_its_own_sum(device, taps, items):
    run_filter(device, NUMBERS, taps, items, out := device.ints(8 * items))
    assert np.array_equal(device.read(out), filtered(NUMBERS, taps, 8 * items))


def test_the_one_item_that_reads_too_far_is_named(device):
    out = device.ints(8 * 1024)
    with pytest.raises(jocl.CLKernelFault, match=r":5:") as raised:
        run_filter(device, NUMBERS[: 8 * 1024 + 198], 200, 1024, out)
    assert raised.value.work_item[0] == 1023
    assert np.array_equal(device.read(out)[:-8], filtered(NUMBERS, 200, 8 * 1023))


def test_so_is_one_that_writes_too_far(device):
    out = device.ints(8 * 1021)
    with pytest.raises(jocl.CLKernelFault, match=r":6:") as raised:
        run_filter(device, NUMBERS, 200, 1024, out)
    assert raised.value.work_item[0] in (1021, 1022, 1023)
    assert np.array_equal(device.read(out), filtered(NUMBERS, 200, 8 * 1021))
