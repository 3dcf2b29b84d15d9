"""Release, collection, threads, signals, fork and exit."""

import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from api_support import KERNELS, TIMEOUT, VALUE, Calls, raises, read, result_of

from jocl import CLContext

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def test_use_after_release_raises(context, queue):
    program = context.create_program(KERNELS).build()
    kernel, data = program.create_kernel("add"), context.create_buffer(4, dtype=np.int32)
    queue.put_task(kernel.set_args(data, 1)).put_read_buffer(data)
    host = data.array
    for error, resource, use in [
        ("INVALID_MEM_OBJECT", data, lambda: queue.put_task(kernel)),
        ("INVALID_MEM_OBJECT", data, lambda: kernel.set_args(data)),
        ("INVALID_MEM_OBJECT", data, lambda: data.cl_size),
        ("INVALID_PROGRAM", program, program.get_build_log),
        ("INVALID_PROGRAM", program, program.build),
        ("INVALID_KERNEL", kernel, lambda: queue.put_task(kernel)),
        ("INVALID_COMMAND_QUEUE", queue, queue.finish),
        ("INVALID_CONTEXT", context, context.create_command_queue),
    ]:
        resource.release()
        assert resource.is_released
        with raises(error, "after its release"):
            use()
    gc.collect()
    assert host.tolist() == [1, 0, 0, 0]


def test_pending_work_keeps_what_it_needs_and_no_longer(context, queue):
    gate, calls = context.create_user_event(), Calls()
    out = context.create_buffer(1 << 16, dtype=np.int32)
    passing = context.create_buffer(1 << 16, dtype=np.int32).register_destructor_callback(calls)
    add = context.create_program(KERNELS).build().create_kernel("add").set_args(passing, 1)
    queue.put_write_buffer(passing, False, source=np.full(1 << 16, 6, np.int32), wait_for=gate)
    queue.put_nd_range_kernel(add, 1 << 16).put_copy_buffer(passing, out)
    passing.release()
    gc.collect()
    assert calls.rest() == []
    gate.set_complete()
    assert set(read(queue, out)) == {7}
    assert calls.next() == (passing,)


def test_the_error_of_a_transfer_does_not_keep_its_memory(context, queue):
    calls = Calls()
    data = context.create_buffer(4, dtype=np.int32).register_destructor_callback(calls)
    with raises("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST") as kept:
        queue.put_read_buffer(data, wait_for=context.create_user_event().set_status(-5))
    data.release()
    assert (calls.next(), kept.value.__traceback__ is None) == ((data,), False)


def test_a_listener_is_told_of_a_release_that_overtakes_its_registration(context):
    data, calls = context.create_buffer(4, dtype=np.int32), Calls()

    class Overtaken:
        @property
        def memory_deallocated(self):
            data.release()
            return calls

    data.register_destructor_callback(Overtaken())
    assert calls.next() == (data,)


def test_forgotten_objects_are_released(device):
    context, calls = CLContext.create(device), Calls()
    kernel = context.create_program(VALUE).build().create_kernel("value")
    kernel.set_args(context.create_buffer(1, dtype=np.int32).register_destructor_callback(calls))
    context.create_command_queue().put_task(kernel)
    del kernel
    assert calls.next()[0].is_released
    gone = threading.Event()
    weakref.finalize(context, gone.set)
    del context
    assert gone.wait(TIMEOUT)
    (thread,) = calls.threads
    thread.join(TIMEOUT)
    assert not thread.is_alive()


def test_eight_threads_share_a_context_a_queue_and_a_kernel(context, queue):
    shared = context.create_program(KERNELS).build().create_kernel("add")

    def work(number):
        with context.create_program(VALUE) as program, context.create_command_queue() as own:
            value = result_of(own, program.build(f"-DV={number % 3 + 1}").create_kernel("value"))
            with context.create_buffer(64, dtype=np.int32) as data:
                for _ in range(200):
                    queue.put_nd_range_kernel(shared, 64, args=(data, number))
                return value, set(read(queue, data))

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == [(n % 3 + 1, {200 * n}) for n in range(8)]


def test_ctrl_c_interrupts_an_endless_kernel_and_exit_follows(run_script):
    output = run_script(f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue, data = context.create_command_queue(), context.create_buffer(1, dtype=np.int32)
        spin = context.create_program({KERNELS!r}).build().create_kernel("spin").set_args(data)
        later = lambda: queue.finish_async().result()
        for wait in context.create_user_event().wait, later, queue.finish, context.release:
            try:
                queue.put_task(spin)
                threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
                wait()
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert output.split() == ["interrupted"] * 4


def test_exit_with_builds_commands_and_callbacks_in_flight(run_script):
    output = run_script(f"""
        import threading, time
        queue, events = context.create_command_queue(), CLEventList()
        stuck = lambda *_: threading.Event().wait()
        context.create_user_event().set_complete().register_callback(stuck)
        data = context.create_buffer(1 << 20, dtype=np.int32)
        for number in range(30):
            queue.put_read_buffer(data, False, events=events)
            events[-1].register_callback(print)
        queue.put_read_buffer(data, False, wait_for=context.create_user_event())
        for number in range(2):
            slow = "".join({VALUE!r}.replace("value", f"k{{number}}_{{n}}") for n in range(20))
            context.create_program(slow).build(callback=print)
        time.sleep(0.02)
        print("leaving")
    """)
    assert output == "leaving\n"


@posix_only
def test_a_forked_child_works_or_is_told_to_spawn(run_script, platform):
    output = run_script(f"""
        import os, sys
        queue, data = context.create_command_queue(), context.create_buffer(1, dtype=np.int32)
        program = context.create_program({VALUE!r}).build(callback=lambda _: None)
        queue.put_task(program.build(supersede=True).create_kernel("value"), args=(data,)).finish()
        def run():
            program.build_async("-DV=2", callback=lambda _: None).result()
            queue.put_task(program.create_kernel("value"), args=(data,)).put_read_buffer(data)
            return data.array[0]
        if os.fork() == 0:
            for attempt in run, lambda: CLContext.create(device) and 2:
                try:
                    print(attempt())
                except CLException as error:
                    print("spawn" in str(error))
            context.release()
            sys.exit()
        assert os.wait()[1] == 0
        print(run())
    """)
    assert output.split() == [*["2" if platform.backend == "llvmlite" else "True"] * 2, "2"]


def test_exit_ends_a_building_daemon_thread_quietly(run_script):
    run_script("""
        import itertools, threading
        has_built = threading.Event()
        def build():
            for number in itertools.count():
                context.create_program(f"kernel void k{number}(int n) {{}}").build()
                has_built.set()
        threading.Thread(target=build, daemon=True).start()
        has_built.wait()
    """)
