"""What a build says of each kernel without generating its code, worked out from its parts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from .. import signature_json
from ..signature import KernelSignature
from . import abi
from .ir import Site
from .passes.expand import MAX_DEPTH, MAX_OPERATIONS
from .products import KernelFacts, pack
from .stored import Part

_WARP = 32
_MOST_FOR_A_CALL = 600
"""Statements, in a long function: `passes.outlining` then inlines only helpers well below this."""
_ENDLESS = 1 << 62
"""Calls that double at each level would otherwise give numbers of thousands of digits."""


class _Inlined(NamedTuple):
    """Upper bounds for a function with its callees."""

    meets_others: int
    """1 if it or one of them must be inlined because work-items come together there."""
    statements: int
    """In any one function that is left once the calls are inlined or made real."""
    steps: int
    depth: int
    private_memory: int


class Survey:
    """Of one program. `parts` becomes its `Product.parts`."""

    def __init__(self, width: int, *, is_width_fixed: bool, may_tile: bool) -> None:
        self._may_tile = may_tile
        self._width, self._is_width_fixed = width, is_width_fixed
        self._numbers: dict[Part, int] = {}
        self._inlined: dict[Part, _Inlined] = {}

    def facts(self, signature: KernelSignature, entry: Part) -> KernelFacts:
        order, numbers = entry.reached(), self._numbers
        for part in order:
            numbers.setdefault(part, len(numbers))
        described = signature_json.encode(signature_json.Description({"": signature}, {}))
        graph = [(part.digest, *map(order.__getitem__, part.uses)) for part in order]
        in_warps = not self._is_width_fixed and any(part.lockstep for part in order)
        sub_group = signature.required_sub_group_size or abi.SUB_GROUP_SIZE
        sub_group *= any(part.has_collective for part in order)
        has_loop = any(part.has_loop for part in order)
        may_wait = has_loop and any(part.watches for part in order)
        return KernelFacts(
            digest=hashlib.sha256(pack((described, graph))).hexdigest(),
            entry=numbers[entry],
            tileable=self._may_tile and all(part.tileable for part in order) and not may_wait,
            width=max(_WARP if in_warps else self._width, sub_group),
            local_memory=sum(part.local_memory for part in order),
            private_memory=sum(part.private_memory for part in order),
            steps=None if has_loop else self._inline(entry).steps,
            length=self._inline(entry).statements,
        )

    def may_exceed_limits(self, entry: Part) -> bool:
        """If so, only optimising the kernel can tell whether it does."""
        inlined = self._inline(entry)
        return (
            inlined.statements > MAX_OPERATIONS // 2  # the passes add some of their own
            or inlined.depth > MAX_DEPTH // 2
            or inlined.private_memory > abi.MAX_PRIVATE_MEMORY
        )

    def _inline(self, entry: Part) -> _Inlined:
        known, stack = self._inlined, [entry]
        while stack:
            part = stack[-1]
            # A region has no statements, and may point to itself.
            uses = part.uses if part.statements and part not in known else []
            if missing := [each for each in uses if each not in known]:
                stack += missing
                continue
            statements, steps, depth, memory = part.statements, part.steps, 0, part.private_memory
            meets_others, longest_helper = int(part.meets_others), 0
            for used, times in zip(uses, part.times_used, strict=False):
                inner = known[used]
                if used.positions and not inner.meets_others:  # library code has no positions
                    statements += times * min(inner.statements, _MOST_FOR_A_CALL)
                    longest_helper = max(longest_helper, inner.statements)
                else:
                    statements += times * inner.statements
                steps += times * inner.steps
                memory += (times if used.statements else 1) * inner.private_memory
                depth = max(depth, inner.depth)
                meets_others |= inner.meets_others
            steps += bool(part.statements)
            totals = meets_others, statements + longest_helper, steps, part.depth + depth, memory
            known.setdefault(stack.pop(), _Inlined(*[min(each, _ENDLESS) for each in totals]))
        return known[entry]

    def parts(
        self, positions: Callable[[Part], list[Site]]
    ) -> list[tuple[bytes, tuple[int, ...], bytes]]:
        """In tuples, which the application's garbage collector can ignore."""
        numbers = self._numbers
        return [
            (
                part.data,
                tuple(numbers[each] for each in part.uses),
                pack([*map(tuple, positions(part))]),
            )
            for part in numbers
        ]
