"""Recording the first fault of each kind in a launch's Status."""

from __future__ import annotations

from .. import abi
from ..analysis.gang import Gang
from .frame import FRAME_IDS
from .text import Code

# A fault's constant facts travel as one i64: the name, first bit and width of each.
_FACTS = {
    "site": (0, 24),
    "bytes": (24, 8),
    "word": (32, 8),
    "along": (40, 8),
    "across": (48, 8),
    "lane_axis": (56, 2),
    "row_axis": (58, 2),
}
BYTES_SHIFT, WORD_SHIFT = _FACTS["bytes"][0], _FACTS["word"][0]
COLD = "noinline cold optnone"
"""For code that only a mistaken kernel runs. Not optimising it saves every build some time."""


def fault_facts(word: int, site: int, size: int, gang: Gang, part: int) -> int:
    """`word` is where in Status the record goes, and `size` the bytes accessed."""
    row, column = divmod(part, gang.columns)
    facts = site, size, word, column * gang.lanes, row, *gang.axes[:2]
    return sum(fact << shift for fact, (shift, _) in zip(facts, _FACTS.values(), strict=True))


def report(code: Code, facts: int | str, region: str, offset: str, size: str, lanes: str) -> None:
    """Blames the first of `lanes`, a bit for each item from the part's first on; 0 is no fault."""
    name = code.module.recurring(
        "report", "report", lambda name: _define_report(Code(code.module), name)
    )
    code.do(
        f"call fastcc void {name}(ptr %frame, i64 {facts}, i32 {region}, i64 {offset}, "
        f"i64 {size}, i64 {lanes})"
    )


def _define_report(code: Code, name: str) -> str:
    fact = {}
    for key, (shift, bits) in _FACTS.items():
        fact[key] = code.value(f"and i64 {code.value(f'lshr i64 %facts, {shift}')}, {2**bits - 1}")
    done = code.new_label()
    status = code.value("load ptr, ptr %frame")
    record = code.value(f"getelementptr i64, ptr {status}, i64 {fact['word']}")
    # Reading first spares a kernel that faults all the time the locked instruction.
    earlier = code.value(f"load atomic i64, ptr {record} monotonic, align 8")
    code.require(
        code.all_of([code.value(f"icmp eq i64 {earlier}, 0"), code.value("icmp ne i64 %lanes, 0")])
        or "",
        done,
    )
    claim = code.value(f"cmpxchg ptr {record}, i64 0, i64 {fact['site']} monotonic monotonic")
    code.require(code.value(f"extractvalue {{i64, i1}} {claim}, 1"), done)
    code.do(f"store i64 1, ptr {code.at(status, 8 * abi.FAULTED_WORD)}")
    region = code.value("zext i32 %region to i64")
    fields = {"region": region, "offset": "%offset", "size": "%size", "bytes": fact["bytes"]}
    for dimension, key in enumerate("xyz"):
        fields[key] = code.value(f"load i64, ptr {code.at('%frame', FRAME_IDS + 8 * dimension)}")
    for key, value in fields.items():
        code.do(f"store i64 {value}, ptr {code.at(record, 8 * abi.FAULT_FIELDS.index(key))}")
    lane = code.value("call i64 @llvm.cttz(i64 %lanes, i1 false)")
    along = code.value(f"add i64 {lane}, {fact['along']}")
    ids = code.at(record, 8 * abi.FAULT_FIELDS.index("x"))
    for axis, step in (fact["lane_axis"], along), (fact["row_axis"], fact["across"]):
        cell = code.value(f"getelementptr i64, ptr {ids}, i64 {axis}")
        moved = code.value(f"add i64 {code.value(f'load i64, ptr {cell}')}, {step}")
        code.do(f"store i64 {moved}, ptr {cell}")
    code.enter(done)
    code.do("ret void")
    return code.finish(
        f"internal fastcc void {name}(ptr %frame, i64 %facts, i32 %region, i64 %offset, "
        f"i64 %size, i64 %lanes) {COLD}"
    )
