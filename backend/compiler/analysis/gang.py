"""A gang is the work-items that run in step; a shape is how a value differs among them."""

from __future__ import annotations

from typing import NamedTuple

from ...quick_dataclasses import dataclass

GROUP_UNIFORM, GANG_UNIFORM, DIVERGENT = range(3)


class Shape(NamedTuple):
    stride: int | None
    """What the value gains from one item of a row to the next, or None if there is no rule."""
    by_row: bool = False
    """It may differ between the rows of a gang."""
    by_item: bool = False
    """It may differ within a work-group."""
    guarded: bool = False
    """The stride is a guess, which a test at run time must confirm."""

    @property
    def same_along_row(self) -> bool:
        return self.stride == 0 and not self.guarded

    @property
    def level(self) -> int:
        return DIVERGENT if self.stride != 0 or self.guarded or self.by_row else int(self.by_item)

    def join(self, other: Shape) -> Shape:
        stride = self.stride if self.stride == other.stride else None
        guarded = stride is not None and (self.guarded or other.guarded)
        return Shape(stride, self.by_row or other.by_row, self.by_item or other.by_item, guarded)


UNIFORM = Shape(0)


@dataclass(frozen=True)
class Gang:
    """`rows` rows of `columns` vectors of `lanes` items. One such vector is a *part*.

    Rows make register tiles: what does not depend on the row is computed or loaded once for all.
    """

    lanes: int
    columns: int = 1
    rows: int = 1
    axes: tuple[int, int, int] = (0, 1, 2)
    """The dimension along a row, the one across rows, and the third."""

    @property
    def width(self) -> int:
        return self.lanes * self.columns

    @property
    def parts(self) -> int:
        return self.columns * self.rows

    @property
    def size(self) -> int:
        return self.width * self.rows

    @property
    def extent(self) -> tuple[int, int, int]:
        """Items along dimensions 0, 1 and 2."""
        along = dict(zip(self.axes, (self.width, self.rows, 1), strict=True))
        return along[0], along[1], along[2]

    @property
    def varying(self) -> Shape:
        """The shape of a value of which nothing is known."""
        return Shape(None if self.lanes > 1 else 0, self.rows > 1, True)
