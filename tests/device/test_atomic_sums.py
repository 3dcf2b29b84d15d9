"""Loops that update a float by compare-and-swap, whether or not they become one atomic."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLMemory

ITEMS = 1000
SWAP = "CAS((volatile SPACE BITS *)p, AS_BITS({guess}), AS_BITS({new}))"
LOOPS = {
    "reads again": f"T old; do old = *p; while ({SWAP} != AS_BITS(old)); return old;",
    "keeps what it saw": f"""T old, seen = *p;
        do {{{{ old = seen; seen = AS_T({SWAP}); }}}} while (AS_BITS(seen) != AS_BITS(old));
        return seen;""",
    "starts from zero": f"""T old = 0; BITS seen;
        while ((seen = {SWAP}) != AS_BITS(old)) old = AS_T(seen);
        return old;""",
}


@pytest.fixture(params=["off", "now:0", "now:2"])
def device(request, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", request.param)
    return Device()


def run(device, loop, body, sums, values, *, new="old + x", space="global"):
    """Gives the sums, and what each item stored in `olds`."""
    real, bits = ("float", "int") if sums.dtype == np.float32 else ("double", "long")
    source = f"""
        #define T {real}
        #define BITS {bits}
        #define AS_T as_{real}
        #define AS_BITS as_{bits}
        #define CAS atom_cmpxchg
        #define SPACE {space}
        T update(volatile SPACE T *p, T x) {{ {loop.format(guess="old", new=new)} }}
        kernel void k(global T *sums, global const T *v, global T *olds) {{
            int i = get_global_id(0);
            {body}
        }}"""
    arrays = sums, values.astype(sums.dtype), np.full(len(values), -1, sums.dtype)
    buffers = [device.context.create_buffer(it.copy(), CLMemory.Mem.COPY_BUFFER) for it in arrays]
    group = len(values) if space == "local" else None
    device.run(device.build(source), "k", len(values), *buffers, group=group)
    return device.read(buffers[0]), device.read(buffers[2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loop", LOOPS)
def test_each_item_gets_its_own_old_value(device, loop, dtype):
    body = "if (i % 5) olds[i] = update(sums, v[i]); update(sums + 1 + i % 3, v[i] * 2);"
    sums, olds = run(device, LOOPS[loop], body, np.full(4, 3, dtype), np.ones(ITEMS))
    assert sums.tolist() == [803, 671, 669, 669]
    assert sorted(olds) == [*[-1] * 200, *range(3, 803)]


@pytest.mark.parametrize(
    ("new", "want"),
    [("old - x", 1 - 2 * 11), ("x - old", 1), ("old * x", 2**11), ("old + old", 2**11)],
)
def test_other_updates_keep_their_meaning(device, new, want):
    start, body = np.ones(1, np.float32), "if (i < 11) update(sums, v[i]);"
    sums, _ = run(device, LOOPS["reads again"], body, start, np.full(64, 2), new=new)
    assert sums[0] == want


@pytest.mark.parametrize(("start", "value"), [(2.0**24, 1.0), (-0.0, -0.0)])
def test_floats_round_one_at_a_time(device, start, value):
    start, body = np.full(1, start, np.float32), "if (i % 3) update(sums, v[i]);"
    sums, _ = run(device, LOOPS["keeps what it saw"], body, start, np.full(ITEMS, value))
    assert sums.tobytes() == start.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("longest", [1, 3, 9, 40])
def test_sums_over_segments_of_any_length(device, dtype, longest):
    lengths = np.random.default_rng(longest).integers(1, longest + 1, 300)
    segments = np.repeat(np.arange(300) * 7 % 50, lengths)
    body = "if (i % 11) update(sums + (int)v[i], i % 5);"
    sums, _ = run(device, LOOPS["reads again"], body, np.ones(50, dtype), segments)
    ids = np.arange(segments.size)
    assert np.array_equal(sums, 1 + np.bincount(segments, ids % 5 * (ids % 11 != 0), 50))


def test_sums_over_segments_round_one_at_a_time(device):
    start, body = np.full(20, 2.0**24, np.float32), "update(sums + (int)v[i], 1);"
    sums, _ = run(device, LOOPS["reads again"], body, start, np.arange(ITEMS) // 50)
    assert np.array_equal(sums, start)


def test_sums_in_local_memory(device):
    body = """local T own[4];
        own[i % 4] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        update(own, v[i]); update(own + 1 + i % 3, v[i]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < 4) sums[i] = own[i];"""
    start, values = np.zeros(4, np.float32), np.arange(60)
    sums, _ = run(device, LOOPS["reads again"], body, start, values, space="local")
    assert sums.tolist() == [1770, 570, 590, 610]


def test_a_loop_that_counts_its_failures_is_left_alone(device):
    loop = f"T old = -1, tries = 1; while ({SWAP} != AS_BITS(old)) old++, tries++; return tries;"
    start = np.full(8, 2, np.float32)
    sums, tries = run(device, loop, "olds[i] = update(sums + i, v[i]);", start, np.ones(8))
    assert (sums.tolist(), tries.tolist()) == ([3] * 8, [4] * 8)


def test_a_read_after_the_swap_sees_it(device):
    loop = f"""T old, now; BITS seen;
        do {{{{ old = *p; seen = {SWAP}; now = *(SPACE T *)p; }}}} while (seen != AS_BITS(old));
        return now;"""
    start = np.ones(8, np.float32)
    _, nows = run(device, loop, "olds[i] = update(sums + i, v[i]);", start, np.full(8, 5))
    assert nows.tolist() == [6] * 8


@pytest.mark.parametrize("index", ["4", "i"])
def test_a_sum_out_of_bounds_is_a_fault(device, index):
    start, body = np.zeros(4, np.float32), f"update(sums + {index}, v[i]);"
    with pytest.raises(CLKernelFault, match="sums") as caught:
        run(device, LOOPS["keeps what it saw"], body, start, np.ones(64))
    assert caught.value.kind == "write"
