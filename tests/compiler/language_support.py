"""Shared by the tests of the language: the compiler up to its IR, and the built-in device."""

import shlex
from contextlib import suppress

from jocl.backend.compiler.frontend.diagnostics import BuildAbandoned, Reporter
from jocl.backend.compiler.frontend.preprocessor import preprocess
from jocl.backend.compiler.lowering import translate
from jocl.backend.compiler.lowering.linking import link
from jocl.backend.options import parse_options


def lower(*sources, options=""):
    """Translate each source and link them. Gives the program, or None, and the reporter."""
    parsed, reporter = parse_options(shlex.split(options)), Reporter()
    with suppress(BuildAbandoned):
        modules = [
            translate(
                preprocess([(f"{name}.cl", text)], parsed, {}, reporter).tokens(), parsed, reporter
            )
            for name, text in zip("abc", sources, strict=False)
        ]
        if not reporter.has_errors:
            program = link(modules, reporter)
            return None if reporter.has_errors else program, reporter
    return None, reporter


def messages(*sources):
    """Each diagnostic as "severity: message"."""
    return [f"{item.severity}: {item.message}" for item in lower(*sources)[1].diagnostics]
