"""Adds what -jocl-sanitize needs: a report of every access, and a *taint* beside every value.

A taint says whether a value comes from memory that was never written or from a read out of bounds,
and from which; `abi.TAINTED` has its form. It is reported only where the value is used: stored in a
buffer, taken as an address, or deciding whether something with an effect happens. Code without
effects only passes it on, because GPU kernels often compute with garbage and then discard it.

Taints are followed symbolically, byte by byte, and become operations only where they are needed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..abi import TAINT_SHIFT, TAINTED, Event
from ..analysis.ordering import orderings
from ..ir import (
    BITS,
    FLOATS,
    I1,
    I32,
    I64,
    VOID,
    Access,
    Attribute,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Note,
    Op,
    Opcode,
    Site,
    Statement,
    Var,
    bodies,
    constant,
    operations,
)
from ..ir import opcodes as oc

_Sources = dict[Op, int]
"""Taint operations, each with the mask of its bytes that count."""
_Taint = tuple[_Sources, ...]
"""For each byte of a value, or empty if it is clean."""

_WHOLE = 0xFF
_MAX_SOURCES = 4
"""More are combined at once, or each later use would combine them again."""
_SHIFTS = oc.SHL, oc.LSHR
_ACROSS_ITEMS = oc.SHUFFLE, oc.BALLOT, oc.REDUCE, oc.INCLUSIVE, oc.EXCLUSIVE
_ATOMIC_EVENTS = {"load": Event.ATOMIC_READ, "store": Event.EXCHANGE, "xchg": Event.EXCHANGE}


def sanitize(functions: Sequence[Function], first_origin: int) -> list[str]:
    """Returns the names of the variables that are numbered from `first_origin`.

    `expand` then restores SSA form.
    """
    names: dict[str, int] = {}
    result_counts = {function: len(function.results) for function in functions}
    ordered = orderings(functions)
    for function in functions:
        _Sanitizer(function, result_counts, ordered, names, first_origin).run()
    return list(names)


def _size(type: str) -> int:
    return max(BITS[type] // 8, 1)


def _union(parts: Iterable[_Sources]) -> _Sources:
    result: _Sources = {}
    for sources in parts:
        for source, mask in sources.items():
            result[source] = result.get(source, 0) | mask
    return result


def _bytes_of(exact: Op, type: str, common: _Sources) -> _Taint:
    return tuple({**common, exact: 1 << byte} for byte in range(_size(type)))


def _bare(value: Op) -> Op:
    return value.args[0] if value.opcode is oc.BITCAST else value


def _guesses_for_swaps(ops: list[Op]) -> set[Op]:
    """The loads that tell a compare-and-swap what to expect, which may safely be stale."""
    swaps = [op for op in ops if op.opcode is oc.ATOMIC and op.access.operation == "cmpxchg"]
    found: set[Op] = set()
    sets = _values_set(ops) if swaps else {}
    for swap in swaps:
        pending, seen = [swap.args[2]], set()
        while pending:
            if (value := _bare(pending.pop())) in seen:
                continue
            seen.add(value)
            if value.opcode is oc.GET:
                pending += sets.get(value.variable, ())
            elif value.opcode is oc.SELECT:
                pending += value.args[1:]
            elif value.opcode is oc.PART and _is_same_place(value.args[0], swap):
                found.add(value.args[0])
    return found


def _is_same_place(load: Op, swap: Op) -> bool:
    def place(access: Op) -> tuple[Op, Op]:
        offset = access.args[1]
        while offset.opcode is oc.WITHIN:
            offset = offset.args[0]
        return access.args[0], offset

    return load.opcode is oc.LOAD and place(load) == place(swap)


def _values_set(ops: list[Op]) -> dict[Var, list[Op]]:
    values: dict[Var, list[Op]] = {}
    for op in ops:
        if op.opcode is oc.SET:
            values.setdefault(op.variable, []).append(op.args[0])
    return values


def _looks_like_mask(value: Op, depth: int = 4) -> bool:
    """As `~(255 << n)`, `(1 << n) - 1` and an entry of a constant table do."""
    if value.opcode in _SHIFTS:
        return value.args[0].opcode is oc.CONST
    if value.opcode is oc.PART:
        return value.args[0].opcode is oc.LOAD and value.args[0].access.space == "constant"
    passes_on = value.opcode in (oc.XOR, oc.ADD, oc.SUB, oc.TRUNC, oc.SELECT, *oc.WIDENING)
    return passes_on and depth > 0 and any(_looks_like_mask(arg, depth - 1) for arg in value.args)


def _packs(value: Op) -> bool:
    """Whether it may put bytes side by side, as `word << 8 | byte` and `(word << 8) + byte` do."""
    if value.opcode is not oc.ADD:
        return value.opcode is oc.OR and value.type != I1
    return any(
        (arg.opcode is oc.MUL and arg.args[1].opcode is oc.CONST and arg.args[1].number == 256)
        or (arg.opcode is oc.AND and any(map(_looks_like_mask, arg.args)))
        for arg in value.args
    )


class _Sanitizer:
    def __init__(
        self,
        function: Function,
        result_counts: dict[Function, int],
        ordered: dict[Op, int],
        names: dict[str, int],
        first_origin: int,
    ) -> None:
        self._function, self._result_counts = function, result_counts
        self._ordered, self._names, self._first_origin = ordered, names, first_origin
        self._taints: dict[Op, _Taint] = {}
        self._parts: dict[Op, list[_Taint]] = {}
        self._copies: dict[Op, Op] = {}
        """For a value just as it was loaded, the taint that is exact for each of its bytes."""
        self._undefined: list[Op] = []
        self._shadows: dict[Var, Var] = {}
        ops = operations(function.body)
        self._guesses = _guesses_for_swaps(ops)
        self._packed = {
            variable
            for variable, values in _values_set(ops).items()
            if variable.owner is not None and any(map(_packs, values))
        }
        """The variables that may be filled byte by byte. The others have one taint for all."""
        self._has_effect: set[Statement] = set()
        self._exits: dict[Statement, set[Block]] = {}
        self._control: Var | None = None
        """Within a block that only computes, the taint of the conditions that jumped so far."""
        self._controls: dict[Block, Var] = {}
        self._body: list[Statement] = []

    def run(self) -> None:
        function = self._function
        for parameter in list(function.parameters):
            function.parameters.append(taint := Op(oc.PARAMETER, I32))
            self._define(parameter, {taint: _WHOLE})
        function.results += [self._shadow(result) for result in function.results]
        self._survey(function.body)
        self._rewrite(function.body)
        for op in self._undefined:  # only now, or `x & unset` would pass for `x & 0`
            op.opcode, op.attribute = oc.CONST, constant(op.type, 0).value

    def _survey(self, body: list[Statement]) -> None:
        for statement in body:
            exits = self._exits[statement] = (
                {statement.target} if isinstance(statement, Jump) else set()
            )
            if isinstance(statement, Op) and statement.opcode.effect:
                self._has_effect.add(statement)
            for inner in bodies(statement):
                self._survey(inner)
                exits.update(*(self._exits[each] for each in inner))
                if not self._has_effect.isdisjoint(inner):
                    self._has_effect.add(statement)
            if isinstance(statement, Block):
                exits.discard(statement)

    def _rewrite(self, body: list[Statement]) -> None:
        outer, self._body = self._body, []
        for statement in body:
            if isinstance(statement, Op):
                self._operation(statement)
            else:
                self._construct(statement)
        body[:], self._body = self._body, outer

    def _construct(self, statement: If | Block | Loop | Jump) -> None:
        outer = self._control
        matters = statement in self._has_effect or bool(self._exits[statement])
        if isinstance(statement, If) and matters and (sources := self._all(statement.condition)):
            if outer is None:
                self._check(sources, Event.BRANCH, statement.site)
            else:
                so_far = self._emit(oc.GET, I32, attribute=outer)
                self._set(outer, {**sources, so_far: _WHOLE})
        elif isinstance(statement, Block):
            if outer is None and not matters:
                self._control = Var(I32)
                self._set(self._control, {})
            if self._control is not None:
                self._controls[statement] = self._control
        self._body.append(statement)
        for body in bodies(statement):
            self._rewrite(body)
        self._control = outer

    def _emit(
        self,
        opcode: Opcode,
        type: str,
        *args: Op,
        attribute: Attribute = None,
    ) -> Op:
        self._body.append(made := Op(opcode, type, args, attribute))
        return made

    def _shadow(self, variable: Var) -> Var:
        return self._shadows.setdefault(variable, Var(I32, variable.owner))

    def _all(self, *values: Op) -> _Sources:
        return _union(sources for value in values for sources in self._taints.get(value, ()))

    def _define(self, op: Op, sources: _Sources) -> None:
        if len(sources) > _MAX_SOURCES:
            sources = {self._computed(sources): _WHOLE}
        if sources:
            self._taints[op] = (sources,) * _size(op.type)

    def _computed(self, sources: _Sources) -> Op:
        result = None
        for source, mask in sources.items():
            if mask != _WHOLE:
                source = self._emit(
                    oc.AND, I32, source, constant(I32, mask * TAINTED + TAINTED - 1)
                )
            result = self._emit(oc.UMAX, I32, result, source) if result else source
        return result or constant(I32, 0)

    def _is_uneven(self, value: Op) -> bool:
        taint = self._taints.get(value, ())
        return any(sources != taint[0] for sources in taint)

    def _exact(self, value: Op) -> Op:
        """Its taint, with the bits of just the bytes that are bad."""
        if value in self._copies:
            return self._copies[value]
        taint = self._taints.get(value, ())
        result = self._emit(oc.AND, I32, self._computed(_union(taint)), constant(I32, TAINTED - 1))
        for index, sources in enumerate(taint):
            if sources and sources not in taint[:index]:
                mask = sum(TAINTED << n for n, each in enumerate(taint) if each == sources)
                is_bad = self._is_tainted(self._computed(sources))
                bits = self._emit(oc.SELECT, I32, is_bad, constant(I32, mask), constant(I32, 0))
                result = self._emit(oc.OR, I32, result, bits)
        return result

    def _is_tainted(self, taint: Op) -> Op:
        return self._emit(oc.ULE, I1, constant(I32, TAINTED), taint)

    def _set(self, variable: Var, sources: _Sources) -> None:
        self._emit(oc.SET, VOID, self._computed(sources), attribute=variable)

    def _check(self, sources: _Sources, event: Event, site: Site | None) -> None:
        if sources:
            taint = self._computed(sources)
            args = self._word(taint), constant(I64, 0)
            note = Op(oc.NOTE, I32, (constant(I32, 0), *args), Note(int(event), site))
            self._body.append(If(self._is_tainted(taint), [note], []))

    def _word(self, value: Op) -> Op:
        if value.type in FLOATS:
            value = self._emit(oc.BITCAST, f"i{BITS[value.type]}", value)
        return self._emit(oc.ZEXT, I64, value)

    def _operation(self, op: Op) -> None:
        opcode = op.opcode
        if opcode is oc.UNDEFINED:
            origin = self._first_origin + self._names.setdefault(op.name, len(self._names))
            self._define(op, {constant(I32, _WHOLE * TAINTED + origin): _WHOLE})
            self._undefined.append(op)
        elif opcode is oc.DECLARE:
            self._track(
                op.args[0], constant(I64, 0), Event.DECLARE, Access("i8", 1, 1, "private", op.site)
            )
        elif opcode.accesses:
            self._access(op)
        elif opcode is oc.WITHIN:  # its access looks at it
            self._body.append(op)
            self._define(op, self._all(op.args[0]))
        elif opcode is oc.SUB_GROUP_BARRIER:
            self._body.append(op)
            nothing = constant(I32, 0), constant(I64, 0), constant(I64, 0)
            self._emit(
                oc.NOTE, I32, *nothing, attribute=Note(int(Event.SUB_GROUP_BARRIER), op.site)
            )
        elif opcode is oc.RUN:
            op.args += tuple([self._computed(self._all(arg)) for arg in op.args])
            self._body.append(op)
            results = op.call.function.results[: (count := self._result_counts[op.call.function])]
            self._parts[op] = [
                ({self._emit(oc.PART, I32, op, attribute=count + index): _WHOLE},)
                * _size(result.type)
                for index, result in enumerate(results)
            ]
        elif opcode is not oc.RELEASE:
            self._body.append(op)
            self._follow(op)

    def _follow(self, op: Op) -> None:
        opcode = op.opcode
        if opcode is oc.SET and op.variable in self._packed:
            self._emit(oc.SET, VOID, self._exact(op.args[0]), attribute=self._shadow(op.variable))
        elif opcode is oc.SET:
            self._set(self._shadow(op.variable), self._all(op.args[0]))
        elif opcode is oc.GET:
            owner = op.variable.owner
            held, sources = self._emit(oc.GET, I32, attribute=self._shadow(op.variable)), {}
            if isinstance(owner, If):
                sources = self._all(owner.condition)
            elif isinstance(owner, Block) and owner in self._controls:
                sources[self._emit(oc.GET, I32, attribute=self._controls[owner])] = _WHOLE
            if op.variable in self._packed:
                self._taints[op] = _bytes_of(held, op.type, sources)
            else:
                self._define(op, {**sources, held: _WHOLE})
        elif opcode is oc.PART:
            if (parts := self._parts.get(op.args[0])) is None:
                self._define(op, self._all(*op.args[0].args))
            else:
                taint = self._taints[op] = parts[op.index]
                if op.args[0].opcode is oc.LOAD and len(sources := _union(taint)) == 1:
                    (self._copies[op],) = sources
        elif opcode in _ACROSS_ITEMS and (sources := self._all(op.args[0])):
            own, (second, length) = self._computed(sources), op.args[-2:]
            if opcode is oc.SHUFFLE:
                theirs = self._emit(opcode, I32, own, second, length, attribute=op.attribute)
            else:
                opcode = oc.REDUCE if opcode is oc.BALLOT else opcode
                theirs = self._emit(opcode, I32, own, constant(I32, 0), length, attribute="umax")
            self._define(op, {**self._all(second), theirs: _WHOLE})
        elif op.type != VOID and any(arg in self._taints for arg in op.args):
            if opcode is oc.BITCAST and op.args[0] in self._copies:
                self._copies[op] = self._copies[op.args[0]]
            if (moved := self._by_byte(op)) is not None and all(
                len(each) <= _MAX_SOURCES for each in moved
            ):
                if any(moved):
                    self._taints[op] = moved
            else:
                self._define(op, self._as_a_whole(op))

    def _by_byte(self, op: Op) -> _Taint | None:
        """For an operation that moves or drops whole bytes."""
        opcode, size, last = op.opcode, _size(op.type), op.args[-1]
        first = self._taints.get(op.args[0]) or ({},) * _size(op.args[0].type)
        if opcode in (oc.BITCAST, oc.TRUNC, oc.ZEXT, oc.SEXT):
            return (*first, *[first[-1] if opcode is oc.SEXT else {}] * size)[:size]
        if op.type == I1 or op.type in FLOATS:
            return None
        if opcode is oc.SELECT:
            return self._chosen(op) if any(map(self._is_assembled, op.args[1:])) else None
        if opcode in (oc.AND, oc.OR) and last.opcode is oc.CONST:
            hidden = 0 if opcode is oc.AND else _WHOLE
            return tuple(
                {} if last.number >> 8 * n & _WHOLE == hidden else first[n] for n in range(size)
            )
        if opcode is oc.XOR or _packs(op):
            second = self._taints.get(last) or ({},) * size
            both = tuple(map(_union, zip(first, second, strict=True)))
            return self._carried(both) if opcode is oc.ADD else both
        for value, mask in (op.args, op.args[::-1]) if opcode is oc.AND else ():
            is_picked = value in self._copies and mask not in self._taints
            if is_picked or (self._is_uneven(value) and _looks_like_mask(mask)):
                return self._masked(value, mask)
        if last.opcode is not oc.CONST:
            return self._shifted(op) if opcode in _SHIFTS and any(first) and size > 1 else None
        if opcode is oc.ROTL:
            return tuple(
                _union(first[(n + (bit - last.number) // 8) % size] for bit in (0, 7))
                for n in range(size)
            )
        if opcode in (oc.LSHR, oc.ASHR):
            shift, beyond = last.number, first[-1] if opcode is oc.ASHR else {}
        elif opcode is oc.MUL and last.number.bit_count() == 1:
            shift, beyond = 1 - last.number.bit_length(), {}
        else:
            return None
        padded = (*[{}] * size, *first, *[beyond] * size)
        return tuple(
            _union(padded[size + n + (shift + bit) // 8] for bit in (0, 7)) for n in range(size)
        )

    def _is_assembled(self, value: Op) -> bool:
        """Whether its bytes have different origins. Those of a plain load seldom do."""
        return self._is_uneven(value) and (_packs(value) or not self._taints[value][0])

    def _chosen(self, select: Op) -> _Taint:
        condition, a, b = select.args
        chosen = self._emit(oc.SELECT, I32, condition, self._exact(a), self._exact(b))
        return _bytes_of(chosen, select.type, self._all(condition))

    def _carried(self, terms: _Taint) -> _Taint:
        """For a sum, in which a bad byte spoils those above it."""
        result: list[_Sources] = []
        for sources in terms:
            sources = _union((sources, *result[-1:]))
            result.append({self._computed(sources): _WHOLE} if len(sources) > 1 else sources)
        return tuple(result)

    def _masked(self, value: Op, mask: Op) -> _Taint:
        """For `value & mask`. A byte that the mask clears is good, unless the mask is bad."""
        doubt = self._all(mask)
        if len(doubt) > 1:
            doubt = {self._computed(doubt): _WHOLE}
        shown = self._unless(doubt, value, 0, self._all(value))
        result = []
        for n, sources in enumerate(self._taints[value]):
            byte = self._emit(oc.AND, mask.type, mask, constant(mask.type, _WHOLE << 8 * n))
            result.append({**shown, **self._unless(sources, byte, 0)})
        return tuple(result)

    def _shifted(self, op: Op) -> _Taint:
        """For a shift by a count that is not constant, which moves the bad bytes as far."""

        def apply(opcode: Opcode, value: Op, number: int) -> Op:
            return self._emit(opcode, I32, value, constant(I32, number))

        value, count = op.args
        taint = self._exact(value)
        bits = apply(oc.AND, self._emit(oc.TRUNC, I32, self._word(count)), BITS[op.type] - 1)
        bad = apply(oc.AND, apply(oc.LSHR, taint, TAINT_SHIFT), (1 << _size(op.type)) - 1)
        near, far = (
            self._emit(op.opcode, I32, bad, apply(oc.LSHR, apply(oc.ADD, bits, extra), 3))
            for extra in (0, 7)
        )
        moved = apply(oc.SHL, self._emit(oc.OR, I32, near, far), TAINT_SHIFT)
        taint = self._emit(oc.OR, I32, moved, apply(oc.AND, taint, TAINTED - 1))
        return _bytes_of(taint, op.type, self._all(count))

    def _as_a_whole(self, op: Op) -> _Sources:
        opcode, args = op.opcode, op.args
        if opcode is oc.SELECT:
            condition, a, b = map(self._all, args)
            if a == b or _union((condition, a, b)) == condition:
                return _union((condition, a))
            chosen = self._emit(oc.SELECT, I32, args[0], self._computed(a), self._computed(b))
            return {**condition, chosen: _WHOLE}
        if opcode in (oc.AND, oc.OR, oc.MUL) and args[1].opcode is not oc.CONST:
            # A clean operand can hide the other.
            hiding, a, b = -(opcode is oc.OR), self._all(args[0]), self._all(args[1])
            if a != b:
                kept = self._unless(a, args[1], hiding, b)
                return _union((kept, self._unless(b, args[0], hiding)))
        return self._all(*args)

    def _unless(
        self, sources: _Sources, other: Op, hiding: int, doubt: _Sources | None = None
    ) -> _Sources:
        """The taint, but none where `other` has the value `hiding` beyond doubt."""
        if not sources:
            return {}
        shows = self._emit(oc.NE, I1, other, constant(other.type, hiding))
        if doubt:
            shows = self._emit(oc.OR, I1, shows, self._is_tainted(self._computed(doubt)))
        return {
            self._emit(oc.SELECT, I32, shows, self._computed(sources), constant(I32, 0)): _WHOLE
        }

    def _track(self, region: Op, offset: Op, event: int, access: Access, *stored: Op) -> Op:
        args = stored or (constant(I64, 0), constant(I32, 0))
        return self._emit(
            oc.TRACK,
            I32,
            region,
            offset,
            *args,
            constant(I32, event),
            attribute=access._replace(width=1),
        )

    def _access(self, op: Op) -> None:
        access, region = op.access, op.known_region
        carried = self._all(*op.args[:2])
        # The library's tables and an image's pixels are always addressed within their bounds.
        is_guarded = region is not None and (region.site is None or region.space == "image")
        if not (is_guarded and op.opcode is oc.LOAD):
            self._check(carried, Event.ADDRESS, access.site)
            carried = {}
        carried = _union((carried, self._strip_limits(op)))
        if op.opcode is oc.LOAD:
            event = Event.ATOMIC_READ if op in self._guesses else Event.READ
        else:
            event = Event.WRITE if op.opcode is oc.STORE else Event.ATOMIC
        event = _ATOMIC_EVENTS.get(access.operation, event)
        if access.operation == "and" and op.args[2].opcode is oc.CONST and not op.args[2].number:
            event = Event.EXCHANGE  # a way to clear a counter, whatever it held
        size, taints = access.scalar_size, []
        for index in range(access.width):
            stored: tuple[Op, ...] = ()
            number = event | self._ordered.get(op, 0)
            if op.opcode is not oc.LOAD and op.args[2:]:
                value = op.args[2 + index]
                sources = self._all(value) if op.opcode is oc.STORE else self._all(*op.args[2:])
                is_parted = value in self._copies or (
                    access.space != "global" and self._is_uneven(value)
                )
                exact = self._exact(value) if op.opcode is oc.STORE and is_parted else None
                stored = self._word(value), exact or self._computed(sources)
                number |= Event.BY_BYTE * bool(exact)
            offset = self._emit(oc.ADD, I64, op.args[1], constant(I64, index * size))
            taint = self._track(op.args[0], offset, number, access, *stored)
            taints.append(_bytes_of(taint, access.type, carried))
        self._body.append(op)
        if op.opcode is oc.ATOMIC:
            self._define(op, _union(taints[0]))
        self._parts[op] = taints

    def _strip_limits(self, op: Op) -> _Sources:
        """Checks the indices into rows and members. A read outside one is tainted."""
        sources, event = {}, Event.INDEX_READ if op.opcode is oc.LOAD else Event.INDEX_WRITE
        while op.args[1].opcode is oc.WITHIN:
            offset, index, count = op.args[1].args
            op.args = op.args[0], offset, *op.args[2:]
            taint = Var(I32)
            self._set(taint, {})
            note = Op(oc.NOTE, I32, (op.args[0], index, count), Note(int(event), op.site))
            leaves = self._emit(oc.ULE, I1, count, index)
            self._body.append(If(leaves, [note, Op(oc.SET, VOID, (note,), taint)], []))
            sources[self._emit(oc.GET, I32, attribute=taint)] = _WHOLE
        return sources
