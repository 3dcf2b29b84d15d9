"""Cuts source text into tokens, and writes tokens back as text.

A stretch of text is cut by one regular expression and one pass of `map`, with no Python loop.
Text that is no token of C gets the kind "stray", which is an error only if it survives
preprocessing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import repeat

from .source import QUOTED, Source
from .tokens import Token

_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}", "%:": "#", "%:%:": "##"}
_NAME_PART = r"[\w$\u0300-\u036f]"  # with the accents that some editors store apart
_UNIVERSAL = r"\\(?:u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})"
# A token with the space before it. The first three choices are short cuts for the most common.
_TOKEN = re.compile(
    rf"""(\s*(?:
        [(),;\[\]{{}}]
      | [A-Za-z_][A-Za-z0-9_]*(?=[\n (-/:-?\[\]])
      | [-+*/=<>.](?=[ (A-Za-z_])
      | [0-9][\w.]*(?:(?<=[eEpP])[+-][\w.]*)*
      | \.[0-9][\w.]*(?:(?<=[eEpP])[+-][\w.]*)*
      | ->|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|\.\.\.|\#\#|%:%:|<:|:>|<%|%>|%:
      | (?:[LuU]|u8(?="))?(?:{QUOTED})
      | (?:[\w$]|{_UNIVERSAL})(?:{_NAME_PART}|{_UNIVERSAL})*
      | \S
    ))""",
    re.VERBOSE,
)
_KIND = re.compile(
    rf"""(?P<number>\.?[0-9].*)
      | (?P<name>(?!\d)[\w$]{_NAME_PART}*)
      | (?P<spelled>(?:{_NAME_PART}|{_UNIVERSAL})+)
      | (?P<string>(?:[LuU]|u8)?"[^"\\]*(?:\\.[^"\\]*)*")
      | (?P<char>[LuU]?'[^'\\]*(?:\\.[^'\\]*)*')
      | (?P<digraph><:|:>|<%|%>|%:|%:%:)
      | (?P<punct>[-+*/%&|^<>=!~?:;,.\#()\[\]{{}}]+)""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r'\\(["\\])')


class _Kinds(dict[str, str]):
    """The kind of each spelling, remembered because a program repeats few of them often."""

    def __missing__(self, text: str) -> str:
        match = _KIND.fullmatch(text)
        kind = (match and match.lastgroup) or "stray"
        if len(self) > 100_000:
            self.clear()
        if len(text) < 64:
            self[text] = kind
        return kind


_KINDS = _Kinds()
kind_of = _KINDS.__getitem__
_RESPELLED = frozenset(("digraph", "spelled"))


def _plain(text: str) -> str:
    """A digraph as its punctuator, and a name with the letters that its `\\u` escapes stand for."""
    if _KINDS[text] == "spelled":
        name = re.sub(_UNIVERSAL, lambda escape: chr(int(escape[0][2:], 16)), text)
        return name if _KINDS[name] == "name" else "\\"
    return _DIGRAPHS.get(text, text)


class Stretch:
    """Some text, cut into tokens. Making their objects takes longer, and is left until needed."""

    def __init__(self, source: Source, start: int, end: int, most: int) -> None:
        """It stops soon after `most` tokens."""
        text = source.text[start:end].rstrip()
        could_exceed = len(text) > most  # only the slower `split` can stop early
        pieces = _TOKEN.split(text, most + 1)[1::2] if could_exceed else _TOKEN.findall(text)
        self._source, self._pieces, self._cursor = source, pieces, (0, start)
        spellings = {piece: piece.lstrip() for piece in set(pieces)}
        self.kinds = set(map(kind_of, spellings.values()))
        if not _RESPELLED.isdisjoint(self.kinds):
            spellings = {piece: _plain(each) for piece, each in spellings.items()}
            self.kinds = set(map(kind_of, spellings.values()))
        self.spellings = set(spellings.values())
        self.texts = list(map(spellings.__getitem__, pieces))

    def tokens(self, start: int = 0, end: int | None = None) -> list[Token]:
        pieces, texts = self._pieces[start:end], self.texts[start:end]
        # A call of `__init__` for each would take a third longer.
        tokens, source = list(map(Token.__new__, repeat(Token, len(texts)))), self._source
        offset = self._offset(start)
        for token, text, piece in zip(tokens, texts, pieces, strict=True):
            token.kind, token.text, token.source, token.expansion = _KINDS[text], text, source, None
            token.space = space = piece[: -len(piece.lstrip())]
            token.offset = offset + len(space)
            offset += len(piece)
        return tokens

    def token(self, index: int) -> Token:
        return self.tokens(index, index + 1)[0]

    def _offset(self, index: int) -> int:
        """Of a piece. It counts from the last one asked for, as readers mostly move on."""
        known, offset = self._cursor
        if index < known:
            offset -= len("".join(self._pieces[index:known]))
        else:
            offset += len("".join(self._pieces[known:index]))
        self._cursor = index, offset
        return offset


def tokenize_all(source: Source) -> list[Token]:
    return Stretch(source, 0, len(source.text), len(source.text)).tokens()


def single_token(text: str) -> tuple[str, str] | None:
    """The kind and text of the one token that `text` spells, if it does."""
    if _TOKEN.split(text, 1)[-1]:
        return None
    text = _plain(text)
    kind = _KINDS[text]
    return None if kind == "stray" else (kind, text)


def spell(tokens: Iterable[Token]) -> str:
    """The tokens on one line, with a space wherever they had any."""
    return "".join(f" {token.text}" if token.space else token.text for token in tokens).lstrip()


def quote(text: str) -> str:
    """A string literal that holds `text`."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def unquote(literal: str) -> str:
    """The inside of a string literal, with quotes and backslashes unescaped."""
    return _ESCAPE.sub(r"\1", literal[1:-1])


def render(tokens: Sequence[Token]) -> str:
    """Preprocessed source that compiles to the same program, with the same line numbers."""
    parts: list[str] = []
    file, line = None, 0
    previous = None
    for token in tokens:
        if token.kind == "end":
            break
        site = token.site
        after_pragma = previous is not None and previous.kind == "pragma"
        new_line = token.kind == "pragma" or after_pragma
        if site.file == file and line < site.line <= line + 8:
            parts.append("\n" * (site.line - line) + " " * (site.column - 1))
        elif site.file != file or site.line > line or new_line:
            parts.append(f"\n#line {site.line} {quote(site.file)}\n" + " " * (site.column - 1))
        else:
            # An argument of a macro call that spans lines stays on the line reached so far.
            site = site._replace(line=line)
            if previous and (token.space or _would_merge(previous.text, token.text)):
                parts.append(" ")
        file, line, previous = site.file, site.line, token
        parts.append(_pragma_line(token.text) if token.kind == "pragma" else token.text)
    return "".join(parts).lstrip("\n") + "\n"


def _would_merge(left: str, right: str) -> bool:
    joined = left + right
    return joined[:2] in ("//", "/*", "..") or _TOKEN.split(joined, 1)[1] != left


def _pragma_line(text: str) -> str:
    words = text.split()
    if words[0] == "pack":
        return f"#pragma pack({', '.join(words[1:])})"
    if words[0] == "EXTENSION":
        return f"#pragma OPENCL EXTENSION {words[1]} : {words[2]}"
    return f"#pragma OPENCL {text}" if words[0] == "FP_CONTRACT" else f"#pragma {text}"
