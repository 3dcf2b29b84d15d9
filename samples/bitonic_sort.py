"""Sorts random keys with a bitonic network, using local memory, and checks against NumPy."""

import time

import numpy as np
from support import KERNELS, make_parser, positive

from jocl import CLCommandQueue, CLContext, CLKernel, CLLocalMemory


def sort(queue: CLCommandQueue, kernels: dict[str, CLKernel], keys: np.ndarray) -> np.ndarray:
    # The network takes a power of two, so pad with keys that end up last.
    pairs = 1 << (max(len(keys) - 1, 1).bit_length() - 1)
    padded = np.full(2 * pairs, np.iinfo(np.uint32).max, np.uint32)
    padded[: len(keys)] = keys

    largest_group = kernels["local_steps"].get_work_group_size(queue.device)
    group = min(pairs, 256, 1 << (largest_group.bit_length() - 1))
    tile = CLLocalMemory(2 * group * padded.itemsize)

    with queue.context.create_buffer(padded) as buffer:
        run = 2
        while run <= len(padded):
            stride = run // 2
            while stride > group:
                queue.put_nd_range_kernel(kernels["global_step"], pairs, args=(buffer, run, stride))
                stride //= 2
            args = buffer, run, stride, tile
            queue.put_nd_range_kernel(kernels["local_steps"], pairs, group, args=args)
            run *= 2
        queue.put_read_buffer(buffer)
    return padded[: len(keys)]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--count", type=positive, default=1_000_000, help="how many keys")
    options = parser.parse_args()
    keys = np.random.default_rng(seed=1).integers(2**32, size=options.count, dtype=np.uint32)

    with CLContext.create(options.device) as context:
        queue = context.create_command_queue()
        kernels = context.create_program(KERNELS / "bitonic_sort.cl").build().create_kernels()
        start = time.perf_counter()
        result = sort(queue, kernels, keys)
        seconds = time.perf_counter() - start

    np.testing.assert_array_equal(result, np.sort(keys))
    print(f"Sorted {len(keys):,} keys in {seconds * 1e3:.0f} ms on {queue.device.name}.")
    print("The order matches NumPy's.")


if __name__ == "__main__":
    main()
