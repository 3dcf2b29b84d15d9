"""Kernel signatures and types from jocl's front end, for a source that a driver compiles."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from .. import signature_json
from ..interface import Cancellation
from ..signature_json import Description
from . import cache, host, process
from .binary import Unit

__all__ = ["Description", "describe"]


def describe(
    sources: Sequence[tuple[str, str]],
    options: Sequence[str],
    headers: Mapping[str, str],
    stop: Cancellation | None = None,
) -> Description | None:
    """None if the front end rejects the source. Options that it does not know are ignored."""
    unit = Unit(tuple(sources), tuple(options), dict(headers))
    key = cache.key("description", unit)
    if data := cache.read(key):
        files, encoded = json.loads(data)
        if host.are_current(files):
            return signature_json.decode(encoded)
    try:
        found: tuple[Description, Unit] | None = process.call(
            "compiler:describe", unit, host.working_folder(), stop=stop
        )
    except process.CompilerFailure:
        return None
    if found is None:
        return None
    description, unit = found
    cache.write(key, json.dumps([unit.files, signature_json.encode(description)]).encode())
    return description
