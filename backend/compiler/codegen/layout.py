"""Where local and private objects lie in scratch memory, for a kernel and all that it calls."""

from __future__ import annotations

from ..abi import SCRATCH_ALIGNMENT, round_up
from ..analysis.addresses import escaping_regions
from ..analysis.calls import all_operations
from ..analysis.gang import Gang
from ..ir import Function, Op, Region
from ..ir import opcodes as oc

_CACHE_LINE = 64


def item_stride(region: Region) -> int:
    """How far apart two items' copies lie, unless they are interleaved."""
    return round_up(region.size, region.alignment) if region.space == "private" else 0


class Layout:
    def __init__(self, function: Function, gang: Gang, *, split: bool, interleaves: bool) -> None:
        self.is_split = split
        self.fixed_size = self._gang_size = 0
        self._gang_alignment = 1
        self.offsets: dict[Region, int] = {}
        """In a gang's memory for a private region, and in the thread's for a local one."""
        self.needs_table = False
        """Whether a callee looks regions up at run time."""
        ops = all_operations(function)
        self.escaping = escaping_regions(ops)
        self.interleaved = self._regular(ops) if interleaves and gang.lanes > 1 else {}
        """Private regions laid out element by element across the gang, with the element size."""
        for region in dict.fromkeys(op.region for op in ops if op.opcode is oc.REGION):
            if region.space == "private":
                self.offsets[region] = self.reserve_for_gang(item_stride(region) * gang.size)
            elif region.is_in_scratch:
                self.offsets[region] = self.fixed_size
                self.fixed_size += round_up(region.size, SCRATCH_ALIGNMENT)

    def _regular(self, ops: list[Op]) -> dict[Region, int]:
        sizes: dict[Region, set[int]] = {}
        for op in ops:
            if op.opcode.accesses and (region := op.known_region):
                size = op.access.scalar_size
                regular = op.access.alignment >= size and op.access.space == "private"
                sizes.setdefault(region, set()).add(size if regular else 0)
        return {
            region: max(found)
            for region, found in sizes.items()
            if region.space == "private" and region not in self.escaping
            if len(found) == 1 and 0 not in found
        }

    def reserve_for_gang(self, size: int) -> int:
        alignment = min(_CACHE_LINE, 1 << max(size - 1, 0).bit_length())
        self._gang_alignment = max(self._gang_alignment, alignment)
        offset = round_up(self._gang_size, alignment)
        self._gang_size = offset + size
        return offset

    def scratch_needed(self) -> tuple[int, int]:
        """In all, and for each gang. Without barriers the gangs take turns in the same memory."""
        if self.is_split:
            return self.fixed_size, round_up(self._gang_size, self._gang_alignment)
        return self.fixed_size + round_up(self._gang_size, SCRATCH_ALIGNMENT), 0
