"""Finds the function definitions among a unit's tokens without parsing, and fingerprints each.

A definition's key covers all that checking it depends on: its tokens and their layout, the heads of
the functions that it names, and everything at program scope that is not a function's definition.
It does not cover where the definition stands, or any other function's body.
"""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count

from ...quick_dataclasses import dataclass
from ..ir import Site
from .lexer import kind_of
from .parser.attributes import ATTRIBUTE_KEYWORDS
from .stream import Stream

_STRUCTURE = frozenset("{};")
_DEPTH_CHANGE = {")": 1, "(": -1}
_NOT_EXPORTED = frozenset(("static", "overloadable", "__overloadable__"))
_MOVES_LINES = re.compile(r"(?:#|%:)\s*(?:include|line|\d)")


class _Names(dict[str, list["Definition"]]):
    """A unit's definitions by their names."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    def defining(self, texts: Iterable[str]) -> list[Definition]:
        return [each for name in sorted(self.keys() & texts) for each in self[name]]


@dataclass(eq=False, slots=True)
class Definition:
    name: str
    start: int
    end: int
    """These two are indices of tokens: its first, and the one after its `}`."""
    context: int
    """How many other declarations come before it."""
    head: list[str]
    names: _Names
    first: Site | None = None
    """None if its positions cannot be told from this one. Then it has no key either."""
    last: Site | None = None
    key: bytes = b""
    _mentions: list[Definition] | None = None

    @property
    def mentions(self) -> list[Definition]:
        """The definitions of the names in it, its own among them."""
        if self._mentions is None:
            self._mentions = self.names.defining(self.names.texts[self.start : self.end])
        return self._mentions

    def __len__(self) -> int:
        return self.end - self.start

    @property
    def looks_like_kernel(self) -> bool:
        return "kernel" in self.head or "__kernel" in self.head

    @property
    def looks_exported(self) -> bool:
        """Whether it is linked under its plain name."""
        return _NOT_EXPORTED.isdisjoint(self.head)


class Outline:
    """Odd declarations can mislead it, so the parser has to confirm what it has found."""

    def __init__(self, stream: Stream, options: str) -> None:
        self._stream = stream
        self._texts = texts = stream.texts
        self.definitions: list[Definition] = []
        self._by_file: dict[str, list[Definition]] = {}
        self.used_outside: list[Definition] = []
        """Those that another declaration may call, as in `sizeof`, or whose head defines a type."""
        self.is_complete = False
        """Whether it knows what each definition depends on."""
        self._others = others = [options]
        spans, named = [], _Names(texts)
        for name, start, body, end in self._declarations():
            while start < end and start in stream.pragmas:
                others.append(texts[start])
                start += 1
            if body:
                head = texts[start:body]
                self.definitions.append(Definition(name, start, end, len(others), head, named))
            else:
                others.append(" ".join(texts[start:end]))
                spans.append((start, end))
        starts = [each.start for each in self.definitions]
        for index in stream.pragmas:
            before = bisect_right(starts, index)
            is_within = before and index < self.definitions[before - 1].end
            if is_within and texts[index].startswith("pack"):  # it reaches out of the function
                return
        for each in self.definitions:
            named.setdefault(each.name, []).append(each)
        for start, end in spans:
            if not named.keys().isdisjoint(declaration := texts[start:end]):
                self.used_outside += named.defining(_outside_declarators(declaration))
        self.used_outside += [each for each in self.definitions if "{" in each.head]
        self.is_complete = True

    def _declarations(self) -> Iterator[tuple[str, int, int, int]]:
        """Each one's name and `{` if it defines a function, its start and its end."""
        texts, name, start, body, depth = self._texts, "", 0, 0, 0
        for index in compress(count(), map(_STRUCTURE.__contains__, texts)):
            text = texts[index]
            if text == "{":
                if not depth and (name := self._name_before(start, index)):
                    body = index
                depth += 1
            elif text == "}":
                depth -= 1
            if not depth and (body or text == ";"):
                yield name, start, body, index + 1
                start, body = index + 1, 0
        yield "", start, 0, len(texts)

    def _name_before(self, start: int, brace: int) -> str:
        """That of the function whose body the brace opens, or nothing."""
        texts, index = self._texts, brace - 1
        while index > start and texts[index] == ")":
            depth = 1
            while depth and index > start:
                index -= 1
                depth += _DEPTH_CHANGE.get(texts[index], 0)
            name = texts[index - 1]
            if name not in ATTRIBUTE_KEYWORDS:
                head = texts[start:index]
                is_plain = kind_of(name) == "name" and "=" not in head and "{" not in head
                return name if is_plain else ""
            index -= 2
        return ""

    def give_keys(self) -> None:
        """And positions. It takes about as long as cutting the source into tokens."""
        if not self.is_complete:
            return
        texts, context = self._texts, _digest(repr(self._others)).hex()
        heads = {each: " ".join(each.head) for each in self.definitions}
        for each in self.definitions:
            if layout := self._place(each):
                own = texts[each.start : each.end]
                seen = [f"{heads[other]}{other.start < each.start}" for other in each.mentions]
                each.key = _digest("\n".join([context, str(each.context), layout, *seen, *own]))

    def _place(self, definition: Definition) -> str:
        """Its text and where its lines break, if that fixes the positions of all its tokens."""
        first, last = self._stream.token(definition.start), self._stream.token(definition.end - 1)
        first = first.expansion.outermost if first.expansion else first
        source = first.source
        if last.expansion or last.source is not source:
            return ""
        text = source.text[first.offset : last.offset]
        if ("#" in text or "%:" in text) and _MOVES_LINES.search(text):
            return ""
        site = first.site
        neighbours = self._by_file.setdefault(site.file, [])
        if neighbours and site <= (neighbours[-1].last or site):  # `#line` has gone back
            return ""
        end = source.site(last.offset)
        definition.first, definition.last = site, end
        neighbours.append(definition)
        hides_breaks = text.count("\n") != end.line - site.line  # as in a comment
        breaks = source.line_starts(first.offset, last.offset) if hides_breaks else ""
        return f"{site.column} {breaks} {text}"

    def around(self, site: Site) -> Definition | None:
        """The definition with a key that holds a position."""
        definitions = self._by_file.get(site.file, [])
        index = bisect_right(definitions, site, key=lambda each: each.first or site)
        found = definitions[index - 1] if index else None
        return found if found and site <= (found.last or site) else None


def reached(roots: Iterable[Definition]) -> list[Definition]:
    """Those, and all that they may call."""
    found = list(roots)
    seen = set(found)
    for definition in found:
        for other in definition.mentions:
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def _outside_declarators(texts: list[str]) -> Iterable[str]:
    """Those of a declaration's tokens that could be part of an expression."""
    if not {"=", "[", "{"}.isdisjoint(texts):
        return texts
    return compress(texts, accumulate(_DEPTH_CHANGE.get(text, 0) for text in texts))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
