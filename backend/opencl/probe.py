"""Asks a driver what a program's own types are.

A driver names a parameter's type but does not lay it out, and jocl's front end reads the source
with other macros than the driver has. So the front end only suggests which members to ask about.
A small kernel after the source's declarations answers, through clang's built-ins.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from ..builtin_types import SCALAR_CODES, built_in_type
from ..interface import BuildRequest
from ..signature import DataType, Field
from .binary import Recipe
from .helper import Helper
from .outline import seems_to_take_own_types, without_functions

KERNEL = "jocl_probe"
AS_EXPECTED = 2
"""The probe's required group size if every answer is the expected one, so that it need not run."""
SAMPLER = DataType("void", "sampler_t", 1, 1)

Ask: TypeAlias = Callable[[BuildRequest, list[int]], "list[int] | None"]
"""Builds a probe and gives its answers, of which the expected are passed. None if it fails."""
Guess: TypeAlias = Callable[[BuildRequest], Mapping[str, DataType]]

_MOST_QUESTIONS = 4000
_DECLARES_TYPE = "typedef|struct|union|enum"
_LANES = "", "2", "3", "4", "8", "16"
_LEAVES: dict[str, DataType | None] = {
    **{name + lanes: built_in_type(name + lanes) for name in SCALAR_CODES for lanes in _LANES},
    "signed char": built_in_type("char"),
    "bool": DataType("scalar", "bool", 1, 1),
    "void": DataType("void", "void", 1, 1),
    "sampler_t": SAMPLER,
}
_CODES = {name: code for code, name in enumerate(_LEAVES, 1)}
"""What the probe answers for each type without parts. For any other it answers 0."""


def _preamble() -> str:
    def tests(wanted: Callable[[str], object]) -> str:
        names = filter(wanted, _CODES)
        return " + ".join(f"{_CODES[n]} * __builtin_types_compatible_p(T, {n})" for n in names)

    lines = [f"#undef {name}" for name in ("char", "short", "int", "long", "float", "double")]
    optional = {"cl_khr_fp64": r"double\d*", "cl_khr_fp16": r"half\d+"}
    for extension, pattern in optional.items():
        lines += (
            f"#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable",
            f"#define jocl_{extension}(T) {tests(re.compile(pattern).fullmatch)}",
            f"#else\n#define jocl_{extension}(T) 0\n#endif",
        )
    rest = tests(lambda name: not re.fullmatch("|".join(optional.values()), name))
    lines.append(f"#define jocl_code(T) ({rest} + jocl_cl_khr_fp64(T) + jocl_cl_khr_fp16(T))")
    return "\n".join(lines)


def pointee_of(name: str) -> str:
    """The spelling, for `Unit.learn`, of what a typedef of a pointer points to."""
    return f"__typeof__(*({name})0)"


Reader: TypeAlias = Callable[[Sequence[int]], "DataType | None"]


class _Questions:
    """The text of a probe, and for each type a function that reads it off the answers."""

    def __init__(self) -> None:
        self.expressions: list[str] = []
        self.expected: list[int] = []
        self._lines: list[str] = []

    def text(self) -> str:
        pairs = list(enumerate(zip(self.expressions, self.expected, strict=True)))
        values = "".join(f"enum {{ jocl_a{i} = {each} }};\n" for i, (each, _) in pairs)
        agrees = " && ".join(["1", *(f"jocl_a{i} == {value}" for i, (_, value) in pairs)])
        stores = "".join(f"jocl_out[{i}] = jocl_a{i};\n" for i, _ in pairs)
        return (
            "\n".join([_preamble(), *self._lines, values])
            + f"enum {{ jocl_size = {agrees} ? {AS_EXPECTED} : 1 }};\n"
            + "__kernel __attribute__((reqd_work_group_size(jocl_size, 1, 1)))\n"
            + f"void {KERNEL}(__global int *jocl_out) {{\n{stores}}}\n"
        )

    def _ask(self, expression: str, expected: int) -> int:
        self.expressions.append(expression)
        self.expected.append(expected)
        return len(self.expected) - 1

    def _name(self, expression: str) -> str:
        name = f"jocl_t{len(self._lines)}"
        self._lines.append(f"typedef __typeof__({expression}) {name};")
        return name

    def about(self, name: str, guess: DataType | None) -> Reader:
        if len(self.expected) > _MOST_QUESTIONS:
            return lambda _: None
        code = self._ask(f"jocl_code({name})", _CODES.get(guess.name, 0) if guess else 0)
        has_parts = guess is not None and guess.kind in ("struct", "union", "array", "pointer")
        compound = self._about_parts(name, guess) if guess and has_parts else lambda _: None
        leaves = list(_LEAVES.values())
        return lambda answers: leaves[answers[code] - 1] if answers[code] else compound(answers)

    def _about_parts(self, name: str, guess: DataType) -> Reader:
        size = self._ask(f"sizeof({name})", guess.size)
        alignment = self._ask(f"__alignof__({name})", guess.alignment)
        item = guess.element and self.about(self._name(f"(*({name} *)0)[0]"), guess.element)
        members = []
        for field in guess.fields:
            self._lines.append(f"#undef {field.name}")
            offset = self._ask(f"__builtin_offsetof({name}, {field.name})", field.offset)
            reader = self.about(self._name(f"(({name} *)0)->{field.name}"), field.type)
            members.append((field.name, offset, reader))

        def read(answers: Sequence[int]) -> DataType | None:
            found = replace(guess, size=answers[size], alignment=answers[alignment])
            if item:
                element = item(answers)
                return element and replace(found, element=element, count=found.size // element.size)
            fields = []
            for member, offset, reader in members:
                if (layout := reader(answers)) is None:
                    return None
                fields.append(Field(member, answers[offset], layout))
            found = replace(found, fields=tuple(fields))
            return found if found == guess or _is_gapless(found) else None

        return read


def _is_gapless(record: DataType) -> bool:
    """A gap that padding does not explain holds a member which only the driver sees."""
    end = 0
    for field in sorted(record.fields, key=lambda field: field.offset):
        if field.offset - end >= field.type.alignment:
            return False
        end = max(end, field.offset + field.type.size)
    return record.size - end < record.alignment


class Unit:
    """The types of one translation unit, each learnt when it is first needed."""

    def __init__(self, recipe: Recipe, ask: Ask, guess: Guess) -> None:
        self.recipe = recipe
        self._ask = ask
        self._guess = guess
        self._lock = threading.Lock()
        self._known: dict[str, DataType | None] = {}

    @cached_property
    def whole(self) -> BuildRequest:
        _, sources, options, headers, _ = self.recipe
        # A header with an absolute name cannot be passed on, and is found on disk.
        relative = {n: text for n, text in headers.items() if not re.match(r"[/\\]|\w:", n)}
        return BuildRequest("build", sources, (*options, "-w"), relative)

    @cached_property
    def _outline(self) -> BuildRequest:
        return self.whole._replace(
            sources=tuple((name, without_functions(text)) for name, text in self.whole.sources),
            headers={name: without_functions(text) for name, text in self.whole.headers.items()},
        )

    @cached_property
    def guesses(self) -> Mapping[str, DataType]:
        if not self.mentions(_DECLARES_TYPE):
            return {}
        return self._guess(self._outline) or self._guess(self.whole)

    def guess_ahead(self) -> None:
        """Has the front end read the source while the driver builds it, if a probe is likely.

        The probe itself gains nothing from that, as NVIDIA's driver builds one program at a time.
        """
        if self.mentions(_DECLARES_TYPE) and seems_to_take_own_types(self.recipe):
            Helper("jocl-build").submit(self._guess_now)

    def _guess_now(self) -> object:
        with self._lock:
            return self.guesses

    def mentions(self, pattern: str) -> bool:
        return any(re.search(rf"\b(?:{pattern})\b", text) for text in self.recipe.texts)

    def learn(self, names: Sequence[str]) -> dict[str, DataType | None]:
        """The layout of each type, or None where the driver does not tell."""
        with self._lock:
            if new := [name for name in dict.fromkeys(names) if name not in self._known]:
                guessed = [(name, self.guesses.get(name)) for name in new]
                if not self._probe(self._outline, guessed) and not self._probe(self.whole, guessed):
                    self._known.update(dict.fromkeys(new))
                    if self._probe(self.whole, []):  # so some guess is at fault
                        self._probe_in_parts(guessed)
            return {name: self._known[name] for name in names}

    def _probe_in_parts(self, guessed: list[tuple[str, DataType | None]]) -> None:
        if len(guessed) > 1:
            for part in guessed[::2], guessed[1::2]:
                if not self._probe(self.whole, part):
                    self._probe_in_parts(part)
        elif guessed[0][1] is not None:
            self._probe(self.whole, [(guessed[0][0], None)])

    def _probe(self, base: BuildRequest, guessed: list[tuple[str, DataType | None]]) -> bool:
        questions = _Questions()
        readers = {name: questions.about(name, guess) for name, guess in guessed}
        answers = self._ask_after(base, questions.text(), questions.expected)
        if answers is not None:
            self._known.update({name: read(answers) for name, read in readers.items()})
        return answers is not None

    def accepts(self, declarations: str) -> bool:
        """Whether the driver finds these to agree with what the source declares."""
        request = self.whole._replace(step="compile")  # it may call another unit's functions
        return self._ask_after(request, declarations, []) is not None

    def _ask_after(self, base: BuildRequest, text: str, expected: list[int]) -> list[int] | None:
        return self._ask(base._replace(sources=(*base.sources, ("<probe>", text))), expected)


class Types(Mapping[str, DataType]):
    """A program's types by name. Looking one up may build a probe."""

    def __init__(self, units: Sequence[Unit], known: Mapping[str, DataType]) -> None:
        self.known = dict(known)
        self._units = units

    def __getitem__(self, name: str) -> DataType:
        if name not in self.known:
            units = [unit for unit in self._units if name in unit.guesses]
            layout = next(filter(None, (unit.learn([name])[name] for unit in units)), None)
            if layout is None:
                raise KeyError(name)
            self.known[name] = layout
        return self.known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> dict[str, None]:
        return dict.fromkeys([*self.known, *(n for unit in self._units for n in unit.guesses)])
