"""Scalar code that runs both arms of its short branches, against code that branches."""

from random import Random

import numpy as np
import pytest
from device_support import Device, upload

from jocl import CLKernelFault

ITEMS, LENGTH = 40, 24
DATA = np.random.default_rng(5).integers(-20, 60, ITEMS * LENGTH, np.int32)
FRAME = """kernel void k(global const int *data, global int *out, global int *counts,
                         global int *flag, global float4 *quads) {
    int i = get_global_id(0), m = 0, a = i, b = 1, own[8] = {0};
    global int *mine = out + 32 * i;
    float sum = 0;
    double wide = 1;
    for (int at = 0; at < 24; at++) {
        int x = data[24 * i + at];
        BODY
    }
    mine[28] = a, mine[29] = b + m, mine[30] = own[a & 7], mine[31] = as_int(sum + (float)wide);
}"""
TESTS = (
    "x & 1", "x < 10", "x > a", "(a ^ x) & 4", "x >= 0 && data[x] > 20", "x < 0 || data[x] & 2",
    "own[x & 7] < x", "sum < x", "mine[b & 15] > x",
)  # fmt: skip
STEPS = (
    "a += x;", "b = a ^ b;", "a = b * 3, b = x;", "sum += x * 0.25f;", "wide -= x;", "*flag = 1;",
    "if (m < 28) mine[m++] = x;", "mine[x & 15] += b;", "own[a & 7] = x;", "b += own[x & 7];",
    "if (x >= 0) atomic_add(&counts[x], at);", "if (x >= 0) a -= data[16 * x];", "b = a / (x | 1);",
    "quads[i] += (float4)(x, a & 3, 1, 2);", "if (x == 59) break;", "if (x == -20) return;",
    "if (x & 8) continue;",
)  # fmt: skip


def statements(random, depth):
    def one():
        arms = [statements(random, depth - 1) for _ in range(3 if depth else 0)]
        kind = random.randrange(5) if depth else 0
        if kind == 0:
            return random.choice(STEPS)
        if kind == 1:
            return "switch (x & 3) {{ case 0: {} case 1: {} break; case 2: {} }}".format(*arms)
        branch = f"if ({random.choice(TESTS)}) {{ {arms[0]} }}"
        return branch if kind == 2 else f"{branch} else {{ {arms[1]} }}"

    return "\n".join(one() for _ in range(random.choice((1, 1, 2))))


def run(monkeypatch, tuning, body, *options, flag=True):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    device = Device()
    with device.context:
        program = device.build(FRAME.replace("BODY", body), "-jocl-lanes=1", *options)
        outputs = [device.ints(size) for size in (32 * ITEMS, 60, 1)]
        outputs.append(upload(device, np.zeros(4 * ITEMS, np.float32)))
        passed = [each if flag or each is not outputs[2] else None for each in outputs]
        device.run(program, "k", ITEMS, upload(device, DATA), *passed)
        return [device.read(each).tolist() for each in outputs]


@pytest.mark.parametrize("seed", range(8))
def test_random_branches_give_the_same_results(monkeypatch, seed):
    random = Random(seed)
    body = statements(random, 2) + statements(random, 1)
    options = ["-jocl-unchecked"] * (seed % 4 == 3)
    assert run(monkeypatch, "now:1", body, *options) == run(monkeypatch, "off", body), body


@pytest.mark.parametrize("options", [(), ("-jocl-unchecked",)])
def test_an_access_that_does_not_count_may_lead_anywhere(monkeypatch, options):
    body = "if (x > 60) { *flag = 1; out[x << 24] = data[x << 24]; } else a += x;"
    out = run(monkeypatch, "now:1", body, *options, flag=False)[0]
    assert out[28::32] == (np.arange(ITEMS) + DATA.reshape(ITEMS, -1).sum(1)).tolist()


@pytest.mark.parametrize(
    ("access", "blamed"),
    [
        ("out[x + 2000] = 1;", r"out\[2059\]"),
        ("mine[0] = data[x + 2000];", r"data\[2059\]"),
        ("own[x] = 1;", r"own\[59\]"),
        ("atomic_inc(&counts[x + 1]);", r"counts\[60\]"),
    ],
)
def test_one_that_counts_is_checked(monkeypatch, access, blamed):
    with pytest.raises(CLKernelFault, match=f":10:.*{blamed}"):
        run(monkeypatch, "now:1", f"if (x < 59) a++; else {{\n{access} }}")
