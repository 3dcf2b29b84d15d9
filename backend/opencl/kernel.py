"""A driver's kernels, and their signatures as far as the driver tells them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyopencl

from .. import constants as cl
from .. import interface
from ..builtin_types import built_in_type
from ..interface import Argument
from ..signature import DataType, KernelSignature, Parameter
from . import native

Bound = tuple["Kernel", tuple[Any, Any, Any], tuple[Argument, ...], int]
"""A kernel, its three sizes, its arguments, and a number that stands for those."""

_driver: Any = pyopencl
_next_serial = itertools.count().__next__
_SPACES = {
    _driver.kernel_arg_address_qualifier.GLOBAL: "global",
    _driver.kernel_arg_address_qualifier.CONSTANT: "constant",
    _driver.kernel_arg_address_qualifier.LOCAL: "local",
}
_ACCESS = {
    _driver.kernel_arg_access_qualifier.READ_ONLY: "read_only",
    _driver.kernel_arg_access_qualifier.WRITE_ONLY: "write_only",
    _driver.kernel_arg_access_qualifier.READ_WRITE: "read_write",
}
_QUALIFIERS = "const", "restrict", "volatile"  # by bit


class Kernel(interface.Kernel):
    """The driver's kernel holds one set of arguments, so a launch takes its lock."""

    def __init__(self, program: Any, device: pyopencl.Device, name: str) -> None:
        # pyopencl's constructor generates Python code for each kernel, which is slow.
        attempt = f"create the kernel {name!r}"
        pointer = native.create(native.create_kernel, attempt, program.int_ptr, name.encode())
        self.native = _driver.Kernel.from_int_ptr(pointer, retain=False)
        self.name = name
        self.lock = threading.Lock()
        self.serial = -1
        self._program = program
        with native.translating(f"describe the kernel {name!r}"):
            info = self.native.get_work_group_info
            self.work_group_size = info(cl.CL_KERNEL_WORK_GROUP_SIZE, device)
            self.local_mem_size = info(cl.CL_KERNEL_LOCAL_MEM_SIZE, device)
            self.private_mem_size = info(cl.CL_KERNEL_PRIVATE_MEM_SIZE, device)
            self.preferred_work_group_size_multiple = info(
                cl.CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device
            )
            self._required_group_size = info(cl.CL_KERNEL_COMPILE_WORK_GROUP_SIZE, device)

    def plan(
        self,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> Plan:
        return Plan(self, (global_size, local_size, offset))

    def set_arguments(self, arguments: tuple[Any, ...], serial: int) -> None:
        kernel = self.native
        self.serial = -1
        for index, argument in enumerate(arguments):
            kind = type(argument)
            if kind is bytes:
                kernel._set_arg_buf(index, argument)  # fifty times as fast as set_arg
            elif kind is int:
                kernel.set_arg(index, pyopencl.LocalMemory(argument))
            else:
                kernel.set_arg(index, argument and argument.native)
        self.serial = serial

    def signature(
        self, parsed: KernelSignature | None, types: Mapping[str, DataType]
    ) -> KernelSignature | None:
        """The driver's account, with the layouts that jocl's front end found where it agrees.

        The two can differ, since a source may test macros that only the driver defines.
        """
        count = self.native.get_info(cl.CL_KERNEL_NUM_ARGS)
        if parsed is not None and len(parsed.parameters) != count:
            parsed = None
        try:
            parameters = [self._parameter(index, types) for index in range(count)]
        except pyopencl.Error:  # it keeps no argument info
            return parsed
        for index, ours in enumerate(parsed.parameters if parsed else ()):
            theirs = parameters[index]
            is_opaque = theirs.type is None and theirs.name == ours.name
            if is_opaque and (ours.kind == theirs.kind or ours.kind in ("sampler", "image")):
                parameters[index] = replace(ours, qualifiers=theirs.qualifiers)
        for index, parameter in enumerate(parameters):
            if parameter.kind == "value" and not self._takes(index, parameter.type):
                parameters[index] = replace(parameter, type=None)
        x, y, z = self._required_group_size
        attributes = self.native.get_info(cl.CL_KERNEL_ATTRIBUTES).strip()
        return KernelSignature(self.name, tuple(parameters), (x, y, z) if x else None, attributes)

    def _parameter(self, index: int, types: Mapping[str, DataType]) -> Parameter:
        names, ask = _driver.kernel_arg_info, self.native.get_arg_info
        name, type_name = ask(index, names.NAME), ask(index, names.TYPE_NAME).strip()
        access = _ACCESS.get(ask(index, names.ACCESS_QUALIFIER), "")
        if type_name.startswith("image") and access:
            return Parameter(name, "image", type_name, access=access)
        if type_name == "sampler_t":
            return Parameter(name, "sampler", type_name)
        kind = _SPACES.get(ask(index, names.ADDRESS_QUALIFIER), "value")
        bits = ask(index, names.TYPE_QUALIFIER) if kind != "value" else 0
        qualifiers = tuple(word for bit, word in enumerate(_QUALIFIERS) if bits >> bit & 1)
        base = type_name.removesuffix("*").strip()
        layout = built_in_type(base) or types.get(base)
        return Parameter(name, kind, type_name, layout, qualifiers=qualifiers)

    def _takes(self, index: int, layout: DataType | None) -> bool:
        if layout is None:
            return True
        try:
            self.native._set_arg_buf(index, bytes(layout.size))
        except pyopencl.Error:
            return False
        return True


class Plan(interface.Plan):
    def __init__(self, kernel: Kernel, sizes: tuple[Any, Any, Any]) -> None:
        self._kernel = kernel
        self._sizes = sizes

    def bind(self, arguments: tuple[Argument, ...]) -> Bound:
        return self._kernel, self._sizes, arguments, _next_serial()
