"""Accesses whose lanes step evenly: one scalar comparison a row, and whole vectors.

A load reads whatever is in bounds, without regard to the mask.
"""

from __future__ import annotations

from functools import partial

from ....optimisations import Optimisation
from ...abi import PADDING, SCRATCH_MARGIN
from ...ir import I1, I64, Op
from ...ir import opcodes as oc
from ..frame import Bounds, Frame
from ..operands import literal, vector_type
from ..values import Values
from .bypass import may_bypass, store_or_bypass
from .nearby import run_fits, suits_nearby
from .scattered import Scattered
from .strategy import Attempt, Strategy
from .windows import CalledWindow, SpacedWindow, Window, packed_window

_CACHE_LINE = 64
_STREAM_LEAD = 1024
"""Bytes, which at a core's rate take about as long as one read from memory."""
_CALLED_STEP = 3
"""From here on the shuffles cost more to compile than a call costs to run."""
_MAX_PREFETCHES = 4
"""For one access. More would take the load slots that the kernel's own reads need."""


def may_overhang(values: Values, frame: Frame, access: Op) -> bool:
    """Whether idle lanes may leave the array, as those of `tile[id - k]` do under `id >= k`.

    Local memory is the thread's own and has margins, so they can read there, and write that back.
    """
    region, shape = access.known_region, values.shapes[access.args[1]]
    stride, size = abs(shape.stride or 0), access.access.size
    return (
        region is not None
        and region.space == "local"
        and values.mask is not None
        and values.mask is not frame.edge_mask
        and (shape.by_row or values.gang.rows == 1 or access.opcode is oc.STORE)
        and size <= stride <= (SCRATCH_MARGIN - PADDING) // values.gang.width
        and values.code.allows(Optimisation.MASKED_EDGES)
    )


class Contiguous(Strategy):
    def __init__(self, values: Values, frame: Frame, op: Op, window: Window) -> None:
        super().__init__(values, frame, op)
        is_costly = abs(window.step) >= _CALLED_STEP and not isinstance(window, SpacedWindow)
        self._window = window
        if self.quads:
            self._window = window = packed_window(window, self.channels)
            is_costly = self.writes and not isinstance(window, SpacedWindow)
        if is_costly and not frame.unit.tuned:
            self._window = CalledWindow(window.access, window.lanes, window.step, window)
        self._may_overhang = may_overhang(values, frame, op)
        self._often_fails = False
        if self._may_often_fail() and frame.spend_on_scatter():
            self._often_fails, self.replays = True, False

    def _may_often_fail(self) -> bool:
        """A store that cannot take a mask fails its test whenever the items disagree."""
        is_allowed = self.frame.unit.tuned and self.code.allows(Optimisation.INLINE_SCATTER)
        if not is_allowed or len(self.rows) < self.gang.rows:
            return False
        is_masked_store = self.writes and self.values.mask is not None and not self._may_overhang
        lacks_mask = is_masked_store and not self._window.takes_mask(self.code.target)
        return lacks_mask or self.offset in self.shapes.doubtful

    def emit(self) -> list[list[str]]:
        bounds = self.bounds()
        return self.run_parts([self._attempt(bounds, self._window, row) for row in self.rows])

    def _attempt(self, bounds: Bounds, window: Window, row: int) -> Attempt:
        code, values, target = self.code, self.values, self.code.target
        start, length = window.extent(self.gang.columns, self.writes)
        overhangs = self.writes and window.has_gaps
        proved = self.is_proved(slack=abs(self.shape.stride or 0) * overhangs)
        # Masked stores are slow or missing without mask registers.
        takes_mask = window.takes_mask(target)
        blends = self.writes and values.mask is not None
        blends = blends and not (takes_mask and target.has_mask_registers)
        is_local = self.region is not None and self.region.space == "local"
        owned = blends and is_local and (takes_mask or self._may_overhang)
        exact = (self.writes and not owned) or (values.mask is None and not overhangs)
        checks = not proved and (self.checked or not exact)
        tests = [values.guard(self.offset, row, bounded=checks)]
        if checks:
            tests.append(self.fits(bounds, row, start, length))
        if checks and self._may_overhang:
            look_closer = self.scoped(partial(self._active_lanes_fit, bounds, row))
            whole_row = code.all_of(tests) or "true"
            tests = [*code.either(whole_row, I1, lambda: ["true"], look_closer, likely=False)]
        full = None
        if blends and not owned:
            everyone = literal(I64, (1 << self.gang.width) - 1)
            full = code.value(f"icmp eq i64 {values.row_bits(row)}, {everyone}")
            if not takes_mask:
                tests.append(full)

        def store(first: str, masked: bool) -> list[str]:
            is_whole = not masked or values.mask is None
            if is_whole and may_bypass(self.frame, self.op, window.run_bytes):
                return self._store_runs(bounds, first, row)
            for column, part in enumerate(values.parts_in(row)):
                mask = values.part_mask(part) if masked else None
                window.store(code, first, column, self.stored_as_moved(part) or (), mask, owned)
            return []

        def fast() -> list[str]:
            first = code.at(bounds.base, values.scalar(self.offset, row))
            prefetches = self.access.space == "global" and self.region not in self.frame.bypassed
            if prefetches and code.allows(Optimisation.PREFETCH):
                self._prefetch(first, length)
            if not self.writes:
                return [
                    v
                    for column in range(self.gang.columns)
                    for v in window.load(code, first, column)
                ]
            if full is None or full in tests:
                return store(first, full is None)
            whole, masked_only = (
                self.scoped(partial(store, first, masked)) for masked in (False, True)
            )
            return code.either(full, "", whole, masked_only, likely=False)

        # The careful path permutes such stores, which with AVX-512 beats a scatter.
        permutes = self.writes and target.has_mask_registers
        permutes = permutes and suits_nearby(self.access, self.lanes, target, writes=True)
        slow = self.careful_row
        if self._often_fails and not permutes:
            slow = Scattered(values, self.frame, self.op).row
        return Attempt(code.all_of(tests), fast, partial(slow, bounds, row), not self._often_fails)

    def _store_runs(self, bounds: Bounds, first: str, row: int) -> list[str]:
        code, window = self.code, self._window
        runs = [
            window.run(code, first, column, self.stored_as_moved(part) or ())
            for column, part in enumerate(self.values.parts_in(row))
        ]
        type = vector_type(self.access.type, self.access.width * self.lanes)
        store_or_bypass(code, bounds, type, window.run_bytes, runs)
        return []

    def _active_lanes_fit(self, bounds: Bounds, row: int) -> list[str]:
        """An i1 for whether the first and the last do, and so all that lie between them."""
        code, values = self.code, self.values
        offset, bits = values.scalar(self.offset, row), values.row_bits(row)
        lowest = code.value(f"call i64 @llvm.cttz(i64 {bits}, i1 false)")
        highest = code.value(
            f"sub i64 63, {code.value(f'call i64 @llvm.ctlz(i64 {bits}, i1 false)')}"
        )
        tests = [values.guard(self.offset, row)]
        for lane in lowest, highest:
            distance = code.value(f"mul i64 {lane}, {self.shape.stride}")
            start = code.value(f"add i64 {offset}, {distance}")
            tests.append(run_fits(code, start, self.size, bounds.size))
        return [code.all_of(tests) or "true"]

    def _prefetch(self, first: str, length: int) -> None:
        """A group's runs are too short for the CPU to foresee that a later group goes on.

        It also falls behind a stream if there is much other work between two steps of it.
        """
        if self.frame.looks_ahead:
            start, most = max(_STREAM_LEAD, 2 * length), 2 * _MAX_PREFETCHES
        else:
            start, most = 2 * length, _MAX_PREFETCHES * self.frame.layout.is_split
        for at in range(start, start + length, _CACHE_LINE)[:most]:
            self.code.prefetch(self.code.at(first, at), writes=self.writes)
