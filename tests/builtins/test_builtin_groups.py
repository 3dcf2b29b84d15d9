"""Async copies and atomics, through which work-items cooperate."""

import numpy as np
import pytest
from builtin_harness import DTYPES


@pytest.mark.parametrize(
    ("type", "dtype", "lanes", "group"),
    [("uchar", np.uint8, 1, (7, 1, 1)), ("float3", np.float32, 4, (4, 3, 2))],
)
def test_async_copies(cpu, type, dtype, lanes, group):
    kernel = cpu.build(f"""kernel void test(global {type} *from, global {type} *to) {{
        local {type} tile[100];
        size_t start = get_group_id(0) * 150;
        prefetch(from + start, 150);
        event_t event = async_work_group_copy(tile, from + start, 50, 0);
        event = async_work_group_strided_copy(tile + 50, from + start, 50, 3, event);
        wait_group_events(1, &event);
        event_t events[2];
        events[0] = async_work_group_copy(to + start, tile + 50, 50, 0);
        events[1] = async_work_group_strided_copy(to + start + 50, tile, 50, 2, 0);
        wait_group_events(2, events);
    }}""")
    source = np.random.default_rng(0).integers(1, 256, (3, 150, lanes)).astype(dtype)
    target, expected = np.zeros_like(source), np.zeros_like(source)
    expected[:, :50], expected[:, 50::2] = source[:, ::3], source[:, :50]
    cpu.launch(kernel, (3 * group[0], *group[1:]), source, target, local=group)
    np.testing.assert_array_equal(target[..., :3], expected[..., :3])


@pytest.mark.parametrize(
    ("prefix", "type", "space"),
    [
        ("atomic", "int", "global"),
        ("atom", "uint", "local"),
        ("atom", "long", "local"),
        ("atomic", "ulong", "global"),
    ],
)
def test_atomics(cpu, prefix, type, space):
    kernel = cpu.build(f"""kernel void test(global {type} *values, global {type} *results) {{
        local {type} shared[11];
        {space} {type} *cells = {"shared" if space == "local" else "results"};
        int i = get_local_id(0);
        if (i < 11) cells[i] = results[i];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        {type} value = values[i], seen;
        {prefix}_add(cells, value);
        {prefix}_sub(cells + 1, value);
        {prefix}_min(cells + 2, value);
        {prefix}_max(cells + 3, value);
        {prefix}_and(cells + 4, value | 0x55);
        {prefix}_or(cells + 5, value & 0x55);
        {prefix}_xor(cells + 6, value);
        {prefix}_dec(cells + 7);
        {prefix}_xchg(cells + 8, 9);
        do seen = cells[9]; while ({prefix}_cmpxchg(cells + 9, seen, seen + value) != seen);
        values[i] = {prefix}_inc(cells + 10);
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i < 11) results[i] = cells[i];
    }}""")
    dtype = DTYPES[type]
    info = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(info.min, info.max, 75, dtype)
    total = values.sum(dtype=dtype)
    results = np.array([0, total, info.max, info.min, 255, 0, 0, 100, 0, 0, 0], dtype)
    expected = [total, 0, values.min(), values.max(), 0x55, 0x55, np.bitwise_xor.reduce(values)]
    cpu.launch(kernel, 75, values, results, local=75)
    assert results.tolist() == [*map(int, expected), 25, 9, int(total), 75]
    assert sorted(values) == list(range(75))
