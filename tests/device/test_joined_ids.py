"""Kernels that work their index out from the group's id, whether or not they then run in tiles."""

import numpy as np
import pytest
from device_support import tuned_device

from jocl import CLKernelFault

SIZE, GROUP, OFFSET = (70, 12), (10, 3), (7, 100)
Y, X = np.indices(SIZE[::-1])
(GX, LX), (GY, LY) = divmod(X, GROUP[0]), divmod(Y, GROUP[1])
VALUES = {
    "gx * get_local_size(0) + lx": X,
    "(gy * 3 + ly) * n + gx * 10 + lx": Y * 1000 + X,
    "gy * 300 + gx * 10 + lx + ly * 100 - n": Y * 100 + X - 1000,
    "(long)(gx * -20) - 2 * (ulong)(uint)lx + get_num_groups(1)": 4 - 2 * X,
    # These look like a global id, and are not.
    "gx * 11 + lx": GX * 11 + LX,
    "gy * 10 + lx": GY * 10 + LX,
    "(gx * 10 + lx) * n + lx": X * 1000 + LX,
    "(long)(uint)(gx * -10) - lx": (GX * -10) % 2**32 - LX,
    "(long)as_int(gx * (10u << 27)) + ((long)lx << 27)": (GX * 10 << 27).astype("i4") + (LX << 27),
}
IDS = "int gx = get_group_id(0), gy = get_group_id(1), lx = get_local_id(0), ly = get_local_id(1);"


@pytest.fixture
def device(monkeypatch):
    yield from tuned_device(monkeypatch, "now:0")


@pytest.mark.parametrize("value", VALUES)
def test_the_ids_keep_their_values_under_an_offset(device, value):
    program = device.build(f"""kernel void k(global long *out, int n) {{
        {IDS}
        out[(get_global_id(1) - 100) * 70 + get_global_id(0) - 7] = {value};
    }}""")
    out = device.context.create_buffer(X.size, dtype=np.int64)
    kernel = program.create_kernel("k").set_args(out, 1000)
    device.queue.put_nd_range_kernel(kernel, SIZE, GROUP, OFFSET)
    assert device.read(out).tolist() == VALUES[value].ravel().tolist()


def test_a_fault_names_the_item(device):
    program = device.build(f"kernel void k(global int *out) {{ {IDS} out[gx * 10 + lx] = 1; }}")
    with pytest.raises(CLKernelFault, match=r"work-item \(?199\b"):
        device.run(program, "k", 200, device.ints(199), group=10)
