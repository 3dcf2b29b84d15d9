"""The command line, called in this process where that is the same, and as a program where not."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jocl import CLContext, CLPlatform, cli

SOURCE = "kernel void fill(global int *v)\n{\n    v[get_global_id(0)] = VALUE;\n}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JOCL_DEVICE", "jocl")
    Path("fill.cl").write_text(SOURCE)


@pytest.fixture
def jocl(capsys):
    def run(*words):
        try:
            status = cli.main(words)
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def as_program(*words, **options):
    options.setdefault("stdout", subprocess.PIPE)
    command = [sys.executable, "-m", "jocl", *words]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **options)


def test_info_is_the_default_and_lists_every_device(jocl):
    status, out, _ = jocl()
    assert (status, out) == jocl("info")[:2]
    assert status == 0
    for platform in CLPlatform.list_platforms():
        for device in platform.list_devices():
            assert f"Device: {device.name}" in out
    assert len(re.findall(r"jocl CPU.* \[default\]", out)) == out.count("[default]") == 1


def test_info_as_json(jocl):
    info = json.loads(jocl("info", "--json")[1])
    assert info == json.loads(jocl("--json")[1])
    (built_in,) = (each for each in info["platforms"] if each["backend"] == "llvmlite")
    (device,) = built_in["devices"]
    assert info["default_device"] == device["CL_DEVICE_NAME"]
    assert device["CL_DEVICE_TYPE"] == ["CPU"]
    assert "cl_khr_fp64" in device["CL_DEVICE_EXTENSIONS"]
    assert info["versions"]["numpy"] == np.__version__


def test_info_says_why_there_is_no_default(jocl, monkeypatch):
    monkeypatch.setenv("JOCL_DEVICE", "abacus")
    status, out, _ = jocl("info")
    assert status == 0
    assert "no default device: found no device with JOCL_DEVICE='abacus'" in out


def test_info_says_why_drivers_are_missing():
    Path("pyopencl.py").write_text("raise ImportError('libOpenCL.so is damaged')")
    result = as_program("info")  # -m puts the working folder first on the path
    assert result.returncode == 0
    assert re.search(r"Not available:\n.*pyopencl.*libOpenCL.so is damaged", result.stdout)
    assert "jocl CPU" in result.stdout


def test_errors_name_file_line_and_column(jocl, device):
    status, out, err = jocl("build", "fill.cl", "--device", device.name)
    assert (status, out) == (1, "")
    assert re.search(r"(?m)^fill\.cl:3:27: error: .*VALUE", err)


@pytest.mark.parametrize("kind", [(), ("--emit", "portable")], ids=["plain", "portable"])
def test_a_binary_runs(jocl, device, kind):
    words = "fill.cl", "-DVALUE=7", "--device", device.name, *kind, "-o", "fill.bin"
    assert jocl("build", *words)[0] == 0
    with CLContext.create(device) as context:
        program = context.create_program({device: Path("fill.bin").read_bytes()}).build()
        values = context.create_buffer(4, dtype=np.int32)
        kernel = program.create_kernel("fill").set_args(values)
        context.create_command_queue().put_nd_range_kernel(kernel, 4).put_read_buffer(values)
    assert values.array.tolist() == [7] * 4


def test_warnings_are_shown_and_can_be_errors(jocl):
    Path("warn.cl").write_text("#warning careful\n" + SOURCE)
    status, out, err = jocl("build", "warn.cl", "-D", "VALUE")
    assert status == 0
    assert re.fullmatch("built for jocl CPU.*: fill\n", out)
    assert re.match(r"warn\.cl:1:\d+: warning: .*careful", err)
    assert jocl("build", "warn.cl", "-DVALUE", "--emit", "report")[2] == err
    assert jocl("build", "-Werror", "warn.cl", "-DVALUE")[0] == 1


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [("llvm", r"(?m)^define "), ("asm", r"(?m)^\s*\.globl"), ("report", "kernel fill")],
)
def test_emit(jocl, kind, pattern):
    status, out, _ = jocl("build", "fill.cl", "-DVALUE=7", "--emit", kind)
    assert status == 0
    assert re.search(pattern, out)
    assert jocl("build", "fill.cl", "--emit", kind)[0] == 1


def test_options_files_and_stdin_keep_their_order_and_spaces(jocl, monkeypatch):
    Path("mes en-têtes").mkdir()
    Path("mes en-têtes/value.h").write_bytes(b"\xef\xbb\xbf#define VALUE sizeof(TEXT)\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"#include <value.h>")))
    options = "-DTEXT=1", "-UTEXT", "-D", 'TEXT="it\'s  a\\n"', "-I", "mes en-têtes"
    assert jocl("build", "-", *options, "fill.cl", "--emit=preprocessed", "-oout.i") == (0, "", "")
    assert '"it\'s  a\\n"' in Path("out.i").read_text()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("build missing.cl", 1, "jocl: error: missing.cl: No such file"),
        ("build .", 1, "jocl: error: .: "),
        ("build fill.cl -DVALUE -o nowhere/fill.bin", 1, "fill.bin: No such file"),
        ("build fill.cl -DVALUE -o fill.cl", 2, "is one of the sources"),
        ("build fill.cl -cl-mad-enabled", 1, "did you mean '-cl-mad-enable'"),
        ("build fill.cl --device abacus", 1, "jocl CPU"),
        ("build fill.cl --emit pdf", 2, "invalid choice"),
        ("build fill.cl --fast", 2, "unrecognized arguments: --fast"),
        ("build", 2, "required"),
        ("info -x", 2, "unrecognized arguments: -x"),
        ("bulid", 2, "invalid choice"),
    ],
)
def test_refusals(jocl, line, status, message):
    result = jocl(*line.split())
    assert result[:2] == (status, "")
    assert message in result[2]
    assert Path("fill.cl").read_text() == SOURCE


def test_cache_is_shown_and_cleared(jocl, monkeypatch, tmp_path):
    with CLContext.create(platform=CLPlatform.list_platforms(backend="llvmlite")[0]) as context:
        # Once a command has run, the thread pool's code cannot arrive in the folder below.
        context.create_command_queue().put_fill_buffer(
            context.create_buffer(1, dtype="u1"), 0
        ).finish()
    monkeypatch.setenv("JOCL_CACHE_DIR", str(tmp_path))
    jocl("build", "fill.cl", "-DVALUE=8")
    assert f"folder   {tmp_path}\nentries  2\n" in jocl("cache")[1]
    assert jocl("cache", "clear")[1].startswith("removed 2 entries ")
    assert "entries  0\n" in jocl("cache", "show")[1]
    assert Path("fill.cl").exists()

    monkeypatch.setenv("JOCL_CACHE_SIZE", "lots")
    status, _, err = jocl("cache")
    assert status == 1
    assert "JOCL_CACHE_SIZE is 'lots'" in err


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = as_program("cache", stdout=pipe)
    assert (result.returncode, result.stderr) == (141, "")
