"""Tuned code that runs one item at a time, and checks whole rows and lists beforehand."""

import numpy as np
import pytest
from device_support import Device

import jocl

NODES = 1000
RELAX = """
kernel void relax(global const int *first, global const int *edges, global const int *in,
                  global int *out, int count, int start) {
    int node = get_global_id(0) + start;
    if (get_global_id(0) >= count) return;
    int least = in[node], sum = 0;
    for (int e = first[node]; e < first[node + 1]; e++) {
        least = min(least, in[edges[e]] + e % 3);
        sum -= in[edges[e]] ^ 5;
    }
    out[node] = least + sum;
}"""


@pytest.fixture(params=["now:0", "now:1"])
def relax(request, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", request.param)
    device = Device()

    def run(first, edges, values, room=NODES, count=NODES, start=0):
        arrays = first, edges, values, np.zeros(room)
        buffers = [device.context.create_buffer(np.asarray(each, np.int32)) for each in arrays]
        device.run(program, "relax", 1024, *buffers, count, start, group=128)
        return device.read(buffers[-1])

    with device.context:
        program = device.build(RELAX)
        yield run


def graph():
    """Lists that are empty, short, and too long for the path without checks."""
    random = np.random.default_rng(0)
    first = np.append(0, random.choice([0, 1, 5, 3000], NODES, p=[0.2, 0.4, 0.39, 0.01]).cumsum())
    return first, random.integers(0, NODES, first[-1]), random.integers(-99, 99, NODES)


def test_a_range_that_is_longer_than_its_buffers(relax):
    first, edges, values = graph()
    lists = [np.arange(first[node], first[node + 1]) for node in range(NODES)]
    expected = [
        (values[edges[each]] + each % 3).min(initial=own) - (values[edges[each]] ^ 5).sum()
        for own, each in zip(values, lists, strict=True)
    ]
    assert np.array_equal(relax(first, edges, values), expected)


def test_the_first_item_past_a_buffer_is_blamed(relax):
    with pytest.raises(jocl.CLKernelFault, match=r"work-item \(?999\b.*'out'"):
        relax(*graph(), room=NODES - 1)


@pytest.mark.filterwarnings("ignore::jocl.CLWarning")
@pytest.mark.parametrize("start", [-1, 2**31 - 500])
def test_an_index_before_the_buffer_or_one_that_wraps_is_a_fault(relax, start):
    with pytest.raises(jocl.CLKernelFault):
        relax(*graph(), start=start)


def test_a_list_that_starts_before_its_buffer_is_a_fault(relax):
    first, edges, values = graph()
    first[:2] = -4, -1
    with pytest.raises(jocl.CLKernelFault, match="'edges'"):
        relax(first, edges, values)


@pytest.mark.filterwarnings("ignore::jocl.CLWarning")
def test_an_int_that_wraps_twice_in_a_row_is_still_checked(monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    device = Device()
    with device.context:
        program = device.build("""
        kernel void k(global const int16 *in, global int16 *out) {
            long i = get_local_id(0), p = i * 1000003, q = i * 1000033;
            p += q; q += p; p += q; q += p;
            out[i] = in[((long)(int)q - q) * 33554432L];
        }""")
        with pytest.raises(jocl.CLKernelFault, match="work-item 269"):
            device.run(program, "k", 1024, device.ints(16384), device.ints(16384), group=1024)
