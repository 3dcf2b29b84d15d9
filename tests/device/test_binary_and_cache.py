"""The binary format, the disk cache, and tuning."""

import hashlib
import itertools
import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from device_support import Device, run_script

import jocl
from jocl.backend.cpu import binary, builder, cache, host
from jocl.backend.cpu.process import Process
from jocl.backend.cpu.runtime import tuning

SCALE = "kernel void scale(global int *v) { v[get_global_id(0)] = BY * (int)get_global_id(0); }"
SMOOTH = """
kernel void smooth(global int *out, global const int *in, local int *tile) {
    int l = get_local_id(0), n = get_local_size(0), sum = 0;
    tile[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < n; i++) sum += tile[i] ^ l;
    out[get_global_id(0)] = sum;
}"""


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


pytestmark = pytest.mark.usefixtures("folder")


def factor(device, program):
    buffer = device.ints(2)
    device.run(program, "scale", 2, buffer)
    return device.read(buffer)[1]


def from_binary(device, data):
    return device.context.create_program({device.device: data}).build()


def test_a_version_1_binary_still_opens(device):
    """It was linked from two units, with a header given by name and one that was on a disk."""
    data = (Path(__file__).parent / "version-1.bin").read_bytes()
    assert factor(device, from_binary(device, data)) == 42


def test_a_binary_is_rebuilt_only_for_another_machine(device, jobs, tmp_path, monkeypatch):
    header = tmp_path / "by.h"
    header.write_text("#define BY 5\n")
    data = device.build(f'#include "by.h"\n{SCALE}', f'-I "{tmp_path}"').binaries[device.device]
    header.unlink()
    cache.clear()
    assert factor(device, from_binary(device, data)) == 5
    assert jobs == ["build", "generate"]
    monkeypatch.setattr(host, "stamp", lambda: "another machine")
    assert factor(device, from_binary(device, data)) == 5
    assert jobs == ["build", "generate"] * 2


def test_a_binary_with_any_damage_is_refused(device):
    data = device.build(SCALE, "-DBY=2").binaries[device.device]
    places = [*range(52), *np.random.default_rng(1).integers(52, len(data), 50)]
    flipped = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in places]
    nonsense = binary.ENVELOPE.magic + data[8:12] + hashlib.sha256(b"{}").digest() + b"{}"
    for damaged in [*flipped, data[:-1], data[:20], data + b"\0", nonsense]:
        with pytest.raises(jocl.CLInvalidBinaryException):
            binary.decode(damaged)


def test_a_later_format_says_to_upgrade(device):
    data = device.build(SCALE, "-DBY=2").binaries[device.device]
    with pytest.raises(jocl.CLInvalidBinaryException, match=r"version 2.*upgrade"):
        from_binary(device, data[:8] + b"\2" + data[9:])


def test_the_cache_tells_options_apart_and_keeps_the_log(device, jobs):
    source = f"#warning mind this\n{SCALE}"
    programs = [device.build(source, f"-DBY={by}") for by in (2, 3, 3, 2)]
    assert [factor(device, program) for program in programs] == [2, 3, 3, 2]
    assert jobs.count("build") == 2
    assert "mind this" in programs[3].get_build_log()
    assert programs[3].diagnostics == programs[0].diagnostics


def test_a_link_does_not_repeat_the_warnings_of_its_units(device):
    unit = device.context.create_program(f"#warning mind this\n{SCALE}").compile("-DBY=2")
    assert "mind this" in unit.get_build_log()
    assert device.context.link_programs([unit]).get_build_log() == ""


def test_the_cache_notices_a_header_that_changes_or_is_shadowed(device, tmp_path, jobs):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    factors = []
    for where, by in [(second, 2), (second, 2), (second, 3), (first, 4)]:
        (where / "by.h").write_text(f"#define BY {by}\n")
        source = f'#define NAME "by.h"\n#include NAME\n{SCALE}'
        factors.append(factor(device, device.build(source, f'-I "{first}" -I "{second}"')))
    assert factors == [2, 2, 3, 4]
    assert jobs.count("build") == 3


@pytest.mark.parametrize("damage", [lambda data: data[:-9] + b"x" * 9, lambda data: b""])
def test_a_damaged_cache_costs_only_time(device, folder, jobs, damage):
    device.build(SCALE, "-DBY=6")
    cache.flush()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [factor(device, device.build(SCALE, "-DBY=6")) for _ in range(2)] == [6, 6]
    assert jobs == ["build", "generate"] * 2


def test_an_unwritable_cache_costs_only_time(device, folder):
    folder.write_text("a file is in the way")
    assert factor(device, device.build(SCALE, "-DBY=7")) == 7


def test_only_a_long_series_of_reads_pauses_for_other_threads(folder, monkeypatch):
    pauses, ticks = [], itertools.count(1)

    def pauses_at(seconds_apart):
        clock = SimpleNamespace(
            perf_counter=lambda: next(ticks) * seconds_apart, sleep=pauses.append
        )
        monkeypatch.setattr(cache, "time", clock)
        monkeypatch.setattr(cache, "_burst", cache._Burst())
        pauses.clear()
        for number in range(100):
            cache.read(cache.key(number))
        return len(pauses)

    assert pauses_at(0.01) == 0
    assert 3 <= pauses_at(0.0001) <= 6


def test_the_cache_is_bounded_and_keeps_what_is_in_use(folder, monkeypatch):
    monkeypatch.setenv("JOCL_CACHE_SIZE", "1")
    folder.mkdir()
    (folder / "notes.txt").write_text("not ours")
    favourite = cache.key("favourite")
    cache.write(favourite, b"kept")
    for number in range(60):
        key = cache.key(number)
        cache.write(key, bytes(50_000))
        os.utime(folder / f"{key}.jocl", (number, number))
        assert cache.read(favourite) == b"kept"
        assert cache.usage().size <= 1 << 20
    assert cache.read(cache.key(0)) is None
    assert cache.usage().entries > 10
    cache.clear()
    # Earlier tests' spare-time jobs may have written since.
    assert not any(map(cache.read, [favourite, *map(cache.key, range(60))]))
    assert (folder / "notes.txt").exists()


def test_readers_never_see_half_an_entry():
    key, seen = cache.key("shared"), set()
    cache.write(key, bytes(100_000))

    def churn(byte):
        for _ in range(50):
            cache.write(key, bytes([byte]) * 100_000)
            seen.add(cache.read(key))

    threads = [threading.Thread(target=churn, args=(byte,)) for byte in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen <= {bytes([byte]) * 100_000 for byte in range(4)}


@pytest.mark.parametrize(
    ("kind", "words"), [("preprocessed", "= 9 *"), ("llvm", "define"), ("asm", ".text")]
)
def test_emit(kind, words):
    assert words in builder.emit(kind, [("a.cl", SCALE)], ["-DBY=9"])[0]
    with pytest.raises(jocl.CLBuildException, match=r"a\.cl:1:"):
        builder.emit(kind, [("a.cl", "#error no")])


class Smoothing:
    """A kernel that is worth tuning, launched and checked on each call."""

    def __init__(self, device):
        self.device = device
        data = np.random.default_rng(2).integers(0, 1000, 1 << 16, np.int32)
        self.expected = (data.reshape(-1, 1, 64) ^ np.arange(64).reshape(64, 1)).sum(2).ravel()
        self.arguments = device.context.create_buffer(data), jocl.CLLocalMemory(256)
        self.program = device.build(SMOOTH)

    def __call__(self):
        out = self.device.ints(1 << 16)
        self.device.run(self.program, "smooth", 1 << 16, out, *self.arguments, group=64)
        assert np.array_equal(self.device.read(out), self.expected)


def test_a_hot_kernel_is_tuned_once_and_the_winner_is_remembered(
    tuning_at_once, device, jobs, monkeypatch
):
    decided, settle_on = threading.Event(), tuning.Tuning._settle_on

    def spy(self, standing):
        settle_on(self, standing)
        if standing.to_vary is None:
            decided.set()

    monkeypatch.setattr(tuning.Tuning, "_settle_on", spy)
    smooth = Smoothing(device)
    while not decided.is_set():
        smooth()
    smooth()
    assert set(jobs) == {"build", "generate", "specialise"}

    jobs.clear()
    again = Smoothing(device)
    for _ in range(10):
        again()
    assert jobs == []


def test_a_later_run_holds_the_race_that_an_earlier_one_did_not_reach(
    tuning_at_once, device, monkeypatch
):
    standings, settle_on = [], tuning.Tuning._settle_on

    def spy(self, standing):
        if not standings:  # first code could win on a loaded machine
            standing = standing._replace(versions=self.lineup.versions[:1])
        settle_on(self, standing)
        standings.append(standing)

    monkeypatch.setattr(tuning.Tuning, "_settle_on", spy)
    for count in 1, 2:
        smooth = Smoothing(device)
        while len(standings) < count:
            smooth()
    assert [each.to_vary is None for each in standings] == [False, True]


def test_an_entry_that_is_written_soon_can_be_read_at_once_and_outlives_the_process(
    folder, monkeypatch
):
    script = """
        from jocl.backend.cpu import cache
        with cache._flushing:
            cache.write_soon({cache.key("late"): b"data"})
            print(cache.read(cache.key("late")), os.path.exists(cache.folder()))
    """
    own = str(folder.with_name("own"))  # this process's spare-time jobs may write to `folder`
    assert run_script(script, JOCL_CACHE_DIR=own).split() == ["b'data'", "False"]
    monkeypatch.setenv("JOCL_CACHE_DIR", own)
    assert cache.read(cache.key("late")) == b"data"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a safe fork")
def test_a_forked_worker_that_ends_with_its_build_leaves_that_in_the_cache(folder):
    script = f"""
        import multiprocessing
        from jocl.backend.cpu import process
        def work():
            Device().build("{SCALE}", "-DBY=19")
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        asked, ask = [], process.Process.ask
        process.Process.ask = lambda it, request: asked.append(request.function) or ask(it, request)
        work()
        print(sum(name.endswith((":build", ":generate")) for name in asked))
    """
    assert run_script(script, JOCL_CACHE_DIR=str(folder.with_name("own"))).split() == ["0"]


def test_a_tuned_draft_runs_until_the_other_versions_are_there(device, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "on")
    fielded, field = [], tuning.Tuning._field

    def spy(self, versions, heat=0):
        field(self, versions, heat)
        fielded.extend(versions)

    monkeypatch.setattr(tuning.Tuning, "_field", spy)
    monkeypatch.setattr(tuning.Tuning, "_request_candidate", lambda self: None)
    smooth = Smoothing(device)
    while not fielded:
        smooth()
    smooth()
    assert [version.origin is not None for version in fielded] == [True]


def test_tuning_gets_normal_priority_when_it_makes_no_headway(device, monkeypatch):
    monkeypatch.setenv("JOCL_TUNE", "on")
    hurried, ask = threading.Event(), Process.ask

    def starve(self, request):
        if request.in_spare_time:
            hurried.wait(60)
        elif request.function.endswith("specialise"):
            hurried.set()
        return ask(self, request)

    monkeypatch.setattr(Process, "ask", starve)
    smooth = Smoothing(device)
    while not hurried.is_set():
        smooth()
    smooth()


def test_every_candidate_gives_the_same_result(device, jobs, monkeypatch):
    for setting in ("off", "now", "now:0", "now:1", "now:2", "now:3", "now:4"):
        monkeypatch.setenv("JOCL_TUNE", setting)
        Smoothing(device)()
    assert jobs == ["build", "generate", "specialise", "specialise"]  # all, and the first alone


@pytest.mark.parametrize("name", ["JOCL_TUNE", "JOCL_CACHE_SIZE"])
def test_a_bad_setting_is_named(device, monkeypatch, name):
    monkeypatch.setenv(name, "lots")
    with pytest.raises(jocl.CLException, match=f"{name} is 'lots'"):
        factor(device, device.build(SCALE, "-DBY=2"))
