"""The loops over work-groups and their rows, as one function that all first code shares.

They take LLVM as long as a short kernel's own statements, and make the kernel's values compete for
registers across three more levels. So first code is only a *part*: one row of a group, or a group.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..abi import GEOMETRY_WORDS
from ..ir import I64
from .frame import FRAME_CONTEXT, FRAME_IDS, PARAMETERS, make_frame, poll
from .text import Code, Module

ENTRY_PARAMETERS = f"{PARAMETERS}, i64 %first, i64 %last"
PART_PARAMETERS = f"{PARAMETERS}, ptr %frame, i64 %length"
"""A part finds its ids in the frame, as a callee does. It returns whether the launch goes on."""


def for_each_group(
    code: Code, counts: Sequence[str], stop: str, inner: Callable[[list[str], str], None]
) -> None:
    """`inner` gets a group's ids and its number. The loop ends by a jump to `stop`."""
    plane = code.value(f"udiv i64 %first, {counts[0]}")
    firsts = [
        code.value(f"urem i64 %first, {counts[0]}"),
        code.value(f"urem i64 {plane}, {counts[1]}"),
        code.value(f"udiv i64 {plane}, {counts[1]}"),
        "%first",
    ]
    cells, head = [code.slot(I64) for _ in firsts], code.new_label()

    def store(values: Sequence[str]) -> None:
        for value, cell in zip(values, cells, strict=True):
            code.do(f"store i64 {value}, ptr {cell}")

    store(firsts)
    code.enter(head)
    *ids, number = (code.value(f"load i64, ptr {cell}") for cell in cells)
    code.require(code.value(f"icmp slt i64 {number}, %last"), stop, likely=False)
    inner(ids, number)
    following, carry = [], "1"
    for id, count in zip(ids[:2], counts, strict=False):
        id = code.value(f"add i64 {id}, {carry}")
        wraps = code.value(f"icmp eq i64 {id}, {count}")
        following.append(code.value(f"select i1 {wraps}, i64 0, i64 {id}"))
        carry = code.value(f"zext i1 {wraps} to i64")
    following += code.value(f"add i64 {ids[2]}, {carry}"), code.value(f"add i64 {number}, 1")
    store(following)
    code.jump(head)


def define_entry(module: Module, name: str, part: str, *, by_rows: bool) -> None:
    walker = module.recurring("walker", "walk", lambda name: _define_walker(Code(module), name))
    code = Code(module)
    code.do(f"tail call void {walker}({ENTRY_PARAMETERS}, ptr {part}, i64 {by_rows:d})")
    code.do("ret void")
    module.definitions.append(code.finish(f"void {name}({ENTRY_PARAMETERS}) noinline optnone"))


def _define_walker(code: Code, name: str) -> str:
    stop = code.new_label()
    make_frame(code)

    def geometry(query: str, dimension: int) -> str:
        word = GEOMETRY_WORDS[query] + dimension
        return code.value(f"load i64, ptr {code.at('%geometry', 8 * word)}")

    def group(ids: list[str], _: str) -> None:
        poll(code, stop)
        ends, origin = [], []
        for dimension, id in enumerate(ids):
            code.do(f"store i64 {id}, ptr {code.at('%frame', FRAME_CONTEXT + 24 + 8 * dimension)}")
            size = geometry("local_size", dimension)
            start = code.value(f"mul i64 {id}, {size}")
            rest = code.value(f"sub i64 {geometry('global_size', dimension)}, {start}")
            ends.append(code.value(f"call i64 @llvm.smin(i64 {size}, i64 {rest})"))
            origin.append(code.value(f"add i64 {start}, {geometry('global_offset', dimension)}"))

        def walk(dimension: int) -> None:
            if dimension == 0:
                goes_on = code.value(
                    f"call fastcc i1 %part({PARAMETERS}, ptr %frame, i64 {ends[0]})"
                )
                code.require(goes_on, stop)
                return
            end = code.value(f"mul i64 {ends[dimension]}, %by_rows")
            cell, head = code.at("%frame", FRAME_CONTEXT + 8 * dimension), code.new_label()
            code.do(f"store i64 0, ptr {cell}")
            code.enter(head)
            id = code.value(f"load i64, ptr {cell}")
            global_id = code.value(f"add i64 {origin[dimension]}, {id}")
            code.do(f"store i64 {global_id}, ptr {code.at('%frame', FRAME_IDS + 8 * dimension)}")
            walk(dimension - 1)
            following = code.value(f"add i64 {id}, 1")
            code.do(f"store i64 {following}, ptr {cell}")
            code.require(code.value(f"icmp sge i64 {following}, {end}"), head, likely=False)

        walk(2)

    for_each_group(code, [geometry("num_groups", dimension) for dimension in range(2)], stop, group)
    code.start(stop)
    code.do("ret void")
    return code.finish(
        f"internal void {name}({ENTRY_PARAMETERS}, ptr %part, i64 %by_rows) noinline"
    )
