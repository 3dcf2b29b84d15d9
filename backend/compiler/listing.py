"""Kernels as text, at any stage from the IR on."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..options import OptionError, Settings
from ..quick_dataclasses import replace
from ..spelling import did_you_mean
from . import pipeline, specialising
from .abi import Specialisation
from .analysis.gang import Gang
from .analysis.inventory import take_inventory
from .analysis.versions import Version
from .codegen.efforts import Effort
from .codegen.llvm import Target, assembly, optimised_text
from .codegen.profile import profile
from .codegen.text import Module
from .ir import Function, Kernel, operations
from .ir import opcodes as oc
from .ir.printer import show
from .job import Job
from .pipeline import PASSES

_ALL_VERSIONS = range(8)
_FOR_SOME_VERSIONS: dict[str, Callable[[Version], bool]] = {
    "screen": lambda version: any(
        op.opcode is oc.REPLAY for op in operations(version.function.body)
    ),
    "hoist-checks": lambda version: version.gang.lanes == 1,
}
"""Passes that most versions skip, each with a test for one that does not."""


def render(kernels: Sequence[Kernel], settings: Settings, target: Target, kind: str) -> str:
    """As "ir" or "ir=PASS", as "llvm" IR, as "asm", or their vectorisation "report".

    Raises OptionError for an unknown pass.
    """
    kind, _, name = kind.partition("=")
    if kind == "ir":
        return "\n".join(_after(name or PASSES[-1], each, settings, target) for each in kernels)
    if kind == "report":
        return "\n".join(_report(Job(kernel, settings), target) for kernel in kernels)
    module, _ = pipeline.quick_module(kernels, settings, target)
    emit = assembly if kind == "asm" else optimised_text
    return emit(str(module), target, pipeline.effort_for(module, Effort.QUICK))


def typical_launch(kernel: Kernel) -> Specialisation:
    """A large one, which has a second dimension if the kernel asks about that."""
    inventory = take_inventory(kernel)
    is_flat = not any(
        op.opcode is oc.CALL
        and op.call.function.name.startswith("get_")
        and any(arg.opcode is oc.CONST and arg.number == 1 for arg in op.args)
        for function in inventory.callees
        for op in operations(function.body)
    )
    local_size = kernel.signature.required_group_size or ((256, 1, 1) if is_flat else (16, 16, 1))
    return Specialisation(None if inventory.tileable else local_size, (64, 1 if is_flat else 64, 1))


def _after(name: str, kernel: Kernel, settings: Settings, target: Target) -> str:
    if name not in PASSES:
        raise OptionError(
            f"there is no pass '{name}'{did_you_mean(name, PASSES)}; "
            f"the passes are {', '.join(PASSES)}"
        )
    texts: dict[str, str] = {}

    def watch(done: str, function: Function) -> None:
        if done == name:
            # Overloads share a name, and a later round of a pass replaces an earlier one.
            texts[str(len(texts)) if name == "lower" else function.name] = show(function)

    if name not in pipeline.TUNED_PASSES:
        job = Job(kernel, settings, watcher=watch)
        pipeline.split(job, pipeline.quick_version(job, target))
    else:
        launch = typical_launch(kernel)
        job = specialising.tuned_job(kernel, settings, launch, watcher=watch)
        for version in specialising.tuned_versions(job, launch, target, _ALL_VERSIONS):
            if name not in _FOR_SOME_VERSIONS or _FOR_SOME_VERSIONS[name](version):
                break
    return "\n".join(texts.values())


def _report(job: Job, target: Target) -> str:
    version = pipeline.quick_version(job, target)
    tiling = "any tiles" if job.inventory.tileable else "the launch's work-groups"
    name = job.kernel.signature.name
    size = version.gang.size
    manner = "one work-item at a time" if size == 1 else f"gangs of {size} work-items"
    lines = [f"kernel {name}: {manner}, in {tiling}"]
    if size == 1:  # the notes then say why
        version = replace(version, gang=Gang(target.lanes))
    notes = set()
    for statement, note in profile(
        version, Module(target, job.settings), tuned=False
    ).notes.items():
        if (site := getattr(statement, "site", None)) is not None:
            notes.add((site.file, site.line, note))
    lines += [f"  {file}:{line}: {note}" for file, line, note in sorted(notes)]
    return "\n".join(lines) + "\n"
