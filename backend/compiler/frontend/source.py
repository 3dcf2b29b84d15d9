"""Source text made ready for the lexer, and the way back from an offset in it to a line."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING

from ..ir import Site

if TYPE_CHECKING:
    from .tokens import Token

_SPLICE = re.compile(r"\\[ \t]*\n")
_TRIGRAPH = re.compile(r"\?\?([=/'()!<>-])")
_TRIGRAPHS = dict(zip("=/'()!<>-", "#\\^[]|{}~", strict=True))
# A quote that is never closed runs to the end of its line, which keeps matching linear.
QUOTED = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"""
# Quoted text is matched only so that a comment mark inside it is passed over.
_IGNORED = re.compile(rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|\x00|\ufeff|{QUOTED}")


class Source:
    """One reading of a piece or a header. A header that is included twice has two.

    `text` has no line splices, and its comments, NULs and stray BOMs are blanked out, so that
    each newline in it ends a logical line.
    """

    __slots__ = ("_renumberings", "_starts", "included_at", "name", "open_comment", "raw", "text")

    def __init__(self, name: str, raw: str, included_at: Token | None = None) -> None:
        raw = raw.removeprefix("\ufeff")
        if "\r" in raw:
            raw = raw.replace("\r\n", "\n").replace("\r", "\n")
        if "??" in raw:
            raw = _TRIGRAPH.sub(lambda match: _TRIGRAPHS[match[1]], raw)
        self.name = name
        self.raw = raw
        self.included_at = included_at
        self.open_comment: int | None = None
        """The offset of a comment that never ends."""
        self._starts: list[int] = []
        self._renumberings = [(0, name, 0)]
        text = _SPLICE.sub("", raw) if "\\" in raw else raw
        self.text = _IGNORED.sub(self._blank, text)

    def _blank(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] in "\"'":
            return found
        if found.startswith("/*") and not found.endswith("*/", 2):
            self.open_comment = match.start()
        return " " * len(found)

    def physical_line(self, offset: int) -> int:
        """The line in `raw`, counted from 1, whatever `#line` says."""
        if not self._starts:
            lines = self.raw.split("\n")[:-1]
            is_spliced = len(self.text) != len(self.raw)
            lengths = map(_spliced_length, lines) if is_spliced else [len(it) + 1 for it in lines]
            self._starts = list(accumulate(lengths, initial=0))
        return bisect_right(self._starts, offset)

    def line_starts(self, start: int, end: int) -> list[int]:
        """Where physical lines begin between two offsets, counted from the first."""
        first, last = self.physical_line(start), self.physical_line(end)
        return [offset - start for offset in self._starts[first:last]]

    def site(self, offset: int) -> Site:
        line = self.physical_line(offset)
        renumberings = self._renumberings
        latest = bisect_right(renumberings, (offset + 1,)) - 1 if len(renumberings) > 1 else 0
        _, name, shift = renumberings[latest]
        return Site(name, line + shift, offset - self._starts[line - 1] + 1)

    def renumber(self, newline: int, line: int, name: str | None) -> None:
        """Carry out the `#line` directive that ends at the offset `newline`."""
        name = self._renumberings[-1][1] if name is None else name
        self._renumberings.append((newline + 1, name, line - self.physical_line(newline) - 1))

    def line_text(self, line: int) -> str:
        """A physical line as the user wrote it."""
        return "".join(self.raw.split("\n", line)[line - 1 : line])


def _spliced_length(line: str) -> int:
    trimmed = line.rstrip(" \t")
    return len(trimmed) - 1 if trimmed[-1:] == "\\" else len(line) + 1
