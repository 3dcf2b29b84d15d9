"""The four callback interfaces. Wherever one is asked for, a plain callable does as well."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jocl import CLEvent, CLMemory, CLProgram


class BuildProgramCallback(ABC):
    """Hears that a build, compile or link has ended, on the context's callback thread."""

    @abstractmethod
    def build_program_callback(self, program: CLProgram) -> object:
        """Called exactly once for each accepted build: success, failure or cancellation.

        Runs on the context's callback thread, or the dispatcher's if one was given. It may block.
        """


class CreateContextCallback(ABC):
    """Hears of every error in a context, on the context's callback thread."""

    @abstractmethod
    def create_context_callback(self, errinfo: str, private_info: bytes, cb: int) -> object:
        """Called for each failed call, failed build and kernel fault; `cb` is `len(private_info)`.

        Runs on the context's callback thread, or the dispatcher's if one was given. It may block.
        """


class CLEventListener(ABC):
    """Hears that a command has ended, on the context's callback thread."""

    @abstractmethod
    def event_state_changed(self, event: CLEvent, status: int) -> object:
        """Called exactly once, with COMPLETE or a negative code; `event.exception` says why.

        Runs on the context's callback thread, or the dispatcher's if one was given. It may block.
        """


class CLMemObjectListener(ABC):
    """Hears that device memory has been freed, on the context's callback thread."""

    @abstractmethod
    def memory_deallocated(self, memory: CLMemory) -> object:
        """Called exactly once, when `memory` is released and no command uses it any more.

        Runs on the context's callback thread, or the dispatcher's if one was given. It may block.
        """
