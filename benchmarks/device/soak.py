"""Shows that memory, threads and file descriptors stay flat on the built-in device. Linux only.

    python benchmarks/device/soak.py [--cycles 10000] [--launches 1000000]

Every cycle builds a program that no cache has seen, runs it and releases it.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time

import numpy as np
from family import family_memory

import jocl

SOURCE = "kernel void add(global int *v) { v[get_global_id(0)] += STEP; }"
ALLOWED_GROWTH_MB = 20


def census(label: str) -> float:
    own, *compilers = family_memory(os.getpid(), "VmRSS")
    threads, descriptors = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
    print(
        f"{label:<28} {own:6.1f} MB, {threads} threads, {descriptors} descriptors; "
        f"{len(compilers)} compiler processes, {sum(compilers):.0f} MB"
    )
    return own


def cycle(context: jocl.CLContext, queue: jocl.CLCommandQueue, step: int, launches: int) -> None:
    with (
        context.create_program(SOURCE).build(f"-DSTEP={step}") as program,
        program.create_kernel("add") as kernel,
        context.create_buffer(np.zeros(1024, np.int32)) as values,
    ):
        kernel.set_args(values)
        for _ in range(launches):
            queue.put_nd_range_kernel(kernel, 1024)
        queue.put_read_buffer(values)
        assert (values.array == step * launches).all()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10_000)
    parser.add_argument("--launches", type=int, default=1_000_000)
    arguments = parser.parse_args()
    (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
    with (
        tempfile.TemporaryDirectory() as cache,
        jocl.CLContext.create(platform=platform) as context,
    ):
        os.environ["JOCL_CACHE_DIR"] = cache
        queue = context.create_command_queue()
        for step in range(-20, 0):
            cycle(context, queue, step, 100)
        before = census("warm")
        start = time.perf_counter()
        for step in range(arguments.cycles):
            cycle(context, queue, step, 1)
        census(f"{arguments.cycles} cycles, {time.perf_counter() - start:.0f} s")
        start = time.perf_counter()
        cycle(context, queue, 1, arguments.launches)
        growth = (
            census(f"{arguments.launches} launches, {time.perf_counter() - start:.1f} s") - before
        )
    print(f"growth: {growth:.1f} MB")
    return int(growth > ALLOWED_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
