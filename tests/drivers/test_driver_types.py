"""Values are packed by the types that the driver saw, not those that jocl's front end would."""

import threading

import numpy as np
import pytest
from driver_support import TIMEOUT, falsify, first_int, record_calls
from pyopencl import kernel_arg_info

from jocl import CLException
from jocl.backend import constants as cl
from jocl.backend.opencl import binary, builder
from jocl.backend.opencl.outline import seems_to_take_own_types, without_functions

on_drivers = pytest.mark.driver_only
DISPUTED = """
#ifdef __clang__
typedef int number;
#else
typedef float number;
#endif
"""
TAKES_A_NUMBER = DISPUTED + "kernel void k(global int *out, number a) { *out = a; }"


@on_drivers
def test_every_kind_of_type_is_the_drivers(context, queue):
    source = """
        #ifdef __clang__
        typedef long wide;
        #define COUNT 3
        #else
        typedef char wide;
        #define COUNT 2
        #endif
        typedef struct { char tag; wide big; number parts[COUNT]; float2 pair; } Record;
        struct outer { short n; Record inner; };
        enum mode { DOWN = -1, UP = 1 };
        typedef global number *numbers;
        typedef sampler_t picker;
        kernel void k(global int *out, number a, struct outer b, enum mode c, numbers d) {
          *out = a + b.n + (b.inner.big >> 32) + b.inner.parts[2] + b.inner.pair.y + c + d[0];
        }
        kernel void other(global Record *records, picker s, global void *any) {}
    """
    program = context.create_program(DISPUTED + source).build()
    record = 1, 100 << 32, (0, 0, 1000), (0, 10000)
    numbers = context.create_buffer(np.array([100000], np.int32))
    assert first_int(queue, program, 2, (10, record), -1, numbers) == 111111
    dtype = program.dtype_of("Record")
    assert (dtype.itemsize, dtype["big"], dtype["parts"].shape) == (40, np.int64, (3,))
    signatures = context._handle.build(*_request(context, DISPUTED + source)).code.signatures
    assert signatures["k"].parameters[4].type.name == "int"
    records, sampler, _ = signatures["other"].parameters
    assert (records.type.size, sampler.kind) == (40, "sampler")


def _request(context, text):
    request = builder.BuildRequest("build", (("k.cl", text),), (), {})
    return context.devices[0]._handle, request, builder.Cancellation()


@on_drivers
def test_a_struct_with_other_members_takes_only_bytes(context, queue):
    program = context.create_program(
        DISPUTED
        + """
        #ifdef __clang__
        typedef struct { int a, hidden, b; } Longer;
        typedef struct { int theirs; } Renamed;
        #else
        typedef struct { int a, b; } Longer;
        typedef struct { int ours; } Renamed;
        #endif
        kernel void k(global int *out, Longer x, Renamed y, number z) { *out = x.b + y.theirs + z; }
        """
    ).build()
    longer, renamed = np.array([0, 0, 1], np.int32), np.int32(10)
    assert first_int(queue, program, longer, renamed, 100) == 111
    for arguments in ((0, 1), renamed, 0), (longer, (10,), 0):
        with pytest.raises(CLException, match="could not resolve"):
            first_int(queue, program, *arguments)


@on_drivers
def test_functions_that_only_a_driver_compiles_hide_no_type(context, queue):
    header = "typedef struct { int n; float x; } T;\nint id(int n) { return __extension__ n; }"
    source = """
        #include "t.h"
        kernel void k(global int *out, T a) { *out = __builtin_choose_expr(1, id(a.n), 0) * a.x; }
    """
    program = context.create_program(source).prepare().with_header("t.h", header).build()
    assert first_int(queue, program, (4, 1.5)) == 6


@on_drivers
def test_types_are_learnt_only_when_needed(context, monkeypatch):
    builds, parsed = record_calls(monkeypatch, "build_program"), []
    parse = builder._parse
    monkeypatch.setattr(builder, "_parse", lambda request: parsed.append(1) or parse(request))
    program = context.create_program(DISPUTED + "kernel void k(global int *out) {}").build()
    assert (len(builds), parsed) == (1, [])
    assert program.dtype_of("number") == np.int32


@on_drivers
def test_each_linked_unit_has_its_own_types(context, queue):
    other = "typedef float number; kernel void other(number a) {}"
    units = [context.create_program(text).compile() for text in (other, TAKES_A_NUMBER)]
    assert first_int(queue, context.link_programs(units), 3) == 3


@on_drivers
def test_the_guesses_in_an_old_binary_are_not_trusted(context, queue, device):
    stored = binary.decode(context.create_program(TAKES_A_NUMBER).build().binaries[device])
    guesses = builder._parse(builder.BuildRequest(*stored.recipe[:4]))
    assert guesses.types["number"].name == "float"
    old = binary.encode(stored._replace(description=guesses, is_confirmed=False))
    assert first_int(queue, context.create_program({device: old}).build(), 3) == 3


@on_drivers
@pytest.mark.parametrize("answer", [cl.CL_KERNEL_ARG_INFO_NOT_AVAILABLE, b"\xfe\x01\0"])
def test_without_argument_info_the_driver_confirms_the_signature(
    context, queue, monkeypatch, answer
):
    falsify(monkeypatch, "get_kernel_arg_info", {kernel_arg_info.TYPE_NAME: answer})
    program = context.create_program(
        TAKES_A_NUMBER
        + """
        #ifdef __clang__
        #define N int
        #else
        #define N float
        #endif
        kernel void by_macro(N a) {}
        kernel void tables(constant const int *spelt, int a) {}
        """
    ).build()
    assert first_int(queue, program, 3) == 3
    program.create_kernel("tables").set_args(None, 3)
    with pytest.raises(CLException, match="could not resolve"):
        program.create_kernel("by_macro").set_args(3)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("typedef int T; T f(T a) { if (a) { '}'; } /* } */ } T x;", "typedef int T; T x;"),
        ("struct S f(void) {\n#define N 1\n}", "#define N 1"),
        ("DECLARE(T) kernel void k(T a) {}", "DECLARE(T)"),
        ("__attribute__((x)) kernel void k(T a) {}", ""),
        ("struct ALIGN(8) { int a; } s;", None),
        ("constant S s = (S){1};", None),
        ("#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}", None),
    ],
)
def test_an_outline_keeps_what_types_depend_on(text, left):
    assert without_functions(text).split() == (text if left is None else left).split()


@on_drivers
def test_types_are_guessed_once_while_the_driver_builds(context, queue, monkeypatch):
    parse, run, parsed, started = builder._parse, builder._run, [], threading.Event()

    def noting_parse(request):
        parsed.append(request)
        started.set()
        return parse(request)

    def run_after_that(*arguments, **keywords):
        assert started.wait(TIMEOUT)
        return run(*arguments, **keywords)

    monkeypatch.setattr(builder, "_parse", noting_parse)
    monkeypatch.setattr(builder, "_run", run_after_that)
    assert first_int(queue, context.create_program(TAKES_A_NUMBER).build(), 7) == 7
    assert len(parsed) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("kernel void k(global const struct s *a) {}", True),
        ("__kernel __attribute__((vec_type_hint(int))) void k(int a, __local Cell *b) {}", True),
        ("kernel void k(__global unsigned *a, /* Cell b, */ read_only image2d_t c) {}", False),
        ("void helper(Cell a) {} kernel void k() {} kernel void j(const float4 a) {}", False),
    ],
)
def test_a_guess_at_whether_kernels_take_their_own_types(source, expected):
    unit = binary.Recipe("build", (("k.cl", source),), (), {}, ())
    assert seems_to_take_own_types(unit) == expected
