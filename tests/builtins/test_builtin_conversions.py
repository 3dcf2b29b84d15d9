"""convert_ with saturation and rounding, and the loads and stores of halves."""

import math

import numpy as np
import pytest
from builtin_harness import DTYPES, INTEGERS, REALS

MODES = {"_rte": round, "_rtz": math.trunc, "_rtp": math.ceil, "_rtn": math.floor}


def values(type):
    """Each side of every type's bounds, and of the integers at which reals stop being exact."""
    near = [
        sign * (2**bits + offset)
        for bits in (0, 7, 8, 15, 16, 24, 25, 31, 32, 53, 54, 63, 64)
        for offset in (-129, -2, -1, 0, 1, 2, 3, 129)
        for sign in (1, -1)
    ]
    if type in INTEGERS:
        info = np.iinfo(DTYPES[type])
        return np.array([n for n in near if info.min <= n <= info.max], DTYPES[type])
    odd = [0.1, 0.5, 1.5, 2.5, 126.5, 127.5, 254.5, 255.5, 1e-46, 1e-40, 1e39, math.inf, math.nan]
    return np.array([*map(float, near), *odd, *(-x for x in odd)], DTYPES[type])


def saturated(x, mode, type):
    info = np.iinfo(DTYPES[type])
    if math.isnan(x):
        return 0
    return min(max(x if math.isinf(x) else MODES[mode](x), info.min), info.max)


def directed(x, mode, dtype):
    """Python compares its integers and floats exactly, which NumPy does not."""
    nearest = x.astype(dtype)
    below, above = np.array(
        [(a < b, a > b) for a, b in zip(nearest.tolist(), x.tolist(), strict=True)]
    ).T
    up = {"_rte": False, "_rtp": below, "_rtn": False, "_rtz": below & (x < 0)}[mode]
    down = {"_rte": False, "_rtp": False, "_rtn": above, "_rtz": above & (x > 0)}[mode]
    result = np.where(up, np.nextafter(nearest, dtype(np.inf)), nearest)
    return np.where(down, np.nextafter(nearest, dtype(-np.inf)), result)


@pytest.mark.parametrize("source", DTYPES)
def test_saturation_and_directed_rounding(cpu, source):
    x = values(source)
    expected = {
        f"convert_{target}_sat{mode}(x)": np.array(
            [saturated(value, mode, target) for value in x.tolist()], DTYPES[target]
        )
        for target in INTEGERS
        for mode in (MODES if source in REALS else ["_rtz"])
    }
    for target in REALS:
        for mode in MODES:
            expected[f"convert_{target}{mode}(x)"] = directed(x, mode, DTYPES[target])
    cpu.check(expected, x=x)


def test_vectors_and_defaults(cpu):
    x = np.float32([[-2.5, 1.5, 300.7], [0.5, -0.2, 3.5]])
    expected = {
        "convert_int3(x)": np.int32(x),
        "convert_short3_rte(x)": np.int16(np.rint(x)),
        "convert_long3_rtn(x)": np.int64(np.floor(x)),
        "convert_char3(convert_int3_rtp(x))": np.int32(np.ceil(x)).astype(np.int8),
        "convert_uchar3_sat(x)": np.uint8(x.clip(0, 255)),
        "convert_double3(x)": np.float64(x),
    }
    cpu.check(expected, x=x)


def test_every_half_loads(cpu):
    halves = np.arange(1 << 16, dtype=np.uint16)
    cpu.check(
        {"vload_half(i, (global half *)all_h)": np.float32(halves.view(np.float16))}, h=halves
    )


@pytest.mark.parametrize("type", REALS)
def test_halves_round_in_each_mode(cpu, type):
    exact = np.arange(0, 0x7C00, 7, dtype=np.uint16).view(np.float16).astype(DTYPES[type])
    ties = exact + np.spacing(exact.astype(np.float16)).astype(exact.dtype) / 2
    x = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, np.array([65504, 65519, 65520, 1e9, np.inf, np.nan, 1e-40], x.dtype)])
    x = np.concatenate([x, -x])
    expected = {
        f"(vstore_half{mode}(x, 0, p), vload_half(0, p))": np.float32(
            directed(x, mode or "_rte", np.float16)
        )
        for mode in ("", *MODES)
    }
    cpu.check(expected, "ushort bits; half *p = (half *)&bits;", x=x)


@pytest.mark.parametrize(("form", "stride"), [("_half3", 3), ("a_half3", 4), ("_half8", 8)])
def test_half_vectors_are_spaced_by_their_form(cpu, form, stride):
    kernel = cpu.build(f"""kernel void test(constant half *from, global half *to) {{
        size_t i = get_global_id(0);
        vstore{form}_rtz(2 * vload{form}(i, from), i, to);
    }}""")
    source = np.arange(11 * stride, dtype=np.float16).reshape(11, stride)
    target = np.zeros_like(source)
    cpu.launch(kernel, 11, source, target)
    np.testing.assert_array_equal(target, 2 * source * (np.arange(stride) < int(form[-1])))
