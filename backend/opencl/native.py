"""The OpenCL calls for which pyopencl's wrappers will not do, made through its own loader.

pyopencl holds the GIL in most calls that can take long, passes no notification function, crashes
after a failed link, waits in the finaliser of a transfer's event, and aborts if the interpreter
exits while another thread is in one of its waits. It serves for quick queries and launches.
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

_extension = sys.modules[pyopencl.Device.__module__]
if sys.platform == "win32":
    _loader = ctypes.WinDLL("OpenCL")
    _callback_type = ctypes.WINFUNCTYPE
    _libc = ctypes.CDLL("ucrtbase")
else:
    # A look-up in pyopencl's extension module searches what that is linked to.
    _loader = ctypes.CDLL(_extension.__file__)
    _callback_type = ctypes.CFUNCTYPE
    _libc = ctypes.CDLL(None)
Notify = _callback_type(None, c_void_p, c_void_p)
ContextNotify = _callback_type(None, c_char_p, c_void_p, c_size_t, c_void_p)

ErrorRecord = _extension._ErrorRecord
"""What pyopencl's errors are made of: a function's name, a status and a text."""
list_platforms = _extension.get_platforms
"""The drivers' only, also after `expose_to_pyopencl`."""
mark_user_data = ctypes.cast(_libc.strtod, c_void_p)
"""A callback that stores a pointer at its user data, and does nothing else. One written in Python
would wait for the GIL on a driver's thread, while pyopencl holds the GIL and waits for that."""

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


def _bare(name: str, prototype: Any) -> Any:
    """For hot paths. It converts nothing, so whatever is not a C int must be a ctypes object."""
    function = prototype(c_int32)(ctypes.cast(_loader[name], c_void_p).value)
    function.argtypes = None
    return function


def _command(name: str, parameters: str) -> Any:
    return _function(f"clEnqueue{name}", f"p{parameters}{_WAIT_LIST_AND_EVENT}")


def create_queue_with_properties() -> Any:
    """None where the loader predates OpenCL 2.0."""
    name = "clCreateCommandQueueWithProperties"
    return _function(name, "pppp", "p") if hasattr(_loader, name) else None


def create_buffer_nv(platform: int) -> Any:
    """cl_nv_create_buffer's function, which takes flags of its own after OpenCL's. Or None."""
    find = _function("clGetExtensionFunctionAddressForPlatform", "ps", "p")
    prototype = _callback_type(c_void_p, *(_TYPES[letter] for letter in "pqqzpp"))
    address = find(platform, b"clCreateBufferNV")
    return prototype(address) if address else None


get_platform_ids = _function("clGetPlatformIDs", "upp")
get_device_info = _function("clGetDeviceInfo", "puzpp")
get_device_ids = _function("clGetDeviceIDs", "pqupp")
create_context = _function("clCreateContext", "pupppp", "p")
create_queue = _function("clCreateCommandQueue", "ppqp", "p")
create_buffer = _function("clCreateBuffer", "pqzpp", "p")
create_sub_buffer = _function("clCreateSubBuffer", "pqupp", "p")
create_user_event = _function("clCreateUserEvent", "pp", "p")
set_user_event_status = _function("clSetUserEventStatus", "pi")
get_event_info = _function("clGetEventInfo", "puzpp")
get_kernel_info = _function("clGetKernelInfo", "puzpp")
get_kernel_arg_info = _function("clGetKernelArgInfo", "puuzpp")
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

retain_context = _function("clRetainContext", "p")
retain_queue = _function("clRetainCommandQueue", "p")
retain_memory = _function("clRetainMemObject", "p")
set_destructor_callback = _function("clSetMemObjectDestructorCallback", "ppp")
release_context = _function("clReleaseContext", "p")
release_queue = _function("clReleaseCommandQueue", "p")
release_memory = _function("clReleaseMemObject", "p")
release_program = _function("clReleaseProgram", "p")
release_kernel = _function("clReleaseKernel", "p")
release_event = _function("clReleaseEvent", "p")

# Giving up the GIL costs 5 ms beside a busy thread, so calls that are sure to be quick keep it.
set_kernel_arg = _bare("clSetKernelArg", ctypes.PYFUNCTYPE)
quick_launch = _bare("clEnqueueNDRangeKernel", ctypes.PYFUNCTYPE)
launch = _bare("clEnqueueNDRangeKernel", _callback_type)
bare_finish = _bare("clFinish", _callback_type)

map_buffer = _function("clEnqueueMapBuffer", f"ppuqzz{_WAIT_LIST_AND_EVENT}p", "p")
unmap = _command("UnmapMemObject", "pp")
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


def argument(pointer: int) -> Any:
    """A pointer in the form that ctypes passes on with the least work."""
    return c_void_p.from_param(pointer)


def pointers(handles: Sequence[int]) -> Any:
    return (c_void_p * len(handles))(*handles)


def sizes(values: Sequence[int]) -> Any:
    return (c_size_t * len(values))(*values)


def create(function: Any, attempt: str, *arguments: object) -> int:
    """Calls a clCreate function, whose last parameter takes the status."""
    status = c_int32()
    pointer: int = function(*arguments, ctypes.byref(status))
    if status.value:
        check_for_error(status.value, f"the driver could not {attempt}")
    return pointer


def query(function: Any, *subject: int) -> bytes:
    """The value of a clGet*Info call, of any size."""
    size = c_size_t()
    status = function(*subject, 0, None, ctypes.byref(size))
    value = ctypes.create_string_buffer(0 if status else size.value)
    check_for_error(status or function(*subject, size, value, None), f"{function.__name__} failed")
    return value.raw


def query_text(function: Any, *subject: int) -> str:
    """A string that the driver may refuse or garble: "" then, or with U+FFFD in it."""
    try:
        return query(function, *subject).partition(b"\0")[0].decode(errors="replace").strip()
    except CLException:
        return ""


def block(event: pyopencl.Event) -> int:
    """Waits in the driver, deaf to Ctrl-C, and gives the status."""
    status: int = wait_for_events(1, ctypes.byref(c_void_p(event.int_ptr)))
    return status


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
