"""Twelve further workloads, of other kinds than the main sixteen. Pass this file as --workloads."""

from __future__ import annotations

import numpy as np
from numpy import float32, int32, uint8, uint32
from numpy.random import Generator

from spec import EPS, Buffer, Case, Expect, Launch, output, sample, uniform


def heat_double(rng: Generator) -> Case:
    grid = rng.random((96, 128, 160))
    want, out = grid.copy(), output(grid.shape, np.float64)
    around = sum(np.roll(grid, step, axis) for step in (-1, 1) for axis in range(3))
    want[1:-1, 1:-1, 1:-1] = (0.4 * grid + 0.1 * around)[1:-1, 1:-1, 1:-1]
    size = grid.shape[::-1]
    launch = Launch("heat_step", [Buffer(grid), out, *map(int32, size)], size, (32, 4, 2))
    return Case([launch], [Expect(out, want, 1e-14)])


def fft(rng: Generator) -> Case:
    bits = 18
    signal = uniform(rng, -1, 1, (2**bits, 2))
    buffers = [Buffer(signal), *[output(signal.shape), output(signal.shape)] * bits]
    launches = [
        Launch("fft_pass", [*buffers[step : step + 2], int32(1 << step)], (2**bits // 2,), (64,))
        for step in range(bits)
    ]
    want = np.fft.fft(signal.astype(float) @ [1, 1j]).view(float).reshape(-1, 2)
    # Each pass adds a few roundings, relative to the spectrum's largest values.
    return Case(launches, [Expect(buffers[bits], want, 8 * bits * EPS * np.abs(want).max())])


def monte_carlo(rng: Generator) -> Case:
    n, draws = 2**15, 500
    seeds, hits = rng.integers(1, 2**32, n, uint32), output(n, uint32)
    rows = sample(rng, n, 500)
    state, want = seeds[rows], np.zeros(rows.size, uint32)
    for _ in range(draws):
        squares = np.zeros_like(state)
        for _ in "xy":
            state = state ^ state << 13
            state ^= state >> 17
            state ^= state << 5
            squares += (state >> 17) ** 2
        want += squares < 2**30
    launch = Launch("count_hits", [Buffer(seeds), hits, int32(draws)], (n,), (64,))
    return Case([launch], [Expect(hits, want, rows=rows)])


def graph_step(rng: Generator) -> Case:
    n = 2**18
    first = np.append(0, rng.integers(1, 16, n).cumsum()).astype(int32)
    sources, weights = (rng.integers(0, top, first[-1], int32) for top in (n, 100))
    before, after = rng.integers(0, 1000, n, int32), output(n, int32)
    want = np.minimum(before, np.minimum.reduceat(before[sources] + weights, first[:-1]))
    args = [*map(Buffer, (first, sources, weights, before)), after]
    return Case([Launch("relax", args, (n,), (128,))], [Expect(after, want)])


def sobel_bytes(rng: Generator) -> Case:
    width, height = 1920, 1088
    rgb = rng.integers(0, 64, (height, width, 3), uint8)
    grey, edges = output((height, width), uint8), output((height, width), uint8)
    g = rgb.astype(int32) @ np.array([77, 150, 29], int32) >> 8
    rows, columns = g[:-2] + 2 * g[1:-1] + g[2:], g[:, :-2] + 2 * g[:, 1:-1] + g[:, 2:]
    strength = abs(rows[:, 2:] - rows[:, :-2]) + abs(columns[2:] - columns[:-2])
    launches = [
        Launch("to_grey", [Buffer(rgb), grey], (width * height,)),
        Launch("sobel", [grey, edges, int32(width), int32(height)], (width, height), (16, 16)),
    ]
    return Case(launches, [Expect(edges, np.pad(strength.clip(0, 255), 1))])


def edit_distance(rng: Generator) -> Case:
    n, length = 2**15, 32
    words, query = rng.integers(0, 4, (n, length), uint8), rng.integers(0, 4, length, uint8)
    rows, out = sample(rng, n, 500), output(n, int32)
    table = np.tile(np.arange(length + 1), (rows.size, 1))
    for i in range(length):
        above = table.copy()
        table[:, 0] = i + 1
        for j in range(length):
            replaced = above[:, j] + (words[rows, i] != query[j])
            table[:, j + 1] = np.minimum(replaced, np.minimum(table[:, j], above[:, j + 1]) + 1)
    launch = Launch("edit_distance", [Buffer(words), Buffer(query), out], (n,), (64,))
    return Case([launch], [Expect(out, table[:, -1], rows=rows)])


def kmeans(rng: Generator) -> Case:
    n, count, features = 2**16, 32, 12
    # Small integers, so that every distance is exact.
    points, centres = (rng.integers(0, 100, (m, features)).astype(float32) for m in (n, count))
    rows, nearest = sample(rng, n, 2000), output(n, int32)
    want = ((points[rows, None] - centres) ** 2).sum(2).argmin(1)
    args = [Buffer(points), Buffer(centres), nearest, int32(count), int32(features)]
    return Case([Launch("assign", args, (n,), (128,))], [Expect(nearest, want, rows=rows)])


def matvec(rng: Generator) -> Case:
    rows, columns = 4096, 2000
    a, x, y = uniform(rng, -1, 1, (rows, columns)), uniform(rng, -1, 1, columns), output(rows)
    launch = Launch("matvec", [Buffer(a), Buffer(x), y, int32(columns)], (rows,), (64,))
    return Case([launch], [Expect(y, a @ x.astype(float), columns * EPS * (abs(a) @ abs(x)))])


def floyd_warshall(rng: Generator) -> Case:
    n = 256
    want = rng.integers(1, 1000, (n, n), int32)
    np.fill_diagonal(want, 0)
    paths = Buffer(want.copy(), "inout")
    for k in range(n):
        want = np.minimum(want, want[:, k, None] + want[k])
    launches = [Launch("pivot", [paths, int32(n), int32(k)], (n, n), (16, 16)) for k in range(n)]
    return Case(launches, [Expect(paths, want)])


def particles(rng: Generator) -> Case:
    n, dt = 2**19, 0.125
    # Multiples of 1/64, so that no step rounds.
    state, out = (rng.integers(-64, 256, (n, 6)) / 64).astype(float32), output((n, 6))
    want = state.copy()
    want[:, 4] -= 8 * dt
    want[:, :3] += want[:, 3:] * dt
    want[np.ix_(want[:, 1] < 0, [1, 4])] *= -1
    return Case([Launch("advance", [Buffer(state), out, float32(dt)], (n,))], [Expect(out, want)])


def binary_search(rng: Generator) -> Case:
    table, keys = (
        np.sort(rng.integers(0, 2**32, 10**5, uint32)),
        rng.integers(0, 2**32, 2**19, uint32),
    )
    out = output(keys.size, uint32)
    args = [Buffer(table), uint32(table.size), Buffer(keys), out]
    launch = Launch("search", args, (keys.size,), (256,))
    return Case([launch], [Expect(out, np.searchsorted(table, keys))])


def life(rng: Generator) -> Case:
    height, width = 1000, 1200
    cells, out = rng.integers(0, 2, (height, width), int32), output((height, width), int32)
    steps = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    around = sum(np.roll(cells, step, (0, 1)) for step in steps)
    launch = Launch("life", [Buffer(cells), out, int32(width), int32(height)], (cells.size,))
    return Case([launch], [Expect(out, (around == 3) | (around == 2) & cells)])


WORKLOADS = [
    heat_double,
    fft,
    monte_carlo,
    graph_step,
    sobel_bytes,
    edit_distance,
    kmeans,
    matvec,
    floyd_warshall,
    particles,
    binary_search,
    life,
]
