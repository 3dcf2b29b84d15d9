"""Kernel signatures and types as JSON values, for binaries. Later releases must read this form."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from .signature import DataType, Field, KernelSignature, Parameter


class Description(NamedTuple):
    """A program as the host sees it."""

    signatures: Mapping[str, KernelSignature]
    types: Mapping[str, DataType]


def encode(description: Description) -> dict[str, Any]:
    """Types go into a table, parts first, since a struct may hold another many times over."""
    table: list[list[Any]] = []
    numbers: dict[int, int] = {}

    def number(data: DataType | None) -> int | None:
        if data is None:
            return None
        if id(data) not in numbers:
            element = number(data.element)
            fields = [[field.name, field.offset, number(field.type)] for field in data.fields]
            numbers[id(data)] = len(table)
            table.append(
                [data.kind, data.name, data.size, data.alignment, element, data.count, fields]
            )
        return numbers[id(data)]

    kernels = [
        [
            signature.name,
            [
                [
                    each.name,
                    each.kind,
                    each.type_name,
                    number(each.type),
                    each.access,
                    each.qualifiers,
                ]
                for each in signature.parameters
            ],
            signature.required_group_size,
            signature.attributes,
        ]
        for signature in description.signatures.values()
    ]
    names = {name: number(data) for name, data in description.types.items()}
    return {"table": table, "kernels": kernels, "names": names}


def decode(value: Mapping[str, Any]) -> Description:
    table: list[DataType] = []

    def optional(number: int | None) -> DataType | None:
        return None if number is None else table[number]

    for kind, name, size, alignment, element, count, members in value["table"]:
        fields = tuple(Field(member, offset, table[number]) for member, offset, number in members)
        table.append(DataType(kind, name, size, alignment, optional(element), count, fields))

    @functools.cache  # a program's many kernels have most parameters in common
    def parameter(
        name: str, kind: Any, type_name: str, number: int | None, access: Any, *qualifiers: str
    ) -> Parameter:
        return Parameter(name, kind, type_name, optional(number), access, qualifiers)

    signatures = {}
    for kernel, encoded, group, attributes in value["kernels"]:
        parameters = tuple(parameter(*fields, *qualifiers) for *fields, qualifiers in encoded)
        signatures[kernel] = KernelSignature(kernel, parameters, group and tuple(group), attributes)
    return Description(signatures, {name: table[number] for name, number in value["names"].items()})
