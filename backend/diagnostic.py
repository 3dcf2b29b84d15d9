"""What a compiler has to say about a source, in the same form on every backend."""

from __future__ import annotations

from .quick_dataclasses import public_dataclass


@public_dataclass(frozen=True)
class Diagnostic:
    """One message from a compiler. Lines and columns count from 1, and 0 means unknown.

    Threads:
        It is immutable, so any thread may use it.
    """

    file: str
    """The name of the source or header."""
    line: int
    """The line in that file."""
    column: int
    """The column in that line."""
    severity: str
    """One of "error", "warning" and "note"."""
    message: str
    """The text, without the position or the severity."""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return f"{place}{': ' if place else ''}{self.severity}: {self.message}"
