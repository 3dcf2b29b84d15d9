"""What can be told from a source that is not preprocessed."""

from __future__ import annotations

import re

from ..builtin_types import built_in_type
from .binary import Recipe

_SKIPPED = r"""//(?:\\\r?\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(
    rf"^[ \t]*\#[ \t]*(?P<directive>\w*)(?:{_SKIPPED}|\\\r?\n|[^\n])*"
    rf"|{_SKIPPED}|(?P<code>\w+|[{{}}();=])",
    re.DOTALL | re.MULTILINE,
)
_TAGS = "struct", "union", "enum"
_COMMENT_OR_STRING = re.compile(_SKIPPED, re.DOTALL)
_LOOP = re.compile(r"\b(?:for|while|goto|_*asm_*)\b|##")
_INCLUDE = re.compile(r'\binclude\w*[ \t]*(?:["<]([^">\n]+)[">])?')
_PARAMETERS = re.compile(r"\b(?:__)?kernel\b[^;{]*?\bvoid\s+\w+\s*\(([^)]*)")
_QUALIFIER = re.compile(r"_*(?:global|local|constant|private|const|volatile|\w+_only|read_write)")
_OTHER_BUILT_IN = re.compile(r"void|unsigned|signed|sampler_t|image\w+_t")


def may_loop(unit: Recipe) -> bool:
    """False only if neither the source nor any header that it may include has a loop."""
    return any(
        _LOOP.search(_COMMENT_OR_STRING.sub(" ", text))
        or any(name not in unit.headers for name in _INCLUDE.findall(text))
        for text in unit.texts
    )


def seems_to_take_own_types(unit: Recipe) -> bool:
    """Whether some kernel looks as if it did. Macros can make this err on either side."""
    for text in unit.texts:
        for parameters in _PARAMETERS.findall(_COMMENT_OR_STRING.sub(" ", text)):
            for parameter in parameters.split(","):
                words = re.findall(r"\w+", parameter)
                name = next((word for word in words if not _QUALIFIER.fullmatch(word)), "void")
                if not (built_in_type(name) or _OTHER_BUILT_IN.fullmatch(name)):
                    return True
    return False


def without_functions(text: str) -> str:
    """What the source's types depend on. Every directive stays, also one within a function.

    Functions are most of a build's time, and hold most of what only a driver can compile.
    """
    kept: list[str] = []
    copied = 0
    """How much of the text is either in `kept` or dropped."""
    braces = parentheses = 0
    head: list[re.Match[str]] = []
    """The tokens of the current declaration that are outside all brackets."""
    directives: list[re.Match[str]] = []
    depths: list[int] = []
    """The depth of braces at each open #if."""
    start, is_function = None, False
    for token in _TOKEN.finditer(text):
        if (directive := token["directive"]) is not None:
            directives.append(token)
            if directive.startswith("if"):
                depths.append(braces)
            elif directive.startswith(("el", "endif")) and depths:
                opened_at = depths.pop() if directive == "endif" else depths[-1]
                if braces != opened_at:
                    return text  # which braces pair up depends on a condition
        if not (word := token["code"]):
            continue
        if word == "{" and not braces and not parentheses:
            start = _function_start(head)
            is_function = start is not None
        if not braces and not parentheses:
            head.append(token)
        braces += (word == "{") - (word == "}")
        parentheses += 0 if braces else (word == "(") - (word == ")")
        if not braces and (word == ";" or (word == "}" and is_function)):
            if is_function and start is not None:
                inner = [each[0] for each in directives if each.start() > start]
                kept += text[copied:start], "\n".join(["", *inner, ""])
                copied = token.end()
            head, directives, is_function, parentheses = [], [], False, 0
    return "".join(kept) + text[copied:]


def _function_start(head: list[re.Match[str]]) -> int | None:
    """Where the function starts whose body follows these tokens. None if no body does."""
    words = [token[0] for token in head]
    if words[-1:] != ["("] or "=" in words or "typedef" in words:
        return None
    names = [word for word in words if word not in ("(", "__attribute__")]
    if len(names) < 2 or names[-1] in _TAGS or names[-2] in _TAGS:  # as in `struct ALIGNED(8) {`
        return None
    # A macro that declares a type may stand before the function with no semicolon after it.
    first = 0
    while words[first + 1 : first + 2] == ["("] and words[first] != "__attribute__":
        if len(words) - first < 5:
            break
        first += 2
    return head[first].start()
