"""A checked translation unit, and its kernels and types as the host sees them."""

from __future__ import annotations

from functools import cached_property

from ... import signature
from ...quick_dataclasses import dataclass
from ...signature import DataType, KernelSignature, Parameter
from .tree import Function, Object
from .types import (
    CONST,
    CONSTANT,
    RESTRICT,
    SAMPLER,
    SPACE_NAMES,
    SPACES,
    VOLATILE,
    Array,
    Image,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    spell,
)


@dataclass(eq=False)
class Module:
    functions: list[Function]
    objects: list[Object]
    """The constants and variables of program scope, defined or `extern`."""
    named_types: dict[str, Type]
    chooses_image: bool

    def __post_init__(self) -> None:
        self._layouts: dict[Type, DataType] = {}

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel and function.body]

    @cached_property
    def signatures(self) -> list[KernelSignature]:
        """In the order of `kernels`."""
        return [
            KernelSignature(
                kernel.name,
                tuple(map(self._parameter, kernel.parameters)),
                kernel.group_size,
                " ".join(kernel.attributes.values()),
            )
            for kernel in self.kernels
        ]

    @cached_property
    def types(self) -> dict[str, DataType]:
        """By typedef name, or as "struct Tag" and "union Tag"."""
        return {
            name: self._layout(type)
            for name, type in self.named_types.items()
            if type.is_complete and (type.is_numeric or isinstance(type, (Array, Record)))
        }

    def _parameter(self, parameter: Object) -> Parameter:
        name, type, type_name = parameter.name, parameter.type, parameter.type_name
        if isinstance(type, Image):
            return Parameter(name, "image", type_name, access=type.access)
        if type is SAMPLER:
            return Parameter(name, "sampler", type_name)
        if not isinstance(type, Pointer):
            return Parameter(name, "value", type_name, self._layout(type))
        present = {
            "const": type.qualifiers & (CONST | CONSTANT),
            "restrict": parameter.qualifiers & RESTRICT,
            "volatile": type.qualifiers & VOLATILE,
        }
        qualifiers = tuple(word for word, bits in present.items() if bits)
        space = SPACE_NAMES[type.qualifiers & SPACES]
        return Parameter(name, space, type_name, self._layout(type.target), qualifiers=qualifiers)

    def _layout(self, type: Type) -> DataType:
        if type not in self._layouts:
            self._layouts[type] = self._new_layout(type)
        return self._layouts[type]

    def _new_layout(self, type: Type) -> DataType:
        common = spell(type, plain=True), type.size, type.alignment
        if isinstance(type, Scalar):
            return DataType("scalar", *common)
        if isinstance(type, Vector):
            return DataType("vector", *common, self._layout(type.element), type.lanes)
        if isinstance(type, Array):
            return DataType("array", *common, self._layout(type.item), type.count)
        if isinstance(type, Record) and type.is_complete:
            fields = tuple(
                signature.Field(
                    name, sum(step.offset for step in path), self._layout(path[-1].type)
                )
                for name, path in type.members.items()
            )
            return DataType(type.kind, *common, fields=fields)
        if isinstance(type, Pointer):
            return DataType("pointer", *common)
        return DataType("void", common[0], 1, 1)
