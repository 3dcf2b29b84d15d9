"""Dispatchers and futures when their loops are busy, closed or replaced."""

import asyncio
import concurrent.futures

import pytest
from api_support import BROKEN, TIMEOUT, VALUE, hold_builds

from jocl import AsyncioDispatcher, CLBuildException


def test_asyncio_wait_takes_builds(context, monkeypatch):
    gate = hold_builds(monkeypatch, context)

    async def main():
        builds = [context.create_program(source).build_async() for source in (VALUE, BROKEN)]
        assert len((await asyncio.wait(builds, timeout=0.01))[1]) == 2
        asyncio.get_running_loop().call_soon(gate.set)
        return (await asyncio.wait(builds))[0]

    # In debug mode the loop raises if another thread calls it.
    outcomes = [each.exception() for each in asyncio.run(main(), debug=True)]
    assert sorted(isinstance(each, CLBuildException) for each in outcomes) == [False, True]


def test_jobs_that_a_loop_never_runs_end_for_those_who_wait():
    loop = asyncio.new_event_loop()
    dispatcher = AsyncioDispatcher(loop)
    before = dispatcher.submit(print)
    loop.close()
    futures = {before, dispatcher.submit(print)}
    assert concurrent.futures.wait(futures, TIMEOUT).done == futures
    assert all(future.cancelled() for future in futures)


def test_a_job_that_raises_is_logged_unless_its_future_is_asked(caplog):
    async def main():
        dispatcher = AsyncioDispatcher()
        dispatcher.submit(int, "dropped")
        asked = dispatcher.submit(int, "asked")
        await asyncio.sleep(0)
        assert isinstance(asked.exception(), ValueError)

    asyncio.run(main())
    logged = [record for record in caplog.records if "dispatcher" in record.getMessage()]
    assert [str(record.exc_info[1])[-9:] for record in logged] == ["'dropped'"]


@pytest.mark.built_in_only
def test_a_dispatcher_that_fails_a_callback_is_logged(context, caplog):
    class Failing(concurrent.futures.Executor):
        def submit(self, job):
            future = concurrent.futures.Future()
            future.set_exception(TypeError("cannot pickle it"))
            return future

    context.create_user_event().set_complete().register_callback(print, dispatcher=Failing())
    assert "cannot pickle it" in caplog.text


@pytest.mark.built_in_only
@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_delivers_in_a_second_application(run_script, binding, need_qt):
    need_qt(binding)
    output = run_script(f"""
        from {binding}.QtWidgets import QApplication
        first = None
        for turn in range(2):
            app = QApplication([])
            first = first or QtDispatcher()
            first.submit(print, "old")
            QtDispatcher().submit(print, "new")
            QtDispatcher().submit(QApplication.quit)
            app.exec()
            first.submit(int)  # never runs in this application
            getattr(app, "shutdown", int)()
            del app
    """)
    assert output.split() == ["old", "new"] * 2


@pytest.mark.built_in_only
@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_applications_end_while_other_threads_submit_jobs(run_script, binding, need_qt):
    need_qt(binding)
    output = run_script(f"""
        import concurrent.futures, threading, time
        from {binding}.QtWidgets import QApplication
        dispatcher, app = QtDispatcher(), None

        def keep_submitting():
            while True:  # in bursts, so that the loop keeps up on a loaded machine too
                jobs = [time.sleep(0.00001) or dispatcher.submit(int) for _ in range(300)]
                concurrent.futures.wait(jobs)

        def quit_from_a_thread():
            threading.Thread(target=dispatcher.submit, args=(QApplication.quit,)).start()

        for _ in range(3):
            threading.Thread(target=keep_submitting, daemon=True).start()
        for turn in range(20):
            getattr(app, "shutdown", int)()
            del app
            app = QApplication([])
            for again in range(turn % 3):
                dispatcher.submit(quit_from_a_thread)
                print(app.exec())
            job = dispatcher.submit(int)
            while not job.done():
                app.processEvents()
    """)
    assert output.split() == ["0"] * 19


@pytest.mark.built_in_only
@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_runs_jobs_while_a_job_shows_a_modal_dialog(run_script, binding, need_qt):
    need_qt(binding)
    output = run_script(f"""
        import threading
        from {binding}.QtWidgets import QApplication, QDialog
        app = QApplication([])
        app.setQuitOnLastWindowClosed(False)
        dispatcher, dialog = QtDispatcher(), QDialog()

        def ask():
            print(dialog.exec())
            app.quit()

        def answer():
            threading.Thread(target=dispatcher.submit, args=(dialog.accept,)).start()

        for again in range(2):
            dispatcher.submit(ask)
            dispatcher.submit(answer)
            app.exec()
    """)
    assert output.split() == ["1", "1"]


@pytest.mark.built_in_only
def test_tk_draws_and_keeps_time_while_jobs_keep_coming(run_script, display):
    run_script(
        """
        import time, tkinter
        root = tkinter.Tk()
        dispatcher = TkDispatcher(root)

        def frame():
            dispatcher.submit(frame)
            time.sleep(0.02)

        dispatcher.submit(frame)
        root.after(100, root.after_idle, root.destroy)
        root.mainloop()
    """,
        timeout=TIMEOUT,
    )


@pytest.mark.built_in_only
def test_tk_stops_with_a_window_that_binds_its_own_end(run_script, display):
    output = run_script("""
        import tkinter
        root = tkinter.Tk()
        dispatcher = TkDispatcher(root)
        root.bind("<Destroy>", lambda event: print(event.widget is root))
        tkinter.Label(root).destroy()
        dispatcher.submit(root.destroy)
        root.mainloop()
        print(dispatcher.submit(print).cancelled())
    """)
    assert output.split() == ["False", "True", "True"]
