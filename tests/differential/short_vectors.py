"""Seeded kernels in `float2`, `uchar4` and the like, which tuned code often keeps packed.

They take the arguments of those in `addresses`, and have the same reference.

    python -m tests.differential.short_vectors FIRST_SEED LAST_SEED
"""

from .addresses import main, random_condition

_PLACES = ("x", "x", "x + j + 1", "x + j + 1", "y * n + x", "id", "(x & m) + x", "y", "1400 + x")


def _load(random, width):
    at = random.choice(_PLACES)
    if width == 2:
        return random.choice([f"vload2({at}, floats)"] * 4 + [f"vload4({at}, floats).hi"])
    return f"((global const float{random.choice('34')} *)floats)[{at}].xyz"


def _value(random, width, depth):
    if depth == 0:
        return random.choice(["a", _load(random, width), _load(random, width)])
    left, right = _value(random, width, depth - 1), _value(random, width, depth - 1)
    return random.choice(
        [
            *[f"({left} {symbol} {right})" for symbol in "+++-"],
            f"({left} * {random.choice(['s', 'm', 'floats[x]'])} * 0.01f + {right})",
            f"fmax({left}, {right}).{'yxz'[:width]}",
            f"select({left}, {right}, {left} > 60)",
            f"({random_condition(random)} ? {left} : {right})",
            f"convert_float{width}(convert_int{width}_sat({left}) / (m + 1) >> 1)",
        ]
    )


def _integers(random, type, width, depth):
    vector = f"{type}{width}"
    if depth == 0:
        return random.choice(["a", *[f"vload{width}({random.choice(_PLACES)}, {type}s)"] * 3])
    left, right = (_integers(random, type, width, depth - 1) for _ in range(2))
    real = f"convert_{random.choice(['float', 'double'])}{width}"
    return random.choice(
        [
            *[f"({left} {symbol} {right})" for symbol in "+-^*"],
            f"{random.choice(['min', 'add_sat', 'rhadd', 'mul_hi'])}({left}, {right})",
            f"select({left}, {right}, {left} > ({type})60)",
            f"({random_condition(random)} ? {left} : {right}).{'yxwz'[:width]}",
            f"({left} / ({type})(m + 1) >> ({type})1)",
            f"convert_{vector}_sat({real}({left}) * (x * 0.125f) + {real}({right}))",
        ]
    )


def _integer_body(random):
    type, width = random.choice(["uchar", "uchar", "short", "long"]), random.choice((2, 4, 4))
    step, last = (_integers(random, type, width, depth) for depth in (2, 1))
    return f"""
        {type}{width} a = 1;
        for (int j = -1; j < {random.choice(["2", "m", "x % 3"])}; j++) a += {step};
        a ^= {last};
        {random.choice(["", "", f"if ({random_condition(random)})"])}
            vstore{width}(a, {random.choice(["id", "id", "id ^ 1"])}, {type}_out);"""


def make_body(random):
    if random.random() < 0.5:
        return _integer_body(random)
    width = random.choice((2, 2, 3))
    first, step, last = (_value(random, width, depth) for depth in (1, 2, 1))
    bound, own = random.choice(["2", "m", "x % 3"]), random.choice(["id", "id", "id ^ 1"])
    leave = random.choice(["", "", "if (a.x > 90) break;", "if (x % 5 == j) continue;"])
    beside = random.choice(["", "s += m;"])
    store = random.choice(
        [f"vstore{width}(a, {own}, float_out);", f"((global float{width} *)float_out)[{own}] = a;"]
    )
    return f"""
        float s = x * 0.125f;
        float{width} a = 1;
        a = {first};
        for (int j = -1; j < {bound}; j++) {{ {leave} a += {step}; {beside} }}
        a = fmin(a + {last}, 1e30f);
        {random.choice(["", "", f"if ({random_condition(random)})"])} {store}"""


if __name__ == "__main__":
    main(make_body)
