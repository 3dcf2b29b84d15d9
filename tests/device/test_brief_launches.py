"""A launch that is over in microseconds runs on the calling thread, in a record that is reused."""

import gc
import weakref

import pytest
from device_support import ENDLESS, tuned_device

import jocl
from jocl.backend.cpu.runtime import pool, queue, tuning

SOURCE = f"{ENDLESS} kernel void add(global int *v, int at) {{ v[at] += 1; }}"


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(tuning, "_HANDOVER_NANOSECONDS", 10**12)  # also on a loaded machine
    yield from tuned_device(monkeypatch, "off")


@pytest.fixture
def program(device):
    """A first launch has told how long `add` takes."""
    built = device.build(SOURCE)
    device.run(built, "add", 1, device.ints(1), 0)
    return built


def test_it_makes_no_record(device, program, monkeypatch):
    values = device.ints(2)
    with monkeypatch.context() as patch:
        patch.delattr(queue, "_copy_command")
        for at in 0, 1, 1:
            device.run(program, "add", 1, values, at)
    assert device.read(values).tolist() == [1, 2]


def test_it_goes_through_the_pool_while_another_queue_is_busy(device, program, monkeypatch):
    """That queue may be merging its counts into the same buffer without atomics."""
    values, other, answers = device.ints(1), device.context.create_command_queue(), []
    run = queue.Queue._run_at_once
    monkeypatch.setattr(queue.Queue, "_run_at_once", lambda *it: answers.append(run(*it)))
    other.put_nd_range_kernel(program.create_kernel("endless").set_args(device.ints(2)), 1)
    answers.clear()
    device.queue.put_nd_range_kernel(program.create_kernel("add").set_args(values, 0), 1)
    other.cancel()
    other.finish()
    assert (answers, device.read(values).tolist()) == ([False], [1])


def test_its_fault_is_reported_once_and_not_lost_to_the_next_launch(device, program):
    values, add = device.ints(2), program.create_kernel("add")
    for at in 7, 0:
        device.queue.put_nd_range_kernel(add.set_args(values, at), 1)
    with pytest.raises(jocl.CLKernelFault, match="7"):
        device.queue.finish()
    device.run(program, "add", 1, values, 1)
    assert device.read(values).tolist() == [1, 1]


def test_a_launch_from_a_signals_handler_does_not_overwrite_it(device, program, monkeypatch):
    values, run = device.ints(2), pool.find_pool().run_at_once
    others = [program.create_kernel("add").set_args(values, 1)]

    def interrupted(*arguments):
        run(*arguments)
        if others:
            device.queue.put_nd_range_kernel(others.pop(), 1)

    monkeypatch.setattr(pool.find_pool(), "run_at_once", interrupted)
    with pytest.raises(jocl.CLKernelFault, match="7"):
        device.run(program, "add", 1, values, 7)
    assert device.read(values).tolist() == [0, 1]


def test_it_waits_behind_a_command_that_has_not_ended(device, program):
    values, flag = device.ints(1, jocl.CLMemory.Mem.USE_BUFFER), device.start_endless(program)
    device.queue.put_nd_range_kernel(program.create_kernel("add").set_args(values, 0), 1)
    assert values.array[0] == 0
    flag.array[1] = 1
    device.queue.finish()
    assert values.array[0] == 1


def test_it_keeps_no_argument_alive(device, program):
    values = device.ints(1, jocl.CLMemory.Mem.USE_BUFFER)
    device.run(program, "add", 1, values, 0)
    array = weakref.ref(values.array)
    values.release()
    del values
    gc.collect()
    assert array() is None
