"""Steps through the tokens, bounds the nesting, and finds where to go on after an error."""

from __future__ import annotations

from abc import ABC
from bisect import bisect_right
from operator import itemgetter

from ....options import Options
from ..context import Context, Rejected
from ..tokens import Token

MAX_NESTING = 128
"""Statements, brackets and operators around any point. It keeps Python's stack in bounds."""

TOO_DEEP = "the source nests too deeply here; move the inner part to a variable or a function"

_OPENERS = {")": "(", "]": "[", "}": "{"}


class Cursor(ABC):  # noqa: B024 - the layers add the abstract methods
    def __init__(self, tokens: list[Token], options: Options, context: Context) -> None:
        self.options = options
        self.context = context
        self.reporter = context.reporter
        self._packings = [(0, 0)]
        """From each token index on, the alignment that `#pragma pack` sets."""
        self._pushed_packings: list[int] = []
        self.read(tokens)

    def read(self, tokens: list[Token]) -> None:
        """Go on with those, which close with an "end" token."""
        self.tokens: list[Token] = []
        self.pragmas: dict[int, list[Token]] = {}
        """By the index of the token that follows them."""
        self._packings = [(0, self._packings[-1][1])]
        start = 0
        for index in [index for index, token in enumerate(tokens) if token.kind == "pragma"]:
            self.tokens += tokens[start:index]
            token, start = tokens[index], index + 1
            if token.text.startswith("pack"):
                self._change_packing(token.text.split()[1:])
            else:
                self.pragmas.setdefault(len(self.tokens), []).append(token)
        self.tokens += tokens[start:]
        self.tokens += self.tokens[-1:] * 2  # so that looking ahead never runs off the end
        self.index = 0
        self.token = self.tokens[0]
        self.depth = 0

    def _change_packing(self, words: list[str]) -> None:
        packing = self._packings[-1][1] if words else 0
        for word in words:
            if word == "push":
                self._pushed_packings.append(packing)
            elif word == "pop":
                packing = self._pushed_packings.pop() if self._pushed_packings else packing
            else:
                packing = int(word)
        self._packings.append((len(self.tokens), packing))

    def packing_here(self) -> int:
        """The greatest alignment of a struct's members, or 0 for no limit."""
        return self._packings[bisect_right(self._packings, self.index, key=itemgetter(0)) - 1][1]

    def advance(self) -> Token:
        token = self.token
        self.index += 1
        self.token = self.tokens[self.index]
        return token

    def move_to(self, index: int) -> None:
        self.index = index
        self.token = self.tokens[index]

    def peek(self) -> Token:
        return self.tokens[self.index + 1]

    def accept(self, text: str) -> bool:
        if self.token.text != text:
            return False
        self.index += 1
        self.token = self.tokens[self.index]
        return True

    def expect(self, text: str, where: str = "") -> Token:
        if self.token.text != text:
            raise self.expected(f"'{text}' {where}".rstrip())
        return self.advance()

    def expect_name(self, what: str) -> Token:
        if self.token.kind != "name":
            raise self.expected(what)
        return self.advance()

    def close(self, text: str, opener: Token) -> None:
        if not self.accept(text):
            raise self.expected(f"'{text}'", (opener, f"to match this '{_OPENERS[text]}'"))

    def expect_semicolon(self, after: str) -> None:
        """One that is missing at the end of a line is reported there, and parsing goes on."""
        if self.accept(";"):
            return
        last = self.tokens[self.index - 1]
        if self.token.text != "}" and self.token.site[:2] == last.site[:2]:
            raise self.expected(f"';' after {after}")
        if not last.expansion:
            last = Token("punct", ";", last.source, last.offset + len(last.text))
        self.reporter.error(last, f"expected ';' after {after}")

    def expected(self, what: str, *notes: tuple[Token, str]) -> Rejected:
        found = "the end of the source" if self.token.kind == "end" else f"'{self.token.text}'"
        return Rejected(self.token, f"expected {what}, found {found}", *notes)

    def nest(self) -> None:
        """The caller takes one off `depth` when it is done."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.reporter.fatal(
                self.token,
                f"statements and expressions nest more than {MAX_NESTING} levels deep; "
                "move the inner part to a variable or a function",
            )

    def checkpoint(self) -> tuple[int, int, int]:
        return self.index, self.depth, self.context.unreached

    def recover(self, rejection: Rejected, checkpoint: tuple[int, int, int]) -> int:
        """Report an error, undo the nesting since `checkpoint`, and return its token index."""
        self.context.report(rejection)
        start, self.depth, self.context.unreached = checkpoint
        return start

    def skip_construct(self, start: int) -> None:
        """Go past the statement or declaration that began at `start` and holds an error."""
        tokens, index, braces = self.tokens, start, 0
        while tokens[index].kind != "end":
            text = tokens[index].text
            if text == "}" and braces == 0:
                break
            braces += (text == "{") - (text == "}")
            index += 1
            if braces == 0 and index > self.index:
                if text == ";":
                    break
                if text == "}" and not self._continues_declaration(index):
                    break
        self.move_to(max(index, self.index))

    def _continues_declaration(self, index: int) -> bool:
        first, second = self.tokens[index], self.tokens[index + 1]
        is_declarator = first.kind == "name" and second.text in (";", ",")
        return first.text in (";", ",", ")", "else") or is_declarator

    def skip_until(self, start: int, *stops: str) -> None:
        """Go to the next of `stops` that is outside all brackets opened since `start`.

        Brackets may be unbalanced, so a `;` that is not in braces stops it too.
        """
        tokens, index, brackets, braces = self.tokens, start, 0, 0
        while tokens[index].kind != "end":
            text = tokens[index].text
            if index >= self.index and braces <= 0:
                if text in (";", "}") or (brackets <= 0 and text in stops):
                    break
                if text == "{" and "{" in stops and tokens[index + 1].kind != "number":
                    break
            brackets += (text in ("(", "[")) - (text in (")", "]"))
            braces += (text == "{") - (text == "}")
            index += 1
        self.move_to(index)
