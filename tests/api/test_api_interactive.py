"""Frame loops, watched programs and priorities."""

import os
import threading

import numpy as np
import pytest
from api_support import KERNELS, TIMEOUT, VALUE, Calls, hold_builds, raises, result_of

from jocl import CLCancelledException, CLCommandQueue, CLException, CLFrameLoop, CLKernelFault
from jocl import watch as watching
from jocl.resource import use


def test_only_the_latest_request_is_drawn_and_after_on_frame(context, queue):
    data, gate = context.create_buffer(1, dtype=np.int32), context.create_user_event()
    steps = Calls()

    def draw(queue, value, *, wait_for=None):
        queue.put_fill_buffer(data, value, wait_for=wait_for).put_read_buffer(data, False)
        steps("draw", value)
        return value

    def on_frame(frame):
        steps(frame.result, int(data.array[0]), frame.exception, frame.duration > 0)

    loop = CLFrameLoop(queue, draw, on_frame).request(1, wait_for=gate)
    assert steps.next() == ("draw", 1)
    for value in range(2, 50):
        loop.request(value)
    assert not loop.is_idle
    gate.set_complete()
    assert [steps.next() for _ in range(3)] == [
        (1, 1, None, True),
        ("draw", 49),
        (49, 49, None, True),
    ]
    context.release()
    assert ({thread.name for thread in steps.threads}, steps.rest()) == ({"jocl-callbacks"}, [])


@pytest.mark.built_in_only
def test_failed_frames_do_not_stop_the_loop(context, queue, caplog):
    kernels = context.create_program(KERNELS).build().create_kernels()
    data, frames, started = context.create_buffer(1, dtype=np.int32), Calls(), Calls()

    def on_frame(frame):
        frames(frame.exception)
        raise OSError("the window is gone")

    loop = CLFrameLoop(queue, lambda queue, work: work(), on_frame)
    for work, expected in [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: queue.put_nd_range_kernel(kernels["ids"], 64, args=(data,)), CLKernelFault),
        (
            lambda: queue.put_marker(wait_for=context.create_user_event().set_status(-5)),
            CLException,
        ),
        (lambda: queue.put_fill_buffer(data, 0), type(None)),
    ]:
        loop.request(work)
        assert isinstance(frames.next()[0], expected)
    loop.request(lambda: queue.put_task(kernels["spin"], args=(data,)))
    context.create_user_event().set_complete().register_callback(started)
    started.next()
    while not (rest := frames.rest()):
        queue.cancel()
    assert isinstance(rest[0][0], CLCancelledException)
    assert "the window is gone" in caplog.text


def test_a_loop_falls_silent_when_released_in_mid_frame(context, queue):
    gate, calls = context.create_user_event(), Calls()
    loop = CLFrameLoop(queue, lambda queue: calls(queue.put_marker(wait_for=gate)), calls)
    loop.request()
    calls.next()
    loop.request().release()
    gate.set_complete()
    with raises("INVALID_OPERATION", "after its release"):
        loop.request()
    context.release()
    assert calls.rest() == []


def test_releasing_the_context_ends_an_animation(context, queue, caplog):
    frames = Calls()
    loop = CLFrameLoop(queue, lambda queue: None, lambda frame: frames(loop.request()))
    loop.request()
    frames.next(), frames.next()
    context.release()
    assert loop.is_released
    assert "CLFrameLoop" not in caplog.text


TOOLKITS = {
    "qt": """
        from PySide6.QtWidgets import QApplication
        app = QApplication([])
        dispatcher, run, stop = QtDispatcher(), app.exec, app.quit
    """,
    "tk": """
        import tkinter
        root = tkinter.Tk()
        dispatcher, run, stop = TkDispatcher(root), root.mainloop, root.destroy
    """,
    "asyncio": """
        import asyncio
        events = asyncio.new_event_loop()
        dispatcher, run, stop = AsyncioDispatcher(events), events.run_forever, events.stop
    """,
}


@pytest.mark.built_in_only
@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_a_window_edits_draws_and_closes_in_mid_frame(run_script, toolkit, request, need_qt):
    if toolkit == "tk":
        request.getfixturevalue("display")
    else:
        need_qt()
    output = run_script(f"""{TOOLKITS[toolkit]}
        import pathlib, threading
        path = pathlib.Path(__file__).with_name("k.cl")
        text = "kernel void k(volatile global int *v, int n) {{ *v = n * %d; while (*v < 0); }}"
        path.write_text(text % 1)
        data, threads = context.create_buffer(1, dtype=np.int32), set()

        def built(program):
            threads.add(threading.current_thread().name)
            for value in range(100):
                loop.request(program.create_kernel("k"), value)

        def draw(queue, kernel, value):
            threads.add(threading.current_thread().name)
            queue.put_task(kernel, args=(data, value)).put_read_buffer(data, False)
            if value < 0:
                dispatcher.submit(close)
            return kernel

        def show(frame):
            threads.add(threading.current_thread().name)
            print(data.array[0])
            if data.array[0] == 99:
                path.write_text(text % 2)
            else:
                loop.request(frame.result, -1)

        def close():
            context.release(cancel=True, wait=False)
            stop()

        loop = CLFrameLoop(context.create_command_queue(), draw, show, dispatcher=dispatcher)
        context.create_program(path).watch(callback=built, dispatcher=dispatcher)
        run()
        print(*threads)
    """)
    assert output.split() == ["99", "198", "MainThread"]


def test_a_watch_follows_sources_and_headers(context, queue, tmp_path, monkeypatch):
    folder, calls = tmp_path / "my kernels", Calls()
    (folder / "inc").mkdir(parents=True)
    main, outer, inner = folder / "main.cl", folder / "outer.h", folder / "inc" / "inner.h"
    main.write_text(f'#define NAME "outer.h"\n#include NAME\n{VALUE}')
    outer.write_text("#include <inner.h>\n")

    def built(program):
        calls(program.create_kernel("value") if program.is_executable else program.get_build_log())

    def value():
        return result_of(queue, calls.next()[0])

    monkeypatch.chdir(folder)
    watch = context.create_program([("shader", main)]).watch("-Iinc", callback=built)
    monkeypatch.chdir(tmp_path)
    assert "inner.h" in calls.next()[0]
    inner.write_text("#define V 2\n")
    (old,) = calls.next()
    (folder / "new").write_text("#define V 3\n")
    os.replace(folder / "new", inner)
    assert (value(), result_of(queue, old)) == (3, 2)
    main.write_text(VALUE, "utf-16")
    assert "UTF-16" in calls.next()[0]
    main.write_text(VALUE.replace("V 1", "V 4"), "utf-8-sig")
    assert value() == 4
    assert "V 4" in watch.program.source
    watch.program.release()
    assert watch.is_released


def test_a_watch_follows_a_header_that_was_given_as_a_path(context, queue, tmp_path):
    header, calls = tmp_path / "other name.txt", Calls()
    header.write_text("#define V 2\n")
    program = context.create_program(f'#include "v.h"\n{VALUE}')
    program.watch(headers={"v.h": header}, callback=lambda p: calls(p.create_kernel("value")))
    (old,) = calls.next()
    header.write_text("#define V 30\n")
    assert (result_of(queue, calls.next()[0]), result_of(queue, old)) == (30, 2)


@pytest.mark.built_in_only
@pytest.mark.parametrize(
    ("directive", "option"),
    [
        ('#include "real\\v.h"', ""),
        ('#include "link/../v.h"', ""),
        ("#include STRING(NAME)", "-DNAME=real/v.h"),
        ("#include STRING(NAME.h)", "-DNAME=v -Ireal"),
    ],
)
def test_a_watch_follows_a_header_however_it_is_named(
    context, queue, tmp_path, monkeypatch, directive, option
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real" / "inner").mkdir(parents=True)
    if "link" in directive:
        if os.name != "posix":
            pytest.skip("needs symbolic links")
        (tmp_path / "link").symlink_to(tmp_path / "real" / "inner")
    header, calls = tmp_path / "real" / "v.h", Calls()
    header.write_text("#define V 2\n")
    macros = "#define QUOTE(x) #x\n#define STRING(x) QUOTE(x)\n"
    program = context.create_program(f"{macros}{directive}\n{VALUE}")
    program.watch(option, callback=lambda p: calls(p.create_kernel("value")))
    assert result_of(queue, calls.next()[0]) == 2
    header.write_text("#define V 30\n")
    assert result_of(queue, calls.next()[0]) == 30


@pytest.mark.built_in_only
def test_a_watch_waits_for_the_text_of_an_emptied_file(context, tmp_path, monkeypatch):
    path, calls, looks = tmp_path / "k.cl", Calls(), Calls()
    path.write_text(VALUE)
    monkeypatch.setattr(watching, "_SAVE_SECONDS", TIMEOUT)
    context.create_program(path).watch(callback=lambda program: calls(program.source))
    calls.next()
    path.write_text("")
    stamps = watching._stamps
    monkeypatch.setattr(watching, "_stamps", lambda paths: looks() or stamps(paths))
    for _ in range(6):
        looks.next()
    assert calls.rest() == []
    path.write_text(KERNELS)
    assert calls.next() == (KERNELS,)


@pytest.mark.built_in_only
def test_a_superseded_or_released_watch_build_is_not_heard(context, queue, tmp_path, monkeypatch):
    gate, calls, begun = hold_builds(monkeypatch, context), Calls(), threading.Semaphore(0)
    backend = use(context)
    held = backend.build
    monkeypatch.setattr(backend, "build", lambda *given: begun.release() or held(*given))
    path = tmp_path / "k.cl"
    path.write_text(VALUE)
    watch = context.create_program(path).watch(callback=lambda p: calls(p.create_kernel("value")))
    assert begun.acquire(timeout=TIMEOUT)
    path.write_text(f"#define V 6\n{VALUE}")
    assert begun.acquire(timeout=TIMEOUT)
    gate.set()
    assert result_of(queue, calls.next()[0]) == 6
    gate.clear()
    path.write_text(VALUE)
    assert begun.acquire(timeout=TIMEOUT)
    watch.release()
    gate.set()
    context.release()
    assert calls.rest() == []


def test_queues_of_every_priority_work(context):
    kernel = context.create_program(VALUE).build().create_kernel("value")
    for priority in CLCommandQueue.Priority:
        queue = context.create_command_queue(priority=priority)
        assert (queue.priority, result_of(queue, kernel)) == (priority, 1)
    with raises("INVALID_VALUE", "Priority"):
        context.create_command_queue(priority="high")
