"""Gives variables their Vars or Regions, and runs their initialisers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Protocol

from ..frontend import statics, tree
from ..frontend.tokens import Token
from ..frontend.types import LOCAL, VOLATILE, Array, Record, Type, leaf_count
from ..ir import VOID, Function, Op, Region, Statement, Var, constant
from ..ir import opcodes as oc
from .places import Memory, PlaceEmitter, new_region

_MAX_STORED_CONSTANTS = 32
"""A constant initialiser with more values is copied from a table."""
_MAX_BYTES_PER_VALUE = 128


class Symbols(Protocol):
    """What lies outside the function being lowered."""

    def function(self, callee: tree.Function, token: Token) -> Function: ...

    def constant(self, object: tree.Object, token: Token) -> Region: ...


class StorageEmitter(PlaceEmitter, ABC):
    def __init__(self, function: Function, symbols: Symbols, *, has_sites: bool) -> None:
        super().__init__(function.body, has_sites=has_sites)
        self.symbols = symbols
        self.storage: dict[tree.Object, list[Var] | Region | Memory] = {}
        self._unset: tree.Object | None = None
        """The variable whose initialiser is running, until that names it."""

    @abstractmethod
    def value(self, node: tree.Expression) -> list[Op]: ...

    @abstractmethod
    def evaluate_into(self, target: Memory, node: tree.Expression) -> None: ...

    def place_of(self, object: tree.Object, token: Token) -> list[Var] | Memory:
        stored = self.storage.get(object)
        if stored is None:
            stored = self.symbols.constant(object, token)
        elif object is self._unset:
            self._unset = None
        if isinstance(stored, Region):
            return self.start_of(stored, volatile=bool(object.qualifiers & VOLATILE))
        return stored

    def allocate(self, object: tree.Object, initializer: tree.Initializer | None) -> None:
        """A Var is left unset."""
        type = object.type
        if type.parts is not None and not (object.is_addressed or object.qualifiers & LOCAL):
            self.storage[object] = [Var(part) for part in type.parts]
        elif isinstance(type, Array) and _is_table(object, initializer):
            self.storage[object] = self._table(object, initializer or {})
        else:
            space = "local" if object.qualifiers & LOCAL else "private"
            region = self.storage[object] = new_region(object.name, space, type, object.alignment)
            region.site = self.site(object.token)

    def allocate_zeroed(self, declaration: tree.Declaration) -> None:
        """For a variable whose declaration a jump may skip."""
        self.allocate(declaration.object, declaration.initializer)
        self._zero_variables(declaration.object)

    def _zero_variables(self, object: tree.Object) -> None:
        stored = self.storage[object]
        if isinstance(stored, list):
            for variable in stored:
                zero = constant(variable.type, 0)
                self.set(
                    variable,
                    self.emit(oc.UNDEFINED, variable.type, (), object.name)
                    if self.has_sites
                    else zero,
                )
        elif isinstance(stored, Region) and stored.space == "private" and self.has_sites:
            self.emit(oc.DECLARE, VOID, (self.start_of(stored).region,))

    def _table(self, object: tree.Object, initializer: tree.Initializer) -> Region:
        region = new_region(object.name, "constant", object.type, object.alignment)
        region.data = statics.evaluate(initializer, object.type.size).content
        region.site = self.site(object.token)
        return region

    def declare(self, object: tree.Object, initializer: tree.Initializer | None) -> None:
        if object not in self.storage:
            self.allocate(object, initializer)
            if initializer is None:
                self._zero_variables(object)
        stored = self.storage[object]
        if initializer is None or (isinstance(stored, Region) and stored.data is not None):
            return
        place = self.place_of(object, object.token)
        if isinstance(place, list):
            outer, self._unset, body, start = self._unset, object, self.body, len(self.body)
            self._initialise_variables(place, object.type, initializer)
            if self._unset is None:  # as in `int x = x + 1`
                before: list[Statement] = []
                with self.inside(before):
                    self._zero_variables(object)
                body[start:start] = before
            self._unset = outer
        else:
            self._initialise_memory(place, object, initializer)

    def _initialise_variables(
        self, variables: list[Var], type: Type, initializer: tree.Initializer
    ) -> None:
        if sum(len(node.type.parts or ()) for node in initializer.values()) < len(variables):
            for variable in variables:
                self.set(variable, constant(variable.type, 0))
        for offset, node in initializer.items():
            first = _first_part(type, offset)
            for index, value in enumerate(self.value(node), first):
                self.set(variables[index], value)

    def _initialise_memory(
        self, memory: Memory, object: tree.Object, initializer: tree.Initializer
    ) -> None:
        type, token = object.type, object.token
        if len(initializer) > _MAX_STORED_CONSTANTS and _suits_table(initializer, type):
            self.copy(memory, self.start_of(self._table(object, initializer)), type, token)
            return
        if sum(leaf_count(node.type) for node in initializer.values()) < leaf_count(type):
            self.zero(memory, type, token)
        for offset, node in initializer.items():
            self.evaluate_into(self.displaced(memory, offset), node)


def _suits_table(initializer: tree.Initializer, type: Type) -> bool:
    """Whether it is all constants, and not a few in a vast expanse of zeros."""
    is_dense = type.size <= _MAX_BYTES_PER_VALUE * len(initializer)
    return is_dense and all(isinstance(node, tree.Constant) for node in initializer.values())


def _is_table(object: tree.Object, initializer: tree.Initializer | None) -> bool:
    """Whether a private array is only ever indexed and read, so that one copy serves everyone."""
    is_only_read = not (object.is_addressed or object.is_assigned or object.qualifiers & VOLATILE)
    return is_only_read and initializer is not None and _suits_table(initializer, object.type)


def _first_part(type: Type, offset: int) -> int:
    """Which scalar of a split value is the first at or after a byte offset."""
    first = 0
    while offset and isinstance(type, Record):
        field = [field for field in type.fields if field.offset <= offset][-1]
        first, offset, type = first + field.first_part, offset - field.offset, field.type
    return first
