"""Shadow memory for launches of kernels that were built with -jocl-sanitize."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Sequence
from typing import Any

from ...compiler import abi
from ...errors import CLMemObjectAllocationFailureException, CLOutOfResourcesException
from ...quick_dataclasses import dataclass, field
from .. import host, system
from ..compilers import Job
from . import memory
from .loader import LoadedObject
from .native import shadow_records as records
from .native.records import Words, pointer
from .pool import NativeCode

MAX_RATIO = 8
"""Of a buffer's shadow memory to its own size."""
_MIN_SPARE_BITS = 12
"""Spare witnesses have this much room even if the histories alone fill the ratio."""
_MIN_EPOCH_BITS = 8
_AMPLE_EPOCH_BITS = 16
"""What a history has left beyond these counts sub-group barriers."""
_SPACES = {"local": records.LOCAL, "private": records.PRIVATE}

_hook = NativeCode(
    "sanitizer",
    lambda code: LoadedObject(code, {"c_memmove": system.current.c_function("memmove")}),
)


def missing_hook() -> Job | None:
    """The job that makes the sanitizer's own code, unless that is ready. Raises LoadError."""
    found = _hook.find()
    return found if isinstance(found, Job) else None


class Arena:
    """Histories of global memory. The launches of one queue take turns in it."""

    def __init__(self, size: int) -> None:
        self.size = size
        page = 1 << records.CHUNK_SHIFT
        self._memory = memory.allocate(size + page)
        self.address = abi.round_up(self._memory.ctypes.data, page)
        self.generations = (ctypes.c_int64 * ((size >> records.CHUNK_SHIFT) + 1))()
        self.launches = itertools.count(1)


@dataclass
class _Span:
    """Memory that one or more overlapping arguments cover."""

    start: int
    end: int
    members: dict[int, int] = field(default_factory=dict)
    """The address of each region."""


def _spans(extents: dict[int, tuple[int, int]]) -> list[_Span]:
    spans: list[_Span] = []
    for number, (address, size) in sorted(extents.items(), key=lambda item: item[1]):
        if not spans or address >= spans[-1].end:
            spans.append(_Span(address, address))
        spans[-1].end = max(spans[-1].end, address + size)
        spans[-1].members[number] = address
    return spans


class ShadowPlan:
    """Where the shadows of one launch's regions lie."""

    def __init__(
        self,
        name: str,
        code: abi.KernelCode,
        values: Sequence[Any],
        geometry: Sequence[int],
        scratch: int,
        *,
        lenient: bool,
    ) -> None:
        self.name, self.regions = name, code.regions
        _, *sizes = geometry
        self.offset, self.group, self.counts = sizes[3:6], sizes[6:9], sizes[9:12]
        self.rank_bits = (math.prod(self.group) - 1).bit_length()
        phase_shift = records.SITE_SHIFT + len(code.sites).bit_length()
        item_bits = self.rank_bits + (math.prod(self.counts) - 1).bit_length()
        unused = 64 - phase_shift - item_bits
        item_shift = phase_shift + (max(unused - _AMPLE_EPOCH_BITS, 0) if code.in_step > 1 else 0)
        epoch_shift = item_shift + item_bits
        if (
            epoch_shift > 64 - _MIN_EPOCH_BITS
            or len(code.regions) + len(code.variables) > records.FIRST_STRAY
        ):
            raise CLOutOfResourcesException(
                f"kernel '{name}' has too many work-items or variables for -jocl-sanitize to tell "
                "apart; launch it over a smaller range, or split it"
            )
        self.session = records.Session(
            ledger_offset=scratch,
            is_lenient=lenient,
            rank_bits=self.rank_bits,
            unit_mask=-code.in_step,
            phase_shift=phase_shift,
            item_shift=item_shift,
            epoch_shift=epoch_shift,
        )
        # One more, for pointers that lead into no region.
        self.shadows = (records.Shadow * (len(code.regions) + 1))()
        self._paddings: list[ctypes.Array[ctypes.c_char]] = []
        self.arena_size, self._ledger_size = 0, records.LEDGER_BYTES + 2 * scratch
        self._place(values)
        self.scratch_size = scratch + self._ledger_size

    def _place(self, values: Sequence[Any]) -> None:
        extents: dict[int, tuple[int, int]] = {}
        spans = []
        for number, region in enumerate(self.regions):
            shadow = self.shadows[number]
            shadow.space = _SPACES.get(region.space, records.GLOBAL)
            if region.padding and shadow.space != records.GLOBAL:
                flags = bytes(region.padding >> byte & 1 for byte in range(region.element_size))
                self._paddings.append(ctypes.create_string_buffer(flags))
                shadow.padding, shadow.element_size = pointer(self._paddings[-1]), len(flags)
            value = None if region.parameter is None else values[region.parameter]
            if region.granule and isinstance(value, (memory.Buffer, memory.Image)):
                extents[number] = abi.MEMORY_ARGUMENT.unpack_from(value.packed)
            elif region.granule and region.space in ("local", "global"):
                spans.append(_Span(0, region.size or value or 0, {number: 0}))
        for span in spans + _spans(extents):
            if span.end > span.start and any(
                self.regions[each].is_written for each in span.members
            ):
                self._cover(span)

    def _cover(self, span: _Span) -> None:
        granule = math.gcd(
            *(self.regions[each].granule for each in span.members),
            *(start - span.start for start in span.members.values()),
        )
        size = span.end - span.start
        count = -(-size // granule)
        spare_bits = (2 * count - 1).bit_length()
        is_local = self.regions[next(iter(span.members))].space == "local"
        if not is_local:
            room = max(MAX_RATIO * size // 8 - count, 1 << _MIN_SPARE_BITS)
            spare_bits = min(spare_bits, room.bit_length() - 1)
        length = abi.round_up(8 * count, 8 if is_local else 1 << records.CHUNK_SHIFT)
        total = abi.round_up(
            length + (8 << spare_bits), 8 if is_local else 1 << records.CHUNK_SHIFT
        )
        if is_local:
            start, self._ledger_size = self._ledger_size, self._ledger_size + total
        else:  # 0 stands for none, so the arena's first chunk is left out
            start = self.arena_size or 1 << records.CHUNK_SHIFT
            self.arena_size = start + total
        for number, address in span.members.items():
            shadow = self.shadows[number]
            shadow.histories, shadow.spares, shadow.spare_bits = start, start + length, spare_bits
            shadow.skew, shadow.granule_shift = address - span.start, granule.bit_length() - 1

    def work_item(self, item: int) -> tuple[int, ...]:
        """The global id of what a finding calls an item."""
        group, rank = divmod(item, 1 << self.rank_bits)
        ids = []
        for offset, size, count in zip(self.offset, self.group, self.counts, strict=True):
            (group, group_id), (rank, local_id) = divmod(group, count), divmod(rank, size)
            ids.append(offset + group_id * size + local_id)
        return tuple(ids)

    def new_arena(self) -> Arena:
        failure = CLOutOfResourcesException(
            f"kernel '{self.name}' needs {self.arena_size:,} bytes of shadow memory for "
            "-jocl-sanitize, and the system has no room; run it on smaller buffers"
        )
        if self.arena_size > host.memory_size():
            raise failure
        try:
            return Arena(self.arena_size)
        except (CLMemObjectAllocationFailureException, MemoryError):
            raise failure from None


class Watch:
    """The sanitizer's side of one command."""

    def __init__(self, plan: ShadowPlan, status: Words, arena: Arena | None) -> None:
        """`arena` is that of the queue's previous launch, if it has not been freed."""
        self.plan = plan
        self.arena = arena = arena if arena and arena.size >= plan.arena_size else plan.new_arena()
        self._memory = ctypes.create_string_buffer(bytes(plan.session) + bytes(plan.shadows))
        self.session = session = records.Session.from_buffer(self._memory)
        hook = _hook.find()
        assert isinstance(hook, LoadedObject)
        words: Any = status
        session.hook, session.launch_status = hook.addresses["track"], pointer(words)
        session.arena, session.generations = arena.address, pointer(arena.generations)
        session.generation = next(arena.launches)
        for shadow in type(plan.shadows).from_buffer(self._memory, ctypes.sizeof(session)):
            if shadow.histories and shadow.space == records.GLOBAL:
                shadow.histories += session.arena
                shadow.spares += session.arena
        status[abi.SANITIZER_WORD] = ctypes.addressof(session)

    def findings(self) -> list[records.Finding]:
        """Those of unset values, of stray accesses and of races. An `event` of 0 is none."""
        places: Any = self.session.unset, self.session.stray, self.session.race
        return [records.Finding.from_buffer_copy(each) for each in places]
