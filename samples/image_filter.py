"""Blurs a PNG and corrects its gamma, through images and a sampler. Needs the extra `samples`."""

import sys
from pathlib import Path

import numpy as np
from support import KERNELS, make_parser, missing_extra

from jocl import CLContext, CLDevice, CLImageFormat, CLSampler

try:
    from PIL import Image, ImageOps
except ImportError as error:
    sys.exit(missing_extra(error, "samples"))

BYTES = CLImageFormat(CLImageFormat.ChannelOrder.RGBA, CLImageFormat.ChannelType.UNORM_INT8)
FLOATS = CLImageFormat(CLImageFormat.ChannelOrder.RGBA, CLImageFormat.ChannelType.FLOAT)


def apply_filter(device: CLDevice, pixels: np.ndarray, sigma: float, gamma: float) -> np.ndarray:
    height, width, _ = pixels.shape
    with CLContext.create(device) as context:
        kernels = context.create_program(KERNELS / "image_filter.cl").build().create_kernels()
        sampler = context.create_sampler(
            CLSampler.AddressingMode.CLAMP_TO_EDGE, CLSampler.FilteringMode.NEAREST, False
        )
        source = context.create_image_2d(pixels, BYTES)
        across = context.create_image_2d((height, width), FLOATS)
        blurred = context.create_image_2d((height, width), FLOATS)
        result = context.create_image_2d((height, width), BYTES)

        queue = context.create_command_queue()
        for name, *args in (
            ("blur", source, across, sampler, (1, 0), sigma),
            ("blur", across, blurred, sampler, (0, 1), sigma),
            ("correct_gamma", blurred, result, sampler, gamma),
        ):
            queue.put_nd_range_kernel(kernels[name], (width, height), args=args)
        queue.put_read_image(result)
    return result.array


def load(path: Path | None) -> np.ndarray:
    """Any picture as (height, width, 4) bytes."""
    if path is None:
        y, x = np.mgrid[:256, :384]
        colours = (
            np.dstack([x * 2 // 3, y, 255 - x * 2 // 3]) * ((x // 32 + y // 32) % 2)[..., None]
        )
        picture = Image.fromarray(colours.astype(np.uint8))
    else:
        picture = ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I"):  # 16 bits of grey, which convert() would clip to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return np.array(picture.convert("RGBA"))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="default: a chequered test card")
    parser.add_argument("output", nargs="?", type=Path, default=Path("filtered.png"))
    parser.add_argument("--blur", type=float, default=3, help="the Gaussian's sigma, in pixels")
    parser.add_argument("--gamma", type=float, default=1.8, help="above 1 brightens")
    options = parser.parse_args()
    if not (0 <= options.blur <= 500 and options.gamma > 0):
        parser.error("--blur must be from 0 to 500, and --gamma above 0")

    try:
        pixels = load(options.input)
        result = apply_filter(options.device, pixels, max(options.blur, 0.01), options.gamma)
        Image.fromarray(result).save(options.output, "PNG")
    except OSError as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Wrote {options.output}, {result.shape[1]} x {result.shape[0]} pixels.")


if __name__ == "__main__":
    main()
