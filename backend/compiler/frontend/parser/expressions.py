"""Parses expressions. Binary operators and `?:` chains are read in loops, and cost no stack."""

from __future__ import annotations

from abc import abstractmethod

from ....spelling import did_you_mean
from .. import access, calls, conversions, folding, literals, operators, overloads, unsupported
from ..context import Enumerator, Overloads, Rejected, Tag, Typedef
from ..statics import address_of
from ..tokens import Token
from ..tree import (
    CompoundLiteral,
    Constant,
    Convert,
    Dereference,
    Expression,
    Object,
    StaticData,
    Variable,
)
from ..types import (
    BOOL,
    CHAR,
    CONSTANT,
    INT,
    INVALID,
    ULONG,
    VOID,
    Array,
    Type,
    Vector,
    pointer_to,
    same,
)
from .declarators import KEYWORDS
from .tags import TagParser

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS, 1) for symbol in row.split()}
_ORDERS = ("<", ">", "<=", ">=")
MISREAD = {
    **dict.fromkeys(("&", "|", "^"), ("==", "!=", *_ORDERS)),
    **dict.fromkeys(("<<", ">>"), ("+", "-")),
    **dict.fromkeys(_ORDERS, _ORDERS),
}
"""For an operator, those that bind before it though they seem not to."""
ASSIGNMENTS = frozenset(("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="))
POSTFIXES = frozenset(("[", ".", "->", "++", "--", "("))
_TYPE_QUERIES = frozenset(("sizeof", "vec_step", "_Alignof", "__alignof", "__alignof__"))
PREFIXES = frozenset(("+", "-", "!", "~", "*", "&", "++", "--", "__extension__", *_TYPE_QUERIES))
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class ExpressionParser(TagParser):
    function_name = ""
    last_in_parentheses: Expression | None = None

    @abstractmethod
    def compound_literal(self, opener: Token, type: Type, qualifiers: int) -> Expression: ...

    @abstractmethod
    def statement_expression(self, opener: Token) -> Expression: ...

    def expression(self) -> Expression:
        """expression: assignment (, assignment)*"""
        left = self.assignment()
        while self.token.text == ",":
            left = operators.comma(self.context, self.advance(), left, self.assignment())
        return left

    def assignment(self) -> Expression:
        """assignment: binary (? expression : binary)* (assignment-operator assignment)?"""
        left = self._unary()
        if self.token.text in PRECEDENCE:
            left = self._binary(left)
        if self.token.text == "?":
            left = self._conditional(left)
        if self.token.text in ASSIGNMENTS:
            token = self.advance()
            self.nest()
            left = operators.assign(self.context, token, left, self.assignment())
            self.depth -= 1
        return left

    def _binary(self, right: Expression) -> Expression:
        context = self.context
        waiting: list[tuple[Expression, Token, int, bool]] = []
        while True:
            level = PRECEDENCE.get(self.token.text, 0)
            inner = None
            while waiting and waiting[-1][2] >= level:
                left, token, _, skips = waiting.pop()
                context.unreached -= skips
                if inner and token.text in MISREAD:
                    self._warn_if_misread(token, inner)
                inner = token
                right = operators.binary(context, token, token.text, left, right)
            if not level:
                return right
            token = self.advance()
            if inner and token.text in MISREAD:
                self._warn_if_misread(token, inner)
            skips = level <= 2 and truth_of(right) == (token.text == "||")
            context.unreached += skips
            waiting.append((right, token, level, skips))
            right = self._unary()

    def _warn_if_misread(self, outer: Token, inner: Token) -> None:
        """`inner` is the operator of an operand of `outer` that has no parentheses."""
        if inner.text in MISREAD[outer.text] and not (outer.expansion or inner.expansion):
            hint = "join two comparisons with '&&'" if outer.text in _ORDERS else "add parentheses"
            message = f"'{inner.text}' is evaluated first, and its result is an operand of"
            self.reporter.warning(outer, f"{message} '{outer.text}'; {hint}")

    def _conditional(self, operand: Expression) -> Expression:
        context = self.context
        arms: list[tuple[Token, Expression, Expression]] = []
        unreached = context.unreached
        self.nest()
        while self.token.text == "?":
            token, truth = self.advance(), truth_of(operand)
            context.unreached += truth is False
            if self.token.text == ":":
                arms.append((token, *_evaluated_once(operand)))
            else:
                arms.append((token, operand, self.expression()))
            context.unreached += (truth is True) - (truth is False)
            if not self.accept(":"):
                raise self.expected("':'", (token, "to match this '?'"))
            operand = self._binary(self._unary())
        self.depth -= 1
        context.unreached = unreached
        return operators.conditional(context, arms, operand)

    def _unary(self) -> Expression:
        """unary: prefix-operator unary | ( type-name ) unary | primary postfix*"""
        token = self.token
        text = token.text
        if text in PREFIXES:
            return self._prefixed()
        if token.kind == "name":
            self.index += 1  # as `advance` does; this is the parser's busiest place
            self.token = self.tokens[self.index]
            symbol = self.context.names.get(text)
            if isinstance(symbol, Object):
                if symbol.type is INVALID:
                    raise Rejected(token)
                operand: Expression = Variable(symbol.type, token, symbol.qualifiers, symbol)
            else:
                operand = self._named(token)
        elif token.kind == "number":
            self.index += 1
            self.token = self.tokens[self.index]
            single = self.options.single_precision_constants
            operand = literals.number(self.context, token, single_precision=single)
        elif text == "(":
            self.advance()
            self.nest()
            if self.starts_type(self.token):
                operand = self._after_type(token, *self.type_name())
            else:
                is_block = self.token.text == "{"
                operand = self.statement_expression(token) if is_block else self.expression()
                self.close(")", token)
                self.last_in_parentheses = operand
            self.depth -= 1
        elif token.kind == "string":
            operand = self._string_literal()
        elif token.kind == "char":
            operand = literals.character(self.context, self.advance())
        elif text == "{" and self.tokens[self.index - 1].text == "=":
            raise Rejected(token, "a list in braces can only initialise a new variable")
        elif text == "^" and self.peek().text in ("{", "(", "void"):
            raise Rejected(token, unsupported.NO_BLOCKS)
        else:
            raise self.expected("an expression")
        return self._postfixes(operand) if self.token.text in POSTFIXES else operand

    def _after_type(self, opener: Token, type: Type, qualifiers: int) -> Expression:
        """A cast, a vector literal or a compound literal."""
        self.close(")", opener)
        if type is INVALID:
            raise Rejected(opener)
        if self.token.text == "{":
            return self.compound_literal(opener, type, qualifiers)
        has_list = self.token.text == "(" and self.peek().text != "{"
        if has_list and isinstance(type, Vector) and not self.starts_type(self.peek()):
            return access.vector_literal(self.context, opener, type, self._arguments())
        return conversions.cast(self.context, opener, self._unary(), type)

    def _prefixed(self) -> Expression:
        token = self.advance()
        text, context = token.text, self.context
        self.nest()
        if text in _TYPE_QUERIES:
            result = self._type_query(token)
        elif text == "&":
            context.unreached += 1  # `&array[length]` is valid
            result = access.address_of(token, self._unary())
            context.unreached -= 1
        elif text == "*":
            result = access.dereference(token, self._unary())
        elif text in ("++", "--"):
            result = operators.increment(context, token, self._unary(), postfix=False)
        elif text == "__extension__":
            result = self._unary()
        else:
            result = operators.unary(token, self._unary())
        self.depth -= 1
        return result

    def _type_query(self, token: Token) -> Expression:
        opener = self.token
        self.context.unreached += 1
        if opener.text == "(" and self.starts_type(self.peek()):
            self.advance()
            named = self.abstract_declarator()
            type, qualifiers, alignment = named.type, named.qualifiers, named.alignment
            if self.token.text == ")" and self.peek().text in ("{", "("):
                type = self._postfixes(self._after_type(opener, type, qualifiers)).type
            else:
                self.close(")", opener)
        else:
            operand = self._unary()
            type = operand.type
            alignment = operand.object.alignment if isinstance(operand, Variable) else 0
            if isinstance(operand, Variable) and operand.object.looks_like_array:
                name = operand.object.name
                self.reporter.warning(token, f"parameter '{name}' is a pointer, not an array")
        self.context.unreached -= 1
        if type is INVALID:
            raise Rejected(token)
        if token.text == "vec_step":
            if not type.is_numeric:
                raise Rejected(token, f"'vec_step' needs a scalar or a vector, not '{type}'")
            return Constant(INT, token, type.size // type.element.size)
        if not type.is_complete and type is not VOID:
            raise Rejected(token, f"cannot apply '{token.text}' to the incomplete type '{type}'")
        answer = type.size if token.text == "sizeof" else alignment or type.alignment
        return Constant(ULONG, token, answer)

    def _postfixes(self, operand: Expression) -> Expression:
        depth = self.depth
        while (token := self.token).text in POSTFIXES:
            self.nest()
            self.advance()
            if token.text == "[":
                index = self.expression()
                self.close("]", token)
                operand = access.subscript(token, operand, index)
                access.warn_if_outside(self.context, operand)
            elif token.text in (".", "->"):
                operand = access.member(token, operand, self.expect_name("the name of a member"))
            elif token.text == "(":
                value = conversions.value_of(operand)
                name = operand.token.text
                hides = isinstance(operand, Variable) and calls.is_predefined(name)
                hint = f"; the variable '{name}' hides the built-in function" * hides
                raise Rejected(token, f"cannot call a value of type '{value.type}'{hint}")
            else:
                operand = operators.increment(self.context, token, operand, postfix=True)
        self.depth = depth
        return operand

    def _arguments(self) -> list[Expression]:
        opener = self.advance()
        self.nest()
        arguments = [] if self.token.text == ")" else [self.assignment()]
        while self.accept(","):
            arguments.append(self.assignment())
        self.depth -= 1
        self.close(")", opener)
        return arguments

    def _named(self, token: Token) -> Expression:
        """What a name stands for that is not a variable."""
        name, context = token.text, self.context
        symbol = context.names.get(name)
        if isinstance(symbol, Enumerator):
            return Constant(symbol.type, token, symbol.value)
        if not symbol and name in ("true", "false"):
            return Constant(BOOL, token, int(name == "true"))
        is_predefined = not symbol and calls.is_predefined(
            name, modern=context.is_modern, in_library=context.is_library
        )
        if is_predefined or isinstance(symbol, Overloads):
            self._skip_parentheses_around_callee()
            if self.token.text != "(":
                raise Rejected(token, f"function '{name}' can only be called; add its arguments")
            if isinstance(symbol, Overloads):
                return calls.call_own(context, token, symbol, self._arguments())
            if name in calls.TAKING_TYPES:
                return self._call_with_types(token)
            return calls.call_predefined(context, token, self._arguments())
        if name in _FUNCTION_NAMES:
            return string_object(token, self.function_name.encode())
        if isinstance(symbol, Typedef) or name in KEYWORDS:
            hint = f"; a cast is written ({name})(...)" if self.starts_type(token) else ""
            hint = hint if self.token.text == "(" else ""
            raise Rejected(token, f"expected an expression, found '{name}'{hint}")
        raise self._undeclared(token)

    def _skip_parentheses_around_callee(self) -> None:
        """Reads `(max)(a, b)`, the way to bypass a macro, as `(max(a, b))`."""
        tokens, start = self.tokens, self.index
        if self.token.text == ")" and (tokens[start - 2].text, self.peek().text) == ("(", "("):
            self.move_to(start + 2)
            self.skip_until(self.index, ")")
            tokens[start : self.index] = [*tokens[start + 1 : self.index], self.token]
            self.move_to(start)

    def _undeclared(self, token: Token) -> Rejected:
        name = token.text
        if reason := unsupported.explain(name):
            return Rejected(token, reason)
        symbols, macros = self.context.names.items(), self.reporter.macro_names
        if self.token.text == "(":
            known = [key for key, symbol in symbols if isinstance(symbol, Overloads)]
            known += self.reporter.omitted_before(token)
            known += [
                *macros,
                *overloads.built_in_names(modern=self.context.is_modern),
                "printf",
                "sizeof",
            ]
            is_early = self._is_defined_later(name)
            hint = "; declare it before this call" if is_early else did_you_mean(name, known)
            return Rejected(token, f"call to undeclared function '{name}'{hint}")
        known = [
            key for key, symbol in symbols if not isinstance(symbol, (Typedef, Tag, Overloads))
        ]
        hint = did_you_mean(name, [*macros, *known, "true", "false"])
        if not self.context.at_program_scope:
            self.context.bind(name, Object(name, INVALID, 0, token))  # one message is enough
        return Rejected(token, f"use of undeclared identifier '{name}'{hint}")

    def _is_defined_later(self, name: str) -> bool:
        """Whether the name comes again between a type and a '('."""
        tokens = self.tokens
        places = (index for index in range(self.index, len(tokens)) if tokens[index].text == name)
        return any(self.starts_type(tokens[at - 1]) and tokens[at + 1].text == "(" for at in places)

    def _call_with_types(self, token: Token) -> Expression:
        opener = self.advance()
        self.nest()
        if token.text == "__builtin_offsetof":
            result = self._offsetof(token)
        elif token.text == "_Generic":
            result = self._generic_selection(token)
        elif token.text == "__builtin_bit_cast":
            type, _ = self.type_name()[0], self.expect(",")
            result = calls.convert_vector(token, self.assignment(), type)
        elif token.text == "__builtin_types_compatible_p":
            first, _, second = self.type_name()[0], self.expect(","), self.type_name()[0]
            result = Constant(INT, token, int(same(first, second)))
        else:
            value = self.assignment()
            self.expect(",")
            result = calls.convert_vector(token, value, self.type_name()[0])
        self.depth -= 1
        self.close(")", opener)
        return result

    def _offsetof(self, token: Token) -> Expression:
        type, _ = self.type_name()
        comma = self.expect(",")
        place = Dereference(type, token, 0, Constant(pointer_to(type, 0), token, 0))
        first = access.member(comma, place, self.expect_name("the name of a member"))
        address = address_of(self._postfixes(first))
        if address is None:
            raise Rejected(token, "the offset is not a compile-time constant")
        return conversions.convert(Constant(INT, token, address[1]), ULONG)

    def _generic_selection(self, token: Token) -> Expression:
        type = conversions.value_of(self.assignment()).type
        chosen = None
        while self.accept(","):
            is_default = self.accept("default")
            matches = not is_default and same(self.type_name()[0], type)
            self.expect(":", "in '_Generic'")
            value = self.assignment()
            if matches or (is_default and chosen is None):
                chosen = value
        if chosen is None:
            raise Rejected(token, f"'_Generic' has no choice for '{type}'")
        return chosen

    def _string_literal(self) -> Variable:
        first, end = self.token, self.index
        while self.tokens[end].kind == "string":
            end += 1
        pieces = self.tokens[self.index : end]
        type = next(
            filter(None, map(literals.WIDE_TYPES.get, map(literals.prefix_of, pieces))), None
        )
        if type is None:
            return string_object(first, self.string())
        self.move_to(end)
        units = [unit for each in pieces for unit in literals.wide_units(self.context, each, type)]
        return string_object(first, b"".join(folding.encode(unit, type) for unit in units), type)

    def string(self) -> bytes:
        """Adjacent string literals, joined."""
        pieces = []
        while self.token.kind == "string":
            pieces.append(literals.quoted_bytes(self.context, self.advance()))
        return b"".join(pieces)


def string_object(token: Token, content: bytes, unit: Type = CHAR) -> Variable:
    type, data = Array(unit, len(content) // unit.size + 1), content + bytes(unit.size)
    object = Object("a string", type, CONSTANT, token, data=StaticData(data, {}))
    return Variable(type, token, CONSTANT, object)


def _evaluated_once(operand: Expression) -> tuple[Expression, Expression]:
    """The condition and the first result of GNU C's `operand ?: other`."""
    value = conversions.value_of(operand)
    if isinstance(value, Constant):
        return value, value
    type, token = value.type, value.token
    object = Object("a condition", type, 0, token)
    first_use = Convert(type, token, CompoundLiteral(type, token, 0, object, {0: value}))
    return first_use, Variable(type, token, 0, object)


def truth_of(expression: Expression) -> bool | None:
    """Whether a scalar is other than zero, if that is known."""
    value = expression.value if isinstance(expression, Constant) else None
    if isinstance(expression, Variable):
        value = expression.object.value
    return None if value is None or isinstance(value, tuple) else bool(value)
