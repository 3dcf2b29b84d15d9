"""The calls of the runtime's sanitizer, whose convention is in `abi`."""

from __future__ import annotations

from .. import abi
from ..abi import Event
from ..ir import I32, I64, Op, Site
from .frame import Frame
from .memory.choice import has_common_base
from .memory.lanewise import in_bounds
from .memory.separate import Separate
from .operands import vector_type
from .text import Code
from .values import Values

_ROW = 8 * abi.VISIT_LANES


def _session(code: Code) -> str:
    cell = code.hoisted(f"getelementptr i64, ptr %status, i64 {abi.SANITIZER_WORD}")
    return code.hoisted(f"load ptr, ptr {cell}")


def _visit(
    frame: Frame,
    event: int,
    size: int,
    site: Site | None,
    lanes: int,
    bits: str,
    rank: str,
    **fields: tuple[str, str],
) -> str:
    """`fields` have their scalar types. Returns the i32 taints that it gives back."""
    code = frame.code
    visit = code.hoisted(f"alloca [{len(abi.VISIT_FIELDS) * _ROW} x i8], align 64")
    words = vector_type(I64, lanes)

    def row(name: str) -> str:
        return code.at(visit, abi.VISIT_FIELDS.index(name) * _ROW)

    for name, (type, value) in fields.items():
        if type != I64:
            cast = "ptrtoint" if type == "ptr" else "zext"
            value = code.value(f"{cast} {vector_type(type, lanes)} {value} to {words}")
        code.do(f"store {words} {value}, ptr {row(name)}, align 8")
    sites = frame.unit.inventory.sites
    number = 1 + (sites.setdefault(site, len(sites)) if site else 0)
    session = _session(code)
    hook = code.hoisted(f"load ptr, ptr {session}")
    facts = event | size << abi.VISIT_SIZE_SHIFT | number << abi.VISIT_SITE_SHIFT
    pointers = f"ptr {session}, ptr %scratch, ptr {visit}"
    code.do(f"call i64 {hook}({pointers}, i64 {facts}, i64 {bits}, i64 {rank})")
    taints = code.value(f"load {words}, ptr {row('taints')}, align 8")
    return code.value(f"trunc {words} {taints} to {vector_type(I32, lanes)}")


def _rank(frame: Frame, part: int) -> str:
    """Of the part's first item within its group."""
    code, (x, y, z) = frame.code, frame.local_ids
    row, column = divmod(part, frame.gang.columns)
    rank = code.value(f"mul i64 {z}, {frame.geometry('local_size', 1)}")
    rank = code.value(f"add i64 {code.value(f'add i64 {rank}, {y}')}, {row}")
    rank = code.value(f"mul i64 {rank}, {frame.geometry('local_size', 0)}")
    return code.value(f"add i64 {code.value(f'add i64 {rank}, {x}')}, {column * frame.gang.lanes}")


def begin_group(frame: Frame, number: str) -> None:
    _visit(frame, Event.GROUP, 0, None, 1, "1", "0", values=(I64, number))
    for region in frame.unit.inventory.regions:
        if region.space == "local" and (
            region in frame.layout.offsets or region.parameter is not None
        ):
            base, size, identity, *_ = frame.bounds(region)
            _visit(
                frame,
                Event.DECLARE,
                0,
                None,
                1,
                "1",
                "0",
                regions=(I32, identity),
                pointers=("ptr", base),
                sizes=(I64, size),
            )


def pass_barrier(values: Values, frame: Frame, op: Op) -> None:
    _visit(frame, Event.BARRIER, 0, None, 1, "1", "0", values=(I32, values.scalar(op.args[0])))


def note(values: Values, frame: Frame, op: Op) -> list[str]:
    lanes, (region, first, second) = values.lanes, op.args
    return [
        _visit(
            frame,
            op.note.event,
            0,
            op.site,
            lanes,
            values.code.masks.bits(values.part_mask(part), lanes),
            _rank(frame, part),
            regions=(I32, values.vector(region, part)),
            offsets=(I64, values.vector(first, part)),
            sizes=(I64, values.vector(second, part)),
        )
        for part in range(values.gang.parts)
    ]


class Tracked(Separate):
    """Tells the sanitizer of one scalar's access, and gives the taint of what is read."""

    def __init__(self, values: Values, frame: Frame, op: Op) -> None:
        super().__init__(values, frame, op)
        self._event = op.args[4].number
        self.writes = not abi.only_reads(self._event)

    def emit(self) -> list[list[str]]:
        return [[self._part(part) for part in range(self.gang.parts)]]

    def _part(self, part: int) -> str:
        if (is_plain := self._is_plain(part)) is None:
            return self._tell(part)
        taints = vector_type(I32, self.lanes)
        tell = self.scoped(lambda: [self._tell(part)])
        return self.code.either(is_plain, taints, lambda: ["zeroinitializer"], tell, likely=False)[
            0
        ]

    def _is_plain(self, part: int) -> str | None:
        """Whether it reads within the bounds of a buffer that the launch never writes."""
        code, region = self.code, self.region
        if self.writes or region is None or region.space in ("local", "private"):
            return None
        word = (
            abi.SESSION_REGIONS
            + self.frame.unit.inventory.regions[region] * abi.SESSION_REGION_WORDS
        )
        shadow = code.hoisted(
            f"load i64, ptr {code.hoisted(f'getelementptr i64, ptr {_session(code)}, i64 {word}')}"
        )
        tests = [code.hoisted(f"icmp eq i64 {shadow}, 0")]
        if self.is_proved():
            return tests[0]
        bounds, stride = self.bounds(), self.shape.stride
        if stride is not None and has_common_base(self.op, self.shapes) and abs(stride) < 1 << 20:
            row, span = part // self.gang.columns, stride * (self.gang.width - 1)
            guard = self.values.guard(self.offset, row, bounded=True)
            return code.all_of(
                [*tests, guard, self.fits(bounds, row, min(span, 0), abs(span) + self.size)]
            )
        mask = self.values.part_mask(part)
        valid = code.masks.bits(
            in_bounds(code, self.access, self.lanes, self.places(part), mask), self.lanes
        )
        return code.all_of(
            [*tests, code.value(f"icmp eq i64 {valid}, {code.masks.bits(mask, self.lanes)}")]
        )

    def _tell(self, part: int) -> str:
        at, values, event = self.places(part), self.values, self._event
        if self.region is not None and not event & Event.ORDERED:
            is_shared = self.region.space != "private" and self.shape.same_along_row
            event |= Event.ONE_REGION | Event.ONE_PLACE * is_shared
        return _visit(
            self.frame,
            event,
            self.size,
            self.access.site,
            self.lanes,
            self.code.masks.bits(values.part_mask(part), self.lanes),
            _rank(self.frame, part),
            regions=(I32, at.regions),
            pointers=("ptr", at.pointers),
            offsets=(I64, at.offsets),
            sizes=(I64, at.sizes),
            values=(I64, values.vector(self.op.args[2], part)),
            taints=(I32, values.vector(self.op.args[3], part)),
        )
