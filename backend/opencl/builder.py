"""Builds, compiles and links in a driver.

Each build makes a fresh driver program for one device. Drivers that rebuild in place miss edited
headers, mix up their devices, and refuse while kernels exist.
"""

from __future__ import annotations

import ctypes
import os
import re
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyopencl

from .. import constants as cl
from .. import interface, registry
from ..builtin_types import built_in_type
from ..compiler.products import Unit
from ..errors import CLException, check_for_error
from ..interface import BuildRequest, BuildResult, Cancellation, Place
from ..options import OptionError, each_option, for_driver, parse_options, understood
from ..signature_json import Description
from . import binary, describe, logs, memory, native, probe, queue, staging
from .binary import Recipe
from .handles import ContextHandle, Handle, SlowHandle
from .kernel import Kernel
from .outline import may_loop

_EXECUTABLE = cl.CL_PROGRAM_BINARY_TYPE_EXECUTABLE
_BAD_OPTIONS = (
    cl.CL_INVALID_BUILD_OPTIONS,
    cl.CL_INVALID_COMPILER_OPTIONS,
    cl.CL_INVALID_LINKER_OPTIONS,
)
_NVIDIA_BAD_OPTIONS = "Error in processing command line"
_CAST = re.compile(r"\b([a-z]+\d\d?)(?:\s+const)?\s*\*\s*\)")
_EMPTY_KERNEL = b"__kernel void k(__global int *p) {}"
_REMEMBERED_BUILDS = 16
_NOTHING = Description({}, {})


class Code(interface.Code):
    """`program` is None for a binary that has been checked, but not given to the driver yet."""

    def __init__(
        self,
        device: pyopencl.Device,
        stored: binary.Binary,
        program: Any,
        units: Sequence[probe.Unit] = (),
    ) -> None:
        self.stored = stored
        self.program = program
        self.binary_type = stored.binary_type
        self.signatures = stored.description.signatures
        self.types = probe.Types(units, stored.description.types)
        self._device = device

    def to_bytes(self) -> bytes:
        if not self.stored.code:
            with suppress(CLException):  # the recipe alone makes a whole binary
                self.stored = self.stored._replace(code=self._driver_binary())
        return binary.encode(self.stored)

    def create_kernel(self, name: str) -> Kernel:
        kernel = Kernel(self.program, self._device, name)
        kernel.allows_uneven_groups = self._allows_uneven_groups
        if self._device.type & cl.CL_DEVICE_TYPE_CPU:
            kernel.alignments = [
                max(each.type.alignment if each.type else 1, self._cast_alignment)
                for each in self.signatures[name].parameters
            ]
        else:
            kernel.is_loop_free = self._is_loop_free
        return kernel

    @cached_property
    def _allows_uneven_groups(self) -> bool:
        """As far as the options go. A device that lacks them refuses the launch itself."""
        options = (parse_options(understood(unit.options)) for unit in self.stored.recipe.units)
        return all(each.settings.uneven_groups for each in options)

    @cached_property
    def _is_loop_free(self) -> bool:
        return not any(map(may_loop, self.stored.recipe.units))

    @cached_property
    def _cast_alignment(self) -> int:
        """Of the widest vector that the source casts a pointer to."""
        texts = (text for unit in self.stored.recipe.units for text in unit.texts)
        types = (built_in_type(name) for text in texts for name in _CAST.findall(text))
        return max((each.alignment for each in types if each), default=1)

    def _driver_binary(self) -> bytes:
        if self.program is None:
            return b""
        pointer = self.program.pointer
        sizes = memoryview(
            native.query(native.get_program_info, pointer, cl.CL_PROGRAM_BINARY_SIZES)
        )
        devices = memoryview(native.query(native.get_program_info, pointer, cl.CL_PROGRAM_DEVICES))
        buffers = [ctypes.create_string_buffer(size) for size in sizes.cast("P")]
        targets = native.pointers([ctypes.addressof(buffer) for buffer in buffers])
        status = native.get_program_info(
            pointer, cl.CL_PROGRAM_BINARIES, ctypes.sizeof(targets), targets, None
        )
        check_for_error(status, "the driver could not give a program's binary")
        index = devices.cast("P").tolist().index(self._device.int_ptr) if len(buffers) > 1 else 0
        return buffers[index].raw


def _identity(device: pyopencl.Device) -> str:
    return f"{device.platform.version} | {device.name} | {device.driver_version}"


def _log(program: int, device: pyopencl.Device) -> str:
    subject = program, device.int_ptr, cl.CL_PROGRAM_BUILD_LOG
    return logs.tidy(native.query_text(native.get_program_build_info, *subject))


def _failure(status: int, log: str, request: BuildRequest) -> BuildResult:
    has_bad_options = status in _BAD_OPTIONS or log.startswith(_NVIDIA_BAD_OPTIONS)
    if has_bad_options:
        log = f"error: the driver rejects the options {' '.join(request.options)!r}\n{log}"
    log = log or f"error: the driver failed with {CLException.new_exception(status).error}\n"
    return BuildResult(None, log, logs.diagnostics(log, True), has_bad_options)


def _recipe(request: BuildRequest, survey: staging.Survey) -> Recipe:
    if set(survey.paths.values()) <= set(survey.files.values()):
        headers = {**survey.files, **request.headers}
        return Recipe(request.step, request.sources, request.options, headers, ())
    from .. import foreign  # some headers share a name, and it gives them others

    options = *request.options, "-I", os.path.abspath(request.folder)
    unit = Unit(request.sources, options, request.headers, survey.paths)
    return foreign.standing_alone(unit, request.step)


def _parse(request: BuildRequest) -> Description:
    """What jocl's own front end makes of a source, which may be nothing."""
    readable = request._replace(step="compile", options=understood(request.options))
    code = _build_built_in(readable, Cancellation()).code
    return Description(code.signatures, code.types) if code else _NOTHING


def _build_built_in(request: BuildRequest, stop: Cancellation) -> BuildResult:
    for platform in registry.load("llvmlite").platforms:
        return platform.create_context(platform.devices).build(platform.devices[0], request, stop)
    return BuildResult(None)


def _follow(
    recipe: Recipe, build: Callable[[BuildRequest, Cancellation], BuildResult], stop: Cancellation
) -> BuildResult:
    inputs = []
    for part in recipe.inputs:
        result = _follow(part, build, stop)
        if result.code is None:
            return result
        inputs.append(result.code)
    return build(BuildRequest(*recipe[:4], tuple(inputs)), stop)


def _with_second_opinion(failure: BuildResult, recipe: Recipe, stop: Cancellation) -> BuildResult:
    """A driver's linker names no line, and NVIDIA's nothing at all, so ask jocl's own."""
    if failure.bad_options or any(d.line for d in failure.diagnostics if d.severity == "error"):
        return failure
    units = tuple(unit._replace(step="compile") for unit in recipe.units)
    # A unit that does not compile here may only use an extension that the driver has.
    if any(_follow(unit, _build_built_in, stop).code is None for unit in units):
        return failure
    whole = recipe if recipe.inputs else Recipe("link", (), (), {}, units)
    ours = _follow(whole, _build_built_in, stop)
    if ours.code is None and not ours.bad_options:
        return BuildResult(None, ours.log + failure.log, ours.diagnostics)
    return failure


def _create(context: Handle, function: Any, *arguments: object) -> Handle:
    pointer = native.create(function, "create a program", context.pointer, *arguments)
    return SlowHandle(pointer, native.release_program)


def _run(
    context: Handle, device: pyopencl.Device, source: bytes, options: bytes, is_compile: bool
) -> tuple[Handle, int]:
    text, length = ctypes.byref(ctypes.c_char_p(source)), native.sizes([len(source)])
    program = _create(context, native.create_program_with_source, 1, text, length)
    start = program.pointer, 1, native.pointers([device.int_ptr]), options
    if is_compile:
        return program, native.compile_program(*start, 0, None, None, None, None)
    return program, native.build_program(*start, None, None)


def why_nothing_builds(context: Handle, device: pyopencl.Device) -> str:
    """The driver's complaint about an empty kernel, or ""."""
    program, status = _run(context, device, _EMPTY_KERNEL, b"", False)
    if status == cl.CL_SUCCESS:
        return ""
    log = _log(program.pointer, device) or CLException.new_exception(status).error
    return next(each.message for each in logs.diagnostics(log, True) if each.severity == "error")


def _ask(
    context: ContextHandle, device: pyopencl.Device, request: BuildRequest, expected: list[int]
) -> list[int] | None:
    """A `probe.Ask`."""
    is_compile = request.step == "compile"
    try:
        with staging.stage(request, staging.survey(request)) as staged:
            program, status = _run(context, device, staged.source, staged.options, is_compile)
        if status != cl.CL_SUCCESS:
            return None
        if not expected:
            return []
        kernel = Kernel(program, device, probe.KERNEL)
        if kernel.required_group_size == (probe.AS_EXPECTED, 1, 1):
            return expected
        answers = np.zeros(len(expected), np.int32)
        out = memory.create_buffer(context, answers.nbytes, cl.CL_MEM_READ_WRITE, None)
        commands = queue.Queue(context, queue.create_handle(context, device), True, None)
        commands.launch(kernel.plan((1,), (1,), None).bind((out,)), False)
        commands.copy(Place(out), Place(answers), (answers.nbytes, 1, 1), False)
        commands.finish()
        return None if commands.reports else list(map(int, answers))
    except (CLException, ValueError, OSError):
        return None


class Builder:
    """Remembers a context's latest builds, since not every driver has a cache."""

    def __init__(self, context: ContextHandle) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._recent: dict[tuple[int, str], BuildResult] = {}

    def load(self, device: pyopencl.Device, data: bytes) -> Code:
        if data.startswith(binary.ENVELOPE.magic):
            return Code(device, binary.decode(data), None)
        from .. import foreign  # it brings part of the compiler

        return Code(device, foreign.for_driver(data), None)

    def build(
        self, device: pyopencl.Device, request: BuildRequest, stop: Cancellation
    ) -> BuildResult:
        try:
            options = for_driver(request.options, linking=request.step == "link")
        except OptionError as problem:
            log = f"error: {problem}\n"
            return BuildResult(None, log, logs.diagnostics(log, True), bad_options=True)
        if request.step == "link":
            return self._link(device, request, [each.flag for each in options], stop)
        if request.inputs:
            return self._revive(device, request.inputs[0], stop)
        survey = staging.survey(request)
        key = device.int_ptr, survey.fingerprint
        result = self._recent.get(key) or self._from_source(device, request, survey, stop)
        if result.code is not None and not stop.cancelled:
            with self._lock:
                self._recent.pop(key, None)
                self._recent[key] = result
                if len(self._recent) > _REMEMBERED_BUILDS:
                    del self._recent[next(iter(self._recent))]
        return result

    def _from_source(
        self,
        device: pyopencl.Device,
        request: BuildRequest,
        survey: staging.Survey,
        stop: Cancellation,
    ) -> BuildResult:
        is_compile = request.step == "compile"
        try:
            with staging.stage(request, survey) as staged:
                recipe = _recipe(request, survey)
                units = self._units(device, recipe)
                for unit in () if is_compile else units:
                    unit.guess_ahead()
                run = partial(_run, self._context, device, staged.source, is_compile=is_compile)
                program, status = run(b"-cl-kernel-arg-info " + staged.options)
                # NVIDIA's assembler rejects the argument info of a kernel without parameters.
                if status != cl.CL_SUCCESS and "ptxas" in _log(program.pointer, device):
                    program, status = run(staged.options)
        except (ValueError, OSError) as error:
            return _failure(0, f"error: cannot pass on the headers: {error}\n", request)
        log = logs.restore_places(_log(program.pointer, device), staged, list(survey.paths))
        if status != cl.CL_SUCCESS:
            failure = _failure(status, log, request)
            if not failure.bad_options and self._has_bad_options(device, request, failure):
                failure = _failure(cl.CL_INVALID_BUILD_OPTIONS, log, request)
            return _with_second_opinion(failure, recipe, stop)
        kind = cl.CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT if is_compile else _EXECUTABLE
        return self._success(device, program, kind, recipe, units, log)

    def _has_bad_options(
        self, device: pyopencl.Device, request: BuildRequest, failure: BuildResult
    ) -> bool:
        """Some drivers fail on an unknown option as on any error. An empty kernel tells which."""
        known = understood(request.options)
        unknown = [each.flag for each in each_option(request.options) if each.flag not in known]
        if not unknown or any(each.line for each in failure.diagnostics):
            return False
        refused, plain = (
            _run(self._context, device, _EMPTY_KERNEL, os.fsencode(options), False)[1]
            for options in (" ".join(unknown), "")
        )
        return bool(refused and not plain)

    def _units(self, device: pyopencl.Device, recipe: Recipe) -> list[probe.Unit]:
        ask = partial(_ask, self._context, device)
        return [probe.Unit(unit, ask, lambda each: _parse(each).types) for unit in recipe.units]

    def _success(
        self,
        device: pyopencl.Device,
        program: Handle,
        binary_type: int,
        recipe: Recipe,
        units: Sequence[probe.Unit],
        log: str,
    ) -> BuildResult:
        description = _NOTHING
        if binary_type == _EXECUTABLE:
            signatures = describe.signatures_of(_kernels(program, device, units), units, _parse)
            if signatures is None:
                log += "error: the driver does not tell the parameters of this program's kernels\n"
                return BuildResult(None, log, logs.diagnostics(log, True))
            description = describe.with_layouts(signatures, units)
        stored = binary.Binary(_identity(device), binary_type, description, recipe, b"")
        return BuildResult(Code(device, stored, program, units), log, logs.diagnostics(log, False))

    def _link(
        self, device: pyopencl.Device, request: BuildRequest, flags: list[str], stop: Cancellation
    ) -> BuildResult:
        unknown = set(flags) - {"-enable-link-options", *understood(flags, linking=True)}
        if unknown and self._context.platform in ("rusticl", "Oclgrind"):  # they ignore a slip
            return _failure(cl.CL_INVALID_LINKER_OPTIONS, "", request)
        inputs: list[Code] = []
        for code in request.inputs:
            revived = self._revive(device, code, stop)
            if isinstance(revived.code, Code) and revived.code in inputs:
                # Equal sources share a remembered build, which rusticl hangs on if given twice.
                fresh = Builder(self._context).build
                revived = _follow(revived.code.stored.recipe, partial(fresh, device), stop)
            if not isinstance(revived.code, Code):
                return revived
            inputs.append(revived.code)
        early_logs = []

        def read_log(program: int | None, _: object) -> None:
            # After a failed link, PoCL's program and its log exist only during this call.
            early_logs.append(_log(program, device) if program else "")
            ended.set()

        ended = threading.Event()
        notify, outcome = native.Notify(read_log), ctypes.c_int32()
        pointer = native.link_program(
            self._context.pointer,
            1,
            native.pointers([device.int_ptr]),
            " ".join(flags).encode(),
            len(inputs),
            native.pointers([each.program.pointer for each in inputs]),
            notify,
            None,
            ctypes.byref(outcome),
        )
        status = outcome.value
        if status == cl.CL_SUCCESS:
            ended.wait()  # given a callback, a driver may return before it has linked
            state = native.query(
                native.get_program_build_info, pointer, device.int_ptr, cl.CL_PROGRAM_BUILD_STATUS
            )
            if struct.unpack("i", state) != (cl.CL_BUILD_SUCCESS,):
                status = cl.CL_LINK_PROGRAM_FAILURE
        program = SlowHandle(pointer, native.release_program)
        log = (_log(pointer, device) if pointer else "") or "".join(early_logs)
        recipe = Recipe("link", (), request.options, {}, tuple(e.stored.recipe for e in inputs))
        if status != cl.CL_SUCCESS:
            if not log and unknown:
                status = cl.CL_INVALID_LINKER_OPTIONS  # NVIDIA's linker does not say why it failed
            return _with_second_opinion(_failure(status, log, request), recipe, stop)

        is_library = "-create-library" in request.options
        kind = cl.CL_PROGRAM_BINARY_TYPE_LIBRARY if is_library else _EXECUTABLE
        return self._success(device, program, kind, recipe, self._units(device, recipe), log)

    def _revive(
        self, device: pyopencl.Device, code: interface.Code, stop: Cancellation
    ) -> BuildResult:
        """Gives a loaded binary to the driver, or its recipe if it is another driver's."""
        assert isinstance(code, Code)
        if code.program is not None:
            return BuildResult(code)
        stored = code.stored
        if stored.device == _identity(device) and stored.code:
            devices = native.pointers([device.int_ptr])
            try:
                program = _create(
                    self._context,
                    native.create_program_with_binary,
                    1,
                    devices,
                    native.sizes([len(stored.code)]),
                    ctypes.byref(ctypes.c_char_p(stored.code)),
                    None,
                )
            except CLException:
                return _follow(stored.recipe, partial(self.build, device), stop)
            if stored.binary_type != _EXECUTABLE or not native.build_program(
                program.pointer, 1, devices, b"", None, None
            ):
                units = self._units(device, stored.recipe)
                if not stored.is_confirmed and stored.binary_type == _EXECUTABLE:
                    description = describe.with_layouts(stored.description.signatures, units)
                    stored = stored._replace(description=description, is_confirmed=True)
                return BuildResult(Code(device, stored, program, units))
        return _follow(stored.recipe, partial(self.build, device), stop)


def _kernels(program: Handle, device: pyopencl.Device, units: Sequence[probe.Unit]) -> list[Kernel]:
    """If the driver refuses or garbles their names, those that the front end finds are tried."""
    with suppress(CLException):
        if not any(
            native.query(native.get_program_info, program.pointer, cl.CL_PROGRAM_NUM_KERNELS)
        ):
            return []
    names = native.query_text(native.get_program_info, program.pointer, cl.CL_PROGRAM_KERNEL_NAMES)
    with suppress(CLException):
        if names:
            return [Kernel(program, device, name) for name in filter(None, names.split(";"))]
    kernels = []
    for name in (name for unit in units for name in _parse(unit.whole).signatures):
        with suppress(CLException):
            kernels.append(Kernel(program, device, name))
    return kernels
