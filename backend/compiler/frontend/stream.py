"""The preprocessor's output, most of whose tokens are not objects until they are asked for.

After an edit, or with a share of a large source, the parser reads only a part of them.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from .lexer import Stretch
from .tokens import Token


class Run(NamedTuple):
    """A part of a stretch."""

    stretch: Stretch
    start: int
    end: int
    has_macros: bool = False

    def tokens(self) -> list[Token]:
        return self.stretch.tokens(self.start, self.end)


class Stream:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.pragmas: set[int] = set()
        """The indices of the tokens of that kind."""
        self.expanded_size = 0
        """The characters of the tokens that were added as objects."""
        self._starts = [0]
        self._parts: list[Run | list[Token]] = [[]]

    def __len__(self) -> int:
        return len(self.texts)

    def add_run(self, run: Run) -> None:
        self._starts.append(len(self.texts))
        self._parts.append(run)
        self.texts += run.stretch.texts[run.start : run.end]

    def add(self, tokens: list[Token]) -> None:
        start = len(self.texts)
        self._starts.append(start)
        self._parts.append(tokens)
        self.texts += (texts := [token.text for token in tokens])
        self.expanded_size += sum(map(len, texts))
        self.pragmas.update(n for n, token in enumerate(tokens, start) if token.kind == "pragma")

    def token(self, index: int) -> Token:
        number = bisect_right(self._starts, index) - 1
        part, index = self._parts[number], index - self._starts[number]
        return part.stretch.token(part.start + index) if isinstance(part, Run) else part[index]

    def tokens(self, start: int = 0, end: int | None = None) -> list[Token]:
        end, found = len(self.texts) if end is None else end, list[Token]()
        for number in range(bisect_right(self._starts, start) - 1, len(self._parts)):
            part, origin = self._parts[number], self._starts[number]
            if origin >= end:
                break
            first, last = max(start - origin, 0), end - origin
            if isinstance(part, Run):
                found += part.stretch.tokens(part.start + first, min(part.start + last, part.end))
            else:
                found += part[first:last]
        return found
