"""LLVM IR as text: a module, and the function being written. Operands are plain strings."""

from __future__ import annotations

import copy
import hashlib
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...options import Settings
from ..ir import BITS, F32, FLOATS, I1, I32, I64
from .llvm import Target
from .masks import Masks
from .operands import literal, series, vector_type

_LIKELY = ", !prof !0"
_ADDRESS_SCALE = 8
"""An instruction can multiply an index by this, or by a factor of it, as it makes the address."""
_ATTRIBUTES = 'nounwind "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true"'
"""Processors foresee a tree of branches better than a jump through a table. For a `switch` in an
interpreter, that can take a third of the time."""
INTERNAL_NAME = re.compile(r"@\w+\.\d+\b")
INVARIANT = ", !invariant.load !1"
UNPREDICTABLE = ", !unpredictable !1"


def trailer(target: Target) -> str:
    """What every module ends with."""
    return f"""
attributes #0 = {{ {_ATTRIBUTES} {target.frame_attributes} }}
!0 = !{{!"branch_weights", i32 100000, i32 1}}
!1 = !{{}}
"""


class _Written(NamedTuple):
    """A function as some earlier module had it."""

    name: str
    """It follows from the text, which is therefore the same in every module."""
    text: str
    callees: tuple[_Written, ...]


_written: dict[tuple[Hashable, Target, Settings], _Written] = {}


class Module:
    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.definitions: list[str] = []
        self.own: set[str] = set()
        """The names of the internal functions that hold the kernel's own statements."""
        self.is_in_order = False
        """As `Version.in_order`."""
        self._names: dict[Hashable, str] = {}
        self._recurring: dict[str, _Written] = {}
        self._promised: list[tuple[str, Callable[[str], str]]] = []

    def add_own(self, name: str, definition: str) -> None:
        self.own.add(name)
        self.definitions.append(definition)

    def once(self, key: Hashable, stem: str, define: Callable[[str], str]) -> str:
        """The name of a global that `define` writes the first time `key` is asked for."""
        if key not in self._names:
            name = self._names[key] = f"@{stem}.{len(self._names)}"
            self.definitions.append(define(name))
        return self._names[key]

    def recurring(self, key: Hashable, stem: str, define: Callable[[str], str]) -> str:
        """As `once`, for a function that follows from its key alone and calls only such functions.

        Nearly every kernel needs several, so the process keeps their text.
        """
        written = _written.get(whole_key := (key, self.target, self.settings))
        if written is None:
            text = define("@itself")
            name = f"@{stem}.{int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)}"
            callees = tuple(self._recurring[each] for each in INTERNAL_NAME.findall(text))
            written = _written[whole_key] = _Written(name, text.replace("@itself", name), callees)
        self._include(written)
        return written.name

    def _include(self, written: _Written) -> None:
        if written.name not in self._recurring:
            for callee in written.callees:
                self._include(callee)
            self._recurring[written.name] = written
            self.definitions.append(written.text)

    def later(self, key: Hashable, stem: str, define: Callable[[str], str]) -> str:
        """As `once`, but it is written by `catch_up`, so a long chain of calls does not recurse."""
        if key not in self._names:
            self._names[key] = f"@{stem}.{len(self._names)}"
            self._promised.append((self._names[key], define))
        return self._names[key]

    def catch_up(self) -> None:
        while self._promised:
            name, define = self._promised.pop()
            self.definitions.append(define(name))

    def __str__(self) -> str:
        return "\n".join([*self.definitions, trailer(self.target)])


class Spread:
    """A vector in memory, so that its lanes can be taken one by one."""

    def __init__(self, code: Code, type: str, lanes: int, vector: str) -> None:
        self._code, self._type, self._vector = code, type, vector_type(type, lanes)
        self._constant = vector.removeprefix(f"splat ({type} ")[:-1] if "splat" in vector else None
        self._slot = code.slot(self._vector)
        code.do(f"store {self._vector} {vector}, ptr {self._slot}")

    def _at(self, lane: int | str) -> str:
        return self._code.value(f"getelementptr {self._type}, ptr {self._slot}, i64 {lane}")

    def __getitem__(self, lane: int | str) -> str:
        # Volatile, or LLVM would extract each lane from a register, which takes longer.
        return self._constant or self._code.value(
            f"load volatile {self._type}, ptr {self._at(lane)}"
        )

    def __setitem__(self, lane: int | str, value: str) -> None:
        self._code.do(f"store {self._type} {value}, ptr {self._at(lane)}")

    def whole(self) -> str:
        return self._code.value(f"load {self._vector}, ptr {self._slot}")


class Indexed(NamedTuple):
    """A part's addresses as one base and a vector of indices."""

    base: str
    scale: int
    type: str
    indices: str
    is_in_range: bool = False
    """Whether the indices are ints from 0 to below `most_indices`."""

    @staticmethod
    def most_indices(scale: int) -> int:
        return min(1 << 31, (1 << 32) * math.gcd(scale, _ADDRESS_SCALE) // scale)

    def pointers(self, code: Code, lanes: int) -> str:
        indices = f"{vector_type(self.type, lanes)} {self.indices}"
        return code.value(f"getelementptr [{self.scale} x i8], ptr {self.base}, {indices}")

    def by_lane(self, code: Code, lanes: int) -> Callable[[int | str], str]:
        indices, unit = self._in_units(code, lanes)
        spread, start = Spread(code, self.type, lanes, indices), self._start(unit)
        if unit < self.scale:
            return lambda lane: code.value(
                f"{start} i64 {code.value(f'zext i32 {spread[lane]} to i64')}"
            )
        return lambda lane: code.value(f"{start} {self.type} {spread[lane]}")

    def each(self, code: Code, lanes: int) -> Iterator[str]:
        return map(self.by_lane(code, lanes), range(lanes))

    def in_pairs(self, code: Code, lanes: int) -> Iterator[str]:
        """As `each`, for ints. They leave their register two at a time, and need no load port."""
        indices, unit = self._in_units(code, lanes)
        longs, start = f"<{lanes // 2} x i64>", self._start(unit)
        # LLVM 22 can take a pair for as small as it knows each int to be, and then drops a mask.
        indices = code.opaque(indices, lanes)
        pairs = code.value(f"bitcast {vector_type(I32, lanes)} {indices} to {longs}")
        shift = "lshr" if self.is_in_range else "ashr"
        for place in range(lanes // 2):
            pair = code.value(f"extractelement {longs} {pairs}, i32 {place}")
            for upper in code.value(f"shl i64 {pair}, 32"), pair:
                yield code.value(f"{start} i64 {code.value(f'{shift} i64 {upper}, 32')}")

    def _in_units(self, code: Code, lanes: int) -> tuple[str, int]:
        """Indices and their scale. If it takes a product, one can serve all lanes."""
        unit = math.gcd(self.scale, _ADDRESS_SCALE)
        if not self.is_in_range or unit == self.scale:
            return self.indices, self.scale
        factor = literal(I32, self.scale // unit, lanes)
        return code.value(f"mul {vector_type(I32, lanes)} {self.indices}, {factor}"), unit

    def _start(self, scale: int) -> str:
        return f"getelementptr [{scale} x i8], ptr {self.base},"


class Code:
    """The body of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.target, self.allows = module.target, module.settings.allows
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.label = "%entry"
        self.keeps_selects = False
        """As `Version.is_predicated`."""
        self._count = 0
        self._in_entry: dict[str, str] = {}
        self.masks = Masks(self)

    def finish(self, header: str) -> str:
        return "\n".join([f"define {header} #0 {{", "entry:", *self.entry, *self.lines, "}"])

    @contextmanager
    def aside(self) -> Iterator[Code]:
        """What is written meanwhile goes to the code that this gives. No name is used twice.

        No mask may cross the boundary, as `Masks` knows them by their lines.
        """
        other, before = copy.copy(self), (self.entry, self.lines, self._in_entry, self.label)
        self.entry, self.lines, self._in_entry = other.entry, other.lines, _ = [], [], {}
        yield other
        self.entry, self.lines, self._in_entry, self.label = before

    def value(self, text: str) -> str:
        self._count += 1
        name = f"%v{self._count}"
        self.lines.append(f"{name} = {text}")
        return name

    def hoisted(self, text: str) -> str:
        """A value computed once, on entry, from parameters and other such values."""
        if text not in self._in_entry:
            self._count += 1
            name = self._in_entry[text] = f"%v{self._count}"
            self.entry.append(f"{name} = {text}")
        return self._in_entry[text]

    def slot(self, type: str) -> str:
        self._count += 1
        self.entry.append(f"%v{self._count} = alloca {type}")
        return f"%v{self._count}"

    def slots(self) -> dict[str, str]:
        """Their names, each with its type as an operand."""
        return {line.partition(" ")[0]: "ptr" for line in self.entry if " = alloca " in line}

    def do(self, text: str) -> None:
        self.lines.append(text)

    def move_up(self, start: int, line: int) -> None:
        """Puts the lines from `start` on behind an earlier one. The others keep their numbers."""
        self.lines[line] = "\n".join([self.lines[line], *self.lines[start:]])
        del self.lines[start:]

    def new_label(self) -> str:
        self._count += 1
        return f"%b{self._count}"

    def start(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")
        self.label = label

    def jump(self, label: str) -> None:
        self.lines.append(f"br label {label}")

    def enter(self, label: str) -> None:
        self.jump(label)
        self.start(label)

    def branch(self, condition: str, true: str, false: str, likely: bool = False) -> None:
        self.lines.append(f"br i1 {condition}, label {true}, label {false}{_LIKELY * likely}")

    def require(self, condition: str, otherwise: str, likely: bool = True) -> None:
        """Goes on here if `condition` holds."""
        label = self.new_label()
        self.branch(condition, label, otherwise, likely)
        self.start(label)

    def either(
        self,
        condition: str,
        type: str,
        usual: Callable[[], Sequence[str]],
        rare: Callable[[], Sequence[str]],
        likely: bool = True,
    ) -> list[str]:
        """Writes both paths, and merges the values of `type` that they give."""
        other, end = self.new_label(), self.new_label()
        self.require(condition, other, likely)
        usual_values, usual_label = usual(), self.label
        self.jump(end)
        self.start(other)
        rare_values, rare_label = rare(), self.label
        self.enter(end)
        return [
            self.value(f"phi {type} [{a}, {usual_label}], [{b}, {rare_label}]")
            for a, b in zip(usual_values, rare_values, strict=True)
        ]

    def all_of(self, conditions: Iterable[str | None]) -> str | None:
        """None stands for true."""
        result = None
        for condition in conditions:
            if condition is not None and condition != result:
                result = self.value(f"and i1 {result}, {condition}") if result else condition
        return result

    def at(self, pointer: str, offset: int | str) -> str:
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset else pointer

    def prefetch(self, pointer: str, *, writes: bool) -> None:
        self.do(f"call void @llvm.prefetch(ptr {pointer}, i32 {writes:d}, i32 3, i32 1)")

    def splat(self, type: str, scalar: str, lanes: int) -> str:
        if lanes == 1:
            return scalar
        if scalar[0] not in "%@":
            return f"splat ({type} {scalar})"
        vector = vector_type(type, lanes)
        first = self.value(f"insertelement {vector} poison, {type} {scalar}, i32 0")
        return self.value(
            f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        )

    def vector_of(self, type: str, scalars: Sequence[str]) -> str:
        if len(set(scalars)) == 1:
            return self.splat(type, scalars[0], len(scalars))
        constants = (f"{type} {'poison' if each[0] == '%' else each}" for each in scalars)
        whole, vector = f"<{', '.join(constants)}>", vector_type(type, len(scalars))
        for index, each in enumerate(scalars):
            if each[0] == "%":
                whole = self.value(f"insertelement {vector} {whole}, {type} {each}, i32 {index}")
        return whole

    def shuffle(self, type: str, lanes: int, a: str, b: str, order: Sequence[int]) -> str:
        vector = f"<{lanes} x {type}>"
        return self.value(
            f"shufflevector {vector} {a}, {vector} {b}, <{len(order)} x i32> {series('i32', order)}"
        )

    def concatenate(self, type: str, lanes: int, vectors: Sequence[str]) -> str:
        """Joins a power-of-two number of vectors."""
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [self.shuffle(type, lanes, a, b, range(2 * lanes)) for a, b in pairs]
            lanes *= 2
        return vectors[0]

    def select(self, type: str, lanes: int, mask: str | None, a: str, b: str) -> str:
        if mask is None or a == b:
            return a
        vector, mask = vector_type(type, lanes), self.masks.here(mask, lanes)
        is_kept = self.keeps_selects and lanes == 1
        if is_kept and type in FLOATS and self.target.is_x86:
            return self._select_bits(type, mask, a, b)
        choice = f"select {vector_type(I1, lanes)} {mask}, {vector} {a}, {vector} {b}"
        return self.value(choice + UNPREDICTABLE * is_kept)

    def _select_bits(self, type: str, condition: str, a: str, b: str) -> str:
        """x86 has no conditional move for floats, so LLVM would branch."""
        value, word = self.value, f"i{BITS[type]}"
        mask = self.opaque(value(f"sext i1 {condition} to {word}"), 1, word)
        a, b = (value(f"bitcast {type} {each} to {word}") for each in (a, b))
        changed = value(f"and {word} {value(f'xor {word} {a}, {b}')}, {mask}")
        return value(f"bitcast {word} {value(f'xor {word} {changed}, {b}')} to {type}")

    def blend(self, type: str, lanes: int, mask: str | None, new: str, old: str) -> str:
        """As `select`, for a vector that goes back where `old` was loaded from.

        On x86 LLVM would make a masked store of that, which is slow, and slow to read back.
        """
        hides = mask is not None and self.target.is_x86 and lanes > 1
        return self.select(type, lanes, mask, new, self.opaque(old, lanes, type) if hides else old)

    def opaque(self, vector: str, lanes: int, type: str = I32) -> str:
        """The same vector, about which LLVM then knows nothing. It costs no instruction."""
        if BITS[type] < 32:
            return vector
        own, floats = vector_type(type, lanes), vector_type(F32, lanes * BITS[type] // 32)
        value = self.value(f"bitcast {own} {vector} to {floats}")
        value = self.value(f"call {floats} @llvm.arithmetic.fence({floats} {value})")
        return self.value(f"bitcast {floats} {value} to {own}")

    def leave_with(self, type: str, values: Sequence[str]) -> None:
        """Returns an array of the values, or nothing if there are none."""
        array, packed = f"[{len(values)} x {type}]", "poison"
        for index, value in enumerate(values):
            packed = self.value(f"insertvalue {array} {packed}, {type} {value}, {index}")
        self.do(f"ret {array} {packed}" if values else "ret void")

    def for_each_lane(self, bits: str, body: Callable[[str], str | None]) -> None:
        """`body` may give the bits of later lanes that it has dealt with too."""
        remaining, head, done = self.slot(I64), self.new_label(), self.new_label()
        self.do(f"store i64 {bits}, ptr {remaining}")
        self.enter(head)
        bits = self.value(f"load i64, ptr {remaining}")
        self.require(self.value(f"icmp ne i64 {bits}, 0"), done, likely=False)
        rest = self.value(f"and i64 {bits}, {self.value(f'add i64 {bits}, -1')}")
        self.do(f"store i64 {rest}, ptr {remaining}")
        if served := body(self.value(f"call i64 @llvm.cttz(i64 {bits}, i1 true)")):
            others = self.value(f"and i64 {rest}, {self.value(f'xor i64 {served}, -1')}")
            self.do(f"store i64 {others}, ptr {remaining}")
        self.jump(head)
        self.start(done)
