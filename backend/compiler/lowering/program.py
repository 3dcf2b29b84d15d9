"""Lowers the functions that kernels reach, built-ins among them, and makes the kernels' entries."""

from __future__ import annotations

from contextlib import suppress
from typing import Protocol

from ...options import Options
from ...signature import KernelSignature
from ..abi import Variables
from ..frontend import tree
from ..frontend.diagnostics import BuildAbandoned, Reporter
from ..frontend.parser import TOO_DEEP, parse
from ..frontend.preprocessor import preprocess
from ..frontend.tokens import Token
from ..frontend.types import CONST, GLOBAL, SPACE_NAMES, SPACES, Image, Pointer, Record, innermost
from ..ir import VOID, Argument, Call, CompileError, Function, Kernel, Op, Region
from ..ir import opcodes as oc
from .emitter import MAX_OPERATIONS
from .places import PlaceEmitter, new_region, padding_of
from .statements import ARGUMENT_ALIGNMENT, FunctionEmitter, stays_in_place
from .variables import lay_out

_MAX_PROGRAM_OPERATIONS = 4_000_000
"""Room for 200,000 dense lines, whose IR takes about a gigabyte."""

_built_ins: dict[tree.Function, Function] = {}
"""Kept for the life of the process. Each is complete, with all that it calls, and never changes."""


class Definitions(Protocol):
    """Finds what a use refers to. A symbol that is missing is reported, and gives None."""

    def function(self, declared: tree.Function, use: Token) -> tree.Function | None: ...

    def object(self, declared: tree.Object, use: Token) -> tree.Object | None: ...


class ProgramLowering:
    def __init__(self, definitions: Definitions, reporter: Reporter) -> None:
        self._definitions, self._reporter = definitions, reporter
        self._functions: dict[tree.Function, Function] = {}
        self._regions: dict[tree.Object, Region] = {}
        self._waiting: list[tuple[tree.Function, Function, Token]] = []
        """Functions without a body yet, each with a use in the user's source."""
        self._unresolved: list[tuple[Region, dict[int, tree.Object], Token]] = []
        self._caller: tuple[tree.Function, Token] | None = None
        self.calls: dict[tree.Function, dict[tree.Function, Token]] = {}
        """For each of the user's functions, those that it calls and where."""

    def function(self, callee: tree.Function, token: Token) -> Function:
        definition = callee if callee.overload else self._definitions.function(callee, token)
        if definition is None:
            return Function(callee.name)
        if self._caller and self._caller[0].overload:
            token = self._caller[1]
        elif self._caller and not definition.overload:
            self.calls[self._caller[0]].setdefault(definition, token)
        function = _built_ins.get(definition) or self._functions.get(definition)
        if function is None:
            site = definition.token.site if definition.token else None
            function = self._functions[definition] = Function(definition.name, site=site)
            self._waiting.append((definition, function, token))
        return function

    def constant(self, object: tree.Object, token: Token) -> Region:
        object = self._definitions.object(object, token) or object
        region = self._regions.get(object)
        if region is None:
            is_variable = object.qualifiers & (GLOBAL | CONST) == GLOBAL
            space = "global" if is_variable else "constant"
            region = new_region(object.name, space, object.type, object.alignment)
            self._regions[object] = region
            if not (self._caller and self._caller[0].overload):
                region.site = object.token.site
            if object.data:
                region.data = None if is_variable else object.data.content
                self._unresolved.append((region, object.data.pointers, object.token))
        return region

    def kernel(self, source: tree.Function, signature: KernelSignature) -> Kernel:
        token = source.token
        assert token
        self._caller = None
        if any(map(stays_in_place, source.parameters)):
            callee = Function(source.name, site=token.site)  # unlike the one that kernels call
            self._waiting.append((source, callee, token))
        else:
            callee = self.function(source, token)
        entry = Function(source.name, site=token.site)
        emitter = PlaceEmitter(entry.body, has_sites=True)
        arguments = [
            scalar
            for index, parameter in enumerate(source.parameters)
            for scalar in _fetch(emitter, index, parameter)
        ]
        emitter.emit(oc.CALL, VOID, tuple(arguments), Call(callee, token.site))
        return Kernel(signature, entry)

    def finish(self) -> None:
        """Give every function its body."""
        total = 0
        while self._waiting:
            source, function, token = self._waiting.pop()
            self._caller = source, token
            is_entry = function is not self._functions.get(source)
            if source.overload:
                source = self._built_in_definition(source, token)
            else:
                self.calls[source] = {}
            function.is_cold = source.is_cold
            emitter = FunctionEmitter(source, function, self, has_sites=function.site is not None)
            try:
                emitter.run(is_entry=is_entry)
            except CompileError as error:
                self._reporter.fatal(function.site or token, str(error))
            except RecursionError:  # the parser bounds brackets, but not the operators within them
                self._reporter.fatal(function.site or token, TOO_DEEP)
            total += MAX_OPERATIONS - emitter.allowance
            if total > _MAX_PROGRAM_OPERATIONS:
                message = f"the program has over {_MAX_PROGRAM_OPERATIONS:,} operations; split it"
                self._reporter.fatal(function.site or token, message)
        self._caller = None
        while self._unresolved:
            region, pointers, token = self._unresolved.pop()
            region.pointers = tuple((at, self.constant(to, token)) for at, to in pointers.items())
        if not self._reporter.has_errors:
            _built_ins.update(item for item in self._functions.items() if item[0].overload)

    def variables(self, kernels: list[Kernel]) -> Variables:
        """Once it has finished."""
        return lay_out(self._regions, kernels)

    def _built_in_definition(self, built_in: tree.Function, use: Token) -> tree.Function:
        assert built_in.overload
        options, reporter = Options(), Reporter(no_warnings=True)
        pieces = [(f"<{built_in.name}>", built_in.overload.definition())]
        with suppress(BuildAbandoned):
            tokens = preprocess(pieces, options, {}, reporter).tokens()
            module = parse(tokens, options, reporter, is_library=True)
        if reporter.has_errors:
            message = f"jocl's own definition of '{built_in.name}' is faulty; please report this"
            self._reporter.fatal(use, f"{message}: {reporter.diagnostics[0]}")
        return module.functions[-1]


def _fetch(emitter: PlaceEmitter, index: int, parameter: tree.Object) -> list[Op]:
    """A kernel's argument, as its function takes it."""
    name, type, token = parameter.name, parameter.type, parameter.token
    if isinstance(type, Pointer):
        space, element_size = SPACE_NAMES[type.qualifiers & SPACES], innermost(type.target).size
        region = Region(name, space, 0, type.target.alignment, max(element_size, 1))
        region.padding = padding_of(innermost(type.target)) if space == "local" else 0
    elif isinstance(type, Image):
        region = Region(name, "image")
    elif isinstance(type, Record):
        region = new_region(name, "constant", type)
        region.alignment = min(region.alignment, ARGUMENT_ALIGNMENT)
    else:
        size = type.element.size if type.is_numeric else type.size
        return [
            emitter.emit(oc.ARGUMENT, part, (), Argument(index, lane * size))
            for lane, part in enumerate(type.parts or ())
        ]
    region.parameter, region.site = index, token.site
    memory = emitter.start_of(region)
    if isinstance(type, Image):
        return [memory.region]
    if isinstance(type, Record):
        if type.parts is not None:
            return emitter.read(memory, type, token)
        if not stays_in_place(parameter):
            source, memory = memory, emitter.start_of(new_region(name, "private", type))
            emitter.copy(memory, source, type, token)
    return [memory.region, memory.offset]
