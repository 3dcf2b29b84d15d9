"""Reads a word at a time where each item walks through bytes of its own, as in a string.

A gather costs as much for a byte as for a word. So every four passes the loop gathers a word, and
shifts it along in between. An item whose word is not all inside its array reads as the source does,
and so meets the same faults.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..analysis.addresses import spaces_reached
from ..analysis.loops import is_phi_of, last_sets, phi_step
from ..analysis.shapes import Shapes
from ..ir import (
    I1,
    I32,
    I64,
    VOID,
    Attribute,
    Function,
    If,
    Loop,
    Op,
    Opcode,
    Statement,
    Var,
    all_bodies,
    bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc
from ..ir.arithmetic import signed_constant
from .editing import Changes, apply_changes, emit, redirect_parts

_WORD_BYTES = 4
_LEAST_STRIDE = 16
"""Items that lie closer together move as whole vectors."""
_MOST_STREAMS = 4
"""In one loop. Each keeps a vector and a mask in registers."""
_LONGEST_LOOP = 200
"""Operations. In a longer one the gather is a small part, and registers are scarce."""
_MOST_NESTED = 6
"""Operations within each other, in an offset."""
_LOW_BITS = (1 << 31) - 1


class _Walk(NamedTuple):
    """How a value changes from one pass to the next."""

    step: int
    key: Hashable
    """Equal for equal values."""
    ops: tuple[Op, ...] = ()
    """Those of the loop that compute it, in order."""
    narrow: tuple[Op, ...] = ()
    """Ints among them that gain 1 and are then widened. The step holds until one overflows."""


def buffer_streams(function: Function, find_shapes: Callable[[], Shapes]) -> bool:
    """Returns whether any loop has one; `expand` then restores SSA form."""
    changed = False
    for around in all_bodies(function.body):
        if around and isinstance(loop := around[-1], Loop):
            streams = [
                (walk, loads)
                for walk, loads in _find_streams(loop)
                if _is_gathered(loads[0], find_shapes())
            ]
            for walk, loads in streams[:_MOST_STREAMS]:
                _buffer(loop, around, walk, loads)
                changed = True
    return changed


def _is_gathered(load: Op, shapes: Shapes) -> bool:
    stride = shapes[load.args[1]].stride
    return stride is None or abs(stride) >= _LEAST_STRIDE


def _near_top(loop: Loop) -> list[list[Statement]]:
    """Its body, and the arms and blocks right within that. A read any deeper may be rare."""
    inner = (body for each in loop.body if not isinstance(each, Loop) for body in bodies(each))
    return [loop.body, *(body for body in inner if not (body and isinstance(body[-1], Loop)))]


def _find_streams(loop: Loop) -> list[tuple[_Walk, list[Op]]]:
    inside = operations(loop.body)
    effects = [op for op in inside if op.opcode.effect]
    if len(inside) > _LONGEST_LOOP or any(op.opcode is not oc.STORE for op in effects):
        return []
    excluded, steps = {"private", *spaces_reached(effects)}, _Steps(loop, set(inside))
    walks: dict[Hashable, _Walk] = {}
    loads: defaultdict[Hashable, list[Op]] = defaultdict(list)
    for op in (each for body in _near_top(loop) for each in body):
        if isinstance(op, Op) and _loads_byte(op) and excluded.isdisjoint(spaces_reached([op])):
            walk = steps.of(op.args[1])
            if walk and walk.step == 1:
                walks[key := (op.known_region, walk.key)] = walk
                loads[key].append(op)
    return [(walk, loads[key]) for key, walk in walks.items()]


def _loads_byte(op: Op) -> bool:
    """With shorts, a word would spare too little."""
    if op.opcode is not oc.LOAD or op.known_region is None:
        return False
    return op.access.size == 1 and not op.access.volatile


class _Steps:
    def __init__(self, loop: Loop, inside: set[Op]) -> None:
        self._loop, self._inside, self._updates = loop, inside, last_sets(loop.body)

    def of(self, op: Op, depth: int = 0) -> _Walk | None:
        if op not in self._inside:
            return _Walk(0, (op.type, op.value) if op.opcode is oc.CONST else op)
        if op.opcode is oc.GET:
            step = phi_step(op, self._updates) if is_phi_of(op, self._loop) else None
            return None if step is None else _Walk(step, op, (op,))
        if depth > _MOST_NESTED or op.opcode not in (oc.ADD, oc.MUL, oc.SEXT, oc.ZEXT):
            return None
        parts = [walk for arg in op.args if (walk := self.of(arg, depth + 1))]
        if len(parts) < len(op.args):
            return None
        step, narrow = sum(each.step for each in parts), sum((each.narrow for each in parts), ())
        if op.opcode is oc.MUL and any(each.step for each in parts):
            if (factor := signed_constant(op.args[1])) is None:
                return None
            step *= factor
        elif op.opcode in oc.WIDENING and step:
            if op.args[0].type != I32 or step != 1:
                return None
            narrow += op.args
        key = op.opcode, op.type, *(each.key for each in parts)
        return _Walk(step, key, (*sum((each.ops for each in parts), ()), op), narrow)


class _Emitter(list[Statement]):
    def add(self, opcode: Opcode, type: str, *args: Op, attribute: Attribute = None) -> Op:
        return emit(self, opcode, type, *args, attribute=attribute)

    def get(self, variable: Var) -> Op:
        return self.add(oc.GET, variable.type, attribute=variable)

    def set(self, variable: Var, value: Op) -> None:
        self.add(oc.SET, VOID, value, attribute=variable)

    def load(self, variable: Var, load: Op) -> None:
        self.append(load)
        self.set(variable, self.add(oc.PART, variable.type, load, attribute=0))


def _buffer(loop: Loop, around: list[Statement], walk: _Walk, loads: list[Op]) -> None:
    region, access, offset = loads[0].args[0], loads[0].access, walk.ops[-1]
    passes, word, lacks_word = Var(I32), Var(I32), Var(I1)
    before, top, fetch, read, shift = (_Emitter() for _ in range(5))
    for variable in passes, word, lacks_word:
        before.set(variable, constant(variable.type, 0))
    around[-1:-1] = before

    # These then stand in two places, until `expand` copies them.
    fetch += [op for op in walk.ops if op.opcode is not oc.GET]
    fetch.append(region)
    room = fetch.add(oc.ROOM, I64, region, constant(I64, _WORD_BYTES), constant(I1, 0))
    fits = fetch.add(oc.ULT, I1, offset, room)
    for index in walk.narrow:
        low = fetch.add(oc.AND, I32, index, constant(I32, _LOW_BITS))
        goes_on = fetch.add(oc.ULT, I1, low, constant(I32, _LOW_BITS - _WORD_BYTES))
        fits = fetch.add(oc.AND, I1, fits, goes_on)
    whole = access._replace(type=I32, stored=0)
    read.load(word, Op(oc.LOAD, VOID, (region, offset), whole))
    fetch.set(lacks_word, fetch.add(oc.XOR, I1, fits, constant(I1, 1)))
    fetch.append(If(fits, read, []))
    shift.set(word, shift.add(oc.LSHR, I32, shift.get(word), constant(I32, 8)))

    top.set(passes, top.add(oc.ADD, I32, count := top.get(passes), constant(I32, 1)))
    phase = top.add(oc.AND, I32, count, constant(I32, _WORD_BYTES - 1))
    top.append(If(top.add(oc.EQ, I1, phase, constant(I32, 0)), fetch, shift))

    changes: Changes = {}
    values: dict[Op, list[Op]] = {}
    for load in loads:
        instead, rare, value = _Emitter(), _Emitter(), Var(access.type)
        instead.set(value, instead.add(oc.TRUNC, access.type, instead.get(word)))
        rare.load(value, Op(oc.LOAD, VOID, load.args, load.access))
        instead.append(If(instead.get(lacks_word), rare, []))
        changes[load], values[load] = instead, [instead.get(value)]
    for body in _near_top(loop):
        redirect_parts(body, values)
        apply_changes(body, changes)
    phis = sum(is_phi_of(op, loop) for op in loop.body)
    loop.body[phis:phis] = top
