"""Objects that cross to and from pyopencl, on every device."""

import gc
import threading
import time
import weakref

import numpy as np
import pyopencl
import pyopencl.array
import pyopencl.tools
import pytest
from api_support import KERNELS, TIMEOUT, Calls, raises, read

from jocl import CLCommandQueue, CLContext, CLImageFormat, CLMemory

RGBA8 = CLImageFormat(CLImageFormat.ChannelOrder.RGBA, CLImageFormat.ChannelType.UNSIGNED_INT8)


def fetch(queue, memory, count, dtype=np.int32):
    out = np.empty(count, dtype)
    pyopencl.enqueue_copy(queue, out, memory)
    return out.tolist()


def fill(queue, memory, value, count, **options):
    return pyopencl.enqueue_fill_buffer(queue, memory, np.int32(value), 0, 4 * count, **options)


@pytest.fixture
def add(context):
    return context.create_program(KERNELS).build().create_kernel("add")


@pytest.fixture
def theirs(device):
    """A queue that pyopencl made, in a context of its own."""
    context = pyopencl.Context([device.to_pyopencl()])  # Intel's queue does not keep it
    yield pyopencl.CommandQueue(context)


def test_each_object_is_pyopencls_class_and_comes_back_as_itself(platform, device, context, queue):
    events, buffer = [], context.create_buffer(4, dtype=np.int32)
    queue.put_fill_buffer(buffer, 1, events=events)
    assert platform.to_pyopencl().name == platform.name
    assert device.to_pyopencl().platform == platform.to_pyopencl()
    assert context.to_pyopencl().devices == [device.to_pyopencl()]
    assert queue.to_pyopencl().context == context.to_pyopencl()
    assert type(buffer.to_pyopencl()) is pyopencl.Buffer
    assert buffer.to_pyopencl().context == context.to_pyopencl()
    events[0].to_pyopencl().wait()
    assert events[0].is_complete
    assert CLContext.from_pyopencl(context.to_pyopencl()) is context
    assert context.queue_from_pyopencl(queue.to_pyopencl()) is queue
    assert context.memory_objects == [buffer]


def test_both_sides_work_on_one_buffer_in_the_queues_order(context, queue, add):
    buffer = context.create_buffer(np.arange(6, dtype=np.int32).reshape(2, 3))
    array = buffer.to_pyopencl_array(queue)
    assert (array.shape, array.dtype) == ((2, 3), np.int32)
    for _ in range(3):
        queue.put_nd_range_kernel(add, 6, args=(buffer, 1))
        array *= 2
    assert read(queue, buffer) == (np.arange(6).reshape(2, 3) * 8 + 14).tolist()


@pytest.mark.parametrize("is_shared_first", [True, False])
def test_pyopencl_does_not_overtake_a_command_that_waits(context, queue, add, is_shared_first):
    buffer, gate = context.create_buffer(2, dtype=np.int32), context.create_user_event()
    if is_shared_first:
        queue.to_pyopencl()
    queue.put_fill_buffer(buffer, 5, wait_for=gate)
    fill(queue.to_pyopencl(), buffer.to_pyopencl(), 7, 2)
    queue.put_nd_range_kernel(add, 2, args=(buffer, 1))
    fill(queue.to_pyopencl(), buffer.to_pyopencl(), 3, 1)
    gate.set_complete()
    assert fetch(queue.to_pyopencl(), buffer.to_pyopencl(), 2) == [3, 8]


def test_a_command_that_never_runs_does_not_hold_up_pyopencl(context, queue):
    buffer, gate = context.create_buffer(1, dtype=np.int32), context.create_user_event()
    shared = queue.to_pyopencl()
    queue.put_fill_buffer(buffer, 5, wait_for=gate)
    gate.set_status(-5)
    assert fetch(shared, buffer.to_pyopencl(), 1) == [0]


def test_finish_waits_for_pyopencls_commands_and_those_for_a_user_event(context, queue):
    buffer, gate = context.create_buffer(1, dtype=np.int32), context.create_user_event()
    event = fill(queue.to_pyopencl(), buffer.to_pyopencl(), 7, 1, wait_for=[gate.to_pyopencl()])
    assert event.command_execution_status > 0
    opener = threading.Timer(0.02, gate.set_complete)
    opener.start()
    queue.finish()
    assert event.command_execution_status == 0
    opener.join()


def test_an_image_crosses(context, queue):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    image, out = context.create_image_2d(pixels, RGBA8).to_pyopencl(), np.zeros_like(pixels)
    assert (type(image), image.shape) == (pyopencl.Image, (3, 2))
    pyopencl.enqueue_copy(queue.to_pyopencl(), out, image, origin=(0, 0), region=(3, 2))
    assert np.array_equal(out, pixels)


@pytest.mark.parametrize("flags", [(), (CLMemory.Mem.USE_BUFFER,)])
def test_pyopencls_objects_outlive_jocls(device, flags):
    with CLContext.create(device) as context:
        queue = context.create_command_queue()
        buffer = context.create_buffer(np.arange(1 << 18, dtype=np.int32), *flags)
        shared, part = queue.to_pyopencl(), buffer.to_pyopencl().get_sub_region(0, 16)
    with raises("INVALID_MEM_OBJECT"):
        buffer.to_pyopencl()
    del context, queue, buffer
    gc.collect()
    again = CLContext.from_pyopencl(shared.context)
    again.create_buffer(np.full(1 << 18, -1, np.int32))  # it would take over freed memory
    assert fetch(shared, part, 4) == [0, 1, 2, 3]
    assert read(again.queue_from_pyopencl(shared), again.buffer_from_pyopencl(part, "i4"))[3] == 3


def test_jocls_objects_outlive_pyopencls(device):
    their_context = pyopencl.Context([device.to_pyopencl()])
    theirs = pyopencl.CommandQueue(their_context)
    host = np.arange(1 << 18, dtype=np.int32)
    memory = pyopencl.Buffer(theirs.context, pyopencl.mem_flags.USE_HOST_PTR, hostbuf=host)
    context = CLContext.from_pyopencl(theirs.context)
    queue, buffer = context.queue_from_pyopencl(theirs), context.buffer_from_pyopencl(memory, "i4")
    memory.release()
    kept = weakref.ref(host)
    del their_context, theirs, memory, host
    gc.collect()
    assert kept() is not None and read(queue, buffer)[-1] == (1 << 18) - 1
    context.release()


def test_shared_memory_is_freed_once_both_sides_have_let_go(context):
    host = np.zeros(1 << 16, np.int32)
    buffer, kept = context.create_buffer(host, CLMemory.Mem.USE_BUFFER), weakref.ref(host)
    memory = buffer.to_pyopencl()
    del host, buffer
    context.create_buffer(1, dtype=np.int32)
    assert kept() is not None
    del memory
    deadline = time.monotonic() + TIMEOUT
    while kept() is not None:  # PoCL 7 frees it on a thread of its own
        assert time.monotonic() < deadline
        context.create_buffer(1, dtype=np.int32).release()


def test_arrays_and_their_parts_come_in(theirs):
    array = pyopencl.array.to_device(theirs, np.arange(4096, dtype=np.int32).reshape(4, 1024))
    with CLContext.from_pyopencl(theirs.context) as context:
        queue = context.queue_from_pyopencl(theirs)
        whole, row = context.buffer_from_pyopencl(array), context.buffer_from_pyopencl(array[2])
        assert (whole.shape, whole.dtype, row.shape) == ((4, 1024), np.int32, (1024,))
        assert context.buffer_from_pyopencl(array.data).shape == (16384,)
        assert context.buffer_from_pyopencl(array, np.int64).shape == (4, 512)
        queue.put_fill_buffer(row, -1)
        for error, words, given in [
            ("MISALIGNED_SUB_BUFFER_OFFSET", "byte 4 ", array[0, 1:]),
            ("INVALID_VALUE", "transpose", array.T),
            ("INVALID_BUFFER_SIZE", "one element", array[:0]),
            ("INVALID_MEM_OBJECT", "pyopencl.Buffer", np.zeros(3)),
        ]:
            with raises(error, words):
                context.buffer_from_pyopencl(given)
    assert array.get()[:, 0].tolist() == [0, 1024, -1, 3072]


def test_a_pool_does_not_give_out_memory_that_jocl_has(theirs):
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(theirs))
    context = CLContext.from_pyopencl(theirs.context)
    buffer = context.buffer_from_pyopencl(pyopencl.array.zeros(theirs, 1001, "i4", allocator=pool))
    assert (buffer.cl_size, pool.active_blocks) == (4004, 1)
    del buffer
    assert pool.active_blocks == 0


def test_objects_of_another_context_are_refused(context, theirs):
    with raises("INVALID_CONTEXT", "from_pyopencl"):
        context.queue_from_pyopencl(theirs)
    with raises("INVALID_CONTEXT"):
        context.buffer_from_pyopencl(pyopencl.Buffer(theirs.context, 0, 4))
    with raises("INVALID_CONTEXT"):
        context.create_buffer(1, dtype=np.int32).to_pyopencl_array(theirs)
    with raises("INVALID_CONTEXT", "pyopencl.Context"):
        CLContext.from_pyopencl(context)
    with raises("INVALID_COMMAND_QUEUE"):
        context.queue_from_pyopencl(None)


def test_pyopencls_memory_in_the_place_of_jocls_is_explained(context, queue, add):
    array = pyopencl.array.empty(queue.to_pyopencl(), 4, np.int32)
    with raises("INVALID_MEM_OBJECT", "a pyopencl Array.*buffer_from_pyopencl"):
        add.set_args(array, 1)
    with raises("INVALID_VALUE", "a pyopencl Array.*buffer_from_pyopencl"):
        context.create_buffer(array)


def test_profiling_and_callbacks_work_on_a_shared_queue(context):
    queue, called = context.create_command_queue(CLCommandQueue.Mode.PROFILING_MODE), Calls()
    event = fill(queue.to_pyopencl(), context.create_buffer(4, dtype="i4").to_pyopencl(), 1, 4)
    event.set_callback(0, called)
    event.wait()
    assert called.next() == (0,) and event.profile.end >= event.profile.start > 0


def test_exit_is_clean_with_shared_objects_alive(run_script):
    output = run_script(
        """
        import os, pyopencl as cl
        os.dup2(1, 2)
        queue = context.create_command_queue().to_pyopencl()
        memory = context.create_buffer(1 << 20, dtype=np.uint8).to_pyopencl()
        mapped, _ = cl.enqueue_map_buffer(queue, memory, cl.map_flags.READ, 0, 16, np.uint8)
        event = cl.enqueue_copy(queue, np.empty(1 << 20, np.uint8), memory, is_blocking=False)
        cl.cycle = [queue, memory, mapped, event]
        cl.cycle.append(cl.cycle)
        print("done")
        """,
        timeout=TIMEOUT,
    )
    assert output == "done\n"
