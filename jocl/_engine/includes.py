"""The files that a build may read, found from its text alone so that it works for any backend."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..backend import source_text

_INCLUDE = re.compile(
    r"(?:(?:#|%:)(?:[ \t]|/\*[^*]*\*/)*include\b|__has_include\s*\()"
    r'\s*(?:"([^"\n]+)"|<([^>\n]+)>)?'
)
_NAME = re.compile(r'["<]([^"<>\n]+)[">]')
_WORD = re.compile(r"\w+")
_BARE_NAME = re.compile(
    r"(?:\A(?:-D)?\w+=|\bdefine[ \t]+\w+[ \t]|\binclude[ \t]+\w+\()[ \t]*([\w./-]+\.\w+)"
)
"""A name without quotes, in an option or a directive, for a macro to make a string of."""
_CONTINUATION = re.compile(r"\\\r?\n")


def includable(texts: Iterable[str], options: Sequence[str], folders: Sequence[str]) -> set[str]:
    """Every path where an `#include` may look, whether or not a file is there yet.

    Conditions are not evaluated. If a macro names a header, all that could be a name counts.
    """
    folders = [*folders, *(options[i + 1] for i, word in enumerate(options[:-1]) if word == "-I")]
    paths: set[str] = set()
    visited: set[str] = set()
    unsearched = [("", word) for word in options]
    words: set[str] = set()
    has_computed_name = False
    pending = [("", text) for text in texts]
    while pending:
        folder, text = pending.pop()
        text = _CONTINUATION.sub("", text)
        names = [(folder, quoted or angled) for quoted, angled in _INCLUDE.findall(text)]
        unsearched.append((folder, text))
        has_computed_name |= any(not name for _, name in names)
        if has_computed_name:
            for beside, earlier in unsearched:
                words.update(_WORD.findall(earlier))
                spelt = _NAME.findall(earlier) + _BARE_NAME.findall(earlier)
                names += [(beside, name) for name in spelt]
            names += [(folder, name) for name in _made_of(words, [folder, *folders])]
            unsearched.clear()
        for beside, name in names:
            for start in filter(None, [beside, *folders]) if name and "\0" not in name else ():
                # Not normalised, as ".." leads elsewhere after a symbolic link.
                path = os.path.join(start, name.replace("\\", "/"))
                paths.add(path)
                if os.path.isfile(path) and (real := os.path.realpath(path)) not in visited:
                    visited.add(real)
                    pending.append((os.path.dirname(path), _read(path)))
    return paths


def _made_of(words: set[str], folders: Sequence[str]) -> list[str]:
    """The files that a macro such as `STRING(NAME.h)` could name."""
    names: list[str] = []
    for folder in folders:
        with suppress(OSError):
            names += os.listdir(folder)
    return [name for name in names if "." in name and words.issuperset(name.split("."))]


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return source_text.decode(file.read())
    except OSError:  # the build says why
        return ""
