"""Operations that the active items do one after another: printf and image faults."""

from __future__ import annotations

from .. import abi
from ..ir import F32, FLOATS, I64, Op
from .faults import fault_facts, report
from .frame import Frame
from .operands import vector_type
from .text import Spread
from .values import Values


def print_records(values: Values, frame: Frame, op: Op) -> None:
    code, lanes = values.code, values.lanes
    words = vector_type(I64, lanes)
    length = 2 + len(op.args)
    header = [str(length), str(frame.unit.inventory.formats[op.printed.format])]
    buffer, capacity, cursor = (
        code.at("%status", 8 * word)
        for word in (abi.PRINT_BUFFER_WORD, abi.PRINT_CAPACITY_WORD, abi.PRINT_CURSOR_WORD)
    )

    def as_words(arg: Op, part: int) -> Spread:
        value, type = values.vector(arg, part), vector_type(arg.type, lanes)
        if arg.type == F32:
            doubles = vector_type("double", lanes)
            value, type = code.value(f"fpext {type} {value} to {doubles}"), doubles
        if arg.type != I64:
            value = code.value(
                f"{'bitcast' if arg.type in FLOATS else 'zext'} {type} {value} to {words}"
            )
        return Spread(code, I64, lanes, value)

    def write_part(part: int) -> None:
        columns = [as_words(arg, part) for arg in op.args]

        def write(lane: str) -> None:
            start = code.value(f"atomicrmw add ptr {cursor}, i64 {8 * length} monotonic")
            end = code.value(f"add i64 {start}, {8 * length}")
            full = code.new_label()
            code.require(
                code.value(f"icmp ule i64 {end}, {code.value(f'load i64, ptr {capacity}')}"), full
            )
            record = code.at(code.value(f"load ptr, ptr {buffer}"), start)
            for index, word in enumerate(header + [column[lane] for column in columns]):
                code.do(f"store i64 {word}, ptr {code.at(record, 8 * index)}")
            code.enter(full)

        code.for_each_lane(code.masks.bits(values.part_mask(part), lanes), write)

    for part in range(values.gang.parts):
        write_part(part)


def report_image_fault(values: Values, frame: Frame, op: Op) -> None:
    code, lanes = values.code, values.lanes
    for part in range(values.gang.parts):
        bits = code.masks.bits(values.part_mask(part), lanes)
        lane = code.value(
            f"and i64 {code.value(f'call i64 @llvm.cttz(i64 {bits}, i1 false)')}, {lanes - 1}"
        )
        x, y, z = (
            Spread(code, "i32", lanes, values.vector(arg, part))[lane] for arg in op.args[1:]
        )
        y, z = (code.value(f"zext i32 {each} to i64") for each in (y, z))
        y_and_z = code.value(f"or i64 {y}, {code.value(f'shl i64 {z}, 32')}")
        facts = fault_facts(
            abi.WRITE_FAULT_WORD, frame.unit.site_number(op.site), 0, values.gang, part
        )
        number = str(frame.unit.inventory.regions[op.args[0].region])
        report(code, facts, number, code.value(f"sext i32 {x} to i64"), y_and_z, bits)
