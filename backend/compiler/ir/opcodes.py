"""The table of the IR's operations: operands, result, attribute and side effects of each.

A signature lists the operands' types, and after `->` the result's. Besides plain types it has
variables, each of which stands for one type throughout an operation: N and M are integers, B is an
integer or i1, F and G are floating-point types, and T and U are any type. `...` is any number of
further operands.

No operation traps or is undefined.
"""

from __future__ import annotations

from types import NoneType

from ...quick_dataclasses import dataclass
from .attributes import Access, Argument, Call, ImageField, Note, Print, Query, Region, Site, Var

BY_NAME: dict[str, Opcode] = {}


@dataclass(frozen=True, eq=False, slots=True)
class Opcode:
    """One row of the table."""

    name: str
    signature: str
    attribute: type | tuple[type, ...] = NoneType

    pure: bool = True
    """Its result follows from its operands and attribute alone."""
    leaf: bool = False
    """It has the same value throughout a work-item's run."""
    effect: bool = False
    """It changes something outside the work-item's values, so it is kept even if unused."""
    accesses: bool = False
    """Its first two operands are a pointer that it reads or writes through."""
    synchronises: bool = False
    """The work-group's other items run before anything that comes after it."""
    collective: bool = False
    """It takes values from the gang's other items."""
    calls: bool = False

    commutative: bool = False
    signed: bool = False
    """It reads its integer operands as signed."""
    compares: bool = False
    """It compares two integers."""
    divides: bool = False
    """It divides two integers."""
    costly: bool = False
    """It takes long enough that a branch around it is worth its cost."""

    def __post_init__(self) -> None:
        BY_NAME[self.name] = self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()


def _effect(
    name: str, signature: str, attribute: type | tuple[type, ...], **traits: bool
) -> Opcode:
    return Opcode(name, signature, attribute, pure=False, effect=True, **traits)


_PLACE = (Site, NoneType)

# Values that come from outside. An integer constant is kept unsigned.
CONST = Opcode("const", "-> T", (int, float), leaf=True)
PARAMETER = Opcode("parameter", "-> T", leaf=True)
ARGUMENT = Opcode("argument", "-> T", Argument, leaf=True)
REGION = Opcode("region", "-> i32", Region, leaf=True)  # gives the region's number
WORK_ITEM = Opcode("work_item", "-> i64", Query, leaf=True)
IMAGE_FIELD = Opcode("image_field", "-> i32", ImageField, leaf=True)
# The same two with the dimension or the image as an operand. Inlining turns them into leaves.
ASK_WORK_ITEM = Opcode("ask_work_item", "i32 -> i64", str)
ASK_IMAGE = Opcode("ask_image", "i32 -> i32", str)

# Integer arithmetic wraps around. x / 0 and INT_MIN / -1 give some value. The count of a shift is
# taken modulo the width.
ADD = Opcode("add", "N N -> N", commutative=True)
SUB = Opcode("sub", "N N -> N")
MUL = Opcode("mul", "N N -> N", commutative=True)
SDIV = Opcode("sdiv", "N N -> N", signed=True, divides=True, costly=True)
UDIV = Opcode("udiv", "N N -> N", divides=True, costly=True)
SREM = Opcode("srem", "N N -> N", signed=True, divides=True, costly=True)
UREM = Opcode("urem", "N N -> N", divides=True, costly=True)
AND = Opcode("and", "B B -> B", commutative=True)
OR = Opcode("or", "B B -> B", commutative=True)
XOR = Opcode("xor", "B B -> B", commutative=True)
SHL = Opcode("shl", "N N -> N")
LSHR = Opcode("lshr", "N N -> N")
ASHR = Opcode("ashr", "N N -> N", signed=True)
ROTL = Opcode("rotl", "N N -> N")
SMIN = Opcode("smin", "N N -> N", commutative=True, signed=True)
SMAX = Opcode("smax", "N N -> N", commutative=True, signed=True)
UMIN = Opcode("umin", "N N -> N", commutative=True)
UMAX = Opcode("umax", "N N -> N", commutative=True)
ABS = Opcode("abs", "N -> N", signed=True)
CTLZ = Opcode("ctlz", "N -> N")
CTPOP = Opcode("ctpop", "N -> N")
SMULHI = Opcode("smulhi", "N N -> N", signed=True)
UMULHI = Opcode("umulhi", "N N -> N")
SADD_SAT = Opcode("sadd_sat", "N N -> N", signed=True)
UADD_SAT = Opcode("uadd_sat", "N N -> N")
SSUB_SAT = Opcode("ssub_sat", "N N -> N", signed=True)
USUB_SAT = Opcode("usub_sat", "N N -> N")

FADD = Opcode("fadd", "F F -> F")
FSUB = Opcode("fsub", "F F -> F")
FMUL = Opcode("fmul", "F F -> F")
FDIV = Opcode("fdiv", "F F -> F", costly=True)
FNEG = Opcode("fneg", "F -> F")
FABS = Opcode("fabs", "F -> F")
SQRT = Opcode("sqrt", "F -> F", costly=True)
RSQRT = Opcode("rsqrt", "F -> F", costly=True)  # within 2 ulp, special values included
FMA = Opcode("fma", "F F F -> F")
FMULADD = Opcode("fmuladd", "F F F -> F")  # a * b + c, fused where that is faster
COPYSIGN = Opcode("copysign", "F F -> F")
# (x, n + 1.5 * 2^FRACTION + 2 BIAS): x * 2^n, for an x near 1 and an n within 1.5 times the bias
SCALE = Opcode("scale", "F F -> F")
FLOOR = Opcode("floor", "F -> F")
CEIL = Opcode("ceil", "F -> F")
FTRUNC = Opcode("ftrunc", "F -> F")
RINT = Opcode("rint", "F -> F")
FMIN = Opcode("fmin", "F F -> F")  # this and the next ignore an operand that is NaN
FMAX = Opcode("fmax", "F F -> F")

EQ = Opcode("eq", "B B -> i1", compares=True, commutative=True)
NE = Opcode("ne", "B B -> i1", compares=True, commutative=True)
SLT = Opcode("slt", "N N -> i1", compares=True, signed=True)
SLE = Opcode("sle", "N N -> i1", compares=True, signed=True)
ULT = Opcode("ult", "N N -> i1", compares=True)
ULE = Opcode("ule", "N N -> i1", compares=True)
FEQ = Opcode("feq", "F F -> i1")
FNE = Opcode("fne", "F F -> i1")  # the only comparison that holds for a NaN
FLT = Opcode("flt", "F F -> i1")
FLE = Opcode("fle", "F F -> i1")
SELECT = Opcode("select", "i1 T T -> T")
PICK = Opcode("pick", "N T ... -> T")  # by the first operand, modulo their number, a power of two

TRUNC = Opcode("trunc", "N -> B")
SEXT = Opcode("sext", "B -> N", signed=True)
ZEXT = Opcode("zext", "B -> N")
FPTOSI = Opcode("fptosi", "F -> N")
FPTOUI = Opcode("fptoui", "F -> N")
SITOFP = Opcode("sitofp", "N -> F", signed=True)
UITOFP = Opcode("uitofp", "N -> F")
FPEXT = Opcode("fpext", "F -> G")
FPTRUNC = Opcode("fptrunc", "F -> G")
BITCAST = Opcode("bitcast", "T -> U")
FROM_HALF = Opcode("from_half", "i16 -> float")  # a half is kept as its bits
TO_HALF = Opcode("to_half", "float -> i16")

# What the options for fast math allow. Inlining turns the first two into other operations.
LOOSE_ADD = Opcode("loose_add", "F F -> F")  # may be fused with any product
LOOSE_DIV = Opcode("loose_div", "F F -> F")  # may multiply by the reciprocal
ROUGH_RSQRT = Opcode("rough_rsqrt", "F -> F")  # within 4 ulp, for a positive normal number

# A pointer is a region and an offset. It is packed to be stored, cast or compared.
PACK_POINTER = Opcode("pack_pointer", "i32 i64 -> i64")
POINTER_REGION = Opcode("pointer_region", "i64 -> i32")
POINTER_OFFSET = Opcode("pointer_offset", "i64 -> i64")
# (region, an index into SPACES, the numbers of the kernel's regions there): whether it is there
IN_SPACE = Opcode("in_space", "i32 i32 ... -> i1")
SPACES = ("private", "local", "global")
# (region, size, whether to write): how many offsets an access of that size may have
ROOM = Opcode("room", "i32 i64 i1 -> i64")
# (offset, condition): the offset of an access that is made only if the condition holds
WHEN = Opcode("when", "i64 i1 -> i64", pure=False)
APART = Opcode("apart", "i32 i32 -> i1")  # whether two buffers share no memory

GET = Opcode("get", "-> T", Var, pure=False)
SET = Opcode("set", "T -> void", Var, pure=False)
CALL = Opcode("call", "... -> void", Call, pure=False, calls=True)  # once inlining is done, pure
RUN = _effect("run", "... -> void", Call, calls=True)  # a call that is left, and may do anything
LOAD = Opcode("load", "i32 i64 -> void", Access, pure=False, accesses=True)
PART = Opcode("part", "void -> T", int, pure=False)  # one of the results of a call or a load
STORE = _effect("store", "i32 i64 ... -> void", Access, accesses=True)
# Takes a value, or for cmpxchg the expected one and the new one. Gives the old value.
ATOMIC = _effect("atomic", "i32 i64 T ... -> T", Access, accesses=True)
FENCE = _effect("fence", "-> void", _PLACE)
ORDER = _effect("order", "-> void", _PLACE)  # a fence that lets a later read pass an earlier write
BARRIER = _effect("barrier", "... -> void", _PLACE, synchronises=True)  # may take its fence flags
YIELD = _effect("yield", "-> void", _PLACE, synchronises=True)  # no item has to reach it
MERGE_TALLIES = _effect("merge_tallies", "-> void", _PLACE)  # once a group, while it waits
OUTPUT = _effect("output", "T -> void", _PLACE)  # counts as stored, until reads have been judged
TRAP = _effect("trap", "-> void", _PLACE)
REPLAY = _effect("replay", "-> void", _PLACE)  # narrower code runs the gang again from its start
ASSUME = _effect("assume", "i1 -> void", _PLACE)  # the same, unless it holds for every item
PRINTF = _effect("printf", "... -> void", Print)  # a string is a packed pointer
IMAGE_FAULT = _effect("image_fault", "i32 i32 i32 i32 -> void", _PLACE)  # (image, x, y, z)

# For the sanitizer. Without it, inlining drops the first five.
UNDEFINED = Opcode("undefined", "-> T", str, leaf=True)  # what a variable holds at first: zero
WITHIN = Opcode("within", "i64 i64 i64 -> i64")  # (offset, index, count): the offset, if in range
ROTATE = Opcode("rotate", "i64 i64 -> i64")  # (rank, count): another item's rank
DECLARE = _effect("declare", "i32 -> void", _PLACE)  # the region holds nothing from here on
RELEASE = _effect("release", "-> void", _PLACE)  # later atomics publish what was done before it
# (region, offset, value, taint, abi.Event) gives the taint of what is there.
TRACK = _effect("track", "i32 i64 i64 i32 i32 -> i32", Access, accesses=True)
NOTE = _effect("note", "i32 i64 i64 -> i32", Note)  # any other event: (region, offset, size)
PASS_BARRIER = _effect("pass_barrier", "i32 -> void", _PLACE)  # once a group, with its flags


def _collective(name: str, signature: str) -> Opcode:
    return Opcode(name, signature, str, pure=False, collective=True)


# Each acts on clusters: runs of items along dimension 0, whose length is the last operand. That is
# a power of two, and the same throughout the group. The attribute names the combining operation.
SHUFFLE = _collective("shuffle", "T i32 i32 -> T")  # (value, whose to take)
BALLOT = _collective("ballot", "i1 i32 -> i32")  # a bit for each active item for which it holds
REDUCE = _collective("reduce", "T T i32 -> T")  # (value, what stands in for an inactive item)
INCLUSIVE = _collective("inclusive", "T T i32 -> T")
EXCLUSIVE = _collective("exclusive", "T T i32 -> T")
SUB_GROUP_BARRIER = _effect("sub_group_barrier", "-> void", _PLACE, collective=True)

# The least value that an active item of the gang has. The attribute is "smin" or "umin".
LEAST = Opcode("least", "N -> N", str, pure=False)

# Splitting at barriers makes these three.
COUNT = Opcode("count", "i1 -> i32")  # for how many of a gang's active items it holds
BARRIER_FAULT = _effect("barrier_fault", "i32 i32 -> void", _PLACE)  # (arrived, expected)
COLLECTIVE_FAULT = _effect("collective_fault", "i32 i32 -> void", _PLACE)  # the same

MASKING = (AND, OR, XOR)
ORDERS = (SLT, SLE, ULT, ULE)
WIDENING = (SEXT, ZEXT)
EXTREMES = (SMIN, SMAX, UMIN, UMAX)
