"""Long stretches between barriers are functions of their own in first code."""

import numpy as np
import pytest
from device_support import tuned_device

import jocl
from jocl.backend.cpu import builder

# Each stretch is long enough to be a function, and needs something else from outside it.
SOURCE = """
#define MIX(p, i) (p[(i) % 64] * 3 + p[((i) * 5) % 64] * 7 + p[((i) * 11 + 1) % 64])
kernel void k(global int *out, global const int *a, global const int *b, int rounds, int past) {
    local int tile[64];
    int l = get_local_id(0), sum = l;
    global const int *from = l & 1 ? a : b;
    tile[l] = MIX(from, l);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int round = 0; round < rounds; round++) {
        int shared = tile[round] & 63;
        sum += MIX(tile, l + shared);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (shared == 64 - rounds) break;
        tile[l] = (sum + MIX(from, l + shared + round)) & 1023;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0) + past] = sum + MIX(from, l);
}"""
A, B = np.arange(64, dtype=np.int32) * 9 % 31, np.arange(64, dtype=np.int32) ** 2 % 37


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "off")


def expected(rounds):
    def mix(values, index):
        return values[index % 64] * 3 + values[index * 5 % 64] * 7 + values[(index * 11 + 1) % 64]

    def own(index):
        return np.where(items & 1, mix(A, index), mix(B, index))

    items = total = np.arange(64)
    tile = own(items)
    for round in range(rounds):
        shared = tile[round] & 63
        total = total + mix(tile, items + shared)
        if shared == 64 - rounds:
            break
        tile = (total + own(items + shared + round)) & 1023
    return np.tile(total + own(items), 2)


def run(device, rounds, past=0):
    out, inputs = device.ints(128), map(device.context.create_buffer, (A, B))
    device.run(device.build(SOURCE), "k", 128, out, *inputs, rounds, past, group=64)
    return device.read(out)


def test_the_kernel_has_several_such_functions():
    assert builder.emit("llvm", [("", SOURCE)])[0].count("call fastcc i1 @kernel0_stretch") >= 2


@pytest.mark.parametrize("rounds", [0, 1, 5, 40])
def test_values_cross_from_one_to_the_next(device, vector_level, rounds):
    assert run(device, rounds).tolist() == expected(rounds).tolist()


def test_a_fault_in_one_names_its_line_and_item(device):
    with pytest.raises(jocl.CLException, match=r"(?s):17:.*127|127.*:17:"):
        run(device, 2, past=1)
