"""Parses statements. An error costs the statement that holds it, and parsing goes on."""

from __future__ import annotations

from abc import abstractmethod

from ....quick_dataclasses import dataclass, field
from ....spelling import did_you_mean
from .. import conversions, folding, tree
from ..context import Rejected, redefinition
from ..conversions import RETURNING, coerce, convert, integer_constant, value_of
from ..diagnostics import BuildAbandoned
from ..tokens import Token
from ..tree import Compound, Expression, Function, Label, Loop, Statement, Switch
from ..types import INT, INVALID, SPACES, VOID, promoted
from .attributes import ATTRIBUTE_KEYWORDS, Attributes
from .expressions import truth_of
from .initializers import InitializerParser

ASSEMBLY_WORDS = ("asm", "__asm", "__asm__")
_OPERANDS = ("sizeof", "true", "false")
"""They begin an expression, though no scope holds them."""
WITHOUT_EFFECT = (tree.Variable, tree.Binary, tree.MultiplyAdd, tree.Comparison, tree.Negate)


@dataclass(slots=True)
class _Cases:
    switch: Switch
    depth: int
    """The nesting of the labels that stand directly in its body."""
    seen: dict[int, Token] = field(default_factory=dict)


@dataclass(slots=True)
class _Labels:
    """Those of a function or a statement expression, which a `goto` cannot leave."""

    by_name: dict[str, Label] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)


class StatementParser(InitializerParser):
    function: Function
    _labels: _Labels
    _loop: Loop | None = None
    _cases: _Cases | None = None
    _can_break = False

    @abstractmethod
    def declaration(self, items: list[Statement]) -> None: ...

    def function_body(self, function: Function) -> Compound:
        """The caller has entered the scope of the parameters, which the body shares."""
        self.function, self.function_name = function, function.name
        self._labels = _Labels()
        body = self._block()
        self._check_labels()
        needs_result = function.type.result is not VOID and not self.reporter.has_errors
        if needs_result and tree.can_complete(body):
            paths = " on every path" if function.return_count else ""
            self.reporter.warning(
                self.tokens[self.index - 1],
                f"function '{function.name}' does not return a value{paths}",
            )
        return body

    def statement_expression(self, opener: Token) -> Expression:
        if self.context.at_program_scope:
            raise Rejected(opener, "a statement expression must be inside a function")
        outer = self._labels, self._cases
        self._labels, self._cases = _Labels(), None
        self.context.enter_scope()
        try:
            body = self._block(yields_value=True)
            self._check_labels()
        finally:
            self.context.leave_scope()
            self._labels, self._cases = outer
        if body.items and isinstance(last := body.items[-1], Expression):
            body.items.pop()
            result = value_of(last) if last.type is not VOID else last
            return tree.StatementExpression(result.type, opener, body, result)
        return tree.StatementExpression(VOID, opener, body, None)

    def _check_labels(self) -> None:
        for name, label in self._labels.by_name.items():
            if name not in self._labels.defined:
                hint = did_you_mean(name, self._labels.defined)
                self.reporter.error(label.token, f"use of undeclared label '{name}'{hint}")

    def apply_pragmas(self) -> int | None:
        """Heed the pragmas before this token, and return any unroll count among them."""
        unroll = None
        for pragma in self.pragmas.pop(self.index, ()):
            name, _, argument = pragma.text.partition(" ")
            if name == "FP_CONTRACT":
                self.context.contracts = argument != "OFF"
            elif name == "nounroll":
                unroll = 1
            elif name == "unroll" and not argument:
                unroll = 0
            elif name == "unroll":
                count = getattr(self.context.names.get(argument.strip("( )")), "value", None)
                count = int(argument) if argument.isdecimal() else count
                unroll = max(count, 1) if isinstance(count, int) else None
        return unroll

    def _block(self, *, yields_value: bool = False) -> Compound:
        """{ statement* }, in the scope that the caller has entered."""
        opener = self.advance()
        contracts = self.context.contracts
        items: list[Statement] = []
        while self.token.text != "}":
            if self.token.kind == "end":
                self.reporter.error(self.token, "expected '}', found the end of the source")
                self.reporter.note(opener, "to match this '{'")
                raise BuildAbandoned
            self._statement(items, warns=not yields_value)
        self.advance()
        self.context.contracts = contracts
        return Compound(items)

    def _body(self) -> Compound:
        """A block, or a single statement as one."""
        self.nest()
        self.context.enter_scope()
        if self.token.text == "{":
            body = self._block()
        else:
            body = Compound([])
            self._statement(body.items)
            while body.items and isinstance(body.items[-1], Label) and self.token.text != "}":
                if self.tokens[self.index - 1].text != ":":
                    break
                self._statement(body.items)
        self.context.leave_scope()
        self.depth -= 1
        return body

    def _statement(self, items: list[Statement], *, warns: bool = True) -> None:
        """Add one statement, declaration or label to `items`."""
        checkpoint = self.checkpoint()
        try:
            unroll = self.apply_pragmas() if self.pragmas else None
            self.accept("__extension__")
            if self.token.text == "[":
                self.skip_standard_attributes()
            if self.token.text in ATTRIBUTE_KEYWORDS:
                unroll = self._statement_attributes(unroll)
            token = self.token
            text = token.text
            if text == "{":
                items.append(self._body())
            elif text == "if":
                items.append(self._if())
            elif text in ("for", "while", "do"):
                items.append(self._iteration(unroll))
            elif text == "switch":
                items.append(self._switch())
            elif text in ("return", "break", "continue", "goto"):
                items.append(self._jump())
            elif text in ("case", "default"):
                items.append(self._case())
            elif text == "__label__":  # a statement expression's labels are its own anyway
                self.skip_until(self.index)
                self.expect_semicolon("'__label__'")
            elif text == "else":
                self.reporter.error(self.advance(), "'else' has no matching 'if'")
            elif token.kind == "name" and self.peek().text == ":":
                items.append(self._label())
            elif text in ASSEMBLY_WORDS and text not in self.context.names:
                self._empty_assembly()
            elif self._starts_declaration():
                self.declaration(items)
            elif not self.accept(";"):
                expression = self.expression()
                self.expect_semicolon("an expression")
                if warns:
                    self._warn_if_unused(expression, token)
                items.append(expression)
        except Rejected as rejection:
            self.skip_construct(self.recover(rejection, checkpoint))

    def _statement_attributes(self, unroll: int | None) -> int | None:
        start = self.index
        attributes: Attributes = {}
        self.attributes(attributes)
        if self.starts_type(self.token):
            self.move_to(start)  # they belong to a declaration
        elif hint := attributes.get("opencl_unroll_hint"):
            return hint.numbers[0] if hint.numbers else 0
        return unroll

    def _starts_declaration(self) -> bool:
        token = self.token
        if self.starts_type(token) or token.text == "_Static_assert":
            return True
        if token.kind != "name" or token.text in self.context.names or token.text in _OPERANDS:
            return False
        # An unknown name before another, or before `*name =`, is meant as a type.
        second, third = self.peek(), self.tokens[self.index + 2]
        if second.text == "*" and third.kind == "name":
            return third.text not in self.context.names
        return second.kind == "name"

    def _empty_assembly(self) -> None:
        """Without instructions it only holds back an optimiser, so it suits every device."""
        keyword = self.advance()
        while self.token.kind == "name":
            self.advance()
        opener = self.expect("(", f"after '{keyword.text}'")
        if self.string().strip():
            raise Rejected(keyword, "inline assembly is not supported: it suits one kind of GPU")
        self.skip_until(self.index, ")")
        self.close(")", opener)
        self.expect_semicolon(f"'{keyword.text}'")

    def _warn_if_unused(self, expression: Expression, first: Token) -> None:
        if isinstance(expression, WITHOUT_EFFECT) and not (
            first.expansion or expression.token.expansion
        ):
            hint = "; did you mean '='?" if expression.token.text == "==" else ""
            self.reporter.warning(
                expression.token, f"the result of this expression is unused{hint}"
            )

    def _condition(self) -> Expression:
        value = self.expression()
        is_assignment = isinstance(value, tree.Assign) and value.token.text == "="
        if is_assignment and value is not self.last_in_parentheses:
            self.reporter.warning(
                value.token,
                "an assignment is used as a condition; write '==' to compare, "
                "or add parentheses if it is meant",
            )
        return conversions.condition(value)

    def _header(self, keyword: Token) -> Expression:
        """( expression ), after `if`, `while` or `switch`."""
        opener = self.expect("(", f"after '{keyword.text}'")
        checkpoint = self.checkpoint()
        try:
            value = self._switch_value() if keyword.text == "switch" else self._condition()
            self.close(")", opener)
        except Rejected as rejection:
            self.skip_until(self.recover(rejection, checkpoint), ")", "{")
            self.accept(")")
            return tree.Evaluated(INT, keyword)
        return value

    def _if(self) -> Statement:
        context = self.context
        statement = tree.If([], None)
        unreached = context.unreached
        while True:
            condition = self._header(self.advance())
            self._warn_if_empty()
            truth = truth_of(condition)
            context.unreached += truth is False
            statement.arms.append((condition, self._body()))
            context.unreached += (truth is True) - (truth is False)
            if not self.accept("else"):
                break
            if self.token.text != "if":
                statement.otherwise = self._body()
                break
        context.unreached = unreached
        return statement

    def _warn_if_empty(self) -> None:
        token = self.token
        if token.text == ";" and not token.space and self.peek().text != "else":
            last = self.tokens[self.index - 1]
            if not token.expansion and (last.source, last.offset + 1) == (
                token.source,
                token.offset,
            ):
                self.reporter.warning(token, "this 'if' has an empty body; is the ';' a slip?")

    def _iteration(self, unroll: int | None) -> Statement:
        keyword = self.advance()
        loop = Loop(keyword, Compound([]), unroll=unroll, tests_first=keyword.text != "do")
        before: list[Statement] = []
        outer = self._loop, self._can_break
        self.context.enter_scope()
        try:
            if keyword.text == "for":
                self._for_header(loop, before)
            elif keyword.text == "while":
                loop.condition = self._header(keyword)
            self._loop, self._can_break = loop, True
            loop.body = self._body()
        finally:
            self._loop, self._can_break = outer
            self.context.leave_scope()
        if keyword.text == "do":
            loop.condition = self._header(self.expect("while", "after the body of 'do'"))
            self.expect_semicolon("'do ... while'")
        return Compound([*before, loop]) if before else loop

    def _for_header(self, loop: Loop, before: list[Statement]) -> None:
        opener = self.expect("(", "after 'for'")
        for closer in (";", ";", ")"):
            checkpoint = self.checkpoint()
            is_first = self.tokens[self.index - 1] is opener
            try:
                if is_first and self._starts_declaration():
                    self.declaration(before)
                    continue
                if self.token.text == closer:
                    pass
                elif is_first:
                    before.append(self.expression())
                elif closer == ";":
                    loop.condition = self._condition()
                else:
                    loop.step = self.expression()
                self.expect(closer, "in 'for'")
            except Rejected as rejection:
                self.skip_until(self.recover(rejection, checkpoint), ")", "{")
                if not self.accept(";"):
                    self.accept(")")
                    return

    def _switch_value(self) -> Expression:
        value = value_of(self.expression())
        if not value.type.is_integer:
            raise Rejected(value.token, f"'switch' needs an integer, not '{value.type}'")
        return convert(value, promoted(value.type))

    def _switch(self) -> Statement:
        keyword = self.advance()
        switch = Switch(keyword, self._header(keyword), Compound([]))
        outer = self._cases, self._can_break
        self._cases, self._can_break = _Cases(switch, self.depth + 1), True
        switch.body = self._body()
        self._cases, self._can_break = outer
        return switch

    def _case(self) -> Statement:
        keyword = self.advance()
        label, cases = Label(keyword), self._cases
        if cases is None:
            raise Rejected(keyword, f"'{keyword.text}' is not inside a 'switch'")
        switch = cases.switch
        if keyword.text == "default":
            if switch.default:
                self.context.report(
                    redefinition(keyword, switch.default.token, "the default label")
                )
            switch.default = label
        else:
            token = self.token
            low = self._case_value(switch)
            label.values = low, self._case_value(switch) if self.accept("...") else low
            switch.cases.append(label)
            if cases.seen.setdefault(low, token) is not token:
                self.reporter.error(token, f"duplicate case value {low}")
                self.reporter.note(cases.seen[low], "previous case is here")
        self.expect(":", f"after '{keyword.text}'")
        self.function.has_irregular_jumps |= self.depth != cases.depth
        return label

    def _case_value(self, switch: Switch) -> int:
        value = integer_constant(self.assignment(), "a case value")
        return folding.wrap(value, switch.value.type.element)

    def _label(self) -> Statement:
        name = self.advance()
        self.advance()
        label = self._labels.by_name.setdefault(name.text, Label(name))
        if name.text in self._labels.defined:
            self.context.report(redefinition(name, label.token, f"label '{name.text}'"))
        self._labels.defined.add(name.text)
        label.token = name
        return label

    def _jump(self) -> Statement:
        keyword = self.advance()
        statement: Statement
        if keyword.text == "return":
            statement = self._return(keyword)
        elif keyword.text == "goto":
            name = self.expect_name("the name of a label")
            statement = tree.Goto(self._labels.by_name.setdefault(name.text, Label(name)))
            self.function.has_irregular_jumps = True
        elif keyword.text == "break":
            if not self._can_break:
                raise Rejected(keyword, "'break' is not inside a loop or a 'switch'")
            statement = tree.Break()
        else:
            if self._loop is None:
                raise Rejected(keyword, "'continue' is not inside a loop")
            self._loop.has_continue = True
            statement = tree.Continue()
        self.expect_semicolon(f"'{keyword.text}'")
        return statement

    def _return(self, keyword: Token) -> Statement:
        function = self.function
        type = function.type.result
        function.return_count += 1
        if self.token.text == ";":
            if type not in (VOID, INVALID):
                raise Rejected(keyword, f"'{function.name}' must return a value of type '{type}'")
            return tree.Return(None)
        value = self.expression()
        if type is VOID:
            if value.type is not VOID:
                hint = "; a kernel gives results through a global pointer" * function.is_kernel
                message = f"'{function.name}' is void and cannot return a value{hint}"
                raise Rejected(keyword, message)
            return tree.Return(value)
        value = coerce(self.context, value, type, RETURNING)
        if isinstance(value, tree.AddressOf):
            root = tree.root_of(value.place)
            if isinstance(root, tree.Variable) and not root.qualifiers & SPACES:
                message = f"returning the address of '{root.object.name}', which ends with the call"
                self.reporter.warning(value.token, message)
        return tree.Return(value)
