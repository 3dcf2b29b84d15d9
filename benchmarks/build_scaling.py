"""How the built-in compiler's time and memory grow with the source, and how soon it refuses.

    python benchmarks/build_scaling.py [--lines 2000 20000] [--shapes kernels straight ...]

Each build is cold, in its own process. Seconds are CPU time; memory is the peak resident size.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable

from jocl.backend.cpu import compiler
from jocl.backend.cpu.binary import Recipe, Unit


def _statement(n: int) -> str:
    forms = (
        f"a = a * {n % 89 + 2}.5f + b;",
        f"b = fmin(b - a * {n % 7 + 1}.0f, c);",
        f"c += v[i + {n % 64}];",
        f"if (a > {n}.0f) a = c - b;",
    )
    return forms[n % len(forms)]


def _kernel(name: str, body: list[str]) -> list[str]:
    head = [f"kernel void {name}(global float *v) {{", "int i = get_global_id(0);"]
    return [*head, "float a = v[i], b = 1, c = 2;", *body, "v[i] = a + b + c; }"]


def kernels(lines: int) -> list[str]:
    """Kernels of 50 lines."""
    starts = range(0, lines, 50)
    bodies = {start: [_statement(start + n) for n in range(46)] for start in starts}
    return [line for start, body in bodies.items() for line in _kernel(f"k{start}", body)]


def straight(lines: int) -> list[str]:
    """One kernel."""
    return _kernel("k", [_statement(n) for n in range(lines - 4)])


def functions(lines: int) -> list[str]:
    """Functions of 20 lines, each called once from one kernel."""
    source, calls = [], []
    for start in range(0, lines, 21):
        source += [f"float f{start}(global float *v, int i, float a) {{ float b = 1, c = 2;"]
        source += [*(_statement(start + n) for n in range(18)), "return a + b + c; }"]
        calls.append(f"a = f{start}(v, i, a);")
    return source + _kernel("k", calls)


def macro_bomb(lines: int) -> list[str]:
    """Past the limit on macro expansion."""
    return [*(f"#define A{n} A{n + 1} A{n + 1}" for n in range(lines)), "A0"]


def call_bomb(lines: int) -> list[str]:
    """Past the limit on inlined size."""
    doubling = [f"void f{n + 1}(global float *v) {{ f{n}(v); f{n}(v); }}" for n in range(lines)]
    first = "void f0(global float *v) { ++*v; }"
    return [first, *doubling, *_kernel("k", [f"f{lines}(v);"])]


SHAPES: dict[str, Callable[[int], list[str]]] = {
    shape.__name__: shape for shape in (kernels, straight, functions, macro_bomb, call_bomb)
}


def measure(shape: str, lines: int) -> tuple[float, float, bool]:
    """Seconds, peak megabytes, and whether it built."""
    source = "\n".join(SHAPES[shape](lines))
    start = time.process_time()
    outcome = compiler.build(
        Recipe("executable", (Unit((("scaling.cl", source),), (), {}),)), "", ""
    )
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), outcome.result is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, nargs="+", default=[2000, 20000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        print(json.dumps(measure(arguments.shapes[0], arguments.lines[0])))
        return
    print(f"{'shape':12}{'lines':>8}{'seconds':>10}{'ms a line':>11}{'peak MB':>9}")
    for shape in arguments.shapes:
        for lines in arguments.lines:
            command = [sys.executable, __file__, "--one", f"--shapes={shape}", f"--lines={lines}"]
            seconds, megabytes, built = json.loads(subprocess.check_output(command))
            rate = f"{seconds / lines * 1e3:.2f}" if built else "refused"
            print(f"{shape:12}{lines:8}{seconds:10.2f}{rate:>11}{megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
