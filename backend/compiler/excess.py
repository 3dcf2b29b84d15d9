"""Refuses from its outline a source that is far past a limit, since parsing it would take seconds.

Only what a kernel reaches counts. A source that is less far past is refused where it is compiled.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from .frontend.diagnostics import Reporter
from .frontend.outline import Definition, reached
from .frontend.stream import Stream
from .passes.expand import MAX_DEPTH

MAX_STATEMENTS = 150_000
"""In one function. Far fewer usually reach the limit on operations."""
_FAR_TOO_DEEP = 2 * MAX_DEPTH
_BARRIER = re.compile(r" (?:work_group_|sub_group_)?barrier \(")


def refuse_excess(stream: Stream, definitions: list[Definition], reporter: Reporter) -> None:
    """Raises BuildAbandoned if it does."""
    used = reached(each for each in definitions if each.looks_like_kernel)
    for each in used:
        is_long = len(each) > MAX_STATEMENTS
        if is_long and stream.texts[each.start : each.end].count(";") > MAX_STATEMENTS:
            message = f"function '{each.name}' has over {MAX_STATEMENTS:,} statements; split it"
            reporter.fatal(stream.token(each.start), message)
    if len(used) > _FAR_TOO_DEEP and (caller := _far_above_a_barrier(stream, used)):
        reporter.fatal(
            stream.token(caller.start),
            f"calls and statements nest more than {MAX_DEPTH} levels deep between "
            f"'{caller.name}' and a barrier; call the function that holds it more directly",
        )


def _far_above_a_barrier(stream: Stream, definitions: Iterable[Definition]) -> Definition | None:
    """A function that holds a barrier must be inlined, and so must its callers."""
    callees = {each: [it for it in each.mentions if it is not each] for each in definitions}
    heights: dict[Definition, int] = {}
    with suppress(CycleError):  # linking reports it, if those names are calls
        for each in TopologicalSorter(callees).static_order():
            below = [heights[callee] for callee in callees[each] if callee in heights]
            if below or _BARRIER.search(" ".join(stream.texts[each.start : each.end])):
                heights[each] = 1 + max(below, default=0)
                if heights[each] > _FAR_TOO_DEEP:
                    return each
    return None
