"""The IR's pure operations in LLVM, on scalars or on vectors of any width."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...optimisations import Optimisation
from ..abi import POINTER_OFFSET_BITS
from ..ir import BITS, F32, F64, I1, I32, I64, Op
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .halves import from_half, to_half
from .operands import literal, vector_type
from .text import Code

_BINARY = {each: each.name for each in (oc.ADD, oc.SUB, oc.MUL, *oc.MASKING)}
_BINARY |= {each: each.name for each in (oc.FADD, oc.FSUB, oc.FMUL, oc.FDIV)}
_BINARY |= {each: f"icmp {each.name}" for each in oc.BY_NAME.values() if each.compares}
_BINARY |= {oc.FEQ: "fcmp oeq", oc.FNE: "fcmp une", oc.FLT: "fcmp olt", oc.FLE: "fcmp ole"}
_CASTS = frozenset((oc.TRUNC, *oc.WIDENING, oc.SITOFP, oc.UITOFP, oc.FPEXT, oc.FPTRUNC, oc.BITCAST))
_INTRINSICS = {each: each.name for each in (*oc.EXTREMES, oc.CTPOP, oc.FABS, oc.SQRT, oc.COPYSIGN)}
_INTRINSICS |= {each: each.name for each in (oc.FMA, oc.FLOOR, oc.CEIL, oc.RINT)}
_INTRINSICS |= {oc.SADD_SAT: "sadd.sat", oc.UADD_SAT: "uadd.sat"}
_INTRINSICS |= {oc.SSUB_SAT: "ssub.sat", oc.USUB_SAT: "usub.sat"}
_INTRINSICS |= {oc.FTRUNC: "trunc", oc.FMIN: "minnum", oc.FMAX: "maxnum"}
_BEATS = {"minnum": "olt", "maxnum": "ogt"}
_QUOTIENTS = (oc.SDIV, oc.UDIV)
_FLOAT_FORMATS = {F32: (23, 127), F64: (52, 1023)}
"""The bits of the fraction, and the exponent's bias."""


def compute(code: Code, op: Op, lanes: int, args: Sequence[str]) -> str:
    name = op.opcode
    source = vector_type(op.args[0].type, lanes)
    if op.type == I1 and name in oc.MASKING:
        return code.masks.combine(name.name, args[0], args[1], lanes)
    if name in _BINARY:
        made = code.value(f"{_BINARY[name]} {source} {args[0]}, {args[1]}")
        return code.masks.made(made) if op.type == I1 else made
    result = vector_type(op.type, lanes)
    if name in oc.WIDENING and op.args[0].type == I1:
        args = [code.masks.here(args[0], lanes)]
    if name in _CASTS:
        return code.value(f"{name} {source} {args[0]} to {result}")
    if name in _INTRINSICS:
        return _call(code, _INTRINSICS[name], result, *args)
    if name is oc.FMULADD:  # LLVM's own rounds differently where it knows the operands
        if code.target.fuses:
            return _call(code, "fma", result, *args)
        product = code.value(f"fmul {result} {args[0]}, {args[1]}")
        return code.value(f"fadd {result} {product}, {args[2]}")
    if name is oc.SELECT:
        return code.select(op.type, lanes, *args)
    if name is oc.PICK:
        return pick(code, op, lanes, args[0], code.vector_of(op.type, args[1:]))
    if name is oc.FNEG:
        return code.value(f"fneg {source} {args[0]}")
    if name in (oc.SHL, oc.LSHR, oc.ASHR):
        count = args[1]
        if op.args[1].opcode is not oc.CONST:
            count = code.value(
                f"and {source} {count}, {literal(op.type, BITS[op.type] - 1, lanes)}"
            )
        return code.value(f"{name} {source} {args[0]}, {count}")
    if name is oc.ROTL:
        return _call(code, "fshl", result, args[0], args[0], args[1])
    if name in (oc.ABS, oc.CTLZ):
        return code.value(f"call {result} @llvm.{name}({source} {args[0]}, i1 false)")
    if name.divides:
        return _divide(code, op, lanes, *args)
    if name in (oc.FPTOSI, oc.FPTOUI):
        return _to_integer(code, op, lanes, args[0])
    if name in (oc.SMULHI, oc.UMULHI):
        return _multiply_high(code, op, lanes, args)
    if name is oc.SCALE:
        return _scale(code, op.type, lanes, *args)
    if name is oc.RSQRT:
        return _reciprocal_root(code, op.type, lanes, args[0])
    if name is oc.ROUGH_RSQRT:  # these flags allow an estimate, and unlike others make no poison
        # Of a constant LLVM would take the exact root, and versions differ in what is constant.
        operand = _call(code, "arithmetic.fence", result, args[0])
        root = code.value(f"call afn arcp contract {result} @llvm.sqrt({result} {operand})")
        return code.value(f"fdiv afn arcp contract {result} {literal(op.type, 1, lanes)}, {root}")
    if name in (oc.FROM_HALF, oc.TO_HALF):
        return (from_half if name is oc.FROM_HALF else to_half)(code, lanes, args[0])
    if name is oc.IN_SPACE:
        found = literal(I1, 0, lanes)
        for number in args[2:]:
            is_it = code.value(f"icmp eq {source} {args[0]}, {number}")
            found = code.value(f"or {result} {found}, {is_it}")
        return found
    return _pointer_part(code, name, lanes, args)


def pick(code: Code, op: Op, lanes: int, indices: str, options: str) -> str:
    """All the lanes have the same vector of options. LLVM makes a permutation of that."""
    type, count = op.args[0].type, len(op.args) - 1
    vector, table = vector_type(type, lanes), f"{vector_type(op.type, count)} {options}"
    indices = code.value(f"and {vector} {indices}, {literal(type, count - 1, lanes)}")
    if lanes == 1:
        return code.value(f"extractelement {table}, {type} {indices}")
    if (length := lanes * BITS[type] // 32) >= 4:  # or LLVM looks for each index at its source
        words = vector_type(I32, length)
        hidden = code.opaque(code.value(f"bitcast {vector} {indices} to {words}"), length)
        indices = code.value(f"bitcast {words} {hidden} to {vector}")
    places = (code.value(f"extractelement {vector} {indices}, i32 {at}") for at in range(lanes))
    picked = [code.value(f"extractelement {table}, {type} {place}") for place in places]
    return code.vector_of(op.type, picked)


def combine(code: Code, operation: str, type: str, a: str, b: str) -> str:
    """The binary operation of this name, on an LLVM type."""
    opcode = oc.BY_NAME[operation]
    if opcode in _INTRINSICS:
        return _call(code, _INTRINSICS[opcode], type, a, b)
    return code.value(f"{operation} {type} {a}, {b}")


def _call(code: Code, intrinsic: str, type: str, *args: str) -> str:
    if intrinsic in _BEATS and code.target.is_x86:
        return _extreme(code, _BEATS[intrinsic], type, *args)
    listed = ", ".join(f"{type} {arg}" for arg in args)
    return code.value(f"call {type} @llvm.{intrinsic}({listed})")


def _extreme(code: Code, beats: str, type: str, a: str, b: str) -> str:
    """LLVM's own may swap its operands, which on x86 decides between +0 and -0."""
    flags = re.sub("float|double", I1, type)
    wins = code.value(f"fcmp {beats} {type} {a}, {b}")
    winner = code.value(f"select {flags} {wins}, {type} {a}, {type} {b}")
    if "%" not in b and not re.search("0x[7f]ff", b):  # a finite constant, as in most clamps
        return winner
    is_missing = code.value(f"fcmp uno {type} {b}, zeroinitializer")
    return code.value(f"select {flags} {is_missing}, {type} {a}, {type} {winner}")


def _divide(code: Code, op: Op, lanes: int, a: str, b: str) -> str:
    type, vector = op.type, vector_type(op.type, lanes)
    in_double = code.allows(Optimisation.DIVIDE_IN_DOUBLE)
    divides_longs = in_double and type == I64 and lanes >= 4 and code.target.has_mask_registers
    if (divisor := signed_constant(op.args[1])) not in (None, 0, -1):
        if divides_longs and divisor and abs(divisor).bit_count() > 1:
            return _divide_longs(code, op.opcode, lanes, a, b)
        return code.value(f"{op.opcode} {vector} {a}, {b}")
    traps = code.value(f"icmp eq {vector} {b}, zeroinitializer")
    if op.opcode.signed:
        least = code.value(f"icmp eq {vector} {a}, {literal(type, 1 << BITS[type] - 1, lanes)}")
        negates = code.value(f"icmp eq {vector} {b}, {literal(type, -1, lanes)}")
        overflows = code.value(f"and {vector_type(I1, lanes)} {least}, {negates}")
        traps = code.value(f"or {vector_type(I1, lanes)} {traps}, {overflows}")
    b = code.select(type, lanes, traps, literal(type, 1, lanes), b)
    if divides_longs:
        return _divide_longs(code, op.opcode, lanes, a, b)
    if lanes == 1 or type == I64 or not in_double:
        return code.value(f"{op.opcode} {vector} {a}, {b}")
    # No vector unit divides integers. Half a unit away from zero, the quotient in double is too far
    # from a whole number for rounding to matter; and a uniform divisor is inverted only once.
    sign, real = "s" if op.opcode.signed else "u", vector_type(F64, lanes)
    x, y = (code.value(f"{sign}itofp {vector} {each} to {real}") for each in (a, b))
    half = literal(F64, 0.5, lanes)
    x = code.value(
        f"fadd {real} {x}, {_call(code, 'copysign', real, half, x) if sign == 's' else half}"
    )
    inverse = code.value(f"fdiv {real} {literal(F64, 1, lanes)}, {y}")
    ratio = code.value(f"fmul {real} {x}, {inverse}")
    quotient = code.value(f"fpto{sign}i {real} {ratio} to {vector}")
    # LLVM takes a minimum of a bare conversion for saturation, and aborts if the limit is zero.
    quotient = code.value(f"freeze {vector} {quotient}")
    if op.opcode in _QUOTIENTS:
        return quotient
    return code.value(f"sub {vector} {a}, {code.value(f'mul {vector} {quotient}, {b}')}")


def _divide_longs(code: Code, name: oc.Opcode, lanes: int, a: str, b: str) -> str:
    """Long division with two digits, estimated in double and never too high, and one correction."""
    vector, real = vector_type(I64, lanes), vector_type(F64, lanes)

    def apply(operation: str, x: str, y: str) -> str:
        return code.value(f"{operation} {vector} {x}, {y}")

    gives_quotient, negative = name in _QUOTIENTS, None
    if name.signed:
        negative = apply("icmp slt", apply("xor", a, b) if gives_quotient else a, "zeroinitializer")
        a, b = (code.value(f"call {vector} @llvm.abs({vector} {x}, i1 false)") for x in (a, b))
    # The margin outweighs the four roundings in an estimate.
    divisor = code.value(f"uitofp {vector} {b} to {real}")
    inverse = code.value(f"fdiv {real} {literal(F64, 1 - 2**-50, lanes)}, {divisor}")
    quotient, rest = "zeroinitializer", a
    for _ in range(2):
        ratio = code.value(
            f"fmul {real} {code.value(f'uitofp {vector} {rest} to {real}')}, {inverse}"
        )
        digit = code.value(f"fptoui {real} {ratio} to {vector}")
        quotient, rest = apply("add", quotient, digit), apply("sub", rest, apply("mul", digit, b))
    result = quotient if gives_quotient else rest
    more = apply("add", result, literal(I64, 1, lanes)) if gives_quotient else apply("sub", rest, b)
    result = code.select(I64, lanes, apply("icmp uge", rest, b), more, result)
    if negative is None:
        return result
    return code.select(I64, lanes, negative, apply("sub", "zeroinitializer", result), result)


def _to_integer(code: Code, op: Op, lanes: int, value: str) -> str:
    """Out of range, LLVM's result is poison, which could make a bounds check vanish."""
    narrow = BITS[op.type] < 32
    source, whole = (
        vector_type(op.args[0].type, lanes),
        vector_type(I32 if narrow else op.type, lanes),
    )
    value = code.value(f"{'fptosi' if narrow else op.opcode} {source} {value} to {whole}")
    value = code.value(f"freeze {whole} {value}")
    return (
        code.value(f"trunc {whole} {value} to {vector_type(op.type, lanes)}") if narrow else value
    )


def _multiply_high(code: Code, op: Op, lanes: int, args: Sequence[str]) -> str:
    bits = BITS[op.type]
    if (
        bits == 64
        and lanes >= 4
        and code.target.has_avx2
        and code.allows(Optimisation.HIGH_PRODUCTS)
    ):
        return _multiply_longs_high(code, op.opcode.signed, lanes, *args)
    narrow, wide = vector_type(op.type, lanes), vector_type(f"i{2 * bits}", lanes)
    widen = "sext" if op.opcode is oc.SMULHI else "zext"
    a, b = (code.value(f"{widen} {narrow} {arg} to {wide}") for arg in args)
    product = code.value(f"mul {wide} {a}, {b}")
    high = code.value(f"lshr {wide} {product}, {code.splat(f'i{2 * bits}', str(bits), lanes)}")
    return code.value(f"trunc {wide} {high} to {narrow}")


def _multiply_longs_high(code: Code, signed: bool, lanes: int, a: str, b: str) -> str:
    """LLVM would take each lane out of its vector."""
    vector = vector_type(I64, lanes)

    def apply(operation: str, x: str, y: str | int) -> str:
        y = literal(I64, y, lanes) if isinstance(y, int) else y
        return code.value(f"{operation} {vector} {x}, {y}")

    def halves(x: str) -> tuple[str, str]:
        return apply("and", x, 0xFFFF_FFFF), apply("lshr", x, 32)

    def product(x: str, y: str) -> str:  # or LLVM would see what the four add up to
        return code.opaque(apply("mul", x, y), lanes, I64)

    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    middle = apply("add", product(a_high, b_low), halves(product(a_low, b_low))[1])
    other = apply("add", product(a_low, b_high), halves(middle)[0])
    high = apply("add", apply("add", product(a_high, b_high), halves(middle)[1]), halves(other)[1])
    for x, y in ((a, b), (b, a)) if signed else ():
        high = apply("sub", high, apply("and", apply("ashr", x, 63), y))
    return high


def _scale(code: Code, type: str, lanes: int, x: str, shifted: str) -> str:
    """Both ways round once, and so give the same bits. LLVM can fold only the second."""
    vector, (fraction, bias) = vector_type(type, lanes), _FLOAT_FORMATS[type]
    has_instruction = code.target.has_mask_registers and code.allows(Optimisation.SCALE_EXPONENTS)
    if has_instruction and lanes * BITS[type] >= 128:
        shifter = literal(type, 1.5 * 2**fraction + 2 * bias, lanes)
        return _scale_by(code, type, lanes, x, code.value(f"fsub {vector} {shifted}, {shifter}"))
    # With two factors, the product overflows and underflows as it should.
    word = f"i{BITS[type]}"
    words = vector_type(word, lanes)
    both = code.value(f"bitcast {vector} {shifted} to {words}")
    first = code.value(f"lshr {words} {both}, {literal(word, 1, lanes)}")
    for exponent in first, code.value(f"sub {words} {both}, {first}"):
        bits = code.value(f"shl {words} {exponent}, {literal(word, fraction, lanes)}")
        x = code.value(f"fmul {vector} {x}, {code.value(f'bitcast {words} {bits} to {vector}')}")
    return x


def _scale_by(code: Code, type: str, lanes: int, x: str, n: str) -> str:
    """AVX-512's instruction, for each register of the vector."""
    bits, vector = lanes * BITS[type], vector_type(type, lanes)
    if bits > 512:
        halves = range(lanes // 2), range(lanes // 2, lanes)
        pairs = (
            [code.shuffle(type, lanes, each, each, half) for each in (x, n)] for half in halves
        )
        parts = [_scale_by(code, type, lanes // 2, *pair) for pair in pairs]
        return code.concatenate(type, lanes // 2, parts)
    name = f"llvm.x86.avx512.mask.scalef.p{'s' if type == F32 else 'd'}.{bits}"
    current_rounding = ", i32 4" if bits == 512 else ""
    return code.value(
        f"call {vector} @{name}({vector} {x}, {vector} {n}, {vector} zeroinitializer, "
        f"i{max(lanes, 8)} -1{current_rounding})"
    )


def _reciprocal_root(code: Code, type: str, lanes: int, x: str) -> str:
    vector = vector_type(type, lanes)
    if type != F32 or not code.target.has_mask_registers:
        root = _call(code, "sqrt", vector, x)
        return code.value(f"fdiv {vector} {literal(type, 1, lanes)}, {root}")
    # One Newton step from the 14-bit estimate, which is the same at every width.
    native = max(lanes, 4)
    register, padded = f"<{native} x float>", x
    if lanes == 1:
        padded = code.splat(type, x, native)
    elif lanes < native:
        padded = code.shuffle(type, lanes, x, x, range(native))
    y = code.value(
        f"call {register} @llvm.x86.avx512.rsqrt14.ps.{32 * native}({register} {padded}, "
        f"{register} zeroinitializer, i{max(native, 8)} -1)"
    )
    if lanes == 1:
        y = code.value(f"extractelement {register} {y}, i32 0")
    elif lanes < native:
        y = code.shuffle(type, native, y, y, range(lanes))
    root = code.value(f"fmul {vector} {x}, {y}")
    error = _call(
        code, "fma", vector, code.value(f"fneg {vector} {root}"), y, literal(type, 1, lanes)
    )
    half = code.value(f"fmul {vector} {y}, {literal(type, 0.5, lanes)}")
    finite = code.value(f"fcmp ord {vector} {error}, zeroinitializer")
    return code.select(type, lanes, finite, _call(code, "fma", vector, half, error, y), y)


def _pointer_part(code: Code, name: oc.Opcode, lanes: int, args: Sequence[str]) -> str:
    word, number = vector_type(I64, lanes), vector_type(I32, lanes)
    shift = literal(I64, POINTER_OFFSET_BITS, lanes)
    if name is oc.PACK_POINTER:
        region = code.value(f"zext {number} {args[0]} to {word}")
        # However far a pointer has strayed, it must not turn into one to another region.
        reach = 1 << POINTER_OFFSET_BITS - 1
        offset = _call(code, "smax", word, args[1], literal(I64, -reach, lanes))
        offset = _call(code, "smin", word, offset, literal(I64, reach - 1, lanes))
        return code.value(f"add {word} {code.value(f'shl {word} {region}, {shift}')}, {offset}")
    # Rounding to the nearest region keeps a pointer just before its object in that object's region.
    nearest = code.value(
        f"add {word} {args[0]}, {literal(I64, 1 << POINTER_OFFSET_BITS - 1, lanes)}"
    )
    region = code.value(f"lshr {word} {nearest}, {shift}")
    if name is oc.POINTER_REGION:
        return code.value(f"trunc {word} {region} to {number}")
    assert name is oc.POINTER_OFFSET, name
    return code.value(f"sub {word} {args[0]}, {code.value(f'shl {word} {region}, {shift}')}")
