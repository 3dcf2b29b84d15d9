"""Integer, common, relational and geometric functions, and shuffles."""

import itertools
import math
from fractions import Fraction
from random import Random

import math_reference as reference
import numpy as np
import pytest
from builtin_harness import DTYPES, INTEGERS, REALS


@pytest.mark.parametrize("type", ["long", "ulong"])
def test_long_division_is_exact_around_multiples(cpu, type):
    info, random = np.iinfo(DTYPES[type]), Random(64)

    def number():
        size = random.randint(1, info.max.bit_length())
        value = random.choice([random.getrandbits(size), (1 << size) - random.randint(1, 3)])
        return max(value, 1)

    def signed(value):
        return value * random.choice([1, -1]) if info.min else value

    rows = [(info.min, 1), (info.min, info.max), (info.max, 1), (info.max, info.max)]
    for _ in range(5000):
        y = number()
        x = min(number() // y * y + random.choice([0, 1, y - 1]), info.max)
        rows.append((signed(x), signed(y)))
    expected = {}
    for divisor in "y", "3", "2147483647", "0x7fffffffffffffffL":
        pairs = [(x, y if divisor == "y" else int(divisor.rstrip("L"), 0)) for x, y in rows]
        quotients = [math.trunc(Fraction(x, y)) for x, y in pairs]
        rests = [x - quotient * y for (x, y), quotient in zip(pairs, quotients, strict=True)]
        expected[f"x / {divisor}"] = np.array(quotients, info.dtype)
        expected[f"x % {divisor}"] = np.array(rests, info.dtype)
    x, y = np.array(rows, info.dtype).T
    cpu.check(expected, x=x, y=y)


@pytest.mark.parametrize("type", INTEGERS)
def test_integer_functions(cpu, type):
    dtype, unsigned = DTYPES[type], DTYPES["u" + type.removeprefix("u")]
    info = np.iinfo(dtype)
    bits, mask = info.bits, (1 << info.bits) - 1
    corners = [info.min, info.min + 1, 0, 1, 3, info.max // 3, info.max - 1, info.max]
    corners += [-1, -7] if info.min else [1 << bits // 2]
    rows = list(itertools.product(corners, repeat=3))

    def table(function, result=dtype):
        wrapped = [function(*row) % (1 << np.iinfo(result).bits) for row in rows]
        return np.array(wrapped, np.uint64).astype(result)

    def saturate(n):
        return min(max(n, info.min), info.max)

    expected = {
        "abs(x)": table(lambda x, y, z: abs(x), unsigned),
        "abs_diff(x, y)": table(lambda x, y, z: abs(x - y), unsigned),
        "add_sat(x, y)": table(lambda x, y, z: saturate(x + y)),
        "sub_sat(x, y)": table(lambda x, y, z: saturate(x - y)),
        "mad_sat(x, y, z)": table(lambda x, y, z: saturate(x * y + z)),
        "hadd(x, y)": table(lambda x, y, z: (x + y) >> 1),
        "rhadd(x, y)": table(lambda x, y, z: (x + y + 1) >> 1),
        "clamp(x, min(y, z), max(y, z))": table(lambda *row: sorted(row)[1]),
        "clz(x)": table(lambda x, y, z: bits - (x & mask).bit_length()),
        "popcount(x)": table(lambda x, y, z: (x & mask).bit_count()),
        "mul_hi(x, y)": table(lambda x, y, z: x * y >> bits),
        "mad_hi(x, y, z)": table(lambda x, y, z: (x * y >> bits) + z),
        "rotate(x, y)": table(lambda x, y, z: x << y % bits | (x & mask) >> (bits - y % bits)),
        "bitselect(x, y, z)": table(lambda x, y, z: x & ~z | y & z),
        "select(x, y, z)": table(lambda x, y, z: y if z else x),
        f"select(({type}2)x, ({type}2)y, ({type}2)z).y": table(
            lambda x, y, z: y if z >> (bits - 1) else x
        ),
    }
    if bits < 64:
        wider = DTYPES[INTEGERS[INTEGERS.index(type) + 2]]
        call = f"upsample(x, (u{type.removeprefix('u')})y)"
        expected[call] = table(lambda x, y, z: x << bits | y & mask, wider)
    if bits == 32:
        expected["mad24(x >> 8, y >> 8, z)"] = table(lambda x, y, z: (x >> 8) * (y >> 8) + z)
        expected["mul24(x >> 8, y >> 8)"] = table(lambda x, y, z: (x >> 8) * (y >> 8))
    if info.min:
        expected[f"any(({type}3)(x, y, z))"] = table(lambda *row: min(row) < 0, np.int32)
        expected[f"all(({type}3)(x, y, z))"] = table(lambda *row: max(row) < 0, np.int32)
    x, y, z = np.array(rows, dtype).T
    cpu.check(expected, x=x, y=y, z=z)


@pytest.mark.parametrize("type", REALS)
def test_relational_functions(cpu, type):
    corners = reference.edges(DTYPES[type])
    x, y = np.repeat(corners, len(corners)), np.tile(corners, len(corners))
    truths = {
        "isequal(x, y)": x == y,
        "isnotequal(x, y)": x != y,
        "isgreater(x, y)": x > y,
        "isgreaterequal(x, y)": x >= y,
        "isless(x, y)": x < y,
        "islessequal(x, y)": x <= y,
        "islessgreater(x, y)": (x < y) | (x > y),
        "isordered(x, y)": ~np.isnan(x) & ~np.isnan(y),
        "isunordered(x, y)": np.isnan(x) | np.isnan(y),
        "isfinite(x)": np.isfinite(x),
        "isinf(x)": np.isinf(x),
        "isnan(x)": np.isnan(x),
        "isnormal(x)": np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).smallest_normal),
        "signbit(x)": np.signbit(x),
    }
    cpu.check({call: np.int32(truth) for call, truth in truths.items()}, x=x, y=y)
    lanes = {call: -truth.astype(f"i{x.itemsize}").reshape(-1, 2) for call, truth in truths.items()}
    cpu.check(lanes, x=x.reshape(-1, 2), y=y.reshape(-1, 2))


@pytest.mark.parametrize("type", REALS)
def test_common_functions_broadcast_scalars(cpu, type):
    x = np.array([[-2, -0.0], [0.25, 0.5], [1, 3], [0, 0.75]], DTYPES[type])
    s = np.array([0.5, 0.25, 1, 0], x.dtype)
    column, t = s[:, None], x.clip(0, 1) + 0
    expected = {
        "clamp(x, s - 1, s + 1)": np.minimum(np.maximum(x, column - 1), column + 1),
        "max(x, s)": np.maximum(x, column),
        "min(x, s)": np.minimum(x, column),
        "mix(x, x + 4, s)": x + 4 * column,
        "step(s, x)": (x >= column).astype(x.dtype),
        "smoothstep(0 * s, 0 * s + 1, x)": t * t * (3 - 2 * t),
        "sign(x)": np.copysign(np.sign(x), x),
        "sign(x * NAN)": np.zeros_like(x),
        "degrees(x)": x * x.dtype.type(180 / np.pi),
        "radians(x)": x * x.dtype.type(np.pi / 180),
    }
    cpu.check(expected, x=x, s=s)


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_geometry_at_every_scale(cpu, type, width):
    info, generator = np.finfo(DTYPES[type]), np.random.default_rng(width)
    a, b = np.float64(generator.integers(1, 64, (2, 64, width)) * generator.choice([-1, 1], width))
    scale = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 8, 64).round())
    norm, vector = np.linalg.norm(a, axis=1), type + str(width).replace("1", "")
    expected = {
        "dot(a, b)": (a * b).sum(1),
        "distance(a, b)": np.linalg.norm(a - b, axis=1),
        "length(a * scale)": norm * scale,
        "normalize(a * scale)": a / norm[:, None],
    }
    if width >= 3:
        expected["cross(a, b)"] = np.pad(np.cross(a[:, :3], b[:, :3]), [(0, 0), (0, width - 3)])
    if type == "float":
        expected["fast_length(a)"] = norm
        expected["fast_distance(a, b)"] = expected["distance(a, b)"]
        expected["fast_normalize(a)"] = expected["normalize(a * scale)"]
    a, b, scale = (array.squeeze().astype(info.dtype) for array in (a, b, scale))
    types = {call: vector if wanted.ndim == 2 else type for call, wanted in expected.items()}
    for call, got in cpu.evaluate(types, a=a, b=b, scale=scale).items():
        wanted, least = expected[call].squeeze(), info.smallest_subnormal
        np.testing.assert_allclose(got, wanted, 4 * info.eps, least, err_msg=call)


@pytest.mark.parametrize("type", REALS)
def test_geometry_of_special_vectors(cpu, type):
    p = np.array([[0, -0.0], [-np.inf, 5], [np.nan, 1]], DTYPES[type])
    unit = np.array([[0, -0.0], [-1, 0], [np.nan, np.nan]], p.dtype)
    got = cpu.evaluate({"normalize(p)": f"{type}2", "length(p)": type}, p=p)
    np.testing.assert_allclose(got["normalize(p)"], unit, 2 * np.finfo(p.dtype).eps)
    np.testing.assert_array_equal(got["length(p)"], [0, np.inf, np.nan])


@pytest.mark.parametrize(("type", "inputs", "outputs"), [("char", 16, 2), ("double", 2, 8)])
def test_shuffles_ignore_high_bits_of_the_mask(cpu, type, inputs, outputs):
    generator = np.random.default_rng(0)
    x, y = generator.integers(-99, 99, (2, 50, inputs)).astype(DTYPES[type])
    mask = generator.integers(0, 256, (50, outputs))
    expected = {
        "shuffle(x, mask)": np.take_along_axis(x, mask % inputs, 1),
        "shuffle2(x, y, mask)": np.take_along_axis(np.hstack([x, y]), mask % (2 * inputs), 1),
    }
    cpu.check(expected, x=x, y=y, mask=mask.astype(f"u{x.itemsize}"))
