"""A kernel's tuned versions, and the order of their steps. A first build loads none of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from ..optimisations import Optimisation
from ..options import Settings
from ..quick_dataclasses import replace
from . import tuned_steps as steps
from .abi import MAX_CANDIDATES, KernelCode, MachineCode, Specialisation
from .analysis.addresses import channel_allowance
from .analysis.calls import reachable
from .analysis.gang import Gang
from .analysis.versions import Apart, Version, has_barriers
from .codegen.efforts import Effort
from .codegen.first_gangs import required_gang
from .codegen.llvm import Target, compile_module
from .codegen.objects import compile_functions
from .codegen.plans import Plan, tuned_gangs, with_half_the_lanes
from .codegen.stacks import suits_stack
from .codegen.text import Module
from .ir import Function, Kernel, Op, Region, operations
from .ir import opcodes as oc
from .job import Job, Watcher
from .passes.loops import move_invariants
from .passes.predicating import find_branches
from .passes.row_checks import take_row_checks
from .passes.screening import screen
from .passes.stripping import strip_row_walks
from .passes.ungrouping import join_ids, uses_ids_apart
from .pipeline import QUICK, Budget, effort_for, optimised, split, tidied

_NARROW = Budget(60, 200, copies=600, impure_copies=3000, function_size=10_000)
_TUNED = Budget(160, 2500, copies=1500, impure_copies=8000, function_size=15_000)
_DRAFT = _TUNED._replace(unrolled_for_arrays=1000, unrolls_barriers=False)
_ROLLED = _TUNED._replace(unrolled=0, unrolled_for_arrays=300)
_LENGTHENING = Optimisation.UNROLL_STAGES, Optimisation.COUNT_FROM_ZERO, Optimisation.UNROLL
"""A version that is too long for LLVM does without these, one more at each try."""
_NOTABLY_SHORTER = 0.8
_SHORTEST_CHECKED_ROW = 8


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
    modules = tuned_modules(kernel, launch, settings, target, wanted, is_draft, is_varied)
    for number, (module, code) in enumerate(modules, wanted.start):
        if effort_for(module, Effort.FULL) != Effort.FULL:
            growth = next(filter(settings.allows, _LENGTHENING), None)
            if growth and not is_varied:
                rolled = settings.without(growth)
                rest = range(number, wanted.stop)
                yield from specialise(kernel, launch, rolled, target, rest, is_draft)
            return
        helpers: tuple[bytes, ...] = ()
        is_scalar = code.gang == (1, 1, 1)  # it is short, and owes its speed to LLVM
        if is_draft:
            entry_effort = Effort.VECTORISING if is_scalar else None
            helpers, entry, _ = compile_functions(module, lambda _: Effort.QUICK, entry_effort)
        else:
            effort = Effort.IN_ORDER if module.is_in_order else Effort.FULL
            effort = Effort.VECTORISING if is_scalar else effort
            entry = compile_module(str(module), target, effort)
        yield MachineCode(entry, {kernel.signature.name: code}, helpers)


def tuned_modules(
    kernel: Kernel,
    launch: Specialisation,
    settings: Settings,
    target: Target,
    wanted: range = range(MAX_CANDIDATES),
    is_draft: bool = False,
    is_varied: bool = False,
) -> Iterator[tuple[Module, KernelCode]]:
    job = tuned_job(kernel, settings, launch, is_draft=is_draft)
    if is_varied:
        versions = variations(job, launch, target, wanted.start)
    else:
        versions = tuned_versions(job, launch, target, wanted)
    for version in versions:
        module = Module(target, settings)
        module.is_in_order = version.in_order
        yield module, job.define(module, split(job, version), "kernel")


def tuned_job(
    kernel: Kernel,
    settings: Settings,
    launch: Specialisation,
    *,
    is_draft: bool = False,
    watcher: Watcher | None = None,
) -> Job:
    job = Job(kernel, settings, launch, tuned=True, is_draft=is_draft, watcher=watcher)
    if job.local_size and not job.inventory.needs_groups and settings.allows(Optimisation.JOIN_IDS):
        # A draft races too, and must agree on tiles though it knows no arguments.
        trial = Job(kernel, settings, replace(launch, steady=()), tuned=True)
        join_ids(function := optimised(trial, QUICK), job.local_size)
        if not uses_ids_apart(tidied(trial, function)):
            job.leave_groups({})
    return job


def tuned_versions(
    job: Job, launch: Specialisation, target: Target, wanted: range
) -> Iterator[Version]:
    forms = _Forms(job, target)
    for plan in forms.plans(launch)[wanted.start : wanted.stop]:
        yield _forms_for(plan, job, target, forms).version(plan)


def variations(job: Job, launch: Specialisation, target: Target, number: int) -> Iterator[Version]:
    """Versions that differ in one way from the tuned one of that number.

    Each way gains a fifth or more in some kernels and loses as much in others, by what it does to
    the caches or to LLVM's use of registers, which no profile foresees.
    """
    forms = _Forms(job, target)
    plans = forms.plans(launch)
    if number >= len(plans):
        return
    plan = plans[number]
    own = _forms_for(plan, job, target, forms)
    if bypassed := own.large_outputs(launch):
        yield replace(own.version(plan), bypassed=bypassed)
    if plan.gang.lanes > 1:
        yield own.version(plan._replace(in_order=not plan.in_order))
        yield own.version(plan._replace(looks_ahead=True))
    elif plan.looks_ahead and (unaided := plan._replace(looks_ahead=False)) not in plans:
        yield own.version(unaided)
    if plan.screens and forms.has_short_branches:
        yield forms.version(plan._replace(predicates=True))
    # Scalar code may have won only because whole vectors did not fit the group's rows.
    rivals = [plan, *plans] if plan.gang.size > 1 or launch.local_size else []
    if not forms.is_gang_required and (narrower := with_half_the_lanes(rivals)):
        yield _forms_for(narrower, job, target, forms).version(narrower)
    rolled = _Forms(_job_for(plan, job), target, _ROLLED)
    if rolled.size < _NOTABLY_SHORTER * own.size and rolled.allows(plan):
        yield rolled.version(plan)


def _forms_for(plan: Plan, job: Job, target: Target, usual: _Forms) -> _Forms:
    suited, budget = _job_for(plan, job), _budget_for(plan, job)
    return usual if suited is job and budget == _TUNED else _Forms(suited, target, budget)


def _job_for(plan: Plan, job: Job) -> Job:
    """LLVM could not find the lanes of a `uchar8` in scalar code if they were joined into words."""
    keeps_lanes = plan.gang.lanes == 1 and _moves_narrow_vectors(job.kernel, least_bytes=8)
    return job.without(Optimisation.WORDS) if keeps_lanes or not plan.joins_words else job


def _budget_for(plan: Plan, job: Job) -> Budget:
    """In scalar code, the sixteen operations on a `uchar16` will be one instruction."""
    is_suited = plan.gang.lanes == 1 and not job.unit.is_draft
    if not (is_suited and job.settings.allows(Optimisation.UNROLL_VECTORS)):
        return _TUNED
    allowance = channel_allowance(_shared_accesses(job.kernel))
    return _TUNED._replace(unrolled=_TUNED.unrolled * allowance)


def _shared_accesses(kernel: Kernel) -> Iterator[Op]:
    ops = (op for each in reachable(kernel.entry, (oc.CALL,)).values() for op in each)
    return (op for op in ops if op.opcode.accesses and op.access.space != "private")


def _moves_narrow_vectors(kernel: Kernel, least_bytes: int) -> bool:
    accesses = (op.access for op in _shared_accesses(kernel))
    return any(each.scalar_size < 4 and each.size >= least_bytes for each in accesses)


class _Forms:
    """A kernel after the passes that several of its tuned versions share."""

    def __init__(self, job: Job, target: Target, budget: Budget = _TUNED) -> None:
        self._job, self._target, allows = job, target, job.settings.allows
        self._module = Module(target, job.settings)
        plain = optimised(job, _DRAFT if job.unit.is_draft else budget)
        self._plain = plain = steps.with_idioms(job, steps.with_chosen_buffers(job, plain, target))
        self.size = len(operations(plain.body))
        if allows(Optimisation.MOVE_INVARIANTS):
            move_invariants(plain)
        job.done("move-invariants", plain)
        lanes = job.settings.lanes
        self._required = required_gang(plain, job.inventory, target, lanes, job.local_size)
        replays = allows(Optimisation.REPLAY) and not (self._required or has_barriers(plain))
        self._replays = replays
        shared = job.done("common-reads", steps.with_common_reads(job, plain) if replays else plain)
        inside = job.done("assume-inside", steps.assumed_inside(job, shared) if replays else plain)
        lean, self._relies_on = steps.with_fewer_accesses(job, inside, target, replays=replays)
        self._replayed = steps.with_copied_loops(job, lean)
        """The form for versions that replay, or all if none can. It `_relies_on` its buffers."""
        copy = tidied(job, job.done("keep-cells", self._replayed))
        strips = allows(Optimisation.STRIP_ROWS) and (replays or has_barriers(plain))
        strips = strips and strip_row_walks(copy)
        self._stripped = job.done("strip-rows", tidied(job, copy) if strips else self._replayed)

    @cached_property
    def _rolled(self) -> Function:
        return optimised(self._job, QUICK if self._job.unit.is_draft else _NARROW)

    @property
    def is_gang_required(self) -> bool:
        return self._required is not None

    def allows(self, plan: Plan) -> bool:
        """For a plan that was made for another form of the kernel."""
        if plan.screens or (plan.replays and not self._replays):
            return False
        return self._required in (None, plan.gang)

    def large_outputs(self, launch: Specialisation) -> frozenset[Region]:
        """The large buffers that it only writes, if nothing may be waiting to see those stores."""
        inventory, allows = self._job.inventory, self._job.settings.allows
        is_watched = inventory.watches or inventory.publishes
        if is_watched or not (self._target.is_x86 and allows(Optimisation.BYPASS_CACHES)):
            return frozenset()
        accesses = [op for op in operations(self._plain.body) if op.opcode.accesses]
        read = {op.known_region for op in accesses if op.opcode is not oc.STORE}
        written = filter(None, {op.known_region for op in accesses} - read)
        return frozenset(each for each in written if each.parameter in launch.large_buffers)

    @cached_property
    def has_short_branches(self) -> bool:
        allowed = self._job.settings.allows(Optimisation.PREDICATE)
        return allowed and bool(find_branches(self._replayed))

    def plans(self, launch: Specialisation) -> list[Plan]:
        """The last place in the race is kept for scalar code without branches."""
        plans = list(self._ranked_plans(launch))
        scalar = next((plan for plan in plans if plan.gang.size == 1), None)
        last = [scalar._replace(predicates=True)] if scalar and self.has_short_branches else []
        return plans[: MAX_CANDIDATES - 1] + last

    def _ranked_plans(self, launch: Specialisation) -> Iterable[Plan]:
        if self._required:
            return [Plan(self._required, False)]
        job, module = self._job, self._module
        has_bytes = _moves_narrow_vectors(job.kernel, least_bytes=16)

        def plans_for(form: Function) -> Iterator[Plan]:
            merged = steps.merged(
                job, steps.sunk(job, form, self._replays)[0], self._replays, self._target
            )
            is_draft = job.unit.is_draft
            yield from tuned_gangs(merged, launch, module, is_draft=is_draft, has_bytes=has_bytes)

        launch = replace(launch, local_size=None) if job.inventory.tileable else launch
        aligned = steps.aligned(job, self._stripped, self._target)
        best = islice(plans_for(aligned), 1) if aligned else ()
        wide = (plan._replace(aligns=True) for plan in best if plan.gang.lanes > 1)
        return chain(wide, plans_for(self._stripped))

    def version(self, plan: Plan) -> Version:
        job, gang, body, fallback, relies_on = self._job, plan.gang, self._plain, None, set[Apart]()
        if plan.replays:
            narrow = Gang(1 if plan.screens else gang.lanes, axes=gang.axes)
            narrow_body = steps.for_scalars(job, self._rolled) if plan.screens else self._rolled
            fallback = Version(narrow_body, narrow, job.local_size)
            fallback = (
                steps.predicated(job, fallback) if plan.screens and plan.predicates else fallback
            )
        if plan.screens:  # before merging, which must know where the gang can still be replayed
            screen(body := tidied(job, body))
            body = tidied(job, body)
        elif plan.replays:
            body, relies_on = self._stripped if gang.lanes > 1 else self._replayed, self._relies_on
        elif not self._replays:
            body = self._stripped if gang.lanes > 1 else self._replayed
        job.done("screen", body)
        body = (plan.aligns and steps.aligned(job, body, self._target)) or body
        body, stores_rely_on = steps.sunk(job, job.done("align-loops", body), plan.replays)
        body = steps.with_neighbours(job, body, self._target) if gang.lanes > 1 else body
        body = steps.merged(
            job,
            job.done("sink-stores", body),
            plan.replays,
            self._target,
            is_scalar=gang.lanes == 1,
        )
        job.done("merge-accesses", body)
        body = steps.with_arm_stores(job, body, gang)
        body = job.done("streams", steps.with_streams(job, body, gang))
        body = steps.for_scalars(job, body, together=gang.rows > 1) if gang.lanes == 1 else body
        row = job.local_size[gang.axes[0]] if job.local_size else _SHORTEST_CHECKED_ROW
        checks_rows = plan.replays and gang.size == 1 and row >= _SHORTEST_CHECKED_ROW
        checks_rows &= job.settings.checked and job.settings.allows(Optimisation.ROW_CHECKS)
        version = Version(
            job.done("hoist-checks", body),
            gang,
            job.local_size,
            fallback,
            in_order=plan.in_order,
            looks_ahead=plan.looks_ahead,
            looks_first=plan.looks_first,
            relies_on=frozenset(relies_on | stores_rely_on),
        )
        version = steps.predicated(job, version) if plan.predicates and gang.size == 1 else version
        job.done("predicate", version.function)
        if checks_rows:
            version = replace(version, row_checks=take_row_checks(version.function, gang.axes[0]))
        if gang.lanes == 1 < gang.rows and not suits_stack(version, self._module):
            return self.version(plan._replace(gang=Gang(1)))  # the choice saw an earlier form
        return version
