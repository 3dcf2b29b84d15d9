"""A loop that waits for another work-item lets that item run, however the wait is spelled."""

from concurrent.futures import wait

import pytest
from device_support import Device

ITEMS, GROUP = 96, 48
# v[0] is the lock, and v[1] counts the items that got through.
BODIES = {
    "compare_and_swap": "while (atomic_cmpxchg(v, 0, 1) != 0) {} v[1]++; atomic_xchg(v, 0);",
    "with_its_id": "while (atomic_cmpxchg(v, 0, id + 1)) {} v[1]++; atomic_xchg(v, 0);",
    "exchange": "while (atomic_xchg(v, 1)) {} v[1]++; v[0] = 0;",
    "bit": "while (atomic_or(v, 1) & 1) {} v[1]++; atomic_and(v, 0);",
    "maximum": "while (atomic_max(v, 1)) {} v[1]++; atomic_min(v, 0);",
    "test_first": "do { while (v[0]) {} } while (atomic_xchg(v, 1)); v[1]++; v[0] = 0;",
    "ticket": "int t = atomic_inc(v + 2); while (v[0] != t) {} v[1]++; atomic_inc(v);",
    "counting": "int n = 0; while (atomic_xchg(v, 1)) n++; v[1] += n >= 0; v[0] = 0;",
    "bounded": "int n = 0; while (n < INT_MAX && atomic_xchg(v, 1)) n++; v[1]++; v[0] = 0;",
    "helpers": "acquire(v); v[1]++; atomic_xchg(v, 0);",
    "go_to": "again: if (atomic_xchg(v, 1)) goto again; v[1]++; v[0] = 0;",
    "in_a_loop": "for (int k = 0; k < 3; k++) { acquire(v); v[1] += k == id % 3; v[0] = 0; }",
    "in_both_arms": "int add; if (id & 1) { add = id; acquire(v); } else { add = 2; acquire(v); }"
    " v[1] += add == (id & 1 ? id : 2); v[0] = 0;",
    "kept_in_an_array": "int got[2] = {0}; while (!got[id & 1]) { got[id & 1] = !atomic_xchg(v, 1);"
    " got[~id & 1]++; } v[1]++; v[0] = 0;",
    "expected_is_reset": "int e = 0; while (!atomic_compare_exchange_weak("
    "(volatile global atomic_int *)v, &e, 1)) e = 0; v[1]++; v[0] = 0;",
    "two_locks": "acquire(v); acquire(v + 2); v[1]++; v[2] = 0; v[0] = 0;",
    "semaphore": "int s; do s = v[0]; while (s || atomic_cmpxchg(v, s, s + 1) != s);"
    " v[1]++; v[0] = 0;",
    "any_of_two_locks": "int s = id; while (atomic_cmpxchg(v + (s & 2), 0, 1)) s += 2;"
    " atomic_inc(v + 1); v[s & 2] = 0;",
    "either_mailbox": "if (get_local_id(0) < 47) for (int s = 0;"
    " !atomic_cmpxchg(v + 2 * (s & 1), 0, 0); s++) {} atomic_cmpxchg(v, 0, 1); atomic_inc(v + 1);",
    "claim_that_reads": "int mine = get_local_id(0) == 47 ? 7 : 0, s = 0;"
    " while (atomic_cmpxchg(v + s, 0, mine) != 7) s ^= 2; atomic_inc(v + 1);",
    "lock_free": "int s; do s = v[1]; while (atomic_cmpxchg(v + 1, s, s + 1) != s);",
    "local_lock": "volatile local int lock, n; lock = n = 0; barrier(CLK_LOCAL_MEM_FENCE);"
    " while (atomic_xchg(&lock, 1)) {} n++; lock = 0; barrier(CLK_LOCAL_MEM_FENCE);"
    " if (!get_local_id(0)) atomic_add(v + 1, n);",
    "between_barriers": "for (int k = 0; k < 2; k++) { barrier(CLK_GLOBAL_MEM_FENCE);"
    " acquire(v); v[1] += k; v[0] = 0; }",
    "last_item_first": "volatile global int *turn = v + 2 + get_group_id(0);"
    " while (*turn != get_local_size(0) - 1 - get_local_id(0)) {} atomic_inc(v + 1); ++*turn;",
    "not_volatile": "local int turn; turn = 0; barrier(CLK_LOCAL_MEM_FENCE);"
    " while (turn != get_local_id(0)) {} atomic_inc(v + 1); turn++;",
}
SOURCE = "void acquire(volatile global int *p) { while (atomic_cmpxchg(p, 0, 1)) {} }\n" + "".join(
    f"kernel void {name}(volatile global int *v) {{ int id = get_global_id(0); {body} }}\n"
    for name, body in BODIES.items()
)


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


def count(device, program, name):
    counters = device.ints(4)
    device.queue.put_nd_range_kernel(program.create_kernel(name), ITEMS, GROUP, args=[counters])
    if not wait([device.queue.finish_async()], timeout=60).done:
        device.queue.cancel()
        pytest.fail(f"'{name}' still spins")
    return device.read(counters)[1]


@pytest.fixture(scope="module")
def program(device):
    return device.build(SOURCE, "-cl-std=CL3.0")


@pytest.mark.parametrize("name", BODIES)
def test_every_item_gets_through(device, program, name):
    assert count(device, program, name) == ITEMS


@pytest.mark.parametrize("name", ["ticket", "in_a_loop", "local_lock"])
def test_so_it_does_in_tuned_code(device, name, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    assert count(device, device.build(SOURCE, "-cl-std=CL3.0"), name) == ITEMS
