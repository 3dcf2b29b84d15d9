"""OpenCL's reference counts, and all else that only the low-level interface knows of an object.

An object ends when its count is zero and nothing that was made from it is left. Until then its
handle stays valid, since queries on those others give it out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .._engine.weak_list import WeakList
from ..buffer import CLBuffer
from ..callbacks.delivery import Callback
from ..context import CLContext
from ..kernel import CLKernel
from ..program import CLProgram
from ..resource import CLResource, attachments_of, invalid, session_of, use
from .calls import handle

_Resource = TypeVar("_Resource", bound=CLResource[Any])


class Record:
    """An object starts with its creator's reference, whichever layer that used."""

    def __init__(self) -> None:
        self.references = 1
        self.properties: list[Any] = []
        """As they were given at its creation."""
        self.host_access = 0
        """One of the CL_MEM_HOST_ flags, or 0."""
        self.destructors: list[Callback] = []
        self.owed_callbacks: list[None] = []
        """One item for each callback that will be given the object, which lives until then."""
        self.parent: CLResource[Any] | None = None
        self.dependants: WeakList[CLResource[Any]] = WeakList()


def record_of(resource: CLResource[Any]) -> Record:
    attached = attachments_of(resource)
    record: Record = attached.get("record") or attached.setdefault("record", Record())
    return record


def add_dependant(parent: CLResource[Any], child: _Resource) -> _Resource:
    """Has `parent` live for as long as `child` does."""
    record_of(parent).dependants.add(child)
    record_of(child).parent = parent
    return child


def reference_count(resource: CLResource[Any]) -> int:
    return record_of(resource).references


def retain(value: object, kind: type[CLResource[Any]]) -> None:
    resource = handle(value, kind)
    with session_of(resource).changed:
        record_of(resource).references += 1


def release(value: object, kind: type[CLResource[Any]]) -> None:
    resource = handle(value, kind)
    record = record_of(resource)
    with session_of(resource).changed:
        is_held = record.references > 0
        record.references -= is_held
    if not is_held:
        raise invalid(kind, f"{resource!r} has been released more often than it was retained")
    _end_if_unused(resource)


def keeping(resource: CLResource[Any], function: Callable[..., object]) -> Callable[..., None]:
    """As `function`, and `resource` does not end before the one call of that has returned."""
    owed = record_of(resource).owed_callbacks

    def call(*arguments: object) -> None:
        try:
            function(*arguments)
        finally:
            owed.pop()
            _end_if_unused(resource)

    owed.append(None)
    return call


def has_dependants(resource: CLResource[Any]) -> bool:
    return not resource.is_released and any(not d.is_released for d in _dependants(resource))


def _dependants(resource: CLResource[Any]) -> Iterator[CLResource[Any]]:
    yield from record_of(resource).dependants
    if isinstance(resource, CLContext):
        yield from session_of(resource).living(CLResource, resource)
    elif isinstance(resource, CLProgram):
        yield from use(resource).kernels
    elif isinstance(resource, CLBuffer):
        yield from resource.sub_buffers


def _end_if_unused(resource: CLResource[Any]) -> None:
    record = record_of(resource)
    if record.references or record.owed_callbacks:
        return
    if resource.is_released or has_dependants(resource):
        return
    resource.release()
    if isinstance(resource, CLContext):
        while record.destructors:
            session_of(resource).courier.post(record.destructors.pop(), resource)
        return
    parent = resource.program if isinstance(resource, CLKernel) else record.parent
    if parent is not None:
        _end_if_unused(parent)
    _end_if_unused(resource.context)
