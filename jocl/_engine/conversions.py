"""Turns Python values into a buffer's elements, and refuses those that would arrive changed."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .arrays import Array
from .messages import describe


def as_elements(values: Any, dtype: np.dtype[Any]) -> Array:
    """One value or nested lists of them. Raises TypeError, ValueError or ArithmeticError."""
    if dtype.names is None:
        return _as_numbers(values, dtype) if dtype.kind in "biufc" else np.array(values, dtype)
    # Member by member into zeros, so that a record's padding is not left to chance.
    if _has_lanes(dtype) and not _holds_records(values):
        lanes = _as_numbers(values, dtype[0])
        if not lanes.size:
            return np.zeros(0, dtype)
        if lanes.shape[-1:] not in ((), (len(dtype.names),)):
            raise ValueError(f"an element has {len(dtype.names)} values, not {lanes.shape[-1]}")
        vectors = np.zeros(lanes.shape[:-1], dtype)
        for index, name in enumerate(dtype.names):
            vectors[name] = lanes[..., index] if lanes.ndim else lanes
        return vectors
    if not isinstance(values, numbers.Number):
        _check_records(values, dtype.names)
    with np.errstate(over="raise"):
        converted = np.array(values, dtype)
    records = np.zeros(converted.shape, dtype)
    records[...] = converted
    return records


def _as_numbers(values: Any, dtype: np.dtype[Any]) -> Array:
    given = np.asarray(values)
    if given.dtype.kind not in "biufc":  # NumPy would parse a str, and take None for a NaN
        for value in given.reshape(-1).tolist():
            if not isinstance(value, numbers.Number):
                raise TypeError(f"{describe(value)} is not a number")
    if given.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"{dtype} has no imaginary part")
    with np.errstate(over="raise", invalid="raise"):
        converted = np.array(values, dtype)
    if dtype.kind in "iu" and (changed := given[converted != given]).size:
        raise ValueError(f"{changed[0]} is not exactly an {dtype}")
    return converted


def _has_lanes(dtype: np.dtype[Any]) -> bool:
    """Whether all its members are numbers of one type, as a vector's are."""
    members = {dtype[name] for name in dtype.names or ()}
    return len(members) == 1 and members.pop().kind in "iuf"


def _holds_records(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return isinstance(values, np.ndarray | np.void) and values.dtype.kind == "V"


def _check_records(values: Any, names: tuple[str, ...]) -> None:
    """NumPy would put each number of a list into every member of a record of its own."""
    if isinstance(values, list):
        for value in values:
            _check_records(value, names)
    elif not isinstance(values, tuple) and not _holds_records(values):
        raise TypeError(f"a record is a tuple of {', '.join(names)}, not {describe(values)}")
