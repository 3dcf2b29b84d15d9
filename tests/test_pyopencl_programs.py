"""Plain pyopencl programs on the built-in device, as `jocl run` runs them."""

import ctypes
import gc
import os
import subprocess
import sys
import textwrap
import weakref

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from jocl import CLKernelFault, CLPlatform
from jocl.interop import adapters, handles

SOURCE = """
kernel void fill(global int *v, int value) {
  v[get_global_id(0)] = value;
}
kernel void race(global int *v) { v[0] = get_global_id(0); }
kernel void spin(volatile global int *v) { while (v[0] == 0) {} }
"""
PRELUDE = f"""
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context()
queue, program = cl.CommandQueue(context), cl.Program(context, {SOURCE!r}).build()
memory = cl.Buffer(context, cl.mem_flags.READ_WRITE, 16)
"""


@pytest.fixture
def theirs():
    return CLPlatform.list_platforms(backend="llvmlite")[0].to_pyopencl()


@pytest.fixture
def commands(theirs):
    return cl.CommandQueue(cl.Context(theirs.get_devices()))


@pytest.fixture
def fill(commands):
    return cl.Program(commands.context, SOURCE).build().fill


@pytest.fixture
def run(tmp_path):
    """With no driver to be found."""

    def run(code, *words, prelude=PRELUDE):
        (tmp_path / "my_program.py").write_text(prelude + textwrap.dedent(code))
        command = [sys.executable, "-m", "jocl", "run", *(words or ["my_program.py"])]
        settings = {"OCL_ICD_VENDORS": str(tmp_path), "PYOPENCL_CTX": "7:7"}
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | settings,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize("words", [["my_program.py"], ["-m", "my_program"]])
def test_a_program_gets_its_arguments_and_gives_its_status(run, words):
    code = "print(__name__, sys.argv[1:], [p.name for p in cl.get_platforms()]); sys.exit(3)"
    output = "__main__ ['--sanitize', '-m', 'x'] ['jocl']\n"
    assert run(code, *words, "--sanitize", "-m", "x") == (3, output, "")


def test_nobody_is_asked_to_choose_a_platform(run):
    code = """
    import os, pyopencl as cl
    contexts = [cl.create_some_context(interactive=True), cl.create_some_context(answers=[1, 2])]
    os.environ["PYOPENCL_CTX"] = "nvidia"
    print({each.devices[0].platform.name for each in [*contexts, cl.create_some_context()]})
    """
    assert run(code, prelude="") == (0, "{'jocl'}\n", "")


def test_a_script_finds_the_files_beside_it_and_stays_the_main_module(run, tmp_path):
    (tmp_path / "note.txt").write_text("beside")
    code = """
    import atexit, os
    print(open(os.path.dirname(__file__) + "/note.txt").read(), sys.argv)
    atexit.register(lambda: print(sys.modules["__main__"].memory.size))
    """
    assert run(code) == (0, "beside ['my_program.py']\n16\n", "")


def test_spawned_processes_get_the_built_in_device(run):
    code = """
    import multiprocessing
    def name(): return context.devices[0].platform.name
    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply_async(name).get(100))
    """
    assert run(code) == (0, "jocl\n", "")


def test_a_missing_program_is_named(run):
    assert run("", "absent.py") == (1, "", "jocl: error: absent.py: No such file or directory\n")
    assert run("", "--sanitize")[0] == 2
    assert run("", "--", "-absent.py")[2].startswith("jocl: error: -absent.py: No such")


def test_sanitize_finds_a_race_and_the_traceback_is_the_programs(run):
    code = "program.race(queue, (4,), None, memory).wait()"
    status, _, errors = run(code, "--sanitize", "my_program.py")
    assert status == 1 and "runpy" not in errors and 'my_program.py", line 6' in errors
    assert "pyopencl._cl.RuntimeError" in errors and ":5:" in errors and "race" in errors


@pytest.mark.built_in_only
def test_exposing_adds_the_built_in_device_once(run_script):
    code = """
    import pyopencl as cl
    ours = expose_to_pyopencl()
    assert ours == expose_to_pyopencl() and cl.get_platforms().count(ours) == 1
    assert cl.create_some_context(answers=["jocl"]).devices == ours.get_devices()
    print([each.name for each in CLPlatform.list_platforms()].count("jocl"))
    """
    assert run_script(code) == "1\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer that sends signals")
def test_ctrl_c_is_a_keyboard_interrupt_wherever_it_strikes(run):
    code = """
    import signal
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    fill, spin = program.fill, program.spin
    fill(queue, (4,), None, memory, np.int32(0)).wait()
    for delay in [0.2, *np.random.default_rng(1).uniform(1e-5, 5e-4, 300)]:
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            if delay == 0.2:
                spin(queue, (1,), None, memory).wait()
            for _ in range(20_000):
                cl.enqueue_marker(queue).wait()
            sys.exit("an interrupt was lost")
        except KeyboardInterrupt:
            pass
    queue.finish()
    print("done")
    """
    assert run(code) == (0, "done\n", "")


@pytest.mark.parametrize("how", ["wait", "finish", "read", "after a dropped event"])
def test_a_fault_is_pyopencls_error_with_the_line(commands, fill, how):
    memory, host = cl.Buffer(commands.context, 0, 16), np.zeros(4, np.int32)
    event = fill(commands, (5,), None, memory, np.int32(7))
    if how == "after a dropped event":  # whose finaliser waits, and swallows the status
        cl.enqueue_copy(commands, host, memory, is_blocking=False)
    call = {"wait": event.wait, "read": lambda: cl.enqueue_copy(commands, host, memory)}
    with pytest.raises(cl.RuntimeError, match=r":3:\d+: kernel 'fill'.* v\[4\]") as caught:
        call.get(how, commands.finish)()
    assert isinstance(caught.value.__cause__, CLKernelFault)
    cl.enqueue_copy(commands, host, memory)
    assert host.tolist() == [7] * 4


def test_errors_keep_their_codes_and_gain_jocls_message(commands, fill):
    memory = cl.Buffer(commands.context, 0, 16)
    with pytest.raises(cl.LogicError, match="does not divide") as caught:
        fill(commands, (4,), (3,), memory, np.int32(1))
    assert caught.value.code == cl.status_code.INVALID_WORK_GROUP_SIZE
    with pytest.raises(cl.LogicError, match="has 4 bytes, not 8"):
        fill(commands, (4,), None, memory, np.int64(1))
    memory.release()
    with pytest.raises(cl.LogicError, match="INVALID_MEM_OBJECT"):
        fill(commands, (4,), None, memory, np.int32(1))
    with pytest.raises(cl.RuntimeError, match="missing"):
        cl.Program(commands.context, "kernel void k() { missing; }").build()
    unit = cl.Program(commands.context, "void absent(void); kernel void k() { absent(); }")
    with pytest.warns(UserWarning), pytest.raises(cl.RuntimeError, match="absent"):
        cl.link_program(commands.context, [unit.compile()])
    with pytest.raises(cl.LogicError, match="SPIR-V"):
        cl.Program(commands.context, b"\x03\x02\x23\x07" * 8)


def test_an_exception_survives_the_finalisers_that_run_while_it_rises(commands):
    memory, host = cl.Buffer(commands.context, 0, 16), np.zeros(4, np.int32)
    with pytest.raises(ZeroDivisionError):
        print(
            cl.enqueue_map_buffer(commands, memory, cl.map_flags.READ, 0, 4, np.int32),
            cl.enqueue_copy(commands, host, memory, is_blocking=False),
            cl.CommandQueue(commands.context).device,
            1 / 0,
        )
    assert memory.map_count == 0


def test_a_bug_in_jocl_does_not_cross_into_c(commands, monkeypatch):
    monkeypatch.setattr(adapters.raising, "clFinish", lambda queue: 1 / 0)
    with pytest.raises(cl.LogicError, match="ZeroDivisionError"):
        commands.finish()


def test_a_context_can_name_the_platform(theirs):
    named = [(cl.context_properties.PLATFORM, theirs)]
    assert cl.Context(theirs.get_devices(), named).devices == theirs.get_devices()
    assert cl.Context(dev_type=cl.device_type.CPU, properties=named).num_devices == 1
    with pytest.raises(cl.RuntimeError, match="DEVICE_NOT_FOUND"):
        cl.Context(dev_type=cl.device_type.GPU, properties=named)


def test_every_device_query_has_the_size_that_pyopencl_expects(theirs):
    (device,) = theirs.get_devices()
    ours = handles.find(device.int_ptr).properties
    del ours["CL_DEVICE_PRINTF_BUFFER_SIZE"]  # pyopencl asks for a cl_bool
    for name, value in ours.items():
        query = getattr(cl.device_info, name.removeprefix("CL_DEVICE_"), None)
        if query and isinstance(value, int):
            assert device.get_info(query) == value, name
    assert "cl_khr_fp64" in [each.name for each in device.extensions_with_version]


def test_objects_end_with_pyopencls_even_if_a_kernel_had_them(commands, fill):
    array = cl.array.zeros(commands, 1 << 16, np.int32)
    fill(commands, array.shape, None, array.data, np.int32(1)).wait()
    address = array.data.int_ptr
    storage = weakref.ref(handles.find(address)._handle)
    del array
    commands.finish()
    gc.collect()
    assert storage() is None
    assert ctypes.c_void_p.from_address(address).value, "a stale handle still leads to the table"


def test_images_map_and_fill(commands):
    format = cl.ImageFormat(cl.channel_order.RG, cl.channel_type.SIGNED_INT16)
    image = cl.create_image(commands.context, cl.mem_flags.READ_WRITE, format, (3, 2, 2))
    cl.enqueue_fill_image(commands, image, np.array([-1, 2, 0, 0], np.int32), (0, 0, 0), (3, 2, 2))
    mapped, _, row, plane = cl.enqueue_map_image(
        commands, image, cl.map_flags.READ, (0, 0, 0), (3, 2, 2), (2, 2, 3, 2), np.int16
    )
    assert (row, plane, mapped[1, 1, 2].tolist()) == (12, 24, [-1, 2])


def test_pyopencls_algorithms(commands):
    from pyopencl.algorithm import RadixSort

    keys = np.random.default_rng(0).integers(0, 256, 5000, dtype=np.int32)
    array = cl.array.to_device(commands, keys)
    assert cl.array.sum(array).get() == keys.sum()
    sort = RadixSort(commands.context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    (result,), _ = sort(array, key_bits=8)
    assert np.array_equal(result.get(), np.sort(keys))
