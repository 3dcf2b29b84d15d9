"""Accesses in which each lane has an address of its own."""

from __future__ import annotations

from collections.abc import Sequence

from ....optimisations import Optimisation
from ...ir import BITS, I1, I16, I32, I64, Access
from ..faults import report
from ..frame import FRAME_SPARE
from ..operands import literal, vector_type
from ..text import Code, Indexed, Spread
from ..transposed import load_transposed, store_transposed, suits_transposing
from .strays import Blame, Places, mend


def has_masked_gather(code: Code, type: str, lanes: int) -> bool:
    return code.target.has_mask_registers and BITS[type] >= 32 and lanes >= 4


def transfer_indexed(
    code: Code,
    access: Access,
    lanes: int,
    indexed: Indexed,
    mask: str | None,
    stored: Sequence[str] | None,
) -> list[str]:
    """As `transfer`, but faster and longer."""
    if stored is None and BITS[access.type] < 32 and access.size % 4 == 0:
        words = access._replace(type=I32, width=access.size // 4)
        wide, narrow = vector_type(I32, lanes), vector_type(access.type, lanes)
        shifted = [
            code.value(f"lshr {wide} {word}, {literal(I32, at, lanes)}")
            for word in transfer_indexed(code, words, lanes, indexed, mask, None)
            for at in range(0, 32, BITS[access.type])
        ]
        return [code.value(f"trunc {wide} {word} to {narrow}") for word in shifted]
    gathers_bytes = lanes >= 8 and code.target.has_avx2 and code.allows(Optimisation.GATHER_BYTES)
    has_instruction = code.target.has_mask_registers if stored else code.target.gathers_well
    by_lane = not has_instruction and lanes > 1 and code.allows(Optimisation.LANE_BY_LANE)
    if by_lane and (stored or mask is None) and not suits_transposing(access, lanes, code.module):
        return transfer_by_lane(code, access, lane_pointers(code, lanes, indexed, mask), stored)
    if stored is None and access.size == 1 and gathers_bytes:
        return [_gather_bytes(code, access, lanes, indexed, mask)]
    if not suits_transposing(access, lanes, code.module):
        return transfer(code, access, lanes, indexed.pointers(code, lanes), mask, stored)
    pointers = lane_pointers(code, lanes, indexed, mask)
    if stored is None:
        return load_transposed(code, access, pointers)
    store_transposed(code, access, pointers, stored)
    return []


def lane_pointers(code: Code, lanes: int, indexed: Indexed, mask: str | None) -> list[str]:
    if mask is None:
        # AMD's processors have more room to extract from a vector than to load.
        takes_pairs = code.target.has_avx2 and not code.target.gathers_well
        takes_pairs &= indexed.type == I32 and lanes > 1
        return list((indexed.in_pairs if takes_pairs else indexed.each)(code, lanes))
    spread = Spread(code, "ptr", lanes, _divert(code, lanes, indexed.pointers(code, lanes), mask))
    return [spread[lane] for lane in range(lanes)]


def transfer_by_lane(
    code: Code, access: Access, pointers: Sequence[str], stored: Sequence[str] | None
) -> list[str]:
    """For all lanes. LLVM's own stand-in would first widen the addresses and extract each.

    Several bytes or shorts move as words, or as shorts if they are fewer. The last may overlap.
    """
    size, lanes = access.scalar_size, len(pointers)
    joins = size < 4 and access.width > 1 and not access.volatile
    if not (joins and code.allows(Optimisation.GATHER_BYTES)):
        return _move_by_lane(code, access, range(0, access.size, size), pointers, stored)
    type, length = (I32, 4) if access.size >= 4 else (I16, 2)
    starts = [min(first, access.size - length) for first in range(0, access.size, length)]
    wide, narrow = vector_type(type, lanes), vector_type(access.type, lanes)

    def shifted(direction: str, value: str, places: int) -> str:
        return code.value(f"{direction} {wide} {value}, {literal(type, 8 * places, lanes)}")

    def joined(values: Sequence[str], start: int) -> str:
        whole = "zeroinitializer"
        for at in range(0, length, size):
            value = code.value(f"zext {narrow} {values[(start + at) // size]} to {wide}")
            whole = code.value(f"or {wide} {whole}, {shifted('shl', value, at)}")
        return whole

    pieces = [joined(stored, start) for start in starts] if stored else None
    loaded = _move_by_lane(code, access._replace(type=type), starts, pointers, pieces)
    places = (at // length for at in range(0, access.size, size))
    return [
        code.value(
            f"trunc {wide} {shifted('lshr', loaded[n], size * index - starts[n])} to {narrow}"
        )
        for index, n in enumerate(places if loaded else ())
    ]


def _move_by_lane(
    code: Code,
    access: Access,
    starts: Sequence[int],
    pointers: Sequence[str],
    stored: Sequence[str] | None,
) -> list[str]:
    """A scalar of the access's type at each of those distances from each pointer."""
    type = access.type
    vector, results = vector_type(type, len(pointers)), ["poison"] * len(starts)
    for lane, pointer in enumerate(pointers):
        for index, start in enumerate(starts):
            place = f"ptr {code.at(pointer, start)}, align 1"
            if stored is None:
                scalar = code.value(f"load {'volatile ' * access.volatile}{type}, {place}")
                results[index] = code.value(
                    f"insertelement {vector} {results[index]}, {type} {scalar}, i32 {lane}"
                )
            else:
                scalar = code.value(f"extractelement {vector} {stored[index]}, i32 {lane}")
                code.do(f"store {type} {scalar}, {place}")
    if stored:
        return []
    for result in results:  # or LLVM puts the inserts off until the use, and spills each scalar
        code.do(f"store volatile {vector} {result}, ptr {code.slot(vector)}")
    return results


def _gather_bytes(code: Code, access: Access, lanes: int, at: Indexed, mask: str | None) -> str:
    """Takes each byte from the aligned word around it, which cannot reach into another page."""
    type = I32 if (at.type, at.scale) == (I32, 1) else I64
    vector, words, offsets = vector_type(type, lanes), vector_type(I32, lanes), at.indices

    def apply(operation: str, operand: str, number: int) -> str:
        return code.value(f"{operation} {vector} {operand}, {literal(type, number, lanes)}")

    if type != at.type:
        offsets = code.value(f"sext {words} {offsets} to {vector}")
    offsets = apply("mul", offsets, at.scale)
    skew = code.value(f"and i64 {code.value(f'ptrtoint ptr {at.base} to i64')}, 3")
    base = code.at(at.base, code.value(f"sub i64 0, {skew}"))
    skews = code.splat(type, code.value(f"trunc i64 {skew} to i32") if type == I32 else skew, lanes)
    # Whole words and the rest are added apart, since an offset plus the skew may pass an int.
    rest = code.value(f"add {vector} {apply('and', offsets, 3)}, {skews}")
    indices = code.value(f"add {vector} {apply('ashr', offsets, 2)}, {apply('lshr', rest, 2)}")
    pointers = Indexed(base, 4, type, indices).pointers(code, lanes)
    (word,) = transfer(code, access._replace(type=I32), lanes, pointers, mask, None)
    shift = apply("shl", apply("and", rest, 3), 3)
    if type == I64:
        shift = code.value(f"trunc {vector} {shift} to {words}")
    word = code.value(f"lshr {words} {word}, {shift}")
    return code.value(f"trunc {words} {word} to {vector_type(access.type, lanes)}")


def _divert(code: Code, lanes: int, pointers: str, mask: str | None) -> str:
    """Sends the inactive lanes to a harmless place."""
    spare = code.splat("ptr", code.at("%frame", FRAME_SPARE), lanes)
    return code.select("ptr", lanes, mask, pointers, spare)


def transfer(
    code: Code,
    access: Access,
    lanes: int,
    pointers: str,
    mask: str | None,
    stored: Sequence[str] | None,
    step: int = 0,
) -> list[str]:
    """Gathers, or scatters `stored`. A lane's scalars are `step` bytes apart, or adjacent."""
    type, results = access.type, []
    vector, addresses = vector_type(type, lanes), vector_type("ptr", lanes)
    # Where the CPU has no masked form, LLVM would branch on every lane.
    diverted = mask is not None and not has_masked_gather(code, type, lanes)
    active = f"{vector_type(I1, lanes)} {'splat (i1 true)' if diverted or mask is None else mask}"
    zeros = f"{vector} zeroinitializer"
    for index in range(access.width):
        at = pointers
        if index:
            offset = index * (step or BITS[type] // 8)
            at = code.value(f"getelementptr i8, {addresses} {pointers}, i64 {offset}")
        if diverted:
            at = _divert(code, lanes, at, mask)
        if stored is None:
            load = f"call {vector} @llvm.masked.gather({addresses} {at}, {active}, {zeros})"
            value = code.value(load if lanes > 1 else f"load {type}, ptr {at}, align 1")
            results.append(
                code.select(type, lanes, mask if diverted else None, value, "zeroinitializer")
            )
        elif lanes > 1:
            value = f"{vector} {stored[index]}"
            code.do(f"call void @llvm.masked.scatter({value}, {addresses} {at}, {active})")
        else:
            code.do(f"store {type} {stored[index]}, ptr {at}, align 1")
    return results


def in_bounds(code: Code, access: Access, lanes: int, at: Places, mask: str | None) -> str:
    words = vector_type(I64, lanes)
    margin = code.splat(I64, str(access.size - 1), lanes)
    limits = code.value(f"call {words} @llvm.usub.sat({words} {at.sizes}, {words} {margin})")
    valid = code.value(f"icmp ult {words} {at.offsets}, {limits}")
    return code.masks.within(mask, valid, lanes)


def _wrong_bits(code: Code, lanes: int, valid: str, mask: str | None) -> str:
    return code.value(f"xor i64 {code.masks.bits(valid, lanes)}, {code.masks.bits(mask, lanes)}")


def checked_load(
    code: Code,
    access: Access,
    lanes: int,
    at: Places,
    mask: str | None,
    blame: Blame,
    step: int = 0,
) -> list[str]:
    """As `transfer`, but right for any offsets."""
    valid = in_bounds(code, access, lanes, at, mask)
    loaded = transfer(code, access, lanes, at.pointers, valid, None, step)
    return mend(code, access, lanes, at, blame, _wrong_bits(code, lanes, valid, mask), loaded, step)


def check_lanes(
    code: Code, access: Access, lanes: int, at: Places, mask: str | None, facts: int | str | None
) -> str:
    """The active lanes that may write. With `facts`, the first that may not is reported."""
    valid = in_bounds(code, access, lanes, at, mask)
    if facts is None:
        return valid
    wrong = _wrong_bits(code, lanes, valid, mask)

    def blame() -> list[str]:
        lane = code.value(f"call i64 @llvm.cttz(i64 {wrong}, i1 true)")
        region, offset, size = (
            code.value(f"extractelement <{lanes} x {type}> {vector}, i64 {lane}")
            if lanes > 1
            else vector
            for type, vector in ((I32, at.regions), (I64, at.offsets), (I64, at.sizes))
        )
        report(code, facts, region, offset, size, wrong)
        return []

    code.either(code.value(f"icmp eq i64 {wrong}, 0"), "", list, blame)
    return valid
