"""Lowers expressions to lists of scalars."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .. import ir
from ..frontend import folding, tree
from ..frontend.types import (
    HALF,
    SPACE_NAMES,
    SPACES,
    ULONG,
    UNSIGNED_BY_SIZE,
    USHORT,
    VOID,
    VOLATILE,
    Array,
    Pointer,
    Type,
    is_half,
)
from ..ir import BITS, I1, I32, I64, Function, Jump, Op, Var, constant
from ..ir import opcodes as oc
from .places import IndexedLane, Lanes, Memory, Place
from .storage import StorageEmitter, Symbols

_MAX_NESTED_ARMS = 3
"""A longer chain of alternatives is laid out flat, in a Block."""

Arm = TypeVar("Arm")


class ExpressionEmitter(StorageEmitter):
    def __init__(self, function: Function, symbols: Symbols, *, has_sites: bool) -> None:
        super().__init__(function, symbols, has_sites=has_sites)
        self._evaluated: dict[tree.Evaluated, list[Op]] = {}

    @abstractmethod
    def enclosed_statements(self, body: tree.Compound) -> None: ...

    def value(self, node: tree.Expression) -> list[Op]:
        """For a type without parts, only the side effects."""
        if not isinstance(node, tree.Step):
            if node.type.parts is None:
                self.memory(node)
                return []
            return _LEAVES[type(node)](self, node)
        steps = []
        while isinstance(node, tree.Step):
            steps.append(node)
            node = node.left
        value = self.value(node)
        for step in reversed(steps):
            value = _STEPS[type(step)](self, step, value)
        return value

    def condition(self, node: tree.Expression) -> Op:
        value = self.value(node)
        if isinstance(node.type, Pointer):
            return self.is_true(self.pack(value), ULONG)
        return self.is_true(value[0], node.type.element)

    def evaluate_into(self, target: Memory, node: tree.Expression) -> None:
        if node.type.parts is None:
            self.copy(target, self.memory(node), node.type, node.token)
        else:
            self.write(target, node.type, self.value(node), node.token)

    def memory(self, node: tree.Expression) -> Memory:
        """Where an object lies that is addressed, or a value of a type without parts."""
        while not isinstance(node, (tree.Place, tree.Assign, tree.Call, tree.Conditional)):
            if isinstance(node, tree.Comma):
                self.value(node.left)
                node = node.right
            elif isinstance(node, tree.StatementExpression):
                assert node.result
                self.enclosed_statements(node.body)
                node = node.result
            else:
                assert isinstance(node, tree.Convert)
                node = node.left
        if isinstance(node, tree.Assign):
            source, target = self.memory(node.value), self.memory(node.target)
            self.copy(target, source, node.type, node.target.token)
            return target
        if isinstance(node, tree.Place):
            place = self.place(node)
            assert isinstance(place, Memory)
            return place
        result = self.temporary(node.type, node.token)
        if isinstance(node, tree.Call):
            self._call_with(node, [result.region, result.offset])
        else:
            self.alternatives(
                node.arms, node.otherwise, lambda arm: self.evaluate_into(result, arm), self._test
            )
        return result

    def place(self, node: tree.Expression) -> Place:
        if isinstance(node, tree.Variable):
            return self.place_of(node.object, node.token)
        if isinstance(node, tree.Dereference):
            return self._pointee(node.pointer)
        if isinstance(node, tree.Part):
            place = self._part(node, self.place(node.base))
            if node.qualifiers & VOLATILE and isinstance(place, Memory):
                return place._replace(volatile=True)
            return place
        if isinstance(node, tree.CompoundLiteral):
            self.declare(node.object, node.initializer)
            return self.place_of(node.object, node.token)
        if node.type.parts is None:
            return self.memory(node)
        variables = [Var(part) for part in node.type.parts]
        self.write(variables, node.type, self.value(node), node.token)
        return variables

    def _pointee(self, pointer: tree.Expression) -> Memory:
        type = pointer.type
        assert isinstance(type, Pointer)
        region, offset = self.value(pointer)
        space, volatile = SPACE_NAMES[type.qualifiers & SPACES], bool(type.qualifiers & VOLATILE)
        return Memory(region, offset, space, type.target.alignment, volatile)

    def _part(self, node: tree.Part, base: Place) -> Place:
        if isinstance(node, tree.Element):
            if not isinstance(base, Memory):
                return IndexedLane(base, node.base.type, self.value(node.index)[0])
            if isinstance(node.index, tree.Constant):
                index = constant(I64, node.index.value)
                element = self.displaced(base, node.index.value * node.type.size)
            else:
                index = self._index(node.index)
                element = self.indexed(base, index, node.type.size)
            array = node.base.type
            # A whole variable has its region's bounds, and a length of 1 often means "any".
            if (
                isinstance(node.base, tree.Variable)
                or not isinstance(array, Array)
                or array.count <= 1
            ):
                return element
            if index.opcode is oc.CONST and index.number < array.count:
                return element
            return element._replace(limits=(*element.limits, (index, array.count)))
        if isinstance(node, tree.Member):
            field = node.field
            if isinstance(base, Memory):
                return self.displaced(base, field.offset)
            assert isinstance(base, list)
            return base[field.first_part : field.first_part + len(field.type.parts or ())]
        assert isinstance(node, tree.Swizzle)
        count = node.base.type.lanes
        if isinstance(base, Memory):
            return Lanes(base, node.lanes, count)
        assert isinstance(base, list)
        return [
            base[lane] if lane < count else self.new_variable(base[0].type) for lane in node.lanes
        ]

    def _index(self, node: tree.Expression) -> Op:
        return self.resize(self.value(node)[0], I64, signed=node.type.element.signed)

    def _read(self, node: tree.Place) -> list[Op]:
        place = self.place(node)
        return self.read(place, node.type, node.token) if node.type is not VOID else []

    def _constant(self, node: tree.Constant) -> list[Op]:
        if isinstance(node.type, Pointer):
            if node.value:
                return self.unpack(constant(I64, node.value))
            return [constant(I32, 0), constant(I64, 0)]
        assert node.type.parts
        part = node.type.parts[0]
        value = node.value
        if is_half(node.type):
            bits = USHORT.widths[node.type.lanes]
            value = folding.decode(folding.encode(value, node.type), 0, bits)
        return [constant(part, lane) for lane in folding.lanes_of(value)]

    def _address(self, node: tree.AddressOf) -> list[Op]:
        memory = self.memory(node.place)
        return [memory.region, memory.offset]

    def _vector_literal(self, node: tree.VectorLiteral) -> list[Op]:
        return [lane for part in node.parts for lane in self.value(part)]

    def _assign(self, node: tree.Assign) -> list[Op]:
        type, token = node.type, node.target.token
        if node.current is None:
            new = self.value(node.value)
            self.write(self.place(node.target), type, new, token)
            return new
        # The operand goes first, as in clang, since a call in it may change the target.
        for stand_in, operand in node.operands:
            self._evaluated[stand_in] = self.value(operand)
        place = self.place(node.target)
        old = self._evaluated[node.current] = self.read(place, type, token)
        new = self.value(node.value)
        self.write(place, type, new, token)
        return old if node.yields_old else new

    def _recall(self, node: tree.Evaluated) -> list[Op]:
        return self._evaluated.pop(node)

    def _logical(self, node: tree.Logical) -> list[Op]:
        result, site = Var(I1), self.site(node.token)
        self.set(result, self.condition(node.operands[0]))
        for operand in node.operands[1:]:
            statement = self.add_if(self.get(result), site)
            outer = self.body
            self.body = statement.then if node.operator == "&&" else statement.otherwise
            self.set(result, self.condition(operand))
            self.body = outer
        return [self.emit(oc.ZEXT, I32, (self.get(result),))]

    def _test(self, condition: tree.Expression, arm: object) -> Op:
        return self.condition(condition)

    def alternatives(
        self,
        arms: Sequence[tuple[tree.Expression, Arm]],
        otherwise: Arm | None,
        lower: Callable[[Arm], None],
        test: Callable[[tree.Expression, Arm], Op],
    ) -> None:
        """Lower the first arm whose condition holds."""
        outer = self.body
        block = self.add_block() if len(arms) > _MAX_NESTED_ARMS else None
        if block:
            self.body = block.body
        for condition, arm in arms:
            statement = self.add_if(test(condition, arm), self.site(condition.token))
            self.body = statement.then
            lower(arm)
            if block:
                self.body.append(Jump(block))
            self.body = block.body if block else statement.otherwise
        if otherwise is not None:
            lower(otherwise)
        self.body = outer

    def _conditional(self, node: tree.Conditional) -> list[Op]:
        results = [self.new_variable(part) for part in node.type.parts or ()]

        def lower(arm: tree.Expression) -> None:
            for result, value in zip(results, self.value(arm), strict=True):
                self.set(result, value)

        self.alternatives(node.arms, node.otherwise, lower, self._test)
        return [self.get(result) for result in results]

    def _select(self, node: tree.Select) -> list[Op]:
        mask = [self.is_negative(lane) for lane in self.value(node.mask)]
        return list(map(self.select, mask, self.value(node.if_set), self.value(node.if_clear)))

    def _statement_expression(self, node: tree.StatementExpression) -> list[Op]:
        self.enclosed_statements(node.body)
        return self.value(node.result) if node.result else []

    def _call(self, node: tree.Call) -> list[Op]:
        scalar = node.function.per_lane
        if scalar is None:
            return self._results(self._call_with(node, []), node.type)
        target = ir.Call(self.symbols.function(scalar, node.token), self.site(node.token))
        arguments = [self.value(argument) for argument in node.arguments]
        results = []
        for lane in range(max(map(len, arguments))):
            scalars = tuple([argument[lane % len(argument)] for argument in arguments])
            results += self._results(
                self.emit(oc.CALL, ir.VOID, scalars, target), scalar.type.result
            )
        return results

    def _call_with(self, node: tree.Call, scalars: list[Op]) -> Op:
        arguments = node.arguments
        if node.function.token is None and node.function.name.startswith("atom") and arguments:
            scalars += self._accessed_at_once(arguments[0])
            arguments = arguments[1:]
        for argument in arguments:
            if argument.type.parts is None:
                copy = self.temporary(argument.type, argument.token)
                self.evaluate_into(copy, argument)
                scalars += copy[:2]
            else:
                scalars += self.value(argument)
        target = ir.Call(self.symbols.function(node.function, node.token), self.site(node.token))
        return self.emit(oc.CALL, ir.VOID, tuple(scalars), target)

    def _accessed_at_once(self, pointer: tree.Expression) -> list[Op]:
        """As in `atomic_inc(&counts[row][n])`, where `n` must stay within its row."""
        inner = pointer
        while isinstance(inner, tree.Convert) and isinstance(inner.type, Pointer):
            inner = inner.left
        if isinstance(inner, tree.AddressOf):
            return list(self.address(self.memory(inner.place)))
        return self.value(pointer)

    def _results(self, call: Op, type: Type) -> list[Op]:
        return [self.emit(oc.PART, part, (call,), i) for i, part in enumerate(type.parts or ())]

    def _print(self, node: tree.Print) -> list[Op]:
        scalars = tuple(scalar for argument in node.arguments for scalar in self.value(argument))
        self.emit(oc.PRINTF, ir.VOID, scalars, ir.Print(node.format, self.site(node.token)))
        return [constant(I32, 0)]

    def _intrinsic(self, node: tree.Intrinsic) -> list[Op]:
        family, detail, token = node.family, node.detail, node.token
        part = node.type.parts[0] if node.type.parts else ir.VOID
        if family == "load":
            return self.load_scalars(self._pointee(node.arguments[0]), part, node.type.lanes, token)
        if family == "store":
            lanes = self.value(node.arguments[0])
            self.store_scalars(self._pointee(node.arguments[1]), lanes, token)
            return []
        if family == "atomic":
            return self._atomic(node)
        if family == "narrow":
            region, offset = self.value(node.arguments[0])
            suits = self.emit(oc.IN_SPACE, I1, (region, constant(I32, oc.SPACES.index(detail))))
            return [self.select(suits, each, constant(each.type, 0)) for each in (region, offset)]
        scalars = tuple(self.value(argument)[0] for argument in node.arguments)
        if family == "sampler":
            return [scalars[0]]
        if family == "op":
            opcode = oc.BY_NAME[detail]
            result = self.emit(opcode, part, scalars, self.site(token) if opcode.effect else None)
        elif family == "group":
            name, _, operation = detail.partition("_")
            result = self.emit(oc.BY_NAME[name], part, scalars, operation)
        elif family == "work_item":
            result = self.emit(oc.ASK_WORK_ITEM, I64, scalars, detail)
        elif detail == "data":
            return [scalars[0], constant(I64, 0)]
        elif detail == "fault":
            result = self.emit(oc.IMAGE_FAULT, ir.VOID, scalars)
        else:
            result = self.emit(oc.ASK_IMAGE, I32, scalars, detail)
        return [result] if node.type is not VOID else []

    def _atomic(self, node: tree.Intrinsic) -> list[Op]:
        memory, operation = self._pointee(node.arguments[0]), node.detail
        operands = [self.value(argument)[0] for argument in node.arguments[1:]]
        part = operands[0].type if operands else node.type.element.part
        access = self.access(memory, part, 1, node.token)._replace(operation=operation)
        address = self.address(memory)
        if operation == "load":
            load = self.emit(oc.LOAD, ir.VOID, address, access)
            return [self.emit(oc.PART, part, (load,), 0)]
        if operation == "store":
            self.emit(oc.STORE, ir.VOID, (*address, *operands), access)
            return []
        return [self.emit(oc.ATOMIC, part, (*address, *operands), access)]

    def _convert(self, node: tree.Convert, value: list[Op]) -> list[Op]:
        source, target = node.left.type, node.type
        if source is target:
            return value
        if target is VOID:
            return []
        if isinstance(source, Pointer):
            if isinstance(target, Pointer):
                return value
            source, value = ULONG, [self.pack(value)]
        if isinstance(target, Pointer):
            return self.unpack(self.convert(value[0], source.element, ULONG))
        if not (source.is_numeric and target.is_numeric):  # to or from a sampler or an event
            assert target.parts
            return [self.resize(value[0], target.parts[0], signed=False)]
        lanes = [self.convert(lane, source.element, target.element) for lane in value]
        return lanes * (target.lanes // source.lanes)

    def _reinterpret(self, node: tree.Reinterpret, value: list[Op]) -> list[Op]:
        source, target = node.left.type.element, node.type.element
        old, new = UNSIGNED_BY_SIZE[source.size].part, UNSIGNED_BY_SIZE[target.size].part
        if source.is_float:
            value = [self.emit(oc.BITCAST, old, (lane,)) for lane in value]
        if len(value) == 3:
            value = [*value, constant(old, 0)]
        lanes = []
        for lane in range(node.type.lanes):
            if source.size >= target.size:
                index, shift = divmod(lane * BITS[new], BITS[old])
                word = self.resize(self._shift(oc.LSHR, value[index], shift), new, signed=False)
            else:
                count = target.size // source.size
                word, *others = (
                    self._shift(oc.SHL, self.emit(oc.ZEXT, new, (piece,)), index * BITS[old])
                    for index, piece in enumerate(value[lane * count : (lane + 1) * count])
                )
                for other in others:
                    word = self.emit(oc.OR, new, (word, other))
            lanes.append(self.emit(oc.BITCAST, target.part, (word,)) if target.is_float else word)
        return lanes

    def _shift(self, name: ir.Opcode, value: Op, count: int) -> Op:
        return self.emit(name, value.type, (value, constant(value.type, count))) if count else value

    def _negate(self, node: tree.Negate, value: list[Op]) -> list[Op]:
        if node.type.element is HALF:
            return [
                self.emit(oc.XOR, lane.type, (lane, constant(lane.type, 1 << 15))) for lane in value
            ]
        if node.type.element.is_float:
            return self._negate_floats(value)
        return [self.emit(oc.SUB, lane.type, (constant(lane.type, 0), lane)) for lane in value]

    def _negate_floats(self, value: list[Op]) -> list[Op]:
        return [self.emit(oc.FNEG, lane.type, (lane,)) for lane in value]

    def _binary(self, node: tree.Binary, left: list[Op]) -> list[Op]:
        symbol, type = node.operator, node.type.element
        pairs = zip(left, self.value(node.right), strict=True)
        if node.is_loose:
            return [self.loosely(symbol, a, b) for a, b in pairs]
        return [self.arithmetic(symbol, a, b, type) for a, b in pairs]

    def _multiply_add(self, node: tree.MultiplyAdd, left: list[Op]) -> list[Op]:
        middle, right = self.value(node.middle), self.value(node.right)
        if node.product_first:
            operands = left, middle, self._negate_floats(right) if node.subtracts else right
        else:
            operands = self._negate_floats(middle) if node.subtracts else middle, right, left
        return [
            self.emit(oc.FMULADD, lanes[0].type, lanes) for lanes in zip(*operands, strict=True)
        ]

    def _comparison(self, node: tree.Comparison, left: list[Op]) -> list[Op]:
        right, type = self.value(node.right), node.left.type
        if isinstance(type, Pointer):
            left, right, type = [self.pack(left)], [self.pack(right)], ULONG
        widen, part = oc.SEXT if type.lanes > 1 else oc.ZEXT, node.type.element.part
        return [
            self.emit(widen, part, (self.compare(node.operator, a, b, type.element),))
            for a, b in zip(left, right, strict=True)
        ]

    def _pointer_offset(self, node: tree.PointerOffset, pointer: list[Op]) -> list[Op]:
        return [pointer[0], self.advance(pointer[1], self._index(node.index), node.stride)]

    def _comma(self, node: tree.Comma, left: list[Op]) -> list[Op]:
        return self.value(node.right)


_LEAVES: dict[type[tree.Expression], Callable[[ExpressionEmitter, Any], list[Op]]] = {
    tree.Variable: ExpressionEmitter._read,
    tree.CompoundLiteral: ExpressionEmitter._read,
    tree.Dereference: ExpressionEmitter._read,
    tree.Member: ExpressionEmitter._read,
    tree.Swizzle: ExpressionEmitter._read,
    tree.Element: ExpressionEmitter._read,
    tree.Constant: ExpressionEmitter._constant,
    tree.AddressOf: ExpressionEmitter._address,
    tree.VectorLiteral: ExpressionEmitter._vector_literal,
    tree.Assign: ExpressionEmitter._assign,
    tree.Evaluated: ExpressionEmitter._recall,
    tree.Logical: ExpressionEmitter._logical,
    tree.Conditional: ExpressionEmitter._conditional,
    tree.Select: ExpressionEmitter._select,
    tree.StatementExpression: ExpressionEmitter._statement_expression,
    tree.Call: ExpressionEmitter._call,
    tree.Print: ExpressionEmitter._print,
    tree.Intrinsic: ExpressionEmitter._intrinsic,
}
_STEPS: dict[type[tree.Step], Callable[[ExpressionEmitter, Any, list[Op]], list[Op]]] = {
    tree.Convert: ExpressionEmitter._convert,
    tree.Reinterpret: ExpressionEmitter._reinterpret,
    tree.Negate: ExpressionEmitter._negate,
    tree.Binary: ExpressionEmitter._binary,
    tree.MultiplyAdd: ExpressionEmitter._multiply_add,
    tree.Comparison: ExpressionEmitter._comparison,
    tree.PointerOffset: ExpressionEmitter._pointer_offset,
    tree.Comma: ExpressionEmitter._comma,
}
