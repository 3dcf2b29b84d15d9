"""The clXxx interface's memory, events and lifetimes, against the specification."""

import numpy as np
import pytest
from api_support import KERNELS, Calls

from jocl import CLContext, CLPlatform

cl = CLPlatform.get_low_level_interface()

RGBA8 = cl.CL_RGBA, cl.CL_UNSIGNED_INT8
ORIGIN, REGION = (0, 0, 0), cl.CL_BUFFER_CREATE_TYPE_REGION


def ok(answer):
    status, value = answer if isinstance(answer, tuple) else (answer, None)
    cl.check_for_error(status)
    return value


def numbers(count):
    return np.arange(count, dtype=np.uint8)


def contents(queue, buffer):
    out = np.zeros(buffer.cl_size, np.uint8)
    ok(cl.clEnqueueReadBuffer(queue, buffer, True, 0, out.size, out))
    return out.tolist()


def test_an_object_lives_until_all_that_was_made_from_it_is_released(device):
    context, ended = ok(cl.clCreateContext(None, [device])), Calls()
    queue = ok(cl.clCreateCommandQueue(context, device, 0))
    buffer = ok(cl.clCreateBuffer(context, cl.CL_MEM_COPY_HOST_PTR, 8, numbers(8)))
    part = ok(cl.clCreateSubBuffer(buffer, 0, REGION, (0, 2)))
    ok(cl.clSetContextDestructorCallback(context, lambda _: ended("context")))
    for name in "first", "second":
        ok(cl.clSetMemObjectDestructorCallback(buffer, lambda _, name=name: ended(name)))
    ok(cl.clReleaseContext(context))
    ok(cl.clReleaseMemObject(buffer))
    assert cl.clReleaseContext(context) == cl.CL_INVALID_CONTEXT
    assert contents(queue, part) == [0, 1]
    assert ok(cl.clGetMemObjectInfo(part, cl.CL_MEM_ASSOCIATED_MEMOBJECT)) is buffer
    ok(cl.clReleaseMemObject(part))
    assert [ended.next(), ended.next()] == [("second",), ("first",)]
    assert not context.is_released
    ok(cl.clReleaseCommandQueue(queue))
    assert ended.next() == ("context",) and context.is_released


def test_a_kernel_keeps_its_program_and_describes_its_arguments(context, device):
    program = context.create_program(KERNELS).build()
    kernel = ok(cl.clCreateKernel(program, "fours"))
    ok(cl.clReleaseProgram(program))
    assert ok(cl.clGetProgramInfo(program, cl.CL_PROGRAM_NUM_KERNELS)) == 4
    asked = range(cl.CL_KERNEL_ARG_ADDRESS_QUALIFIER, cl.CL_KERNEL_ARG_NAME + 1)
    assert [ok(cl.clGetKernelArgInfo(kernel, 1, name)) for name in asked] == [
        *(cl.CL_KERNEL_ARG_ADDRESS_LOCAL, cl.CL_KERNEL_ARG_ACCESS_NONE, "int*", 0, "scratch")
    ]
    assert cl.clGetKernelArgInfo(kernel, 2, asked[0])[0] == cl.CL_INVALID_ARG_INDEX
    status, _ = cl.clGetKernelWorkGroupInfo(kernel, device, cl.CL_KERNEL_GLOBAL_WORK_SIZE)
    assert status == cl.CL_INVALID_VALUE
    ok(cl.clReleaseKernel(kernel))
    assert program.is_released


@pytest.mark.parametrize("access", ["WRITE_ONLY", "READ_ONLY", "NO_ACCESS"])
def test_the_hosts_access_is_kept_and_inherited(context, queue, access):
    flag, host = getattr(cl, f"CL_MEM_HOST_{access}"), numbers(4)
    part = ok(cl.clCreateSubBuffer(ok(cl.clCreateBuffer(context, flag, 8)), 0, REGION, (0, 4)))
    assert ok(cl.clGetMemObjectInfo(part, cl.CL_MEM_FLAGS)) == flag | cl.CL_MEM_READ_WRITE
    reads, writes = (
        cl.CL_INVALID_OPERATION * (access != each) for each in ("READ_ONLY", "WRITE_ONLY")
    )
    assert cl.clEnqueueReadBuffer(queue, part, True, 0, 4, host) == reads
    assert cl.clEnqueueMapBuffer(queue, part, True, cl.CL_MAP_READ, 0, 4)[0] == reads
    assert cl.clEnqueueWriteBuffer(queue, part, True, 0, 4, host) == writes
    ok(cl.clEnqueueFillBuffer(queue, part, b"x", 0, 4))


def test_rectangles_and_mappings_count_bytes_in_a_buffer_of_any_dtype(context, queue):
    buffer, out = context.create_buffer((2, 2), dtype=np.int32), np.zeros(4, np.uint8)
    box = (1, 1, 0), (0, 1, 0), (2, 2, 1), 4, 0, 3, 0
    ok(cl.clEnqueueWriteBufferRect(queue, buffer, True, *box, numbers(9)))
    ok(cl.clEnqueueCopyBufferRect(queue, buffer, buffer, (1, 1, 0), ORIGIN, (2, 1, 1), 4, 0, 4, 0))
    mapped = ok(cl.clEnqueueMapBuffer(queue, buffer, True, cl.CL_MAP_WRITE, 0, 16))
    assert mapped.tolist() == [3, 4, 0, 0, 0, 3, 4, 0, 0, 6, 7, 0, 0, 0, 0, 0]
    assert ok(cl.clGetMemObjectInfo(buffer, cl.CL_MEM_MAP_COUNT)) == 1
    mapped[5] = 9
    ok(cl.clEnqueueUnmapMemObject(queue, buffer, mapped))
    assert cl.clEnqueueUnmapMemObject(queue, buffer, mapped) == cl.CL_INVALID_VALUE
    box = (1, 1, 0), ORIGIN, (2, 2, 1), 4, 0, 0, 0
    ok(cl.clEnqueueReadBufferRect(queue, buffer, True, *box, out))
    assert out.tolist() == [9, 4, 6, 7]


@pytest.mark.parametrize(
    ("kind", "lengths", "region", "pitches"),
    [
        ("1D", (2, 0, 0, 0), (2, 1, 1), (0, 0)),
        ("1D_ARRAY", (2, 0, 0, 3), (2, 3, 1), (0, 16)),
        ("2D", (2, 3, 0, 0), (2, 3, 1), (16, 0)),
        ("2D_ARRAY", (2, 1, 0, 3), (2, 1, 3), (8, 16)),
        ("3D", (2, 1, 3, 0), (2, 1, 3), (16, 0)),
    ],
)
def test_images_of_every_type(context, queue, kind, lengths, region, pitches):
    kind, rows = getattr(cl, f"CL_MEM_OBJECT_IMAGE{kind}"), region[1] * region[2]
    padded = numbers(48).reshape(3, 16)
    expected = padded[:rows, :8].ravel().tolist()
    described = cl.cl_image_desc(kind, *lengths, *pitches)
    image = ok(cl.clCreateImage(context, cl.CL_MEM_COPY_HOST_PTR, RGBA8, described, padded))
    asked = range(cl.CL_IMAGE_WIDTH, cl.CL_IMAGE_ARRAY_SIZE + 1)
    assert tuple(ok(cl.clGetImageInfo(image, name)) for name in asked) == lengths
    assert ok(cl.clGetMemObjectInfo(image, cl.CL_MEM_TYPE)) == kind
    other = ok(cl.clCreateImage(context, 0, RGBA8, (kind, *lengths)))
    buffer, out = ok(cl.clCreateBuffer(context, 0, 8 * rows)), np.zeros_like(padded)
    ok(cl.clEnqueueCopyImage(queue, image, other, ORIGIN, ORIGIN, region))
    ok(cl.clEnqueueCopyImageToBuffer(queue, other, buffer, ORIGIN, region, 0))
    assert contents(queue, buffer) == expected
    ok(cl.clEnqueueFillImage(queue, other, (1, 2, 3, 4), ORIGIN, region))
    mapped = ok(cl.clEnqueueMapImage(queue, other, True, cl.CL_MAP_READ, ORIGIN, region))
    assert mapped.ravel().tolist() == [1, 2, 3, 4] * 2 * rows
    ok(cl.clEnqueueUnmapMemObject(queue, other, mapped))
    ok(cl.clEnqueueCopyBufferToImage(queue, buffer, other, 0, ORIGIN, region))
    ok(cl.clEnqueueWriteImage(queue, other, True, ORIGIN, (1, 1, 1), 0, 0, bytes([9] * 4)))
    ok(cl.clEnqueueReadImage(queue, other, True, ORIGIN, region, *pitches, out))
    assert out[:rows, :8].ravel().tolist() == [9] * 4 + expected[4:] and not out[:, 8:].any()


def test_error_codes(context, queue, device):
    buffer, host = ok(cl.clCreateBuffer(context, cl.CL_MEM_READ_ONLY, 4096)), numbers(64)
    image = ok(cl.clCreateImage2D(context, 0, RGBA8, 2, 2))
    part, flat = ok(cl.clCreateSubBuffer(buffer, 0, REGION, (0, 4))), cl.CL_MEM_OBJECT_IMAGE2D
    other = CLContext.create(device)
    events = [context.create_user_event(), other.create_user_event()]
    expectations = {
        cl.CL_INVALID_VALUE: [
            cl.clCreateBuffer(context, cl.CL_MEM_HOST_READ_ONLY | cl.CL_MEM_HOST_NO_ACCESS, 4),
            cl.clCreateBuffer(context, 1 << 6, 4),
            cl.clCreateSubBuffer(buffer, cl.CL_MEM_READ_WRITE, REGION, (0, 4)),
            cl.clCreateSubBuffer(buffer, 0, 0, (0, 4)),
            cl.clCreateSubBuffer(buffer, 0, REGION, (0, 4097)),
            cl.clCreateSubDevices(device, [cl.CL_DEVICE_PARTITION_EQUALLY, 1, 0]),
            cl.clCreateProgramWithBuiltInKernels(context, [device], "k"),
            cl.clCreateSamplerWithProperties(context, [1, 1, 0]),
            cl.clGetSupportedImageFormats(context, 0, cl.CL_MEM_OBJECT_BUFFER),
            cl.clEnqueueFillBuffer(queue, buffer, b"abc", 0, 6),
            cl.clEnqueueFillBuffer(queue, buffer, b"ab", 1, 2),
            cl.clEnqueueReadBuffer(queue, buffer, True, 4090, 8, host),
            cl.clEnqueueReadBuffer(queue, buffer, True, 0, 8, None),
            cl.clEnqueueReadImage(queue, image, True, ORIGIN, (2, 2, 1), 4, 0, host),
            cl.clEnqueueReadImage(queue, image, True, ORIGIN, (2, 2, 2), 0, 0, host),
            cl.clEnqueueMapBuffer(queue, buffer, True, 5, 0, 4),
            cl.clEnqueueMigrateMemObjects(queue, [buffer], 4),
            cl.clEnqueueMarker(queue, None),
            cl.clEnqueueWaitForEvents(queue, []),
            cl.clSetEventCallback(events[0], cl.CL_QUEUED, print),
        ],
        cl.CL_INVALID_BUFFER_SIZE: [
            cl.clCreateBuffer(context, 0, 0),
            cl.clCreateSubBuffer(buffer, 0, REGION, (0, 0)),
        ],
        cl.CL_MISALIGNED_SUB_BUFFER_OFFSET: [cl.clCreateSubBuffer(buffer, 0, REGION, (1, 4))],
        cl.CL_INVALID_MEM_OBJECT: [
            cl.clCreateSubBuffer(part, 0, REGION, (0, 1)),
            cl.clGetImageInfo(buffer, cl.CL_IMAGE_WIDTH),
            cl.clEnqueueReadBuffer(queue, image, True, 0, 4, host),
        ],
        cl.CL_MEM_COPY_OVERLAP: [cl.clEnqueueCopyBuffer(queue, buffer, part, 1, 0, 2)],
        cl.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR: [
            cl.clCreateImage(context, 0, None, (flat, 1, 1)),
            cl.clCreateImage(context, 0, (cl.CL_RGB, cl.CL_FLOAT), (flat, 1, 1)),
        ],
        cl.CL_INVALID_IMAGE_DESCRIPTOR: [
            cl.clCreateImage(context, 0, RGBA8, None),
            cl.clCreateImage(context, 0, RGBA8, (flat, 1, 1, 0, 0, 64)),
            cl.clCreateImage(context, 0, RGBA8, cl.cl_image_desc(flat, 1, 1, num_samples=1)),
        ],
        cl.CL_INVALID_IMAGE_SIZE: [cl.clCreateImage2D(context, 0, RGBA8, 0, 1)],
        cl.CL_INVALID_HOST_PTR: [cl.clCreateImage2D(context, 0, RGBA8, 1, 1, 0, host)],
        cl.CL_INVALID_CONTEXT: [
            cl.clWaitForEvents(events),
            cl.clEnqueueWaitForEvents(queue, events[1:]),
        ],
        cl.CL_INVALID_OPERATION: [cl.clEnqueueNativeKernel(queue, print)],
        cl.CL_INVALID_DEVICE: [cl.clRetainDevice(None)],
        cl.CL_INVALID_SAMPLER: [cl.clRetainSampler(buffer)],
        cl.CL_INVALID_QUEUE_PROPERTIES: [
            cl.clCreateCommandQueueWithProperties(context, device, {cl.CL_QUEUE_PROPERTIES: 5})
        ],
    }
    for expected, answers in expectations.items():
        statuses = [each[0] if isinstance(each, tuple) else each for each in answers]
        assert statuses == [expected] * len(answers)


def test_callbacks_for_each_stage_of_a_command(context, queue):
    gate, events, calls = ok(cl.clCreateUserEvent(context)), [], Calls()
    buffer = ok(cl.clCreateBuffer(context, 0, 4))
    ok(cl.clEnqueueMigrateMemObjects(queue, [buffer], 0, [gate], events))
    for stage in cl.CL_RUNNING, cl.CL_COMPLETE:
        ok(cl.clSetEventCallback(events[0], stage, calls))
    ok(cl.clSetEventCallback(gate, cl.CL_SUBMITTED, calls))
    assert calls.next() == (gate, cl.CL_SUBMITTED)
    ok(cl.clSetUserEventStatus(gate, cl.CL_COMPLETE))
    assert [calls.next()[1], calls.next()[1]] == [cl.CL_RUNNING, cl.CL_COMPLETE]
    assert ok(cl.clGetEventInfo(events[0], cl.CL_EVENT_COMMAND_QUEUE)) is queue
    kind = ok(cl.clGetEventInfo(events[0], cl.CL_EVENT_COMMAND_TYPE))
    assert kind == cl.CL_COMMAND_MIGRATE_MEM_OBJECTS


def test_a_released_event_lives_until_its_callbacks_have_run(context, queue):
    gate, events, calls = ok(cl.clCreateUserEvent(context)), [], Calls()
    ok(cl.clEnqueueMarkerWithWaitList(queue, [gate], events))

    def ask(event, _):
        calls(*cl.clGetEventInfo(event, cl.CL_EVENT_COMMAND_TYPE))

    for stage in cl.CL_RUNNING, cl.CL_COMPLETE:
        ok(cl.clSetEventCallback(events[0], stage, ask))
    ok(cl.clReleaseEvent(events[0]))
    ok(cl.clSetUserEventStatus(gate, cl.CL_COMPLETE))
    assert [calls.next(), calls.next()] == [(cl.CL_SUCCESS, cl.CL_COMMAND_MARKER)] * 2
    gate.register_callback(calls)
    calls.next()
    assert events[0].is_released


@pytest.mark.built_in_only
def test_the_callback_for_running_comes_while_the_kernel_runs(context, queue):
    spin, events, calls = context.create_program(KERNELS).build().create_kernel("spin"), [], Calls()
    queue.put_task(spin, args=(context.create_buffer(1, dtype=np.int32),), events=events)
    ok(cl.clSetEventCallback(events[0], cl.CL_RUNNING, calls))
    assert calls.next() == (events[0], cl.CL_RUNNING)


@pytest.mark.built_in_only
def test_the_queries_of_opencl_3(context, queue, device):
    assert ok(cl.clGetDeviceInfo(device, cl.CL_DEVICE_NUMERIC_VERSION)) == 3 << 22
    assert (3 << 22, "OpenCL C") in ok(
        cl.clGetDeviceInfo(device, cl.CL_DEVICE_OPENCL_C_ALL_VERSIONS)
    )
    for name in range(cl.CL_DEVICE_TYPE, cl.CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT + 1):
        assert name == 0x105F or cl.clGetDeviceInfo(device, name)[0] == cl.CL_SUCCESS, hex(name)
    kernel = ok(cl.clCloneKernel(context.create_program(KERNELS).build().create_kernel("add")))
    ask = cl.clGetExtensionFunctionAddress("clGetKernelSubGroupInfoKHR")
    group = ok(ask(kernel, None, cl.CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 3))
    assert ok(ask(kernel, None, cl.CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, group)) == 3
    assert ok(ask(kernel, None, cl.CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, group)) * 3 == group[0]
    ok(cl.clEnqueueNDRangeKernel(queue, kernel, None, [0]))
    program = context.create_program("global int counts[64]; kernel void k() { counts[1]++; }")
    name = cl.CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE
    assert ok(cl.clGetProgramBuildInfo(program.build("-cl-std=CL3.0"), device, name)) >= 256
    sampler = ok(cl.clCreateSamplerWithProperties(context))
    assert ok(cl.clGetSamplerInfo(sampler, cl.CL_SAMPLER_ADDRESSING_MODE)) == cl.CL_ADDRESS_CLAMP
