"""The stored form of a driver's program. Every later release must read each version of it.

It is MAGIC, a version, a SHA-256 of the rest, the length of a JSON header, that header, and the
driver's own binary. The header has the signatures, which drivers forget, and a recipe from which
another device or driver can build the program again.
"""

from __future__ import annotations

import hashlib
import json
import struct
from typing import Any, NamedTuple

from .. import signature_json
from ..errors import CLInvalidBinaryException
from ..signature_json import Description

MAGIC = b"\x89JOCLDRV"
VERSION = 1
_PREFIX = struct.Struct("<8sI32s")
_LENGTH = struct.Struct("<Q")


class Recipe(NamedTuple):
    """A build request that stands on its own."""

    step: str
    sources: tuple[tuple[str, str], ...]
    options: tuple[str, ...]
    headers: dict[str, str]
    inputs: tuple[Recipe, ...]


class Binary(NamedTuple):
    device: str
    """The device and driver that `code` is for."""
    binary_type: int
    description: Description
    recipe: Recipe
    code: bytes


def encode(binary: Binary) -> bytes:
    header = {
        "device": binary.device,
        "type": binary.binary_type,
        "description": signature_json.encode(binary.description),
        "recipe": binary.recipe,
    }
    text = json.dumps(header).encode()
    body = _LENGTH.pack(len(text)) + text + binary.code
    return _PREFIX.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def decode(data: bytes) -> Binary:
    if len(data) < _PREFIX.size + _LENGTH.size or not data.startswith(MAGIC):
        raise CLInvalidBinaryException(
            "this is not a binary that jocl made for an OpenCL driver; build from source instead"
        )
    _, version, checksum = _PREFIX.unpack_from(data)
    body = data[_PREFIX.size :]
    if version != VERSION:
        raise CLInvalidBinaryException(
            f"the binary has format {version}, and this release of jocl reads only {VERSION}"
        )
    if hashlib.sha256(body).digest() != checksum:
        raise CLInvalidBinaryException("the binary is damaged: its checksum does not match")
    end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    header = json.loads(body[_LENGTH.size : end])
    description = signature_json.decode(header["description"])
    recipe = _recipe(header["recipe"])
    return Binary(header["device"], header["type"], description, recipe, body[end:])


def _recipe(value: Any) -> Recipe:
    step, sources, options, headers, inputs = value
    pieces = tuple((name, text) for name, text in sources)
    return Recipe(step, pieces, tuple(options), headers, tuple(map(_recipe, inputs)))
