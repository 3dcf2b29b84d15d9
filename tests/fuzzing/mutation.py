"""Damages the project's own OpenCL C, and judges what the compiler makes of the result."""

import ast
import re
from pathlib import Path
from random import Random

import jocl

ROOT = Path(__file__).parents[2]
_PIECE = re.compile(r"\s*(?:[\w.]+|\"[^\"\n]*\"|[-+<>=&|#/*]{1,3}|\S)")
_WORDS = r"""
    ( ) [ ] { } ; , . -> ... : ? * & = == += ++ - ~ ! << / % # ## " ' \ /* */ // @ é
    void bool char uchar int uint long size_t half float double float2 float3 int4 uchar16 half4
    image2d_t image3d_t sampler_t event_t struct union enum typedef unsigned signed short
    const volatile restrict static extern inline kernel global local constant private read_only
    if else for while do switch case default break continue return goto sizeof vec_step typeof
    0 1 -1 3u 08 0x 1e 1.5f 1e999 0x1p 4294967296 99999999999999999999999 'a' '' "s" "\x" "%d"
    true NULL INFINITY __func__ __LINE__ __VA_ARGS__ defined _Pragma __has_include __attribute__
    .x .xyzw .s0 .sF .hi .odd [0] [] [-1] [1<<30] () (void) (int) (float4) (int*) {0} {} &a *p
    __attribute__((packed)) __attribute__((aligned(3))) __attribute__((overloadable))
    __attribute__((reqd_work_group_size(0,1,1))) __attribute__((ext_vector_type(4)))
    printf barrier get_global_id convert_int4 as_float vload4 atomic_add read_imagef select sin
""".split()  # noqa: SIM905
_LINES = [
    *["#if", "#if 0", "#if 1 /", "#ifdef", "#else", "#elif", "#endif", "#undef", "#line", "#"],
    *["#define", "#define int", "#define f(x, ...) #x x##", "#define a (a)", "#include"],
    *["#pragma unroll", "#pragma unroll -1", "#pragma OPENCL FP_CONTRACT ON", "#line 1", "\\"],
]


def source_files(*folders):
    paths = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.cl"))
    return [path.read_text(encoding="utf-8") for path in paths]


def embedded_sources(*folders):
    """The strings in Python files that look like OpenCL C; a fragment is put into a kernel."""
    sources = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            text = getattr(node, "value", None)
            if isinstance(text, str) and re.search(r"#define|kernel void|;\s*}?\s*$", text):
                whole = re.search(r"#define|kernel void", text)
                sources.add(text if whole else f"kernel void k(global int *out) {{\n{text}\n}}")
    return sorted(sources)


def mutate(seed, corpus):
    random = Random(seed)
    pieces = _PIECE.findall(random.choice(corpus))
    for _ in range(random.choice([1, 1, 1, 2, 2, 3, 8])):
        pieces = pieces or [";"]
        start = random.randrange(len(pieces))
        end = start + random.choice([1, 1, 1, 2, 3, 10])
        match random.randrange(12):
            case 0:
                del pieces[start:end]
            case 1:
                pieces[start:start] = pieces[start:end] * random.choice([1, 1, 1, 300])
            case 2:
                pieces.insert(start, f" {random.choice(_WORDS)} ")
            case 3 | 4:
                pieces[start] = f" {random.choice(_WORDS)} "
            case 5:
                donor = _PIECE.findall(random.choice(corpus))
                at = random.randrange(len(donor))
                pieces[start:start] = donor[at : at + random.randint(1, 20)]
            case 6:
                pieces.insert(start, "\n" + random.choice(_LINES) + random.choice(" \n"))
            case 7 if random.random() < 0.3:
                del pieces[start:]
            case _:
                # A piece of the same sort often keeps the syntax, and so reaches the later stages.
                sort = _sort(pieces[start])
                alike = [piece for piece in pieces + _WORDS if _sort(piece) == sort]
                pieces[start] = f" {random.choice(alike)} "
    return "".join(pieces)


def _sort(piece):
    piece = piece.strip()
    if re.fullmatch(r"u?(void|bool|char|short|int|long|half|float|double)\d*|\w+_t", piece):
        return "type"
    if re.fullmatch(r"(__)?(global|local|constant|private|const|static|volatile)", piece):
        return "qualifier"
    if re.match(r"\w", piece):
        return "number" if piece[0].isdigit() else "name"
    return "bracket" if piece in "()[]{};," else "operator"


def complaint(context, source):
    """What is wrong with the way that the source builds or fails, or None."""
    with context.create_program(source) as program:
        try:
            program.build()
        except jocl.CLBuildException as error:
            errors = [item for item in error.diagnostics if item.severity == "error"]
            if not errors or not all(item.line for item in errors) or "Traceback" in error.log:
                return error.log or "the build failed without a word"
    return None


def reduce(source, still_fails):
    """The shortest source found, by dropping ever shorter runs of pieces, that `still_fails`."""
    pieces = _PIECE.findall(source)
    length = len(pieces)
    while length := length // 2:
        for start in reversed(range(0, len(pieces), length)):
            shorter = pieces[:start] + pieces[start + length :]
            if still_fails("".join(shorter)):
                pieces = shorter
    return "".join(pieces)
