"""A read out of bounds fails the launch if its value is stored, and only warns if it may not be."""

import warnings

import numpy as np
import pytest
from device_support import Device

import jocl

N = 21
PRELUDE = """
int twice(int x) { return 2 * x; }
int fetch(global const int *p, int i) { return p[i]; }
"""
# Each reads one element too many, in the last item.
STORED = {
    "difference": "out[i] = in[i + 1] - in[i];",
    "guarded": "if (i < n) out[i] = in[i + 1];",
    "sum": "int s = 0; for (int k = 0; k <= n; k++) s += in[k]; out[i] = s;",
    "nested_sum": "int s = 0; for (int a = 0; a < n; a++) for (int b = 0; b < 2; b++)"
    " { int v = in[a + b]; s += v; if (a & 1) s += 3; } out[i] = s;",
    "largest": "int m = 0; for (int k = 0; k <= n; k++) if (in[k] > m) m = in[k]; out[i] = m;",
    "both_arms": "int v = in[i + 1]; if (i & 1) out[i] = v; else out[i] = -v;",
    "through_helpers": "out[i] = twice(fetch(in, i + 1));",
    "through_math": "out[i] = (int)exp((float)in[i + 1]) + (int)exp((float)i);",
    "as_an_index": "out[i] = in[in[i + 1] % n];",
    "by_an_atomic": "atomic_add(out, in[i + 1]);",
    "reduced": "out[i] = sub_group_reduce_add(in[i + 1]);",
    "scanned": "out[i] = sub_group_scan_inclusive_max(in[i + 1]);",
    "gathered": "out[i] = in[(i * 7 + 7) % (n + 1)];",
    "last_lane": "if (i < n - 2) out[i] = vload4(0, in + i).w;",
    "one_byte": "out[i] = *(global const int *)((global const char *)(in + i) + 1) >> 24;",
}
DISCARDED = {
    "before_a_test": "int v = in[i + 1]; if (i + 1 < n) out[i] = v;",
    "before_a_return": "int v = in[i + 1]; if (i + 1 >= n) return; out[i] = v;",
    "by_a_choice": "int v = in[i + 1]; out[i] = i + 1 < n ? v : 0;",
    "by_a_factor": "out[i] = in[i + 1] * (i + 1 < n);",
    "by_a_mask": "out[i] = in[i + 1] & -(i + 1 < n);",
    "by_a_condition": "int v = in[i + 1]; out[i] = i + 1 < n && v > 0;",
    "halo": "local int t[32]; t[i] = in[i + 1]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = t[i / 2];",
    "left_out_of_a_scan": "out[i] = sub_group_scan_exclusive_add(in[i + 1]);",
    "overwritten": "int v = in[i + 1]; if (i == n - 1) v = 0; out[i] = v;",
    "unused_lane": "if (i < n - 2) { int4 v = vload4(0, in + i); out[i] = v.x + v.y + v.z; }",
    "unused_byte": "out[i] = *(global const int *)((global const char *)(in + i) + 1) & 0xffffff;",
}
SOURCE = PRELUDE + "".join(
    f"kernel void {name}(global int *out, global const int *in, int n) "
    f"{{ int i = get_global_id(0); {body} }}\n"
    for name, body in (STORED | DISCARDED).items()
)


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


@pytest.fixture(scope="module")
def program(device):
    return device.build(SOURCE)


def run(device, program, name):
    out, data = device.ints(N), device.context.create_buffer(np.arange(1, N + 1, dtype=np.int32))
    device.run(program, name, N, out, data, N, group=N)
    return device.read(out).tolist()


@pytest.mark.parametrize("name", STORED)
def test_a_stored_read_is_a_fault(device, program, name):
    with pytest.raises(jocl.CLKernelFault, match=r"out-of-bounds read.*lenient-reads") as caught:
        run(device, program, name)
    assert (caught.value.kind, caught.value.argument) == ("read", "in")


@pytest.mark.parametrize("name", DISCARDED)
def test_a_read_that_may_be_discarded_warns_once(device, program, name):
    with pytest.warns(jocl.CLWarning, match="out-of-bounds read") as caught:
        run(device, program, name)
    assert len(caught) == 1


@pytest.mark.parametrize("tuning", ["now:0", "now:1"])
def test_tuned_code_judges_alike(device, tuning, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    program = device.build(SOURCE)
    with pytest.raises(jocl.CLKernelFault):
        run(device, program, "difference")
    with pytest.warns(jocl.CLWarning):
        assert run(device, program, "unused_lane")[-3] == 19 + 20 + 21


def test_lenient_reads_give_zero(device):
    program = device.build(SOURCE, "-jocl-lenient-reads")
    with pytest.warns(jocl.CLWarning, match="it was given zero"):
        assert run(device, program, "difference") == [1] * (N - 1) + [-N]


def test_a_read_that_ends_in_an_image_is_a_fault(device):
    program = device.build("""
        kernel void paint(write_only image2d_t image, global const float *in) {
            int x = get_global_id(0);
            write_imagef(image, (int2)(x, 0), (float4)(in[x + 1], 0, 0, 1));
        }""")
    formats = jocl.CLImageFormat
    layout = formats(formats.ChannelOrder.RGBA, formats.ChannelType.UNORM_INT8)
    image = device.context.create_image_2d(np.zeros((1, 8, 4), np.uint8), layout)
    with pytest.raises(jocl.CLKernelFault, match=r"in\[8\]"):
        device.run(program, "paint", 8, image, device.context.create_buffer(np.ones(8, np.float32)))


def test_a_write_out_of_bounds_outranks_the_read_that_fed_it(device):
    source = (
        "kernel void k(global int *a, global int *b) { a[get_global_id(0)] = b[get_global_id(0)]; }"
    )
    with pytest.warns(jocl.CLWarning), pytest.raises(jocl.CLKernelFault) as caught:
        device.run(device.build(source), "k", 9, device.ints(8), device.ints(8))
    assert caught.value.kind == "write"


STRADDLES = """
#define COPY(name, at) kernel void name(global uchar *out, global const uchar *in, int shift) { \\
    int i = get_global_id(0); vstore8(vload8(0, at), i, out); }
COPY(uniform, in + shift)
COPY(contiguous, in + shift + 3 * i)
COPY(scattered, in + shift + (i * i) % 13)
COPY(either, (i & 1 ? in : in + 1) + shift)
kernel void own(global uchar *out, global const uchar *in, int shift) {
    int i = get_global_id(0); short copy[10];
    for (int k = 0; k < 10; k++) copy[k] = in[2 * k] | in[2 * k + 1] << 8;
    vstore8(as_uchar8(vload4(0, copy + shift / 2 + i % PERIOD)), i, out);
}
"""
STARTS = {
    "uniform": lambda i, period: 0,
    "contiguous": lambda i, period: 3 * i,
    "scattered": lambda i, period: i * i % 13,
    "either": lambda i, period: 1 - i % 2,
    "own": lambda i, period: 2 * (i % period),
}


@pytest.mark.parametrize(("lanes", "period"), [(1, 3), (8, 1), (16, 3)])
def test_the_bytes_inside_a_straddling_read_are_kept(device, lanes, period):
    program = device.build(STRADDLES, f"-jocl-lenient-reads -jocl-lanes={lanes} -DPERIOD={period}")
    data = np.arange(1, 21, dtype=np.uint8)
    padded, source = np.pad(data, 64), device.context.create_buffer(data)
    for name, start in STARTS.items():
        for shift in -4, 14:
            out = device.context.create_buffer(np.full((11, 8), 99, np.uint8))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", jocl.CLWarning)
                device.run(program, name, 11, out, source, shift)
            firsts = [64 + shift + start(i, period) for i in range(11)]
            wanted = [padded[first : first + 8].tolist() for first in firsts]
            assert device.read(out).tolist() == wanted, (name, shift)


@pytest.mark.parametrize("tuning", ["off", "now:0"])
def test_a_read_that_both_arms_make_is_blamed_on_the_one_taken(tuning, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    source = """kernel void k(global const int *table, global int *out) {
        int i = get_global_id(0), at = i * i % 199 + (i == 701) * 1000, value;
        if (i % 2 == 0) value = table[at];
        else value = -table[at];
        out[i] = value;
    }"""
    device = Device()
    with device.context, pytest.raises(jocl.CLKernelFault) as caught:
        table = device.context.create_buffer(np.arange(199, dtype=np.int32))
        device.run(device.build(source), "k", 1024, table, device.ints(1024))
    assert (caught.value.line, caught.value.work_item) == (4, (701,))
