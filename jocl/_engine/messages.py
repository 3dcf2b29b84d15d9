"""Parts of error messages, and warnings that point at the application's line."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

FORK_ADVICE = (
    "an OpenCL driver does not survive fork(); start processes with "
    "multiprocessing.get_context('spawn')"
)


def warn(warning: Warning) -> None:
    """Issues a warning at the line that called into jocl."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def describe(value: object) -> str:
    """A short phrase for a value in an error message."""
    if hasattr(type(value), "is_released"):
        return repr(value)
    if getattr(value, "ndim", 0) and hasattr(value, "dtype"):
        library = _library_of(value)
        kind = "NumPy array" if library == "numpy" else f"{library} {type(value).__name__}"
        return f"a {kind} of {value.dtype} with shape {tuple(getattr(value, 'shape', ()))}"
    if value is None:
        return "None"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an int of {value.bit_length()} bits"
    text = repr(value) if isinstance(value, str) else str(value)
    return f"{type(value).__name__} {text if len(text) <= 60 else text[:57] + '...'}"


def is_of_pyopencl(value: object) -> bool:
    return _library_of(value) == "pyopencl"


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def suggest(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the first few."""
    from difflib import get_close_matches

    for match in get_close_matches(name, known, 1):
        return f"; did you mean {match!r}?"
    return f"; it has {', '.join(known[:12]) or 'none'}{', ...' if len(known) > 12 else ''}"
