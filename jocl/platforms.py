"""Platforms, and the choice of devices when the application names none."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ._engine import layers
from ._engine.crossing import Shareable
from ._engine.messages import describe
from .backend import constants as cl
from .backend import interface, registry
from .backend.errors import (
    CLDeviceNotAvailableException,
    CLDeviceNotFoundException,
    CLInvalidDeviceTypeException,
    CLInvalidPlatformException,
)
from .device import CLDevice, fastest, handle_of_device
from .version import CLVersion

if TYPE_CHECKING:
    import pyopencl  # noqa: F401  # a base class names it

    from .lowlevel import CL

DeviceFilter = Callable[[CLDevice], object] | CLDevice.Type
PlatformFilter = Callable[["CLPlatform"], object]
BUILT_IN_BACKEND = "llvmlite"

_platforms: dict[str, list[CLPlatform]] = {}


class CLPlatform(Shareable["pyopencl.Platform"]):
    """A group of devices: those of an OpenCL driver, of a plug-in, or the built-in one.

    Threads:
        Any thread may use it. The first call that lists platforms loads the drivers on the caller's
        thread, and choosing a default device can wait for a driver's trial build.
    """

    def __init__(self, backend: str, handle: interface.Platform, survives_fork: bool) -> None:
        self._backend = backend
        self._handle = handle
        self._only_process = None if survives_fork else os.getpid()
        self._devices = tuple(CLDevice(self, device) for device in handle.devices)

    @staticmethod
    def list_platforms(*filters: PlatformFilter, backend: str | None = None) -> list[CLPlatform]:
        """Lists the platforms that pass all the filters, from every backend or from a named one.

        Raises:
            CLException: There is no backend of that name.
        """
        if backend is not None:
            registry.anticipate_context(backend)
        names = registry.backend_names() if backend is None else [backend]
        found = [platform for name in names for platform in _platforms_of(name)]
        return [platform for platform in found if all(accepts(platform) for accepts in filters)]

    @staticmethod
    def list_problems(backend: str | None = None) -> list[str]:
        """Explains why drivers or plug-ins are missing from `list_platforms`, a sentence each."""
        names = registry.backend_names() if backend is None else [backend]
        return [problem for name in names for problem in registry.load(name).problems]

    @staticmethod
    def get_default(*filters: PlatformFilter) -> CLPlatform | None:
        """Returns the platform of the best device, among those that pass the filters, or None."""
        devices = [
            device
            for device in _steered_devices()
            if device.available and all(accepts(device.platform) for accepts in filters)
        ]
        best = _best(devices)
        return None if best is None else best.platform

    @staticmethod
    def find_device(part_of_name: str) -> CLDevice:
        """Returns the best device with this text in its own name or its platform's name.

        Raises:
            CLDeviceNotFoundException: No device matches. The message lists those that exist.
        """
        devices = [device for device in _steered_devices(part_of_name) if device.available]
        if not devices:
            raise CLDeviceNotFoundException(_why_none(f"device named {part_of_name!r}"))
        return (len(devices) > 1 and _best(devices)) or next(_ranked(devices))

    @staticmethod
    def is_available() -> bool:
        """Tells whether any platform exists. In a working installation, the built-in one does."""
        return bool(_platforms_of(BUILT_IN_BACKEND) or CLPlatform.list_platforms())

    @staticmethod
    def get_low_level_interface() -> CL:
        """Returns OpenCL's own functions and constants, which report errors as status codes."""
        return layers.low_level_interface()

    @property
    def backend(self) -> str:
        """The name of its backend: "llvmlite", "pyopencl" or a plug-in's."""
        return self._backend

    @property
    def name(self) -> str:
        """The platform's name."""
        return self._handle.name

    @property
    def vendor(self) -> str:
        """The maker's name."""
        return self._handle.vendor

    @property
    def version(self) -> CLVersion:
        """The OpenCL version, followed by the vendor's own."""
        return CLVersion(self._handle.version)

    @property
    def spec_version(self) -> str:
        """The OpenCL version alone, such as "OpenCL 1.2"."""
        return self.version.spec_version

    @property
    def profile(self) -> str:
        """Either "FULL_PROFILE" or "EMBEDDED_PROFILE"."""
        return self._handle.profile

    @property
    def icd_suffix(self) -> str:
        """The suffix of the driver's extension functions."""
        return self._handle.icd_suffix

    @property
    def extensions(self) -> frozenset[str]:
        """The extensions that all its devices have."""
        return frozenset(self._handle.extensions)

    @property
    def is_vendor_amd(self) -> bool:
        """Whether AMD made it."""
        return "Advanced Micro Devices" in self.vendor

    @property
    def is_vendor_intel(self) -> bool:
        """Whether Intel made it."""
        return "Intel" in self.vendor

    @property
    def properties(self) -> dict[str, Any]:
        """Every property, under its name in OpenCL, such as "CL_PLATFORM_NAME"."""
        names = "name", "vendor", "version", "profile", "extensions"
        values = {f"CL_PLATFORM_{name.upper()}": getattr(self, name) for name in names}
        return values | {"CL_PLATFORM_ICD_SUFFIX_KHR": self.icd_suffix}

    @property
    def max_flops_device(self) -> CLDevice | None:
        """Its fastest device, or None if it has none."""
        return fastest(self._devices)

    def get_max_flops_device(self, *filters: DeviceFilter) -> CLDevice | None:
        """Returns the fastest device that passes the filters of `list_devices`, or None."""
        return fastest(self.list_devices(*filters))

    def list_devices(self, *filters: DeviceFilter) -> list[CLDevice]:
        """Lists its devices that have any of the given types and pass all the given functions.

        Raises:
            CLInvalidDeviceTypeException: A filter is neither a `CLDevice.Type` nor a function.
        """
        return filter_devices(self._devices, filters)

    def is_at_least(self, version: str | int, minor: int = 0) -> bool:
        """Compares its OpenCL version with a `CLVersion`, or with a major and a minor number."""
        return self.version.is_at_least(version, minor)

    def is_extension_available(self, extension: str) -> bool:
        """Whether `extensions` has this name."""
        return extension in self.extensions

    def __repr__(self) -> str:
        return f"<CLPlatform {self.name!r} ({self.spec_version}, {self.backend})>"

    def __reduce__(self) -> tuple[Any, ...]:
        namesakes = [other for other in _platforms_of(self.backend) if other.name == self.name]
        return _platform_named, (self.backend, self.name, namesakes.index(self))


def handle_of_platform(platform: CLPlatform) -> interface.Platform:
    """The backend's platform."""
    return platform._handle


def is_orphaned(platform: CLPlatform) -> bool:
    """Whether this is a forked child, in which the platform does not work."""
    return platform._only_process not in (None, os.getpid())


def _platforms_of(name: str) -> list[CLPlatform]:
    if name not in _platforms:
        backend, handles, _ = registry.load(name)
        survives_fork = backend is not None and backend.survives_fork
        # Of two threads that get here, both use the first one's objects.
        _platforms.setdefault(name, [CLPlatform(name, handle, survives_fork) for handle in handles])
    return _platforms[name]


def _platform_named(backend: str, name: str, index: int) -> CLPlatform:
    namesakes = [platform for platform in _platforms_of(backend) if platform.name == name]
    if index >= len(namesakes):
        raise CLInvalidPlatformException(f"this process has no platform {name!r}")
    return namesakes[index]


def filter_devices(devices: Sequence[CLDevice], filters: Sequence[DeviceFilter]) -> list[CLDevice]:
    """Types are alternatives, of which DEFAULT is the fastest device; predicates must all hold."""
    types = 0
    found = list(devices)
    for item in filters:
        if callable(item):
            found = [device for device in found if item(device)]
        elif isinstance(item, int) and (
            0 < item <= CLDevice.Type.ALL or item == cl.CL_DEVICE_TYPE_ALL
        ):
            types |= item
        else:
            raise CLInvalidDeviceTypeException(
                f"expected a CLDevice.Type or a predicate, got {describe(item)}"
            )
    default = fastest(found) if types & CLDevice.Type.DEFAULT else None
    return [device for device in found if not types or device.type & types or device is default]


def _steering_variables() -> list[str]:
    return [name for name in ("JOCL_BACKEND", "JOCL_DEVICE") if os.environ.get(name)]


def _steered_devices(part_of_name: str = "") -> list[CLDevice]:
    """The devices that JOCL_BACKEND and JOCL_DEVICE leave to choose from."""
    platforms = CLPlatform.list_platforms(backend=os.environ.get("JOCL_BACKEND") or None)
    part = (part_of_name or os.environ.get("JOCL_DEVICE", "")).casefold()
    devices = [device for platform in platforms for device in platform.list_devices()]
    exact = [device for device in devices if part and part == device.name.casefold()]
    by_name = [device for device in devices if part in device.name.casefold()]
    return (
        exact
        or by_name
        or [
            device
            for device in devices
            if part in f"{device.platform.name} {device.platform.version}".casefold()
        ]
    )


def _ranked(devices: Sequence[CLDevice]) -> Iterator[CLDevice]:
    """GPUs, then the built-in device, then the rest, each by speed. Simulators come last."""
    left = list(devices)
    while left:
        real = [device for device in left if not is_simulator(device)] or left
        gpus = [device for device in real if CLDevice.Type.GPU in device.type]
        discrete = [device for device in gpus if not device.host_unified_memory]
        built_in = [device for device in real if device.platform.backend == BUILT_IN_BACKEND]
        best = fastest(discrete or gpus or built_in or real)
        assert best is not None
        yield best
        left.remove(best)


def defect_of(device: CLDevice) -> str:
    """Why a listed device can run nothing, or "". The first call may take a build."""
    return "" if is_orphaned(device.platform) else handle_of_device(device).defect()


def is_simulator(device: CLDevice) -> bool:
    return handle_of_device(device).is_simulator()


def _best(devices: Sequence[CLDevice]) -> CLDevice | None:
    return next((device for device in _ranked(devices) if not defect_of(device)), None)


def choose_devices(
    device_type: CLDevice.Type | None, platform: CLPlatform | None
) -> list[CLDevice]:
    """The default device, or all of a type and a platform if either is given."""
    if platform is not None and not isinstance(platform, CLPlatform):
        raise CLInvalidPlatformException(f"expected a CLPlatform, got {describe(platform)}")
    if platform is None and device_type != CLDevice.Type.GPU and not _steering_variables():
        # Looking for drivers takes long, even if there is none.
        registry.anticipate_context(BUILT_IN_BACKEND)
    candidates = _steered_devices() if platform is None else platform.list_devices()
    wants_one = device_type == CLDevice.Type.DEFAULT or (device_type is None and platform is None)
    if device_type is not None and not wants_one:
        candidates = filter_devices(candidates, [device_type])
    if not candidates:
        wanted = f"{CLDevice.Type(device_type).name} device" if device_type else "device"
        raise CLDeviceNotFoundException(
            _why_none(wanted) if platform is None else f"{platform!r} has no {wanted}"
        )
    usable = [device for device in candidates if device.available]
    if not usable:
        raise CLDeviceNotAvailableException(f"none of {candidates} is available")
    best = _best(usable)
    if best is None:
        reasons = "; ".join(f"{device!r}: {defect_of(device)}" for device in usable)
        raise CLDeviceNotAvailableException(f"no device works: {reasons}")
    return [best] if wants_one else [d for d in usable if d.platform is best.platform]


def _why_none(wanted: str) -> str:
    names = _steering_variables()
    steering = " and ".join(f"{name}={os.environ[name]!r}" for name in names)
    known = [repr(d.name) for p in CLPlatform.list_platforms() for d in p.list_devices()]
    headline = f"found no {wanted}{steering and ' with '}{steering}; there are: {', '.join(known)}"
    return "\n".join([headline, *CLPlatform.list_problems()])
