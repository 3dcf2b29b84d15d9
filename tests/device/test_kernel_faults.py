"""Mistakes inside kernels end in a report that says where, and harm nothing."""

import queue
import warnings

import numpy as np
import pytest
from device_support import Device

import jocl
from jocl.backend.cpu.runtime import faults

SOURCE = """\
constant int table[4] = {1, 2, 3, 4};
typedef struct { int a; global int *p; } Holder;
kernel void write_global(global int *v, int at) { v[get_global_id(0) + at] = 7; }
kernel void write_far(global int *v, long at) { v[at] = 7; }
kernel void write_scattered(global int *v, int at) { v[get_global_id(0) * 3 % 16 + at] = 7; }
kernel void write_vector(global int *v, int at) { vstore4((int4)7, 0, v + at); }
kernel void write_cast(global int *v, int at) { ((global int4 *)v)[at] = 7; }
kernel void write_atomic(global int *v, int at) { atomic_add(v + at, 7); }
kernel void write_held(global int *v, int at) { Holder h[2] = {{0, v}, {0, v}}; h[at & 1].p[at] = 7; }
kernel void write_wild(global int *v, int at) { *(global int *)(ulong)(4096 * at) = 7; }
kernel void write_private(global int *v, int at) { int own[8] = {0}; own[at] = 7; v[0] = own[at / 2]; }
kernel void write_local(global int *v, int at) { local int tile[8]; tile[0] = 0; tile[at] = 7; v[0] = tile[0]; }
kernel void write_local_argument(global int *v, local int *l, int at) { l[at] = 7; v[0] = l[0]; }
kernel void write_async(global int *v, int at) { local int t[8]; event_t e = async_work_group_copy(v + at, t, 8, 0); wait_group_events(1, &e); }
kernel void write_image(write_only image2d_t image, int x, int y) { write_imagei(image, (int2)(x, y), (int4)7); }
kernel void read_global(global int *v, global const int *w, int at) { v[get_global_id(0)] = w[get_global_id(0) + at]; }
kernel void read_constant(global int *v, constant int *w, int at) { v[0] = w[at]; }
kernel void read_table(global int *v, int at) { v[0] = table[at]; }
kernel void read_vector(global int *v, global const int *w, int at) { v[0] = vload4(0, w + at).w; }
kernel void read_private(global int *v, int at) { int own[3] = {at, 2, 3}; v[0] = own[at]; }
kernel void guarded(global int *v, int n) { int i = get_global_id(0); if (i < n) v[i] += i > 0 ? v[i] - v[i] + 1 : 1; }
kernel void divergent(global int *v) { if (get_local_id(0) < 4) barrier(CLK_LOCAL_MEM_FENCE); v[get_global_id(0)] = 1; }
kernel void returns_early(global int *v) { if (get_local_id(0) >= 4) return; barrier(CLK_LOCAL_MEM_FENCE); v[get_global_id(0)] = 1; }
kernel void divide(global int *v) { int i = get_global_id(0); v[8 + i] = v[2 * i] / v[2 * i + 1]; v[12 + i] = v[2 * i] % v[2 * i + 1]; }
kernel void trap(global int *v, int at) { if (get_global_id(0) == at) __builtin_trap(); v[get_global_id(0)]++; }
kernel void write_2d(global int *v) { v[get_global_id(1) * 4 + get_global_id(0)] = 7; }
"""  # noqa: E501


def line_of(kernel):
    return 1 + SOURCE[: SOURCE.index(f" {kernel}(")].count("\n")


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


@pytest.fixture(scope="module", params=["", "-jocl-lanes=1"])
def program(device, request):
    return device.build([("faults.cl", SOURCE)], request.param)


@pytest.mark.parametrize(
    ("kernel", "size", "at", "item", "argument", "words"),
    [
        ("write_global", 16, 1, 15, "v", "v[16], but argument 'v' has 16 elements"),
        ("write_global", 16, -1, 0, "v", "v[-1]"),
        ("write_far", 1, 1 << 28, 0, "v", "v[268435456]"),
        ("write_far", 1, -(1 << 36), 0, "v", "v[-68719476736]"),
        ("write_scattered", 16, 1, 5, "v", "v[16]"),
        ("write_vector", 1, 13, 0, "v", "argument 'v' has"),
        ("write_cast", 1, 4, 0, "v", "argument 'v' has"),
        ("write_atomic", 1, 16, 0, "v", "v[16]"),
        ("write_held", 1, 17, 0, "v", "v[17]"),
        ("write_wild", 1, 3, 0, None, "pointer"),
        ("write_private", 1, 8, 0, "own", "own[8], but private variable 'own' has 8 elements"),
        ("write_local", 1, 8, 0, "tile", "tile[8], but local variable 'tile' has 8 elements"),
        ("write_async", 1, 9, 0, "v", "v[16]"),
    ],
)
def test_a_write_out_of_bounds_is_dropped(device, program, kernel, size, at, item, argument, words):
    parent = device.ints(96)
    with pytest.raises(jocl.CLKernelFault) as caught:
        device.run(program, kernel, size, parent.create_sub_buffer(32, 16), at)
    fault = caught.value
    assert (fault.kernel, fault.line, fault.argument) == (kernel, line_of(kernel), argument)
    assert fault.work_item == (item,)
    assert f"faults.cl:{line_of(kernel)}:" in str(fault)
    assert words in str(fault)
    values = device.read(parent)
    assert not values[:32].any()
    assert not values[48:].any()


def test_the_rest_of_a_faulting_launch_is_done_and_the_queue_carries_on(device, program):
    buffer = device.ints(1000)
    with pytest.raises(jocl.CLKernelFault):
        device.run(program, "write_global", 1024, buffer, 0)
    device.run(program, "guarded", 1024, buffer, 1000)
    assert (device.read(buffer) == 8).all()


def test_a_fault_names_a_work_item_in_two_dimensions(device, program):
    with pytest.raises(jocl.CLKernelFault, match=r"work-item \(3, 2\)"):
        device.run(program, "write_2d", (4, 3), device.ints(11))


def test_a_null_pointer_is_named(device, program):
    with pytest.raises(jocl.CLKernelFault, match="argument 'v', which is a null pointer"):
        device.run(program, "write_global", 16, None, 0)


def test_a_local_argument_has_the_size_it_was_given(device, program):
    arguments = device.ints(1), jocl.CLLocalMemory(20)
    device.run(program, "write_local_argument", 1, *arguments, 4)
    with pytest.raises(jocl.CLKernelFault, match=r"l\[5\], but argument 'l' has 5 elements"):
        device.run(program, "write_local_argument", 1, *arguments, 5)


@pytest.mark.parametrize(("x", "y"), [(4, 0), (0, 3), (-1, 1), (1, -2)])
def test_an_image_write_outside_is_dropped(device, program, x, y):
    formats = jocl.CLImageFormat
    layout = formats(formats.ChannelOrder.RGBA, formats.ChannelType.SIGNED_INT32)
    image = device.context.create_image_2d(np.zeros((3, 4, 4), np.int32), layout)
    with pytest.raises(jocl.CLKernelFault, match=rf"pixel \({x}, {y}\) .* 4 x 3 pixels"):
        device.run(program, "write_image", 1, image, x, y)
    device.queue.put_read_image(image)
    assert not image.array.any()


@pytest.mark.parametrize(
    ("kernel", "size", "has_input", "at", "words", "expected"),
    [
        ("read_global", 8, True, 3, "work-item 5 read w[8]", [4, 5, 6, 7, 8, 0, 0, 0]),
        ("read_constant", 1, True, 8, "w[8]", [0]),
        ("read_vector", 1, True, 5, "argument 'w' has", [0]),
        ("read_table", 1, False, 4, "table[4], but constant variable 'table' has 4", [0]),
        ("read_private", 1, False, -1, "own[-1]", [0]),
    ],
)
def test_a_read_out_of_bounds_gives_zero_and_fails_the_launch(
    device, program, kernel, size, has_input, at, words, expected
):
    out = device.context.create_buffer(np.full(size, -1, np.int32))
    inputs = [device.context.create_buffer(np.arange(1, 9, dtype=np.int32))] * has_input
    with pytest.raises(jocl.CLKernelFault) as caught:
        device.run(program, kernel, size, out, *inputs, at)
    fault = caught.value
    assert f"faults.cl:{line_of(kernel)}:" in str(fault)
    assert words in str(fault)
    assert (fault.kernel, fault.line, fault.kind) == (kernel, line_of(kernel), "read")
    assert device.read(out).tolist() == expected


def test_a_trap_is_a_fault_and_ends_the_item(device, program):
    buffer = device.ints(16)
    device.run(program, "trap", 16, buffer, 99)
    with pytest.raises(jocl.CLKernelFault, match="work-item 5 reached __builtin_trap") as caught:
        device.run(program, "trap", 16, buffer, 5)
    assert (caught.value.kind, caught.value.line) == ("trap", line_of("trap"))
    assert device.read(buffer)[5] == 1


@pytest.mark.parametrize("count", [1, 15, 17, 63, 1001])
def test_a_guarded_access_is_not_reported(device, program, count):
    buffer = device.ints(count)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        device.run(program, "guarded", 1024, buffer, count)
    assert (device.read(buffer) == 1).all()


def test_a_divergent_barrier_warns_and_the_kernel_runs_on(device, program):
    buffer = device.ints(8)
    with pytest.warns(jocl.CLWarning, match=f"faults.cl:{line_of('divergent')}:.* 4 of 8"):
        device.run(program, "divergent", 8, buffer, group=8)
    assert (device.read(buffer) == 1).all()


def test_items_that_have_returned_are_not_missed_at_a_barrier(device, program):
    buffer = device.ints(8)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        device.run(program, "returns_early", 8, buffer, group=8)
    assert device.read(buffer).tolist() == [1] * 4 + [0] * 4


def test_integer_division_never_traps(device, program):
    buffer = device.ints(16)
    buffer.array[:8] = 7, 0, -(2**31), -1, 0, 0, 7, 2
    device.queue.put_write_buffer(buffer)
    device.run(program, "divide", 4, buffer)
    assert device.read(buffer)[[11, 15]].tolist() == [3, 1]


def test_a_huge_private_array_works(device):
    source = """
    kernel void big(global int *v, int n) {
        int own[16 << 20];
        for (int i = 0; i < n; i++) own[i << 12] = i + get_global_id(0);
        v[get_global_id(0)] = own[(n - 1) << 12];
    }"""
    buffer = device.ints(4)
    device.run(device.build(source), "big", 4, buffer, 4096)
    assert device.read(buffer).tolist() == [4095, 4096, 4097, 4098]


def test_faults_and_warnings_reach_the_context_callback():
    heard = queue.SimpleQueue()
    device = Device(lambda message, *_: heard.put(message))
    with device.context:
        program = device.build("kernel void both(global int *v) { v[9] = v[8]; }")
        with pytest.warns(jocl.CLWarning), pytest.raises(jocl.CLKernelFault):
            device.run(program, "both", 1, device.ints(4))
        assert "read v[8]" in heard.get(timeout=30)
        assert "wrote v[9]" in heard.get(timeout=30)


def test_ctrl_c_while_a_fault_is_worded_does_not_lose_it(device, monkeypatch):
    describe = faults.describe

    def interrupted(*arguments):
        monkeypatch.setattr(faults, "describe", describe)
        raise KeyboardInterrupt

    monkeypatch.setattr(faults, "describe", interrupted)
    program = device.build("kernel void k(global int *v) { v[9] = 1; }")
    with pytest.raises(KeyboardInterrupt):
        device.run(program, "k", 1, device.ints(1))
    with pytest.raises(jocl.CLKernelFault, match=r"v\[9\]"):
        device.queue.finish()
