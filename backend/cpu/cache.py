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
from typing import NamedTuple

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


def _path(key: str) -> str:
    return os.path.join(folder(), f"{key}.jocl")


def _growth() -> str:
    return os.path.join(folder(), _GROWTH)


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


def read(key: str) -> bytes | None:
    if not limit():
        return None
    path = _path(key)
    _burst.give_way()
    try:
        with system.current.hold_cache(_growth(), to_replace=False):
            with open(path, "rb", buffering=0) as file:
                content = file.readall()
            with contextlib.suppress(OSError):
                os.utime(path)  # the least recently used go first
    except OSError:
        return None
    data = content[_CHECKSUM_BYTES:]
    return data if content[:_CHECKSUM_BYTES] == _checksum(key, data) else None


def write(key: str, data: bytes) -> None:
    slack = limit() // _SLACK
    if len(data) >= limit() - slack:
        return
    path = _path(key)
    unfinished = f"{path}.{os.getpid()}-{threading.get_ident()}"
    growth = _growth()
    try:
        os.makedirs(folder(), 0o700, exist_ok=True)
        with open(unfinished, "wb") as file:
            size = file.write(_checksum(key, data) + data)
        with system.current.hold_cache(growth, to_replace=True):
            os.replace(unfinished, path)
        with open(growth, "ab", buffering=0) as counter:
            counter.write(bytes(_on_disk(size) // _BLOCK))
            is_due = counter.tell() * _BLOCK > slack
        if is_due:
            os.truncate(growth, 0)
            _trim(limit() - slack)
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(unfinished)


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK


def _entries() -> list[tuple[int, int, str]]:
    """The time of last use, size and path of each."""
    found = []
    with contextlib.suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            if _ENTRY_NAME.fullmatch(entry.name):
                with contextlib.suppress(OSError):  # another process has removed it
                    status = entry.stat()
                    found.append((status.st_mtime_ns, _on_disk(status.st_size), entry.path))
    return found


def _trim(room: int) -> None:
    """Removes all that it can before it raises OSError: on Windows an open file must stay."""
    refusal = None
    for _, size, path in sorted(_entries(), reverse=True):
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
    entries = _entries()
    return Usage(folder(), len(entries), sum(size for _, size, _ in entries), limit())


def clear() -> None:
    """Raises OSError if an entry cannot be removed."""
    _trim(-1)
