"""Kernels for which some version has a path of its own, in every version and against NumPy."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLLocalMemory, CLWarning
from jocl.backend.cpu.kernel_code import KernelJobs

ITEMS = 1000


@pytest.fixture(params=["off", "draft", "now:0", "now:1", "now:2", "now:3", "variations"])
def device(request, monkeypatch):
    mode = {"draft": "now:0", "variations": "now"}.get(request.param, request.param)
    monkeypatch.setenv("JOCL_TUNE", mode)
    if request.param == "variations":  # a race shares the groups out among them
        monkeypatch.setattr(KernelJobs, "tuned", lambda self, launch, _: self.variations(launch, 0))
    if request.param == "draft":
        tuned = KernelJobs.tuned
        monkeypatch.setattr(
            KernelJobs,
            "tuned",
            lambda self, launch, _: tuned(self, launch, range(1), is_draft=True),
        )
    device = Device()
    with device.context:
        yield device


def run(device, source, *arguments, size=ITEMS, group=None):
    """Gives what the kernel leaves in its first argument."""
    values = [
        device.context.create_buffer(each.copy()) if isinstance(each, np.ndarray) else each
        for each in arguments
    ]
    device.run(device.build(source), "k", size, *values, group=group)
    return device.read(values[0])


FRONTIER = """
kernel void k(global int *visits, global const int *first, global const int *edges,
              global const int *is_on) {
    int node = get_global_id(0);
    if (!is_on[node]) return;
    atomic_add(&visits[node], 1000);
    for (int e = first[node]; e < first[node + 1]; e++) atomic_inc(&visits[edges[e]]);
}
"""


def test_only_the_frontier_walks_its_lists_and_only_once(device):
    rng = np.random.default_rng(1)
    counts, is_on = rng.integers(0, 6, ITEMS), np.int32(rng.random(ITEMS) < 0.02)
    first, edges = np.int32([0, *counts.cumsum()]), rng.integers(0, ITEMS, counts.sum(), "i4")
    is_on[-1] = 1
    reached = np.bincount(edges[np.repeat(is_on, counts) == 1], minlength=ITEMS)
    visits = np.zeros(ITEMS, "i4")
    assert np.array_equal(
        run(device, FRONTIER, visits, first, edges, is_on), reached + 1000 * is_on
    )
    with pytest.warns(CLWarning, match=r"first\[1000\]"):
        run(device, FRONTIER, visits, first[:-1], edges, is_on)


@pytest.mark.parametrize(
    ("type", "dtype", "width"), [("uchar", "u1", 1), ("short2", "i2", 2), ("float4", "f4", 4)]
)
def test_items_that_skip_a_store_leave_their_elements_alone(device, type, dtype, width):
    source = f"""kernel void k(global {type} *out, global const {type} *in, global const int *on) {{
        int i = get_global_id(0);
        if (on[i]) out[i] = in[i];
    }}"""
    rng = np.random.default_rng(2)
    before, values = rng.integers(0, 100, (2, ITEMS, width)).astype(dtype)
    is_on = rng.integers(0, 2, ITEMS, "i4")
    is_on[64:128], is_on[128:192] = 1, 0
    expected = np.where(is_on[:, None], values, before)
    assert np.array_equal(run(device, source, before, values, is_on), expected)


def test_a_row_that_has_stored_is_not_run_again(device):
    source = """kernel void k(global uchar *image, global const uchar *on, int width, int middle) {
        int x = get_global_id(0), y = get_global_id(1);
        global uchar *centre = image + y * width + middle;
        if (on[y * width + x]) centre[x - middle] += 1;
    }"""
    is_on = np.ones((64, 16), "u1")
    is_on[0::2, :4] = is_on[1::2, 15] = 0
    assert np.array_equal(run(device, source, is_on * 0, is_on, 16, 4, size=(16, 64)), is_on)


@pytest.mark.filterwarnings("error")
def test_a_read_that_is_skipped_after_a_list_is_not_blamed(device):
    source = """kernel void k(global int *out, global const int *at, global const int *v) {
        int i = get_global_id(0), sum = 0;
        if (v[i] > 5) for (int e = at[i]; e < at[i + 1]; e++) sum += v[at[e]];
        int own = at[i];
        if (own < 0) return;
        out[i] = sum + own + at[i + 1];
    }"""
    places, zeros = np.int32([*range(1023), -1]), np.zeros(1024, "i4")
    expected = [*(places[:-1] + places[1:]), 0]
    assert np.array_equal(run(device, source, zeros, places, zeros, size=1024), expected)


def test_three_of_four_floats_end_with_their_buffer(device):
    source = """kernel void k(global float *out, global const float *in) {
        int i = get_global_id(0);
        vstore3(vload3(0, in + 4 * i).zxy, 0, out + 4 * i);
    }"""
    values = np.arange(4096, dtype="f4").reshape(-1, 4)
    expected = np.full_like(values, -1)
    expected[:, :3] = values[:, [2, 0, 1]]
    found = run(device, source, np.full(4095, -1, "f4"), values.ravel()[:-1], size=1024)
    assert np.array_equal(found, expected.ravel()[:-1])


def test_pairs_of_bytes_are_read_at_even_and_odd_places(device):
    source = """kernel void k(global int *out, global const uchar *in) {
        int i = get_global_id(0), at = (i & ~1) + (i >> 8 & 1) * (i & 1);
        out[i] = in[at] + 256 * in[at + 1];
    }"""
    values, items = np.random.default_rng(3).integers(0, 256, ITEMS + 1, "u1"), np.arange(ITEMS)
    at = (items & ~1) + (items >> 8 & 1) * (items & 1)
    expected = values[at] + 256 * np.int32(values[at + 1])
    assert np.array_equal(run(device, source, np.zeros(ITEMS, "i4"), values), expected)


@pytest.mark.parametrize("start", [-500, 2**31 - 500])
def test_clamps_and_remainders_hold_across_zero_and_where_an_int_wraps(device, start):
    source = """kernel void k(global int4 *out, global const int *in, uint start, int n) {
        int x = (uint)get_global_id(0) + start;
        out[get_global_id(0)] = (int4)(in[clamp(x, -n, n) + n], in[x % n + n],
                                       in[(uint)x % (uint)n], in[min((uint)x, (uint)n)]);
    }"""
    n, wide = 100, np.arange(ITEMS) + start
    signed, unsigned = wide.astype("i4"), wide.astype("u4")
    columns = signed.clip(-n, n) + n, np.fmod(signed, n) + n, unsigned % n, np.minimum(unsigned, n)
    out, table = np.zeros((ITEMS, 4), "i4"), np.arange(2 * n + 1, dtype="i4")
    found = run(device, source, out, table, start % 2**32, n)
    assert np.array_equal(found, np.stack(columns, 1))


def test_a_sum_over_barriers(device):
    source = """kernel void k(global int *sums, global const int *in) {
        local int part[64];
        int t = get_local_id(0);
        part[t] = in[get_global_id(0)];
        for (int stride = 32; stride; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (t < stride) part[t] += part[t + stride];
        }
        if (t == 0) sums[get_group_id(0)] = part[0];
    }"""
    values = np.random.default_rng(4).integers(0, 999, (8, 64), "i4")
    found = run(device, source, np.zeros(8, "i4"), values, size=512, group=64)
    assert np.array_equal(found, values.sum(1))


def test_an_endless_loop_that_no_item_enters(device):
    source = """kernel void k(global int *v) {
        if (v[get_global_id(0)]) for (;;);
        v[get_global_id(0)] = 7;
    }"""
    assert (run(device, source, np.zeros(ITEMS, "i4")) == 7).all()


def in_a_group(statement):
    return f"""kernel void k(global int *v, local int *tile, int n) {{
        int id = get_local_id(0);
        tile[id] = 100 + id;
        barrier(CLK_LOCAL_MEM_FENCE);
        {statement}
    }}"""


IDS, TILE = np.arange(128), CLLocalMemory(512)


LIMITS = {
    "id >= n": IDS >= 40,
    "n > 127 - id": IDS > 87,
    "(uint)(id - n) > 9": (IDS < 40) | (IDS > 49),
    "(uint)(id - n) >= 1": IDS != 40,
    "(int)(0x7fffffd0u + id) < 0x7fffffd0 + n": (IDS < 40) | (IDS >= 48),
    "(ulong)n - 3 * get_local_id(0) > 20": (IDS < 7) | (IDS > 13),
}


def test_a_limit_on_the_id_parts_a_gang_at_the_right_item(device):
    tests = (f"if ({each}) v[{128 * row} + id] = tile[id];" for row, each in enumerate(LIMITS))
    zeros = np.zeros((len(LIMITS), 128), "i4")
    v = run(device, in_a_group("".join(tests)), zeros, TILE, 40, size=128, group=128)
    assert np.array_equal(v.reshape(zeros.shape), [each * (100 + IDS) for each in LIMITS.values()])


def test_only_active_lanes_count_at_the_edges_of_local_memory(device):
    source = in_a_group("if (id >= 3 && id < 120) v[id] = tile[id + n];")
    zeros, active = np.zeros(128, "i4"), (IDS >= 3) & (IDS < 120)
    for shift in -3, 8:
        v = run(device, source, zeros, TILE, shift, size=128, group=128)
        assert np.array_equal(v, active * (100 + IDS + shift))
    for shift, stray in (-4, -1), (9, 128):
        with pytest.raises(CLKernelFault, match=rf"read tile\[{stray}\]"):
            run(device, source, zeros, TILE, shift, size=128, group=128)


def test_a_smaller_local_argument_is_checked_against_its_own_size(device):
    program, v = device.build(in_a_group("v[id] = tile[id / 2];")), device.ints(128)
    device.run(program, "k", 128, v, TILE, 0, group=128)
    assert np.array_equal(device.read(v), 100 + IDS // 2)
    with pytest.raises(CLKernelFault, match=r"wrote tile\[127\]"):
        device.run(program, "k", 128, v, CLLocalMemory(508), 0, group=128)


@pytest.mark.parametrize(("type", "dtype"), [("int2", "i4"), ("long2", "i8")])
def test_pairs_keep_their_halves_wherever_they_move(device, type, dtype):
    source = f"""kernel void k(global {type} *out, global const {type} *in, global const int *at) {{
        int i = get_global_id(0), n = get_global_size(0);
        {type} pair = in[at[i]];
        out[i] = pair.yx;
        if (pair.x % 3) out[n + i] = pair;
        out[2 * n + at[i]] = in[i];
    }}"""
    pairs = np.arange(2 * ITEMS, dtype=dtype).reshape(-1, 2) * 1001
    at = np.random.default_rng(2).permutation(ITEMS).astype("i4")
    out = run(device, source, np.zeros((3 * ITEMS, 2), dtype), pairs, at).reshape(3, -1, 2)
    assert np.array_equal(out[0], pairs[at, ::-1])
    assert np.array_equal(out[1], pairs[at] * (pairs[at, :1] % 3 != 0))
    assert np.array_equal(out[2, at], pairs)


@pytest.mark.parametrize("otherwise", [0, 1])
def test_items_off_the_frontier_still_do_their_own_work(device, otherwise):
    source = f"""kernel void k(global int *out, global const int *lengths, global const int *at) {{
        int node = get_global_id(1) * get_global_size(0) + get_global_id(0);
        if (lengths[node] > 0)
            for (int e = 0; e < lengths[node]; e++) out[node] += at[at[node] + e];
        else if ({otherwise}) out[node] = -1;
    }}"""
    lengths, at = np.int32(np.arange(ITEMS) % 37 == 0) * 2, np.arange(ITEMS, dtype="i4") // 2
    out = run(device, source, np.zeros(ITEMS, "i4"), lengths, at, size=(100, 10))
    assert np.array_equal(out, np.where(lengths, at[at] + at[at + 1], -otherwise))


def test_transfers_too_large_for_the_cache_keep_their_unaligned_ends():
    device, size = Device(), (32 << 20) + 77
    data = np.random.default_rng(3).integers(0, 256, size + 100, np.uint8)
    source, target = (device.context.create_buffer(it) for it in (data.copy(), 0 * data))
    device.queue.put_write_buffer(source).put_fill_buffer(target, 9, 3, size + 90)
    device.queue.put_copy_buffer(source, target, 5, 18, size)
    want = np.concatenate([[0] * 3, [9] * 15, data[5 : 5 + size], [9] * 75, [0] * 7], dtype="i2")
    assert np.array_equal(device.read(target), want)


@pytest.mark.parametrize("width", [64, 200, 256, 1000])
@pytest.mark.parametrize("is_flat", [False, True])
def test_gangs_that_shift_past_an_edge_run_every_item_once(device, width, is_flat):
    place = "get_global_id(0) % width, y = get_global_id(0) / width"
    source = f"""kernel void k(global int *out, global const int *in, int width) {{
        int x = {place if is_flat else "get_global_id(0), y = get_global_id(1)"};
        int sum = 0;
        for (int d = -2; d <= 2; d++)
            if (x + d >= 0 && x + d < width) sum += in[y * width + x + d];
        out[y * width + x] += sum + in[y * width + clamp(x + 20, 0, width - 1)];
    }}"""
    values = np.random.default_rng(width).integers(1, 1000, (300, width), "i4")
    padded = np.pad(values, ((0, 0), (2, 2)))
    want = 1 + sum(padded[:, d : d + width] for d in range(5))
    want += values[:, np.minimum(np.arange(width) + 20, width - 1)]
    size = values.size if is_flat else (width, len(values))
    got = run(device, source, np.ones_like(values), values, width, size=size)
    assert np.array_equal(got.reshape(want.shape), want)


COUNTERS = {"int": "i4", "uint": "u4", "long": "i8", "ulong": "u8"}


@pytest.mark.parametrize("type", COUNTERS)
def test_loops_from_each_items_own_start_make_the_same_passes(device, type):
    """A bound that wraps around leaves the loop without a pass."""
    source = f"""kernel void k(global {type} *v, {type} n) {{
        {type} x = v[get_global_id(0)], sum = 0, i;
        for (i = x; i < x + 3; i++) sum = sum * 3 + i;
        sum += i;
        for (i = x; i > x - 4; i -= 2) sum = sum * 3 + i;
        for (i = x; i < min(x + 3, n); i++) sum = sum * 3 + i;
        v[get_global_id(0)] = sum + i;
    }}"""
    dtype = np.dtype(COUNTERS[type])
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    starts = [*range(least, least + 8), *range(most - 7, most + 1), *range(ITEMS - 16)]

    def wrapped(number):
        return (number - least) % (most - least + 1) + least

    def result(x):
        first, third = range(x, wrapped(x + 3)), range(x, min(wrapped(x + 3), 500))
        total = 0
        for i in first:
            total = total * 3 + i
        total += x + len(first)
        for i in (*range(x, wrapped(x - 4), -2), *third):
            total = total * 3 + i
        return wrapped(total + x + len(third))

    got = run(device, source, np.array(starts, dtype), dtype.type(500))
    assert got.tolist() == list(map(result, starts))


def test_a_window_around_each_item_is_summed_with_steps_that_pass_its_end(device):
    source = """kernel void k(global int *out, global const int *in, int radius, int last) {
        int x = get_global_id(0), sum = 0;
        for (int i = x - radius; i <= x + radius; i += 3) sum += in[clamp(i, 0, last)];
        for (int i = x + 2; i >= x - 2; i--) if (i >= 0 && i <= last) sum ^= in[i]; else break;
        out[x] = sum;
    }"""
    values, x = np.random.default_rng(3).integers(0, 1000, ITEMS, "i4"), np.arange(ITEMS)
    want = sum(values[np.clip(x + offset, 0, ITEMS - 1)] for offset in range(-5, 6, 3))
    for offset in range(-2, 3):
        want ^= np.where((x + offset >= 0) & (x + 2 < ITEMS), np.roll(values, -offset), 0)
    assert np.array_equal(run(device, source, 0 * values, values, 5, ITEMS - 1), want)


def test_a_unions_narrow_members_are_parts_of_its_wide_ones(device):
    source = """kernel void k(global ulong *v) {
        union { double real; ulong whole; float halves[2]; ushort4 shorts; uchar bytes[8]; } u;
        u.whole = v[get_global_id(0)];
        for (int i = 0; i < 3; i++) if (u.bytes[0] >> i & 1) u.bytes[5 - i] += u.shorts.w;
        u.halves[0] = -u.halves[0];
        u.real = -u.real;
        v[get_global_id(0)] = u.whole;
    }"""
    data = np.random.default_rng(4).integers(0, 120, (ITEMS, 8), "u1")
    want = data.copy()
    for i in range(3):
        want[:, 5 - i] += want[:, 6] * (want[:, 0] >> i & 1)
    want[:, 3::4] ^= 0x80
    assert np.array_equal(run(device, source, data.view("u8").ravel()), want.view("u8").ravel())


@pytest.mark.parametrize(("type", "dtype"), [("uchar", "u1"), ("short", "i2")])
@pytest.mark.parametrize("step", [1, 3, -1])
def test_vectors_may_overlap_those_of_their_neighbours(device, type, dtype, step):
    source = f"""kernel void k(global int *out, global const {type} *in, int start) {{
        int i = get_global_id(0);
        int8 v = convert_int8(vload8(0, in + start + i * {step})) * (int8)(1, 2, 3, 4, 5, 6, 7, 8);
        out[i] = v.s0 + v.s1 + v.s2 + v.s3 + v.s4 + v.s5 + v.s6 + v.s7;
    }}"""
    values = np.random.default_rng(5).integers(0, 200, abs(step) * (ITEMS - 1) + 8).astype(dtype)
    want = np.correlate(np.int32(values), np.arange(1, 9, dtype="i4"))[::step]
    assert np.array_equal(run(device, source, 0 * want, values, (ITEMS - 1) * (step < 0)), want)


@pytest.mark.parametrize("type", ["int", "uint", "long", "size_t"])
@pytest.mark.parametrize("width", [18, 600])
def test_an_index_that_is_split_and_joined_again_is_itself(device, type, width):
    source = f"""kernel void k(global int *out, global const int (*rows)[{width}], {type} width) {{
        {type} i = get_global_id(0), x = i % width, y = i / width;
        int back = (int)i - 2000, sum = back / 7 * 7 + back % 7 + back / 7 * 8 + back % 7;
        if (x > 0) sum += rows[0][y * width + x - 1];
        out[y * width + x] = sum + rows[i / {width}][i % {width}];
    }}""".replace("size_t width", "ulong width").replace("rows[0]", "((global const int *)rows)")
    values, i = np.random.default_rng(6).integers(0, 1000, 3600, "i4"), np.arange(3600)
    want = 2 * (i - 2000) + np.trunc((i - 2000) / 7) + values + np.roll(values, 1) * (i % width > 0)
    got = run(device, source, 0 * values, values.view("u1"), width, size=len(values))
    assert np.array_equal(got, want)


@pytest.mark.parametrize("type", ["int", "long"])
def test_a_window_is_clipped_at_both_ends(device, type):
    source = f"""kernel void k(global int *out, global const int *in, {type} low, {type} high) {{
        {type} x = get_global_id(0), i;
        int sum = 0;
        for (i = max(x - 2, low); i <= min(x + 2, high); i++) sum = 2 * sum + in[i];
        for (i = min(x + 1, high); i >= max(x - 1, low); i--) sum = 2 * sum + in[i];
        for (i = max(x - 1, low); i < min(x + 1, high); i++) sum += 1;
        out[x] = sum + i;
    }}"""
    values, low, high = np.random.default_rng(7).integers(0, 99, ITEMS, "i4"), 20, ITEMS - 20

    def result(x):
        total, last = 0, range(max(x - 1, low), min(x + 1, high))
        for reach, order in (2, 1), (1, -1):
            for i in range(max(x - reach, low), min(x + reach, high) + 1)[::order]:
                total = 2 * total + values[i]
        return total + last.start + 2 * len(last)

    got = run(device, source, 0 * values, values, low, high)
    assert got.tolist() == list(map(result, range(ITEMS)))


@pytest.mark.parametrize("count", [5, 3001, 3998, 4000])
def test_an_item_with_several_elements_leaves_out_those_past_the_end(device, count):
    source = """kernel void k(global int *out, global const int *in, int n) {
        for (int j = 0; j < 4; j++) {
            int i = 4 * get_global_id(0) + j;
            if (i >= n) return;
            out[i] += in[clamp(i - 2, 0, n - 1)] + (i + 1 < n ? in[i + 1] : -1) + (i > 2);
        }
    }"""
    values, i = np.random.default_rng(8).integers(0, 99, count, "i4"), np.arange(count)
    want = 1 + values[np.maximum(i - 2, 0)] + np.append(values[1:], -1) + (i > 2)
    assert np.array_equal(run(device, source, np.ones_like(values), values, count), want)


def test_a_clipped_loop_whose_bound_moves_with_its_counter_begins_at_its_start(device):
    source = """kernel void k(global int *out) {
        int x = get_global_id(0), sum = 0;
        for (int i = max(x - 2, 0); i <= min(x + 2, 2 * i + 1); i++) sum += i + 1;
        out[x] = sum;
    }"""
    want = [sum(range(max(x - 2, 0) + 1, x + 4)) for x in range(ITEMS)]
    assert run(device, source, np.zeros(ITEMS, "i4")).tolist() == want


def test_items_in_lockstep_make_the_first_pass_of_a_clipped_loop_together(device):
    source = """kernel void k(global int *out) {
        volatile local int a[64];
        int l = get_local_id(0);
        a[l] = l + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < 16) for (int i = max(l - 1, 0); i <= l + 1; i++) a[l] += a[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[l] = a[l];
    }"""
    want, items = np.arange(1, 65), np.arange(16)
    for step in range(3):
        at = np.maximum(items - 1, 0) + step
        want[:16] += want[at] * (at <= items + 1)
    assert np.array_equal(run(device, source, np.zeros(64, "i4"), size=64, group=64), want)


def test_a_negative_narrow_divisor_is_not_taken_for_the_length_of_a_row(device):
    source = """kernel void k(global int *out) {
        char2 c = (char2)(get_global_id(0)), q = c / (char2)(-56), r = c % (char2)(-56);
        out[get_global_id(0)] = q.x * 200 + r.x;
    }"""
    x = np.arange(128)
    assert np.array_equal(
        run(device, source, np.zeros(128, "i4"), size=128), x % 56 - x // 56 * 200
    )
