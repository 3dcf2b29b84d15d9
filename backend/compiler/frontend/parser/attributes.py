"""Parses `__attribute__((...))` and `_Alignas(...)`."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple, TypeAlias

from ....spelling import did_you_mean
from ..context import Rejected
from ..conversions import integer_constant
from ..tokens import Token
from ..tree import Expression
from ..types import Type
from .cursor import Cursor

ATTRIBUTE_KEYWORDS = ("__attribute__", "__attribute", "_Alignas")
_LARGEST_ALIGNMENT = 128
"""That of `long16`, which `aligned` without a number asks for."""
_MAX_ALIGNMENT = 1 << 16
_INTEGER_COUNTS = {
    "aligned": (0, 1),
    "ext_vector_type": (1,),
    "intel_reqd_sub_group_size": (1,),
    "opencl_unroll_hint": (0, 1),
    "reqd_work_group_size": (3,),
    "vector_size": (1,),
    "work_group_size_hint": (3,),
}
_WITHOUT_EFFECT = """
    align_value always_inline annotate artificial assume_aligned cold const convergent deprecated
    endian fallthrough flatten gnu_inline hot internal_linkage leaf may_alias maybe_unused minsize
    nodebug noduplicate noescape noinline nonnull noreturn nosvm nothrow optnone pure
    returns_nonnull unused used visibility warn_unused_result
"""
SPACE_ATTRIBUTES = tuple(
    f"opencl_{space}" for space in ("global", "local", "constant", "private", "generic")
)
_WITH_EFFECT = "overloadable", "packed", "vec_type_hint", "weak", *SPACE_ATTRIBUTES
KNOWN_ATTRIBUTES = frozenset((*_INTEGER_COUNTS, *_WITHOUT_EFFECT.split(), *_WITH_EFFECT))


class Attribute(NamedTuple):
    token: Token
    numbers: tuple[int, ...] = ()
    type: Type | None = None


Attributes: TypeAlias = dict[str, Attribute]


def alignment_of(attributes: Attributes) -> int:
    """0 if none is asked for."""
    return attributes["aligned"].numbers[0] if "aligned" in attributes else 0


class AttributeParser(Cursor):
    @abstractmethod
    def assignment(self) -> Expression: ...

    @abstractmethod
    def type_name(self) -> tuple[Type, int]: ...

    @abstractmethod
    def starts_type(self, token: Token) -> bool: ...

    def attributes(self, found: Attributes) -> None:
        """Add any attributes at this point to `found`."""
        while self.token.text in ATTRIBUTE_KEYWORDS:
            if self.token.text == "_Alignas":
                self._attribute(found)
                continue
            self.advance()
            self.expect("(", "after '__attribute__'")
            opener = self.expect("(", "after '__attribute__('")
            while self.token.text != ")":
                if self.token.text != ",":
                    self._attribute(found)
                if not self.accept(","):
                    break
            self.close(")", opener)
            self.close(")", opener)

    def skip_standard_attributes(self) -> None:
        """Those in double brackets, such as `[[fallthrough]]`, none of which has an effect."""
        while self.token.text == "[" and self.peek().text == "[":
            opener = self.advance()
            self.skip_until(self.index, "]")
            self.close("]", opener)

    def _attribute(self, found: Attributes) -> None:
        token = self.expect_name("the name of an attribute")
        name = token.text.removeprefix("__").removesuffix("__").replace("_Alignas", "aligned")
        if name not in KNOWN_ATTRIBUTES:
            hint = did_you_mean(name, KNOWN_ATTRIBUTES)
            self.reporter.warning(token, f"unknown attribute '{name}' is ignored{hint}")
        numbers: list[int] = []
        type = None
        opener = self.token
        if self.accept("("):
            if name == "vec_type_hint":
                type, _ = self.type_name()
            elif name == "aligned" and self.starts_type(self.token):
                numbers.append(self.type_name()[0].alignment)
            elif name in _INTEGER_COUNTS:
                while not numbers or self.accept(","):
                    numbers.append(integer_constant(self.assignment(), f"an argument of '{name}'"))
            else:
                self.skip_until(self.index, ")")
            self.close(")", opener)
        if name in _INTEGER_COUNTS and len(numbers) not in _INTEGER_COUNTS[name]:
            count = _INTEGER_COUNTS[name][-1]
            raise Rejected(token, f"'{name}' takes {count} argument{'s' * (count > 1)}")
        if any(number <= 0 for number in numbers):
            raise Rejected(token, f"the arguments of '{name}' must be positive")
        if name == "aligned":
            alignment = numbers[0] if numbers else _LARGEST_ALIGNMENT
            if alignment & (alignment - 1) or alignment > _MAX_ALIGNMENT:
                message = f"alignment {alignment} is not a power of two up to {_MAX_ALIGNMENT}"
                raise Rejected(token, message)
            numbers = [max(alignment, alignment_of(found))]
        found[name] = Attribute(token, tuple(numbers), type)
