"""What the samples share: the folder of kernels, and the --device option."""

import argparse
from pathlib import Path

from jocl import CLDevice, CLException, CLPlatform

KERNELS = Path(__file__).parent.parent / "kernels"


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser whose `device` is the CLDevice that was named, or else the default one."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--device", type=find_device, default="", help="part of a name that `jocl info` lists"
    )
    return parser


def find_device(name: str) -> CLDevice:
    try:
        return CLPlatform.find_device(name)
    except CLException as error:
        raise argparse.ArgumentTypeError(error.message) from None


def positive(text: str) -> int:
    """An argument type for sizes and counts."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def all_devices() -> list[CLDevice]:
    platforms = CLPlatform.list_platforms()
    return [device for each in platforms for device in each.list_devices() if device.available]


def missing_extra(error: ImportError, extra: str) -> str:
    """What to tell a user who lacks an optional package."""
    return f'{error}. This sample needs the extra "{extra}": pip install ".[{extra}]"'
