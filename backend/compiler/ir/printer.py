"""The IR as text, for people and for file tests. Nothing reads it back."""

from __future__ import annotations

from . import opcodes as oc
from .arithmetic import signed
from .attributes import (
    Access,
    Argument,
    Attribute,
    Call,
    ImageField,
    Note,
    Print,
    Query,
    Region,
    Site,
    Var,
)
from .nodes import Block, Function, Gangs, If, Jump, Loop, Op, Statement
from .scalars import FLOATS, I1, VOID


def show(function: Function) -> str:
    return _Printer().function(function)


def _site(site: Site | None) -> str:
    return f" at {site.line}:{site.column}" if site else ""


def _region(region: Region) -> str:
    return f"{region.space} {region.name!r}"


class _Printer:
    """Values are %1, %2 and so on, variables $1, and blocks ^1, each in the order of first use."""

    def __init__(self) -> None:
        self._values: dict[Op, int] = {}
        self._variables: dict[Var, int] = {}
        self._blocks: dict[Block, int] = {}
        self._lines: list[str] = []

    def function(self, function: Function) -> str:
        parameters = ", ".join(f"{op.type} {self._operand(op)}" for op in function.parameters)
        results = ", ".join(f"{each.type} {self._variable(each)}" for each in function.results)
        header = f"function {function.name}({parameters}){results and f' -> {results}'}"
        self._construct(header, function.body, "")
        return "\n".join(self._lines) + "\n"

    def _construct(self, header: str, body: list[Statement], indent: str) -> None:
        self._lines.append(indent + header)
        indent += "  "
        for statement in body:
            if isinstance(statement, Op):
                self._lines.append(indent + self._operation(statement))
            elif isinstance(statement, If):
                self._construct(f"if {self._operand(statement.condition)}", statement.then, indent)
                if statement.otherwise:
                    self._construct("else", statement.otherwise, indent)
            elif isinstance(statement, Jump):
                self._lines.append(f"{indent}jump {self._label(statement.target)}")
            elif isinstance(statement, Loop):
                unroll = "" if statement.unroll is None else f" unroll {statement.unroll}"
                brief = " brief" if statement.most_work else ""
                self._construct(f"loop{unroll}{brief}", statement.body, indent)
            elif isinstance(statement, Gangs):
                self._construct("gangs", statement.body, indent)
            else:
                self._construct(f"block {self._label(statement)}", statement.body, indent)

    def _operation(self, op: Op) -> str:
        text = op.opcode.name if op.type == VOID else f"{op.opcode.name} {op.type}"
        if op.args:
            text += " " + ", ".join(map(self._operand, op.args))
        if op.attribute is not None:
            text += f" [{self._attribute(op.attribute).strip()}]"
        has_results = op.type != VOID or op.opcode is oc.LOAD or op.opcode.calls
        return f"{self._operand(op)} = {text}" if has_results else text

    def _attribute(self, attribute: Attribute) -> str:
        if isinstance(attribute, Var):
            return self._variable(attribute)
        if isinstance(attribute, Access):
            return self._access(attribute)
        if isinstance(attribute, Call):
            return attribute.function.name + _site(attribute.site)
        if isinstance(attribute, Region):
            return _region(attribute)
        if isinstance(attribute, Site):
            return _site(attribute)
        if isinstance(attribute, Print):
            return repr(attribute.format) + _site(attribute.site)
        if isinstance(attribute, Note):
            return f"event {attribute.event}{_site(attribute.site)}"
        if isinstance(attribute, ImageField):
            return f"{attribute.name} of {_region(attribute.image)}"
        if isinstance(attribute, (Query, Argument)):
            return " ".join(map(str, attribute))
        return str(attribute)

    def _access(self, access: Access) -> str:
        text = f"{access.space} {access.width} x {access.type} align {access.alignment}"
        for name, default in Access._field_defaults.items():
            if (value := getattr(access, name)) != default:
                text += f" {name}" if value is True or name == "merged" else f" {name}={value}"
        return text + _site(access.site)

    def _operand(self, op: Op) -> str:
        if op.opcode is not oc.CONST:
            return f"%{self._values.setdefault(op, len(self._values) + 1)}"
        if op.type == I1:
            return "true" if op.number else "false"
        return f"{float(op.value) if op.type in FLOATS else signed(op.number, op.type)!r}:{op.type}"

    def _variable(self, variable: Var) -> str:
        return f"${self._variables.setdefault(variable, len(self._variables) + 1)}"

    def _label(self, block: Block) -> str:
        return f"^{self._blocks.setdefault(block, len(self._blocks) + 1)}"
