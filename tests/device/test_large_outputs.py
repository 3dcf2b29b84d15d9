"""Stores that may bypass the caches, at addresses that allow it and at others."""

import numpy as np
import pytest
from device_support import Device

from jocl import CLMemory
from jocl.backend.compiler.abi import LARGE_BUFFER_BYTES
from jocl.backend.cpu.kernel_code import KernelJobs
from jocl.backend.quick_dataclasses import replace

ITEMS = 1003
STORES = {
    "out[i] = i": ("int", 1),
    "if (i % 100) out[i] = i": ("int", 1),
    "vstore3((int3)(0, 1, 2) + 3 * i, i, out)": ("int", 3),
    "vstore4((float4)(0, 1, 2, 3) + 4 * i, i, out)": ("float", 4),
    "vstore8((long8)(0, 1, 2, 3, 4, 5, 6, 7) + 8 * i, i, out)": ("long", 8),
    "out[i] = i + 65536": ("ushort", 1),
}
DTYPES = {"int": np.int32, "float": np.float32, "long": np.int64, "ushort": np.uint16}


@pytest.mark.parametrize("store", STORES)
def test_every_element_arrives(monkeypatch, store):
    def bypassing(jobs, launch, _):
        return jobs.variations(replace(launch, large_buffers=(0,)), 0)

    monkeypatch.setattr(KernelJobs, "tuned", bypassing)
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    (type, width), device = STORES[store], Device()
    source = f"kernel void k(global {type} *out) {{ int i = get_global_id(0); {store}; }}"
    want = np.arange(ITEMS * width)
    want[:: 100 if "%" in store else len(want)] = 0
    with device.context as context:
        program = device.build(source)
        for skipped in 0, 1, 4:
            memory = np.zeros(LARGE_BUFFER_BYTES + 256, np.uint8)
            start = -memory.ctypes.data % 64
            out = memory[start : start + LARGE_BUFFER_BYTES + 128].view(DTYPES[type])[skipped:]
            device.run(program, "k", ITEMS, context.create_buffer(out, CLMemory.Mem.USE_BUFFER))
            assert out[: len(want) + 64].tolist() == [*want, *[0] * 64]
