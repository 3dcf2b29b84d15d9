"""Finds drivers, and makes contexts on them."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl

from .. import constants as cl
from .. import interface
from ..errors import CLInvalidOperationException
from ..interface import BuildRequest, BuildResult, Cancellation, HostArray, ImageLayout
from . import memory, queue
from .builder import Builder
from .native import get_platform_info, query, skip_driver_teardown, translating


class Device(interface.Device):
    def __init__(self, native: pyopencl.Device) -> None:
        self.native = native
        for name in interface.Device.__annotations__:
            prefix = "CL_" if name == "driver_version" else "CL_DEVICE_"
            # A driver refuses to answer for a version or an extension that it lacks.
            with suppress(pyopencl.Error):
                value: Any = native.get_info(getattr(cl, prefix + name.upper()))
                if name == "extensions":
                    value = frozenset(value.split())
                setattr(self, name, value.strip() if isinstance(value, str) else value)
        self.max_work_item_sizes = tuple(self.max_work_item_sizes)


class Context(interface.Context):
    def __init__(self, devices: Sequence[Device]) -> None:
        with translating("create a context"):
            self.native = pyopencl.Context([device.native for device in devices])
        self._is_discrete = any(device.type & cl.CL_DEVICE_TYPE_CPU == 0 for device in devices)
        self._builder = Builder(self.native)
        self._first_device = devices[0]

    @cached_property
    def _own_queue(self) -> queue.Queue:
        """For zeroing and mapping, which must not wait behind the application's commands."""
        return self.create_queue(self._first_device, profiling=False)

    def create_queue(self, device: interface.Device, profiling: bool) -> queue.Queue:
        assert isinstance(device, Device)
        return queue.Queue(self.native, device.native, profiling)

    def create_buffer(self, size: int, flags: int, host: HostArray | None) -> memory.Buffer:
        if host is not None:
            return memory.create_buffer(self.native, size, flags, host)
        if not self._is_discrete:  # a fill would wait for the cores that a kernel occupies
            return memory.create_buffer(self.native, size, flags, np.zeros(size, np.uint8))
        buffer = memory.create_buffer(self.native, size, flags, None)
        self._own_queue.fill(interface.Place(buffer), (size, 1, 1), b"\0", False)
        self._own_queue.finish()
        if self._own_queue.reports:
            raise self._own_queue.reports.popleft()
        return buffer

    def allocate_host(self, size: int) -> HostArray | None:
        return (
            memory.page_locked(self.native, self._own_queue.native, size)
            if self._is_discrete
            else None
        )

    def image_formats(self, kind: int, flags: int) -> Sequence[tuple[int, int]]:
        return memory.image_formats(self.native, kind, flags)

    def create_image(self, layout: ImageLayout, flags: int, host: HostArray | None) -> memory.Image:
        return memory.Image(self.native, layout, flags, host)

    def create_image_of(
        self, layout: ImageLayout, flags: int, buffer: interface.Buffer
    ) -> memory.Image:
        assert isinstance(buffer, memory.Buffer)
        if old := re.search(r"pocl [0-6]\.\d+", self.native.devices[0].platform.version, re.I):
            raise CLInvalidOperationException(
                f"{old[0]} may crash on an image1d_buffer_t; use PoCL 7, or the built-in device"
            )
        return memory.Image(self.native, layout, flags, buffer)

    def create_sampler(self, sampler: interface.Sampler) -> None:
        with translating("create a sampler"):
            sampler.native = pyopencl.Sampler(
                self.native, sampler.normalized, sampler.addressing, sampler.filtering
            )

    def build(
        self, device: interface.Device, request: BuildRequest, stop: Cancellation
    ) -> BuildResult:
        assert isinstance(device, Device)
        return self._builder.build(device.native, request, stop)

    def load(self, device: interface.Device, binary: bytes) -> interface.Code:
        assert isinstance(device, Device)
        return self._builder.load(device.native, binary)


class Platform(interface.Platform):
    def __init__(self, native: pyopencl.Platform) -> None:
        self.name = native.name.strip()
        self.vendor = native.vendor.strip()
        self.version = native.version.strip()
        self.profile = native.profile
        self.extensions = frozenset(native.extensions.split())
        self.icd_suffix = _icd_suffix(native)
        self.devices = tuple(Device(device) for device in native.get_devices())

    def create_context(self, devices: Sequence[interface.Device]) -> Context:
        return Context([device for device in devices if isinstance(device, Device)])


class OpenCLBackend(interface.Backend):
    def __init__(self) -> None:
        self._process = os.getpid()

    def list_platforms(self) -> Sequence[Platform]:
        platforms: list[Platform] = []
        self.problems = problems = list(_unloadable_drivers())
        try:
            natives = pyopencl.get_platforms()
        except pyopencl.Error as error:
            is_absent = error.code == cl.CL_PLATFORM_NOT_FOUND_KHR
            problems.append("no OpenCL driver was found" if is_absent else str(error))
            return platforms
        for number, native in enumerate(natives):
            name = f"number {number}"
            try:
                name = repr(native.name)
                platforms.append(Platform(native))
            except pyopencl.Error as error:
                problems.append(f"the OpenCL platform {name} failed: {error}")
        return platforms

    def shutdown(self) -> None:
        if os.getpid() == self._process:
            queue.leave_all()
        else:  # forked, and a thread that stayed in the parent may hold the driver's locks
            skip_driver_teardown()


def _icd_suffix(platform: pyopencl.Platform) -> str:
    if "cl_khr_icd" not in platform.extensions.split():
        return ""
    suffix = query(get_platform_info, platform.int_ptr, cl.CL_PLATFORM_ICD_SUFFIX_KHR)
    return suffix.rstrip(b"\0").decode()


def _unloadable_drivers() -> list[str]:
    """The loader passes over a registered driver that does not load, and says nothing."""
    problems = []
    folder = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    for entry in sorted(folder.glob("*.icd")):
        try:
            ctypes.CDLL(entry.read_text().strip())
        except (OSError, ValueError) as error:
            problems.append(f"the OpenCL driver registered in {entry} does not load: {error}")
    return problems
