"""Makes functions of the long stretches between barriers, which LLVM then compiles side by side.

Each stretch is written aside. When the lengths of all are known, it becomes a call or is put back.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..ir import I64
from .frame import PARAMETERS, Frame
from .text import Code

_FEWEST_LINES = 90
"""A function of its own costs LLVM as much as half of these."""
_VALUE = re.compile(r"%v\d+|%length")


class _Stretch(NamedTuple):
    code: Code
    place: int
    """Its line in the kernel's code."""
    following: str
    """The label at which the kernel goes on."""

    @property
    def length(self) -> int:
        return len(self.code.entry) + len(self.code.lines)


class Stretches:
    """Those of one kernel. What a stretch leaves for others goes through memory."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._code = frame, frame.code
        self._written: list[_Stretch] = []

    def add(self, write: Callable[[], None]) -> None:
        code = self._code
        with code.aside() as own, self._frame.own_table():
            code.enter(code.new_label())
            write()
        self._written.append(_Stretch(own, len(code.lines), following := code.new_label()))
        code.do("")
        code.start(following)

    def settle(self, name: str, types: Mapping[str, str]) -> None:
        """`types` are those of the kernel's values. A stretch that needs another is put back."""
        code = self._code
        types = {**types, **code.slots(), "%length": I64}
        rest = len(code.entry) + len(code.lines) + sum(each.length for each in self._written)
        longest = 0
        for stretch in sorted(self._written, key=lambda each: -each.length):
            pays = (
                rest > 2 * longest and min(stretch.length, rest - stretch.length) >= _FEWEST_LINES
            )
            if pays and (inputs := _inputs(stretch.code)).keys() <= types.keys():
                self._call(stretch, f"{name}_stretch", [f"{types[it]} {it}" for it in inputs])
                rest, longest = rest - stretch.length, max(longest, stretch.length)
            else:
                code.entry += stretch.code.entry
                lines = [*stretch.code.lines, f"br label {stretch.following}"]
                code.lines[stretch.place] = "\n".join(lines)

    def _call(self, stretch: _Stretch, name: str, inputs: list[str]) -> None:
        """The function returns whether the launch goes on. Its parameters keep their names."""
        code, own, stop = self._code, stretch.code, self._frame.stop_label
        own.do("ret i1 true")
        own.start(stop)
        own.do("ret i1 false")
        name = f"{name}.{stretch.place}"
        signature = f"i1 {name}({', '.join([PARAMETERS, 'ptr %frame', *inputs])})"
        code.module.add_own(name, self._frame.finish(own, f"internal fastcc {signature} noinline"))
        goes_on = f"%goes_on{stretch.place}"
        code.lines[stretch.place] = (
            f"{goes_on} = call fastcc {signature}\n"
            f"br i1 {goes_on}, label {stretch.following}, label {stop}"
        )


def _inputs(code: Code) -> dict[str, None]:
    """The values that it uses and does not define, in order."""
    text = "\n".join([*code.entry, *code.lines])
    defined = {line.partition(" ")[0] for line in text.split("\n")}
    return dict.fromkeys(name for name in _VALUE.findall(text) if name not in defined)
