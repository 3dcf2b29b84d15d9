"""Contexts on many devices, of any platforms and backends, held as one resource."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from types import TracebackType

from ..backend import errors
from ..context import CLContext
from ..device import CLDevice
from ..platforms import CLPlatform, DeviceFilter, defect_of
from ..resource import Releasable


class CLMultiContext(Releasable):
    """Several contexts, on any platforms, that are released together.

    Threads:
        Any thread may use it. Each context has a callback thread of its own.
    """

    def __init__(self, contexts: Iterable[CLContext]) -> None:
        self._contexts = list(contexts)
        self._is_released = False

    @staticmethod
    def create(
        *chosen: CLPlatform | CLDevice | Iterable[CLPlatform | CLDevice] | DeviceFilter,
    ) -> CLMultiContext:
        """Creates a context for each given device, and for each device of each given platform.

        With neither, it takes every device that can build a program. Types and functions filter the
        platforms' devices. A device with the name of one from an earlier platform is the same
        hardware, and is left out.

        Raises:
            CLDeviceNotFoundException: No device is left.
        """
        filters = [item for item in chosen if callable(item) or isinstance(item, int)]
        given: list[CLPlatform | CLDevice] = []
        for item in chosen:
            if isinstance(item, CLPlatform | CLDevice):
                given.append(item)
            elif not isinstance(item, int) and not callable(item):
                given += item
        offered_by: dict[str, CLPlatform] = {}
        devices: list[CLDevice] = []
        takes_all = len(filters) == len(chosen)
        for entry in CLPlatform.list_platforms() if takes_all else given:
            if isinstance(entry, CLPlatform):
                found = [device for device in entry.list_devices(*filters) if device.available]
                found = [device for device in found if not (takes_all and defect_of(device))]
                devices += [d for d in found if offered_by.setdefault(d.name, entry) is entry]
            else:
                devices.append(entry)
        if not devices:
            raise errors.CLDeviceNotFoundException("no device is left for a CLMultiContext")
        return CLMultiContext(CLContext.create(device) for device in dict.fromkeys(devices))

    @staticmethod
    def wrap(*contexts: CLContext | Iterable[CLContext]) -> CLMultiContext:
        """Takes over contexts that exist already."""
        groups = [item if isinstance(item, Iterable) else [item] for item in contexts]
        return CLMultiContext(context for group in groups for context in group)

    @property
    def contexts(self) -> list[CLContext]:
        """Its contexts.

        Raises:
            CLInvalidContextException: It has been released.
        """
        if self._is_released:
            raise errors.CLInvalidContextException(f"{self!r} was used after its release")
        return list(self._contexts)

    @property
    def devices(self) -> list[CLDevice]:
        """The devices of all its contexts."""
        return [device for context in self.contexts for device in context.devices]

    @property
    def is_released(self) -> bool:
        """Whether it has been released."""
        return self._is_released

    def release(self, *, cancel: bool = False, wait: bool = True) -> None:
        """Releases every context, as `CLContext.release` does. Releasing twice is harmless."""
        self._is_released = True
        with ExitStack() as stack:
            for context in self._contexts:
                stack.callback(context.release, cancel=cancel, wait=wait)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._is_released = True
        with ExitStack() as stack:
            for context in self._contexts:
                stack.callback(context.__exit__, kind, error, traceback)

    def __repr__(self) -> str:
        return f"<CLMultiContext of {self._contexts}>"
