"""Masks: the vectors of i1 that say which lanes take part.

Without mask registers, x86 holds one as a vector of 32-bit words. LLVM would pack it into shorts
for every `and` and wherever it enters another block, and unpack it for every use. So each mask has
a twin in words, which does the logic and the travelling.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...optimisations import Optimisation
from ..ir import I1, I32
from .operands import series, vector_type

if TYPE_CHECKING:
    from .text import Code


class _Origin(NamedTuple):
    label: str
    line: int


class Masks:
    """Those of one function. None stands for a mask with every lane active."""

    def __init__(self, code: Code) -> None:
        self._code, target = code, code.target
        self._has_twins = (
            target.is_x86 and not target.has_mask_registers and code.allows(Optimisation.WORD_MASKS)
        )
        self._origins: dict[str, _Origin] = {}
        self._twins: dict[str, str] = {}

    def made(self, mask: str) -> str:
        """Notes that the latest line has made it."""
        self._origins[mask] = _Origin(self._code.label, len(self._code.lines) - 1)
        return mask

    def from_words(self, words: str, lanes: int) -> str:
        """Each word is 0 or -1."""
        test = f"icmp slt {vector_type(I32, lanes)} {words}, zeroinitializer"
        mask = self.made(self._code.value(test))
        self._twins[mask] = words
        return mask

    def words(self, mask: str, lanes: int) -> str:
        if mask not in self._twins:
            code, origin = self._code, self._origins.get(mask)
            start = len(code.lines)
            words = code.value(f"sext {vector_type(I1, lanes)} {mask} to {vector_type(I32, lanes)}")
            if self._has_twins and mask.startswith("%"):
                words = code.opaque(words, lanes)
            if origin is None:
                return words
            code.move_up(start, origin.line)
            self._twins[mask] = words
        return self._twins[mask]

    def here(self, mask: str, lanes: int) -> str:
        """The same mask, made in the current block."""
        origin = self._origins.get(mask)
        if origin and origin.label != self._code.label and self._has_twins and lanes > 1:
            return self.from_words(self.words(mask, lanes), lanes)
        return mask

    def splat(self, flag: str, lanes: int) -> str:
        code = self._code
        if not self._has_twins or lanes == 1 or not flag.startswith("%"):
            return code.splat(I1, flag, lanes)
        words = code.splat(I32, code.value(f"sext i1 {flag} to i32"), lanes)
        return self.from_words(code.opaque(words, lanes), lanes)

    def combine(self, operation: str, a: str, b: str, lanes: int) -> str:
        """By "and", "or" or "xor"."""
        code = self._code
        if not self._has_twins or lanes == 1:
            return code.value(f"{operation} {vector_type(I1, lanes)} {a}, {b}")
        a, b = self.words(a, lanes), self.words(b, lanes)
        return self.from_words(code.value(f"{operation} {vector_type(I32, lanes)} {a}, {b}"), lanes)

    def within(self, mask: str | None, condition: str, lanes: int) -> str:
        return condition if mask is None else self.combine("and", mask, condition, lanes)

    def _as_integer(self, mask: str, lanes: int) -> str:
        mask = self.here(mask, lanes)
        return self._code.value(f"bitcast {vector_type(I1, lanes)} {mask} to i{lanes}")

    def bits(self, mask: str | None, lanes: int) -> str:
        """An i64 with a bit for each active lane."""
        if mask is None:
            return str((1 << lanes) - 1)
        return self._code.value(f"zext i{lanes} {self._as_integer(mask, lanes)} to i64")

    def from_bits(self, bits: str, lanes: int) -> str:
        code = self._code
        if code.target.has_mask_registers or lanes == 1:
            narrow = code.value(f"trunc i64 {bits} to i{lanes}")
            return code.value(f"bitcast i{lanes} {narrow} to {vector_type(I1, lanes)}")
        # LLVM would insert the bits one by one.
        words, places = vector_type(I32, lanes), series(I32, [1 << lane for lane in range(lanes)])
        spread = code.splat(I32, code.value(f"trunc i64 {bits} to i32"), lanes)
        chosen = code.value(f"and {words} {spread}, {places}")
        return self.made(code.value(f"icmp eq {words} {chosen}, {places}"))

    def passed(self, mask: str | None, lanes: int) -> str:
        """A typed operand for a call, in the form that the caller has at hand."""
        if not self._has_twins or lanes == 1:
            return f"i64 {self.bits(mask, lanes)}"
        words = self.words(mask, lanes) if mask else "splat (i32 -1)"
        return f"{vector_type(I32, lanes)} {words}"

    def received(self, name: str, lanes: int) -> tuple[str, str]:
        """The other side of `passed`: the parameter, and its mask."""
        if not self._has_twins or lanes == 1:
            return f"i64 {name}", self.from_bits(name, lanes)
        return f"{vector_type(I32, lanes)} {name}", self.from_words(name, lanes)

    def compare(self, predicate: str, mask: str, lanes: int, bits: int) -> str:
        """Compares it with 0 (no lane) or -1 (every lane)."""
        return self._code.value(
            f"icmp {predicate} i{lanes} {self._as_integer(mask, lanes)}, {bits}"
        )
