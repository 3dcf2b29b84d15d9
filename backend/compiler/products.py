"""What goes into a build and what comes out. The application imports this, so it stays light."""

from __future__ import annotations

import functools
import hashlib
import json
import marshal
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import constants as cl
from .. import signature_json
from ..diagnostic import Diagnostic
from ..options import Settings, parse_options
from ..quick_dataclasses import dataclass
from ..signature import KernelSignature
from ..signature_json import Description
from .abi import KernelCode, MachineCode, RegionInfo, Variables

Position: TypeAlias = tuple[str, int, int]
"""File, line and column."""
FileRecord: TypeAlias = Mapping[str, "str | None"]

_TYPES = {
    "object": cl.CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
    "library": cl.CL_PROGRAM_BINARY_TYPE_LIBRARY,
    "executable": cl.CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
}
_MARSHAL_VERSION = 2  # the last one that writes equal values as equal bytes
_FEW_KERNELS = 4
"""The build of a program with no more than this many includes their machine code."""
_LONG_KERNEL = 3000
"""Statements."""
_FORMATS_FACTOR = 4
"""How much shorter a kernel with images gets once their formats are known."""


def takes_images(signature: KernelSignature) -> bool:
    return any(each.kind == "image" for each in signature.parameters)


class Unit(NamedTuple):
    """All that goes into one translation unit."""

    sources: tuple[tuple[str, str], ...]
    options: tuple[str, ...]
    headers: Mapping[str, str]
    files: FileRecord | None = None
    """The `Files.record` of its compilation; None before that, when the disk is to be read."""


@dataclass(frozen=True)
class Recipe:
    """How to make a program on any machine. Every later release must read its encoded form."""

    kind: str
    """One of "object", "library" and "executable"."""
    units: tuple[Unit, ...]
    link_options: tuple[str, ...] = ()

    @property
    def binary_type(self) -> int:
        return _TYPES[self.kind]

    def settings(self) -> Settings:
        link = parse_options(self.link_options, linking=True).settings
        return link.merged([parse_options(unit.options).settings for unit in self.units])

    def with_files(self, records: Sequence[FileRecord]) -> Recipe:
        pairs = zip(self.units, records, strict=True)
        units = tuple(unit._replace(files=record) for unit, record in pairs)
        return Recipe(self.kind, units, self.link_options)

    def encode(self) -> bytes:
        units = [{**unit._asdict(), "headers": dict(unit.headers)} for unit in self.units]
        return _dump({"kind": self.kind, "units": units, "link_options": self.link_options})

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.encode()).hexdigest()

    @staticmethod
    def decode(data: bytes) -> Recipe:
        value = json.loads(data)
        units = tuple(
            Unit(
                tuple((name, text) for name, text in unit["sources"]),
                tuple(unit["options"]),
                dict(unit["headers"]),
                dict(unit["files"]),
            )
            for unit in value["units"]
        )
        if value["kind"] not in _TYPES or not units:
            raise ValueError(value["kind"])
        return Recipe(value["kind"], units, tuple(value["link_options"]))


class KernelFacts(NamedTuple):
    """What is known of a kernel before it has machine code."""

    digest: str
    """Of its signature and all that it can reach, without positions."""
    entry: int
    """An index into `Product.parts`."""
    tileable: bool
    width: int
    """How many work-items its first code runs in step, unless they must run one by one."""
    local_memory: int
    private_memory: int
    """Of its arrays and structs, some of which may end up in registers."""
    steps: int | None
    """If it has no loop, the most operations that a work-item runs."""
    length: int
    """An estimate of its statements, once its calls are inlined."""


class StoredKernel(NamedTuple):
    """All that code is generated from: each part's data and what it uses, the entry first."""

    signature: KernelSignature
    parts: list[tuple[bytes, list[int]]]


class Product(NamedTuple):
    """What this compiler made of a recipe on this CPU. Only an executable has kernels."""

    log: str
    diagnostics: tuple[Diagnostic, ...]
    description: Description
    files: Sequence[FileRecord]
    """For each unit."""
    kernels: Mapping[str, KernelFacts]
    parts: Sequence[tuple[bytes, Sequence[int], bytes]]
    """Functions and regions (see `stored`): data, the parts that it uses, and packed positions."""
    variables: Variables

    def has_images(self, name: str) -> bool:
        return takes_images(self.description.signatures[name])

    @property
    def awaited(self) -> list[str]:
        """The kernels whose code the build waits for."""
        few = self.kernels if len(self.kernels) <= _FEW_KERNELS else ()
        return [name for name in few if not self.has_images(name)]

    def is_costly(self, name: str) -> bool:
        """A long kernel, or one of many, begins with a draft.

        LLVM makes that in under half the time, and it runs at a half to a fifth of the speed.
        """
        length = self.kernels[name].length // (_FORMATS_FACTOR if self.has_images(name) else 1)
        return len(self.kernels) > _FEW_KERNELS or length > _LONG_KERNEL

    def stored_kernel(self, name: str) -> StoredKernel:
        order = self._reached(name)
        parts = [self.parts[index] for index in order]
        renumbered = [(data, [order[each] for each in uses]) for data, uses, _ in parts]
        return StoredKernel(self.description.signatures[name], renumbered)

    def position(self, name: str, site: Position) -> Position:
        """Where a site of a kernel's machine code is in this program's source."""
        _, part, index = site
        positions: list[Position] = unpack(self.parts[list(self._reached(name))[part]][2])
        return positions[index]

    def _reached(self, name: str) -> dict[int, int]:
        found = [self.kernels[name].entry]
        order = {found[0]: 0}
        for index in found:
            for used in self.parts[index][1]:
                if used not in order:
                    order[used] = len(order)
                    found.append(used)
        return order

    def encode(self) -> bytes:
        diagnostics = [list(vars(diagnostic).values()) for diagnostic in self.diagnostics]
        description = signature_json.encode(self.description)
        kernels = {name: tuple(facts) for name, facts in self.kernels.items()}
        return pack(
            (
                self.log,
                diagnostics,
                description,
                self.files,
                kernels,
                self.parts,
                tuple(self.variables),
            )
        )

    @staticmethod
    def decode(data: bytes) -> Product:
        log, diagnostics, description, files, kernels, parts, variables = unpack(data)
        messages = tuple(Diagnostic(*fields) for fields in diagnostics)
        facts = {name: KernelFacts(*fields) for name, fields in kernels.items()}
        return Product(
            log,
            messages,
            signature_json.decode(description),
            files,
            facts,
            parts,
            Variables(*variables),
        )


class Outcome(NamedTuple):
    """How a run of the compiler ended. It failed if `result` is None."""

    result: bytes | None
    log: str
    diagnostics: tuple[Diagnostic, ...]
    bad_options: bool = False

    @staticmethod
    def failure(message: str, bad_options: bool = False) -> Outcome:
        """For an error that has no place in the source."""
        diagnostic = Diagnostic("", 0, 0, "error", message)
        return Outcome(None, f"{diagnostic}\n", (diagnostic,), bad_options)


def encode_versions(versions: Sequence[MachineCode]) -> bytes:
    return pack(
        [
            (
                each.object,
                {name: _fields(code) for name, code in each.kernels.items()},
                each.helpers,
                each.own_bytes,
            )
            for each in versions
        ]
    )


def decode_versions(data: bytes) -> list[MachineCode]:
    return [
        MachineCode(elf, {name: _decode_kernel(fields) for name, fields in table.items()}, *rest)
        for elf, table, *rest in unpack(data)
    ]


def _fields(code: KernelCode) -> dict[str, Any]:
    return {**vars(code), "regions": [list(vars(each).values()) for each in code.regions]}


def _decode_kernel(fields: dict[str, Any]) -> KernelCode:
    fields["regions"] = tuple(RegionInfo(*region) for region in fields["regions"])
    return KernelCode(**fields)


def pack(value: Any) -> bytes:
    """Plain values, in a form that only this compiler reads."""
    return marshal.dumps(value, _MARSHAL_VERSION)


unpack = marshal.loads


def _dump(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
