"""An access that counts only under a condition, and is made without a branch on that.

A read is made in any case if it is in bounds, so that it need not wait for the condition. A write
that does not count goes to spare memory.
"""

from __future__ import annotations

from ...ir import Op
from ..frame import SPARE_SIZE, Bounds, Frame
from ..text import UNPREDICTABLE
from ..values import Values
from .strategy import Attempt
from .uniform import Uniform


class Predicated(Uniform):
    def __init__(self, values: Values, frame: Frame, op: Op) -> None:
        super().__init__(values, frame, op)
        self.offset, condition = self.offset.args
        self.counts = values.scalar(condition)
        # A correct kernel may be out of bounds whenever the access does not count.
        self._replays_if_counts, self.replays, self.checked = self.replays, False, True

    def attempt(self, bounds: Bounds, row: int) -> Attempt:
        code, usual = self.code, super().attempt(bounds, row)
        type = self.moved if self.quads else self.access.type
        nothing = ["zeroinitializer"] * (0 if self.writes else len(self.quads) or self.access.width)

        def slow() -> list[str]:
            if not self._replays_if_counts:
                return code.either(self.counts, type, usual.slow, lambda: nothing)
            code.require(code.value(f"xor i1 {self.counts}, true"), self.frame.replay_label)
            return nothing

        return usual._replace(slow=slow)

    def destination(self, address: str) -> str:
        code = self.code
        spare = code.hoisted(f"alloca [{SPARE_SIZE} x i8], align 64")
        # If LLVM could do without that memory, it would branch around the write.
        code.hoisted(f"load volatile i8, ptr {spare}")
        return code.value(f"select i1 {self.counts}, ptr {address}, ptr {spare}{UNPREDICTABLE}")
