"""What a backend implements: handles and bytes, never a user's callback.

The public objects validate every call and own all state that can be written once: build status,
argument conversion, wait lists, user events, out-of-order mode, mapping and callbacks. So a backend
may trust its arguments, and its queues are plain in-order ones.

Any method may be called from any thread, and reports failure by raising a CLException. A handle is
freed when its last reference goes, so keep handles out of reference cycles and caches, and never
wait in a finaliser. A pending command holds on to all that it uses, host arrays too, and lets go no
later than the `Queue.finish` or `Event.wait` that sees it end.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from . import constants as cl
from .errors import CLException, CLInvalidOperationException, CLWarning

if TYPE_CHECKING:
    import numpy as np

    from .diagnostic import Diagnostic
    from .signature import DataType, KernelSignature

HostArray: TypeAlias = "np.ndarray[Any, Any]"
"""Always C-contiguous, of any dtype, shape and alignment; only its bytes matter."""
Triple: TypeAlias = tuple[int, int, int]
Argument: TypeAlias = "bytes | int | Buffer | Image | Sampler | None"
"""A value's bytes, the size of `local` memory, a handle, or None for a null pointer."""


class Backend(ABC):
    """The entry point of a backend. It is made once a process, without arguments."""

    survives_fork = False
    """Whether handles work in a forked child. If not, jocl refuses to use them there."""
    problems: Sequence[str] = ()
    """After `list_platforms`: a sentence for each driver that is missing or broken."""

    @abstractmethod
    def list_platforms(self) -> Sequence[Platform]:
        """Called once. Having none is not an error."""

    def anticipate_context(self) -> None:  # noqa: B027
        """A hint that a context may soon be made here. It must neither wait nor raise."""

    def shutdown(self) -> None:  # noqa: B027
        """Called at interpreter exit, when builds have ended and queues have been cancelled."""


class Platform(ABC):
    """A group of devices that can share a context."""

    name: str
    vendor = ""
    version = "OpenCL 1.2"
    profile = "FULL_PROFILE"
    icd_suffix = ""
    extensions: frozenset[str] = frozenset()
    devices: Sequence[Device]

    @abstractmethod
    def create_context(self, devices: Sequence[Device]) -> Context:
        """A context over some of `devices`."""


class Device:
    """A device's properties. Each is `CL_DEVICE_` and the name in capitals, with OpenCL's units.

    The defaults are about the least that OpenCL 1.2 allows. A subclass may compute one lazily.
    """

    name: str = ""
    vendor: str = ""
    vendor_id: int = 0
    type: int = cl.CL_DEVICE_TYPE_CPU
    profile: str = "FULL_PROFILE"
    version: str = "OpenCL 1.2"
    opencl_c_version: str = "OpenCL C 1.2"
    driver_version: str = ""
    extensions: frozenset[str] = frozenset()
    built_in_kernels: str = ""
    available: bool = True
    compiler_available: bool = True
    linker_available: bool = True
    execution_capabilities: int = cl.CL_EXEC_KERNEL
    endian_little: bool = True
    address_bits: int = 64
    max_compute_units: int = 1
    max_clock_frequency: int = 0
    max_work_item_dimensions: int = 3
    max_work_item_sizes: tuple[int, ...] = (1, 1, 1)
    max_work_group_size: int = 1
    max_parameter_size: int = 1024
    global_mem_size: int = 128 << 20
    max_mem_alloc_size: int = 128 << 20
    global_mem_cache_type: int = cl.CL_NONE
    global_mem_cache_size: int = 0
    global_mem_cacheline_size: int = 0
    max_constant_buffer_size: int = 64 << 10
    max_constant_args: int = 8
    local_mem_type: int = cl.CL_GLOBAL
    local_mem_size: int = 32 << 10
    mem_base_addr_align: int = 1024
    min_data_type_align_size: int = 128
    host_unified_memory: bool = False
    error_correction_support: bool = False
    preferred_interop_user_sync: bool = False
    printf_buffer_size: int = 1 << 20
    profiling_timer_resolution: int = 1
    image_support: bool = False
    max_read_image_args: int = 0
    max_write_image_args: int = 0
    max_samplers: int = 0
    image2d_max_width: int = 0
    image2d_max_height: int = 0
    image3d_max_width: int = 0
    image3d_max_height: int = 0
    image3d_max_depth: int = 0
    image_max_buffer_size: int = 0
    image_max_array_size: int = 0
    half_fp_config: int = 0
    single_fp_config: int = cl.CL_FP_INF_NAN | cl.CL_FP_ROUND_TO_NEAREST
    double_fp_config: int = 0
    preferred_vector_width_char: int = 1
    preferred_vector_width_short: int = 1
    preferred_vector_width_int: int = 1
    preferred_vector_width_long: int = 1
    preferred_vector_width_half: int = 0
    preferred_vector_width_float: int = 1
    preferred_vector_width_double: int = 0
    native_vector_width_char: int = 1
    native_vector_width_short: int = 1
    native_vector_width_int: int = 1
    native_vector_width_long: int = 1
    native_vector_width_half: int = 0
    native_vector_width_float: int = 1
    native_vector_width_double: int = 0
    opencl_c_all_versions: tuple[str, ...] = ("1.0", "1.1", "1.2")
    opencl_c_features: frozenset[str] = frozenset()
    max_num_sub_groups: int = 0
    sub_group_independent_forward_progress: bool = False
    non_uniform_work_group_support: bool = False
    work_group_collective_functions_support: bool = False
    generic_address_space_support: bool = False
    max_read_write_image_args: int = 0
    max_global_variable_size: int = 0
    global_variable_preferred_total_size: int = 0
    preferred_work_group_size_multiple: int = 1
    atomic_memory_capabilities: int = 0
    atomic_fence_capabilities: int = 0
    half_fp_atomic_capabilities_ext: int = 0
    single_fp_atomic_capabilities_ext: int = 0
    double_fp_atomic_capabilities_ext: int = 0
    svm_capabilities: int = 0
    device_enqueue_capabilities: int = 0
    pipe_support: bool = False
    il_version: str = ""

    def is_simulator(self) -> bool:
        """Whether it only imitates a device, for debugging. Any other comes first as a default."""
        return False

    def defect(self) -> str:
        """Why it can run nothing though it is listed, or "". Finding out may take a build."""
        return ""


class Context(ABC):
    """Makes everything else. What it made keeps working after the context itself is dropped."""

    def listen(self, listener: Callable[[str, bytes], object]) -> None:  # noqa: B027
        """Has `listener` told what a driver reports on its own: a text and its private info.

        It is called on any thread, perhaps within a driver's call, and must not block.
        """

    @abstractmethod
    def create_queue(self, device: Device, profiling: bool) -> Queue:
        """An in-order queue. With `profiling`, its events know their times."""

    def create_prioritised_queue(self, device: Device, profiling: bool, priority: int) -> Queue:
        """As `create_queue`, with CL_QUEUE_PRIORITY_HIGH_KHR or _LOW_KHR, which it may ignore."""
        return self.create_queue(device, profiling)

    @abstractmethod
    def create_buffer(self, size: int, flags: int, host: HostArray | None) -> Buffer:
        """`size` > 0 bytes: zeros, a copy of `host`, or with CL_MEM_USE_HOST_PTR `host` itself."""

    def allocate_host(self, size: int) -> HostArray | None:
        """`size` zeroed uint8s that transfer faster than ordinary memory, if there are such."""
        return None

    def image_formats(self, kind: int, flags: int) -> Sequence[tuple[int, int]]:
        """The (channel order, channel type) pairs for a type of image and `CL_MEM_` flags."""
        return ()

    def create_image(self, layout: ImageLayout, flags: int, host: HostArray | None) -> Image:
        """As `create_buffer`. The layout's pitches describe `host`."""
        raise CLInvalidOperationException("this backend has no images")

    def create_image_of(self, layout: ImageLayout, flags: int, buffer: Buffer) -> Image:
        """A CL_MEM_OBJECT_IMAGE1D_BUFFER whose pixels are `buffer`, which it keeps alive."""
        raise CLInvalidOperationException("this backend has no images that lie in buffers")

    def create_sampler(self, sampler: Sampler) -> None:  # noqa: B027
        """Sets `sampler.native`, for a backend that needs a handle of its own."""

    @abstractmethod
    def build(self, device: Device, request: BuildRequest, stop: Cancellation) -> BuildResult:
        """Blocks, on one of several build threads. Whatever the compiler rejects is a result.

        Once `stop` is cancelled the outcome is ignored, and it should return as soon as it can.
        """

    @abstractmethod
    def load(self, device: Device, binary: bytes) -> Code:
        """Checks what `Code.to_bytes` gave, without compiling, or raises CL_INVALID_BINARY.

        The result only has to know its `binary_type` and bytes, and to serve as a build's input.
        """


class Buffer(ABC):
    """Linear device memory. Must allow weak references."""

    @abstractmethod
    def sub_buffer(self, offset: int, size: int, flags: int) -> Buffer:
        """A part of this buffer, which keeps this handle alive."""

    def view(self) -> HostArray | None:
        """The memory itself as uint8s, if the host can address it. The array keeps it valid."""
        return None

    def host_side(self) -> HostArray | None:
        """Without a `view`: uint8s that the device may work in, if there are such.

        Mappings are parts of them. They still need their `Queue.copy`, which only synchronises.
        """
        return None


class ImageLayout(NamedTuple):
    """An image's kind, format and size."""

    kind: int
    """A CL_MEM_OBJECT_IMAGE* constant."""
    channel_order: int
    channel_type: int
    pixel_size: int
    size: Triple
    """Width, height and depth, 1 where unused. The layers of any array are its depth."""
    row_pitch: int
    slice_pitch: int


class Image:
    """An image in device memory. Must allow weak references."""

    def __init__(self, layout: ImageLayout) -> None:
        self.layout = layout


class Sampler:
    """How a kernel reads an image: `CL_ADDRESS_` and `CL_FILTER_` constants."""

    def __init__(self, addressing: int, filtering: int, normalized: bool) -> None:
        self.addressing = addressing
        self.filtering = filtering
        self.normalized = normalized
        self.native: Any = None


class BuildRequest(NamedTuple):
    """One build, compile or link for one device."""

    step: str
    """One of "build" (of `sources`, or of one loaded input), "compile" and "link" (of `inputs`)."""
    sources: tuple[tuple[str, str], ...]
    """(Name, text) pieces of one translation unit. Each numbers its lines from 1. No BOMs.
    A byte that is not UTF-8 is a surrogate, which `source_text.encode` turns back."""
    options: tuple[str, ...]
    """Split as a shell would and unquoted. `-I` is always a word of its own, followed by an
    absolute folder; the folders of the source files are among them."""
    headers: Mapping[str, str]
    """Include names to text, searched before `-I`."""
    inputs: tuple[Code, ...] = ()
    folder: str = ""
    """Where relative names start: the working folder when the build was asked for."""


class BuildResult(NamedTuple):
    """How a build ended. It failed if `code` is None."""

    code: Code | None
    log: str = ""
    diagnostics: tuple[Diagnostic, ...] = ()
    bad_options: bool = False
    """Whether it was the options that were rejected."""


class Cancellation:
    """Tells a running build that nobody wants its result."""

    def __init__(self) -> None:
        self.cancelled = False
        self._lock = threading.Lock()
        self._actions: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Runs the registered actions on this thread."""
        with self._lock:
            self.cancelled = True
            while self._actions:
                self._actions.pop()()

    @contextmanager
    def on_cancel(self, action: Callable[[], object]) -> Iterator[None]:
        """Runs a quick `action` upon cancellation, earlier or within the block, but never after."""
        with self._lock:
            if self.cancelled:
                action()
            else:
                self._actions.append(action)
        try:
            yield
        finally:
            with self._lock:
                if action in self._actions:
                    self._actions.remove(action)


class Code(ABC):
    """The immutable result of a build, compile or link for one device."""

    binary_type: int
    """A `CL_PROGRAM_BINARY_TYPE_` constant."""
    signatures: Mapping[str, KernelSignature]
    """Of a built executable, in source order."""
    types: Mapping[str, DataType]
    """Of a built executable: typedefs by name, and tagged types as "struct Particle"."""

    @property
    def variable_bytes(self) -> int:
        """What its program-scope variables take, if that is known."""
        return 0

    @abstractmethod
    def to_bytes(self) -> bytes:
        """A binary that `Context.load` accepts, in this release and every later one."""

    @abstractmethod
    def create_kernel(self, name: str) -> Kernel:
        """One of `signatures`. It keeps the code alive."""


class Kernel(ABC):
    """An entry point on one device. It holds no arguments: plans and launches are immutable."""

    work_group_size: int
    preferred_work_group_size_multiple: int = 1
    local_mem_size: int = 0
    """Bytes of `local` variables, without the arguments."""
    private_mem_size: int = 0
    allows_uneven_groups: bool = False
    """Whether it takes a local size that does not divide the global size."""

    def sub_groups(self, local_size: tuple[int, ...]) -> tuple[int, int]:
        """The greatest size of a sub-group in groups of this size, and how many there are."""
        raise CLInvalidOperationException("this device has no sub-groups")

    @abstractmethod
    def plan(
        self,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] | None,
    ) -> Plan:
        """Works out all that depends on sizes alone. jocl keeps plans for sizes that recur.

        The tuples have the same length, 1 to 3, and no size is 0. `local_size` divides
        `global_size` unless `allows_uneven_groups`, and is never None for a kernel with a required
        work-group size.
        """


class Plan(ABC):
    """A kernel with its sizes."""

    @abstractmethod
    def bind(self, arguments: tuple[Argument, ...]) -> Any:
        """Returns what `Queue.launch` takes, which keeps the arguments alive.

        jocl launches that again and again, also from several threads and on several queues, until
        an argument or a size changes. Changing arguments makes this a hot path too.
        """


class Place(NamedTuple):
    """Where a box of bytes starts, and how its rows and slices are spaced."""

    memory: HostArray | Buffer | Image
    offset: int = 0
    """In bytes. This and the pitches are for host arrays and buffers."""
    row_pitch: int = 0
    slice_pitch: int = 0
    """Both pitches are 0 only if the box is one row. Facing an image, a buffer's box is packed."""
    origin: Triple = (0, 0, 0)
    """In pixels. This is for images."""


class Event(ABC):
    """One command's progress."""

    exception: CLException | None = None
    """Why it failed, once `status` or `wait` has shown that it ended."""
    faults_before: int | None = None
    """By then too: how many exceptions in `Queue.reports` have been those of earlier commands.
    With None, jocl takes all so far to be."""

    @abstractmethod
    def status(self) -> int:
        """CL_QUEUED, CL_SUBMITTED, CL_RUNNING, CL_COMPLETE or an error code. Never blocks."""

    @abstractmethod
    def wait(self) -> None:
        """Blocks until the command ends, however it does, without the GIL and open to Ctrl-C."""

    @abstractmethod
    def times(self) -> tuple[int, int, int, int]:
        """Nanoseconds when it was queued, submitted, started and ended, once complete."""


class Queue(ABC):
    """Runs commands in order, and carries on after one that fails.

    A command returns at once, though a short one may be done on the spot. It gives an event if
    `track` is true, and may give None otherwise. Pending work outlives a dropped queue.
    """

    can_cancel = False

    def __init__(self) -> None:
        self.reports: deque[CLException | CLWarning] = deque()
        """The backend appends kernels' faults and warnings, before any `finish`, `Event.wait` or
        `Event.status` shows that their command ended; jocl pops them. A fault is also its event's
        `exception`. A cancellation is not reported."""

    @abstractmethod
    def launch(self, bound: Any, track: bool) -> Event | None:
        """Runs what `Plan.bind` gave."""

    @abstractmethod
    def copy(self, source: Place, target: Place, size: Triple, track: bool) -> Event | None:
        """Every read, write and copy. `size` is bytes a row, rows and slices, none of them 0.

        At most one side is a host array. The two boxes do not overlap, except that they are the
        very same memory when a `Buffer.host_side`, or that of CL_MEM_USE_HOST_PTR, is transferred.
        """

    @abstractmethod
    def fill(self, target: Place, size: Triple, pattern: bytes, track: bool) -> Event | None:
        """Repeats `pattern`: a pixel over an image's box, or 1, 2, 4 ... 128 bytes over one row."""

    @abstractmethod
    def marker(self) -> Event:
        """A command that does nothing, and so ends when all before it have."""

    def order_after(self, events: Sequence[Event]) -> bool:
        """Makes later commands wait for `events` of this context, if the device can do that.

        Otherwise returns False, and jocl holds the command back until they have ended. A backend
        whose commands can fail one by one leaves it so, as jocl then fails the dependants.
        """
        return False

    def flush(self) -> None:  # noqa: B027
        """Starts what is queued, for a device that batches commands."""

    @abstractmethod
    def finish(self) -> None:
        """Waits, as `Event.wait` does, for the commands enqueued before the call."""

    def cancel(self) -> None:
        """If `can_cancel`: stops what runs and drops what is queued, without waiting.

        Their events fail with CLCancelledException. Later commands run as usual.
        """
        raise NotImplementedError
