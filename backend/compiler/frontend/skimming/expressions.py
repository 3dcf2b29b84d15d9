"""Skims expressions. Each method that begins with `_new` puts a question to the parser's checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from .. import access, calls, conversions, literals, operators
from ..context import Enumerator, Overloads, Tag, Typedef, tag_key
from ..lexer import kind_of
from ..parser.declarators import KEYWORDS, SPECIFIER_WORDS, TAG_KINDS
from ..parser.expressions import ASSIGNMENTS, MISREAD, POSTFIXES, PRECEDENCE, PREFIXES
from ..parser.statements import ASSEMBLY_WORDS
from ..tree import Assign, Expression, Object, Variable
from ..types import Type, Vector
from .operands import Operand, Operands
from .program_scope import Doubt, ProgramScope

RESERVED = KEYWORDS | PREFIXES | {*ASSEMBLY_WORDS, "__label__", "_Static_assert"}
"""A program can declare some of these, but the parser does not always take them for its names."""
_OPERATORS = frozenset(text for text in PREFIXES if not text.isidentifier())
_CONTINUATIONS = frozenset((*PRECEDENCE, *ASSIGNMENTS, "?"))
_Answer = TypeVar("_Answer")


class Answers(dict[tuple[object, ...], _Answer]):
    """Asks a function about each key once. A key is the tuple of its arguments."""

    def __init__(self, ask: Callable[..., _Answer]) -> None:
        self._ask = ask

    def __missing__(self, key: tuple[object, ...]) -> _Answer:
        answer = self[key] = self._ask(*key)
        return answer


class ExpressionSkimmer:
    """`room` is how many levels of nesting are left. It falls where the parser's depth rises."""

    text = ""
    """Of the current token. Methods step on by `self.text = self.next()`, which saves a call."""
    next: Callable[[], str]

    def __init__(self, scope: ProgramScope) -> None:
        self.scope, self.context = scope, scope.context
        self.operands = Operands(scope)
        self.variables: dict[str, Operand] = {}
        """Those of the function, and its parameters."""
        self._any_float = self._new_leaf("0.5f")
        self._leaves: dict[str, Operand] = {}
        self._calls: dict[str, Answers[Operand]] = {}
        self._types, self._sizes = Answers(self._new_type), Answers(self._new_size)
        self._binaries, self._unaries = Answers(self._new_binary), Answers(self._new_unary)
        self._members, self._elements = Answers(self._new_member), Answers(self._new_element)
        self._casts, self._vectors = Answers(self._new_cast), Answers(self._new_vector)
        self._assignments = Answers(self._new_assignment)
        self._choices = Answers(self._new_choice)

    def forget_names(self) -> None:
        """A declaration at program scope may have given any name another meaning."""
        for answers in (self._leaves, self._calls, self._types, self._sizes):
            answers.clear()

    def forget_calls(self, name: str) -> None:
        self._calls.pop(name, None)
        self._leaves.pop(name, None)

    def expect(self, text: str) -> None:
        if self.text != text:
            raise Doubt
        self.text = self.next()

    def starts_type(self) -> bool:
        return self.text in SPECIFIER_WORDS or type(self.context.names.get(self.text)) is Typedef

    def type_words(self) -> list[str]:
        """Specifiers, without any that hold an expression or define a type."""
        words = []
        while self.starts_type():
            words.append(self.text)
            self.text = self.next()
            if words[-1] in TAG_KINDS:
                if not isinstance(self.context.names.get(tag_key(self.text)), Tag):
                    raise Doubt
                words.append(self.text)
                self.text = self.next()
        return words

    def pointer_words(self) -> list[str]:
        words: list[str] = []
        while self.text == "*" or (words and self.text in SPECIFIER_WORDS):
            words.append(self.text)
            self.text = self.next()
        return words

    def steps(self, room: int) -> None:
        """Expressions with commas between them, as in the header of a `for`."""
        while isinstance(self.assignment(room).node, Assign) and self.text == ",":
            self.text = self.next()

    def assignment(self, room: int) -> Operand:
        left = self._unary(room)
        if self.text not in _CONTINUATIONS:
            return left
        if self.text in PRECEDENCE:
            left = self._binary(left, room)
        if self.text == "?":
            left = self._conditional(left, room - 1)
        if (symbol := self.text) in ASSIGNMENTS:
            self.text = self.next()
            left = self._assignments[symbol, left, self.assignment(room - 1).value]
        return left

    def _conditional(self, test: Operand, room: int) -> Operand:
        self.text = self.next()
        first = self.assignment(room)
        self.expect(":")
        second = self._binary(self._unary(room), room)
        if self.text == "?":
            second = self._conditional(second, room - 1)
        return self._choices[test.value, first.value, second.value]

    def _binary(self, right: Operand, room: int) -> Operand:
        waiting: list[tuple[Operand, str, int]] = []
        while True:
            level, inner = PRECEDENCE.get(self.text, 0), ""
            while waiting and waiting[-1][2] >= level:
                left, symbol, _ = waiting.pop()
                if inner and inner in MISREAD.get(symbol, ()):
                    raise Doubt
                right, inner = self._binaries[symbol, left.value, right.value], symbol
            if not level:
                return right
            if inner and inner in MISREAD.get(self.text, ()):
                raise Doubt
            waiting.append((right, self.text, level))
            self.text = self.next()
            right = self._unary(room)

    def _unary(self, room: int) -> Operand:
        text, self.text = self.text, self.next()
        if room < 0:
            raise Doubt
        operand = self.variables.get(text) or self._leaves.get(text) or self._other(text, room - 1)
        while (text := self.text) in POSTFIXES:
            self.text, room = self.next(), room - 1
            if text == "(" or room < 0:
                raise Doubt
            if text == "[":
                operand = self._elements[operand, self.assignment(room).value]
                self.expect("]")
            elif text in ("++", "--"):
                operand = self._unaries[text, operand]
            else:
                operand = self._members[text, operand, self.text]
                self.text = self.next()
        return operand

    def _other(self, text: str, room: int) -> Operand:
        """An operand that begins with `text`, which is no variable and no known constant."""
        if text == "(":
            if self.starts_type():
                return self._after_type(self._types[self._type_name()], room)
            operand = self.assignment(room)
            self.expect(")")
        elif text in _OPERATORS:
            operand = self._unaries[text, self._unary(room)]
        elif text == "sizeof":
            self.expect("(")
            operand = self._sizes[self._type_name()]
            if self.text in POSTFIXES:
                raise Doubt
        elif text in RESERVED:
            raise Doubt
        elif self.text != "(":
            is_float = literals.SHORT_FLOAT.fullmatch(text)
            operand = self._leaves[text] = self._any_float if is_float else self._new_leaf(text)
        else:
            if text not in self._calls:
                self._calls[text] = Answers(partial(self._new_call, text))
            operand = self._calls[text][self._arguments(room)]
        return operand

    def _type_name(self) -> tuple[str, ...]:
        """With the `)` after it."""
        words = (*self.type_words(), *self.pointer_words())
        if not words:
            raise Doubt
        self.expect(")")
        return words

    def _after_type(self, type: Type, room: int) -> Operand:
        if self.text == "(" and isinstance(type, Vector):
            return self._vectors[(type, *self._arguments(room - 1))]
        return self._casts[type, self._unary(room).value]

    def _arguments(self, room: int) -> tuple[Operand, ...]:
        self.text = self.next()
        arguments = [] if self.text == ")" else [self.assignment(room).value]
        while self.text == ",":
            self.text = self.next()
            arguments.append(self.assignment(room).value)
        self.expect(")")
        return tuple(arguments)

    def _new_leaf(self, text: str) -> Operand:
        scope, symbol = self.scope, self.context.names.get(text)
        token = scope.stand_in(text)
        if token.kind == "number":
            single = scope.options.single_precision_constants
            number = partial(literals.number, self.context, token, single_precision=single)
            return self.operands.result(number)
        if isinstance(symbol, Object):
            return self.operands.of(Variable(symbol.type, token, symbol.qualifiers, symbol))
        if isinstance(symbol, Enumerator) or token.kind == "char" or text in ("true", "false"):
            return self.operands.of(scope.piece([text], scope.expression))
        raise Doubt

    def _new_type(self, *words: str) -> Type:
        return self.scope.piece(words, self.scope.type_name)[0]

    def _new_size(self, *words: str) -> Operand:
        texts = "sizeof", "(", *words, ")"
        return self.operands.of(self.scope.piece(texts, self.scope.expression))

    def _ask(
        self, check: Callable[..., Expression], arguments: Sequence[object], *operands: Operand
    ) -> Operand:
        nodes = [each.node for each in operands]
        return self.operands.result(partial(check, *arguments, *nodes), *operands)

    def _new_binary(self, symbol: str, left: Operand, right: Operand) -> Operand:
        if symbol in ("&&", "||") and (left.is_inexact or right.is_inexact):
            raise Doubt
        token = self.scope.stand_in(symbol)
        return self._ask(operators.binary, (self.context, token, symbol), left, right)

    def _new_unary(self, symbol: str, operand: Operand) -> Operand:
        token = self.scope.stand_in(symbol)
        if symbol in ("++", "--"):
            return self._ask(
                partial(operators.increment, postfix=False), (self.context, token), operand
            )
        check = {"&": access.address_of, "*": access.dereference}.get(symbol, operators.unary)
        return self._ask(check, (token,), operand)

    def _new_assignment(self, symbol: str, target: Operand, value: Operand) -> Operand:
        token = self.scope.stand_in(symbol)
        return self._ask(operators.assign, (self.context, token), target, value)

    def _new_choice(self, test: Operand, first: Operand, second: Operand) -> Operand:
        if test.is_inexact:
            raise Doubt
        arms = [(self.scope.stand_in("?"), test.node, first.node)]
        check = partial(operators.conditional, self.context, arms, second.node)
        return self.operands.result(check, first, second)

    def _new_member(self, symbol: str, base: Operand, name: str) -> Operand:
        if kind_of(name) != "name":
            raise Doubt
        operator, member = map(self.scope.stand_in, (symbol, name))
        return self.operands.result(partial(access.member, operator, base.node, member), base)

    def _new_element(self, base: Operand, index: Operand) -> Operand:
        if base.node.type.is_integer:  # in `2[array]`, the array has become a pointer by now
            raise Doubt
        element = self._ask(access.subscript, (self.scope.stand_in("["),), base, index)
        self.scope.quietly(partial(access.warn_if_outside, self.context, element.node))
        return element

    def _new_cast(self, type: Type, value: Operand) -> Operand:
        check = partial(conversions.cast, self.context, self.scope.stand_in("("), value.node, type)
        return self.operands.result(check, value)

    def _new_vector(self, type: Type, *parts: Operand) -> Operand:
        opener, nodes = self.scope.stand_in("("), [each.node for each in parts]
        check = partial(access.vector_literal, self.context, opener, type, nodes)
        return self.operands.result(check, *parts)

    def _new_call(self, name: str, *arguments: Operand) -> Operand:
        context, token = self.context, self.scope.stand_in(name)
        symbol, nodes = context.names.get(name), [each.node for each in arguments]
        if isinstance(symbol, Overloads):
            check = partial(calls.call_own, context, token, symbol, nodes)
        elif not symbol and name[0] != "_" and calls.is_predefined(name, modern=context.is_modern):
            check = partial(calls.call_predefined, context, token, nodes)
        else:  # those of GNU C look at more than their arguments' kinds
            raise Doubt
        return self.operands.result(check, *arguments)
