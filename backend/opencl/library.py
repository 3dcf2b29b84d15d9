"""The machine code of `native.launches` and `native.relay`, which the built-in device compiles."""

from __future__ import annotations

import ctypes
import sys

from ..cpu import compilers, system
from ..cpu.runtime.loader import LoadedObject
from ..cpu.runtime.pool import NativeCode

_FROM_C = {"c_memmove": "memmove", "c_yield_processor": system.current.yield_function}
_FROM_PYTHON = {
    "c_address_in_int": "PyLong_AsVoidPtr",
    "c_address_in_bytes": "PyBytes_AsString",
    "c_new_int": "PyLong_FromLong",
    "c_allocate_semaphore": "PyThread_allocate_lock",
    "c_acquire_semaphore": "PyThread_acquire_lock_timed",
    "c_release_semaphore": "PyThread_release_lock",
    "c_read_clock": (
        "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
    ),
}


def _link(machine_code: bytes) -> LoadedObject:
    imports = {ours: system.current.c_function(name) for ours, name in _FROM_C.items()}
    for ours, name in _FROM_PYTHON.items():
        imports[ours] = system.address_of(ctypes.pythonapi[name])
    return LoadedObject(machine_code, imports)


_code = NativeCode("driver", _link)


def load() -> dict[str, int]:
    """The functions' addresses. With an empty cache it waits for the compiler.

    Raises CompilerFailure or LoadError.
    """
    while isinstance(found := _code.find(), compilers.Job):
        compilers.complete([found])
    return found.addresses
