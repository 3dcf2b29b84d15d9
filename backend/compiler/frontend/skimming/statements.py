"""Skims statements. It doubts each form that `parser/statements.py` warns of."""

from __future__ import annotations

from functools import partial
from itertools import chain, repeat

from .. import conversions
from ..context import Typedef
from ..lexer import kind_of
from ..parser.cursor import MAX_NESTING
from ..parser.statements import WITHOUT_EFFECT
from ..tree import AddressOf, Assign, Constant, Function, Place
from ..types import CONST, SPACES, VOID, VOLATILE, Array, Type
from .expressions import RESERVED, Answers, ExpressionSkimmer
from .operands import Operand
from .program_scope import Doubt, ProgramScope

_ROOM = MAX_NESTING // 2


class StatementSkimmer(ExpressionSkimmer):
    """A method for a statement returns True only if control cannot run off its end."""

    _function: Function

    def __init__(self, scope: ProgramScope) -> None:
        super().__init__(scope)
        self._hidden: dict[str, Operand | None] = {}
        """By each name that the innermost scope declares, what it meant before."""
        self._in_loop = False
        self._cases: set[int | None] | None = None
        self._declared = Answers(self._new_variable)
        self._coerced = Answers(self._new_coercion)
        self._conditions = Answers(self._new_condition)
        self._by_keyword = {
            "{": self._block,
            "if": self._if,
            "for": self._for,
            "while": self._while,
            "do": self._do,
            "switch": self._switch,
            "case": self._case,
            "default": self._case,
            "return": self._return,
            "break": self._jump,
            "continue": self._jump,
        }

    def forget_names(self) -> None:
        super().forget_names()
        self._declared.clear()

    def function_body(self, function: Function, texts: list[str]) -> None:
        """Raises Doubt, or what the parser's checks raise, unless the body is sound."""
        self._function, self._in_loop, self._cases = function, False, None
        self.variables, self._hidden = {}, {}
        for each in function.parameters:
            if each.name:
                self._declare(each.name, self.operands.variable(each.type, each.qualifiers))
        self.next = chain(texts, repeat("")).__next__
        self.text = self.next()
        if not self._items(_ROOM) and function.type.result is not VOID:
            raise Doubt
        self.expect("")

    def _declare(self, name: str, variable: Operand) -> None:
        is_type = type(self.context.names.get(name)) is Typedef
        if is_type or name in self._hidden or name in RESERVED:
            raise Doubt
        self._hidden[name] = self.variables.get(name)
        self.variables[name] = variable

    def _leave_scope(self, outer: dict[str, Operand | None]) -> None:
        for name, hidden in self._hidden.items():
            if hidden:
                self.variables[name] = hidden
            else:
                del self.variables[name]
        self._hidden = outer

    def _items(self, room: int) -> bool:
        self.text, returns = self.next(), False
        while self.text != "}":
            if self.text not in self.variables and self.starts_type():
                self._declaration(room)
            elif self.text == ";":
                self.text = self.next()
            else:
                returns |= self._statement(room)
        self.text = self.next()
        return returns

    def _block(self, room: int) -> bool:
        outer, self._hidden = self._hidden, {}
        returns = self._items(room)
        self._leave_scope(outer)
        return returns

    def _statement(self, room: int) -> bool:
        if room < 0:
            raise Doubt
        if skim := self._by_keyword.get(self.text):
            return skim(room - 1)
        if isinstance(self.assignment(room).node, WITHOUT_EFFECT):
            raise Doubt
        self.expect(";")
        return False

    def _body(self, room: int) -> bool:
        if self.text in ("case", "default"):
            raise Doubt
        return self._statement(room)

    def _condition(self, room: int) -> None:
        """With the keyword before it, and its parentheses."""
        self.text = self.next()
        self.expect("(")
        self._conditions[(self.assignment(room),)]
        self.expect(")")

    def _if(self, room: int) -> bool:
        returns = True
        while self.text == "if":
            self._condition(room)
            returns &= self._body(room)
            if self.text != "else":
                return False
            self.text = self.next()
        return self._body(room) and returns

    def _loop_body(self, room: int) -> None:
        outer, self._in_loop = self._in_loop, True
        self._body(room)
        self._in_loop = outer

    def _for(self, room: int) -> bool:
        self.text = self.next()
        self.expect("(")
        outer, self._hidden = self._hidden, {}
        if self.starts_type():
            self._declaration(room)
        else:
            if self.text != ";":
                self.steps(room)
            self.expect(";")
        if self.text != ";":
            self._conditions[(self.assignment(room),)]
        self.expect(";")
        if self.text != ")":
            self.steps(room)
        self.expect(")")
        self._loop_body(room)
        self._leave_scope(outer)
        return False

    def _while(self, room: int) -> bool:
        self._condition(room)
        self._loop_body(room)
        return False

    def _do(self, room: int) -> bool:
        self.text = self.next()
        self._loop_body(room)
        if self.text != "while":
            raise Doubt
        self._condition(room)
        self.expect(";")
        return False

    def _switch(self, room: int) -> bool:
        self.text = self.next()
        self.expect("(")
        if not self.assignment(room).node.type.is_integer:
            raise Doubt
        self.expect(")")
        outer, self._cases = self._cases, set()
        self._body(room)
        self._cases = outer
        return False

    def _case(self, room: int) -> bool:
        keyword, self.text = self.text, self.next()
        # Values that differ in their lowest 32 bits differ in every type that a switch can have.
        value = self._integer(room) % (1 << 32) if keyword == "case" else None
        if self._cases is None or value in self._cases:
            raise Doubt
        self._cases.add(value)
        self.expect(":")
        return False

    def _integer(self, room: int) -> int:
        node = self.assignment(room).value.node
        if not (isinstance(node, Constant) and node.type.is_integer):
            raise Doubt
        return int(node.value)

    def _jump(self, room: int) -> bool:
        if not (self._in_loop or (self.text == "break" and self._cases is not None)):
            raise Doubt
        self.text = self.next()
        self.expect(";")
        return False

    def _return(self, room: int) -> bool:
        self.text, type = self.next(), self._function.type.result
        if type is not VOID:
            result = self._coerced[type, self.assignment(room).value]
            if isinstance(result.node, AddressOf):
                raise Doubt
        self.expect(";")
        return True

    def _declaration(self, room: int) -> None:
        specifiers = self.type_words()
        while True:
            pointers = self.pointer_words() if self.text == "*" else []
            name, self.text = self.text, self.next()
            if kind_of(name) != "name":
                raise Doubt
            words = [*specifiers, *pointers, "__skimmed"]
            while self.text == "[":
                self.text = self.next()
                words += "[", str(self._integer(room - len(words))), "]"
                self.expect("]")
            self._declare(name, variable := self._declared[tuple(words)])
            if self.text == "=":
                self.text = self.next()
                self._initialize(name, variable, self.assignment(room).value)
            if self.text != ",":
                break
            self.text = self.next()
        self.expect(";")

    def _initialize(self, name: str, variable: Operand, value: Operand) -> None:
        place, node = variable.node, self._coerced[variable.node.type, value].node
        assert isinstance(place, Place)
        if place.qualifiers & (CONST | VOLATILE) == CONST and isinstance(node, Constant):
            self.variables[name] = self.operands.variable(place.type, place.qualifiers, node.value)

    def _new_variable(self, *words: str) -> Operand:
        if "extern" in words:
            raise Doubt
        object = self.scope.variable(self._function, words)
        if object.qualifiers & SPACES:
            raise Doubt
        return self.operands.variable(object.type, object.qualifiers)

    def _new_coercion(self, type: Type, value: Operand) -> Operand:
        if isinstance(type, Array):
            raise Doubt
        check = partial(conversions.coerce, self.context, value.node, type, conversions.ASSIGNING)
        return self.operands.result(check, value)

    def _new_condition(self, test: Operand) -> None:
        if isinstance(test.node, Assign) and test.node.token.text == "=":
            raise Doubt
        conversions.condition(test.value.node)
