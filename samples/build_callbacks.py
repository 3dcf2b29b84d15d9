"""Subclasses the two callbacks, and shows them a failing build, a good one and a kernel fault."""

import threading
from queue import SimpleQueue

import numpy as np
from support import KERNELS, make_parser

from jocl import BuildProgramCallback, CLContext, CLKernelFault, CLProgram, CreateContextCallback


def say(text: str) -> None:
    print(f"[{threading.current_thread().name}] {text}\n", end="")


class BuildReporter(BuildProgramCallback):
    """No callback takes user data: the object is its own state."""

    def __init__(self) -> None:
        self.outcomes: SimpleQueue[bool] = SimpleQueue()

    def build_program_callback(self, program: CLProgram) -> None:
        say(f"build {program.get_build_options()!r}: {program.get_build_status().name}")
        for diagnostic in program.diagnostics:
            say(f"  line {diagnostic.line}, {diagnostic.severity}: {diagnostic.message}")
        self.outcomes.put(program.is_executable)


class ErrorReporter(CreateContextCallback):
    """Hears of failed calls, failed builds and kernel faults."""

    def create_context_callback(self, errinfo: str, private_info: bytes, cb: int) -> None:
        say(f"context error: {errinfo.splitlines()[0]}")


def main() -> None:
    device = make_parser(__doc__).parse_args().device
    builds = BuildReporter()

    with CLContext.create(device, callback=ErrorReporter()) as context:
        queue = context.create_command_queue()
        program = context.create_program(KERNELS / "shift.cl")

        program.build("-DTYPO", callback=builds)
        say("build() has returned, and this thread is free for other work")
        assert not builds.outcomes.get()

        program.build(callback=builds)
        assert builds.outcomes.get()

        values = context.create_buffer(np.arange(1, 9, dtype=np.float32))
        result = context.create_buffer(8, dtype=np.float32)
        kernel = program.create_kernel("shift").set_args(values, result)

        if context.platform.backend == "llvmlite":
            try:
                queue.put_nd_range_kernel(kernel, 8).finish()  # one work-item too many
            except CLKernelFault as fault:
                say(f"caught: line {fault.line}, work-item {fault.work_item}, {fault.argument!r}")
        else:
            say("only the built-in device checks bounds: try --device jocl for a kernel fault")

        queue.put_nd_range_kernel(kernel, 7).put_read_buffer(result)
        np.testing.assert_array_equal(result.array[1:], values.array[:-1])
        say(f"the queue carries on: {result.array}")


if __name__ == "__main__":
    main()
