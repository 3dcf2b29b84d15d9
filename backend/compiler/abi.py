"""The calling convention: all that the compiler and the runtime know of each other.

A kernel's entry point has the C signature

    void entry(Geometry *geometry, char *arguments, Status *status, char *scratch,
               int64_t first, int64_t last)

and runs the work-groups `first` to `last - 1`, numbered with dimension 0 fastest. It calls nothing
outside its own object files but the C library functions that LLVM picks, such as memcpy and fmaf.
`scratch` belongs to the calling thread, is aligned to SCRATCH_ALIGNMENT, may hold anything, and is
followed by PADDING readable bytes.

A kernel that cannot observe its work-group is *tileable*: the runtime replaces the local size by
any tile, best a multiple of `KernelCode.gang`, and the last tile of a dimension may be partial.
Tuned code may be tileable (see `passes.ungrouping`) although the kernel's first code is not.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ..quick_dataclasses import dataclass
from ..signature import Parameter

_AVX2 = "avx", "avx2", "fma", "f16c", "bmi1", "bmi2", "movbe", "abm"
X86_LEVELS = {
    "avx512": (*_AVX2, "avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"),
    "avx2": _AVX2,
    "sse2": (),
}
"""The newest first, each with the flags of /proc/cpuinfo that its code needs."""
PORTABLE_TARGETS = (
    *(f"{convention}/{level}" for convention in ("unix", "windows") for level in X86_LEVELS),
    "arm/neon",
)
"""A calling convention and a vector unit. Every machine that jocl runs on can use one of them."""

MAX_GROUP_SIZE = 1024
MAX_GANG_SIZE = 256
MAX_LOCAL_MEMORY = 256 << 10
MAX_PRIVATE_MEMORY = 64 << 20
MAX_VARIABLE_SIZE = 1 << 30
SUB_GROUP_SIZE = 16
"""The same on every processor, as results then are. Its square covers the usual group of 256."""
SUB_GROUP_SIZES = 4, 8, 16, 32
"""Those that a kernel may require."""
MAX_CANDIDATES = 5
"""The most tuned versions in a race. The draft and the first code take part too."""
MAX_TUNED_ID = 2**31 - 1024  # so that the unused lanes of a last gang also fit an int
LARGE_BUFFER_BYTES = 12 << 20  # beside a kernel's inputs, little of it would stay in the cache
SCRATCH_ALIGNMENT = 128
SCRATCH_MARGIN = 16 << 10
"""Bytes on each side of a thread's scratch memory that idle lanes may read and write back."""
PADDING = 128

_KHRONOS = """
    3d_image_writes byte_addressable_store fp16 fp64 global_int32_base_atomics
    global_int32_extended_atomics int64_base_atomics int64_extended_atomics local_int32_base_atomics
    local_int32_extended_atomics subgroups subgroup_ballot subgroup_clustered_reduce
    subgroup_extended_types subgroup_non_uniform_arithmetic subgroup_non_uniform_vote
    subgroup_rotate subgroup_shuffle subgroup_shuffle_relative
"""
EXTENSIONS = (*(f"cl_khr_{name}" for name in _KHRONOS.split()), "cl_ext_float_atomics")
_OPTIONAL = """
    3d_image_writes atomic_order_acq_rel atomic_order_seq_cst atomic_scope_all_devices
    atomic_scope_device fp64 generic_address_space images int64 program_scope_global_variables
    read_write_images subgroups work_group_collective_functions
"""
FEATURES = (
    *(f"__opencl_c_{name}" for name in _OPTIONAL.split()),
    *(
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{operations}"
        for bits in (16, 32, 64)
        for space in ("global", "local")
        for operations in ("add", "min_max", "load_store")[: 3 if bits == 16 else 2]
    ),
)
"""The optional parts of OpenCL C 3.0 that the compiler has, by the names of their macros."""

# Geometry is int64 words: the dimension count, then three words for each of the other fields.
# Unused dimensions have size 1 and offset 0.
GEOMETRY = struct.Struct("=19q")
GEOMETRY_WORDS = {
    "work_dim": 0,
    "global_size": 1,
    "global_offset": 4,
    "local_size": 7,
    "num_groups": 10,
    "tallies": 13,
    "journal": 14,
    "command": 15,
    "begin_turn": 16,
    "end_turn": 17,
    "merge_tallies": 18,
}
MAX_TALLIED_PARAMETER = 62
"""The word "tallies" has a bit for each buffer parameter that is this thread's own copy, or whose
sums go through its journal. "journal" is that one's place in scratch. The last three words are the
functions of those names in `native.tallies`, whose first argument is "command"."""
TALLY_OPERATIONS = (
    ("add", 4),
    ("add", 8),
    *((name, 4) for name in ("and", "or", "smin", "smax", "umin", "umax")),
)
"""The atomics that can work on such a copy, with the bytes of their operands."""
JOURNAL_LISTS = 16
JOURNAL_ENTRIES = 1024
JOURNAL_SPARE_ENTRIES = 36
"""So far a list is read ahead, for addresses to prefetch."""
JOURNAL_LIST_BYTES = 16 * (JOURNAL_ENTRIES + JOURNAL_SPARE_ENTRIES)
JOURNAL_BYTES = JOURNAL_LISTS * (8 + JOURNAL_LIST_BYTES)

# A buffer argument is its address and size in bytes; a null pointer has size 0 and the address of
# PADDING readable bytes. A local one is its offset in scratch (a multiple of SCRATCH_ALIGNMENT,
# from `KernelCode.scratch_size` on) and its size. An image is a buffer followed by IMAGE_FIELDS:
# sizes in pixels (1 if unused; an array's layers are its depth), pitches in pixels, the pixel's
# size in bytes, the CL_ constants of its format, and whether an int32 cannot count its bytes. A
# sampler is an int32 of SAMPLER_ bits. A value is its own bytes.
MEMORY_ARGUMENT = struct.Struct("=Qq")
IMAGE_FIELDS = (
    "width",
    "height",
    "depth",
    "row_pitch",
    "slice_pitch",
    "pixel_size",
    "channel_order",
    "channel_type",
    "is_huge",
)
IMAGE_ARGUMENT = struct.Struct("=Qq9i4x")
SAMPLER_NORMALIZED = 1
SAMPLER_ADDRESSING = {"NONE": 0, "CLAMP_TO_EDGE": 2, "CLAMP": 4, "REPEAT": 6, "MIRRORED_REPEAT": 8}
SAMPLER_FILTERING = {"NEAREST": 0x10, "LINEAR": 0x20}

# Status is int64 words, zeroed before a launch but for the printf buffer's address and capacity.
STOP_WORD = 0  # once it is not zero, the entry point returns soon
PRINT_BUFFER_WORD = 1
PRINT_CAPACITY_WORD = 2
PRINT_CURSOR_WORD = 3  # bytes asked for; a record that does not fit whole is dropped
FAULTED_WORD = 4  # not zero once any of the records below is filled
SANITIZER_WORD = 5  # the address of the launch's session
# The first fault of each kind is kept as FAULT_FIELDS; `site` is 1 + an index into
# `KernelCode.sites`, or 0 while there is none. For a barrier `offset` is how many items arrived,
# `size` how many were expected, and x, y, z the group. For an image write outside the image,
# `offset` is x and `size` is y + (z << 32), each an int32.
FAULT_FIELDS = ("site", "region", "offset", "size", "x", "y", "z", "bytes")
WRITE_FAULT_WORD = 8
READ_FAULT_WORD = 16  # a read whose value may have been discarded
BARRIER_FAULT_WORD = 24
STORED_READ_FAULT_WORD = 32
TRAP_FAULT_WORD = 40
COLLECTIVE_FAULT_WORD = 48  # as for a barrier, but that of a work-group reduction or scan
STATUS_WORDS = 56

# A printf record is int64 words: its own length in words, an index into `KernelCode.formats`, then
# one word a scalar: an integer zero-extended, a float as a double, a string as a packed pointer.
# A packed pointer is (region number << POINTER_OFFSET_BITS) + a signed offset.
POINTER_OFFSET_BITS = 44

# Sanitized code calls the function whose address is its session's first word:
#
#     track(session, scratch, visit, facts, lanes, rank)
#
# `visit` holds VISIT_LANES int64s for each of VISIT_FIELDS. `facts` has an Event, the access's size
# and its site. `lanes` has a bit for each lane that takes part, and `rank` is the first lane's
# place in its group. From word SESSION_REGIONS on, a session has a record for each region, whose
# first word is 0 if reads within its bounds need not be tracked.
VISIT_FIELDS = ("regions", "pointers", "offsets", "sizes", "values", "taints")
VISIT_LANES = 16
VISIT_SIZE_SHIFT, VISIT_SITE_SHIFT = 16, 24
SESSION_REGIONS, SESSION_REGION_WORDS = 42, 8
# A taint has a bit for each bad byte from TAINT_SHIFT up, and below that their origin: a region's
# number, then one for each of `KernelCode.variables`, or a number of the runtime's own.
TAINT_SHIFT = 24
TAINTED = 1 << TAINT_SHIFT


class Event(IntEnum):
    """What sanitized code reports. An access gives back, in `taints`, those of what it reads."""

    READ = 1
    WRITE = 2
    ATOMIC = 3
    ATOMIC_READ = 4
    EXCHANGE = 5
    """An atomic that replaces the value."""
    DECLARE = 6
    """The whole region holds nothing yet."""
    GROUP = 7
    """The group whose number is in `values` starts."""
    BARRIER = 8
    """With its fence flags in `values`."""
    BRANCH = 9
    """This and the next two are uses of the taint in `offsets`."""
    ADDRESS = 10
    STORE = 11
    INDEX_READ = 12
    """The index in `offsets` leaves a row or a member, whose length is in `sizes`."""
    INDEX_WRITE = 13
    SUB_GROUP_BARRIER = 14
    ONE_REGION = 32
    """Added to an access whose lanes all lie in the same region."""
    ONE_PLACE = 128
    """Added if they also have the same address."""
    BY_BYTE = 64
    """Added to a write whose taint is exact for each byte. Otherwise any bit stands for all."""
    ORDERED = 1 << 8
    """Added to the shared accesses of a kernel that has locks or flags, with the next four."""
    RELEASED = 1 << 9
    """A release may follow it."""
    RELEASED_IN_GROUP = 1 << 10
    """One may follow before the next barrier."""
    ACQUIRED = 1 << 11
    """An acquire may precede it."""
    ACQUIRED_IN_GROUP = 1 << 12
    """One may lie between the last barrier and it."""


def only_reads(event: int) -> bool:
    return event % Event.ONE_REGION in (Event.READ, Event.ATOMIC_READ)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def argument_offsets(parameters: Sequence[Parameter]) -> list[int]:
    """Where each argument starts in `arguments`, and last the total size. All are 8-aligned."""
    offsets = [0]
    for parameter in parameters:
        if parameter.kind == "value":
            assert parameter.type is not None
            size = parameter.type.size
        else:
            sizes = {"image": IMAGE_ARGUMENT.size, "sampler": 4}
            size = sizes.get(parameter.kind, MEMORY_ARGUMENT.size)
        offsets.append(offsets[-1] + round_up(size, 8))
    return offsets


@dataclass(frozen=True)
class RegionInfo:
    """What a fault report or printf needs to know of a region."""

    name: str
    space: str
    element_size: int
    parameter: int | None
    text: str | None
    """In a kernel that prints, a constant's bytes as Latin-1."""
    # The rest is filled in only for sanitized code.
    size: int = 0
    padding: int = 0
    granule: int = 0
    """The size of its finest access; 0 if it has none."""
    is_written: bool = False
    lengths: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class KernelCode:
    """One compiled version of a kernel. Only the first five fields and the last two differ."""

    symbol: str
    tileable: bool
    gang: tuple[int, int, int]
    """How many work-items run in step along each dimension."""
    scratch_fixed: int
    scratch_per_gang: int
    local_memory: int
    """Bytes of `local` variables, without the arguments."""
    private_memory: int
    sites: tuple[tuple[str, int, int], ...]
    """File, line and column."""
    regions: tuple[RegionInfo, ...]
    """By region number; 0 is the null pointer, and a number past the end a wild pointer."""
    formats: tuple[str, ...]
    """The printf formats, as Latin-1."""
    variables: tuple[str, ...] = ()
    """In sanitized code, the names of those that may be read before they are set."""
    in_step: int = 1
    """In sanitized code, how many items in a row a sub-group barrier is taken to order."""
    tallies: tuple[tuple[int, int], ...] = ()
    """The parameters that it is known only to count into, each with one of TALLY_OPERATIONS."""
    journaled: tuple[int, ...] = ()
    """The parameters that it only adds floats to, which it can do through a journal."""

    def scratch_size(self, local_size: Sequence[int]) -> int:
        """A multiple of SCRATCH_ALIGNMENT."""
        gangs = 1
        for size, width in zip(local_size, self.gang, strict=True):
            gangs *= -(-size // width)
        return self.scratch_fixed + round_up(self.scratch_per_gang * gangs, SCRATCH_ALIGNMENT)


@dataclass(frozen=True)
class MachineCode:
    """An ELF object file and the kernels in it."""

    object: bytes
    kernels: dict[str, KernelCode]
    helpers: tuple[bytes, ...] = ()
    """Object files with the functions that it calls. Each refers only to those before it."""
    own_bytes: int = 0
    """For first code, the size of the files with the kernel's own statements."""


_INTEGERS = "char", "short", "int", "long"
Steady = tuple[tuple[int, int], ...]
"""(Index, value read as unsigned) for some of `steady_parameters`. A pointer has its bytes."""


def steady_parameters(parameters: Sequence[Parameter]) -> list[int]:
    """Those that tuned code may take for constants: integers, and the sizes of arrays."""
    return [
        index
        for index, each in enumerate(parameters)
        if each.kind in ("local", "global", "constant")
        or (each.kind == "value" and each.type and each.type.name.removeprefix("u") in _INTEGERS)
    ]


@dataclass(frozen=True)
class Specialisation:
    """The launches that a tuned version is good for. None has a global id over MAX_TUNED_ID."""

    local_size: tuple[int, int, int] | None
    """None for a tileable kernel, and where the last groups are smaller."""
    extent: tuple[int, int, int]
    """A hint: the global size, rounded down to powers of two and capped at 64."""
    constants: tuple[tuple[int, int], ...] = ()
    """(Offset in `arguments`, int32 there) for each sampler, and each image's pixel size,
    format and `is_huge`."""
    largest_gang: int = MAX_GANG_SIZE
    """A hint: a power of two, above which there are too few gangs to keep every thread busy."""
    steady: Steady = ()
    """Arguments that are the same in all of them."""
    large_buffers: tuple[int, ...] = ()
    """A hint for variations: the arguments that have had LARGE_BUFFER_BYTES."""


class Variables(NamedTuple):
    """A program's variables in global memory: one block, which each build starts afresh.

    If there are any, the block's address follows the last of `arguments`.
    """

    size: int = 0
    contents: tuple[tuple[int, bytes], ...] = ()
    """By position, what is not zero at first."""


def sub_group_size(local_size: Sequence[int], required: int | None) -> int:
    """How many items a sub-group has, but for a row's last. Kernels work out the same.

    Sub-groups take the items in the order of their linear ids. None can span two rows of the group,
    so where there are several, the size divides a row.
    """
    row = local_size[0]
    natural = 1 << (row - 1).bit_length() if math.prod(local_size) == row else row & -row
    return required or min(natural, SUB_GROUP_SIZE)
