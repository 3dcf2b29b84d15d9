"""Shows LLVM the `float8`s and `float16`s in code that runs one item at a time.

LLVM joins scalars into vectors from each store backwards. So it would do a blend of matrices that
ends in a `float4` four channels at a time throughout, however long the registers are.
"""

from __future__ import annotations

from collections import defaultdict

from ..analysis.addresses import is_long_vector
from ..ir import Function, Op, all_bodies
from ..ir import opcodes as oc
from .operands import vector_type
from .values import Values

Channels = tuple[Op, ...]
_MANY_CHANNELS = 8


def find_narrowings(function: Function) -> dict[Op, list[Channels]]:
    """The long vectors that are computed and then used piecemeal, by their last operation."""
    found: dict[Op, list[Channels]] = {}
    for body in all_bodies(function.body):
        ops = [each for each in body if isinstance(each, Op)]
        if any(map(_loads_many_channels, ops)):
            order = {op: index for index, op in enumerate(ops)}
            for vector in _Search(ops).narrowings():
                found.setdefault(max(vector, key=order.__getitem__), []).append(vector)
    return found


def _loads_many_channels(op: Op) -> bool:
    if op.opcode is not oc.LOAD or op.access.merged:
        return False
    return is_long_vector(op) or op.access.width >= _MANY_CHANNELS


class _Search:
    """Follows the vectors that one list of statements loads, for as long as they stay whole."""

    def __init__(self, ops: list[Op]) -> None:
        self._users: defaultdict[Op, list[Op]] = defaultdict(list)
        for op in ops:
            for arg in op.args:
                self._users[arg].append(op)
        self._loads = [op for op in ops if _loads_many_channels(op)]
        self._places: dict[Op, tuple[Channels, int]] = {}

    def narrowings(self) -> list[Channels]:
        """After those of whole vectors come those of their halves, as in `v.lo + v.hi`."""
        found: list[Channels] = []
        vectors = [
            tuple(sorted(parts, key=lambda part: part.index))
            for load in self._loads
            if len(parts := self._users[load]) == load.access.width
        ]
        while vectors:
            made = self._follow(vectors)
            ended = [vector for vector in (*vectors, *made) if self._is_used_piecemeal(vector)]
            found += [vector for vector in ended if vector in made]
            vectors = [
                half
                for vector in ended
                if len(vector) >= _MANY_CHANNELS
                for half in (vector[: len(vector) // 2], vector[len(vector) // 2 :])
            ]
        return found

    def _place(self, vector: Channels) -> None:
        self._places.update((op, (vector, channel)) for channel, op in enumerate(vector))

    def _follow(self, starts: list[Channels]) -> list[Channels]:
        """The vectors that are made of those, channel by channel."""
        vectors = starts.copy()
        for vector in starts:
            self._place(vector)
        for vector in vectors:  # the list grows
            by_form = [
                {self._form(op, channel): op for op in self._loose_users(value)}
                for channel, value in enumerate(vector)
            ]
            for common in [each for each in by_form[0] if all(each in forms for forms in by_form)]:
                vectors.append(tuple(forms[common] for forms in by_form))
                self._place(vectors[-1])
        return vectors[len(starts) :]

    def _form(self, op: Op, channel: int) -> tuple[object, ...]:
        """The same for operations that do the same to each channel."""
        found = (self._places.get(arg, (arg, channel)) for arg in op.args)
        return op.opcode, op.type, *(source if at == channel else op for source, at in found)

    def _loose_users(self, value: Op) -> list[Op]:
        return [op for op in self._users[value] if op.opcode.pure and op not in self._places]

    def _is_used_piecemeal(self, vector: Channels) -> bool:
        return any(map(self._loose_users, vector))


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
