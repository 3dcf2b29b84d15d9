"""Compiles files separately, links a library and an executable, and saves and loads the binary."""

import tempfile
from pathlib import Path

import numpy as np
from support import KERNELS, make_parser

from jocl import CLContext, CLDevice, CompilerOptions

FOLDER = KERNELS / "linking"


def make_binary(device: CLDevice, path: Path) -> None:
    with CLContext.create(device) as context:
        gcd, lcm, caller = (
            context.create_program(FOLDER / name).compile()  # finds numbers.h beside the file
            for name in ("gcd.cl", "lcm.cl", "main.cl")
        )
        library = context.link_programs([gcd, lcm], CompilerOptions.CREATE_LIBRARY)
        executable = context.link_programs([caller, library])

        for name, program in ("main.cl", caller), ("gcd + lcm", library), ("all", executable):
            print(f"{name:>10}: {program.binary_type.name}")
        size = path.write_bytes(executable.binaries[device])
        print(f"Saved {size:,} bytes as {path.name}.")


def run_binary(device: CLDevice, path: Path) -> None:
    """Needs no source, so another process could do this."""
    numbers = np.arange(1, 17, dtype=np.uint32)
    with CLContext.create(device) as context:
        program = context.create_program({device: path.read_bytes()}).build()
        values = context.create_buffer(numbers.copy())
        kernel = program.create_kernel("multiples").set_args(values, 12)
        queue = context.create_command_queue()
        queue.put_nd_range_kernel(kernel, len(numbers)).put_read_buffer(values)

    np.testing.assert_array_equal(values.array, np.lcm(numbers, 12))
    print(f"Loaded it again. lcm(1..16, 12) matches NumPy's: {values.array}")


def main() -> None:
    device = make_parser(__doc__).parse_args().device
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "multiples.bin")
        make_binary(device, path)
        run_binary(device, path)


if __name__ == "__main__":
    main()
