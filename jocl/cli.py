"""The `jocl` command: lists devices, builds kernels, runs programs, and manages the cache."""

from __future__ import annotations

import argparse
import io
import json
import os
import platform as host
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from . import __version__
from .backend.cpu import builder, cache
from .backend.errors import CLBuildException, CLException
from .backend.options import quote, split_options
from .context import CLContext
from .device import CLDevice
from .platforms import BUILT_IN_BACKEND, CLPlatform, choose_devices, defect_of, is_simulator
from .sources import Source, read_sources
from .util.info import CLInfo

_COMMANDS = "info", "build", "run", "cache"
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_BINARY_KINDS = "binary", "portable"
_EMIT_KINDS = (*builder.EMIT_KINDS, *_BINARY_KINDS)


class _UsageError(Exception):
    """The arguments parse, but do not go together."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command. The exit status is 0, 1 if the command failed, or 2 for bad usage."""
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    command: Callable[[argparse.Namespace], int] = options.run
    if command is _run:  # the program's output and errors are its own
        return command(options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path need not fit the console
    try:
        status = command(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except _UsageError as error:
        return _fail(str(error), 2)
    except CLException as error:
        return _fail(error.message)
    except OSError as error:
        if error.filename is None:
            _discard_output()
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror}")
    return status


def _fail(message: str, status: int = 1) -> int:
    print(f"jocl: error: {message}", file=sys.stderr)
    return status


def _discard_output() -> None:
    """Or else Python tries to write the rest at exit, and prints a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="jocl", description="OpenCL for Python.")
    parser.add_argument("--version", action="version", version=f"jocl {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="|".join(_COMMANDS))

    def add_command(name: str, summary: str, **details: Any) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(
            name, prog=f"jocl {name}", help=summary, description=description, **details
        )

    info = add_command("info", "list platforms and devices, and why a driver is missing (default)")
    info.add_argument("--json", action="store_true", help="every property, as JSON")
    info.set_defaults(run=_info)

    build = add_command(
        "build",
        "build OpenCL C, and print the compiler's messages",
        epilog="Other options with one dash, such as -Werror or -cl-fast-relaxed-math, go to the "
        "compiler. Several files are read in order, as one program.",
    )
    build.add_argument("files", nargs="+", metavar="FILE", help="a source file, or - for stdin")
    for flag, metavar, summary in (
        ("-D", "NAME[=VALUE]", "define a macro"),
        ("-U", "NAME", "undefine a macro"),
        ("-I", "FOLDER", "search a folder for includes"),
    ):
        build.add_argument(
            flag, dest="words", action="append", type=flag.__add__, metavar=metavar, help=summary
        )
    build.add_argument(
        "--device", default="", metavar="NAME", help="part of a name that `jocl info` lists"
    )
    build.add_argument(
        "--emit",
        type=_emit_kind,
        metavar="KIND",
        help=f"what to output: {', '.join(_EMIT_KINDS)}, or ir=PASS for the IR after that pass",
    )
    build.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="where to write it; alone, a binary"
    )
    build.set_defaults(run=_build, words=[])

    run = add_command(
        "run",
        "run a pyopencl program on the built-in device",
        usage="jocl run [--sanitize] (SCRIPT | -m MODULE) [ARGUMENT ...]",
    )
    run.add_argument(
        "--sanitize", action="store_true", help="also find data races and uninitialised values"
    )
    run.add_argument("-m", dest="is_module", action="store_true", help="run a module, not a file")
    run.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="the file or module, and then its own arguments",
    )
    run.set_defaults(run=_run)

    caching = add_command("cache", "show or clear the cache of built programs")
    caching.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    caching.set_defaults(run=_cache)

    if all(word == "--json" for word in arguments):
        arguments = ["info", *arguments]
    options, others = parser.parse_known_args(arguments)
    is_build = getattr(options, "run", None) is _build
    unknown = [word for word in others if word.startswith("--") or not is_build]
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    for word in others:
        (options.words if word.startswith("-") and word != "-" else options.files).append(word)
    return options


def _info(options: argparse.Namespace) -> int:
    problems = CLPlatform.list_problems()
    problems += [
        f"the device {device.name!r} is unusable, as {defect}"
        for platform in CLPlatform.list_platforms()
        for device in platform.list_devices()
        if device.available and (defect := defect_of(device))
    ]
    default = None
    try:
        (default,) = choose_devices(None, None)
    except CLException as error:
        problems.append(f"there is no default device: {error.message.splitlines()[0]}")
    if options.json:
        summary = {"versions": _versions(), "default_device": default.name if default else None}
        print(json.dumps(summary | CLInfo.as_dict() | {"problems": problems}, indent=2))
    else:
        print(*_info_as_text(default, problems), sep="\n")
    return 0


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _versions() -> dict[str, str]:
    packages = {name: _version(name) for name in ("numpy", "llvmlite", "pyopencl")}
    return {"jocl": __version__, **packages, "python": host.python_version()}


def _info_as_text(default: CLDevice | None, problems: Sequence[str]) -> Iterator[str]:
    versions = ", ".join(f"{name} {number}" for name, number in _versions().items())
    yield f"{versions}, on {host.system()} {host.machine()}"
    for platform in CLPlatform.list_platforms():
        yield f"\nPlatform: {platform.name} (backend {platform.backend})"
        yield f"  {platform.version}"
        for device in platform.list_devices():
            marks = {
                "default": device is default,
                "off-line": not device.available,
                "simulator": is_simulator(device),
                "unusable": device.available and defect_of(device),
            }
            shown = "".join(f" [{mark}]" for mark, applies in marks.items() if applies)
            yield f"  Device: {device.name}{shown}"
            yield from (f"    {label:<12}{text}" for label, text in _device_facts(device).items())
    if problems:
        yield "\nNot available:"
        yield from (f"  {problem}" for problem in problems)


def _device_facts(device: CLDevice) -> dict[str, str]:
    features = {
        "double": device.double_fp_available,
        "half": device.half_fp_available,
        "sub-groups": device.max_num_sub_groups > 0,
        "images": device.image_support,
        "linker": device.linker_available,
    }
    return {
        "type": f"{device.type.name}, {device.max_compute_units} compute units "
        f"at {device.max_clock_frequency} MHz",
        "memory": f"{_size(device.global_mem_size)} global, {_size(device.local_mem_size)} local, "
        f"buffers of up to {_size(device.max_mem_alloc_size)}",
        "work-group": f"up to {device.max_work_group_size} items",
        "language": max(
            [device.c_version, *device.c_versions], key=lambda each: (each.major, each.minor)
        ),
        "driver": device.driver_version,
        "features": ", ".join(name for name, is_there in features.items() if is_there) or "none",
    }


def _size(count: int) -> str:
    for unit, name in (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"):
        if count >= unit:
            return f"{round(count / unit, 1):g} {name}"
    return f"{count} bytes"


def _emit_kind(kind: str) -> str:
    if kind not in _EMIT_KINDS and not kind.startswith("ir="):
        raise argparse.ArgumentTypeError(
            f"invalid choice: {kind!r} (choose from {', '.join(_EMIT_KINDS)})"
        )
    return kind


def _build(options: argparse.Namespace) -> int:
    kind = options.emit or ("binary" if options.output else None)
    paths = [Path(name) for name in options.files if name != "-"]
    if options.output and options.output.exists() and any(map(options.output.samefile, paths)):
        raise _UsageError(f"the output {options.output} is one of the sources")
    if kind in _BINARY_KINDS and not options.output and sys.stdout.isatty():
        raise _UsageError("a binary is not for the terminal; name a file with -o")
    source: Source = [
        ("<stdin>", sys.stdin.buffer.read()) if name == "-" else Path(name)
        for name in options.files
    ]
    line = " ".join(map(quote, options.words))
    try:
        if kind and kind not in _BINARY_KINDS:
            output = _emit_text(kind, source, line, options.device)
        else:
            output = _build_on_device(source, line, options.device, kind)
    except CLBuildException as error:
        sys.stderr.write(error.log)
        return 1
    if options.output:
        options.output.write_bytes(output)
    else:
        sys.stdout.buffer.write(output)
    return 0


def _emit_text(kind: str, source: Source, line: str, device_name: str) -> bytes:
    if device_name:
        device = CLPlatform.find_device(device_name)
        if device.platform.backend != BUILT_IN_BACKEND:
            raise _UsageError(f"only the built-in device has --emit {kind}, not {device.name!r}")
    pieces, folders, *_ = read_sources(source)
    try:
        words = split_options(line, folders)
    except ValueError as error:
        raise _UsageError(str(error)) from None
    text, log = builder.emit(kind, pieces, words)
    sys.stderr.write(log)
    return f"{text.rstrip()}\n".encode()


def _build_on_device(source: Source, line: str, device_name: str, kind: str | None) -> bytes:
    """The binary, or else a line that says what was built."""
    device = CLPlatform.find_device(device_name)
    with CLContext.create(device) as context:
        program = context.create_program(source).build(line)
        sys.stderr.write(program.get_build_log())
        if kind:
            return (
                program.binaries[device] if kind == "binary" else program.create_portable_binary()
            )
        return (
            f"built for {device.name}: {', '.join(program.kernel_names) or 'no kernels'}\n".encode()
        )


def _run(options: argparse.Namespace) -> int:
    from .interop.running import run  # it loads pyopencl

    words = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not words:
        return _fail("name a script to run, or a module after -m", 2)
    target, *arguments = words
    if not options.is_module and not os.path.exists(target):
        return _fail(f"{target}: No such file or directory")
    try:
        return run(target, arguments, options.is_module, options.sanitize)
    except CLException as error:
        return _fail(error.message)


def _cache(options: argparse.Namespace) -> int:
    usage = cache.usage()
    if options.action == "clear":
        cache.clear()
        noun = "entry" if usage.entries == 1 else "entries"
        print(f"removed {usage.entries} {noun} ({_size(usage.size)}) from {usage.folder}")
    else:
        print(f"folder   {usage.folder}\nentries  {usage.entries}\nsize     {_size(usage.size)}")
        print(f"limit    {_size(usage.limit) if usage.limit else '0, so the cache is off'}")
    return 0
