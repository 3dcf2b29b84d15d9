"""How the built-in compiler's time and memory grow with the source, and how soon it refuses.

    python benchmarks/build_scaling.py [--lines 2000 20000] [--shapes kernels straight ...]

Each build is cold, in its own process. Seconds are CPU time, for the build and then for the
machine code of all its kernels; memory is the peak resident size.
"""

from __future__ import annotations

import argparse
import gc
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable

from jocl.backend.compiler import entry_points
from jocl.backend.compiler.products import Product, Recipe, Unit
from jocl.backend.options import Settings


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


def header(lines: int) -> list[str]:
    """The same functions, of which the kernel calls only the first."""
    source = functions(lines)
    start = next(n for n, line in enumerate(source) if line.startswith("kernel"))
    return source[:start] + _kernel("k", ["a = f0(v, i, a);"])


def macro_bomb(lines: int) -> list[str]:
    """Past the limit on macro expansion."""
    return [*(f"#define A{n} A{n + 1} A{n + 1}" for n in range(lines)), "A0"]


def call_bomb(lines: int) -> list[str]:
    """Past the limit on inlined size: a function that holds a barrier cannot be a real call."""
    doubling = [f"void f{n + 1}(global float *v) {{ f{n}(v); f{n}(v); }}" for n in range(lines)]
    first = "void f0(global float *v) { barrier(0); ++*v; }"
    return [first, *doubling, *_kernel("k", [f"f{lines}(v);"])]


SHAPES: dict[str, Callable[[int], list[str]]] = {
    shape.__name__: shape for shape in (kernels, straight, functions, header, macro_bomb, call_bomb)
}


def measure(shape: str, lines: int) -> tuple[float, float | None, float]:
    """Seconds for the build and, unless that was refused, for the code; and peak megabytes."""
    source = "\n".join(SHAPES[shape](lines))
    gc.disable()  # as in a compiler process
    sys.setrecursionlimit(20_000)
    entry_points.rehearse(0, "")
    start = time.process_time()
    recipe = Recipe("executable", (Unit((("scaling.cl", source),), (), {}),))
    result = entry_points.build(recipe, "", "").result
    built, generated = time.process_time(), None
    if result is not None:
        product = Product.decode(result)
        for name in product.kernels:
            gc.collect(0)
            entry_points.generate(product.stored_kernel(name), Settings(), "", ())
        generated = time.process_time() - built
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return built - start, generated, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, nargs="+", default=[2000, 20000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        print(json.dumps(measure(arguments.shapes[0], arguments.lines[0])))
        return
    print(f"{'shape':12}{'lines':>8}{'build s':>10}{'code s':>10}{'peak MB':>9}")
    for shape in arguments.shapes:
        for lines in arguments.lines:
            command = [sys.executable, __file__, "--one", f"--shapes={shape}", f"--lines={lines}"]
            build, code, megabytes = json.loads(subprocess.check_output(command))
            shown = "refused" if code is None else f"{code:.2f}"
            print(f"{shape:12}{lines:8}{build:10.2f}{shown:>10}{megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
