"""Turns the native modules into LLVM IR.

The subset: module-level functions; every value an int64; `if`, `while`, `for ... in range`, integer
arithmetic and logic, `min` and `max`; records' fields, words by index, and the module's integer
constants. Division truncates, so it is for values that are not negative.
"""

from __future__ import annotations

import ast
import importlib
import itertools
from pathlib import Path
from types import ModuleType

from ....compiler.codegen.efforts import Effort
from ....compiler.codegen.llvm import Target, compile_module
from .records import FIELDS

_STANDARD_MXCSR = 0x1F80  # every exception masked
_MXCSR_FLAGS = 0x3F  # which exceptions have occurred: no part of the mode
_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "sdiv",
    ast.Mod: "srem",
    ast.LShift: "shl",
    ast.RShift: "ashr",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "slt",
    ast.LtE: "sle",
    ast.Gt: "sgt",
    ast.GtE: "sge",
}


_LIBRARIES = {
    # Optimising the pool makes no launch faster.
    "pool": (
        ("clock", "racing", "scheduler", "streaming", "tallies", "waiting", "worker"),
        Effort.MINIMAL,
    ),
    "sanitizer": (("sanitizer",), Effort.FULL),
    "guards": (("guards",), Effort.MINIMAL),
    "driver": (("clock", "launches", "relay", "streaming"), Effort.FULL),
}


def compile_library(name: str, level: str) -> bytes:
    """An object file for `Target.named(level)`."""
    target = Target.named(level)
    return compile_module(translate(target.triple, name), target, _LIBRARIES[name][1])


def translate(triple: str, name: str = "pool") -> str:
    """The IR of a library for a target."""
    declarations: dict[str, str] = {}
    sources = (importlib.import_module(f".{each}", __package__) for each in _LIBRARIES[name][0])
    # Atomic accesses would double LLVM's time, as its quick way of choosing instructions has none.
    # On x86 they are plain ones, which only an optimiser would move.
    is_in_order = triple.startswith("x86") and _LIBRARIES[name][1] is Effort.MINIMAL
    functions = [
        _Function(triple, is_in_order, source, node, declarations).text
        for source in sources
        for node in ast.parse(Path(str(source.__file__)).with_suffix(".py").read_bytes()).body
        if isinstance(node, ast.FunctionDef)
    ]
    return "\n".join([*functions, *declarations.values()])


class _Function:
    """Writes one function. A value is an operand's text, and a variable lies in %NAME.cell."""

    def __init__(
        self,
        triple: str,
        is_in_order: bool,
        source: ModuleType,
        node: ast.FunctionDef,
        declarations: dict[str, str],
    ) -> None:
        self.is_x86 = triple.startswith("x86")
        self.is_in_order = is_in_order
        self.constants = vars(source)
        self.declarations = declarations
        self.loops: list[tuple[str, str]] = []
        self.numbers = itertools.count()
        self.current = "%entry"
        self.lines: list[str] = []
        parameters = [parameter.arg for parameter in node.args.args]
        self.variables: dict[str, None] = {}
        for name in parameters:
            self.store(ast.Name(name), f"%{name}.given")
        self.body(node.body[1:] if ast.get_docstring(node) else node.body)
        linkage = "internal" if node.name.startswith("_") else ""
        given = ", ".join(f"i64 %{name}.given" for name in parameters)
        traits = "nounwind alwaysinline" if node.decorator_list else "nounwind"
        head = f"define {linkage} i64 @{node.name}({given}) {traits} {{\nentry:"
        cells = [f"%{name}.cell = alloca i64" for name in self.variables]
        self.text = "\n".join([head, *cells, *self.lines, "ret i64 0", "}"])

    def emit(self, instruction: str) -> str:
        result = f"%v{next(self.numbers)}"
        self.lines.append(f"{result} = {instruction}")
        return result

    def block(self) -> str:
        return f"%b{next(self.numbers)}"

    def end_block(self, terminator: str, then: str) -> None:
        self.lines += terminator, f"{then[1:]}:"
        self.current = then

    def jump(self, target: str, then: str) -> None:
        self.end_block(f"br label {target}", then)

    def branch(self, value: str, then: str, otherwise: str) -> None:
        """Goes on in `then`."""
        truth = self.emit(f"icmp ne i64 {value}, 0")
        self.end_block(f"br i1 {truth}, label {then}, label {otherwise}", then)

    def body(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self.store(target, self.value(value))
            case ast.AugAssign(target, operator, value):
                self.store(target, self.value(ast.BinOp(target, operator, value)))
            case ast.If(test, body, otherwise):
                rest, end = self.block(), self.block()
                self.branch(self.value(test), self.block(), rest)
                self.body(body)
                self.jump(end, rest)
                self.body(otherwise)
                self.jump(end, end)
            case ast.While(test, body, []):
                self.loop(test, body, [])
            case ast.For(counter, ast.Call(ast.Name("range"), bounds), body, []):
                self.store(counter, self.value(bounds[0]) if len(bounds) == 2 else "0")
                step = ast.AugAssign(counter, ast.Add(), ast.Constant(1))  # type: ignore[arg-type]
                self.loop(ast.Compare(counter, [ast.Lt()], [bounds[-1]]), body, [step])
            case ast.Continue():
                self.jump(self.loops[-1][0], self.block())
            case ast.Break():
                self.jump(self.loops[-1][1], self.block())
            case ast.Return(value):
                self.end_block(f"ret i64 {self.value(value) if value else 0}", self.block())
            case _:
                raise _unsupported(node)

    def loop(self, test: ast.expr, body: list[ast.stmt], step: list[ast.stmt]) -> None:
        head, inside, latch, end = (self.block() for _ in range(4))
        self.jump(head, head)
        self.branch(self.value(test), inside, end)
        self.loops.append((latch, end))
        self.body(body)
        self.loops.pop()
        self.jump(latch, latch)
        self.body(step)
        self.jump(head, end)

    def place(self, node: ast.expr) -> str:
        """A pointer to a variable, a field or a word."""
        match node:
            case ast.Name(name):
                self.variables[name] = None
                return f"%{name}.cell"
            case ast.Attribute(record, field):
                start = self.emit(f"inttoptr i64 {self.value(record)} to ptr")
                return self.emit(f"getelementptr i8, ptr {start}, i64 {FIELDS[field].offset}")
            case ast.Subscript(words, index):
                start = self.emit(f"inttoptr i64 {self.value(words)} to ptr")
                return self.emit(f"getelementptr i64, ptr {start}, i64 {self.value(index)}")
        raise _unsupported(node)

    def address(self, node: ast.expr) -> str:
        return self.emit(f"ptrtoint ptr {self.place(node)} to i64")

    def store(self, target: ast.expr, value: str) -> None:
        operands = f"i64 {value}, ptr {self.place(target)}"
        is_own = isinstance(target, ast.Name)
        self.lines.append(f"store {operands if is_own else self.shared(operands, 'release')}")

    def shared(self, operands: str, order: str) -> str:
        """The rest of a load or store of memory that other threads use."""
        return f"volatile {operands}" if self.is_in_order else f"atomic {operands} {order}, align 8"

    def compare(self, relation: str, left: str, right: str) -> str:
        truth = self.emit(f"icmp {relation} i64 {left}, {right}")
        return self.emit(f"zext i1 {truth} to i64")

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int(number)):
                return f"{number:d}"
            case ast.Name(name) if name in self.variables:
                return self.emit(f"load i64, ptr %{name}.cell")
            case ast.Name(name):
                return f"{self.constants[name]:d}"
            case ast.Attribute(_, field) if FIELDS[field].is_array:
                return self.address(node)
            case ast.Attribute() | ast.Subscript():
                operands = f"i64, ptr {self.place(node)}"
                return self.emit(f"load {self.shared(operands, 'acquire')}")
            case ast.BinOp(left, operator, right):
                name = _ARITHMETIC[type(operator)]
                return self.emit(f"{name} i64 {self.value(left)}, {self.value(right)}")
            case ast.UnaryOp(ast.USub(), operand):
                return self.emit(f"sub i64 0, {self.value(operand)}")
            case ast.UnaryOp(ast.Invert(), operand):
                return self.emit(f"xor i64 {self.value(operand)}, -1")
            case ast.UnaryOp(ast.Not(), operand):
                return self.compare("eq", self.value(operand), "0")
            case ast.Compare(left, [relation], [right]):
                name = _COMPARISONS[type(relation)]
                return self.compare(name, self.value(left), self.value(right))
            case ast.BoolOp(logic, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(logic, others)
                is_and = isinstance(logic, ast.And)
                return self.choose(first, rest if is_and else None, None if is_and else rest)
            case ast.IfExp(test, then, otherwise):
                return self.choose(test, then, otherwise)
            case ast.Call(ast.Name("min" | "max" as name), arguments):
                return self.external(f"llvm.s{name}.i64", "i64", *self.arguments(arguments))
            case ast.Call(ast.Name(name), arguments):
                return self.emit(f"call i64 @{name}({', '.join(self.arguments(arguments))})")
            case ast.Call(ast.Attribute(ast.Name("c"), name), arguments):
                return self.primitive(name, arguments)
        raise _unsupported(node)

    def arguments(self, nodes: list[ast.expr]) -> list[str]:
        return [f"i64 {self.value(node)}" for node in nodes]

    def choose(self, test: ast.expr, then: ast.expr | None, otherwise: ast.expr | None) -> str:
        """An arm that is None has the value of the test."""
        tested, rest, end = self.value(test), self.block(), self.block()
        self.branch(tested, self.block(), rest)
        incoming = []
        for arm, following in ((then, rest), (otherwise, end)):
            value = self.value(arm) if arm else tested
            incoming.append(f"[{value}, {self.current}]")
            self.jump(end, following)
        return self.emit(f"phi i64 {', '.join(incoming)}")

    def primitive(self, name: str, arguments: list[ast.expr]) -> str:
        match name, arguments:
            case "exchange" | "fetch_add", [place, operand]:
                operation = "xchg" if name == "exchange" else "add"
                operands = f"ptr {self.place(place)}, i64 {self.value(operand)}"
                return self.emit(f"atomicrmw {operation} {operands} acq_rel")
            case "peek" | "poke", [address, ast.Constant(int(size)), *stored]:
                return self.access_bytes(self.value(address), f"i{8 * size}", stored)
            case "update", [ast.Constant(str(operation)), address, ast.Constant(int(size)), value]:
                cell, type = self.emit(f"inttoptr i64 {self.value(address)} to ptr"), f"i{8 * size}"
                amount = self.value(value)
                amount = amount if size == 8 else self.emit(f"trunc i64 {amount} to {type}")
                self.emit(f"atomicrmw {operation} ptr {cell}, {type} {amount} seq_cst")
                return "0"
            case "update_line", [ast.Constant(str(operation)), target, ast.Constant(int(size)), at]:
                return self.update_line(operation, self.value(target), size, self.value(at))
            case "differing", [address, value]:
                return self.differing(self.value(address), self.value(value))
            case "lowest_bit", [bits]:
                return self.external("llvm.cttz.i64", "i64", f"i64 {self.value(bits)}", "i1 true")
            case "prefetch_to_write", [address]:
                line = self.emit(f"inttoptr i64 {self.value(address)} to ptr")
                return self.external(
                    "llvm.prefetch.p0", "void", f"ptr {line}", "i32 1", "i32 3", "i32 1"
                )
            case "word", [words, index]:
                return self.emit(
                    f"load i64, ptr {self.place(ast.Subscript(words, index))}, align 1"
                )
            case "set_word", [words, index, value]:
                cell = self.place(ast.Subscript(words, index))
                self.lines.append(f"store i64 {self.value(value)}, ptr {cell}, align 1")
                return "0"
            case "stream_line", [target, source]:
                line = self.place(ast.Subscript(source, ast.Constant(0)))
                data = self.emit(f"load <8 x i64>, ptr {line}, align 1")
                cell = self.place(ast.Subscript(target, ast.Constant(0)))
                self.lines.append(
                    f"store <8 x i64> {data}, ptr {cell}, align 64, !nontemporal !{{i32 1}}"
                )
                return "0"
            case "end_stream", []:  # ARM orders such writes like any other
                return self.external("llvm.x86.sse.sfence", "void") if self.is_x86 else "0"
            case "acquire" | "release", []:
                self.lines.append(f"fence {name}")
                return "0"
            case "address_of", [place]:
                return self.address(place)
            case "relax", [] if self.is_x86:
                return self.external("llvm.x86.sse2.pause", "void")
            case "relax", []:
                return self.external("llvm.aarch64.hint", "void", "i32 1")  # yield
            case "standardise_floats", []:
                return self.exchange_float_mode(str(_STANDARD_MXCSR if self.is_x86 else 0))
            case "restore_floats", [mode]:
                return self.exchange_float_mode(self.value(mode))
            case "view", [value]:
                return self.value(value)
            case "call", [address, *rest]:
                callee = self.emit(f"inttoptr i64 {self.value(address)} to ptr")
                return self.emit(f"call i64 {callee}({', '.join(self.arguments(rest))})")
        # The prefix keeps LLVM from taking it for the C function, whose types are not all int64.
        return self.external(f"c_{name}", "i64", *self.arguments(arguments))

    def update_line(self, operation: str, target: str, size: int, source: str) -> str:
        type = f"<{64 // size} x i{8 * size}>"
        places = [self.emit(f"inttoptr i64 {address} to ptr") for address in (target, source)]
        old, given = (self.emit(f"load {type}, ptr {place}, align 1") for place in places)
        if operation.endswith(("min", "max")):
            new = self.emit(f"call {type} @llvm.{operation}({type} {old}, {type} {given})")
        else:
            new = self.emit(f"{operation} {type} {old}, {given}")
        self.lines.append(f"store {type} {new}, ptr {places[0]}, align 1")
        return "0"

    def differing(self, address: str, value: str) -> str:
        line, type = self.emit(f"inttoptr i64 {address} to ptr"), "<16 x i32>"
        ints = self.emit(f"load {type}, ptr {line}, align 1")
        one = self.emit(f"trunc i64 {value} to i32")
        first = self.emit(f"insertelement {type} poison, i32 {one}, i32 0")
        every = self.emit(f"shufflevector {type} {first}, {type} poison, {type} zeroinitializer")
        flags = self.emit(f"icmp ne {type} {ints}, {every}")
        return self.emit(f"zext i16 {self.emit(f'bitcast <16 x i1> {flags} to i16')} to i64")

    def access_bytes(self, address: str, type: str, stored: list[ast.expr]) -> str:
        place = f"ptr {self.emit(f'inttoptr i64 {address} to ptr')}, align 1"
        if not stored:
            value = self.emit(f"load {type}, {place}")
            return value if type == "i64" else self.emit(f"zext {type} {value} to i64")
        value = self.value(stored[0])
        value = value if type == "i64" else self.emit(f"trunc i64 {value} to {type}")
        self.lines.append(f"store {type} {value}, {place}")
        return "0"

    def exchange_float_mode(self, mode: str) -> str:
        """Setting a mode is slow, so that is done only if it differs."""
        cell, end = ast.Name("float.mode"), self.block()
        if self.is_x86:
            self.store(cell, "0")
            self.external("llvm.x86.sse.stmxcsr", "void", f"ptr {self.place(cell)}")
            earlier = self.emit(f"and i64 {self.value(cell)}, {~_MXCSR_FLAGS}")
        else:
            earlier = self.external("llvm.aarch64.get.fpcr", "i64")
        self.branch(self.compare("ne", mode, earlier), self.block(), end)
        if self.is_x86:
            self.store(cell, mode)
            self.external("llvm.x86.sse.ldmxcsr", "void", f"ptr {self.place(cell)}")
        else:
            self.external("llvm.aarch64.set.fpcr", "void", f"i64 {mode}")
        self.jump(end, end)
        return earlier

    def external(self, symbol: str, result: str, *arguments: str) -> str:
        """The arguments have their types. A function without a result gives 0."""
        types = ", ".join(argument.split()[0] for argument in arguments)
        self.declarations[symbol] = f"declare {result} @{symbol}({types})"
        call = f"call {result} @{symbol}({', '.join(arguments)})"
        if result != "void":
            return self.emit(call)
        self.lines.append(call)
        return "0"


def _unsupported(node: ast.AST) -> SyntaxError:
    return SyntaxError(f"not in the native subset: {ast.unparse(node)}")
