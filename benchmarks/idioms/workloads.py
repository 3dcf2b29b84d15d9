"""Short kernels that each rest on one common idiom. Pass this file as --workloads."""

from __future__ import annotations

import numpy as np
from numpy import float32, int8, int32, uint8, uint32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from spec import Buffer, Case, Expect, Launch, output, uniform


def keep_above(rng: Generator) -> Case:
    sensors = 32768
    starts = np.cumsum(np.append(0, rng.integers(20, 90, sensors)), dtype=int32)
    readings = uniform(rng, 0, 1, starts[-1])
    kept, counts = Buffer(np.zeros_like(readings), "inout"), output(sensors, int32)
    passed = np.flatnonzero(readings > 0.5)
    before = np.searchsorted(passed, starts)
    owner = np.searchsorted(starts, passed, "right") - 1
    want = np.zeros_like(readings)
    want[starts[owner] + np.arange(len(passed)) - before[owner]] = readings[passed]
    arguments = [Buffer(starts), Buffer(readings), kept, counts, float32(0.5)]
    expects = [Expect(kept, want), Expect(counts, np.diff(before))]
    return Case([Launch("keep", arguments, (sensors,))], expects)


def flock(rng: Generator) -> Case:
    count, reach = 2048, float32(0.2)
    start = np.c_[uniform(rng, 0, 1, (count, 4)), np.zeros((count, 3), float32)]
    birds = Buffer(start, "inout")
    near = (np.abs(start[:, None, :2] - start[:, :2]) < reach).all(2)
    want = np.c_[start[:, :4], near @ np.c_[start[:, 2:4], np.ones(count)]]
    launch = Launch("align", [birds, int32(count), reach], (count,))
    return Case([launch], [Expect(birds, want, 1e-2)])


def mesh_edges(rng: Generator) -> Case:
    edges, height = 1 << 20, uniform(rng, 0, 1, 8192)
    ends = rng.integers(0, len(height), (2, edges), int32)
    outputs, (low, high) = [output(edges) for _ in range(3)], height[ends]
    wants = high - low, (high + low) / 2, (high - low) ** 2 + (high + low) / 2 * low
    launch = Launch("measure", [*map(Buffer, (*ends, height)), *outputs], (edges,))
    return Case([launch], [Expect(*pair, 1e-5) for pair in zip(outputs, wants, strict=True)])


def best_class(rng: Generator) -> Case:
    classes, pixels = 40, 240 * 320
    scores, labels = uniform(rng, 0, 1, (classes, pixels)), output(pixels, int32)
    launch = Launch("label", [Buffer(scores), labels, int32(classes), int32(pixels)], (pixels,))
    return Case([launch], [Expect(labels, scores.argmax(0))])


def smooth_rows(rng: Generator) -> Case:
    width, height, keep = 1920, 1080, 0.75
    image = Buffer(uniform(rng, 0, 1, (height, width)), "inout")
    want = image.data.astype(float)
    for columns in want.T, want.T[::-1]:
        for x in range(1, width):
            columns[x] += keep * (columns[x - 1] - columns[x])
    launch = Launch("smooth", [image, int32(width), float32(keep)], (height,))
    return Case([launch], [Expect(image, want, 1e-5)])


def _squares(image: np.ndarray, side: int) -> np.ndarray:
    return sliding_window_view(image, (side, side), (0, 1))


def flow_blur(rng: Generator) -> Case:
    width, height = 1024, 512
    flow, out = uniform(rng, -1, 1, (height + 4, width + 4, 2)), output((height, width, 2))
    launch = Launch("blur", [Buffer(flow), out, int32(width + 4)], (width, height))
    return Case([launch], [Expect(out, _squares(flow, 5).mean((-2, -1)), 1e-5)])


def _erosion(rng: Generator, width: int, height: int, side: int, *channels: int) -> Case:
    image = rng.integers(0, 256, (height + side - 1, width + side - 1, *channels), uint8)
    out = output((height, width, *channels), uint8)
    launch = Launch("erode", [Buffer(image), out, int32(image.shape[1])], (width, height))
    return Case([launch], [Expect(out, _squares(image, side).min((-2, -1)))])


def erode_pixels(rng: Generator) -> Case:
    return _erosion(rng, 1280, 720, 5, 4)


def erode_mask(rng: Generator) -> Case:
    return _erosion(rng, 1920, 1080, 7)


def cubic_samples(rng: Generator) -> Case:
    signal, count = uniform(rng, -1, 1, 16384), 1 << 20
    times, out = uniform(rng, 0, len(signal) - 1, count), output(count)
    at = times.astype(int)
    a, b, c, d = (signal[np.clip(at + tap, 0, len(signal) - 1)] for tap in range(-1, 3))
    t = times - at
    want = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    arguments = [Buffer(signal), int32(len(signal) - 1), Buffer(times), out]
    return Case([Launch("resample", arguments, (count,))], [Expect(out, want, 1e-5)])


def bit_distances(rng: Generator) -> Case:
    count, wanted = 1 << 22, uint32(0x9E3779B9)
    hashes, out = rng.integers(0, 2**32, count, uint32), output(count, uint8)
    want = np.unpackbits((hashes ^ wanted).view(uint8)).reshape(count, 32).sum(1)
    return Case([Launch("compare", [Buffer(hashes), wanted, out], (count,))], [Expect(out, want)])


def letter_scores(rng: Generator) -> Case:
    count, worth = 1 << 22, np.zeros(128, uint8)
    groups = {b"aeilnorstu": 1, b"dg": 2, b"bcmp": 3, b"fhvwy": 4, b"k": 5, b"jx": 8, b"qz": 10}
    for letters, value in groups.items():
        worth[list(letters)] = value
    text, out = rng.integers(ord("a") - 4, ord("z") + 1, count, int8), output(count, uint8)
    return Case([Launch("score", [Buffer(text), out], (count,))], [Expect(out, worth[text])])


WORKLOADS = [
    keep_above,
    flock,
    mesh_edges,
    best_class,
    smooth_rows,
    flow_blur,
    erode_pixels,
    erode_mask,
    cubic_samples,
    bit_distances,
    letter_scores,
]
