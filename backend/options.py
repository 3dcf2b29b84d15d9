"""The grammar of build options: from a command line to words, and from words to their meaning."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .optimisations import Optimisation
from .quick_dataclasses import dataclass, field, replace
from .spelling import did_you_mean


class OptionError(ValueError):
    """The options cannot be used; the message says which and why."""


@dataclass(frozen=True)
class Settings:
    """The build options that code generation heeds."""

    checked: bool = True
    """False for -jocl-unchecked."""
    optimise: bool = True
    """False for -cl-opt-disable."""
    uneven_groups: bool = False
    """Whether the local size need not divide the global size, as from -cl-std=CL2.0 on."""
    lanes: int | None = None
    """From -jocl-lanes=N: a fixed gang width, a power of two up to 64."""
    disabled: tuple[Optimisation, ...] = ()
    """From -jocl-disable=NAME, in alphabetical order."""
    lenient_reads: bool = False
    """From -jocl-lenient-reads."""
    sanitize: bool = False
    """From -jocl-sanitize, which overrides -jocl-unchecked."""

    def merged(self, units: Sequence[Settings]) -> Settings:
        """Those of a link and its units. A unit keeps its checks unless the link drops them."""
        everyone = self, *units
        sanitize = any(each.sanitize for each in everyone)
        return Settings(
            checked=sanitize or (self.checked and any(unit.checked for unit in units)),
            sanitize=sanitize,
            optimise=all(each.optimise for each in everyone),
            uneven_groups=all(unit.uneven_groups for unit in units),
            lanes=next((each.lanes for each in everyone if each.lanes), None),
            disabled=tuple(sorted({name for each in everyone for name in each.disabled})),
            lenient_reads=any(each.lenient_reads for each in everyone),
        )

    def allows(self, optimisation: Optimisation) -> bool:
        return optimisation not in self.disabled

    def without(self, optimisation: Optimisation) -> Settings:
        return replace(self, disabled=(*self.disabled, optimisation))


@dataclass(frozen=True)
class Options:
    defines: tuple[tuple[str, str | None], ...] = ()
    """In order, each -D as (name with any parameters, replacement) and each -U as (name, None)."""
    include_folders: tuple[str, ...] = ()
    version: int = 120
    """The value of __OPENCL_C_VERSION__."""
    single_precision_constants: bool = False
    fast_relaxed_math: bool = False
    finite_math_only: bool = False
    mad_enable: bool = False
    unsafe_math: bool = False
    uniform_groups: bool = False
    no_warnings: bool = False
    warnings_are_errors: bool = False
    kernel_arg_info: bool = False
    create_library: bool = False
    enable_link_options: bool = False
    settings: Settings = field(default_factory=Settings)


class Option(NamedTuple):
    flag: str
    value: str | None = None
    """Of -D, -U and -I. None if it is missing."""

    @property
    def words(self) -> tuple[str, ...]:
        return (self.flag,) if self.value is None else (self.flag, self.value)


SANITIZE = "-jocl-sanitize"
# The options that make up `Settings`. Each gives the fields that it changes, from the settings so
# far and from the text after its "=". Drivers never see one that starts with OWN_PREFIX.
_SETTINGS: dict[str, Callable[[Settings, str], dict[str, Any]]] = {
    "-cl-opt-disable": lambda *_: {"optimise": False},
    "-jocl-unchecked": lambda *_: {"checked": False},
    "-jocl-lenient-reads": lambda *_: {"lenient_reads": True},
    SANITIZE: lambda *_: {"sanitize": True},
    "-jocl-lanes=": lambda _, count: {"lanes": _lanes(count)},
    "-jocl-disable=": lambda so_far, names: {"disabled": _disabled(so_far, names)},
}
OWN_PREFIX = "-jocl-"
WITH_VALUE = "-D", "-U", "-I"

# What each flag sets. One that sets nothing grants a freedom that the compiler does not use, or
# asks for what it always does.
_MATH_FLAGS: dict[str, tuple[str, ...]] = {
    "-cl-denorms-are-zero": (),
    "-cl-no-subgroup-ifp": (),
    "-cl-no-signed-zeros": (),
    "-cl-no-signed-zeroes": (),  # The specification's spelling for the linker.
    "-cl-unsafe-math-optimizations": ("unsafe_math", "mad_enable"),
    "-cl-finite-math-only": ("finite_math_only",),
    "-cl-fast-relaxed-math": ("fast_relaxed_math", "finite_math_only", "unsafe_math", "mad_enable"),
}
_COMPILER_FLAGS: dict[str, tuple[str, ...]] = {
    "-cl-single-precision-constant": ("single_precision_constants",),
    "-cl-fp32-correctly-rounded-divide-sqrt": (),
    "-cl-mad-enable": ("mad_enable",),
    "-cl-strict-aliasing": (),
    "-cl-uniform-work-group-size": ("uniform_groups",),
}
_LINKER_FLAGS: dict[str, tuple[str, ...]] = {
    "-create-library": ("create_library",),
    "-enable-link-options": ("enable_link_options",),
}
_FLAGS = {
    **_MATH_FLAGS,
    **_COMPILER_FLAGS,
    **_LINKER_FLAGS,
    "-cl-kernel-arg-info": ("kernel_arg_info",),
    "-w": ("no_warnings",),
    "-Werror": ("warnings_are_errors",),
    "-g": (),
}
_VERSIONS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}
_LANES = ("1", "2", "4", "8", "16", "32", "64")
_NAMES = (*_FLAGS, *_SETTINGS, "-cl-std=CL1.2")

_DEFINITION = re.compile(r"((?!\d)[\w$]+(?:\([^()=]*\))?)(?:=(.*))?", re.DOTALL)
_ESCAPE = "(?!)" if os.sep == "\\" else r"\\"  # on Windows a backslash is part of a path
_PART = re.compile(
    r"(?P<space>[ \t\r\n]+)"
    r"|'(?P<single>[^']*)'"
    rf'|"(?P<double>(?:{_ESCAPE}.|(?!{_ESCAPE})[^"])*)"'
    rf"|{_ESCAPE}(?P<escaped>.)"
    rf"|(?P<plain>(?:(?!{_ESCAPE})[^ \t\r\n'\"])+)",
    re.DOTALL,
)
_ESCAPED_IN_DOUBLE_QUOTES = re.compile(rf'{_ESCAPE}(["\\])')
_CHARACTER_CONSTANT = re.compile(r"'(?:[^'\\]|\\(?:[0-7]{1,3}|x[0-9a-fA-F]+|.))'")


def split_options(line: str, folders: Sequence[str] = ()) -> tuple[str, ...]:
    """The words of a command line, as `BuildRequest.options` has them. Raises OptionError.

    `folders` go on the include path first. A relative -I starts at the working folder of the call.
    """
    words = [word for folder in folders for word in ("-I", folder)]
    rest = iter(_split(line))
    for word in rest:
        if word.startswith("-I"):
            folder = word[2:] or next(rest, "")
            if not folder:
                raise OptionError("-I lacks a folder")
            words += "-I", os.path.normpath(os.path.join(working_folder(), folder))
        else:
            words.append(word)
    return tuple(words)


def _split(line: str) -> list[str]:
    """As a shell does, except that a character constant after an unquoted "=" keeps its quotes."""
    if "\0" in line:
        raise OptionError("it holds a NUL character")
    words: list[str] = []
    is_new, is_value, at = True, False, 0
    while at < len(line):
        constant = _CHARACTER_CONSTANT.match(line, at) if is_value else None
        part = constant or _PART.match(line, at)
        if part is None:
            raise OptionError(
                "No escaped character" if line[at] == "\\" else "No closing quotation"
            )
        at, kind = part.end(), part.lastgroup
        if kind == "space":
            is_new, is_value = True, False
            continue
        if is_new:
            words.append("")
            is_new = False
        text = part[kind or 0]
        words[-1] += _ESCAPED_IN_DOUBLE_QUOTES.sub(r"\1", text) if kind == "double" else text
        if kind == "plain" and "=" in text:
            is_value = words[-1].startswith("-D") or words[-2:-1] == ["-D"]
    return words


def quote(word: str) -> str:
    """A word as it must be written for `split_options` to give it back."""
    return shlex.quote(word)


def working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it has been removed, so no relative path leads anywhere
        return os.devnull


def each_option(words: Sequence[str]) -> Iterator[Option]:
    """Pairs -D, -U and -I with their values, whether those are attached or words of their own."""
    rest = iter(words)
    for word in rest:
        if word.startswith(WITH_VALUE):
            yield Option(word[:2], word[2:] or next(rest, None))
        else:
            yield Option(word)


def parse_options(words: Sequence[str], *, linking: bool = False) -> Options:
    """What the words mean to the built-in compiler. Raises OptionError."""
    fields: dict[str, Any] = {}
    defines: list[tuple[str, str | None]] = []
    folders: list[str] = []
    settings = Settings()
    for option in each_option(words):
        flag = option.flag
        name, equals, text = flag.partition("=")
        _check_stage(option, linking)
        if flag in _FLAGS:
            fields.update(dict.fromkeys(_FLAGS[flag], True))
        elif flag == "-I":
            folders.append(_value(option, "a folder"))
        elif flag in WITH_VALUE:
            defines.append(_definition(flag, _value(option, "a macro name")))
        elif flag.startswith("-cl-std="):
            fields["version"] = _version(flag)
        elif name + equals in _SETTINGS:
            settings = replace(settings, **_SETTINGS[name + equals](settings, text))
        elif flag.startswith("-"):
            raise OptionError(f"unknown option '{flag}'{did_you_mean(flag, _NAMES)}")
        else:
            raise OptionError(
                f"'{flag}' is not an option; a folder or a value with spaces in it needs quotes"
            )
    if fields.get("version", 0) >= 200 and "uniform_groups" not in fields:
        settings = replace(settings, uneven_groups=True)
    parsed = Options(tuple(defines), tuple(folders), settings=settings, **fields)
    if parsed.enable_link_options and not parsed.create_library:
        raise OptionError("option '-enable-link-options' needs '-create-library'")
    return parsed


def for_driver(words: Sequence[str], *, linking: bool) -> list[Option]:
    """The options that a driver is to get, a vendor's own among them.

    Raises OptionError for a slip in jocl's own, or in those that drivers treat differently or crash
    on. The math flags are left out of a link, where they only grant freedoms and PoCL refuses them.
    """
    options = list(each_option(words))
    checked = (*WITH_VALUE, *_LINKER_FLAGS, OWN_PREFIX)
    parse_options(
        [word for each in options if each.flag.startswith(checked) for word in each.words],
        linking=linking,
    )
    return [
        each
        for each in options
        if not each.flag.startswith(OWN_PREFIX) and not (linking and each.flag in _MATH_FLAGS)
    ]


def understood(words: Sequence[str], *, linking: bool = False) -> tuple[str, ...]:
    """Those of a driver's options that the built-in compiler takes, without -Werror."""
    known: list[str] = []
    for option in each_option(words):
        with contextlib.suppress(OptionError):
            if not parse_options(option.words, linking=linking).warnings_are_errors:
                known += option.words
    return tuple(known)


def _check_stage(option: Option, linking: bool) -> None:
    flag, spelling = option.flag, "".join(option.words)
    if linking and (flag in _COMPILER_FLAGS or flag.startswith((*WITH_VALUE, "-cl-std="))):
        raise OptionError(f"option '{spelling}' is for compiling, not for linking")
    if not linking and flag in _LINKER_FLAGS:
        raise OptionError(f"option '{spelling}' is for linking, not for compiling or building")


def _value(option: Option, what: str) -> str:
    if option.value is None:
        raise OptionError(f"option '{option.flag}' needs {what} after it")
    return option.value


def _definition(option: str, text: str) -> tuple[str, str | None]:
    match = _DEFINITION.fullmatch(text)
    if not match or (option == "-U" and not text.replace("$", "_").isidentifier()):
        form = "NAME" if option == "-U" else "NAME or NAME=VALUE"
        raise OptionError(f"option '{option}' needs {form}, not '{text}'")
    if option == "-U":
        return text, None
    return match[1], "1" if match[2] is None else match[2]


def _version(word: str) -> int:
    name = word.partition("=")[2].upper()
    if name in _VERSIONS:
        return _VERSIONS[name]
    raise OptionError(
        f"option '{word}' is not supported on this device: "
        f"-cl-std must be one of {', '.join(_VERSIONS)}"
    )


def _lanes(count: str) -> int:
    if count not in _LANES:
        raise OptionError(f"option '-jocl-lanes={count}' needs one of {', '.join(_LANES)}")
    return int(count)


def _disabled(so_far: Settings, names: str) -> tuple[Optimisation, ...]:
    known = [each.value for each in Optimisation]
    for name in names.split(","):
        if name not in known:
            raise OptionError(
                f"option '-jocl-disable={names}' names no optimisation '{name}'"
                f"{did_you_mean(name, known)}; the names are {', '.join(known)}"
            )
    return tuple(sorted({*so_far.disabled, *map(Optimisation, names.split(","))}))
