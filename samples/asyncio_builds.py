"""Builds and launches four programs side by side under asyncio, while the loop stays free."""

import asyncio
import math
import time

import numpy as np
from support import KERNELS, make_parser

from jocl import CLContext, CLDevice, CLProgram

INTEGRALS = {  # from 0 to 1
    "4 / (1 + x * x)": math.pi,
    "exp(x)": math.e - 1,
    "sinpi(x)": 2 / math.pi,
    "sqrt(x)": 2 / 3,
}
PARTS, STEPS = 4096, 256


async def integrate(context: CLContext, expression: str) -> float:
    program = context.create_program(KERNELS / "integrate.cl")
    await program.build_async(CLProgram.define("INTEGRAND", expression))

    parts = context.create_buffer(PARTS, dtype=np.float32)
    queue = context.create_command_queue()
    queue.put_nd_range_kernel(program.create_kernel("integrate"), PARTS, args=(parts, STEPS))
    await queue.put_read_buffer(parts, blocking=False).finish_async()
    return float(parts.array.sum(dtype=np.float64))


async def main(device: CLDevice) -> None:
    with CLContext.create(device) as context:
        results = asyncio.gather(*(integrate(context, expression) for expression in INTEGRALS))
        start, ticks = time.perf_counter(), 0
        while not results.done():  # stands for whatever else the application serves
            await asyncio.sleep(0.001)
            ticks += 1
        seconds = time.perf_counter() - start

        for (expression, exact), result in zip(INTEGRALS.items(), await results, strict=True):
            print(f"{expression:>16}  integrates to {result:.6f}, and should to {exact:.6f}")
            assert math.isclose(result, exact, rel_tol=1e-5)
        print(f"The event loop ticked {ticks} times in those {seconds:.2f} s.")


if __name__ == "__main__":
    asyncio.run(main(make_parser(__doc__).parse_args().device))
