"""Prints the worst error of each math function on the built-in device, as a Markdown table.

    python tools/sweep_math.py [--floats N] [--doubles N] [NAME ...]

The references and inputs are those of the tests. The exit status is 1 if a limit is exceeded.
"""

from __future__ import annotations

import argparse
import runpy
import sys
from pathlib import Path

TESTS = Path(__file__).parent.parent / "tests" / "builtins"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the functions to sweep; all by default")
    parser.add_argument("--floats", type=int, default=2_000_000, help="random inputs for float")
    parser.add_argument("--doubles", type=int, default=40_000, help="random inputs for double")
    options = parser.parse_args()
    reference = runpy.run_path(str(TESTS / "math_reference.py"))
    harness = runpy.run_path(str(TESTS / "builtin_harness.py"))
    exceeded = False
    print("| Function | Limit | float | double |\n|---|---|---|---|")
    with harness["create_context"]() as context:
        cpu = harness["Harness"](context)
        for function in reference["FUNCTIONS"]:
            if options.names and function.name not in options.names:
                continue
            worst = []
            for type, count in ("float", options.floats), ("double", options.doubles):
                arguments = reference["inputs"](function, harness["DTYPES"][type], count, seed=1)
                results = cpu.call(function.name, type, arguments)
                worst.append(reference["ulp_errors"](function, arguments, results).max())
            exceeded |= max(worst) > function.limit
            print(f"| `{function.name}` | {function.limit} | {worst[0]:.2f} | {worst[1]:.2f} |")
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
