"""The values and types of number, character and string literals."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from . import folding
from .context import Context, Rejected
from .tokens import Token
from .tree import Constant
from .types import CHAR, DOUBLE, FLOAT, HALF, INT, LONG, UINT, ULONG, USHORT, Scalar

if TYPE_CHECKING:
    from fractions import Fraction

_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|[0-9]+)([uU]?(?:ll?|LL?)?|(?:ll?|LL?)[uU])")
_DECIMAL = r"(?:[0-9]*\.[0-9]+|[0-9]+\.)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+"
_HEXADECIMAL = r"0[xX](?=\.?[0-9a-fA-F])([0-9a-fA-F]*)\.?([0-9a-fA-F]*)[pP]([-+]?[0-9]+)"
_FLOAT = re.compile(rf"({_DECIMAL}|{_HEXADECIMAL})(?P<suffix>.*)")
SHORT_FLOAT = re.compile(r"[0-9]{1,7}\.[0-9]{0,8}f")
"""Each is on a tie between two floats or too far from one for the nearest double to be on it."""
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]+|[0-7]{1,3}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip(b"abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_MAX_NUMBER_LENGTH = 2000
WIDE_TYPES = {"L": INT, "u": USHORT, "U": UINT}
"""By the prefix of a literal."""


@lru_cache(maxsize=4096)
def _plain_number(text: str) -> tuple[Scalar, float] | None:
    """The commonest kinds, which no option changes and which give no message."""
    if len(text) < 10 and text.isdigit() and text.isascii() and (text[0] != "0" or text == "0"):
        return INT, int(text)
    return (FLOAT, folding.to_single(float(text[:-1]))) if SHORT_FLOAT.fullmatch(text) else None


def number(context: Context, token: Token, *, single_precision: bool) -> Constant:
    text = token.text
    if plain := _plain_number(text):
        return Constant(plain[0], token, plain[1])
    if len(text) > _MAX_NUMBER_LENGTH:
        raise Rejected(token, f"number is longer than {_MAX_NUMBER_LENGTH} characters")
    if match := _FLOAT.fullmatch(text):
        return _floating(context, token, match, single_precision)
    if match := _INTEGER.fullmatch(text):
        return _integer(token, match[1].lower(), match[2].lower())
    if re.fullmatch(r"[0-9]+[fF]", text):
        raise Rejected(token, f"invalid number '{text}'; did you mean '{text[:-1]}.0f'?")
    raise Rejected(token, f"invalid number '{text}'")


def _integer(token: Token, digits: str, suffix: str) -> Constant:
    base = {"0x": 16, "0b": 2}.get(digits[:2], 8 if digits[0] == "0" else 10)
    if base == 8 and (wrong := re.search("[89]", digits)):
        raise Rejected(token, f"invalid digit '{wrong[0]}' in octal constant '{token.text}'")
    value = int(digits, base)
    if "u" in suffix:
        candidates = [UINT, ULONG]
    else:
        candidates = [INT, LONG, ULONG] if base == 10 else [INT, UINT, LONG, ULONG]
    for type in candidates:
        if value <= type.maximum and (type.size == 8 or "l" not in suffix):
            return Constant(type, token, value)
    raise Rejected(token, f"integer literal '{token.text}' does not fit in 64 bits")


def _floating(context: Context, token: Token, match: re.Match[str], single: bool) -> Constant:
    digits, suffix = match[1], match["suffix"].lower()
    if suffix not in ("", "h", "f16", "f", "l"):
        raise Rejected(token, f"invalid suffix '{match['suffix']}' on floating constant")
    try:
        value = float.fromhex(digits) if match[4] else float(digits)
    except OverflowError:
        value = math.inf

    def exact() -> Fraction:
        from fractions import Fraction  # slow to import, and needed only for a tie

        if match[4]:
            exponent = int(match[4]) - 4 * len(match[3])
            return int(match[2] + match[3], 16) * Fraction(2) ** exponent
        return Fraction(digits)

    type = FLOAT if suffix == "f" or single else DOUBLE
    if suffix in ("h", "f16"):
        type, value = HALF, folding.to_half(value)
    elif type is FLOAT:
        value = folding.exact_to_single(value, exact)
    if math.isinf(value):
        context.reporter.warning(
            token, f"floating constant '{token.text}' is too large for '{type}'"
        )
    return Constant(type, token, value)


def character(context: Context, token: Token) -> Constant:
    if type := WIDE_TYPES.get(prefix_of(token)):
        units = wide_units(context, token, type)
        if len(units) != 1:
            raise Rejected(token, f"{token.text} must hold exactly one character")
        return Constant(type, token, units[0])
    content = quoted_bytes(context, token)
    if not content:
        raise Rejected(token, "empty character constant")
    if len(content) == 1:
        return Constant(INT, token, folding.wrap(content[0], CHAR))
    context.reporter.warning(token, f"multi-character character constant {token.text}")
    return Constant(INT, token, folding.wrap(int.from_bytes(content[-4:], "big"), INT))


def prefix_of(token: Token) -> str:
    return token.text[: token.text.index(token.text[-1])]


def quoted_bytes(context: Context, token: Token) -> bytes:
    """What stands between a literal's quotes, with its escapes replaced."""

    def replace(match: re.Match[bytes]) -> bytes:
        is_unicode = match[1][0] in b"uU" and len(match[1]) > 1
        code = _escaped(context, token, match, 0x10FFFF if is_unicode else 0xFF)
        return chr(code).encode("utf-8", "surrogatepass") if is_unicode else bytes([code])

    return _ESCAPE.sub(replace, _inside(token))


def wide_units(context: Context, token: Token, type: Scalar) -> list[int]:
    """The same for a literal whose characters have a wider type."""
    inside, start, units = _inside(token), 0, list[int]()

    def add(text: str) -> None:
        encoded = text.encode(f"utf-{8 * type.size}-le", "surrogatepass")
        steps = range(0, len(encoded), type.size)
        units.extend(int.from_bytes(encoded[at : at + type.size], "little") for at in steps)

    for match in _ESCAPE.finditer(inside):
        add(inside[start : match.start()].decode("utf-8", "replace"))
        start = match.end()
        if match[1][0] in b"uU":
            add(chr(_escaped(context, token, match, 0x10FFFF)))
        else:
            code = _escaped(context, token, match, (1 << 8 * type.size) - 1)
            units.append(folding.wrap(code, type))
    add(inside[start:].decode("utf-8", "replace"))
    return units


def _inside(token: Token) -> bytes:
    return token.text[len(prefix_of(token)) + 1 : -1].encode("utf-8", "surrogateescape")


def _escaped(context: Context, token: Token, match: re.Match[bytes], greatest: int) -> int:
    escape, spelling = match[1], match[0].decode("latin-1")
    if escape[0] in _SIMPLE_ESCAPES:
        return _SIMPLE_ESCAPES[escape[0]]
    if len(escape) == 1 and escape not in b"01234567":
        context.reporter.warning(token, f"unknown escape sequence '{spelling}'")
        return escape[0]
    code = int(escape[1:], 16) if escape[0] in b"xuU" else int(escape, 8)
    if code > greatest:
        raise Rejected(token, f"escape sequence '{spelling}' is out of range")
    return code
