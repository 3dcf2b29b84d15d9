"""The preprocessor: what sources expand to, and what is said about wrong ones."""

import json
import math
import os
import re
import shlex

import pytest

import jocl
from jocl.backend.compiler.abi import EXTENSIONS
from jocl.backend.compiler.frontend import limits
from jocl.backend.compiler.frontend.diagnostics import MAX_ERRORS, BuildAbandoned, Reporter
from jocl.backend.compiler.frontend.files import Files, is_current
from jocl.backend.compiler.frontend.lexer import render
from jocl.backend.compiler.frontend.preprocessor import preprocess
from jocl.backend.compiler.ir import Site
from jocl.backend.options import parse_options


def run(source, options="", headers=None, files=None):
    """The tokens but for the last, and the reporter."""
    parsed = parse_options(shlex.split(options) if isinstance(options, str) else options)
    reporter = Reporter(
        no_warnings=parsed.no_warnings, warnings_are_errors=parsed.warnings_are_errors
    )
    pieces = [source] if isinstance(source, str) else source
    try:
        *tokens, end = preprocess(pieces, parsed, headers or {}, reporter, files).tokens()
    except BuildAbandoned:
        return [], reporter
    assert end.kind == "end"
    return tokens, reporter


def expand(*arguments, **keywords):
    tokens, reporter = run(*arguments, **keywords)
    assert reporter.log == ""
    return " ".join(token.text for token in tokens)


EXPANSIONS = [
    ("", ""),
    ("#define u8 (uchar)\nu8'a' u8\"a\" u'a'", "( uchar ) 'a' u8\"a\" u'a'"),
    ("a+++b>>=c->d...e", "a ++ + b >>= c -> d ... e"),
    ("1.e+3f .5 0x1p-2 1+2 0xe+1 v.s01", "1.e+3f .5 0x1p-2 1 + 2 0xe+1 v . s01"),
    ("a<:1:> <% %>\n%:define B(x) x%:%:1\nB(c)", "a [ 1 ] { } c1"),
    ("??=define A ??( ??/\n??)\nA", "[ ]"),
    ('"/* no */" \'"\' /* " */ "\\"//" // it\'s', '"/* no */" \'"\' "\\"//"'),
    ("a/**/b /*/ c */ d // e \\\n f\ng", "a b d g"),
    ("fl\\\noat x\\  \ny", "float xy"),
    ("größe e\u0301 $a\u00a0b\0", "größe e\u0301 $a b"),
    ("/* \n */ # /**/ define A 1 /* \n */ + 2\nA\n#\n", "1 + 2"),
    ("#define A (x)\n#define B() 2\nA B() B", "( x ) 2 B"),
    ("#define A A + B\n#define B A\nA B", "A + A A + B"),
    ("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2 * 9 * g"),
    ("#define f(x) x\n#define A f(A\nA)", "A"),
    ("#define f(x) [x]\nf\n(\n(a,b)\n) f(f)(1) f(f(1))", "[ ( a , b ) ] [ f ] ( 1 ) [ [ 1 ] ]"),
    ("#define f(x,y) x y\nf(1,\n#ifdef f\n2\n#else\n3\n#endif\n)", "1 2"),
    ("#define S(x) #x\nS( a  +\n b ) S() S(\"\\n\" '\\'')", r'''"a + b" "" "\"\\n\" '\\''"'''),
    ("#define S(x) #x\n#define X(x) S(x)\n#define N 4\nS(N) X(N) X(a N+N)", '"N" "4" "a 4+4"'),
    ("#define C(a,b) a##b\n#define N 4\nC(float,N) C(,N) C(N,) C(,) C(<,<=)", "floatN 4 4 <<="),
    ("#define t(x,y,z) a x##y##z\nt(1,,3) t(,,3) t(,,) t(1 2,3,4 5)", "a 13 a 3 a a 1 234 5"),
    ("#define AB 1\n#define X A ## B\nX", "1"),
    ("#define H # ## #\n#define S(a) #a\n#define X(a) S(a)\nX(x H y)", '"x ## y"'),
    ("#define V(...) [__VA_ARGS__] #__VA_ARGS__\nV() V(1, 2)", '[ ] "" [ 1 , 2 ] "1, 2"'),
    ("#define P(f, ...) p(f, ##__VA_ARGS__)\nP(a) P(a,b,c)", "p ( a ) p ( a , b , c )"),
    ("#define P(f, rest...) f(rest)\nP(g, 1, 2) P(g)", "g ( 1 , 2 ) g ( )"),
    ("#define E\n#define f(x) 1\n#define I(x) x\nf E () I(f E ())", "f ( ) 1"),
    ("#define A 1\n#define A  1\n#undef A\nA\n#undef A", "A"),
    ("#define M_PI 3\nM_PI", "3"),
    ('#define A 1\n#pragma push_macro("A")\n#undef A\nA\n#pragma pop_macro("A")\nA', "A 1"),
    (
        '#define A 1\n#pragma push_macro("A")\n#undef A\n#define A 2\n'
        'A; _Pragma("pop_macro(\\"A\\")"); A',
        "2 ; ; 1",
    ),
    ("#define L __LINE__\n\nL __FILE__ \\\n__LINE__", '3 "<source>" 4'),
    ('#line 40 "a\\\\b"\n__LINE__ __FILE__\n# 7 "c" 2\n\n__LINE__ __FILE__', '40 "a\\\\b" 8 "c"'),
    ("#define T(x) x x\n__COUNTER__ T(__COUNTER__) __COUNTER__", "0 1 1 2"),
    ("#if 0\n#bad it's\n#if 1/0\n#else\na\n#endif\n#elif 1\nb\n#elif 1/0\n#else\nc\n#endif", "b"),
    ("#ifdef A\na\n#elifndef B\nb\n#endif", "b"),
    ("INFINITY NAN NULL", '__builtin_inff ( ) __builtin_nanf ( "" ) ( ( void * ) 0 )'),
]


@pytest.mark.parametrize(("source", "expected"), EXPANSIONS)
def test_expansion(source, expected):
    assert expand(source) == expected


@pytest.mark.parametrize("source", [source for source, _ in EXPANSIONS if "##" not in source])
def test_rendered_text_gives_the_same_tokens(source):
    tokens, _ = run(source)
    assert expand(render(tokens)) == expand(source)


def test_rendered_text_keeps_lines_pragmas_and_token_boundaries():
    source = '#define M -\n\n-M a\n_Pragma("unroll 2") b\n#pragma OPENCL EXTENSION all:enable\nc'
    source += "\n#pragma pack(push, 1)\n#pragma STDC FP_CONTRACT OFF"
    tokens, _ = run([("k.cl", source)])
    again, _ = run(render(tokens))
    assert [(t.text, t.file, t.line) for t in again] == [(t.text, t.file, t.line) for t in tokens]


TRUE_CONDITIONS = """
    1 + 2 * 3 == 7 && (1 + 2) * 3 == 9 && 8 - 2 - 1 == 5
    -7 / 2 == -3 && -7 % 2 == -1 && - - 1 == 1 && ~0 == -1 && !!5 == 1
    -1 < 0 && -1 > 0u && (1 ? -1 : 0u) > 0 && 0xffffffffffffffff > 0
    1 << 62 > 0 && -8 >> 1 == -4 && (1 << 100000000000) == 0
    (6 & 3 | 8 ^ 1) == 11 && 010 == 8 && 0b11 == 3 && 10UL == 10ll
    (0 ? 1 : 0 ? 2 : 3) == 3 && (1 ? 0 ? 4 : 5 : 6) == 5 && (1, 2) == 2
    (1 || 1 / 0) && !(0 && 1 / 0) && (1 ? 2 : 1 % 0)
    'a' == 97 && '\\n' == 10 && '\\377' == -1 && '\\x41' == 65 && '\\'' == 39
    unknown == 0 && true && !false
    defined NULL && defined(INT_MAX) && !defined nothing && defined __has_include
    __OPENCL_VERSION__ == CL_VERSION_3_0 && __OPENCL_C_VERSION__ < CL_VERSION_2_0
    cl_khr_fp64 && __IMAGE_SUPPORT__ && cl_khr_fp16 && !defined __FAST_RELAXED_MATH__
    INT_MIN < 0 && LONG_MIN < INT_MIN && ULONG_MAX > UINT_MAX && CLK_RGBA == 0x10B5
    CLK_FLOAT == 0x10DE && (CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR) == 0x26
    __has_builtin(clamp) && !__has_builtin(__builtin_amdgcn_nothing) && !__has_feature(blocks)
    __has_attribute(__packed__) && !__has_attribute(nothing) && !__has_include(<nothing.h>)
""".strip().splitlines()


@pytest.mark.parametrize("condition", TRUE_CONDITIONS)
def test_condition(condition):
    assert expand(f"#if {condition}\nyes\n#endif\n#if !({condition})\nno\n#endif") == "yes"


def test_math_constants_are_the_nearest_doubles():
    mpmath = pytest.importorskip("mpmath")
    with mpmath.workprec(200):
        pi, log, sqrt = +mpmath.pi, mpmath.log, mpmath.sqrt
        exact = {"E": +mpmath.e, "LOG2E": 1 / log(2), "LOG10E": 1 / log(10), "LN2": log(2)}
        exact |= {"LN10": log(10), "PI": pi, "PI_2": pi / 2, "PI_4": pi / 4, "1_PI": 1 / pi}
        exact |= {"2_PI": 2 / pi, "2_SQRTPI": 2 / sqrt(pi), "SQRT2": sqrt(2), "SQRT1_2": sqrt(0.5)}
        for name, value in exact.items():
            double = float(expand(f"M_{name}"))
            assert abs(double - value) <= math.ulp(double) / 2, name


@pytest.mark.parametrize(
    ("pragma", "expected"),
    [
        ("unroll", "unroll"),
        ("unroll N", "unroll 4"),
        ("unroll(N * 2)", "unroll 8"),
        ("unroll count + N", "unroll count + 4"),
        ("nounroll", "nounroll"),
        ("clang loop unroll(disable)", "nounroll"),
        ("clang loop vectorize(enable) unroll(full)", "unroll"),
        ("clang loop unroll_count(N) vectorize(enable)", "unroll 4"),
        ("OPENCL FP_CONTRACT OFF", "FP_CONTRACT OFF"),
        ("STDC FP_CONTRACT DEFAULT", "FP_CONTRACT DEFAULT"),
        ("clang fp contract(fast)", "FP_CONTRACT ON"),
        ("OPENCL EXTENSION cl_khr_fp64:enable", "EXTENSION cl_khr_fp64 enable"),
        ("pack()", "pack"),
        ("pack(N)", "pack 4"),
        ("pack(push, label, 2)", "pack push 2"),
        ("pack(pop)", "pack pop"),
        ("omp parallel for", ""),
        ("", ""),
    ],
)
def test_pragma(pragma, expected):
    prelude = "#define N 4\n#define unroll no\n#define P(x) _Pragma(#x)\n#define I(x) x\n"
    for form in (f"#pragma {pragma}", f"P({pragma})", f"I(\n#pragma {pragma}\n)"):
        tokens, reporter = run(f"{prelude}a\n{form}\nb")
        assert reporter.log == ""
        middle = [("pragma", expected)] if expected else []
        assert [(t.kind, t.text) for t in tokens] == [("name", "a"), *middle, ("name", "b")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a /* b", "1:3: error: unterminated /* comment"),
        ('a\n "b', '2:2: error: missing terminating " character'),
        ("a @", "1:3: error: unexpected character '@'"),
        ("a \u2212 b", "1:3: error: unexpected character '\u2212' (U+2212)"),
        ("#defin A", "1:2: error: unknown directive '#defin'; did you mean '#define'?"),
        ("#define", "1:2: error: #define needs the name of a macro"),
        ("#ifdef 3\n#endif", "1:8: error: #ifdef needs the name of a macro"),
        ("#define defined", "1:9: error: 'defined' cannot be the name of a macro"),
        ("#define f(a,a)", "1:13: error: duplicate macro parameter name 'a'"),
        ("#define f(a", "1:11: error: missing ')' in macro parameter list"),
        ("#define f(a b)", "1:13: error: expected ',' or ')' in macro parameter list"),
        ("#define f(a) #b", "1:14: error: '#' is not followed by a macro parameter"),
        ("#define A b ##", "1:13: error: '##' cannot be at either end of a macro's replacement"),
        ("#define A 1\n#define A 2", "2:9: warning: macro 'A' is redefined"),
        ("#define f(a)\nf(1,2)", "2:1: error: macro 'f' takes 1 argument, but is given 2"),
        ("#define f(a)\nf(1", "2:1: error: missing ')' in the call of macro 'f'"),
        ("#define f +##-\nf", "2:1: error: pasting '+' and '-' does not give a single token"),
        ("#if 1", "1:2: error: #if without #endif"),
        ("#endif", "1:2: error: #endif without #if"),
        ("#if 1\n#else\n#else\n#endif", "3:2: error: #else after #else"),
        ("#if 1\n#endif A", "2:8: warning: extra tokens at the end of #endif"),
        ("#if\n#endif", "1:2: error: expected a value after 'if'"),
        ("#if (1\n#endif", "1:5: error: '(' has no ')' after it"),
        ("#if (1 ? 2)\n#endif", "1:8: error: '?' has no ':' after it"),
        ("#if 1 / 0\n#endif", "1:7: error: division by zero in a condition"),
        ("#if 1.5\n#endif", "1:5: error: expected an integer in the condition, not '1.5'"),
        ("#if defined\n#endif", "1:5: error: 'defined' needs one name as its operand"),
        ("#include", '1:2: error: expected "FILENAME" or <FILENAME>'),
        ("#line x", "1:7: error: #line needs a decimal number below 2147483648"),
        ("#error don't  do it", "1:2: error: don't  do it"),
        ("#warning mind\x1b the gap", "1:2: warning: mind\ufffd the gap"),
        ("_Pragma(x)", "1:1: error: _Pragma needs one string literal in parentheses"),
        (
            "#pragma OPENCL EXTENSION cl_amd_printf : enable",
            "1:26: warning: this device does not have the extension 'cl_amd_printf'",
        ),
    ],
)
def test_message(source, expected):
    _, reporter = run(source)
    assert str(reporter.diagnostics[0]) == f"<source>:{expected}"
    assert reporter.has_errors == ("error:" in expected)


def test_the_log_shows_the_include_and_macro_chains():
    headers = {"a.h": "#define INNER @\n#define OUTER 1 + INNER\n\tx = OUTER;"}
    _, reporter = run([("k.cl", '\n#include "a.h"')], headers=headers)
    assert reporter.log == (
        "In file included from k.cl:2:\n"
        "a.h:3:6: error: unexpected character '@'\n"
        "    x = OUTER;\n"
        "        ^~~~~\n"
        "a.h:2:19: note: expanded from macro 'OUTER'\n"
        "#define OUTER 1 + INNER\n"
        "                  ^~~~~\n"
        "a.h:1:15: note: expanded from macro 'INNER'\n"
        "#define INNER @\n"
        "              ^\n"
    )


def test_a_long_line_is_clipped_around_the_caret():
    _, reporter = run("a " * 5000 + "@" + " b" * 5000)
    _, line, caret = reporter.log.splitlines()
    assert len(line) < 200
    assert line[caret.index("^")] == "@"


def test_reports_at_a_site_or_nowhere():
    _, reporter = run([("k.cl", "a\n b")])
    reporter.error(Site("k.cl", 2, 2), "here")
    reporter.error(Site("k.cl", 2, 2), "here")
    reporter.note(None, "belongs to the repeat")
    reporter.warning(None, "nowhere")
    assert reporter.log == "k.cl:2:2: error: here\n b\n ^\nwarning: nowhere\n"


def test_warnings_can_be_silenced_or_made_errors():
    source = "#define A 1\n#define A 2"
    assert run(source, "-w")[1].log == run(source, "-w -Werror")[1].log == ""
    assert [item.severity for item in run(source, "-Werror")[1].diagnostics] == ["error", "note"]


def test_errors_are_capped():
    _, reporter = run("@\n" * 1000)
    assert len(reporter.diagnostics) == MAX_ERRORS + 1
    assert "too many errors" in reporter.diagnostics[-1].message


def test_options_define_macros():
    options = "-DA -D B=2 -D 'F(x)=x + 1' -DC= -DD -UD '-DN=1\n#error' -cl-std=CL1.1"
    assert expand("A B F(3) C D N __OPENCL_C_VERSION__", options) == "1 2 3 + 1 D 1 # error 110"
    assert expand("__FAST_RELAXED_MATH__", "-cl-fast-relaxed-math") == "1"


def test_named_pieces_count_their_own_lines_and_unnamed_ones_are_joined():
    tokens, _ = run(["\ufeffa\nb", "\ufeffc\n#if 1", ("x.cl", "\ufeff\n d\n#endif"), ("y.cl", "e")])
    assert [(t.text, t.file, t.line, t.column) for t in tokens] == [
        ("a", "<source>", 1, 1),
        ("bc", "<source>", 2, 1),
        ("d", "x.cl", 2, 2),
        ("e", "y.cl", 1, 1),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_header_as_people_save_it(tmp_path, encoding, newline):
    folder = tmp_path / "mes en-têtes"
    folder.mkdir()
    text = "#define A 1 + \\\n 2 // café\n/* é */ A __LINE__".replace("\n", newline)
    (folder / "é.h").write_bytes(text.encode(encoding))
    assert expand('#include "é.h"', ["-I", str(folder)]) == "1 + 2 3"


def test_a_utf_16_header_is_refused_by_name(tmp_path):
    (tmp_path / "a.h").write_text("#define A", encoding="utf-16")
    _, reporter = run('#include "a.h"', files=Files(folder=str(tmp_path)))
    assert reporter.diagnostics[0].message == "'a.h' is saved as UTF-16; save it as UTF-8"


def test_each_extension_of_the_device_has_its_macro():
    (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
    extensions = platform.list_devices()[0].extensions
    assert {expand(name) for name in extensions} == {"1"}
    assert set(EXTENSIONS) == set(extensions)


def test_search_order(tmp_path):
    for path in ("own/a.h", "given/a.h", "given/b.h", "later/a.h", "later/sub/c.h"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(re.sub(r"\W", "_", path))
    source = '#include "a.h"\n#include <a.h>\n#define B <b.h>\n#include B\n#include "sub\\c.h"'
    pieces = [(str(tmp_path / "own" / "k.cl"), source)]
    options = [f"-I{tmp_path / 'given'}", f"-I{tmp_path / 'later'}"]
    assert (
        expand(pieces, options, {"b.h": "embedded"}) == "own_a_h given_a_h embedded later_sub_c_h"
    )


def test_embedded_headers_include_their_neighbours():
    headers = {"lib/a.h": '#include "b.h"\n#include "../c.h"', "lib/b.h": "b", "./c.h": "c"}
    source = '#define H "lib/a.h"\n#if __has_include(H)\n#include H\n#endif'
    assert expand(source, headers=headers) == "b c"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("#pragma once\na", "a"),
        ('_Pragma("once") a', "a"),
        ("#ifndef G\n#define G\na\n#endif\n", "a"),
        ("#ifndef G\n#define G\na\n#else\nb\n#endif", "a b"),
        ("#ifndef G\n#define G\n#endif\na", "a a"),
        ("a\n#ifndef G\n#define G\n#endif", "a a"),
    ],
)
def test_including_twice(header, expected):
    assert expand('#include "a.h"\n#include "./a.h"', headers={"a.h": header}) == expected


def test_a_guarded_header_counts_once_towards_the_size_limit():
    header = f"#ifndef G\n#define G\n/*{'x' * 1_000_000}*/a\n#endif"
    assert expand('#include "a.h"\n' * 100, headers={"a.h": header}) == "a"


def test_a_header_cannot_close_its_includers_conditional():
    _, reporter = run('#if 1\n#include "a.h"\n#endif', headers={"a.h": "#endif"})
    assert [str(item) for item in reporter.diagnostics] == ["a.h:1:2: error: #endif without #if"]


def test_a_missing_header_gets_a_near_name():
    _, reporter = run('#include "comon.h"', headers={"common.h": ""})
    assert reporter.diagnostics[0].message == "'comon.h' file not found; did you mean 'common.h'?"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_read(tmp_path):
    getattr(os, "mkfifo", os.mkdir)(tmp_path / "pipe.h")  # Windows has no pipes in folders
    assert "not found" in run("#include <pipe.h>", [f"-I{tmp_path}"])[1].log


def test_the_record_validates_and_replays_a_build(tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "a.h").write_bytes(b"old // \xe9")
    source, folder = "#define H <a.h>\n#include H", str(tmp_path)
    files = Files(folder=folder)
    assert expand(source, "-I first", files=files) == "old"
    record = json.loads(json.dumps(files.record))
    assert is_current(record, folder=folder)

    (tmp_path / "first" / "a.h").write_text("shadows")
    assert not is_current(record, folder=folder)
    (tmp_path / "first" / "a.h").unlink()
    (tmp_path / "a.h").write_text("new")
    assert not is_current(record, folder=folder)
    assert expand(source, "-I first", files=Files(record)) == "old"


def test_deep_input_needs_no_recursion():
    chain = "".join(f"#define A{n} A{n + 1}\n" for n in range(5000))
    assert expand(f"{chain}A0") == "A5000"
    assert expand("#if 1\n" * 5000 + "a\n" + "#endif\n" * 5000) == "a"
    assert expand(f"#if {'(!' * 5000}1{')' * 5000}\na\n#endif") == "a"
    depth = limits.MAX_MACRO_NESTING
    assert expand(f"#define f(x) x\n{'f(' * depth}a{')' * depth}") == "a"


def test_include_next_goes_on_after_the_header_that_holds_it(tmp_path):
    header = (
        "#if __has_include_next(<n.h>)\n#include_next <n.h>\n#endif\nint {}[__INCLUDE_LEVEL__];"
    )
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "n.h").write_text(header.format(name))
    options = parse_options([f"-I{tmp_path / name}" for name in "abc"])
    tokens = preprocess(["#include <n.h>"], options, {}, Reporter()).tokens()
    assert "".join(token.text for token in tokens) == "intc[3];intb[2];inta[1];"


def test_macros_expand_alike_all_along_a_long_stretch():
    definitions = "#define N 4\n#define TWICE(x) x x\n#define CALL TWICE\n#define OPEN TWICE(a;\n"
    statements = "a = N; b; CALL(for (;;) c += N;) d; TWICE ; OPEN e;) f;\n"
    expected = "a = 4 ; b ; " + "for ( ; ; ) c += 4 ; " * 2 + "d ; TWICE ; a ; e ; a ; e ; f ;"
    assert expand(definitions + statements * 50) == " ".join([expected] * 50)


def test_any_part_of_the_output_has_its_own_places():
    source = "#define N 4\n" + "int a = N;\nint b;\n" * 100 + "#pragma unroll\nint c;"
    stream = preprocess([source], parse_options([]), {}, Reporter())
    whole = list(map(repr, stream.tokens()))
    assert whole[-4] == "<name 'int' at <source>:203:1>"
    assert stream.pragmas == {len(whole) - 5}
    assert [repr(stream.token(index)) for index in range(len(stream))] == whole
    for start, end in (0, 3), (2, 9), (5, 5), (400, 803):
        assert list(map(repr, stream.tokens(start, end))) == whole[start:end]
