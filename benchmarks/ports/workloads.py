"""Kernels ported from C, MATLAB or CUDA with little change. Pass this file as --workloads."""

from __future__ import annotations

import numpy as np
from numpy import float32, int8, int32, uint8, uint16, uint32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from spec import Buffer, Case, Expect, Launch, output, uniform


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(np.append(0, lengths), dtype=int32)


def sparse_dense(rng: Generator) -> Case:
    rows, inner, width = 8192, 2048, 128
    starts = _starts(rng.integers(1, 32, rows))
    columns, values = rng.integers(0, inner, starts[-1], int32), uniform(rng, -1, 1, starts[-1])
    dense, out = uniform(rng, -1, 1, (inner, width)), output((rows, width))
    want = np.add.reduceat(values[:, None].astype(float) * dense[columns], starts[:-1])
    inputs = map(Buffer, (starts, columns, values, dense))
    launch = Launch("multiply", [*inputs, out, int32(width)], (width, rows))
    return Case([launch], [Expect(out, want, 1e-5)])


def block_laplacian(rng: Generator) -> Case:
    n = 128
    u, out = uniform(rng, -1, 1, (n + 2,) * 3), output((n,) * 3)
    around = sum(np.roll(u.astype(float), step, axis) for step in (1, -1) for axis in range(3))
    launch = Launch("laplacian", [Buffer(u), out, int32(n)], (n, n, n), (4, 4, 4))
    return Case([launch], [Expect(out, (around - 6 * u)[1:-1, 1:-1, 1:-1], 1e-5)])


def tile_forces(rng: Generator) -> Case:
    n, tiles = 4096, 8
    particles, forces = uniform(rng, 0, 1, (n, 4)), Buffer(np.zeros((n, 4), float32), "inout")
    others = particles[: 64 * tiles].astype(float)
    gaps = others[:, :3] - particles[:, None, :3]
    pulls = others[:, 3] * np.exp(-(gaps**2).sum(2))
    want = np.c_[(pulls[..., None] * gaps).sum(1), pulls.sum(1)]
    launch = Launch("attract", [Buffer(particles), forces, int32(tiles)], (n,), (64,))
    return Case([launch], [Expect(forces, want, 2e-3)])


def upper_covariance(rng: Generator) -> Case:
    columns, rows = 500, 128
    data = uniform(rng, -1, 1, (rows, columns))
    out = Buffer(np.zeros((columns, columns), float32), "inout")
    launch = Launch(
        "covariance", [Buffer(data), out, int32(columns), int32(rows)], (columns,), (32,)
    )
    return Case([launch], [Expect(out, data.T.astype(float) @ data, 1e-4)])


def gradient_rows(rng: Generator) -> Case:
    width, height = 1920, 2160
    image, out = (
        rng.integers(0, 256, (height + 2, width + 2), uint8),
        output((height, width), uint8),
    )
    around = sliding_window_view(image, (height, width))
    launch = Launch("gradient", [Buffer(image), out, uint32(width)], (height,), (1,))
    return Case([launch], [Expect(out, around.max((0, 1)) - around.min((0, 1)))])


def parity_checks(rng: Generator) -> Case:
    checks, bits, words = 324, 648, 1024
    starts = _starts(rng.integers(6, 11, checks))
    bit, beliefs = (
        rng.integers(0, bits, starts[-1], uint16),
        rng.integers(-99, 99, (words, bits), int8),
    )
    heard, out = beliefs[:, bit], output((words, checks), int8)
    signs = np.multiply.reduceat(np.where(heard < 0, -1, 1), starts[:-1], 1)
    want = signs * np.minimum.reduceat(abs(heard), starts[:-1], 1)
    inputs = map(Buffer, (beliefs, starts, bit))
    return Case(
        [Launch("weakest", [*inputs, out, int32(bits)], (checks, words))], [Expect(out, want)]
    )


def page_products(rng: Generator) -> Case:
    pages = 65536
    (a, b), out = rng.random((2, pages, 3, 3)), output((pages, 3, 3), np.float64)
    launch = Launch("multiply", [Buffer(a), Buffer(b), out], (3, 3, pages))
    return Case([launch], [Expect(out, b @ a, 1e-14)])


def crossover(rng: Generator) -> Case:
    n = 2**20
    parents, coins, out = uniform(rng, 0, 1, (2, n + 1)), rng.integers(0, 2, n, uint8), output(n)
    launch = Launch("breed", [*map(Buffer, parents), Buffer(coins), out], (n,))
    want = np.where(coins, *(parents[:, :-1] + parents[:, 1:]) / 2)
    return Case([launch], [Expect(out, want)])


def own_boxes(rng: Generator) -> Case:
    n = 384
    seeds, out, items = rng.integers(0, 2**32, n, uint32), output(n, uint32), np.arange(n)
    box, state = (seeds + np.arange(1024, dtype=uint32)[:, None]) * uint32(2654435761), seeds
    for entry in box:
        for _ in range(8):
            a, b, c, d = (box[256 * k + (state >> 24 - 8 * k & 255), items] for k in range(4))
            state = state ^ ((a + b) ^ c) + d
        entry[:] = state
    return Case([Launch("expand", [Buffer(seeds), out], (n,), (8,))], [Expect(out, state)])


def large_fade(rng: Generator) -> Case:
    width, height = 3840, 2160
    (a, b), out = uniform(rng, 0, 1, (2, height, width, 4)), output((height, width, 4))
    launch = Launch("fade", [Buffer(a), Buffer(b), out, float32(0.25)], (width, height))
    return Case([launch], [Expect(out, a + (b - a) / 4, 1e-6)])


WORKLOADS = [
    sparse_dense,
    block_laplacian,
    tile_forces,
    upper_covariance,
    gradient_rows,
    parity_checks,
    page_products,
    crossover,
    own_boxes,
    large_fade,
]
