"""Measures transfers between host and device, from ordinary memory and from jocl's own.

The host side of a buffer made from a shape is page-locked on a GPU, and moves much faster there.
"""

import time
from collections.abc import Callable

import numpy as np
from support import make_parser, positive

from jocl import CLCommandQueue, CLContext

REPEATS = 5


def best_time(transfer: Callable[[], CLCommandQueue]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        transfer().finish()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(queue: CLCommandQueue, size: int) -> dict[str, float]:
    """Gigabytes a second, for each kind of transfer."""
    data = np.random.default_rng(seed=1).integers(256, size=size, dtype=np.uint8)
    returned = np.empty_like(data)
    with (
        queue.context.create_buffer(size, dtype=np.uint8) as first,
        queue.context.create_buffer(size, dtype=np.uint8) as second,
    ):
        seconds = {  # the data goes the whole way round
            "write NumPy": best_time(lambda: queue.put_write_buffer(first, source=data)),
            "read jocl": best_time(lambda: queue.put_read_buffer(first)),
            "write jocl": best_time(lambda: queue.put_write_buffer(first)),
            "device copy": best_time(lambda: queue.put_copy_buffer(first, second)),
            "read NumPy": best_time(lambda: queue.put_read_buffer(second, out=returned)),
        }
    assert np.array_equal(returned, data)
    return {name: size / value / 1e9 for name, value in seconds.items()}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--megabytes", type=positive, default=64, help="the largest transfer")
    options = parser.parse_args()
    largest = options.megabytes << 20

    with CLContext.create(options.device) as context:
        queue = context.create_command_queue()
        rows = {size: measure(queue, size) for size in (largest >> 8, largest >> 4, largest)}

    print(f"GB/s on {queue.device.name}, best of {REPEATS}")
    names = sorted(rows[largest], reverse=True)
    print(f"{'KiB':>9}", *(f"{name:>12}" for name in names))
    for size, rates in rows.items():
        print(f"{size >> 10:9,}", *(f"{rates[name]:12.1f}" for name in names))
    print("Every byte came back unchanged.")


if __name__ == "__main__":
    main()
