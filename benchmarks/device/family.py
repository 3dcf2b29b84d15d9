"""Reads the memory and the processor time of a process and of its children from Linux's /proc."""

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


def family_time(parent: int) -> int:
    """In clock ticks."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            _, its_parent, *others = path.read_text().rpartition(") ")[2].split()
            if parent in (int(path.parent.name), int(its_parent)):
                total += sum(map(int, others[9:11]))
    return total
