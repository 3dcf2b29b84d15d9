"""The C99 preprocessor: from source pieces to the tokens that the parser reads.

Comments are gone before it starts (see source.py), so one regular expression finds the directives.
The text between two of them is cut into tokens in one go, and a skipped group not at all.
"""

from __future__ import annotations

import ntpath
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ...options import Options
from ...quick_dataclasses import dataclass
from ...source_text import UTF16_MARKS
from ...spelling import did_you_mean
from ..ir import Site
from . import limits, pragmas
from .calls import is_predefined
from .conditions import evaluate
from .diagnostics import BUILT_IN, Reporter
from .expansion import Expander
from .files import Files
from .includes import Header, HeaderSearch
from .lexer import Stretch, quote, spell, unquote
from .macros import DirectiveError, Macro, parse_definition
from .parser.attributes import KNOWN_ATTRIBUTES
from .predefined import DEFINED, predefined_macros
from .source import Source
from .stream import Run, Stream
from .tokens import Expansion, Token

UNNAMED = "<source>"
COMMAND_LINE = "<command line>"

_DIRECTIVE = re.compile(r"^[^\S\n]*(?:#|%:)[^\S\n]*(\w*).*", re.MULTILINE)
_NOT_BLANK = re.compile(r"\S")
_CONDITIONALS = frozenset(["if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif"])


def preprocess(
    pieces: Sequence[str | tuple[str, str]],
    options: Options,
    headers: Mapping[str, str],
    reporter: Reporter,
    files: Files | None = None,
) -> Stream:
    """The tokens of a program, closed by an "end" token.

    A piece is text or (name, text). Neighbouring unnamed pieces are joined, and a named one counts
    its lines from 1. Mistakes go to `reporter`, which may raise BuildAbandoned.
    """
    search = HeaderSearch(headers, options.include_folders, files or Files())
    return _Preprocessor(options, search, reporter).run(pieces)


@dataclass(slots=True)
class _Reading:
    """How far one source has been read."""

    header: Header
    source: Source
    outer_groups: int
    """How many conditionals were open when it was included; it may not close those."""
    position: int = 0
    parts: int = 0
    """How many directives and stretches of text it has given."""


@dataclass(slots=True)
class _Conditional:
    directive: Token
    within_skipped: bool
    taken: bool
    """Whether no later branch may be chosen."""
    guard: str | None = None
    """The macro, if this is an `#ifndef` that opens its file and has had no other branch."""
    has_else: bool = False


class _Preprocessor:
    def __init__(self, options: Options, search: HeaderSearch, reporter: Reporter) -> None:
        self._options = options
        self._search = search
        self._reporter = reporter
        self._macros = predefined_macros(options.version, options.fast_relaxed_math).copy()
        reporter.macro_names = self._macros.keys()
        self._expander = Expander(self._macros, reporter)
        self._output = Stream()
        self._runs: list[Run] = []
        """What is left of the latest stretch of text, the next one last."""
        self._has_strays = False
        self._pieces: list[_Reading] = []
        """Those not begun, the next one last."""
        self._readings: list[_Reading] = []
        self._conditionals: list[_Conditional] = []
        self._skipping = False
        self._guards: dict[str, str] = {}
        """By path, the macro whose definition makes a header empty."""
        self._once: set[tuple[str, str]] = set()
        self._pushed: dict[str, list[Macro | None]] = {}
        self._saw_pragma_operator = False
        self._counter = self._characters = self._tokens = self._directives = self._includes = 0

    def run(self, pieces: Sequence[str | tuple[str, str]]) -> Stream:
        for name, replacement in self._options.defines:
            self._define_from_option(name, replacement)
        readings = [
            _Reading(piece, self._open(piece.path, piece.text, None), 0) for piece in _named(pieces)
        ]
        self._pieces = readings[::-1]
        while (piece := self._next_piece()) is not None:
            if isinstance(piece, Run) and not piece.has_macros:
                self._output.add_run(piece)
                continue
            tokens = self._expander.expand(_tokens_of(piece), self, open_ended=True)
            self._output.add(self._with_pragmas(tokens) if self._saw_pragma_operator else tokens)
        self._close_conditionals(0)
        output = self._checked_output()
        last = readings[-1].source
        output.add([Token("end", "", last, len(last.text.rstrip()))])
        return output

    def _checked_output(self) -> Stream:
        output = self._output
        if output.expanded_size > limits.MAX_EXPANDED_SIZE:
            longest = max(output.tokens(), key=lambda token: len(token.text))
            size = limits.MAX_EXPANDED_SIZE >> 20
            self._reporter.fatal(longest, f"macros expand to more than the limit of {size} MiB")
        if not self._has_strays:
            return output
        tokens, output = output.tokens(), Stream()
        for token in tokens:
            if token.kind == "stray":
                self._reporter.error(token, _describe_stray(token.text[0]))
        output.add([token for token in tokens if token.kind != "stray"])
        return output

    # Reading

    def _open(self, name: str, text: str, included_at: Token | None) -> Source:
        self._characters += len(text)
        place = included_at or Site(name, 1, 1)
        if text.startswith(UTF16_MARKS):
            self._reporter.fatal(place, f"'{name}' is saved as UTF-16; save it as UTF-8")
        if text.count("\\") + text.count("??/") > limits.MAX_BACKSLASHES:
            message = f"'{name}' has more than the limit of {limits.MAX_BACKSLASHES:,} backslashes"
            self._reporter.fatal(place, message)
        if self._characters > limits.MAX_SOURCE_SIZE:
            size = limits.MAX_SOURCE_SIZE >> 20
            self._reporter.fatal(place, f"the source is larger than the limit of {size} MiB")
        source = self._reporter.sources[name] = Source(name, text, included_at)
        if source.open_comment is not None:
            opener = Token("punct", "/*", source, source.open_comment)
            self._reporter.fatal(opener, "unterminated /* comment")
        return source

    def _cut(self, source: Source, start: int, end: int) -> Stretch:
        stretch = Stretch(source, start, end, limits.MAX_TOKENS - self._tokens)
        self._tokens += len(stretch.texts)
        if self._tokens > limits.MAX_TOKENS:
            message = f"the source has more than the limit of {limits.MAX_TOKENS:,} tokens"
            self._reporter.fatal(source.site(start), message)
        self._has_strays |= "stray" in stretch.kinds
        return stretch

    def _tokenize(self, source: Source, start: int, end: int) -> list[Token]:
        return self._cut(source, start, end).tokens()

    def _divide(self, stretch: Stretch) -> list[Run]:
        """Into runs without macros, and runs from a macro to the end of its statement."""
        texts, macros, runs, start = stretch.texts, self._macros, list[Run](), 0
        if not macros.keys().isdisjoint(stretch.spellings):
            for index in [index for index, text in enumerate(texts) if text in macros]:
                if index >= start:
                    end = len(texts)
                    with suppress(ValueError):
                        end = texts.index(";", index) + 1
                    runs += Run(stretch, start, index), Run(stretch, index, end, has_macros=True)
                    start = end
        return [run for run in (*runs, Run(stretch, start, len(texts))) if run.start < run.end]

    def more_text(self) -> list[Token] | None:
        piece = self._next_piece()
        return None if piece is None else _tokens_of(piece)

    def _next_piece(self) -> Run | Token | None:
        """Text, or a pragma."""
        if self._runs:
            return self._runs.pop()
        while self._readings or self._pieces:
            if not self._readings:
                self._readings.append(self._pieces.pop())
            reading = self._readings[-1]
            source, start = reading.source, reading.position
            directive = _DIRECTIVE.search(source.text, start)
            end = directive.start() if directive else len(source.text)
            reading.parts += 1
            if not self._skipping and _NOT_BLANK.search(source.text, start, end):
                reading.position = end
                self._runs = self._divide(self._cut(source, start, end))[::-1]
                return self._runs.pop()
            if directive:
                reading.position = directive.end()
                if pragma := self._carry_out(source, directive):
                    return pragma
            else:
                self._readings.pop()
                # A conditional may span pieces, as it does where a driver joins them.
                if source.included_at:
                    self._close_conditionals(reading.outer_groups)
        return None

    def _carry_out(self, source: Source, match: re.Match[str]) -> Token | None:
        """Returns the token that a `#pragma` leaves behind, if any."""
        name = match[1]
        directive = Token("name", name, source, match.start(1))
        self._directives += 1
        if self._directives > limits.MAX_DIRECTIVES:
            message = f"the source has more than the limit of {limits.MAX_DIRECTIVES:,} directives"
            self._reporter.fatal(directive, message)
        if self._skipping and name not in _CONDITIONALS:
            return None
        operands = self._tokenize(source, match.end(1), match.end())
        try:
            if name in _HANDLERS:
                return _HANDLERS[name](self, directive, operands)
            if name.isdigit():
                self._line(directive, [directive, *operands[:1]])
            elif name:
                hint = did_you_mean(f"#{name}", [f"#{known}" for known in _HANDLERS])
                raise DirectiveError(directive, f"unknown directive '#{name}'{hint}")
            elif operands:
                raise DirectiveError(operands[0], "expected the name of a directive after '#'")
        except DirectiveError as error:
            self._reporter.error(error.token, str(error))
        return None

    def _expand(self, tokens: list[Token]) -> list[Token]:
        return self._expander.expand(tokens, self)

    def _expect_end(self, directive: Token, rest: list[Token]) -> None:
        if rest:
            self._reporter.warning(rest[0], f"extra tokens at the end of #{directive.text}")

    # Macros

    def _define_from_option(self, name: str, replacement: str | None) -> None:
        if replacement is None:
            self._macros.pop(name, None)
            return
        source = self._open(COMMAND_LINE, f"{name} {replacement}", None)
        tokens = self._tokenize(source, 0, len(source.text))
        try:
            self._define(tokens[0], tokens)
        except DirectiveError as error:
            self._reporter.error(error.token, str(error))

    def _define(self, directive: Token, operands: list[Token]) -> None:
        name = _macro_name(directive, operands)
        if name.text == "defined":
            raise DirectiveError(name, "'defined' cannot be the name of a macro")
        macro = parse_definition(operands)
        previous = self._macros.get(name.text)
        # Drivers differ in what they predefine, so programs bring their own M_PI or NULL.
        if previous and previous.name.source.name != BUILT_IN and not previous.same_as(macro):
            self._reporter.warning(name, f"macro '{name.text}' is redefined")
            self._reporter.note(previous.name, "the previous definition is here")
        self._macros[name.text] = macro

    def _undef(self, directive: Token, operands: list[Token]) -> None:
        self._macros.pop(_macro_name(directive, operands).text, None)
        self._expect_end(directive, operands[1:])

    def compute(self, name: Token, argument: list[Token]) -> Token:
        if name.text == "_Pragma":
            # It takes effect only once it is out of every macro argument.
            self._saw_pragma_operator = True
            return name
        value = self._computed_value(name, argument)
        kind, text = (
            ("string", quote(value)) if isinstance(value, str) else ("number", f"{value:d}")
        )
        return Token(kind, text, name.source, name.offset, name.space, name.expansion)

    def _computed_value(self, name: Token, argument: list[Token]) -> int | str:
        match name.text:
            case "__LINE__":
                return name.line
            case "__FILE__":
                return name.file
            case "__COUNTER__":
                self._counter += 1
                return self._counter - 1
            case "__DATE__":
                now = time.asctime()
                return f"{now[4:10]} {now[-4:]}"
            case "__TIME__":
                return time.strftime("%H:%M:%S")
            case "__FILE_NAME__":
                return ntpath.basename(name.file)
            case "__INCLUDE_LEVEL__":
                return max(len(self._readings) - 1, 0)
            case "__has_include" | "__has_include_next":
                return self._find(name, argument, name) is not None
        if len(argument) != 1 or argument[0].kind != "name":
            raise DirectiveError(name, f"'{name.text}' needs one name as its operand")
        operand = argument[0].text
        match name.text:
            case "defined":
                return operand in self._macros
            case "__has_attribute":
                return operand.strip("_") in KNOWN_ATTRIBUTES
            case "__has_builtin":
                return is_predefined(operand, modern=self._options.version >= 200)
        return False  # Clang's features and extensions are all beyond OpenCL C.

    # Conditionals

    def _if(self, directive: Token, operands: list[Token]) -> None:
        conditional = _Conditional(directive, self._skipping, taken=self._skipping)
        self._conditionals.append(conditional)
        if directive.text == "ifndef" and operands and self._readings[-1].parts == 1:
            conditional.guard = operands[0].text
        self._choose(conditional, directive, operands)

    def _else(self, directive: Token, operands: list[Token]) -> None:
        conditional = self._innermost(directive)
        if conditional.has_else:
            raise DirectiveError(directive, f"#{directive.text} after #else")
        conditional.has_else = directive.text == "else"
        conditional.guard = None
        self._choose(conditional, directive, operands)

    def _choose(self, conditional: _Conditional, directive: Token, operands: list[Token]) -> None:
        self._skipping = True
        if not conditional.taken and self._holds(directive, operands):
            conditional.taken = True
            self._skipping = False

    def _holds(self, directive: Token, operands: list[Token]) -> bool:
        if directive.text == "else":
            self._expect_end(directive, operands)
            return True
        if directive.text.endswith("def"):
            defined = _macro_name(directive, operands).text in self._macros
            self._expect_end(directive, operands[1:])
            return defined != directive.text.endswith("ndef")
        errors = self._reporter.error_count
        self._macros["defined"] = DEFINED
        operands = self._expand(operands)
        del self._macros["defined"]
        return self._reporter.error_count == errors and evaluate(operands, directive) != 0

    def _endif(self, directive: Token, operands: list[Token]) -> None:
        conditional = self._innermost(directive)
        self._conditionals.pop()
        self._skipping = conditional.within_skipped
        if not self._skipping:
            self._expect_end(directive, operands)
        source = directive.source
        is_last = not _NOT_BLANK.search(source.text, self._readings[-1].position)
        if conditional.guard and is_last and source.included_at:
            self._guards[source.name] = conditional.guard

    def _innermost(self, directive: Token) -> _Conditional:
        if len(self._conditionals) <= self._readings[-1].outer_groups:
            raise DirectiveError(directive, f"#{directive.text} without #if")
        return self._conditionals[-1]

    def _close_conditionals(self, outer_groups: int) -> None:
        for conditional in self._conditionals[outer_groups:]:
            directive = conditional.directive
            self._reporter.error(directive, f"#{directive.text} without #endif")
        del self._conditionals[outer_groups:]
        self._skipping = False

    # Other directives

    def _find(self, directive: Token, operands: list[Token], place: Token) -> Header | None:
        goes_on = directive.text.endswith("_next") and len(self._readings) > 1
        after = self._readings[-1].header if goes_on else None
        return self._search.find(operands, place, directive.source.name, after)

    def _include(self, directive: Token, operands: list[Token]) -> None:
        place = operands[0] if operands else directive
        if place.kind == "name":
            operands = self._expand(operands)
        header = self._find(directive, operands, place)
        if header is None:
            self._reporter.fatal(place, self._search.explain_miss(operands, place))
        if self._guards.get(header.path) in self._macros or _identity(header) in self._once:
            return
        if directive.text == "import":
            self._once.add(_identity(header))
        self._includes += 1
        if len(self._readings) > limits.MAX_INCLUDE_DEPTH:
            message = f"#include is nested deeper than the limit of {limits.MAX_INCLUDE_DEPTH}"
            self._reporter.fatal(place, f"{message}; does '{header.path}' lack an include guard?")
        if self._includes > limits.MAX_INCLUDES:
            message = f"the source includes more than the limit of {limits.MAX_INCLUDES:,} files"
            self._reporter.fatal(place, message)
        source = self._open(header.path, header.text, place)
        self._readings.append(_Reading(header, source, len(self._conditionals)))

    def _line(self, directive: Token, operands: list[Token]) -> None:
        number, *rest = self._expand(operands) or [directive]
        if not re.fullmatch("[0-9]{1,10}", number.text) or int(number.text) >= 1 << 31:
            raise DirectiveError(number, "#line needs a decimal number below 2147483648")
        if rest and rest[0].kind != "string":
            raise DirectiveError(rest[0], "the file name of #line must be a string literal")
        self._expect_end(directive, rest[1:])
        name = unquote(rest[0].text) if rest else None
        directive.source.renumber(self._readings[-1].position, int(number.text), name)

    def _message(self, directive: Token, operands: list[Token]) -> None:
        report = self._reporter.error if directive.text == "error" else self._reporter.warning
        report(directive, spell(operands) or f"#{directive.text}")

    def _pragma(self, directive: Token, operands: list[Token]) -> Token | None:
        words = [token.text for token in operands]
        if words == ["once"] and self._readings:
            self._once.add(_identity(self._readings[-1].header))
        elif words[:2] in (["push_macro", "("], ["pop_macro", "("]) and len(words) == 4:
            self._push_or_pop(words[0] == "push_macro", unquote(words[2]))
        elif text := pragmas.normalise(operands, self._expand, self._reporter):
            source, offset = directive.source, directive.offset
            return Token("pragma", text, source, offset, " ", directive.expansion)
        return None

    def _push_or_pop(self, push: bool, name: str) -> None:
        saved = self._pushed.setdefault(name, [])
        if push:
            saved.append(self._macros.get(name))
        elif saved:
            self._macros.pop(name, None)
            if macro := saved.pop():
                self._macros[name] = macro

    def _with_pragmas(self, tokens: list[Token]) -> list[Token]:
        """Expanded text, with each `_Pragma("...")` in it carried out."""
        position, output = 0, []
        while position < len(tokens):
            token = tokens[position]
            position += 1
            if token.text != "_Pragma":
                output.append(token)
                continue
            call = tokens[position : position + 3]
            if [part.text if part.kind == "punct" else part.kind for part in call] != _PRAGMA_CALL:
                self._reporter.error(token, "_Pragma needs one string literal in parentheses")
                continue
            position += 3
            source = self._open(BUILT_IN, unquote(call[1].text), token)
            operands = self._tokenize(source, 0, len(source.text))
            use = Expansion(token)
            for operand in operands:
                operand.expansion = use
            if pragma := self._pragma(token, operands):
                output.append(pragma)
        self._saw_pragma_operator = False
        return output


_PRAGMA_CALL = ["(", "string", ")"]
_HANDLERS: dict[str, Callable[[_Preprocessor, Token, list[Token]], Token | None]] = {
    "define": _Preprocessor._define,
    "undef": _Preprocessor._undef,
    **dict.fromkeys(["if", "ifdef", "ifndef"], _Preprocessor._if),
    **dict.fromkeys(["elif", "elifdef", "elifndef", "else"], _Preprocessor._else),
    "endif": _Preprocessor._endif,
    **dict.fromkeys(["include", "include_next", "import"], _Preprocessor._include),
    "ident": lambda *_: None,
    "line": _Preprocessor._line,
    "error": _Preprocessor._message,
    "warning": _Preprocessor._message,
    "pragma": _Preprocessor._pragma,
}


def _named(pieces: Sequence[str | tuple[str, str]]) -> list[Header]:
    runs: list[tuple[str | None, list[str]]] = []
    for piece in pieces or [""]:
        if not isinstance(piece, str):
            runs.append((piece[0], [piece[1]]))
        elif runs and runs[-1][0] is None:
            runs[-1][1].append(piece.removeprefix("\ufeff"))
        else:
            runs.append((None, [piece]))
    return [Header(name or UNNAMED, "".join(texts)) for name, texts in runs]


def _tokens_of(piece: Run | Token) -> list[Token]:
    return piece.tokens() if isinstance(piece, Run) else [piece]


def _identity(header: Header) -> tuple[str, str]:
    """What tells one header from another for `#pragma once`, by whichever path it is reached."""
    return ntpath.basename(header.path).casefold(), header.text


def _macro_name(directive: Token, operands: list[Token]) -> Token:
    if not operands or operands[0].kind != "name":
        place = operands[0] if operands else directive
        raise DirectiveError(place, f"#{directive.text} needs the name of a macro")
    return operands[0]


def _describe_stray(character: str) -> str:
    if character in "\"'":
        return f"missing terminating {character} character"
    if "\udc80" <= character <= "\udcff":
        byte = ord(character) & 0xFF
        return f"byte 0x{byte:02X} is not UTF-8, so it may stand only in a comment or a string"
    if character.isascii() and character.isprintable():
        return f"unexpected character '{character}'"
    return f"unexpected character '{character}' (U+{ord(character):04X})"
