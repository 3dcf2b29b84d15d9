"""Launches, buffers and transfers beside plain pyopencl, on every driver's device.

Run it as `python benchmarks/host/overheads.py [PLATFORM]`, with part of a platform's name to
measure only that one. The two take turns; a figure is a median.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl

from jocl import CLContext, CLMemory, CLPlatform

cl: Any = pyopencl
SOURCE = """kernel void axpy(global float *y, global const float *x, float a, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
}"""
ITEMS = 1024
TRANSFER_SIZES = 1 << 20, 4 << 20, 16 << 20, 128 << 20, 512 << 20
ACCESS = cl.map_flags.READ | cl.map_flags.WRITE
Step = Callable[[], object]


def race(
    steps: list[Step], repeats: int, settle: Step = lambda: None, rounds: int = 9
) -> list[float]:
    """Seconds a call, for each step."""
    samples: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, times in zip(steps, samples, strict=True):
            start = perf_counter()
            for _ in range(repeats):
                step()
            times.append((perf_counter() - start) / repeats)
            settle()
    return [statistics.median(times) for times in samples]


def show(title: str, ours: float, theirs: float) -> None:
    print(f"  {title:32} {ours * 1e6:8.1f} us,   pyopencl {theirs * 1e6:8.1f} us")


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
    show("set 4 arguments + launch", ours, theirs)
    ours, theirs = race(
        [lambda: queue.put_nd_range_kernel(kernel, ITEMS).finish(), their_launch], 500
    )
    show("launch + finish", ours, theirs)


def transfers(context: CLContext, peer: Any, size: int) -> None:
    queue = context.create_command_queue()
    ordinary = np.ones(size, np.uint8)
    from_array, from_shape = (
        context.create_buffer(ordinary),
        context.create_buffer(size, dtype="u1"),
    )
    from_shape.array[:] = 1
    theirs = cl.Buffer(peer.context, cl.mem_flags.READ_WRITE, size)
    locked = cl.Buffer(peer.context, cl.mem_flags.ALLOC_HOST_PTR, size)
    mapped, _ = cl.enqueue_map_buffer(peer, locked, ACCESS, 0, (size,), np.uint8)
    mapped[:] = 1
    directions: dict[str, list[Step]] = {
        "write": [
            lambda: queue.put_write_buffer(from_array),
            lambda: cl.enqueue_copy(peer, theirs, ordinary),
            lambda: queue.put_write_buffer(from_shape),
            lambda: cl.enqueue_copy(peer, theirs, mapped),
        ],
        "read": [
            lambda: queue.put_read_buffer(from_array),
            lambda: cl.enqueue_copy(peer, ordinary, theirs),
            lambda: queue.put_read_buffer(from_shape),
            lambda: cl.enqueue_copy(peer, mapped, theirs),
        ],
    }
    rounds = 9 if size > 64 << 20 else 45
    for name, steps in directions.items():
        rates = [size / seconds / 1e9 for seconds in race(steps, 2, rounds=rounds)]
        for kind, (ours, plain) in ("ordinary", rates[:2]), ("page-locked", rates[2:]):
            title = f"{name} {size >> 20} MiB, {kind}"
            print(f"  {title:32} {ours:8.1f} GB/s, pyopencl {plain:8.1f} GB/s")


def creation(context: CLContext, peer: Any) -> None:
    zeros = np.zeros(ITEMS, np.float32)
    copied, zeroed, theirs = race(
        [
            lambda: context.create_buffer(zeros),
            lambda: context.create_buffer(ITEMS, dtype=np.float32),
            lambda: cl.Buffer(peer.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros),
        ],
        200,
    )
    show("create 4 KiB from an array", copied, theirs)
    show("create 4 KiB of zeros", zeroed, theirs)


def mapping(context: CLContext, peer: Any, size: int, flag: CLMemory.Mem) -> None:
    """Also a kernel that reads and writes the buffer, which pays if that lies in host memory."""
    queue, count = context.create_command_queue(), size // 4
    buffer = context.create_buffer(count, flag, dtype=np.float32)
    theirs = cl.Buffer(peer.context, int(flag), size)
    kernel = context.create_program(SOURCE).build().create_kernel("axpy")
    kernel.set_args(buffer, buffer, 2.0, count)
    their_kernel = cl.Program(peer.context, SOURCE).build(cache_dir=False).axpy
    their_kernel.set_args(theirs, theirs, np.float32(2), np.int32(count))

    def ours() -> None:
        queue.put_unmap_memory(buffer, queue.put_map_buffer(buffer)).finish()

    def plain() -> None:
        cl.enqueue_map_buffer(peer, theirs, ACCESS, 0, (size,), np.uint8)[0].base.release(peer)
        peer.finish()

    def their_launch() -> None:
        cl.enqueue_nd_range_kernel(peer, their_kernel, (count,), None)
        peer.finish()

    print(f"  {size >> 20} MiB, {flag.name}")
    show("  map and unmap", *race([ours, plain], 2))
    steps: list[Step] = [lambda: queue.put_nd_range_kernel(kernel, count).finish(), their_launch]
    show("  a kernel over it", *race(steps, 2))


def main() -> None:
    part = "".join(sys.argv[1:]).lower()
    platforms = CLPlatform.list_platforms(lambda p: part in p.name.lower(), backend="pyopencl")
    for platform in platforms[:1] if part else platforms:
        native = next(each for each in cl.get_platforms() if each.name.strip() == platform.name)
        for device, twin in zip(platform.list_devices(), native.get_devices(), strict=True):
            print(f"{device.name} (driver {device.driver_version})")
            with CLContext.create(device) as context:
                their_context = cl.Context([twin])  # Intel's queue does not keep it alive
                peer = cl.CommandQueue(their_context)
                launches(context, peer)
                creation(context, peer)
                for size in TRANSFER_SIZES:
                    transfers(context, peer, size)
                for flag in CLMemory.Mem.READ_WRITE, CLMemory.Mem.ALLOCATE_BUFFER:
                    mapping(context, peer, 128 << 20, flag)


if __name__ == "__main__":
    main()
