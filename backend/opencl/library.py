"""The machine code of `native.launches` and `native.relay`, which the built-in device compiles."""

from __future__ import annotations

import ctypes

from ..cpu import compilers, system
from ..cpu.runtime.loader import LoadedObject
from ..cpu.runtime.pool import NativeCode, common_imports

_FROM_PYTHON = {
    "c_address_in_int": "PyLong_AsVoidPtr",
    "c_address_in_bytes": "PyBytes_AsString",
    "c_new_int": "PyLong_FromLong",
}


def _link(machine_code: bytes) -> LoadedObject:
    imports = common_imports()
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
