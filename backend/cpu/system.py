"""All that the built-in device does differently on Linux, macOS and Windows.

`current` is this machine's system. Each class takes the files or libraries that it uses, so that
tests can give it stand-ins on any machine.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import gc
import math
import mmap
import operator
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

if sys.platform == "win32":
    import msvcrt
    import winreg
else:
    msvcrt: Any
    winreg: Any

_WORD = ctypes.c_int64
_REFUSED = "the system does not allow this process to make memory executable"
_PATH_BYTES = 1 << 16


class LoadError(Exception):
    """Machine code cannot run in this process."""


class Pages(NamedTuple):
    """Memory that is written once, and then only read and executed."""

    address: int
    seal: Callable[[bytes], None]
    """Fills it. Raises LoadError."""
    free: Callable[[], object]


def address_of(function: Any) -> int:
    """Of a ctypes function."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _prototype(result: Any, count: int) -> Any:
    """It keeps the GIL, since every such call is over sooner than that could be handed over."""
    return ctypes.PYFUNCTYPE(result, *[_WORD] * count)


class System:
    """What POSIX systems share."""

    name: str
    library_names: tuple[str, ...]
    yield_function = "sched_yield"
    compiler_stack_bytes = 128 << 20  # LLVM recurses over long chains of instructions
    process_flags = 0
    forks_safely = False  # Apple's libraries may crash in a forked child

    @functools.cached_property
    def _libraries(self) -> list[ctypes.CDLL]:
        return [ctypes.CDLL(name) for name in self.library_names]

    def c_function(self, name: str) -> int:
        """The address of a function of the system's libraries. Raises LoadError."""
        for library in self._libraries:
            function = getattr(library, name, None)
            if function is not None:
                return address_of(function)
        raise LoadError(f"the system's C library has no function '{name}'")

    def _call(self, name: str, *arguments: int, result: Any = ctypes.c_int) -> Any:
        return self._bind(name, *arguments, result=result)()

    def _bind(self, name: str, *arguments: int, result: Any = ctypes.c_int) -> Callable[[], Any]:
        """Never for a variadic function, whose arguments Apple's ARM processors take elsewhere."""
        function = _prototype(result, len(arguments))(self.c_function(name))
        return functools.partial(function, *arguments)

    def machine(self) -> str:
        """The architecture of this process, which an emulator's host need not share."""
        return "aarch64" if os.uname().machine in ("arm64", "aarch64") else os.uname().machine

    def processor(self) -> dict[str, str]:
        """Facts about the first processor, under the names of Linux's /proc/cpuinfo."""
        raise NotImplementedError

    def core_count(self) -> int:
        """How many threads this process can keep running."""
        return os.cpu_count() or 1

    def pinnable_cores(self) -> list[int]:
        """Those that `sched_setaffinity` can hold a thread to."""
        return []

    def memory_size(self) -> int:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def peak_memory(self) -> int:
        """The most bytes that this process has had in use."""
        raise NotImplementedError

    def cache_folder(self) -> str:
        if chosen := os.environ.get("JOCL_CACHE_DIR"):
            return os.path.expanduser(chosen)
        return os.path.join(os.path.expanduser(self.cache_root()), "jocl")

    def cache_root(self) -> str:
        raise NotImplementedError

    def hold_cache(self, path: str, *, to_replace: bool) -> AbstractContextManager[object]:
        """Keeps the reading of entries and their replacement apart, by a lock on this file."""
        return contextlib.nullcontext()  # a rename is atomic, and disturbs no reader

    def own_executable(self) -> str:
        """The program that this process runs, whatever `sys.executable` says."""
        raise NotImplementedError

    def interpreters(self) -> list[str]:
        """Where the Python that runs this process may have its program, the best place first."""
        name = "python{}.{}{}".format(*sys.version_info[:2], getattr(sys, "abiflags", ""))
        return [sys.executable or "", os.path.join(sys.base_prefix, "bin", name)]

    def lower_thread_priority(self) -> None:
        """From now on this thread runs only on a core that has nothing else to do."""
        raise NotImplementedError

    def start_thread(self, function: int, argument: int, stack_bytes: int) -> bool:
        """One that Python knows nothing of. A stack of 0 bytes has the usual size."""
        attributes, thread = (_WORD * 16)(), _WORD()
        settings = ctypes.addressof(attributes)
        self._call("pthread_attr_init", settings)
        if stack_bytes:
            self._call("pthread_attr_setstacksize", settings, stack_bytes)
        error = self._call("pthread_create", ctypes.addressof(thread), settings, function, argument)
        self._call("pthread_attr_destroy", settings)
        return not error

    def data_pages(self, size: int) -> tuple[mmap.mmap, int]:
        """Zeroed memory that a forked child does not share, and where `size` bytes start in it."""
        return mmap.mmap(-1, size, access=mmap.ACCESS_COPY), 0

    def code_pages(self, size: int) -> Pages:
        """Whole pages, so their size does not matter. Raises MemoryError."""
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = self._map(size, protection, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if address is None:
            raise MemoryError

        def seal(image: bytes) -> None:
            ctypes.memmove(address, image, len(image))
            if self._call("mprotect", address, size, mmap.PROT_READ | mmap.PROT_EXEC):
                raise LoadError(self._why_refused())
            self._forget_instructions(address, len(image))

        return Pages(address, seal, self._bind("munmap", address, size))

    def _map(self, size: int, protection: int, flags: int) -> int | None:
        address: int = self._call("mmap", 0, size, protection, flags, -1, 0, result=_WORD)
        return None if address == -1 else address

    def _why_refused(self) -> str:
        return _REFUSED

    def _forget_instructions(self, address: int, size: int) -> None:
        """ARM's instruction caches do not notice a write."""
        raise NotImplementedError


class Linux(System):
    name = "linux"
    library_names = "libm.so.6", "libc.so.6", "libpthread.so.0", "libgcc_s.so.1"
    forks_safely = True
    _HUGE_PAGE = 2 << 20

    def __init__(self, root: str = "/") -> None:
        self._root = root

    def _read(self, *path: str) -> str:
        """Empty if there is no such file."""
        with contextlib.suppress(OSError), open(os.path.join(self._root, *path), "rb") as file:
            return os.fsdecode(file.read())
        return ""

    def processor(self) -> dict[str, str]:
        with open(os.path.join(self._root, "proc/cpuinfo"), encoding="utf-8") as file:
            lines = iter(lambda: file.readline().strip(), "")  # the rest can take milliseconds
            pairs = (line.partition(":") for line in lines)
            return {name.strip(): value.strip() for name, _, value in pairs}

    def _limits(self, controller: str, *names: str) -> Iterator[list[int]]:
        """The numbers in these files, for each control group around this process that has some.

        A container mostly sees its own group as the root, whatever its path is said to be.
        """
        for line in self._read("proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            top = "sys/fs/cgroup", controller if controllers else ""
            steps = path.split("/")
            for depth in range(1, len(steps) + 1):
                words = " ".join(self._read(*top, *steps[:depth], name) for name in names).split()
                if words and all(map(str.isdecimal, words)):  # no limit is "max" or -1
                    yield list(map(int, words))

    def core_count(self) -> int:
        limits = self._limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        quotas = (math.ceil(limit[0] / limit[1]) for limit in limits if len(limit) == 2)
        return min([len(self.pinnable_cores()), *quotas])

    def pinnable_cores(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))

    def memory_size(self) -> int:
        limits = self._limits("memory", "memory.max", "memory.limit_in_bytes")
        return min([super().memory_size(), *(limit[0] for limit in limits)])

    def peak_memory(self) -> int:
        """`getrusage` would count the parent's too."""
        words = self._read("proc/self/status").partition("VmHWM:")[2].split()
        return int(words[0]) << 10 if words else 0

    def cache_root(self) -> str:
        return os.environ.get("XDG_CACHE_HOME") or "~/.cache"

    def own_executable(self) -> str:
        return os.path.realpath("/proc/self/exe")

    def lower_thread_priority(self) -> None:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, 19)  # on Linux, both calls are about the thread
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    def data_pages(self, size: int) -> tuple[mmap.mmap, int]:
        huge = self._HUGE_PAGE
        pages, _ = super().data_pages(size + 2 * huge)
        start = -ctypes.addressof(ctypes.c_char.from_buffer(pages)) % huge
        with contextlib.suppress(OSError):  # the kernel may have been built without them
            # A huge page that would be less than half used is left to small ones.
            pages.madvise(mmap.MADV_HUGEPAGE, start, (size + huge // 2) // huge * huge)
        return pages, start

    def _forget_instructions(self, address: int, size: int) -> None:
        self._call("__clear_cache", address, address + size)


class MacOS(System):
    """Code lies in memory mapped with MAP_JIT, which is all that the hardened runtime allows.

    Apple promises a process only one such mapping, so it is made once and shared out. Each thread
    can either write to all of it or execute it.
    """

    name = "macos"
    library_names = ("/usr/lib/libSystem.B.dylib",)
    MAP_JIT = 0x800
    JIT_BYTES = 1 << 30  # only the pages that are written take memory
    _LEAST_BLOCK = 16 << 10  # a page

    def __init__(self) -> None:
        self._used = 0
        self._freed: dict[int, collections.deque[int]] = collections.defaultdict(collections.deque)
        """By size. A finaliser may add to them, so that takes no lock."""
        self._lock = threading.RLock()

    def _setting(self, name: bytes) -> bytes:
        key, value = ctypes.create_string_buffer(name), ctypes.create_string_buffer(256)
        size = _WORD(len(value))
        failed = self._call("sysctlbyname", *map(ctypes.addressof, (key, value, size)), 0, 0)
        return b"" if failed else value.raw[: size.value]

    def processor(self) -> dict[str, str]:
        name = self._setting(b"machdep.cpu.brand_string").rstrip(b"\0").decode()
        flags = self._setting(b"machdep.cpu.features") + self._setting(
            b"machdep.cpu.leaf7_features"
        )
        family = self._setting(b"hw.cpufamily").hex()  # by which LLVM chooses the instructions
        return {"model name": name, "model": family, "Features": flags.decode()}

    def peak_memory(self) -> int:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def cache_root(self) -> str:
        return "~/Library/Caches"

    def own_executable(self) -> str:
        path, size = ctypes.create_string_buffer(_PATH_BYTES), ctypes.c_uint32(_PATH_BYTES)
        self._call("_NSGetExecutablePath", ctypes.addressof(path), ctypes.addressof(size))
        return os.path.realpath(os.fsdecode(path.value))

    def lower_thread_priority(self) -> None:
        utility = 0x11  # the background class would be confined to the slow cores
        self._call("pthread_set_qos_class_self_np", utility, 0)

    @functools.cached_property
    def _jit_area(self) -> int | None:
        anything = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | self.MAP_JIT
        return self._map(self.JIT_BYTES, anything, flags)

    def code_pages(self, size: int) -> Pages:
        block = max(self._LEAST_BLOCK, 1 << (size - 1).bit_length())
        with self._lock:
            freed = self._freed[block]
            if freed:
                address = freed.popleft()
            elif self._jit_area is not None and self._used + block <= self.JIT_BYTES:
                address, self._used = self._jit_area + self._used, self._used + block
            else:
                return super().code_pages(size)
        return Pages(
            address, lambda image: self._fill(address, image), lambda: freed.append(address)
        )

    def _fill(self, address: int, image: bytes) -> None:
        """While this thread may write, it must run no finaliser or signal handler: they could
        call machine code. So there is no bytecode and no collection between the steps."""
        steps = [
            self._bind("pthread_jit_write_protect_np", False),
            functools.partial(ctypes.memmove, address, image, len(image)),
            self._bind("pthread_jit_write_protect_np", True),
        ]
        with self._lock:
            was_collecting = gc.isenabled()
            try:
                gc.disable()
                list(map(operator.methodcaller("__call__"), steps))
            finally:
                if was_collecting:
                    gc.enable()
        self._forget_instructions(address, len(image))

    def _why_refused(self) -> str:
        return f"{_REFUSED}; sign it with the entitlement com.apple.security.cs.allow-jit"

    def _forget_instructions(self, address: int, size: int) -> None:
        self._call("sys_icache_invalidate", address, size)


class Windows(System):
    name = "windows"
    library_names = "ucrtbase", "kernel32", "ntdll"  # the last has __chkstk, for large frames
    yield_function = "SwitchToThread"
    compiler_stack_bytes = 64 << 20  # Python has all of it committed
    process_flags = 0x0800_0000  # CREATE_NO_WINDOW, which also keeps the console's Ctrl-C away
    _THIS_PROCESS, _THIS_THREAD = -1, -2
    _LOCK_SECONDS = 2.0
    # push rbx; mov r8, rdx; mov eax, ecx; xor ecx, ecx; cpuid; mov [r8], ebx; mov [r8 + 4], ecx;
    # pop rbx; ret
    _CPUID = bytes.fromhex("53 4989d0 89c8 31c9 0fa2 418918 41894804 5b c3")
    _AVX, _AVX512 = 0x04, 0xE0
    _FLAGS = (  # the leaf, the bit of ecx:ebx, and the registers that Windows must be saving
        ("fma", 1, 32 + 12, _AVX),
        ("movbe", 1, 32 + 22, 0),
        ("avx", 1, 32 + 28, _AVX),
        ("f16c", 1, 32 + 29, _AVX),
        ("bmi1", 7, 3, 0),
        ("avx2", 7, 5, _AVX),
        ("bmi2", 7, 8, 0),
        ("avx512f", 7, 16, _AVX512),
        ("avx512dq", 7, 17, _AVX512),
        ("avx512cd", 7, 28, _AVX512),
        ("avx512bw", 7, 30, _AVX512),
        ("avx512vl", 7, 31, _AVX512),
        ("abm", 0x8000_0001, 32 + 5, 0),
    )

    def machine(self) -> str:
        return "aarch64" if "(ARM64)" in sys.version else "x86_64"

    def processor(self) -> dict[str, str]:
        path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        names = {
            "model name": "ProcessorNameString",
            "model": "Identifier",
            "vendor_id": "VendorIdentifier",
            "cpu MHz": "~MHz",
        }
        facts = {"flags": self._flags()} if self.machine() == "x86_64" else {}
        for ours, name in names.items():
            with (
                contextlib.suppress(OSError),
                winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key,
            ):
                facts[ours] = str(winreg.QueryValueEx(key, name)[0]).strip()
        return facts

    def _flags(self) -> str:
        """A virtual machine may hide some of a model's instructions, and only CPUID tells which."""
        pages, registers, leaves = self.code_pages(len(self._CPUID)), _WORD(), {}
        try:
            pages.seal(self._CPUID)
            cpuid = ctypes.CFUNCTYPE(None, _WORD, _WORD)(pages.address)
            for leaf in {leaf for _, leaf, _, _ in self._FLAGS}:
                cpuid(leaf, ctypes.addressof(registers))
                leaves[leaf] = registers.value
        finally:
            pages.free()
        saved = self._call("GetEnabledXStateFeatures", result=_WORD)
        return " ".join(
            name
            for name, leaf, bit, needed in self._FLAGS
            if leaves[leaf] >> bit & 1 and saved & needed == needed
        )

    def core_count(self) -> int:
        count = everyone = super().core_count()
        allowed, present = ctypes.c_uint64(), ctypes.c_uint64()
        masks = ctypes.addressof(allowed), ctypes.addressof(present)
        self._call("GetProcessAffinityMask", self._THIS_PROCESS, *masks)
        if allowed.value != present.value:  # or else it may have several groups of 64
            count = allowed.value.bit_count()
        # A container is a job, whose cap is in ten-thousandths of the whole machine.
        control, rate_control, enabled_with_hard_cap = (ctypes.c_uint32 * 2)(), 15, 0b101
        self._call("QueryInformationJobObject", 0, rate_control, ctypes.addressof(control), 8, 0)
        if control[0] & enabled_with_hard_cap == enabled_with_hard_cap:
            count = min(count, math.ceil(control[1] * everyone / 10_000))
        return max(count, 1)

    def memory_size(self) -> int:
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its size
        self._call("GlobalMemoryStatusEx", ctypes.addressof(status))
        return int(status[1])

    def peak_memory(self) -> int:
        counters = (ctypes.c_uint64 * 9)()  # PROCESS_MEMORY_COUNTERS
        place = ctypes.addressof(counters), ctypes.sizeof(counters)
        self._call("K32GetProcessMemoryInfo", self._THIS_PROCESS, *place)
        return int(counters[1])

    def cache_root(self) -> str:
        return os.environ.get("LOCALAPPDATA") or "~"

    @contextlib.contextmanager
    def hold_cache(self, path: str, *, to_replace: bool) -> Iterator[None]:
        """An open file cannot be replaced, and one that is being replaced cannot be opened.

        Without the lock, as when its holder is stopped in a debugger, that only costs a build.
        """
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):
                file = held.enter_context(open(path, "ab" if to_replace else "rb", buffering=0))
                beyond_the_end = ctypes.create_string_buffer(struct.pack("<4Q", 0, 0, 1 << 62, 0))
                handle, flags = msvcrt.get_osfhandle(file.fileno()), 0b11 if to_replace else 0b01
                one_byte = 0, 1, 0, ctypes.addressof(beyond_the_end)
                deadline = time.monotonic() + self._LOCK_SECONDS
                while time.monotonic() < deadline:
                    if self._call("LockFileEx", handle, flags, *one_byte):
                        held.callback(self._bind("UnlockFileEx", handle, *one_byte))
                        break
                    time.sleep(0.001)
            yield

    def own_executable(self) -> str:
        path = ctypes.create_unicode_buffer(_PATH_BYTES // 2)
        self._call("GetModuleFileNameW", 0, ctypes.addressof(path), len(path))
        return path.value

    def interpreters(self) -> list[str]:
        """A virtual environment's python.exe only starts the real one, as a second process."""
        real = getattr(sys, "_base_executable", "")
        return [real, sys.executable or "", os.path.join(sys.base_prefix, "python.exe")]

    def lower_thread_priority(self) -> None:
        idle = -15
        self._call("SetThreadPriority", self._THIS_THREAD, idle)

    def start_thread(self, function: int, argument: int, stack_bytes: int) -> bool:
        only_reserve = 0x10000
        arguments = 0, stack_bytes, function, argument, only_reserve, 0
        thread = self._call("CreateThread", *arguments, result=_WORD)
        return bool(thread and self._call("CloseHandle", thread))

    def data_pages(self, size: int) -> tuple[mmap.mmap, int]:
        return mmap.mmap(-1, size), 0  # there is no fork, and copying on write would cost double

    def code_pages(self, size: int) -> Pages:
        commit_and_reserve, release, read_write, execute_read = 0x3000, 0x8000, 0x04, 0x20
        address = self._call("VirtualAlloc", 0, size, commit_and_reserve, read_write, result=_WORD)
        if not address:
            raise MemoryError

        def seal(image: bytes) -> None:
            ctypes.memmove(address, image, len(image))
            before = ctypes.c_uint32()
            if not self._call(
                "VirtualProtect", address, size, execute_read, ctypes.addressof(before)
            ):
                raise LoadError(_REFUSED)
            self._call("FlushInstructionCache", self._THIS_PROCESS, address, size)

        return Pages(address, seal, self._bind("VirtualFree", address, 0, release))


current: System = {"win32": Windows, "darwin": MacOS}.get(sys.platform, Linux)()
