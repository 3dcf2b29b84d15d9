"""A driver's kernels, and their parameters as far as the driver tells them."""

from __future__ import annotations

import itertools
import math
import re
import struct
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from ctypes import addressof, byref, c_int64, c_size_t
from functools import partial
from typing import Any

import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLException, CLInvalidArgValueException, check_for_error
from ..interface import Argument
from ..signature import KernelSignature, Parameter
from . import native
from .handles import Handle, SlowHandle
from .memory import Buffer

Bound = tuple["Kernel", "Plan", tuple[Argument, ...], int, bytes]
"""A kernel, its sizes, its arguments, a number that stands for those, and `Plan.packed`."""

_driver: Any = pyopencl
_next_serial = itertools.count().__next__
_set_argument = native.set_kernel_arg
_INFO = _driver.kernel_arg_info
_SPACES = {
    _driver.kernel_arg_address_qualifier.GLOBAL: "global",
    _driver.kernel_arg_address_qualifier.CONSTANT: "constant",
    _driver.kernel_arg_address_qualifier.LOCAL: "local",
    _driver.kernel_arg_address_qualifier.PRIVATE: "value",
}
_ACCESS = {
    _driver.kernel_arg_access_qualifier.READ_ONLY: "read_only",
    _driver.kernel_arg_access_qualifier.WRITE_ONLY: "write_only",
    _driver.kernel_arg_access_qualifier.READ_WRITE: "read_write",
}
_QUALIFIERS = "const", "restrict", "volatile"  # by bit
_TYPE_NAME = re.compile(r"[^\W\d][^\x00-\x1f\ufffd]*")
_ATTRIBUTES = re.compile(r"\w+\([ -~]*\)[ \w]*", re.ASCII)
_MOST_BRIEF_ITEMS = 1 << 24
_TOO_MANY_PARAMETERS = 1 << 16
"""More parameters than any device has room for, so a greater count is garbage."""


class Kernel(interface.Kernel, SlowHandle):
    """The driver's kernel holds one set of arguments, so a launch takes its lock."""

    def __init__(self, program: Handle, device: pyopencl.Device, name: str) -> None:
        # pyopencl's constructor generates Python code for each kernel, which is slow.
        attempt = f"create the kernel {name!r}"
        pointer = native.create(native.create_kernel, attempt, program.pointer, name.encode())
        SlowHandle.__init__(self, pointer, native.release_kernel, pyopencl.Kernel)
        self.name = name
        self.lock = threading.Lock()
        self.serial = c_int64(-1)
        """That of its latest launch, while the driver has those arguments. Native code reads it."""
        self.is_loop_free = False
        self.alignments: Sequence[int] = ()
        """By parameter, on a device that crashes on host memory which is aligned any less."""
        self.c_pointer = native.argument(pointer)
        self._values: dict[int, bytes] = {}
        """What the driver already has for the parameters that are passed by value."""
        self._program, self._device = program, device

        def info(name: int, default: Any) -> Any:
            try:
                return self.native.get_work_group_info(name, device) or default
            except pyopencl.Error:
                return default

        self.work_group_size = info(cl.CL_KERNEL_WORK_GROUP_SIZE, device.max_work_group_size)
        self.local_mem_size = info(cl.CL_KERNEL_LOCAL_MEM_SIZE, 0)
        self.private_mem_size = info(cl.CL_KERNEL_PRIVATE_MEM_SIZE, 0)
        self.preferred_work_group_size_multiple = info(
            cl.CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, 1
        )
        x, y, z = info(cl.CL_KERNEL_COMPILE_WORK_GROUP_SIZE, (0, 0, 0))
        self.required_group_size = (x, y, z) if x and y and z else None

    def plan(
        self,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> Plan:
        return Plan(self, global_size, local_size, offset)

    def sub_groups(self, local_size: tuple[int, ...]) -> tuple[int, int]:
        names = (
            cl.CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            cl.CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
        )
        # A driver from before OpenCL 2.1 has no such function to call.
        with suppress(pyopencl.Error):
            if self._device.max_num_sub_groups:
                ask = partial(self.native.get_sub_group_info, self._device)
                return ask(names[0], local_size), ask(names[1], local_size)
        return super().sub_groups(local_size)

    def set_arguments(self, arguments: tuple[Any, ...]) -> None:
        kernel, values = self.native, self._values
        self.serial.value = -1
        for index, argument in enumerate(arguments):
            kind = type(argument)
            if kind is bytes:
                if values.get(index) != argument:  # pyopencl's set_arg takes 10 us for a value
                    values[index] = b""
                    size = c_size_t(len(argument))
                    if status := _set_argument(self.c_pointer, index, size, argument):
                        check_for_error(
                            status, f"the driver refused argument {index} of {self.name!r}"
                        )
                    values[index] = argument
            elif kind is Buffer:
                if argument.misalignment and self.alignments:
                    self._check_alignment(index, argument)
                kernel.set_arg(index, argument.native)
            elif kind is int:
                kernel.set_arg(index, pyopencl.LocalMemory(argument))
            else:
                kernel.set_arg(index, argument and argument.native)

    def _check_alignment(self, index: int, buffer: Buffer) -> None:
        needed = self.alignments[index]
        if buffer.misalignment % needed:
            raise CLInvalidArgValueException(
                f"kernel {self.name!r}, argument {index}: the kernel needs memory aligned to "
                f"{needed} bytes, and the array of this USE_BUFFER buffer starts "
                f"{buffer.misalignment % needed} bytes past that; drop the flag, or create the "
                "buffer from a shape and fill buffer.array"
            )

    @property
    def parameter_count(self) -> int | None:
        count = _number(native.get_kernel_info, self.pointer, cl.CL_KERNEL_NUM_ARGS)
        return count if count is not None and count < _TOO_MANY_PARAMETERS else None

    def parameters(self) -> tuple[Parameter, ...] | None:
        """Without layouts. None if the driver keeps no argument info, or garbles it."""
        count = self.parameter_count
        parameters = tuple(filter(None, map(self._parameter, range(count or 0))))
        return parameters if len(parameters) == count else None

    def signature(self, parameters: tuple[Parameter, ...]) -> KernelSignature:
        text = native.query_text(native.get_kernel_info, self.pointer, cl.CL_KERNEL_ATTRIBUTES)
        attributes = text if _ATTRIBUTES.fullmatch(text) else ""
        return KernelSignature(self.name, parameters, self.required_group_size, attributes)

    def _parameter(self, index: int) -> Parameter | None:
        subject = native.get_kernel_arg_info, self.pointer, index
        type_name = native.query_text(*subject, _INFO.TYPE_NAME)
        kind = _SPACES.get(_number(*subject, _INFO.ADDRESS_QUALIFIER))
        if kind is None or not _TYPE_NAME.fullmatch(type_name):
            return None
        name = native.query_text(*subject, _INFO.NAME)
        name = name if name.replace("$", "_").isidentifier() else f"arg{index}"
        access = _ACCESS.get(_number(*subject, _INFO.ACCESS_QUALIFIER), "")
        is_image = type_name.startswith("image") or kind == "global"  # it may be a typedef
        if access and is_image and not type_name.endswith("*"):
            return Parameter(name, "image", type_name, access=access)
        if type_name == "sampler_t":
            return Parameter(name, "sampler", type_name)
        bits = kind != "value" and _number(*subject, _INFO.TYPE_QUALIFIER)
        qualifiers = tuple(word for bit, word in enumerate(_QUALIFIERS) if (bits or 0) >> bit & 1)
        return Parameter(name, kind, type_name, qualifiers=qualifiers)


def _number(function: Any, *subject: int) -> int | None:
    try:
        return int.from_bytes(native.query(function, *subject), sys.byteorder)
    except CLException:
        return None


class Plan(interface.Plan):
    def __init__(
        self,
        kernel: Kernel,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> None:
        self._kernel = kernel
        self.global_size: Any = global_size
        self.local_size: Any = local_size
        self.offset: Any = offset
        arrays = [
            native.sizes(each) if each else None for each in (offset, global_size, local_size)
        ]
        self.call: tuple[Any, ...] = (
            None,
            kernel.c_pointer,
            len(global_size),
            *(each and byref(each) for each in arrays),
            0,
            None,
            None,
        )
        """For clEnqueueNDRangeKernel, with the latest queue. The kernel's lock guards it."""
        self.has_run = False
        self.is_brief = kernel.is_loop_free and math.prod(global_size) <= _MOST_BRIEF_ITEMS
        """Whether a launch is sure to end before anybody reaches for Ctrl-C."""
        addresses = *(addressof(each) if each else 0 for each in arrays), addressof(kernel.serial)
        self.packed = struct.pack("7Q", kernel.pointer, len(global_size), *addresses, self.is_brief)
        """For `Shortcuts`. `call` keeps the sizes alive."""

    def bind(self, arguments: tuple[Argument, ...]) -> Bound:
        return self._kernel, self, arguments, _next_serial(), self.packed
