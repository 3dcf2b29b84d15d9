"""Peak memory and run time of a vector-add process, on jocl and on each OpenCL driver. Linux only.

Each runs with empty caches, and then with what that left. Child processes are listed too.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from subprocess import PIPE

from family import family_memory

REPEATS = 5
START = """
import sys, numpy as np
SOURCE = '''kernel void add(global const float *a, global const float *b, global float *c)
    { int i = get_global_id(0); c[i] = a[i] + b[i]; }'''
a = np.arange(1024, dtype=np.float32)
"""
JOCL = """
import jocl
context = jocl.CLContext.create(platform=jocl.CLPlatform.list_platforms(backend="llvmlite")[0])
buffers = [context.create_buffer(x) for x in (a, 2 * a, 0 * a)]
kernel = context.create_program(SOURCE).build().create_kernel("add").set_args(*buffers)
context.create_command_queue().put_nd_range_kernel(kernel, 1024).put_read_buffer(buffers[2])
total = buffers[2].array
"""
PYOPENCL = """
import warnings, pyopencl as cl
warnings.simplefilter("ignore")
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, total, flags = cl.CommandQueue(context), 0 * a, cl.mem_flags.COPY_HOST_PTR
buffers = [cl.Buffer(context, flags, hostbuf=x) for x in (a, 2 * a, total)]
cl.Kernel(cl.Program(context, SOURCE).build(), "add")(queue, (1024,), None, *buffers)
cl.enqueue_copy(queue, total, buffers[2])
"""
END = """
assert (total == 3 * a).all()
print(flush=True)
sys.stdin.read()
"""


def run(script: str, cache: str) -> tuple[float, list[float]]:
    """Milliseconds to the result, and the peak megabytes of each process."""
    environment = {**os.environ, "XDG_CACHE_HOME": cache}
    start = time.perf_counter()
    command = [sys.executable, "-c", START + script + END]
    with subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout and process.stdout.readline(), "the vector add failed"
        milliseconds = 1e3 * (time.perf_counter() - start)
        return milliseconds, family_memory(process.pid, "VmHWM")


def main() -> None:
    import pyopencl as cl

    scripts = {"jocl": JOCL}
    for index, platform in enumerate(cl.get_platforms()):
        if platform.get_devices():
            scripts[platform.name] = PYOPENCL.replace("platforms()[0]", f"platforms()[{index}]")
    for name, script in scripts.items():
        with tempfile.TemporaryDirectory() as cache:
            cold = run(script, cache)
            cached = min(run(script, cache) for _ in range(REPEATS))
        for label, (milliseconds, peaks) in ("cold", cold), ("cached", cached):
            memory = " + ".join(f"{peak:.0f}" for peak in peaks)
            print(f"{name:<30} {label:<7} {milliseconds:6.0f} ms  {memory} MB")


if __name__ == "__main__":
    main()
