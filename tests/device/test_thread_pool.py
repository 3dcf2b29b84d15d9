"""The loader, pool and queue on their own, with kernels written in LLVM IR."""

import ctypes
import functools
import gc
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from jocl.backend import constants as cl
from jocl.backend.compiler import abi
from jocl.backend.compiler.codegen.efforts import Effort
from jocl.backend.compiler.codegen.llvm import Target, compile_module
from jocl.backend.compiler.products import KernelFacts
from jocl.backend.cpu import host
from jocl.backend.cpu.runtime import geometry, memory, pool
from jocl.backend.cpu.runtime.kernel import Kernel
from jocl.backend.cpu.runtime.loader import LoadedObject
from jocl.backend.cpu.runtime.native import records, translator
from jocl.backend.cpu.runtime.queue import Queue
from jocl.backend.cpu.runtime.tuning import Lineup, Version
from jocl.backend.cpu.system import LoadError
from jocl.backend.errors import CLCancelledException, CLOutOfResourcesException
from jocl.backend.interface import Place
from jocl.backend.options import Settings
from jocl.backend.signature import KernelSignature, Parameter

ENTRY = "(ptr %geometry, ptr %arguments, ptr %status, ptr %scratch, i64 %first, i64 %last)"


def counting(name, delay):
    """Adds 1 to the int of each group, after `delay` idle steps."""
    return f"""
    define void @{name}{ENTRY} {{
    start:
      %data = load ptr, ptr %arguments
      br label %group
    group:
      %g = phi i64 [%first, %start], [%g1, %count]
      br label %idle
    idle:
      %n = phi i64 [0, %group], [%n1, %idle]
      store volatile i64 %n, ptr %scratch
      %n1 = add i64 %n, 1
      %again = icmp slt i64 %n1, {delay}
      br i1 %again, label %idle, label %count
    count:
      %slot = getelementptr i32, ptr %data, i64 %g
      %old = load i32, ptr %slot
      %new = add i32 %old, 1
      store i32 %new, ptr %slot
      %g1 = add i64 %g, 1
      %more = icmp slt i64 %g1, %last
      br i1 %more, label %group, label %end
    end:
      ret void
    }}"""


ENDLESS = f"""
    define void @endless{ENTRY} {{
    start:
      %data = load ptr, ptr %arguments
      store volatile i32 1, ptr %data
      br label %poll
    poll:
      %stop = load volatile i64, ptr %status
      %go = icmp eq i64 %stop, 0
      br i1 %go, label %poll, label %end
    end:
      ret void
    }}"""

STACKS = f"""
    define void @stacks{ENTRY} {{
    start:
      %data = load ptr, ptr %arguments
      %cell = alloca i64
      %address = ptrtoint ptr %cell to i64
      %megabyte = lshr i64 %address, 20
      %short = trunc i64 %megabyte to i32
      call void @slow(ptr %geometry, ptr %arguments, ptr %status, ptr %scratch,
                      i64 %first, i64 %last)
      %slot = getelementptr i32, ptr %data, i64 %first
      store i32 %short, ptr %slot
      ret void
    }}"""
"""As `slow`, but the first group of each run notes where its thread's stack is."""


@functools.cache
def loaded():
    text = counting("fast", 1) + counting("slow", 400) + counting("slower", 900) + ENDLESS
    text += counting("slowest", 1_000_000) + STACKS
    return LoadedObject(compile_module(text, Target.host(), Effort.QUICK))


def version(symbol, scratch=128):
    code = abi.KernelCode(symbol, False, (1, 1, 1), scratch, 0, 0, 0, (), (), ())
    return Version(code, loaded())


def bind(symbol, groups, buffer, scratch=128, steps=None):
    signature = KernelSignature(symbol, (Parameter("data", "global", "int*"),))
    facts = KernelFacts("", 0, False, 1, 0, 0, steps, 1)
    jobs = SimpleNamespace(signature=signature, facts=facts, position=None, key=lambda *_: "0" * 40)
    jobs.settings = Settings()
    bound = Kernel(jobs, None).plan((groups,), (1,), None).bind((buffer,))
    bound.tuning.lineup = Lineup([version(symbol, scratch)])
    return bound


def ints(count):
    buffer = memory.create_buffer(4 * count, 0, None)
    return buffer, buffer.view().view(np.int32)


def await_start(values):
    pause = threading.Event()
    while not values[0]:
        pause.wait(0.001)


@pytest.fixture(autouse=True)
def _no_tuning(monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "off")


@pytest.mark.parametrize("groups", [1, 2, 3, 7, 64, 1001, 100_003])
@pytest.mark.parametrize("symbol", ["fast", "slow"])
@pytest.mark.parametrize("steps", [None, 2000])
def test_every_group_runs_once_in_every_launch(symbol, groups, steps):
    queue, (buffer, values) = Queue(False), ints(groups + 1)
    bound = bind(symbol, groups, buffer, steps=steps)
    launches = 5 if groups > 2000 else 300
    for _ in range(launches):
        queue.launch(bound, False)
    queue.finish()
    assert (values[:-1] == launches).all()
    assert values[-1] == 0


@pytest.mark.parametrize(("steps", "on_the_spot"), [(10, True), (None, False), (1 << 30, False)])
def test_only_a_kernel_that_is_sure_to_end_runs_on_the_calling_thread(steps, on_the_spot):
    queue, (buffer, values) = Queue(False), ints(4)
    bound = bind("fast", 4, buffer, steps=steps)
    bound.tuning.lineup.routine.cost = 1
    event = queue.launch(bound, True)
    event.wait()
    assert (event._command.shares == 0) == on_the_spot
    assert (values == 1).all()


def stacks_in_a_launch(steps, *, waits):
    """Those of the threads that ran a second launch, whose time the pool could foresee."""
    queue, (buffer, values) = Queue(False), ints(20_000)
    bound = bind("stacks", values.size, buffer, steps=steps)
    queue.launch(bound, True).wait()
    values[:] = 0
    event, pause = queue.launch(bound, True), threading.Event()
    while not waits and event.status() != cl.CL_COMPLETE:
        pause.wait(0.001)
    event.wait()
    assert values.all()
    return set(values.tolist()) - {1}


def near_own_stack():
    queue, (buffer, values) = Queue(False), ints(1)
    bound = bind("stacks", 1, buffer, steps=1)
    for _ in range(2):  # the first may be held until the pool has its code
        bound.tuning.lineup.routine.cost = 1
        queue.launch(bound, True).wait()
    return {int(values[0]) + step for step in (-1, 0, 1)}


needs_two_threads = pytest.mark.skipif(
    not 1 < host.thread_count() == host.core_count(),
    reason="needs several cores, with a thread each",
)


@needs_two_threads
def test_a_waiting_thread_works_on_a_kernel_without_loops():
    own = near_own_stack()
    assert any(own & stacks_in_a_launch(10, waits=True) for _ in range(1000))


@pytest.mark.parametrize("steps", [None, 1 << 30])
def test_a_waiting_thread_keeps_out_of_a_kernel_that_may_loop_or_need_a_deep_stack(steps):
    own = near_own_stack()
    assert not any(own & stacks_in_a_launch(steps, waits=True) for _ in range(10))


def test_only_the_main_thread_is_trusted_to_have_a_large_stack():
    found = []

    def work():
        own = near_own_stack()
        found.extend(own & stacks_in_a_launch(10, waits=True) for _ in range(10))

    (thread := threading.Thread(target=work)).start()
    thread.join()
    assert found == [set()] * 10


@needs_two_threads
def test_the_place_of_a_thread_that_does_not_wait_goes_to_a_worker():
    assert any(len(stacks_in_a_launch(10, waits=False)) > 1 for _ in range(1000))


def test_a_working_thread_returns_to_python_and_the_launch_goes_on_without_it():
    queue, (buffer, values) = Queue(False), ints(1 << 24)
    queue.launch(bind("fast", 1, buffer), True).wait()
    bound, threads = bind("slowest", values.size, buffer, steps=10), pool.find_pool()
    bound.tuning.lineup.routine.cost = 1 << 10
    event = queue.launch(bound, True)
    assert threads.wait(threads.reference, ctypes.byref(event._command), True) == records.PENDING
    await_start(values[np.argmin(values) + 100 :])
    queue.cancel()
    queue.finish()
    assert values[1:].max() == 1


@pytest.mark.parametrize("steps", [None, 2000])
def test_threads_share_queues(steps):
    queues = [Queue(False), Queue(False)]
    arrays = [ints(5000) for _ in range(6)]

    def work(index):
        queue, (buffer, values) = queues[index % 2], arrays[index]
        bound = bind("fast", 5000, buffer, steps=steps)
        for count in range(1, 401):
            queue.launch(bound, False)
            if count % 7 == 0:
                queue.finish()
                seen.append((values == count).all())

    seen = []
    threads = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [True] * 6 * 57


def test_cancel_stops_what_runs_and_drops_what_waits():
    queue, (flag, started), (buffer, values) = Queue(False), ints(1), ints(8)
    count = bind("fast", 8, buffer)
    events = [queue.launch(bound, True) for bound in (bind("endless", 64, flag), count)]
    await_start(started)
    assert [event.status() for event in events] == [cl.CL_RUNNING, cl.CL_QUEUED]
    queue.cancel()
    queue.launch(count, False)
    queue.finish()
    assert all(event.status() < 0 for event in events)
    assert all(isinstance(event.exception, CLCancelledException) for event in events)
    assert (values == 1).all()
    assert not queue.reports


def test_a_transfer_gets_past_another_queues_endless_kernel():
    stuck, queue, (flag, started) = Queue(False), Queue(False), ints(1)
    stuck.launch(bind("endless", 4096, flag), False)
    await_start(started)
    data, (buffer, values) = np.arange(1 << 20, dtype=np.int32), ints(1 << 20)
    queue.copy(Place(data), Place(buffer), (data.nbytes, 1, 1), True).wait()
    stuck.cancel()
    stuck.finish()
    assert np.array_equal(values, data)


@pytest.mark.parametrize("priority", [records.NORMAL, records.HIGH])
def test_a_kernel_gets_past_another_queues_long_one(priority):
    export, preview = Queue(False), Queue(False, priority)
    (long_buffer, progress), (buffer, values) = ints(1 << 24), ints(1000)
    long = export.launch(bind("slowest", 1 << 24, long_buffer), True)
    await_start(progress)
    for _ in range(5):
        preview.launch(bind("slow", 1000, buffer), True).wait()
    assert long.status() == cl.CL_RUNNING
    export.cancel()
    export.finish()
    assert (values == 5).all()


def test_a_kernel_that_has_become_slow_still_makes_way():
    export, preview = Queue(False), Queue(False, records.HIGH)
    (long_buffer, progress), (buffer, _) = ints(1 << 20), ints(1000)
    bound = bind("slowest", 1 << 20, long_buffer)
    bound.tuning.lineup.routine.cost = 1  # as after launches with other arguments
    export.launch(bound, False)
    await_start(progress)
    preview.launch(bind("slow", 1000, buffer), True).wait()
    assert progress.mean() < 0.2
    export.cancel()
    export.finish()


def test_queues_that_take_turns_run_every_group_once():
    queues = [Queue(False, each) for each in (records.LOW, records.NORMAL, records.NORMAL)]
    queues.append(Queue(False, records.HIGH))
    arrays = [ints(30_000) for _ in queues]
    for _ in range(5):
        for queue, (buffer, _) in zip(queues, arrays, strict=True):
            queue.launch(bind("slow", 30_000, buffer), False)
    for queue in queues:
        queue.finish()
    assert all((values == 5).all() for _, values in arrays)


def test_the_fastest_version_wins_the_race():
    queue, (buffer, values) = Queue(False), ints(20_000)
    bound = bind("slow", 20_000, buffer)
    bound.tuning.lineup = Lineup([version("slow"), version("slower"), version("fast")])
    launches = 0
    while len(bound.tuning.lineup.versions) > 1:  # a busy machine needs more laps to be sure
        queue.launch(bound, False)
        queue.finish()
        launches += 1
    assert [each.code.symbol for each in bound.tuning.lineup.versions] == ["fast"]
    assert (values == launches).all()


@pytest.mark.parametrize("varies", [False, True])
def test_a_race_is_told_whether_its_launches_vary(varies):
    lineup = Lineup([version("slow"), version("fast")], varies=varies)
    assert lineup.routine.has_varying_launches == varies


def test_a_launch_that_has_waited_is_estimated_by_the_latest_one():
    queue, (buffer, _) = Queue(False), ints(64)
    bound = bind("slow", 64, buffer)
    events = [queue.launch(bound, True) for _ in range(20)]
    queue.finish()
    earlier, last = (event._command for event in events[-2:])
    assert last.estimate == (earlier.busy << 10) // 64 * 64 >> 10


def test_launches_that_differ_greatly_in_their_time_are_noticed():
    queue, (buffer, _) = Queue(False), ints(64)
    bound = bind("fast", 64, buffer)
    lineup = bound.tuning.lineup
    for name in "fast", "fast", "slowest":
        assert not lineup.has_uneven_launches
        lineup.routine.entries[0] = loaded().addresses[name]
        queue.launch(bound, False)
        queue.finish()
    assert lineup.has_uneven_launches


def test_scratch_that_cannot_be_had_fails_only_that_launch():
    queue, (buffer, values) = Queue(False), ints(4)
    queue.launch(bind("fast", 4, buffer, scratch=1 << 60), False)
    queue.launch(bind("fast", 4, buffer), False)
    queue.finish()
    assert isinstance(queue.reports.popleft(), CLOutOfResourcesException)
    assert (values == 1).all()


def test_pending_work_outlives_its_queue_and_then_lets_go():
    queue, (buffer, values) = Queue(False), ints(50_000)
    freed = threading.Event()
    weakref.finalize(buffer, freed.set)
    gc.disable()
    try:
        for _ in range(3):
            queue.launch(bind("slow", 50_000, buffer), False)
        del queue, buffer
        assert freed.wait(30)
    finally:
        gc.enable()
    assert (values == 3).all()


def test_profiling_times_are_ordered():
    queue, (buffer, _) = Queue(True), ints(1000)
    events = [queue.launch(bind("slow", 1000, buffer), True), queue.marker()]
    queue.finish()
    first, second = (event.times() for event in events)
    assert 0 < first[0] <= first[1] <= first[2] < first[3] <= second[2] <= second[3]


def test_boxes_and_fills_span_many_pieces():
    queue = Queue(False)
    data = np.random.default_rng(1).integers(0, 256, (3, 5, 200_000), np.uint8)
    buffer = memory.create_buffer(2 * 4 * 150_016, 0, None)
    inside = buffer.view().reshape(2, 4, 150_016)
    queue.fill(Place(buffer, 16), (inside.size - 32, 1, 1), bytes(range(16)), False)
    source = Place(data, 1_200_007, 200_000, 1_000_000)
    queue.copy(source, Place(buffer, 150_019, 150_016, 600_064), (150_001, 3, 2), False)
    queue.finish()
    expected = np.tile(np.arange(16, dtype=np.uint8), inside.size // 16)
    expected[:16] = expected[-16:] = 0
    expected.reshape(inside.shape)[:, 1:, 3:150_004] = data[1:, 1:4, 7:150_008]
    assert np.array_equal(buffer.view(), expected)


def test_big_buffers_are_aligned_and_start_in_different_cache_sets():
    arrays = [memory.allocate(4 << 20) for _ in range(4)]
    addresses = [array.ctypes.data for array in (*arrays, memory.allocate(3))]
    assert all(address % memory.ALIGNMENT == 0 for address in addresses)
    assert len({address % 4096 for address in addresses[:4]}) == 4


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc-elf"])
def test_the_pool_compiles_and_links_for_other_systems(triple):
    elf = compile_module(translator.translate(triple), Target(triple, "", ""), Effort.MINIMAL)
    loaded = LoadedObject(elf, pool.common_imports())
    assert {"serve", "submit", "wait"} <= loaded.addresses.keys()


def test_an_unresolved_symbol_is_an_error():
    text = "declare void @no_such_thing()\ndefine void @f() { call void @no_such_thing() ret void }"
    with pytest.raises(LoadError, match="no_such_thing"):
        LoadedObject(compile_module(text, Target.host(), Effort.QUICK))


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (997, 1, 1), (1 << 20, 1, 1), (60, 34, 7), (3, 999, 1)]
)
@pytest.mark.parametrize("gang", [(1, 1, 1), (16, 1, 1), (64, 4, 1), (1, 16, 1)])
def test_chosen_sizes_fit(size, gang):
    group = geometry.choose_local_size(size, gang)
    assert np.prod(group) <= abi.MAX_GROUP_SIZE
    assert not np.mod(size, group).any()
    tile = geometry.choose_tile(size, gang, 4, 20)
    assert not np.mod(tile, gang).any()
    assert (np.subtract(tile, size) < gang).all()


@pytest.mark.parametrize("items", [1 << 16, 1 << 20])
def test_a_kernel_with_a_loop_gets_many_tiles(items):
    assert geometry.choose_tile((items, 1, 1), (32, 1, 1), 2, None) == (items // 1024, 1, 1)
