"""What a kernel uses, found from its call graph, so that all its compiled versions agree on it."""

from __future__ import annotations

from collections import Counter
from weakref import WeakKeyDictionary

from ...quick_dataclasses import dataclass, field
from ..abi import SUB_GROUP_SIZE
from ..ir import Function, Kernel, Loop, Op, Region, Site, walk
from ..ir import opcodes as oc

_GROUP_QUERIES = ("local_id", "group_id", "local_size", "enqueued_local_size", "num_groups")


@dataclass
class Inventory:
    regions: dict[Region, int] = field(default_factory=dict)
    """With their numbers, from 1."""
    sites: dict[Site, int] = field(default_factory=dict)
    formats: dict[bytes, int] = field(default_factory=dict)
    callees: dict[Function, Counter[Function]] = field(default_factory=dict)
    """How often each function calls each other; a function comes after all that it calls."""
    sizes: dict[Function, int] = field(default_factory=dict)
    """Operations, without those of callees."""
    tileable: bool = True
    needs_groups: bool = False
    """More than its ids ties an item to its group: it shares memory with it, or may wait for it."""
    lockstep: bool = False
    """It uses volatile local memory, and so may count on a warp's items moving together."""
    watches: bool = False
    publishes: bool = False
    """It may have an atomic with a release order."""
    has_generic: bool = False
    has_collective: bool = False
    has_sub_group_barrier: bool = False
    sub_group_limit: int = SUB_GROUP_SIZE

    @property
    def has_images(self) -> bool:
        return any(region.space == "image" for region in self.regions)

    def add_region(self, region: Region) -> None:
        region.number_in(self.regions)
        self.tileable &= region.space != "local"
        self.needs_groups |= region.space == "local"


@dataclass
class Uses:
    """What one function uses by itself, each in the order of first use."""

    regions: dict[Region, None] = field(default_factory=dict)
    sites: dict[Site, None] = field(default_factory=dict)
    formats: dict[bytes, None] = field(default_factory=dict)
    callees: Counter[Function] = field(default_factory=Counter)
    size: int = 0
    has_loop: bool = False
    sees_group: bool = False
    meets_others: bool = False
    """It has a place where work-items come together."""
    watches: bool = False
    """It has an atomic or a volatile read, and so may see what other items do meanwhile."""
    is_impure: bool = False
    """It is sure to need more than its arguments, private memory and constants."""
    lockstep: bool = False
    has_generic: bool = False
    has_collective: bool = False
    publishes: bool = False
    has_sub_group_barrier: bool = False

    def add(self, op: Op) -> None:
        opcode = op.opcode
        self.size += opcode not in (oc.GET, oc.SET, oc.PART)
        if opcode is oc.REGION:
            self.regions[op.region] = None
        elif opcode is oc.ASK_WORK_ITEM:
            self.sees_group |= op.name in _GROUP_QUERIES
            self.is_impure = True
        elif opcode is oc.IN_SPACE:
            self.has_generic = True
        elif opcode.collective:
            self.sees_group = self.meets_others = self.is_impure = self.has_collective = True
            self.has_sub_group_barrier |= opcode is oc.SUB_GROUP_BARRIER
        elif opcode.effect or opcode in (oc.LOAD, oc.CALL):
            site = op.site
            if site is not None:
                self.sites[site] = None
            self.sees_group |= opcode.synchronises
            self.meets_others |= opcode.synchronises
            self.publishes |= opcode in (oc.RELEASE, oc.ORDER)
            if opcode.accesses:
                self.has_generic |= op.access.space == "generic"
                self.is_impure |= op.access.space in ("global", "local")
                self.watches |= opcode is oc.ATOMIC or (opcode is oc.LOAD and op.access.volatile)
            if opcode is oc.CALL:
                self.callees[op.call.function] += 1
            elif opcode is oc.PRINTF:
                self.formats[op.printed.format] = None
            elif opcode in (oc.LOAD, oc.STORE) and site is not None:
                self.lockstep |= op.access.volatile and op.access.space in ("local", "generic")


# A linked function never changes, and many kernels may reach it.
_uses: WeakKeyDictionary[Function, Uses] = WeakKeyDictionary()


def uses_of(function: Function) -> Uses:
    """For a function as it was linked."""
    uses = _uses.get(function)
    if uses is None:
        uses = _uses[function] = Uses()
        for statement in walk(function.body):
            if isinstance(statement, Op):
                uses.add(statement)
            uses.has_loop |= isinstance(statement, Loop)
    return uses


def take_inventory(kernel: Kernel) -> Inventory:
    inventory = Inventory(
        sub_group_limit=kernel.signature.required_sub_group_size or SUB_GROUP_SIZE
    )
    inventory.sites[kernel.entry.site or Site("", 0, 0)] = 0
    stack = [kernel.entry]
    while stack:
        function = stack[-1]
        uses = uses_of(function)
        if function in inventory.sizes:
            inventory.callees.setdefault(stack.pop(), uses.callees)
            continue
        inventory.sizes[function] = uses.size
        inventory.tileable &= not uses.sees_group
        inventory.needs_groups |= uses.meets_others
        inventory.lockstep |= uses.lockstep
        inventory.watches |= uses.watches
        inventory.publishes |= uses.publishes
        inventory.has_generic |= uses.has_generic
        inventory.has_collective |= uses.has_collective
        inventory.has_sub_group_barrier |= uses.has_sub_group_barrier
        for region in uses.regions:
            inventory.add_region(region)
        for site in uses.sites:
            inventory.sites.setdefault(site, len(inventory.sites))
        for format in uses.formats:
            inventory.formats.setdefault(format, len(inventory.formats))
        stack += [callee for callee in uses.callees if callee not in inventory.sizes]
    # Items that may wait for each other must stay in the groups that the user chose.
    if inventory.watches and any(uses_of(function).has_loop for function in inventory.sizes):
        inventory.tileable, inventory.needs_groups = False, True
    return inventory
