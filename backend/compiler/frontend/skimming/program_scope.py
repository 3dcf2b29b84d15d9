"""Runs the parser over all that stands outside functions' bodies, and over pieces of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ....options import Options
from ..context import Context, Overloads
from ..diagnostics import BuildAbandoned, Place, Reporter
from ..lexer import kind_of
from ..outline import Definition
from ..parser.declarations import Parser
from ..parser.declarators import KEYWORDS
from ..stream import Stream
from ..tokens import Token
from ..tree import Compound, Declaration, Function, Object, Statement

_Result = TypeVar("_Result")


class Doubt(Exception):
    """Leaves the definition at hand to the parser."""


class _Counter(Reporter):
    """Counts warnings, and gives up at an error."""

    warnings = 0

    def warning(self, place: Place, message: str) -> None:
        self.warnings += 1

    def error(self, place: Place, message: str) -> None:
        raise BuildAbandoned

    def note(self, place: Place, message: str) -> None:
        pass


class ProgramScope(Parser):
    """An error in what it parses raises BuildAbandoned, or in a piece of a body Rejected."""

    def __init__(self, stream: Stream, options: Options) -> None:
        self._stream, self._counter = stream, _Counter()
        self._end = stream.token(len(stream) - 1)
        super().__init__([self._end], options, Context(self._counter, options, is_library=False))
        self._empty_body = [self.stand_in("{"), self.stand_in("}"), self._end]
        self._defined: list[Function] = []
        self._by_head: dict[tuple[str, ...], Function] = {}
        """By the head without the name. A header has far fewer of those than functions."""

    @property
    def warnings(self) -> int:
        return self._counter.warnings

    def stand_in(self, text: str) -> Token:
        return Token(kind_of(text), text, self._end.source, self._end.offset)

    def declare(self, start: int, end: int) -> bool:
        """Parses what lies between two definitions. Returns whether there was anything."""
        if start == end:
            return False
        self.read([*self._stream.tokens(start, end), self._end])
        self.declarations()
        self._by_head.clear()
        return True

    def define(self, definition: Definition) -> Function:
        """Declares a function, and checks all but its body."""
        name, head = definition.name, definition.head
        place = head.index(name)
        key = (*head[:place], "", *head[place + 1 :])
        is_new = not (name in self.context.names or name in KEYWORDS or name in key)
        if is_new and (model := self._by_head.get(key)):
            return self._define_alike(name, model)
        hides_name = not isinstance(self.context.names.get(name), Overloads | None)
        if hides_name or "{" in head:  # it changes what other names mean
            raise BuildAbandoned
        warnings = self.warnings
        self.read(
            self._stream.tokens(definition.start, definition.start + len(head)) + self._empty_body
        )
        self._defined.clear()
        self.declarations()
        if [each.name for each in self._defined] != [name]:
            raise BuildAbandoned  # the outline was misled
        (function,) = self._defined
        if is_new and self.warnings == warnings and not function.is_kernel:
            self._by_head[key] = function
        return function

    def _define_alike(self, name: str, model: Function) -> Function:
        function = Function(name, model.type, model.token, is_static=model.is_static)
        function.is_overloadable, function.parameters = model.is_overloadable, model.parameters
        function.body, self.functions[name] = model.body, Overloads([function])
        self.context.bind(name, self.functions[name])
        return function

    def function_body(self, function: Function) -> Compound:
        if self.token is not self._empty_body[0]:
            raise BuildAbandoned  # the outline has missed a definition
        self._defined.append(function)
        self.move_to(self.index + 2)
        return Compound([])

    def quietly(self, check: Callable[[], _Result]) -> _Result:
        """The result of one of the parser's checks, unless it has a warning to give."""
        warnings, self.context.unreached = self.warnings, 0
        result = check()
        if self.warnings > warnings:
            raise Doubt
        return result

    def piece(self, texts: Sequence[str], parse: Callable[[], _Result]) -> _Result:
        """What one of the parser's methods makes of exactly those tokens."""
        self.read([*map(self.stand_in, texts), self._end])
        self.context.enter_scope()
        try:
            result = self.quietly(parse)
        finally:
            self.context.leave_scope()
        if self.token is not self._end:
            raise Doubt
        return result

    def variable(self, function: Function, texts: Sequence[str]) -> Object:
        """The object of a declaration without an initialiser, in the body of a function."""
        self.function, items = function, list[Statement]()
        self.piece([*texts, ";"], lambda: self.declaration(items))
        if len(items) != 1 or not isinstance(items[0], Declaration):
            raise Doubt
        return items[0].object
