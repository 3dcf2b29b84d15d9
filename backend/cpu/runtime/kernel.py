"""From a built program to a command's record: kernels, their plans and their bound arguments."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import struct
from typing import Any, cast

from ... import interface
from ...compiler import abi
from ...errors import CLInvalidGlobalWorkSizeException, CLInvalidWorkGroupSizeException
from ...interface import Argument, HostArray, Triple
from .. import host
from ..compilers import Job
from ..kernel_code import KernelJobs
from . import geometry, memory, shadows
from .kinds import Kind, Kinds
from .native import records
from .tallies import find_journaled, find_tallies
from .tuning import Lineup, Tuning

_MAX_ITEMS = 1 << 62
_MAX_COUNTED_ITEMS = 1 << 32  # keeps the native estimate of a launch's time from overflowing
_MAX_EXTENT = 64
# What a host thread may run: the steps of a launch, and of an item, as its stack may be small.
_MAX_HOST_STEPS = 1 << 22
_MAX_HOST_ITEM_STEPS = 2000
_MAX_HOST_GROUP_SCRATCH = 1 << 20  # a sleeping worker keeps what a host thread has allocated for it
_GEOMETRY_OFFSET = records.FIELDS["geometry"].offset
_JOURNAL_OFFSET_WORD = abi.GEOMETRY_WORDS["journal"]
_FILLED_LATER = (0,) * (abi.GEOMETRY.size // 8 - abi.GEOMETRY_WORDS["tallies"])
_IS_BOUNDED_OFFSET = records.FIELDS["is_bounded"].offset
_SAMPLER = struct.Struct("=i")
_IMAGE_FORMAT_OFFSET = abi.MEMORY_ARGUMENT.size + 4 * abi.IMAGE_FIELDS.index("pixel_size")


class Kernel(interface.Kernel):
    """What all launches of one kernel share."""

    def __init__(self, jobs: KernelJobs, variables: HostArray | None) -> None:
        self.signature = signature = jobs.signature
        self.facts = facts = jobs.facts
        self.position, self.settings = jobs.position, jobs.settings
        self.kinds = Kinds(jobs)
        self.work_group_size = abi.MAX_GROUP_SIZE
        self.preferred_work_group_size_multiple = facts.width
        self.local_mem_size = facts.local_memory
        self.private_mem_size = facts.private_memory
        self.allows_uneven_groups = jobs.settings.uneven_groups
        self._variables = variables
        self.last_argument = b"" if variables is None else struct.pack("=Q", variables.ctypes.data)

        self.offsets = abi.argument_offsets(signature.parameters)
        pairs = itertools.pairwise(self.offsets)
        self.pack = struct.Struct("".join(f"{end - start}s" for start, end in pairs)).pack
        kinds = list(enumerate(parameter.kind for parameter in signature.parameters))
        self.locals = [index for index, kind in kinds if kind == "local"]
        self.images = [index for index, kind in kinds if kind == "image"]
        self.samplers = [index for index, kind in kinds if kind == "sampler"]

    def plan(
        self,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> Plan:
        return Plan(self, global_size, local_size, offset)

    def sub_groups(self, local_size: tuple[int, ...]) -> tuple[int, int]:
        size = abi.sub_group_size(local_size, self.signature.required_sub_group_size)
        return size, -(-math.prod(local_size) // size)

    def constants(self, arguments: tuple[Any, ...]) -> tuple[tuple[int, int], ...]:
        """The samplers and image formats, which a tuned version may take for granted."""
        constants = [(self.offsets[n], memory.sampler_bits(arguments[n])) for n in self.samplers]
        for index in self.images:
            start = self.offsets[index] + _IMAGE_FORMAT_OFFSET
            constants += zip(itertools.count(start, 4), arguments[index].format)
        return tuple(constants)


def _triple(sizes: tuple[int, ...], unused: int) -> Triple:
    return (*sizes, unused, unused, unused)[:3]  # type: ignore[return-value]


@functools.lru_cache(maxsize=1024)
def _specialisation(
    group: Triple | None, bit_lengths: tuple[int, ...], constants: tuple[tuple[int, int], ...]
) -> abi.Specialisation:
    """The lengths are those of the extent's sizes, and of the largest gang that is worth having."""
    x, y, z, largest = (1 << max(length - 1, 0) for length in bit_lengths)
    extent = min(x, _MAX_EXTENT), min(y, _MAX_EXTENT), min(z, _MAX_EXTENT)
    return abi.Specialisation(group, extent, constants, min(largest, abi.MAX_GANG_SIZE))


class Plan(interface.Plan):
    def __init__(
        self,
        kernel: Kernel,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> None:
        self.kernel = kernel
        self._dimensions = len(global_size)
        self._size = size = _triple(global_size, 1)
        self._items = math.prod(size)
        self._offset = _triple(offset or (), 0)
        self._end = max(map(operator.add, size, self._offset) if offset else size)
        if self._items > _MAX_ITEMS or self._end > _MAX_ITEMS:
            raise CLInvalidGlobalWorkSizeException(
                f"kernel '{kernel.signature.name}' is launched over {global_size} at offset "
                f"{offset or 0}, and the built-in device counts work-items only up to 2**62"
            )
        self._group: Triple | None = None
        if not kernel.facts.tileable:
            # Only one row is sure to suit a required size of sub-groups.
            free = (size[0], 1, 1) if kernel.signature.required_sub_group_size else size
            chosen = local_size or geometry.choose_local_size(free, (kernel.facts.width, 1, 1))
            self._group = _triple(chosen, 1)
            self._check_sub_groups(self._group)
        self._kind = None if kernel.images or kernel.samplers else self._find_kind(())
        self._layout: tuple[Lineup | None, bytes, int] = None, b"", 0

    def _check_sub_groups(self, group: Triple) -> None:
        name, required = self.kernel.signature.name, self.kernel.signature.required_sub_group_size
        if required and group[1:] != (1, 1) and group[0] % required:
            raise CLInvalidWorkGroupSizeException(
                f"kernel '{name}' requires sub-groups of {required}, and on the built-in device "
                f"none spans two rows: dimension 0 of the local size {group[: self._dimensions]} "
                f"must be a multiple of {required}"
            )

    def _find_kind(self, constants: tuple[tuple[int, int], ...]) -> Kind:
        if self._end > abi.MAX_TUNED_ID:
            return self.kernel.kinds.find(None)
        group, extent = self._group, self._size
        if self._group and any(map(operator.mod, self._size, self._group)):
            group, extent = None, self._group
        share = self._items // (2 * host.thread_count())
        if self._group and self._group != (1, 1, 1):
            # Without local memory, a tuned gang may span groups. One group's own always fits.
            has_local = self.kernel.locals or self.kernel.local_mem_size
            share = abi.MAX_GANG_SIZE if has_local else max(share, 2 * math.prod(self._group) - 1)
        x, y, z = extent
        lengths = x.bit_length(), y.bit_length(), z.bit_length(), share.bit_length()
        return self.kernel.kinds.find(_specialisation(group, lengths, constants))

    def bind(self, arguments: tuple[Argument, ...]) -> Bound:
        kind = self._kind or self._find_kind(self.kernel.constants(arguments))
        return Bound(self, kind, arguments)

    def layout(self, lineup: Lineup) -> tuple[Lineup | None, bytes, int]:
        """The lineup, a command for it, and the scratch that it needs beside `local` arguments."""
        layout = self._layout
        if layout[0] is not lineup:
            size, steps = self._size, self.kernel.facts.steps
            group = self._group
            if group is None or lineup.versions[0].code.tileable:
                group = geometry.choose_tile(size, lineup.gang, host.thread_count(), steps)
            x, y, z = -(-size[0] // group[0]), -(-size[1] // group[1]), -(-size[2] // group[2])
            scratch, items = lineup.scratch_size(group), self._items
            # A search along diagonals comes here for every launch, and keywords would take longer.
            command = records.Command()
            command.routine = records.pointer(lineup.routine)
            command.groups = x * y * z
            command.items = min(items, _MAX_COUNTED_ITEMS)
            command.scratch_size = scratch
            if steps is not None and steps <= _MAX_HOST_ITEM_STEPS:
                is_brief = steps * items <= _MAX_HOST_STEPS
                command.is_bounded = is_brief and scratch <= records.HOST_SCRATCH
                command.suits_host = scratch <= _MAX_HOST_GROUP_SCRATCH
            words = self._dimensions, *size, *self._offset, *group, x, y, z, *_FILLED_LATER
            abi.GEOMETRY.pack_into(command, _GEOMETRY_OFFSET, *words)
            layout = self._layout = lineup, bytes(command), scratch
        return layout


class Launch:
    """A command's bytes and its arguments' bytes, with all that their addresses refer to."""

    __slots__ = (
        "arguments",
        "code",
        "kernel",
        "lineup",
        "may_run_at_once",
        "prints",
        "shadows",
        "tallies",
        "template",
        "tuning",
        "values",
    )

    def __init__(self, plan: Plan, tuning: Tuning, lineup: Lineup, values: tuple[Any, ...]) -> None:
        self.kernel = kernel = plan.kernel
        self.tuning = tuning
        self.lineup = lineup
        self.code = lineup.versions[0].code
        self.values = values
        self.prints = self.code.formats
        _, template, scratch = plan.layout(lineup)
        parts = [
            memory.NULL_POINTER if value is None else getattr(value, "packed", value)
            for value in values
        ]
        for index in kernel.samplers:
            parts[index] = _SAMPLER.pack(memory.sampler_bits(values[index]))
        if kernel.locals:
            for index in kernel.locals:
                size = values[index]
                parts[index] = abi.MEMORY_ARGUMENT.pack(scratch, size)
                scratch += size + -size % abi.SCRATCH_ALIGNMENT
        self.arguments = kernel.pack(*parts) + kernel.last_argument
        self.shadows = None
        if kernel.locals or kernel.settings.sanitize or lineup.tallies or lineup.journaled:
            command = records.Command.from_buffer_copy(template)
            if lineup.tallies:
                self.tallies = tallies = find_tallies(lineup.tallies, values, kernel.offsets)
                command.tallies, command.tally_count = records.pointer(tallies), len(tallies)
                command.argument_bytes = len(self.arguments)
            if kernel.settings.sanitize:
                self.shadows = shadows.ShadowPlan(
                    kernel.signature.name,
                    self.code,
                    values,
                    cast("Any", command.geometry),
                    scratch,
                    lenient=kernel.settings.lenient_reads,
                )
                scratch = self.shadows.scratch_size
            command.is_bounded &= scratch <= records.HOST_SCRATCH
            command.suits_host &= scratch <= _MAX_HOST_GROUP_SCRATCH
            if lineup.journaled:
                command.journaled = find_journaled(lineup.journaled, values)
                command.geometry[_JOURNAL_OFFSET_WORD] = scratch
                scratch += abi.JOURNAL_BYTES
            command.scratch_size = scratch
            template = bytes(command)
        self.template = template
        is_bounded = bool(template[_IS_BOUNDED_OFFSET])
        self.may_run_at_once = is_bounded and not (self.prints or self.shadows)


class Bound:
    """A plan with its arguments. Its launch is made anew whenever tuning brings other code."""

    __slots__ = ("kind", "launch", "plan", "tuning", "values")

    def __init__(self, plan: Plan, kind: Kind, values: tuple[Argument, ...]) -> None:
        self.plan = plan
        self.kind = kind
        self.tuning = tuning = kind.tuning_for(values)
        self.values = values
        lineup = tuning.lineup
        self.launch = lineup and Launch(plan, tuning, lineup, values)

    def prepare(self) -> Launch | Job:
        """The launch, or a job to wait for before asking again. Raises LoadError."""
        if self.plan.kernel.settings.sanitize and (job := shadows.missing_hook()):
            return job
        tuning = self.tuning = self.kind.tuning_for(self.values)
        lineup = tuning.find_lineup()
        if isinstance(lineup, Job):
            return lineup
        launch = self.launch = Launch(self.plan, tuning, lineup, self.values)
        return launch
