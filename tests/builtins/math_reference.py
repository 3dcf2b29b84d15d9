"""References, error limits and inputs for the math functions that round.

Each function has two references. NumPy's float64 is precise enough to judge floats, and gives the
special values. mpmath judges doubles everywhere else.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mpmath import mp


class Function(NamedTuple):
    name: str
    limit: float
    """In ulp, from the specification."""
    coarse: Callable
    precise: Callable
    spans: tuple = ((-10, 10),)
    """For each argument, where it is most worth sampling. Integer arguments have a `range`."""


def from_math(function, otherwise):
    """Applies a function of `math`, which raises where C gives a special value."""

    def one(x):
        try:
            return function(x)
        except (ValueError, OverflowError):
            return otherwise(x)

    return np.vectorize(one, otypes=[float])


def sinpi(x):
    a = np.fmod(np.abs(x), 2)
    n = np.rint(a)
    return (np.sin(np.pi * (a - n)) * np.where(n == 1, -1, 1) + 0.0) * np.copysign(1, x)


def cospi(x):
    a = np.fmod(np.abs(x), 2)
    return np.sin(np.pi * (0.5 - np.minimum(a, 2 - a)))


def powr(x, y):
    undefined = (x < 0) | np.isnan(x) | np.isnan(y) | ((x == 1) & np.isinf(y))
    undefined |= (y == 0) & ((x == 0) | np.isinf(x))
    return np.where(undefined, np.nan, np.power(np.abs(x), y))


def rootn(x, n):
    root = np.power(np.abs(x), 1 / n)
    return np.where(n % 2, np.copysign(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def gamma_special(x):
    return math.copysign(math.inf, x) if x > -1 else math.nan


def precise_lgamma(x):
    return mp.loggamma(x).real


def precise_pow(x, y):
    return mp.power(abs(x), y) * (-1 if x < 0 and y % 2 else 1)


UNIT, POSITIVE, PLANE = ((-1, 1),), ((0, 4),), ((-4, 4), (-4, 4))

FUNCTIONS = [
    Function("acos", 4, np.arccos, mp.acos, UNIT),
    Function("acosh", 4, np.arccosh, mp.acosh, ((1, 4),)),
    Function("acospi", 5, lambda x: np.arccos(x) / np.pi, lambda x: mp.acos(x) / mp.pi, UNIT),
    Function("asin", 4, np.arcsin, mp.asin, UNIT),
    Function("asinh", 4, np.arcsinh, mp.asinh),
    Function("asinpi", 5, lambda x: np.arcsin(x) / np.pi, lambda x: mp.asin(x) / mp.pi, UNIT),
    Function("atan", 5, np.arctan, mp.atan),
    Function("atan2", 6, np.arctan2, mp.atan2, PLANE),
    Function(
        "atan2pi",
        6,
        lambda y, x: np.arctan2(y, x) / np.pi,
        lambda y, x: mp.atan2(y, x) / mp.pi,
        PLANE,
    ),
    Function("atanh", 5, np.arctanh, mp.atanh, UNIT),
    Function("atanpi", 5, lambda x: np.arctan(x) / np.pi, lambda x: mp.atan(x) / mp.pi),
    Function("cbrt", 2, np.cbrt, lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    Function("cos", 4, np.cos, mp.cos, ((-2e5, 2e5),)),
    Function("cosh", 4, np.cosh, mp.cosh, ((-720, 720),)),
    Function("cospi", 4, cospi, mp.cospi),
    Function("erf", 16, from_math(math.erf, None), mp.erf),
    Function("erfc", 16, from_math(math.erfc, None), lambda x: mp.erfc(max(x, -9)), ((-6, 28),)),
    Function("exp", 3, np.exp, mp.exp, ((-750, 750),)),
    Function("exp10", 3, lambda x: 10.0**x, lambda x: 10**x, ((-330, 330),)),
    Function("exp2", 3, np.exp2, lambda x: 2**x, ((-1080, 1080),)),
    Function("expm1", 3, np.expm1, lambda x: mp.expm1(max(x, -99)), ((-50, 720),)),
    Function("hypot", 4, np.hypot, mp.hypot, PLANE),
    # The specification sets no limit for lgamma, so this one is ours.
    Function(
        "lgamma", 16, from_math(math.lgamma, lambda x: math.inf), precise_lgamma, ((-30, 30),)
    ),
    Function("log", 3, np.log, mp.log, POSITIVE),
    Function("log10", 3, np.log10, mp.log10, POSITIVE),
    Function("log1p", 2, np.log1p, mp.log1p, ((-1, 8),)),
    Function("log2", 3, np.log2, lambda x: mp.log(x, 2), POSITIVE),
    Function("pow", 16, np.power, precise_pow, ((0, 2), (-2200, 2200))),
    Function("pown", 16, np.power, precise_pow, ((-2, 2), range(-2200, 2200))),
    Function("powr", 16, powr, precise_pow, ((0, 2), (-2200, 2200))),
    Function(
        "rootn",
        16,
        rootn,
        lambda x, n: mp.sign(x) * abs(x) ** (1 / n),
        ((-9, 9), range(-20, 20)),
    ),
    Function("rsqrt", 2, lambda x: 1 / np.sqrt(x), lambda x: 1 / mp.sqrt(x), POSITIVE),
    Function("sin", 4, np.sin, mp.sin, ((-2e5, 2e5),)),
    Function("sinh", 4, np.sinh, mp.sinh, ((-720, 720),)),
    Function("sinpi", 4, sinpi, mp.sinpi),
    Function("sqrt", 0.5, np.sqrt, mp.sqrt, POSITIVE),
    Function("tan", 5, np.tan, mp.tan, ((-2e5, 2e5),)),
    Function("tanh", 5, np.tanh, mp.tanh),
    Function("tanpi", 6, lambda x: sinpi(x) / cospi(x), lambda x: mp.sinpi(x) / mp.cospi(x)),
    Function("tgamma", 16, from_math(math.gamma, gamma_special), mp.gamma, ((-200, 200),)),
]


def edges(dtype):
    info = np.finfo(dtype)
    values = [0, info.smallest_subnormal, info.smallest_normal, info.eps, info.max, np.inf, np.nan]
    values += [0.25, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 2.5, 3, 10, 171, 1000]
    values += [np.pi / 2, np.pi, 1 / info.eps - 0.5, 1 / info.eps + 1, 2 / info.eps, 1e22]
    values += [np.log(info.max), np.log(info.max) + 0.69, np.log(info.smallest_subnormal)]
    # The numbers nearest to a multiple of pi / 2.
    values += [16367173 * 2.0**72 if dtype == np.float32 else 6381956970095103 * 2.0**797]
    values = np.array(values, dtype)
    return np.concatenate([values, -values])


def any_bits(generator, count, dtype):
    return np.frombuffer(generator.bytes(count * np.dtype(dtype).itemsize), dtype)


def samples(generator, count, span, dtype):
    """A quarter each: any bits, the span, the span shrunk by up to 2**-20, and close to 1."""
    quarter = count // 4
    whole = isinstance(span, range)
    low, high = (span.start, span.stop) if whole else span
    dtype = np.int32 if whole else dtype
    shrink = np.exp2(-20 * generator.random(quarter) ** 2)
    parts = [
        generator.uniform(low, high, quarter),
        generator.uniform(low, high, quarter) * shrink,
        1 + generator.uniform(-1, 1, quarter) * shrink**2 * (10 if whole else 1),
    ]
    parts = [any_bits(generator, quarter, dtype), *(part.astype(dtype) for part in parts)]
    return generator.permutation(np.concatenate(parts))


def inputs(function, dtype, count, seed=0):
    """One array for each argument: every combination of edge values, then `count` random ones."""
    generator = np.random.default_rng(seed)
    integers = np.array([0, 1, -1, 2, -2, 3, -3, 7, 8, 2**24 + 1, 2**31 - 1, -(2**31)], np.int32)
    corners = [integers if isinstance(span, range) else edges(dtype) for span in function.spans]
    columns = zip(*itertools.product(*corners), strict=True)
    return [
        np.concatenate([np.array(column), samples(generator, count, span, dtype)])
        for column, span in zip(columns, function.spans, strict=True)
    ]


@np.errstate(all="ignore")
def ulp_errors(function, arguments, results):
    """Infinite where a special value, or the sign of a zero, is wrong."""
    info = np.finfo(results.dtype)
    wide = [argument.astype(float) for argument in arguments]
    expected, got = function.coarse(*wide), results.astype(float)
    exponent = np.where(expected == 0, info.minexp, np.frexp(expected)[1] - 1)
    if function.name == "lgamma":
        # Around its zeros below -2, only the absolute error is small.
        exponent = np.where(wide[0] < -2, np.maximum(exponent, 0), exponent)
    unit = np.ldexp(1.0, np.maximum(exponent, info.minexp) - info.nmant)
    errors = np.abs(got - expected) / unit
    if results.dtype == np.float64:
        regular = np.isfinite([expected, got, *wide]).all(0) & np.all([expected, *wide], axis=0)
        with mp.workprec(100):
            for i in np.flatnonzero(regular):
                exact = function.precise(*(mp.mpf(argument[i]) for argument in wide))
                errors[i] = abs(mp.mpf(got[i]) - exact) / mp.mpf(unit[i])
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(expected))] = np.inf
    overflowed = np.isinf(got) & (got == expected.astype(results.dtype))
    errors[overflowed | (np.isnan(got) & np.isnan(expected))] = 0
    return errors
