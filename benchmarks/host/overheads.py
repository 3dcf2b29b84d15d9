"""Launches and transfers beside plain pyopencl, on every driver's device.

Run it as `python benchmarks/host/overheads.py`. The two take turns; a figure is a median.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl

from jocl import CLContext, CLPlatform

cl: Any = pyopencl
SOURCE = """kernel void axpy(global float *y, global const float *x, float a, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
}"""
ITEMS = 1024
TRANSFER_BYTES = 128 << 20
Step = Callable[[], object]


def race(steps: list[Step], repeats: int, settle: Step = lambda: None) -> list[float]:
    """Seconds a call, for each step."""
    samples: list[list[float]] = [[] for _ in steps]
    for _ in range(9):
        for step, times in zip(steps, samples, strict=True):
            start = perf_counter()
            for _ in range(repeats):
                step()
            times.append((perf_counter() - start) / repeats)
            settle()
    return [statistics.median(times) for times in samples]


def launches(context: CLContext, peer: Any) -> None:
    queue = context.create_command_queue()
    kernel = context.create_program(SOURCE).build().create_kernel("axpy")
    y, x = (context.create_buffer(ITEMS, dtype=np.float32) for _ in range(2))
    their_kernel = cl.Program(peer.context, SOURCE).build(cache_dir=False).axpy
    flags, zeros = cl.mem_flags.COPY_HOST_PTR, np.zeros(ITEMS, np.float32)
    their_y, their_x = (cl.Buffer(peer.context, flags, hostbuf=zeros) for _ in range(2))
    a, n = np.float32(2), np.int32(ITEMS)

    def their_launch() -> None:
        cl.enqueue_nd_range_kernel(peer, their_kernel, (ITEMS,), None)
        peer.finish()

    ours, theirs = race(
        [
            lambda: queue.put_nd_range_kernel(kernel.set_args(y, x, 2.0, ITEMS), ITEMS),
            lambda: their_kernel(peer, (ITEMS,), None, their_y, their_x, a, n),
        ],
        500,
        lambda: (queue.finish(), peer.finish()),
    )
    print(f"  set 4 arguments + launch  {ours * 1e6:7.1f} us, pyopencl {theirs * 1e6:7.1f} us")
    ours, theirs = race(
        [lambda: queue.put_nd_range_kernel(kernel, ITEMS).finish(), their_launch], 500
    )
    print(f"  launch + finish           {ours * 1e6:7.1f} us, pyopencl {theirs * 1e6:7.1f} us")


def transfers(context: CLContext, peer: Any) -> None:
    queue, buffer = (
        context.create_command_queue(),
        context.create_buffer(TRANSFER_BYTES, dtype="u1"),
    )
    buffer.array[:] = 1
    theirs = cl.Buffer(peer.context, cl.mem_flags.READ_WRITE, TRANSFER_BYTES)
    locked = cl.Buffer(peer.context, cl.mem_flags.ALLOC_HOST_PTR, TRANSFER_BYTES)
    access = cl.map_flags.READ | cl.map_flags.WRITE
    mapped, _ = cl.enqueue_map_buffer(peer, locked, access, 0, (TRANSFER_BYTES,), np.uint8)
    mapped[:] = ordinary = np.ones(TRANSFER_BYTES, np.uint8)
    directions: dict[str, list[Step]] = {
        "write": [
            lambda: queue.put_write_buffer(buffer),
            lambda: cl.enqueue_copy(peer, theirs, mapped),
            lambda: cl.enqueue_copy(peer, theirs, ordinary),
        ],
        "read": [
            lambda: queue.put_read_buffer(buffer),
            lambda: cl.enqueue_copy(peer, mapped, theirs),
            lambda: cl.enqueue_copy(peer, ordinary, theirs),
        ],
    }
    for name, steps in directions.items():
        ours, best, plain = (TRANSFER_BYTES / seconds / 1e9 for seconds in race(steps, 2))
        print(f"  {name:25} {ours:7.1f} GB/s, page-locked {best:.1f}, ordinary NumPy {plain:.1f}")


def main() -> None:
    for platform in CLPlatform.list_platforms(backend="pyopencl"):
        native = next(each for each in cl.get_platforms() if each.name.strip() == platform.name)
        for device, twin in zip(platform.list_devices(), native.get_devices(), strict=True):
            print(f"{device.name} (driver {device.driver_version})")
            with CLContext.create(device) as context:
                their_context = cl.Context([twin])  # Intel's queue does not keep it alive
                peer = cl.CommandQueue(their_context)
                launches(context, peer)
                transfers(context, peer)


if __name__ == "__main__":
    main()
