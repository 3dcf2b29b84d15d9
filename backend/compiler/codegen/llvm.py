"""LLVM's part: the target machine, and IR text to an object file or assembly."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import llvmlite.binding as binding

from ...quick_dataclasses import dataclass
from ..abi import X86_LEVELS
from ..parallel import allowance
from .efforts import Effort, switched_for

_LATER_FEATURES = {
    "": (),
    "avx2": ("avx512", "avx10"),
    "sse2": ("avx", "fma", "f16c", "sse3", "ssse3", "sse4", "vaes", "vpclmul", "sha512", "sm"),
}
_LEVEL_CORES = {"avx512": "x86-64-v4", "avx2": "x86-64-v3", "sse2": "x86-64"}
_SLOW_GATHERS = ("znver", "bdver", "haswell")
_SKYLAKE_CORES = ("skylake", "skylake-avx512", "cascadelake", "cooperlake")
"""Their microcode decodes a jump anew each time if it crosses a 32-byte boundary."""


@dataclass(frozen=True)
class Target:
    """A CPU, and what the code generator needs to know of its vector unit."""

    triple: str
    cpu: str
    features: str

    @staticmethod
    @functools.cache
    def host(level: str = "") -> Target:
        """This machine's processor, limited to a level of vector extensions."""
        triple, cpu = binding.get_process_triple(), binding.get_host_cpu_name()
        features = binding.get_host_cpu_features().flatten()
        return Target.for_system(triple, cpu, features).limited_to(level)

    @staticmethod
    @functools.cache
    def named(name: str) -> Target:
        """One of `abi.PORTABLE_TARGETS`, or else this machine at a level of vector extensions."""
        convention, is_portable, level = name.partition("/")
        if not is_portable:
            return Target.host(name)
        if convention == "arm":
            return Target.for_system("aarch64", "generic", "+neon")
        # The level's other flags have other names in LLVM, and follow from the processor.
        features = (f"+{flag}" for flag in X86_LEVELS[level] if flag.startswith(("avx", "f")))
        return Target.for_system(f"x86_64-{convention}", _LEVEL_CORES[level], ",".join(features))

    @staticmethod
    def for_system(triple: str, cpu: str, features: str) -> Target:
        """The loader reads ELF on every system. `features` is empty where LLVM cannot tell them."""
        if triple.startswith("x86"):  # Windows has a calling convention of its own
            system = "pc-windows-msvc-elf" if "windows" in triple else "unknown-linux-gnu"
            return Target(f"x86_64-{system}", cpu, features)
        if not triple.startswith(("arm64", "aarch64")):
            return Target(triple, cpu, features)  # which the loader refuses
        # ARM's conventions differ only in variadic, narrow and stacked arguments. No call into
        # or out of this code has any.
        names = [*filter(None, features.split(",")), "+reserve-x18"]  # macOS and Windows use it
        if "+sve" not in names:
            names.append("-sve")  # a core that has it may be run by a system that does not
        return Target("aarch64-unknown-linux-gnu", cpu, ",".join(names))

    def limited_to(self, level: str) -> Target:
        """Without the x86 vector extensions that came after `level`; "" keeps them all."""
        later = _LATER_FEATURES[level]
        names = self.features.split(",")
        kept = [f"-{name[1:]}" if name[1:].startswith(later) else name for name in names]
        return Target(self.triple, self.cpu, ",".join(kept))

    @functools.cached_property
    def _enabled(self) -> frozenset[str]:
        return frozenset(name[1:] for name in self.features.split(",") if name.startswith("+"))

    @functools.cached_property
    def has_mask_registers(self) -> bool:
        """AVX-512: every load, store, gather and scatter takes a mask at no cost."""
        return {"avx512f", "avx512vl", "avx512bw", "avx512dq"} <= self._enabled

    @functools.cached_property
    def has_avx2(self) -> bool:
        return {"avx2", "fma"} <= self._enabled

    @property
    def gathers_well(self) -> bool:
        """Whether a gather instruction beats loading lane by lane. AMD's did not before AVX-512."""
        return self.has_mask_registers or (self.has_avx2 and not self.cpu.startswith(_SLOW_GATHERS))

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def frame_attributes(self) -> str:
        """A large frame is touched page by page, which on Windows `__chkstk` does unasked.

        Apple's profilers and crash reports follow the frame pointer from any instruction.
        """
        if "windows" in self.triple:
            return ""
        return '"probe-stack"="inline-asm"' + ("" if self.is_x86 else ' "frame-pointer"="non-leaf"')

    @property
    def fuses(self) -> bool:
        """Whether one instruction multiplies and adds."""
        return not self.is_x86 or "fma" in self._enabled

    @property
    def converts_halves(self) -> bool:
        return not self.is_x86 or "f16c" in self._enabled

    @property
    def lanes(self) -> int:
        """The 32-bit lanes of a vector register."""
        return 16 if self.has_mask_registers else 8 if "avx" in self._enabled else 4

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has_mask_registers else 32


def compile_module(text: str, target: Target, effort: int) -> bytes:
    """Threads may call it side by side."""
    with _optimised(text, target, effort) as (module, machine):
        return bytes(machine.emit_object(module))


def assembly(text: str, target: Target, effort: int) -> str:
    with _optimised(text, target, effort) as (module, machine):
        return str(machine.emit_assembly(module))


def optimised_text(text: str, target: Target, effort: int) -> str:
    with _optimised(text, target, effort) as (module, _):
        return str(module)


@functools.cache
def initialise() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # llvmlite makes all calls one at a time. These long ones need not wait, as LLVM is safe on
    # threads that share no context and no target machine. An application's own process keeps the
    # lock, since others there may use llvmlite too.
    if allowance.owns_process:
        for name in "ParseAssembly", "RunNewModulePassManager", "TargetMachineEmitToMemory":
            getattr(binding.ffi.lib, f"LLVMPY_{name}")._lock = nullcontext()


_idle_machines: defaultdict[tuple[Target, int], list[Any]] = defaultdict(list)


def _new_machine(target: Target, effort: int) -> Any:
    initialise()
    if target.cpu in _SKYLAKE_CORES:
        binding.set_option("", "-x86-branches-within-32B-boundaries")
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu,
        target.features,
        opt=min(int(effort), Effort.FULL.value),
        reloc="pic",
        codemodel="small",
    )


@contextmanager
def _optimised(text: str, target: Target, effort: int) -> Iterator[tuple[Any, Any]]:
    idle = _idle_machines[target, effort]
    try:
        machine = idle.pop()
    except IndexError:
        machine = _new_machine(target, effort)
    # A context of its own, because types and constants are freed only with their context.
    with (
        switched_for(effort),
        binding.create_context() as context,
        binding.parse_assembly(text, context) as module,
    ):
        module.triple = target.triple
        module.data_layout = str(machine.target_data)
        if effort > Effort.MINIMAL:
            _run_passes(module, machine, effort)
        yield module, machine
    idle.append(machine)


def _run_passes(module: Any, machine: Any, effort: int) -> None:
    with binding.create_pipeline_tuning_options(speed_level=2) as options:
        # Only the inner loops of code that runs one item at a time are left to vectorise.
        options.loop_vectorization = options.loop_interleaving = True
        options.slp_vectorization = options.loop_unrolling = effort == Effort.VECTORISING
        with binding.create_pass_builder(machine, options) as builder:
            if effort >= Effort.FULL:
                passes = builder.getModulePassManager()
            else:
                passes = binding.create_new_module_pass_manager()
                passes.add_sroa_pass()
                passes.add_aggressive_dce_pass()
                passes.add_simplify_cfg_pass()
            passes.run(module, builder)
            # llvmlite's own close() frees nothing.
            binding.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
            passes.detach()
