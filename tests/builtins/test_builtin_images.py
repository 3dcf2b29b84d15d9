"""Image reads and writes against the specification's formulas, written in NumPy."""

import itertools

import numpy as np
import pytest
from builtin_harness import DTYPES

from jocl import CLImageFormat, CLKernelFault, CLSampler

# The colour that each channel in memory holds, and the colours that it is read as.
ORDERS = {
    "R": ["r"],
    "A": ["a"],
    "RG": ["r", "g"],
    "RA": ["r", "a"],
    "RGBA": ["r", "g", "b", "a"],
    "BGRA": ["b", "g", "r", "a"],
    "ARGB": ["a", "r", "g", "b"],
    "INTENSITY": ["rgba"],
    "LUMINANCE": ["rgb"],
}
SUFFIXES = {"float": "f", "int": "i", "uint": "ui"}
# Sizes, x first, and how many of them are filtered.
SHAPES = {
    "1d": ((16,), 1),
    "1d_array": ((8, 3), 1),
    "2d": ((7, 4), 2),
    "2d_array": ((4, 5, 3), 2),
    "3d": ((5, 4, 3), 3),
}
SAMPLERS = [
    (addressing, filtering, normalized)
    for addressing in ("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")
    for filtering in ("NEAREST", "LINEAR")
    for normalized in (True, False)
    if normalized or "REPEAT" not in addressing
]


def image_format(order, type):
    return CLImageFormat(CLImageFormat.ChannelOrder[order], CLImageFormat.ChannelType[type])


def color_type(format):
    return {"SIGNED": "int", "UNSIGNED": "uint"}.get(format.type.name.split("_")[0], "float")


def random_pixels(format, shape):
    generator, shape = np.random.default_rng(0), (*shape, format.channels)
    if format.dtype.kind == "f":
        return generator.uniform(-2, 2, shape).astype(format.dtype)
    info = np.iinfo(format.dtype)
    pixels = generator.integers(info.min, info.max, shape, format.dtype)
    pixels.flat[:2] = info.min, info.max
    return pixels


def decode(pixels, format):
    values = np.float64(pixels)
    if "NORM" in format.type.name:
        values = np.maximum(values / np.iinfo(format.dtype).max, -1)
    colors = np.zeros((*pixels.shape[:-1], 4)) + np.array([0, 0, 0, 1])
    for channel, names in enumerate(ORDERS[format.order.name]):
        colors[..., ["rgba".index(name) for name in names]] = values[..., channel, None]
    return colors


def encode(colors, format):
    values = colors[..., ["rgba".index(names[0]) for names in ORDERS[format.order.name]]]
    if format.dtype.kind == "f":
        return values.astype(format.dtype)
    info = np.iinfo(format.dtype)
    if "NORM" in format.type.name:
        values = np.rint(np.nan_to_num(values) * np.float32(info.max))
    return np.float64(values).clip(info.min, info.max).astype(format.dtype)


def taps(s, size, addressing, filtering, normalized):
    """Along one axis: each index that is read, with its weight."""
    if addressing == "REPEAT":
        s = s - np.floor(s)
    if addressing == "MIRRORED_REPEAT":
        s = np.abs(s - 2 * np.rint(s / 2))
    u = (s * size if normalized else s) - (0.5 if filtering == "LINEAR" else 0)
    first = np.floor(u)
    far = u - first if filtering == "LINEAR" else 0 * u
    for index, weight in (first, 1 - far), (first + 1, far):
        if addressing == "REPEAT":
            index = index % size
        yield (
            np.int64(index.clip(*((-1, size) if addressing == "CLAMP" else (0, size - 1)))),
            weight,
        )


def sample(pixels, format, axes, at, sampler):
    sizes = pixels.shape[-2::-1]
    # With a border after each axis, index -1 is the border too.
    colors = decode(np.pad(pixels, [(0, 1)] * len(sizes) + [(0, 0)]), format)
    along = [list(taps(at[:, axis], sizes[axis], *sampler)) for axis in range(axes)]
    if axes < len(sizes):
        along.append([(np.int64(np.rint(at[:, axes]).clip(0, sizes[axes] - 1)), np.ones(len(at)))])
    total = 0
    for corner in itertools.product(*along):
        indices, weights = zip(*corner, strict=True)
        total += colors[indices[::-1]] * np.prod(weights, axis=0)[:, None]
    return total


def create_sampler(cpu, addressing, filtering, normalized):
    modes = CLSampler.AddressingMode[addressing], CLSampler.FilteringMode[filtering]
    return cpu.context.create_sampler(*modes, normalized)


def coordinates(shape):
    """The expression that takes an image's coordinates from a four-lane `at`."""
    return ["at.x", "at.xy", "at"][len(SHAPES[shape][0]) - 1]


@pytest.mark.parametrize("type", SUFFIXES)
def test_every_format_reads_and_writes(cpu, type):
    suffix = SUFFIXES[type]
    kernel = cpu.build(f"""
    kernel void test(read_only image2d_t from, write_only image2d_t to, global {type}4 *colors) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        colors += at.y * get_image_width(to) + at.x;
        write_image{suffix}(to, at, *colors);
        *colors = read_image{suffix}(from, at);
    }}""")
    formats = [f for f in cpu.context.get_supported_image_2d_formats() if color_type(f) == type]
    assert {format.order.name for format in formats} >= {"R", "A", "RG", "RGBA", "BGRA"}
    generator = np.random.default_rng(1)
    for format in formats:
        pixels = random_pixels(format, (3, 37))
        if type == "float":
            colors = generator.uniform(-1.2, 1.2, (3, 37, 4)).astype(np.float32)
            colors[0, :4] = np.array([np.nan, np.inf, -np.inf, 0.5])[:, None]
        else:
            colors = generator.integers(-(2**31), 2**31, (3, 37, 4)).astype(DTYPES[type])
            colors >>= generator.integers(0, 32, colors.shape, colors.dtype)
        written = encode(colors, format)
        source = cpu.context.create_image_2d(pixels, format)
        target = cpu.context.create_image_2d((3, 37), format)
        cpu.launch(kernel, (37, 3), source, target, colors)
        cpu.queue.put_read_image(target)
        np.testing.assert_array_equal(target.array, written, repr(format))
        expected = decode(pixels, format)
        np.testing.assert_allclose(colors, expected, 2e-7 * (type == "float"), err_msg=repr(format))
        np.testing.assert_array_equal(colors[abs(expected) == 1], expected[abs(expected) == 1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("coordinate", "type"), [("float", "float"), ("float", "int"), ("int", "uint")]
)
def test_addressing_and_filters(cpu, shape, coordinate, type):
    sizes, axes = SHAPES[shape]
    kernel = cpu.build(f"""
    kernel void test(read_only image{shape}_t image, sampler_t sampler,
                     global {coordinate}4 *places, global {type}4 *colors) {{
        {coordinate}4 at = places[get_global_id(0)];
        colors[get_global_id(0)] = read_image{SUFFIXES[type]}(image, sampler, {coordinates(shape)});
    }}""")
    formats = {
        "float": [("RGBA", "UNORM_INT8"), ("RG", "FLOAT"), ("LUMINANCE", "HALF_FLOAT")],
        "int": [("RGBA", "SIGNED_INT16")],
        "uint": [("R", "UNSIGNED_INT8")],
    }[type]
    for format, sampler in itertools.product(itertools.starmap(image_format, formats), SAMPLERS):
        _, filtering, normalized = sampler
        if (filtering == "LINEAR" and type != "float") or (normalized and coordinate == "int"):
            continue
        # Sixteenths are exact in float, and often fall on a pixel's edge or centre.
        at = np.random.default_rng(2).integers(-40, 40 if normalized else 300, (100, 4)) / 16
        at[:2] = [[-2e9], [2e9]]
        at = at.astype(DTYPES[coordinate])
        pixels, colors = random_pixels(format, sizes[::-1]), np.zeros((100, 4), DTYPES[type])
        image = getattr(cpu.context, f"create_image_{shape}")(pixels, format)
        cpu.launch(kernel, 100, image, create_sampler(cpu, *sampler), at, colors)
        expected = sample(pixels, format, axes, np.float64(at), sampler)
        np.testing.assert_allclose(colors, expected, 0, 1e-6, err_msg=f"{format} {sampler}")


@pytest.mark.parametrize(
    ("format", "sampler"),
    [
        (("BGRA", "UNORM_INT8"), ("CLAMP_TO_EDGE", "LINEAR", True)),
        (("RGBA", "FLOAT"), ("REPEAT", "NEAREST", True)),
    ],
)
def test_code_tuned_to_a_format_and_sampler(cpu, monkeypatch, format, sampler):
    monkeypatch.setenv("JOCL_TUNE", "now:0")
    kernel = cpu.build("""
    kernel void test(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, read_imagef(from, sampler, convert_float2(at - 3) / 64));
    }""")
    format = image_format(*format)
    pixels = random_pixels(format, (9, 21))
    source = cpu.context.create_image_2d(pixels, format)
    target = cpu.context.create_image_2d((70, 75), format)
    cpu.launch(kernel, (75, 70), source, create_sampler(cpu, *sampler), target)
    cpu.queue.put_read_image(target)
    at = (np.indices((70, 75))[::-1].reshape(2, -1).T - 3) / 64
    expected = sample(pixels, format, 2, at, sampler).reshape(70, 75, 4)
    np.testing.assert_allclose(decode(target.array, format), expected, 0, 0.501 / 255)


def test_no_coordinate_reads_outside_the_image(cpu):
    kernel = cpu.build("""
    kernel void test(read_only image2d_t image, sampler_t sampler, global float4 *data) {
        size_t i = get_global_id(0);
        data[i] = read_imagef(image, sampler, data[i].xy) + read_imagef(image, as_int2(data[i].xy));
    }""")
    image = cpu.context.create_image_2d(
        np.ones((3, 5, 4), np.float32), image_format("RGBA", "FLOAT")
    )
    wild = [np.nan, np.inf, -np.inf, 3e38, -3e38, -1e-30, 2**31, -0.0]
    for sampler in SAMPLERS:
        data = np.float32([(x, y, 0, 0) for x in wild for y in wild])
        cpu.launch(kernel, len(data), image, create_sampler(cpu, *sampler), data)
        assert np.isin(data, [1, 1.25, 1.5, 2] if sampler[0] == "CLAMP" else [2]).all(), sampler


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_writes_and_reports_a_write_outside(cpu, shape):
    sizes, format = SHAPES[shape][0], image_format("RGBA", "SIGNED_INT32")
    kernel = cpu.build(f"""kernel void test(write_only image{shape}_t image) {{
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 7);
        write_imagei(image, {coordinates(shape)}, at);
    }}""")
    image = getattr(cpu.context, f"create_image_{shape}")(sizes[::-1], format)
    cpu.launch(kernel, sizes, image)
    cpu.queue.put_read_image(image)
    expected = np.stack(np.indices(sizes[::-1])[::-1], axis=-1)
    np.testing.assert_array_equal(image.array[..., : len(sizes)], expected)
    for axis in range(len(sizes)):
        cpu.launch(kernel, tuple(size + (i == axis) for i, size in enumerate(sizes)), image)
        with pytest.raises(CLKernelFault, match="image"):
            cpu.queue.finish()


def test_queries(cpu):
    kernel = cpu.build("""
    kernel void test(read_only image3d_t a, write_only image2d_array_t b, global int16 *out) {
        *out = (int16)(get_image_dim(a), get_image_width(a), get_image_height(a),
                       get_image_depth(a), get_image_dim(b), (int)get_image_array_size(b),
                       get_image_channel_order(a) == CLK_RG, get_image_channel_order(b) == CLK_A,
                       get_image_channel_data_type(a) == CLK_FLOAT,
                       get_image_channel_data_type(b) == CLK_SNORM_INT8, 0, 0);
    }""")
    volume = cpu.context.create_image_3d((2, 3, 4), image_format("RG", "FLOAT"))
    layers = cpu.context.create_image_2d_array((5, 6, 7), image_format("A", "SNORM_INT8"))
    out = np.zeros(16, np.int32)
    cpu.launch(kernel, 1, volume, layers, out)
    assert out.tolist() == [4, 3, 2, 0, 4, 3, 2, 7, 6, 5, 1, 1, 1, 1, 0, 0]
