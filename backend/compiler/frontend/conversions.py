"""Turns expressions into values of the types that their uses need, or says why it cannot."""

from __future__ import annotations

from . import folding, statics
from .context import Context, Rejected
from .tokens import Token
from .tree import (
    AddressOf,
    CompoundLiteral,
    Constant,
    Convert,
    Expression,
    Intrinsic,
    Negate,
    Object,
    Place,
    Reinterpret,
    Variable,
    root_of,
)
from .types import (
    BOOL,
    CONSTANT,
    EVENT,
    GENERIC,
    GLOBAL,
    INT,
    INVALID,
    SAMPLER,
    SPACE_NAMES,
    SPACES,
    ULONG,
    VOID,
    Array,
    Image,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    pointer_to,
    reaches,
    same,
)

INITIALIZING = "initializing '{target}' with an expression of type '{source}'"
ASSIGNING = "assigning to '{target}' from '{source}'"
PASSING = "passing '{source}' to a parameter of type '{target}'"
RETURNING = "returning '{source}' from a function with result type '{target}'"
_NULL_TYPES = pointer_to(VOID, 0), pointer_to(VOID, GENERIC)


def value_of(expression: Expression) -> Expression:
    """An operand as a value: an array is a pointer to its start, and a known constant itself."""
    if not isinstance(expression, Place):
        return expression
    type = expression.type
    if not type.is_numeric:
        if isinstance(type, Array):
            pointer = pointer_to(type.item, expression.qualifiers)
            return address(expression, pointer, expression.token)
        if not type.is_complete:
            raise Rejected(expression.token, f"cannot read a value of incomplete type '{type}'")
    if isinstance(expression, Variable) and expression.object.value is not None:
        return Constant(type, expression.token, expression.object.value)
    if expression.qualifiers & CONSTANT and type.is_numeric:
        if contents := statics.contents_of(expression):
            data, offset = contents
            if not data.pointers:
                return Constant(type, expression.token, folding.decode(data.content, offset, type))
    elif isinstance(expression, CompoundLiteral) and type.is_numeric:
        return convert_to_value(expression.initializer[0], type, expression.token)
    return expression


def address(place: Expression, type: Pointer, token: Token) -> Expression:
    root = root_of(place)
    if isinstance(root, (Variable, CompoundLiteral)):
        root.object.is_addressed = True
    return AddressOf(type, token, place)


def is_null(expression: Expression) -> bool:
    if not isinstance(expression, Constant) or expression.value != 0:
        return False
    return expression.type.is_integer or expression.type in _NULL_TYPES


def convert(value: Expression, type: Type) -> Expression:
    """Apply a conversion that is known to be allowed."""
    if value.type is type:
        return value
    if isinstance(type, Vector):
        if value.type is not type.element:
            value = convert(value, type.element)
        if isinstance(value, Constant):
            return Constant(type, value.token, (value.value,) * type.lanes)
    elif type is VOID:
        pass
    elif isinstance(value, Constant):
        scalar = type if isinstance(type, Scalar) else ULONG if type.size == 8 else INT
        return Constant(type, value.token, folding.convert(value.value, scalar))
    elif type.is_integer and isinstance(value.type, Pointer):
        known = statics.pointer_value(value)
        if known and known[0] is None:  # the classic offsetof macro
            return Constant(type, value.token, folding.convert(known[1], type.element))
    return Convert(type, value.token, value)


def convert_to_value(value: Expression, type: Type, token: Token) -> Expression:
    """Like `convert`, but the result is no lvalue and fuses with no other operation."""
    if value.type is type and not isinstance(value, Constant):
        return Convert(type, token, value)
    return convert(value, type)


def condition(expression: Expression) -> Expression:
    value = value_of(expression)
    if not value.type.is_scalar:
        hint = "; reduce it with any() or all()" if isinstance(value.type, Vector) else ""
        raise Rejected(value.token, f"a condition must be a scalar, not '{value.type}'{hint}")
    return value


def integer_constant(expression: Expression, what: str) -> int:
    value = value_of(expression)
    if not value.type.is_integer:
        raise Rejected(value.token, f"{what} must be an integer, not '{value.type}'")
    if not isinstance(value, Constant):
        raise Rejected(value.token, f"{what} is not a compile-time constant")
    return int(value.value)


def coerce(context: Context, expression: Expression, type: Type, action: str) -> Expression:
    """Convert as assignment does. `action` is one of this module's message templates."""
    value = value_of(expression)
    source = value.type
    if source is type:
        return value
    if source is BOOL and isinstance(type, Vector):
        return _truth_in_lanes(value, type)
    if source.is_arithmetic and type.is_numeric:
        converted = convert(value, type)
        if isinstance(value, Constant) and isinstance(converted, Constant):
            _warn_if_changed(context, value, converted)
        return converted
    if type is INVALID:
        raise Rejected(value.token)
    if (type is BOOL and source.is_scalar) or _converts_to_handle(context, value, type):
        return convert(value, type)
    description = action.format(source=source, target=type)
    if isinstance(type, Pointer):
        if is_null(value):
            return convert(value, type)
        if isinstance(source, Pointer):
            _check_pointers(context, value.token, source, type, description)
            return convert(value, type)
    raise Rejected(value.token, f"incompatible types {description}{_hint(source, type)}")


def _converts_to_handle(context: Context, value: Expression, type: Type) -> bool:
    if context.is_library and EVENT in (type, value.type):
        return type.is_integer or value.type.is_integer
    if type is SAMPLER:
        return value.type.is_integer
    if isinstance(type, Image):
        return serves_as(value.type, type)
    return is_null(value) and (
        type is EVENT or (isinstance(type, Pointer) and type.target is EVENT)
    )


def serves_as(type: Type, wanted: Image) -> bool:
    """Whether it is a read_write image of the wanted kind."""
    return isinstance(type, Image) and (type.name, type.access) == (wanted.name, "read_write")


def _check_pointers(
    context: Context, token: Token, source: Pointer, target: Pointer, description: str
) -> None:
    if not reaches(source, target):
        hint = "; add a cast" if reaches(target, source) else ""
        if not (hint or target.qualifiers & SPACES & ~GENERIC):
            hint = f"; declare the pointer with '{SPACE_NAMES[source.qualifiers & SPACES]}'"
        raise Rejected(token, f"{description} {_space_change(source, target)}{hint}")
    pointees = (source.target, target.target)
    if INVALID in pointees:
        return
    if not (VOID in pointees or same(*pointees)):
        context.reporter.warning(token, f"incompatible pointer types {description}")
    elif source.qualifiers & ~target.qualifiers & ~SPACES and not target.qualifiers & CONSTANT:
        context.reporter.warning(token, f"{description} discards qualifiers")


def _space_change(source: Pointer, target: Pointer) -> str:
    old, new = (SPACE_NAMES[type.qualifiers & SPACES] for type in (source, target))
    return f"changes the pointer's address space from {old} to {new}"


def _hint(source: Type, target: Type) -> str:
    if isinstance(source, Vector) and isinstance(target, Vector) and source.lanes == target.lanes:
        return f"; convert it with convert_{target}()"
    if isinstance(source, Pointer) and same(source.target, target):
        return "; dereference it with *"
    if isinstance(target, Pointer) and same(target.target, source):
        return "; take its address with &"
    return ""


def _warn_if_changed(context: Context, old: Constant, new: Constant) -> None:
    type = new.type.element
    value = folding.lanes_of(new.value)[0]
    if not type.is_integer or type is BOOL or value == old.value:
        return
    # A change of sign alone, as in `uint mask = -1`, is an idiom.
    bits = type.size * 8
    if old.type.is_integer and -(1 << bits) <= old.value < 1 << bits:
        return
    if old.type.is_float and old.token.kind != "number":
        return
    shown = f"{old.value:g}" if old.type.is_float else old.value
    context.warn_if_reached(
        old.token,
        f"implicit conversion from '{old.type}' to '{new.type}' changes {shown} to {value}",
    )


def cast(context: Context, token: Token, expression: Expression, type: Type) -> Expression:
    if type is VOID:
        return Convert(VOID, token, expression)
    value = value_of(expression)
    source = value.type
    if type is INVALID:
        raise Rejected(token)
    if source is BOOL and isinstance(type, Vector):
        return _truth_in_lanes(value, type)
    if isinstance(source, Pointer) and isinstance(type, Pointer):
        if not (reaches(source, type) or is_null(value)):
            if reaches(type, source):
                return narrowed(token, value, type)
            raise Rejected(token, f"casting '{source}' to '{type}' {_space_change(source, type)}")
    elif isinstance(type, Record) and _is_member_type(source, type):  # as in GNU C
        return CompoundLiteral(type, token, 0, Object("a cast", type, 0, token), {0: value})
    elif not (
        source is type
        or (source.is_arithmetic and type.is_numeric)
        or (source.is_integer and isinstance(type, Pointer))
        or (type.is_integer and isinstance(source, Pointer))
        or _converts_to_handle(context, value, type)
    ):
        hint = "" if isinstance(type, Record) else _hint(source, type)
        raise Rejected(token, f"cannot cast '{source}' to '{type}'{hint}")
    return convert_to_value(value, type, token)


def _is_member_type(type: Type, union: Record) -> bool:
    return union.kind == "union" and any(same(field.type, type) for field in union.fields)


def narrowed(token: Token, pointer: Expression, type: Pointer) -> Expression:
    """A generic pointer as one to a named address space, or null if it leads elsewhere."""
    if statics.pointer_value(pointer) and type.qualifiers & GLOBAL:
        return convert_to_value(pointer, type, token)  # it may stand in a static initialiser
    return Intrinsic(type, token, "narrow", SPACE_NAMES[type.qualifiers & SPACES], [pointer])


def _truth_in_lanes(truth: Expression, type: Vector) -> Expression:
    """True is -1 in a vector. As in clang, that holds for floats too, but not for an operand."""
    lane = convert(truth, INT)
    if isinstance(lane, Constant):
        return convert(Constant(INT, lane.token, -lane.value), type)
    return convert(Negate(lane.type, lane.token, lane), type)


def reinterpret(token: Token, expression: Expression, type: Type) -> Expression:
    value = value_of(expression)
    source = value.type
    if isinstance(source, Pointer):
        value = convert(value, ULONG)
    elif not source.is_numeric or source is BOOL:
        raise Rejected(token, f"cannot reinterpret '{source}' as '{type}'")
    if source.size != type.size:
        raise Rejected(
            token,
            f"cannot reinterpret '{source}' ({source.size} bytes) as '{type}' ({type.size} bytes)",
        )
    if isinstance(value, Constant):
        content = folding.encode(value.value, value.type).ljust(type.size, b"\0")
        result = folding.decode(content, 0, type)
        if content.startswith(folding.encode(result, type)):  # Python alters some NaNs
            return Constant(type, token, result)
    return Reinterpret(type, token, value)
