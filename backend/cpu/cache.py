"""The disk cache: bounded, shared between processes, and never a cause of failure.

An entry is a file named by its key, which starts with a checksum and is renamed into place.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from .. import registry
from ..errors import CLInvalidValueException
from . import host, system

DEFAULT_MEGABYTES = 256
_BLOCK = 4096
_CHECKSUM_BYTES = 32
# Nothing else in the folder is counted or removed. The suffix is that of an unfinished write.
_ENTRY_NAME = re.compile(r"[0-9a-f]{40}\.jocl(\.\d+-\d+)?")
# This file gains a byte for each block written, which tells all processes when to tidy up.
_GROWTH = "growth.jocl"
_BURST_SECONDS = 0.002
_PAUSE_SECONDS = 0.0001
_WRITE_DELAY = 0.01  # seconds, by which a first launch may be over; an exit waits for it too
_SLACK = 8  # an eighth of the limit is kept free for what is written in between


class Usage(NamedTuple):
    folder: str
    entries: int
    size: int
    """In bytes, as is the limit."""
    limit: int


def folder() -> str:
    return system.current.cache_folder()


def limit() -> int:
    setting = os.environ.get("JOCL_CACHE_SIZE", "").strip() or str(DEFAULT_MEGABYTES)
    if not setting.isdecimal():
        message = (
            f"JOCL_CACHE_SIZE is {setting!r}, but must be a number of megabytes, or 0 for none"
        )
        raise CLInvalidValueException(message)
    return int(setting) << 20


def key(*parts: object) -> str:
    """The parts are strings, numbers and containers of those. The compiler's version is added."""
    return hashlib.sha256(ascii((host.stamp(), parts)).encode()).hexdigest()[:40]


def _path(key: str, place: str) -> str:
    return os.path.join(place, f"{key}.jocl")


def _growth(place: str) -> str:
    return os.path.join(place, _GROWTH)


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


class _Burst:
    """Lets other threads run during a long series of reads, as for a program of many kernels.

    Each of those gives up the GIL too briefly for a waiting thread to take it. Yet it restarts that
    thread's timer, so the interpreter never forces a switch, and a window would freeze meanwhile.
    """

    def __init__(self) -> None:
        self._start = self._latest = 0.0

    def give_way(self) -> None:
        now = time.perf_counter()
        if now - self._latest > _BURST_SECONDS:
            self._start = now
        elif now - self._start > _BURST_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._start = now = time.perf_counter()
        self._latest = now


_burst = _Burst()
_unwritten: dict[tuple[str, str], tuple[int, bytes]] = {}
"""By folder and key, the size limit and the data."""
_flushing = threading.Lock()
_timers: dict[int, threading.Timer] = {}
"""At most one, which `setdefault` puts here without a lock."""


def read(key: str) -> bytes | None:
    if not limit():
        return None
    path = _path(key, place := folder())
    if unwritten := _unwritten.get((place, key)):
        return unwritten[1]
    _burst.give_way()
    try:
        with system.current.hold_cache(_growth(place), to_replace=False):
            with open(path, "rb", buffering=0) as file:
                content = file.readall()
            with contextlib.suppress(OSError):
                os.utime(path)  # the least recently used go first
    except OSError:
        return None
    data = content[_CHECKSUM_BYTES:]
    return data if content[:_CHECKSUM_BYTES] == _checksum(key, data) else None


def write(key: str, data: bytes) -> None:
    _write(folder(), key, limit(), data)


def write_soon(entries: Mapping[str, bytes]) -> None:
    """For a thread that the application waits for, as a write takes half a millisecond or more."""
    place, most = folder(), limit()
    _unwritten.update({(place, key): (most, data) for key, data in entries.items()})
    timer = threading.Timer(_WRITE_DELAY, _flush_when_due)
    # A forked worker of multiprocessing runs no exit handlers, but waits for such a thread.
    timer.name, timer.daemon = "jocl-cache", False
    if _timers.setdefault(0, timer) is timer:
        try:
            timer.start()
        except RuntimeError:  # without a thread, they are written at the exit
            _timers.clear()


def _flush_when_due() -> None:
    _timers.clear()  # first, or an entry that came meanwhile would have no timer
    flush()


def flush() -> None:
    """Writes what `write_soon` has left."""
    with _flushing:
        for (place, key), entry in list(_unwritten.items()):
            _write(place, key, *entry)
            if _unwritten.get((place, key)) is entry:
                _unwritten.pop((place, key), None)


def _write(place: str, key: str, most: int, data: bytes) -> None:
    slack = most // _SLACK
    if len(data) >= most - slack:
        return
    path, growth = _path(key, place), _growth(place)
    unfinished = f"{path}.{os.getpid()}-{threading.get_ident()}"
    try:
        os.makedirs(place, 0o700, exist_ok=True)
        with open(unfinished, "wb") as file:
            size = file.write(_checksum(key, data) + data)
        with system.current.hold_cache(growth, to_replace=True):
            os.replace(unfinished, path)
        with open(growth, "ab", buffering=0) as counter:
            counter.write(bytes(_on_disk(size) // _BLOCK))
            is_due = counter.tell() * _BLOCK > slack
        if is_due:
            os.truncate(growth, 0)
            _trim(place, most - slack)
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(unfinished)


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK


def _entries(place: str) -> list[tuple[int, int, str]]:
    """The time of last use, size and path of each."""
    found = []
    with contextlib.suppress(OSError), os.scandir(place) as listing:
        for entry in listing:
            if _ENTRY_NAME.fullmatch(entry.name):
                with contextlib.suppress(OSError):  # another process has removed it
                    status = entry.stat()
                    found.append((status.st_mtime_ns, _on_disk(status.st_size), entry.path))
    return found


def _trim(place: str, room: int) -> None:
    """Removes all that it can before it raises OSError: on Windows an open file must stay."""
    refusal = None
    for _, size, path in sorted(_entries(place), reverse=True):
        room -= size
        if room < 0:
            try:
                with contextlib.suppress(FileNotFoundError):
                    os.remove(path)
            except OSError as error:
                refusal = error
    if refusal:
        raise refusal


def usage() -> Usage:
    flush()
    entries = _entries(folder())
    return Usage(folder(), len(entries), sum(size for _, size, _ in entries), limit())


def clear() -> None:
    """Raises OSError if an entry cannot be removed."""
    flush()
    _trim(folder(), -1)


def _forget_after_fork() -> None:
    """The parent writes them, and may have been doing so."""
    global _flushing
    _flushing = threading.Lock()
    _unwritten.clear()
    _timers.clear()


registry.at_exit(flush)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
