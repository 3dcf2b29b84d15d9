"""However a loop over a list is written, scalar code that checks it beforehand gets it right."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault, CLMemory

ITEMS = 200
RNG = np.random.default_rng(4)
STARTS = np.r_[0, np.cumsum(6 * RNG.integers(1, 12, ITEMS))].astype(np.int32)
VALUES = RNG.integers(1, 1000, STARTS[-1], np.int32)
SOURCE = """
kernel void k(global const int *starts, global const int *v, global int *out) {{
    int i = get_global_id(0), a = starts[i], b = starts[i + 1], sum = 0;
    global const int *p = v + a, *end = v + b;
    {loop}
    out[i] = sum;
}}"""
ALL = slice(None)
LOOPS = {
    "for (; p != end; p++) sum += *p;": ALL,
    "for (; end - p >= 3; p += 3) sum += p[2];": slice(2, None, 3),
    "while (end > p) sum += *--end;": ALL,
    "for (int j = a; j <= b - 1; j++) sum += v[j];": ALL,
    "for (int j = a + 1; j < b; j += 2) sum += v[j];": slice(1, None, 2),
    "for (int j = b - 1; j >= a; j--) sum += v[j];": ALL,
    "for (uint j = b; j != a; j -= 2) sum += v[j - 1];": slice(1, None, 2),
    "for (int n = b - a; n--;) sum += *p++;": ALL,
    "do sum += v[a]; while (++a < b);": ALL,
    "for (b--; a < b; a++, b--) sum += v[a] + v[b];": ALL,
    "for (int j = a;; j++) { sum += v[j]; if (j + 1 == b) break; }": ALL,
}


@pytest.fixture(params=["now:0", "now:2"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def run(device, program, starts=STARTS, values=VALUES):
    inputs = (device.context.create_buffer(it, CLMemory.Mem.COPY_BUFFER) for it in (starts, values))
    device.run(program, "k", ITEMS, *inputs, out := device.ints(ITEMS))
    return device.read(out).tolist()


def lists():
    return np.split(VALUES, STARTS[1:-1])


@pytest.mark.parametrize(("loop", "taken"), LOOPS.items())
def test_every_element_is_read_and_none_past_the_ends(device, loop, taken):
    program = device.build(SOURCE.format(loop=loop))
    assert run(device, program) == [each[taken].sum() for each in lists()]
    with pytest.raises(CLKernelFault, match=f"work-item {ITEMS - 1} "):
        run(device, program, values=VALUES[:-1])
    with pytest.raises(CLKernelFault, match="work-item 0 "):
        run(device, program, starts=STARTS - 6)


@pytest.mark.parametrize("test", ["j == b", "j >= b"])
def test_an_access_on_the_way_out_is_checked(device, test):
    loop = f"for (int j = a;; j++) {{ if ({test}) {{ sum += v[j]; break; }} sum += v[j]; }}"
    with pytest.raises(CLKernelFault, match=f"work-item {ITEMS - 1} "):
        run(device, device.build(SOURCE.format(loop=loop)))


def test_a_counter_that_steps_over_its_bound_goes_on(device):
    loop = "for (int j = a; j != b - 1; j += 2) { sum += v[j]; if (j > b + 9) break; }"
    with pytest.raises(CLKernelFault, match="out-of-bounds read"):
        run(device, device.build(SOURCE.format(loop=loop)))


def test_a_pointer_that_the_loop_may_replace_keeps_its_array(device):
    loop = "for (int j = a; j < b; j++) if (v[j] > *p) p = v + j; sum = *p;"
    assert run(device, device.build(SOURCE.format(loop=loop))) == list(map(max, lists()))


def test_or_takes_another(device):
    loop = "for (int j = a; j < b; j++) if (v[j] < 20) p = starts + i; sum = *p;"
    want = [start if min(it) < 20 else it[0] for start, it in zip(STARTS, lists(), strict=False)]
    assert run(device, device.build(SOURCE.format(loop=loop))) == want


@pytest.mark.parametrize("tuning", ["off", "now:0"])
def test_a_fixed_loop_s_last_index_is_checked_on_the_way_out(device, monkeypatch, tuning):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    program = device.build("""kernel void k(global int *out) {
        local int cells[4];
        for (int j = 0;; j++) { if (j == 4) { cells[j] = 1; break; } cells[j] = out[j]; }
        out[0] = cells[out[1]];
    }""")
    with pytest.raises(CLKernelFault, match=r"wrote cells\[4\]"):
        device.run(program, "k", 1, device.ints(4))
