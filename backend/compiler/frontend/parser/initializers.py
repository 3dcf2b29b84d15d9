"""Parses initialisers, with designators and omitted braces, into values by byte offset."""

from __future__ import annotations

from ....quick_dataclasses import dataclass
from ... import abi
from .. import access, folding, statics
from ..context import Rejected
from ..conversions import INITIALIZING, coerce, convert, integer_constant
from ..tokens import Token
from ..tree import CompoundLiteral, Constant, Expression, Initializer, Object, Variable
from ..types import (
    BOOL,
    CONST,
    CONSTANT,
    GLOBAL,
    INT,
    INVALID,
    LOCAL,
    SPACE_NAMES,
    SPACES,
    Array,
    Record,
    Type,
    Vector,
    innermost,
)
from .expressions import ExpressionParser

MAX_RANGE_VALUES = 1 << 20
"""Values that the `[first ... last]` designators of one translation unit set."""
MAX_CONSTANT_MEMORY = 64 << 20
"""Bytes in the constants of one translation unit."""

_SIZE_LIMITS = {LOCAL: abi.MAX_LOCAL_MEMORY, GLOBAL: abi.MAX_VARIABLE_SIZE}


@dataclass(slots=True)
class _Level:
    """An aggregate being filled, and which of its elements or members is next."""

    type: Array | Record
    offset: int
    position: int = 0

    def is_full(self) -> bool:
        if isinstance(self.type, Array):
            return self.type.is_complete and self.position >= self.type.count
        return self.position >= len(self.type.fields)

    def current(self) -> tuple[Type, int]:
        if isinstance(self.type, Array):
            return self.type.item, self.offset + self.position * self.type.item.size
        field = self.type.fields[self.position]
        return field.type, self.offset + field.offset

    def step(self) -> None:
        is_union = isinstance(self.type, Record) and self.type.kind == "union"
        self.position = self.position + 1 if not is_union else 1 << 62


class _Values:
    """The values so far. One that is given again replaces all that it overlaps."""

    def __init__(self) -> None:
        self.by_offset: Initializer = {}
        self.end = 0

    def clear(self, offset: int, size: int) -> None:
        if offset < self.end:
            span = range(offset, offset + size)
            for key in span if size < len(self.by_offset) else list(self.by_offset):
                if key in span:
                    self.by_offset.pop(key, None)

    def put(self, offset: int, value: Expression) -> None:
        self.clear(offset, value.type.size)
        self.by_offset[offset] = value
        self.end = max(self.end, offset + value.type.size)


class InitializerParser(ExpressionParser):
    _range_values = 0
    _constant_memory = 0

    def initializer(self, object: Object) -> Initializer:
        """Also gives an array of unknown size its size."""
        type = object.type
        if self.token.text != "{" and not isinstance(type, Array):
            return {0: coerce(self.context, self.assignment(), type, INITIALIZING)}
        values = _Values()
        if self.token.text == "{":
            count = self._braces(type, 0, values)
        else:
            value = self.assignment()
            assert isinstance(type, Array)
            if not _is_string_for(type, value):
                message = f"array '{object.name}' must be initialized with a list in braces"
                raise Rejected(value.token, message)
            count = self._put_string(type, 0, value, values)
        if isinstance(type, Array) and not type.is_complete:
            object.type = Array(type.item, count)
        return values.by_offset

    def compound_literal(self, opener: Token, type: Type, qualifiers: int) -> Expression:
        if not (type.is_complete or isinstance(type, Array)):
            raise Rejected(opener, f"a compound literal cannot have the incomplete type '{type}'")
        object = Object("a compound literal", type, qualifiers & ~SPACES, opener)
        initializer = self.initializer(object)
        if object.type.is_numeric and not initializer:
            initializer = {0: convert(Constant(INT, opener, 0), object.type)}
        self.check_size(object)
        if self.context.at_program_scope or qualifiers & CONSTANT:
            is_global = self.options.version >= 200 and not qualifiers & CONSTANT
            object.qualifiers |= GLOBAL if is_global else CONSTANT
            self.define_constant(object, initializer)
            return Variable(object.type, opener, object.qualifiers, object)
        return CompoundLiteral(object.type, opener, object.qualifiers, object, initializer)

    def define_constant(self, object: Object, initializer: Initializer) -> None:
        """Gives an object of program scope its first contents."""
        size = object.type.size
        if object.qualifiers & GLOBAL and not object.qualifiers & CONST:
            size = max((at + value.type.size for at, value in initializer.items()), default=0)
        self._constant_memory += size
        if self._constant_memory > MAX_CONSTANT_MEMORY:
            self.reporter.fatal(
                object.token,
                f"the program's constants take more than {MAX_CONSTANT_MEMORY:,} bytes; "
                "pass large tables in a buffer",
            )
        object.data = statics.evaluate(initializer, size)

    def check_size(self, object: Object) -> None:
        limit = _SIZE_LIMITS.get(object.qualifiers & SPACES, abi.MAX_PRIVATE_MEMORY)
        if object.type.size > limit:
            space = SPACE_NAMES[object.qualifiers & SPACES]
            raise Rejected(
                object.token,
                f"'{object.name}' takes {object.type.size:,} bytes of {space} memory; the limit is "
                f"{limit:,}, so put it in a global buffer",
            )

    def _braces(self, type: Type, offset: int, values: _Values) -> int:
        """Read `{...}` for one object, and return how many elements or members it reached."""
        opener = self.advance()
        self.nest()
        values.clear(offset, type.size)
        count = 0
        if type is INVALID:
            raise Rejected(opener)
        if isinstance(type, (Array, Record)):
            count = self._aggregate(_Level(type, offset), values)
        elif isinstance(type, Vector):
            parts = self._list()
            if len(parts) == 1 and parts[0].type is type:
                values.put(offset, coerce(self.context, parts[0], type, INITIALIZING))
            else:
                literal = access.vector_literal(self.context, opener, type, parts, braced=True)
                values.put(offset, literal)
        elif self.token.text == "{":
            self._braces(type, offset, values)
            self.accept(",")
        elif parts := self._list():
            values.put(offset, coerce(self.context, parts[0], type, INITIALIZING))
            if len(parts) > 1:
                self._warn_of_excess(parts[1].token, type)
        self.depth -= 1
        self.close("}", opener)
        return count

    def _list(self) -> list[Expression]:
        parts = []
        while self.token.text != "}":
            parts += self._inner_list() if self.token.text == "{" else [self.assignment()]
            if not self.accept(","):
                break
        return parts

    def _inner_list(self) -> list[Expression]:
        """Braces within a vector's, as in `{{1, 2, 3, 4}}` from a header for `cl_float4`."""
        opener = self.advance()
        self.nest()
        parts = self._list()
        self.depth -= 1
        self.close("}", opener)
        return parts

    def _warn_of_excess(self, token: Token, type: Type) -> None:
        self.reporter.warning(token, f"excess elements in the initializer of '{type}'")

    def _aggregate(self, whole: _Level, values: _Values) -> int:
        levels = [whole]
        count = 0
        has_warned = False
        while self.token.text != "}":
            last = None
            if self.token.text in (".", "["):
                del levels[1:]
                last = self._designators(levels)
            elif self.token.kind == "name" and self.peek().text == ":":  # GNU C's `member: value`
                del levels[1:]
                self._designate_member(self.token, levels)
                self.advance()
            while len(levels) > 1 and levels[-1].is_full():
                levels.pop()
                levels[-1].step()
            if whole.is_full():
                if not has_warned:
                    self._warn_of_excess(self.token, whole.type)
                has_warned = True
                self.skip_until(self.index, ",")
            elif last is not None:
                self._range(levels, last, values)
                count = max(count, whole.position + (len(levels) > 1))
            elif self.token.text == "{":
                count = max(count, whole.position + 1)
                self._braces(*self._next_object(levels[-1]), values)
                levels[-1].step()
            else:
                value = self.assignment()
                if (
                    count == 0
                    and isinstance(whole.type, Array)
                    and _is_string_for(whole.type, value)
                ):
                    self.accept(",")
                    return self._put_string(whole.type, whole.offset, value, values)
                count = max(count, whole.position + 1)
                self._put(levels, value, values)
            if not self.accept(","):
                break
        return count

    def _next_object(self, level: _Level) -> tuple[Type, int]:
        type, offset = level.current()
        if not type.is_complete:
            raise Rejected(self.token, "a flexible array member cannot be initialized")
        return type, offset

    def _put(self, levels: list[_Level], value: Expression, values: _Values) -> None:
        """Give `value` to the next object that can take it, entering aggregates as needed."""
        while True:
            type, offset = self._next_object(levels[-1])
            if isinstance(type, Array) and _is_string_for(type, value):
                self._put_string(type, offset, value, values)
                break
            if not isinstance(type, (Array, Record)) or type is value.type:
                values.put(offset, coerce(self.context, value, type, INITIALIZING))
                break
            levels.append(_Level(type, offset))
            if levels[-1].is_full():
                raise Rejected(value.token, f"the empty '{type}' must be initialized with '{{}}'")
        levels[-1].step()

    def _range(self, levels: list[_Level], last: int, values: _Values) -> None:
        """GNU C's `[first ... last] = value`."""
        level = levels[-1]
        type, offset = level.current()
        element = Object("an element", type, 0, self.token)
        initializer = self.initializer(element)
        self._range_values += (last - level.position) * max(len(initializer), 1)
        if self._range_values > MAX_RANGE_VALUES:
            self.reporter.fatal(element.token, f"ranges set more than {MAX_RANGE_VALUES:,} values")
        for value in initializer.values():
            if not (isinstance(value, Constant) or statics.pointer_value(value)):
                raise Rejected(value.token, "the value of a range must be a compile-time constant")
        for start in range(last - level.position + 1):
            values.clear(offset + start * type.size, type.size)
            for inner, value in initializer.items():
                values.put(offset + start * type.size + inner, value)
        level.position = last + 1

    def _designators(self, levels: list[_Level]) -> int | None:
        """Move to the object that is named. Returns the end of a range, if it is one."""
        while True:
            token, level = self.advance(), levels[-1]
            last = None
            if token.text == "[" and isinstance(level.type, Array):
                level.position = self._designated_index(level.type)
                if self.accept("..."):
                    last = max(self._designated_index(level.type), level.position)
                self.close("]", token)
            elif token.text == ".":
                self._designate_member(token, levels)
            else:
                raise Rejected(token, f"a '{token.text}' designator does not suit '{level.type}'")
            if last is not None or self.token.text not in (".", "["):
                self.expect("=", "after a designator")
                return last
            type, offset = self._next_object(levels[-1])
            if not isinstance(type, (Array, Record)):
                raise Rejected(self.token, f"a designator cannot name a part of '{type}'")
            levels.append(_Level(type, offset))

    def _designate_member(self, token: Token, levels: list[_Level]) -> None:
        level = levels[-1]
        if not isinstance(level.type, Record):
            raise Rejected(token, f"a '.' designator does not suit '{level.type}'")
        path = access.member_path(level.type, self.expect_name("the name of a member"))
        level.position = level.type.fields.index(path[0])
        for field in path[1:]:
            record, offset = levels[-1].current()
            assert isinstance(record, Record)
            levels.append(_Level(record, offset, record.fields.index(field)))

    def _designated_index(self, array: Array) -> int:
        token = self.token
        index = integer_constant(self.assignment(), "the index of a designator")
        if index < 0 or (array.is_complete and index >= array.count):
            raise Rejected(token, f"designator index {index} is outside '{array}'")
        return index

    def _put_string(self, array: Array, offset: int, string: Expression, values: _Values) -> int:
        assert isinstance(string, Variable) and string.object.data
        data, size = string.object.data.content, array.item.size
        content = [folding.decode(data, at, array.item) for at in range(0, len(data), size)]
        if array.is_complete:
            if len(content) - 1 > array.count:
                self.reporter.warning(string.token, f"the string is too long for '{array}'")
            content = content[: array.count]
        values.clear(offset, array.size)
        for index, character in enumerate(content):
            values.put(offset + index * size, Constant(array.item, string.token, character))
        return len(content)


def _is_string_for(array: Array, value: Expression) -> bool:
    if not (isinstance(value, Variable) and value.token.kind == "string"):
        return False
    is_text = array.item.is_integer and array.item is not BOOL
    return is_text and array.item.size == innermost(value.type).size
