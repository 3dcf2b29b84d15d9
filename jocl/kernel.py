"""Kernels: their arguments, and the checked sizes and packed arguments kept between launches."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .arguments import declaration, make_converter
from .backend import errors, interface
from .backend.signature import KernelSignature, Parameter
from .device import CLDevice
from .resource import CLResource, describe, report, reported, suggest

if TYPE_CHECKING:
    from .program import CLProgram
    from .scheduler import Scheduler

Size: TypeAlias = int | Sequence[int]

_UNSET = object()
_MAX_PLANS = 64
_MAX_ID = 2**63 - 1


class CLKernel(CLResource[Mapping[CLDevice, interface.Kernel]]):
    """A kernel function with its arguments, which are captured at each launch.

    Threads that share one pass `args=` to the launch, or each take a `clone()`.
    """

    _invalid = errors.CLInvalidKernelException

    def __init__(
        self,
        program: CLProgram,
        signature: KernelSignature,
        handles: Mapping[CLDevice, interface.Kernel],
    ) -> None:
        context = program.context
        super().__init__(context, handles)
        self._program = program
        self._signature = signature
        parameters = list(enumerate(signature.parameters))
        self._converters = [make_converter(context, signature.name, i, p) for i, p in parameters]
        self._resource_slots = [i for i, p in parameters if p.kind not in ("value", "local")]
        self._local_slots = [i for i, p in parameters if p.kind == "local"]
        self._values: list[Any] = [_UNSET] * len(parameters)
        self._is_complete = not parameters
        self._position = 0
        self._plans: dict[tuple[Any, ...], interface.Plan] = {}
        self._last: tuple[object, Any, Any, Any, interface.Plan, Any] | None = None
        """The latest launch: its scheduler's target, three sizes as given, plan and bound form."""
        self._reference = weakref.ref(self, context._bound_kernels.discard)
        hash(self._reference)  # a dead reference can be discarded only if its hash is known
        program._kernels.add(self)

    @staticmethod
    def _create(
        program: CLProgram, name: str, codes: Mapping[CLDevice, interface.Code]
    ) -> CLKernel:
        signature = next(iter(codes.values())).signatures[name]
        handles = {device: code.create_kernel(name) for device, code in codes.items()}
        return program.context._adopt(CLKernel(program, signature, handles))

    @property
    def name(self) -> str:
        """The function's name."""
        return self._signature.name

    @property
    def program(self) -> CLProgram:
        """The program that it came from, which may since have been rebuilt or released."""
        return self._program

    @property
    def arg_info(self) -> tuple[Parameter, ...]:
        """For each parameter its `name`, `kind`, `type_name`, `access` and `qualifiers`."""
        self._use()
        return self._signature.parameters

    @property
    def num_args(self) -> int:
        """How many parameters it has."""
        return len(self.arg_info)

    @property
    def attributes(self) -> str:
        """The attributes in its declaration."""
        self._use()
        return self._signature.attributes

    @property
    def position(self) -> int:
        """The index that `put_arg` sets next."""
        self._use()
        return self._position

    def set_args(self, *values: object) -> CLKernel:
        """Sets the arguments from the first on, or none of them if one is refused.

        Numbers and tuples are converted to the declared type, with a range check. NumPy arrays and
        records pass vectors and structs, None a null pointer, and CLLocalMemory a `local` size.
        """
        converters = self._converters
        try:
            if self._handle is None or len(values) > len(converters):
                self._use()
                self._index_of(len(values) - 1)
            self._values[: len(values)] = map(_call, converters, values)
        except errors.CLException as error:
            report(self._courier, error)
            raise
        self._last = None
        return self

    def set_arg(self, index_or_name: int | str, value: object) -> CLKernel:
        """Sets one argument, as `set_args` does."""
        try:
            if self._handle is None:
                self._refuse()
            index = index_or_name
            if type(index) is not int or not 0 <= index < len(self._values):
                index = self._index_of(index)
            self._values[index] = self._converters[index](value)
        except errors.CLException as error:
            report(self._courier, error)
            raise
        self._last = None
        return self

    def put_arg(self, value: object) -> CLKernel:
        """Sets the argument at `position`, and if that works moves on to the next."""
        self.set_arg(self._position, value)
        self._position += 1
        return self

    def put_args(self, *values: object) -> CLKernel:
        """Calls `put_arg` with each value."""
        for value in values:
            self.put_arg(value)
        return self

    def rewind(self) -> CLKernel:
        """Moves `position` back to 0. A launch does not."""
        self._use()
        self._position = 0
        return self

    def clone(self) -> CLKernel:
        """Another kernel of the same code, which starts with this one's arguments."""
        twin = CLKernel(self._program, self._signature, self._use())
        twin._values = list(self._values)
        return self.context._adopt(twin)

    @reported
    def get_work_group_size(self, device: CLDevice | None = None) -> int:
        """The most work-items that a group of this kernel can have."""
        return self._on(device).work_group_size

    @reported
    def get_compile_work_group_size(self, device: CLDevice | None = None) -> tuple[int, int, int]:
        """Its `reqd_work_group_size`, or (0, 0, 0)."""
        self._on(device)
        return self._signature.required_group_size or (0, 0, 0)

    @reported
    def get_preferred_work_group_size_multiple(self, device: CLDevice | None = None) -> int:
        """Groups run best when their size is a multiple of this."""
        return self._on(device).preferred_work_group_size_multiple

    @reported
    def get_local_memory_size(self, device: CLDevice | None = None) -> int:
        """Bytes of local memory a group, with the `local` arguments that are set."""
        sizes = [self._values[index] for index in self._local_slots]
        return self._on(device).local_mem_size + sum(s for s in sizes if isinstance(s, int))

    @reported
    def get_private_mem_size(self, device: CLDevice | None = None) -> int:
        """Bytes of private memory a work-item."""
        return self._on(device).private_mem_size

    def release(self) -> None:
        """Lets go of its code and arguments; launches go on. Releasing twice is harmless."""
        if self._handle is not None:
            self._handle = self._last = None
            self._plans = {}
            self._values = [_UNSET] * len(self._values)
            self._is_complete = False

    def _index_of(self, index_or_name: Any) -> int:
        names = [parameter.name for parameter in self._signature.parameters]
        if isinstance(index_or_name, str):
            if index_or_name in names:
                return names.index(index_or_name)
            raise errors.CLInvalidArgIndexException(
                f"kernel {self.name!r} has no parameter {index_or_name!r}"
                f"{suggest(index_or_name, names)}"
            )
        if hasattr(index_or_name, "__index__") and 0 <= index_or_name < len(names):
            return operator.index(index_or_name)
        advice = "; rewind() moves the cursor back" * (0 < self._position == index_or_name)
        raise errors.CLInvalidArgIndexException(
            f"kernel {self._summary()} takes {len(names)} arguments, "
            f"so there is none at index {index_or_name!r}{advice}"
        )

    def _on(self, device: CLDevice | None) -> interface.Kernel:
        handles = self._use()
        if device is None:
            return next(iter(handles.values()))
        if self.context._own(device) not in handles:
            raise errors.CLInvalidProgramExecutableException(
                f"kernel {self.name!r} was not built for {device!r}"
            )
        return handles[device]

    def _bind(
        self,
        scheduler: Scheduler,
        global_size: Size,
        local_size: Size | None,
        offset: Size | None,
        args: Iterable[object] | None,
    ) -> Any:
        """What the backend launches. This runs whenever an argument or a size has changed."""
        target = scheduler.target
        is_hashable = True
        try:
            plan = self._plans.get((target, global_size, local_size, offset))
        except TypeError:  # a list or an array, which may also change before the next launch
            plan, is_hashable = None, False
        if plan is None:
            plan = self._plan(scheduler, global_size, local_size, offset)
            if is_hashable:
                self._plans[target, global_size, local_size, offset] = plan

        if args is None:
            last = self._last
            if last is not None and last[4] is plan:
                return last[5]
            if not self._is_complete:
                self._check_complete(self._values)
                self._is_complete = True
            arguments = self._values.copy()
        else:
            if type(args) is not tuple or len(args) != len(self._converters):
                args = self._check_count(args)
            arguments = list(map(_call, self._converters, args))
        for index in self._resource_slots:
            resource = arguments[index]
            if resource is not None:
                arguments[index] = resource._handle or self._converters[index](resource)
        if self._local_slots:
            self._check_local_memory(scheduler.device, sum(arguments[i] for i in self._local_slots))

        bound = plan.bind(tuple(arguments))
        if args is None and is_hashable:
            self._last = target, global_size, local_size, offset, plan, bound
            self.context._bound_kernels.add(self._reference)
        return bound

    def _check_count(self, args: Iterable[object]) -> tuple[object, ...]:
        if not isinstance(args, tuple | list):
            raise errors.CLInvalidKernelArgsException(f"args is a tuple, not {describe(args)}")
        if len(args) > len(self._converters):
            self._index_of(len(args) - 1)
        self._check_complete([*args, *[_UNSET] * (len(self._converters) - len(args))])
        return tuple(args)

    def _check_complete(self, values: Sequence[object]) -> None:
        pairs = zip(self._signature.parameters, values, strict=True)
        unset = [repr(parameter.name) for parameter, value in pairs if value is _UNSET]
        if unset:
            raise errors.CLInvalidKernelArgsException(
                f"kernel {self.name!r} has unset arguments: {', '.join(unset)}"
            )

    def _check_local_memory(self, device: CLDevice, in_arguments: int) -> None:
        needed = self._use()[device].local_mem_size + in_arguments
        if needed > device._handle.local_mem_size:
            raise errors.CLOutOfResourcesException(
                f"kernel {self.name!r} needs {needed} bytes of local memory, "
                f"and {device!r} has {device.local_mem_size}"
            )

    def _plan(
        self, scheduler: Scheduler, global_size: Size, local_size: Size | None, offset: Size | None
    ) -> interface.Plan:
        self._use()
        if scheduler.context() is not self.context:
            raise errors.CLInvalidContextException(f"{self!r} and the queue differ in context")
        device = scheduler.device
        handle = self._on(device)
        self._check_local_memory(device, 0)
        title = f"kernel {self.name!r}"
        sizes = _as_tuple(
            global_size, f"{title}: global size", errors.CLInvalidGlobalWorkSizeException
        )
        if not 1 <= len(sizes) <= 3:
            raise errors.CLInvalidWorkDimensionException(
                f"{title}: the global size {sizes} must have 1 to 3 dimensions"
            )
        if min(sizes) < 1 or math.prod(sizes) > _MAX_ID:
            raise errors.CLInvalidGlobalWorkSizeException(
                f"{title}: the global size {sizes} must be positive, and below 2**63 in all"
            )
        start = None
        if offset is not None:
            start = _as_tuple(offset, f"{title}: offset", errors.CLInvalidGlobalOffsetException)
            if len(start) != len(sizes) or not all(
                0 <= first <= _MAX_ID - size for first, size in zip(start, sizes, strict=True)
            ):
                raise errors.CLInvalidGlobalOffsetException(
                    f"{title}: the offset {start} must have the dimensions of the global size "
                    f"{sizes}, and give ids from 0 to below 2**63"
                )
        group = self._check_group(device, handle, sizes, local_size)
        if len(self._plans) >= _MAX_PLANS:
            self._plans = {}
        return handle.plan(sizes, group, start)

    def _check_group(
        self,
        device: CLDevice,
        handle: interface.Kernel,
        sizes: tuple[int, ...],
        local_size: Size | None,
    ) -> tuple[int, ...] | None:
        title = f"kernel {self.name!r}"
        invalid = errors.CLInvalidWorkGroupSizeException
        required = self._signature.required_group_size
        if local_size is not None:
            group = _as_tuple(local_size, f"{title}: local size", invalid)
        elif required is not None:
            group = required[: len(sizes)]
        else:
            return None
        title += f": the local size {group}"
        if len(group) != len(sizes):
            raise invalid(f"{title} and the global size {sizes} differ in dimensions")
        if min(group) < 1:
            raise invalid(f"{title} must be positive; None lets the device choose")
        if required is not None and (*group, 1, 1)[:3] != required:
            raise invalid(f"{title} differs from its reqd_work_group_size {required}")
        limits = device.max_work_item_sizes
        if any(size > limit for size, limit in zip(group, limits, strict=False)):
            raise errors.CLInvalidWorkItemSizeException(
                f"{title} exceeds the device's limit of {limits}"
            )
        if math.prod(group) > handle.work_group_size:
            raise invalid(
                f"{title} has {math.prod(group)} work-items; the limit is {handle.work_group_size}"
            )
        if any(size % part for size, part in zip(sizes, group, strict=True)):
            rounded = tuple(
                -(-size // part) * part for size, part in zip(sizes, group, strict=True)
            )
            raise invalid(
                f"{title} does not divide the global size {sizes}; round that up to {rounded} "
                "and test the id in the kernel, or pass no local size"
            )
        return group

    def _summary(self) -> str:
        return f"{self.name}({', '.join(map(declaration, self._signature.parameters))})"


_call = getattr(operator, "call", lambda function, value: function(value))  # new in Python 3.11


def _as_tuple(size: Any, role: str, invalid: type[errors.CLException]) -> tuple[int, ...]:
    try:
        if isinstance(size, tuple | list) or getattr(size, "ndim", False):
            return tuple(map(operator.index, size))
        return (operator.index(size),)
    except TypeError:
        raise invalid(f"{role} must be an int or a tuple of ints, not {describe(size)}") from None
