"""The part of the runtime that runs without the GIL, and the native code that serves drivers.

`scheduler`, `worker`, `sanitizer`, `guards`, `launches` and `relay` are never executed by Python.
They are in the small subset of it that `translator` turns into LLVM IR, so they need no C compiler
and mypy checks them.
"""
