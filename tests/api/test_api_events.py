"""Events, wait lists, queue modes and cancellation."""

import asyncio

import numpy as np
import pytest
from api_support import KERNELS, TIMEOUT, Calls, raises, read

from jocl import CLCancelledException, CLCommandQueue, CLContext, CLEvent, CLEventList, CLUserEvent

Status, Mode = CLEvent.ExecutionStatus, CLCommandQueue.Mode


@pytest.fixture
def data(context):
    return context.create_buffer(4, dtype=np.int32)


def test_a_user_event_holds_back_two_queues(context, queue, data):
    gate, events, calls = CLUserEvent.create(context), CLEventList(), Calls()
    other = context.create_command_queue()
    queue.put_fill_buffer(data, 1, wait_for=gate, events=events)
    queue.put_fill_buffer(data, 2, 2, events=events)
    other.put_read_buffer(data, False, wait_for=events, events=events)
    for event in events:
        event.register_callback(calls)
    assert [gate.status, *(event.status for event in events)] == [
        Status.SUBMITTED,
        *[Status.QUEUED] * 3,
    ]
    gate.set_complete()
    events.wait_for_events()
    assert data.array.tolist() == [1, 1, 2, 2]
    assert events[2].type is CLEvent.CommandType.READ_BUFFER
    with raises("INVALID_OPERATION"):
        gate.set_complete()
    context.release()
    heard = calls.rest()
    assert sorted(heard, key=lambda call: list(events).index(call[0])) == [(e, 0) for e in events]


def test_a_submitted_command_orders_another_queue(context, queue):
    big, events = context.create_buffer(1 << 22, dtype=np.int32), CLEventList()
    queue.put_fill_buffer(big, 3, events=events)
    context.create_command_queue().put_wait_for_events(events).put_read_buffer(big)
    assert (big.array == 3).all()


def test_a_failure_fails_its_dependants_and_the_queue_carries_on(context, queue, data):
    gate, events, calls = context.create_user_event(), CLEventList(), Calls()
    queue.put_fill_buffer(data, 1, wait_for=gate, events=events)
    queue.put_fill_buffer(data, 2, wait_for=events, events=events).put_fill_buffer(data, 3, 3)
    events[1].register_callback(calls)
    gate.set_status(-5)
    assert calls.next() == (events[1], -14)
    assert (gate.status, gate.status_code) == (Status.ERROR, -5)
    for blocking in events[0].wait, lambda: queue.put_read_buffer(data, wait_for=gate):
        with raises("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"):
            blocking()
    assert read(queue, data) == [0, 0, 0, 3]


def test_out_of_order_commands_overtake_up_to_a_barrier(context, device, data):
    queue, gate = (
        context.create_command_queue(device, Mode.OUT_OF_ORDER_MODE),
        context.create_user_event(),
    )
    queue.put_fill_buffer(data, 1, wait_for=gate).put_fill_buffer(data, 2)
    assert read(queue, data) == [2] * 4
    queue.put_barrier().put_fill_buffer(data, 3, 3)
    gate.set_complete()
    assert read(queue, data) == [1, 1, 1, 3]


def test_profiling(context, device, queue, data):
    events = CLEventList(2)
    add = context.create_program(KERNELS).build().create_kernel("add").set_args(data, 1)
    context.create_command_queue(device, Mode.PROFILING_MODE).put_task(add, events=events).finish()
    times = [events[0].get_profiling_info(moment) for moment in CLEvent.ProfilingCommand]
    assert times == sorted(times)
    assert 0 < events[0].duration < TIMEOUT
    queue.put_marker(events).finish()
    with raises("PROFILING_INFO_NOT_AVAILABLE"):
        events[1].get_profiling_info(CLEvent.ProfilingCommand.END)
    with raises("INVALID_VALUE", "full"):
        queue.put_marker(events)


def test_events_and_queues_can_be_awaited(context, queue, data):
    async def main():
        gate, events = context.create_user_event(), CLEventList()
        queue.put_fill_buffer(data, 4, wait_for=gate).put_read_buffer(data, False, events=events)
        finished = queue.finish_async()
        asyncio.get_running_loop().call_soon(gate.set_complete)
        return await events[0] is events[0], await finished

    assert asyncio.run(main()) == (True, queue)
    assert data.array.tolist() == [4] * 4


def test_wait_lists_that_are_refused(context, device, queue):
    with CLContext.create(device) as other, raises("INVALID_CONTEXT"):
        queue.put_marker(wait_for=other.create_user_event())
    with raises("INVALID_EVENT_WAIT_LIST"):
        queue.put_marker(wait_for=[None])


def test_an_open_user_event_does_not_hang_release(context, queue):
    events = CLEventList()
    queue.put_marker(events, wait_for=context.create_user_event())
    context.release()
    assert events[0].exception is not None


@pytest.mark.built_in_only
def test_cancel_stops_an_endless_kernel_and_what_follows(context, queue, data):
    spin, events, calls = context.create_program(KERNELS).build().create_kernel("spin"), [], Calls()
    queue.put_marker(events).put_task(spin, args=(data,), events=events)
    queue.put_fill_buffer(data, 1, wait_for=events, events=events)
    for event in reversed(events):
        event.register_callback(calls)
    assert calls.next() == (events[0], 0)
    queue.cancel()
    assert [type(event.exception) for event in events[1:]] == [CLCancelledException] * 2
    assert {calls.next()[0], calls.next()[0]} == set(events[1:])
    assert read(queue, data) == [0] * 4


@pytest.mark.driver_only
def test_a_driver_cannot_cancel(queue):
    with raises("INVALID_OPERATION"):
        queue.cancel()


def test_a_chain_of_dependants_names_the_first_failure(context, queue):
    events = [context.create_user_event()]
    for _ in range(20):
        queue.put_marker(events, wait_for=events[-1])
    events[0].set_status(-5)
    queue.finish()
    assert events[-1].exception.__cause__ is events[0].exception


def test_memory_listeners_hear_without_a_blocking_call(context, queue):
    kernel = context.create_program(KERNELS).build().create_kernel("add")
    freed, gate = Calls(), context.create_user_event()
    for wait_for in None, gate:
        buffer = context.create_buffer(1 << 20, dtype=np.int32).register_destructor_callback(freed)
        queue.put_nd_range_kernel(kernel, 1 << 20, args=(buffer, 1), wait_for=wait_for)
        buffer.release()
        if wait_for is not None:
            assert not freed.rest()
            gate.set_complete()
        assert freed.next() == (buffer,)
