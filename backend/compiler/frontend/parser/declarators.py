"""Parses what makes up a type: specifiers and declarators."""

from __future__ import annotations

from abc import abstractmethod

from ....quick_dataclasses import dataclass, field
from ....spelling import near_name
from .. import types, unsupported
from ..context import Rejected, Tag, Typedef, redefinition, tag_key
from ..conversions import integer_constant, value_of
from ..tokens import Token
from ..tree import Constant, Expression, Object, Place
from ..types import (
    CONST,
    CONSTANT,
    GENERIC,
    GLOBAL,
    IMAGES,
    INVALID,
    LOCAL,
    PRIVATE,
    READ_ONLY,
    RESTRICT,
    SPACES,
    VOID,
    VOLATILE,
    WRITE_ONLY,
    Array,
    FunctionType,
    Image,
    Pointer,
    Record,
    Scalar,
    Type,
    pointer_to,
)
from .attributes import (
    ATTRIBUTE_KEYWORDS,
    SPACE_ATTRIBUTES,
    AttributeParser,
    Attributes,
    alignment_of,
)
from .cursor import MAX_NESTING

MAX_TYPE_SIZE = 1 << 40
MAX_MEMBERS = 1 << 16
"""In one struct or union, counting those of the ones inside it."""

_OPENCL_QUALIFIERS = {
    "global": GLOBAL,
    "local": LOCAL,
    "constant": CONSTANT,
    "private": PRIVATE,
    "read_only": READ_ONLY,
    "write_only": WRITE_ONLY,
    "read_write": READ_ONLY | WRITE_ONLY,
}
_C_QUALIFIERS = {"const": CONST, "volatile": VOLATILE, "restrict": RESTRICT}
_QUALIFIERS = {
    **dict.fromkeys(("_Nonnull", "_Nullable", "_Null_unspecified"), 0),
    "__generic": GENERIC,  # `generic` is a macro, since it is a plain name before OpenCL C 2.0
    **{prefix + name: bit for name, bit in _OPENCL_QUALIFIERS.items() for prefix in ("", "__")},
    **{
        spelling: bit
        for name, bit in _C_QUALIFIERS.items()
        for spelling in (name, f"__{name}", f"__{name}__")
    },
}
_MARKS = {
    **{word: word for word in ("typedef", "extern", "static", "auto", "register", "_Noreturn")},
    **dict.fromkeys(("inline", "__inline", "__inline__", "__forceinline"), "inline"),
    **dict.fromkeys(("kernel", "__kernel"), "kernel"),
}
_BASIC_WORDS = {
    **{word: word for word in ("void", "_Bool", "char", "short", "int", "long", "float", "double")},
    **dict.fromkeys(("signed", "__signed", "__signed__"), "signed"),
    "unsigned": "unsigned",
}
_TYPEOF = ("typeof", "__typeof", "__typeof__", "__typeof_unqual", "__typeof_unqual__")
TAG_KINDS = ("struct", "union", "enum")
SPECIFIER_WORDS = frozenset(
    (
        "__auto_type",
        *_QUALIFIERS,
        *_MARKS,
        *_BASIC_WORDS,
        *_TYPEOF,
        *unsupported.TYPE_WORDS,
        *TAG_KINDS,
        *ATTRIBUTE_KEYWORDS,
    )
)
KEYWORDS = (
    SPECIFIER_WORDS
    | frozenset(
        ("break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return")
    )
    | frozenset(("sizeof", "switch", "while"))
)


def _basic_types() -> dict[tuple[str, ...], Type]:
    """By their words in alphabetical order. `long long` is the same as `long`."""
    spellings: dict[str, Type] = {
        "void": VOID,
        "_Bool": types.BOOL,
        "float": types.FLOAT,
        "double": types.DOUBLE,
        "long double": types.DOUBLE,
    }
    sizes = {"char": 1, "short": 2, "short int": 2, "int": 4, "": 4}
    sizes |= dict.fromkeys(("long", "long int", "long long", "long long int"), 8)
    for words, size in sizes.items():
        spellings[words] = spellings[f"signed {words}"] = types.SIGNED_BY_SIZE[size]
        spellings[f"unsigned {words}"] = types.UNSIGNED_BY_SIZE[size]
    return {tuple(sorted(words.split())): type for words, type in spellings.items() if words}


_BASIC_TYPES = _basic_types()


_AFTER_DECLARATOR = frozenset(",)=;")


@dataclass(slots=True)
class Specifiers:
    token: Token
    type: Type = INVALID
    type_name: str = ""
    qualifiers: int = 0
    alignment: int = 0
    """That of a typedef with the `aligned` attribute."""
    marks: dict[str, Token] = field(default_factory=dict)
    """Storage classes and function specifiers, by their plain spelling."""
    attributes: Attributes = field(default_factory=dict)


@dataclass(slots=True)
class Declarator:
    name: Token | None
    type: Type
    qualifiers: int
    alignment: int
    attributes: Attributes
    parameters: list[Object]


@dataclass(slots=True)
class _Derivation:
    """A `*`, `[count]` or `(parameters)`; the token says which."""

    token: Token
    qualifiers: int = 0
    count: int | None = None
    parameters: list[Object] | None = None


class DeclaratorParser(AttributeParser):
    @abstractmethod
    def expression(self) -> Expression: ...

    @abstractmethod
    def tagged_type(self, found: Specifiers) -> Type: ...

    def starts_type(self, token: Token) -> bool:
        text = token.text
        return text in SPECIFIER_WORDS or type(self.context.names.get(text)) is Typedef

    def type_name(self) -> tuple[Type, int]:
        """type-name: specifiers abstract-declarator. Gives the type and its qualifiers."""
        declarator = self.abstract_declarator()
        return declarator.type, declarator.qualifiers

    def abstract_declarator(self) -> Declarator:
        declarator = self.declarator(self.specifiers(), None)
        if declarator.name:
            raise Rejected(declarator.name, f"unexpected name '{declarator.name.text}' in a type")
        return declarator

    def specifiers(self) -> Specifiers:
        first, second = self.token, self.tokens[self.index + 1]
        named = self.context.names.get(first.text)
        is_one_word = second.text not in SPECIFIER_WORDS  # as most are
        if is_one_word and type(named) is Typedef and named.type.is_numeric:
            self.advance()
            return Specifiers(first, named.type, first.text, named.qualifiers, named.alignment)
        found = Specifiers(first)
        words: list[str] = []
        base: Type | None = None
        while (token := self.token).kind == "name":
            text = token.text
            if text in _QUALIFIERS:
                found.qualifiers = self._qualify(found.qualifiers, _QUALIFIERS[text], token)
            elif text in _BASIC_WORDS:
                words.append(_BASIC_WORDS[text])
            elif text in _MARKS:
                found.marks[_MARKS[text]] = token
            elif text in ATTRIBUTE_KEYWORDS:
                self.attributes(found.attributes)
                found.qualifiers = self._with_space(found.qualifiers, found.attributes)
                continue
            elif text in unsupported.TYPE_WORDS:
                raise Rejected(token, str(unsupported.explain(text)))
            elif base or words:
                break
            elif text in TAG_KINDS:
                base = self.tagged_type(found)
                continue
            elif text == "__auto_type":  # the declaration replaces it by its initialiser's type
                base, found.marks[text] = types.INT, token
            elif text in _TYPEOF:
                base = self._typeof(found)
                continue
            elif isinstance(typedef := self.context.names.get(text), Typedef):
                base, found.type_name, found.alignment = typedef.type, text, typedef.alignment
                found.qualifiers = self._qualify(found.qualifiers, typedef.qualifiers, token)
            elif text in KEYWORDS:
                break
            elif self.peek().text in ("(", "=", ";", ",", ")", "[") and token is not found.token:
                if "auto" in found.marks:
                    raise Rejected(token, f"'{text}' needs a type; only in C++ does 'auto' find it")
                self.reporter.warning(token, f"'{text}' has no type, so it is an 'int'")
                base = types.INT
                break
            elif self.peek().text in ("(", "=", ";"):
                break
            else:
                base = self._unknown_type(token)
            self.advance()
        if words:
            if base and base is not INVALID:
                raise self._two_types(found, base, words[0])
            base = _BASIC_TYPES.get(tuple(sorted(words)))
            if base is None:
                raise Rejected(found.token, f"'{' '.join(words)}' is not a valid type")
        elif base is None:
            raise self.expected("a type")
        found.type = self._with_access(base, found) if isinstance(base, Image) else base
        found.type_name = found.type_name or base.name
        return found

    def _two_types(self, found: Specifiers, base: Type, word: str) -> Rejected:
        hint = "; is a ';' missing after its '}'?" if isinstance(base, Record) else ""
        return Rejected(found.token, f"cannot combine '{base}' with '{word}'{hint}")

    def _qualify(self, qualifiers: int, added: int, token: Token) -> int:
        if added & GENERIC and not self.context.is_modern:
            raise Rejected(token, str(unsupported.explain("__generic")))
        qualifiers |= added
        if (qualifiers & (SPACES | PRIVATE)).bit_count() > 1:
            raise Rejected(token, "a type cannot be in more than one address space")
        return qualifiers

    def _with_space(self, qualifiers: int, attributes: Attributes) -> int:
        """Moves an attribute such as `opencl_global` among the qualifiers."""
        for name in SPACE_ATTRIBUTES:
            if attribute := attributes.pop(name, None):
                space = _QUALIFIERS[name.replace("opencl_", "__")]
                qualifiers = self._qualify(qualifiers, space, attribute.token)
        return qualifiers

    def _with_access(self, image: Image, found: Specifiers) -> Type:
        access = found.qualifiers & (READ_ONLY | WRITE_ONLY)
        if access == READ_ONLY | WRITE_ONLY and not self.context.is_modern:
            message = f"read_write images are from OpenCL C 2.0; {unsupported.NEEDS_2_0}"
            self.reporter.error(found.token, message)
            return INVALID
        found.qualifiers &= CONST
        if not access & WRITE_ONLY:
            return image
        return IMAGES[image.name, "read_write" if access & READ_ONLY else "write_only"]

    def _pointee(self, qualifiers: int) -> int:
        """From OpenCL C 2.0 on, a pointer that names no address space is generic."""
        is_generic = self.options.version >= 200 and not qualifiers & (SPACES | PRIVATE)
        return qualifiers | GENERIC * is_generic

    def _unknown_type(self, token: Token) -> Type:
        """Reports it, and gives the type that was probably meant."""
        name, names = token.text, self.context.names
        meant: Type = INVALID
        message = unsupported.explain(name)
        if isinstance(tag := names.get(tag_key(name)), Tag):
            message, meant = f"type '{name}' must be written '{tag.kind} {name}'", tag.type
        elif message is None:
            message = f"unknown type name '{name}'"
            typedefs = [key for key, symbol in names.items() if isinstance(symbol, Typedef)]
            if near := near_name(name, [*self.reporter.macro_names, *SPECIFIER_WORDS, *typedefs]):
                message += f"; did you mean '{near}'?"
        self.context.report(Rejected(token, message))
        # A misspelt qualifier is followed by the real type.
        while isinstance(names.get(self.peek().text), Typedef):
            self.advance()
        return meant

    def _typeof(self, found: Specifiers) -> Type:
        keeps = "unqual" not in self.advance().text
        opener = self.expect("(", "after 'typeof'")
        self.nest()
        if self.starts_type(self.token):
            type, qualifiers = self.type_name()
        else:
            operand = self.expression()
            type = operand.type
            qualifiers = operand.qualifiers & ~SPACES if isinstance(operand, Place) else 0
        self.depth -= 1
        self.close(")", opener)
        found.qualifiers = self._qualify(found.qualifiers, qualifiers * keeps, opener)
        return type

    def declared_name(self, what: str) -> Token:
        if self.token.text in KEYWORDS:
            raise Rejected(self.token, f"'{self.token.text}' is a keyword and cannot name {what}")
        return self.expect_name(f"the name of {what}")

    def declarator(self, specifiers: Specifiers, what: str | None) -> Declarator:
        """`what` says what must be named, or is None where the name is optional."""
        attributes, token = dict(specifiers.attributes), self.token
        is_bare_name = (
            self.tokens[self.index + 1].text in _AFTER_DECLARATOR and token.kind == "name"
        )
        if is_bare_name and not attributes and token.text not in KEYWORDS:  # as most are
            facts = specifiers.type, specifiers.qualifiers, specifiers.alignment
            return Declarator(self.advance(), *facts, attributes, [])
        name, derivations = self._derivations(what, attributes)
        type, qualifiers = specifiers.type, specifiers.qualifiers
        alignment = specifiers.alignment
        if attributes:
            type = _apply_vector_attributes(type, attributes)
        parameters: list[Object] = []
        for derivation in derivations:
            token = derivation.token
            if isinstance(type, FunctionType):
                problem = "function pointers" if token.text == "*" else "functions as values"
                raise Rejected(token, f"OpenCL C has no {problem}")
            if token.text == "*":
                type, qualifiers, alignment = _pointer(token, type, self._pointee(qualifiers)), 0, 0
            elif derivation.parameters is None:
                type = _array(token, type, derivation.count)
            else:
                parameters = derivation.parameters
                _check_result(token, type)
                type = FunctionType(type, tuple([parameter.type for parameter in parameters]))
                qualifiers = 0
            qualifiers |= derivation.qualifiers
        alignment = max(alignment, alignment_of(attributes))
        return Declarator(name, type, qualifiers, alignment, attributes, parameters)

    def _derivations(
        self, what: str | None, attributes: Attributes
    ) -> tuple[Token | None, list[_Derivation]]:
        """The name, and the steps from the specifiers' type to its type."""
        pointers: list[_Derivation] = []
        self.attributes(attributes)
        while self.token.text == "*":
            pointers.append(_Derivation(self.advance(), self._qualifiers(attributes)))
        name, inner = None, list[_Derivation]()
        token = self.token
        if token.text == "(" and self.peek().text != ")" and not self.starts_type(self.peek()):
            self.advance()
            self.nest()
            name, inner = self._derivations(what, attributes)
            self.depth -= 1
            self.close(")", token)
        elif token.text == "^":
            raise Rejected(token, unsupported.NO_BLOCKS)
        elif token.text == "&":
            raise Rejected(token, "OpenCL C has no references; use a pointer")
        elif what or token.kind == "name":
            self._check_keyword_as_name(what)
            name = self.declared_name(what or "a parameter")
        suffixes: list[_Derivation] = []
        while self.token.text in ("[", "("):
            self.nest()
            suffixes.append(self._array_suffix() if self.token.text == "[" else self._parameters())
        self.depth -= len(suffixes)
        if name and self.token.text in ("asm", "__asm", "__asm__"):  # a name for a linker
            self.move_to(self.index + 2)
            self.skip_until(self.index, ")")
            self.expect(")", "after the name in 'asm'")
        self.attributes(attributes)
        return name, [*pointers, *reversed(suffixes), *inner]

    def _check_keyword_as_name(self, what: str | None) -> None:
        """In `int local = 0;` the specifiers have swallowed what was meant as the name."""
        last = self.tokens[self.index - 1]
        is_opencl_word = last.text in _OPENCL_QUALIFIERS or last.text == "kernel"
        if is_opencl_word and self.token.text in ("=", ";", ",", "["):
            raise Rejected(last, f"'{last.text}' is a keyword and cannot name {what}")

    def _qualifiers(self, attributes: Attributes) -> int:
        qualifiers = 0
        self.attributes(attributes)
        while self.token.text in _QUALIFIERS:
            qualifiers = self._qualify(qualifiers, _QUALIFIERS[self.token.text], self.token)
            self.advance()
            self.attributes(attributes)
        return self._with_space(qualifiers, attributes) if attributes else qualifiers

    def _array_suffix(self) -> _Derivation:
        opener = self.advance()
        self.accept("static")
        qualifiers = self._qualifiers({}) & RESTRICT
        self.accept("static")
        count = None
        if self.token.text != "]":
            size = value_of(self.assignment())
            if size.type.is_integer and not isinstance(size, Constant):
                self.reporter.error(
                    size.token,
                    "OpenCL C has no variable-length arrays; the size must be a constant, "
                    "such as a macro set with -D",
                )
            else:
                count = integer_constant(size, "the size of an array")
                if count < 0:
                    raise Rejected(size.token, f"the size of an array cannot be negative ({count})")
            count = 1 << 10 if count is None else count  # a stand-in that sets off no more errors
        self.close("]", opener)
        return _Derivation(opener, qualifiers, count)

    def _parameters(self) -> _Derivation:
        opener = self.advance()
        parameters: list[Object] = []
        named = self.context.names.get(self.token.text)
        if isinstance(named, Typedef) and named.type is VOID and self.peek().text == ")":
            self.advance()
        elif self._starts_old_style():
            return _Derivation(opener, parameters=self._old_style_parameters())
        elif self.token.text != ")":
            while not parameters or self.accept(","):
                if self.token.text == "...":
                    raise Rejected(self.token, "OpenCL C has no variadic functions")
                parameters.append(self._parameter(self.specifiers()))
        self.close(")", opener)
        return _Derivation(opener, parameters=parameters)

    def _starts_old_style(self) -> bool:
        """Whether bare names follow, and after them declarations or a function's body."""
        tokens, index = self.tokens, self.index
        while tokens[index].kind == "name" and not self.starts_type(tokens[index]):
            if tokens[index + 1].text != ",":
                after = tokens[index + 2]
                is_definition = after.text == "{" or self.starts_type(after)
                return tokens[index + 1].text == ")" and is_definition
            index += 2
        return False

    def _old_style_parameters(self) -> list[Object]:
        """As in `int add(a, b) int a, b; { ... }`. One that is not declared is an `int`."""
        names = [self.advance()]
        while self.advance().text == ",":
            names.append(self.advance())
        declared: dict[str, Object] = {}
        while self.token.text != "{":
            specifiers, is_first = self.specifiers(), True
            while is_first or self.accept(","):
                parameter, is_first = self._parameter(specifiers), False
                if all(name.text != parameter.name for name in names):
                    raise Rejected(parameter.token, f"no parameter is named '{parameter.name}'")
                if declared.setdefault(parameter.name, parameter) is not parameter:
                    raise redefinition(parameter.token, declared[parameter.name].token)
            self.expect_semicolon("a parameter's declaration")
        for name in names:
            if name.text not in declared:
                self.reporter.warning(name, f"'{name.text}' has no type, so it is an 'int'")
                declared[name.text] = Object(name.text, types.INT, 0, name, type_name="int")
        return [declared[name.text] for name in names]

    def _parameter(self, specifiers: Specifiers) -> Object:
        declarator = self.declarator(specifiers, None)
        token = declarator.name or specifiers.token
        type, qualifiers = declarator.type, declarator.qualifiers
        problem = None
        if isinstance(type, Array):
            type, qualifiers = (
                pointer_to(type.item, self._pointee(qualifiers)),
                qualifiers & RESTRICT,
            )
        elif isinstance(type, FunctionType):
            problem = "OpenCL C has no function pointers"
        elif type is VOID:
            problem = "a parameter cannot have type 'void'"
        elif qualifiers & SPACES and type is not INVALID:
            space = types.SPACE_NAMES[qualifiers & SPACES]
            problem = (
                f"a parameter cannot be in the {space} address space; only what it points to can"
            )
        elif specifiers.marks and specifiers.marks.keys() - {"register"}:
            problem = f"a parameter cannot be '{next(iter(specifiers.marks))}'"
        if problem:
            self.reporter.error(token, problem)
            type = INVALID
        type_name = specifiers.type_name
        if type is not specifiers.type:
            is_plain_pointer = isinstance(type, Pointer) and type.target is specifiers.type
            type_name = f"{type_name}*" if is_plain_pointer else types.spell(type, plain=True)
        name = token.text if declarator.name else ""
        object = Object(name, type, qualifiers & ~SPACES, token, type_name=type_name)
        object.looks_like_array = isinstance(declarator.type, Array)
        return object


def _apply_vector_attributes(type: Type, attributes: Attributes) -> Type:
    for name, unit in (("ext_vector_type", 1), ("vector_size", type.size)):
        if type is not INVALID and (attribute := attributes.get(name)):
            lanes = attribute.numbers[0] // max(unit, 1)
            if not isinstance(type, Scalar) or lanes not in type.widths:
                raise Rejected(attribute.token, f"there is no vector of {lanes} '{type}'")
            return type.widths[lanes]
    return type


def _pointer(token: Token, target: Type, qualifiers: int) -> Type:
    if isinstance(target, Image) or target is types.SAMPLER:
        raise Rejected(token, f"OpenCL C has no pointers to '{target.name}'")
    return INVALID if target is INVALID else pointer_to(target, qualifiers)


def _array(token: Token, item: Type, count: int | None) -> Type:
    if not item.is_complete:
        raise Rejected(token, f"an array cannot hold the incomplete type '{item}'")
    if isinstance(item, Image) or item is types.SAMPLER:
        raise Rejected(token, f"OpenCL C has no arrays of '{item.name}'")
    return INVALID if item is INVALID else check_limits(token, Array(item, count))


def check_limits(token: Token, type: Type) -> Type:
    if type.size > MAX_TYPE_SIZE:
        raise Rejected(token, f"'{type}' is too large: {type.size:,} bytes")
    if type.depth > MAX_NESTING:
        raise Rejected(token, f"arrays and structs nest more than {MAX_NESTING} levels deep")
    if type.member_count > MAX_MEMBERS:
        raise Rejected(token, f"'{type}' has more than {MAX_MEMBERS:,} members at all depths")
    return type


def _check_result(token: Token, type: Type) -> None:
    if isinstance(type, (Array, Image)):
        raise Rejected(token, f"a function cannot return '{type}'")
