"""Linked IR as bytes without positions, so that each kernel can be compiled and cached by itself.

Each function and each region becomes a `Part`, once for all the kernels that use it. Its positions
are kept beside its data. In a kernel that has been restored, a site's line is the number of a part
and its column an index into that part's positions, so equal kernels give equal machine code
wherever they stand in the source. `Product.position` leads back.

A value is written as itself if it is plain, and else as a tuple that starts with its class's name.
The IR's dataclasses and named tuples are written field by field, so new ones need no code here.
"""

from __future__ import annotations

import functools
import hashlib
from collections import Counter
from typing import Any

from ..quick_dataclasses import dataclass, field, field_names
from . import ir
from .analysis.inventory import Uses
from .ir import Function, Op, Region, Site, Var, attributes, nodes, opcodes
from .products import StoredKernel, pack, unpack

_PLAIN = frozenset([type(None), bool, int, float, str, bytes])
_CLASSES = {**vars(attributes), **vars(nodes)}


@dataclass(eq=False, slots=True)
class Part:
    """A function or a region, with what a build needs to know of it. None of it counts `uses`."""

    data: bytes = b""
    digest: bytes = b""
    uses: list[Part] = field(default_factory=list)
    positions: list[Site] = field(default_factory=list)
    anchor: tuple[bytes, Site] | None = None
    """For `incremental`: the key and the start of the definition that its positions are in."""
    times_used: list[int] = field(default_factory=list)
    """For a function, how often it mentions each of `uses`."""
    statements: int = 0
    steps: int = 0
    """Its operations, without those that only move values."""
    depth: int = 0
    has_loop: bool = False
    tileable: bool = True
    lockstep: bool = False
    watches: bool = False
    has_collective: bool = False
    meets_others: bool = False
    local_memory: int = 0
    private_memory: int = 0

    def reached(self) -> dict[Part, int]:
        """It and all that it uses, numbered as in a stored kernel."""
        order, found = {self: 0}, [self]
        for part in found:
            for used in part.uses:
                if used not in order:
                    order[used] = len(order)
                    found.append(used)
        return order


_built_ins: dict[Function, Part] = {}
"""Kept for the life of the process, as their IR is."""


class Store:
    """Turns the functions of one program into parts."""

    def __init__(self) -> None:
        self._parts: dict[Function | Region, Part] = {}
        self._waiting: list[Function | Region] = []

    def add(self, function: Function) -> Part:
        part = self.part_for(function)
        built_ins = {}
        while self._waiting:
            subject = self._waiting.pop()
            _Writer(self, self._parts[subject]).write(subject)
            if isinstance(subject, Function) and subject.site is None:
                built_ins[subject] = self._parts[subject]
        _built_ins.update(built_ins)
        return part

    def part_for(self, subject: Function | Region) -> Part:
        part = self._parts.get(subject) or _built_ins.get(subject)  # type: ignore[arg-type]
        if part is None:
            part = self._parts[subject] = Part()
            self._waiting.append(subject)
        return part


class _Values(dict[Op, int]):
    """Operations in lists count up from 0. Constants and parameters count down from -1."""

    def __init__(self) -> None:
        self.unlisted: list[tuple[str, str, Any]] = []

    def __missing__(self, op: Op) -> int:
        self.unlisted.append((op.opcode.name, op.type, op.attribute))
        number = self[op] = -len(self.unlisted)
        return number


class _Writer:
    """Writes one part. Statement lists go in a table, outer ones first, so nothing recurses."""

    def __init__(self, store: Store, part: Part) -> None:
        self._store, self._part = store, part
        self._values = _Values()
        self._listed = 0
        self._variables: dict[Var, int] = {}
        self._sites: dict[Site, int] = {}
        self._uses: dict[Function | Region, int] = {}
        self._mentions: Counter[int] = Counter()
        self._constructs: dict[object, int] = {}
        self._bodies: list[tuple[list[ir.Statement], int]] = []
        self._traits = Uses()

    def write(self, subject: Function | Region) -> None:
        part = self._part
        head = self._record(subject)
        bodies = []
        for body, depth in self._bodies:  # which grows meanwhile
            part.depth = depth
            part.statements += len(body)
            bodies.append(self._body(body))
        types = [variable.type for variable in self._variables]
        part.data = pack((head, bodies, self._values.unlisted, types))
        part.digest = hashlib.sha256(part.data).digest()
        part.uses = list(map(self._store.part_for, self._uses))
        part.times_used = [self._mentions[number] for number in self._uses.values()]
        part.positions = list(self._sites)
        part.tileable, part.lockstep = not self._traits.sees_group, self._traits.lockstep
        part.has_collective = self._traits.has_collective
        part.watches, part.meets_others = self._traits.watches, self._traits.meets_others
        if isinstance(subject, Region):
            part.tileable = subject.space != "local"
            part.local_memory = subject.size if subject.space == "local" else 0
            part.private_memory = subject.size if subject.space == "private" else 0

    def _body(self, body: list[ir.Statement]) -> list[Any]:
        values, variables, listed = self._values, self._variables, self._listed
        number_of = values.__getitem__
        records: list[Any] = []
        moves = 0
        for op in body:
            if type(op) is not Op:
                self._constructs[op] = len(self._constructs)
                self._part.has_loop |= isinstance(op, ir.Loop)
                records.append(self._record(op))
                continue
            attribute: Any = op.attribute
            if type(attribute) is Var:
                attribute = "Var", variables.setdefault(attribute, len(variables))
                moves += 1
            elif op.opcode is opcodes.PART:
                moves += 1
            elif attribute is not None or op.opcode.effect:
                self._traits.add(op)
                attribute = self._value(attribute)
            records.append([op.opcode.name, op.type, attribute, *map(number_of, op.args)])
            values[op] = listed
            listed += 1
        self._part.steps += listed - self._listed - moves
        self._listed = listed
        return records

    def _record(self, subject: Any) -> tuple[Any, ...]:
        kind: type = type(subject)
        return kind.__name__, *(self._value(getattr(subject, name)) for name in field_names(kind))

    def _value(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is Site:
            return "Site", self._sites.setdefault(value, len(self._sites))
        if kind is Op:
            return "Op", self._values[value]
        if kind is Var:
            return "Var", self._variables.setdefault(value, len(self._variables))
        if kind is Function or kind is Region:
            number = self._uses.setdefault(value, len(self._uses))
            self._mentions[number] += 1
            return "Part", number
        if kind is list and value and _is_statement(value[0]):
            self._bodies.append((value, self._part.depth + 1))
            return "Body", len(self._bodies) - 1
        if isinstance(value, (tuple, list)):
            return kind.__name__, *map(self._value, value)
        return "Construct", self._constructs[value]


def _is_statement(value: object) -> bool:
    """As opposed to a function's parameter or result."""
    return value.opcode is not opcodes.PARAMETER if type(value) is Op else type(value) is not Var


_restored_built_ins: dict[tuple[Any, ...], Function] = {}
"""By their data and their callees. They make up much of most kernels, and never change."""


def restore(kernel: StoredKernel) -> ir.Kernel:
    contents = [unpack(data) for data, _ in kernel.parts]
    subjects = [object.__new__(_CLASSES[head[0]]) for head, *_ in contents]

    def read(number: int) -> Any:
        uses = [subjects[each] for each in kernel.parts[number][1]]
        _Reader(number, uses).read(subjects[number], *contents[number])
        return subjects[number]

    @functools.cache
    def recall(number: int) -> bool:
        """Only a built-in that reaches no region, since equal regions are still distinct."""
        (data, uses), (name, *values) = kernel.parts[number], contents[number][0]
        is_built_in = name == "Function" and values[field_names(Function).index("site")] is None
        if not (is_built_in and all(map(recall, uses))):
            return False
        key = data, *(subjects[each] for each in uses)
        subjects[number] = _restored_built_ins.get(key) or read(number)
        _restored_built_ins[key] = subjects[number]
        return True

    for number in [number for number in range(len(subjects)) if not recall(number)]:
        read(number)
    return ir.Kernel(kernel.signature, subjects[0])


class _Reader:
    def __init__(self, number: int, uses: list[Any]) -> None:
        self._number = number
        self._tables: dict[str, list[Any]] = {"Part": uses, "Construct": []}

    def read(
        self,
        subject: Function | Region,
        head: tuple[Any, ...],
        bodies: list[list[Any]],
        unlisted: list[tuple[str, str, Any]],
        types: list[str],
    ) -> None:
        by_name, tables = opcodes.BY_NAME, self._tables
        values: list[Any] = [None] * sum(map(len, bodies))
        values += [Op(by_name[name], type, (), value) for name, type, value in reversed(unlisted)]
        tables.update(Op=values, Var=list(map(Var, types)), Body=[[] for _ in bodies])
        value_of, listed = values.__getitem__, 0
        self._fill(subject, head)
        for body, records in zip(tables["Body"], bodies, strict=True):
            for record in records:
                if isinstance(record, tuple):
                    statement = object.__new__(_CLASSES[record[0]])
                    tables["Construct"].append(statement)
                    self._fill(statement, record)
                else:
                    operands, attribute = tuple(map(value_of, record[3:])), self._value(record[2])
                    statement = values[listed] = Op(
                        by_name[record[0]], record[1], operands, attribute
                    )
                    listed += 1
                body.append(statement)

    def _fill(self, subject: Any, record: tuple[Any, ...]) -> None:
        kind: type = type(subject)
        for name, value in zip(field_names(kind), record[1:], strict=True):
            setattr(subject, name, self._value(value))

    def _value(self, value: Any) -> Any:
        if type(value) is not tuple:
            return value
        name = value[0]
        if name in self._tables:
            return self._tables[name][value[1]]
        if name == "Site":
            return Site("", self._number, value[1])
        items = list(map(self._value, value[1:]))
        if name == "list":
            return items
        return tuple(items) if name == "tuple" else _CLASSES[name](*items)
