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
    "c_tuple_item": "PyTuple_GetItem",
    "c_list_size": "PyList_Size",
    "c_list_append": "PyList_Append",
    "c_list_replace": "PyList_SetSlice",
    "c_set_size": "PySet_Size",
    "c_set_add": "PySet_Add",
    "c_set_discard": "PySet_Discard",
    "c_leave_python": "PyEval_SaveThread",
    "c_enter_python": "PyEval_RestoreThread",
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
