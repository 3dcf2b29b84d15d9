"""What a compiler has to say about a source, in the same form on every backend."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """One compiler message. Lines and columns count from 1; 0 means that there is none."""

    file: str
    line: int
    column: int
    severity: str
    """One of "error", "warning" and "note"."""
    message: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return f"{place}{': ' if place else ''}{self.severity}: {self.message}"
