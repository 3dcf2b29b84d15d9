"""Macro definitions: what `#define` says, checked and put in a form that is quick to expand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...quick_dataclasses import dataclass
from .tokens import Token


class DirectiveError(Exception):
    """A mistake that spoils one directive or macro call, after which preprocessing can go on."""

    def __init__(self, token: Token, message: str) -> None:
        super().__init__(message)
        self.token = token


class Step(NamedTuple):
    """One item of a replacement list."""

    token: Token
    parameter: int | None
    """The index of the argument that goes here, or None for `token` itself."""
    stringify: bool
    pasted: bool
    """Whether `##` joins it to the step before."""
    raw: bool
    """Whether the argument goes in as written, with no macro expanded."""
    optional: tuple[Step, ...] | None = None
    """For `__VA_OPT__`, what goes in if the variable arguments expand to anything."""


@dataclass(frozen=True, slots=True)
class Macro:
    name: Token
    parameters: tuple[str, ...] | None = None
    """None for an object-like macro."""
    variadic: bool = False
    body: tuple[Token, ...] = ()
    steps: tuple[Step, ...] | None = None
    """None if the body is copied as it is."""
    expanded_parameters: tuple[int, ...] = ()
    computed: bool = False
    """Whether the preprocessor works out the replacement, as for __LINE__."""

    def same_as(self, other: Macro) -> bool:
        """Whether C allows one to be redefined as the other."""
        return self._outline() == other._outline()

    def _outline(self) -> object:
        texts = [token.text for token in self.body]
        spaces = [bool(token.space) for token in self.body[1:]]
        return self.parameters, self.variadic, texts, spaces


def parse_definition(tokens: list[Token]) -> Macro:
    """`tokens` is what follows `#define`, and starts with a name."""
    name = tokens[0]
    parameters: dict[str, int] | None = None
    variadic, start = False, 1
    if len(tokens) > 1 and tokens[1].text == "(" and not tokens[1].space:
        parameters, variadic, start = _parameters(tokens)
    body = tuple(tokens[start:])
    if parameters is None and all(token.text != "##" for token in body):
        return Macro(name, body=body)
    steps = _steps(body, parameters, variadic)
    expanded: dict[int, int] = {}
    for step in (each for outer in steps for each in (outer, *(outer.optional or ()))):
        if step.parameter is not None and (step.optional is not None or not step.raw):
            expanded[step.parameter] = 0
    names = None if parameters is None else tuple(parameters)
    return Macro(name, names, variadic, body, steps, tuple(expanded))


def _parameters(tokens: list[Token]) -> tuple[dict[str, int], bool, int]:
    """The parameters' indices, whether the last is variadic, and where the body starts."""

    def at(index: int) -> Token:
        if index >= len(tokens):
            raise DirectiveError(tokens[-1], "missing ')' in macro parameter list")
        return tokens[index]

    parameters: dict[str, int] = {}
    position = 2
    if at(position).text == ")":
        return parameters, False, position + 1
    while True:
        token = at(position)
        variadic = token.text == "..."
        if not variadic and token.kind != "name":
            raise DirectiveError(token, f"expected a macro parameter name, not '{token.text}'")
        name = "__VA_ARGS__" if variadic else token.text
        if name in parameters:
            raise DirectiveError(token, f"duplicate macro parameter name '{name}'")
        parameters[name] = len(parameters)
        if not variadic and at(position + 1).text == "...":
            variadic = True
            position += 1
        after = at(position + 1)
        position += 2
        if after.text == ")":
            return parameters, variadic, position
        if variadic or after.text != ",":
            expected = "')'" if variadic else "',' or ')'"
            raise DirectiveError(after, f"expected {expected} in macro parameter list")


def _optional(keyword: Token, tokens: Iterator[Token]) -> tuple[Token, ...]:
    """Takes what stands in parentheses after `__VA_OPT__`."""
    if next(tokens, keyword).text != "(":
        raise DirectiveError(keyword, "missing '(' after '__VA_OPT__'")
    inside, depth = list[Token](), 1
    for token in tokens:
        depth += (token.text == "(") - (token.text == ")")
        if not depth:
            return tuple(inside)
        if token.text == keyword.text:
            raise DirectiveError(token, "'__VA_OPT__' cannot stand inside another")
        inside.append(token)
    raise DirectiveError(keyword, "missing ')' after '__VA_OPT__('")


def _steps(
    body: tuple[Token, ...], parameters: dict[str, int] | None, variadic: bool
) -> tuple[Step, ...]:
    for token in body[:1] + body[-1:]:
        if token.text == "##":
            raise DirectiveError(token, "'##' cannot be at either end of a macro's replacement")
    steps: list[Step] = []
    pasted = False
    tokens = iter(body)
    for token in tokens:
        if token.text == "##":
            steps[-1] = steps[-1]._replace(raw=True)
            pasted = True
            continue
        if parameters is None:
            steps.append(Step(token, None, False, pasted, pasted))
        else:
            stringify = token.text == "#"
            operand = next(tokens, token) if stringify else token
            parameter, optional = parameters.get(operand.text), None
            if variadic and operand.text == "__VA_OPT__":
                parameter = len(parameters) - 1
                optional = _steps(_optional(operand, tokens), parameters, variadic)
            if stringify and parameter is None:
                raise DirectiveError(token, "'#' is not followed by a macro parameter")
            steps.append(Step(token, parameter, stringify, pasted, pasted or stringify, optional))
        pasted = False
    return tuple(steps)
