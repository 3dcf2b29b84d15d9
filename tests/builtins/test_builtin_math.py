"""Math functions against their limits in ulp, and the exact ones against their definitions."""

import math
from fractions import Fraction

import math_reference as reference
import numpy as np
import pytest
from builtin_harness import DTYPES, REALS

ROUNDED = {function.name: function for function in reference.FUNCTIONS}


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("name", ROUNDED)
def test_error_is_within_the_limit(cpu, name, type):
    function = ROUNDED[name]
    arguments = reference.inputs(function, DTYPES[type], 4000 if type == "float" else 200)
    errors = reference.ulp_errors(function, arguments, cpu.call(name, type, arguments))
    assert errors.max() <= function.limit, [column[errors.argmax()] for column in arguments]


@pytest.mark.parametrize("type", REALS)
def test_reduction_keeps_its_digits_next_to_multiples_of_a_right_angle(cpu, type):
    multiples = np.arange(1, 100_000) if type == "float" else np.geomspace(1, 2**50, 500).round()
    x = (multiples * (np.pi / 2)).astype(DTYPES[type])
    errors = reference.ulp_errors(ROUNDED["tan"], [x], cpu.call("tan", type, [x]))
    assert errors.max() <= ROUNDED["tan"].limit, x[errors.argmax()]


@pytest.mark.parametrize("type", REALS)
def test_results_that_programs_count_on_are_exact(cpu, type):
    n = np.arange(11, dtype=DTYPES[type])
    expected = {
        "exp2(n)": 2**n,
        "log2(p)": n,
        "log10(t)": n,
        "pow(2 + 0 * n, n)": 2**n,
        "pow(10 + 0 * n, n)": 10**n,
        "cbrt(n * n * n)": n,
        "hypot(3 * n, 4 * n)": 5 * n,
        "tgamma(n + 1)": np.array([math.factorial(int(k)) for k in n], n.dtype),
        "cos(0 * n) + exp(0 * n) + erfc(0 * n) + erf(n + 7) + tanh(n + 20)": 0 * n + 5,
        "4 * atan(0 * n + 1)": 0 * n + np.pi,
        "acos(0 * n - 1)": 0 * n + np.pi,
    }
    cpu.check(expected, n=n, p=2**n, t=10**n)


@pytest.mark.parametrize("type", REALS)
def test_rounding_and_parts(cpu, type):
    dtype = DTYPES[type]
    (x,) = reference.inputs(ROUNDED["atan"], dtype, 1000)
    x = np.append(x, np.nextafter(dtype(0.5), dtype(0)))
    n = np.resize(
        np.int32([0, 1, -1, 30, -140, 270, -1060, 2090, -2090, 2**31 - 1, -(2**31)]), len(x)
    )
    significand, exponent = np.frexp(x)
    regular = np.isfinite(x) & (x != 0)
    exponent = np.where(regular, exponent, 0).astype(np.int32)
    fraction = np.minimum(x - np.floor(x), np.nextafter(dtype(1), dtype(0)))
    away = np.where(np.abs(np.modf(x)[0]) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))
    expected = {
        "floor(x)": np.floor(x),
        "ceil(x)": np.ceil(x),
        "trunc(x)": np.trunc(x),
        "rint(x)": np.rint(x),
        "round(x)": away,
        "fract(x, &whole)": np.where(np.isinf(x) | (x == 0), np.copysign(dtype(0), x), fraction),
        "whole": np.floor(x),
        "modf(x, &whole)": np.modf(x)[0],
        "(whole)": np.trunc(x),
        "frexp(x, &e)": significand,
        "e": exponent,
        "ldexp(x, n)": np.ldexp(x, n),
        "logb(x)": np.where(regular, (exponent - 1).astype(dtype), np.log2(np.abs(x))),
        "ilogb(x)": np.int32(
            np.where(regular, exponent - 1, np.where(x == 0, -(2**31), 2**31 - 1))
        ),
        f"nan(({'uint' if type == 'float' else 'ulong'})n)": x * np.nan,
    }
    cpu.check(expected, f"{type} whole; int e;", x=x, n=n)


def nearest_division(x, y):
    if not math.isfinite(x) or math.isnan(y) or y == 0:
        return math.nan, 0
    quotient = 0 if math.isinf(y) else round(Fraction(x) / Fraction(y))
    return math.remainder(x, y), abs(quotient) % 128 * (-1 if quotient < 0 else 1)


@pytest.mark.parametrize("type", REALS)
def test_exact_functions_of_two_arguments(cpu, type):
    x, y = reference.inputs(ROUNDED["hypot"], DTYPES[type], 1000)
    remainders, quotients = zip(*map(nearest_division, x.tolist(), y.tolist()), strict=True)
    # Multiplying quiets a signalling NaN, and adding zero hides which of two zeros was chosen.
    x, y = x * 1, y * 1
    larger, smaller = np.abs(x) > np.abs(y), np.abs(x) < np.abs(y)
    expected = {
        "fmod(x, y)": np.fmod(x, y),
        "remainder(x, y)": np.array(remainders, x.dtype),
        "remquo(x, y, &quotient)": np.array(remainders, x.dtype),
        "quotient": np.int32(quotients),
        "nextafter(x, y)": np.where(x == y, y, np.nextafter(x, y)),
        "copysign(x, y)": np.copysign(x, y),
        "fdim(x, y)": np.where(x <= y, 0, x - y),
        "fmax(x, y) + 0": np.fmax(x, y) + 0,
        "fmin(x, y) + 0": np.fmin(x, y) + 0,
        "maxmag(x, y) + 0": np.where(larger, x, np.where(smaller, y, np.fmax(x, y))) + 0,
        "minmag(x, y) + 0": np.where(larger, y, np.where(smaller, x, np.fmin(x, y))) + 0,
    }
    cpu.check(expected, "int quotient;", x=x, y=y)


@pytest.mark.parametrize("type", REALS)
def test_vectors_with_second_results(cpu, type):
    x = np.array([[0.5, -0.5, 3], [-1.5, 7.25, -2.5], [0, -4, 1e6]], DTYPES[type])
    calls = ["sincos(x, &c)", "sin(x)", "c", "cos(x)", "lgamma_r(x, &s)", "lgamma(x)"]
    types = dict.fromkeys(calls, f"{type}3") | {"s": "int3"}
    got = cpu.evaluate(types, f"{type}3 c; int3 s;", x=x)
    for first, second in zip(calls[::2], calls[1::2], strict=True):
        np.testing.assert_array_equal(got[first], got[second])
    np.testing.assert_allclose(got["c"], np.cos(x), rtol=1e-6)
    assert got["s"].tolist() == [[1, -1, 1], [1, 1, -1], [0, 0, 1]]


@pytest.mark.parametrize("prefix", ["native", "half"])
def test_approximate_functions(cpu, prefix):
    generator = np.random.default_rng(0)
    x, y = generator.uniform(-30, 30, (2, 2000))
    p = np.exp(x)
    x, y, p = (np.float32(values) for values in (x, y / 16, p))
    wide_x, wide_y, wide_p = (np.float64(values) for values in (x, y, p))
    expected = {f"{name}(x)": ROUNDED[name].coarse(wide_x) for name in ("exp", "exp2", "exp10")}
    for name in ("log", "log2", "log10", "sqrt", "rsqrt"):
        expected[f"{name}(p)"] = ROUNDED[name].coarse(wide_p)
    expected |= {"recip(x)": 1 / wide_x, "divide(x, p)": wide_x / wide_p}
    expected |= {"powr(p, y)": wide_p**wide_y, "tan(y / 2)": np.tan(wide_y / 2)}
    expected |= {"sin(x)": np.sin(wide_x), "cos(x)": np.cos(wide_x)}
    got = cpu.evaluate({f"{prefix}_{call}": "float" for call in expected}, x=x, y=y, p=p)
    for call, wanted in expected.items():
        slack = 3e-7 if (prefix, call) == ("native", "cos(x)") else 0
        np.testing.assert_allclose(got[f"{prefix}_{call}"], wanted, 1e-5, slack, err_msg=call)


def test_approximate_functions_keep_their_limits(cpu):
    x = np.float32([0, np.inf, -np.inf, np.nan])
    expected = {
        "native_exp(x)": np.exp(x),
        "native_log(x)": np.log(x),
        "native_sin(x)": np.sin(x),
        "native_cos(x)": np.cos(x),
        "(int)(fabs(native_sin(1e30f + (x == 0))) <= 1)": np.ones(4, np.int32),
    }
    cpu.check(expected, x=x)
