"""A future that can also be awaited."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


class CLFuture(Future[_T]):
    """A `concurrent.futures.Future` that can be awaited, and cancelled while its work runs.

    Functions given to `add_done_callback` run on one of jocl's threads, and should not block.
    """

    def __init__(self) -> None:
        super().__init__()
        # The base class never learns that the work has started, since it would refuse to cancel.
        self._has_started = False
        self._stop: Callable[[], bool] | None = None
        """Stops the work, which then calls `_end`."""

    def running(self) -> bool:
        """Whether the work has started and not ended."""
        return self._has_started and not self.done()

    def cancel(self) -> bool:
        """Stops a build, or just the waiting for a queue. False if the work has already ended."""
        stop = self._stop
        if stop is None:
            self._cancel()
        else:
            stop()
        return self.cancelled()

    def __await__(self) -> Generator[Any, None, _T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _cancel(self) -> None:
        if not self.done() and super().cancel():
            with suppress(RuntimeError):  # another thread got here first
                self.set_running_or_notify_cancel()  # wakes concurrent.futures.wait

    def _end(self, result: _T, error: BaseException | None, cancelled: bool = False) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            if cancelled:
                self._cancel()
            elif error is None:
                self.set_result(result)
            else:
                self.set_exception(error)
        self._stop = None
