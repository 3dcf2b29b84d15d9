"""The compiler's IR: scalar operations of one work-item inside structured control flow.

Vectors and structs are split into scalars. A pointer is two scalars, a region (I32) and a byte
offset (I64); the null pointer is constant 0 for both. An image is its region alone; a sampler and
an event are an I32.

An `Op` is both a statement and the value it yields. It may be used later in the list that holds it,
at any depth, and nowhere else: a value leaves an `If`, `Block` or `Loop` through a `Var`. Constants
and a function's parameters are in no list and may be used anywhere. Every `Var` is set before any
construct that sets it conditionally begins, as a C declaration with an initialiser would be.

`opcodes` is the table of operations, `printer` shows a function, and `verifier` checks these rules.
"""

from .attributes import (
    Access,
    Argument,
    Attribute,
    Call,
    ImageField,
    Note,
    Print,
    Query,
    Region,
    Site,
    Var,
    with_pointers,
)
from .nodes import (
    Block,
    CompileError,
    Function,
    Gangs,
    If,
    Jump,
    Kernel,
    Loop,
    Op,
    Program,
    Statement,
    all_bodies,
    bodies,
    constant,
    constructs,
    leaves,
    operations,
    walk,
)
from .opcodes import Opcode
from .scalars import BITS, F32, F64, FLOATS, I1, I8, I16, I32, I64, STRUCT_FORMATS, VOID

__all__ = [
    "BITS",
    "F32",
    "F64",
    "FLOATS",
    "I1",
    "I8",
    "I16",
    "I32",
    "I64",
    "STRUCT_FORMATS",
    "VOID",
    "Access",
    "Argument",
    "Attribute",
    "Block",
    "Call",
    "CompileError",
    "Function",
    "Gangs",
    "If",
    "ImageField",
    "Jump",
    "Kernel",
    "Loop",
    "Note",
    "Op",
    "Opcode",
    "Print",
    "Program",
    "Query",
    "Region",
    "Site",
    "Statement",
    "Var",
    "all_bodies",
    "bodies",
    "constant",
    "constructs",
    "leaves",
    "operations",
    "walk",
    "with_pointers",
]
