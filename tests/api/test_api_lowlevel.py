"""The clXxx interface."""

import numpy as np
from api_support import BROKEN, KERNELS, VALUE, Calls, raises

from jocl import CLContext, CLPlatform

cl = CLPlatform.get_low_level_interface()


def ok(answer):
    assert answer[0] == cl.CL_SUCCESS
    return answer[1]


def test_a_whole_vector_add(platform):
    assert ok(cl.clGetPlatformInfo(platform, cl.CL_PLATFORM_NAME)) == platform.name
    device = ok(cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL))[0]
    assert ok(cl.clGetDeviceInfo(device, cl.CL_DEVICE_PLATFORM)) is platform
    context = ok(cl.clCreateContext([cl.CL_CONTEXT_PLATFORM, platform, 0], [device, device], None))
    assert ok(cl.clGetContextInfo(context, cl.CL_CONTEXT_DEVICES)) == [device]
    queue, calls = ok(cl.clCreateCommandQueue(context, device, 0)), Calls()
    program = ok(cl.clCreateProgramWithSource(context, [KERNELS[:30], KERNELS[30:]]))
    assert cl.clBuildProgram(program, None, None, calls) == cl.CL_SUCCESS
    kernel, data = ok(cl.clCreateKernel(calls.next()[0], "add")), np.arange(4, dtype=np.int32)
    buffer, events = ok(cl.clCreateBuffer(context, cl.CL_MEM_COPY_HOST_PTR, 16, data)), []
    assert cl.clSetKernelArg(kernel, 1, 8, 10) == cl.CL_INVALID_ARG_SIZE
    assert cl.clSetKernelArg(kernel, 1) == cl.CL_INVALID_ARG_VALUE
    statuses = [
        cl.clSetKernelArg(kernel, 0, buffer),
        cl.clSetKernelArg(kernel, 1, 4, 10),
        cl.clEnqueueWriteBuffer(queue, buffer, cl.CL_TRUE, 12, 4, data),
        cl.clEnqueueNDRangeKernel(queue, kernel, None, [4], None, None, events),
        cl.clWaitForEvents(events),
        cl.clEnqueueReadBuffer(queue, buffer, cl.CL_TRUE, 0, 16, data),
        cl.clRetainMemObject(buffer),
        *(cl.clReleaseMemObject(buffer) for _ in range(3)),
        cl.clReleaseContext(context),
    ]
    assert statuses == [*[cl.CL_SUCCESS] * 9, cl.CL_INVALID_MEM_OBJECT, cl.CL_SUCCESS]
    assert data.tolist() == [10, 11, 12, 10]


def test_context_rules(platform, device):
    here = [cl.CL_CONTEXT_PLATFORM, platform]
    for expected, answer in [
        (cl.CL_INVALID_VALUE, cl.clCreateContext(None, [], None)),
        (cl.CL_INVALID_DEVICE, cl.clCreateContext(None, [None], None)),
        (cl.CL_INVALID_PLATFORM, cl.clCreateContext([cl.CL_CONTEXT_PLATFORM, 0], [device], None)),
        (cl.CL_INVALID_PROPERTY, cl.clCreateContext(here * 2, [device], None)),
        (cl.CL_INVALID_PROPERTY, cl.clCreateContext([1, 1, 0], [device], None)),
        (cl.CL_INVALID_DEVICE_TYPE, cl.clCreateContextFromType(here, 1 << 20, None)),
        (cl.CL_DEVICE_NOT_FOUND, cl.clCreateContextFromType(here, cl.CL_DEVICE_TYPE_CUSTOM, None)),
        (cl.CL_INVALID_CONTEXT, cl.clCreateProgramWithSource(None, [VALUE])),
        (cl.CL_INVALID_VALUE, cl.clGetDeviceInfo(device, 1)),
    ]:
        assert answer == (expected, None)
    calls = Calls()
    with ok(cl.clCreateContextFromType(here, cl.CL_DEVICE_TYPE_DEFAULT, calls)) as context:
        assert cl.clCreateBuffer(context, cl.CL_MEM_USE_HOST_PTR, 4)[0] == cl.CL_INVALID_HOST_PTR
    assert len(calls.rest()) == 1
    with raises("INVALID_VALUE", "my call"):
        cl.check_for_error(cl.CL_INVALID_VALUE, "my call")


def test_build_and_kernel_rules(context, device):
    program, kernels = ok(cl.clCreateProgramWithSource(context, [KERNELS])), [None] * 4
    assert cl.clCreateKernelsInProgram(None, 0, None)[0] == cl.CL_INVALID_PROGRAM
    assert cl.clCreateKernelsInProgram(program, 0, None)[0] == cl.CL_INVALID_PROGRAM_EXECUTABLE
    assert (
        cl.clGetProgramInfo(program, cl.CL_PROGRAM_NUM_KERNELS)[0]
        == cl.CL_INVALID_PROGRAM_EXECUTABLE
    )
    assert ok(cl.clGetProgramInfo(program, cl.CL_PROGRAM_BINARY_SIZES)) == [0]
    assert (
        cl.clGetProgramBuildInfo(program, None, cl.CL_PROGRAM_BUILD_LOG)[0] == cl.CL_INVALID_DEVICE
    )
    assert cl.clGetProgramBuildInfo(program, device, 1)[0] == cl.CL_INVALID_VALUE
    assert cl.clBuildProgram(program, [], None, None) == cl.CL_INVALID_VALUE
    assert cl.clBuildProgram(program, None, "-invalid-", None) == cl.CL_INVALID_BUILD_OPTIONS
    assert cl.clBuildProgram(program, [device], "", None) == cl.CL_SUCCESS
    assert ok(cl.clCreateKernelsInProgram(program, 0, None)) == 4
    assert cl.clCreateKernelsInProgram(program, 3, kernels)[0] == cl.CL_INVALID_VALUE
    assert cl.clCreateKernelsInProgram(program, "4", kernels)[0] == cl.CL_INVALID_VALUE
    assert cl.clCreateKernel(program, None)[0] == cl.CL_INVALID_VALUE
    assert ok(cl.clCreateKernelsInProgram(program, 4, kernels)) == 4
    names = ok(cl.clGetProgramInfo(program, cl.CL_PROGRAM_KERNEL_NAMES)).split(";")
    assert [kernel.name for kernel in kernels] == names
    assert cl.clBuildProgram(program, None, "", None) == cl.CL_INVALID_OPERATION
    assert cl.clCompileProgram(program, None, "", None, None) == cl.CL_INVALID_OPERATION
    assert [cl.clReleaseKernel(kernel) for kernel in kernels] == [cl.CL_SUCCESS] * 4
    assert cl.clReleaseKernel(kernels[0]) == cl.CL_INVALID_KERNEL
    assert cl.clBuildProgram(program, None, "", None) == cl.CL_SUCCESS
    assert cl.clBuildProgram(context.create_program(BROKEN)) == cl.CL_BUILD_PROGRAM_FAILURE
    for binary, expected in (b"", cl.CL_INVALID_VALUE), (b"junk", cl.CL_INVALID_BINARY):
        assert cl.clCreateProgramWithBinary(context, [device], [binary]) == (expected, None)


def test_compile_and_link_rules(context, device):
    program = context.create_program('#include "h.h"\nkernel void k(global int *v) { v[0] = f(); }')
    headers = [("h.h", context.create_program("int f(void);")), ("h.h", "#error the first wins")]
    assert (
        cl.clCompileProgram(program, None, "-invalid-", headers) == cl.CL_INVALID_COMPILER_OPTIONS
    )
    assert cl.clCompileProgram(program, None, None, headers, None) == cl.CL_SUCCESS
    status, linked = cl.clLinkProgram(context, None, None, [program], None)
    assert status == cl.CL_LINK_PROGRAM_FAILURE
    assert (
        ok(cl.clGetProgramBuildInfo(linked, device, cl.CL_PROGRAM_BUILD_STATUS))
        == cl.CL_BUILD_ERROR
    )
    assert cl.clLinkProgram(context, None, None, [], None) == (cl.CL_INVALID_VALUE, None)
    assert cl.clLinkProgram(context, None, None, [None], None) == (cl.CL_INVALID_PROGRAM, None)
    with CLContext.create(device) as other:
        assert cl.clLinkProgram(other, None, None, [program], None) == (cl.CL_INVALID_CONTEXT, None)
        foreign = {"h.h": other.create_program("")}
        assert cl.clCompileProgram(program, None, None, foreign, None) == cl.CL_INVALID_CONTEXT


def test_reference_counts_and_an_argument_as_bytes(context, queue):
    program = context.create_program(KERNELS).build()
    assert cl.clRetainProgram(program) == cl.CL_SUCCESS
    assert cl.clGetProgramInfo(program, cl.CL_PROGRAM_REFERENCE_COUNT) == (cl.CL_SUCCESS, 2)
    assert cl.clGetContextInfo(context, cl.CL_CONTEXT_REFERENCE_COUNT) == (cl.CL_SUCCESS, 1)
    buffer = context.create_buffer(1, dtype=np.int32)
    kernel = program.create_kernel("add").set_args(buffer)
    assert cl.clSetKernelArg(kernel, 1, 4, np.int32(-7).tobytes()) == cl.CL_SUCCESS
    queue.put_task(kernel).put_read_buffer(buffer)
    assert buffer.array[0] == -7
