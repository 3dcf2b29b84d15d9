"""A version is one way to run a kernel: its code, and the gang that runs it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...optimisations import Optimisation
from ...options import Settings
from ...quick_dataclasses import dataclass, field
from .. import abi
from ..ir import Function, Op, Region, Var, operations
from .gang import Gang, Shape
from .loops import counted_loops
from .ranges import Range, Ranges
from .shapes import Shapes

Triple = tuple[int, int, int]


@dataclass
class Split:
    """What splitting a function at its barriers has made of its variables."""

    kept: set[Var] = field(default_factory=set)
    """Variables that outlive a stretch."""
    masked: set[Var] = field(default_factory=set)
    """Those of them that only active items may set."""


class Apart(NamedTuple):
    """That two arguments share no memory."""

    first: Region
    second: Region
    or_same: bool
    """Whether it will also do if they start at the same address."""


class RowCheck(NamedTuple):
    """An access that is in bounds for a row of items if it is for the first and the last."""

    access: Op
    operations: tuple[Op, ...]
    """Those that give its offset."""
    step: int
    """In bytes, and not negative."""


@dataclass(frozen=True)
class Version:
    function: Function
    gang: Gang
    local_size: Triple | None = None
    fallback: Version | None = None
    """Runs the gangs that this version replays, and the partial ones."""
    split: Split | None = None
    in_order: bool = False
    """Whether LLVM must let the gang's parts take turns, operation by operation."""
    looks_ahead: bool = False
    """Whether it prefetches: scalar code where a list of indices leads, and other code its rows."""
    looks_first: bool = True
    """Whether an atomic that may change nothing reads its target before it takes the lock."""
    is_predicated: bool = False
    """Whether LLVM must not make branches of its choices between values."""
    bypassed: frozenset[Region] = frozenset()
    """The buffers whose stores go past the caches if they can."""
    relies_on: frozenset[Apart] = frozenset()
    """Where one does not hold, every gang is replayed."""
    row_checks: tuple[RowCheck, ...] = ()
    """The items that would fail one are left to the fallback."""

    def shapes(self, settings: Settings, tuned: bool, parameters: Sequence[Shape] = ()) -> Shapes:
        """They are worked out once, so the function must not change while this is in use."""
        key = settings, tuned, tuple(parameters)
        if key not in self._shapes:
            self._shapes[key] = self._find_shapes(settings, tuned, parameters)
        return self._shapes[key]

    @cached_property
    def _shapes(self) -> dict[object, Shapes]:
        return {}

    def _find_shapes(self, settings: Settings, tuned: bool, parameters: Sequence[Shape]) -> Shapes:
        return Shapes(
            self.function,
            self.gang,
            self.ranges(tuned),
            self.split.masked if self.split else (),
            replay=self.fallback is not None,
            guesses=settings.allows(Optimisation.GUESS_STRIDES),
            parameters=parameters,
        )

    def ranges(self, tuned: bool) -> Ranges:
        return Ranges(self.function, counted_loops(self.function), self._query_ranges(tuned))

    def _query_ranges(self, tuned: bool) -> dict[tuple[str, int], Range]:
        ranges: dict[tuple[str, int], Range] = {("work_dim", 0): (1, 3)}
        for dimension, width in enumerate(self.gang.extent):
            size = self.local_size[dimension] if self.local_size else abi.MAX_GROUP_SIZE
            ranges["local_id", dimension] = 0, abi.round_up(size, width) - 1
            ranges["local_size", dimension] = 1, size
            if tuned:
                for query in ("global_id", "global_size", "global_offset", "num_groups"):
                    ranges[query, dimension] = 0, abi.MAX_TUNED_ID + width
                ranges["group_id", dimension] = (
                    0,
                    abi.MAX_TUNED_ID // (size if self.local_size else 1),
                )
        return ranges


def has_barriers(function: Function) -> bool:
    return any(op.opcode.synchronises for op in operations(function.body))
