"""Pointers that are kept in private structs, or passed by their address."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault, CLMemory

ITEMS = 70
A, B = np.arange(200, dtype=np.int32), np.arange(1000, 1200, dtype=np.int32)
SOURCE = """
typedef struct {{ global const int *at; int count; }} Reader;
int next(Reader *reader) {{ reader->count++; return *reader->at++; }}
kernel void k(global const int *a, global const int *b, global int *out, int n) {{
    int i = get_global_id(0), sum = 0;
    Reader reader = {{{start}, 0}};
    for (int pass = 0; pass < n + i % 3; pass++) {{ {step} }}
    out[i] = sum + reader.count;
}}"""


@pytest.fixture(params=["off", "now:0", "now:2"])
def device(request, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", request.param)
    return Device()


def run(device, start, step):
    inputs = [device.context.create_buffer(it.copy(), CLMemory.Mem.COPY_BUFFER) for it in (A, B)]
    out = device.ints(ITEMS)
    device.run(device.build(SOURCE.format(start=start, step=step)), "k", ITEMS, *inputs, out, 4)
    return device.read(out).tolist()


def test_a_pointer_that_stays_in_one_buffer(device):
    step = "if (pass == i % 4) reader.at += 10; sum += next(&reader);"
    want = [sum(i + n + 10 * (n >= i % 4) + 1 for n in range(4 + i % 3)) for i in range(ITEMS)]
    assert run(device, "a + i", step) == want


def test_a_pointer_that_moves_to_another_buffer(device):
    step = "sum += next(&reader); if (pass == 1 && i % 2) reader.at = b + (reader.at - a);"
    want = [
        sum(i + n + 1000 * (n > 1 and i % 2) + 1 for n in range(4 + i % 3)) for i in range(ITEMS)
    ]
    assert run(device, "a + i", step) == want


def test_a_pointer_that_may_stay_null(device):
    step = "if (reader.at) sum += next(&reader); else if (i % 2) reader.at = b;"
    want = [sum(1001 + n for n in range(3 + i % 3)) * (i % 2) for i in range(ITEMS)]
    assert run(device, "0", step) == want


@pytest.mark.parametrize(("start", "is_private"), [("own", 1), ("a + i", 0)])
def test_a_union_of_pointers_to_two_spaces(device, start, is_private):
    source = f"""kernel void k(global const int *a, global int *out, int is_private, int n) {{
        int i = get_global_id(0), sum = 0, own[4] = {{i, i + 1, i + 2, i + 3}};
        union {{ global const int *shared; const int *own; }} at;
        at.{"own" if is_private else "shared"} = {start};
        for (int pass = 0; pass < n; pass++) sum += is_private ? *at.own++ : *at.shared++;
        out[i] = sum;
    }}"""
    values = device.context.create_buffer(A.copy(), CLMemory.Mem.COPY_BUFFER)
    out = device.ints(ITEMS)
    device.run(device.build(source), "k", ITEMS, values, out, is_private, 4)
    assert device.read(out).tolist() == [4 * i + 6 for i in range(ITEMS)]


def test_a_pointer_that_runs_off_its_buffer_names_it(device):
    with pytest.raises(CLKernelFault, match="'b'"):
        run(device, "b + i + 128", "sum += next(&reader);")


def test_a_pointer_that_may_still_be_null(device):
    step = "if (pass == i % 8) reader.at = b + i; if (reader.at) sum += *reader.at++;"
    want = [sum(range(1000 + i, 1004 + i + i % 3 - i % 8)) for i in range(ITEMS)]
    assert run(device, "0", step) == want
    with pytest.raises(CLKernelFault, match="null pointer"):
        run(device, "0", "if (i != 9) reader.at = b; sum += *reader.at;")
