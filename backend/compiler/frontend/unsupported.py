"""Explains names that come from later versions of OpenCL C, from extensions, or from C and CUDA."""

from __future__ import annotations

import re

NEEDS_2_0 = "build with -cl-std=CL2.0 or -cl-std=CL3.0"
NO_BLOCKS = "blocks belong to device-side enqueue, which this device lacks"
TYPE_WORDS = "__int128", "_BitInt", "_Complex", "_Atomic"
"""These combine with other words of a type, so the parser must know them to name them."""
_REASONS = (
    (
        r"atomic_(u?int|u?long|half|float|double|flag\w*|u?intptr_t|size_t|ptrdiff_t|init"
        r"|work_item_fence|(load|store|exchange|fetch_(add|sub|and|or|xor|min|max)"
        r"|compare_exchange_(weak|strong))(_explicit)?)"
        r"|memory_(order|scope)|memory_order_(relaxed|acquire|release|acq_rel|seq_cst)"
        r"|memory_scope_(work_item|(work|sub)_group|device|all_(svm_)?devices)"
        r"|ATOMIC_(VAR|FLAG)_INIT|CLK_IMAGE_MEM_FENCE"
        r"|work_group_(barrier|all|any|broadcast|(reduce|scan_(in|ex)clusive)_(add|min|max))"
        r"|get_(global_linear_id|local_linear_id|enqueued_local_size|fence)"
        r"|to_(global|local|private)|(__)?generic|ctz",
        f"is from OpenCL C 2.0; {NEEDS_2_0}",
    ),
    (
        r"pipe|(\w+_)?(read|write)_pipe|(is_valid_)?reserve_id(_t)?|get_pipe_\w+"
        r"|CLK_NULL_RESERVE_ID",
        "needs pipes, which this device lacks",
    ),
    (
        r"enqueue_(kernel|marker)|queue_t|clk_event_t|ndrange_(t|[123]D)|get_default_queue"
        r"|(retain|release|create_user|is_valid)_event|set_user_event_status|get_kernel_\w+"
        r"|capture_event_profiling_info|kernel_enqueue_flags_t|CLK_(ENQUEUE_\w+|NULL_(QUEUE|EVENT))",
        "needs device-side enqueue, which this device lacks",
    ),
    (r"__spirv_\w+", "is from SPIR-V, which this device does not take"),
    (r"image2d_(array_)?(msaa_)?depth_t", "needs cl_khr_depth_images, which this device lacks"),
    (
        r"intel_sub_group_\w+",
        "needs cl_intel_subgroups, which this device lacks; it has the cl_khr_subgroup extensions",
    ),
    (
        r"__int128|__u?int128_t",
        "is wider than this device's integers; use two 'ulong's and mul_hi()",
    ),
    (r"_BitInt", "is from C23; use an integer type of 8, 16, 32 or 64 bits"),
    (r"_Complex", "is not in OpenCL C; keep the two parts in a 'float2' or 'double2'"),
    (r"_Atomic", "is not in OpenCL C; use a type such as 'atomic_int'"),
    (
        r"(bitfield_(insert|extract_(un)?signed)|bit_reverse)",
        "needs cl_khr_extended_bit_ops, which this device lacks",
    ),
    (
        r"dot_(acc_sat\w*|4x8packed_\w+)",
        "needs cl_khr_integer_dot_product, which this device lacks",
    ),
    (
        r"work_group_(reduce|scan_(in|ex)clusive)_(mul|(logical_)?(and|or|xor))",
        "needs cl_khr_work_group_uniform_arithmetic, which this device lacks",
    ),
    (r"amd_\w+", "needs AMD's media extensions, which this device lacks"),
    (
        r"malloc|calloc|realloc|free|mem(cpy|set|move|cmp)|str(len|cpy|cmp)|s?rand|assert|exit",
        "is from the C library, which OpenCL C does not have",
    ),
    (r"threadIdx", "is from CUDA; use get_local_id()"),
    (r"blockIdx", "is from CUDA; use get_group_id()"),
    (r"blockDim", "is from CUDA; use get_local_size()"),
    (r"gridDim", "is from CUDA; use get_num_groups()"),
    (r"__syncthreads", "is from CUDA; use barrier(CLK_LOCAL_MEM_FENCE)"),
    (r"__global__", "is from CUDA; use 'kernel'"),
    (r"__shared__", "is from CUDA; use 'local'"),
    (r"__device__|__host__", "is from CUDA; leave it out"),
    (r"make_((?:u?(?:char|short|int|long)|float|double)[234])", r"is from CUDA; write (\1)(...)"),
    (
        r"template|class|namespace|using|new|delete|nullptr|constexpr|(static|reinterpret)_cast",
        "is from C++; this device compiles OpenCL C",
    ),
    (r"(u?)int8_t", r"is from <stdint.h>; use '\1char'"),
    (r"(u?)int16_t", r"is from <stdint.h>; use '\1short'"),
    (r"(u?)int32_t", r"is from <stdint.h>; use '\1int'"),
    (r"(u?)int64_t", r"is from <stdint.h>; use '\1long'"),
    (r"cl_((?:u?(?:char|short|int|long)|float|double)\d*)", r"is for host code; use '\1'"),
    (r"vec([234])", r"is from GLSL; use 'float\1'"),
    (r"lerp", "is from HLSL; use mix()"),
    (r"saturate", "is from HLSL; use clamp(x, 0.0f, 1.0f)"),
    (r"elif", "is not a keyword; write 'else if'"),
)
_C_HEADER = r"(assert|float|limits|math|std(bool|def|int|io|lib)|string)\.h|cmath|iostream"


def explain(name: str) -> str | None:
    for pattern, reason in _REASONS:
        if match := re.fullmatch(pattern, name):
            return f"'{name}' {match.expand(reason)}"
    return None


def explain_header(name: str) -> str:
    """A hint to append to a message, or "" if there is none."""
    hint = "; OpenCL C has no C library, and its built-in functions need no header"
    return hint if re.fullmatch(_C_HEADER, name) else ""
