"""A read leaves its loop only if it is sure to happen, and the loop cannot change what it reads."""

import numpy as np
import pytest
from device_support import tuned_device, upload


@pytest.fixture(params=["off", "now:0"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


@pytest.mark.parametrize(
    "body, want",
    [
        ("for (int i = 0; i < 400; i++) { sum += *cell; out[1] = i; }", 400 * 5),
        ("for (int i = 0; i < 400; i++) { sum += *cell; *cell = i; }", 5 + sum(range(399))),
        ("for (int i = 0; i < 400; i++) { sum += *alias; *cell = i; }", 5 + sum(range(399))),
        ("for (int i = 0; i < 400; i++) { sum += *either; *cell = i; }", 5 + sum(range(399))),
        ("for (int i = 0; i < 400; i++) { sum += *same; out[0] = i; }", sum(range(399))),
        ("for (int i = 400; i < none; i++) sum += out[99];", 0),
        ("for (int i = 0; i < 400; i++) { if (i >= none) break; sum += out[99]; }", 0),
    ],
)
def test_the_loop_gives_what_it_would_with_the_read_in_place(device, body, want):
    source = f"""kernel void k(global int *out, constant int *same, int none) {{
        local int cell[1];
        union {{ local int *own; global int *cast; }} both = {{cell}};
        global int *alias = both.cast, *either = out[1] ? out : alias;
        int sum = 0;
        *cell = 5;
        {body}
        out[0] = sum;
    }}"""
    out = device.ints(2)
    device.run(device.build(source), "k", 1, out, out, 0, group=1)
    assert device.read(out)[0] == want


def test_only_the_items_that_make_a_pass_read(device):
    source = """kernel void k(global int *out, global const int *few, int busy) {
        int i = get_global_id(0), sum = 7, j;
        for (j = i; j < busy; j++) { sum += few[i] + j; out[64 + i] = j; }
        out[i] = sum * 100 + j;
    }"""
    program, out = device.build(source), device.ints(128)
    device.run(program, "k", 64, out, upload(device, np.arange(20, dtype=np.int32)), 20)
    want = [(7 + sum(i + j for j in range(i, 20))) * 100 + max(i, 20) for i in range(64)]
    assert device.read(out).tolist() == want + [19] * 20 + [0] * 44
