"""Type-checks unary, binary, conditional and assignment operators, and folds those on constants."""

from __future__ import annotations

from ...quick_dataclasses import replace
from . import folding
from .context import Context, Rejected
from .conversions import (
    ASSIGNING,
    coerce,
    condition,
    convert,
    convert_to_value,
    is_null,
    value_of,
)
from .tokens import Token
from .tree import (
    Assign,
    Binary,
    Comma,
    Comparison,
    CompoundLiteral,
    Conditional,
    Constant,
    Convert,
    Evaluated,
    Expression,
    Logical,
    MultiplyAdd,
    Negate,
    Part,
    Place,
    PointerOffset,
    Select,
    Swizzle,
    Variable,
    root_of,
)
from .types import (
    ATOMIC,
    CONST,
    CONSTANT,
    FLOAT,
    HALF,
    INT,
    LONG,
    SAMPLER,
    SPACES,
    VOID,
    Array,
    Image,
    Pointer,
    Record,
    Type,
    Vector,
    common_type,
    mask_type,
    pointer_to,
    promoted,
    reaches,
    same,
    spell,
)

_INTEGER_OPERATORS = frozenset(("%", "&", "|", "^", "<<", ">>"))


def unary(token: Token, operand: Expression) -> Expression:
    """One of `+`, `-`, `~` and `!`."""
    symbol = token.text
    value = value_of(operand)
    if symbol == "!" and (value.type.is_scalar or value.type.is_numeric):
        return _compare(token, "==", value, _literal(token, 0, value.type))
    type = promoted(value.type)
    if not type.is_numeric or (symbol == "~" and type.element.is_float):
        raise Rejected(token, f"invalid operand of type '{value.type}' to unary '{symbol}'")
    if symbol == "+":
        return convert_to_value(value, type, token)
    value = convert(value, type)
    if symbol == "~":
        return _arithmetic(token, "^", value, _literal(token, -1, type))
    if isinstance(value, Constant):
        lanes = tuple(
            folding.convert(-lane, type.element) for lane in folding.lanes_of(value.value)
        )
        return Constant(type, value.token, folding.from_lanes(lanes))
    return Negate(type, token, value)


def _literal(token: Token, value: int, type: Type) -> Expression:
    return convert(Constant(INT, token, value), type)


def binary(
    context: Context, token: Token, symbol: str, left: Expression, right: Expression
) -> Expression:
    left, right = value_of(left), value_of(right)
    left_type, right_type = left.type, right.type
    if symbol in ("&&", "||"):
        return _logical(context, token, left, right)
    if not (left_type.is_numeric and right_type.is_numeric):
        return _pointer_operation(context, token, symbol, left, right)
    if symbol in _INTEGER_OPERATORS and (left_type.element.is_float or right_type.element.is_float):
        raise _invalid_operands(token, left, right, "; use fmod()" if symbol == "%" else "")
    if symbol in ("<<", ">>"):
        return _shift(token, symbol, left, right)
    if left_type.is_arithmetic and right_type.is_arithmetic:
        type: Type = common_type(left_type.element, right_type.element)
    elif left_type is right_type or left_type.element is right_type:
        type = left_type
    else:
        type = _vector_type(context, token, left, right)
    if left_type is not type:
        left = convert(left, type)
    if right_type is not type:
        right = convert(right, type)
    if symbol in folding.COMPARISONS:
        return _compare(token, symbol, left, right)
    if type.element.is_float:
        if context.contracts and symbol in "+-" and type.element is not HALF:
            if isinstance(left, Binary) and left.operator == "*":
                return MultiplyAdd(type, token, left.left, left.right, right, True, symbol == "-")
            if isinstance(right, Binary) and right.operator == "*":
                return MultiplyAdd(type, token, left, right.left, right.right, False, symbol == "-")
        if not (isinstance(left, Constant) and isinstance(right, Constant)):
            is_loose = symbol != "*" and _is_loose(context, symbol, type)
            return Binary(type, token, left, symbol, right, is_loose)
    elif symbol in "/%" and isinstance(right, Constant) and 0 in folding.lanes_of(right.value):
        context.warn_if_reached(token, "division by zero is undefined")
        return Binary(type, token, left, symbol, right)
    return _arithmetic(token, symbol, left, right)


def _is_loose(context: Context, symbol: str, type: Type) -> bool:
    if symbol == "/":
        return context.options.unsafe_math and type.element is FLOAT
    may_fuse = context.options.mad_enable and context.contracts and type.element is not HALF
    return may_fuse and symbol in "+-"


def _invalid_operands(
    token: Token, left: Expression, right: Expression, hint: str = ""
) -> Rejected:
    return Rejected(
        token, f"invalid operands to '{token.text}' ('{left.type}' and '{right.type}'){hint}"
    )


def _vector_type(context: Context, token: Token, left: Expression, right: Expression) -> Type:
    """The type of an operation on numeric operands of which at least one is a vector."""
    if left.type is right.type:
        return left.type
    vector, other = (left, right) if isinstance(left.type, Vector) else (right, left)
    element = vector.type.element
    if isinstance(other.type, Vector):
        if other.type.lanes != vector.type.lanes:
            raise _invalid_operands(token, left, right, ": the vectors differ in length")
        wider = max(element, other.type.element, key=lambda type: type.rank)
        hint = f"; convert one, as with convert_{wider}{vector.type.lanes}()"
        raise _invalid_operands(token, left, right, hint)
    if other.type.is_float and element.is_integer:
        hint = f"; convert the vector with convert_{other.type}{vector.type.lanes}()"
        raise _invalid_operands(token, left, right, hint)
    # The specification forbids narrowing the scalar, but `float4 * 0.5` is common in shipping code.
    narrows = other.type.is_float == element.is_float and other.type.size > element.size
    if narrows and not isinstance(other, Constant):
        context.reporter.warning(
            token,
            f"scalar operand of type '{other.type}' is narrowed to the lanes of '{vector.type}'",
        )
    return vector.type


def _arithmetic(token: Token, symbol: str, left: Expression, right: Expression) -> Expression:
    type = left.type
    if isinstance(left, Constant) and isinstance(right, Constant):
        pairs = zip(folding.lanes_of(left.value), folding.lanes_of(right.value), strict=True)
        lanes = tuple(folding.binary(symbol, a, b, type.element) for a, b in pairs)
        return Constant(type, token, folding.from_lanes(lanes))
    return Binary(type, token, left, symbol, right)


def _compare(token: Token, symbol: str, left: Expression, right: Expression) -> Expression:
    type, true = (mask_type(left.type), -1) if isinstance(left.type, Vector) else (INT, 1)
    if isinstance(left, Constant) and isinstance(right, Constant):
        pairs = zip(folding.lanes_of(left.value), folding.lanes_of(right.value), strict=True)
        lanes = tuple(true * folding.COMPARISONS[symbol](a, b) for a, b in pairs)
        return Constant(type, token, folding.from_lanes(lanes))
    return Comparison(type, token, left, symbol, right)


def _shift(token: Token, symbol: str, left: Expression, right: Expression) -> Expression:
    type = promoted(left.type)
    if isinstance(right.type, Vector):
        if right.type.lanes != type.lanes:
            raise _invalid_operands(token, left, right)
        count = right if right.type is type else Convert(type, token, right)
    else:
        count = convert(right, type)
    return _arithmetic(token, symbol, convert(left, type), count)


def _logical(context: Context, token: Token, left: Expression, right: Expression) -> Expression:
    symbol = token.text
    if not (left.type.is_scalar and right.type.is_scalar):
        if not (left.type.is_numeric and right.type.is_numeric):
            raise _invalid_operands(token, left, right)
        type = _vector_type(context, token, left, right)
        zero = _literal(token, 0, type)
        left, right = (_compare(token, "!=", convert(side, type), zero) for side in (left, right))
        return _arithmetic(token, symbol[0], left, right)
    if isinstance(left, Constant):
        if bool(left.value) == (symbol == "||"):
            return Constant(INT, token, int(symbol == "||"))
        if isinstance(right, Constant):
            return Constant(INT, token, int(bool(right.value)))
    if isinstance(left, Logical) and left.operator == symbol:
        left.operands.append(right)
        return left
    return Logical(INT, token, symbol, [left, right])


def _pointer_operation(
    context: Context, token: Token, symbol: str, left: Expression, right: Expression
) -> Expression:
    left_type, right_type = left.type, right.type
    if symbol in folding.COMPARISONS and left_type.is_scalar and right_type.is_scalar:
        if left_type.is_float or right_type.is_float:
            raise _invalid_operands(token, left, right)
        type = _common_pointer(context, token, left, right)
        return _compare(token, symbol, convert(left, type), convert(right, type))
    if isinstance(left_type, Pointer):
        if symbol in ("+", "-") and right_type.is_integer:
            return offset_pointer(token, left, left_type, right, -1 if symbol == "-" else 1)
        if symbol == "-" and isinstance(right_type, Pointer):
            same_space = reaches(left_type, right_type) or reaches(right_type, left_type)
            if same_space and same(left_type.target, right_type.target):
                distance = _arithmetic(token, "-", convert(left, LONG), convert(right, LONG))
                stride = Constant(LONG, token, _stride(token, left_type) or 1)
                return _arithmetic(token, "/", distance, stride)
    elif symbol == "+" and left_type.is_integer and isinstance(right_type, Pointer):
        return offset_pointer(token, right, right_type, left, 1)
    raise _invalid_operands(token, left, right)


def offset_pointer(
    token: Token, pointer: Expression, type: Pointer, index: Expression, sign: int
) -> Expression:
    return PointerOffset(type, token, pointer, index, sign * _stride(token, type))


def _stride(token: Token, type: Pointer) -> int:
    if not type.target.is_complete and type.target is not VOID:
        raise Rejected(token, f"arithmetic on a pointer to the incomplete type '{type.target}'")
    return type.target.size


def _common_pointer(context: Context, token: Token, left: Expression, right: Expression) -> Type:
    """For two operands of which one is a pointer, and the other a pointer or an integer."""
    first, second = left.type, right.type
    if is_null(right) and isinstance(first, Pointer):
        return first
    if is_null(left) and isinstance(second, Pointer):
        return second
    types = f"('{first}' and '{second}')"
    if not (isinstance(first, Pointer) and isinstance(second, Pointer)):
        context.reporter.warning(token, f"'{token.text}' mixes a pointer and an integer {types}")
        return first if isinstance(first, Pointer) else second
    if not (reaches(first, second) or reaches(second, first)):
        raise Rejected(token, f"'{token.text}' mixes pointers to different address spaces {types}")
    target = first.target
    if not same(target, second.target):
        if VOID not in (target, second.target):
            context.reporter.warning(token, f"'{token.text}' mixes distinct pointer types {types}")
        target = VOID
    space = (second if reaches(first, second) else first).qualifiers & SPACES
    return pointer_to(target, (first.qualifiers | second.qualifiers) & ~SPACES | space)


def conditional(
    context: Context, arms: list[tuple[Token, Expression, Expression]], otherwise: Expression
) -> Expression:
    """A chain `a ? b : c ? d : otherwise`, given each `?` with its condition and value."""
    result = value_of(otherwise)
    pending: list[tuple[Expression, Expression]] = []  # arms of result's type, last first

    def chain() -> Expression:
        if not pending:
            return convert_to_value(result, result.type, result.token)
        whole = Conditional(result.type, pending[-1][0].token, pending[::-1], result)
        pending.clear()
        return whole

    for token, test, value in reversed(arms):
        test, value = value_of(test), value_of(value)
        if isinstance(test.type, Vector):
            result = _select(context, token, test, value, chain())
            continue
        test = condition(test)
        type = _arm_type(context, token, value, result)
        if type is not result.type:
            result = convert(chain(), type)
        value = convert(value, type)
        if not isinstance(test, Constant):
            pending.append((test, value))
            context.chooses_image |= isinstance(type, Image)
        elif test.value:
            pending.clear()
            result = value
    return chain()


def _arm_type(context: Context, token: Token, left: Expression, right: Expression) -> Type:
    first, second = left.type, right.type
    if first.is_arithmetic and second.is_arithmetic:
        return common_type(first.element, second.element)
    if first is second:
        return first
    if first.is_numeric and second.is_numeric:
        return _vector_type(context, token, left, right)
    if VOID in (first, second):
        return VOID
    if first.is_scalar and second.is_scalar and not (first.is_float or second.is_float):
        return _common_pointer(context, token, left, right)
    raise Rejected(token, f"the results of '?:' have incompatible types ('{first}' and '{second}')")


def _select(
    context: Context, token: Token, mask: Expression, left: Expression, right: Expression
) -> Expression:
    if mask.type.element.is_float:
        raise Rejected(token, f"a vector condition must have integer lanes, not '{mask.type}'")
    if not (left.type.is_numeric and right.type.is_numeric):
        raise _invalid_operands(token, left, right)
    if left.type.is_arithmetic and right.type.is_arithmetic:
        element = max(left.type.element, right.type.element, key=lambda type: type.rank)
        type = element.widths.get(mask.type.lanes, mask.type)
    else:
        type = _vector_type(context, token, left, right)
    if type.lanes != mask.type.lanes:
        raise Rejected(
            token, f"vector condition '{mask.type}' and result '{type}' differ in length"
        )
    return Select(type, token, mask, convert(left, type), convert(right, type))


def comma(context: Context, token: Token, left: Expression, right: Expression) -> Expression:
    right = value_of(right)
    if isinstance(left, (Constant, Variable)) and not (token.expansion or left.token.expansion):
        context.reporter.warning(left.token, "the left operand of ',' has no effect")
    dropped = left.left if isinstance(left, Convert) else left
    if isinstance(dropped, Constant) and isinstance(right, Constant):
        return Constant(right.type, token, right.value)
    return Comma(right.type, token, left, right)


def assign(context: Context, token: Token, target: Expression, value: Expression) -> Expression:
    """`=` or a compound assignment."""
    _check_assignable(token, target)
    if token.text == "=":
        return Assign(target.type, token, target, coerce(context, value, target.type, ASSIGNING))
    current = Evaluated(target.type, target.token)
    operands: list[tuple[Evaluated, Expression]] = []

    def set_aside(operand: Expression) -> Expression:
        if isinstance(operand, Constant):
            return operand
        operands.append((Evaluated(operand.type, operand.token), operand))
        return operands[-1][0]

    value = value_of(value)
    if isinstance(value, Binary):  # it stays in view, to be fused with the addition
        value = replace(value, left=set_aside(value.left), right=set_aside(value.right))
    else:
        value = set_aside(value)
    result = binary(context, token, token.text[:-1], current, value)
    result = coerce(context, result, target.type, ASSIGNING)
    return Assign(target.type, token, target, result, current, tuple(operands))


def increment(context: Context, token: Token, target: Expression, *, postfix: bool) -> Expression:
    """`++` or `--`."""
    type = target.type
    _check_assignable(token, target)
    if not (type.is_scalar or type.is_numeric):
        raise Rejected(token, f"invalid operand of type '{type}' to '{token.text}'")
    current = Evaluated(type, target.token)
    result = binary(context, token, token.text[0], current, Constant(INT, token, 1))
    return Assign(type, token, target, convert(result, type), current, yields_old=postfix)


def _check_assignable(token: Token, target: Expression) -> None:
    root = root_of(target)
    type = target.type
    if not (isinstance(target, Place) and isinstance(root, Place)):
        raise Rejected(token, "expression is not assignable")
    if target.qualifiers & ATOMIC:
        hint = "use atomic_init(), atomic_store() or atomic_fetch_add() and its kin"
        raise Rejected(token, f"'{token.text}' cannot change an atomic object; {hint}")
    if target.qualifiers & (CONST | CONSTANT):
        shown = spell(type, target.qualifiers)
        if isinstance(target, Variable):
            name = target.object.name
            note = (target.object.token, f"'{name}' is declared here")
            raise Rejected(token, f"cannot assign to '{name}', which has type '{shown}'", note)
        raise Rejected(token, f"cannot assign to a read-only location of type '{shown}'")
    if not type.is_numeric:
        if isinstance(type, (Array, Image)) or type is SAMPLER or not type.is_complete:
            raise Rejected(token, f"a value of type '{type}' is not assignable")
        if isinstance(type, Record) and type.holds_const:
            raise Rejected(token, f"cannot assign to '{type}', which has a const member")
    while isinstance(target, Part):
        if isinstance(target, Swizzle) and len(set(target.lanes)) < len(target.lanes):
            raise Rejected(token, "cannot assign to a swizzle that repeats a component")
        target = target.base
    if isinstance(root, (Variable, CompoundLiteral)):
        root.object.is_assigned = True
