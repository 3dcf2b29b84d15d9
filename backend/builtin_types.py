"""The layouts of OpenCL C's scalar and vector types, by name."""

from __future__ import annotations

import re
import struct

from .signature import DataType

SCALAR_CODES = {
    "char": "b",
    "uchar": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint": "I",
    "long": "q",
    "ulong": "Q",
    "half": "e",
    "float": "f",
    "double": "d",
}
"""Each scalar's letter, which is the same for `struct` and for NumPy."""


def built_in_type(name: str) -> DataType | None:
    """The layout of a type such as "uint", "unsigned int" or "float3", or None for any other."""
    match = re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", name.replace("unsigned ", "u"))
    if match is None or match[1] not in SCALAR_CODES:
        return None
    size = struct.calcsize("=" + SCALAR_CODES[match[1]])
    scalar = DataType("scalar", match[1], size, size)
    if match[2] is None:
        return scalar
    count = int(match[2])
    size *= 4 if count == 3 else count
    return DataType("vector", match[0], size, size, scalar, count)
