"""What buffers and images share: flags, the host side, and listeners for their end."""

from __future__ import annotations

import enum
import math
import sys
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from ._engine.arrays import Array
from ._engine.listeners import as_callback
from ._engine.messages import describe
from .backend import constants as cl
from .backend import errors
from .callbacks.delivery import Callback
from .callbacks.interfaces import CLMemObjectListener
from .resource import CLResource, handle_or_none, reported

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.typing import ArrayLike, DTypeLike
    from typing_extensions import Buffer, Self

    from ._engine.transfers import Mapping
    from .context import CLContext


class SupportsDLPack(Protocol):
    """A tensor of another library."""

    def __dlpack_device__(self) -> Any: ...


ArrayOrShape: TypeAlias = "Array | np.generic | Buffer | ArrayLike | SupportsDLPack"

ACCESS = cl.CL_MEM_READ_WRITE | cl.CL_MEM_WRITE_ONLY | cl.CL_MEM_READ_ONLY


class CLMemory(CLResource[Any]):
    """The base class of buffers and images: device memory paired with a NumPy array.

    The array is called the host side. Only a queue's commands move data between the two. Once it is
    released, its methods raise `CLInvalidMemObjectException`.

    Threads:
        Any thread may use it. Leave its `array` alone while a transfer is in flight.
    """

    _invalid = errors.CLInvalidMemObjectException

    class Mem(enum.IntFlag):
        """How kernels may use a memory object, and where it lies."""

        READ_WRITE = cl.CL_MEM_READ_WRITE
        WRITE_ONLY = cl.CL_MEM_WRITE_ONLY
        READ_ONLY = cl.CL_MEM_READ_ONLY
        USE_BUFFER = cl.CL_MEM_USE_HOST_PTR
        """The host side is the device's memory too, where the device can do that."""
        ALLOCATE_BUFFER = cl.CL_MEM_ALLOC_HOST_PTR
        """The device's memory is such as the host can reach."""
        COPY_BUFFER = cl.CL_MEM_COPY_HOST_PTR
        """The array is uploaded, as it is without this flag."""

    class Map(enum.IntFlag):
        """What the host will do with mapped memory."""

        READ = cl.CL_MAP_READ
        WRITE = cl.CL_MAP_WRITE
        READ_WRITE = READ | WRITE

    def __init__(
        self,
        context: CLContext,
        handle: Any,
        flags: CLMemory.Mem,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        array: Array | None,
    ) -> None:
        super().__init__(context, handle)
        self._flags = flags
        self._shape = shape
        self._dtype = dtype
        self._nbytes = math.prod(shape) * dtype.itemsize
        self._array = array
        self._listeners: list[Callback] = []
        self._mapped: list[Mapping] = []

    @property
    def array(self) -> Array:
        """The host side, a NumPy array. It stays valid after the memory or context is released."""
        array = self._array
        if array is None:
            # Of two threads that get here, both use the first one's array.
            array = self._array = vars(self).setdefault("_first_array", self._make_host_side())
        return array

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that it was created with."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype that it was created with."""
        return self._dtype

    @property
    def cl_size(self) -> int:
        """Its size on the device, in bytes."""
        self._held()
        return self._nbytes

    @property
    def cl_capacity(self) -> int:
        """Its size on the device, in elements."""
        return self.cl_size // self.element_size

    @property
    def element_size(self) -> int:
        """The bytes in an element of a buffer, or a pixel of an image."""
        return self._dtype.itemsize

    @property
    def config(self) -> CLMemory.Mem:
        """The flags that it was created with."""
        self._held()
        return self._flags

    @property
    def is_read_only(self) -> bool:
        """Whether kernels only read it."""
        return CLMemory.Mem.READ_ONLY in self.config

    @property
    def is_write_only(self) -> bool:
        """Whether kernels only write it."""
        return CLMemory.Mem.WRITE_ONLY in self.config

    @property
    def is_read_write(self) -> bool:
        """Whether kernels may both read and write it."""
        return CLMemory.Mem.READ_WRITE in self.config

    @property
    def map_count(self) -> int:
        """How many of its mappings have not been unmapped."""
        self._held()
        return len(self._mapped)

    @reported
    def use(self, array: Array) -> Self:
        """Makes `array` the host side, without moving any data.

        For a buffer, the array may be shorter than the device memory.

        Raises:
            CLInvalidValueException: The array's dtype or size does not suit.
            CLInvalidOperationException: The memory was created with `USE_BUFFER`.
        """
        if CLMemory.Mem.USE_BUFFER in self.config:
            raise errors.CLInvalidOperationException(
                f"{self!r} was created with USE_BUFFER, so its host side is its memory"
            )
        self._array = self._check_host_side(array)
        vars(self).pop("_first_array", None)
        return self

    @reported
    def register_destructor_callback(
        self,
        listener: CLMemObjectListener | Callable[[CLMemory], object],
        *,
        dispatcher: Executor | None = None,
    ) -> Self:
        """Has `listener` called with this object once its device memory has been freed.

        Raises:
            CLInvalidValueException: The listener is not callable, or is an `async def` function.

        Threads:
            The listener runs on `dispatcher`, or else where the context's callbacks run.
        """
        handle = self._held()
        self._listeners.append(as_callback(listener, CLMemObjectListener, dispatcher))
        if self.is_released:  # by another thread, which may not have seen this listener
            self._tell_when_freed(handle)
        return self

    def release(self) -> None:
        """Frees the device memory once no command uses it. Releasing twice is harmless."""
        handle, self._handle = self._handle, None
        if handle is None:
            return
        self._mapped.clear()
        self._session.forget_launches()
        if not self._listeners:
            return
        self._tell_when_freed(handle)
        freed = weakref.ref(handle)
        del handle
        if freed() is not None:  # a command has it, and nobody may ever wait for that
            self._session.reap()

    def _tell_when_freed(self, handle: object) -> None:
        post = self._session.courier.post_from_finaliser
        with suppress(IndexError):  # another thread has taken the last one
            while self._listeners:
                weakref.finalize(handle, post, self._listeners.pop(), self).atexit = False

    # The last finalisers run when modules have lost their globals, hence the default.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if getattr(self, "_listeners", None) and not is_finalizing():
            self.release()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """The host side, as it stands: read the buffer first to see what kernels wrote."""
        array = self.array
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError(f"{self!r} cannot be an array of {np.dtype(dtype)} without a copy")
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """Shares the host side, as it stands, with `numpy.from_dlpack` or `torch.from_dlpack`."""
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The host."""
        return 1, 0

    def _held(self) -> Any:
        """As `_use`, for what is no command, and so may be done while OpenGL has the contents."""
        return self._use()

    def _make_host_side(self) -> Array:
        return allocate_host(self.context, self._nbytes).view(self._dtype).reshape(self._shape)

    def _check_host_side(self, array: object) -> Array:
        raise NotImplementedError

    def _summary(self) -> str:
        return f"{self._dtype.name}[{', '.join(map(str, self._shape))}]"


_FLAGS = [CLMemory.Mem(bits) for bits in range(0x40)]
"""By their bits. Calling an enum, or testing one for a flag, takes as long as a driver's call."""


def allocate_host(context: CLContext, nbytes: int) -> Array:
    backend = handle_or_none(context)
    fast: Array | None = None if backend is None else backend.allocate_host(nbytes)
    return np.zeros(nbytes, np.uint8) if fast is None else fast


def check_flags(flags: Iterable[CLMemory.Mem]) -> CLMemory.Mem:
    """The flags as one, with READ_WRITE if they name no access."""
    bits = 0
    for flag in flags:
        if not isinstance(flag, int) or flag < 0 or int(flag) & ~0x3F:
            raise errors.CLInvalidValueException(
                f"expected a CLMemory.Mem flag, got {describe(flag)}; a dtype is passed as dtype="
            )
        bits |= int(flag)
    access = bits & ACCESS
    placement = bits & ~ACCESS
    if access & (access - 1) or (placement & cl.CL_MEM_USE_HOST_PTR and placement.bit_count() > 1):
        raise errors.CLInvalidValueException(f"the flags {CLMemory.Mem(bits)!r} exclude each other")
    return _FLAGS[bits if access else bits | cl.CL_MEM_READ_WRITE]


def is_shared(flags: CLMemory.Mem, array: Array | None) -> bool:
    """Whether the device gets the array itself. It gets a copy of one that must not be written."""
    return CLMemory.Mem.USE_BUFFER in flags and (array is None or array.flags.writeable)


def backend_flags(flags: CLMemory.Mem, array: Array | None) -> int:
    """A backend is told to copy by being given an array without CL_MEM_USE_HOST_PTR."""
    bits = int(flags) & ~cl.CL_MEM_COPY_HOST_PTR
    if bits & cl.CL_MEM_USE_HOST_PTR and not is_shared(flags, array):
        return bits & ~cl.CL_MEM_USE_HOST_PTR
    return bits


def check_shareable(array: Array, is_usable_in_place: bool, flags: CLMemory.Mem) -> None:
    """For USE_BUFFER, where a copy would defeat the purpose."""
    if not is_usable_in_place:
        raise errors.CLInvalidHostPtrException(
            "USE_BUFFER needs a C-contiguous array; drop the flag, or use np.ascontiguousarray"
        )
    if not array.flags.writeable and CLMemory.Mem.READ_ONLY not in flags:
        raise errors.CLInvalidHostPtrException(
            "USE_BUFFER needs a writeable array, unless READ_ONLY is given too"
        )


def mappings_of(memory: CLMemory) -> list[Mapping]:
    """Its mappings that have not been unmapped, oldest first."""
    return memory._mapped
