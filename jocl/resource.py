"""What all public objects share: release, use after release, and reporting to the context.

A public object shows only its documented names. Other modules reach what lies behind it through
functions beside its class, such as `use` and `session_of` here.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeVar, cast

from ._engine.messages import FORK_ADVICE
from .backend.errors import CLException, CLInvalidOperationException

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._engine.session import Session
    from .context import CLContext

_Handle = TypeVar("_Handle")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def reported(method: _Method) -> _Method:
    """Makes a resource's method pass its CLExceptions to the context's error handlers too."""

    @functools.wraps(method)
    def call(self: CLResource[Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except CLException as error:
            self._session.end_thread_at_exit()
            self._session.report(error)
            _drop_locals(error)
            raise

    return cast(_Method, call)


def _drop_locals(error: CLException) -> None:
    """The frames of the failed call hold handles, which would live for as long as `error` does."""
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_globals.get("__name__", "").startswith("jocl."):
        with suppress(RuntimeError):  # it has not returned yet
            trace.tb_frame.clear()
        trace = trace.tb_next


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
    """The base class of a context and of the objects that it makes.

    An object is released by `release()`, by leaving its `with` block, by its context's release, or
    when it is garbage-collected. Using it afterwards raises the `CLException` for its kind, such as
    `CLInvalidKernelException`. It cannot be pickled.

    Threads:
        Any thread may release it. Commands that are already queued keep what they need.
    """

    _invalid: ClassVar[type[CLException]]
    """What use after release raises."""

    context: CLContext
    """The context that made it."""

    def __init__(self, context: CLContext, handle: _Handle) -> None:
        self.context = context
        self._session: Session = context._session
        self._handle: _Handle | None = handle

    @property
    def is_released(self) -> bool:
        """Whether it has been released, by itself or with its context."""
        return self._handle is None

    def release(self) -> None:
        """Releases the object. Pending commands still run, and releasing twice is harmless."""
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
        if self._session.is_orphaned:
            raise CLInvalidOperationException(f"cannot use {self!r}: {FORK_ADVICE}")
        error = self._invalid(f"{self!r} was used after its release")
        self._session.report(error)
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


session_of: Callable[[CLResource[Any]], Session] = operator.attrgetter("_session")
"""The state that all resources of one context share."""

handle_or_none: Callable[[CLResource[Any]], Any] = operator.attrgetter("_handle")
"""As `use`, but None after release, and cheap enough for a launch."""


def use(resource: CLResource[_Handle]) -> _Handle:
    """What the resource stands for, mostly a backend's handle. Raises after its release."""
    return resource._use()


def attachments_of(resource: CLResource[Any]) -> dict[str, Any]:
    """What the layers above the objects keep with a resource, for as long as that exists."""
    attached: dict[str, Any] = vars(resource).setdefault("_attachments", {})
    return attached


def invalid(kind: type[CLResource[Any]], message: str) -> CLException:
    """The exception for something that is not a usable resource of this kind."""
    return kind._invalid(message)


def release_with_context(resource: CLResource[Any]) -> None:
    """Releases it without waiting."""
    resource._release_with_context()


def disown(resource: CLResource[Any]) -> object:
    """Marks it as released without freeing anything, and returns all that it held."""
    held = dict(vars(resource))
    resource._handle = None
    return held
