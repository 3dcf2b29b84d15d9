"""Plans how to turn `goto`, and case labels inside nested statements, into structured control flow.

A `goto`'s *home* is the innermost compound statement that holds both it and its label. Where all
the jumps at home in a compound go to its own items and nest properly, a forward one leaves a Block
that ends at the label, and a backward one repeats a Loop that starts there.

Any other compound is *guarded*. A jump sets a Var to the number of the label that it seeks, and
every statement on the way is skipped, or entered without its test, until that label clears it.
"""

from __future__ import annotations

from typing import TypeAlias

from ...quick_dataclasses import dataclass, field
from ..frontend import tree
from ..frontend.tokens import Token

_MAX_STRUCTURED_LABELS = 12
"""In one compound. Each may add a level of nesting, while guards are flat."""

_Path: TypeAlias = tuple[tuple[tree.Compound, int], ...]
"""The compounds around a statement, outermost first, each with the index of the item taken."""
Span: TypeAlias = tuple[int, int]
"""The lowest and highest of some labels' numbers."""


@dataclass(slots=True)
class Interval:
    """A compound's items from `start` up to `end`. The label is at `start` if it repeats."""

    start: int
    end: int
    label: tree.Label
    repeats: bool


@dataclass(slots=True)
class Cycle:
    """A guarded compound's items from `start` up to `end`, repeated while `labels` are sought."""

    start: int
    end: int
    labels: Span


@dataclass(slots=True)
class Guards:
    token: Token
    """Of a label that is sought, or of the `switch`."""
    entries: dict[int, Span] = field(default_factory=dict)
    """By index, the items in which a label may be sought."""
    cycles: list[Cycle] = field(default_factory=list)
    """By start, outer ones first."""


class JumpPlan:
    def __init__(self) -> None:
        self.numbers: dict[tree.Label, int] = {}
        """From 1, in the order of the source."""
        self.intervals: dict[tree.Compound, list[Interval]] = {}
        """By start, outer ones first."""
        self.guards: dict[tree.Compound, Guards] = {}
        self.entered: dict[tree.Compound, Span] = {}
        """The compounds that a jump from outside may seek a label in."""
        self.targets: dict[tree.Goto, tree.Compound | tuple[tree.Label, bool]] = {}
        """The guarded home, or the label and `repeats` of an interval."""

    def add(self, body: tree.Compound) -> None:
        """Plan for the body of a function or of a statement expression."""
        survey = _Survey()
        survey.visit(body, ())
        for label in survey.labels:
            self.numbers[label] = len(self.numbers) + 1
        at_home: dict[tree.Compound, list[tuple[tree.Goto, int, _Path]]] = {}
        for goto, source in survey.gotos.items():
            target = survey.labels[goto.label]
            depth = 1
            while depth < min(len(source), len(target)) and source[depth][0] is target[depth][0]:
                depth += 1
            home, index = source[depth - 1]
            at_home.setdefault(home, []).append((goto, index, target[depth - 1 :]))
            self._enter(goto.label, target[depth:])
        for switch, depth in survey.switches.items():
            labels = [*switch.cases, *([switch.default] if switch.default else [])]
            paths = [survey.labels[label][depth:] for label in labels]
            if switch.body in at_home or switch.body in self.entered or any(p[1:] for p in paths):
                self.guards.setdefault(switch.body, Guards(switch.token))
                for label, path in zip(labels, paths, strict=True):
                    self._enter(label, path)
        for home, jumps in at_home.items():
            self._plan_home(home, jumps)

    def _enter(self, label: tree.Label, path: _Path) -> None:
        number = self.numbers[label]
        for compound, index in path:
            self.entered[compound] = _widened(self.entered.get(compound), number)
            self._guard(compound, index, label)

    def _guard(self, compound: tree.Compound, index: int, label: tree.Label) -> None:
        entries = self.guards.setdefault(compound, Guards(label.token)).entries
        entries[index] = _widened(entries.get(index), self.numbers[label])

    def _plan_home(self, home: tree.Compound, jumps: list[tuple[tree.Goto, int, _Path]]) -> None:
        is_direct = home not in self.guards and all(len(path) == 1 for _, _, path in jumps)
        intervals = is_direct and _nest([(goto.label, i, path[0][1]) for goto, i, path in jumps])
        if intervals:
            self.intervals[home] = intervals
        for goto, source, path in jumps:
            target = path[0][1]
            if intervals:
                self.targets[goto] = goto.label, source >= target
            else:
                self.targets[goto] = home
                self._guard(home, target, goto.label)
        if not intervals:
            backward = [(self.numbers[goto.label], i, path[0][1]) for goto, i, path in jumps]
            self.guards[home].cycles = _cycles([jump for jump in backward if jump[1] >= jump[2]])


def _widened(span: Span | None, number: int) -> Span:
    return (min(span[0], number), max(span[1], number)) if span else (number, number)


def _nest(jumps: list[tuple[tree.Label, int, int]]) -> list[Interval] | None:
    """Intervals for jumps given as (label, from item, to item), or None if they cannot nest."""
    found: dict[tuple[tree.Label, bool], Interval] = {}
    for label, source, target in jumps:
        repeats = source >= target
        interval = found.setdefault((label, repeats), Interval(target, target, label, repeats))
        interval.start = min(interval.start, source)
        interval.end = max(interval.end, source + 1)
    if len(found) > _MAX_STRUCTURED_LABELS:
        return None
    intervals = list(found.values())
    while crossing := [
        (first, second)
        for first in intervals
        for second in intervals
        if first.start < second.start < first.end < second.end
    ]:
        # A Block may start earlier and a Loop may end later; the end with the label is fixed.
        first, second = crossing[0]
        if not second.repeats:
            second.start = first.start
        elif first.repeats:
            first.end = second.end
        else:
            return None
    return sorted(intervals, key=lambda interval: (interval.start, -interval.end))


def _cycles(jumps: list[tuple[int, int, int]]) -> list[Cycle]:
    """Nested cycles for backward jumps given as (label's number, from item, to item).

    Each is as short as it can be, so that work-items which repeat it different numbers of times
    are together again at a barrier after it.
    """
    by_label: dict[int, Cycle] = {}
    for number, source, target in jumps:
        cycle = by_label.setdefault(number, Cycle(target, target, (number, number)))
        cycle.end = max(cycle.end, source + 1)
    cycles: list[Cycle] = []
    around: list[Cycle] = []
    for cycle in sorted(by_label.values(), key=lambda cycle: (cycle.start, -cycle.end)):
        around = [outer for outer in around if outer.end > cycle.start]
        for outer in around:
            outer.end = max(outer.end, cycle.end)
        if len(around) < _MAX_STRUCTURED_LABELS:
            around.append(cycle)
            cycles.append(cycle)
        else:
            around[-1].labels = _widened(around[-1].labels, cycle.labels[0])
    return cycles


class _Survey:
    def __init__(self) -> None:
        self.labels: dict[tree.Label, _Path] = {}
        self.gotos: dict[tree.Goto, _Path] = {}
        self.switches: dict[tree.Switch, int] = {}
        """With the length of each one's path."""

    def visit(self, compound: tree.Compound, outer: _Path) -> None:
        for index, item in enumerate(compound.items):
            if isinstance(item, (tree.Expression, tree.Declaration)):
                continue
            path = (*outer, (compound, index))
            if isinstance(item, tree.Label):
                self.labels[item] = path
            elif isinstance(item, tree.Goto):
                self.gotos[item] = path
            elif isinstance(item, tree.Compound):
                self.visit(item, path)
            elif isinstance(item, tree.If):
                for _, body in item.arms:
                    self.visit(body, path)
                if item.otherwise:
                    self.visit(item.otherwise, path)
            elif isinstance(item, (tree.Loop, tree.Switch)):
                if isinstance(item, tree.Switch):
                    self.switches[item] = len(path)
                self.visit(item.body, path)
