"""A kernel's versions, from its draft to its tuned code, cannot be told apart by what they do."""

import numpy as np
import pytest
from device_support import Device, run_script

from jocl import CLKernelFault, CLMemory
from jocl.backend.cpu import system
from jocl.backend.cpu.kernel_code import KernelJobs
from jocl.backend.cpu.runtime import tuning

EXTREMES = """
kernel void k(global const float *v, global float4 *out) {
    float x = v[get_global_id(0)];
    out[get_global_id(0)] = (float4)(fmax(x, -x), fmin(x, -x), fmax(0.0f, x), clamp(x, -x, 0.0f));
}
"""


def test_the_greater_of_two_zeros_is_the_same_in_every_version(monkeypatch):
    values, results = np.tile(np.float32([0.0, -0.0, 2, np.nan]), 16), []
    for mode in "off", "now:0":
        monkeypatch.setenv("JOCL_TUNE", mode)
        device = Device()
        with device.context as context:
            source, out = context.create_buffer(values), context.create_buffer(np.zeros(256, "f4"))
            device.queue.put_write_buffer(source)
            device.run(device.build(EXTREMES), "k", 64, source, out)
            results.append(device.read(out).copy())
    np.testing.assert_array_equal(results[0][8:16], [2, -2, 2, 0, np.nan, np.nan, 0, 0])
    np.testing.assert_array_equal(results[0].view("u4")[:12], results[1].view("u4")[:12])


@pytest.mark.skipif(not system.current.forks_safely, reason="protects a page as Linux does")
def test_looking_ahead_reads_nothing_past_a_buffer_shorter_than_an_index():
    script = """
        import ctypes, mmap, warnings
        warnings.simplefilter("ignore")
        pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
        beyond = ctypes.c_void_p(pages.ctypes.data + mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(beyond, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        device = Device()
        program = device.build('''
            kernel void k(global int *out, global int *ends, global int *at, global int *v) {
                int i = get_global_id(0), sum = 0;
                for (int j = i; j < 64; j += ends[j] + 1) out[j] += v[at[j]];
                out[i] = sum;
            }''')
        USE = jocl.CLMemory.Mem.USE_BUFFER
        ends = device.context.create_buffer(np.arange(65, dtype=np.int32), USE)
        short = device.context.create_buffer(pages[mmap.PAGESIZE - 2 : mmap.PAGESIZE], USE)
        for at in short, None:
            try:
                device.run(program, "k", 64, device.ints(64), ends, at, device.ints(64))
            except jocl.CLKernelFault:
                pass
        print("alive")
    """
    assert run_script(script, JOCL_TUNE="now:0") == "alive\n"


AWKWARD = """
kernel void k(global long *out, int n, char c, ulong big) {
    int i = get_global_id(0), x = i - 32 + (i == 0) * (INT_MIN + 32);
    for (int j = 0; j < c; j++) x ^= j;
    vstore4((long4)(x / n, x % n, (x << n) + (uint)x / (uint)n, (big >> n) + c), i, out);
}
"""


def awkward_results(mode, monkeypatch, cases, *, afresh):
    monkeypatch.setenv("JOCL_TUNE", mode)
    device, results = Device(), []
    with device.context as context:
        out, program = context.create_buffer(np.zeros(256, np.int64)), device.build(AWKWARD)
        for case in cases:
            device.run(device.build(AWKWARD) if afresh else program, "k", 64, out, *case)
            results.append(device.read(out).tolist())
    return results


@pytest.mark.parametrize("afresh", [False, True])
def test_arguments_taken_for_constants_change_no_result(monkeypatch, folder, afresh):
    cases = [(0, 3, 2**63), (-1, 3, 2**63), (-1, -128, 2**63), (-(2**31), 0, 5), (33, 127, 0)]
    plain = awkward_results("off", monkeypatch, cases, afresh=False)
    assert awkward_results("now:0", monkeypatch, cases, afresh=afresh) == plain


def test_an_argument_that_has_changed_is_tuned_for_no_more(monkeypatch, folder, jobs):
    results = awkward_results("now:0", monkeypatch, [(n, 0, 1) for n in (2, 4, 8, 2)], afresh=False)
    assert [each[-4] for each in results] == [15, 7, 3, 15]
    assert jobs.count("specialise") == 2


def test_a_winner_serves_only_the_arguments_that_it_was_made_for(
    monkeypatch, folder, tuning_at_once
):
    winners, remember = [], tuning.Subject.remember

    def spy(self, launch, standing):
        remember(self, launch, standing)
        if standing.to_vary is None:
            winners.append(launch.steady)

    monkeypatch.setattr(tuning.Subject, "remember", spy)
    source = "kernel void k(global int *v, int a, int b) { v[get_global_id(0)] = a * 100 + b; }"
    for round, b in enumerate((1, 2)):
        device = Device()
        with device.context:
            program, out = device.build(source), device.ints(1 << 20)
            while len(winners) <= round:
                device.run(program, "k", 1 << 20, out, 7, b)
                assert (device.read(out) == 700 + b).all()
    assert winners == [((1, 7), (2, 1)), ((1, 7),)]


@pytest.mark.parametrize("level", ["", "sse2"])
def test_floats_made_from_steady_arguments_round_as_before(level):
    script = """
        source = '''kernel void k(global float4 *v, int n, int m) {
            float x = 0.1f + get_global_id(0) / 22.0f;
            v[get_global_id(0)] = (float4)(x + m * 0.1f, n * 0.1f - 0.7f, x / sqrt((float)n), 0);
        }'''
        for options in (), ("-cl-fast-relaxed-math",):
            results = set()
            for os.environ["JOCL_TUNE"] in "off", "now:0":
                device = Device()
                out = device.context.create_buffer(np.zeros(256, "f4"))
                device.run(device.build(source, *options), "k", 64, out, 7, 3)
                results.add(device.read(out).tobytes())
            print(len(results))
    """
    assert run_script(script, **({"JOCL_ISA": level} if level else {})) == "1\n1\n"


@pytest.mark.parametrize("mode", ["off", "now:0"])
def test_a_steady_factor_of_zero_hides_no_fault(monkeypatch, mode):
    monkeypatch.setenv("JOCL_TUNE", mode)
    source = "kernel void k(global int *v, int n) { v[get_global_id(0)] = v[1000] * n; }"
    device = Device()
    with device.context, pytest.raises(CLKernelFault, match=r"read v\[1000\]"):
        device.run(device.build(source), "k", 64, device.ints(64), 0)


def test_the_draft_races_if_no_candidate_is_within_the_limits(monkeypatch, folder, tuning_at_once):
    tuned, settle, racers = KernelJobs.tuned, tuning.Tuning._settle_on, []

    def only_drafts(self, launch, wanted, is_draft=False):
        return tuned(self, launch, wanted if is_draft else range(0), is_draft=is_draft)

    def spy(self, standing):
        racers.extend(version.origin is not None for version in self.lineup.versions)
        settle(self, standing)

    monkeypatch.setattr(KernelJobs, "tuned", only_drafts)
    monkeypatch.setattr(tuning.Tuning, "_settle_on", spy)
    device = Device()
    with device.context:
        program = device.build("kernel void k(global int *v) { v[get_global_id(0)] += 1; }")
        out = device.ints(1 << 20)
        while not racers:
            device.run(program, "k", 1 << 20, out)
    assert racers == [True, False]


SPREAD = """
kernel void k(global int *depth, global const int *first, global const int *edges,
              global const int *is_active, global int *changed) {
    int i = get_global_id(0);
    if (is_active[i])
        for (int e = first[i]; e < first[i + 1]; e++) {
            depth[edges[e]] -= 1;
            *changed = 7;
        }
}
"""
EVERY_VERSION = "off", "now:0", "now:1", "now:2", "now:3"


def spread(mode, monkeypatch, first, edges, *, is_in_place=False):
    """Only item 0 of 256 has work."""
    monkeypatch.setenv("JOCL_TUNE", mode)
    device = Device()
    with device.context as context:
        arrays = np.resize(first, 257), edges, np.arange(256) == 0
        first, edges, is_active = (context.create_buffer(np.int32(each)) for each in arrays)
        depth, changed = first if is_in_place else device.ints(8), device.ints(1)
        device.run(device.build(SPREAD), "k", 256, depth, first, edges, is_active, changed)
        return device.read(depth)[:2].tolist(), device.read(changed)[0]


@pytest.mark.parametrize("mode", EVERY_VERSION)
def test_a_loop_sees_its_own_stores_change_its_bound(monkeypatch, mode):
    assert spread(mode, monkeypatch, [0, 8], [1] * 8) == ([0, -8], 7)
    assert spread(mode, monkeypatch, [0, 8], [1] * 8, is_in_place=True) == ([0, 4], 7)
    assert spread(mode, monkeypatch, [2**31 - 1, -(2**31) + 2], [1] * 8) == ([0, 0], 0)


@pytest.mark.parametrize("mode", EVERY_VERSION)
@pytest.mark.parametrize("first", [[0, 9], [-1, 8]])
def test_a_list_that_leaves_its_buffer_is_noticed(monkeypatch, mode, first):
    with pytest.raises(CLKernelFault, match=r"read edges\[(8|-1)\]"):
        spread(mode, monkeypatch, first, [1] * 8)


@pytest.mark.parametrize("mode", EVERY_VERSION)
@pytest.mark.parametrize(
    "statement", ["out[g] = q[i] + q[(uint)i + 1];", "q[i] = 1; q[(uint)i + 1] = 2;"]
)
def test_a_negative_index_is_no_neighbour_of_an_unsigned_one(monkeypatch, mode, statement):
    monkeypatch.setenv("JOCL_TUNE", mode)
    device = Device()
    program = device.build(f"""kernel void k(global int *out, global int *v, global int *at) {{
        int g = get_global_id(0), i = at[g];
        global int *q = v + 8;
        {statement}
    }}""")
    at = device.context.create_buffer(np.arange(-4, 124, 2, dtype=np.int32))
    with device.context, pytest.raises(CLKernelFault, match=r"v\[429496730\d\]"):
        device.run(program, "k", 64, device.ints(64), device.ints(200), at)


VARIED = """
kernel void k(global const int *keys, global long *out) {
    int i = get_global_id(0), next = keys[i];
    long sum = 0;
    for (int j = 0; j < 12; j++, next = keys[next]) sum += mul_hi(sum + next, 0x7123456789ABCDEFL);
    out[i] = sum;
}"""


def varied_results(device, size):
    keys = np.random.default_rng(7).permutation(size).astype(np.int32)
    out = device.context.create_buffer(np.zeros(size, np.int64))
    keys = device.context.create_buffer(keys, CLMemory.Mem.COPY_BUFFER)
    program = device.build(VARIED)
    while True:
        device.run(program, "k", size, keys, out)
        yield device.read(out).tobytes()


@pytest.mark.usefixtures("vector_level")
def test_every_variation_gives_the_same_result(monkeypatch):
    monkeypatch.setattr(KernelJobs, "tuned", lambda self, launch, _: self.variations(launch, 0))
    results = set()
    for mode in "off", "now:0", "now:1", "now:2", "now:3":
        monkeypatch.setenv("JOCL_TUNE", mode)
        device = Device()
        with device.context:
            results.add(next(varied_results(device, 5000)))
    assert len(results) == 1


@pytest.mark.parametrize("leader", [0, -2], ids=["candidate", "draft"])
def test_the_winner_races_against_variations(monkeypatch, folder, tuning_at_once, leader):
    review, races = tuning.Tuning.review, []

    def spy(self, lineup, busy):
        if len(lineup.versions) > 1 and lineup is self.lineup:
            races.append(lineup.versions)
            routine = lineup.routine
            routine.leader = leader % len(lineup.versions)
            # The first candidate is to be the best, whatever a loaded machine has measured.
            routine.weights[:] = [1] * len(routine.weights)
            routine.scores[0] = 0
        review(self, lineup, busy)

    monkeypatch.setattr(tuning.Tuning, "review", spy)
    device = Device()
    with device.context:
        launches, results = varied_results(device, 1 << 17), set()
        while len(races) < 2:
            results.add(next(launches))
    racers, (champion, *variations) = races
    assert champion is racers[leader]
    assert len({each.origin.object for each in (racers[0], *variations)}) > 2
    assert len(results) == 1


@pytest.mark.parametrize(("type", "dtype", "reach"), [("float", "f4", 160), ("double", "f8", 1100)])
def test_powers_of_two_are_applied_with_the_same_bits_in_either_way(type, dtype, reach):
    """The results reach from zero through the subnormal numbers to infinity."""
    source = f"""kernel void k(global {type} *v, int n) {{
        int i = get_global_id(0);
        {type} x = v[i];
        v[i] = exp2(x), v[n + i] = exp(x), v[2 * n + i] = pow(x * x + 1, x / 8);
        v[3 * n + i] = ldexp(1 + x * x / 100000, (int)x);
    }}"""
    x = np.append(np.linspace(-reach, reach, 4094), [-np.inf, np.inf]).astype(dtype)
    device, results = Device(), set()
    with device.context:
        for options in "", "-jocl-disable=scale-exponents", "-jocl-lanes=4", "-jocl-lanes=1":
            buffer = device.context.create_buffer(np.tile(x, 4), CLMemory.Mem.COPY_BUFFER)
            device.run(device.build(source, options), "k", len(x), buffer, len(x))
            results.add(device.read(buffer).tobytes())
        values = device.read(buffer)[: len(x)].copy()
    assert len(results) == 1
    assert (values[0], values[-3]) == (0, np.inf)
    assert ((values > 0) & (values < np.finfo(dtype).tiny)).any()
