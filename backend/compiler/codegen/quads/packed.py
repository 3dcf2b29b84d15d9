"""The packed vectors of one gang, which it makes from other values, and takes apart, on demand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...ir import I1, I32, Op
from ...ir import opcodes as oc
from ..operands import literal, vector_type
from ..operations import compute, pick
from .choosing import MOST_SPREAD, Packing
from .finding import Four, Quad
from .layouts import pack, unpack

if TYPE_CHECKING:
    from ..values import Values


class Packed:
    def __init__(self, values: Values, packing: Packing) -> None:
        self._values, self._code, self._shapes = values, values.code, values.shapes
        self.packing, self._places = packing, packing.places
        self.channels = packing.channels
        self.lanes = self.channels * values.lanes
        """Of a packed vector. LLVM cuts it into registers."""
        self.vectors: dict[Quad, list[str]] = {}
        """For each part."""

    def lanes_of(self, quad: Quad) -> int:
        return self._lanes_for(quad.values)

    def _lanes_for(self, four: Four) -> int:
        return self.lanes

    def define(self, op: Op) -> None:
        """Takes the place of `Values.define` for a member of a quad."""
        quad, _ = self._places[op]
        if op is quad.leader:
            fours, shape = [four for four, _ in quad.operands], self._shapes[op]
            lanes = self.lanes_of(quad)
            self.vectors[quad] = [
                pick(self._code, op, lanes, self.of(fours[0], part), self.of(op.args[1:], part))
                if op.opcode is oc.PICK
                else compute(self._code, op, lanes, [self.of(four, part) for four in fours])
                for part in self._values.parts_of(shape)
            ]

    def channel(self, op: Op, part: int) -> str:
        """A member of a quad as an ordinary vector."""
        (quad, channel), lanes = self._places[op], self._values.lanes
        packed = self._vector(quad, part)

        def take_apart() -> list[str]:
            if lanes == 1:  # opaque, or LLVM would go back to scalars
                whole = self._code.opaque(packed, self.channels, op.type)
                return [
                    self._code.value(
                        f"extractelement {vector_type(op.type, self.channels)} {whole}, i32 0"
                    )
                ]
            words = self._as_words(op.type, packed, self.lanes)
            channels = unpack(self._code, _shuffled_as(op.type), lanes, self.channels, words)
            return [self._from_words(op.type, each, lanes) for each in channels]

        return self._values.once(("unpacked", packed), take_apart)[channel]

    def of(self, four: Four, part: int) -> str:
        """A packed vector of any values of one type."""
        ops = list(filter(None, four))
        places = {op: self._places.get(op) for op in ops}
        first = places[ops[0]]
        if (
            first
            and self.lanes_of(first[0]) == self._lanes_for(four)
            and all(not op or places[op] == (first[0], at) for at, op in enumerate(four))
        ):
            return self._vector(first[0], part)
        if not any(self._shapes[op].by_row for op in ops):
            part %= self._values.gang.columns
        return self._values.once(("packed", four, part), lambda: self._made_of(four, part))

    def spread_mask(self, mask: str) -> str:
        def spread() -> str:
            words = self._as_words(I1, mask, self._values.lanes)
            return self._from_words(I1, self._spread(I32, words), self.lanes)

        return self._values.once(("spread", mask), spread)

    def _vector(self, quad: Quad, part: int) -> str:
        found = self.vectors[quad]
        return found[part % len(found)]

    def _as_words(self, type: str, vector: str, lanes: int) -> str:
        return self._code.masks.words(vector, lanes) if type == I1 else vector

    def _from_words(self, type: str, vector: str, lanes: int) -> str:
        return self._code.masks.from_words(vector, lanes) if type == I1 else vector

    def _made_of(self, four: Four, part: int) -> str:
        code, values, lanes = self._code, self._values, self._values.lanes
        type = next(filter(None, four)).type
        shuffled = _shuffled_as(type)
        sources: dict[Quad | Op | None, list[int]] = {}
        """The channels that come from each. None stands for values that a row shares."""
        for channel, op in enumerate(four):
            if op:
                own = None if self._shapes[op].same_along_row else op
                source = self._places[op][0] if op in self._places else own
                sources.setdefault(source, []).append(channel)
        if sum(isinstance(each, Op) for each in sources) > MOST_SPREAD:
            channels = [
                self._as_words(type, values.vector(op, part), lanes) if op else "zeroinitializer"
                for op in four
            ]
            return self._from_words(type, pack(code, shuffled, lanes, channels), self.lanes)
        result = ""
        for source, own_channels in sources.items():
            if source is None:
                piece = self._repeated(type, [four[at] for at in own_channels], own_channels, part)
            elif isinstance(source, Op):
                words = self._as_words(type, values.vector(source, part), lanes)
                piece = self._spread(shuffled, words)
            else:
                piece = self._swizzled(type, four, source, part)
            if result:
                within = [at + self.lanes * (at in own_channels) for at in range(self.channels)]
                piece = code.shuffle(shuffled, self.lanes, result, piece, self._order(within))
            result = piece
        return self._from_words(type, result, self.lanes)

    def _order(self, within: list[int]) -> list[int]:
        """For a shuffle that does the same within each item."""
        return [first + at for first in range(0, self.lanes, self.channels) for at in within]

    def _swizzled(self, type: str, four: Four, quad: Quad, part: int) -> str:
        places = [self._places.get(op) if op else None for op in four]
        order = self._order(
            [place[1] if place and place[0] is quad else at for at, place in enumerate(places)]
        )
        words = self._as_words(type, self._vector(quad, part), self.lanes)
        return self._code.shuffle(_shuffled_as(type), self.lanes, words, "poison", order)

    def _spread(self, type: str, vector: str) -> str:
        order = [lane // self.channels for lane in range(self.lanes)]
        return self._code.shuffle(type, self._values.lanes, vector, "poison", order)

    def _repeated(
        self, type: str, ops: Sequence[Op | None], channels: Sequence[int], part: int
    ) -> str:
        code, shuffled = self._code, _shuffled_as(type)
        scalars = []
        for op in filter(None, ops):
            scalar = self._values.scalar(op, part // self._values.gang.columns)
            if type == I1:
                scalar = code.value(f"sext i1 {scalar} to i32")
            scalars.append(scalar)
        if len(set(scalars)) == 1:  # also in an unused channel, where a divisor must not be zero
            same = code.splat(shuffled, scalars[0], self.lanes)
            return (
                code.opaque(same, self.channels, shuffled) if self.lanes == self.channels else same
            )
        quad, vector = literal(shuffled, 0, self.channels), vector_type(shuffled, self.channels)
        for channel, scalar in zip(channels, scalars, strict=True):
            quad = code.value(f"insertelement {vector} {quad}, {shuffled} {scalar}, i32 {channel}")
        order = [lane % self.channels for lane in range(self.lanes)]
        return code.shuffle(shuffled, self.channels, quad, "poison", order)


class Bundled(Packed):
    """The same for `bundles`, whose gang has one item in each row."""

    def _lanes_for(self, four: Four) -> int:
        return len(four)

    def channel(self, op: Op, part: int) -> str:
        quad, channel = self._places[op]
        whole = f"{vector_type(op.type, len(quad.members))} {self._vector(quad, part)}"
        extract = partial(self._code.value, f"extractelement {whole}, i32 {channel}")
        return self._values.once(("channel", whole, channel), extract)

    def _made_of(self, four: Four, part: int) -> str:
        """An unused channel gets another's value, since a divisor must not be zero."""
        code, width, filler = self._code, len(four), next(filter(None, four))
        ops, type = [op or filler for op in four], filler.type
        sources: dict[Quad | None, list[int]] = {}
        for channel, op in enumerate(ops):
            sources.setdefault(self._places[op][0] if op in self._places else None, []).append(
                channel
            )
        result = ""
        for quad, own in sources.items():
            if quad is None:
                chosen = [op if at in own else ops[own[0]] for at, op in enumerate(ops)]
                piece = code.vector_of(type, [self._values.scalar(op, part) for op in chosen])
            else:
                order = [self._places[ops[at if at in own else own[0]]][1] for at in range(width)]
                piece = code.shuffle(
                    type, len(quad.members), self._vector(quad, part), "poison", order
                )
            if result:
                order = [at + width * (at in own) for at in range(width)]
                piece = code.shuffle(type, width, result, piece, order)
            result = piece
        return result


def _shuffled_as(type: str) -> str:
    return I32 if type == I1 else type
