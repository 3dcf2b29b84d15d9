"""Which thread runs callbacks, in what order, and what they may do."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from api_support import BROKEN, TIMEOUT, VALUE, Calls, hold_builds, raises, result_of

from jocl import (
    AsyncioDispatcher,
    BuildProgramCallback,
    CLContext,
    CLKernelFault,
    CLProgram,
    CLWarning,
    CreateContextCallback,
)
from jocl.resource import use


def test_subclasses_hear_of_builds_and_errors_on_one_thread(device):
    calls = Calls()

    class Both(BuildProgramCallback, CreateContextCallback):
        def build_program_callback(self, program):
            calls(program.get_build_status(), program.get_build_log())

        def create_context_callback(self, errinfo, private_info, cb):
            calls(errinfo, private_info, cb)

    with CLContext.create(device, callback=Both()) as context:
        context.create_program(BROKEN).build(callback=Both())
        errinfo, private_info, cb = calls.next()
        assert "missing" in errinfo
        assert cb == len(private_info)
        status, log = calls.next()
        assert (status, "missing" in log) == (CLProgram.Status.BUILD_ERROR, True)
        with raises("INVALID_BUFFER_SIZE"):
            context.create_buffer(0, dtype=np.uint8)
        with raises("INVALID_VALUE", "instance of BuildProgramCallback"):
            context.create_program(VALUE).build(callback=Both)
    assert ["INVALID_BUFFER_SIZE" in call[0] for call in calls.rest()] == [True, False]
    assert [thread.name for thread in calls.threads] == ["jocl-callbacks"]


def test_an_error_in_creation_is_heard():
    calls = Calls()
    with raises("INVALID_DEVICE"):
        CLContext.create("gpu", callback=calls)
    assert "CL_INVALID_DEVICE" in calls.next()[0]


def test_handlers_come_and_go_and_one_that_fails_is_logged(context, caplog):
    first, second = Calls(), Calls()
    for handler in first, lambda *_: context.create_program(None), second:
        context.add_error_handler(handler)
    context.remove_error_handler(first)
    with raises("INVALID_VALUE"):
        context.create_program([])
    context.release()
    assert (len(first.rest()), len(second.rest())) == (0, 1)
    assert [record.name for record in caplog.records if "<lambda>" in record.getMessage()] == [
        "jocl"
    ]


def test_a_callback_may_build_launch_wait_and_release(context, queue):
    calls = Calls()

    def callback(program):
        value = result_of(queue, program.build("-DV=2").create_kernel("value"))
        context.release()
        calls(value)

    context.create_program(VALUE).build(callback=callback)
    assert calls.next() == (2,)
    assert queue.is_released


def test_release_waits_for_builds_that_callbacks_start(context):
    calls = Calls()
    context.create_program(VALUE).build(callback=lambda p: p.build("-DV=2", callback=calls))
    context.release()
    assert len(calls.rest()) == 1


def test_a_closing_window_neither_waits_nor_loses_the_callback(context, monkeypatch):
    gate, calls = hold_builds(monkeypatch, context), Calls()
    program = context.create_program(VALUE).build(callback=lambda p: calls(p.build_cancelled))
    context.release(cancel=True, wait=False)
    assert (context.is_released, program.is_released, calls.next()) == (True, True, (True,))
    gate.set()


def test_release_without_waiting_lets_work_finish(context, monkeypatch):
    gate, calls = hold_builds(monkeypatch, context), Calls()
    context.create_program(VALUE).build(callback=lambda p: calls(p.kernel_names))
    context.release(wait=False)
    assert context.is_released
    gate.set()
    assert calls.next() == (["value"],)


def test_executors_and_asyncio_take_callbacks(device):
    async def main():
        calls, arrived = Calls(), asyncio.Event()
        with (
            ThreadPoolExecutor(1, "mine") as executor,
            CLContext.create(device, dispatcher=executor) as context,
        ):
            context.create_program(VALUE).build(callback=calls)
            calls.next()
            context.create_program(VALUE).build(
                callback=lambda _: (calls(), arrived.set()), dispatcher=AsyncioDispatcher()
            )
            await asyncio.wait_for(arrived.wait(), TIMEOUT)
        return {thread.name for thread in calls.threads}, AsyncioDispatcher()

    names, closed = asyncio.run(main())
    assert names == {"mine_0", threading.current_thread().name}
    assert closed.submit(print).cancelled()


@pytest.mark.built_in_only
def test_a_fault_is_heard_unasked_and_raised_once(context, queue):
    calls = Calls()
    context.add_error_handler(calls)
    source = """kernel void put(global int *v) { v[9] = 1; }
                kernel void get(global int *v) { v[0] = v[9]; }"""
    kernels = context.create_program(source).build("-jocl-lenient-reads").create_kernels()
    small, events = context.create_buffer(4, dtype=np.int32), []
    queue.put_task(kernels["put"], args=(small,))
    assert "put" in calls.next()[0]
    with pytest.raises(CLKernelFault):
        queue.put_read_buffer(small)
    queue.finish().put_task(kernels["put"], args=(small,), events=events)
    queue.put_fill_buffer(small, 5, wait_for=events, events=events)
    assert isinstance(queue.finish_async().exception(TIMEOUT), CLKernelFault)
    assert [type(events[0].exception), events[1].status_code] == [CLKernelFault, -14]
    with pytest.warns(CLWarning) as caught:
        queue.put_task(kernels["get"], args=(small,)).put_read_buffer(small)
    assert (caught[0].filename, small.array.tolist()) == (__file__, [0, 0, 0, 0])


@pytest.mark.built_in_only
@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_runs_callbacks_until_the_owner_goes(run_script, binding, need_qt):
    need_qt(binding)
    output = run_script(f"""
        import threading
        from {binding}.QtCore import QEvent
        from {binding}.QtWidgets import QApplication, QWidget
        app, kept, closed = QApplication([]), QWidget(), QWidget()
        def tell(name):
            return lambda _: print(name, threading.current_thread().name)
        for name, owner in ("kept", kept), ("closed", closed), ("none", None):
            program = context.create_program({VALUE!r})
            program.build_async(callback=tell(name), dispatcher=QtDispatcher(owner)).result()
        closed.deleteLater()
        app.sendPostedEvents(None, QEvent.Type.DeferredDelete.value)
        context.create_program("").build(callback=lambda _: app.quit(), dispatcher=QtDispatcher())
        app.exec()
    """)
    assert output.splitlines() == ["kept MainThread", "none MainThread"]


@pytest.mark.built_in_only
def test_tk_runs_callbacks_until_the_window_goes(run_script, display):
    output = run_script(f"""
        import threading, tkinter
        root = tkinter.Tk()
        closed = tkinter.Toplevel(root)
        def tell(name):
            return lambda _: print(name, threading.current_thread().name)
        for name, owner in ("root", root), ("closed", closed):
            program = context.create_program({VALUE!r})
            program.build_async(callback=tell(name), dispatcher=TkDispatcher(owner)).result()
        closed.destroy()
        dispatcher = TkDispatcher(root)
        program.build(callback=lambda _: root.destroy(), dispatcher=dispatcher)
        root.mainloop()
        program.build(callback=tell("late"), dispatcher=dispatcher)
        context.release()
    """)
    assert output.splitlines() == ["root MainThread"]


def test_only_its_callback_may_ask_a_released_program(context, monkeypatch):
    gate, statuses = hold_builds(monkeypatch, context), Calls()

    def report(program):
        assert gate.wait(TIMEOUT)
        statuses(program.build_cancelled)

    program = context.create_program(VALUE).build(callback=report)
    program.release()
    with raises("INVALID_PROGRAM"):
        program.get_build_status()
    gate.set()
    assert statuses.next() == (True,)


def test_a_coroutine_is_refused_as_a_callback(context):
    async def never_awaited(program):
        pass

    with raises("INVALID_VALUE", "async def"):
        context.create_program(VALUE).build(callback=never_awaited)


def test_what_a_driver_reports_reaches_the_handlers_on_the_dispatcher(device, monkeypatch):
    listeners, calls = [], Calls()
    with CLContext.create(device) as first:
        monkeypatch.setattr(type(use(first)), "listen", lambda _, given: listeners.append(given))
    with (
        ThreadPoolExecutor(1, "mine") as mine,
        CLContext.create(device, callback=calls, dispatcher=mine),
    ):
        listeners[0]("too hot", b"a\0b")
        assert calls.next() == ("too hot", b"a\0b", 3)
    assert [thread.name for thread in calls.threads] == ["mine_0"]
