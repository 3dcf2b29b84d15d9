"""The low-level calls on programs and kernels."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..backend import constants as cl
from ..backend import errors
from ..context import CLContext
from ..device import CLDevice
from ..kernel import CLKernel, launcher_of
from ..local_memory import CLLocalMemory
from ..program import CLProgram, usable_names
from ..resource import session_of, use
from .calls import answer, count, gives_status, gives_value, handle
from .lifetimes import reference_count, release, retain

if TYPE_CHECKING:
    from ..program import BuildListener

Devices = Sequence[CLDevice] | None
Headers = Mapping[str, str | CLProgram] | Sequence[tuple[str, str | CLProgram]] | None

_ADDRESS_SPACES = {
    "global": cl.CL_KERNEL_ARG_ADDRESS_GLOBAL,
    "image": cl.CL_KERNEL_ARG_ADDRESS_GLOBAL,
    "constant": cl.CL_KERNEL_ARG_ADDRESS_CONSTANT,
    "local": cl.CL_KERNEL_ARG_ADDRESS_LOCAL,
}
_POINTER_SIZE = struct.calcsize("P")


def _device_of(kernel: CLKernel, device: CLDevice | None) -> CLDevice:
    """NULL stands for the only one."""
    devices = handle(kernel, CLKernel).context.devices
    if device is None and len(devices) == 1:
        return devices[0]
    return session_of(kernel).check_device(device, kernel.context)  # type: ignore[arg-type]


def _without_kernels(program: CLProgram) -> CLProgram:
    attached = [k.name for k in use(handle(program, CLProgram)).kernels if not k.is_released]
    if attached:
        raise errors.CLInvalidOperationException(
            f"{program!r} cannot be built while it has kernels; release {', '.join(attached)}"
        )
    return program


def _header_texts(context: CLContext, headers: Headers) -> dict[str, str]:
    if not isinstance(headers, Mapping | Sequence | None):
        raise errors.CLInvalidValueException(f"headers is a dict or a list of pairs: {headers!r}")
    texts: dict[str, str] = {}
    for entry in headers.items() if isinstance(headers, Mapping) else headers or ():
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise errors.CLInvalidValueException(f"a header is a (name, source) pair: {entry!r}")
        name, header = entry
        if isinstance(header, CLProgram) and header.context is not context:
            raise errors.CLInvalidContextException(f"the header {name!r} is of another context")
        texts.setdefault(name, header.source if isinstance(header, CLProgram) else header)
    return texts


class ProgramCalls:
    @gives_value
    def clCreateProgramWithSource(self, context: CLContext, strings: Sequence[str]) -> CLProgram:
        """Creates a program from the strings, joined together."""
        return handle(context, CLContext).create_program(strings)

    @gives_value
    def clCreateProgramWithBuiltInKernels(
        self, context: CLContext, devices: Sequence[CLDevice], names: str
    ) -> CLProgram:
        """jocl offers no device's built-in kernels, so every name is CL_INVALID_VALUE."""
        handle(context, CLContext)
        for device in devices if isinstance(devices, list | tuple) else ():
            session_of(context).check_device(device, context)
        raise errors.CLInvalidValueException(f"{context!r} has no built-in kernels: {names!r}")

    @gives_value
    def clCreateProgramWithBinary(
        self, context: CLContext, devices: Sequence[CLDevice], binaries: Sequence[bytes]
    ) -> CLProgram:
        """Creates a program from a binary for each device.

        An executable still needs clBuildProgram.
        """
        handle(context, CLContext)
        are_lists = isinstance(devices, list | tuple) and isinstance(binaries, list | tuple)
        if not are_lists or not devices or len(devices) != len(binaries):
            raise errors.CLInvalidValueException("there must be devices, and a binary for each")
        return context.create_program(dict(zip(devices, binaries, strict=True)))

    @gives_status
    def clBuildProgram(
        self,
        program: CLProgram,
        devices: Devices = None,
        options: str | None = None,
        callback: BuildListener | None = None,
    ) -> None:
        """Builds an executable. It blocks, unless it is given a `callback`."""
        _without_kernels(program).build(options, devices=devices, callback=callback)

    @gives_status
    def clCompileProgram(
        self,
        program: CLProgram,
        devices: Devices = None,
        options: str | None = None,
        headers: Headers = None,
        callback: BuildListener | None = None,
    ) -> None:
        """Compiles to an object, as clBuildProgram builds.

        `headers` has the names of headers, each with its text or its program.
        """
        texts = _header_texts(_without_kernels(program).context, headers)
        program.compile(options, headers=texts, devices=devices, callback=callback)

    @gives_value
    def clLinkProgram(
        self,
        context: CLContext,
        devices: Devices,
        options: str | None,
        programs: Sequence[CLProgram],
        callback: BuildListener | None = None,
    ) -> CLProgram:
        """Links programs, as clBuildProgram builds.

        A failed link still gives a program, for its log.
        """
        return handle(context, CLContext).link_programs(
            programs, options, devices=devices, callback=callback
        )

    @gives_value
    def clGetProgramInfo(self, program: CLProgram, parameter: int) -> Any:
        """Returns a `CL_PROGRAM_` property. Binaries are in the order of CL_PROGRAM_DEVICES."""
        devices = handle(program, CLProgram).devices

        def binaries() -> list[bytes]:
            by_device = program.binaries
            return [by_device.get(device, b"") for device in devices]

        return answer(
            parameter,
            {
                cl.CL_PROGRAM_CONTEXT: lambda: program.context,
                cl.CL_PROGRAM_REFERENCE_COUNT: lambda: reference_count(program),
                cl.CL_PROGRAM_NUM_DEVICES: lambda: len(devices),
                cl.CL_PROGRAM_DEVICES: lambda: devices,
                cl.CL_PROGRAM_SOURCE: lambda: program.source,
                cl.CL_PROGRAM_IL: bytes,
                cl.CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT: bool,
                cl.CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: bool,
                cl.CL_PROGRAM_BINARY_SIZES: lambda: list(map(len, binaries())),
                cl.CL_PROGRAM_BINARIES: binaries,
                cl.CL_PROGRAM_NUM_KERNELS: lambda: len(program.kernel_names),
                cl.CL_PROGRAM_KERNEL_NAMES: lambda: ";".join(program.kernel_names),
            },
        )

    @gives_value
    def clGetProgramBuildInfo(self, program: CLProgram, device: CLDevice, parameter: int) -> Any:
        """The status, options, log or binary type on one device. Never blocks."""
        if not isinstance(program, CLProgram):  # a released one still answers its callback
            handle(program, CLProgram)
        program.get_build_status()
        if device is None:
            raise errors.CLInvalidDeviceException(f"None is not a device of {program!r}")
        program.get_build_status(device)
        return answer(
            parameter,
            {
                cl.CL_PROGRAM_BUILD_STATUS: lambda: program.get_build_status(device),
                cl.CL_PROGRAM_BUILD_OPTIONS: lambda: program.get_build_options(device),
                cl.CL_PROGRAM_BUILD_LOG: lambda: program.get_build_log(device),
                cl.CL_PROGRAM_BINARY_TYPE: lambda: program.get_binary_type(device),
                cl.CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: lambda: (
                    code.variable_bytes if (code := use(program).devices[device].code) else 0
                ),
            },
        )

    @gives_status
    def clRetainProgram(self, program: CLProgram) -> None:
        """Adds a reference, so that it takes one more release to free the object."""
        retain(program, CLProgram)

    @gives_status
    def clReleaseProgram(self, program: CLProgram) -> None:
        """Drops a reference. The program lives for as long as it has kernels."""
        release(program, CLProgram)

    @gives_value
    def clCreateKernel(self, program: CLProgram, name: str) -> CLKernel:
        """One kernel of a built program."""
        return handle(program, CLProgram).create_kernel(name)

    @gives_value
    def clCreateKernelsInProgram(
        self, program: CLProgram, num_kernels: int, kernels: list[Any] | None
    ) -> int:
        """Counts the kernels, and unless `kernels` is None puts them at the start of that list."""
        found = len(usable_names(handle(program, CLProgram)))
        if kernels is not None:
            if not isinstance(kernels, list) or count(num_kernels or 0, "num_kernels") < found:
                raise errors.CLInvalidValueException(
                    f"{program!r} has {found} kernels, so it needs a list with room for as many"
                )
            kernels[:found] = program.create_kernels().values()
        return found

    @gives_value
    def clCloneKernel(self, kernel: CLKernel) -> CLKernel:
        """Another kernel of the same code, which starts with this one's arguments."""
        return handle(kernel, CLKernel).clone()

    @gives_status
    def clSetKernelArg(self, kernel: CLKernel, index: int, *size_and_value: Any) -> None:
        """Sets one argument of a kernel.

        Takes a value as `CLKernel.set_arg` does, or as in C a size and a value or its bytes.

        A size and None is `local` memory. A buffer's dtype is not checked.
        """
        launcher = launcher_of(handle(kernel, CLKernel))
        if len(size_and_value) == 1:
            launcher.set_untyped(index, size_and_value[0])
            return
        if len(size_and_value) != 2:
            raise errors.CLInvalidArgValueException(
                f"argument {index} of {kernel!r} takes a value, or a size and a value"
            )
        size, value = size_and_value
        if type(index) is not int or not 0 <= index < len(launcher.signature.parameters):
            index = launcher.index_of(index)
        parameter = launcher.signature.parameters[index]
        if parameter.kind == "local":
            value = CLLocalMemory(size) if value is None else value
        else:
            value_size = parameter.type.size if parameter.type else size
            expected = value_size if parameter.kind == "value" else _POINTER_SIZE
            if size != expected:
                raise errors.CLInvalidArgSizeException(
                    f"argument {index} of {kernel!r} has {expected} bytes, not {size}"
                )
            if parameter.kind == "value" and type(value) is bytes and len(value) == size:
                launcher.set_bytes(index, value)
                return
        launcher.set_untyped(index, value)

    @gives_value
    def clGetKernelInfo(self, kernel: CLKernel, parameter: int) -> Any:
        """Returns a `CL_KERNEL_` property."""
        handle(kernel, CLKernel)
        return answer(
            parameter,
            {
                cl.CL_KERNEL_FUNCTION_NAME: lambda: kernel.name,
                cl.CL_KERNEL_NUM_ARGS: lambda: kernel.num_args,
                cl.CL_KERNEL_CONTEXT: lambda: kernel.context,
                cl.CL_KERNEL_REFERENCE_COUNT: lambda: reference_count(kernel),
                cl.CL_KERNEL_PROGRAM: lambda: kernel.program,
                cl.CL_KERNEL_ATTRIBUTES: lambda: kernel.attributes,
            },
        )

    @gives_value
    def clGetKernelArgInfo(self, kernel: CLKernel, index: int, parameter: int) -> Any:
        """Returns a `CL_KERNEL_ARG_` property. It needs no -cl-kernel-arg-info."""
        declared = handle(kernel, CLKernel).arg_info[launcher_of(kernel).index_of(index)]
        if declared.type_name == "?":
            raise errors.CLKernelArgInfoNotAvailableException(
                f"the driver does not describe argument {index} of {kernel!r}"
            )
        access = f"CL_KERNEL_ARG_ACCESS_{declared.access.upper() or 'NONE'}"
        qualifiers = {*declared.qualifiers, *["const"] * (declared.kind == "constant")}
        return answer(
            parameter,
            {
                cl.CL_KERNEL_ARG_ADDRESS_QUALIFIER: lambda: _ADDRESS_SPACES.get(
                    declared.kind, cl.CL_KERNEL_ARG_ADDRESS_PRIVATE
                ),
                cl.CL_KERNEL_ARG_ACCESS_QUALIFIER: lambda: getattr(cl, access),
                cl.CL_KERNEL_ARG_TYPE_NAME: lambda: declared.type_name,
                cl.CL_KERNEL_ARG_TYPE_QUALIFIER: lambda: sum(
                    getattr(cl, f"CL_KERNEL_ARG_TYPE_{each.upper()}") for each in qualifiers
                ),
                cl.CL_KERNEL_ARG_NAME: lambda: declared.name,
            },
        )

    @gives_value
    def clGetKernelWorkGroupInfo(
        self, kernel: CLKernel, device: CLDevice | None, parameter: int
    ) -> Any:
        """Returns a `CL_KERNEL_` property that depends on the device."""
        device = _device_of(kernel, device)
        getters = {
            cl.CL_KERNEL_WORK_GROUP_SIZE: kernel.get_work_group_size,
            cl.CL_KERNEL_COMPILE_WORK_GROUP_SIZE: kernel.get_compile_work_group_size,
            cl.CL_KERNEL_LOCAL_MEM_SIZE: kernel.get_local_memory_size,
            cl.CL_KERNEL_PRIVATE_MEM_SIZE: kernel.get_private_mem_size,
            cl.CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: (
                kernel.get_preferred_work_group_size_multiple
            ),
        }
        return answer(parameter, {name: partial(get, device) for name, get in getters.items()})

    @gives_value
    def clGetKernelSubGroupInfo(
        self, kernel: CLKernel, device: CLDevice | None, parameter: int, given: Any = None
    ) -> Any:
        """Answers a query about the kernel's sub-groups.

        `given` is a local size, or for CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT that count.

        The answer to that is a local size in three dimensions, or zeros if there is none.
        """
        chosen = _device_of(kernel, device)
        if not chosen.max_num_sub_groups:
            raise errors.CLInvalidOperationException(f"{chosen!r} has no sub-groups")
        required = kernel.get_compile_work_group_size(chosen)
        largest = required if any(required) else (kernel.get_work_group_size(chosen), 1, 1)

        def local_size() -> tuple[int, int, int]:
            wanted, most = count(given, "a count"), kernel.get_sub_group_count(largest, chosen)
            if any(required) or not 0 < wanted <= most:
                return required if wanted == most else (0, 0, 0)
            size = min(wanted * kernel.get_sub_group_size(largest, chosen), largest[0])
            return (size, 1, 1) if kernel.get_sub_group_count(size, chosen) == wanted else (0, 0, 0)

        try:
            return answer(
                parameter,
                {
                    cl.CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: partial(
                        kernel.get_sub_group_size, given, chosen
                    ),
                    cl.CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: partial(
                        kernel.get_sub_group_count, given, chosen
                    ),
                    cl.CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: local_size,
                    cl.CL_KERNEL_MAX_NUM_SUB_GROUPS: partial(
                        kernel.get_sub_group_count, largest, chosen
                    ),
                    cl.CL_KERNEL_COMPILE_NUM_SUB_GROUPS: int,
                },
            )
        except (
            errors.CLInvalidWorkGroupSizeException,
            errors.CLInvalidWorkItemSizeException,
        ) as error:
            raise errors.CLInvalidValueException(error.message) from None

    clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo

    @gives_status
    def clRetainKernel(self, kernel: CLKernel) -> None:
        """Adds a reference, so that it takes one more release to free the object."""
        retain(kernel, CLKernel)

    @gives_status
    def clReleaseKernel(self, kernel: CLKernel) -> None:
        """Drops a reference. Once all its kernels are released, a program can be built again."""
        release(kernel, CLKernel)
