"""Rewrites a function in SSA form, with calls inlined, constants folded and chosen loops unrolled.

In SSA form each Var is a phi of its owner. That of an `If` is set at the end of both arms, that of
a `Block` before each `Jump` to it and at its end, and both are read just after. That of a `Loop` is
set before it and at the end of its body, and read at the top. An `If` with an arm that ends in a
`Jump` has no other arm. The pass takes its own output, so it can be repeated.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from itertools import count
from typing import Any

from ...optimisations import Optimisation
from ...options import Settings
from ...quick_dataclasses import dataclass, field, replace
from ..analysis.addresses import step_of_items
from ..ir import (
    BITS,
    I8,
    I16,
    I32,
    I64,
    STRUCT_FORMATS,
    VOID,
    Access,
    Attribute,
    Block,
    Call,
    CompileError,
    Function,
    If,
    ImageField,
    Jump,
    Loop,
    Note,
    Op,
    Opcode,
    Print,
    Query,
    Site,
    Statement,
    Var,
    bodies,
    leaves,
)
from ..ir import opcodes as oc
from ..ir.builder import Builder
from .outlining import Calls

MAX_OPERATIONS = 500_000
"""Compiling more takes minutes."""
MAX_DEPTH = 280
"""Passes recurse over nested statements, and Python's stack is limited."""
_SELECT_LIMIT = 14
"""An `If` with up to this many cheap operations in its arms becomes selects."""
_FOR_SANITIZER = frozenset((oc.UNDEFINED, oc.WITHIN, oc.ROTATE, oc.DECLARE, oc.RELEASE))
_REWRITTEN = frozenset((oc.ROTATE, oc.ASK_WORK_ITEM, oc.ASK_IMAGE))
_ROTATION = 37
"""A distance at which kernels do not look for their neighbours."""
_SIZES = ("global_size", "local_size", "enqueued_local_size", "num_groups")

Known = Mapping[Attribute, int]
"""The values of leaves that are fixed for the launches at hand, by their attributes."""


@dataclass
class _Exit:
    """A `Block` being rebuilt, and the values that its variables have on each way out."""

    block: Block
    variables: list[Var]
    phis: list[Var]
    edges: list[list[Op]] = field(default_factory=list)
    memories: set[int] = field(default_factory=set)


def expand(
    function: Function,
    settings: Settings,
    known: Known,
    calls: Calls | None,
    unroll: Mapping[Loop, int] | None = None,
) -> Function:
    """`calls` says which are not inlined; with None, all stay as they are."""
    expander = _Expander(settings, known, calls, unroll or {})
    build = expander.build
    expander.values.update((parameter, parameter) for parameter in function.parameters)
    results = [Var(result.type) for result in function.results]
    if expander.sequence(function.body):
        for old, new in zip(function.results, results, strict=True):
            build.append(oc.SET, VOID, (expander.read(old),), new)
    body = [*build.leaves.values(), *build.body]
    return replace(function, results=results, body=body)


def _as_words(access: Access, offset: Op) -> Access | None:
    """A vector of narrow integers as 32-bit words, which need no shuffles and can be gathered."""
    bits = BITS[access.type] * access.width
    if (
        access.type in (I8, I16)
        and bits % 32 == 0
        and access.space != "private"
        and not access.merged
        and not _slides(access, offset)
    ):
        return access._replace(type=I32, width=bits // 32, joined=access.width)
    return None


def _slides(access: Access, offset: Op) -> bool:
    """Whether the next item's vector starts a few scalars on, but not a whole number of words."""
    step = step_of_items(offset) if access.alignment < 4 else 0
    return step % 4 != 0 and abs(step) < 4 * access.scalar_size


def _only_jumps(branch: If, block: Block) -> bool:
    last = branch.then[-1] if branch.then and not branch.otherwise else None
    return isinstance(last, Jump) and last.target is block


class _Values(dict[Op, Op]):
    """The new value for each old one. Constants stand in no list, and come in when first used."""

    def __init__(self, build: Builder) -> None:
        self._build = build

    def __missing__(self, op: Op) -> Op:
        assert op.opcode is oc.CONST
        return self.setdefault(op, self._build.constant(op.type, op.value))


class _Expander:
    """Each method that takes a statement returns whether control can go on after it."""

    def __init__(
        self,
        settings: Settings,
        known: Known,
        calls: Calls | None,
        unroll: Mapping[Loop, int],
    ) -> None:
        self.known, self.calls, self.unroll = known, calls, unroll
        self.allows, self.sanitizes = settings.allows, settings.sanitize
        # The sanitizer must see which of a vector's elements an item touches.
        self.joins_words = settings.allows(Optimisation.WORDS) and not settings.sanitize
        self.build = Builder(settings.allows(Optimisation.SIMPLIFY))
        self.values = _Values(self.build)
        self.results: dict[Op, list[Op]] = {}
        self.variables: dict[Var, Op] = {}
        self.exits: dict[Block, _Exit] = {}
        self.assigned: dict[Statement, dict[Var, None]] = {}
        self.call_site: Site | None = None
        self.memory_version = 0
        """Reads with the same number see the same memory."""
        self.versions = count(1)
        self.depth = 0
        self.size = 0

    def read(self, variable: Var) -> Op:
        return self.variables.get(variable) or self.build.constant(variable.type, 0)

    def change_memory(self) -> None:
        self.memory_version = next(self.versions)

    def sequence(self, body: list[Statement]) -> bool:
        self.size += len(body)
        self.depth += 1
        self.check_limits()
        goes_on = True
        for statement in body:
            if isinstance(statement, Op):
                goes_on = self.operation(statement)
            elif isinstance(statement, If):
                goes_on = self.branch(statement)
            elif isinstance(statement, Block):
                goes_on = self.block(statement)
            elif isinstance(statement, Loop):
                goes_on = self.loop(statement)
            else:
                exit = self.exits[statement.target]
                self.leave(exit)
                self.build.body.append(Jump(exit.block))
                goes_on = False
            if not goes_on:
                break
        self.depth -= 1
        return goes_on

    def check_limits(self) -> None:
        if self.size > MAX_OPERATIONS:
            message = (
                f"the kernel has over {MAX_OPERATIONS:,} operations in one function, "
                "counting the built-in functions that it calls and any that hold a barrier"
            )
            raise CompileError(f"{message}; use loops, or split it", self.call_site)
        if self.depth > MAX_DEPTH:
            message = f"calls and statements nest more than {MAX_DEPTH} levels deep"
            raise CompileError(message, self.call_site)

    def operation(self, op: Op) -> bool:
        name, build = op.opcode, self.build
        if name is oc.GET:
            self.values[op] = self.read(op.variable)
            return True
        if name is oc.PART:
            self.values[op] = self.results[op.args[0]][op.index]
            return True
        if name in _FOR_SANITIZER and not self.sanitizes:
            if not name.effect:
                self.values[op] = self.values[op.args[0]] if op.args else build.constant(op.type, 0)
            return True
        args = tuple(map(self.values.__getitem__, op.args))
        if name.pure and name not in _REWRITTEN and not name.leaf:
            self.values[op] = build.make(name, op.type, *args)
        elif name is oc.ROTATE:
            moved = build.with_constant(oc.ADD, args[0], _ROTATION)
            self.values[op] = build.make(oc.UREM, op.type, moved, args[1])
        elif name is oc.SET:
            self.variables[op.variable] = args[0]
        elif name.calls:
            return self.call(op, args)
        elif name is oc.LOAD:
            self.results[op] = self.load(args, self.placed(op))
        elif name is oc.STORE:
            self.store(args, self.placed(op))
        elif name.effect:
            self.change_memory()
            self.values[op] = build.append(name, op.type, args, self.placed(op))
        elif name.collective or name in (oc.LEAST, oc.WHEN):
            self.values[op] = build.append(name, op.type, args, op.attribute)
        elif name is oc.UNDEFINED:  # each is its own, or `a[0] - a[1]` would fold to zero
            self.values[op] = build.leaves.setdefault((op,), Op(name, op.type, (), op.name))
        elif name.leaf:
            self.values[op] = self.leaf(name, op.type, op.attribute)
        else:
            self.values[op] = self.answer(op, args[0])
        return True

    def placed(self, op: Op) -> Any:
        """Its attribute. What library code does gets the place of the user's call."""
        attribute = op.attribute
        if op.opcode.accesses and (region := self.values[op.args[0]]).opcode is oc.REGION:
            # A union can give a pointer another space, and private memory has a layout of its own.
            spaces = op.access.space, region.region.space
            if spaces[0] == "generic" or spaces.count("private") == 1:
                attribute = op.access._replace(space=region.region.space)
        if isinstance(attribute, (Access, Print, Note)):
            return attribute if attribute.site else attribute._replace(site=self.call_site)
        return attribute or self.call_site

    def leaf(self, opcode: Opcode, type: str, attribute: Attribute) -> Op:
        if (value := self.known.get(attribute)) is not None:
            return self.build.constant(type, value)
        return self.build.leaf(opcode, type, attribute)

    def answer(self, question: Op, operand: Op) -> Op:
        build, name = self.build, question.name
        if question.opcode is oc.ASK_IMAGE:
            if operand.opcode is not oc.REGION:
                raise CompileError("an image cannot be chosen at run time", self.call_site)
            return self.leaf(oc.IMAGE_FIELD, I32, ImageField(operand.region, name))
        if name == "work_dim":
            return self.leaf(oc.WORK_ITEM, I64, Query(name, 0))
        result = build.constant(I64, name in _SIZES)
        for dimension in range(3):
            chosen = build.with_constant(oc.EQ, operand, dimension)
            if chosen.opcode is not oc.CONST or chosen.number:
                value = self.leaf(oc.WORK_ITEM, I64, Query(name, dimension))
                result = build.make(oc.SELECT, I64, chosen, value, result)
        return result

    def load(self, args: tuple[Op, ...], access: Access) -> list[Op]:
        build = self.build
        region, offset = args
        data = region.region.data if region.opcode is oc.REGION else None
        if data and offset.opcode is oc.CONST and self.allows(Optimisation.CONSTANT_LOADS):
            end = offset.number + access.size
            if end <= len(data) and not region.region.pointers:
                numbers = list(
                    struct.iter_unpack(STRUCT_FORMATS[access.type], data[offset.number : end])
                )
                if all(number == number for (number,) in numbers):
                    return [build.constant(access.type, number) for (number,) in numbers]
        if self.joins_words and (words := _as_words(access, offset)):
            return [
                build.make(oc.TRUNC, access.type, build.with_constant(oc.LSHR, word, shift))
                for word in self.load(args, words)
                for shift in range(0, 32, BITS[access.type])
            ]
        version = 0 if access.space == "constant" else self.memory_version
        key = args, access.type, access.width, access.stored, version
        if access.volatile or key not in build.known:
            load = build.append(oc.LOAD, VOID, args, access)
            parts = [build.append(oc.PART, access.type, (load,), i) for i in range(access.width)]
            if access.volatile or not self.allows(Optimisation.REUSE_LOADS):
                return parts
            build.known[key] = parts
        return list(build.known[key])

    def store(self, args: tuple[Op, ...], access: Access) -> None:
        build = self.build
        if self.joins_words and (words := _as_words(access, args[1])):
            packed = [build.constant(I32, 0)] * words.width
            for index, value in enumerate(args[2:]):
                word, shift = divmod(index * BITS[access.type], 32)
                placed = build.with_constant(oc.SHL, build.make(oc.ZEXT, I32, value), shift)
                packed[word] = build.make(oc.OR, I32, packed[word], placed)
            args, access = (*args[:2], *packed), words
        self.change_memory()
        build.append(oc.STORE, VOID, args, access)

    def call(self, op: Op, args: tuple[Op, ...]) -> bool:
        function, site, size = op.call.function, op.site or self.call_site, self.build.size
        if self.calls is None:
            return self.keep_call(op, op.opcode, Call(function, site), args)
        if shared := self.calls.shared.get(function):
            return self.keep_call(op, oc.CALL, Call(shared, site), args)
        if outlined := self.calls.outline(function, args, size, self.depth):
            return self.keep_call(op, oc.RUN, Call(outlined[0], site), outlined[1])
        outer = self.variables, self.call_site
        self.variables, self.call_site = {}, site
        self.values.update(zip(function.parameters, args, strict=True))
        returns = self.sequence(function.body)
        self.results[op] = [self.read(result) for result in function.results]
        self.variables, self.call_site = outer
        self.calls.inlined(function, self.build.size - size)
        return returns

    def keep_call(self, old: Op, opcode: Opcode, target: Call, args: tuple[Op, ...]) -> bool:
        if opcode.effect:
            self.change_memory()
        call = self.build.append(opcode, VOID, args, target)
        self.results[old] = [
            self.build.append(oc.PART, result.type, (call,), index)
            for index, result in enumerate(target.function.results)
        ]
        return True

    def assigned_in(self, construct: Statement) -> dict[Var, None]:
        found = self.assigned.get(construct)
        if found is None:
            found = self.assigned[construct] = {}
            for body in bodies(construct):
                for statement in body:
                    if not isinstance(statement, Op):
                        for variable in self.assigned_in(statement):
                            if variable.owner is not statement:
                                found[variable] = None
                    elif statement.opcode is oc.SET:
                        found[statement.variable] = None
        return found

    def merged_by(self, construct: Statement) -> list[Var]:
        return [
            variable
            for variable in self.assigned_in(construct)
            if variable.owner is construct
            or (variable.owner is None and variable in self.variables)
        ]

    def branch(self, old: If) -> bool:
        build = self.build
        condition = self.values[old.condition]
        if condition.opcode is oc.CONST:
            return self.sequence(old.then if condition.number else old.otherwise)
        variables = self.merged_by(old)
        before = [self.read(variable) for variable in variables]
        outer, mark, memory = build.body, build.mark(), self.memory_version
        new = If(condition, [], [], old.site or self.call_site)

        build.body = new.then
        then_goes_on = self.sequence(old.then)
        then_values = [self.read(variable) for variable in variables]
        self.variables.update(zip(variables, before, strict=True))
        build.forget(mark)
        then_memory, self.memory_version = self.memory_version, memory
        if not then_goes_on:
            build.body = outer
            outer.append(new)
            return self.sequence(old.otherwise)

        build.body = new.otherwise
        else_goes_on = self.sequence(old.otherwise)
        build.forget(mark)
        build.body = outer
        if not else_goes_on:
            outer.append(If(build.negate(condition), new.otherwise, [], new.site))
            outer += new.then
            self.variables.update(zip(variables, then_values, strict=True))
            self.memory_version = then_memory
            return True
        if then_memory != memory:
            self.change_memory()
        self.merge(new, variables, then_values)
        return True

    def may_always_run(self, statements: list[Statement]) -> bool:
        limit = _SELECT_LIMIT if self.allows(Optimisation.SELECT) else -1
        return len(statements) <= limit and all(
            isinstance(op, Op) and op.opcode.pure and not op.opcode.costly for op in statements
        )

    def merge(self, new: If, variables: list[Var], then_values: list[Op]) -> None:
        build = self.build
        arms = new.then + new.otherwise
        selects = self.may_always_run(arms)
        build.body += arms if selects else [new]
        for variable, then_value in zip(variables, then_values, strict=True):
            else_value = self.read(variable)
            if selects:
                merged = build.make(oc.SELECT, variable.type, new.condition, then_value, else_value)
            elif then_value is else_value:
                merged = then_value
            else:
                phi = Var(variable.type, new)
                new.then.append(Op(oc.SET, VOID, (then_value,), phi))
                new.otherwise.append(Op(oc.SET, VOID, (else_value,), phi))
                merged = build.append(oc.GET, variable.type, (), phi)
            self.variables[variable] = merged

    def leave(self, exit: _Exit) -> None:
        values = [self.read(variable) for variable in exit.variables]
        exit.edges.append(values)
        exit.memories.add(self.memory_version)
        for phi, value in zip(exit.phis, values, strict=True):
            self.build.append(oc.SET, VOID, (value,), phi)

    def block(self, old: Block) -> bool:
        build, new = self.build, Block([])
        variables = self.merged_by(old)
        before = [self.read(variable) for variable in variables]
        exit = self.exits[old] = _Exit(new, variables, [Var(v.type, new) for v in variables])
        outer, mark = build.body, build.mark()
        build.body = new.body
        goes_on = self.sequence(old.body)
        if goes_on:
            self.leave(exit)
        elif isinstance(last := new.body[-1], Jump) and last.target is new:
            new.body.pop()
            goes_on = True
        build.body = outer
        if exit.memories != {self.memory_version}:
            self.change_memory()
        if len(exit.edges) == goes_on:  # nothing jumps out of it
            outer += new.body[: len(new.body) - goes_on * len(variables)]
            return goes_on
        build.forget(mark)
        if goes_on and self.select_among(exit):
            return True
        outer.append(new)
        for index, variable in enumerate(variables):
            value = exit.edges[0][index]
            outlives = value is before[index] or value.opcode.leaf
            if not outlives or any(edge[index] is not value for edge in exit.edges):
                value = build.append(oc.GET, variable.type, (), exit.phis[index])
            self.variables[variable] = value
        return True

    def select_among(self, exit: _Exit) -> bool:
        """For a block such as that of `if (i < 0) return 0; if (i > n) return n; return i;`."""
        build, body, sets = self.build, exit.block.body, len(exit.phis)
        body, tests, rest = body[: len(body) - sets], list[Op](), list[Statement]()
        while len(tests) < len(exit.edges) - 1:
            last = body.pop() if body and len(rest) <= _SELECT_LIMIT else None
            if isinstance(last, Op):
                rest.insert(0, last)
            elif isinstance(last, If) and _only_jumps(last, exit.block):
                tests.append(last.condition)
                rest[:0] = last.then[: -1 - sets]
            else:
                return False
        if not self.may_always_run(rest):
            return False
        build.body += body + rest
        for index, variable in enumerate(exit.variables):
            value, *earlier = (edge[index] for edge in reversed(exit.edges))
            for test, other in zip(tests, earlier, strict=True):
                value = build.make(oc.SELECT, variable.type, test, other, value)
            self.variables[variable] = value
        return True

    def loop(self, old: Loop) -> bool:
        runs_once = leaves(old.body)
        for _ in range(1 if runs_once else self.unroll.get(old, 0)):
            if not self.sequence(old.body):
                return False
        build = self.build
        new = Loop([], old.site or self.call_site, old.unroll, old.most_work)
        variables = self.merged_by(old)
        before = [self.read(variable) for variable in variables]
        phis = [Var(variable.type, new) for variable in variables]
        for phi, value in zip(phis, before, strict=True):
            build.append(oc.SET, VOID, (value,), phi)
        outer, mark = build.body, build.mark()
        outer.append(new)
        build.body = new.body
        self.change_memory()
        current = [build.append(oc.GET, phi.type, (), phi) for phi in phis]
        self.variables.update(zip(variables, current, strict=True))
        if self.sequence(old.body):
            for variable, phi, first, now in zip(variables, phis, before, current, strict=True):
                value = self.read(variable)
                if value is not now and value is not first:
                    build.append(oc.SET, VOID, (value,), phi)
        build.forget(mark)
        build.body = outer
        return False
