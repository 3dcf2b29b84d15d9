"""Copies that are too large for the cache. Native code: see this package's docstring."""

from __future__ import annotations

from . import primitives as c

LINE = 64


def stream(target: int, source: int, size: int) -> None:
    """Writing past the cache saves reading the target first, which is a third of the traffic."""
    done = min(-target & (LINE - 1), size)
    c.memmove(target, source, done)
    while done + LINE <= size:
        c.stream_line(target + done, source + done)
        done += LINE
    c.memmove(target + done, source + done, size - done)
    c.end_stream()
