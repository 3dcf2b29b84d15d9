"""Rebuilding a program whenever one of its files is saved."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ._engine.building import Build
from ._engine.includes import includable
from ._engine.program_state import ProgramState
from .backend import errors
from .backend.options import OptionError, split_options
from .callbacks.delivery import Callback
from .callbacks.workers import Workers
from .resource import CLResource, use
from .sources import Text, read_sources

if TYPE_CHECKING:
    from .backend.interface import BuildRequest
    from .device import CLDevice
    from .program import CLProgram

_POLL_SECONDS = 0.05
"""Files are looked at this often, and a change counts once it has stood for this long."""
_SAVE_SECONDS = 0.5
"""How long a file may be missing or empty while an editor renames or rewrites it."""


class _Stamp(NamedTuple):
    modified: int
    changed: int
    size: int
    inode: int


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp | None]:
    stamps: dict[str, _Stamp | None] = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError):
            found = os.stat(path)
            stamps[path] = _Stamp(found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)
    return stamps


class CLProgramWatch(CLResource[ProgramState]):
    """The result of `CLProgram.watch`. Release it to stop watching.

    It also stops when its program or context is released. Unlike other resources, it keeps working
    if you do not keep it in a variable.

    Threads:
        It polls the files on a thread of its own. Any thread may release it.
    """

    _invalid = errors.CLInvalidOperationException

    def __init__(
        self,
        program: CLProgram,
        requests: Mapping[CLDevice, BuildRequest],
        options: str,
        callback: Callback,
        headers: Mapping[str, Text],
    ) -> None:
        super().__init__(program.context, use(program))
        self._program = program
        self._requests = requests
        self._folder = next(iter(requests.values())).folder
        self._header_paths = {
            name: os.path.abspath(given)
            for name, given in headers.items()
            if isinstance(given, os.PathLike)
        }
        self._options = options
        self._words: tuple[str, ...] = ()
        with suppress(OptionError):  # each build reports it
            self._words = split_options(options, use(program).sources.folders)
        self._callback = callback
        self._lock = threading.RLock()
        self._generation = 0
        self._is_calling = False
        self._build: Build | None = None
        self._session.adopt(self)
        self._seen = self._rebuild()
        Workers("jocl-watch", linger=0).submit(self._watch)

    @property
    def program(self) -> CLProgram:
        """The program that it builds."""
        return self._program

    @property
    def is_released(self) -> bool:
        """Whether it has been released, by itself or with its program or context."""
        return self._handle is None or self._program.is_released

    def release(self) -> None:
        """Stops watching and cancels its build in progress. No callback starts after this.

        It never waits. Releasing twice is harmless.
        """
        self._handle = None
        if self._build is not None:
            self._build.cancel()

    def _watch(self) -> None:
        latest, since = self._seen, time.monotonic()
        while True:
            time.sleep(_POLL_SECONDS)
            if self.is_released or self._session.is_closing or self._session.courier.is_silenced:
                return
            stamps = _stamps(self._seen)
            if stamps != latest:
                latest, since = stamps, time.monotonic()
                continue
            changed = [stamp for path, stamp in stamps.items() if stamp != self._seen[path]]
            is_in_mid_save = any(stamp is None or not stamp.size for stamp in changed)
            if not changed or (is_in_mid_save and time.monotonic() < since + _SAVE_SECONDS):
                continue
            with self._lock:
                if self._is_calling:  # the program must stay as that callback was told it is
                    continue
                self._generation += 1
            try:
                latest = self._seen = self._rebuild()
            except errors.CLException:
                if not (self._program.is_released or self.context.is_released):
                    raise

    def _rebuild(self) -> dict[str, _Stamp | None]:
        """Starts a build, and returns how its files stood before it could read them."""
        state = use(self._program)
        sources, obstacle = state.sources, ""
        stamps = _stamps([*(path for _, path in sources.files), *self._header_paths.values()])

        def reread(path: str, old: str) -> str:
            nonlocal obstacle
            try:
                return read_sources(Path(path)).text
            except (OSError, errors.CLException) as error:
                obstacle = f"cannot read {path}: {getattr(error, 'message', error)}"
                return old

        pieces, given = list(sources.pieces), dict(next(iter(self._requests.values())).headers)
        for index, path in sources.files:
            pieces[index] = pieces[index][0], reread(path, pieces[index][1])
        for name, path in self._header_paths.items():
            given[name] = reread(path, given[name])
        sources = sources._replace(pieces=tuple(pieces))
        state.replace_sources(sources)
        requests = {
            device: request._replace(sources=sources.pieces_from(self._folder), headers=given)
            for device, request in self._requests.items()
        }
        texts = [*(text for _, text in pieces), *given.values()]
        stamps = _stamps(includable(texts, self._words, [self._folder, *sources.folders])) | stamps
        deliver = self._callback._replace(function=partial(self._deliver, self._generation))
        build = Build(self._program, state, requests, self._options, deliver, None, obstacle)
        if self._words:
            build.use_words(self._words)
        self._build = build
        if self._handle is not None:
            build.start(supersede=True)
        return stamps

    def _deliver(self, generation: int, program: CLProgram) -> None:
        with self._lock:
            if self.is_released or generation != self._generation:
                return
            if program.build_cancelled or use(program).is_building:  # by the application
                return
            self._is_calling = True
        try:
            self._callback.function(program)
        finally:
            self._is_calling = False

    def _summary(self) -> str:
        return f"of {self._program!r}"
