"""OpenCL for Python in the mould of JogAmp's JOCL.

Start with `CLContext.create()`. Every public name imports from here; `jocl.core` and `jocl.util`
list them. They load on first use, so that the compiler's process pays for neither them nor NumPy.
"""

import os as _os

from ._engine import layers as _layers

__version__ = "0.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .core import *  # noqa: F403
    from .util import *  # noqa: F403
else:

    def __getattr__(name):
        from importlib import import_module

        if name == "__all__":
            return [
                *import_module(".core", __name__).__all__,
                *import_module(".util", __name__).__all__,
            ]
        if name == "freeze_support":  # the compiler's process calls it
            return import_module(".freezing", __name__).freeze_support
        if name in ("CLPlatform", "CLDevice"):  # a backend can then get ready while the rest loads
            return globals().setdefault(name, getattr(import_module(".platforms", __name__), name))
        # `from . import module` asks here first, and must not set off the imports.
        if name[:1].isupper() or name in ("check_for_error", "dtype_of", "expose_to_pyopencl"):
            for module in (import_module(part, __name__) for part in (".core", ".util")):
                if name in module.__all__:
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")

    def _low_level_interface():
        from .lowlevel import CL

        return CL()

    def _interop():
        from . import interop

        return interop

    _layers.low_level_interface, _layers.interop = _low_level_interface, _interop


del TYPE_CHECKING

# In a checkout, backend/ and callbacks/ lie beside this package instead of inside it.
_root = _os.path.dirname(_os.path.dirname(_os.path.abspath(__file__)))
if _os.path.isfile(_os.path.join(_root, "setup.cfg")) and not _os.path.isdir(
    _os.path.join(_root, "jocl", "backend")
):
    __path__.append(_root)  # noqa: F405
