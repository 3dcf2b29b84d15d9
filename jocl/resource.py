"""What all public objects share: release, use after release, and reporting to the context."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeVar, cast

from .backend.errors import CLException, CLInvalidOperationException, CLInvalidValueException
from .callbacks.delivery import Callback, Courier, method_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Self

    from .context import CLContext

_Handle = TypeVar("_Handle")
_Method = TypeVar("_Method", bound=Callable[..., Any])
_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep

FORK_ADVICE = (
    "an OpenCL driver does not survive fork(); start processes with "
    "multiprocessing.get_context('spawn')"
)


def report(courier: Courier, error: CLException) -> None:
    """Tells a context's error handlers, unless an inner call has."""
    if not error.reported:
        error.reported = True
        courier.notify(str(error))


def end_thread_at_exit(courier: Courier) -> None:
    """Exit cancels a daemon thread's work, which should then end without a traceback."""
    if courier.is_silenced and threading.current_thread() is not threading.main_thread():
        raise SystemExit


def reported(method: _Method) -> _Method:
    """Makes a resource's method pass its CLExceptions to the context's error handlers too."""

    @functools.wraps(method)
    def call(self: CLResource[Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except CLException as error:
            end_thread_at_exit(self._courier)
            report(self._courier, error)
            raise

    return cast(_Method, call)


def warn(warning: Warning) -> None:
    """Issues a warning at the line that called into jocl."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def describe(value: object) -> str:
    """A short phrase for a value in an error message."""
    if isinstance(value, CLResource):
        return repr(value)
    if getattr(value, "ndim", 0) and hasattr(value, "dtype"):
        return f"a NumPy array of {value.dtype} with shape {getattr(value, 'shape', ())}"
    if value is None:
        return "None"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an int of {value.bit_length()} bits"
    text = repr(value) if isinstance(value, str) else str(value)
    return f"{type(value).__name__} {text if len(text) <= 60 else text[:57] + '...'}"


def suggest(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the first few."""
    from difflib import get_close_matches

    for match in get_close_matches(name, known, 1):
        return f"; did you mean {match!r}?"
    return f"; it has {', '.join(known[:12]) or 'none'}{', ...' if len(known) > 12 else ''}"


def check_dispatcher(dispatcher: Executor | None) -> None:
    if dispatcher is not None and (
        isinstance(dispatcher, type) or not callable(getattr(dispatcher, "submit", None))
    ):
        raise CLInvalidValueException(
            f"a dispatcher is a concurrent.futures.Executor, not {describe(dispatcher)}"
        )


def as_callback(callback: object, interface: type[Any], dispatcher: Executor | None) -> Callback:
    """Checks a user's callback and dispatcher while the caller can still be told."""
    check_dispatcher(dispatcher)
    function = method_of(callback, interface)
    if function is None:
        raise CLInvalidValueException(
            f"expected an instance of {interface.__name__} or a callable, got {describe(callback)}"
        )
    if inspect.iscoroutinefunction(function):
        raise CLInvalidValueException(
            f"the callback {function!r} is `async def`, and nothing would await it; pass a plain "
            "function, or await build_async(), finish_async() or the event instead"
        )
    return Callback(function, dispatcher)


class Releasable:
    """A context manager that calls `release()`."""

    def release(self) -> None:
        """Gives up what the object holds. Releasing twice is harmless."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.release()


class CLResource(Releasable, Generic[_Handle]):
    """Something that a context made. It is released by `release()`, `with`, or being collected."""

    _invalid: ClassVar[type[CLException]]
    """What use after release raises."""

    context: CLContext
    """The context that made it."""

    def __init__(self, context: CLContext, handle: _Handle) -> None:
        self.context = context
        self._courier: Courier = context._courier
        self._handle: _Handle | None = handle

    @property
    def is_released(self) -> bool:
        """Whether it has been released, by itself or with its context."""
        return self._handle is None

    def release(self) -> None:
        """Gives it up; pending commands keep what they need. Releasing twice is harmless."""
        self._handle = None

    def __enter__(self) -> Self:
        self._use()
        return self

    def _release_with_context(self) -> None:
        """As `release`, but never waits."""
        self.release()

    def _use(self) -> _Handle:
        """The handle, which stays valid for the caller even if another thread releases it."""
        handle = self._handle
        if handle is None:
            self._refuse()
        return handle

    def _refuse(self) -> NoReturn:
        if self.context._is_orphaned:
            raise CLInvalidOperationException(f"cannot use {self!r}: {FORK_ADVICE}")
        error = self._invalid(f"{self!r} was used after its release")
        report(self._courier, error)
        raise error

    def _summary(self) -> str:
        return ""

    def __repr__(self) -> str:
        words = type(self).__name__, self._summary(), "(released)" if self.is_released else ""
        return f"<{' '.join(filter(None, words))}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} belongs to this process and cannot be pickled or copied; "
            "send NumPy arrays and a CLProgramBuilder instead"
        )
