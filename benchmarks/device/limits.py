"""This machine's memory bandwidth and FMA rate, and the least time that they allow a workload."""

from __future__ import annotations

import os
import time

import numpy as np

import jocl

SOURCE = """
kernel void stream(global float *to, global const float *from) {
    to[get_global_id(0)] += from[get_global_id(0)];
}
kernel void chains(global float *to, float by) {
    float8 x = to[get_global_id(0)] + (float8)(0, 1, 2, 3, 4, 5, 6, 7);
    for (int i = 0; i < 4096; i++) x = fma(x, by, by);
    to[get_global_id(0)] = dot(x.lo, x.hi);
}
"""
FLOATS, CHAINS = 32 << 20, 1 << 15

# The bytes that a workload must move, and the operations that it must do on a lane.
NEEDS = {
    "saxpy": (12 * 16e6, 16e6),
    "mandelbrot": (5.2e6, 7 * 71.3e6),
    "nbody": (0.3e6, 17 * 4096**2),
    "black_scholes": (20 * 3e6, 110 * 3e6),
    "matmul_naive": (3.2e6, 512 * 560 * 480),
    "matmul_tiled": (3.2e6, 512 * 560 * 480),
    "reduction": (4 * 8e6, 8e6),
    "scan": (16 * 2e6, 9 * 2e6),
    "histogram": (12e6, 12e6),
    "convolution": (8 * 1280 * 720, 49 * 1280 * 720),
    "transpose": (8 * 3000 * 2500, 0),
    "spmv_csr": (8 * 6e6 + 12 * 5e5, 6e6),
    "bitonic_sort": (8 * 2**16, 8 * 136 * 2**15),
    "sha256": (96 * 2**17, (128 * 17 + 48 * 11) * 2**17),
    "raytracer": (16 * 800 * 600, 12 * 24 * 800 * 600),
    "image_resample": (4 * (640 * 480 + 960 * 540), 80 * 960 * 540),
}


def best_time(queue: jocl.CLCommandQueue, kernel: jocl.CLKernel, items: int) -> float:
    times = []
    for _ in range(30):
        start = time.perf_counter()
        queue.put_nd_range_kernel(kernel, items).finish()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    os.environ["JOCL_TUNE"] = "now"
    (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
    with jocl.CLContext.create(platform=platform) as context:
        queue, program = context.create_command_queue(), context.create_program(SOURCE).build()
        a, b = (context.create_buffer(np.ones(FLOATS, np.float32)) for _ in range(2))
        stream = program.create_kernel("stream").set_args(a, b)
        chains = program.create_kernel("chains").set_args(a, 0.5)
        bandwidth = 12 * FLOATS / best_time(queue, stream, FLOATS)
        rate = 8 * 4096 * CHAINS / best_time(queue, chains, CHAINS)
    print(f"{bandwidth / 1e9:.1f} GB/s, {rate / 1e9:.0f} billion FMAs a second")
    for name, (size, operations) in NEEDS.items():
        seconds, limit = max((size / bandwidth, "memory"), (operations / rate, "arithmetic"))
        print(f"{name:16}{seconds * 1e3:6.1f} ms  {limit}")


if __name__ == "__main__":
    main()
