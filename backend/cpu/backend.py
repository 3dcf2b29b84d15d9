"""The built-in CPU device, as a backend."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import llvmlite

from .. import constants as cl
from .. import interface
from ..compiler import abi
from ..errors import CLException
from . import host
from .runtime import memory, printf
from .system import LoadError

_VERSION = "OpenCL 3.0 jocl"
_EXTENSIONS = frozenset(abi.EXTENSIONS)
_ALL_ORDERS_AND_SCOPES = 0b1111111
_WORK_ITEM_SCOPE = 1 << 3
_FLOAT_ATOMICS = 0b111 << 16 | 0b111
"""Loads and stores, sums, and extremes: in local memory, and in global memory."""
_FLOATING_POINT = cl.CL_FP_DENORM | cl.CL_FP_INF_NAN | cl.CL_FP_ROUND_TO_NEAREST | cl.CL_FP_FMA
_TYPE_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "half": 2, "float": 4, "double": 8}


class CpuDevice(interface.Device):
    vendor = "jocl"
    version = _VERSION
    opencl_c_version = "OpenCL C 1.2 jocl"  # by the specification, the last that it has in full
    opencl_c_all_versions = "1.0", "1.1", "1.2", "3.0"
    opencl_c_features = frozenset(abi.FEATURES)
    max_num_sub_groups = abi.MAX_GROUP_SIZE
    preferred_work_group_size_multiple = abi.SUB_GROUP_SIZE
    non_uniform_work_group_support = work_group_collective_functions_support = True
    generic_address_space_support = True
    max_global_variable_size = global_variable_preferred_total_size = abi.MAX_VARIABLE_SIZE
    atomic_fence_capabilities = _ALL_ORDERS_AND_SCOPES
    atomic_memory_capabilities = _ALL_ORDERS_AND_SCOPES & ~_WORK_ITEM_SCOPE
    half_fp_atomic_capabilities_ext = single_fp_atomic_capabilities_ext = _FLOAT_ATOMICS
    double_fp_atomic_capabilities_ext = _FLOAT_ATOMICS
    extensions = _EXTENSIONS
    max_work_group_size = abi.MAX_GROUP_SIZE
    max_work_item_sizes = (abi.MAX_GROUP_SIZE,) * 3
    max_parameter_size = 64 << 10
    max_constant_args = 256
    global_mem_cache_type = cl.CL_READ_WRITE_CACHE
    global_mem_cacheline_size = 64
    local_mem_size = abi.MAX_LOCAL_MEMORY
    mem_base_addr_align = 8 * memory.ALIGNMENT
    host_unified_memory = True
    printf_buffer_size = printf.BUFFER_BYTES
    image_support = True
    max_read_image_args = max_write_image_args = max_read_write_image_args = max_samplers = 128
    image2d_max_width = image2d_max_height = 32768
    image3d_max_width = image3d_max_height = image3d_max_depth = image_max_array_size = 2048
    image_max_buffer_size = 1 << 26
    half_fp_config = _FLOATING_POINT
    single_fp_config = _FLOATING_POINT | cl.CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
    double_fp_config = _FLOATING_POINT | cl.CL_FP_ROUND_TO_ZERO | cl.CL_FP_ROUND_TO_INF
    # Work-items fill the lanes, so a kernel gains nothing from vector types.
    preferred_vector_width_half = preferred_vector_width_double = 1

    def __init__(self) -> None:
        facts = host.processor()
        self.name = f"jocl CPU ({facts['model name']})" if facts.get("model name") else "jocl CPU"
        self.driver_version = f"llvmlite {llvmlite.__version__}"
        self.max_compute_units = host.thread_count()
        self.max_clock_frequency = int(float(facts.get("cpu MHz", 1000)))  # 0 would rank it last
        self.global_mem_cache_size = int(facts.get("cache size", "1024 KB").split()[0]) << 10
        self.global_mem_size = host.memory_size()
        self.max_mem_alloc_size = self.max_constant_buffer_size = self.global_mem_size // 2
        flags = facts.get("flags", "").split()
        register_bytes = 64 if "avx512bw" in flags else 32 if "avx" in flags else 16
        for name, size in _TYPE_SIZES.items():
            setattr(self, f"native_vector_width_{name}", register_bytes // size)


class CpuPlatform(interface.Platform):
    name = "jocl"
    vendor = "jocl"
    version = _VERSION
    extensions = _EXTENSIONS

    def __init__(self) -> None:
        self.devices = (CpuDevice(),)

    def create_context(self, devices: Sequence[interface.Device]) -> interface.Context:
        """An application that only lists this platform needs none of these modules."""
        _start_compilers_if_cache_is_empty(is_certain=True)
        from .context import CpuContext

        return CpuContext()


class CpuBackend(interface.Backend):
    survives_fork = True

    def list_platforms(self) -> Sequence[CpuPlatform]:
        host.check_installation()
        return (CpuPlatform(),)

    def anticipate_context(self) -> None:
        from .process import can_start

        with contextlib.suppress(CLException):  # making the context will report a bad setting
            if can_start():  # a mere guess must not load LLVM into the application
                _start_compilers_if_cache_is_empty(is_certain=False)


def _start_compilers_if_cache_is_empty(*, is_certain: bool) -> None:
    """They take longer to load than all that the application does until its first build."""
    from . import compilers
    from .runtime import pool

    with contextlib.suppress(LoadError):  # the first command will report it
        if not isinstance(pool.find_pool(), pool.ThreadPool):
            compilers.prepare(is_certain=is_certain)
