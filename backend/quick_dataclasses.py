"""The part of `dataclasses` that the compiler uses, in a form that is quick to import.

A first build waits for a new process to define some hundred such classes. With `dataclasses`, which
compiles each of their methods apart, that was a quarter of the process's start. To a type checker
these are the originals, and so `frozen` is left to it to enforce.
"""

from __future__ import annotations

from functools import partial
from operator import attrgetter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass", "field", "field_names", "public_dataclass", "replace"]

has_users = True
"""False in a compiler process, where nothing needs a real dataclass."""
_REQUIRED = object()


def field_names(kind: Any) -> tuple[str, ...]:
    names: tuple[str, ...] = kind.__match_args__
    return names


def _complete(kind: Any, *, frozen: bool = False, eq: bool = True, slots: bool = False) -> Any:
    own = {name: vars(kind).get(name, _REQUIRED) for name in kind.__annotations__}
    inherited = getattr(kind, "_defaults", {})
    defaults = inherited | own

    def first_initialiser(self: Any, /, *args: object, **keywords: object) -> None:
        """A first build makes no object of most classes, so this waits for one."""
        kind.__init__ = _initialiser(defaults, hasattr(kind, "__post_init__"))
        kind.__init__(self, *args, **keywords)

    members = {
        "_defaults": defaults,
        "__match_args__": tuple(defaults),
        "__init__": first_initialiser,
        "__repr__": vars(kind).get("__repr__", _spell if eq else object.__repr__),
    }
    if eq:
        values = attrgetter("__class__", *defaults)
        members["__eq__"] = lambda a, b: type(a) is type(b) and values(a) == values(b)
        members["__hash__"] = (lambda self: hash(values(self))) if frozen else None
    if slots:  # they can only be given to a new class
        members["__slots__"] = tuple(name for name in own if name not in inherited)
        dropped = {"__dict__", "__weakref__", *own}
        kept = {name: value for name, value in vars(kind).items() if name not in dropped}
        kind = type(kind)(kind.__name__, kind.__bases__, kept | members)
        return kind
    for name, value in members.items():
        setattr(kind, name, value)
    return kind


def _initialiser(defaults: dict[str, Any], has_sequel: bool) -> Any:
    lines = [f"def __init__(self, {', '.join(defaults)}):"]
    for name, default in defaults.items():
        if isinstance(default, _Field):
            lines.append(f"if {name} is _defaults[{name!r}]: {name} = {name}.default_factory()")
        lines.append(f"self.{name} = {name}")
    scope: dict[str, Any] = {"_defaults": defaults}
    exec("\n ".join([*lines, "self.__post_init__()" if has_sequel else "pass"]), scope)
    function = scope["__init__"]
    function.__defaults__ = tuple(each for each in defaults.values() if each is not _REQUIRED)
    return function


def _spell(self: Any) -> str:
    values = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._defaults)
    return f"{type(self).__name__}({values})"


class _Field(SimpleNamespace):
    """It has a `default_factory`."""


if TYPE_CHECKING:
    from dataclasses import dataclass, field, replace
    from dataclasses import dataclass as public_dataclass
else:
    field = _Field

    def dataclass(kind=None, **options):
        return _complete(kind) if kind else partial(_complete, **options)

    def public_dataclass(**options):
        """For a class that applications see. A pickle of either form loads as the other."""
        if not has_users:
            return dataclass(**options)
        import dataclasses

        return dataclasses.dataclass(**options)

    def replace(original, /, **changes):
        values = {name: getattr(original, name) for name in original._defaults}
        return type(original)(**values | changes)
