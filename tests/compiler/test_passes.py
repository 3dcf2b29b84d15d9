"""Runs the files in passes/. Each is named after a pass or an optimisation, and says in comments

    // emit: ir=PASS      or "llvm" for the first build's LLVM text, or "tuned" for a tuned one's
    // argument N: VALUE  for a tuned one, what it may take for granted
    // version N          for a tuned one, its number if that is not 0
    // large N            for its first variation instead, an argument that is a large buffer
    // target: NAME       if that is not avx2
    // has: REGEX
    // lacks: REGEX
    // count N: REGEX

Code is made for that target, whatever this machine has, and is not run.
"""

import re
from pathlib import Path

import pytest
from language_support import lower
from test_targets import TARGETS

from jocl.backend.compiler import ir, listing, pipeline, specialising
from jocl.backend.compiler.analysis.addresses import Span
from jocl.backend.compiler.codegen import text as llvm_text
from jocl.backend.compiler.ir import opcodes as oc
from jocl.backend.compiler.ir.verifier import InvalidIR, verify
from jocl.backend.optimisations import Optimisation
from jocl.backend.options import OptionError, Settings, parse_options
from jocl.backend.quick_dataclasses import replace

FILES = {path.stem: path for path in sorted((Path(__file__).parent / "passes").glob("*.cl"))}
TARGET = TARGETS["avx2"]


def output(source, kind, settings):
    (kernel,) = lower(source)[0].kernels
    target = TARGETS[(re.findall(r"// target: (.*)", source) or ["avx2"])[0]]
    if kind == "llvm":
        return str(pipeline.quick_module([kernel], settings, target)[0])
    if kind == "tuned":
        steady = re.findall(r"// argument (\d+): (\d+)", source)
        launch = replace(
            listing.typical_launch(kernel), steady=tuple((int(n), int(is_)) for n, is_ in steady)
        )
        number = int((re.findall(r"// version (\d+)", source) or [0])[0])
        wanted = range(number, number + 1)
        large = tuple(map(int, re.findall(r"// large (\d+)", source)))
        launch = replace(launch, large_buffers=large)
        modules = specialising.tuned_modules(
            kernel, launch, settings, target, wanted, False, bool(large)
        )
        module, code = next(modules, (None, None))
        if module is None:
            return "; there is no such version"
        order = " in order" * module.is_in_order
        return f"; gang {' x '.join(map(str, code.gang))}{order}\n{module}"
    return listing.render([kernel], settings, target, kind)


def unmet(path, settings):
    """The file's checks that fail, and the output."""
    source = path.read_text()
    text = output(source, re.search(r"// emit: (.*)", source)[1], settings)
    checks = re.findall(r"// (has|lacks|count (\d+)): (.*)", source)
    assert checks
    failed = []
    for rule, count, pattern in checks:
        found = len(re.findall(pattern, text, re.MULTILINE))
        if not (found if rule == "has" else found == int(count or 0)):
            failed.append(f"{rule}: {pattern} (found {found})")
    return failed, text


@pytest.mark.parametrize("name", FILES)
def test_the_output_is_as_the_file_says(name):
    failed, text = unmet(FILES[name], Settings())
    assert not failed, text


@pytest.mark.parametrize("name", [each.value for each in Optimisation])
def test_a_file_fails_without_its_optimisation(name):
    assert unmet(FILES[name], parse_options([f"-jocl-disable={name}"]).settings)[0]


def test_a_kernels_text_does_not_depend_on_those_before_it(monkeypatch):
    sources = [FILES[name].read_text() for name in ("unpaired", "nearby", "transpose", "pairs")]
    after_others = [output(source, "llvm", Settings()) for source in sources * 2][len(sources) :]
    for source, want in zip(sources, after_others, strict=True):
        monkeypatch.setattr(llvm_text, "_written", {})
        assert output(source, "llvm", Settings()) == want


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(OptionError, match=r"no optimisation 'unrol'.* unroll, unroll-stages, "):
        parse_options(["-jocl-disable=select,unrol"])
    with pytest.raises(OptionError, match=r"no pass 'inlin'.* lower, inline, "):
        output("kernel void k() {}", "ir=inlin", Settings())


@pytest.mark.parametrize("name", pipeline.PASSES)
def test_every_pass_can_be_shown(name):
    assert "function k(" in output(FILES["hoist-checks"].read_text(), f"ir={name}", Settings())


def test_many_writes_are_not_each_compared_with_all_others(monkeypatch):
    comparisons, lies_beside = [], Span.lies_beside
    monkeypatch.setattr(Span, "lies_beside", lambda *it: comparisons.append(it) or lies_beside(*it))
    writes = "".join(f"a[i + {n}] = i; b[i + {n}] = i;" for n in range(300))
    source = f"kernel void k(global int *a, global int *b, int i) {{ {writes} }}"
    output(source, "ir=keep-cells", Settings())
    assert len(comparisons) < 100 * 300


def broken_functions():
    one, half = ir.constant(ir.I32, 1), ir.constant(ir.F32, 0.5)
    inner, block = ir.Op(oc.ADD, ir.I32, (one, one)), ir.Block([])
    yield "do not suit", [ir.Op(oc.ADD, ir.I32, (one, half))]
    yield "do not suit", [ir.Op(oc.ZEXT, ir.I8, (one,))]
    yield "do not suit", [ir.Op(oc.SET, ir.VOID, (one,), ir.Var(ir.I64))]
    yield "has the attribute", [ir.Op(oc.GET, ir.I32, (), "x")]
    yield "not in scope", [ir.Block([inner]), ir.Op(oc.ABS, ir.I32, (inner,))]
    yield "two places", [inner, inner]
    yield "not around it", [block, ir.Jump(block)]
    yield "statements follow", [ir.Loop([]), inner]
    yield "condition of type", [ir.If(one, [], [])]


@pytest.mark.parametrize(("words", "body"), list(broken_functions()))
def test_the_verifier_refuses(words, body):
    with pytest.raises(InvalidIR, match=f"after the pass 'inline', .*{words}"):
        verify(ir.Function("f", body=body), "inline")


@pytest.mark.parametrize(("test", "is_guessed"), [("y < n", True), ("(y - 1) % 2 == 0", False)])
def test_rows_are_guessed_to_agree_on_a_boundary_but_not_on_parity(test, is_guessed):
    source = f"""kernel void k(global float *v, int n) {{
        int x = get_global_id(0), y = get_global_id(1);
        if ({test}) v[y * n + x] = 1;
    }}"""
    (kernel,) = lower(source)[0].kernels
    narrow = pipeline.quick_version(pipeline.Job(kernel, Settings()), TARGET)
    wide = replace(narrow, gang=replace(narrow.gang, rows=4), fallback=narrow)
    guesses = wide.shapes(Settings(), tuned=True).guesses
    assert any(op.opcode.compares for op in guesses) == is_guessed


@pytest.mark.parametrize(
    "index",
    [
        "i < 0 ? -i : i >= n ? 2 * n - i - 2 : i",
        "i >= 0 ? (i < n ? i : 2 * n - i - 2) : -i",
        "min(2 * n - 2 - i, i)",
        "n - 1 - abs(n - 1 - (int)abs(i))",
    ],
)
def test_a_mirrored_index_is_guessed_to_rise(index):
    source = f"""kernel void k(global float *out, global const float *in, int n) {{
        int i = get_global_id(0) - 2;
        out[i + 2] = in[{index}];
    }}"""
    (kernel,) = lower(source)[0].kernels
    version = pipeline.quick_version(pipeline.Job(kernel, Settings()), TARGET)
    (load,) = (op for op in ir.operations(version.function.body) if op.opcode is oc.LOAD)
    assert version.shapes(Settings(), tuned=False)[load.args[1]].stride == 4
