"""Private arrays whose index, or whose very identity, differs from item to item."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLMemory
from jocl.backend.cpu.kernel_code import KernelJobs

ITEMS, STEPS = 150, 12
KEYS = np.random.default_rng(6).integers(0, 1000, (STEPS, ITEMS), np.int32)
COUNT = """
kernel void k(global const int *keys, global int *out, int steps) {{
    int i = get_global_id(0), n = get_global_size(0), sum = 0;
    {type} own[{length}];
    for (int j = 0; j < {length}; j++) own[j] = j;
    for (int step = 0; step < steps; step++) {{
        int key = keys[step * n + i];
        if (key % 5) own[{index}] += ({type})step;
    }}
    for (int j = 0; j < {length}; j++) sum += (j + 1) * (int)own[j]{channel};
    out[i] = sum;
}}"""
SWAP = """
kernel void k(global const int *keys, global int *out, int steps) {{
    int i = get_global_id(0), n = get_global_size(0);
    int short_row[5] = {{1, 2, 3, 4, 5}}, long_row[9] = {{0}}, *from = short_row, *to = long_row;
    for (int step = 0; step < steps; step++) {{
        int key = keys[step * n + i];
        to[{index}] += from[step % 5] + key;
        if ({swaps}) {{ int *spare = from; from = to; to = spare; }}
    }}
    out[i] = from[0] + 3 * from[4] + 7 * to[2];
}}"""


@pytest.fixture(params=["off", "now:0", "now:1"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def run(device, source):
    keys, out = device.context.create_buffer(KEYS, CLMemory.Mem.COPY_BUFFER), device.ints(ITEMS)
    device.run(device.build(source), "k", ITEMS, keys, out, STEPS)
    return device.read(out).tolist()


@pytest.mark.usefixtures("vector_level")
@pytest.mark.parametrize("device", ["now:0"], indirect=True)
@pytest.mark.parametrize(
    ("type", "length", "divisor"),
    [("int", 4, 1), ("uchar", 13, 1), ("double", 40, 1), ("short", 40, 990), ("int2", 2, 1)],
)
def test_each_item_counts_in_its_own_array(device, type, length, divisor):
    index, channel = f"key / {divisor} % {length}", ".y" * (type == "int2")
    own = np.tile(np.arange(length), (ITEMS, 1))
    for step, keys in enumerate(KEYS):
        own[np.arange(ITEMS), keys // divisor % length] += step * (keys % 5 != 0)
    source = COUNT.format(type=type, length=length, index=index, channel=channel)
    assert run(device, source) == (own @ np.arange(1, length + 1)).tolist()


@pytest.mark.parametrize("length", [4, 40])
def test_an_index_past_the_array_is_a_fault(device, length):
    index = f"i == 77 ? {length} : key % {length}"
    with pytest.raises(CLKernelFault, match=rf"own\[{length}\]"):
        run(device, COUNT.format(type="int", length=length, index=index, channel=""))


@pytest.mark.parametrize("swaps", ["1", "key % 3"])
def test_two_rows_are_swapped_by_their_pointers(device, swaps):
    want = []
    for keys in KEYS.T.tolist():
        source, target = [1, 2, 3, 4, 5], [0] * 9
        for step, key in enumerate(keys):
            target[key % 5] += source[step % 5] + key
            if swaps == "1" or key % 3:
                source, target = target, source
        want.append(source[0] + 3 * source[4] + 7 * target[2])
    assert run(device, SWAP.format(index="key % 5", swaps=swaps)) == want


def test_a_swapped_row_keeps_its_own_bounds(device):
    with pytest.raises(CLKernelFault, match=r"short_row\[8\]"):
        run(device, SWAP.format(index="8", swaps="1"))


@pytest.mark.parametrize("device", ["now"], indirect=True)
def test_a_chosen_index_works_with_half_the_lanes(device, monkeypatch):
    monkeypatch.setattr(KernelJobs, "tuned", lambda self, launch, _: self.variations(launch, 2))
    source = """kernel void k(global const float8 *scores, global int *out) {
        int i = get_global_id(0), best = 0;
        float8 all = scores[i];
        float *own = (float *)&all;
        for (int j = 1; j < 8; j++) if (own[j] > own[best]) best = j;
        out[i] = best;
    }"""
    scores, out = np.random.default_rng(7).random((1 << 17, 8), np.float32), device.ints(1 << 17)
    buffer = device.context.create_buffer(scores, CLMemory.Mem.COPY_BUFFER)
    device.run(device.build(source), "k", len(scores), buffer, out)
    assert np.array_equal(device.read(out), scores.argmax(1))
