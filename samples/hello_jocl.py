"""Adds two vectors on the best GPU, or else on the built-in CPU device."""

import argparse
from pathlib import Path

import numpy as np

from jocl import CLContext, CLException, CLPlatform

SOURCE = Path(__file__).parent / "kernels" / "vector_add.cl"
COUNT = 1 << 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="", help="part of a name that `jocl info` lists")
    try:
        device = CLPlatform.find_device(parser.parse_args().device)
    except CLException as error:
        parser.error(error.message)
    random = np.random.default_rng(seed=1)

    with CLContext.create(device) as context:  # leaving the block releases all that it made
        queue = context.create_command_queue()
        kernel = context.create_program(SOURCE).build().create_kernel("vector_add")

        a = context.create_buffer(random.random(COUNT, dtype=np.float32))
        b = context.create_buffer(random.random(COUNT, dtype=np.float32))
        total = context.create_buffer(COUNT, dtype=np.float32)

        queue.put_nd_range_kernel(kernel.set_args(a, b, total), COUNT).put_read_buffer(total)

    print(f"On {device.name}:")
    for i in range(3):
        print(f"  {a.array[i]:.4f} + {b.array[i]:.4f} = {total.array[i]:.4f}")
    np.testing.assert_array_equal(total.array, a.array + b.array)
    print(f"All {COUNT:,} sums match NumPy's.")


if __name__ == "__main__":
    main()
