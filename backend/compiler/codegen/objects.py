"""Compiles a module one function at a time, so that a function met before costs nothing.

About half of a kernel's first code is in functions that it calls: gathers, fault reports, and
shared built-ins such as `pow`. They recur from kernel to kernel and from edit to edit, and LLVM
takes most of a build's time. Each is named by a digest of its text, which has its callees' names.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import lru_cache, partial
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
_REMEMBERED = 32
"""Texts, enough for the functions that the last few kernels had in common."""


class Objects(NamedTuple):
    """Object files, each of which refers only to those before it."""

    helpers: tuple[bytes, ...]
    entries: bytes
    own_bytes: int
    """Of those with the kernel's own statements."""


class _Symbol(NamedTuple):
    name: str
    declaration: str
    """What a module that uses it must hold. For a constant that is a copy."""


_Uses = tuple[tuple[str, _Symbol], ...]
"""Each with the name that a text has for it."""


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
    symbols: dict[str, _Symbol] = {}
    is_huge = sum(text.count("\n") for text in module.definitions) > _MOST_OPTIMISED_LINES
    pieces: dict[str, _Piece] = {}
    entries = []
    for definition in _callees_first(module.definitions):
        if definition.startswith("@"):
            name, _, value = definition.partition(" ")  # the value is data, whatever it spells
            symbols[name] = _Symbol(label := _digest(value), f"{label} {value}")
        elif definition.startswith(_INTERNAL):
            name, *names = _names_in(definition)
            uses, is_own = tuple((each, symbols[each]) for each in names), name in module.own
            # With a name that stays, the entry point that calls it is the same for other kernels.
            symbol, text = _standing_alone(definition, uses, name if is_own else "", module.target)
            is_rare = "optnone" in symbol.declaration.split()
            effort = Effort.MINIMAL if is_rare or is_huge else effort_for(definition)
            symbols[name] = symbol
            pieces[symbol.name] = _Piece(text, module.target, effort, not is_own)
        else:
            entries.append(definition)
    text = "\n".join(entries)
    uses = tuple((each, symbols[each]) for each in _names_in(text))
    text = _whole(_renamed(text, uses), uses, module.target)
    entry = _Piece(text, module.target, entry_effort or effort_for(text), bool(module.own))
    every = [*pieces.values(), entry]
    *helpers, last = codes = _compile_all(every)
    own = (len(code) for piece, code in zip(every, codes, strict=True) if not piece.recurs)
    return Objects(tuple(helpers), last, sum(own))


@lru_cache(_REMEMBERED)
def _names_in(text: str) -> tuple[str, ...]:
    """Each once, in order. A function's own is the first."""
    return tuple(dict.fromkeys(INTERNAL_NAME.findall(text)))


@lru_cache(_REMEMBERED)
def _standing_alone(definition: str, uses: _Uses, name: str, target: Target) -> tuple[_Symbol, str]:
    """An internal function as a module. Without a `name`, it is called after its text."""
    text = _renamed(definition, uses).removeprefix(_INTERNAL)
    text = text.replace("@itself", name := name or _digest(text))
    symbol = _Symbol(name, "declare hidden " + text[: text.index(" {\n")])
    return symbol, _whole(f"define hidden {text}", uses, target)


def _renamed(text: str, uses: _Uses) -> str:
    names = {old: symbol.name for old, symbol in uses}
    return INTERNAL_NAME.sub(lambda name: names.get(name[0], "@itself"), text)


def _whole(text: str, uses: _Uses, target: Target) -> str:
    declarations = dict.fromkeys(symbol.declaration for _, symbol in uses)
    return "\n".join([*declarations, text, trailer(target)])


def _callees_first(definitions: list[str]) -> list[str]:
    functions = {
        names[0]: (text, names[1:])
        for text in definitions
        if text.startswith(_INTERNAL) and (names := _names_in(text))
    }
    order = TopologicalSorter({name: uses for name, (_, uses) in functions.items()}).static_order()
    others = [text for text in definitions if not text.startswith(_INTERNAL)]
    return others + [functions[name][0] for name in order if name in functions]


def _digest(text: str) -> str:
    return f"@s{hashlib.sha256(text.encode()).hexdigest()[:32]}"
