"""Threads count in copies of a buffer only where no result can tell."""

import contextlib
import time

import numpy as np
import pytest
from device_support import Device, upload

from jocl import CLCancelledException, CLKernelFault, CLMemory

ITEMS = 1 << 16
KEYS = np.random.default_rng(5).integers(0, 100, ITEMS, np.int32)
COUNTS = np.bincount(KEYS)
HEAD = """kernel void k(global const int *keys, global {} *bins, global int *other) {{
    int i = get_global_id(0), key = keys[i];"""


@pytest.fixture(params=["off", "now:0", "now:2"])
def device(request, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", request.param)
    return Device()


def run(device, body, bins, other=None, type="int", group=None, times=1):
    program = device.build(f"{HEAD.format(type)} {body} }}")
    for _ in range(times):
        device.run(program, "k", ITEMS, upload(device, KEYS), bins, other, group=group)
    return device.read(bins)


@pytest.mark.parametrize(
    ("type", "start", "body", "gain"),
    [
        ("int", 7, "atomic_inc(bins + key);", COUNTS),
        ("int", 7, "if (key % 3) atomic_sub(bins + key, 2);", -2 * COUNTS * (np.r_[:100] % 3 > 0)),
        ("int", 2**31 - 5, "atomic_add(bins + key, -1); atomic_add(bins + key, 4);", 3 * COUNTS),
        ("int", 0, "atomic_add(bins + 99, key);", np.r_[[0] * 99, KEYS.sum()]),
        ("int", 0, "barrier(CLK_LOCAL_MEM_FENCE); atomic_dec(bins + key);", -COUNTS),
        ("int", 0, "for (int n = 0; n < key; n++) atomic_inc(bins + key);", COUNTS * np.r_[:100]),
        ("long", -3, "atom_add(bins + key, 0x7fffffffL);", COUNTS * 0x7FFFFFFF),
    ],
)
def test_every_count_arrives(device, tallied, type, start, body, gain):
    dtype = np.int64 if type == "long" else np.int32
    bins = upload(device, np.full(100, start, dtype))
    result = run(device, body, bins, type=type, group=64, times=3)
    assert np.array_equal(result, (start + 3 * gain).astype(dtype))
    assert tallied() == {1}


@pytest.mark.parametrize("type", ["int", "uint"])
@pytest.mark.parametrize(
    ("name", "function", "operand"),
    [
        ("min", np.minimum, "i * 2654435761u"),
        ("max", np.maximum, "i * 2654435761u"),
        ("or", np.bitwise_or, "1u << (i >> 11)"),
        ("and", np.bitwise_and, "~(1u << (i >> 11))"),
    ],
)
def test_so_does_every_extreme_and_bit(device, tallied, type, name, function, operand):
    dtype, i = np.dtype(f"{type}32"), np.arange(ITEMS, dtype=np.uint32)
    values = i * np.uint32(2654435761) if "*" in operand else np.uint32(1) << (i >> 11)
    values = (~values if "~" in operand else values).astype(dtype)
    want = np.random.default_rng(6).integers(0, 2**32, 103).astype(dtype)
    whole, is_rare = upload(device, want), i % 211 == 0
    function.at(want, KEYS[is_rare], values[is_rare])
    body = f"if (i % 211 == 0) atomic_{name}(bins + key, ({type})({operand}));"
    run(device, body, whole.create_sub_buffer(0, 101), type=type)
    assert np.array_equal(device.read(whole), want)
    assert tallied() == {1}


@pytest.mark.parametrize(
    "body",
    [
        "other[i] = atomic_inc(bins + key);",
        "atomic_inc(bins + key); other[i] = bins[100];",
        "atomic_inc(bins + key); if (i == 5) bins[100] = 9;",
        "atomic_inc(bins + key); atomic_max(bins + 100, 3);",
        "atomic_inc(bins + key); other[i] = (key & 1 ? bins : keys)[100];",
        "atomic_inc(bins + key); if (i == 5) atom_add((global long *)bins + 50, 0);",
        "atomic_inc(bins + key); mem_fence(CLK_GLOBAL_MEM_FENCE); other[i] = 1;",
        "atomic_inc(bins + key); while (((volatile global int *)other)[i] < 0);"
        "other[i] = sub_group_any(key);",
        "atomic_inc(bins + key);"
        "do barrier(CLK_LOCAL_MEM_FENCE); while (*(volatile global int *)other < 0);",
    ],
)
def test_a_buffer_that_the_kernel_could_see_is_updated_in_place(device, tallied, body):
    bins = upload(device, np.r_[[0] * 100, 9, 9].astype(np.int32))
    assert np.array_equal(run(device, body, bins, device.ints(ITEMS)), [*COUNTS, 9, 9])
    assert not tallied()


def test_a_loop_that_cannot_wait_does_not_prevent_copies(device, tallied):
    body = """for (int n = 0; n < key % 3; n++) atomic_inc(bins + key);
        if (atomic_inc(other) < 0) other[1] = 1;"""
    counts = run(device, body, device.ints(100), device.ints(2), times=2)
    assert np.array_equal(counts, 2 * COUNTS * (np.arange(100) % 3))
    assert tallied() == {1}


def test_nor_does_one_that_claims_slots(device, tallied):
    body = """int slot = key * key % 128, old;
        while ((old = atomic_cmpxchg(other + slot, 0, key + 1)) && old != key + 1)
            slot = (slot + 1) % 128;
        atomic_inc(bins + slot);"""
    counts = run(device, body, device.ints(128), keys := device.ints(128))
    assert np.array_equal(counts, np.r_[0, COUNTS][device.read(keys)])
    assert (counts.sum(), tallied()) == (ITEMS, {1})


@pytest.mark.parametrize(
    "wait",
    [
        "while (((volatile global int *)other)[0] < turn);",
        "for (int slot = 0; atomic_or(other + slot, 0) < turn;) slot = (slot + 1) % 4;",
    ],
)
@pytest.mark.parametrize("update", ["atomic_add(bins, -1)", "atomic_min(bins, -turn)"])
def test_a_waiting_item_gets_an_answer_to_its_counts(device, tallied, update, wait):
    bins, answer = device.ints(1), device.ints(4, CLMemory.Mem.USE_BUFFER)
    body = f"if (i == 70) for (int turn = 1; turn <= 3; turn++) {{ {update}; {wait} }}"
    kernel = device.build(f"{HEAD.format('int')} {body} }}").create_kernel("k")
    device.queue.put_nd_range_kernel(kernel.set_args(upload(device, KEYS), bins, answer), ITEMS, 64)
    watcher, deadline = device.context.create_command_queue(), time.monotonic() + 60
    while answer.array[0] < 3 and time.monotonic() < deadline:
        watcher.put_read_buffer(bins)
        answer.array[0] = -bins.array[0]
    last_answer, answer.array[0] = answer.array[0], 3
    assert (last_answer, device.read(bins)[0], tallied()) == (3, -3, {1})


def test_a_race_has_copies_only_if_all_its_versions_can_merge_them(monkeypatch, tallied):
    monkeypatch.setenv("JOCL_TUNE", "now")
    steps = "".join(f"x = x * {3 + 2 * n} + (x >> {n % 13 + 1});" for n in range(150))
    calls = "if (i == 70) { atomic_inc(bins); key += wait(other, key); }" * 8
    helper = f"uint wait(volatile global int *flag, uint x) {{ while (*flag); {steps} return x; }}"
    device = Device()  # only its first code makes the helper a real call
    program = device.build(f"{helper} {HEAD.format('int')} {calls} other[1] = key; }}")
    device.run(program, "k", ITEMS, upload(device, KEYS), bins := device.ints(1), device.ints(2))
    assert (device.read(bins)[0], tallied()) == (8, set())


def test_a_buffer_that_another_argument_overlaps_is_updated_in_place(device, tallied):
    bins = device.ints(1024)
    body = "atomic_inc(bins + key); if (i == 5) { atomic_inc(bins + 600); other[1] = other[88]; }"
    result = run(device, body, bins, bins.create_sub_buffer(512, 512))
    assert (result[:100].tolist(), result[513], tallied()) == (COUNTS.tolist(), 1, set())


def test_so_is_the_applications_own_array(device, tallied):
    bins = device.ints(100, CLMemory.Mem.USE_BUFFER)
    assert np.array_equal(run(device, "atomic_inc(bins + key);", bins), COUNTS)
    assert not tallied()


def test_a_buffer_that_is_too_large_to_copy_is_counted_beside_a_small_one(device):
    large, small = device.ints(100 << 14), device.ints(1)
    result = run(device, "atomic_inc(bins + (key << 14)); atomic_inc(other);", large, small)
    assert np.array_equal(result[:: 1 << 14], COUNTS)
    assert (result.sum(), device.read(small)[0]) == (ITEMS, ITEMS)


def test_counts_out_of_bounds_are_faults_and_leave_the_neighbours_alone(device):
    whole = device.ints(256)
    with pytest.raises(CLKernelFault, match="bins"):
        run(device, "atomic_inc(bins + key);", whole.create_sub_buffer(0, 37))
    assert device.read(whole).tolist() == [*COUNTS[:37], *[0] * 219]


@pytest.mark.parametrize("size", [4097, 40_000, 140_001])
def test_large_copies_are_merged_whole(device, size):
    whole = device.ints(size + 15)
    body = f"for (int n = 0; n < 20; n++) atomic_add(bins + (i * 20 + n) % {size}, key);"
    run(device, body, whole.create_sub_buffer(0, size), times=3)
    places = np.arange(ITEMS * 20) % size
    want = 3 * np.bincount(places, np.repeat(KEYS, 20), size + 15)
    assert np.array_equal(device.read(whole), want)


@pytest.mark.parametrize("items", [16, 4096])
def test_no_count_is_lost_to_another_queue(device, items):
    source = """
    kernel void copied(global int *bins) { atomic_inc(bins + get_global_id(0) % 4096); }
    kernel void direct(global int *bins) {
        if (atomic_inc(bins + get_global_id(0)) < 0) bins[0] = 0;
    }"""
    program, bins = device.build(source), device.ints(4096)
    copied, direct = (program.create_kernel(name).set_args(bins) for name in ("copied", "direct"))
    other = device.context.create_command_queue()
    for _ in range(300):
        device.queue.put_nd_range_kernel(copied, 4 * 4096)
        for _ in range(10):
            other.put_nd_range_kernel(direct, items).finish()
    assert device.read(bins).tolist() == [4200] * items + [1200] * (4096 - items)


def test_counts_arrive_while_a_long_launch_runs(device, tallied):
    progress, watcher = device.ints(1), device.context.create_command_queue()
    source = """kernel void k(global int *progress, global float *out) {
        float x = get_global_id(0);
        for (int n = 0; n < 1000; n++) x = sin(x);
        if (x > 2) *out = x;
        atomic_inc(progress);
    }"""
    out = device.context.create_buffer(1, dtype=np.float32)
    kernel = device.build(source).create_kernel("k").set_args(progress, out)
    device.queue.put_nd_range_kernel(kernel, 1 << 30, 64)
    deadline = time.monotonic() + 60
    while not progress.array[0] and time.monotonic() < deadline:
        watcher.put_read_buffer(progress)
    device.queue.cancel()
    with contextlib.suppress(CLCancelledException):
        device.queue.finish()
    assert 0 < progress.array[0] < 1 << 30
    assert tallied() == {0}
