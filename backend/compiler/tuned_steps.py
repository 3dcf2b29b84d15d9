"""The passes that only tuned versions get, each with the conditions under which it runs.

Each step gives a function in SSA form, and leaves the one that it was given alone unless it says
otherwise. Some also give the buffers that must lie apart.
"""

from __future__ import annotations

from functools import cache, partial

from ..optimisations import Optimisation
from ..quick_dataclasses import replace
from .analysis.addresses import is_private, private_memory
from .analysis.gang import DIVERGENT, Gang
from .analysis.overlaps import Overlaps
from .analysis.versions import Apart, Version
from .codegen.llvm import Target
from .ir import Function, Loop, Op, Region, constructs
from .job import Job
from .passes.aligning import align_loops
from .passes.arm_stores import join_arm_stores
from .passes.array_choices import resolve_array_choices
from .passes.assuming import assume_inside, has_edge_tests
from .passes.bit_loops import skip_bit_loops
from .passes.carrying import carry_reads
from .passes.cells import copy_loops_with_cells, has_cells, keep_cells, stored_buffers
from .passes.common_reads import hoist_common_reads
from .passes.hoisting import hoist_checks
from .passes.loops import move_invariants
from .passes.merging import merge_accesses
from .passes.neighbours import guess_neighbours
from .passes.picking import find_picks
from .passes.predicating import predicate_branches
from .passes.rereads import drop_rereads
from .passes.sinking import sink_stores
from .passes.streams import buffer_streams
from .passes.switch_tables import tabulate_switches
from .pipeline import QUICK, settled, tidied

_NESTED_TESTS = 2
_NESTED_READS = 3
_LONGEST_PERMUTED = 1024
"""Bytes. Such a table may need no gather."""


def with_chosen_buffers(job: Job, function: Function, target: Target) -> Function:
    """A choice that a whole gang shares costs only one look into the table of regions."""
    wide = Version(function, Gang(target.lanes), job.local_size)

    def differs(access: Op) -> bool:
        is_shared = wide.shapes(job.settings, tuned=True)[access.args[0]].level < DIVERGENT
        return not (is_shared or is_private(access))

    if not job.settings.allows(Optimisation.BUFFER_CHOICES):
        return function
    return tidied(job, function) if resolve_array_choices(function, differs) else function


def with_idioms(job: Job, function: Function) -> Function:
    """It changes the function."""
    allows = job.settings.allows
    if allows(Optimisation.BIT_LOOPS) and skip_bit_loops(function):
        function = tidied(job, function)
    # The sanitizer has numbered its variables after the regions.
    tabulates = allows(Optimisation.SWITCH_TABLES) and not job.settings.sanitize
    known = (each for each in job.inventory.regions if each.space == "constant")
    tables = {each.data: each for each in known if not each.pointers}

    def add_region(table: Region) -> Region:
        table = tables.setdefault(table.data, table)
        table.number_in(job.inventory.regions)
        return table

    is_changed = tabulates and tabulate_switches(function, add_region)
    return tidied(job, function) if is_changed else function


def with_common_reads(job: Job, function: Function) -> Function:
    if not job.settings.allows(Optimisation.COMMON_READS):
        return function
    copy = tidied(job, function)
    return tidied(job, copy) if hoist_common_reads(copy) else function


def assumed_inside(job: Job, function: Function) -> Function:
    """Each round lays bare one more test of a `clamp`."""
    for _ in range(_NESTED_TESTS if job.settings.allows(Optimisation.ASSUME_INSIDE) else 0):
        if not has_edge_tests(function):
            break
        assume_inside(function := tidied(job, function))
        function = tidied(job, function)
    return function


def _has_loop(function: Function) -> bool:
    return any(isinstance(each, Loop) for each in constructs(function.body))


def _overlaps(job: Job, function: Function) -> Overlaps:
    """The ranges are worked out at once, as a pass may leave SSA form while it asks."""
    return Overlaps(Version(function, Gang(1), job.local_size).ranges(tuned=True))


def _without_rereads(
    job: Job, function: Function, *, may_test: bool
) -> tuple[Function, set[Apart]]:
    """Each round lays bare the reads whose addresses came from those of the last."""
    relies_on = set[Apart]()
    is_suited = job.settings.allows(Optimisation.REREADS) and not job.inventory.lockstep
    for _ in range(_NESTED_READS if is_suited else 0):
        copy = tidied(job, function)
        if (needs := drop_rereads(copy, _overlaps(job, copy), may_test=may_test)) is None:
            break
        function, relies_on = tidied(job, copy), relies_on | needs
    return function, relies_on


def _with_early_reads(job: Job, function: Function) -> tuple[Function, set[Apart]]:
    needed = Optimisation.MOVE_INVARIANTS, Optimisation.READ_ONCE
    if not (all(map(job.settings.allows, needed)) and _has_loop(function)):
        return function, set()
    function = tidied(job, function)
    return function, move_invariants(function, _overlaps(job, function))


def _with_carried_reads(
    job: Job, function: Function, target: Target, *, may_test: bool
) -> tuple[Function, set[Apart]]:
    is_suited = _has_loop(function) and not job.inventory.lockstep
    if not (is_suited and job.settings.allows(Optimisation.CARRY_READS)):
        return function, set()
    wide = Version(copy := tidied(job, function), Gang(target.lanes), job.local_size)
    shapes = wide.shapes(job.settings, tuned=True)

    def is_costly(load: Op) -> bool:
        stride = shapes[load.args[1]].stride
        return stride is None or abs(stride) > load.access.size

    needs = carry_reads(copy, Overlaps(shapes.ranges), is_costly, may_test=may_test)
    return (function, set()) if needs is None else (tidied(job, copy), needs)


def with_fewer_accesses(
    job: Job, function: Function, target: Target, *, replays: bool
) -> tuple[Function, set[Apart]]:
    """Only code that replays can test its buffers, or read what the source might not have."""
    function, reread = _without_rereads(job, function, may_test=replays)
    function, early = _with_early_reads(job, function) if replays else (function, set())
    function, carried = _with_carried_reads(job, function, target, may_test=replays)
    function, kept = _with_cells(job, function) if replays else (function, set())
    return function, reread | early | carried | kept


def _with_cells(job: Job, function: Function) -> tuple[Function, set[Apart]]:
    relies_on = set[Apart]()
    overlaps_in = cache(partial(_overlaps, job))  # most regions leave the function as it is
    for region in stored_buffers(function) if job.settings.allows(Optimisation.KEEP_CELLS) else ():
        if has_cells(function, region, overlaps_in(function)):
            function = tidied(job, function)
            relies_on |= keep_cells(function, region, _overlaps(job, function))
            function = settled(job, tidied(job, function), {}, QUICK)
            if job.settings.allows(Optimisation.MOVE_INVARIANTS):
                move_invariants(function)
    return function, relies_on


def with_copied_loops(job: Job, function: Function) -> Function:
    is_suited = _has_loop(function) and not (job.inventory.lockstep or job.unit.is_draft)
    if not (is_suited and job.settings.allows(Optimisation.LOOP_CELLS)):
        return function
    if not copy_loops_with_cells(copy := tidied(job, function), _overlaps(job, copy)):
        return function
    copy = tidied(job, copy)
    if job.settings.allows(Optimisation.MOVE_INVARIANTS):
        move_invariants(copy)
    return copy


def aligned(job: Job, function: Function, target: Target) -> Function | None:
    """A copy, if it has a loop to align."""
    if job.inventory.lockstep or not job.settings.allows(Optimisation.ALIGN_LOOPS):
        return None
    if not _has_loop(function):
        return None
    copy = Version(tidied(job, function), Gang(target.lanes, rows=2), job.local_size)
    aligns = align_loops(copy.function, partial(copy.shapes, job.settings, tuned=True))
    return tidied(job, copy.function) if aligns else None


def sunk(job: Job, function: Function, replays: bool) -> tuple[Function, set[Apart]]:
    """A copy. Items in lockstep may read what their neighbours have just written."""
    function = tidied(job, function)
    sinks = job.settings.allows(Optimisation.SINK_STORES) and not job.inventory.lockstep
    return function, sink_stores(function, may_test=replays) if sinks else set()


def merged(
    job: Job, function: Function, replays: bool, target: Target, *, is_scalar: bool = False
) -> Function:
    wide = Version(function, Gang(target.lanes), job.local_size)
    shapes = partial(wide.shapes, job.settings, tuned=True)
    ranges = cache(lambda: Version(function, Gang(1), job.local_size).ranges(tuned=True))

    def is_in_bounds(load: Op) -> bool:
        last = job.unit.known_size(load.args[0].region) - load.access.size
        return last >= 0 and 0 <= ranges()[load.args[1]][0] <= ranges()[load.args[1]][1] <= last

    allowed = job.settings.allows(Optimisation.MERGE_ACCESSES)
    merges = allowed and merge_accesses(
        function, replays, is_in_bounds, shapes, is_scalar=is_scalar
    )
    return tidied(job, function) if merges else function


def with_neighbours(job: Job, function: Function, target: Target) -> Function:
    """It changes the function."""
    needed = Optimisation.NEIGHBOURS, Optimisation.MERGE_ACCESSES
    if job.unit.is_draft or not all(map(job.settings.allows, needed)):
        return function
    shapes = Version(function, Gang(target.lanes), job.local_size).shapes(job.settings, tuned=True)

    def is_in_large_array(load: Op) -> bool:
        return not 0 < job.unit.known_size(load.args[0].region) <= _LONGEST_PERMUTED

    return (
        tidied(job, function) if guess_neighbours(function, shapes, is_in_large_array) else function
    )


def with_arm_stores(job: Job, function: Function, gang: Gang) -> Function:
    """It changes the function."""
    has_arrays = gang.lanes > 1 and private_memory(function)
    if not (has_arrays and job.settings.allows(Optimisation.ARM_STORES)):
        return function
    shapes = Version(function, gang, job.local_size).shapes(job.settings, tuned=True)
    return tidied(job, function) if join_arm_stores(function, shapes) else function


def with_streams(job: Job, function: Function, gang: Gang) -> Function:
    """It changes the function."""
    if gang.lanes == 1 or not job.settings.allows(Optimisation.STREAMS):
        return function
    shapes = cache(partial(Version(function, gang, job.local_size).shapes, job.settings, True))
    return tidied(job, function) if buffer_streams(function, shapes) else function


def predicated(job: Job, version: Version) -> Version:
    """It changes the version's function."""
    predicate_branches(version.function)
    return replace(version, function=tidied(job, version.function), is_predicated=True)


def for_scalars(job: Job, function: Function, *, together: bool = False) -> Function:
    """A copy."""
    function = tidied(job, function)
    if job.settings.allows(Optimisation.MOVE_INVARIANTS):
        move_invariants(function)
    if job.settings.allows(Optimisation.PICKS) and find_picks(function):
        function = tidied(job, function)
    hoists = job.settings.allows(Optimisation.HOIST_CHECKS)
    hoists = hoists and hoist_checks(function, together=together)
    return tidied(job, function) if hoists else function
