"""Compiles a module one function at a time, so that a function met before costs nothing.

About half of a kernel's first code is in functions that it calls: gathers, fault reports, and
shared built-ins such as `pow`. They recur from kernel to kernel and from edit to edit, and LLVM
takes most of a build's time. Each is named by a digest of its text, which has its callees' names.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial
from graphlib import TopologicalSorter
from typing import NamedTuple

from ..parallel import on_threads
from .efforts import Effort
from .llvm import Target, compile_module
from .text import INTERNAL_NAME, Module, trailer

_INTERNAL = "define internal "
_MOST_OPTIMISED_LINES = 20_000
"""In all of a kernel's functions. Optimising more would delay its first launch by seconds."""
_MOST_KEPT_BYTES = 16 << 20


class Objects(NamedTuple):
    """Object files, each of which refers only to those before it."""

    helpers: tuple[bytes, ...]
    entries: bytes
    own_bytes: int
    """Of those with the kernel's own statements."""


class _Piece(NamedTuple):
    """One function as a module of its own."""

    text: str
    target: Target
    effort: Effort
    recurs: bool = True
    """A kernel's own statements seldom do."""


class _Kept(dict[_Piece, bytes]):
    size = 0

    def find(self, piece: _Piece) -> bytes | None:
        """Code made with more effort serves as well."""
        return self.get(piece._replace(effort=Effort.QUICK)) or self.get(piece)

    def add(self, piece: _Piece, code: bytes) -> None:
        if self.size > _MOST_KEPT_BYTES:
            self.clear()
            self.size = 0
        self[piece] = code
        self.size += len(piece.text) + len(code)


_kept = _Kept()


def _compile_all(pieces: list[_Piece]) -> list[bytes]:
    codes = {piece: code for piece in pieces if (code := _kept.find(piece))}
    missing = sorted({*pieces} - codes.keys(), key=lambda piece: -len(piece.text))
    for is_quick in True, False:  # threads side by side must need the same of LLVM's switches
        alike = [piece for piece in missing if (piece.effort <= Effort.QUICK) == is_quick]
        made = on_threads([partial(compile_module, it.text, it.target, it.effort) for it in alike])
        codes.update(zip(alike, made, strict=True))
    for piece in missing:
        if piece.recurs:
            _kept.add(piece, codes[piece])
    return [codes[piece] for piece in pieces]


def compile_functions(
    module: Module, effort_for: Callable[[str], Effort], entry_effort: Effort | None = None
) -> Objects:
    """`entry_effort` is for the entry points, in place of what `effort_for` gives."""
    symbols: dict[str, str] = {}
    needs: dict[str, str] = {}
    """What a user of each symbol must hold: a function's declaration, or a copy of a constant."""

    def rename(text: str) -> str:
        return INTERNAL_NAME.sub(lambda name: symbols.get(name[0], "@itself"), text)

    def whole(text: str, names: list[str]) -> str:
        used = dict.fromkeys(symbols[name] for name in names)
        return "\n".join([*map(needs.__getitem__, used), text, trailer(module.target)])

    is_huge = sum(text.count("\n") for text in module.definitions) > _MOST_OPTIMISED_LINES
    pieces: dict[str, _Piece] = {}
    entries = []
    for definition in _callees_first(module.definitions):
        if definition.startswith("@"):
            name, _, value = definition.partition(" ")  # the value is data, whatever it spells
            symbol = symbols[name] = _symbol(value)
            needs[symbol] = f"{symbol} {value}"
        elif definition.startswith(_INTERNAL):
            name, *names = INTERNAL_NAME.findall(definition)
            text = rename(definition).removeprefix(_INTERNAL)
            # With a name that stays, the entry point that calls it is the same for other kernels.
            symbol = symbols[name] = name if name in module.own else _symbol(text)
            text = text.replace("@itself", symbol)
            needs[symbol] = "declare hidden " + text[: text.index(" {\n")]
            text = whole(f"define hidden {text}", names)
            is_rare = "optnone" in needs[symbol].split()
            effort = Effort.MINIMAL if is_rare or is_huge else effort_for(definition)
            pieces[symbol] = _Piece(text, module.target, effort, name not in module.own)
        else:
            entries.append(definition)
    text = "\n".join(entries)
    text = whole(rename(text), INTERNAL_NAME.findall(text))
    entry = _Piece(text, module.target, entry_effort or effort_for(text), bool(module.own))
    every = [*pieces.values(), entry]
    *helpers, last = codes = _compile_all(every)
    own = (len(code) for piece, code in zip(every, codes, strict=True) if not piece.recurs)
    return Objects(tuple(helpers), last, sum(own))


def _callees_first(definitions: list[str]) -> list[str]:
    functions = {
        names[0]: (text, names[1:])
        for text in definitions
        if text.startswith(_INTERNAL) and (names := INTERNAL_NAME.findall(text))
    }
    order = TopologicalSorter({name: uses for name, (_, uses) in functions.items()}).static_order()
    others = [text for text in definitions if not text.startswith(_INTERNAL)]
    return others + [functions[name][0] for name in order if name in functions]


def _symbol(text: str) -> str:
    return f"@s{hashlib.sha256(text.encode()).hexdigest()[:32]}"
