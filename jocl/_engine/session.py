"""What all the resources of one context share: its callbacks, its unfinished work and its end."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..backend.constants import CL_SUBMITTED
from ..backend.errors import CLException, CLInvalidDeviceException
from ..callbacks.locks import Monitor
from ..resource import CLResource, disown, release_with_context
from .messages import describe
from .weak_list import WeakList

if TYPE_CHECKING:
    from ..callbacks.delivery import Courier
    from ..device import CLDevice
    from .building import Build
    from .launcher import Launcher
    from .progress import Progress
    from .scheduler import Scheduler

_Resource = TypeVar("_Resource", bound=CLResource[Any])

_STALL_SECONDS = 2.0
"""How long a release lets one callback run before it takes it to wait for an open user event."""


class Session:
    """Refers to neither its CLContext nor a resource strongly, so that those can be collected.

    A context that is shared with pyopencl has a twin on the same session. Each releases only what
    it has made.
    """

    def __init__(self, devices: Sequence[CLDevice], courier: Courier) -> None:
        self.devices = tuple(devices)
        self.courier = courier
        self.max_allocation = min(device.max_mem_alloc_size for device in devices)
        self.is_orphaned = False
        """Whether this is a forked child, in which the context's driver does not work."""
        self.changed = Monitor()
        """Guards the submission and the end of commands, and is notified of both."""
        self.is_closing = False
        """Whether its release has begun, after which an animation must not go on."""
        self._closed: weakref.WeakSet[CLResource[Any]] = weakref.WeakSet()
        self._tokens: dict[object, object] = {}
        self._children: WeakList[CLResource[Any]] = WeakList()
        self._user_events: WeakList[Progress] = WeakList()
        self._schedulers: set[Scheduler] = set()
        self._builds: set[Build] = set()
        self._bound: set[weakref.ref[Launcher]] = set()
        """The launchers whose cached launch holds memory handles."""

    def token(self, key: object) -> object:
        """Stands for `key` in this context, so that a launch can check both by one comparison."""
        return self._tokens.setdefault(key, object())

    def check_device(self, device: CLDevice, owner: object) -> CLDevice:
        if not any(device is own for own in self.devices):
            what = repr(device) if isinstance(device, type(self.devices[0])) else describe(device)
            raise CLInvalidDeviceException(f"{what} is not a device of {owner!r}")
        return device

    def report(self, error: CLException) -> None:
        """Tells the error handlers, unless an inner call has."""
        report(self.courier, error)

    def end_thread_at_exit(self) -> None:
        """Exit cancels a daemon thread's work, which should then end without a traceback."""
        if self.courier.is_silenced and threading.current_thread() is not threading.main_thread():
            raise SystemExit

    def adopt(self, child: _Resource) -> _Resource:
        """Has `child` released with the context."""
        self._children.add(child)
        if self._closed and child.context in self._closed:  # released by another thread
            release_with_context(child)
        return child

    def living(self, kind: type[_Resource], context: object = None) -> list[_Resource]:
        """Those that `context` made, or else all."""
        found = (each for each in self._children if isinstance(each, kind) and not each.is_released)
        return [each for each in found if context is None or each.context is context]

    def reopen(self) -> None:
        """For a new twin, which may come after the other has been released."""
        self.is_closing = False

    def add_user_event(self, progress: Progress) -> None:
        self._user_events.add(progress)

    def add_scheduler(self, scheduler: Scheduler) -> None:
        self._schedulers.add(scheduler)

    def remove_scheduler(self, scheduler: Scheduler) -> None:
        self._schedulers.discard(scheduler)

    def add_build(self, build: Build) -> None:
        self._builds.add(build)

    def remove_build(self, build: Build) -> None:
        self._builds.discard(build)

    def launcher_reference(self, launcher: Launcher) -> weakref.ref[Launcher]:
        """What `note_bound` takes."""
        reference = weakref.ref(launcher, self._bound.discard)
        hash(reference)  # a dead reference can be discarded only if its hash is known
        return reference

    def note_bound(self, reference: weakref.ref[Launcher]) -> None:
        self._bound.add(reference)

    def forget_launches(self) -> None:
        """Makes kernels let go of the memory handles in their cached launches."""
        for reference in self._bound.copy():
            launcher = reference()
            self._bound.discard(reference)
            if launcher is not None:
                launcher.forget()

    def reap(self) -> None:
        """Sees to it that the commands so far let go of their memory when they end."""
        for scheduler in list(self._schedulers):
            scheduler.reap()

    @property
    def can_stop(self) -> bool:
        """Whether `cancel` stops running kernels too."""
        return all(scheduler.native.can_cancel for scheduler in list(self._schedulers))

    def cancel(self) -> None:
        """Ends builds and user events, and whatever commands can be stopped. Never waits."""
        for build in list(self._builds):
            build.cancel()
        for scheduler in list(self._schedulers):
            scheduler.cancel()
        self._fail_user_events()

    def settle(self) -> None:
        """Waits for all work. Callbacks may start more, so it goes round until none has run."""
        self.is_closing = True
        thread = self.courier.thread
        while True:
            finished = thread.finished
            for build in list(self._builds):
                build.wait()
            self.drain_callbacks()
            self._fail_user_events()
            for scheduler in list(self._schedulers):
                while not scheduler.wait_for_held(_STALL_SECONDS):
                    self._fail_user_events()  # a callback has made another
                scheduler.settle()
            self.drain_callbacks()
            if thread.is_current or (finished == thread.finished and not self._builds):
                return

    def drain_callbacks(self) -> None:
        """Callbacks get their chance to set a user event, but cannot wait for one for ever."""
        thread = self.courier.thread
        while True:
            finished = thread.finished
            if thread.drain(_STALL_SECONDS):
                return
            if finished == thread.finished and not self._builds:
                self._fail_user_events()

    def close(self, context: CLResource[Any]) -> None:
        """Releases all that the context made. Never waits."""
        self.is_closing = True
        self._closed.add(context)
        for child in reversed(self.living(CLResource, context)):
            release_with_context(child)
        self._fail_user_events()
        self.courier.close()

    def wait_for_code(self, deadline: float) -> None:
        """At exit: lets launches whose kernels are still being compiled reach the device."""
        for scheduler in list(self._schedulers):
            scheduler.linger(CL_SUBMITTED, deadline)

    def show_unheard(self, deadline: float) -> None:
        """At exit: logs the faults that no blocking call has raised."""
        for scheduler in list(self._schedulers):
            scheduler.show_unheard(deadline)

    def after_fork(self) -> None:
        """In the child of a backend that survives it: pending work stays with the parent."""
        self.changed = Monitor()
        for scheduler in self._schedulers:
            scheduler.after_fork()
        for build in list(self._builds):
            build.after_fork()

    def orphan(self, context: CLResource[Any] | None) -> None:
        """In the child of a driver: even releasing a handle can hang, so every one is leaked."""
        self.changed = Monitor()
        self.is_orphaned = True
        resources = [*filter(None, [context]), *self.living(CLResource)]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([self, *map(disown, resources)]))
        self.forget_launches()

    def _fail_user_events(self) -> None:
        for progress in self._user_events:
            progress.abandon()


def report(courier: Courier, error: CLException) -> None:
    """As `Session.report`, for a context that could not be made."""
    if not error.reported:
        error.reported = True
        courier.notify(str(error))
