"""LLVM's types and constants, as text."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from ..ir import FLOATS, I1
from ..ir.arithmetic import signed


def vector_type(type: str, lanes: int) -> str:
    return type if lanes == 1 else f"<{lanes} x {type}>"


def literal(type: str, value: float, lanes: int = 1) -> str:
    if type in FLOATS:
        text = f"0x{struct.pack('>d', value).hex()}"
    elif type == I1:
        text = "true" if value else "false"
    else:
        text = str(signed(int(value), type))
    return text if lanes == 1 else f"splat ({type} {text})"


def series(type: str, values: Iterable[int]) -> str:
    return "<" + ", ".join(f"{type} {literal(type, value)}" for value in values) + ">"
