"""The part of the runtime that runs without the GIL, and the native code that serves drivers.

Python executes only `records` and `translator`. The other modules are in the small subset of it
that `translator` turns into LLVM IR, so they need no C compiler and mypy checks them.
"""
