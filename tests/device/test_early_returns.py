"""Work-items may return before a barrier, but a reduction or a scan needs all of them."""

import pytest
from device_support import tuned_device

import jocl

SOURCE = """kernel void k(global int *out, int n) {
    if (get_global_id(0) >= n) return;
    out[get_global_id(0)] = FUNCTION(1);
}"""


@pytest.fixture(params=["off", "now:0"])
def device(request, monkeypatch):
    yield from tuned_device(monkeypatch, request.param)


def run(device, function, n):
    out, program = device.ints(128), device.build(SOURCE, "-cl-std=CL3.0", f"-DFUNCTION={function}")
    device.run(program, "k", 128, out, n, group=64)
    return device.read(out)


@pytest.mark.parametrize("function", ["work_group_reduce_add", "work_group_scan_exclusive_max"])
def test_items_that_are_missing_there_are_a_fault_with_the_line(device, function):
    with pytest.raises(jocl.CLKernelFault, match=r":3:.*only 10 of 64 work-items of group 1"):
        run(device, function, 74)


@pytest.mark.filterwarnings("error")
def test_a_whole_group_may_return(device):
    assert run(device, "work_group_reduce_add", 64).tolist() == [64] * 64 + [0] * 64
