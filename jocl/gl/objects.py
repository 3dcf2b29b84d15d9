"""Memory objects whose contents are OpenGL's, except between an acquire and a release."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

import numpy as np

from .._engine.arrays import Array
from .._engine.messages import describe
from .._engine.weak_list import WeakList
from ..backend import errors
from ..buffer import CLBuffer, CLBufferView, CLSubBuffer
from ..event import CLEventList, WaitFor, progress_of
from ..image import CLImage, CLImage2d, CLImage3d
from ..memory import CLMemory
from ..resource import session_of

if TYPE_CHECKING:
    from typing_extensions import Self

    from .._engine.progress import Progress
    from ..memory_commands import MemoryCommands
    from . import calls

_Shared = TypeVar("_Shared", bound="CLGLObject")
_Buffer = TypeVar("_Buffer", bound=CLBuffer)


class _Turns:
    """Who has the contents now, for a shared object and all its views, clones and sub-buffers."""

    def __init__(
        self, gl: calls.Context, source: calls.Buffer | calls.Texture | calls.Renderbuffer
    ) -> None:
        self.gl, self.source = gl, source
        self.is_acquired = False
        self.upload: Progress | None = None
        """The latest acquire's copy to the device."""
        self.members: WeakList[_TakingTurns] = WeakList()

    def change(self, *, is_acquired: bool) -> None:
        self.is_acquired = is_acquired
        for member in self.members:
            member._follow()


class _TakingTurns(CLMemory):
    _turns: _Turns
    _put_aside: Any = None
    """The handle, while it is not acquired. Commands then take their path for released objects."""

    @property
    def is_released(self) -> bool:
        """Whether it has been released, by itself or with its context."""
        return self._handle is None and self._put_aside is None

    def release(self) -> None:
        """Frees jocl's copy. If it is still acquired, OpenGL does not get what kernels wrote."""
        self._handle, self._put_aside = self._handle or self._put_aside, None
        super().release()

    def __enter__(self) -> Self:
        self._held()
        return self

    def _held(self) -> Any:
        return self._use() if self._session.is_orphaned else self._put_aside or self._use()

    def _refuse(self) -> NoReturn:
        if self.is_released or self._session.is_orphaned:
            super()._refuse()
        raise errors.CLInvalidOperationException(
            f"{self!r} is not acquired, so {self._turns.source} belongs to OpenGL; "
            "call queue.put_acquire_gl_objects() before a command uses it"
        )

    def _join(self, turns: _Turns) -> None:
        self._turns = turns
        turns.members.add(self)
        self._follow()

    def _follow(self) -> None:
        handle = self._handle or self._put_aside
        if self._turns.is_acquired:
            self._handle, self._put_aside = handle, None
        else:
            self._put_aside, self._handle = handle, None


class _SharedBuffer(_TakingTurns, CLBuffer):
    def _alias(self, kind: type[_Buffer], *arguments: Any) -> _Buffer:
        alias = super()._alias(_SHARED_KINDS[kind], *arguments)
        alias._join(self._turns)
        return cast(_Buffer, alias)


_SHARED_KINDS: dict[type[CLBuffer], type[_SharedBuffer]] = {
    kind: type(kind.__name__, bases, {})
    for kind, bases in {
        CLBuffer: (_SharedBuffer,),
        CLSubBuffer: (_SharedBuffer, CLSubBuffer),
        CLBufferView: (_SharedBuffer, CLBufferView),
    }.items()
}


class CLGLObject(_TakingTurns):
    """A buffer or image that mirrors an OpenGL object.

    It can be set as a kernel's argument at any time. A command that uses it raises CLException
    unless it has been acquired. Releasing it leaves the OpenGL object alone.

    Threads:
        Acquire it and hand it back on the thread where its OpenGL context is current. In between,
        any thread may use it.
    """

    @property
    def gl_object_id(self) -> int:
        """OpenGL's name for the object."""
        return self._turns.source.id

    @property
    def is_acquired(self) -> bool:
        """Whether commands may use it now."""
        return self._handle is not None


class CLGLBuffer(CLGLObject, _SharedBuffer):
    """A CLBuffer over an OpenGL buffer object.

    Its views, clones and sub-buffers are acquired and handed back with it.
    """


class CLGLImage2d(CLGLObject, CLImage2d):
    """A CLImage2d over an OpenGL renderbuffer. Row 0 is the bottom one, as in OpenGL."""


class CLGLTexture(CLGLObject):
    """The base class of shared 2D and 3D textures."""

    @property
    def _texture(self) -> calls.Texture:
        return cast("calls.Texture", self._turns.source)

    @property
    def texture_target(self) -> int:
        """OpenGL's target for the texture, such as `GL_TEXTURE_2D`."""
        return self._texture.target

    @property
    def mip_map_level(self) -> int:
        """The level that it mirrors."""
        return self._texture.level


class CLGLTexture2d(CLGLTexture, CLImage2d):
    """A CLImage2d over one level of an OpenGL texture."""


class CLGLTexture3d(CLGLTexture, CLImage3d):
    """A CLImage3d over one level of an OpenGL texture."""


def mirror(
    shared: _Shared, gl: calls.Context, source: calls.Buffer | calls.Texture | calls.Renderbuffer
) -> _Shared:
    shared._join(_Turns(gl, source))
    return shared


def checked(queue: MemoryCommands, objects: object, *, acquired: bool) -> list[CLGLObject]:
    listed: list[Any] = list(objects) if isinstance(objects, Iterable) else [objects]
    for each in listed:
        if not isinstance(each, CLGLObject):
            raise errors.CLInvalidGLObjectException(
                f"expected what a CLGLContext's create_from_gl_* methods give, got {describe(each)}"
            )
        if session_of(each) is not session_of(queue):
            raise errors.CLInvalidContextException(f"{each!r} belongs to another context")
        if each.is_released or (acquired and not each.is_acquired):
            each._refuse()
        if each.is_acquired and not acquired:
            raise errors.CLInvalidOperationException(
                f"{each!r} is already acquired; call queue.put_release_gl_objects() first"
            )
        with _source_of(each):
            pass
    return list(dict.fromkeys(listed))


def _room_for(shared: CLGLObject) -> Array:
    return np.empty(shared.shape, shared.dtype)


@contextmanager
def _source_of(shared: CLGLObject) -> Iterator[calls.Buffer | calls.Texture | calls.Renderbuffer]:
    turns = shared._turns
    with turns.gl.current(str(turns.source)):
        yield turns.source


def acquire(queue: MemoryCommands, objects: list[CLGLObject], wait_for: WaitFor) -> None:
    """If OpenGL refuses any, none is acquired."""
    contents = [_room_for(each) for each in objects]
    for each, data in zip(objects, contents, strict=True):
        with _source_of(each) as source:
            source.read(data)
    for each, data in zip(objects, contents, strict=True):
        each._turns.upload = None
        each._turns.change(is_acquired=True)
        events = CLEventList()
        if isinstance(each, CLImage):
            queue.put_write_image(each, False, source=data, wait_for=wait_for, events=events)
        elif isinstance(each, CLBuffer):
            queue.put_write_buffer(each, False, source=data, wait_for=wait_for, events=events)
        each._turns.upload = progress_of(events[0])


def _has_arrived(upload: Progress | None) -> bool:
    """It may be on another queue. If it was cancelled, the device has only stale contents."""
    if upload is None:
        return False
    upload.wait()
    return upload.error is None


def release(queue: MemoryCommands, objects: list[CLGLObject], wait_for: WaitFor) -> None:
    """All go back to OpenGL, even if a command has failed; then they are as OpenGL left them."""
    try:
        for each in objects:
            has_arrived, data = _has_arrived(each._turns.upload), _room_for(each)
            if isinstance(each, CLImage):
                queue.put_read_image(each, out=data, wait_for=wait_for)
            elif isinstance(each, CLBuffer):
                queue.put_read_buffer(each, out=data, wait_for=wait_for)
            if has_arrived:
                with _source_of(each) as source:
                    source.write(data)
    finally:
        for each in objects:
            each._turns.change(is_acquired=False)
        session_of(queue).forget_launches()
