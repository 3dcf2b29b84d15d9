"""A plug-in whose devices differ in what they can do, and the checks that need such devices."""

from api_support import VALUE, raises, result_of

import jocl
from jocl.backend import interface, registry


class UnevenPlatform(interface.Platform):
    name = "uneven"

    def __init__(self):
        self._real = registry.load("llvmlite").platforms[0]
        lacks = (
            {},
            {},
            {"linker_available": False},
            {"compiler_available": False},
            {"available": False},
        )
        self.devices = [type("Device", (interface.Device,), lack)() for lack in lacks]

    def create_context(self, devices):
        return self._real.create_context(self._real.devices)


class UnevenBackend(interface.Backend):
    def list_platforms(self):
        return [UnevenPlatform()]


def check():
    (platform,) = jocl.CLPlatform.list_platforms(lambda each: each.backend == "uneven")
    assert any("absent_module" in problem for problem in jocl.CLPlatform.list_problems())
    first, second, no_linker, no_compiler, absent = platform.list_devices()
    with raises("DEVICE_NOT_AVAILABLE"):
        jocl.CLContext.create(absent)
    context = jocl.CLContext.create(platform=platform)
    queues = [context.create_command_queue(device) for device in (first, second)]

    program = context.create_program(VALUE)
    with raises("COMPILER_NOT_AVAILABLE"):
        program.build(devices=no_compiler)
    with raises("INVALID_DEVICE"):
        program.get_build_status(absent)
    program.build("-DV=2", devices=[first])
    assert (
        program.get_build_status(second) == program.get_build_status() == program.Status.BUILD_NONE
    )
    with raises("INVALID_PROGRAM_EXECUTABLE"):
        result_of(queues[1], program.create_kernel("value"))
    kernel = program.build("-DV=3", devices=[second]).create_kernel("value")
    assert [result_of(queue, kernel) for queue in queues] == [2, 3]
    assert program.get_build_options(first) == "-DV=2"

    program.compile(devices=[first, no_linker])
    with raises("LINKER_NOT_AVAILABLE"):
        context.link_programs([program])
    linked = context.link_programs([program], devices=[first, second])
    assert linked.get_build_status(second) is program.Status.BUILD_NONE
    assert result_of(queues[0], linked.create_kernel("value")) == 1

    mixed = context.create_program("kernel void k(global T *v) {} kernel void same(int n) {}")
    mixed.build("-DT=int", devices=first).build("-DT=float", devices=second)
    assert list(mixed.create_kernels()) == ["same"]
    with raises("INVALID_KERNEL_DEFINITION"):
        mixed.create_kernel("k")
    print("checked")
