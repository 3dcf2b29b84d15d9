"""The macros that every program starts with: OpenCL C's own, and the device's extensions."""

from __future__ import annotations

import math
import sys
from functools import cache

from .. import abi
from .diagnostics import BUILT_IN
from .lexer import tokenize_all
from .macros import Macro, parse_definition
from .source import Source
from .tokens import Token

_COMPUTED_VALUES = (
    "__COUNTER__",
    "__DATE__",
    "__FILE__",
    "__FILE_NAME__",
    "__INCLUDE_LEVEL__",
    "__LINE__",
    "__TIME__",
    "_Pragma",
)
_COMPUTED_TESTS = (
    "attribute",
    "builtin",
    "c_attribute",
    "extension",
    "feature",
    "include",
    "include_next",
)

_FIXED = """
__JOCL__ 1
__STDC__ 1
__STDC_VERSION__ 199901L
__OPENCL_VERSION__ 300
CL_VERSION_1_0 100
CL_VERSION_1_1 110
CL_VERSION_1_2 120
CL_VERSION_2_0 200
CL_VERSION_3_0 300
__IMAGE_SUPPORT__ 1
__kernel_exec(size, type) __kernel __attribute__((work_group_size_hint(size, 1, 1))) \
__attribute__((vec_type_hint(type)))
kernel_exec(size, type) __kernel_exec(size, type)
NULL ((void*)0)
CHAR_BIT 8
CHAR_MAX 127
CHAR_MIN (-127 - 1)
SCHAR_MAX 127
SCHAR_MIN (-127 - 1)
UCHAR_MAX 255
SHRT_MAX 32767
SHRT_MIN (-32767 - 1)
USHRT_MAX 65535
INT_MAX 2147483647
INT_MIN (-2147483647 - 1)
UINT_MAX 0xffffffffU
LONG_MAX 0x7fffffffffffffffL
LONG_MIN (-0x7fffffffffffffffL - 1)
ULONG_MAX 0xffffffffffffffffUL
FLT_DIG 6
FLT_MANT_DIG 24
FLT_MAX_10_EXP 38
FLT_MAX_EXP 128
FLT_MIN_10_EXP (-37)
FLT_MIN_EXP (-125)
FLT_RADIX 2
FLT_MAX 0x1.fffffep127f
FLT_MIN 0x1.0p-126f
FLT_EPSILON 0x1.0p-23f
DBL_DIG 15
DBL_MANT_DIG 53
DBL_MAX_10_EXP 308
DBL_MAX_EXP 1024
DBL_MIN_10_EXP (-307)
DBL_MIN_EXP (-1021)
DBL_RADIX 2
DBL_MAX 0x1.fffffffffffffp1023
DBL_MIN 0x1.0p-1022
DBL_EPSILON 0x1.0p-52
HALF_DIG 3
HALF_MANT_DIG 11
HALF_MAX_10_EXP 4
HALF_MAX_EXP 16
HALF_MIN_10_EXP (-4)
HALF_MIN_EXP (-13)
HALF_RADIX 2
HALF_MAX 0x1.ffcp15h
HALF_MIN 0x1.0p-14h
HALF_EPSILON 0x1.0p-10h
MAXFLOAT 0x1.fffffep127f
HUGE_VALF __builtin_inff()
HUGE_VAL __builtin_inf()
INFINITY __builtin_inff()
NAN __builtin_nanf("")
FP_ILOGB0 (-2147483647 - 1)
FP_ILOGBNAN 2147483647
CLK_LOCAL_MEM_FENCE 1
CLK_GLOBAL_MEM_FENCE 2
CLK_NORMALIZED_COORDS_FALSE 0
__SIZE_TYPE__ unsigned long
__PTRDIFF_TYPE__ long
__SIZEOF_POINTER__ 8
__SIZEOF_SIZE_T__ 8
__SIZEOF_LONG__ 8
__SIZEOF_INT__ 4
__SIZEOF_SHORT__ 2
__SIZEOF_FLOAT__ 4
__SIZEOF_DOUBLE__ 8
__INTPTR_TYPE__ long
__UINTPTR_TYPE__ unsigned long
__ORDER_LITTLE_ENDIAN__ 1234
__ORDER_BIG_ENDIAN__ 4321
__ATOMIC_RELAXED 0
__ATOMIC_CONSUME 1
__ATOMIC_ACQUIRE 2
__ATOMIC_RELEASE 3
__ATOMIC_ACQ_REL 4
__ATOMIC_SEQ_CST 5
"""
_SINCE_2_0 = """
generic __generic
ATOMIC_VAR_INIT(value) (value)
ATOMIC_FLAG_INIT 0
__OPENCL_MEMORY_SCOPE_WORK_ITEM 0
__OPENCL_MEMORY_SCOPE_WORK_GROUP 1
__OPENCL_MEMORY_SCOPE_DEVICE 2
__OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES 3
__OPENCL_MEMORY_SCOPE_SUB_GROUP 4
CLK_IMAGE_MEM_FENCE 4
CLK_DEPTH 0x10BD
CLK_sRGB 0x10BF
CLK_sRGBx 0x10C0
CLK_sRGBA 0x10C1
CLK_sBGRA 0x10C2
CLK_ABGR 0x10C3
"""

# Headers shared with host code use the spelling of C compilers, as in __FLT_MAX__.
_ALSO_IN_UNDERSCORES = """
CHAR_BIT SCHAR_MAX SHRT_MAX INT_MAX LONG_MAX FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON
"""
# The nearest doubles. Working them out here would depend on the rounding of the host's libm.
_MATH_CONSTANTS = {
    "E": math.e,
    "LOG2E": 1.4426950408889634,
    "LOG10E": 0.4342944819032518,
    "LN2": 0.6931471805599453,
    "LN10": 2.302585092994046,
    "PI": math.pi,
    "PI_2": math.pi / 2,
    "PI_4": math.pi / 4,
    "1_PI": 0.3183098861837907,
    "2_PI": 0.6366197723675814,
    "2_SQRTPI": 1.1283791670955126,
    "SQRT2": math.sqrt(2),
    "SQRT1_2": math.sqrt(0.5),
}
# Numbered from the value of the first CL_ constant of each kind.
_CHANNELS = {
    0x10B0: "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx",
    0x10D0: """SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555
        UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16
        UNSIGNED_INT32 HALF_FLOAT FLOAT""",
}


@cache
def predefined_macros(version: int, fast_relaxed_math: bool) -> dict[str, Macro]:
    """Shared between builds, so each works on a copy."""
    lines = _FIXED.strip().splitlines()
    lines.append(f"__OPENCL_C_VERSION__ {version}")
    if fast_relaxed_math:
        lines.append("__FAST_RELAXED_MATH__ 1")
    if sys.byteorder == "little":
        lines += "__ENDIAN_LITTLE__ 1", "__LITTLE_ENDIAN__ 1"
    lines.append(f"__BYTE_ORDER__ __ORDER_{sys.byteorder.upper()}_ENDIAN__")
    for bits, name in (8, "signed char"), (16, "short"), (32, "int"), (64, "long"):
        lines += f"__INT{bits}_TYPE__ {name}", f"__UINT{bits}_TYPE__ unsigned {name.split()[-1]}"
    values = dict(line.split(" ", 1) for line in lines)
    lines += [f"__{name}__ {values[name]}" for name in _ALSO_IN_UNDERSCORES.split()]
    lines += [f"{name} 1" for name in abi.EXTENSIONS]
    if version >= 200:
        lines += _SINCE_2_0.strip().splitlines()
        lines += [f"{name} 1" for name in abi.FEATURES]
    for name, value in _MATH_CONSTANTS.items():
        lines += [f"M_{name} {value!r}", f"M_{name}_F {value!r}f", f"M_{name}_H {value!r}h"]
    lines.append(f"CLK_NORMALIZED_COORDS_TRUE {abi.SAMPLER_NORMALIZED}")
    lines += [f"CLK_ADDRESS_{name} {bits}" for name, bits in abi.SAMPLER_ADDRESSING.items()]
    lines += [f"CLK_FILTER_{name} {bits}" for name, bits in abi.SAMPLER_FILTERING.items()]
    for first, names in _CHANNELS.items():
        lines += [f"CLK_{name} {number}" for number, name in enumerate(names.split(), first)]

    # One source for them all, since each has a cost that the first build would feel.
    definitions: list[list[Token]] = []
    for token in tokenize_all(Source(BUILT_IN, "\n" + "\n".join(lines))):
        if "\n" in token.space:
            definitions.append([])
        definitions[-1].append(token)
    macros = list(map(parse_definition, definitions))
    macros += [_computed(name, None) for name in _COMPUTED_VALUES]
    macros += [_computed(f"__has_{name}", ("operand",)) for name in _COMPUTED_TESTS]
    return {macro.name.text: macro for macro in macros}


def _computed(name: str, parameters: tuple[str, ...] | None) -> Macro:
    return Macro(tokenize_all(Source(BUILT_IN, name))[0], parameters, computed=True)


DEFINED = _computed("defined", ("operand",))
"""Counts as a macro within a condition."""
