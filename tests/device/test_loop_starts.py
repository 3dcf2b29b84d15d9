"""Loops whose items count from different starts, whether or not they share the counter."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLMemory

ITEMS, BOUND = 150, 100
VALUES = np.random.default_rng(1).integers(1, 1000, 400).astype(np.int32)
STARTS = {
    "i + 1": lambda i: i + 1,
    "i - 20": lambda i: i - 20,
    "v[i + 200] % 130 - 9": lambda i: VALUES[i + 200] % 130 - 9,
    "n > 50 ? i / 3 : 0": lambda i: i // 3,
    "i % 7 ? i : INT_MAX": lambda i: i if i % 7 else 2**31 - 1,
}


@pytest.fixture(params=["off", "now:0", "now:1"])
def device(request, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", request.param)
    return Device()


def run(device, body, group=None):
    source = f"""kernel void k(global const int *v, global uint *out, int n) {{
        int i = get_global_id(0);
        uint sum = 0;
        {body}
        out[i] = sum;
    }}"""
    values = device.context.create_buffer(VALUES.copy(), CLMemory.Mem.COPY_BUFFER)
    out = device.context.create_buffer(ITEMS, dtype=np.uint32)
    device.run(device.build(source), "k", ITEMS, values, out, BOUND, group=group)
    return device.read(out).tolist()


def in_order(values):
    total = 0
    for value in values:
        total = (total * 3 + int(value)) % 2**32
    return total


@pytest.mark.parametrize("start", STARTS)
def test_each_item_makes_its_own_passes_in_order(device, start):
    body = f"if (i % 5) for (int j = {start}; j < n; j++) sum = sum * 3 + v[j + 20];"
    want = [in_order(VALUES[STARTS[start](i) + 20 if i % 5 else 400 : 120]) for i in range(ITEMS)]
    assert run(device, body) == want


@pytest.mark.parametrize("type", ["uint", "ulong", "long"])
def test_counters_of_other_types_beside_a_barrier(device, type):
    body = f"""barrier(CLK_GLOBAL_MEM_FENCE);
        for ({type} j = i % 9 ? i : ({type})-1 / 2 + 1000u; j < n; j++) sum = sum * 3 + v[j];"""
    want = [in_order(VALUES[i:BOUND]) if i % 9 else 0 for i in range(ITEMS)]
    assert run(device, body, group=50) == want


def test_nested_loops_with_a_second_counter(device):
    body = """for (int j = i + 90, passes = 0; j < n; j++, passes++)
        for (int k = j + i % 2; k < n; k++) { if (k % 3) continue; sum = sum * 3 + k + passes; }"""

    def terms(i):
        pairs = ((j, k) for j in range(i + 90, BOUND) for k in range(j + i % 2, BOUND))
        return [k + j - i - 90 for j, k in pairs if k % 3 == 0]

    assert run(device, body) == [in_order(terms(i)) for i in range(ITEMS)]


def test_the_counter_keeps_its_value_for_after_the_loop(device):
    body = "int j = i; for (; j < n; j++) sum += v[j]; sum += j;"
    assert run(device, body) == [VALUES[i:BOUND].sum() + max(i, BOUND) for i in range(ITEMS)]


def test_only_an_item_that_has_begun_is_blamed_for_a_read(device):
    body = "for (int j = i == 77 ? -1 : i; j < n; j++) sum += v[j];"
    with pytest.raises(CLKernelFault, match="77"):
        run(device, body)
