"""The OpenCL calls for which pyopencl's wrappers will not do, made through its own loader.

pyopencl holds the GIL while it links, reads binaries and moves images, crashes after a failed link,
waits in the finaliser of a transfer's event, and aborts if the interpreter exits while another
thread is in one of its waits. Everything else goes through pyopencl.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import pyopencl

from ..errors import CLException, check_for_error

if sys.platform == "win32":
    _loader = ctypes.WinDLL("OpenCL")
    Notify = ctypes.WINFUNCTYPE(None, c_void_p, c_void_p)
else:
    _loader = ctypes.CDLL(pyopencl._cl.__file__)  # a look-up searches what it is linked to
    Notify = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)

_TYPES: dict[str, Any] = {
    "p": c_void_p,
    "s": c_char_p,
    "u": c_uint32,
    "z": c_size_t,
    "i": c_int32,
    "q": c_uint64,
}
_WAIT_LIST_AND_EVENT = "upp"


def _function(name: str, parameters: str, result: str = "i") -> Any:
    function = _loader[name]
    function.argtypes = [_TYPES[letter] for letter in parameters]
    function.restype = _TYPES[result]
    return function


def _command(name: str, parameters: str) -> Any:
    return _function(f"clEnqueue{name}", f"p{parameters}{_WAIT_LIST_AND_EVENT}")


get_platform_info = _function("clGetPlatformInfo", "puzpp")
build_program = _function("clBuildProgram", "pupspp")
compile_program = _function("clCompileProgram", "pupsupppp")
link_program = _function("clLinkProgram", "pupsupppp", "p")
create_program_with_source = _function("clCreateProgramWithSource", "puppp", "p")
create_program_with_binary = _function("clCreateProgramWithBinary", "puppppp", "p")
get_program_info = _function("clGetProgramInfo", "puzpp")
get_program_build_info = _function("clGetProgramBuildInfo", "ppuzpp")
create_kernel = _function("clCreateKernel", "psp", "p")
create_image = _function("clCreateImage", "pqsspp", "p")
wait_for_events = _function("clWaitForEvents", "up")
finish = _function("clFinish", "p")
flush = _function("clFlush", "p")

marker = _command("MarkerWithWaitList", "")
barrier = _command("BarrierWithWaitList", "")
read_buffer = _command("ReadBuffer", "puzzp")
write_buffer = _command("WriteBuffer", "puzzp")
copy_buffer = _command("CopyBuffer", "ppzzz")
fill_buffer = _command("FillBuffer", "pszzz")
read_buffer_rect = _command("ReadBufferRect", "pupppzzzzp")
write_buffer_rect = _command("WriteBufferRect", "pupppzzzzp")
copy_buffer_rect = _command("CopyBufferRect", "pppppzzzz")
read_image = _command("ReadImage", "puppzzp")
write_image = _command("WriteImage", "puppzzp")
copy_image = _command("CopyImage", "ppppp")
copy_image_to_buffer = _command("CopyImageToBuffer", "ppppz")
copy_buffer_to_image = _command("CopyBufferToImage", "ppzpp")


def pointers(handles: Sequence[int]) -> Any:
    return (c_void_p * len(handles))(*handles)


def sizes(values: Sequence[int]) -> Any:
    return (c_size_t * len(values))(*values)


def create(function: Any, attempt: str, *arguments: object) -> int:
    """Calls a clCreate function, whose last parameter takes the status."""
    status = c_int32()
    pointer: int = function(*arguments, ctypes.byref(status))
    check_for_error(status.value, f"the driver could not {attempt}")
    return pointer


def query(function: Any, *subject: int) -> bytes:
    """The value of a clGet*Info call, of any size."""
    size = c_size_t()
    status = function(*subject, 0, None, ctypes.byref(size))
    value = ctypes.create_string_buffer(size.value)
    check_for_error(status or function(*subject, size, value, None), f"{function.__name__} failed")
    return value.raw


def translate(error: pyopencl.Error, attempt: str) -> CLException:
    return CLException.new_exception(error.code, f"the driver could not {attempt}")


@contextmanager
def translating(attempt: str) -> Iterator[None]:
    """Turns pyopencl's errors into jocl's."""
    try:
        yield
    except pyopencl.Error as error:
        raise translate(error, attempt) from None


def leak(value: object) -> None:
    """Keeps something that a driver may still use from being freed, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def skip_driver_teardown() -> None:
    """Has the process end, with its status, once Python has: a driver's teardown can hang."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "on_exit"):  # handlers run last first, and this one gets the status
            libc.fflush(None)
            libc.on_exit(libc._exit, None)
