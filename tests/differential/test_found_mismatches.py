"""Kernels that the differential runs once got wrong, reduced and given known answers."""

import numpy as np
import pytest

import jocl

pytestmark = pytest.mark.filterwarnings("error::jocl.CLWarning")
ITEMS = 24


def run(body, options):
    source = f"""kernel void k(global int *out) {{
        local int tile[{ITEMS}];
        int l = get_local_id(0), h = 0, i = 0, j = 0, round = 0;
        {body}
        out[l] = h;
    }}"""
    platform = jocl.CLPlatform.list_platforms(backend="llvmlite")[0]
    with jocl.CLContext.create(platform=platform) as context:
        out = context.create_buffer(np.zeros(ITEMS, np.int32))
        kernel = context.create_program(source).build(options).create_kernel("k").set_args(out)
        context.create_command_queue().put_nd_range_kernel(kernel, ITEMS, ITEMS).put_read_buffer(
            out
        )
        return out.array.tolist()


MIRROR = f"""barrier(CLK_LOCAL_MEM_FENCE); tile[l] = h;
             barrier(CLK_LOCAL_MEM_FENCE); h = tile[{ITEMS - 1} - l];"""
# The jump into a loop makes the whole compound one of guarded statements.
IRREGULAR_CYCLE = """i = 0;
    again: j = 0;
    if (l & 1) goto inside;
    for (; j < 2; j++) { h += 100; inside: h++; }
    if (i++ < l % 3) goto again;"""
CYCLE_SUMS = [(102 if item & 1 else 202) * (item % 3 + 1) for item in range(ITEMS)]


@pytest.mark.parametrize("options", ["", "-jocl-lanes=1"])
def test_items_meet_at_a_barrier_after_an_irregular_goto_cycle(options):
    assert run(IRREGULAR_CYCLE + MIRROR, options) == CYCLE_SUMS[::-1]


@pytest.mark.parametrize("options", ["", "-jocl-lanes=1"])
def test_a_goto_cycle_with_barriers_may_hold_a_divergent_one(options):
    body = f"outer: {IRREGULAR_CYCLE} {MIRROR} if (++round < 2) goto outer;"
    assert run(body, options) == [a + b for a, b in zip(CYCLE_SUMS, CYCLE_SUMS[::-1], strict=True)]


def test_more_crossing_goto_cycles_than_are_nested():
    states = "".join(
        f"s{n}: h += {n}; if (l == {n} && !i++) goto s{max(n - 2, 0)};" for n in range(ITEMS)
    )
    repeated = [sum(range(max(item - 2, 0), item + 1)) for item in range(ITEMS)]
    assert run(states + MIRROR, "") == [sum(range(ITEMS)) + extra for extra in repeated[::-1]]


@pytest.mark.parametrize("options", ["", "-jocl-lanes=1"])
@pytest.mark.parametrize("ctype", ["short", "int"])
def test_a_copy_of_a_counter_leaves_a_loop_with_barriers(ctype, options):
    body = f"""{ctype} v = l + 1;
        for (i = 0; i < 2; i++) {{ v += 1; {MIRROR} j = v; }}
        h = j;"""
    assert run(body, options) == [item + 3 for item in range(ITEMS)]
