"""Seeded kernels made of the address patterns that the vectoriser treats specially.

Their ranges are wide enough for whole tuned gangs, and their reads stray out of bounds, where the
built-in device gives zero. So the reference is the same device, one lane wide.

    python -m tests.differential.addresses FIRST_SEED LAST_SEED
"""

import math
import os
import sys
import warnings
from random import Random

import numpy as np

import jocl

SIZE = 6000
_TYPES = ("uchar", "short", "int", "long", "float")
_ONE_LANE = {"scalars": "-jocl-lanes=1 -jocl-disable=bundles", "one lane": "-jocl-lanes=1"}
_LAUNCHES = [
    ((1100,), None),
    ((1000,), None),
    ((512,), (128,)),
    ((288,), (96,)),
    ((150, 13), None),
    ((64, 32), (16, 16)),
    ((70, 70), (10, 7)),
    ((3, 400), None),
    ((80, 8, 2), (8, 8, 1)),
]


def random_index(random, depth):
    if depth == 0:
        return random.choice(["x", "x", "id", "id", "y", "(uint)x", "get_global_id(0)", "j"])
    a = random_index(random, depth - 1)
    fixed = random.choice(["n", "m", "j", "y", "1", "3", "16", "64", "100", "255", "-7"])
    size = random.choice(["n", "m", "64", "100", "256", "7"])
    return random.choice(
        [
            f"({a} + {fixed})",
            f"({a} - {fixed})",
            f"({fixed} + 400 - {a})",
            f"({a} * {random.choice([2, 3, 4, 5, 8, 16, 'm'])})",
            f"(y * n + {a})",
            f"({a} % {size})",
            f"({a} / {size})",
            f"({a} & ({size} - 1))",
            f"({a} & ~({size} - 1))",
            f"({a} {random.choice('^|&')} {size})",
            f"({a} >> {random.choice(['1', '4', '6', 'm'])})",
            f"clamp((int){a}, 0, {size})",
            f"min((uint){a}, (uint){size})",
            f"((int){a} < 0 ? {a} + n : {a})",
            f"({a} >= {size} ? {size} : {a})",
            f"((int){a} < 0 ? -{a} : {a} >= {size} ? 2 * {size} - {a} - 2 : {a})",
            f"{random.choice(['min', 'max'])}((int){a}, 2 * {size} - (int){a})",
            f"(int)abs((int){a} - {fixed})",
            f"({random.choice(['uchar', 'char', 'ushort', 'uint', 'long'])}){a}",
            f"(int)({a} + 0x7fffff00u) / 4096",
            f"(ints[{a}] & 1023)",
            f"convert_int_sat({a} * {random.choice(['0.3f', '0.7f', '1.9f', '5.5f'])})",
            f"({a} / {random.choice([2, 3])})",
        ]
    )


def random_condition(random):
    value = random_index(random, random.randint(0, 1))
    comparison = random.choice(["<", "<=", ">", ">=", "==", "!="])
    return f"{value} {comparison} {random.choice(['n', 'm', '0', '40', '130', 'y'])}"


def _read(random):
    type, index = random.choice(_TYPES), random_index(random, random.randint(0, 3))
    width = random.choice([2, 3, 4, 8])
    return random.choice(
        [
            f"h = h * 31 + (int){type}s[{index}];",
            f"h += (int){type}s[{index}] - 3 * (int){type}s[{index} + {random.randint(-2, 3)}];",
            "".join(f"h = h * 7 + (int){type}s[{index} * {width} + {k}];" for k in range(width)),
            f"{{ {type}{width} v = vload{width}({index}, {type}s);"
            f" h ^= (int)v.s0 + (int)v.s{width - 1}; }}",
            f"for (int k = 0; k < m; k++) h = h * 5 + (int){type}s[{index} * m + k];",
        ]
    )


def _write(random):
    """Each item has 8 elements of each output, in a layout that is the same throughout."""
    type, width = random.choice(_TYPES), random.choice([1, 1, 2, 3, 4, 8])
    step = {"uchar": 8, "short": 4, "int": 1, "long": -1, "float": 8}[type]
    width = min(width, abs(step))
    at = f"{type}_out + {'count' if step < 0 else 0} + id * {step}"
    values = [f"({type})((h >> {k}) & 127)" for k in range(width)]
    if width > 1 and random.random() < 0.5:
        return f"vstore{width}(({type}{width})({', '.join(values)}), 0, {at});"
    between = [_read(random), f"h += (int)({at})[{random.randrange(width)}];", ""]
    return "".join(
        f"({at})[{k}] = {value};{random.choice(between)}" for k, value in enumerate(values)
    )


def _statements(random, depth, count):
    made = []
    for _ in range(count):
        kind = random.random() if depth else 1
        inner = kind < 0.4 and _statements(random, depth - 1, random.randint(1, 2))
        if kind < 0.25:
            made.append(f"if ({random_condition(random)}) {{ {inner} }}")
        elif kind < 0.4:
            made.append(f"for (int j = -1; j < {random.choice(['2', 'm'])}; j++) {{ {inner} }}")
        elif kind < 0.45:
            made.append(f"if ({random_condition(random)}) return;")
        else:
            made.append(_read(random) if random.random() < 0.85 else _write(random))
    return "\n".join(made)


def _body(random):
    group = random.choice(["", "", "h += get_local_id(0) / 1024;", "barrier(CLK_LOCAL_MEM_FENCE);"])
    return f"""
        uint h = 1;
        {group}
        {_statements(random, 2, random.randint(1, 4))}
        {_write(random)}
        int_out[id] = h;"""


def make_kernel(random, make_body=_body):
    parameters = [f"global const {t} *{t}s" for t in _TYPES] + [
        f"global {t} *{t}_out" for t in _TYPES
    ]
    return f"""kernel void test({", ".join(parameters)}, int n, int m, int count) {{
        int x = get_global_id(0), y = get_global_id(1), j = 2;
        int id = (get_global_id(2) * get_global_size(1) + y) * get_global_size(0) + x;
        {make_body(random)}
    }}"""


def _run(context, source, options, inputs, launch, numbers):
    queue, count = context.create_command_queue(), math.prod(launch[0])
    outputs = [context.create_buffer(np.zeros(8 * count, each.dtype)) for each in inputs]
    kernel = (
        context.create_program(source)
        .build("-w -jocl-lenient-reads", options)
        .create_kernel("test")
    )
    kernel.set_args(*map(context.create_buffer, inputs), *outputs, *numbers, count)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        queue.put_nd_range_kernel(kernel, *launch).finish()
    for output in outputs:
        queue.put_read_buffer(output)
    return [output.array.tobytes() for output in outputs], bool(caught)


def failing_ways(
    seed,
    set_environment,
    tunings=("off", "now:0", "now:1", "now:2", "now:3", "now:4"),
    option="",
    make_body=_body,
):
    """The values of JOCL_TUNE under which the results, or the warning, are not as for scalars."""
    random, data = Random(seed), np.random.default_rng(seed)
    source, launch = make_kernel(random, make_body), random.choice(_LAUNCHES)
    numbers = random.choice([64, 100, 150, 256]), random.choice([1, 2, 5, 9])
    inputs = [data.integers(0, 120, SIZE).astype(t) for t in ("u1", "i2", "i4", "i8", "f4")]
    (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
    results = {}
    for way in *_ONE_LANE, *tunings:
        set_environment("JOCL_TUNE", "off" if way in _ONE_LANE else way)
        with jocl.CLContext.create(platform=platform) as context:
            options = _ONE_LANE.get(way, option)
            results[way] = _run(context, source, options, inputs, launch, numbers)
    return [way for way in results if results[way] != results["scalars"]]


def main(make_body=_body):
    first, last = map(int, sys.argv[1:])
    failures = 0
    for seed in range(first, last + 1):
        if ways := failing_ways(seed, os.environ.__setitem__, make_body=make_body):
            failures += 1
            print(
                f"seed {seed} differs with JOCL_TUNE={ways}",
                make_kernel(Random(seed), make_body),
                sep="\n",
                flush=True,
            )
    print(f"{last + 1 - first} kernels, {failures} failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
