"""Vouches for helpers that no kernel calls, several times faster than the parser can check them.

A large header is mostly such helpers, and a mistake in one still fails the build. Skimming reads
the tokens' texts and makes neither token objects nor a tree. It has no rules about types. It asks
the parser's own checks about each operation once for each kind of operand, and keeps the answer.

It reports nothing. A definition that it does not understand, or that might get a message, is left
to the parser. So it may doubt too much, but never too little.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from ....options import Options
from ..context import Rejected
from ..diagnostics import MAX_ERRORS, BuildAbandoned
from ..outline import Definition
from ..stream import Stream
from ..tree import Function
from .program_scope import Doubt, ProgramScope
from .statements import StatementSkimmer

__all__ = ["sound_helpers"]


def sound_helpers(
    stream: Stream, definitions: list[Definition], wanted: Container[Definition], options: Options
) -> set[Definition]:
    """Those among `wanted` that are no kernels, and for which the parser would give no message."""
    try:
        found = list(_skim(stream, definitions, wanted, options))
    except (BuildAbandoned, RecursionError):  # any definition may have a part in such an error
        return set()
    return {definition for definition, function in found if not function.is_kernel}


def _skim(
    stream: Stream, definitions: list[Definition], wanted: Container[Definition], options: Options
) -> Iterator[tuple[Definition, Function]]:
    scope = ProgramScope(stream, options)
    skimmer = StatementSkimmer(scope)
    start = mistakes = 0
    for definition in definitions:
        if scope.declare(start, definition.start):
            skimmer.forget_names()
        start, warnings = definition.end, scope.warnings
        function = scope.define(definition)
        skimmer.forget_calls(definition.name)
        if definition not in wanted or scope.warnings > warnings:
            continue
        try:
            skimmer.function_body(function, _body(stream, definition))
        except Doubt:
            continue
        except (Rejected, BuildAbandoned):
            if (mistakes := mistakes + 1) > MAX_ERRORS:  # where the parser stops too
                raise BuildAbandoned from None
        else:
            yield definition, function
    scope.declare(start, len(stream) - 1)


def _body(stream: Stream, definition: Definition) -> list[str]:
    """Without its pragmas, which change no message."""
    places = range(definition.start + len(definition.head), definition.end)
    if not stream.pragmas or stream.pragmas.isdisjoint(places):
        return stream.texts[places.start : places.stop]
    return [stream.texts[place] for place in places if place not in stream.pragmas]
