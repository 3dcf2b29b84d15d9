"""OpenCL for Python in the mould of JogAmp's JOCL."""

import os as _os

# In a checkout, backend/ and callbacks/ lie beside this package instead of inside it.
_root = _os.path.dirname(_os.path.dirname(_os.path.abspath(__file__)))
if _os.path.isfile(_os.path.join(_root, "setup.cfg")) and not _os.path.isdir(
    _os.path.join(_root, "jocl", "backend")
):
    __path__.append(_root)
