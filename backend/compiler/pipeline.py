"""The compiler's stages and passes, in order.

    frontend.preprocessor   text to tokens
    lowering.translate      tokens to a checked tree
    lowering.linking        trees to IR: a `Kernel` for each kernel
    quick_version           the passes below, and the choice of a gang
    specialising            instead of that, for tuned versions, with `tuned_steps`
    Job.define              IR to LLVM's text
    codegen.llvm            that to an object file

The first three run once for a program, and the rest for each kernel. Those raise `CompileError` for
a kernel past a limit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from ..optimisations import Optimisation
from ..options import Settings
from ..quick_dataclasses import replace
from .abi import VISIT_LANES, KernelCode, MachineCode, Specialisation
from .analysis.addresses import is_packed_vector, is_private
from .analysis.gang import Gang
from .analysis.versions import Version, has_barriers
from .analysis.waiting import Waiting, waiting_loops
from .codegen.efforts import Effort
from .codegen.first_gangs import choose_quick, required_gang
from .codegen.llvm import Target
from .codegen.objects import compile_functions
from .codegen.text import Module
from .ir import Function, Kernel, Loop, operations
from .job import Job
from .passes.array_choices import resolve_array_choices
from .passes.atomic_sums import fuse_atomic_sums
from .passes.barriers import split_at_barriers
from .passes.dead_code import remove_dead_code
from .passes.expand import Known, expand
from .passes.generic import resolve_generic
from .passes.loops import choose_unrolled, has_idle_phi, move_invariants
from .passes.outlining import Calls, Outliner
from .passes.pointers import settle_regions, unpack_pointers
from .passes.promote import promote_privates
from .passes.reads import drop_outputs, mark_stored_reads
from .passes.recounting import count_from_zero
from .passes.sharing import Shared, shared_functions
from .passes.ungrouping import ungroup
from .passes.yielding import give_way

PASSES = (
    "lower",
    "inline",
    "dead-code",
    "promote",
    "unpack-pointers",
    "resolve-generic",
    "array-choices",
    "atomic-sums",
    "judge-reads",
    "ungroup",
    "give-way",
    "sanitize",
    "unroll",
    "move-invariants",
    "common-reads",
    "assume-inside",
    "keep-cells",
    "strip-rows",
    "screen",
    "align-loops",
    "sink-stores",
    "merge-accesses",
    "streams",
    "hoist-checks",
    "predicate",
    "split",
)
TUNED_PASSES = "ungroup", *PASSES[PASSES.index("unroll") : PASSES.index("split")]
"""These run only on tuned versions."""


class Budget(NamedTuple):
    """How much code, in operations, may be spent on speed."""

    unrolled: int
    unrolled_for_arrays: int
    copies: int
    """The inlined copies of a pure function, beyond the first; past it, they share one."""
    impure_copies: int
    """The same for all other functions together."""
    function_size: int
    """Past it nothing more is inlined, so that LLVM still optimises the function."""
    unrolls_barriers: bool = True
    """Each copy of a barrier brings its own loops over the gangs."""


QUICK = Budget(0, 0, copies=100, impure_copies=1500, function_size=2500)
_SANITIZED = QUICK._replace(unrolled_for_arrays=600)
_MAX_ROUNDS = 7
"""Each can unroll one more level of loops whose bounds come from an outer one."""
_MAX_LINES = {Effort.MINIMAL: 0, Effort.QUICK: 6_000, Effort.FULL: 60_000}
"""Of LLVM IR in one function. LLVM's optimising back end takes more than linear time."""
_MAX_FUNCTIONS = 8
"""Of that length, in a module that is compiled whole. Optimising more would take minutes."""


def _quick_form(job: Job) -> Function:
    function = optimised(job, QUICK)
    if job.settings.allows(Optimisation.MOVE_INVARIANTS):
        move_invariants(function)
    return function


def quick_version(job: Job, target: Target) -> Version:
    function = _quick_form(job)
    gang = required_gang(function, job.inventory, target, job.settings.lanes, job.local_size)
    if gang is None and job.settings.sanitize:
        gang = Gang(VISIT_LANES)  # much of its time goes into calls, which take that many lanes
    if gang is None:
        module = Module(target, job.settings)
        chosen = choose_quick(function, module, job.inventory, job.local_size)
        if chosen.gang.size == 1 and any(map(is_packed_vector, operations(function.body))):
            # One item's vector fills a register, if its scalars are not joined into words.
            return Version(_quick_form(job.without(Optimisation.WORDS)), Gang(1), job.local_size)
        return chosen
    return Version(function, gang, job.local_size)


def split(job: Job, version: Version) -> Version:
    """The last pass. It changes the version's function."""
    if has_barriers(version.function):
        shapes = version.shapes(job.settings, job.unit.tuned)
        version = replace(
            version,
            split=split_at_barriers(version.function, shapes, sanitize=job.settings.sanitize),
        )
    job.done("split", version.function)
    return version


def optimised(job: Job, budget: Budget) -> Function:
    def alone(function: Function, shared: Shared) -> Function:
        return _unrolled(job, _inlined(job, function, {}, Calls(shared)), {}, budget)

    settings, inventory = job.settings, job.inventory
    allowance = budget.copies if settings.allows(Optimisation.SHARE_CALLS) else math.inf
    shared = shared_functions(
        job.kernel.entry,
        inventory,
        allowance,
        alone,
        sanitize=settings.sanitize,
        inlines_shuffles=budget is not QUICK,
    )
    outliner = Outliner(shared, inventory, budget.impure_copies, budget.function_size)
    functions = [entry := _inlined(job, job.kernel.entry, job.known, outliner)]
    for function in outliner.unfinished():
        functions.append(function.become(_inlined(job, function, job.known, outliner)))
    # Before unrolling, so that every version finds the same faults.
    if settings.checked and not (settings.lenient_reads or settings.sanitize):
        mark_stored_reads(entry)
    for function in functions:
        if inventory.has_images and drop_outputs(function):
            _pruned(job, function)
        job.done("judge-reads", function)
        if job.ungrouping:  # after reads are judged, which can see through private memory
            ungroup(function, job.ungrouping)
            function.become(settled(job, tidied(job, function), {}, QUICK))
        job.done("ungroup", function)
        if loops := waiting_loops(function, inventory.watches):
            loops = dict.fromkeys(loops, Waiting.ENDS) if inventory.lockstep else loops
            is_alone = not any(op.opcode.collective for op in operations(function.body))
            to_group = function is entry and is_alone
            job.may_wait = True
            inside = (op for loop in loops for op in operations(loop.body))
            job.waits_unnoticed |= not to_group or any(op.opcode.synchronises for op in inside)
            give_way(function, loops, to_group=to_group)
            function.become(tidied(job, function))
        job.done("give-way", function)
    if settings.sanitize:
        from .passes.sanitizing import sanitize  # a first build waits for every import at the top

        for function in functions:  # an array in variables needs no calls
            function.become(settled(job, function, job.known, _SANITIZED))
        job.variables = sanitize(functions, len(inventory.regions) + 1)
        for function in functions:
            function.become(settled(job, tidied(job, function), {}, QUICK))
    for function in functions:
        job.done("sanitize", function)
        function.become(_unrolled(job, function, job.known, budget))
    # Any sooner, this would change verdicts on reads, and unroll loops for arrays that are gone.
    if job.steady:
        known = _pruned(job, expand(entry, settings, job.steady, None))
        entry.become(_unrolled(job, known, job.known, budget))
    job.check_private_memory(entry)
    return entry


def _inlined(job: Job, function: Function, known: Known, calls: Calls) -> Function:
    function = job.done("inline", expand(function, job.settings, known, calls))
    job.done("dead-code", _pruned(job, function))
    function = job.done("promote", settled(job, function, known, QUICK))
    unpacks = job.settings.allows(Optimisation.UNPACK_POINTERS) and not job.settings.sanitize
    if unpacks and unpack_pointers(function):
        function = settled(job, tidied(job, function), {}, QUICK)
    if unpacks and settle_regions(function):
        function = settled(job, tidied(job, function), {}, QUICK)
    job.done("unpack-pointers", function)
    if job.inventory.has_generic and resolve_generic(function, job.inventory.regions):
        function = tidied(job, function)
    job.done("resolve-generic", function)
    resolves = job.settings.allows(Optimisation.ARRAY_CHOICES) and not job.settings.sanitize
    if resolves and resolve_array_choices(function, is_private):
        function = settled(job, tidied(job, function), {}, QUICK)
    job.done("array-choices", function)
    fuses = job.settings.allows(Optimisation.ATOMIC_SUMS) and not job.settings.sanitize
    if fuses and job.inventory.watches and fuse_atomic_sums(function):
        function = tidied(job, function)
    return job.done("atomic-sums", function)


def _unrolled(job: Job, function: Function, known: Known, budget: Budget) -> Function:
    if budget is QUICK:
        return function
    ranges = cache(lambda: Version(function, Gang(1), job.local_size).ranges(job.unit.tuned))
    recounts = job.settings.allows(Optimisation.COUNT_FROM_ZERO)
    if recounts and count_from_zero(function, ranges, in_lockstep=job.inventory.lockstep):
        function = tidied(job, function)
    return job.done("unroll", settled(job, function, known, budget))


def settled(job: Job, function: Function, known: Known, budget: Budget) -> Function:
    """Unrolls, promotes and folds until nothing more is gained."""
    allows = job.settings.allows
    for remaining in reversed(range(_MAX_ROUNDS)):
        unrolled: dict[Loop, int] = {}
        if budget.unrolled_for_arrays and remaining and allows(Optimisation.UNROLL):
            unrolled = choose_unrolled(
                function,
                budget.unrolled,
                budget.unrolled_for_arrays,
                with_barriers=budget.unrolls_barriers,
                with_stages=allows(Optimisation.UNROLL_STAGES) and not job.settings.sanitize,
            )
        # The sanitizer must see which bytes of a word have been set.
        nests = allows(Optimisation.UNIONS) and not job.settings.sanitize
        promotes = allows(Optimisation.PROMOTE) and promote_privates(function, nests=nests)
        if not (promotes or unrolled or has_idle_phi(function)):
            break
        function = _pruned(job, expand(function, job.settings, known, None, unrolled))
    return function


def tidied(job: Job, function: Function) -> Function:
    """A copy in SSA form."""
    return _pruned(job, expand(function, job.settings, {}, None))


def _pruned(job: Job, function: Function) -> Function:
    if job.settings.allows(Optimisation.DEAD_CODE):
        remove_dead_code(function)
    return function


def effort_for(module: Module, wanted: Effort) -> Effort:
    if sum(text.count("\n") for text in module.definitions) > _MAX_LINES[wanted] * _MAX_FUNCTIONS:
        return Effort.MINIMAL
    efforts = (_effort(module.settings, wanted, text) for text in module.definitions)
    return min(efforts, default=wanted)


def _effort(settings: Settings, wanted: Effort, function: str) -> Effort:
    is_short = function.count("\n") <= _MAX_LINES[wanted]
    return wanted if settings.optimise and is_short else Effort.MINIMAL


def quick_module(
    kernels: Sequence[Kernel],
    settings: Settings,
    target: Target,
    launch: Specialisation | None = None,
    is_draft: bool = False,
) -> tuple[Module, dict[str, KernelCode]]:
    """First code. It suits any launch, or any with the constants and local size given."""
    module, codes = Module(target, settings), {}
    for index, kernel in enumerate(kernels):
        job = Job(kernel, settings, launch, is_draft=is_draft)
        version = split(job, quick_version(job, target))
        codes[kernel.signature.name] = job.define(module, version, f"kernel{index}")
    return module, codes


def compile_quickly(module: Module, codes: dict[str, KernelCode], effort: Effort) -> MachineCode:
    """From what `quick_module` gives."""
    objects = compile_functions(module, partial(_effort, module.settings, effort))
    return MachineCode(objects.entries, codes, objects.helpers, objects.own_bytes)
