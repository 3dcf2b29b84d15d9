"""The code generator's output is valid for every vector unit, whichever this machine has."""

import re
from pathlib import Path

import llvmlite.binding
import pytest
from language_support import lower

from jocl.backend.compiler import abi, pipeline, specialising
from jocl.backend.compiler.analysis.inventory import take_inventory
from jocl.backend.compiler.codegen.efforts import Effort
from jocl.backend.compiler.codegen.llvm import Target, compile_module
from jocl.backend.options import Settings

_X86 = "x86_64-unknown-linux-gnu"
_AVX2 = "+avx,+avx2,+fma,+f16c"
TARGETS = {
    "avx512": Target(_X86, "skylake-avx512", f"{_AVX2},+avx512f,+avx512vl,+avx512bw,+avx512dq"),
    "avx2": Target(_X86, "skylake", _AVX2),
    "sse2": Target(_X86, "x86-64", "+sse2"),
    "aarch64": Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
}
_ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
_KERNELS = Path(__file__).parents[2] / "benchmarks" / "kernels"


def first_code(kernel, target):
    module, codes = pipeline.quick_module([kernel], Settings(), target)
    return pipeline.compile_quickly(module, codes, Effort.QUICK)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("name", ["histogram", "nbody", "transpose", "bitonic_sort"])
def test_quick_and_tuned_code_compile(name, target):
    program, _ = lower((_KERNELS / f"{name}.cl").read_text())
    (kernel,) = program.kernels
    local_size = None if take_inventory(kernel).tileable else (16, 16, 1)
    launch, settings = abi.Specialisation(local_size, (64, 64, 1)), Settings()
    module, _ = next(specialising.tuned_modules(kernel, launch, settings, target))
    llvmlite.binding.parse_assembly(str(module)).verify()
    tuned = compile_module(str(module), target, Effort.FULL)
    quick = first_code(kernel, target).object
    assert tuned[18] == quick[18] == _ELF_MACHINES[target.triple.partition("-")[0]]


def test_the_draft_of_a_tiled_kernel_has_fewer_rows_than_its_tuned_code():
    (kernel,) = lower((_KERNELS / "matmul_tiled.cl").read_text())[0].kernels
    fixed = kernel, abi.Specialisation((16, 16, 1), (64, 64, 1)), Settings(), TARGETS["avx512"]
    draft, tuned = (
        next(specialising.tuned_modules(*fixed, is_draft=it))[1] for it in (True, False)
    )
    assert draft.gang[1] == 4 < tuned.gang[1]


def test_stages_that_are_too_long_when_unrolled_stay_a_loop(monkeypatch):
    (kernel,) = lower((Path(__file__).parent / "passes/unroll-stages.cl").read_text())[0].kernels
    launch, target = abi.Specialisation((256, 1, 1), (64, 1, 1)), TARGETS["avx2"]
    module, _ = next(specialising.tuned_modules(kernel, launch, Settings(), target))
    longest = max(text.count("\n") for text in module.definitions)
    monkeypatch.setitem(pipeline._MAX_LINES, Effort.FULL, longest - 1)
    assert len(list(specialising.specialise(kernel, launch, Settings(), target, range(1)))) == 1


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_halves_and_collectives_call_no_library(target):
    """Not every system has the functions that LLVM would call to convert a half."""
    source = """kernel void k(global half *v, global long *w) {
        size_t i = get_global_id(0);
        v[i] = sub_group_scan_inclusive_add(v[i] * v[0] + (half)(double)w[i]) / (half)(char)w[0];
        w[i] = sub_group_shuffle(w[i], w[i]) + sub_group_ballot(v[i] > 1).x + (int)floor(v[i]);
    }"""
    (kernel,) = lower(source)[0].kernels
    launch, settings = abi.Specialisation((64, 1, 1), (64, 1, 1)), Settings()
    (tuned,) = specialising.specialise(kernel, launch, settings, target, range(1))
    for code in tuned, first_code(kernel, target):
        assert not re.search(rb"__(trunc|extend|gnu_)", b"".join([*code.helpers, code.object]))
