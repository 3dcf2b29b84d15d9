"""How much a build disturbs its caller, on every device: `python benchmarks/host/builds.py`."""

from __future__ import annotations

import asyncio
import statistics
import uuid
from time import perf_counter

from jocl import CLContext, CLPlatform

KERNEL = """
kernel void k{index}_{tag}(global float *v, int n) {{
  float x = v[get_global_id(0)];
  for (int i = 0; i < n; i++) x = x > {index}.f ? sin(x) : fma(x, x, exp(-x));
  v[get_global_id(0)] = x;
}}"""


def fresh_source(kernels: int) -> str:
    """New names, so that no cache can answer."""
    tag = uuid.uuid4().hex
    return "".join(KERNEL.format(index=index, tag=tag) for index in range(kernels))


async def longest_stall(context: CLContext) -> float:
    """The longest gap between 1 ms ticks of an event loop while 40 kernels build."""
    last, longest = perf_counter(), 0.0
    future = context.create_program(fresh_source(40)).build_async()
    while not future.done():
        await asyncio.sleep(0.001)
        now = perf_counter()
        last, longest = now, max(longest, now - last)
    future.result()
    return longest


def time_to_return(context: CLContext) -> float:
    program = context.create_program(fresh_source(1))
    start = perf_counter()
    program.build(callback=lambda _: None)
    elapsed = perf_counter() - start
    program.build(supersede=True)
    return elapsed


def time_to_build(context: CLContext, source: str) -> float:
    start = perf_counter()
    context.create_program(source).build()
    return perf_counter() - start


def main() -> None:
    for platform in CLPlatform.list_platforms():
        for device in platform.list_devices():
            with CLContext.create(device) as context:
                stall = max(asyncio.run(longest_stall(context)) for _ in range(2))
                returns = statistics.median(time_to_return(context) for _ in range(5))
                source = fresh_source(4)
                cold, again = time_to_build(context, source), time_to_build(context, source)
            print(device.name)
            print(f"  longest stall of a 1 ms tick   {stall * 1e3:8.1f} ms")
            print(f"  build(callback=) returns in    {returns * 1e3:8.2f} ms")
            print(f"  cold build, then cached        {cold * 1e3:8.1f} ms {again * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
