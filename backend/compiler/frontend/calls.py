"""Type-checks calls of the program's functions, built-ins, `__builtin_` names and intrinsics."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from ..builtins import catalogue
from . import overloads
from .access import address_of, dereference
from .context import Context, Overloads, Rejected
from .conversions import PASSING, coerce, convert, integer_constant, narrowed, reinterpret, value_of
from .operators import assign
from .printing import printf
from .tokens import Token
from .tree import Call, Constant, Convert, Expression, Function, Intrinsic, Swizzle, VectorLiteral
from .types import (
    BOOL,
    CONST,
    DOUBLE,
    FLOAT,
    GENERIC,
    GLOBAL,
    HALF,
    INT,
    LOCAL,
    NAMED_TYPES,
    SPACES,
    UCHAR,
    UINT,
    ULONG,
    VOID,
    Pointer,
    Type,
    Vector,
    mentions_invalid,
    pointer_to,
    reaches,
)

TAKING_TYPES = (
    "__builtin_offsetof",
    "__builtin_astype",
    "__builtin_bit_cast",
    "__builtin_convertvector",
    "__builtin_types_compatible_p",
    "_Generic",
)
"""These have a type among their arguments, so the parser reads them."""

_GNU = "__builtin_"
_GNU_CONSTANTS = {
    "inf": (DOUBLE, math.inf),
    "inff": (FLOAT, math.inf),
    "huge_val": (DOUBLE, math.inf),
    "huge_valf": (FLOAT, math.inf),
    "nan": (DOUBLE, math.nan),
    "nanf": (FLOAT, math.nan),
}
_GNU_IN_LIBRARY = f"{overloads.PRIVATE_PREFIX}builtin_"
_GNU_BIT_COUNTS: dict[str, Callable[[int, int], int]] = {
    "clz": lambda word, width: width - word.bit_length(),
    "ctz": lambda word, width: (~word & (word - 1)).bit_length() if word else width,
    "popcount": lambda word, _: word.bit_count(),
}
"""Of a constant they are constant, so that a macro can take a logarithm."""
_GNU_HINTS = {
    "addressof": (1,),
    "assume": (1,),
    "choose_expr": (3,),
    "constant_p": (1,),
    "expect": (2,),
    "expect_with_probability": (3,),
    "prefetch": (1, 2, 3),
    "assume_aligned": (2, 3),
    "nontemporal_load": (1,),
    "nontemporal_store": (2,),
    "unpredictable": (1,),
    "LINE": (0,),
    "trap": (0,),
    "unreachable": (0,),
}
"""With the numbers of arguments that each takes."""
_INTRINSIC_FAMILIES = ("op", "work_item", "atomic", "image", "sampler", "load", "store", "group")
_NARROWINGS = {"to_global": GLOBAL, "to_local": LOCAL, "to_private": 0}
_RELAXED = f"{overloads.PRIVATE_PREFIX}relaxed_"
_FINITE = f"{overloads.PRIVATE_PREFIX}finite_"


def call_own(
    context: Context, token: Token, symbol: Overloads, arguments: list[Expression]
) -> Expression:
    if any(mentions_invalid(each.type) for each in symbol.functions):
        raise Rejected(token)
    function = symbol.functions[0]
    is_built_in = token.text in catalogue.names() or (
        context.is_modern and token.text in catalogue.later_names(True)
    )
    arguments = list(map(value_of, arguments))
    if function.is_overloadable or is_built_in:
        types = tuple([argument.type for argument in arguments])
        if function.type.parameters != types:
            built_in = overloads.built_in_forms(token.text, types) if is_built_in else {}
            function = overloads.choose(token, [*symbol.functions, *built_in.values()], arguments)
    elif len(arguments) != len(function.type.parameters):
        note = (function.token, f"'{function.name}' is declared here")
        raise overloads.wrong_count(token, [len(function.type.parameters)], len(arguments), note)
    for type in (function.type.result, *function.type.parameters):
        if not type.is_complete and type is not VOID:
            raise Rejected(token, f"calling '{token.text}' needs the incomplete type '{type}'")
    return _call(context, token, function, arguments)


def _call(context: Context, token: Token, function: Function, arguments: list[Expression]) -> Call:
    """The arguments are values."""
    for index, type in enumerate(function.type.parameters):
        if arguments[index].type is not type:
            arguments[index] = coerce(context, arguments[index], type, PASSING)
    return Call(function.type.result, token, function, arguments)


def is_predefined(name: str, *, modern: bool = False, in_library: bool = False) -> bool:
    """Whether `call_predefined` takes this name."""
    if name in catalogue.names():
        return in_library or not name.startswith(overloads.PRIVATE_PREFIX)
    if name == "printf" or name in TAKING_TYPES:
        return True
    if name.startswith("as_"):
        return NAMED_TYPES.get(name[3:], VOID).is_numeric and name != "as_bool"
    if name.startswith(_GNU):
        name = _plain_name(name.removeprefix(_GNU))
        is_special = name in _GNU_CONSTANTS or name in _GNU_HINTS or name == "shufflevector"
        is_special |= bool(_elementwise(name))
        return is_special or _GNU_IN_LIBRARY + name in catalogue.names() or bool(_gnu_math(name))
    if name.startswith("__"):
        return in_library or bool(_clang_atomic(name, modern))
    return name in catalogue.later_names(modern) or (modern and name in _NARROWINGS)


def call_predefined(context: Context, token: Token, arguments: list[Expression]) -> Expression:
    name = token.text
    if name in catalogue.names():
        return _call_built_in(context, token, name, arguments)
    if name == "printf":
        return printf(context, token, arguments)
    if name.startswith("as_"):
        _expect_count(token, arguments, 1)
        return reinterpret(token, arguments[0], NAMED_TYPES[name[3:]])
    if name.startswith(_GNU):
        return _call_gnu(context, token, _plain_name(name.removeprefix(_GNU)), arguments)
    if name in _NARROWINGS:
        _expect_count(token, arguments, 1)
        return _narrowing(token, value_of(arguments[0]))
    if not context.is_library and (plain := _clang_atomic(name, context.is_modern)):
        return _call_built_in(context, token, plain, arguments)
    if name.startswith("__") and not name.startswith(overloads.PRIVATE_PREFIX):
        return _intrinsic(token, list(map(value_of, arguments)))
    return _call_built_in(context, token, name, arguments)


def _clang_atomic(name: str, modern: bool) -> str:
    """The built-in behind one of clang's atomic functions, or "" for any other name."""
    if name.startswith(("__sync_", "__atomic_")):
        plain = _GNU_IN_LIBRARY + name[2:]
        return plain if plain in catalogue.names() else ""
    if modern and (match := re.fullmatch(r"__(?:c11|opencl)_(atomic_\w+)", name)):
        plain = match[1] if match[1] == "atomic_init" else f"{match[1]}_explicit"
        return plain if plain in catalogue.later_names(True) else ""
    return ""


def _narrowing(token: Token, pointer: Expression) -> Expression:
    type = pointer.type
    if not (isinstance(type, Pointer) and reaches(type, pointer_to(VOID, GENERIC))):
        raise Rejected(token, f"'{token.text}' needs a generic pointer, not '{type}'")
    qualifiers = type.qualifiers & ~SPACES | _NARROWINGS[token.text]
    return narrowed(token, pointer, pointer_to(type.target, qualifiers))


def _call_built_in(context: Context, token: Token, name: str, arguments: list[Expression]) -> Call:
    arguments = list(map(value_of, arguments))
    function, options = overloads.choose_built_in(token, name, arguments), context.options
    for prefix in (_FINITE,) * options.finite_math_only + (_RELAXED,) * options.unsafe_math:
        if prefix + name in catalogue.later_names(True):
            function = overloads.built_in_forms(prefix + name).get(
                function.type.parameters, function
            )
    return _call(context, token, function, arguments)


def convert_vector(token: Token, argument: Expression, type: Type) -> Expression:
    """`__builtin_astype`, `__builtin_bit_cast` or `__builtin_convertvector`."""
    value = value_of(argument)
    if type.is_numeric and type is not BOOL:
        if token.text != "__builtin_convertvector":
            return reinterpret(token, value, type)
        if value.type.lanes == type.lanes > 1:
            return Convert(type, token, value)
    raise Rejected(token, f"'{token.text}' cannot turn '{value.type}' into '{type}'")


def _expect_count(token: Token, arguments: list[Expression], *counts: int) -> None:
    if len(arguments) not in counts:
        raise overloads.wrong_count(token, counts, len(arguments))


def _plain_name(name: str) -> str:
    """`add_overflow` for `uaddl_overflow` and its kin, and `memcpy` for `memcpy_inline`."""
    typed = re.fullmatch(r"[su](add|sub|mul)l{0,2}_overflow", name)
    return f"{typed[1]}_overflow" if typed else name.removesuffix("_inline")


def _elementwise(name: str) -> str:
    """The built-in behind a name such as `elementwise_max`, or "" for any other name."""
    stem = name.removeprefix("elementwise_").replace("roundeven", "rint")
    return stem if name.startswith("elementwise_") and stem in catalogue.names() else ""


def _check_overflow_types(token: Token, arguments: list[Expression]) -> None:
    """Converting an operand to the result's type must not hide an overflow."""
    *operands, result = arguments
    if isinstance(result.type, Pointer) and result.type.target.is_integer:
        target = result.type.target.element
        for operand in operands:
            source = operand.type.element if operand.type.is_integer else target
            ends = (
                [operand.value]
                if isinstance(operand, Constant)
                else [source.minimum, source.maximum]
            )
            if not all(target.minimum <= end <= target.maximum for end in ends):
                message = f"'{token.text}' needs operands that fit in its result, a '{target}'"
                raise Rejected(operand.token, message)


def _gnu_math(name: str) -> tuple[str, Type] | None:
    """The built-in and the type behind a C library name such as `sqrtf`."""
    for stem, type in (
        (name, DOUBLE),
        (name.removesuffix("f"), FLOAT),
        (name.removesuffix("f16"), HALF),
    ):
        forms = overloads.built_in_forms(stem, [type]) if stem in catalogue.names() else {}
        if any(parameters[:1] == (type,) for parameters in forms):
            return stem, type
    return None


def _call_gnu(context: Context, token: Token, name: str, arguments: list[Expression]) -> Expression:
    if name in _GNU_CONSTANTS:
        return Constant(_GNU_CONSTANTS[name][0], token, _GNU_CONSTANTS[name][1])
    if _GNU_IN_LIBRARY + name in catalogue.names():
        call = _call_built_in(context, token, _GNU_IN_LIBRARY + name, arguments)
        count, word = _GNU_BIT_COUNTS.get(name.rstrip("l")), call.arguments[0]
        if count and isinstance(word, Constant):
            return Constant(INT, token, count(word.value, word.type.size * 8))
        return call
    if _elementwise(name):
        is_real = any(each.type.is_numeric and each.type.element.is_float for each in arguments)
        stem = _elementwise(name)
        stem = f"f{stem}" if is_real and stem in ("abs", "min", "max") else stem
        call = _call_built_in(context, token, stem, arguments)
        return reinterpret(token, call, call.arguments[0].type)  # `abs` gives an unsigned type
    if name.endswith("_overflow") and len(arguments) == 3:
        _check_overflow_types(token, arguments := list(map(value_of, arguments)))
    if name == "shufflevector":
        return _shuffle_vector(token, list(map(value_of, arguments)))
    if name in _GNU_HINTS:
        _expect_count(token, arguments, *_GNU_HINTS[name])
        if name.startswith(("expect", "assume_aligned", "unpredictable")):
            return value_of(arguments[0])
        if name == "addressof":
            return address_of(token, arguments[0])
        if name == "LINE":
            return Constant(INT, token, token.line)
        if name.startswith("nontemporal"):
            place = dereference(token, arguments[-1])
            equals = Token("punct", "=", token.source, token.offset, "", token.expansion)
            return assign(context, equals, place, arguments[0]) if arguments[1:] else place
        if name == "trap":
            return Intrinsic(VOID, token, "op", name, [])
        if name == "choose_expr":
            return arguments[1 if integer_constant(arguments[0], "the condition") else 2]
        if name == "prefetch":
            return Convert(VOID, token, value_of(arguments[0]))
        if name == "constant_p":
            return Constant(INT, token, int(isinstance(value_of(arguments[0]), Constant)))
        return Convert(VOID, token, Constant(INT, token, 0))
    stem, type = _gnu_math(name) or (name, DOUBLE)
    values = list(map(value_of, arguments))
    if not stem.startswith("is"):  # those take either precision
        for index, value in enumerate(values):
            if value.type.is_float or (index == 0 and value.type.is_integer):
                values[index] = convert(value, type)
    return _call_built_in(context, token, stem, values)


def _shuffle_vector(token: Token, arguments: list[Expression]) -> Expression:
    """Constant indices choose among the lanes of two vectors. -1 asks for any."""
    if len(arguments) < 3 or arguments[0].type is not arguments[1].type:
        raise Rejected(token, f"'{token.text}' takes two vectors of one type, and then indices")
    source, count = arguments[0].type, len(arguments) - 2
    if source.lanes == 1 or count not in source.element.widths:
        raise Rejected(token, f"'{token.text}' cannot make {count} lanes from a '{source}'")
    lanes = []
    for argument in arguments[2:]:
        index = integer_constant(argument, f"an index of '{token.text}'")
        if not -1 <= index < 2 * source.lanes:
            raise Rejected(argument.token, f"index {index} is outside two vectors of '{source}'")
        lanes.append(max(index, 0))
    both = VectorLiteral(Vector(source.element, 2 * source.lanes), token, arguments[:2])
    return Swizzle(source.element.widths[count], token, CONST, both, tuple(lanes))


def _intrinsic(token: Token, arguments: list[Expression]) -> Expression:
    """Those that builtins/catalogue.py lists. Library code is trusted to call them rightly."""
    name = token.text[2:]
    if name in ("barrier", "fence", "order", "output", "release", "sub_group_barrier"):
        return Intrinsic(VOID, token, "op", name, arguments)
    family = next((family for family in _INTRINSIC_FAMILIES if name.startswith(family)), None)
    if family is None or not arguments:
        raise Rejected(token, f"unknown intrinsic or helper '{token.text}'")
    detail = name[len(family) + 1 :]
    first, last = arguments[0].type, arguments[-1].type
    type: Type
    if family == "op":
        type = INT if first is BOOL else first
        arguments = [convert(argument, type) for argument in arguments]
    elif family == "group":
        type = UINT if detail == "ballot" else first
    elif family == "work_item":
        type, arguments = ULONG, [convert(arguments[0], UINT)]
    elif family == "atomic" and isinstance(first, Pointer):
        arguments[1:] = [convert(argument, first.target) for argument in arguments[1:]]
        type = VOID if detail == "store" else first.target
    elif family == "load" and isinstance(last, Pointer):
        type = last.target.element.widths[integer_constant(arguments.pop(0), "the width")]
    elif family == "store" or detail == "fault":
        type = VOID
    else:
        type = pointer_to(UCHAR, GLOBAL) if detail == "data" else INT
    return Intrinsic(type, token, family, detail, arguments)
