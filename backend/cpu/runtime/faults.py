"""Puts a launch's faults into words."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...compiler import abi
from ...compiler.abi import Event
from ...errors import CLKernelFault, CLWarning, FaultKind
from .kernel import Launch
from .memory import Image
from .native import shadow_records
from .native.records import Words
from .native.shadow_records import Finding
from .shadows import Watch

_USES = {
    Event.BRANCH: "decides a branch",
    Event.ADDRESS: "is used in an address",
    Event.STORE: "is stored in a buffer",
}
_GRAVITY = (None, "uninitialised", "read", "race", "barrier", "write", "trap")
"""A later kind of mistake is often the cause of an earlier one."""


class _Fault(NamedTuple):
    """`abi.FAULT_FIELDS`."""

    site: int
    region: int
    offset: int
    size: int
    x: int
    y: int
    z: int
    bytes: int


class _Mistake(NamedTuple):
    kind: FaultKind | None
    """None for one that is only ever a warning."""
    site: int
    item: tuple[int, ...]
    text: str
    argument: str | None = None
    other_line: int = 0
    other_item: tuple[int, ...] = ()


def describe(
    launch: Launch, dimensions: int, status: Words, watch: Watch | None
) -> Iterator[CLKernelFault | CLWarning]:
    """Warnings first, so that they are given before the fault is raised.

    A launch has one fault, the gravest. Its other mistakes become warnings.
    """
    mistakes = list(_recorded(launch, dimensions, status))
    if watch is not None:
        found = list(_sanitized(launch, dimensions, watch))
        mistakes = [
            each
            for each in mistakes
            if all(each.site != other.site or each.kind for other in found)
        ] + found
    mistakes.sort(key=lambda each: _GRAVITY.index(each.kind))
    name = launch.kernel.signature.name
    for each in mistakes:
        file, line, column = _position(launch, each.site)
        where: dict[str, Any] = {"kernel": name, "file": file, "line": line, "column": column}
        message = f"{file}:{line}:{column}: kernel '{name}': {each.text}"
        if each.kind is None or each is not mistakes[-1]:
            yield CLWarning(message, **where)
        else:
            yield CLKernelFault(
                message,
                work_item=each.item,
                argument=each.argument,
                kind=each.kind,
                other_line=each.other_line,
                other_work_item=each.other_item,
                **where,
            )


def _position(launch: Launch, site: int) -> tuple[str, int, int]:
    return launch.kernel.position(launch.code.sites[site - 1])


def _who(item: tuple[int, ...]) -> str:
    return str(item[0] if len(item) == 1 else item)


def _recorded(launch: Launch, dimensions: int, status: Words) -> Iterator[_Mistake]:
    for word in range(abi.WRITE_FAULT_WORD, abi.STATUS_WORDS, len(abi.FAULT_FIELDS)):
        fault = _Fault._make(status[word + index] for index in range(len(abi.FAULT_FIELDS)))
        if not fault.site:
            continue
        item = (fault.x, fault.y, fault.z)[:dimensions]
        kind: FaultKind | None
        argument, target = _target(launch, fault)
        if word == abi.TRAP_FAULT_WORD:
            kind, text = (
                "trap",
                f"work-item {_who(item)} reached __builtin_trap(), which ends the launch",
            )
        elif word == abi.BARRIER_FAULT_WORD:
            kind = "barrier" if launch.shadows else None
            text = (
                f"divergent barrier: only {fault.offset} of {fault.size} work-items of "
                f"group {_who(item)} reached it; all of a group must reach a barrier, or none"
            )
        elif word == abi.COLLECTIVE_FAULT_WORD:
            kind = "barrier"
            text = (
                f"only {fault.offset} of {fault.size} work-items of group {_who(item)} reached a "
                "work-group reduction or scan, which needs all of them; let the others pass a "
                "value that changes nothing, such as 0 to a sum"
            )
        elif word == abi.WRITE_FAULT_WORD:
            kind = "write"
            text = f"out-of-bounds write: work-item {_who(item)} wrote {target}"
            text += "; the write was dropped"
        else:
            kind, text = (
                None,
                f"out-of-bounds read: work-item {_who(item)} read {target}; it was given zero",
            )
            if word == abi.STORED_READ_FAULT_WORD:
                kind = "read"
                text += (
                    ", which goes into a buffer or image. Check the index, or build with "
                    "-jocl-lenient-reads if zero is what you want"
                )
        yield _Mistake(kind, fault.site, item, text, argument)


def _sanitized(launch: Launch, dimensions: int, watch: Watch) -> Iterator[_Mistake]:
    unset, stray, race = watch.findings()
    for finding, explain in (unset, _unset), (stray, _stray), (race, _race):
        if finding.event:
            finding.site &= 0xFFFF_FFFF  # threads that came too late count above that
            item, other = (
                watch.plan.work_item(each)[:dimensions]
                for each in (finding.item, finding.other_item)
            )
            yield explain(launch, finding, item, other)


def _line(launch: Launch, site: int, beside: int) -> str:
    file, line, _ = _position(launch, site)
    return f"line {line}" + (f" of {file}" if file != _position(launch, beside)[0] else "")


def _unset(launch: Launch, finding: Finding, item: tuple[int, ...], _: object) -> _Mistake:
    code = launch.code
    if finding.region < len(code.regions):
        name, space = code.regions[finding.region].name, code.regions[finding.region].space
    else:
        name, space = code.variables[finding.region - len(code.regions)], "private"
    text = (
        f"uninitialised value: in work-item {_who(item)}, a value from {space} variable '{name}' "
        f"{_USES[Event(finding.event)]}, but nothing was written there; set it before it is read"
    )
    if name.endswith("()"):
        text = (
            f"uninitialised value: in work-item {_who(item)}, the result of {name} "
            f"{_USES[Event(finding.event)]}, but that function ended without a return statement"
        )
    return _Mistake("uninitialised", finding.site, item, text, name)


def _stray(
    launch: Launch, finding: Finding, item: tuple[int, ...], user: tuple[int, ...]
) -> _Mistake:
    argument, target = _target(
        launch, _Fault(0, finding.region, finding.offset, finding.size, 0, 0, 0, finding.bytes)
    )
    if finding.event in (Event.INDEX_READ, Event.INDEX_WRITE):
        target = (
            f"index {finding.offset} of a row or member{f' in {argument!r}' if argument else ''} "
            f"that has {finding.size} elements"
        )
    if finding.event == Event.INDEX_WRITE:
        text = f"out-of-bounds write: work-item {_who(item)} wrote {target}"
        return _Mistake("write", finding.site, item, text, argument)
    text = (
        f"out-of-bounds read: work-item {_who(item)} read {target}; the value "
        f"{_USES[Event(finding.other_event)]} at {_line(launch, finding.other_site, finding.site)}"
        + (f", in work-item {_who(user)}" if user != item else "")
    )
    return _Mistake("read", finding.site, item, text, argument)


def _verb(kinds: int) -> str:
    if kinds & shadow_records.WRITE:
        return "wrote"
    return "atomically updated" if kinds & shadow_records.ATOMIC else "read"


def _place(launch: Launch, region: abi.RegionInfo, offset: int) -> str:
    image = None if region.parameter is None else launch.values[region.parameter]
    if isinstance(image, Image):
        z, within = divmod(offset, image.slice_pitch)
        y, within = divmod(within, image.row_pitch)
        pixel = (within // image.layout.pixel_size, y, z)[: 3 if image.layout.size[2] > 1 else 2]
        return f"pixel {pixel} of '{region.name}'"
    if not region.lengths:
        return f"'{region.name}'"
    index, inner = offset // region.element_size, ""
    for length in reversed(region.lengths[1:]):
        index, inner = index // length, f"[{index % length}]{inner}"
    return f"{region.name}[{index}]{inner}"


def _race(
    launch: Launch, finding: Finding, item: tuple[int, ...], other: tuple[int, ...]
) -> _Mistake:
    region = launch.code.regions[finding.region]
    place = _place(launch, region, finding.offset)
    text = f"data race: work-item {_who(item)} {_verb(finding.event)} {place}, and "
    if not 0 < finding.other_site <= len(launch.code.sites):
        text += "another work-item used it too"
        return _Mistake("race", finding.site, item, text, region.name)
    other_line = _line(launch, finding.other_site, finding.site)
    text += f"work-item {_who(other)} {_verb(finding.other_event)} it at {other_line}"
    assert launch.shadows
    if (finding.item ^ finding.other_item) >> launch.shadows.rank_bits:
        text += (
            "; they are in different work-groups, which no barrier can order. Use atomics for "
            "both, another buffer for the result, or a second launch"
        )
    else:
        space = "LOCAL" if region.space == "local" else "GLOBAL"
        text += f", with no barrier(CLK_{space}_MEM_FENCE) between"
    line = _position(launch, finding.other_site)[1]
    return _Mistake("race", finding.site, item, text, region.name, line, other)


def _target(launch: Launch, fault: _Fault) -> tuple[str | None, str]:
    """The name of what was accessed, and a phrase for the access."""
    regions = launch.code.regions
    if fault.region == 0:
        return None, "through a null pointer"
    if not 0 < fault.region < len(regions):
        return None, "through a pointer that points into no buffer or array"
    region = regions[fault.region]
    name = region.name
    if region.parameter is None:
        owner = f"{region.space} variable '{name}'"
    else:
        owner = f"argument '{name}'"
        value = launch.values[region.parameter]
        if value is None:
            return name, f"through {owner}, which is a null pointer"
        if isinstance(value, Image) and not fault.bytes:
            x, _, y, z = struct.unpack("<4i", struct.pack("<2q", fault.offset, fault.size))
            used = 3 if value.layout.size[2] > 1 or z else 2
            extent = " x ".join(map(str, value.layout.size[:used]))
            return name, f"pixel {(x, y, z)[:used]} of {owner}, which is {extent} pixels"

    if region.space == "constant" and not fault.size:  # to a write it has no room
        return name, f"to {owner}, which cannot be changed"
    element = region.element_size
    if element and fault.offset % element + fault.bytes <= element:
        count = fault.size // element
        extent = f"{count} element{'' if count == 1 else 's'} ({fault.size} bytes)"
        return name, f"{name}[{fault.offset // element}], but {owner} has {extent}"
    index = f" (from {name}[{fault.offset // element}] on)" if element else ""
    return name, (
        f"{fault.bytes} bytes at offset {fault.offset}{index}, but {owner} has {fault.size} bytes"
    )
