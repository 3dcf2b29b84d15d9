"""What differs between systems. Those that this machine is not have stand-ins."""

import ctypes
import gc
import mmap
import os
import sys

import numpy as np
import pytest
from device_support import Device

from jocl.backend.compiler.codegen.efforts import Effort
from jocl.backend.compiler.codegen.llvm import Target, compile_module
from jocl.backend.cpu import host, system
from jocl.backend.cpu.runtime.loader import LoadedObject
from jocl.backend.cpu.system import LoadError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="stands on Linux's own calls")


def test_this_system_describes_itself():
    this = system.current
    assert 1 <= this.core_count() <= os.cpu_count()
    assert 1 << 20 < this.peak_memory() < this.memory_size()
    assert os.path.isfile(this.own_executable())
    assert this.machine() == Target.host().triple.partition("-")[0]


def test_the_portable_target_uses_nothing_that_this_processor_lacks():
    chosen, own = Target.named(host.portable_target()), Target.host(host.vector_level())
    assert (chosen.triple, chosen.has_avx2) == (own.triple, own.has_avx2)
    if sys.platform == "win32":  # Wine does not report that it saves AVX-512's registers
        assert chosen.has_mask_registers <= own.has_mask_registers
    else:
        assert chosen.has_mask_registers == own.has_mask_registers


V1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n1:name=systemd:/\n"


@linux_only
@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("", {}, 8),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 8),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/a:b/c\n", {"a:b/cpu.max": "200000 100000", "a:b/c/cpu.max": "400000 100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        (V1, {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "50000\n"}, 4),
    ],
)
def test_cores_follow_the_quota_and_the_affinity(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert linux_with(tmp_path, groups, files).core_count() == cores


@linux_only
def test_memory_follows_the_limit(tmp_path):
    assert linux_with(tmp_path, "0::/\n", {"memory.max": "1048576\n"}).memory_size() == 1 << 20


def linux_with(root, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return system.Linux(str(root))


class HardenedMac(system.MacOS):
    """libSystem as Apple describes it for the hardened runtime, over Linux's own calls."""

    library_names = ("libc.so.6",)
    JIT_BYTES = 8 << 14

    def __init__(self, *, is_entitled=True):
        super().__init__()
        self.is_entitled, self.area, self.invalidated = is_entitled, None, []
        self._linux, self._stand_ins = system.Linux(), {}

    def c_function(self, name):
        method = getattr(self, f"fake_{name}", None)
        if method is None:
            return super().c_function(name)
        words = [ctypes.c_int64] * (method.__code__.co_argcount - 1)
        stand_in = ctypes.CFUNCTYPE(ctypes.c_int64, *words)(method)
        return system.address_of(self._stand_ins.setdefault(name, stand_in))

    def fake_mmap(self, address, size, protection, flags, file, offset):
        is_jit = flags & self.MAP_JIT
        if is_jit and (self.area or not self.is_entitled):
            return -1
        protection &= ~mmap.PROT_WRITE if is_jit else ~mmap.PROT_EXEC
        address = self._linux._map(size, protection, flags & ~self.MAP_JIT)
        self.area = address if is_jit else self.area
        return address

    def fake_mprotect(self, address, size, protection):
        return -1

    def fake_pthread_jit_write_protect_np(self, is_on):
        assert not gc.isenabled()
        protection = mmap.PROT_READ | (mmap.PROT_EXEC if is_on else mmap.PROT_WRITE)
        return self._linux._call("mprotect", self.area, self.JIT_BYTES, protection)

    def fake_sys_icache_invalidate(self, address, size):
        self.invalidated.append(address)
        return self._linux._call("__clear_cache", address, address + size)

    def fake_sysctlbyname(self, name, value, size, new, new_size):
        known = {b"machdep.cpu.brand_string": b"Apple M1\0", b"hw.cpufamily": b"\xb3\x8b\x58\x1b"}
        answer = known.get(ctypes.string_at(name))
        if answer is None:
            return -1
        ctypes.memmove(value, answer, len(answer))
        ctypes.c_int64.from_address(size).value = len(answer)
        return 0


def giving(number):
    text = f"define i64 @f() {{ ret i64 {number} }}"
    return LoadedObject(compile_module(text, Target.host(), Effort.MINIMAL))


def result_of(loaded):
    return ctypes.CFUNCTYPE(ctypes.c_int64)(loaded.addresses["f"])()


@linux_only
def test_on_a_hardened_mac_code_shares_one_mapping_and_reuses_it(monkeypatch):
    mac = HardenedMac()
    monkeypatch.setattr(system, "current", mac)
    kept = giving(-1)
    assert [result_of(giving(number)) for number in range(20)] == list(range(20))
    assert result_of(kept) == -1
    assert len(mac.invalidated) == 21
    assert {(address - mac.area) % (16 << 10) for address in mac.invalidated} == {0}
    assert gc.isenabled()


@linux_only
def test_a_mac_that_refuses_code_names_the_entitlement(monkeypatch):
    monkeypatch.setattr(system, "current", HardenedMac(is_entitled=False))
    with pytest.raises(LoadError, match=r"com\.apple\.security\.cs\.allow-jit"):
        giving(1)


@linux_only
def test_a_mac_names_its_processor():
    assert HardenedMac().processor() == {
        "model name": "Apple M1",
        "model": "b38b581b",
        "Features": "",
    }


def test_a_processor_whose_features_are_unknown_gets_code():
    target = Target.for_system("arm64-apple-darwin24.0.0", "apple-m4", "")
    assert target == Target("aarch64-unknown-linux-gnu", "apple-m4", "+reserve-x18,-sve")
    assert (target.lanes, target.converts_halves) == (4, True)
    elf = compile_module("define void @f() { ret void }", target, Effort.FULL)
    assert elf.startswith(b"\x7fELF")


def test_a_kernel_with_a_large_stack_frame_runs():
    """It must touch each new page of the stack, which takes a library function on Windows."""
    names = [f"v{n}" for n in range(24)]
    source = f"""kernel void k(global double16 *v) {{
        v += 24 * get_global_id(0);
        {"".join(f"double16 {name} = v[{n}];" for n, name in enumerate(names[:12]))}
        {"".join(f"v[{n}] = {name};" for n, name in enumerate(names[11::-1]))}
    }}"""
    device = Device()
    with device.context:
        start = np.arange(5 * 24 * 16.0).reshape(5, 24, 16)
        values = device.context.create_buffer(start.copy())
        device.run(device.build(source), "k", 5, values)
        assert np.array_equal(device.read(values)[:, :12], start[:, 11::-1])


def test_a_misaligned_atomic_does_not_end_the_process():
    device = Device()
    with device.context:
        source = """kernel void k(global int *v, int by) {
            atomic_add((volatile global int *)((global char *)v + by), 1);
        }"""
        counts = device.ints(8)
        device.run(device.build(source), "k", 1, counts, 14)
        assert device.read(counts).tolist() == [0, 0, 0, 1 << 16, 0, 0, 0, 0]
