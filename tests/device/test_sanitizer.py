"""-jocl-sanitize finds races, unset values, stray reads and divergent barriers, and no others."""

import re
import warnings

import numpy as np
import pytest
from device_support import Device

import jocl
from jocl.backend.cpu import host

ITEMS, GROUP = 96, 32
PRELUDE = """
#define LOCAL barrier(CLK_LOCAL_MEM_FENCE);
#define GLOBAL barrier(CLK_GLOBAL_MEM_FENCE);
typedef struct { char tag; int value; float3 at; } Padded;
typedef struct { int items[4]; int after; } Holder;
typedef struct { union { int word; char small; } either; } Wrapped;
#define LOCK for (bool done = false; !done;) if (!atomic_cmpxchg(v, 0, 1)) {
#define UNLOCK atomic_xchg(v, 0); done = true; }
#define SUB sub_group_barrier(CLK_LOCAL_MEM_FENCE);
#define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE);
#define COUNT if (!l) t[0] = atomic_inc(v) == 2;
#define PART if (!l) out[1 + i / 32] = i;
#define TOTAL out[1] += out[2] + out[3]; v[0] = 0;
#define FLAG (global atomic_int *)v
#define SEND(order) out[0] = 5; atomic_store_explicit(FLAG, 1, memory_order_##order);
#define RECEIVE while (!atomic_load_explicit(FLAG, memory_order_acquire)) {} out[1] = out[0];
#define PUT(w, k) w[k / 4] = w[k / 4] & ~(255u << k % 4 * 8) | (v[k] & 255) << k % 4 * 8;
int odd(int x) { if (x & 1) return x; }
int magnitude(int x) { if (x < 0) return -x; return x; }
"""
MISTAKES = {
    "race": [
        "t[l] = i; out[i] = t[l ^ 1];",
        "t[l] = i; GLOBAL out[i] = t[31 - l];",
        "t[l] = i; LOCAL out[i] = t[31 - l]; t[l] = 0;",
        "t[l] = 1; LOCAL int sum = t[0]; if (l == 0) t[0] = 2; out[i] = sum;",
        "t[l] = 1; LOCAL int sum = t[31]; if (l == 31) t[31] = 2; out[i] = sum;",
        "out[i] = 1; LOCAL v[i] = out[i ^ 1];",
        "out[i / 2] = i;",
        "if (l == 0) out[0] = i;",
        "if (l == 0) out[0] += 1;",
        "out[i] = i; GLOBAL v[i] = out[(i + 32) % 96];",
        "v[i] = out[(i + 32) % 96]; GLOBAL out[i] = i;",
        "atomic_inc(out); if (i == 95) v[0] = out[0];",
        "if (i == 0) out[0] = 0; atomic_inc(out);",
        "out[0] = 1; v[i] = out[0];",
        "((global char *)out)[i] = 1; if (i == 7) out[5] = 9;",
        "(i & 1 ? out : v)[i / 4] = i;",
        "event_t e = async_work_group_copy(t, v, 32, 0); out[i] = t[l]; wait_group_events(1, &e);",
        "t[l] = 1; event_t e = async_work_group_copy(out + i - l, t, 32, 0);"
        " wait_group_events(1, &e);",
        "t[l] = i; out[i] = t[l ^ 1]; SUB",
        "t[l] = i; SUB out[i] = t[31 - l];",
        "t[l] = i; for (int s = 1; s < 8; s *= 2) { SUB t[l] += t[l ^ s]; } out[i] = l;",
        "LOCK UNLOCK out[0] += 1;",
        "out[0] += 1; LOCK UNLOCK",
        "LOCK out[0] += 1; UNLOCK out[1 + i % 95] = out[0] > 0;",
        "t[l] = i; out[i] = t[l ^ 1]; LOCAL LOCK v[1] += 1; UNLOCK",
        "PART COUNT LOCAL if (t[0] && !l) { TOTAL }",
        "FENCE PART COUNT LOCAL if (t[0] && !l) { TOTAL }",
        "PART FENCE COUNT if (t[0] && l == 1) { TOTAL }",
        "if (!atomic_load(FLAG)) out[1] += i; atomic_fetch_add((global atomic_int *)out, 1);",
        "if (i == 0) { SEND(relaxed) } if (i == 64) { RECEIVE }",
    ],
    "uninitialised": [
        "float s; s += v[i]; out[i] = s;",
        "int x; if (v[i] > 9) x = 1; out[i] = x;",
        "int x; if (x) out[i] = 1;",
        "int x; out[i] = v[x & 7];",
        "int n, s = 0; for (int k = 0; k < n; k++) s += k; out[i] = s;",
        "int a[8]; for (int k = 0; k < 7; k++) a[k] = k; out[i] = a[i % 8];",
        "int a[2]; a[0] = 1; out[i] = a[0] + a[1];",
        "for (int k = 0; k < 2; k++) { int a[9]; if (!k) a[i % 9] = 1; out[i] += a[i % 9]; }",
        "if (l < 31) t[l] = 1; LOCAL out[i] = t[31 - l];",
        "atomic_inc(t + l % 4); LOCAL out[i] = t[0];",
        "out[i] = magnitude(given[l]);",
        "int4 p; p.xyz = 1; if (i < 24) vstore4(p, i, out);",
        "Padded p; p.tag = 1; p.at = 0; if (!i) *(global Padded *)out = p;",
        "out[i] = odd(i);",
        "int a[2]; out[i] = a[1] - a[0];",
        "uint high; out[i] = (ushort)(v[i] & 1 ? high << 8 | l : i);",
        "int x; if (l) x = 0; int s = sub_group_any(x); if (l == 3) out[i] = s;",
        "int mask; out[i] = v[i] & mask;",
        "int bits; bits |= v[i]; out[i] = bits;",
        "int count; out[i] = v[i] >> count;",
        "uint w; for (int k = 0; k < 3 + v[i] % 2; k++) w = (w << 8) + k; out[i] = w;",
        "int x = v[i]; { int x = x + 1; out[i] = x; }",
        "uint w; for (int k = 0; k < 3 + v[i] % 2; k++) w = w << 8 | k; out[i] = w;",
        "uint w[2]; for (int k = 0; k < 7; k++) { PUT(w, k) } out[i] = w[i & 1];",
        "uchar4 c; c.x = 1; out[i] = as_uint(c) << (23 + v[i] % 2);",
        "uchar4 c; c.w = 1; out[i] = as_uint(c) >> (23 + v[i] % 2);",
        "uchar4 c; c.x = 1; out[i] = rotate(as_uint(c), 9u) & 0xff00;",
        "int x; if (l != 3) x = 1; int s = sub_group_reduce_add(x); if (!l) out[i] = s;",
        "int x; if (l) x = 1; int s = sub_group_scan_exclusive_add(x); if (l == 1) out[i] = s;",
        "float x; out[i] = sin(x) + sin(x + i) + sin(x - i);",
    ],
    "read": [
        "int x = v[i + 1]; if (i > 5) out[i] = x;",
        "t[l] = v[i + 1]; LOCAL out[i] = t[31 - l];",
        "if (v[i + 1] < 5) out[i] = 1;",
        "int x = v[i + 1]; out[i] = i > 3 ? x : 0;",
        "out[i] = *(global int *)((global char *)(v + i) + 1) & (i > 3 ? -1 : 0xff);",
        "int s = sub_group_reduce_add(v[i + 1]); if (!get_sub_group_local_id()) out[i] = s;",
        "int m[4][4] = {0}; out[i] = m[0][l % 5];",
        "out[i] = ((global Holder *)v)->items[l % 5];",
    ],
    "write": [
        "Holder h = {0}; h.items[l % 5] = 1; out[i] = h.after;",
        "atomic_inc(&((global Holder *)out)->items[l % 5]);",
    ],
    "barrier": [
        "if (l < 4) LOCAL out[i] = 1;",
        "if (l >= 4) return; LOCAL out[i] = 1;",
        "if (l & 1) { LOCAL out[i] = 1; } else { LOCAL out[i] = 2; }",
        "for (int k = 0; k < l % 3; k++) LOCAL",
    ],
}
SOUND = [
    "t[l] = i; LOCAL out[i] = t[31 - l]; LOCAL t[l] = 0;",
    "out[i] = i; GLOBAL v[i] = out[i ^ 1];",
    "t[l] = v[i]; for (int s = 16; s; s /= 2) { LOCAL if (l < s) t[l] += t[l + s]; } out[i] = l;",
    "if (i % 3) out[0] = 1;",
    "atomic_add(out, v[i]); atomic_max(out + 1, i);",
    "int seen; do seen = out[0]; while (atomic_cmpxchg(out, seen, seen + 1) != seen);",
    "((global char *)out)[i] += 1;",
    "out[i] = v[(i + 1) % 96] + v[0];",
    "int x; if (i & 1) x = 1; if (i & 1) out[i] = x;",
    "int x; if (i & 1) x = 1; out[i] = (i & 1) * x + (x & -(i & 1)) + (i & 1 && x > 0);",
    "if (l < 4) t[l] = 1; LOCAL float y = exp((float)magnitude(t[l])); if (l < 4) out[i] = y;",
    "t[l] = v[i + 1]; LOCAL out[i] = t[l / 2];",
    "out[i] = *(global int *)((global char *)(v + i) + 1) & (i < 95 ? -1 : 0xff);",
    "Padded p; p.tag = 1; p.value = 2; p.at = 0; if (!i) *(global Padded *)out = p;",
    "Padded p; p.tag = 1; p.value = 2; p.at = 0;"
    " for (int k = 0; !i && k < sizeof p; k++) ((global char *)out)[k] = ((char *)&p)[k];"
    " if (!i) out[0] &= 255, out[2] = out[3] = out[7] = 0;",  # padding holds anything
    "Wrapped w; w.either.small = 1; ((global Wrapped *)out)[i] = w; out[i] &= 255;",
    "local uchar4 p[32]; p[l].xyz = 1; LOCAL out[i] = p[31 - l].y;",
    "int m[4][4] = {0}; int *end = &m[0][l % 5]; out[i] = end - m[0];",
    "event_t e = async_work_group_copy(t, v, 32, 0); wait_group_events(1, &e); out[i] = t[31 - l];",
    "int x; if (!get_sub_group_local_id()) x = i; out[i] = sub_group_broadcast(x, 0);",
    "int x; if (l < 3) x = i; int s = sub_group_scan_inclusive_add(x); if (l < 3) out[i] = s;",
    "if (i & 1) out[i] = odd(i);",
    "uint high; out[i] = (ushort)(v[i] & 1 ? high << 16 | l : i);",
    "global Holder *h = (global Holder *)out; global int *p = &h->items[l % 4]; int seen;"
    " do seen = h->items[l % 4]; while (atomic_cmpxchg(p, seen, seen + 1) != seen);",
    "bool found; if (i & 1) found = true; if (v[i] & 1) out[i] = found;",
    "uint w; for (int k = 0; k < 4 + v[i] % 2; k++) w = (w << 8) + k; out[i] = w;",
    "constant uint keep[] = {0, 255}; uchar4 c; c.x = 1; out[i] = as_uint(c) & keep[i & 1];",
    "atomic_and(t + l, 0); LOCAL atomic_inc(t + l / 2); LOCAL out[i] = t[l];",
    "int unused[4], x; out[i] = sizeof unused + (&x != 0);",
    "uint w; for (int k = 0; k < 4 + v[i] % 2; k++) w = w << 8 | k; out[i] = w;",
    "uint w[2]; for (int k = 0; k < 8 + v[0]; k++) { PUT(w, k) } out[i] = w[i & 1];",
    "uchar4 c; c.x = 1; out[i] = as_uint(c) << (24 + v[i] % 8);",
    "uchar4 c; c.w = 1; out[i] = as_uint(c) >> (24 + v[i] % 8);",
    "uchar4 c; c.x = 1; out[i] = rotate(as_uint(c), 8u) & 0xff00;",
    "int e = out[0]; while (!atomic_compare_exchange_weak((global atomic_int *)out, &e, e + 1)) {}",
    "t[l] = i; for (int s = 1; s < 8; s *= 2) { SUB int x = t[l ^ s]; SUB t[l] += x; }"
    " out[i] = t[l];",
    "t[l] = i; for (int s = 4; s; s /= 2) { SUB if (l % 8 < s) t[l] += t[l + s]; } out[i] = t[l];",
    "t[l] = i; for (int k = 0; k < v[64] * 1024; k++) SUB out[i] = t[l ^ 1];",
    "LOCK out[0] += i; UNLOCK",
    "while (atomic_xchg(v, 1)) {} out[i % 2] += 1; FENCE atomic_and(v, 0);",
    "int turn = atomic_inc(v); while (atomic_add(v + 1, 0) != turn + 1) {}"
    " out[0] += i; atomic_inc(v + 1);",
    "if (!l) t[0] = t[1] = 0; LOCAL while (atomic_cmpxchg(t, 0, 1)) {} t[1] += l;"
    " atomic_xchg(t, 0); LOCAL out[i] = t[1];",
    "PART work_group_barrier(3, memory_scope_device); COUNT LOCAL if (t[0] && !l) { TOTAL }",
    "PART FENCE COUNT LOCAL if (t[0] && !l) { TOTAL }",
    "out[i] = i; FENCE GLOBAL COUNT LOCAL if (t[0]) out[l] += out[l + 32] + out[l + 64];",
    "PART if (!l && atomic_fetch_add(FLAG, 1) == 2) { TOTAL }",
    "if (i == 0) { SEND(release) out[2] = out[0]; } if (i == 1 || i == 64) { RECEIVE }",
]
BODIES = [*SOUND, *(body for bodies in MISTAKES.values() for body in bodies)]
SOURCE = PRELUDE + "".join(
    f"kernel void k{number}(global int *out, global int *v, local int *given) {{ "
    f"local int t[32]; int i = get_global_id(0), l = get_local_id(0); {body} }}\n"
    for number, body in enumerate(BODIES)
)


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


@pytest.fixture(scope="module")
def program(device):
    return device.build(SOURCE, "-jocl-sanitize -w -cl-std=CL3.0")


@pytest.fixture(autouse=True)
def lesser_mistakes_are_ignored():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jocl.CLWarning)
        yield


def run(device, program, body):
    out, data = device.ints(ITEMS), device.context.create_buffer(np.arange(ITEMS, dtype=np.int32))
    name, given = f"k{BODIES.index(body)}", jocl.CLLocalMemory(4 * GROUP)
    device.run(program, name, ITEMS, out, data, given, group=GROUP)
    return device.read(out).tolist()


@pytest.mark.parametrize(("kind", "body"), [(k, b) for k in MISTAKES for b in MISTAKES[k]])
def test_a_mistake_is_found(device, program, kind, body):
    with pytest.raises(jocl.CLKernelFault) as caught:
        run(device, program, body)
    fault = caught.value
    assert (fault.kind, fault.line) == (kind, PRELUDE.count("\n") + 1 + BODIES.index(body)), fault
    if kind == "race":
        assert fault.other_line == fault.line
        assert fault.other_work_item not in ((), fault.work_item)


@pytest.mark.parametrize("body", SOUND)
def test_a_sound_kernel_gives_its_usual_result(device, program, body):
    assert run(device, program, body) == run(device, device.build(SOURCE, "-w -cl-std=CL3.0"), body)


SHIFT = """kernel void shift(global int *to, global const int *from) {
    int i = get_global_id(0) + 8 * get_global_id(1);
    int next = i == 20 ? from[37] : 0;
    to[i] = next;
}"""


def test_a_race_through_overlapping_arguments_names_both_sides(device):
    program, buffer = device.build([("shift.cl", SHIFT)], "-jocl-sanitize"), device.ints(96)
    device.run(program, "shift", (8, 8), buffer, device.ints(64), group=(4, 4))
    with pytest.raises(jocl.CLKernelFault, match=r"(to|from)\[37\].*different work-groups") as got:
        device.run(program, "shift", (8, 8), buffer, buffer.create_sub_buffer(0, 64), group=(4, 4))
    fault = got.value
    sides = {(fault.line, fault.work_item), (fault.other_line, fault.other_work_item)}
    assert sides == {(3, (4, 2)), (4, (5, 4))}


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("local int t[2][3][5]; t[1][2][3] = i;", "t[1][2][3]"),
        ("local int total; total = i;", "'total'"),
        ("write_imagef(picture, (int2)(3, 2), i);", "pixel (3, 2) of 'picture'"),
    ],
)
def test_a_race_names_the_place_as_the_source_does(device, body, place):
    source = f"kernel void k(write_only image2d_t picture) {{ int i = get_local_id(0); {body} }}"
    kinds = jocl.CLImageFormat
    picture = device.context.create_image_2d(
        (8, 8), kinds(kinds.ChannelOrder.RGBA, kinds.ChannelType.UNORM_INT8)
    )
    with pytest.raises(jocl.CLKernelFault, match=re.escape(f"wrote {place}, and")):
        device.run(device.build(source, "-jocl-sanitize"), "k", 2, picture, group=2)


def test_one_launch_does_not_race_with_the_next(device):
    source = "kernel void k(global int *v, int n) { v[(get_global_id(0) + n) % 4096] += 1; }"
    kernel, counts = device.build(source, "-jocl-sanitize").create_kernel("k"), device.ints(4096)
    for turn in range(20):
        device.queue.put_nd_range_kernel(kernel, 4096, args=[counts, 100 * turn])
    assert (device.read(counts) == 20).all()


def test_the_environment_sanitizes_sources_and_binaries(device, monkeypatch):
    source = "kernel void k(global int *v) { *v = get_global_id(0); }"
    binaries = device.build(source).binaries
    monkeypatch.setenv("JOCL_SANITIZE", "1")
    for program in device.build(source), device.context.create_program(binaries).build():
        with pytest.raises(jocl.CLKernelFault, match="data race"):
            device.run(program, "k", 2, device.ints(1))


def test_taints_pass_through_real_calls(device):
    source = "int f0(int x, int y) { return x; }\n" + "".join(
        f"int f{n}(int x, int y) {{ return f{n - 1}(x, y) + 1; }}\n" for n in range(1, 100)
    )
    source += "kernel void k(global int *v) { int u; *v = f99(ARGUMENTS); }"
    device.run(device.build(source, "-w -jocl-sanitize -DARGUMENTS=*v,u"), "k", 1, device.ints(1))
    with pytest.raises(jocl.CLKernelFault, match="private variable 'u' is stored"):
        device.run(
            device.build(source, "-w -jocl-sanitize -DARGUMENTS=u,*v"), "k", 1, device.ints(1)
        )


def test_too_little_memory_is_an_error_that_says_so(device, monkeypatch):
    program = device.build("kernel void k(global int *v) { *v = 1; }", "-jocl-sanitize")
    buffer = device.ints(1 << 20)
    monkeypatch.setattr(host, "memory_size", lambda: 1 << 20)
    with pytest.raises(jocl.CLOutOfResourcesException, match="bytes of shadow memory"):
        device.run(program, "k", 1, buffer)
