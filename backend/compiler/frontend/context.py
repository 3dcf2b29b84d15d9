"""What checking a translation unit keeps track of: names in scope, options and the reporter."""

from __future__ import annotations

from typing import TypeAlias

from ...options import Options
from ...quick_dataclasses import dataclass
from .diagnostics import Reporter
from .tokens import Token
from .tree import Function, Object
from .types import ATOMIC, INT, NAMED_TYPES, UINT, Type


class Rejected(Exception):
    """Gives up on a construct. Whoever catches it reports it and skips to the next one.

    The cause has been reported already if the message is empty.
    """

    def __init__(self, token: Token, message: str = "", *notes: tuple[Token | None, str]) -> None:
        super().__init__(message)
        self.token = token
        self.message = message
        self.notes = notes


@dataclass(eq=False, slots=True)
class Typedef:
    type: Type
    qualifiers: int = 0
    alignment: int = 0
    token: Token | None = None


@dataclass(eq=False, slots=True)
class Enumerator:
    type: Type
    value: int
    token: Token | None = None


@dataclass(eq=False, slots=True)
class Overloads:
    """The functions of one name: several only if they are `overloadable`."""

    functions: list[Function]

    @property
    def token(self) -> Token | None:
        return self.functions[0].token


@dataclass(eq=False, slots=True)
class Tag:
    kind: str
    type: Type
    token: Token
    is_defined: bool = False


Symbol: TypeAlias = Object | Typedef | Enumerator | Overloads | Tag

_MAX_REJECTIONS = 300
"""Bounds the time lost on errors that the reporter does not count: repeats and consequences."""

# OpenCL's own type names are typedefs in a scope around the program, which may hide them.
_PREDEFINED: dict[str, Symbol] = {name: Typedef(type) for name, type in NAMED_TYPES.items()}


_ATOMIC_TYPES = "int uint long ulong half float double size_t intptr_t uintptr_t ptrdiff_t"
_ORDERS = {"relaxed": 0, "acquire": 2, "release": 3, "acq_rel": 4, "seq_cst": 5}
_SCOPES = {
    "work_item": 0,
    "work_group": 1,
    "device": 2,
    "all_svm_devices": 3,
    "all_devices": 3,
    "sub_group": 4,
}
_SINCE_2_0: dict[str, Symbol] = {
    **_PREDEFINED,
    **{f"atomic_{name}": Typedef(NAMED_TYPES[name], ATOMIC) for name in _ATOMIC_TYPES.split()},
    "atomic_flag": Typedef(INT, ATOMIC),
    **dict.fromkeys(("memory_order", "memory_scope"), Typedef(UINT)),
    **{f"memory_order_{name}": Enumerator(INT, value) for name, value in _ORDERS.items()},
    **{f"memory_scope_{name}": Enumerator(INT, value) for name, value in _SCOPES.items()},
}


class Context:
    def __init__(self, reporter: Reporter, options: Options, *, is_library: bool) -> None:
        self.reporter, self.options = reporter, options
        self.is_modern = is_library or options.version >= 200
        """Whether the names and keywords of OpenCL C 2.0 are known."""
        self.is_library = is_library
        """Whether this is a built-in's definition, which may use intrinsics."""
        self.contracts = not is_library
        """The state of FP_CONTRACT."""
        self.unreached = 0
        """How many constructs that never run, such as `sizeof` or `if (0)`, enclose this point."""
        self.chooses_image = False
        """Whether a `?:` has images as results. Only the optimiser can tell if that is allowed."""
        self.names = dict(_SINCE_2_0 if self.is_modern else _PREDEFINED)
        """All that is visible. A tag's key is `tag_key` of its name."""
        self._rejections = 0
        self._hidden: list[dict[str, Symbol | None]] = [{}]

    @property
    def at_program_scope(self) -> bool:
        return len(self._hidden) == 1

    def enter_scope(self) -> None:
        self._hidden.append({})

    def leave_scope(self) -> None:
        for name, hidden in self._hidden.pop().items():
            if hidden is None:
                del self.names[name]
            else:
                self.names[name] = hidden

    def in_this_scope(self, name: str) -> Symbol | None:
        return self.names[name] if name in self._hidden[-1] else None

    def bind(self, name: str, symbol: Symbol) -> None:
        self._hidden[-1].setdefault(name, self.names.get(name))
        self.names[name] = symbol

    def declare(self, token: Token, symbol: Symbol) -> None:
        """Bind a name that must be new to this scope."""
        if token.text in self._hidden[-1]:
            self.report(redefinition(token, self.names[token.text].token))
        self.bind(token.text, symbol)

    def warn_if_reached(self, token: Token, message: str) -> None:
        if not self.unreached:
            self.reporter.warning(token, message)

    def report(self, rejection: Rejected) -> None:
        self._rejections += 1
        if self._rejections > _MAX_REJECTIONS:
            self.reporter.fatal(rejection.token, "too many errors; stopping here")
        if rejection.message:
            self.reporter.error(rejection.token, rejection.message)
            for token, message in rejection.notes:
                self.reporter.note(token, message)
        assert self.reporter.has_errors, "a construct was dropped without a word"


def tag_key(name: str) -> str:
    return f"tag {name}"


def redefinition(token: Token, previous: Token | None, what: str = "") -> Rejected:
    notes = [(previous, "previous definition is here")] if previous else []
    return Rejected(token, f"redefinition of {what or repr(token.text)}", *notes)
