"""Spares a build the functions that this process has checked and lowered before.

After an edit most definitions have the key (see `frontend.outline`) that they had. Those that gave
no message then, and that no changed definition can reach, are left out before parsing. A kernel
that is left out is taken from the earlier build, and its positions move to today's lines. The
result is the same as that of a full build.

A helper that no kernel reaches is left out from the start, if `frontend.skimming` vouches for it.

The same means spread a large build over several cores. Each checks and lowers a share of the
changed definitions, and the build then goes on as if it had met them all before.
"""

from __future__ import annotations

import copy
from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from ..diagnostic import Diagnostic
from ..options import Options
from ..signature import KernelSignature
from . import parallel
from .frontend.diagnostics import MAX_WARNINGS
from .frontend.module import Module
from .frontend.outline import Definition, Outline, reached
from .frontend.stream import Stream
from .frontend.tokens import Token
from .ir import Site
from .stored import Part

_REMEMBERED_BUILDS = 8
"""An application may edit several programs, or switch between a few sets of options."""
_FEWEST_TOKENS = 1000
"""Less is parsed in a few milliseconds."""
_SKIMMING_MARGIN = 2
_LEAST_SHARE = 8000
"""Tokens to check, which outweigh a fork and the way back for the results."""
_SMALLEST_PIECE = 2000
_MOST_ROUNDS = 16
_MOST_REPEATED = 0.1
"""A core takes its part in pieces, so that a faster one can take more. These bound their number."""
_LOWERING_COST = 3
"""Of what a kernel reaches, against what is only checked."""
_WORTH_SHARING = 0.8
"""The most that the slowest share, and the last step after it, may cost of the whole."""


class Linked(NamedTuple):
    signature: KernelSignature
    entry: Part


class Memory(NamedTuple):
    """Of one successful build, or of a share of one."""

    is_kernel: dict[bytes, bool]
    """By the key of each definition that gave no message."""
    kernels: dict[tuple[bytes, ...], Linked]
    """By the keys of all that each can reach."""


_memories: deque[Memory] = deque(maxlen=_REMEMBERED_BUILDS)


class Rebuild:
    """One build of one unit. Its methods are called in the order in which they stand."""

    def __init__(self, stream: Stream, options: Options) -> None:
        self._stream = stream
        self._is_small = len(stream) < _FEWEST_TOKENS
        self._outline = Outline(Stream() if self._is_small else stream, repr(options))
        self._by_key: dict[bytes, Definition] = {}
        self._has_keys = False
        self._memory = Memory({}, {})
        if not self._is_small:
            parallel.catch_up()
        if _memories:  # else keys serve only later builds, and this one need not wait for them
            self._give_keys()
            keys = self._by_key.keys()
            self._memory = max(_memories, key=lambda each: len(each.is_kernel.keys() & keys))
        self._skimmed: set[Definition] = set()
        self._choose()

    @property
    def definitions(self) -> list[Definition]:
        return self._outline.definitions

    def _give_keys(self) -> None:
        if not self._has_keys:
            self._outline.give_keys()
            self._by_key = {each.key: each for each in self.definitions if each.key}
            self._has_keys = True

    def _choose(self) -> None:
        definitions, memory = self._outline.definitions, self._memory
        self._reused: dict[Definition, Linked] = {}
        self._changed = []
        for each in definitions:
            is_kernel = memory.is_kernel.get(each.key)
            if is_kernel and (kernel := memory.kernels.get(_keys_from(each))):
                self._reused[each] = kernel
            elif is_kernel is not False and each not in self._skimmed:
                self._changed.append(each)
        self._needed = self._with_callees(self._changed)
        self._covered = definitions
        """Those that are known to be sound once the build has succeeded."""
        self._omitted = [each for each in definitions if each not in self._needed]

    def _with_callees(self, roots: list[Definition]) -> set[Definition]:
        if len(roots) == len(self.definitions):
            return set(roots)
        return set(reached([*roots, *self._outline.used_outside]))

    def skim(self, options: Options) -> None:
        """Leaves out the helpers that no kernel reaches, where a quick look finds them sound."""
        used = set(reached(each for each in self.definitions if each.looks_like_kernel))
        unused = {each for each in self._changed if each not in used}
        # Skimming parses the other declarations too, and the build then does so again.
        least = _SKIMMING_MARGIN * (_FEWEST_TOKENS + self._other_tokens())
        if self._outline.is_complete and unused and sum(map(len, unused)) >= least:
            from .frontend.skimming import sound_helpers  # small programs never need it

            self._skimmed = sound_helpers(self._stream, self.definitions, unused, options)
            self._choose()

    def _other_tokens(self) -> int:
        return len(self._stream) - sum(map(len, self.definitions))

    def shares(self, cores: int) -> list[Rebuild]:
        """Builds of about equal parts of what is needed, or none if that would gain too little."""
        whole = self._cost(self._changed) if cores > 1 else 0
        cores = min(cores, whole // _LEAST_SHARE)
        if cores < 2:
            return []
        called = {other for each in self._changed for other in each.mentions if other is not each}
        roots = [each for each in self._changed if each not in called]
        others = self._other_tokens()
        groups = self._divided(roots, cores)
        costs = [self._cost(group) + others for group in groups]
        if max(costs) + others > _WORTH_SHARING * (whole + others):
            return []
        # Each further share reads the declarations again, and the helpers that many functions use.
        repeated = max(1, (sum(costs) - whole - others) // max(1, len(groups) - 1))
        rounds = int(_MOST_REPEATED * whole / repeated) // cores
        if (rounds := min(rounds, _MOST_ROUNDS, whole // cores // _SMALLEST_PIECE)) > 1:
            groups = self._divided(roots, rounds * cores)
        self._give_keys()
        # Kernels mostly come last, and their first use of a built-in takes long.
        return [self._share(group) for group in reversed(groups)]

    def _divided(self, roots: list[Definition], count: int) -> list[list[Definition]]:
        costs = list(
            accumulate(len(each) * _LOWERING_COST**each.looks_like_kernel for each in roots)
        )
        groups: list[list[Definition]] = [[] for _ in range(count)]
        for root, cost in zip(roots, costs, strict=True):
            groups[(cost - 1) * count // costs[-1]].append(root)
        return [group for group in groups if group] or [[]]

    def _cost(self, roots: list[Definition]) -> int:
        lowered = reached(each for each in roots if each.looks_like_kernel)
        return sum(map(len, reached(roots))) + (_LOWERING_COST - 1) * sum(map(len, lowered))

    def _share(self, roots: list[Definition]) -> Rebuild:
        share = copy.copy(self)
        share._covered = reached(roots)
        share._needed, share._reused = self._with_callees(roots), {}
        return share

    def learn(self, findings: list[Memory]) -> None:
        """Takes in what its shares have found."""
        known = [self._memory, *findings]
        self._memory = Memory(
            {key: value for each in known for key, value in each.is_kernel.items()},
            {keys: kernel for each in known for keys, kernel in each.kernels.items()},
        )
        self._choose()

    def needed_tokens(self) -> list[Token]:
        tokens: list[Token] = []
        start = 0
        for each in self._outline.definitions:
            if each not in self._needed:
                if start < each.start:
                    tokens += self._stream.tokens(start, each.start)
                start = each.end
        return tokens + self._stream.tokens(start)

    def omitted_before(self, tokens: list[Token], token: Token) -> list[str]:
        """The names that are left out before one of the needed tokens."""
        index = next((n for n, each in enumerate(tokens) if each is token), len(tokens))
        names = []
        for each in self._omitted:
            if each.start <= index:
                names.append(each.name)
                index += len(each)
        return names

    def omitted_exports(self) -> list[str]:
        return [each.name for each in self._omitted if each.looks_exported]

    def defines(self, module: Module) -> bool:
        """Whether the parser has found the definitions that the outline did."""
        defined = Counter(function.name for function in module.functions if function.body)
        return defined == Counter(each.name for each in self._needed)

    def confirm(self, module: Module) -> bool:
        """False if the module is unsound, as a wrong outline had something left out."""
        if self._is_small or self.defines(module):
            return True
        self._is_small, self._outline = True, Outline(Stream(), "")
        return not self._omitted

    def complete(
        self, fresh: list[Linked], diagnostics: Sequence[Diagnostic], has_variables: bool
    ) -> list[Linked]:
        """All kernels in the order of the source, given those of the module."""
        if self._is_small:
            return fresh
        remember = partial(self._remember, fresh, diagnostics, has_variables)
        if self._has_keys:
            remember()
        else:
            parallel.put_off(remember)
        return list(self._kernels(fresh).values())

    def _remember(
        self, fresh: list[Linked], diagnostics: Sequence[Diagnostic], has_variables: bool
    ) -> None:
        self._give_keys()
        if (memory := self.findings(fresh, diagnostics, has_variables)).is_kernel:
            _memories.appendleft(memory)

    def _kernels(self, fresh: list[Linked]) -> dict[Definition, Linked]:
        by_name = {kernel.signature.name: kernel for kernel in fresh}
        return {
            each: kernel
            for each in self._covered
            if (kernel := by_name.get(each.name) or self._reused.get(each))
        }

    def findings(
        self, fresh: list[Linked], diagnostics: Sequence[Diagnostic], has_variables: bool
    ) -> Memory:
        """What a later build may take for granted."""
        self._anchor(fresh)
        # Where variables lie depends on the whole program. Past that many messages, a function
        # may have been silenced.
        if has_variables or len(diagnostics) >= MAX_WARNINGS:
            return Memory({}, {})
        around, kernels = self._outline.around, self._kernels(fresh)
        noisy = {around(Site(each.file, each.line, each.column)) for each in diagnostics}
        is_kernel = {
            each.key: each in kernels for each in self._covered if each.key and each not in noisy
        }
        keyed = {_keys_from(each): kernel for each, kernel in kernels.items()}
        clean = {keys: each for keys, each in keyed.items() if is_kernel.keys() >= set(keys)}
        return Memory(is_kernel, clean)

    def _anchor(self, kernels: list[Linked]) -> None:
        for part in {part for kernel in kernels for part in kernel.entry.reached()}:
            owner = self._outline.around(part.positions[0]) if part.positions else None
            if owner and owner.first:
                part.anchor = owner.key, owner.first

    def positions(self, part: Part) -> list[Site]:
        """Where they are in this build's source."""
        key, earlier = part.anchor or (b"", None)
        now = self._by_key[key].first if key in self._by_key else None
        if now is None or earlier is None or now == earlier:
            return part.positions
        shift = now.line - earlier.line
        return [Site(now.file, line + shift, column) for _, line, column in part.positions]


def _keys_from(kernel: Definition) -> tuple[bytes, ...]:
    return tuple([each.key for each in reached([kernel])])
