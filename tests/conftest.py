"""Fixtures that run a test on the built-in device and on every OpenCL platform.

JOCL_TEST_PLATFORMS=jocl,intel keeps the platforms whose name, vendor or version has one of these
words. A driver that cannot build an empty kernel is skipped, with its complaint as the reason.
JOCL_REQUIRE_DRIVER=1 makes it a failure, not a skip, if that leaves no driver, and
JOCL_REQUIRE_QT=1 and JOCL_REQUIRE_GL=1 do the same for a Qt or a Mesa that does not load.
"""

import atexit
import ctypes.util
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap

import pytest

# Before anything loads a driver or starts a compiler; parallel workers inherit the same folder.
if "JOCL_TEST_CACHE" not in os.environ:
    os.environ["JOCL_TEST_CACHE"] = tempfile.mkdtemp(prefix="jocl-tests-")
    atexit.register(shutil.rmtree, os.environ["JOCL_TEST_CACHE"], ignore_errors=True)
os.environ.setdefault("JOCL_VERIFY_IR", "1")
os.environ["XDG_CACHE_HOME"] = os.environ["JOCL_TEST_CACHE"]
if sys.platform != "linux":
    os.environ["JOCL_CACHE_DIR"] = os.path.join(os.environ["JOCL_TEST_CACHE"], "jocl")
# Without bytecode, each of the many compiler processes would first compile jocl's own source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for _steering in "JOCL_BACKEND", "JOCL_DEVICE":
    os.environ.pop(_steering, None)

# A driver's name and version, what it gets wrong, and the tests that cannot pass on it for that.
_DRIVER_FAULTS = [
    (
        "rusticl|Oclgrind",
        "it hangs on a shared queue that a user event holds up",
        "test_pyopencl_does_not_overtake_a_command_that_waits",
        "test_finish_waits_for_pyopencls_commands_and_those_for_a_user_event",
    ),
    (
        "Oclgrind",
        "it crashes if pyopencl calls it while jocl's thread releases something",
        "test_pyopencls_objects_outlive_jocls",
    ),
    (
        r"rusticl.* 2[23]\.",
        "it makes no image1d_buffer_t",
        "test_an_image_in_a_buffer_shares_its_memory",
    ),
    (
        r"rusticl.* 2[23]\.",
        "it compiles units to different SPIR-V versions, which its linker then refuses",
        "test_errors_of_the_linker_and_in_files_with_accents_have_places",
    ),
    (
        "rusticl",
        "llvmpipe ends a loop after 65,535 rounds, so no kernel is endless",
        "test_ctrl_c_interrupts_an_endless_kernel_and_exit_follows",
    ),
    (
        "Oclgrind",
        "it runs a kernel on the calling thread, and cannot be interrupted",
        "test_ctrl_c_interrupts_an_endless_kernel_and_exit_follows",
    ),
    (
        "Oclgrind",
        "it links a program that calls an undefined function",
        "test_compile_and_link_rules",
        "test_a_link_failure_names_the_symbol",
        "test_errors_of_the_linker_and_in_files_with_accents_have_places",
    ),
]


@functools.cache
def _platforms(backend):
    from jocl import CLPlatform

    words = os.environ.get("JOCL_TEST_PLATFORMS", "").lower().split(",")
    if backend == "pyopencl" and words == ["jocl"]:
        return []
    return [
        platform
        for platform in CLPlatform.list_platforms(backend=backend)
        if platform.list_devices()
        and any(w in f"{platform.name} {platform.vendor} {platform.version}".lower() for w in words)
    ]


def _identity(platform):
    return f"{platform.name} {platform.version} {platform.list_devices()[0].driver_version}"


def _defect(platform):
    from jocl.platforms import defect_of

    defect = defect_of(platform.list_devices()[0])
    return defect and f"{platform.name} ({platform.version}) is unusable, as {defect}"


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(each for each in reasons if " is unusable, as " in each):
        terminalreporter.write_line(reason, yellow=True)


def _label(platform):
    if platform is None:
        return "driver"
    return "pocl" if "PoCL" in platform.version else re.match(r"\w*", platform.name)[0].lower()


def pytest_generate_tests(metafunc):
    if "platform" in metafunc.fixturenames:
        platforms = [*_platforms("llvmlite"), *(_platforms("pyopencl") or [None])]
        if metafunc.definition.get_closest_marker("built_in_only"):
            platforms = _platforms("llvmlite")
        elif metafunc.definition.get_closest_marker("driver_only"):
            platforms = _platforms("pyopencl") or [None]
        metafunc.parametrize("platform", platforms, ids=_label, indirect=True)


def pytest_configure(config):
    config.addinivalue_line("markers", "built_in_only: `platform` is only the built-in one")
    config.addinivalue_line("markers", "driver_only: `platform` is only each OpenCL driver")


@pytest.fixture
def platform(request):
    platform = request.param
    if platform is None or _defect(platform):
        has_another = any(not _defect(each) for each in _platforms("pyopencl"))
        is_required = os.environ.get("JOCL_REQUIRE_DRIVER") == "1" and not has_another
        stop = pytest.fail if is_required else pytest.skip
        stop(_defect(platform) if platform else "no OpenCL driver is installed or chosen")
    for pattern, fault, *tests in _DRIVER_FAULTS:
        if request.node.originalname in tests and re.search(pattern, _identity(platform)):
            pytest.skip(f"a fault of {platform.name}: {fault}")
    return platform


@pytest.fixture
def device(platform):
    return platform.list_devices()[0]


@pytest.fixture
def context(device):
    from jocl import CLContext

    context = CLContext.create(device)
    yield context
    context.release(cancel=True)


@pytest.fixture
def queue(context):
    return context.create_command_queue()


@pytest.fixture
def run_script(device, tmp_path):
    """Runs code in a new interpreter, where `np`, jocl's names, `device` and `context` are ready.

    It returns the output, and fails on a crash, a hang, or a traceback in any thread.
    """

    def run(code, *, status=0, timeout=120):
        platforms = type(device.platform).list_platforms(backend=device.platform.backend)
        script = tmp_path / "script.py"
        script.write_text(
            "import numpy as np\nfrom jocl import *\n"
            f"platforms = CLPlatform.list_platforms(backend={device.platform.backend!r})\n"
            f"device = platforms[{platforms.index(device.platform)}].list_devices()[0]\n"
            f"context = CLContext.create(device)\n{textwrap.dedent(code)}"
        )
        done = subprocess.run(
            [sys.executable, script], input="", capture_output=True, text=True, timeout=timeout
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert status or "Traceback" not in done.stderr, done.stderr
        return done.stdout

    return run


@functools.cache
def _why_qt_fails(binding):
    """It is asked in another process, since two bindings cannot share one."""
    command = [sys.executable, "-c", f"import {binding}.QtWidgets"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.returncode and done.stderr.strip().rpartition("\n")[2]


@pytest.fixture
def need_qt(monkeypatch):
    """Skips the test unless this binding loads, and has it draw off the screen."""

    def need(binding="PySide6"):
        if problem := _why_qt_fails(binding):
            stop = pytest.fail if os.environ.get("JOCL_REQUIRE_QT") == "1" else pytest.skip
            stop(f"needs {binding}: {problem}")
        monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")

    return need


@pytest.fixture
def display(monkeypatch):
    """A private X server for Tk."""
    pytest.importorskip("tkinter")
    if sys.platform != "linux":  # Tk needs no server there
        yield
        return
    if shutil.which("Xvfb") is None:
        pytest.skip("needs Xvfb")
    # A server that resets when its last client leaves refuses the next one for a moment.
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture
def opengl(display, monkeypatch):
    """A private X server with Mesa's software renderer."""
    if sys.platform != "linux" or not ctypes.util.find_library("GLX_mesa"):
        stop = pytest.fail if os.environ.get("JOCL_REQUIRE_GL") == "1" else pytest.skip
        stop("needs Mesa's OpenGL on Linux")
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
