"""How soon `queue.cancel()` and Ctrl-C stop an endless kernel that keeps every core busy."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import threading
import time

import numpy as np

import jocl

SOURCE = (
    "kernel void endless(global int *v) { for (int i = 0; v[0] == 0; i++) v[1 + (i & 7)] = i; }"
)
REPEATS = 30


def by_cancel(queue: jocl.CLCommandQueue, delay: float) -> float:
    time.sleep(delay)
    start = time.perf_counter()
    queue.cancel().finish()
    return time.perf_counter() - start


def by_ctrl_c(queue: jocl.CLCommandQueue, delay: float) -> float:
    sent = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    with contextlib.suppress(KeyboardInterrupt):
        threading.Timer(delay, interrupt).start()
        queue.finish()
    queue.finish()
    return time.perf_counter() - sent[0]


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
    with jocl.CLContext.create(platform=platform) as context:
        queue = context.create_command_queue()
        kernel = context.create_program(SOURCE).build().create_kernel("endless")
        kernel.set_args(context.create_buffer(np.zeros(16, np.int32)))
        for name, stop in ("queue.cancel()", by_cancel), ("Ctrl-C", by_ctrl_c):
            times = []
            for repeat in range(REPEATS):
                queue.put_nd_range_kernel(kernel, 1 << 20)
                times.append(1e3 * stop(queue, 0.03 + repeat / 1000))
            print(
                f"{name:<15} median {statistics.median(times):5.1f} ms, worst {max(times):5.1f} ms"
            )


if __name__ == "__main__":
    main()
