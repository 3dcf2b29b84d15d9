"""Loops in which each item reads bytes of its own, which wide tuned code gathers as words."""

import numpy as np
import pytest
from device_support import tuned_device

import jocl
from jocl.backend.cpu import builder

WALKS = {
    "int": "for (int i = first; i < end; i++) MIX(text[i]);",
    "pointer": "for (global const uchar *p = text + first; p != text + end; ) MIX(*p++);",
    "counted": "for (uint n = 0; n < end - first; n++) MIX(text[first + n]);",
    "twice": "for (int i = first; i < end && text[i] < 255; i++) MIX(text[i]);",
    "wraps": "for (uchar i = first; i != (uchar)end; i++) MIX(text[i + (first & ~255)]);",
    "local": """for (int i = id; i < 1000; i += 64) copy[i] = text[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = first; i < end; i++) MIX(copy[i]);""",
}
TEXT = np.random.default_rng(3).integers(0, 255, 1000, np.uint8)
# Strings of every short length, the last few of which end within a word of the array's end.
ENDS = 1000 - np.append(np.cumsum(np.arange(64) // 2 + 1)[::-1], 0).clip(max=1000).astype(np.int32)


def source(walk):
    return f"""#define MIX(byte) sum = sum * 31 + (byte)
    kernel void k(global const uchar *text, global const int *ends, global int *out) {{
        local uchar copy[1000];
        int id = get_global_id(0), first = ends[id], end = ends[id + 1];
        uint sum = 0;
        {WALKS[walk]}
        out[id] = sum;
    }}"""


@pytest.fixture
def device(monkeypatch, vector_level):
    yield from tuned_device(monkeypatch, "now:0")


def run(device, walk, ends):
    out, inputs = device.ints(64), map(device.context.create_buffer, (TEXT, ends))
    device.run(device.build(source(walk), "-jocl-lanes=16"), "k", 64, *inputs, out, group=64)
    return device.read(out).view(np.uint32).tolist()


@pytest.mark.parametrize("walk", WALKS)
def test_only_an_index_that_cannot_wrap_is_read_ahead(walk):
    text, _ = builder.emit("ir=streams", [("", source(walk))], ["-jocl-lanes=16"])
    assert text.count("i32 align 1") == (walk != "wraps")


@pytest.mark.parametrize("walk", WALKS)
def test_each_item_gets_its_own_bytes_up_to_the_end_of_the_array(device, walk):
    want = []
    for first, end in zip(ENDS.tolist(), ENDS[1:].tolist(), strict=False):
        want.append(0)
        for at in range(first, end):
            byte = TEXT[at % 256 + (first & ~255) if walk == "wraps" else at]
            want[-1] = (want[-1] * 31 + int(byte)) % 2**32
    assert run(device, walk, ENDS) == want


@pytest.mark.parametrize("item, end, index", [(64, 1001, 1000), (0, -2, -2)])
def test_a_byte_outside_the_array_is_a_fault(device, item, end, index):
    ends = ENDS.copy()
    ends[item] = end
    with pytest.raises(jocl.CLKernelFault, match=rf"(?s):6:.*text\[{index}\]|text\[{index}\].*:6:"):
        run(device, "int", ends)
