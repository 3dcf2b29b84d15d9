"""Programs of many kernels: what is compiled when, and launches that wait for their code."""

import gc
import os
import threading
import time
import weakref
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from device_support import Device, run_script

import jocl
from jocl.backend.cpu import cache, compilers, host, kernel_code
from jocl.backend.cpu.process import Process
from jocl.backend.cpu.process_main import Reply
from jocl.backend.cpu.runtime.tuning import Lineup

pytestmark = pytest.mark.usefixtures("folder")
Status = jocl.CLEvent.ExecutionStatus


def library(count=6, edited=0):
    """Kernel kN is on line 2 + N, and adds N."""
    kernels = (
        f"kernel void k{n}(global int *v) {{ add(v, {n or edited}); }}\n" for n in range(count)
    )
    # What an earlier test left to be compiled must not reach this one's cache as the same code.
    most = 1000 + zlib.crc32(os.environ["PYTEST_CURRENT_TEST"].encode()) // 4
    add = f"void add(global int *v, int n) {{ v[get_global_id(0)] += min(n, {most}); }}\n"
    return add + "".join(kernels)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "off")
    made = Device()
    with made.context:
        yield made


@pytest.fixture
def gate(monkeypatch):
    """No machine code is made until this is set. Its `reply`, if any, replaces the real one."""
    gate, ask = threading.Event(), Process.ask
    gate.reply, gate.asked = None, []

    def held_up(self, request):
        if request.function.endswith(":generate"):
            gate.asked.append(request.arguments[0].signature.name)
            assert gate.wait(60)
            return gate.reply or ask(self, request)
        return ask(self, request)

    monkeypatch.setattr(Process, "ask", held_up)
    yield gate
    gate.set()


def launch(device, program, name, buffer):
    events = jocl.CLEventList()
    device.queue.put_nd_range_kernel(program.create_kernel(name), 4, args=[buffer], events=events)
    return events[0]


def test_a_launch_waits_in_its_queue_with_all_that_follows(device, gate):
    program, buffer = device.build(library()), device.ints(4)
    assert program.create_kernel("k5").get_work_group_size() == 1024
    event = launch(device, program, "k5", buffer)
    device.queue.put_read_buffer(buffer, blocking=False)
    launch(device, program, "k1", buffer)
    assert event.status is Status.QUEUED
    other = device.context.create_command_queue()
    other.put_write_buffer(device.ints(4), blocking=True)
    gate.set()
    device.queue.finish()
    assert buffer.array.tolist() == [5] * 4
    assert device.read(buffer).tolist() == [6] * 4


def test_a_waiting_launch_can_be_cancelled(device, gate):
    program, buffer = device.build(library()), device.ints(4)
    event = launch(device, program, "k5", buffer)
    device.queue.cancel()
    device.queue.finish()
    assert isinstance(event.exception, jocl.CLCancelledException)
    gate.set()
    device.run(program, "k2", 4, buffer)
    assert device.read(buffer).tolist() == [2] * 4


def test_a_waiting_launch_fails_with_the_compilers_message_and_the_next_tries_again(device, gate):
    program, buffer = device.build(library()), device.ints(4)
    launch(device, program, "k5", buffer)
    gate.reply = Reply(None, "the compiler process was killed")
    gate.set()
    with pytest.raises(jocl.CLException, match="'k5' cannot run: the compiler process was killed"):
        device.queue.finish()
    gate.reply = None
    device.run(program, "k5", 4, buffer)
    assert device.read(buffer).tolist() == [5] * 4


def test_releasing_a_program_stops_its_work(device, gate):
    program = device.build(library(100))
    while not gate.asked:
        time.sleep(0.001)
    entries = compilers._the_dispatcher()._waiting[compilers.Rank.SPARE_TIME]
    waiting = [entry[-1] for entry in list(entries)]
    assert len(waiting) > 30
    gc.disable()
    try:
        program.release()
        while any(map(weakref.ref.__call__, waiting)):
            time.sleep(0.001)
    finally:
        gc.enable()
    assert len(gate.asked) < 10


def test_jobs_for_spare_time_are_made_in_batches_until_every_kernel_has_code(
    device, gate, monkeypatch
):
    made, create = [], kernel_code.KernelJobs.__init__
    monkeypatch.setattr(kernel_code, "_BATCH", 3)
    monkeypatch.setattr(
        kernel_code.KernelJobs, "__init__", lambda *all: create(*all) or made.append(all[0])
    )
    # At idle priority, a loaded machine might never get to them.
    monkeypatch.setattr(kernel_code, "Rank", SimpleNamespace(SPARE_TIME=compilers.Rank.EXPECTED))
    program = device.build(library(8))
    assert len(made) == 3
    gate.set()
    for index in range(8):
        while len(made) <= index:
            time.sleep(0.001)
        done = threading.Event()
        made[index].soonest().when_done(done.set)
        assert done.wait(60)
    assert set(gate.asked) >= set(program.create_kernels())


@pytest.mark.filterwarnings("ignore:.*out-of-bounds read")
def test_an_edit_compiles_one_kernel_and_faults_name_todays_lines(device, jobs):
    assert device.build(library()).binaries
    jobs.clear()
    program = device.build("// a new line\n\n" + library(edited=7))
    assert program.binaries
    assert [job for job in jobs if job != "draft"] == ["build", "generate"]
    buffer = device.ints(4)
    device.run(program, "k0", 4, buffer)
    assert device.read(buffer).tolist() == [7] * 4
    with pytest.raises(jocl.CLKernelFault) as caught:
        device.run(program, "k3", 5, buffer)
    assert caught.value.line == 3


def test_every_rehearsal_compiles():
    from jocl.backend.compiler import entry_points

    steps = next(step for step in range(20) if not entry_points.rehearse(step, ""))
    assert steps == len(entry_points._REHEARSALS) - 1


def test_an_edit_loses_no_tuning(device, jobs, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "now")
    buffer = device.ints(64)
    for source in (library(2), "\n" + library(2, edited=9)):
        device.run(device.build(source), "k1", 64, buffer)
    assert jobs.count("specialise") == 1
    assert set(device.read(buffer)) == {2}


def test_a_draft_gives_way_to_better_code_during_its_launch(device, monkeypatch):
    """The launch cannot end before the swap, which sets its flag."""
    waits = "kernel void waits(volatile global int *flag, global int *v) "
    waits += "{ while (!*flag); v[get_global_id(0)] = get_global_id(0); }"
    flag, entries, swap = np.zeros(1, np.int32), [], Lineup.swap

    def spy(self, old, new):
        entries.append(self.routine.entries[0])
        swap(self, old, new)
        entries.append(self.routine.entries[0])
        entries.append(Lineup(self.versions).routine.entries[0])  # as when a race ends
        flag[0] = 1

    monkeypatch.setattr(Lineup, "swap", spy)
    shared = device.context.create_buffer(flag, jocl.CLMemory.Mem.USE_BUFFER)
    buffer = device.ints(1 << 16)
    device.run(device.build(library() + waits), "waits", 1 << 16, shared, buffer)
    np.testing.assert_array_equal(device.read(buffer), np.arange(1 << 16))
    assert entries[0] != entries[1] == entries[2]


@pytest.mark.skipif(host.core_count() < 2, reason="needs a second core")
def test_the_next_kernel_is_compiled_while_one_is_waited_for(device, gate):
    """Even though better code for a draft is waiting too."""
    program, buffer = device.build(library(200)), device.ints(4)
    gate.set()
    launch(device, program, "k198", buffer).wait()
    gate.clear()
    launch(device, program, "k199", buffer)
    deadline = time.monotonic() + 60
    while sum(bool(each.job) for each in compilers._the_dispatcher().compilers) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.001)
    gate.set()
    assert device.read(buffer).tolist() == [397] * 4


def test_a_binary_holds_every_kernel(device, jobs):
    data = device.build(library()).binaries[device.device]
    cache.clear()
    jobs.clear()
    program, buffer = device.context.create_program({device.device: data}).build(), device.ints(4)
    for name in program.kernel_names:
        device.run(program, name, 4, buffer)
    assert (jobs, device.read(buffer).tolist()) == ([], [15] * 4)


def test_a_draft_that_is_overtaken_is_not_compiled(device, monkeypatch):
    drafts, start = [], compilers.start

    def withhold(jobs, rank, delay=0.0):
        if rank is compilers.Rank.SPARE_TIME:
            drafts.extend(jobs)
        else:
            start(jobs, rank, delay)

    monkeypatch.setattr(compilers, "start", withhold)
    program, ended = device.build(library()), threading.Semaphore(0)
    for draft in drafts:
        draft.when_done(ended.release)
    assert program.binaries
    assert [ended.acquire(timeout=60) for _ in drafts] == [True] * 6


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("kernel void bad(global int *v) { int a[1 << 25]; a[*v] = 1; *v = a[v[1]]; }", "private"),
        (
            "kernel void bad(global float4 *v, read_only image2d_t a, read_only image2d_t b) {"
            "*v = read_imagef(v->x > 0 ? a : b, (int2)0); }",
            "cannot be chosen",
        ),
        (
            "".join(f"void f{n}(global int *v); " for n in range(300))
            + "".join(f"void f{n}(global int *v) {{ f{n + 1}(v); }} " for n in range(299))
            + "void f299(global int *v) { barrier(0); } kernel void bad(global int *v) { f0(v); }",
            "levels deep",
        ),
    ],
    ids=["private memory", "image", "depth"],
)
def test_a_limit_fails_the_build_even_if_the_kernel_is_never_launched(device, kernel, words):
    with pytest.raises(jocl.CLBuildException, match=words) as caught:
        device.build(library() + kernel)
    assert caught.value.diagnostics[0].line == 8


def test_an_image_kernel_first_gets_code_for_its_formats(device, gate):
    program = device.build("""kernel void k(read_only image2d_t image, global float4 *v) {
        *v = read_imagef(image, (int2)0);
    }""")
    gate.set()
    out, format = device.context.create_buffer(4, dtype=np.float32), jocl.CLImageFormat
    for pixel, kind in [(np.uint8(255), "UNORM_INT8"), (np.float32(1), "FLOAT")]:
        layout = format(format.ChannelOrder.RGBA, format.ChannelType[kind])
        image = device.context.create_image_2d(np.full((1, 1, 4), pixel), layout)
        device.run(program, "k", 1, image, out)
        assert device.read(out).tolist() == [1] * 4


def test_no_context_or_queue_waits_for_the_thread_pool(tmp_path):
    script = """
        from jocl.backend.cpu.process import Process
        gate, ask = threading.Event(), Process.ask
        Process.ask = lambda *arguments: gate.wait() and ask(*arguments)
        device = Device()
        buffer = device.ints(4)
        device.queue.put_fill_buffer(buffer, np.int32(1))
        device.queue.cancel()
        device.queue.finish()
        device.queue.put_fill_buffer(buffer, np.int32(2))
        gate.set()
        print(device.read(buffer))
    """
    assert run_script(script, JOCL_CACHE_DIR=str(tmp_path)) == "[2 2 2 2]\n"


def test_small_copies_do_not_wait_for_the_thread_pool(tmp_path):
    script = """
        from jocl.backend.cpu.process import Process
        Process.ask = lambda *arguments: threading.Event().wait()
        device = Device()
        buffer = device.ints(4)
        device.queue.put_write_buffer(buffer, source=np.arange(4, dtype=np.int32))
        print(device.read(buffer))
    """
    assert run_script(script, JOCL_CACHE_DIR=str(tmp_path)) == "[0 1 2 3]\n"


def test_builds_go_to_the_process_that_remembers_the_last_one(tmp_path):
    script = """
        from jocl.backend.cpu import compilers
        from jocl.backend.cpu.process import Process
        builders, ask = set(), Process.ask

        def spy(self, request):
            if request.function.endswith(":build"):
                builders.add(self)
            return ask(self, request)

        Process.ask = spy
        device = Device()
        for number in range(3):
            device.build(ENDLESS, f"-DN={number}")
            while any(c.next_rehearsal is not None for c in compilers._the_dispatcher().compilers):
                time.sleep(0.001)
        print(len(builders))
    """
    assert run_script(script, JOCL_CACHE_DIR=str(tmp_path)) == "1\n"


def test_a_build_waits_a_moment_for_the_process_that_remembers_the_last(tmp_path):
    script = f"""
        import threading
        from jocl.backend.cpu import compilers
        from jocl.backend.cpu.process import Process
        builders, ask, dispatcher = [], Process.ask, compilers._the_dispatcher()
        is_held, has_waited = threading.Event(), threading.Event()
        is_worth_waiting = dispatcher._is_worth_waiting

        def spy(self, request):
            if request.function.endswith(":build"):
                builders.append(self)
            elif request.function.endswith(":generate") and self in builders:
                is_held.set()
                has_waited.wait(30)
            return ask(self, request)

        def watch(build):
            if waits := is_worth_waiting(build):
                has_waited.set()
            return waits

        Process.ask, dispatcher._is_worth_waiting = spy, watch
        compilers._MOST_LOYAL_SECONDS = 60
        device = Device()
        while any(c.next_rehearsal is not None for c in dispatcher.compilers):
            time.sleep(0.001)
        program = device.build({library()!r})
        dispatcher.compilers[0].longest_build = 120
        kernels = [program.create_kernel(f"k{{n}}") for n in range(4)]
        assert is_held.wait(60)
        device.build({library(edited=7)!r})
        print(has_waited.is_set(), len(set(builders)))
    """
    assert run_script(script, JOCL_CACHE_DIR=str(tmp_path)) == "True 1\n"
