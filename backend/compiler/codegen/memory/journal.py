"""Atomic sums of floats, noted in a journal and made later, many under one lock.

The additions to one address are all in one list, and so keep their order. Each is made on the
buffer itself, and rounds as it would have. Threads take turns on each list's addresses, under the
guards of `runtime/native/tallies.py`. A call of the kernel ends with its journal empty.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ... import abi
from ...ir import I64
from ..frame import Frame, call_pool
from ..text import Code
from .updates import Lock, update

_PAGE_SHIFT = 12
"""Neighbouring addresses share a list, so that one turn brings in each cache line only once."""


class Journal:
    """A count for each list, and then the lists. An entry is an address and an amount."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._code, self._type = frame, frame.code, frame.unit.journal_type
        offset = frame.geometry("journal", 0)
        self._start = frame.code.hoisted(f"getelementptr i8, ptr %scratch, i64 {offset}")

    def open(self) -> None:
        counts = f"[{abi.JOURNAL_LISTS} x i64] zeroinitializer"
        self._if_kept(lambda: self._code.do(f"store {counts}, ptr {self._start}"))

    def close(self) -> None:
        code = self._code

        def settle(number: str) -> None:
            count = code.value(f"load i64, ptr {_count(code, self._start, number)}")
            self._settle_unless(code.value(f"icmp eq i64 {count}, 0"), number)

        self._if_kept(lambda: code.for_each_lane(str((1 << abi.JOURNAL_LISTS) - 1), settle))

    def note(self, pointer: str, amount: str) -> None:
        code = self._code
        page = code.value(f"lshr i64 {code.value(f'ptrtoint ptr {pointer} to i64')}, {_PAGE_SHIFT}")
        number = code.value(f"and i64 {page}, {abi.JOURNAL_LISTS - 1}")
        cell = _count(code, self._start, number)
        count = code.value(f"load i64, ptr {cell}")
        entry = _entry(code, self._start, number, count)
        code.do(f"store ptr {pointer}, ptr {entry}")
        code.do(f"store {self._type} {amount}, ptr {code.at(entry, 8)}")
        count = code.value(f"add i64 {count}, 1")
        code.do(f"store i64 {count}, ptr {cell}")
        self._settle_unless(code.value(f"icmp ne i64 {count}, {abi.JOURNAL_ENTRIES}"), number)

    def _if_kept(self, action: Callable[[], None]) -> None:
        end = self._code.new_label()
        self._code.require(self._frame.has_tally(self._frame.unit.journaled), end, likely=False)
        action()
        self._code.enter(end)

    def _settle_unless(self, condition: str, number: str) -> None:
        code = self._code
        define = partial(_define_settling, Code(code.module), self._type)
        name = code.module.recurring(("settle", self._type), "settle", define)

        def settle() -> list[str]:
            code.do(f"call fastcc void {name}(ptr %geometry, ptr {self._start}, i64 {number})")
            return []

        code.either(condition, "", list, settle)


def _count(code: Code, journal: str, number: str) -> str:
    return code.value(f"getelementptr i64, ptr {journal}, i64 {number}")


def _entry(code: Code, journal: str, number: str, index: str) -> str:
    lists = f"[{abi.JOURNAL_LIST_BYTES} x i8], ptr {code.at(journal, 8 * abi.JOURNAL_LISTS)}"
    first = code.value(f"getelementptr {lists}, i64 {number}")
    return code.value(f"getelementptr [2 x i64], ptr {first}, i64 {index}")


def _define_settling(code: Code, type: str, name: str) -> str:
    """Makes the additions of one list, which has some."""
    cell = _count(code, "%journal", "%number")
    count = code.value(f"load i64, ptr {cell}")
    code.do(f"store i64 0, ptr {cell}")
    is_alone = call_pool(code, "begin_turn", "i64 %number")
    add_all = partial(_add_all, code, type, count)
    (repeats,) = code.either(
        code.value(f"icmp ne i64 {is_alone}, 0"),
        I64,
        partial(add_all, Lock.NONE),
        partial(add_all, Lock.ALWAYS),
    )
    call_pool(code, "end_turn", f"i64 %number, i64 {count}, i64 {repeats}")
    code.do("ret void")
    parameters = "ptr %geometry, ptr %journal, i64 %number"
    return code.finish(f"internal fastcc void {name}({parameters}) noinline")


def _add_all(code: Code, type: str, count: str, lock: Lock) -> list[str]:
    """Gives the number of entries that have the same address as the one before."""
    counter, tally, latest = code.slot(I64), code.slot(I64), code.slot("ptr")
    for cell in counter, tally, latest:
        code.do(f"store i64 0, ptr {cell}")
    code.enter(again := code.new_label())
    index = code.value(f"load i64, ptr {counter}")
    entry = _entry(code, "%journal", "%number", index)
    later = code.at(entry, 16 * abi.JOURNAL_SPARE_ENTRIES)
    code.prefetch(code.value(f"load ptr, ptr {later}"), writes=True)
    pointer = code.value(f"load ptr, ptr {entry}")
    update(code, "fadd", type, pointer, [code.value(f"load {type}, ptr {code.at(entry, 8)}")], lock)
    is_same = code.value(f"icmp eq ptr {pointer}, {code.value(f'load ptr, ptr {latest}')}")
    code.do(f"store ptr {pointer}, ptr {latest}")
    repeats = code.value(f"load i64, ptr {tally}")
    repeats = code.value(f"add i64 {repeats}, {code.value(f'zext i1 {is_same} to i64')}")
    code.do(f"store i64 {repeats}, ptr {tally}")
    index = code.value(f"add i64 {index}, 1")
    code.do(f"store i64 {index}, ptr {counter}")
    code.require(code.value(f"icmp eq i64 {index}, {count}"), again, likely=False)
    return [repeats]
