"""Shows LLVM the `float8`s and `float16`s in code that runs one item at a time.

LLVM joins scalars into vectors from each store backwards. So it would do a blend of matrices that
ends in a `float4` four channels at a time throughout, however long the registers are.
"""

from __future__ import annotations

from collections import defaultdict

from ..analysis.addresses import is_long_vector
from ..ir import Function, Op, Statement, all_bodies
from ..ir import opcodes as oc
from .operands import vector_type
from .values import Values

Channels = tuple[Op, ...]


def find_narrowings(function: Function) -> dict[Op, Channels]:
    """The long vectors that are computed and then used piecemeal, by their last operation."""
    return {
        max(vector, key=body.index): vector
        for body in all_bodies(function.body)
        if any(isinstance(op, Op) and is_long_vector(op) for op in body)
        for vector in _narrowings_in(body)
    }


def _narrowings_in(body: list[Statement]) -> list[Channels]:
    ops = [each for each in body if isinstance(each, Op)]
    users: defaultdict[Op, list[Op]] = defaultdict(list)
    for op in ops:
        for arg in op.args:
            users[arg].append(op)
    loads = [op for op in ops if op.opcode is oc.LOAD and is_long_vector(op)]
    parts = (tuple(sorted(users[load], key=lambda part: part.index)) for load in loads)
    vectors = [
        each for each, load in zip(parts, loads, strict=True) if len(each) == load.access.width
    ]
    places = {op: (vector, channel) for vector in vectors for channel, op in enumerate(vector)}

    def form(op: Op, channel: int) -> tuple[object, ...]:
        """The same for operations that do the same to each channel."""
        found = (places.get(arg, (arg, channel)) for arg in op.args)
        return op.opcode, op.type, *(source if at == channel else op for source, at in found)

    for vector in vectors:  # the list grows
        by_form = [
            {form(op, channel): op for op in users[value] if op.opcode.pure and op not in places}
            for channel, value in enumerate(vector)
        ]
        for common in [each for each in by_form[0] if all(each in forms for forms in by_form)]:
            vectors.append(made := tuple(forms[common] for forms in by_form))
            places.update((op, (made, channel)) for channel, op in enumerate(made))
    return [
        vector
        for vector in vectors
        if vector[0].opcode.pure
        and any(user.opcode.pure and user not in places for op in vector for user in users[op])
    ]


def join(values: Values, channels: Channels) -> None:
    """Later operations take those values from a vector that LLVM has to make whole."""
    code, type, width = values.code, channels[0].type, len(channels)
    vector, whole = vector_type(type, width), "poison"
    for index, op in enumerate(channels):
        whole = code.value(
            f"insertelement {vector} {whole}, {type} {values.scalar(op)}, i32 {index}"
        )
    whole = code.opaque(whole, width, type)
    for index, op in enumerate(channels):
        values.scalars[op] = [code.value(f"extractelement {vector} {whole}, i32 {index}")]
