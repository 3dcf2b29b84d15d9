"""Operations, the control flow around them, and the functions and kernels that they make up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from ...quick_dataclasses import dataclass, field
from ...signature import DataType, KernelSignature
from ..abi import Variables
from .attributes import (
    Access,
    Argument,
    Attribute,
    Call,
    ImageField,
    Note,
    Print,
    Query,
    Region,
    Site,
    Var,
)
from .opcodes import CONST, REGION, Opcode
from .scalars import BITS, FLOATS


class CompileError(Exception):
    """A program that is well typed but cannot be built, such as one past a limit."""

    def __init__(self, message: str, site: Site | None) -> None:
        super().__init__(message)
        self.site = site


class Op:
    """An operation and its result.

    Its opcode fixes the type of its attribute, and the verifier holds it to that. The attribute is
    read under the name that goes with that type, such as `load.access` or `get.variable`.
    """

    __slots__ = ("args", "attribute", "opcode", "type")

    number: int
    """Of an integer constant."""
    value: float
    """Of any constant."""
    index: int
    """Of a `part`."""
    name: str
    """What an `ask_work_item` or an `ask_image` asks for, the variable that is `undefined`, or
    how a collective combines."""
    variable: Var
    region: Region
    access: Access
    call: Call
    printed: Print
    note: Note
    argument: Argument
    query: Query
    field: ImageField

    def __init__(
        self, opcode: Opcode, type: str, args: tuple[Op, ...] = (), attribute: Attribute = None
    ) -> None:
        self.opcode = opcode
        self.type = type
        self.args = args
        self.attribute = attribute

    @property
    def known_region(self) -> Region | None:
        """For an access, the region that it addresses, unless that is chosen at run time."""
        number = self.args[0]
        return number.region if number.opcode is REGION else None

    @property
    def site(self) -> Site | None:
        attribute = self.attribute
        if isinstance(attribute, (Access, Call, Print, Note)):
            return attribute.site
        return attribute if isinstance(attribute, Site) else None


# The typed names share the attribute's slot, since properties would slow every pass.
for _name in Op.__annotations__:
    setattr(Op, _name, vars(Op)["attribute"])


def constant(type: str, value: float) -> Op:
    """An F32 value must be representable as one."""
    if type in FLOATS:
        return Op(CONST, type, (), float(value))
    return Op(CONST, type, (), int(value) & ((1 << BITS[type]) - 1))


@dataclass(eq=False, slots=True)
class If:
    condition: Op
    then: list[Statement]
    otherwise: list[Statement]
    site: Site | None = None


@dataclass(eq=False, slots=True)
class Block:
    """Runs its body once; a `Jump` leaves it early."""

    body: list[Statement]


class Gangs(Block):
    """Runs its body for each gang of the group. Nothing jumps to it or out of it."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class Loop:
    """Repeats its body until a `Jump` leaves a `Block` around it."""

    body: list[Statement]
    site: Site | None = None
    unroll: int | None = None
    """From `#pragma unroll`: 0 asks for all iterations, 1 for none."""
    most_work: int = 0
    """If it is known to end within milliseconds, after at most this many operations."""


@dataclass(eq=False, slots=True)
class Jump:
    """Goes on after `target`, which encloses it in the same function."""

    target: Block


Statement: TypeAlias = Op | If | Block | Loop | Jump


@dataclass(eq=False)
class Function:
    """`parameters` are `parameter` operations; `results` hold the return value when `body` ends."""

    name: str
    parameters: list[Op] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    site: Site | None = None
    borrowed: tuple[Region, ...] = ()
    """Its callers' regions that it names itself, in place of parameters."""
    is_cold: bool = False
    """It is seldom called."""

    def become(self, other: Function) -> Function:
        """Takes on the code of a rewritten copy, since calls refer to this very object."""
        self.results, self.body = other.results, other.body
        return self


@dataclass(eq=False)
class Kernel:
    """A kernel's `entry` takes no parameters: it fetches the arguments and calls the function.

    A pointer or an image is a `region` of that parameter. A struct is loaded from such a region.
    Anything else is an `argument`.
    """

    signature: KernelSignature
    entry: Function


@dataclass(eq=False)
class Program:
    """Linked: every function that a kernel reaches has a body, and none is recursive."""

    kernels: list[Kernel]
    types: dict[str, DataType]
    """The named structs, unions and typedefs."""
    variables: Variables


def bodies(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    if isinstance(statement, (Block, Loop)):
        return (statement.body,)
    return ()


def walk(body: list[Statement]) -> Iterator[Statement]:
    """Every statement at any depth, in program order."""
    stack = [iter(body)]
    while stack:
        for statement in stack[-1]:
            yield statement
            if type(statement) is not Op:
                stack.extend(map(iter, reversed(bodies(statement))))
                break
        else:
            stack.pop()


def all_bodies(body: list[Statement]) -> list[list[Statement]]:
    """It and every statement list within it, outer ones first."""
    return [body, *(inner for statement in walk(body) for inner in bodies(statement))]


def leaves(body: list[Statement]) -> bool:
    """Whether control never comes out at its end."""
    return bool(body) and isinstance(body[-1], (Jump, Loop))


def operations(body: list[Statement]) -> list[Op]:
    """At any depth, in program order. Every pass asks, so it spares `walk`'s generator."""
    found, stack = [], [iter(body)]
    while stack:
        for statement in stack[-1]:
            if type(statement) is not Op:
                stack.extend(map(iter, reversed(bodies(statement))))
                break
            found.append(statement)
        else:
            stack.pop()
    return found


def constructs(body: list[Statement]) -> list[Statement]:
    """The statements at any depth that are not operations, outer ones first."""
    found: list[Statement] = [each for each in body if type(each) is not Op]
    for construct in found:
        for inner in bodies(construct):
            found += [each for each in inner if type(each) is not Op]
    return found
