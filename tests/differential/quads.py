"""Seeded kernels that compute in `float4` and `int4`, which the compiler often keeps packed.

They take the arguments of those in `addresses`, and have the same reference.

    python -m tests.differential.quads FIRST_SEED LAST_SEED
"""

from .addresses import main, random_condition, random_index

_SWIZZLES = ("wzyx", "yzxw", "xxxx", "zzww", "xyzx")
_REDUCTIONS = ("/ (int4)(3, m, 7, 35)", "% (int4)(3, 3, 3, n)", ">> (int4)(n, n, 33 + m, 2)")
_ENDINGS = (
    *["vstore4(fmin(a + b, 1e30f), own, float_out);"] * 3,
    "float_out[4 * own] = fmin(a.x - a.y + a.z * a.w + b.x + b.w, 1e30f);",
)


def _place(random):
    usual = ["id % 1200", "x", "x + j + 1", "y * n + x", "y", "j + 1", "2 * x", "1200 - x"]
    return random.choice(usual) if random.random() < 0.7 else random_index(random, 2)


def _scalar(random):
    return random.choice(["0.5f", "(float)m", "s", "a.y", "b.w", f"floats[{_place(random)}]"])


def _load(random):
    at = _place(random)
    return random.choice(
        [
            *[f"vload4({at}, floats)"] * 6,
            f"vload8({at}, floats).{random.choice(['lo', 'hi', 'even'])}",
            f"vload4(0, floats + ({at}))",
            f"convert_float4(vload4({at}, ints) ^ 5)",
            f"(vload4({at}, floats) + vload4(({at}) + 1, floats))",
        ]
    )


def _value(random, depth):
    if depth == 0:
        return random.choice(["a", "b", _load(random), _load(random)])
    left, right = _value(random, depth - 1), _value(random, random.randrange(depth))
    return random.choice(
        [
            *[f"({left} {symbol} {right})" for symbol in "++--"],
            f"({left} * {_scalar(random)} * 0.01f + {right})",
            f"mix({left}, {right}, 0.25f)",
            f"({left} * (float4)(0.5f, 0.25f, m, 1))",
            f"{random.choice(['fmin', 'fmax'])}({left}, {right})",
            f"select({left}, {right}, {left} > 60)",
            f"({random_condition(random)} ? {left} : {right})",
            f"sqrt(fabs({left}))",
            f"convert_float4(convert_int4_sat({left}) / (m + 1) >> 1)",
            f"convert_float4(convert_int4_sat({left}) {random.choice(_REDUCTIONS)})",
            f"({left}).{random.choice(_SWIZZLES)}",
            f"(float4)(({left}).xyz, {_scalar(random)})",
            f"(float4)(({left}).xy, ({right}).zw)",
        ]
    )


def _write(random):
    # Which NaN an operation gives is not fixed, so none is stored.
    value, other = (f"fmin({_value(random, random.randint(0, most))}, 1e30f)" for most in (2, 1))
    return random.choice(
        [
            *[f"vstore4({value}, own, float_out);"] * 4,
            f"vstore4(convert_int4_sat({value}), id, int_out);",
            f"vstore8((float8)({value}, {other}), id, (global float *)long_out);",
            f"vstore4({value}, count - 1 - id, (global float *)short_out);",
        ]
    )


def _statements(random, depth, count):
    made = []
    for _ in range(count):
        kind = random.random() if depth else 1
        first, second = (kind < 0.5 and _statements(random, depth - 1, 2) for _ in range(2))
        if kind < 0.2:
            made.append(f"if ({random_condition(random)}) {{ {first} }} else {{ {second} }}")
        elif kind < 0.5:
            bound = random.choice(["2", "m", "m", "x % 3"])
            leave = random.choice(["", "", "if (a.x > 90) break;", "if (x % 5 == j) continue;"])
            made.append(f"for (int j = -1; j < {bound}; j++) {{ {first} {leave} {second} }}")
        elif kind < 0.6:
            made.append(random.choice(["s = a.x - b.z;", "a.w = s;", "b.xyz *= 0.5f;"]))
        elif random.random() < 0.85:
            made.append(f"{random.choice('ab')} {random.choice(['=', '+='])} {_value(random, 2)};")
        else:
            made.append(_write(random))
    return "\n".join(made)


def make_body(random):
    own = random.choice(["id", "id", "id", "2 * id", "id ^ 1", "(id ^ 5) + id / 8 * 8"])
    through_tile = f"""
        local float4 tile[512];
        int rank = get_local_id(1) * get_local_size(0) + get_local_id(0);
        int at = rank % 256 * {random.randint(1, 2)};
        if (rank < 256) tile[at] = a + b;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (rank < 256 && {random_condition(random)}) tile[at] += {_value(random, 1)};
        barrier(CLK_LOCAL_MEM_FENCE);
        if (rank < 256) a += tile[at];"""
    return f"""
        int own = {own};
        float s = x * 0.125f;
        float4 a = {_load(random)}, b = 1;
        {_statements(random, 2, random.randint(1, 3))}
        {through_tile if random.random() < 0.25 else ""}
        {random.choice(_ENDINGS)}"""


if __name__ == "__main__":
    main(make_body)
