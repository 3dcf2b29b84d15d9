"""Tuned code puts off its atomic sums of floats only where no result can tell."""

import time

import numpy as np
import pytest
from device_support import Device, tuned_device, upload

from jocl import CLKernelFault, CLMemory

ITEMS, BINS = 1 << 16, 30_011
KEYS = np.random.default_rng(8).integers(0, BINS, ITEMS, np.int32)
COUNTS = np.bincount(KEYS, minlength=BINS)
SOURCE = """
REAL add(global REAL *sum, REAL amount) {
    return atomic_fetch_add_explicit((global ATOMIC *)sum, amount, memory_order_relaxed);
}
void subtract(global REAL *sum, REAL amount) {
    atomic_fetch_sub_explicit((global ATOMIC *)sum, amount, memory_order_relaxed);
}
void retry(volatile global float *sum, float amount) {
    volatile global uint *bits = (volatile global uint *)sum;
    uint old;
    do old = *bits;
    while (atomic_cmpxchg(bits, old, as_uint(as_float(old) + amount)) != old);
}
kernel void k(global const int *keys, global REAL *sums, global REAL *other) {
    int i = get_global_id(0), key = keys[i];
    BODY
}"""


@pytest.fixture(params=["now:0", "now:2"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def floats(device, count=BINS):
    return upload(device, np.zeros(count, np.float32))


def build(device, body, type="float"):
    source = SOURCE.replace("BODY", body)
    return device.build(source, f"-cl-std=CL3.0 -DREAL={type} -DATOMIC=atomic_{type}")


def run(device, body, sums, other=None, type="float", keys=KEYS, times=1):
    program = build(device, body, type)
    for _ in range(times):
        device.run(
            program, "k", len(keys), upload(device, keys), sums, other, group=min(64, len(keys))
        )
    return device.read(sums)


@pytest.mark.parametrize(
    ("type", "body", "gain"),
    [
        ("float", "add(sums + key, 1);", COUNTS),
        ("float", "retry(sums + key, 0.5f); retry(sums + key, 2);", 2.5 * COUNTS),
        ("float", "if (key % 3) subtract(sums + key, 2);", -2 * COUNTS * (np.r_[:BINS] % 3 > 0)),
        ("float", "add(sums + key % 7, 1);", np.bincount(KEYS % 7, minlength=BINS)),
        ("float", "if (key & 1) add(sums, 1);", np.bincount([0], [(KEYS & 1).sum()], BINS)),
        ("float", "barrier(CLK_LOCAL_MEM_FENCE); add(sums + key, 1);", COUNTS),
        ("float", "for (int n = key % 9; n--;) add(sums + key, 1);", COUNTS * (np.r_[:BINS] % 9)),
        ("double", "add(sums + key, 1 + 0x1p-40);", COUNTS * (1 + 2.0**-40)),
    ],
)
def test_every_sum_arrives(device, tallied, type, body, gain):
    sums = upload(device, np.full(BINS, 7, np.float64 if type == "double" else np.float32))
    assert np.array_equal(run(device, body, sums, type=type, times=3), 7 + 3 * gain)
    assert tallied() == {1}


def test_an_items_additions_keep_their_order_and_rounding(device, tallied):
    amounts = np.random.default_rng(9).normal(size=3000).astype(np.float32)
    amounts *= np.float32(10) ** (np.arange(3000) % 7)
    body = "for (int n = 0; n < 3000; n++) add(sums + 2 * key + n % 2, other[n]);"
    keys = np.arange(64, dtype=np.int32) * 200
    sums = run(device, body, floats(device), upload(device, amounts), keys=keys)
    for parity in range(2):
        assert set(sums[2 * keys + parity]) == {np.add.accumulate(amounts[parity::2])[-1]}
    assert tallied() == {1}


def test_two_buffers_share_a_journal(device, tallied):
    other = floats(device)
    sums = run(device, "add(sums + key, 1); add(other + key, 3);", floats(device), other)
    assert np.array_equal([sums, device.read(other)], [COUNTS, 3 * COUNTS])
    assert tallied() == {1, 2}


@pytest.mark.parametrize(
    "rest",
    [
        f"other[i] = sums[{BINS}];",
        f"if (i == 5) sums[{BINS}] = 0;",
        f"other[i] = add(sums + {BINS}, 0);",
        f"atomic_xchg(sums + {BINS}, 0.0f);",
        "mem_fence(CLK_GLOBAL_MEM_FENCE); other[i] = 1;",
        "while (((volatile global float *)other)[i] < 0);",
    ],
)
def test_sums_that_could_be_seen_are_made_at_once(device, tallied, rest):
    body = f"add(sums + key, 1); {rest}"
    sums = run(device, body, floats(device, BINS + 1), floats(device, ITEMS))
    assert (sums.tolist(), tallied()) == ([*COUNTS, 0], set())


def test_so_are_those_in_a_buffer_that_another_argument_overlaps(device, tallied):
    sums = floats(device, 1 << 16)
    body = "add(sums + key, 1); if (i == 5) { add(sums + 32768, 4); other[1] = other[0]; }"
    result = run(device, body, sums, sums.create_sub_buffer(1 << 15, 2))
    assert (result[:BINS].tolist(), result[32769], tallied()) == (COUNTS.tolist(), 4, set())


def test_so_are_those_in_the_applications_own_array(device, tallied):
    sums = upload(device, np.zeros(BINS, np.float32), CLMemory.Mem.USE_BUFFER)
    assert np.array_equal(run(device, "add(sums + key, 1);", sums), COUNTS)
    assert not tallied()


def test_sums_out_of_bounds_are_faults_and_leave_the_neighbours_alone(device, tallied):
    whole = floats(device)
    with pytest.raises(CLKernelFault, match="sums"):
        run(device, "add(sums + key, 1);", whole.create_sub_buffer(0, 9001))
    assert device.read(whole).tolist() == [*COUNTS[:9001], *[0] * (BINS - 9001)]
    assert tallied() == {1}


def test_a_kernel_whose_neighbours_share_addresses_gives_up_its_journal(device, tallied):
    keys, sums = np.sort(KEYS % 100), floats(device, 100)
    kernel = build(device, "add(sums + key, 1);").create_kernel("k")
    kernel.set_args(upload(device, keys), sums, None)
    for journaled in {1}, set():
        device.queue.put_nd_range_kernel(kernel, ITEMS).finish()
        assert tallied(since=-1) == journaled
    assert np.array_equal(device.read(sums), 2 * np.bincount(keys))


def test_no_sum_is_lost_to_another_queue(device):
    keys, sums = upload(device, KEYS % 64), floats(device, 64)
    noted, direct = (
        build(device, body).create_kernel("k").set_args(keys, sums, None)
        for body in ("add(sums + key, 1);", "if (add(sums + i, 1) < 0) sums[0] = 0;")
    )
    other = device.context.create_command_queue()
    for _ in range(100):
        device.queue.put_nd_range_kernel(noted, ITEMS)
        for _ in range(10):
            other.put_nd_range_kernel(direct, 64).finish()
    assert np.array_equal(device.read(sums), 100 * np.bincount(KEYS % 64) + 1000)


@pytest.mark.usefixtures("tuning_at_once")
def test_no_sum_is_lost_while_a_kernel_is_tuned(tallied):
    device = Device()
    keys, sums = upload(device, KEYS % 4096), upload(device, np.zeros(4096))
    kernel = build(device, "add(sums + key, 1);", "double").create_kernel("k")
    kernel.set_args(keys, sums, None)
    launches, journaled, deadline = 0, 0, time.monotonic() + 120
    while journaled < 300 and time.monotonic() < deadline:
        device.queue.put_nd_range_kernel(kernel, ITEMS).finish()
        launches, journaled = launches + 1, journaled + len(tallied(since=-1))
    assert np.array_equal(device.read(sums), launches * np.bincount(KEYS % 4096))
    assert journaled == 300
