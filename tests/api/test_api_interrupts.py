"""Ctrl-C, fork and release at awkward moments leave nothing stuck."""

import os
import sys
import threading

import pytest
from api_support import KERNELS, TIMEOUT, VALUE, Calls

from jocl import CLCancelledException
from jocl.callbacks.locks import Monitor

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


@posix_only
def test_ctrl_c_at_random_moments_in_each_public_call(run_script):
    output = run_script(
        f"""
        import faulthandler, random, signal, sys, threading
        from queue import SimpleQueue
        faulthandler.dump_traceback_later(280, exit=True)
        sys.unraisablehook = lambda _: None  # a finaliser may be what is interrupted
        program = context.create_program({KERNELS!r}).build()
        add, spare = program.create_kernel("add"), context.create_program({VALUE!r})
        queue, other = context.create_command_queue(), context.create_command_queue()
        data, gates = context.create_buffer(8, dtype=np.int32), []
        context.add_error_handler(lambda *_: None)

        def launch():
            events = []
            queue.put_nd_range_kernel(add.set_args(data, 1), 8, events=events)
            return events[0]

        def gated():
            gates.append(context.create_user_event())
            queue.put_marker(wait_for=gates[-1]).put_fill_buffer(data, 1)
            gates[-1].register_callback(lambda *_: None).set_complete()

        def buffer():
            with context.create_buffer(8, dtype=np.int32) as made:
                made.register_destructor_callback(lambda _: None)
                queue.put_unmap_memory(made, queue.put_map_buffer(made))

        def own_queue():
            with context.create_command_queue() as made:
                made.put_fill_buffer(data, 0)

        def own_context():
            with CLContext.create(device) as made:
                made.create_user_event().register_callback(lambda *_: None)

        def meet():
            MultiQueueBarrier(queue, other).wait_for(queue).wait_for(other).wait()

        shown = SimpleQueue()
        frames = CLFrameLoop(other, lambda _, tag: tag, lambda frame: shown.put(frame.result))
        calls = [
            gated, buffer, own_queue, meet, queue.finish, queue.cancel,
            *[own_context] * (device.platform.backend == "llvmlite"),  # a driver's takes too long
            lambda: frames.request(None),
            lambda: spare.build(supersede=True),
            lambda: launch().register_callback(lambda *_: None),
            lambda: launch().wait(),
            lambda: other.put_read_buffer(data, wait_for=launch()),
            lambda: queue.put_write_buffer(data, source=np.zeros(16, np.int32)[::2]),
            lambda: queue.finish_async().result(),
            lambda: spare.build_async(callback=lambda _: None, supersede=True).cancel(),
            lambda: program.create_kernel("ids").clone().release(),
            lambda: add.set_arg(9, 0),
        ]

        def interrupt(*_):
            global is_due
            is_due = False
            raise KeyboardInterrupt

        def repeat_until_interrupted(call):
            global is_due
            is_due = True
            signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, 5e-4))
            while is_due:
                try:
                    call()
                except CLException:
                    pass

        signal.signal(signal.SIGALRM, interrupt)
        chance, interrupts = random.Random(11), 0
        for call in calls * 60:
            try:
                repeat_until_interrupted(call)
            except KeyboardInterrupt:
                interrupts += 1
            while gates:
                gates.pop().release()
            heard = threading.Event()
            launch().register_callback(lambda *_: heard.set())
            heard.wait()
            frames.request(heard)
            while shown.get() is not heard:
                pass
        kernel = spare.build_async("-DV=5", supersede=True).result().create_kernel("value")
        other.finish().put_task(kernel, args=[data]).put_read_buffer(data)
        context.release()
        print(data.array[0], interrupts > 500)
    """,
        timeout=300,
    )
    assert output.split() == ["5", "True"]


def test_a_wait_keeps_nested_holds_wherever_it_is_interrupted():
    monitor, interrupts = Monitor(), 0

    def interrupt_at(steps):
        def trace(*_):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            return trace

        return trace

    for count in range(40):
        with monitor, monitor:  # each exit raises if its hold was lost
            earlier = sys.gettrace()
            try:
                sys.settrace(interrupt_at(iter(range(count))))
                monitor.wait(0)
            except KeyboardInterrupt:
                interrupts += 1
            finally:
                sys.settrace(earlier)
    assert 5 < interrupts < 40


@posix_only
@pytest.mark.built_in_only
def test_a_child_forked_as_a_build_ends_can_release(run_script):
    run_script(f"""
        import concurrent.futures, os, signal, threading
        is_ending, has_forked = threading.Event(), threading.Event()

        class Slow(concurrent.futures.Executor):
            def submit(self, job):  # between a build's last state and the end of the wait for it
                is_ending.set()
                has_forked.wait()

        program = context.create_program({VALUE!r}).build(callback=print, dispatcher=Slow())
        is_ending.wait()
        if os.fork() == 0:
            signal.alarm(30)
            assert program.is_executable
            context.release()
            os._exit(0)
        has_forked.set()
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize("cancel", [False, True])
def test_release_ends_a_callback_that_waits_for_a_user_event(context, cancel):
    gate, calls = context.create_user_event(), Calls()

    def wait_for_gate(*_):
        calls()
        try:
            gate.wait()
        except CLCancelledException as error:
            calls(error)

    context.create_user_event().set_complete().register_callback(wait_for_gate)
    calls.next()
    context.release(cancel=cancel)
    assert "user event" in str(calls.next()[0])


def test_release_lets_a_callback_set_a_user_event_first(context, queue):
    gate, events = context.create_user_event(), []
    queue.put_marker(events, wait_for=gate)
    context.create_program(VALUE).build(callback=lambda _: gate.set_complete())
    context.release()
    assert events[0].exception is None


@pytest.mark.built_in_only
def test_slow_done_callbacks_hold_up_nothing_else(context, queue):
    go_on, gate, main = threading.Event(), context.create_user_event(), threading.current_thread()

    def slow(_):
        assert threading.current_thread() is main or go_on.wait(TIMEOUT)

    try:
        queue.put_marker(wait_for=gate).finish_async().add_done_callback(slow)
        for _ in range(20):
            context.create_program(VALUE).build_async().add_done_callback(slow)
        later = queue.finish_async()
        gate.set_complete()
        assert later.result(TIMEOUT / 2) is queue
        assert context.create_program(VALUE).build_async().result(TIMEOUT / 2).is_executable
    finally:
        go_on.set()
