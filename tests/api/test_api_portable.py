"""One binary serves every device and system."""

import ntpath
import os

import pytest
from api_support import raises, result_of

from jocl import CLContext, CLPlatform
from jocl.backend.cpu import binary
from jocl.backend.envelope import join_sections
from jocl.backend.quick_dataclasses import replace

MAIN = """
#include "util.h"
#include <lib/deep.h>
#include "other.h"
#include "given.h"
#include CHOSEN
kernel void k(global int *out) { *out = FIRST + SECOND + ABOVE + GIVEN + COMPUTED + OPTION; }
"""
HEADERS = {
    "first é/util.h": "#define FIRST 1",
    "first é/computed.h": "#define COMPUTED 20000",
    "second/util.h": '#define SECOND 10\n#include "../above.h"',
    "second/lib/deep.h": '#include "../util.h"',
    "second/other.h": '#include "util.h"',
    "above.h": "#define ABOVE 100",
}
SUM = 321111


@pytest.fixture
def built_in():
    with CLContext.create(platform=CLPlatform.list_platforms(backend="llvmlite")[0]) as context:
        yield context


def binary_without_its_files(context, folder, make=lambda program: program.binaries.popitem()[1]):
    for name, text in HEADERS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    options = "-I", folder / "first é", "-I", folder / "second", "-DOPTION=300000"
    program = context.create_program(f'#define CHOSEN "computed.h"\n{MAIN}')
    data = make(program.build(*options, headers={"given.h": "#define GIVEN 1000\n"}))
    for name in HEADERS:
        (folder / name).unlink()
    return data


def result_from(context, data):
    program = context.create_program(dict.fromkeys(context.devices, data)).build()
    return result_of(context.create_command_queue(), program.create_kernel("k"))


def test_every_device_opens_a_binary_of_the_built_in_one(context, built_in, tmp_path):
    assert result_from(context, binary_without_its_files(built_in, tmp_path)) == SUM


def test_the_built_in_device_opens_every_binary(context, built_in, tmp_path):
    assert result_from(built_in, binary_without_its_files(context, tmp_path)) == SUM


def test_libraries_and_linked_programs_cross_over(context, built_in):
    for maker, user in (context, built_in), (built_in, context):
        main = maker.create_program("int f(void); kernel void k(global int *v) { *v = f(); }")
        helper = maker.create_program("int f(void) { return N; }").compile("-DN=7")
        library = maker.link_programs([helper], "-create-library")
        whole = maker.link_programs([main.compile(), library])
        assert result_from(user, whole.binaries.popitem()[1]) == 7
        parts = [
            user.create_program({user.devices[0]: each.binaries.popitem()[1]})
            for each in (main, library)
        ]
        kernel = user.link_programs(parts).create_kernel("k")
        assert result_of(user.create_command_queue(), kernel) == 7


def test_a_binary_from_another_system_finds_its_headers(context, built_in, tmp_path):
    def elsewhere(path):
        if os.name == "nt":
            return path.replace("\\", "/").removeprefix(tmp_path.drive)
        return ntpath.join("C:", path.replace("/", "\\")) if os.path.isabs(path) else path

    recipe = binary.recipe_of(binary_without_its_files(built_in, tmp_path))
    (unit,) = recipe.units
    files = {elsewhere(path): text for path, text in unit.files.items()}
    unit = unit._replace(options=tuple(map(elsewhere, unit.options)), files=files)
    sections = replace(recipe, units=(unit,)).encode(), b"another machine"
    assert result_from(context, binary.ENVELOPE.wrap(join_sections(sections))) == SUM


def test_a_portable_binary_has_the_headers_that_only_a_driver_includes(context, built_in, tmp_path):
    (tmp_path / "driver.h").write_text("#define N 2\n")
    source = """
        #ifdef __JOCL__
        #define N 1
        #else
        #include "driver.h"
        #endif
        kernel void k(global int *v) { *v = N; }"""
    data = built_in.create_program(source).build("-I", tmp_path).create_portable_binary()
    (tmp_path / "driver.h").unlink()
    assert result_from(context, data) == (1 if context.platform is built_in.platform else 2)


@pytest.mark.driver_only
def test_a_portable_binary_must_suit_the_built_in_device(context):
    source = "#ifdef __JOCL__\n#error not here\n#endif\nkernel void k(global int *v) {}"
    with raises("BUILD_PROGRAM_FAILURE", "(?s)portable.*not here"):
        context.create_program(source).build().create_portable_binary()
