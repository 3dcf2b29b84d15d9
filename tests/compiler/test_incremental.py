"""A build that reuses an earlier one gives what a full build gives, and so does a stored kernel."""

import re
from pathlib import Path
from random import Random

import pytest
from language_support import lower

from jocl.backend.compiler import entry_points, incremental, lowering, parallel, pipeline, stored
from jocl.backend.compiler.codegen.llvm import Target
from jocl.backend.compiler.products import Product, Recipe, Unit
from jocl.backend.cpu import system
from jocl.backend.options import Settings

SOURCE = """\
#define TWICE(x) ((x) + (x))
typedef struct __attribute__((packed)) { char c; int n; } Pair;
constant int table[] = {1, 2, 3};
float later(float x);
int look_up(int i) { return table[i]; }
static inline int spare(int i) { return min(i, 3); }
__attribute__((overloadable)) int pick(float x) { return 1; }
int store(global int *v, int i) {
    int row[4] = {0};
    row[i] = TWICE(v[i]);
    return v[i] = row[1] + look_up(i);
}
kernel void first(global int *v) { store(v, pick(2)); }
kernel void second(global Pair *p) __attribute__((reqd_work_group_size(4, 1, 1))) {
    for (int i = 0; i < 4; i++)
        p[i].n = later(p[i].c) * 2.0f + max(i, 1);
}
kernel void third(global int *v) { first(v); v[1] = look_up(*v); }
float later(float x) { return x * x + 1.0f; }
"""
LINES = [
    "",
    "/* two\nlines */",
    "#line 100",
    '#line 3 "other.cl"',
    "#pragma pack(1)",
    "#pragma OPENCL FP_CONTRACT OFF",
    "#pragma unroll 2",
    "#undef TWICE\n#define TWICE(x) (2 * (x))",
    "#define max min",
    "#warning mind",
    "typedef int spare;",
    "int spare(int i) { return 0; }",
    "int max(int a, int b) { return 7; }",
    "__attribute__((overloadable)) int pick(int x) { return 2; }",
    "int noisy(int i) { i == 1; return spar(i); }",
    "int silent(int i) { if (i) return 1; }",
    "struct S { int a; } make(void) { struct S s = {look_up(1)}; return s; }",
    "kernel void fourth(global int *v) { *v = spare(*v); }",
    "constant int width = sizeof(spare(1));",
    "typedef __typeof__(spare(1)) Spare;",
    'int packs(void) { _Pragma("pack(1)") return spare(1); }',
    "kernel void late(global int *v);",
    "void late(global int *v) { *v = spare(2); }",
    "int defines(enum { ONE = 1 } e) { return e; }",
    "constant int one = ONE;",
    "}",
]


@pytest.fixture(autouse=True)
def _remember_everything(monkeypatch):
    monkeypatch.setattr(incremental, "_FEWEST_TOKENS", 0)
    monkeypatch.setattr(incremental, "_SKIMMING_MARGIN", 0)


def build(source):
    return entry_points.build(Recipe("executable", (Unit((("a.cl", source),), (), {}),)), "", "")


def summary(source):
    """All that the application can learn from a build."""
    outcome = build(source)
    if outcome.result is None:
        return outcome.log
    product, kernels = Product.decode(outcome.result), []
    for name, facts in product.kernels.items():
        kernel = stored.restore(product.stored_kernel(name))
        sites = pipeline.Job(kernel, Settings()).inventory.sites
        kernels.append((facts._replace(entry=0), [product.position(name, each) for each in sites]))
    return outcome.log, product.description, kernels


def edit(source, random):
    lines = source.split("\n")
    at = random.randrange(len(lines))
    match random.randrange(5):
        case 0:
            lines[at] = re.sub(r"\b[1-4]\b", str(random.randint(1, 4)), lines[at])
        case 1:
            lines[at] = lines[at].replace(" ", random.choice(["  ", "\n", " \\\n"]), 1)
        case 2:
            lines.insert(random.randrange(len(lines)), lines.pop(at))
        case _:
            lines.insert(at, random.choice(LINES))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits(seed, monkeypatch):
    random, good = Random(seed), SOURCE
    for step in range(60):
        good = good if step % 10 else SOURCE
        build(good)
        source = edit(good, random)
        reused = summary(source)
        with monkeypatch.context() as patch:
            patch.setattr(incremental, "_FEWEST_TOKENS", 1 << 30)
            assert reused == summary(source), source
        good = good if isinstance(reused, str) else source


def test_a_first_build_is_remembered_after_its_reply(monkeypatch):
    monkeypatch.setattr(parallel.allowance, "owns_process", True)
    incremental._memories.clear()
    first = summary(SOURCE)
    assert not incremental._memories
    moved = summary("\n\n" + SOURCE)
    assert len(incremental._memories) == 2
    assert list(incremental._memories[0].kernels.values()) == list(
        incremental._memories[1].kernels.values()
    )
    monkeypatch.setattr(incremental, "_FEWEST_TOKENS", 1 << 30)
    assert (first, moved) == (summary(SOURCE), summary("\n\n" + SOURCE))


@pytest.mark.skipif(not system.current.forks_safely, reason="builds are shared only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_build_in_shares_gives_what_a_whole_one_does(in_pieces, monkeypatch):
    random, counts, on_forks = Random(0), [], parallel.on_forks

    def counted(tasks):
        counts.append(len(found := on_forks(tasks)))
        return found

    monkeypatch.setattr(parallel, "on_forks", counted)
    monkeypatch.setattr(parallel.allowance, "processes", 2 if in_pieces else 3)
    monkeypatch.setattr(incremental, "_LEAST_SHARE", 1)
    monkeypatch.setattr(incremental, "_SKIMMING_MARGIN", 100)
    monkeypatch.setattr(incremental, "_WORTH_SHARING", 100)
    if in_pieces:
        monkeypatch.setattr(incremental, "_SMALLEST_PIECE", 1)
        monkeypatch.setattr(incremental, "_MOST_REPEATED", 100)
    for _ in range(25):
        source = edit(SOURCE, random)
        incremental._memories.clear()
        shared = summary(source)
        with monkeypatch.context() as patch:
            patch.setattr(incremental, "_FEWEST_TOKENS", 1 << 30)
            assert shared == summary(source), source
    assert sum(count > 1 + in_pieces for count in counts) > 10


@pytest.mark.parametrize(
    "call", ["spares(1)", "secund(0)", "int spares(int); spares(1)", "int secund(int); secund(1)"]
)
def test_a_misspelt_function_gets_the_hint_that_a_full_build_gives(call, monkeypatch):
    build(SOURCE)
    source = SOURCE.replace("store(v, pick(2))", call)
    reused = summary(source)
    monkeypatch.setattr(incremental, "_FEWEST_TOKENS", 1 << 30)
    assert "error" in reused and reused == summary(source)


@pytest.mark.parametrize(
    "addition",
    [
        "constant int width = sizeof(spare(1));",
        "typedef __typeof__(spare(1)) Spare;",
        'int packs(void) { _Pragma("pack(1)") return 1; }',
        "void late(global int *v) { *v = spare(2); } kernel void late(global int *v);",
        "int defines(enum { ONE = 1 } e) { return e; } constant int one = ONE;",
        "typedef int spare;",
    ],
)
def test_a_helper_that_no_kernel_calls_can_still_matter(addition, monkeypatch):
    incremental._memories.clear()
    skimmed, remembered = summary(SOURCE + addition), summary(SOURCE + addition)
    monkeypatch.setattr(incremental, "_FEWEST_TOKENS", 1 << 30)
    assert skimmed == remembered == summary(SOURCE + addition)


def test_only_what_an_edit_reaches_is_parsed_again(monkeypatch):
    build(SOURCE)
    parsed, translate = [], lowering.translate

    def spy(*arguments):
        module = translate(*arguments)
        parsed.append([function.name for function in module.functions if function.body])
        return module

    monkeypatch.setattr(lowering, "translate", spy)
    build("\n" + SOURCE)
    build(SOURCE + "int unused(int i) { return spare(i); }")
    build(SOURCE.replace("x * x", "x * 3.0f"))
    assert parsed == [[], [], ["later", "second"]]


@pytest.mark.parametrize("name", ["aurora", "bitonic_sort", "image_filter", "mandelbrot"])
def test_a_stored_kernel_gives_the_same_code(name):
    source = (Path(__file__).parents[2] / f"samples/kernels/{name}.cl").read_text(encoding="utf-8")
    product, kernels = Product.decode(build(source).result), lower(source)[0].kernels[:6]
    restored = [stored.restore(product.stored_kernel(each.signature.name)) for each in kernels]
    (module, codes), (same_module, same_codes) = (
        pipeline.quick_module(each, Settings(), Target.host()) for each in (kernels, restored)
    )
    assert str(module) == str(same_module)
    for name, code in codes.items():
        assert list(code.sites) == [product.position(name, site) for site in same_codes[name].sites]
