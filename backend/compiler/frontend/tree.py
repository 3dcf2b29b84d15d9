"""The checked syntax tree: every expression has a type, and every conversion is explicit.

Chains that real programs make long are flat or lean left, so that no walk need recurse along them:
`&&`, `||`, `?:` and `else if` hold lists, and a `Step` is reached by following `left` in a loop.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from ...quick_dataclasses import dataclass, field
from .tokens import Token
from .types import Field, FunctionType, Type

if TYPE_CHECKING:
    from ..builtins.catalogue import Overload


@dataclass(eq=False, slots=True)
class StaticData:
    """The bytes of an object whose initialiser is constant."""

    content: bytes
    """Of a variable in global memory, only as far as its initialiser goes. The rest is zero."""
    pointers: dict[int, Object]
    """By position, the object that the offset stored there is in."""


@dataclass(eq=False, slots=True)
class Object:
    """A variable, a parameter, a string or a compound literal."""

    name: str
    type: Type
    qualifiers: int
    token: Token
    alignment: int = 0
    is_addressed: bool = False
    is_assigned: bool = False
    value: Any = None
    """That of a `const` scalar or vector with a constant initialiser."""
    data: StaticData | None = None
    """That of a defined object in the constant or the global address space."""
    is_external: bool = False
    type_name: str = ""
    """A parameter's, as the source spells it."""
    looks_like_array: bool = False
    """Whether it is a pointer parameter that was declared as an array."""


@dataclass(eq=False, slots=True)
class Function:
    name: str
    type: FunctionType
    token: Token | None
    """None for a built-in."""
    is_kernel: bool = False
    is_static: bool = False
    is_inline: bool = False
    is_weak: bool = False
    is_cold: bool = False
    """Only a built-in can be."""
    is_overloadable: bool = False
    parameters: list[Object] = field(default_factory=list)
    body: Compound | None = None
    return_count: int = 0
    has_irregular_jumps: bool = False
    """Whether it has a `goto`, or a case label nested in another statement."""
    group_size: tuple[int, int, int] | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    """A kernel's attributes by name, spelled out for the host."""
    overload: Overload | None = None
    """For a built-in, where its definition comes from."""
    per_lane: Function | None = None
    """For an elementwise built-in on vectors, the scalar form to apply to each lane."""


@dataclass(eq=False, slots=True)
class Expression:
    type: Type
    token: Token


@dataclass(eq=False, slots=True)
class Constant(Expression):
    value: Any
    """An int in the type's range, a float, or for a vector a tuple. A pointer's is its address."""


@dataclass(eq=False, slots=True)
class Place(Expression):
    """Names an object or a part of one. Used as a value, it reads it."""

    qualifiers: int


@dataclass(eq=False, slots=True)
class Variable(Place):
    object: Object


@dataclass(eq=False, slots=True)
class CompoundLiteral(Place):
    object: Object
    initializer: Initializer


@dataclass(eq=False, slots=True)
class Dereference(Place):
    pointer: Expression


@dataclass(eq=False, slots=True)
class Part(Place):
    """An lvalue only if `base` is one."""

    base: Expression


@dataclass(eq=False, slots=True)
class Member(Part):
    field: Field


@dataclass(eq=False, slots=True)
class Swizzle(Part):
    lanes: tuple[int, ...]
    """`.hi` and `.odd` of a three-lane vector include its padding, lane 3."""


@dataclass(eq=False, slots=True)
class Element(Part):
    """Of an array or a vector."""

    index: Expression


@dataclass(eq=False, slots=True)
class AddressOf(Expression):
    place: Expression


@dataclass(eq=False, slots=True)
class Step(Expression):
    """An operation that evaluates `left` before anything else."""

    left: Expression


@dataclass(eq=False, slots=True)
class Convert(Step):
    """Also copies a scalar into every lane of a vector."""


@dataclass(eq=False, slots=True)
class Reinterpret(Step):
    """`as_TYPE`."""


@dataclass(eq=False, slots=True)
class Negate(Step):
    pass


@dataclass(eq=False, slots=True)
class Binary(Step):
    """Arithmetic on two operands of the result's type."""

    operator: str
    right: Expression
    is_loose: bool = False
    """Whether a build option lets it be rounded differently."""


@dataclass(eq=False, slots=True)
class MultiplyAdd(Step):
    """`left * middle ± right` if `product_first`, else `left ± middle * right`."""

    middle: Expression
    right: Expression
    product_first: bool
    subtracts: bool


@dataclass(eq=False, slots=True)
class Comparison(Step):
    """Of two operands of one type. True is 1 in a scalar and -1 in a vector."""

    operator: str
    right: Expression


@dataclass(eq=False, slots=True)
class PointerOffset(Step):
    index: Expression
    stride: int
    """In bytes; negative to subtract."""


@dataclass(eq=False, slots=True)
class Comma(Step):
    right: Expression


@dataclass(eq=False, slots=True)
class Logical(Expression):
    """A chain of scalar `&&` or of `||`."""

    operator: str
    operands: list[Expression]


@dataclass(eq=False, slots=True)
class Conditional(Expression):
    """A chain of scalar `?:`, as (condition, value) pairs."""

    arms: list[tuple[Expression, Expression]]
    otherwise: Expression


@dataclass(eq=False, slots=True)
class Select(Expression):
    """`?:` lane by lane, on the top bit of each lane of `mask`."""

    mask: Expression
    if_set: Expression
    if_clear: Expression


@dataclass(eq=False, slots=True)
class Evaluated(Expression):
    """Stands for a value that has been worked out already."""


@dataclass(eq=False, slots=True)
class Assign(Expression):
    target: Expression
    value: Expression
    current: Evaluated | None = None
    """In the `value` of a compound assignment, what the target holds."""
    operands: tuple[tuple[Evaluated, Expression], ...] = ()
    """What to evaluate before the target is read, and what stands for each in `value`."""
    yields_old: bool = False


@dataclass(eq=False, slots=True)
class VectorLiteral(Expression):
    parts: list[Expression]


@dataclass(eq=False, slots=True)
class Call(Expression):
    function: Function
    arguments: list[Expression]


@dataclass(eq=False, slots=True)
class Intrinsic(Expression):
    """An operation of the IR that library code names directly."""

    family: str
    detail: str
    arguments: list[Expression]


@dataclass(eq=False, slots=True)
class Print(Expression):
    format: bytes
    """If it is empty, the first argument points to the format."""
    arguments: list[Expression]


@dataclass(eq=False, slots=True)
class StatementExpression(Expression):
    """GNU C's `({ ...; result; })`."""

    body: Compound
    result: Expression | None


Initializer: TypeAlias = dict[int, Expression]
"""Values by byte offset, in the order to evaluate them. What they do not cover is zero."""


@dataclass(eq=False, slots=True)
class Declaration:
    object: Object
    initializer: Initializer | None


@dataclass(eq=False, slots=True)
class Compound:
    """Every body is one. A label is an item of its own, before what it marks."""

    items: list[Statement]


@dataclass(eq=False, slots=True)
class If:
    arms: list[tuple[Expression, Compound]]
    otherwise: Compound | None


@dataclass(eq=False, slots=True)
class Loop:
    token: Token
    body: Compound
    condition: Expression | None = None
    step: Expression | None = None
    tests_first: bool = True
    unroll: int | None = None
    has_continue: bool = False


@dataclass(eq=False, slots=True)
class Label:
    token: Token
    values: tuple[int, int] | None = None
    """The lowest and highest of a `case`."""


@dataclass(eq=False, slots=True)
class Switch:
    token: Token
    value: Expression
    body: Compound
    cases: list[Label] = field(default_factory=list)
    default: Label | None = None


@dataclass(eq=False, slots=True)
class Goto:
    label: Label


@dataclass(eq=False, slots=True)
class Break:
    pass


@dataclass(eq=False, slots=True)
class Continue:
    pass


@dataclass(eq=False, slots=True)
class Return:
    value: Expression | None


Statement: TypeAlias = (
    Expression
    | Declaration
    | Compound
    | If
    | Loop
    | Label
    | Switch
    | Goto
    | Break
    | Continue
    | Return
)


def root_of(expression: Expression) -> Expression:
    """What a member, element or swizzle is a part of, at any depth."""
    while isinstance(expression, Part):
        expression = expression.base
    return expression


def can_complete(statement: Statement) -> bool:
    """Whether control seems able to run off the end of the statement. Only warnings rely on it."""
    if isinstance(statement, Compound):
        for item in reversed(statement.items):
            if isinstance(item, Label):
                break
            if not can_complete(item):
                return False
        return True
    if isinstance(statement, If):
        for test, body in statement.arms:
            if isinstance(test, Constant):
                if test.value:
                    return can_complete(body)
            elif can_complete(body):
                return True
        return statement.otherwise is None or can_complete(statement.otherwise)
    if isinstance(statement, Loop):
        condition = statement.condition
        endless = condition is None or (isinstance(condition, Constant) and condition.value)
        if endless or not (statement.tests_first or statement.has_continue):
            return _breaks(statement.body) or (not endless and can_complete(statement.body))
        return True
    if isinstance(statement, Switch):
        # Without a default, the cases may still cover every value of an enum.
        return _breaks(statement.body) or can_complete(statement.body)
    if isinstance(statement, Expression):
        return statement.token.text != "__builtin_unreachable"
    return not isinstance(statement, (Goto, Break, Continue, Return))


def _breaks(statement: Statement | None) -> bool:
    if isinstance(statement, Compound):
        return any(map(_breaks, statement.items))
    if isinstance(statement, If):
        return _breaks(statement.otherwise) or any(_breaks(body) for _, body in statement.arms)
    return isinstance(statement, Break)
