"""What an operation can carry besides its operands. The table in `opcodes` says which has which."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ...quick_dataclasses import dataclass
from ..abi import POINTER_OFFSET_BITS
from .scalars import BITS

if TYPE_CHECKING:
    from .nodes import Block, Function, If, Loop


class Site(NamedTuple):
    """A place in the user's source. Library code has none, and takes that of its caller."""

    file: str
    line: int
    column: int


class Var:
    """A mutable scalar of one work-item whose address is never taken."""

    __slots__ = ("owner", "type")

    def __init__(self, type: str, owner: If | Block | Loop | None = None) -> None:
        self.type = type
        self.owner = owner
        """In SSA form a Var is a phi, and this is the construct whose paths it merges."""


@dataclass(eq=False)
class Region:
    """An object in memory, whose bounds every pointer into it carries."""

    name: str
    space: str
    """One of "global", "constant", "local", "private" and "image"."""
    size: int = 0
    """In bytes. A pointer or image parameter has none: the launch gives it."""
    alignment: int = 1
    element_size: int = 1
    """Of the innermost array element or the pointee, to show an offset as an index."""
    parameter: int | None = None
    """The index of the kernel parameter that it is. A struct by value is a "constant" one."""
    data: bytes | None = None
    """The contents of a program-scope constant or a string."""
    pointers: tuple[tuple[int, Region], ...] = ()
    """Where `data` holds a pointer: its position, and the region that the offset there is in."""
    site: Site | None = None
    padding: int = 0
    """A bit for each byte of an element that may hold nothing although the element is set."""
    position: int | None = None
    """For a variable in global memory, where it lies among those of the program."""
    lengths: tuple[int, ...] = (0,)
    """An array's, from the outermost, to show an index as it was written. 0 is unknown."""

    @property
    def is_in_scratch(self) -> bool:
        """Whether it is a private or local variable, for which the kernel must find room."""
        return self.parameter is None and self.data is None and self.position is None

    @property
    def generic_space(self) -> str:
        """Where a generic pointer to it leads. A `const` in global memory is kept as a constant."""
        return self.space if self.space in ("private", "local") else "global"

    def number_in(self, numbers: dict[Region, int]) -> None:
        """Gives the next numbers to it and to all that it points to, unless they have one."""
        pending = [self]
        for each in pending:
            if each not in numbers:
                numbers[each] = len(numbers) + 1
                pending += [target for _, target in each.pointers]


def with_pointers(content: bytes, region: Region, numbers: Mapping[Region, int]) -> bytes:
    """A region's first contents, with its pointers packed."""
    if not region.pointers:
        return content
    data = bytearray(content)
    for position, target in region.pointers:
        (offset,) = struct.unpack_from("<q", data, position)
        struct.pack_into("<q", data, position, (numbers[target] << POINTER_OFFSET_BITS) + offset)
    return bytes(data)


class Access(NamedTuple):
    """`width` adjacent scalars of type `type` (never I1), checked against the bounds as a whole."""

    type: str
    width: int
    alignment: int
    space: str
    """That of a region, or "generic" until `passes.generic` has found out which."""
    site: Site | None
    volatile: bool = False
    operation: str = ""
    """For an atomic, the name of the operation that it applies, or xchg or cmpxchg.
    For an atomic load or store, "load" or "store"."""
    merged: tuple[tuple[int, Site | None], ...] = ()
    """If it stands for several accesses of the source, the width and site of each."""
    proved: bool = False
    """Its bounds have been checked beforehand."""
    stored: int = 0
    """For a load, a bit for each byte that is sure to affect what is stored in a buffer."""
    joined: int = 0
    """If its words stand for a vector of narrower scalars, the number of those."""

    @property
    def scalar_size(self) -> int:
        return BITS[self.type] // 8

    @property
    def size(self) -> int:
        return BITS[self.type] // 8 * self.width


class Call(NamedTuple):
    function: Function
    site: Site | None


class Print(NamedTuple):
    format: bytes
    site: Site | None


class Note(NamedTuple):
    event: int
    """An `abi.Event`."""
    site: Site | None


class Argument(NamedTuple):
    """A scalar argument of the kernel, one lane of a vector, or a sampler."""

    parameter: int
    offset: int
    """In bytes, within the parameter's value."""


class Query(NamedTuple):
    """What `get_global_id(0)` and its kin ask for: the name without `get_`, and the dimension."""

    name: str
    dimension: int


class ImageField(NamedTuple):
    image: Region
    name: str
    """One of abi.IMAGE_FIELDS."""


Attribute: TypeAlias = (
    float
    | str
    | Site
    | Var
    | Region
    | Access
    | Call
    | Print
    | Note
    | Argument
    | Query
    | ImageField
    | None
)
