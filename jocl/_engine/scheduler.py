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
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..backend import constants as cl
from ..backend import errors, interface
from ..callbacks.locks import despite_interrupt
from ..callbacks.workers import Workers, log_error
from .faults import FaultLog
from .progress import Progress

if TYPE_CHECKING:
    from ..backend.opencl.queue import KeptPlace
    from ..device import CLDevice
    from .session import Session

Submit = Callable[[], interface.Event | None]

_MONITOR_INTERVAL = 0.05
_EXIT_INTERVAL = 0.002


class _Command(NamedTuple):
    progress: Progress
    submit: Submit
    wait_list: Sequence[Progress]
    gate: Progress | None
    """For a command that reads host memory as it is submitted: what must really have ended."""

    @property
    def waits_for_all(self) -> bool:
        is_marker = self.progress.kind in (cl.CL_COMMAND_MARKER, cl.CL_COMMAND_BARRIER)
        return is_marker and not self.wait_list


class Scheduler:
    """Belongs to the session until its work is done, so that it can outlive its CLCommandQueue."""

    def __init__(
        self,
        session: Session,
        device: CLDevice,
        native: interface.Queue,
        is_profiling: bool,
        is_in_order: bool,
    ) -> None:
        self.session = session
        self.device = device
        self.native = native
        self.target = session.token(device)
        self.is_profiling = is_profiling
        self.held: deque[_Command] = deque()
        """A command leaves only once it is submitted, so anyone may submit while this is empty."""
        self.handlers = session.courier.handlers
        self.reports = native.reports
        """While this or `handlers` has anything, a launch is followed by `after_launch`."""
        self.latest_skip: errors.CLException | None = None
        """The error of the last command that did not run because its wait list had a failure."""
        self._log = FaultLog(session, native.reports)
        self._is_monitored = False
        self._is_in_order = is_in_order
        self._lock = threading.RLock()
        self._serial = 0
        self._submitted: deque[Progress] = deque()
        """Those that the backend has and that are not concluded, in order."""
        self._owners: list[None] = []
        """One item for each CLCommandQueue on it but the first."""
        self._keep_place: Callable[[], KeptPlace] | None = None
        self._places: dict[Progress, KeptPlace] = {}
        self._feeder = Workers("jocl-feeder")
        self._watcher = Workers("jocl-events")
        self._monitor = Workers("jocl-faults")
        self._reaper = Workers("jocl-memory")
        session.add_scheduler(self)

    def enqueue(
        self,
        kind: int,
        submit: Submit,
        wait_list: Sequence[Progress] = (),
        reads_host: bool = False,
    ) -> Progress:
        """Submits the command now if it can; without a wait list, a refusal then raises here.

        With `reads_host`, `submit` is called only once the commands before it have ended.
        """
        gate = self.enqueue(kind, self.native.marker) if reads_host else None
        progress = Progress(self.session, self, kind)
        with self._lock:
            if not self.held and not wait_list and gate is None:
                self._submit(progress, submit)
                self._trim()
                return progress
            command = _Command(progress, submit, wait_list, gate)
            # Only the feeder takes from `held`: Ctrl-C here could have a command submitted twice.
            if not (self._may_overtake(command) and self._try(command)):
                for other in (*wait_list, *filter(None, [gate])):
                    other.when_ended(partial(self._feeder.submit, self._advance))
                self._reserve(progress)
                self.held.append(command)
                return progress
            self._trim()
        self.native.flush()
        self._announce(progress)
        return progress

    def add_owner(self) -> None:
        """Has it stay in the session until one more queue has left."""
        self._owners.append(None)

    def keep_places_with(self, keep_place: Callable[[], KeptPlace]) -> None:
        """For a backend's queue that others use too, whose commands would overtake held ones."""
        with self._lock:
            if self._keep_place is None:
                self._keep_place = keep_place
                for command in self.held:
                    self._reserve(command.progress)

    def _reserve(self, progress: Progress) -> None:
        if self._keep_place is not None:
            self._places[progress] = self._keep_place()
            progress.when_ended(partial(self._give_up_place, progress))

    def _give_up_place(self, progress: Progress) -> None:
        if place := self._places.get(progress):
            place.give_up()
            self._places.pop(progress, None)

    def marker(self) -> Progress:
        """Ends when all the commands so far have."""
        return self.enqueue(cl.CL_COMMAND_MARKER, self.native.marker)

    def _may_overtake(self, command: _Command) -> bool:
        return not self.held or not (
            self._is_in_order
            or command.waits_for_all
            or any(each.progress.kind == cl.CL_COMMAND_BARRIER for each in self.held)
        )

    def _advance(self) -> None:
        """Submits, or fails, every held command that has nothing left to wait for."""
        left = []
        with self._lock:
            index = 0
            while index < len(self.held):
                command = self.held[index]
                if not (index and command.waits_for_all) and self._try(command):
                    del self.held[index]
                    left.append(command.progress)
                elif self._is_in_order or command.progress.kind == cl.CL_COMMAND_BARRIER:
                    break
                else:
                    index += 1
        if left:
            self.native.flush()
        for progress in left:
            self._announce(progress)

    def _try(self, command: _Command) -> bool:
        progress, gate = command.progress, command.gate
        pending = [other for other in command.wait_list if not other.poll()]
        for other in command.wait_list:
            failure = other.failure()
            if failure is not None:
                self._fail_dependant(progress, other, failure)
                return True
        if gate is not None and (pending or not gate.poll()):
            return False
        natives = [other.native for other in pending if other.native is not None]
        try:
            if len(natives) < len(pending):
                return False
            place = self._places.get(progress)
            with place.take() if place else nullcontext():
                if pending and not self.native.order_after(natives):
                    return False
                self._submit(progress, command.submit)
        except errors.CLException as error:  # its caller may have gone, so it counts as a fault
            self._log.keep(error, self._serial)
            progress.end(error)
        return True

    def _fail_dependant(self, progress: Progress, other: Progress, failure: Exception) -> None:
        cause = failure.__cause__ or failure  # the first of a chain of these
        error = errors.CLExecStatusErrorForEventsInWaitListException(
            f"a command did not run, because an event in its wait list failed: {cause}"
        )
        error.__cause__ = cause
        if other.scheduler is not self and isinstance(cause, errors.CLKernelFault):
            self._log.keep(error, is_borrowed=True)
        self.latest_skip = error
        progress.end(error)

    def _submit(self, progress: Progress, submit: Submit) -> None:
        native = submit()
        self._serial += 1
        progress.submitted(native, self._serial)
        self._submitted.append(progress)

    def _announce(self, progress: Progress) -> None:
        """Catches up with what was asked of a command while it was held."""
        if progress.native is None:
            if progress.error is not None:
                self.session.report(progress.error)
            progress.conclude()
        elif progress.is_awaited:
            self.watch(progress)
        else:
            self.after_launch()

    def _trim(self) -> None:
        """Concludes the oldest commands that have ended and that nobody listens to."""
        with self._lock:
            submitted = self._submitted
            while submitted and submitted[0].poll() and submitted[0].conclude_unless_awaited():
                submitted.popleft()

    def watch(self, progress: Progress) -> None:
        """Has a submitted command concluded as soon as it ends."""
        self.native.flush()
        self._watcher.submit(partial(self._conclude_through, progress))

    def _conclude_through(self, last: Progress) -> None:
        # Going one by one serves a listener that is registered later on an earlier event.
        while not last.is_concluded:
            with self._lock:
                progress = self._submitted[0] if self._submitted else last
            progress.wait()
            self._log.collect()
            progress.conclude()
            self._trim()

    def after_launch(self) -> None:
        """Keeps reports from piling up, and sees to it that the error handlers hear of them."""
        if self.reports:
            self._log.collect()
        if self.handlers and not self._is_monitored and self.native.can_cancel:
            try:  # only a device that can cancel has faults to find
                self._is_monitored = True
                self._monitor.submit(self._poll_reports)
            except KeyboardInterrupt:
                self._is_monitored = False
                raise

    def _poll_reports(self) -> None:
        # Polling at leisure costs a loop of quick launches nothing, as waking a thread would.
        time.sleep(_MONITOR_INTERVAL)
        self._is_monitored = False
        marker = self.native.marker()
        while marker.status() > cl.CL_COMPLETE:
            self._log.collect()
            time.sleep(_MONITOR_INTERVAL)
        self._log.collect()

    def reap(self) -> None:
        """Sees to it that the commands so far let go of their memory. A finaliser may call this."""
        self._reaper.submit(self.wait_for_held)
        self._reaper.submit(self.native.finish)

    def fault_before(self, native: interface.Event, serial: int) -> errors.CLException | None:
        """The unheard fault of a command before one that has ended, if there is one."""
        if not self.reports and not self._log.faults:
            return None
        return self._log.inherit(native.faults_before, serial, self._serial)

    def raise_unseen(self) -> None:
        """Ends a blocking call: issues the warnings, and raises the first fault since the last."""
        self._log.raise_first()

    def raise_own(self, error: errors.CLException | None) -> None:
        """Ends the wait for one event, whose caller is about to raise `error` if there is one."""
        if error is None or isinstance(error.__cause__, errors.CLKernelFault):
            self._log.raise_first()
        else:
            self._log.dismiss(error)

    def finish(self) -> None:
        """The blocking call of `CLCommandQueue.finish`."""
        try:
            if self.held:
                self.wait_for_held()
            self.native.finish()
        except KeyboardInterrupt:
            self.interrupt()
            raise
        if self._submitted:
            self._trim()
        log = self._log
        if self.reports or log.faults or log.warnings:
            log.raise_first()

    def wait_for_held(self, timeout: float | None = None) -> bool:
        """False if one of the commands that are held now stays so for `timeout` seconds."""
        with self._lock:
            held = [command.progress for command in self.held]
        if not all(progress.wait_for_submission(timeout) for progress in held):
            return False
        with self._lock:  # the last one may not have left `held` yet
            return True

    def interrupt(self) -> None:
        """Ctrl-C stops the work that was being waited for, where that is possible."""
        if self.native.can_cancel:
            self.cancel()

    def cancel(self) -> None:
        """Drops the held commands, and stops the backend's if it can. Never waits."""
        dropped: list[Progress] = []

        def drop() -> None:
            with self._lock:
                dropped.extend(command.progress for command in self.held)
                self.held.clear()
                if self.native.can_cancel:
                    self.native.cancel()
                for progress in dropped:
                    progress.end(errors.CLCancelledException("the command was cancelled"))
            for progress in dropped:
                progress.conclude()

        despite_interrupt(drop)

    def settle(self) -> None:
        """Waits until all has run and every listener is posted. Faults are logged, not raised."""
        self.wait_for_held()
        self.native.finish()
        self._feeder.drain()
        self._watcher.drain()
        self._reaper.drain()
        self._trim()
        self._log.log_rest()

    def linger(self, status: int, deadline: float) -> None:
        """At exit: gives commands that could fault until `deadline` to get as far as `status`."""
        if self.native.can_cancel:
            marker = self.native.marker()
            while marker.status() > status and time.monotonic() < deadline:
                time.sleep(_EXIT_INTERVAL)

    def show_unheard(self, deadline: float) -> None:
        """At exit: gives the kernels until `deadline` to end, and logs their faults."""
        self.linger(cl.CL_COMPLETE, deadline)
        try:
            self._log.log_rest()
        except errors.CLWarning as warning:  # a filter made it an error, which nobody can catch now
            log_error("%s", warning)

    def retire(self) -> None:
        """Leaves the session once the work is done. A finaliser may call this."""
        closer = Workers("jocl-release", linger=0)
        closer.submit(self.settle)
        closer.submit(self.leave)

    def leave(self) -> None:
        with suppress(IndexError):
            self._owners.pop()
            return
        self.session.remove_scheduler(self)
        for workers in self._feeder, self._watcher, self._monitor, self._reaper:
            workers.retire()

    def after_fork(self) -> None:
        """In the child: what was held or watched stays the parent's business."""
        self._lock = threading.RLock()
        self._log.after_fork()
        self._is_monitored = False
        for progress in *self._submitted, *(command.progress for command in self.held):
            progress.leave_to_parent()
        self._submitted.clear()
        self.held.clear()
