"""Real calls. A pure function runs on one part at a time; any other on the gang and its mask."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..analysis.gang import Gang, Shape
from ..analysis.loops import counted_loops
from ..analysis.ranges import Ranges
from ..analysis.shapes import Shapes
from ..analysis.versions import Version
from ..ir import I1, I64, Function, Op, Statement, operations
from ..ir import opcodes as oc
from .frame import PARAMETERS, Frame
from .layout import Layout
from .operands import vector_type
from .text import Code
from .values import Values
from .variables import Variables

_MAX_VARIANTS = 3
"""Of one function, each for other shapes of its arguments. Further callers pass vectors."""


class Writer(Protocol):
    """`control.Body`, which also uses this module."""

    values: Values
    variables: Variables

    def sequence(self, body: list[Statement]) -> bool: ...


class _Variant(NamedTuple):
    function: Function
    shapes: tuple[Shape, ...]
    masked: bool


class Callees:
    """Writes the calls of one version of a kernel, and has the module write what they call."""

    def __init__(
        self, version: Version, writer: Callable[[Function, Shapes, Frame, Callees], Writer]
    ) -> None:
        self._version, self._writer = version, writer
        self._variants: set[_Variant] = set()
        self._counts: Counter[Function] = Counter()

    def call(self, values: Values, frame: Frame, op: Op) -> list[list[str]]:
        """The results of a pure function, for each part or row."""
        code, function, shape = values.code, op.call.function, values.shapes[op]
        lanes = values.lanes if shape.stride is None else 1
        name = code.module.later(
            (function, lanes),
            "shared",
            lambda name: self._define_pure(frame, function, lanes, name),
        )
        type, results = _struct(_result_types(function, Gang(lanes))), []
        for index in range(values.gang.parts) if lanes > 1 else values.rows_of(shape):
            operand = values.vector if lanes > 1 else values.scalar
            args = "".join(
                f", {vector_type(arg.type, lanes)} {operand(arg, index)}" for arg in op.args
            )
            bits = code.masks.bits(values.part_mask(index) if lanes > 1 else None, lanes)
            packed = code.value(f"call fastcc {type} {name}(ptr %frame, i64 {bits}{args})")
            count = range(len(function.results))
            results.append([code.value(f"extractvalue {type} {packed}, {each}") for each in count])
        return results

    def run(self, values: Values, frame: Frame, op: Op) -> list[list[str]]:
        """The results of any other function, for each part."""
        code, gang, variant = values.code, values.gang, self._variant(values, op)
        name = code.module.later(
            (self, variant), "function", lambda name: self._define(frame, variant, name)
        )
        operands = [PARAMETERS, "ptr %frame"]
        for part in range(gang.parts * variant.masked):
            operands.append(f"i64 {code.masks.bits(values.part_mask(part), gang.lanes)}")
        for arg, shape in zip(op.args, variant.shapes, strict=True):
            if shape.stride is None:
                vector = vector_type(arg.type, gang.lanes)
                operands += [f"{vector} {values.vector(arg, p)}" for p in values.parts_of(shape)]
            else:
                operands += [f"{arg.type} {values.scalar(arg, r)}" for r in values.rows_of(shape)]
        frame.hand_over()
        types = [*_result_types(variant.function, gang), I1]
        packed = code.value(f"call fastcc {_struct(types)} {name}({', '.join(operands)})")
        *results, returned = (
            code.value(f"extractvalue {_struct(types)} {packed}, {each}")
            for each in range(len(types))
        )
        code.require(returned, frame.stop_label)
        return [results[part :: gang.parts] for part in range(gang.parts)]

    def _variant(self, values: Values, op: Op) -> _Variant:
        function, varying = op.call.function, values.gang.varying
        shapes = [values.shapes[arg] for arg in op.args]
        kept = (
            shape._replace(stride=None, guarded=False) if shape.guarded else shape
            for shape in shapes
        )
        variant = _Variant(function, tuple(kept), values.mask is not None)
        if variant not in self._variants and self._counts[function] >= _MAX_VARIANTS:
            return _Variant(function, (varying,) * len(shapes), masked=True)
        self._counts[function] += variant not in self._variants
        self._variants.add(variant)
        return variant

    def _define(self, caller: Frame, variant: _Variant, name: str) -> str:
        """Its last result is false if the launch is to stop."""
        code, gang, function = Code(caller.code.module), caller.gang, variant.function
        frame = Frame(code, caller.unit, gang, caller.layout)
        frame.take_over()
        version = Version(function, gang, self._version.local_size)
        shapes = version.shapes(code.module.settings, frame.unit.tuned, variant.shapes)
        body = self._writer(function, shapes, frame, self)
        values, parameters = body.values, [PARAMETERS, "ptr %frame"]

        def declare(type: str) -> str:
            parameters.append(f"{type} %argument{len(parameters)}")
            return f"%argument{len(parameters) - 1}"

        if variant.masked:
            values.mask = [
                code.masks.from_bits(declare(I64), gang.lanes) for _ in range(gang.parts)
            ]
        for op, shape in zip(function.parameters, variant.shapes, strict=True):
            if shape.stride is None:
                vector = vector_type(op.type, gang.lanes)
                values.vectors[op] = [declare(vector) for _ in values.parts_of(shape)]
            else:
                values.scalars[op] = [declare(op.type) for _ in values.rows_of(shape)]
        type = _write_body(body, frame, function, [f"{I1} true"])
        return code.finish(f"internal fastcc {type} {name}({', '.join(parameters)}) noinline")

    def _define_pure(self, caller: Frame, function: Function, lanes: int, name: str) -> str:
        """For one part, all of whose arguments vary."""
        code, gang = Code(caller.code.module), Gang(lanes)
        shapes = Shapes(function, gang, Ranges(function, counted_loops(function), {}))
        frame = Frame(
            code, caller.unit, gang, Layout(function, gang, split=False, interleaves=False)
        )
        body = self._writer(function, shapes, frame, self)
        values, parameters = body.values, ""
        for index, parameter in enumerate(function.parameters):
            (values.vectors if lanes > 1 else values.scalars)[parameter] = [f"%argument{index}"]
            parameters += f", {vector_type(parameter.type, lanes)} %argument{index}"
        code.entry.append("%status = load ptr, ptr %frame")
        if lanes > 1:
            values.mask = [code.masks.from_bits("%lanes", lanes)]
            code.require(values.any(values.mask), frame.stop_label, likely=False)
        type = _write_body(body, frame, function, [])
        return code.finish(
            f"internal fastcc {type} {name}(ptr %frame, i64 %lanes{parameters}) noinline"
        )


def _result_types(function: Function, gang: Gang) -> list[str]:
    return [
        vector_type(each.type, gang.lanes) for each in function.results for _ in range(gang.parts)
    ]


def _struct(types: list[str]) -> str:
    return "{" + ", ".join(types) + "}"


def _write_body(body: Writer, frame: Frame, function: Function, more: list[str]) -> str:
    """Returns the result's type. `more` are typed operands to return after the function's own."""
    code, values = frame.code, body.values
    types = _result_types(function, frame.gang)
    type = _struct([*types, *(operand.split()[0] for operand in more)])
    if any(op.opcode.calls for op in operations(function.body)):
        frame.poll()  # calls that fan out can take as long as any loop
    if body.sequence(function.body):
        vectors = []
        for result in function.results:
            read = Op(oc.GET, result.type, (), result)
            values.shapes.values[read] = values.shapes.of_variable(result)
            body.variables.get(read)
            vectors += [values.vector(read, part) for part in range(frame.gang.parts)]
        packed = "poison"
        for index, operand in enumerate([*map(" ".join, zip(types, vectors, strict=True)), *more]):
            packed = code.value(f"insertvalue {type} {packed}, {operand}, {index}")
        code.do(f"ret {type} {packed}")
    code.start(frame.stop_label)
    code.do(f"ret {type} zeroinitializer")
    return type
