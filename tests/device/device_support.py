"""What the device's tests share."""

import os
import subprocess
import sys
import textwrap

import numpy as np

import jocl

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import jocl
from device_support import ENDLESS, Device, compiler_processes
"""

ENDLESS = """
kernel void endless(volatile global int *flag) { flag[0] = 1; while (flag[1] == 0) {} }
kernel void increment(global int *v) { v[get_global_id(0)] += 1; }
"""


class Device:
    """A context and a queue on the built-in device."""

    def __init__(self, callback=None):
        (platform,) = jocl.CLPlatform.list_platforms(backend="llvmlite")
        self.device = platform.list_devices()[0]
        self.context = jocl.CLContext.create(self.device, callback=callback)
        self.queue = self.context.create_command_queue()

    def build(self, source, *options):
        return self.context.create_program(source).build(*options)

    def ints(self, count, *flags):
        return self.context.create_buffer(np.zeros(count, np.int32), *flags)

    def read(self, buffer):
        self.queue.put_read_buffer(buffer)
        return buffer.array

    def run(self, program, name, size, *args, group=None):
        kernel = program.create_kernel(name).set_args(*args)
        self.queue.put_nd_range_kernel(kernel, size, group).finish()

    def start_endless(self, program, size=64):
        """Returns once the kernel runs."""
        flag = self.ints(2, jocl.CLMemory.Mem.USE_BUFFER)
        self.queue.put_nd_range_kernel(program.create_kernel("endless").set_args(flag), size)
        while not flag.array[0]:
            pass
        return flag


def upload(device, array, flag=jocl.CLMemory.Mem.COPY_BUFFER):
    return device.context.create_buffer(array.copy(), flag)


def tuned_device(monkeypatch, tuning):
    """The body of a fixture: a device that runs under that value of JOCL_TUNE."""
    monkeypatch.setenv("JOCL_TUNE", tuning)
    device = Device()
    with device.context:
        yield device


def compiler_processes():
    """The ids of this process's compiler processes."""
    from jocl.backend.cpu import compilers

    return compilers.process_ids()


def script_command(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def script_environment(**settings):
    paths = [os.path.dirname(__file__), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **settings}


def run_script(script, **settings):
    """Its output. A crash, a hang or anything on standard error fails the test."""
    done = subprocess.run(
        script_command(script),
        env=script_environment(**settings),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
