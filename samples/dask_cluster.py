"""Counts primes on a Dask cluster, each worker on its own best device. Needs the extra `dask`.

Contexts and kernels belong to one process. What travels is a build configuration, which holds the
source. A worker's repeated builds come from its cache.
"""

import math
import sys
from collections import Counter

import numpy as np
from support import KERNELS, make_parser, missing_extra, positive

from jocl import CLContext, CLPlatform, CLProgramBuilder

try:
    from distributed import Client, get_worker
except ImportError as error:
    sys.exit(missing_extra(error, "dask"))

CHUNK = 1 << 18


def count_primes(start: int, configuration: CLProgramBuilder, device: str) -> tuple[int, str]:
    """Runs on a worker, for the CHUNK numbers from `start` on."""
    with CLContext.create(CLPlatform.find_device(device)) as context:
        kernel = configuration.build(context).create_kernel("count_primes")
        count = context.create_buffer(1, dtype=np.uint32)
        queue = context.create_command_queue()
        queue.put_nd_range_kernel(kernel, CHUNK, offset=start, args=[count]).put_read_buffer(count)
    return int(count.array[0]), f"Worker {get_worker().name} on {queue.device.name}"


def count_by_sieve(limit: int) -> int:
    is_prime = np.ones(limit, bool)
    is_prime[:2] = False
    for divisor in range(2, math.isqrt(limit) + 1):
        is_prime[divisor**2 :: divisor] = False
    return int(is_prime.sum())


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--limit", type=positive, default=5_000_000, help="count primes below this")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="default: two local workers")
    parser.set_defaults(device=None)
    options = parser.parse_args()
    if options.limit > 10**9:
        parser.error("--limit can be 1000000000 at most")

    configuration = CLProgramBuilder.create_configuration(KERNELS / "primes.cl")
    configuration.with_define("LIMIT", options.limit)
    device = options.device.name if options.device else ""  # "" is each worker's default
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        starts = range(0, options.limit, CHUNK)
        futures = client.map(count_primes, starts, configuration=configuration, device=device)
        counts, workers = zip(*client.gather(futures), strict=True)

    for worker, chunks in sorted(Counter(workers).items()):
        print(f"{worker} took {chunks} of {len(starts)} chunks.")
    assert sum(counts) == count_by_sieve(options.limit)
    print(f"There are {sum(counts):,} primes below {options.limit:,}, and a sieve agrees.")


if __name__ == "__main__":
    main()
