"""The clXxx interface: OpenCL's own names and status codes, as a thin layer over the objects.

Handles are jocl's objects, None is NULL, a list carries its own length, and there is no user data.
Sizes and offsets are in bytes. A call that makes or finds something returns (status, value).
"""

from ..backend import constants
from ..backend.errors import check_for_error
from .commands import CommandCalls
from .objects import ObjectCalls
from .programs import ProgramCalls


class CL(ObjectCalls, ProgramCalls, CommandCalls):
    """What `CLPlatform.get_low_level_interface()` returns. It has every `CL_` constant too."""

    check_for_error = staticmethod(check_for_error)

    def __getattr__(self, name: str) -> int:
        if not name.startswith("CL_") or not hasattr(constants, name):
            raise AttributeError(f"the low-level interface has no {name!r}")
        return int(getattr(constants, name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in vars(constants) if name.startswith("CL_"))]
