"""Sorts expressions into kinds that the checks cannot tell apart, with one tree for each kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import folding, statics
from ..conversions import value_of
from ..tree import AddressOf, Constant, Evaluated, Expression, Object, Place, Variable
from ..types import Pointer, Type
from .program_scope import Doubt, ProgramScope

_ANY_FLOAT = 0.5
"""Stands for every floating constant. As an integer it gets a warning, as any other may."""


class Operand:
    """A kind of expression. Equal kinds are mostly one object, so that they make quick keys."""

    __slots__ = ("node", "value")

    def __init__(self, node: Expression, value: Operand | None = None) -> None:
        self.node = node
        self.value = value or self
        """The coarser kind that it has where only its value is used."""

    @property
    def is_inexact(self) -> bool:
        """Whether its value is a constant that stands for others."""
        node = self.value.node
        return isinstance(node, Constant) and _has_floats(node.type)


def _has_floats(type: Type) -> bool:
    return type.is_numeric and type.element.is_float


class Operands:
    def __init__(self, scope: ProgramScope) -> None:
        self._scope = scope
        self._number = scope.stand_in("0")
        self._kinds: dict[object, Operand] = {}

    def result(self, check: Callable[[], Expression], *operands: Operand) -> Operand:
        """The kind of what a check makes of the trees of those operands."""
        node = self._scope.quietly(check)
        is_exact_number = isinstance(node, Constant) and not _has_floats(node.type)
        if is_exact_number and any(each.is_inexact for each in operands):
            raise Doubt
        return self.of(node)

    def of(self, node: Expression) -> Operand:
        if isinstance(node, Constant):
            return self._constant(node)
        value = self._value(value_of(node))
        if isinstance(node, Place) or not isinstance(value.node, Evaluated):
            return Operand(node, value)
        return self._kind((type(node), node.type, node.token.text == "="), node, value)

    def variable(self, type: Type, qualifiers: int, value: Any = None) -> Operand:
        """Any parameter or private variable of that type."""
        key = Variable, type, qualifiers, value
        if key not in self._kinds:
            object = Object("", type, qualifiers, self._number, value=value)
            self._kinds[key] = self.of(Variable(type, self._number, qualifiers, object))
        return self._kinds[key]

    def _value(self, node: Expression) -> Operand:
        if isinstance(node, Constant):
            return self._constant(node)
        if isinstance(node.type, Pointer) and (
            isinstance(node, AddressOf) or statics.pointer_value(node)
        ):
            return Operand(node)
        return self._kind(node.type, Evaluated(node.type, self._number))

    def _constant(self, node: Constant) -> Operand:
        type, value = node.type, node.value
        if _has_floats(type):
            value = folding.from_lanes((_ANY_FLOAT,) * type.lanes)
        return self._kinds.get((type, value)) or self._kind(
            (type, value), Constant(type, self._number, value)
        )

    def _kind(self, key: object, node: Expression, value: Operand | None = None) -> Operand:
        return self._kinds.get(key) or self._kinds.setdefault(key, Operand(node, value))
