"""Kernel signatures with typedefs resolved: what argument checks and NumPy dtypes are made from."""

from __future__ import annotations

import re

from .quick_dataclasses import public_dataclass


@public_dataclass(frozen=True)
class DataType:
    """The layout of an OpenCL C type."""

    kind: str
    """One of "scalar", "vector", "array", "struct", "union", "pointer" and "void"."""
    name: str
    """Such as "uint", "float3" or "struct Particle". An enum is its integer type."""
    size: int
    alignment: int
    element: DataType | None = None
    """Of a vector or an array."""
    count: int = 1
    """Of a vector (3 for a float3, though it takes the room of 4) or an array."""
    fields: tuple[Field, ...] = ()


@public_dataclass(frozen=True)
class Field:
    """A member of a struct or union."""

    name: str
    offset: int
    type: DataType


@public_dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel."""

    name: str
    kind: str
    """One of "value", "global", "constant", "local", "image" and "sampler"."""
    type_name: str
    """As declared, without qualifiers: "real*", "float4", "image2d_t"."""
    type: DataType | None = None
    """The value's type, or what the pointer points to; None for other kinds or when unknown."""
    access: str = ""
    """For an image, "read_only", "write_only" or "read_write"."""
    qualifiers: tuple[str, ...] = ()
    """Those of "const", "restrict" and "volatile" that a pointer has."""


@public_dataclass(frozen=True)
class KernelSignature:
    """A kernel as the host sees it."""

    name: str
    parameters: tuple[Parameter, ...]
    required_group_size: tuple[int, int, int] | None = None
    attributes: str = ""

    @property
    def required_sub_group_size(self) -> int | None:
        """From the attribute `intel_reqd_sub_group_size`."""
        found = re.search(r"intel_reqd_sub_group_size\((\d+)\)", self.attributes)
        return int(found[1]) if found else None
