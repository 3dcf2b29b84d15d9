"""Reads the memory of a process and of its children from Linux's /proc."""

from __future__ import annotations

import contextlib
from pathlib import Path


def family_memory(parent: int, field: str) -> list[float]:
    """Megabytes of a field such as "VmRSS", the parent's first."""
    found = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # the process has ended
            status = dict(line.split(":", 1) for line in path.read_text().splitlines())
            if parent in (int(status["Pid"]), int(status["PPid"])) and field in status:
                found.append((int(status["Pid"]) != parent, int(status[field].split()[0]) / 1024))
    return [megabytes for _, megabytes in sorted(found)]
