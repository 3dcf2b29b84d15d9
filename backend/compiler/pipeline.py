"""The compiler's stages and passes, in order.

    frontend.preprocessor   text to tokens
    lowering.translate      tokens to a checked tree
    lowering.linking        trees to IR: a `Kernel` for each kernel
    quick_version, tuned_versions   the passes below, and the choice of a gang
    Job.define              IR to LLVM's text
    codegen.llvm            that to an object file

The first three run once for a program, and the rest for each kernel. Those raise `CompileError` for
a kernel past a limit.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import NamedTuple

from ..optimisations import Optimisation
from ..options import Settings
from ..quick_dataclasses import replace
from .abi import VISIT_LANES, KernelCode, MachineCode, Specialisation
from .analysis.calls import reachable
from .analysis.gang import Gang
from .analysis.versions import Apart, Version, has_barriers
from .analysis.waiting import waiting_loops
from .codegen.efforts import Effort
from .codegen.llvm import Target, compile_module
from .codegen.objects import compile_functions
from .codegen.plans import Plan, choose_quick, required_gang, tuned_gangs, with_half_the_lanes
from .codegen.text import Module
from .ir import Function, Kernel, Loop, Op, constructs, operations
from .ir import opcodes as oc
from .job import Job
from .passes.aligning import align_loops
from .passes.array_choices import resolve_array_choices
from .passes.assuming import assume_inside, has_edge_tests
from .passes.atomic_sums import fuse_atomic_sums
from .passes.barriers import split_at_barriers
from .passes.cells import has_cells, keep_cells, stored_buffers
from .passes.dead_code import remove_dead_code
from .passes.expand import Known, expand
from .passes.generic import resolve_generic
from .passes.hoisting import hoist_checks
from .passes.loops import choose_unrolled, has_idle_phi, move_invariants
from .passes.merging import merge_accesses
from .passes.outlining import Calls, Outliner
from .passes.pointers import unpack_pointers
from .passes.promote import promote_privates
from .passes.reads import drop_outputs, mark_stored_reads
from .passes.recounting import count_from_zero
from .passes.row_checks import take_row_checks
from .passes.screening import screen
from .passes.sharing import Shared, shared_functions
from .passes.sinking import sink_stores
from .passes.stripping import strip_row_walks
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
    "give-way",
    "sanitize",
    "unroll",
    "move-invariants",
    "assume-inside",
    "keep-cells",
    "strip-rows",
    "screen",
    "align-loops",
    "sink-stores",
    "merge-accesses",
    "hoist-checks",
    "split",
)
TUNED_PASSES = PASSES[PASSES.index("unroll") : PASSES.index("split")]
"""These run only on tuned versions."""


class _Budget(NamedTuple):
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


_QUICK = _Budget(0, 0, copies=100, impure_copies=1500, function_size=2500)
_NARROW = _Budget(60, 200, copies=600, impure_copies=3000, function_size=10_000)
_TUNED = _Budget(160, 2500, copies=1500, impure_copies=8000, function_size=15_000)
_DRAFT = _TUNED._replace(unrolled_for_arrays=1000, unrolls_barriers=False)
_ROLLED = _TUNED._replace(unrolled=0, unrolled_for_arrays=300)
_NOTABLY_SHORTER = 0.8
_SANITIZED = _QUICK._replace(unrolled_for_arrays=600)
_SHORTEST_CHECKED_ROW = 8
_NESTED_TESTS = 2
_MAX_ROUNDS = 7
"""Each can unroll one more level of loops whose bounds come from an outer one."""
_MAX_LINES = {Effort.MINIMAL: 0, Effort.QUICK: 6_000, Effort.FULL: 60_000}
"""Of LLVM IR in one function. LLVM's optimising back end takes more than linear time."""
_MAX_FUNCTIONS = 8
"""Of that length, in a module that is compiled whole. Optimising more would take minutes."""


def quick_version(job: Job, target: Target) -> Version:
    function = _optimised(job, _QUICK)
    if job.settings.allows(Optimisation.MOVE_INVARIANTS):
        move_invariants(function)
    gang = required_gang(function, job.inventory, target, job.settings.lanes, job.local_size)
    if gang is None and job.settings.sanitize:
        gang = Gang(VISIT_LANES)  # much of its time goes into calls, which take that many lanes
    if gang is None:
        return choose_quick(function, Module(target, job.settings), job.inventory, job.local_size)
    return Version(function, gang, job.local_size)


def tuned_versions(
    job: Job, launch: Specialisation, target: Target, wanted: range
) -> Iterator[Version]:
    forms = _Forms(job, target)
    for plan in islice(forms.plans(launch), wanted.start, wanted.stop):
        suited = _job_for(plan, job)
        yield (forms if suited is job else _Forms(suited, target)).version(plan)


def variations(job: Job, launch: Specialisation, target: Target, number: int) -> Iterator[Version]:
    """Versions that differ in one way from the tuned one of that number.

    Each way gains a fifth or more in some kernels and loses as much in others, by what it does to
    the caches or to LLVM's use of registers, which no profile foresees.
    """
    forms = _Forms(job, target)
    plans = list(forms.plans(launch))
    if number >= len(plans):
        return
    plan = plans[number]
    if plan.gang.size > 1:
        yield forms.version(plan._replace(in_order=not plan.in_order))
        yield forms.version(plan._replace(looks_ahead=True))
    # Scalar code may have won only because whole vectors did not fit the group's rows.
    rivals = [plan, *plans] if plan.gang.size > 1 or launch.local_size else []
    if not forms.is_gang_required and (narrower := with_half_the_lanes(rivals)):
        yield forms.version(narrower)
    rolled = _Forms(_job_for(plan, job), target, _ROLLED)
    if rolled.size < _NOTABLY_SHORTER * forms.size and rolled.allows(plan):
        yield rolled.version(plan)


def _job_for(plan: Plan, job: Job) -> Job:
    """LLVM could not find the lanes of a `uchar8` in scalar code if they were joined into words."""
    keeps_lanes = plan.gang.size == 1 and _moves_narrow_vectors(job.kernel, least_bytes=8)
    return job.without(Optimisation.WORDS) if keeps_lanes else job


def _moves_narrow_vectors(kernel: Kernel, least_bytes: int) -> bool:
    ops = (op for each in reachable(kernel.entry, (oc.CALL,)).values() for op in each)
    accesses = (op.access for op in ops if op.opcode.accesses and op.access.space != "private")
    return any(each.scalar_size < 4 and each.size >= least_bytes for each in accesses)


class _Forms:
    """A kernel after the passes that several of its tuned versions share."""

    def __init__(self, job: Job, target: Target, budget: _Budget = _TUNED) -> None:
        self._job, self._target, allows = job, target, job.settings.allows
        self._plain = plain = _optimised(job, _DRAFT if job.unit.is_draft else budget)
        self.size = len(operations(plain.body))
        if allows(Optimisation.MOVE_INVARIANTS):
            move_invariants(plain)
        job.done("move-invariants", plain)
        lanes = job.settings.lanes
        self._required = required_gang(plain, job.inventory, target, lanes, job.local_size)
        replays = allows(Optimisation.REPLAY) and not (self._required or has_barriers(plain))
        self._replays = replays
        inside = job.done("assume-inside", _inside(job, plain) if replays else plain)
        self._replayed, self._relies_on = _with_cells(job, inside) if replays else (plain, set())
        """The form for versions that can replay, and what it needs of the buffers."""
        copy = _tidied(job, job.done("keep-cells", self._replayed))
        strips = replays and allows(Optimisation.STRIP_ROWS) and strip_row_walks(copy)
        self._stripped = job.done("strip-rows", _tidied(job, copy) if strips else self._replayed)

    @cached_property
    def _rolled(self) -> Function:
        return _optimised(self._job, _QUICK if self._job.unit.is_draft else _NARROW)

    @property
    def is_gang_required(self) -> bool:
        return self._required is not None

    def allows(self, plan: Plan) -> bool:
        """For a plan that was made for another form of the kernel."""
        if plan.screens or (plan.replays and not self._replays):
            return False
        return self._required in (None, plan.gang)

    def plans(self, launch: Specialisation) -> Iterable[Plan]:
        if self._required:
            return [Plan(self._required, False)]
        job, module = self._job, Module(self._target, self._job.settings)
        has_bytes = _moves_narrow_vectors(job.kernel, least_bytes=16)

        def plans_for(form: Function) -> Iterator[Plan]:
            merged = _merged(job, _sunk(job, form, self._replays)[0], self._replays)
            is_draft = job.unit.is_draft
            yield from tuned_gangs(merged, launch, module, is_draft=is_draft, has_bytes=has_bytes)

        aligned = _aligned(job, self._stripped, self._target)
        best = islice(plans_for(aligned), 1) if aligned else ()
        wide = (plan._replace(aligns=True) for plan in best if plan.gang.lanes > 1)
        return chain(wide, plans_for(self._stripped))

    def version(self, plan: Plan) -> Version:
        job, gang, body, fallback, relies_on = self._job, plan.gang, self._plain, None, set[Apart]()
        if plan.replays:
            narrow = Gang(1 if plan.screens else gang.lanes, axes=gang.axes)
            narrow_body = _for_one_item(job, self._rolled) if plan.screens else self._rolled
            fallback = Version(narrow_body, narrow, job.local_size)
        if plan.screens:  # before merging, which must know where the gang can still be replayed
            screen(body := _tidied(job, body))
            body = _tidied(job, body)
        elif plan.replays:
            body, relies_on = self._stripped if gang.size > 1 else self._replayed, self._relies_on
        job.done("screen", body)
        body = (plan.aligns and _aligned(job, body, self._target)) or body
        body, stores_rely_on = _sunk(job, job.done("align-loops", body), plan.replays)
        body = job.done("merge-accesses", _merged(job, job.done("sink-stores", body), plan.replays))
        body = _for_one_item(job, body) if gang.size == 1 else body
        row = job.local_size[gang.axes[0]] if job.local_size else _SHORTEST_CHECKED_ROW
        checks_rows = plan.replays and gang.size == 1 and row >= _SHORTEST_CHECKED_ROW
        checks_rows &= job.settings.checked and job.settings.allows(Optimisation.ROW_CHECKS)
        return Version(
            job.done("hoist-checks", body),
            gang,
            job.local_size,
            fallback,
            in_order=plan.in_order,
            looks_ahead=plan.looks_ahead,
            looks_first=plan.looks_first,
            relies_on=frozenset(relies_on | stores_rely_on),
            row_checks=take_row_checks(body, gang.axes[0]) if checks_rows else (),
        )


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


def _optimised(job: Job, budget: _Budget) -> Function:
    def alone(function: Function, shared: Shared) -> Function:
        return _unrolled(job, _inlined(job, function, {}, Calls(shared)), {}, budget)

    settings, inventory = job.settings, job.inventory
    allowance = budget.copies if settings.allows(Optimisation.SHARE_CALLS) else math.inf
    shared = shared_functions(
        job.kernel.entry, inventory, allowance, alone, sanitize=settings.sanitize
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
        if loops := waiting_loops(function, inventory.watches):
            patient = {loop: ends or inventory.lockstep for loop, ends in loops.items()}
            is_alone = not any(op.opcode.collective for op in operations(function.body))
            give_way(function, patient, to_group=function is entry and is_alone)
            function.become(_tidied(job, function))
        job.done("give-way", function)
    if settings.sanitize:
        from .passes.sanitizing import sanitize  # a first build waits for every import at the top

        for function in functions:  # an array in variables needs no calls
            function.become(_settled(job, function, job.known, _SANITIZED))
        job.variables = sanitize(functions, len(inventory.regions) + 1)
        for function in functions:
            function.become(_settled(job, _tidied(job, function), {}, _QUICK))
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
    function = job.done("promote", _settled(job, function, known, _QUICK))
    unpacks = job.settings.allows(Optimisation.UNPACK_POINTERS) and not job.settings.sanitize
    if unpacks and unpack_pointers(function):
        function = _settled(job, _tidied(job, function), {}, _QUICK)
    job.done("unpack-pointers", function)
    if job.inventory.has_generic and resolve_generic(function, job.inventory.regions):
        function = _tidied(job, function)
    job.done("resolve-generic", function)
    resolves = job.settings.allows(Optimisation.ARRAY_CHOICES) and not job.settings.sanitize
    if resolves and resolve_array_choices(function):
        function = _settled(job, _tidied(job, function), {}, _QUICK)
    job.done("array-choices", function)
    fuses = job.settings.allows(Optimisation.ATOMIC_SUMS) and not job.settings.sanitize
    if fuses and job.inventory.watches and fuse_atomic_sums(function):
        function = _tidied(job, function)
    return job.done("atomic-sums", function)


def _unrolled(job: Job, function: Function, known: Known, budget: _Budget) -> Function:
    if budget is _QUICK:
        return function
    ranges = cache(lambda: Version(function, Gang(1), job.local_size).ranges(job.unit.tuned))
    recounts = job.settings.allows(Optimisation.COUNT_FROM_ZERO)
    if recounts and count_from_zero(function, ranges, in_lockstep=job.inventory.lockstep):
        function = _tidied(job, function)
    return job.done("unroll", _settled(job, function, known, budget))


def _settled(job: Job, function: Function, known: Known, budget: _Budget) -> Function:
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
            )
        # The sanitizer must see which bytes of a word have been set.
        nests = allows(Optimisation.UNIONS) and not job.settings.sanitize
        promotes = allows(Optimisation.PROMOTE) and promote_privates(function, nests=nests)
        if not (promotes or unrolled or has_idle_phi(function)):
            break
        function = _pruned(job, expand(function, job.settings, known, None, unrolled))
    return function


def _inside(job: Job, function: Function) -> Function:
    """Each round lays bare one more test of a `clamp`."""
    for _ in range(_NESTED_TESTS if job.settings.allows(Optimisation.ASSUME_INSIDE) else 0):
        if not has_edge_tests(function):
            break
        assume_inside(function := _tidied(job, function))
        function = _tidied(job, function)
    return function


def _with_cells(job: Job, function: Function) -> tuple[Function, set[Apart]]:
    relies_on: set[Apart] = set()
    for region in stored_buffers(function) if job.settings.allows(Optimisation.KEEP_CELLS) else ():
        if has_cells(function, region):
            relies_on |= keep_cells(function := _tidied(job, function), region)
            function = _settled(job, _tidied(job, function), {}, _QUICK)
            if job.settings.allows(Optimisation.MOVE_INVARIANTS):
                move_invariants(function)
    return function, relies_on


def _aligned(job: Job, function: Function, target: Target) -> Function | None:
    """A copy, if it has a loop to align."""
    if job.inventory.lockstep or not job.settings.allows(Optimisation.ALIGN_LOOPS):
        return None
    if not any(isinstance(each, Loop) for each in constructs(function.body)):
        return None
    copy = Version(_tidied(job, function), Gang(target.lanes, rows=2), job.local_size)
    aligns = align_loops(copy.function, partial(copy.shapes, job.settings, tuned=True))
    return _tidied(job, copy.function) if aligns else None


def _sunk(job: Job, function: Function, replays: bool) -> tuple[Function, set[Apart]]:
    """A copy. Items in lockstep may read what their neighbours have just written."""
    function = _tidied(job, function)
    sinks = job.settings.allows(Optimisation.SINK_STORES) and not job.inventory.lockstep
    return function, sink_stores(function, may_test=replays) if sinks else set()


def _merged(job: Job, function: Function, replays: bool) -> Function:
    ranges = cache(lambda: Version(function, Gang(1), job.local_size).ranges(tuned=True))

    def is_in_bounds(load: Op) -> bool:
        last = job.unit.known_size(load.args[0].region) - load.access.size
        return last >= 0 and 0 <= ranges()[load.args[1]][0] <= ranges()[load.args[1]][1] <= last

    allowed = job.settings.allows(Optimisation.MERGE_ACCESSES)
    merges = allowed and merge_accesses(function, replays, is_in_bounds)
    return _tidied(job, function) if merges else function


def _for_one_item(job: Job, function: Function) -> Function:
    """A copy."""
    function = _tidied(job, function)
    if job.settings.allows(Optimisation.MOVE_INVARIANTS):
        move_invariants(function)
    hoists = job.settings.allows(Optimisation.HOIST_CHECKS) and hoist_checks(function)
    return _tidied(job, function) if hoists else function


def _tidied(job: Job, function: Function) -> Function:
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
    module, codes = Module(target, settings), {}
    for index, kernel in enumerate(kernels):
        job = Job(kernel, settings, launch, is_draft=is_draft)
        version = split(job, quick_version(job, target))
        codes[kernel.signature.name] = job.define(module, version, f"kernel{index}")
    return module, codes


def generate(
    kernels: Sequence[Kernel],
    settings: Settings,
    target: Target,
    launch: Specialisation | None = None,
    effort: Effort = Effort.QUICK,
) -> MachineCode:
    """Quickly made code. It suits any launch, or any with the constants and local size given."""
    module, codes = quick_module(kernels, settings, target, launch, effort is Effort.MINIMAL)
    *helpers, entries = compile_functions(module, partial(_effort, settings, effort))
    return MachineCode(entries, codes, tuple(helpers))


def tuned_modules(
    kernel: Kernel,
    launch: Specialisation,
    settings: Settings,
    target: Target,
    wanted: range = range(4),
    is_draft: bool = False,
    is_varied: bool = False,
) -> Iterator[tuple[Module, KernelCode]]:
    job = Job(kernel, settings, launch, tuned=True, is_draft=is_draft)
    if is_varied:
        versions = variations(job, launch, target, wanted.start)
    else:
        versions = tuned_versions(job, launch, target, wanted)
    for version in versions:
        module = Module(target, settings)
        module.is_in_order = version.in_order
        yield module, job.define(module, split(job, version), "kernel")


def specialise(
    kernel: Kernel,
    launch: Specialisation,
    settings: Settings,
    target: Target,
    wanted: range,
    is_draft: bool = False,
    is_varied: bool = False,
) -> Iterator[MachineCode]:
    """Those that exist of a kernel's tuned versions, which are numbered from the most promising.

    A draft is shorter, and gets only as much of LLVM's work as first code does. It has nearly the
    full speed. With `is_varied`, it gives the variations of the first that is wanted instead.
    """
    for module, code in tuned_modules(
        kernel, launch, settings, target, wanted, is_draft, is_varied
    ):
        if effort_for(module, Effort.FULL) != Effort.FULL:
            return
        helpers: list[bytes] = []
        is_scalar = code.gang == (1, 1, 1)  # it is short, and owes its speed to LLVM
        if is_draft:
            entry_effort = Effort.VECTORISING if is_scalar else None
            *helpers, entry = compile_functions(module, lambda _: Effort.QUICK, entry_effort)
        else:
            effort = Effort.IN_ORDER if module.is_in_order else Effort.FULL
            effort = Effort.VECTORISING if is_scalar else effort
            entry = compile_module(str(module), target, effort)
        yield MachineCode(entry, {kernel.signature.name: code}, tuple(helpers))
