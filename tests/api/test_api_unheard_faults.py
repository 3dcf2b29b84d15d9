"""However an application waits, or fails to, it hears of a kernel's fault."""

import gc

import numpy as np
import pytest
from api_support import TIMEOUT, Calls, raises

from jocl import CLKernelFault, CLWarning

pytestmark = pytest.mark.built_in_only
SOURCE = """
kernel void overrun(global int *v) { v[9] = 1; }
kernel void peek(global int *v, int n) { int x = v[9]; if (n) v[0] = x; }
"""


@pytest.fixture
def data(context):
    return context.create_buffer(4, dtype=np.int32)


@pytest.fixture
def overrun(context, data):
    return context.create_program(SOURCE).build().create_kernel("overrun").set_args(data)


def test_listeners_behind_a_fault_get_it_frame_after_frame(queue, data, overrun):
    calls = Calls()
    for _ in range(120):  # more than are kept for a blocking call
        events = []
        queue.put_marker(events).put_task(overrun).put_read_buffer(data, False, events=events)
        queue.put_marker(events)
        for event in events:
            event.register_callback(calls)
        assert [calls.next()[1] for _ in events] == [0, -5, -5]
        assert events[1].exception.kernel == "overrun"
        queue.put_marker(events)
        assert events[-1].register_callback(calls) and calls.next()[1] == 0
    with pytest.raises(CLKernelFault):
        queue.finish()


def test_commands_behind_a_fault_that_was_heard_complete(queue, overrun):
    events = []
    queue.put_task(overrun).put_marker(events)
    with pytest.raises(CLKernelFault):
        queue.finish()
    queue.put_task(overrun, events=events).put_marker(events)
    with pytest.raises(CLKernelFault):
        events[1].wait()
    assert [event.status_code for event in events] == [0, -5, 0]


def test_a_fault_reaches_another_queue_that_waits_behind_it(context, queue, data, overrun):
    other, events = context.create_command_queue(), []
    queue.put_task(overrun).put_read_buffer(data, False, events=events)
    other.put_fill_buffer(data, 1, wait_for=events)
    with raises("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", "overrun"):
        other.finish()
    other.finish()


@pytest.mark.parametrize("ending", ["", "del queue, kernel, context"])
def test_a_script_that_never_blocks_is_told_at_exit(run_script, ending):
    output = run_script(f"""
        import sys
        from jocl._engine import lifecycle
        lifecycle._CODE_GRACE = lifecycle._FAULT_GRACE = {TIMEOUT}
        sys.stderr = sys.stdout
        kernel = context.create_program({SOURCE!r}).build().create_kernel("overrun")
        queue = context.create_command_queue()
        queue.put_task(kernel, args=[context.create_buffer(4, dtype=np.int32)])
        {ending}
    """)
    assert output.count("kernel 'overrun'") == 1


def test_exit_waits_for_the_code_of_a_launched_kernel(run_script):
    output = run_script(f"""
        import uuid
        from jocl._engine import lifecycle, session
        lifecycle._CODE_GRACE = {TIMEOUT}
        source = "".join(
            "kernel void k%d(global int *v) {{ v[9] = %d; }}" % (n, uuid.uuid4().time_mid)
            for n in range(30)
        )
        queue, data = context.create_command_queue(), context.create_buffer(4, dtype=np.int32)
        events, kernel = [], context.create_program(source).build().create_kernel("k29")
        queue.put_task(kernel, args=[data], events=events)
        session.Session.show_unheard = lambda *_: print(events[0].status.name)
    """)
    assert output.strip() in ("SUBMITTED", "RUNNING", "ERROR")


def test_warnings_do_not_pile_up_while_events_are_only_polled(context, queue, data):
    peek = context.create_program(SOURCE).build().create_kernel("peek")
    for _ in range(2000):
        events = []
        queue.put_task(peek, args=(data, 0), events=events)
        while not events[0].is_complete:
            pass
    assert sum(type(each) is CLWarning for each in gc.get_objects()) < 500
    with pytest.warns(CLWarning):
        queue.finish_async().result(TIMEOUT)


def test_a_fault_whose_handler_exit_cuts_off_is_logged(run_script):
    output = run_script(f"""
        import concurrent.futures, sys, time
        sys.stderr = sys.stdout

        class Closed(concurrent.futures.Executor):
            def submit(self, job):
                pass

        context.add_error_handler(print, dispatcher=Closed())
        kernel = context.create_program({SOURCE!r}).build().create_kernel("overrun")
        queue, events = context.create_command_queue(), []
        queue.put_task(kernel, args=[context.create_buffer(4, dtype=np.int32)], events=events)
        events[0].register_callback(lambda *_: sys.stdout.write(""))
        while events[0].exception is None:
            time.sleep(0.01)
    """)
    assert output.count("kernel 'overrun'") == 1
