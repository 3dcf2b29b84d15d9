"""What depends on how work-items are put on lanes: lockstep, and other vector units."""

import platform
from pathlib import Path

import numpy as np
import pytest
from device_support import Device, run_script

from jocl import CLKernelFault
from jocl.backend.cpu import builder

WARP_SUM = """
kernel void warp_sum(global const int *in, global int *out) {
    volatile local int s[64];
    int t = %s, group = get_group_id(0);
    s[t] = in[64 * group + t];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < 32)
        for (int step = 32; step > 0; step /= 2)
            s[t] += s[t + step];
    if (t == 0) out[group] = s[0];
}
"""


@pytest.fixture
def device():
    device = Device()
    with device.context:
        yield device


@pytest.mark.parametrize("tuning", ["off", "now:0"])
@pytest.mark.parametrize("group", [(64, 1), (16, 4), (8, 8)])
def test_a_warp_stays_in_step_on_volatile_local_memory(device, group, tuning, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    flat = "get_local_id(0)" + " + get_local_id(1) * get_local_size(0)" * (group[1] > 1)
    values = np.random.default_rng(1).integers(0, 1000, (5, 64), np.int32)
    data, sums = device.context.create_buffer(values), device.ints(5)
    size = 5 * group[0], group[1]
    device.run(device.build(WARP_SUM % flat), "warp_sum", size, data, sums, group=group)
    assert device.read(sums).tolist() == values.sum(1).tolist()


def test_pointers_to_one_buffer_are_equal_and_a_null_argument_is_false(device):
    source = """kernel void compare(global int *a, global int *b, global int *c, global int *none) {
        a[0] = a == b; a[1] = a == c; a[2] = !none; a[3] = b + 3 - a;
    }"""
    first, second = device.ints(4), device.ints(4)
    device.run(device.build(source), "compare", 1, first, first, second, None)
    assert device.read(first).tolist() == [1, 0, 1, 3]


def test_the_report_names_the_lines_that_gather_or_diverge():
    source = """kernel void look_up(global const int *table, global int *v) {
        int i = get_global_id(0), n = v[i];
        while (n > 9)
            n = table[n];
        v[i] = n;
    }"""
    report, _ = builder.emit("report", [("k.cl", source)], ["-jocl-lanes=4"])
    assert report == (
        "kernel look_up: gangs of 4 work-items, in any tiles\n"
        "  k.cl:3: items leave this loop at different times\n"
        "  k.cl:4: gather: neighbouring items read addresses that are not neighbours\n"
    )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="these are x86 levels")
@pytest.mark.parametrize("level", ["avx2", "sse2"])
def test_older_vector_units_give_the_same_results(level):
    script = f"""
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        from differential.addresses import failing_ways
        ways = "off", "now:0"
        print([failing_ways(seed, os.environ.__setitem__, ways) for seed in (20, 21, 22)])
    """
    assert run_script(script, JOCL_ISA=level) == "[[], [], []]\n"


def test_an_unknown_vector_unit_is_refused():
    script = """
        try:
            Device().build(ENDLESS)
        except jocl.CLException as error:
            print(error)
    """
    assert "JOCL_ISA is 'mmx', but must be avx2, sse2 or empty" in run_script(
        script, JOCL_ISA="mmx"
    )


@pytest.mark.parametrize("tuning", ["off", "now:0", "now:1", "now:2"])
def test_of_neighbouring_stores_only_the_one_out_of_bounds_is_blamed(device, tuning, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    source = """kernel void pairs(global int *done, global int *v) {
        int i = get_global_id(0);
        done[i] = 1;
        v[2 * i] = 1;
        v[2 * i + 1] = 2;
    }"""
    values = device.ints(511)
    with pytest.raises(CLKernelFault, match=r"work-item 255 wrote v\[511\]") as caught:
        device.run(device.build(source), "pairs", 256, device.ints(256), values)
    assert caught.value.line == 5
    assert device.read(values).tolist() == [1, 2] * 255 + [1]


@pytest.mark.parametrize("version", range(4))
def test_the_rows_of_a_gang_may_read_different_buffers(version, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", f"now:{version}")
    device, width, height = Device(), 150, 13
    program = device.build("""
    kernel void k(global const int *odd, global const int *even, global int *out, int height) {
        int x = get_global_id(0), y = get_global_id(1), sum = (x & 1 ? odd : even)[x];
        for (int j = 0; j < x % 4; j++) sum += odd[x * height + y];
        out[x * height + y] = sum;
    }""")
    odd = np.arange(width * height, dtype=np.int32)
    with device.context as context:
        buffers = [context.create_buffer(each) for each in (odd, -odd, 0 * odd)]
        device.run(program, "k", (width, height), *buffers, height)
        x = odd // height
        assert np.array_equal(device.read(buffers[2]), np.where(x & 1, x, -x) + x % 4 * odd)
