"""The types of OpenCL C and their layout on a 64-bit GPU.

A `Type` is unqualified. Qualifiers, the address space among them, are a bit mask kept by whatever
has the type: a variable, a member, an lvalue, or a pointer for what it points to. Scalars and
vectors are unique objects, so `is` compares them; `same` compares any two types.
"""

from __future__ import annotations

from ...quick_dataclasses import dataclass
from .. import ir

CONST, VOLATILE, RESTRICT = 1, 2, 4
GLOBAL, LOCAL, CONSTANT, PRIVATE = 8, 16, 32, 64
READ_ONLY, WRITE_ONLY = 128, 256
GENERIC = 512
ATOMIC = 1024
"""Makes an `atomic_int` of an `int`."""
SPACES = GLOBAL | LOCAL | CONSTANT | GENERIC
"""Masks out PRIVATE, which only records that the default was spelled out."""
SPACE_NAMES = {
    0: "private",
    GLOBAL: "global",
    LOCAL: "local",
    CONSTANT: "constant",
    GENERIC: "generic",
}
_QUALIFIER_NAMES = {
    CONST: "const",
    VOLATILE: "volatile",
    GLOBAL: "__global",
    LOCAL: "__local",
    CONSTANT: "__constant",
    GENERIC: "__generic",
    ATOMIC: "_Atomic",
}

VECTOR_WIDTHS = (2, 3, 4, 8, 16)
POINTER_SIZE = 8
_MAX_SPLIT_SCALARS = 40


class Type:
    """On its own, `void` or an opaque type such as `sampler_t`."""

    is_integer = False
    is_float = False
    is_arithmetic = False
    is_scalar = False
    """Arithmetic or a pointer."""
    is_numeric = False
    """Arithmetic or a vector."""
    is_complete = True
    lanes = 1
    depth = 0
    """How many arrays and structs lie around its innermost member."""
    member_count = 0
    """At all depths, with those of an array's elements counted once."""
    element: Scalar
    """Of a numeric type: the type of a lane."""

    def __init__(self, name: str, size: int, alignment: int, parts: tuple[str, ...] | None) -> None:
        self.name = name
        self.size = size
        self.alignment = alignment
        self.parts = parts
        """The IR types that a value is split into, or None if it always lies in memory."""
        self.pointers: dict[int, Pointer] = {}

    def __str__(self) -> str:
        return spell(self)


class Scalar(Type):
    is_arithmetic = is_scalar = is_numeric = True

    def __init__(self, name: str, size: int, part: str, rank: int, *, signed: bool) -> None:
        super().__init__(name, size, size, (part,))
        self.part = part
        self.rank = rank
        """The operand of higher rank wins the usual arithmetic conversions."""
        self.signed = signed
        self.is_float = name in ("half", "float", "double")
        self.is_integer = not self.is_float
        self.element = self
        bits = ir.BITS[part]
        self.minimum = -(1 << bits - 1) if signed else 0
        self.maximum = self.minimum + (1 << bits) - 1
        self.widths: dict[int, Type] = {1: self}
        """This type and its vectors, by number of lanes."""


class Vector(Type):
    is_numeric = True

    def __init__(self, element: Scalar, lanes: int) -> None:
        size = element.size * (4 if lanes == 3 else lanes)
        super().__init__(f"{element.name}{lanes}", size, size, (element.part,) * lanes)
        self.element = element
        self.lanes = lanes


class Pointer(Type):
    is_scalar = True

    def __init__(self, target: Type, qualifiers: int) -> None:
        super().__init__("", POINTER_SIZE, POINTER_SIZE, (ir.I32, ir.I64))
        self.target = target
        self.qualifiers = qualifiers


class Array(Type):
    def __init__(self, item: Type, count: int | None) -> None:
        super().__init__("", item.size * (count or 0), item.alignment, None)
        self.item = item
        self.count = count or 0
        self.depth, self.member_count = item.depth + 1, item.member_count
        self.is_complete = count is not None


class Image(Type):
    def __init__(self, name: str, access: str) -> None:
        super().__init__(name, POINTER_SIZE, POINTER_SIZE, (ir.I32,))
        self.access = access


@dataclass(eq=False, slots=True)
class Field:
    name: str
    """Empty for an anonymous struct or union."""
    type: Type
    qualifiers: int
    alignment: int
    """From an `aligned` attribute, else 0."""
    packed: bool
    offset: int = 0
    first_part: int = 0
    """Where its scalars start among those of a struct that is split."""


class Record(Type):
    """A struct or union, which is incomplete until `define`."""

    def __init__(self, kind: str, tag: str) -> None:
        super().__init__(f"{kind} {tag or '(unnamed)'}", 0, 1, None)
        self.kind = kind
        self.tag = tag
        self.is_complete = False
        self.fields: list[Field] = []
        self.members: dict[str, tuple[Field, ...]] = {}
        """By name, the way to each member through any anonymous structs and unions."""
        self.holds_pointer = False
        self.holds_const = False
        self.leaf_count = 0

    def define(self, fields: list[Field], alignment: int, *, packed: bool, cap: int) -> None:
        """`cap` is the greatest alignment of a member, from `#pragma pack`, or 0 for none."""
        parts: list[str] | None = [] if self.kind == "struct" else None
        size = 0
        for field in fields:
            natural = 1 if packed or field.packed else field.type.alignment
            field_alignment = max(natural, field.alignment)
            field_alignment = min(field_alignment, cap or field_alignment)
            alignment = max(alignment, field_alignment)
            field.offset = round_up(size, field_alignment) if self.kind == "struct" else 0
            size = max(size, field.offset + field.type.size)
            if field.name:
                self.members[field.name] = (field,)
            elif isinstance(field.type, Record):
                for name, path in field.type.members.items():
                    self.members[name] = (field, *path)
            if parts is not None and field.type.parts is not None:
                field.first_part = len(parts)
                parts += field.type.parts
            else:
                parts = None
            inner = innermost(field.type)
            self.holds_pointer |= isinstance(inner, Pointer)
            self.holds_const |= bool(field.qualifiers & CONST)
            if isinstance(inner, Record):
                self.holds_pointer |= inner.holds_pointer
                self.holds_const |= inner.holds_const
            self.depth = max(self.depth, field.type.depth + 1)
            self.member_count += field.type.member_count + 1
            self.leaf_count += leaf_count(field.type)
        self.fields = fields
        self.alignment = max(alignment, 1)
        self.size = round_up(size, self.alignment)
        if parts is not None and len(parts) <= _MAX_SPLIT_SCALARS:
            self.parts = tuple(parts)
        self.is_complete = True


class FunctionType(Type):
    is_complete = False

    def __init__(self, result: Type, parameters: tuple[Type, ...]) -> None:
        super().__init__("", 0, 1, None)
        self.result = result
        self.parameters = parameters


# As in GNU C, arithmetic on a pointer to void counts bytes.
VOID = Type("void", 1, 1, ())
VOID.is_complete = False
INVALID = Type("<invalid>", 4, 4, (ir.I32,))
"""Stands for a type whose error has been reported; no expression has it, so it causes no more."""
SAMPLER = Type("sampler_t", 4, 4, (ir.I32,))
EVENT = Type("event_t", 4, 4, (ir.I32,))

BOOL = Scalar("bool", 1, ir.I1, 0, signed=False)
CHAR = Scalar("char", 1, ir.I8, 1, signed=True)
UCHAR = Scalar("uchar", 1, ir.I8, 2, signed=False)
SHORT = Scalar("short", 2, ir.I16, 3, signed=True)
USHORT = Scalar("ushort", 2, ir.I16, 4, signed=False)
INT = Scalar("int", 4, ir.I32, 5, signed=True)
UINT = Scalar("uint", 4, ir.I32, 6, signed=False)
LONG = Scalar("long", 8, ir.I64, 7, signed=True)
ULONG = Scalar("ulong", 8, ir.I64, 8, signed=False)
HALF = Scalar("half", 2, ir.I16, 9, signed=True)
"""Kept as its bits. Each operation widens it to float and rounds the result."""
FLOAT = Scalar("float", 4, ir.F32, 10, signed=True)
DOUBLE = Scalar("double", 8, ir.F64, 11, signed=True)

SIGNED_BY_SIZE = {1: CHAR, 2: SHORT, 4: INT, 8: LONG}
UNSIGNED_BY_SIZE = {1: UCHAR, 2: USHORT, 4: UINT, 8: ULONG}
IMAGES = {
    (name, access): Image(name, access)
    for name in (
        "image1d_t",
        "image1d_array_t",
        "image1d_buffer_t",
        "image2d_t",
        "image2d_array_t",
        "image3d_t",
    )
    for access in ("read_only", "write_only", "read_write")
}


def _named_types() -> dict[str, Type]:
    named: dict[str, Type] = {type.name: type for type in (VOID, BOOL, SAMPLER, EVENT)}
    for scalar in (*SIGNED_BY_SIZE.values(), *UNSIGNED_BY_SIZE.values(), HALF, FLOAT, DOUBLE):
        scalar.widths.update({lanes: Vector(scalar, lanes) for lanes in VECTOR_WIDTHS})
        named.update({type.name: type for type in scalar.widths.values()})
    named.update({name: IMAGES[name, "read_only"] for name, _ in IMAGES})
    named.update(size_t=ULONG, uintptr_t=ULONG, ptrdiff_t=LONG, intptr_t=LONG)
    named.update(cl_mem_fence_flags=UINT, _Float16=HALF, __fp16=HALF)
    return named


NAMED_TYPES = _named_types()


def pointer_to(target: Type, qualifiers: int) -> Pointer:
    qualifiers &= CONST | VOLATILE | ATOMIC | SPACES
    pointer = target.pointers.get(qualifiers)
    if pointer is None:
        pointer = target.pointers[qualifiers] = Pointer(target, qualifiers)
    return pointer


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def innermost(type: Type) -> Type:
    """What an array of any rank holds; any other type itself."""
    while isinstance(type, Array):
        type = type.item
    return type


def leaf_count(type: Type) -> int:
    """How many scalars, vectors and pointers an object is made of."""
    count = 1
    while isinstance(type, Array):
        count *= type.count
        type = type.item
    return count * type.leaf_count if isinstance(type, Record) else count


def is_half(type: Type) -> bool:
    return type.is_numeric and type.element is HALF


def reaches(source: Pointer, target: Pointer) -> bool:
    """Whether the address space of `target` holds that of `source`."""
    old, new = source.qualifiers & SPACES, target.qualifiers & SPACES
    return old == new or (new == GENERIC and old != CONSTANT)


def promoted(type: Type) -> Type:
    return INT if isinstance(type, Scalar) and type.rank < INT.rank else type


def common_type(left: Scalar, right: Scalar) -> Scalar:
    """The usual arithmetic conversions."""
    higher = left if left.rank >= right.rank else right
    return higher if higher.rank >= INT.rank else INT


def mask_type(type: Type) -> Type:
    """What comparing two vectors of this type gives."""
    return SIGNED_BY_SIZE[type.element.size].widths[type.lanes]


def same(left: Type, right: Type) -> bool:
    """Whether two types are compatible in C's sense."""
    while left is not right:
        if isinstance(left, Pointer) and isinstance(right, Pointer):
            if left.qualifiers != right.qualifiers:
                return False
            left, right = left.target, right.target
        elif isinstance(left, Array) and isinstance(right, Array):
            if left.is_complete and right.is_complete and left.count != right.count:
                return False
            left, right = left.item, right.item
        elif isinstance(left, FunctionType) and isinstance(right, FunctionType):
            return same(left.result, right.result) and same_parameters(left, right)
        else:
            return False
    return True


def mentions_invalid(type: FunctionType) -> bool:
    return type.result is INVALID or INVALID in type.parameters


def same_parameters(left: FunctionType, right: FunctionType) -> bool:
    return len(left.parameters) == len(right.parameters) and all(
        map(same, left.parameters, right.parameters)
    )


def spell(type: Type, qualifiers: int = 0, *, plain: bool = False) -> str:
    """The type as C writes it, such as "const __global float (*)[4]"; if `plain`, unqualified."""
    declarator = ""
    while True:
        words = [name for bit, name in _QUALIFIER_NAMES.items() if qualifiers & bit and not plain]
        if isinstance(type, Pointer):
            declarator = "*" + " ".join([*words, declarator] if declarator else words)
            qualifiers = type.qualifiers
            type = type.target
        elif isinstance(type, Array):
            if declarator.startswith("*"):
                declarator = f"({declarator})"
            declarator += f"[{type.count}]" if type.is_complete else "[]"
            type = type.item
        elif isinstance(type, FunctionType):
            declarator += f"({', '.join(map(spell, type.parameters)) or 'void'})"
            type = type.result
        else:
            break
    if isinstance(type, Image):
        words.append(f"__{type.access}")
    space = " " if declarator and not declarator.startswith("[") else ""
    return " ".join([*words, type.name]) + space + declarator
