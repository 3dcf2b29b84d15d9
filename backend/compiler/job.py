"""One kernel on its way through the compiler, and what is fixed for the launches that it is for."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable

from ..optimisations import Optimisation
from ..options import Settings
from ..quick_dataclasses import replace
from . import abi
from .abi import KernelCode, RegionInfo, Specialisation
from .analysis.addresses import private_memory
from .analysis.inventory import take_inventory
from .analysis.region_uses import region_uses
from .analysis.tallies import journaled_parameters, tallied_parameters
from .analysis.versions import Triple, Version
from .codegen.frame import Unit
from .codegen.kernel import define_kernel
from .codegen.text import Module
from .ir import Argument, Attribute, CompileError, Function, ImageField, Kernel, Query, Region
from .ir.verifier import verify
from .passes.ungrouping import Ungrouping, private_twins

Watcher = Callable[[str, Function], None]
"""Is shown a function after each pass, with the pass's name."""

# Verifying changes no output, so the compiler stays a pure function.
_VERIFIES = bool(os.environ.get("JOCL_VERIFY_IR"))
_FEWEST_UNGROUPED = 4
"""Items in a gang. Fewer are no faster than one."""


class Job:
    """`launch` has what every launch of the code will have in common, if that is known."""

    def __init__(
        self,
        kernel: Kernel,
        settings: Settings,
        launch: Specialisation | None = None,
        *,
        tuned: bool = False,
        is_draft: bool = False,
        watcher: Watcher | None = None,
    ) -> None:
        self.kernel, self.settings, self._watcher = kernel, settings, watcher
        self.inventory = take_inventory(kernel)
        self.inventory.tileable &= not settings.sanitize  # a race depends on the groups
        self.variables: list[str] = []
        """As `KernelCode.variables`."""
        self.may_wait = False
        """Whether it has been found to have a loop that waits for memory to change."""
        self.waits_unnoticed = False
        """Whether such a loop never gives way to the group, and so never merges tallies."""
        offsets = abi.argument_offsets(kernel.signature.parameters)
        takes_steady = launch and settings.allows(Optimisation.STEADY_ARGUMENTS)
        steady = dict(launch.steady if launch and takes_steady else ())
        sizes = {
            index: steady.pop(index)
            for index, parameter in enumerate(kernel.signature.parameters)
            if parameter.kind != "value" and index in steady
        }
        self.steady: dict[Attribute, int] = {Argument(n, 0): value for n, value in steady.items()}
        self.unit = Unit(self.inventory, offsets, settings.checked, tuned, is_draft, sizes)
        self.local_size: Triple | None = None
        if not self.inventory.tileable:
            required = None if settings.uneven_groups else kernel.signature.required_group_size
            self.local_size = (launch and launch.local_size) or required
        self.known = self._known_leaves(dict(launch.constants if launch else ()))
        self.ungrouping: Ungrouping | None = None
        """Set if the kernel is written for groups, and yet runs in tiles."""
        is_alone = self.local_size == (1, 1, 1) and settings.allows(Optimisation.UNGROUP)
        if launch and tuned and is_alone and launch.largest_gang >= _FEWEST_UNGROUPED:
            twins = private_twins(self.inventory)
            if twins is not None:
                self.leave_groups(twins)
        for function in self.inventory.callees:
            self.done("lower", function)

    def leave_groups(self, twins: dict[Region, Region]) -> None:
        assert self.local_size
        inventory, self.ungrouping = self.inventory, Ungrouping(self.local_size, twins)
        inventory.regions = {twins.get(it, it): n for it, n in inventory.regions.items()}
        inventory.tileable, self.local_size = True, None

    def _known_leaves(self, constants: dict[int, int]) -> dict[Attribute, int]:
        known: dict[Attribute, int] = {
            Query("sub_group_limit", 0): self.inventory.sub_group_limit,
            Query("sub_group_required", 0): bool(self.kernel.signature.required_sub_group_size),
        }
        offsets = self.unit.argument_offsets
        for dimension, size in enumerate(self.local_size or ()):
            known[Query("local_size", dimension)] = size
            known[Query("enqueued_local_size", dimension)] = size
            if size == 1:
                known[Query("local_id", dimension)] = 0
        for index, offset in enumerate(offsets[:-1]):
            if offset in constants:
                known[Argument(index, 0)] = constants[offset]
        for region in self.inventory.regions:
            if region.space == "image" and region.parameter is not None:
                for index, name in enumerate(abi.IMAGE_FIELDS):
                    offset = offsets[region.parameter] + abi.MEMORY_ARGUMENT.size + 4 * index
                    if offset in constants:
                        known[ImageField(region, name)] = constants[offset]
        return known

    def without(self, optimisation: Optimisation) -> Job:
        twin = copy.copy(self)
        twin.settings = self.settings.without(optimisation)
        return twin

    def done(self, name: str, function: Function) -> Function:
        """Notes that the pass of this name has run."""
        if _VERIFIES:
            verify(function, name)
        if self._watcher is not None:
            self._watcher(name, function)
        return function

    def check_private_memory(self, function: Function) -> None:
        if (size := private_memory(function)) > abi.MAX_PRIVATE_MEMORY:
            raise CompileError(
                f"kernel '{self.kernel.signature.name}' needs {size:,} bytes of private memory a "
                f"work-item, over the limit of {abi.MAX_PRIVATE_MEMORY:,}; use a global buffer",
                self.kernel.entry.site,
            )

    def define(self, module: Module, version: Version, symbol: str) -> KernelCode:
        """Writes the version's code into the module."""
        inventory = self.inventory
        # It could be waiting for the host, or another queue, to answer what it has counted.
        may_defer = not (self.settings.sanitize or self.waits_unnoticed)
        unit = self.unit
        may_journal = may_defer and not self.may_wait and unit.tuned
        if may_journal and self.settings.allows(Optimisation.JOURNAL):
            forms = (each.function for each in (version, version.fallback) if each)
            journaled, type = journaled_parameters(forms)
            unit = replace(unit, journaled=journaled, journal_type=type)
        fixed, per_gang = define_kernel(module, unit, version, symbol)
        regions = [RegionInfo("null", "global", 1, None, None)]
        twins = self.ungrouping.twins if self.ungrouping else {}
        declared = {twin: local for local, twin in twins.items()}
        for region in (declared.get(each, each) for each in inventory.regions):
            text = region.data.decode("latin-1") if region.data and inventory.formats else None
            regions.append(
                RegionInfo(region.name, region.space, region.element_size, region.parameter, text)
            )
        if self.settings.sanitize:
            uses = region_uses(version.function, inventory.regions)
            for region, number in inventory.regions.items():
                granule, is_written = uses.get(region, (0, False))
                regions[number] = replace(
                    regions[number],
                    size=region.size,
                    padding=region.padding,
                    granule=granule,
                    is_written=is_written,
                    lengths=region.lengths,
                )
        tallies = may_defer and self.settings.allows(Optimisation.TALLY)
        return KernelCode(
            symbol=symbol,
            tileable=inventory.tileable,
            gang=version.gang.extent,
            scratch_fixed=fixed,
            scratch_per_gang=per_gang,
            local_memory=sum(each.size for each in inventory.regions if each.space == "local"),
            private_memory=private_memory(version.function),
            sites=tuple((site.file, site.line, site.column) for site in inventory.sites),
            regions=tuple(regions),
            variables=tuple(self.variables),
            in_step=inventory.sub_group_limit if inventory.has_sub_group_barrier else 1,
            formats=tuple(each.decode("latin-1") for each in inventory.formats),
            tallies=tallied_parameters((version.fallback or version).function) if tallies else (),
            journaled=unit.journaled,
        )
