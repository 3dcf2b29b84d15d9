"""Idle lanes may lie outside a local array without a fault, and change nothing there."""

from random import Random

import numpy as np
import pytest
from device_support import Device

from jocl import CLKernelFault

GROUP, LENGTH = 48, 400
TYPES = {"int": (np.int32, 1), "uchar": (np.uint8, 1), "long": (np.int64, 1), "int4": (np.int32, 4)}


def run(type, index, condition, start):
    """Moves an element to the next array. Gives all three, and what was raised."""
    device = Device()
    source = f"""kernel void k(global {type} *v, int start) {{
        local {type} before[{LENGTH}], own[{LENGTH}], after[{LENGTH}];
        int id = get_local_id(0);
        for (int i = id; i < {LENGTH}; i += {GROUP})
            before[i] = v[i], own[i] = v[i + {LENGTH}], after[i] = v[i + 2 * {LENGTH}];
        barrier(CLK_LOCAL_MEM_FENCE);
        if ({condition}) own[{index}] += before[{index}];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = id; i < {LENGTH}; i += {GROUP})
            v[i] = before[i], v[i + {LENGTH}] = own[i], v[i + 2 * {LENGTH}] = after[i];
    }}"""
    dtype, width = TYPES[type]
    given = np.random.default_rng(1).integers(1, 100, (3, LENGTH, width)).astype(dtype)
    buffer, fault = device.context.create_buffer(given.ravel().copy()), None
    device.queue.put_write_buffer(buffer)
    try:
        device.run(device.build(source), "k", GROUP, buffer, start, group=GROUP)
    except CLKernelFault as error:
        fault = error
    return given, device.read(buffer).reshape(given.shape), fault


@pytest.mark.filterwarnings("ignore:.*out-of-bounds read")
@pytest.mark.parametrize("seed", range(24))
def test_only_active_lanes_count(monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setenv("JOCL_TUNE", ("off", "now:0", "now:1")[seed % 3])
    step = random.choice([1, 2, 3, 16, 17, 31]) * random.choice([1, -1])
    middle = random.choice([0, LENGTH - 1])
    start = middle - step * random.randrange(5, GROUP - 5)
    index, slack = f"start + id * {step}", abs(step) * (seed % 4 == 3)
    condition = f"{index} >= {-slack} && {index} < {LENGTH + slack} && id % 7 != {seed % 9}"
    want, got, fault = run(random.choice(list(TYPES)), index, condition, start)
    ids = np.arange(GROUP)
    places = start + ids * step
    places = places[(places >= -slack) & (places < LENGTH + slack) & (ids % 7 != seed % 9)]
    inside = places[(places >= 0) & (places < LENGTH)]
    want[1, inside] += want[0, inside]
    assert np.array_equal(got, want)
    assert (fault is not None) == (len(inside) < len(places))
