"""One atomic operation on one place in memory, with or without a lock."""

from __future__ import annotations

from enum import Enum, auto

from ...ir import BITS, FLOATS
from ..operations import combine
from ..text import Code

_LLVM_NAMES = {"smin": "min", "smax": "max"}


class Lock(Enum):
    NONE = auto()
    ALWAYS = auto()
    IF_CHANGING = auto()
    """Most offers lose, and one that does needs no lock, nor takes the line from other cores."""


def updated(code: Code, operation: str, type: str, old: str, operands: list[str]) -> str:
    if operation == "xchg":
        return operands[0]
    if operation == "cmpxchg":
        matches = code.value(f"icmp eq {type} {old}, {operands[0]}")
        return code.value(f"select i1 {matches}, {type} {operands[1]}, {type} {old}")
    return combine(code, operation, type, old, operands[0])


def update(
    code: Code, operation: str, type: str, pointer: str, operands: list[str], lock: Lock
) -> str:
    if lock is Lock.NONE:
        old = code.value(f"load {type}, ptr {pointer}, align 1")
        code.do(
            f"store {type} {updated(code, operation, type, old, operands)}, ptr {pointer}, align 1"
        )
        return old
    if code.target.is_x86:
        return _update_locked(code, operation, type, pointer, operands, lock)
    # On ARM a misaligned atomic would end the process. Its result is undefined, but not that.
    address = code.value(f"ptrtoint ptr {pointer} to i64")
    is_aligned = code.value(
        f"icmp eq i64 {code.value(f'and i64 {address}, {BITS[type] // 8 - 1}')}, 0"
    )
    return code.either(
        is_aligned,
        type,
        lambda: [_update_locked(code, operation, type, pointer, operands, lock)],
        lambda: [update(code, operation, type, pointer, operands, lock=Lock.NONE)],
    )[0]


def _update_locked(
    code: Code, operation: str, type: str, pointer: str, operands: list[str], lock: Lock
) -> str:
    def locked() -> list[str]:
        typed = ", ".join(f"{type} {operand}" for operand in operands)
        if operation == "cmpxchg":
            pair = code.value(f"cmpxchg ptr {pointer}, {typed} seq_cst seq_cst")
            return [code.value(f"extractvalue {{{type}, i1}} {pair}, 0")]
        name = _LLVM_NAMES.get(operation, operation)
        return [code.value(f"atomicrmw {name} ptr {pointer}, {typed} seq_cst")]

    if lock is Lock.ALWAYS:
        return locked()[0]
    old = code.value(f"load atomic {type}, ptr {pointer} seq_cst, align {BITS[type] // 8}")
    same = "fcmp oeq" if type in FLOATS else "icmp eq"
    loses = code.value(f"{same} {type} {old}, {updated(code, operation, type, old, operands)}")
    return code.either(loses, type, lambda: [old], locked, likely=False)[0]
