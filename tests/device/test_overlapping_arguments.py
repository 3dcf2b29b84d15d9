"""Tuned code reorders reads and writes, with no change in the result if two arguments overlap."""

from random import Random

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLMemory

ITEMS, STRIDE = 200, 8


def make_step(random, depth, written):
    """C for a statement, and a function that carries it out for the items that are `active`.

    Each item keeps within its own stride of `a` and `b`.
    """

    def place(names):
        name, index = random.choice(names), random.choice([0, 0, 1, 1, 2, 3])
        return f"{name}[i + {index}]", lambda rows: rows[name][index]

    kind = random.choice(["if", "else", "for", "set", "set"]) if depth else "set"
    (to, target), (x, first), (y, second) = place(written), place("ab"), place("ab")
    if kind == "set":

        def assign(rows, active):
            value = (3 * first(rows) + second(rows) + 1) & 1023
            np.copyto(target(rows), value, where=active)

        return f"{to} = (3 * {x} + {y} + 1) & 1023;", assign
    (text, run), (other, otherwise) = (make_steps(random, depth - 1, written) for _ in "ab")

    def branch(rows, active):
        is_odd = first(rows) & 1 == 1
        run(rows, active & is_odd)
        if kind == "else":
            otherwise(rows, active & ~is_odd)

    def loop(rows, active):
        counts = first(rows) & 3
        for count in range(3):
            run(rows, active & (count < counts))

    if kind == "for":
        return f"for (int n = {x} & 3; n; n--) {{ {text} }}", loop
    return f"if ({x} & 1) {{ {text} }}" + f" else {{ {other} }}" * (kind == "else"), branch


def make_steps(random, depth, written):
    steps = [make_step(random, depth, written) for _ in range(random.randint(1, 5 - depth))]
    texts, actions = zip(*steps, strict=True)
    return "\n".join(texts), lambda rows, active: [each(rows, active) for each in actions]


def after_a_barrier(text, run):
    """A loop that cannot be replayed, with a result that outlives it."""

    def repeat(rows, active):
        counts = rows["b"][4] & 3
        for count in range(3):
            run(rows, active & (count < counts))
        rows["a"][5] = counts

    loop = f"int m = 0; for (int end = b[i + 4] & 3; m < end; m++) {{ {text} }} a[i + 5] = m;"
    return f"barrier(CLK_GLOBAL_MEM_FENCE); {loop}", repeat


@pytest.mark.parametrize("seed", range(18))
def test_each_item_sees_its_own_writes(monkeypatch, seed):
    monkeypatch.setenv("JOCL_TUNE", f"now:{seed // 6 % 2}")
    text, run = make_steps(Random(seed), seed % 3, "ab"[: 1 + seed % 2])
    text, run = after_a_barrier(text, run) if seed >= 12 else (text, run)
    head = f"kernel void k(global int *a, global int *b) {{ int i = {STRIDE} * get_global_id(0);"
    size, device = ITEMS * STRIDE, Device()
    with device.context as context:
        program = device.build(f"{head}\n{text} }}")
        for starts in (0, size), (size, 0), (0, 0), (0, 1), (2, 0):
            memory = np.random.default_rng(seed).integers(0, 99, 2 * size, np.int32)
            expected = memory.copy()
            a, b = (expected[start : start + size].reshape(ITEMS, STRIDE).T for start in starts)
            run({"a": a, "b": b}, np.ones(ITEMS, bool))
            views = [memory[start : start + size] for start in starts]
            buffers = [context.create_buffer(each, CLMemory.Mem.USE_BUFFER) for each in views]
            device.run(program, "k", ITEMS, *buffers)
            np.testing.assert_array_equal(memory, expected, f"{starts}\n{text}")


@pytest.mark.parametrize("options", ["", "-jocl-unchecked"])
def test_what_an_item_does_not_touch_may_be_missing_or_another_item_s(monkeypatch, options):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = """kernel void k(global int *v, global const int *counts) {
        int i = get_global_id(0);
        for (int n = 0; n < counts[i]; n++)
            v[i / 2] += 2;
    }"""
    counts = np.array([3, 0, 0, 1] * 50 + [0] * 312, np.int32)
    device = Device()
    with device.context as context:
        values = device.ints(100)
        device.run(device.build(source, options), "k", 512, values, context.create_buffer(counts))
        assert list(device.read(values)) == [6, 2] * 50


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("if (i & 1)\n v[i] = 1;\n else\n v[i] = 2;", 3),
        (
            "for (int r = 0; r < *n; r++) {\n v[i + r] = 0;\n for (int s = *n; s--;) v[i + r]++; }",
            3,
        ),
    ],
)
def test_a_write_that_is_put_off_is_still_a_fault(monkeypatch, body, line):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = f"kernel void k(global int *v, global int *n) {{ int i = get_global_id(0);\n{body} }}"
    device = Device()
    with device.context as context, pytest.raises(CLKernelFault, match=f":{line}:.*bounds write"):
        numbers = context.create_buffer(np.array([1, 0], np.int32))
        device.run(device.build(source), "k", 256, device.ints(255), numbers)


@pytest.mark.parametrize(("lengths", "words"), [((599, 600), "write"), ((600, 599), "read")])
def test_a_fault_keeps_its_line(monkeypatch, lengths, words):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = """kernel void k(global int *a, global const int *b) { int i = 2 * get_global_id(0);
        a[i + 1] = b[i + 1];
        a[i] = b[i];
    }"""
    device = Device()
    with device.context, pytest.raises(CLKernelFault, match=f":2:.*out-of-bounds {words}"):
        device.run(device.build(source), "k", 300, *map(device.ints, lengths))


def test_an_unsigned_index_below_zero_is_still_a_fault(monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = """kernel void k(global int *v, global const uint *places) {
        global int *row = v + 4 * get_global_id(0) + 2;
        uint x = places[get_global_id(0)];
        row[x] += 1;
        if (row[x]) row[x - 1] = 5;
        row[x] += 3;
    }"""
    device = Device()
    with device.context, pytest.raises(CLKernelFault, match=r":5:.*out-of-bounds write"):
        device.run(device.build(source), "k", 256, device.ints(1024), device.ints(256))


def test_a_merged_read_whose_unsigned_index_wraps_is_a_fault(monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = """kernel void k(global int *out, global const int *in, global const uint *at) {
        int i = get_global_id(0);
        global const int *row = in + i + 1;
        out[i] = row[at[i]] + row[at[i] - 1];
    }"""
    device = Device()
    with device.context as context, pytest.raises(CLKernelFault, match="out-of-bounds read"):
        at = context.create_buffer(np.zeros(256, np.uint32))
        device.run(device.build(source), "k", 256, device.ints(256), device.ints(300), at)


@pytest.mark.parametrize("space", ["global", "local"])
def test_a_sum_after_a_barrier_is_a_fault_only_if_a_pass_strays(monkeypatch, space):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = f"""kernel void k(global int *out, global int *in_global, int busy, int passes) {{
        local int in_local[60];
        int i = get_local_id(0);
        if (i < 60) in_{space}[i] = i;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        for (int j = 0; j < passes; j++)
            if (i < busy) in_{space}[i] += j;
        out[i] = i < 60 ? in_{space}[i] : 0;
    }}"""
    device = Device()
    with device.context:
        program, out = device.build(source, "-jocl-disable=steady-arguments"), device.ints(64)
        device.run(program, "k", 64, out, device.ints(60), 60, 5, group=64)
        assert device.read(out).tolist() == [*range(10, 70), 0, 0, 0, 0]
        with pytest.raises(CLKernelFault, match=r":7:"):
            device.run(program, "k", 64, out, device.ints(60), 61, 5, group=64)


@pytest.mark.parametrize("tuning", ["now:0", "now:2"])
def test_a_read_that_a_loop_repeats_sees_the_loop_s_writes(monkeypatch, tuning):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    source = """kernel void k(global int *out, global const int *in) {
        int row = 400 * get_global_id(0);
        for (int j = 0; j < 400; j++) out[row + j] = in[row + 5] + 1;
    }"""
    device = Device()
    with device.context:
        program, out = device.build(source), device.ints(400 * ITEMS)
        device.run(program, "k", ITEMS, out, device.ints(400 * ITEMS))
        assert device.read(out).tolist() == [1] * 400 * ITEMS
        device.run(program, "k", ITEMS, out, out)
        assert device.read(out).tolist() == ([2] * 6 + [3] * 394) * ITEMS


@pytest.mark.parametrize("loop", ["", "for (int j = 0; j < 1000; j++)"])
def test_an_index_that_wraps_into_bounds_does_not_take_its_neighbour_along(monkeypatch, loop):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    source = f"""kernel void k(global int *v) {{
        uint u = 4 * get_global_id(0) - 1;
        {loop} {{ v[u + 1] += 7; (v + u)[2] = 8; }}
    }}"""
    device = Device()
    with device.context, pytest.raises(CLKernelFault, match=r"v\[4294967297\]"):
        device.run(device.build(source), "k", ITEMS, device.ints(4 * ITEMS))
