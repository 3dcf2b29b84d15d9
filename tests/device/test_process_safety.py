"""Stopping, exit, fork and the compiler's processes. Each runs where a crash is the failure."""

import os
import platform
import shlex
import subprocess
import sys

import pytest
from device_support import run_script, script_command, script_environment

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def test_ctrl_c_and_cancel_stop_an_endless_kernel():
    output = run_script("""
        device = Device()
        program, counts = device.build(ENDLESS), device.ints(4)

        device.start_endless(program)
        try:
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            device.queue.finish()
        except KeyboardInterrupt:
            device.run(program, "increment", 4, counts)

        device.start_endless(program, 1 << 30)
        device.queue.put_nd_range_kernel(program.create_kernel("increment").set_args(counts), 4)
        device.queue.cancel()
        device.run(program, "increment", 4, counts)
        print(device.read(counts))
    """)
    assert output == "[2 2 2 2]\n"


def test_exit_does_not_wait_for_an_endless_kernel():
    output = run_script("""
        kept, dropped = Device(), Device()
        kept.start_endless(kept.build(ENDLESS), 1)
        endless = dropped.build(ENDLESS).create_kernel("endless").set_args(dropped.ints(2))
        dropped.queue.put_nd_range_kernel(endless, 64)
        del dropped, endless
        print("leaving")
    """)
    assert output == "leaving\n"


@needs_fork
def test_the_device_works_in_a_forked_child():
    output = run_script("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        device, busy = Device(), Device()
        program, counts = device.build(ENDLESS), device.ints(1 << 20)
        device.run(program, "increment", 1 << 20, counts)
        busy.start_endless(busy.build(ENDLESS))
        child = os.fork()
        if not child:
            device.run(program, "increment", 1 << 20, counts)
            fresh = device.build(ENDLESS, f"-DPROCESS={os.getpid()}")
            device.run(fresh, "increment", 1 << 20, counts)
            with warnings.catch_warnings(record=True) as caught:
                busy.queue.finish()
            print(set(device.read(counts).tolist()), "unfinished" in str(caught[0].message))
            sys.exit()
        status = os.waitpid(child, 0)[1]
        busy.queue.cancel()
        device.build(ENDLESS, f"-DPROCESS={os.getpid()}")
        print(set(device.read(counts).tolist()), status)
    """)
    assert output == "{3} True\n{1} 0\n"


STOPPED_BUILD = """
        from jocl.backend.cpu import compilers
        dispatcher = compilers._the_dispatcher()
        dispatcher._unrehearsed = list  # a process that is stopped in a rehearsal gets no build
        device = Device()
        device.build(ENDLESS, f"-DA={time.time_ns()}")

        def wait_until(condition):
            while not condition():
                time.sleep(0.001)

        wait_until(lambda: not any(each.is_busy for each in dispatcher.compilers))
        stuck = dispatcher.compilers[0]
        os.kill(stuck.process.pid, signal.SIGSTOP)
        future = device.context.create_program(ENDLESS).build_async(f"-DB={time.time_ns()}")
        wait_until(lambda: stuck.job)
"""


@linux_only
@pytest.mark.parametrize(("name", "words"), [("SIGKILL", "was killed"), ("SIGABRT", "Aborted")])
def test_a_killed_compiler_is_one_failed_build(name, words):
    output = run_script(f"""{STOPPED_BUILD}
        import resource
        resource.prlimit(stuck.process.pid, resource.RLIMIT_CORE, (0, 0))
        os.kill(stuck.process.pid, signal.{name})
        if "{name}" != "SIGKILL":
            os.kill(stuck.process.pid, signal.SIGCONT)
        print(future.exception().log, end="")
        print(device.build(ENDLESS, f"-DC={{time.time_ns()}}").is_executable)
    """)
    log, is_executable = output.splitlines()
    assert log.startswith("error: the compiler process")
    assert words in log
    assert is_executable == "True"


@linux_only
def test_builds_run_side_by_side_and_cancelling_one_ends_its_process():
    output = run_script(f"""{STOPPED_BUILD}
        print(device.build(ENDLESS, f"-DC={{time.time_ns()}}").is_executable, future.cancel())
        wait_until(lambda: not os.path.exists(f"/proc/{{stuck.process.pid}}"))
    """)
    assert output == "True True\n"


@linux_only
def test_a_process_that_is_ended_is_replaced_before_the_next_build():
    output = run_script(f"""{STOPPED_BUILD}
        before = set(dispatcher.compilers)
        future.cancel()
        wait_until(lambda: any(each.is_warm for each in set(dispatcher.compilers) - before))
        print(len(dispatcher.compilers) - len(before))
    """)
    assert output == "0\n"


@linux_only
def test_a_cancelled_build_that_ends_soon_leaves_its_process_warm():
    output = run_script(f"""{STOPPED_BUILD}
        compilers._REPRIEVE_SECONDS = 60
        future.cancel()
        wait_until(lambda: stuck.is_reprieved)
        os.kill(stuck.process.pid, signal.SIGCONT)
        wait_until(lambda: not stuck.is_busy)
        program = device.build(ENDLESS, f"-DC={{time.time_ns()}}")
        print(program.is_executable, stuck.process.pid in compiler_processes())
    """)
    assert output == "True True\n"


def test_no_compiler_outlives_a_killed_application():
    script = """
        device = Device()
        device.build(ENDLESS, f"-DA={time.time_ns()}")
        print(*compiler_processes(), flush=True)
        sys.stdin.read()
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # With JOCL_DEBUG the compiler shares standard error, which so ends only when both have gone.
    environment = script_environment(JOCL_DEBUG="1")
    with subprocess.Popen(script_command(script), env=environment, **pipes) as application:
        assert application.stdout.readline().split()
        application.kill()
        assert application.communicate(timeout=30) == (b"", b"")


def test_a_cached_program_needs_neither_the_compiler_nor_llvm(tmp_path):
    script = """
        device = Device()
        counts = device.ints(4)
        device.run(device.build(ENDLESS), "increment", 4, counts)
        print(device.read(counts), bool(compiler_processes()), "llvmlite.binding" in sys.modules)
    """
    outputs = [run_script(script, JOCL_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert outputs == ["[1 1 1 1] True False\n", "[1 1 1 1] False False\n"]


def test_an_application_that_can_start_no_helper_compiles_in_its_own_process():
    script = """
        sys.frozen = True
        device = Device()
        counts = device.ints(4)
        device.run(device.build(ENDLESS), "increment", 4, counts)
        print(device.read(counts), compiler_processes())
    """
    assert run_script(script, JOCL_CACHE_SIZE="0", JOCL_THREADS="5") == "[1 1 1 1] []\n"


def test_a_bundle_without_the_devices_source_says_so(tmp_path):
    output = run_script(f"""
        from jocl.backend.cpu import host
        host.__file__ = {str(tmp_path / "cpu" / "host.pyc")!r}
        platforms = jocl.CLPlatform.list_platforms(backend="llvmlite")
        print(platforms, jocl.CLPlatform.list_problems(backend="llvmlite"))
    """)
    assert output.startswith("[] ")
    assert "must keep the .py and .cl files" in output


@pytest.mark.parametrize("is_told", [False, True])
def test_a_host_that_embeds_python_gets_helpers_from_an_interpreter(is_told):
    script = f"""
        sys.executable = sys._base_executable = os.path.abspath("host-of-python")
        if {is_told}:
            sys.base_prefix, os.environ["JOCL_PYTHON"] = "nowhere", {sys.executable!r}
        from jocl.backend.cpu import process
        print(os.path.isfile(process._command()[0]), "host-of" in process._command()[0])
        if {is_told}:
            print(Device().build(ENDLESS).is_executable, bool(compiler_processes()))
    """
    assert run_script(script, JOCL_CACHE_SIZE="0") == "True False\n" + "True True\n" * is_told


@pytest.mark.skipif(os.name != "posix", reason="its executable is a shell script")
def test_freeze_support_makes_the_application_its_own_helper(tmp_path):
    (tmp_path / "main.py").write_text(f"""if True:
        import sys
        from jocl.backend.cpu import system
        sys.frozen, system.current.own_executable = True, lambda: {str(tmp_path / "app")!r}

        import jocl
        jocl.freeze_support()
        with open({str(tmp_path / "starts")!r}, "a") as starts:
            starts.write("once")
        from device_support import ENDLESS, Device, compiler_processes
        print(Device().build(ENDLESS).is_executable, bool(compiler_processes()))
    """)
    command = shlex.join([sys.executable, str(tmp_path / "main.py")])
    (tmp_path / "app").write_text(f"#!/bin/sh\nexec {command}\n")
    (tmp_path / "app").chmod(0o700)
    output = subprocess.check_output(tmp_path / "app", env=script_environment(JOCL_CACHE_SIZE="0"))
    assert (output, (tmp_path / "starts").read_text()) == (b"True True\n", "once")


@linux_only
def test_a_short_soak_leaves_nothing_behind():
    script = """
        import gc
        gc.disable()
        device = Device()

        def cycle():
            with device.build(ENDLESS) as program, device.ints(1 << 18) as counts:
                kernel = program.create_kernel("increment").set_args(counts)
                with kernel, device.context.create_command_queue() as queue:
                    for _ in range(50):
                        queue.put_nd_range_kernel(kernel, 64)
                    assert queue.put_read_buffer(counts) and counts.array[63] == 50

        def census():
            with open("/proc/self/maps") as maps:
                code = sum(" r-xp 00000000 00:00 0" in line for line in maps)
            return np.array([code, *(len(os.listdir(f"/proc/self/{x}")) for x in ("fd", "task"))])

        cycle()
        before = census()
        for _ in range(200):
            cycle()
        print((census() - before <= [1, 0, 2]).all())
    """
    assert run_script(script, JOCL_TUNE="off") == "True\n"


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets the mode through glibc"
)
def test_kernels_do_not_inherit_the_hosts_floating_point_mode():
    """Both on the pool's threads and, for a small launch that has been timed, on the caller's."""
    output = run_script("""
        import ctypes
        start = np.tile(np.uint32([0x00800000, 0x3F800000]), 1 << 12)  # FLT_MIN and 1
        libm, state = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        libm.fegetenv(state)
        state[7] = state[7] & ~0x3F | 0xC040  # flush to zero, round up, denormals are zero
        libm.fesetenv(state)
        device = Device()
        program = device.build('''kernel void k(global float2 *v) {
            v += get_global_id(0);
            *v = (float2)(v->x * 0.5f, v->y + 0x1p-30f);
        }''')
        seen = set()
        for size in [1 << 12, *[1] * 200]:
            bits = device.context.create_buffer(start[: 2 * size].view(np.float32).copy())
            device.run(program, "k", size, bits)
            seen |= set(device.read(bits).view(np.uint32).tolist())
        libm.fegetenv(state)
        print(*map(hex, sorted(seen)), hex(state[7] & 0xE040))
    """)
    assert output == "0x400000 0x3f800000 0xc040\n"


def test_an_application_that_uses_only_a_gpu_keeps_no_compiler_process(folder):
    output = run_script("""
        from jocl.backend.cpu.process import Process
        from jocl.backend.opencl import library
        asked, ask = [], Process.ask
        Process.ask = lambda self, request: asked.append(request.function) or ask(self, request)
        library.load()
        deadline = time.monotonic() + 20
        while compiler_processes() and time.monotonic() < deadline:
            time.sleep(0.01)
        print(compiler_processes(), [name.partition(":")[2] for name in asked])
        device = Device()
        device.build(ENDLESS)
        print(bool(compiler_processes()))
    """)
    assert output == "[] ['compile_library']\nTrue\n"


def test_compilers_start_when_the_device_is_named_and_end_if_no_context_follows(folder):
    output = run_script("""
        from jocl.backend.cpu import compilers
        compilers._SURPLUS_SECONDS = 0.2

        def becomes(condition):
            deadline = time.monotonic() + 60
            while not condition() and time.monotonic() < deadline:
                time.sleep(0.01)
            return bool(condition())

        jocl.CLPlatform.list_platforms(backend="llvmlite")
        print(becomes(compiler_processes), becomes(lambda: not compiler_processes()))
        print(Device().build(ENDLESS).is_executable)
    """)
    assert output == "True True\nTrue\n"


@linux_only
@pytest.mark.parametrize("has_forks", [True, False])
def test_a_first_run_needs_one_process_for_the_pool_and_the_build(folder, has_forks):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("with one core, the process does one thing after the other")
    output = run_script(f"""
        from jocl.backend.cpu import compilers, process
        compilers._HEAD_START_SECONDS = 1000
        if not {has_forks}:
            process._BOOTSTRAP = "import os; os.fork = lambda: os.close(-1)\\n" + process._BOOTSTRAP
        asked, ask = [], process.Process.ask
        process.Process.ask = lambda self, job: asked.append((self, job)) or ask(self, job)
        device = Device()
        device.build(ENDLESS)
        device.read(device.ints(1))
        print([job.function.partition(":")[2] for by, job in asked if by is asked[0][0]][:3])
        print(process._started_ahead)
    """)
    assert output == "['compile_library', 'build', 'generate']\n{}\n"


@linux_only
def test_a_worker_with_a_long_group_may_move_to_any_core():
    output = run_script("""
        device = Device()
        program, out = device.build(ENDLESS), device.ints(1 << 22)
        device.run(program, "increment", 1 << 22, out)
        threads = [int(name) for name in os.listdir("/proc/self/task")]
        device.start_endless(program, 1)

        def used(thread):
            with open(f"/proc/self/task/{thread}/stat") as file:
                return int(file.read().rpartition(")")[2].split()[11])

        workers = set(threads) - {each.native_id for each in threading.enumerate()}
        before = {each: used(each) for each in workers}
        while not (busy := [each for each in workers if used(each) > before[each] + 20]):
            time.sleep(0.01)
        print(os.sched_getaffinity(busy[0]) == os.sched_getaffinity(0))
    """)
    assert output == "True\n"


@needs_fork
def test_a_fork_does_not_keep_the_process_that_was_started_ahead(folder):
    output = run_script("""
        from jocl.backend.cpu import process
        process.start_ahead()
        child, (reading, writing) = process._started_ahead[0], os.pipe()
        if (fork := os.fork()) == 0:
            os.read(reading, 1)
            os._exit(len(process._started_ahead))
        child.stdin.close()
        print(child.wait(60))
        os.write(writing, b"!")
        print(os.waitpid(fork, 0)[1])
    """)
    assert output == "0\n0\n"
