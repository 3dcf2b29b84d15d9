"""Buffers of the right type, views, and host arrays that need care."""

import numpy as np
import pytest
from api_support import raises, read

from jocl import CLException, CLImageFormat, CLMemory, CLPlatform, dtype_of

Mem = CLMemory.Mem
PACKED = np.dtype([("alive", "u1"), ("x", "f4")])
PADDED = np.dtype([("on", "?"), ("value", "f4")], align=True)
SWAPPED = np.dtype([("alive", "u1"), ("x", "i4")], align=True)
TRIPLE = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4")])
SPELLED_OUT = np.dtype([("position", "f4", 3), ("unused", "i4"), ("mass", "f4"), ("rest", "V12")])
# For each type pointed to: the dtypes that suit it, and some that do not.
RULES = {
    "float": (["f4", "u1", "i1", "?", "c8", dtype_of("float4")], ["f8", "i4", "f2", PADDED]),
    "int": (["i4", "u4", dtype_of("uchar4")], ["i8", "f4", "i2"]),
    "ulong": (["u8", "i8"], ["f8", "u4"]),
    "half": (["f2", "u2"], ["f4"]),
    "uchar": (["f8", PACKED], []),
    "char4": (["u4", "f4"], []),
    "void": (["f8", PACKED], []),
    "float2": (["f4", "c8", dtype_of("float2")], ["c16", "i4"]),
    "float3": (["f4", dtype_of("float3"), dtype_of("float4")], [TRIPLE]),
    "Cell": ([PADDED, "u1", "V8"], [PACKED, SWAPPED, "f4", "i8"]),
    "Body": (["f4", SPELLED_OUT], ["i4", TRIPLE]),
    "Word": (["f4", "u4"], ["f8"]),
}
SOURCE = """
typedef struct { uchar alive; float x; } Cell;
typedef struct { float3 position; float mass; } Body;
typedef union { float real; uint bits; } Word;
typedef struct { int id; float4 rows[2]; float3 axes[2]; } Frame;
kernel void first(global int *out, global const int *in) { *out = *in; }
kernel void frame(global float *out, global const Frame *all, Frame one) {
  out[0] = all->rows[1].y; out[1] = all->axes[1].z; out[2] = one.rows[1].y; out[3] = one.axes[1].z;
}
kernel void wide(global float16 *v) { v[0] += 1; }
kernel void pixels(global uchar3 *v) {}
""" + "".join(f"kernel void takes_{name}(global {name} *p) {{}}\n" for name in RULES)


@pytest.fixture
def program(context):
    return context.create_program(SOURCE).build()


def test_a_buffer_must_suit_the_type_pointed_to(context, program):
    for name, (right, wrong) in RULES.items():
        kernel = program.create_kernel(f"takes_{name}")
        for dtype in right:
            kernel.set_args(context.create_buffer(8, dtype=dtype))
        for dtype in wrong:
            with raises("INVALID_ARG_VALUE", "buffer.view") as caught:
                kernel.set_args(context.create_buffer(8, dtype=dtype))
            assert str(np.dtype(dtype)) in str(caught.value)
            assert name in str(caught.value)
    for name, dtype in ("takes_float3", "f4"), ("pixels", "u1"):
        kernel = program.create_kernel(name).set_args(context.create_buffer((8, 4), dtype=dtype))
        with raises("INVALID_ARG_VALUE", "room of 4"):
            kernel.set_args(context.create_buffer((8, 3), dtype=dtype))


def test_every_way_to_pass_a_buffer_is_checked_but_the_low_level_one(context, queue, program):
    kernel, out = program.create_kernel("first"), context.create_buffer(1, dtype=np.int32)
    floats = context.create_buffer(np.ones(256, np.float32))
    for wrong in floats, floats.create_sub_buffer(0, 4), out.view(np.float32):
        with raises("INVALID_ARG_VALUE", r"astype\(np.int32\)"):
            queue.put_task(kernel, args=(out, wrong))
    low_level = CLPlatform.get_low_level_interface()
    assert low_level.clSetKernelArg(kernel.set_arg(0, out), 1, floats) == 0
    assert read(queue.put_task(kernel), out) == [0x3F800000]
    with raises("INVALID_ARG_VALUE"):
        kernel.set_arg(1, floats)


def test_a_view_shares_both_sides(context, queue):
    floats = context.create_buffer((2, 4), dtype=np.float32)
    bits = floats.view(np.int32)
    queue.put_fill_buffer(bits, 0x3F800000).put_read_buffer(bits)
    assert floats.array.tolist() == [[1] * 4] * 2
    assert [floats.view(each).shape for each in ("u1", "f8", "(2,)f4")] == [
        (2, 16),
        (2, 2),
        (2, 2, 2),
    ]
    assert np.shares_memory(floats.view("u1").array, floats.array)
    with raises("INVALID_VALUE", "last axis"):
        floats.view("V12")
    with raises("MEM_COPY_OVERLAP"):
        queue.put_copy_buffer(floats, bits)
    floats.release()
    assert read(queue, bits) == [[0x3F800000] * 4] * 2


def test_transfers_never_take_numbers_for_bits(context, queue):
    floats = context.create_buffer((2, 2), dtype=np.float32)
    for dtype in np.int32, np.float64, np.uint8:
        other = np.ones((2, 2), dtype)
        with raises("INVALID_VALUE", f"{other.dtype}.*float32"):
            queue.put_write_buffer(floats, source=other)
        with raises("INVALID_VALUE", f"{other.dtype}.*float32"):
            queue.put_read_buffer(floats, out=other)
        with raises("INVALID_VALUE", f"{other.dtype}.*float32"):
            queue.put_write_buffer_rect(floats, (0, 0), (1, 1), source=other)
    values = np.float32([1, 2, 3, 4])
    for raw in values.view(np.uint8), values.tobytes(), values.view(dtype_of("float2")):
        queue.put_fill_buffer(floats, 0).put_write_buffer(floats, source=raw)
        assert read(queue, floats) == [[1, 2], [3, 4]]
    queue.put_write_buffer(floats, source=np.float32(9).tobytes())
    assert read(queue, floats) == [[9, 2], [3, 4]]


def test_scalars_line_up_with_complex_numbers_and_vectors(context, queue):
    signal, reals = context.create_buffer(4, dtype=np.complex64), np.float32([1, 2, 3, 4])
    with raises("INVALID_VALUE", "real and complex"):
        queue.put_write_buffer(signal, source=reals)
    with raises("INVALID_VALUE", "real and complex"):
        queue.put_read_buffer(signal, out=reals)
    queue.put_write_buffer(signal, source=reals.reshape(2, 2))
    queue.put_write_buffer(signal, source=reals, offset=2)
    assert read(queue, signal) == [1 + 2j, 3 + 4j] * 2
    points = context.create_buffer(4, dtype=dtype_of("float3"))
    with raises("INVALID_VALUE", "room of 4"):
        queue.put_write_buffer(points, source=np.ones((4, 3), np.float32))
    queue.put_write_buffer(points, source=reals)
    assert read(queue, points)[:2] == [(1, 2, 3), (0, 0, 0)]


def test_lists_arrive_unchanged_or_are_refused(context, queue):
    for dtype, values, reason in [
        (np.int32, [1, 2.5], "2.5 is not exactly"),
        (np.int32, [np.array([1 << 40, 1])], "not exactly"),
        (np.float32, [1, None], "None is not a number"),
        (np.float32, ["1"], "not a number"),
        (np.float32, [1e300], "overflow"),
        (np.float32, [np.complex64(1j)], "imaginary"),
        (dtype_of("int2"), [(1.5, 2)], "not exactly"),
        (dtype_of("float4"), [1, 2], "4 values, not 2"),
        ("i4,f4", [[1, 2]], "a tuple of f0, f1"),
    ]:
        buffer = context.create_buffer(2, dtype=dtype)
        with raises("INVALID_VALUE", reason):
            queue.put_write_buffer(buffer, source=values)
        with raises("INVALID_VALUE", reason):
            queue.put_fill_buffer(buffer, values)
    points = context.create_buffer(4, dtype=dtype_of("float3"))
    queue.put_fill_buffer(points, 7).put_fill_buffer(points, np.array([1, 2, 3]), 2)
    queue.put_write_buffer(points, source=[[4, 5, 6]])
    assert read(queue, points) == [(4, 5, 6), (7, 7, 7), (1, 2, 3), (1, 2, 3)]
    queue.put_fill_buffer(points, points.array[0].copy())
    assert read(queue, points) == [(4, 5, 6)] * 4
    pairs = context.create_buffer(2, dtype="i4,f4")
    queue.put_fill_buffer(pairs, 1).put_write_buffer(pairs, source=[(2, 0.5)])
    assert read(queue, pairs) == [(2, 0.5), (1, 1)]


def test_a_strided_source_is_read_when_its_write_runs(context, queue):
    format = CLImageFormat(CLImageFormat.ChannelOrder.RGBA, CLImageFormat.ChannelType.SIGNED_INT32)
    values = np.arange(16, dtype=np.int32).reshape(2, 2, 4)
    first, host = context.create_buffer(values), np.zeros_like(values)
    whole, box = (context.create_buffer((2, 2, 4), dtype=np.int32) for _ in range(2))
    image, gate = context.create_image_2d((2, 2), format), context.create_user_event()
    turned = host.transpose(1, 0, 2)[:, :, ::-1]
    queue.put_read_buffer(first, False, out=host, wait_for=gate)
    queue.put_write_buffer(whole, False, source=turned).put_write_image(image, False, source=turned)
    queue.put_write_buffer_rect(box, (0, 0, 0), (4, 2, 2), False, source=turned)
    gate.set_complete()
    expected = values.transpose(1, 0, 2)[:, :, ::-1].tolist()
    queue.put_read_image(image)
    assert [read(queue, whole), read(queue, box), image.array.tolist()] == [expected] * 3


def test_an_array_of_vectors_in_a_struct_is_a_matrix(context, queue, program):
    frames = np.zeros(1, program.dtype_of("Frame"))
    frames["rows"] = np.arange(8).reshape(2, 4)
    frames["axes"][..., :3] = [[1, 2, 3], [4, 5, 6]]
    out = context.create_buffer(4, dtype=np.float32)
    arguments = out, context.create_buffer(frames), frames[0]
    queue.put_task(program.create_kernel("frame"), args=arguments)
    assert read(queue, out) == [5, 6, 5, 6]


def test_asarray_copies_only_when_allowed(context):
    buffer = context.create_buffer(np.ones(4, np.float32))
    assert buffer.__array__(np.float32, copy=False) is buffer.array
    assert np.asarray(buffer, np.float64).tolist() == [1] * 4
    with pytest.raises(ValueError, match="without a copy"):
        buffer.__array__(np.float64, copy=False)


def test_read_only_host_memory_is_never_written(context, queue, program):
    data = bytes(64)
    buffer = context.create_buffer(np.frombuffer(data, np.int32), Mem.USE_BUFFER, Mem.READ_ONLY)
    queue.put_fill_buffer(buffer, 1).put_write_buffer(buffer, source=[7])
    assert queue.put_map_buffer(buffer, CLMemory.Map.READ)[:2].tolist() == [7, 1]
    assert data == bytes(64)


def test_a_shared_array_that_is_unaligned_works_or_is_refused(context, queue, program):
    aligned = context.create_buffer(64, Mem.USE_BUFFER, dtype=np.float32).array
    for start in 1, 20:
        buffer = context.create_buffer(aligned[start : start + 16], Mem.USE_BUFFER)
        try:
            queue.put_task(program.create_kernel("wide"), args=(buffer,))
        except CLException as error:
            assert "aligned" in str(error)
            assert context.platform.backend == "pyopencl"
        else:
            assert read(queue, buffer) == [1] * 16
