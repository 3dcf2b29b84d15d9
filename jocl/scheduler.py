"""What lies between a CLCommandQueue and its backend's plain in-order queue.

A command whose wait list has not ended is *held* here, and in an in-order queue so is all that
follows it. That gives user events, failing dependants and out-of-order mode the same meaning on
every backend. Four threads help, each started only when needed: the feeder submits held commands,
the watcher concludes events that somebody listens to, the monitor passes on faults that no blocking
call is there to find, and the reaper has finished commands let go of their memory.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from .backend import constants as cl
from .backend import errors, interface
from .callbacks.workers import Workers, log_error
from .event import CLEvent
from .resource import report, warn

if TYPE_CHECKING:
    from .context import CLContext
    from .device import CLDevice

Submit = Callable[[], interface.Event | None]

_MONITOR_INTERVAL = 0.05
_MOST_UNSEEN = 100
"""How many faults, and how many warnings, wait for a blocking call. Handlers hear of all."""


class _Command(NamedTuple):
    event: CLEvent
    submit: Submit
    wait_list: Sequence[CLEvent]


class Scheduler:
    """Belongs to the context until its work is done, so that it can outlive its CLCommandQueue."""

    def __init__(
        self, context: CLContext, device: CLDevice, is_profiling: bool, is_in_order: bool
    ) -> None:
        self.native = context._use().create_queue(device._handle, is_profiling)
        self.device = device
        self.context = weakref.ref(context)
        self.target = context._targets[device]
        self.is_profiling = is_profiling
        self.held: deque[_Command] = deque()
        """A command leaves only once it is submitted, so anyone may submit while this is empty."""
        self.is_monitored = False
        self._is_in_order = is_in_order
        self._courier = context._courier
        self._lock = threading.RLock()
        self._submitted: deque[CLEvent] = deque()
        """Events that the backend has and that are not concluded, in order."""
        self._faults: deque[errors.CLException] = deque()
        self._warnings: deque[errors.CLWarning] = deque()
        self._feeder = Workers("jocl-feeder")
        self._watcher = Workers("jocl-events")
        self._monitor = Workers("jocl-faults")
        self._reaper = Workers("jocl-memory")
        context._schedulers.add(self)

    def enqueue(self, event: CLEvent, submit: Submit, wait_list: Sequence[CLEvent]) -> None:
        """Submits the command now if it can, in which case a refusal raises here."""
        command = _Command(event, submit, wait_list)
        with self._lock:
            if not self.held and not wait_list:
                self._submit(command)
                self._trim()
                return
            self.held.append(command)
        self._advance()
        if event._native is None:
            for other in wait_list:
                other._when_ended(partial(self._feeder.submit, self._advance))

    def _advance(self) -> None:
        """Submits, or fails, every held command that has nothing left to wait for."""
        left = []
        with self._lock:
            index = 0
            while index < len(self.held):
                command = self.held[index]
                kind = command.event._kind
                waits_for_all = kind in (cl.CL_COMMAND_MARKER, cl.CL_COMMAND_BARRIER) and (
                    not command.wait_list
                )
                if not (index and waits_for_all) and self._try(command):
                    del self.held[index]
                    left.append(command.event)
                elif self._is_in_order or kind == cl.CL_COMMAND_BARRIER:
                    break
                else:
                    index += 1
        if left:
            self.native.flush()
        for event in left:
            self._announce(event)

    def _try(self, command: _Command) -> bool:
        pending = [other for other in command.wait_list if other._poll() > cl.CL_COMPLETE]
        for other in command.wait_list:
            if other._error is not None:
                cause = other._error.__cause__ or other._error  # the first of a chain of these
                error = errors.CLExecStatusErrorForEventsInWaitListException(
                    f"a command did not run, because {other!r} in its wait list failed: {cause}"
                )
                error.__cause__ = cause
                command.event._end(error)
                return True
        natives = [other._native for other in pending if other._native is not None]
        try:
            if pending and (len(natives) < len(pending) or not self.native.order_after(natives)):
                return False
            self._submit(command)
        except errors.CLException as error:  # its caller has long gone, so it counts as a fault
            self.native.reports.append(error)
            command.event._end(error)
        return True

    def _submit(self, command: _Command) -> None:
        event = command.event
        native = command.submit()
        self._submitted.append(event)
        with event.context._changed:
            event._native = native
            event.context._changed.notify_all()

    def _announce(self, event: CLEvent) -> None:
        """Catches up with what was asked of an event while its command was held."""
        if event._native is None:
            if event._error is not None:
                report(self._courier, event._error)
            event._conclude()
        elif event._actions:
            self.watch(event)
        elif self._courier.handlers:
            self.monitor()

    def _trim(self) -> None:
        """Concludes the oldest events that have ended and that nobody listens to."""
        with self._lock:
            while self._submitted and self._submitted[0]._poll() <= cl.CL_COMPLETE:
                event = self._submitted[0]
                with event.context._changed:
                    if event._actions:
                        return
                    event._actions = None
                self._submitted.popleft()

    def watch(self, event: CLEvent) -> None:
        """Has a submitted event concluded as soon as it ends."""
        self.native.flush()
        self._watcher.submit(partial(self._conclude_through, event))

    def _conclude_through(self, last: CLEvent) -> None:
        # Going one by one serves a listener that is registered later on an earlier event.
        while last._actions is not None:
            with self._lock:
                event = self._submitted[0] if self._submitted else last
            event._wait()
            self.collect()
            event._conclude()
            self._trim()

    def monitor(self) -> None:
        """Sees to it that the error handlers hear of faults in what has been submitted."""
        if self.native.can_cancel:  # only such a device has faults to find
            self.is_monitored = True
            self._monitor.submit(self._poll_reports)

    def _poll_reports(self) -> None:
        # Polling at leisure costs a loop of quick launches nothing, as waking a thread would.
        time.sleep(_MONITOR_INTERVAL)
        self.is_monitored = False
        marker = self.native.marker()
        while marker.status() > cl.CL_COMPLETE:
            self.collect()
            time.sleep(_MONITOR_INTERVAL)
        self.collect()

    def reap(self) -> None:
        """Sees to it that the commands so far let go of their memory. A finaliser may call this."""
        self._reaper.submit(self._wait_for_held)
        self._reaper.submit(self.native.finish)

    def collect(self) -> None:
        """Tells the handlers of new faults and warnings, and keeps them for a blocking call."""
        found = []
        with self._lock:
            while self.native.reports:
                item = self.native.reports[0]  # stays until filed, as `finish` looks without a lock
                found.append(item)
                if isinstance(item, errors.CLWarning):
                    if len(self._warnings) < _MOST_UNSEEN:
                        self._warnings.append(item)
                elif len(self._faults) < _MOST_UNSEEN:
                    self._faults.append(item)
                self.native.reports.popleft()
        for item in found:
            if isinstance(item, errors.CLWarning):
                self._courier.notify(str(item))
            else:
                report(self._courier, item)

    def raise_unseen(self) -> None:
        """Ends a blocking call: issues the warnings, and raises the first fault since the last."""
        self.collect()
        with self._lock:
            faults, self._faults = self._faults, deque()
        try:
            self._issue_warnings()
        finally:
            if faults:
                first = faults.popleft()
                if faults:
                    first.message += f"\nLater commands failed too; the next: {faults[0].message}"
                raise first

    def raise_own(self, error: errors.CLException | None) -> None:
        """Ends the wait for one event, whose caller is about to raise `error` if there is one."""
        if error is None or isinstance(error.__cause__, errors.CLKernelFault):
            self.raise_unseen()
            return
        self.collect()
        with self._lock:
            if error in self._faults:
                self._faults.remove(error)
        self._issue_warnings()

    def _issue_warnings(self) -> None:
        with self._lock:
            warnings, self._warnings = self._warnings, deque()
        for warning in warnings:
            warn(warning)

    def finish(self) -> None:
        """The blocking call of `CLCommandQueue.finish`."""
        native = self.native
        try:
            if self.held:
                self._wait_for_held()
            native.finish()
        except KeyboardInterrupt:
            self.interrupt()
            raise
        if self._submitted:
            self._trim()
        if native.reports or self._faults or self._warnings:
            self.raise_unseen()

    def _wait_for_held(self) -> None:
        with self._lock:
            events = [command.event for command in self.held]
        for event in events:
            event._wait_for_submission()
        with self._lock:  # the last one may not have left `held` yet
            pass

    def interrupt(self) -> None:
        """Ctrl-C stops the work that was being waited for, where that is possible."""
        if self.native.can_cancel:
            self.cancel()

    def cancel(self) -> None:
        """Drops the held commands, and stops the backend's if it can. Never waits."""
        with self._lock:
            dropped = [command.event for command in self.held]
            self.held.clear()
            if self.native.can_cancel:
                self.native.cancel()
            for event in dropped:
                event._end(errors.CLCancelledException("the command was cancelled"))
        for event in dropped:
            event._conclude()

    def settle(self) -> None:
        """Waits until all has run and every listener is posted. Faults are logged, not raised."""
        self._wait_for_held()
        self.native.finish()
        self._feeder.drain()
        self._watcher.drain()
        self._reaper.drain()
        self._trim()
        self.collect()
        with self._lock:
            faults, self._faults = self._faults, deque()
        if not self._courier.handlers and not self._courier.is_silenced:
            for fault in faults:
                log_error("a command failed, and no blocking call followed: %s", fault)
        self._issue_warnings()

    def retire(self) -> None:
        """Leaves the context once the work is done. A finaliser may call this."""
        closer = Workers("jocl-release", linger=0)
        closer.submit(self.settle)
        closer.submit(self.leave)

    def leave(self) -> None:
        context = self.context()
        if context is not None:
            context._schedulers.discard(self)
        for workers in self._feeder, self._watcher, self._monitor, self._reaper:
            workers.retire()

    def after_fork(self) -> None:
        """In the child: what was held or watched stays the parent's business."""
        self._lock = threading.RLock()
        self.is_monitored = False
        for event in *self._submitted, *(command.event for command in self.held):
            event._actions = None
            if event._native is None:
                event._end(errors.CLCancelledException("the command stayed in the parent process"))
        self._submitted.clear()
        self.held.clear()
