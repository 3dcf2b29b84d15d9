"""Building, rebuilding, compiling, linking, binaries and build configurations."""

import asyncio
import concurrent.futures
import io
import pickle

import numpy as np
import pytest
from api_support import BROKEN, TIMEOUT, VALUE, Calls, hold_builds, raises, read, result_of

from jocl import CLBuildException, CLProgram, CLProgramBuilder, CompilerOptions

Status, BinaryType = CLProgram.Status, CLProgram.BinaryType
MAIN = "int seven(void);\nkernel void value(global int *out) { out[0] = seven(); }"
SEVEN = '#include "n.h"\nint seven(void) { return N; }'


def value_of(queue, program):
    return result_of(queue, program.create_kernel("value"))


def test_nothing_is_known_before_a_build(context, device):
    program = context.create_program(VALUE)
    assert program.get_build_status(device) is Status.BUILD_NONE
    assert (program.get_build_log(), program.get_build_options(), program.binaries) == ("", "", {})
    assert program.binary_type is BinaryType.NONE
    assert program.source == VALUE
    with raises("INVALID_PROGRAM_EXECUTABLE", "call build"):
        program.create_kernel("value")


def test_each_rebuild_gives_its_own_code_and_old_kernels_keep_theirs(context, queue):
    program, kernels = context.create_program(VALUE), []
    for options in "", "-DV=2", "-DV=3", "-DV=3", "":
        kernels.append(program.build(options).create_kernel("value"))
        assert program.get_build_options() == options
    with pytest.raises(CLBuildException):
        program.build("-DV=)")
    assert not program.is_executable
    program.release()
    assert [result_of(queue, kernel) for kernel in kernels] == [1, 2, 3, 3, 1]


@pytest.mark.driver_only
def test_a_repeated_build_does_not_reach_the_driver(context, monkeypatch):
    program = context.create_program(VALUE).build("-DV=3")
    monkeypatch.setattr("jocl.backend.opencl.native.build_program", None)
    assert program.build("-DV=3").is_executable


@pytest.mark.parametrize("line", ['#include "v.h" // V', '#define NAME "v.h"\n#include NAME'])
def test_an_edited_header_is_noticed(context, queue, tmp_path, line):
    folder = tmp_path / "café kernels"
    folder.mkdir()
    text = f"\ufeff// é\n{line}\n{VALUE}".replace("\n", "\r\n")
    (folder / "main.cl").write_bytes(text.encode())
    program = context.create_program(folder / "main.cl")
    for number in 5, 6:
        (folder / "v.h").write_text(f"#define V {number}\n")
        assert value_of(queue, program.build()) == number


def test_options_are_quoted_as_on_a_command_line(context, queue, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "w.h").write_text("#define W 30\n")
    program = context.create_program(['#include <w.h>\n#include "sub/x.h"\n', ("v.cl", VALUE)])
    options = f'-I "{tmp_path / "a b"}"', CLProgram.define("V", 'W + X + sizeof("a b")')
    program.build(*options, CompilerOptions.UNCHECKED, headers={"sub/x.h": "\ufeff#define X 8"})
    assert value_of(queue, program) == 42


def test_diagnostics_name_the_users_file_and_line(context):
    program = context.create_program([("first.cl", "// 1\n// 2\n"), ("my kernel.cl", BROKEN)])
    with raises("BUILD_PROGRAM_FAILURE", "my kernel.cl:3:12: error: .*missing") as caught:
        program.build()
    error = caught.value
    first = next(each for each in error.diagnostics if each.severity == "error")
    assert (first.file, first.line, first.column) == ("my kernel.cl", 3, 12)
    assert (program.diagnostics, program.get_build_log()) == (error.diagnostics, error.log)
    assert pickle.loads(pickle.dumps(error)).diagnostics == error.diagnostics
    with raises("BUILD_PROGRAM_FAILURE", "h.h:3:12"):
        context.create_program('#include "h.h"').build(headers={"h.h": BROKEN})


@pytest.mark.parametrize("options", ["-no-such-option", '-DV="1', "-I"])
def test_bad_options_are_a_failed_build(context, options):
    program, calls = context.create_program(VALUE), Calls()
    with raises("INVALID_BUILD_OPTIONS") as caught:
        program.build(options)
    assert isinstance(caught.value, CLBuildException)
    program.build(options, callback=calls)
    assert calls.next()[0].get_build_status() is Status.BUILD_ERROR
    assert program.get_build_log()
    assert program.build().is_executable


def test_sources_that_are_refused_or_empty(context, tmp_path):
    (tmp_path / "wide.cl").write_text(VALUE, "utf-16")
    with raises("INVALID_VALUE", "UTF-16"):
        context.create_program(tmp_path / "wide.cl")
    for source in None, [], [None], {}:
        with raises("INVALID_VALUE"):
            context.create_program(source)
    assert context.create_program("").build().create_kernels() == {}
    kernels = context.create_program(VALUE + "kernel void bare() {}").build().create_kernels()
    assert {name: kernel.num_args for name, kernel in kernels.items()} == {"value": 1, "bare": 0}
    with raises("INVALID_KERNEL_NAME", "did you mean 'value'"):
        context.create_program(VALUE).build().create_kernel("valeu")


def test_a_build_in_progress(context, queue, monkeypatch):
    gate, calls = hold_builds(monkeypatch, context), Calls()
    program = context.create_program(VALUE)
    first = program.build_async("-DV=2", callback=calls)
    assert program.get_build_status() is Status.BUILD_IN_PROGRESS
    with raises("INVALID_OPERATION", "supersede"):
        program.build(callback=calls)
    assert first.cancel()
    assert concurrent.futures.wait([first], TIMEOUT).done
    assert calls.next()[0].build_cancelled
    assert program.get_build_status() is Status.BUILD_ERROR
    second = program.build_async("-DV=2", callback=calls)
    third = program.build_async("-DV=3", callback=calls, supersede=True)
    gate.set()
    assert second.cancelled()
    assert value_of(queue, third.result(TIMEOUT)) == 3
    assert not third.cancel()
    context.release()
    assert len(calls.rest()) == 2


def test_builds_can_be_awaited_together(context):
    async def main():
        futures = [context.create_program(source).build_async() for source in (VALUE, BROKEN)]
        return await asyncio.gather(*futures, return_exceptions=True)

    good, bad = asyncio.run(main())
    assert good.is_executable
    assert isinstance(bad, CLBuildException)


def test_compile_link_and_libraries(context, queue, tmp_path):
    (tmp_path / "n.h").write_text("#define N 0\n")
    main = context.create_program(MAIN).compile()
    seven = context.create_program(SEVEN).compile(f"-I{tmp_path}", headers={"n.h": "#define N 7"})
    assert (main.binary_type, main.is_executable) == (BinaryType.COMPILED_OBJECT, False)
    library = context.link_programs([seven], "-create-library")
    assert library.binary_type is BinaryType.LIBRARY
    loaded = [context.create_program(each.binaries) for each in (main, library)]
    assert loaded[1].binary_type is BinaryType.LIBRARY
    for inputs in [main, seven], [main, library], loaded:
        linked = context.link_programs(inputs)
        assert (linked.binary_type, value_of(queue, linked)) == (BinaryType.EXECUTABLE, 7)
    assert value_of(queue, context.create_program(linked.binaries).build()) == 7
    with raises("INVALID_BINARY"):
        loaded[0].build()
    for refused in linked.build, loaded[0].compile, lambda: context.link_programs([main, linked]):
        with raises("INVALID_OPERATION"):
            refused()
    with raises("INVALID_LINKER_OPTIONS"):
        context.link_programs([main, seven], "-no-such-option")
    with raises("COMPILE_PROGRAM_FAILURE", "missing"):
        context.create_program(BROKEN).compile()


def test_a_link_failure_names_the_symbol(context):
    main = context.create_program(MAIN).compile()
    twins = [context.create_program(SEVEN).compile(headers={"n.h": f"#define N {n}"}) for n in "12"]
    for inputs in [main], [main, *twins]:
        with raises("LINK_PROGRAM_FAILURE", "seven") as caught:
            context.link_programs(inputs)
        assert "seven" in caught.value.program.get_build_log()
    calls = Calls()
    linked = context.link_programs([main], callback=calls)
    assert calls.next() == (linked,)
    assert linked.get_build_status() is Status.BUILD_ERROR


def test_binaries_keep_argument_types(context, device, queue):
    source = "typedef float real; kernel void k(global real *v, real x) { v[0] = x; }"
    binary = context.create_program(source).build().binaries[device]
    program = context.create_program({device: binary})
    assert (program.source, program.is_executable) == ("", False)
    out = context.create_buffer(1, dtype=np.float32)
    queue.put_task(program.build().create_kernel("k").set_arg("x", 3).set_arg("v", out))
    assert read(queue, out) == [3.0]
    for damaged in b"junk", binary[:-1], binary[:-9] + bytes([binary[-9] ^ 1]) + binary[-8:]:
        with raises("INVALID_BINARY"):
            context.create_program({device: damaged})


@pytest.mark.driver_only
def test_another_drivers_binary_is_rebuilt(context, device, queue):
    from jocl.backend.opencl import binary

    stored = binary.decode(context.create_program(VALUE).build("-DV=2").binaries[device])
    foreign = binary.encode(stored._replace(device="another", code=b"other code"))
    assert value_of(queue, context.create_program({device: foreign}).build()) == 2


def test_a_builder_saves_loads_and_pickles(context, device, queue, tmp_path):
    builder = context.create_program(VALUE).prepare().with_define("V", 2).with_defines(V=3)
    builder.with_option(CompilerOptions.ENABLE_MAD).for_device(device)
    assert builder.options == "-cl-mad-enable -D V=3"
    assert value_of(queue, builder.build()) == 3
    builder.save(tmp_path / "saved")
    loaded = CLProgramBuilder.load_configuration(tmp_path / "saved", context)
    assert loaded.program.source == ""
    assert value_of(queue, loaded.build()) == 3
    assert value_of(queue, loaded.with_define("V", 2).build()) == 2
    assert value_of(queue, pickle.loads(pickle.dumps(builder)).build(context)) == 3
    assert value_of(queue, builder.clone().reset().build(context)) == 1
    with raises("INVALID_VALUE", "no intact"):
        CLProgramBuilder.load_configuration(io.BytesIO(b"[1"))


def test_a_version_1_configuration_opens(context, queue):
    saved = b"""{"format": "jocl build configuration", "version": 1,
    "sources": [["k.cl", "kernel void value(global int *out) { out[0] = V; }"]],
    "source_folders": [], "options": ["-w"], "defines": {"V": "-D V=9"}, "include_folders": [],
    "headers": {}, "devices": ["gone / gone"], "binaries": {"gone / gone": "AAAA"}}"""
    assert (
        value_of(queue, CLProgramBuilder.load_configuration(io.BytesIO(saved), context).build())
        == 9
    )


@pytest.mark.parametrize("options", ["-D", "-U", "-D ''", "-D 1=2", "-create-library"])
def test_malformed_options_are_refused_alike_everywhere(context, options):
    with raises("INVALID_BUILD_OPTIONS", "option '-"):
        context.create_program(VALUE).build(options)


def test_options_keep_their_order_and_their_values(context, queue, tmp_path):
    folder = tmp_path / "Zoë's headers"
    folder.mkdir()
    (folder / "v.h").write_text("#define V 7\n")
    program = context.create_program(io.StringIO(f'#include "v.h"\n\ufeff{VALUE}'))
    for options in ("-I", folder), (["-I", str(folder)],), ("-I", f'"{folder}"'):
        assert result_of(queue, program.build(*options).create_kernel("value")) == 7
    program = context.create_program(VALUE)
    assert result_of(queue, program.build("-DV=2 -UV").create_kernel("value")) == 1
    program.prepare().with_options("-U", "V", "-D", "W", "-D", "V=3").build()
    assert result_of(queue, program.create_kernel("value")) == 3


def test_errors_of_the_linker_and_in_files_with_accents_have_places(context):
    def place_of_error(make):
        with pytest.raises(CLBuildException) as caught:
            make()
        return next((d.file, d.line) for d in caught.value.diagnostics if d.severity == "error")

    assert place_of_error(context.create_program([("né.cl", BROKEN)]).build) == ("né.cl", 3)
    text = "int twice(int);\nkernel void k(global int *v) { *v = twice(*v); }"
    caller = context.create_program([("k.cl", text)])
    assert place_of_error(caller.build) == ("k.cl", 2)
    callee = context.create_program([("twice.cl", "int twice(int x) { return 2 * x; }")])
    parts = [caller.compile(), callee.compile()]
    assert place_of_error(lambda: context.link_programs([*parts, callee])) == ("twice.cl", 1)
    assert context.link_programs(parts, CompilerOptions.FAST_RELAXED_MATH).is_executable


def test_the_intended_header_wins(context, queue, tmp_path, monkeypatch):
    def value(program):
        return result_of(queue, program.create_kernel("value"))

    monkeypatch.chdir(tmp_path)
    (tmp_path / "v.h").write_text("#define V 2")
    builder = context.create_program(f'#include "v.h"{VALUE}').prepare().with_include_folder(".")
    assert value(builder.build()) == 2
    (tmp_path / "v.h").write_text("#define V 3")
    assert value(builder.build(context)) == 3
    assert value(builder.with_header("v.h", "#define V 4").build()) == 4
