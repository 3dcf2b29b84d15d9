"""Reads the .cl files, in which one function's text stands for many overloads.

Each function follows a header line, and is defined for every combination of the header's values:

    //@ T=real N=2,3,4 lanewise scalar=1

    X=a,b       `$X` is a, then b. A value may be one of GROUPS, or empty.
                In a value, `;` stands for a comma and `~` for a space.
    X:Y=a:b,c:d `$X` and `$Y` vary together.
    lanewise    The function is scalar, and has elementwise overloads of every vector width.
    scalar=1,2  It also has elementwise overloads in which these parameters stay scalar.

`$T` brings the variables of `_traits` with it. A line of the body with `$L` or `$I` is repeated for
each of `$N` lanes, with the lane's selector (nothing for a scalar) and index in their place.
`$MORE` may end the parameters, and holds further ones.
`${name}` is a constant or table of coefficients.py for `$T`, and `${name(x)}` a polynomial of x.
A function with `__attribute__((cold))` on the line before it is kept out of line.
A line `//= NAME text` before the first function lets the file's headers say `@NAME` for that text.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from functools import cache, partial

from .coefficients import NUMBERS
from .overload import INTEGER_BITS, REAL_BITS, VECTOR_WIDTHS, Overload, selectors

GROUPS = {
    "signed": ("char", "short", "int", "long"),
    "unsigned": ("uchar", "ushort", "uint", "ulong"),
    "integer": tuple(INTEGER_BITS),
    "real": tuple(REAL_BITS),
    "number": (*INTEGER_BITS, *REAL_BITS, "half"),
    "vector": VECTOR_WIDTHS,
    "every": ("", *VECTOR_WIDTHS),
    "writable": ("global", "local", "private", "__generic"),
    "readable": ("global", "local", "private", "constant", "__generic"),
}

_RARE = frozenset(("half", "__generic"))
_PUNCTUATION = str.maketrans(";~", ", ")
_VARIABLE = re.compile(r"\$([A-Z]+)")
_NUMBERS = re.compile(r"\$\{(\w+)(?:\((\w+)\))?\}")
_SIGNATURE = re.compile(r"^([\w$]+) ([\w$]+)\(([^)]*)\)", re.MULTILINE)
_PARAMETER_NAME = re.compile(r" ?\w+$")
_ABBREVIATION = re.compile(r"^//= (\w+) (.*)", re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_PER_LANE = re.compile(r"\$[LI](?![A-Z])")

Bindings = dict[str, str]


@cache
def _traits(scalar: str) -> Bindings:
    bits = (INTEGER_BITS | REAL_BITS | {"half": 16})[scalar]
    signed = next(name for name in GROUPS["signed"] if INTEGER_BITS[name] == bits)
    traits = {"BITS": str(bits), "S": signed, "U": "u" + signed}
    if scalar == "half":
        return traits | {"F": "h", "FLT": "HALF"}
    if scalar in INTEGER_BITS:
        return traits | {"SIGN": "u" if scalar.startswith("u") else "s"}
    # As in 1.0$F, M_PI$K and $FLT_MAX; FRACTION is the width of the stored significand.
    if scalar == "float":
        return traits | {"F": "f", "K": "_F", "FLT": "FLT", "FRACTION": "23", "BIAS": "127"}
    return traits | {"F": "", "K": "", "FLT": "DBL", "FRACTION": "52", "BIAS": "1023"}


def _substitute(text: str, bindings: Bindings) -> str:
    return _VARIABLE.sub(lambda match: bindings[match[1]], text) if "$" in text else text


def _numbers(scalar: str, name: str, variable: str | None) -> str:
    literals = NUMBERS[scalar][name].split()
    if variable is None:
        return ", ".join(literals)
    horner = literals.pop()
    for literal in reversed(literals):
        horner = f"__op_fmuladd({horner}, {variable}, {literal})"
    return horner


def _choices(setting: str) -> list[Bindings]:
    variables, _, values = setting.partition("=")
    return [
        dict(zip(variables.split(":"), member.translate(_PUNCTUATION).split(":"), strict=True))
        for value in values.split(",")
        for member in GROUPS.get(value, (value,))
    ]


def _combinations(settings: list[str]) -> Iterator[Bindings]:
    for choice in itertools.product(*map(_choices, settings)):
        yield {variable: value for part in choice for variable, value in part.items()}


@cache
def _types(parameters: str) -> tuple[str, ...]:
    named = [each for each in map(str.strip, parameters.split(",")) if each not in ("", "void")]
    return tuple(_PARAMETER_NAME.sub("", each) for each in named)


class Template:
    """A function of a .cl file. Nothing but its name is worked out until it is called for."""

    def __init__(self, entry: str) -> None:
        header, _, self._text = entry.partition("\n")
        self._words = header.split()
        signature = _SIGNATURE.search(self._text)
        assert signature is not None, entry
        self._result, self._name, self._parameters = signature.groups()

    def instances(self) -> Iterator[tuple[str, Bindings]]:
        """Each name that it defines, with the values that spell that name."""
        spelling = set(_VARIABLE.findall(self._name))
        if not spelling:
            yield self._name, {}
            return
        for bindings in _combinations(self._settings(spelling, wanted=True)):
            yield _substitute(self._name, bindings), bindings

    def overloads(self, name: str, spelling: Bindings, rare: bool) -> Iterator[Overload]:
        types = _types(self._parameters.removesuffix("$MORE"))
        for bindings in _combinations(self._settings(set(spelling), wanted=False)):
            if _RARE.isdisjoint(bindings.values()) == rare:
                continue
            bindings |= spelling
            if "T" in bindings:
                bindings |= _traits(bindings["T"])
            overload = Overload(
                name,
                _substitute(self._result, bindings),
                (
                    *(_substitute(type, bindings) for type in types),
                    *_types(bindings.get("MORE", "")),
                ),
                False,
                partial(self._definition, bindings),
            )
            yield overload
            if "lanewise" in self._words:
                yield from self._widened(overload)

    def _settings(self, variables: set[str], wanted: bool) -> list[str]:
        """The header's settings that bind one of `variables`, or those that do not."""
        return [
            word
            for word in self._words
            if word[0].isupper() and variables.isdisjoint(re.split("[:=]", word)) != wanted
        ]

    def _widened(self, scalar: Overload) -> Iterator[Overload]:
        shapes: list[list[int]] = [[]]
        for word in self._words:
            if word.startswith("scalar="):
                shapes.append([int(index) for index in word.removeprefix("scalar=").split(",")])
        for kept, width in itertools.product(shapes, VECTOR_WIDTHS):
            parameters = tuple(
                type if index in kept else type + width
                for index, type in enumerate(scalar.parameters)
            )
            yield Overload(scalar.name, scalar.result + width, parameters, True, scalar.definition)

    def _definition(self, bindings: Bindings) -> str:
        lines = []
        for line in _COMMENT.sub("", self._text).strip().split("\n"):
            if _PER_LANE.search(line):
                for index, selector in enumerate(selectors(bindings["N"])):
                    lines.append(_substitute(line, bindings | {"L": selector, "I": str(index)}))
            else:
                lines.append(_substitute(line, bindings))
        text = "\n".join(lines) + "\n"
        return _NUMBERS.sub(lambda match: _numbers(bindings["T"], match[1], match[2]), text)


def read(text: str) -> list[Template]:
    preamble, _, _ = text.partition("\n//@")
    for name, expansion in _ABBREVIATION.findall(preamble):
        text = text.replace(f"@{name}", expansion)
    return [Template(entry) for entry in text.split("\n//@")[1:]]
