"""Where a driver's buffers lie, and how data gets there."""

import ctypes
import threading

import numpy as np
import pytest
from driver_support import TIMEOUT, record_calls

from jocl import CLCommandQueue, CLContext, CLException, CLMemory
from jocl.backend import constants as cl
from jocl.backend.cpu.runtime.native import translator
from jocl.backend.opencl import library, loading, memory, native, relay, ring, sharing
from jocl.backend.opencl import queue as driver_queue
from jocl.event import progress_of

pytestmark = pytest.mark.driver_only
CHUNK = 1 << 16
ADD = "kernel void k(global int *v, int n) { v[get_global_id(0)] += n; }"


@pytest.fixture
def discrete(device, monkeypatch):
    """A context that treats the device as a GPU, and relays even small transfers in many steps."""
    if device._handle.is_simulator() or device.platform.name == "rusticl":
        pytest.skip("the driver cannot pass for a GPU")
    facts = {"type": cl.CL_DEVICE_TYPE_GPU, "host_unified_memory": False, "spare_context": None}
    for name, value in facts.items():
        monkeypatch.setattr(device._handle, name, value)
    monkeypatch.setattr(relay, "LEAST_BYTES", CHUNK)
    monkeypatch.setattr(relay, "LEAST_QUEUED_BYTES", CHUNK)
    monkeypatch.setattr(relay, "MOST_BRIEF_BYTES", 5 * CHUNK)
    monkeypatch.setattr(ring, "_SLOT_BYTES", CHUNK // 4)
    monkeypatch.setattr(ring, "_LEAST_CHUNK", 2)
    monkeypatch.setattr(ring, "_MOST_READ_CHUNK", 3)
    monkeypatch.setattr(ring, "_MOST_WRITE_CHUNK", 4)
    monkeypatch.setattr(ring, "_BYTES_PER_HELPER", CHUNK)
    monkeypatch.setattr(ring, "_SLOTS", 11)
    monkeypatch.setattr(ring.host, "core_count", lambda: 8)
    with CLContext.create(device) as context:
        library.load()
        monkeypatch.setattr(loading, "is_done", True)
        yield context


def intercept(monkeypatch, function, refuses=lambda calls: False):
    """The arguments of each call of a driver's function, also from native code."""
    real, calls = getattr(native, function), []

    @ctypes.CFUNCTYPE(real.restype, *real.argtypes)
    def call(*arguments):
        calls.append(arguments)
        return cl.CL_OUT_OF_RESOURCES if refuses(calls) else real(*arguments)

    monkeypatch.setattr(native, function, call)
    return calls


def test_relayed_transfers_keep_their_place_in_the_queue(discrete, monkeypatch):
    queue = discrete.create_command_queue(CLCommandQueue.Mode.PROFILING_MODE)
    kernel = discrete.create_program(ADD).build().create_kernel("k")
    values, writes = np.arange(300_001, dtype=np.int32), intercept(monkeypatch, "write_buffer")
    first, second = discrete.create_buffer(values), discrete.create_buffer(values.size, dtype="i4")
    assert 0 < max(call[4] for call in writes) <= CHUNK
    between, last, events = np.zeros_like(values), np.zeros_like(values), []
    queue.put_nd_range_kernel(kernel, values.size, args=(first, 1))
    queue.put_read_buffer(first, False, out=between, events=events)
    queue.put_write_buffer(second, False, source=between[7:], offset=7)
    queue.put_nd_range_kernel(kernel, values.size, args=(second, 10))
    queue.put_read_buffer(second, out=last)
    assert (last[:7] == 10).all()
    assert (last[7:] == values[7:] + 11).all()
    assert events[0].duration > 0


@pytest.mark.parametrize("cores", [1, 8])
@pytest.mark.parametrize("size", [CHUNK, CHUNK + 1, 3 * CHUNK - 1, 7 * CHUNK + 8193, 300 * CHUNK])
def test_a_relay_moves_every_byte_and_no_other(discrete, monkeypatch, cores, size):
    monkeypatch.setattr(ring.host, "core_count", lambda: cores)
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(size + 9, dtype="u1")
    values = np.random.default_rng(size).integers(1, 256, size + 3, np.uint8)[3:]
    queue.put_write_buffer(buffer, source=values, offset=5)
    out = np.zeros(size + 140, np.uint8)
    queue.put_read_buffer(buffer, out=out[70:-70], offset=5)
    assert np.array_equal(out, np.pad(values, 70))
    monkeypatch.setattr(loading, "is_done", False)  # which leaves it to the driver
    assert np.array_equal(queue.put_map_buffer(buffer), np.pad(values, (5, 4)))


def test_only_what_comes_during_a_relay_waits_behind_a_gate(discrete, monkeypatch):
    gates = record_calls(monkeypatch, "create_user_event")
    kernel = discrete.create_program(ADD).build().create_kernel("k")
    queue, other = discrete.create_command_queue(), discrete.create_command_queue()
    buffer, events = discrete.create_buffer(np.zeros(CHUNK, "i4")), []
    queue.put_write_buffer(buffer).put_nd_range_kernel(kernel, CHUNK, args=(buffer, 1))
    queue.put_read_buffer(buffer, False).finish()
    assert (len(gates), buffer.array.min()) == (0, 1)

    record = queue._handle.native._relay._ring.record
    record.is_occupied = 1  # as by another queue's transfer
    queue.put_write_buffer(buffer, False, source=np.full(CHUNK, 5, "i4"), events=events)
    other.put_nd_range_kernel(kernel, CHUNK, args=(buffer, 2), wait_for=events).flush()
    assert (len(gates), events[0].is_complete) == (1, False)
    record.is_occupied = 0
    other.put_read_buffer(buffer)
    assert (buffer.array == 7).all()


def test_a_brief_transfer_on_an_idle_queue_ends_on_the_spot(discrete, monkeypatch):
    monkeypatch.setattr(ring.code, "PATIENCE", 1 << 40)  # however loaded the machine is
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(CHUNK, dtype="i4")
    values, out, events = np.arange(CHUNK, dtype="i4"), np.zeros(CHUNK, "i4"), []
    queue.put_write_buffer(buffer, source=values)  # the first makes the ring
    markers = record_calls(monkeypatch, "marker")
    queue.put_read_buffer(buffer, False, out=out, events=events)
    assert (events[0].is_complete, len(markers)) == (True, 0)
    assert np.array_equal(out, values)
    lent = sharing.lend_event(progress_of(events[0]).native)
    assert lent.command_execution_status == cl.CL_COMPLETE


@pytest.mark.parametrize("size", [CHUNK, 8 * CHUNK])
def test_a_transfer_goes_on_when_its_waiter_is_interrupted(discrete, monkeypatch, size):
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(size, dtype="i4")
    values, out = np.arange(size, dtype="i4"), np.zeros(size, "i4")
    queue.put_write_buffer(buffer, source=np.zeros_like(values))
    record = queue._handle.native._relay._ring.record
    record.is_occupied = 1  # so that it cannot end before it is waited for

    def interrupted(passage):
        record.is_occupied = 0
        passage._take_part(passage._address, 1, 1)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ring.Passage, "attend", interrupted)
        with pytest.raises(KeyboardInterrupt):
            queue.put_write_buffer(buffer, source=values)
    queue.put_read_buffer(buffer, out=out)
    assert np.array_equal(out, values)


def test_a_waiter_that_gives_up_wakes_the_transfers_thread(discrete, monkeypatch):
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(8 * CHUNK, dtype="i4")
    queue.put_write_buffer(buffer, source=np.zeros(8 * CHUNK, "i4"))
    prods, prod = [], relay.Transfer.prod
    record = queue._handle.native._relay._ring.record
    record.is_occupied = 1
    queue.put_write_buffer(buffer, False, source=np.ones(8 * CHUNK, "i4"))
    monkeypatch.setattr(ring.Passage, "attend", lambda _: False)

    def free_the_ring(transfer):
        record.is_occupied = 0
        prods.append(prod(transfer))

    monkeypatch.setattr(relay.Transfer, "prod", free_the_ring)
    queue.finish()
    assert prods


def test_a_waiter_that_ends_a_transfer_frees_the_thread_for_the_next(discrete, monkeypatch):
    monkeypatch.setattr(relay, "_LONG_NAP_SECONDS", 4 * TIMEOUT)
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(64 * CHUNK, dtype="i4")
    values, ended = np.arange(64 * CHUNK, dtype="i4"), threading.Event()
    queue.put_write_buffer(buffer, source=values)
    events = []
    for _ in range(3):
        queue.put_write_buffer(buffer, False, source=values, events=events)
    events[0].wait()
    threading.Thread(target=lambda: queue.finish() and ended.set(), daemon=True).start()
    assert ended.wait(TIMEOUT)


def test_ctrl_c_while_a_transfer_changes_hands_leaves_the_ring_free(discrete, monkeypatch):
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(CHUNK, dtype="i4")
    values, out = np.arange(CHUNK, dtype="i4"), np.zeros(CHUNK, "i4")
    queue.put_write_buffer(buffer, source=np.zeros_like(values))

    def interrupt(queue):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ring.Passage, "attend", lambda it: it._take_part(it._address, 1, 1))
        patch.setattr(driver_queue.Queue, "marker", interrupt)
        with pytest.raises(KeyboardInterrupt):
            queue.put_write_buffer(buffer, source=values)
    assert not queue._handle.native._relay._ring.record.is_occupied
    queue.put_read_buffer(buffer, out=out)
    assert np.array_equal(out, values)


def test_helpers_end_with_their_ring(discrete, monkeypatch):
    outcomes, submit = [], ring.Helper.submit
    context = discrete._handle
    with monkeypatch.context() as patch:
        patch.setattr(ring.Helper, "submit", lambda *job: outcomes.append(submit(*job)))
        made = ring.Ring(context.handle, context._own_queue.handle)
    del made
    assert len([outcome.get(timeout=TIMEOUT) for outcome in outcomes]) >= 4


def test_queues_on_several_threads_share_the_relay(discrete):
    results = {}

    def work(number):
        queue, values = discrete.create_command_queue(), np.arange(100_000) * number
        buffer, out = discrete.create_buffer(values.size, dtype=values.dtype), np.zeros_like(values)
        for _ in range(5):
            queue.put_write_buffer(buffer, False, source=values).put_read_buffer(buffer, out=out)
        results[number] = np.array_equal(out, values)

    threads = [threading.Thread(target=work, args=(number,)) for number in (2, 3)]
    for thread in threads:
        thread.start()
    work(1)
    for thread in threads:
        thread.join(TIMEOUT)
    assert results == {1: True, 2: True, 3: True}


@pytest.mark.parametrize("size", [CHUNK, 2 * CHUNK])
@pytest.mark.parametrize("refused", [1, 3])
def test_a_failed_relay_raises_and_leaves_the_queue_working(discrete, monkeypatch, refused, size):
    intercept(monkeypatch, "read_buffer", lambda calls: len(calls) == refused)
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(np.ones(size, "i4"))
    queue.put_write_buffer(buffer)
    with pytest.raises(CLException, match="a transfer failed"):
        queue.put_read_buffer(buffer)
    assert buffer.array.all()
    buffer.array[:] = 0
    queue.put_read_buffer(buffer)
    assert buffer.array.all()


@pytest.mark.parametrize("size", [1, 5000, 300_000])
def test_a_new_buffer_is_zeroed_and_its_host_side_outlives_it(discrete, size):
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(size, dtype="u1")
    array = buffer.array
    array[:] = 1
    queue.put_read_buffer(buffer)
    discrete.release()
    assert not array.any()


def test_a_mapping_on_a_processor_is_the_memory_itself(context, queue, device):
    if not device.type & cl.CL_DEVICE_TYPE_CPU:
        pytest.skip("a GPU's driver copies too")
    kernel = context.create_program(ADD).build().create_kernel("k")
    buffer = context.create_buffer(np.arange(2048, dtype=np.int32))
    mapped = queue.put_map_buffer(buffer)
    assert np.shares_memory(mapped, buffer._handle.host_side())
    mapped[0] = 5
    queue.put_unmap_memory(buffer, mapped).put_task(kernel, args=(buffer, 1))
    assert queue.put_map_buffer(buffer, CLMemory.Map.READ)[:2].tolist() == [6, 1]
    context.release()
    assert mapped[2047] == 2047


def test_a_gpu_maps_an_allocated_buffer_without_a_copy(discrete, monkeypatch):
    if discrete._handle._create_buffer_nv is None:  # a processor has all its buffers on the host

        def create(context, flags, _, *rest):
            return native.create_buffer(context, flags | cl.CL_MEM_ALLOC_HOST_PTR, *rest)

        monkeypatch.setattr(discrete._handle, "_create_buffer_nv", create)
    queue, flag = discrete.create_command_queue(), CLMemory.Mem.ALLOCATE_BUFFER
    kernel = discrete.create_program(ADD).build().create_kernel("k")
    values = np.arange(CHUNK, dtype=np.int32)
    buffer = discrete.create_buffer(values.copy(), flag)
    part = buffer.create_sub_buffer(1024, 1024)
    assert not queue.put_map_buffer(discrete.create_buffer(100, flag, dtype="i4")).any()
    copies = record_calls(monkeypatch, "read_buffer"), record_calls(monkeypatch, "write_buffer")
    for memory_object in buffer, part:
        mapped = queue.put_map_buffer(memory_object)
        mapped += 1
        queue.put_unmap_memory(memory_object, mapped)
        queue.put_nd_range_kernel(kernel, mapped.size, args=(memory_object, 10))
    values += 11
    values[1024:2048] += 11
    mapped = queue.put_map_buffer(buffer, CLMemory.Map.READ)
    assert np.array_equal(mapped, values)
    assert copies == ([], [])
    discrete.release()
    assert mapped[-1] == values[-1]


def test_an_allocated_buffer_lies_on_the_gpu_if_the_host_has_no_room(discrete, monkeypatch):
    def refuse(*arguments):
        arguments[-1]._obj.value = cl.CL_OUT_OF_HOST_MEMORY

    monkeypatch.setattr(discrete._handle, "_create_buffer_nv", refuse)
    buffer = discrete.create_buffer(np.arange(100), CLMemory.Mem.ALLOCATE_BUFFER)
    assert discrete.create_command_queue().put_map_buffer(buffer)[99] == 99


@pytest.mark.parametrize(
    ("source", "offset", "works"),
    [
        ("kernel void k(global float *v) { v[0] += 1; }", 4, True),
        ("kernel void k(global float4 *v) { v[0] += 1; }", 16, True),
        ("kernel void k(global float8 *v) { v[0] += 1; }", 16, False),
        ("kernel void k(global float *v) { *(global float4 *)v += 1; }", 4, False),
    ],
)
def test_shared_memory_must_suit_the_kernels_alignment(
    context, queue, device, source, offset, works
):
    array = memory.aligned_zeros(4096, 128)[offset:].view(np.float32)
    kernel = context.create_program(source).build().create_kernel("k")

    def run():
        buffer = context.create_buffer(array, CLMemory.Mem.USE_BUFFER)
        queue.put_task(kernel, args=(buffer,)).put_read_buffer(buffer)

    if works or not device.type & cl.CL_DEVICE_TYPE_CPU:
        run()
        assert array[0] == 1
    else:
        with pytest.raises(CLException, match="align"):
            run()


@pytest.mark.parametrize(
    ("source", "blocks"),
    [
        (f"// for a while\n{ADD}", True),
        (ADD.replace("{", "{ while (n < 0) n += v[0];"), False),
        (f'#define NAME "loops.h"\n#if 0\n#include NAME\n#endif\n{ADD}', False),
    ],
)
def test_only_a_wait_that_must_end_is_deaf_to_ctrl_c(discrete, monkeypatch, source, blocks):
    monkeypatch.setattr(driver_queue, "_open_ended", set())
    finish, calls = driver_queue._finish, []
    monkeypatch.setattr(driver_queue, "_finish", lambda queue: calls.append(1) or finish(queue))
    monkeypatch.setattr(cl, "CL_DEVICE_TYPE_CPU", 0)
    kernel = discrete.create_program(source).build().create_kernel("k")
    queue, buffer = discrete.create_command_queue(), discrete.create_buffer(1, dtype=np.int32)
    queue.put_task(kernel, args=(buffer, 3)).finish().put_read_buffer(buffer)
    assert (bool(calls), buffer.array[0]) == (blocks, 3)


LOOPING = """kernel void k(global uint *v, int rounds) {
  uint x = 1;
  for (int i = 0; i < rounds; i++) x = x * x + i + v[0];
  v[get_global_id(1) * 4 + get_global_id(0)] += get_local_size(0) + (x == 7);
}"""


@pytest.mark.parametrize("is_loaded", [True, False])
def test_launches_on_a_gpu_keep_their_sizes_and_end_before_finish(discrete, monkeypatch, is_loaded):
    monkeypatch.setattr(loading, "is_done", is_loaded)
    monkeypatch.setattr(cl, "CL_DEVICE_TYPE_CPU", 0)
    kernel = discrete.create_program(LOOPING).build().create_kernel("k")
    queue, other = discrete.create_command_queue(), discrete.create_command_queue()
    buffer = discrete.create_buffer((3, 4), dtype=np.uint32)
    for count, rounds in enumerate([1, 1, 3_000_000, 1], 1):  # one outlasts the native polling
        queue.put_nd_range_kernel(kernel, (2, 2), (2, 1), (1, 1), args=(buffer, rounds)).finish()
        other.put_read_buffer(buffer)
        assert np.array_equal(buffer.array, np.pad(np.full((2, 2), 2 * count), ((1, 0), (1, 1))))


@pytest.mark.parametrize(("function", "message"), [("launch", "launch 'k'"), ("marker", "failed")])
def test_a_refusal_in_native_code_raises(discrete, monkeypatch, function, message):
    monkeypatch.setattr(cl, "CL_DEVICE_TYPE_CPU", 0)
    kernel = discrete.create_program(LOOPING).build().create_kernel("k")
    kernel.set_args(discrete.create_buffer(1, dtype=np.uint32), 1)
    queue = discrete.create_command_queue().put_task(kernel).finish()
    with monkeypatch.context() as patch:
        patch.setattr(native, function, ctypes.CFUNCTYPE(ctypes.c_int)(lambda: cl.CL_INVALID_VALUE))
        with pytest.raises(CLException, match=message):
            queue.put_task(kernel).finish()


@pytest.fixture
def repeating(discrete, monkeypatch):
    """A queue whose shortcuts are open, a kernel that it has launched twice, and that one's sum."""
    monkeypatch.setattr(cl, "CL_DEVICE_TYPE_CPU", 0)
    monkeypatch.setattr(driver_queue, "_open_ended", set())
    queue, total = discrete.create_command_queue(), discrete.create_buffer(1, dtype=np.uint32)
    kernel = discrete.create_program(LOOPING).build().create_kernel("k").set_args(total, 0)
    return queue.put_task(kernel).put_task(kernel).finish(), kernel, total


def before_markers(monkeypatch, queue, action):
    """Runs in each native wait, while that has given up the GIL. A result is the call's status."""

    @ctypes.CFUNCTYPE(native.marker.restype, *native.marker.argtypes)
    def call(*arguments):
        return native.marker(*arguments) or action() or 0

    record = queue._handle.native._shortcuts._record
    monkeypatch.setattr(record, "marker_function", ctypes.cast(call, ctypes.c_void_p).value)
    native.leak(call)


def test_a_repeated_launch_takes_no_lock_even_after_a_transfer(repeating, monkeypatch):
    queue, kernel, total = repeating
    queue.put_write_buffer(total, source=np.uint32([10]))
    with monkeypatch.context() as patch:
        patch.setattr(queue._handle.native, "_lock", None)
        queue.finish().put_task(kernel).put_task(kernel)
    assert driver_queue._open_ended
    queue.finish().put_read_buffer(total)
    assert (total.array[0], driver_queue._open_ended) == (12, set())


def test_a_repeated_launch_keeps_its_arguments_after_another_queues(repeating):
    queue, kernel, total = repeating
    other, second = (
        queue.context.create_command_queue(),
        queue.context.create_buffer(1, dtype=np.uint32),
    )
    for _ in range(3):
        other.put_task(kernel, args=(second, 0)).put_read_buffer(second)
        queue.put_task(kernel).put_task(kernel).put_read_buffer(total)
    assert (total.array[0], second.array[0]) == (8, 3)


def test_repeated_launches_are_let_go_without_a_wait(repeating):
    queue, kernel, total = repeating
    for _ in range(3 * driver_queue._BATCH):
        queue.put_task(kernel)
        assert len(queue._handle.native._launched) < driver_queue._BATCH
    queue.finish().put_read_buffer(total)
    assert total.array[0] == 2 + 3 * driver_queue._BATCH


def test_a_repeated_launch_waits_for_a_relayed_transfer(repeating):
    queue, kernel, _ = repeating
    buffer = queue.context.create_buffer(np.zeros(CHUNK, np.uint32))
    queue.put_write_buffer(buffer).put_task(kernel.set_args(buffer, 0)).finish()
    record = queue._handle.native._relay._ring.record
    record.is_occupied = 1  # as by another queue's transfer
    queue.put_write_buffer(buffer, False, source=np.full(CHUNK, 5, np.uint32))
    queue.put_task(kernel).put_task(kernel).flush()
    record.is_occupied = 0
    queue.finish().put_read_buffer(buffer)
    assert buffer.array[:2].tolist() == [7, 5]


def test_a_launch_during_a_native_wait_is_not_taken_for_ended(repeating, monkeypatch):
    queue, kernel, total = repeating
    backend, thread = queue._handle.native, threading.Thread(target=queue.put_task, args=(kernel,))
    before_markers(monkeypatch, queue, lambda: thread.start() or thread.join(TIMEOUT))
    queue.put_task(kernel)
    assert backend._shortcuts.finish()
    assert (len(backend._launched), len(driver_queue._open_ended)) == (2, 1)
    queue.put_read_buffer(total)
    assert total.array[0] == 4


def test_no_launch_gets_into_a_wait_that_is_deaf_to_ctrl_c(repeating, monkeypatch):
    queue, kernel, total = repeating
    backend, thread = queue._handle.native, threading.Thread(target=queue.put_task, args=(kernel,))
    launches = []

    @ctypes.CFUNCTYPE(native.finish.restype, *native.finish.argtypes)
    def finish(pointer):
        thread.start()
        thread.join(0.1)
        launches.append(len(backend._launched))
        return native.finish(pointer)

    address = ctypes.cast(finish, ctypes.c_void_p).value
    with monkeypatch.context() as patch:
        patch.setattr(backend._shortcuts._record, "finish_function", address)
        queue.put_task(kernel)
        driver_queue._open_ended.clear()  # as if the launch were brief
        backend._shortcuts.finish()
    thread.join(TIMEOUT)
    queue.put_read_buffer(total)
    assert (launches, total.array[0]) == ([1], 4)


def test_a_failure_is_raised_once_even_if_ctrl_c_ends_its_wait(repeating, monkeypatch):
    queue, kernel, _ = repeating
    with monkeypatch.context() as patch:
        before_markers(patch, queue, lambda: cl.CL_OUT_OF_RESOURCES)
        queue.put_task(kernel)._handle.native._shortcuts.finish()  # and Python gets no further
    with pytest.raises(CLException, match="a command failed"):
        queue.put_task(kernel).finish()
    queue.put_task(kernel).finish()


def test_a_refused_repetition_raises(repeating, monkeypatch):
    queue, kernel, _ = repeating
    refuse = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: cl.CL_INVALID_VALUE)
    record = queue._handle.native._shortcuts._record
    monkeypatch.setattr(record, "launch_function", ctypes.cast(refuse, ctypes.c_void_p).value)
    with pytest.raises(CLException, match="launch 'k'"):
        queue.put_task(kernel)


@pytest.mark.parametrize("target", ["arm/neon", "windows/sse2"])
def test_the_native_code_compiles_and_links_for_other_systems(target):
    loaded = library._link(translator.compile_library("driver", target))
    assert {"launch", "relaunch", "finish", "take_part"} <= loaded.addresses.keys()


def test_a_burst_of_launches_ends_before_finish_returns(context, queue):
    kernel = context.create_program(ADD).build().create_kernel("k")
    buffer = context.create_buffer(1, CLMemory.Mem.USE_BUFFER, dtype=np.int32)
    for count in 3, 10, 400:
        for number in range(count):
            queue.put_task(kernel, args=(buffer, number % 2))
        queue.finish()
    queue.put_read_buffer(buffer)
    assert buffer.array[0] == 1 + 5 + 200
