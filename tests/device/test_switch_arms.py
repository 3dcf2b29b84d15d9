"""Arms of a `switch` or an `if` that each write to a private array, at the item's own index."""

import numpy as np
import pytest
from device_support import tuned_device, upload

from jocl import CLKernelFault

ITEMS, STEPS = 70, 30
CODE = np.random.default_rng(3).integers(0, 2**12, (ITEMS, STEPS), np.int32)
SOURCE = """kernel void k(global const int *code, global int *out, int steps) {
    int i = get_global_id(0), cells[LENGTH] = {0};
    for (int step = 0; step < steps; step++) {
        int word = code[i * steps + step], to = word >> 3 & 7, old = cells[word >> 6 & 3];
        switch (word & 7) {
        case 0: cells[to] = word; break;
        case 1: cells[to / 2] = 1; cells[to] += old; break;
        case 2: cells[word >> 9] = old ^ word; break;
        case 3: if (old & 1) cells[to] = old + 1; else if (old & 2) cells[7 - to] = step; break;
        case 4: cells[to] = -old; continue;
        case 5: cells[to] = 5; // falls through
        case 6: cells[7 - to] = cells[to] + 1; break;
        }
        cells[0] = cells[to] & 4095;
    }
    for (int at = 0; at < 8; at++) out[8 * i + at] = cells[at];
}"""


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


def interpret(words):
    cells = [0] * 8
    for step, word in enumerate(words):
        kind, to, old = word & 7, word >> 3 & 7, cells[word >> 6 & 3]
        if kind == 1:
            cells[to // 2] = 1
        if kind in (0, 1, 4, 5) or (kind == 3 and old & 1):
            cells[to] = (word, cells[to] + old, None, old + 1, -old, 5)[kind]
        elif kind == 2:
            cells[word >> 9] = old ^ word
        elif kind == 3 and old & 2:
            cells[7 - to] = step
        if kind in (5, 6):
            cells[7 - to] = cells[to] + 1
        if kind != 4:
            cells[0] = cells[to] & 4095
    return cells


def run(device, length, code):
    program = device.build(SOURCE, f"-DLENGTH={length}", "-jocl-lanes=8")
    out = device.ints(8 * ITEMS)
    device.run(program, "k", ITEMS, upload(device, code), out, STEPS)
    return device.read(out).reshape(ITEMS, 8).tolist()


@pytest.mark.parametrize("length", [8, 40])
def test_each_item_gets_its_own_arm_s_write(device, length):
    assert run(device, length, CODE) == [interpret(words) for words in CODE.tolist()]


def test_a_fault_names_its_own_arm(device):
    code = CODE.copy()
    code[33, 7] = 8 << 9 | 2
    with pytest.raises(CLKernelFault, match=r":8:.*work-item 33 .*cells\[8\]"):
        run(device, 8, code)


def test_an_arm_may_write_at_any_byte(device):
    source = """typedef struct __attribute__((packed)) { int value; } Loose;
    kernel void k(global const int *code, global int *out) {
        int i = get_global_id(0), word = code[i], to = word >> 2 & 3, cells[4] = {0};
        switch (word & 3) {
        case 0: ((Loose *)((char *)cells + to))->value = word; break;
        case 1: cells[to] = word; break;
        case 2: cells[to] = -word; break;
        case 3: cells[to] = 7; break;
        }
        out[i] = cells[i & 1];
    }"""
    words, out, want = CODE[:, 0].copy(), device.ints(ITEMS), []
    for item, word in enumerate(words.tolist()):
        cells, kind, to = np.zeros(4, np.int32), word & 3, word >> 2 & 3
        start = 4 * to if kind else to
        cells.view(np.uint8)[start : start + 4].view(np.int32)[0] = (word, word, -word, 7)[kind]
        want.append(cells[item & 1])
    device.run(device.build(source, "-jocl-lanes=8"), "k", ITEMS, upload(device, words), out)
    assert device.read(out).tolist() == want


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("more", [[], range(10, 28)])
def test_a_switch_of_constants_gives_each_case_s_and_the_default_s(device, lanes, more):
    numbers = [-3, -1, 0, 1, 2, 5, 6, 9, 30, *more]
    arms = "".join(f"case {n}: small = {n + 3}; real = {n}.5; break;" for n in numbers)
    source = f"""kernel void k(global const int *code, global double *out) {{
        int i = get_global_id(0);
        uchar small = 99;
        double real = -0.25;
        switch (code[i]) {{ case 1000: real = i; break; {arms} case 31: case 40: small = 200; }}
        out[i] = small + real;
    }}"""
    code = np.array([*range(-8, 50), 1000, 255, 256, 253, 2**31 - 1, -(2**31)], np.int32)
    out = upload(device, np.zeros(len(code)))
    program = device.build(source, f"-jocl-lanes={lanes}")
    device.run(program, "k", len(code), upload(device, code), out)
    want = {n: n + 3 + float(f"{n}.5") for n in numbers} | {31: 199.75, 40: 199.75, 1000: 99 + 58}
    assert device.read(out).tolist() == [want.get(n, 98.75) for n in code.tolist()]
