"""Seeded kernels that move runs of bytes and shorts, for which a tuned version has more lanes.

They take the arguments of those in `addresses`, and have the same reference.

    python -m tests.differential.byte_runs FIRST_SEED LAST_SEED
"""

from .addresses import main

_PLACES = ("x", "x + 1", "x - 2", "y * n + x", "clamp(x + j, 0, n)", "2 * x", "999 - x", "x + 5300")
_TESTS = ("a > 60", "a < b", "x < n", "x % 3", "y & 1")


def _value(random, depth):
    if depth == 0:
        read = f"{random.choice(['uchars', 'uchars', 'shorts'])}[{random.choice(_PLACES)}]"
        return random.choice([read, read, read, "a", "b", "uchars[y]", "m"])
    left, right = _value(random, depth - 1), _value(random, random.randrange(depth))
    return random.choice(
        [
            *[f"({left} {symbol} {right})" for symbol in "+-^*"],
            f"{random.choice(['min', 'add_sat', 'abs_diff'])}((uchar){left}, (uchar){right})",
            f"({random.choice(_TESTS)} ? {left} : {right})",
            f"({left} / {random.choice(['9', 'm', f'({right} | 1)'])})",
            f"convert_uchar_sat(exp({left} * 0.01f) + {right})",
        ]
    )


def make_body(random):
    targets = random.sample(["uchar_out[id]", "short_out[id]", "uchar_out[count + 2 * id]"], 2)

    def store(target):
        return f"{random.choice(['', '', f'if ({random.choice(_TESTS)})'])} {target} ="

    return f"""
        uchar a = 3;
        short b = 0;
        a = {_value(random, 1)};
        for (int j = -1; j < {random.choice("2m")}; j++) b += {_value(random, 2)};
        {store(targets[0])} a + b;
        {store(targets[1])} {_value(random, 2)};"""


if __name__ == "__main__":
    main(make_body)
