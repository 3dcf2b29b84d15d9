"""Kernels in the styles of image editors, simulations and machine learning, written for a GPU.

Pass this file as --workloads.
"""

from __future__ import annotations

import numpy as np
from numpy import float32, int32, uint8, uint32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from drivers import Local
from spec import EPS, Buffer, Case, Expect, Launch, output, sample, uniform


def matmul_transposed(rng: Generator) -> Case:
    n, k = 384, 400
    a, b, c = rng.random((n, k)), rng.random((n, k)), output((n, n), np.float64)
    launch = Launch("multiply", [Buffer(a), Buffer(b), c, int32(n), int32(k)], (n, n), (16, 16))
    return Case([launch], [Expect(c, a @ b.T, 1e-10)])


def interpreter(rng: Generator) -> Case:
    n, length = 2**15, 48
    code, seeds = rng.integers(0, 11, (n, length), uint8), rng.integers(0, 2**32, n, uint32)
    rows, out = sample(rng, n, 1000), output(n, uint32)
    a, b = seeds[rows], rows.astype(uint32)
    for op in code[rows].T:
        ones = np.unpackbits(a.view(uint8)).reshape(-1, 32).sum(1, uint32)
        collatz, rotated = np.where(a & 1, 3 * a + 1, a // 2), a << 11 | a >> 21
        new_a = [a + b, a ^ b << 3, a * uint32(2654435761), a, rotated, a, a - 12345, a]
        new_b = [b, b, b, b + (a >> 7), b, np.minimum(a, b) + 1, b ^ a - 12345, b ^ a]
        a, b = np.choose(op, [*new_a, collatz, ones + b, a]), np.choose(op, [*new_b, b, b, ~b])
    launch = Launch("interpret", [Buffer(code), Buffer(seeds), out, int32(length)], (n,), (64,))
    return Case([launch], [Expect(out, (a ^ b) // 2, rows=rows)])


def breadth_first(rng: Generator) -> Case:
    n, levels = 2**18, 12
    counts = rng.integers(1, 10, n)
    first, edges = np.append(0, counts.cumsum()), rng.integers(0, n, counts.sum(), int32)
    want = np.full(n, -1, int32)
    want[0] = 0
    depth, sources = Buffer(want.copy(), "inout"), np.repeat(np.arange(n), counts)
    for level in range(levels):
        reached = edges[want[sources] == level]
        want[reached[want[reached] < 0]] = level + 1
    args = [Buffer(first.astype(int32)), Buffer(edges), depth, output(1, int32)]
    launches = [Launch("expand", [*args, int32(k), int32(n)], (n,), (256,)) for k in range(levels)]
    return Case(launches, [Expect(depth, want)])


def alignment(rng: Generator) -> Case:
    n, gap, block = 1024, 3, 16
    similarity, ramp = rng.integers(-4, 6, (n + 1, n + 1), int32), gap * np.arange(n + 1)
    want = np.zeros((n + 1, n + 1), int32)
    want[0] = want[:, 0] = -ramp
    table = Buffer(want.copy(), "inout")
    for y in range(1, n + 1):
        want[y, 1:] = np.maximum(want[y - 1, :-1] + similarity[y, 1:], want[y - 1, 1:] - gap)
        want[y] = np.maximum.accumulate(want[y] + ramp) - ramp
    args, blocks, launches = [Buffer(similarity), table, int32(n + 1), int32(gap)], n // block, []
    for diagonal in range(2 * blocks - 1):
        first = max(0, diagonal - blocks + 1)
        items = (min(diagonal, blocks - 1) - first + 1) * block
        launches.append(
            Launch("align_blocks", [*args, int32(diagonal), int32(first)], (items,), (block,))
        )
    return Case(launches, [Expect(table, want)])


def wavefront(rng: Generator) -> Case:
    n = 700
    a, b = rng.integers(0, 4, (2, n), uint8)
    want = np.zeros((n + 1, n + 1), int32)
    args = [Buffer(a), Buffer(b), table := Buffer(want.copy(), "inout"), int32(n)]
    for y in range(n):
        want[y + 1, 1:] = np.maximum.accumulate(np.maximum(want[y, :-1] + (b == a[y]), want[y, 1:]))
    launches = [
        Launch("extend", [*args, int32(d)], (min(d - 1, 2 * n + 1 - d),), (64,))
        for d in range(2, 2 * n + 1)
    ]
    return Case(launches, [Expect(table, want)])


def wide_vectors(rng: Generator) -> Case:
    items, count = 256, 512
    x, out = uniform(rng, -1, 1, 16 * items * count), output(16 * items * count)
    want = np.maximum(np.polyval([0.125] + [0.5] * 8, x.astype(float)), x)
    launch = Launch("polynomial", [Buffer(x), out, int32(count)], (items,), (1,))
    return Case([launch], [Expect(out, want, 80 * EPS)])


def wide_pixels(rng: Generator) -> Case:
    n = 2**18
    (a, b), out = rng.random((2, 8 * n), float32), output(8 * n)
    launch = Launch("blend", [Buffer(a), Buffer(b), out, float32(0.25)], (n,), (1,))
    return Case([launch], [Expect(out, np.clip(0.25 * a + 0.75 * b, 0.1, 0.9), 4 * EPS)])


def fft_radix4(rng: Generator) -> Case:
    passes = 9
    signal = uniform(rng, -1, 1, (4**passes, 2))
    buffers = [Buffer(signal), *[output(signal.shape), output(signal.shape)] * passes]
    launches = [
        Launch("fft_pass", [*buffers[step : step + 2], int32(4**step)], (4**passes // 4,), (64,))
        for step in range(passes)
    ]
    want = np.fft.fft(signal.astype(float) @ [1, 1j]).view(float).reshape(-1, 2)
    return Case(launches, [Expect(buffers[passes], want, 16 * passes * EPS * np.abs(want).max())])


def curves(rng: Generator) -> Case:
    n = 2**22
    pixels, table = rng.integers(0, 256, (n, 4), uint8), rng.integers(0, 256, (3, 256), uint8)
    want, out = pixels.copy(), output((n, 4), uint8)
    want[:, :3] = table[np.arange(3), pixels[:, :3]]
    return Case(
        [Launch("apply_curves", [Buffer(pixels), out, Buffer(table)], (n,))], [Expect(out, want)]
    )


def count_bright(rng: Generator) -> Case:
    pixels, count = uniform(rng, 0, 1, 2**20), Buffer(np.zeros(1, int32), "inout")
    launch = Launch("count_bright", [Buffer(pixels), count, float32(0.5)], (pixels.size,))
    return Case([launch], [Expect(count, np.array([np.count_nonzero(pixels > 0.5)], int32))])


def substitute(rng: Generator) -> Case:
    n, rounds = 2**16, 10
    want, box = rng.integers(0, 256, (n, 16), uint8), rng.permutation(256).astype(uint8)
    blocks = Buffer(want.copy(), "inout")
    for j in list(range(16)) * rounds:
        want[:, j] = box[want[:, j] ^ want[:, (j + 5) % 16]]
    launch = Launch("substitute", [blocks, Buffer(box), int32(rounds)], (n,), (128,))
    return Case([launch], [Expect(blocks, want)])


def local_sort(rng: Generator) -> Case:
    keys, out = rng.integers(0, 2**32, (512, 512), uint32), output((512, 512), uint32)
    launch = Launch("sort_blocks", [Buffer(keys), out, Local(2048)], (keys.size // 2,), (256,))
    return Case([launch], [Expect(out, np.sort(keys))])


def median(rng: Generator) -> Case:
    width, height = 1280, 720
    picture, out = rng.integers(0, 256, (height, width), uint8), output((height, width), uint8)
    windows = sliding_window_view(np.pad(picture, 1, "edge"), (3, 3)).reshape(height, width, 9)
    launch = Launch(
        "median", [Buffer(picture), out, int32(width), int32(height)], (width, height), (16, 16)
    )
    return Case([launch], [Expect(out, np.sort(windows)[..., 4])])


def gaussian_blur(rng: Generator) -> Case:
    width, height, radius = 1000, 700, 6
    picture = rng.integers(0, 256, (height, width, 4), uint8)
    weights = np.exp(-((np.arange(-radius, radius + 1) / 3) ** 2), dtype=float32)
    weights /= weights.sum()
    buffers, want = (
        [Buffer(picture), output(picture.shape, uint8), output(picture.shape, uint8)],
        picture,
    )
    launches, sizes = [], [int32(radius), int32(width), int32(height)]
    for step, axis in enumerate((1, 0)):
        padded = np.pad(want, [(radius * (axis == each),) * 2 for each in range(3)], "edge")
        want = sliding_window_view(padded.astype(float32), weights.size, axis) @ weights
        args = [*buffers[step : step + 2], Buffer(weights), *sizes, int32(axis), int32(step)]
        launches.append(Launch("blur", args, (width, height), (16, 16)))
    return Case(launches, [Expect(buffers[2], want, 1.01)])  # half a level for each rounding


def tone_map(rng: Generator) -> Case:
    n = 2**19
    pixels, out = uniform(rng, 0.01, 4, (n, 4)), output((n, 4))
    want = pixels.astype(float)
    grey = 2 * want[:, :3] @ [0.25, 0.625, 0.125]
    colour = 0.25 * grey[:, None] + 1.5 * want[:, :3]
    want[:, :3] = (colour / (1 + colour)) ** (1 / 2.2)
    launch = Launch("tone_map", [Buffer(pixels), out, float32(2), float32(0.75)], (n,))
    return Case([launch], [Expect(out, want, 64 * EPS)])


def lattice_boltzmann(rng: Generator) -> Case:
    width, height = 640, 400
    cells, out = uniform(rng, 0.1, 0.2, (height, width, 9)), output((height, width, 9))
    e = np.array([[0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]])
    f = np.stack([np.roll(cells[..., q], e[::-1, q], (0, 1)) for q in range(9)], -1).astype(float)
    density = f.sum(2, keepdims=True)
    u = f @ e.T / density
    rest = 1 + 3 * u @ e + 4.5 * (u @ e) ** 2 - 1.5 * (u * u).sum(2, keepdims=True)
    rest *= density * np.repeat([4 / 9, 1 / 9, 1 / 36], [1, 4, 4])
    args = [Buffer(cells), out, int32(width), int32(height), float32(1.5)]
    launch = Launch("stream_and_collide", args, (width, height), (32, 4))
    return Case([launch], [Expect(out, f + 1.5 * (rest - f), 64 * EPS)])


def molecules(rng: Generator) -> Case:
    n, count, cutoff = 2**15, 64, 40.5
    # Whole coordinates, so that no rounding moves a pair across the cutoff.
    position = (rng.integers(0, 10, (n, 4)) * [1, 1, 1, 0]).astype(float32)
    neighbours = ((np.arange(n) + rng.integers(-500, 500, (count, n))) % n).astype(int32)
    rows, force = sample(rng, n, 1000), output((n, 4))
    d = (position[rows] - position[neighbours[:, rows]]).astype(float)
    r2 = (d * d).sum(2, keepdims=True) + 1
    want = (d * (r2 < cutoff) * r2**-4 * (1.5 * r2**-3 - 2)).sum(0)
    args = [Buffer(position), Buffer(neighbours), force, int32(count), float32(cutoff)]
    return Case([Launch("forces", args, (n,), (128,))], [Expect(force, want, count * EPS, rows)])


def softmax(rng: Generator) -> Case:
    rows, columns = 2048, 1000
    x, out = uniform(rng, -4, 4, (rows, columns)), output((rows, columns))
    want = np.exp(x.astype(float))
    want /= want.sum(1, keepdims=True)
    launch = Launch("softmax", [Buffer(x), out, Local(512), int32(columns)], (128 * rows,), (128,))
    return Case([launch], [Expect(out, want, 40 * EPS * want)])


def layer_norm(rng: Generator) -> Case:
    rows, columns = 4096, 384
    x, scale = uniform(rng, -1, 1, (rows, columns)), rng.random(columns, float32)
    centred, out = x - x.mean(1, float, keepdims=True), output((rows, columns))
    want = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * scale
    launch = Launch("normalise", [Buffer(x), out, Buffer(scale), int32(columns)], (rows,), (64,))
    return Case([launch], [Expect(out, want, 2 * columns * EPS)])


def conv_layer(rng: Generator) -> Case:
    filters, channels, side = 32, 16, 56
    x, weights = (
        uniform(rng, -1, 1, (channels, side, side)),
        uniform(rng, -1, 1, (filters, channels, 3, 3)),
    )
    windows = sliding_window_view(np.pad(x.astype(float), ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    want = np.einsum("cyxij,fcij->fyx", windows, weights, optimize=True).clip(0)
    args = [Buffer(x), Buffer(weights), out := output(want.shape), *map(int32, x.shape)]
    launch = Launch("convolve", args, (want.size,), (256,))
    return Case([launch], [Expect(out, want, (9 * channels) ** 2 * EPS)])


def max_pool(rng: Generator) -> Case:
    planes, side = 256, 112
    x, out = rng.random((planes, side, side), float32), output((planes, side // 2, side // 2))
    want = x.reshape(planes, side // 2, 2, side // 2, 2).max((2, 4))
    launch = Launch("pool", [Buffer(x), out, int32(side), int32(2)], want.shape[::-1])
    return Case([launch], [Expect(out, want)])


def colour_cube(rng: Generator) -> Case:
    n, side = 1280 * 720, 17
    pixels, cube = rng.random((n, 4), float32), rng.random((side, side, side, 4), float32)
    rows, out = sample(rng, n, 1000), output((n, 4))
    place = pixels[rows, :3] * (side - 1.0)
    cell, want = place.astype(int), np.zeros((len(rows), 4))
    for corner in np.ndindex(2, 2, 2):
        x, y, z = (cell + corner).T
        want += (1 - abs(place - cell - corner)).prod(1, keepdims=True) * cube[z, y, x]
    launch = Launch("grade", [Buffer(pixels), out, Buffer(cube), int32(side)], (n,))
    return Case([launch], [Expect(out, want, 32 * EPS, rows=rows)])


def skinning(rng: Generator) -> Case:
    n = 2**19
    bones, joints = rng.random((256, 4, 4), float32), rng.integers(0, 256, (n, 4), uint8)
    rest, weights = rng.random((2, n, 4), float32)
    rest[:, 3] = 1
    rows, posed = sample(rng, n, 1000), output((n, 4))
    want = np.einsum("nj,njrc,nr->nc", weights[rows], bones[joints[rows]].astype(float), rest[rows])
    args = [*map(Buffer, (bones.reshape(256, 16), rest, joints, weights)), posed]
    return Case([Launch("skin", args, (n,))], [Expect(posed, want, 128 * EPS, rows=rows)])


def forest(rng: Generator) -> Case:
    n, trees, columns = 2**14, 16, 16
    samples, values = rng.random((n, columns), float32), rng.random((trees, 512), float32)
    features = rng.integers(0, columns, (trees, 512), int32)
    features[(rng.random((trees, 512)) < 0.06) | (np.arange(512) >= 255)] = -1
    tree, node, out = np.arange(trees), np.zeros((n, trees), int), output(n)
    for _ in range(8):
        feature = features[tree, node]
        is_above = np.take_along_axis(samples, feature, 1) > values[tree, node]
        node = np.where(feature < 0, node, 2 * node + 1 + is_above)
    args = [*map(Buffer, (samples, features, values)), out, int32(trees), int32(columns)]
    want = values[tree, node].sum(1, float)
    return Case([Launch("predict", args, (n,))], [Expect(out, want, trees**2 * EPS)])


def road_search(rng: Generator) -> Case:
    side, steps = 512, 40
    n, crossings = side**2, np.arange(side**2).reshape(side, side)
    around = np.stack([np.roll(crossings, by, axis) for by in (1, -1) for axis in (0, 1)], -1)
    is_open = rng.random((n, 4)) < 0.75
    roads, starts = around.reshape(n, 4)[is_open], np.nonzero(is_open)[0]
    want = np.full(n, -1, int32)
    want[rng.integers(0, n, 20)] = 0
    distance = Buffer(want.copy(), "inout")
    for step in range(steps):
        reached = roads[want[starts] == step]
        want[reached[want[reached] < 0]] = step + 1
    first = np.append(0, is_open.sum(1).cumsum())
    args = [Buffer(first.astype(int32)), Buffer(roads.astype(int32)), distance]
    launches = [Launch("spread", [*args, int32(step)], (n,), (256,)) for step in range(steps)]
    return Case(launches, [Expect(distance, want)])


def alpha_blend(rng: Generator) -> Case:
    n = 2**19
    (below, above), out = rng.random((2, n, 4), float32), output((n, 4))
    alpha, opaque = 0.5 * above[:, 3:], np.append(above[:, :3], np.ones((n, 1)), 1)
    launch = Launch("over", [Buffer(below), Buffer(above), out, float32(0.5)], (n,))
    return Case([launch], [Expect(out, below + alpha * (opaque - below), 8 * EPS)])


def gelu(rng: Generator) -> Case:
    n = 2**21
    values, out = uniform(rng, -4, 4, n), output(n)
    x = values.astype(float)
    want = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    launch = Launch("activate", [Buffer(values), out, int32(n)], (n,), (256,))
    return Case([launch], [Expect(out, want, 64 * EPS)])


def hadamard(rng: Generator) -> Case:
    passes = 18
    want = rng.integers(-100, 100, 2**passes, int32)
    values = Buffer(want.copy(), "inout")
    for span in 2 ** np.arange(passes):
        low, high = want.reshape(-1, 2, span).swapaxes(0, 1)
        want = np.stack([low + high, low - high], 1).ravel()
    size = (want.size // 2,)
    launches = [Launch("transform", [values, int32(2**k)], size, (256,)) for k in range(passes)]
    return Case(launches, [Expect(values, want)])


def page_rank(rng: Generator) -> Case:
    n = 2**17
    counts, links = rng.integers(0, 16, (2, n), int32)
    first, sources = np.append(0, counts.cumsum()), rng.integers(0, n, counts.sum(), int32)
    rank, out = rng.random(n, float32), output(n)
    shares = np.bincount(np.repeat(np.arange(n), counts), (rank / (links + 1))[sources], n)
    args = [*map(Buffer, (first.astype(int32), sources, rank, links + 1)), out, int32(n)]
    launch = Launch("collect", args, (n,), (128,))
    return Case([launch], [Expect(out, 0.15 / n + 0.85 * shares, 256 * EPS)])


def white_balance(rng: Generator) -> Case:
    n = 2**21
    pixels, tables = rng.integers(0, 256, (n, 3), uint8), rng.integers(0, 256, (3, 256), uint8)
    out = output(3 * n, uint8)
    launch = Launch("balance", [Buffer(pixels.ravel()), out, Buffer(tables.ravel())], (n,))
    return Case([launch], [Expect(out, tables[np.arange(3), pixels].ravel())])


def bouncing(rng: Generator) -> Case:
    n, dt = 2**19, 1 / 16
    before = (rng.integers(-16, 256, (n, 6)) / 16).astype(float32)  # so that every step is exact
    x, y, vx, vy, life, bounces = before.T.astype(float)
    vy -= 8 * dt
    y += vy * dt
    vy[y < 0] *= -0.75
    want = np.stack([x + vx * dt, np.maximum(y, 0), vx, vy, life - dt, bounces + (y < 0)], 1)
    particles = Buffer(before, "inout")
    return Case([Launch("advance", [particles, float32(dt)], (n,))], [Expect(particles, want)])


def demosaic(rng: Generator) -> Case:
    width, height = 1280, 720
    raw, rgb = rng.integers(0, 4096, (height + 2, width + 2), np.uint16), output((height, width, 3))
    near = sliding_window_view(raw.astype(float), (3, 3))
    own, corners = near[..., 1, 1], near[..., ::2, ::2].mean((2, 3))
    across, along = near[..., 1, ::2].mean(2), near[..., ::2, 1].mean(2)
    sides, want = (across + along) / 2, np.empty((height, width, 3))
    colours = (
        (own, sides, corners),
        (across, own, along),
        (along, own, across),
        (corners, sides, own),
    )
    for (y, x), channels in zip(np.ndindex(2, 2), colours, strict=True):
        want[y::2, x::2] = np.stack(channels, 2)[y::2, x::2]
    launch = Launch("demosaic", [Buffer(raw), rgb, int32(width)], (width, height), (16, 16))
    return Case([launch], [Expect(rgb, want)])


def matmul_blocked(rng: Generator) -> Case:
    n = 512
    (a, b), c = rng.random((2, n, n), float32), output((n, n))
    launch = Launch("multiply", [Buffer(a), Buffer(b), c, int32(n)], (n // 4, n // 4), (16, 16))
    want = a.astype(float) @ b
    return Case([launch], [Expect(c, want, n * EPS * want)])


def wide_bytes(rng: Generator) -> Case:
    items, count = 256, 2048
    a, b = rng.integers(0, 256, (2, 16 * items * count), uint8)
    out = output(a.size, uint8)
    launch = Launch("average", [Buffer(a), Buffer(b), out, int32(count)], (items,), (1,))
    return Case([launch], [Expect(out, np.minimum((a.astype(int) + b) // 2 + 10, 255))])


def colour_histogram(rng: Generator) -> Case:
    width, height = 1280, 720
    pixels = rng.integers(0, 256, (height * width, 4), uint8)
    want = np.concatenate([np.bincount(channel, minlength=256) for channel in pixels.T[:3]])
    bins = Buffer(np.zeros(768, int32), "inout")
    args = [Buffer(pixels), bins, int32(width), int32(height)]
    return Case(
        [Launch("count", args, (width, height), (16, 16))], [Expect(bins, want.astype(int32))]
    )


def density(rng: Generator) -> Case:
    n, side = 2**20, 256
    positions, cells = rng.random((n, 2), float32), Buffer(np.zeros(side**2, int32), "inout")
    want = np.bincount((positions * side).astype(int) @ [1, side], minlength=side**2)
    launch = Launch("deposit", [Buffer(positions), cells, int32(side)], (n,))
    return Case([launch], [Expect(cells, want.astype(int32))])


def cell_masses(rng: Generator) -> Case:
    n, groups = 2**20, 2048
    masses, cells = rng.integers(1, 9, n).astype(float32), rng.integers(0, 64, n, int32)
    totals = Buffer(np.zeros(64, float32), "inout")
    launch = Launch(
        "weigh", [Buffer(masses), Buffer(cells), totals, int32(n)], (groups * 64,), (64,)
    )
    return Case([launch], [Expect(totals, np.bincount(cells, masses))])


def lens_warp(rng: Generator) -> Case:
    width, height, k = 1280, 720, -3e-7
    pixels, out = rng.random((height, width, 4), float32), output((height * width, 4))
    rows, centre = sample(rng, height * width, 1000), np.array([width, height]) / 2
    p = np.stack([rows % width, rows // width], 1) - centre
    p = centre + p * (1 + k * (p * p).sum(1, keepdims=True))
    cell, want = p.astype(int), np.zeros((len(rows), 4))
    for corner in np.ndindex(2, 2):
        x, y = (cell + corner).T
        want += (1 - abs(p - cell - corner)).prod(1, keepdims=True) * pixels[y, x]
    args = [Buffer(pixels), out, int32(width), int32(height), float32(k)]
    launch = Launch("undistort", args, (width, height), (16, 16))
    return Case([launch], [Expect(out, want, 8 * width * EPS, rows=rows)])


def depthwise(rng: Generator) -> Case:
    side, slices = 112, 32
    image = rng.random((side + 2, side + 2, slices, 4), float32)
    weights, out = rng.random((3, 3, slices, 4), float32), output((side, side, slices, 4))
    want = np.einsum("yxscji,jisc->yxsc", sliding_window_view(image, (3, 3), (0, 1)), weights)
    args = [Buffer(image), Buffer(weights), out, int32(side), int32(slices)]
    launch = Launch("convolve", args, (slices, side, side), (slices, 4, 1))
    return Case([launch], [Expect(out, want.clip(0, 6), 64 * EPS)])


def matmul_float4(rng: Generator) -> Case:
    n = 480
    (a, b), c = rng.random((2, n, n), float32), output((n, n))
    launch = Launch("multiply", [Buffer(a), Buffer(b), c, int32(n)], (n // 4, n // 4), (8, 8))
    return Case([launch], [Expect(c, a.astype(float) @ b, n * n * EPS / 4)])


def deposit(rng: Generator) -> Case:
    n, side = 2**17, 512
    places = rng.integers(0, 4 * (side - 1), (n, 2)).astype(float32) / 4  # so that sums are exact
    cells, want = places.astype(int), np.zeros((side, side))
    for corner in np.ndindex(2, 2):
        x, y = (cells + corner).T
        np.add.at(want, (y, x), (1 - abs(places - cells - corner)).prod(1))
    grid = Buffer(np.zeros((side, side), float32), "inout")
    launch = Launch("deposit", [Buffer(places), grid, int32(side)], (n,))
    return Case([launch], [Expect(grid, want)])


def segment_sums(rng: Generator) -> Case:
    n, count = 2**20, 2**15
    values, labels = rng.integers(1, 9, n), np.sort(rng.integers(0, count, n, int32))
    sums = Buffer(np.zeros(count, float32), "inout")
    launch = Launch("pool", [Buffer(values.astype(float32)), Buffer(labels), sums], (n,))
    return Case([launch], [Expect(sums, np.bincount(labels, values, count))])


def overlaps(rng: Generator) -> Case:
    n = 2048
    corners = rng.integers(0, 400, (n, 2))  # whole numbers keep the comparison exact
    ends = corners + rng.integers(40, 140, (n, 2))
    sides = np.minimum(ends, ends[:, None]) - np.maximum(corners, corners[:, None])
    areas = (ends - corners).prod(1)
    found = np.triu(3 * sides.clip(0).prod(2) > areas + areas[:, None], 1)
    want, masks = np.packbits(found, 1, "little").view(np.uint64), output((n, n // 64), np.uint64)
    boxes = Buffer(np.hstack([corners, ends]).astype(float32))
    launch = Launch("find_overlaps", [boxes, masks], (n, n // 64), (64, 1))
    return Case([launch], [Expect(masks, want)])


def parse_fields(rng: Generator) -> Case:
    n = 2**17
    numbers = (10 ** rng.uniform(0, 9, (n, 3))).astype(int32)
    lines = [f"{a},{b},{c}\n" for a, b, c in numbers.tolist()]
    text, starts = np.frombuffer("".join(lines).encode(), uint8), np.cumsum([0, *map(len, lines)])
    out = output((n, 3), int32)
    launch = Launch("parse", [Buffer(text), Buffer(starts.astype(int32)), out], (n,), (128,))
    return Case([launch], [Expect(out, numbers)])


def quantised_matvec(rng: Generator) -> Case:
    n, blocks = 4096, 128
    weights, x = rng.integers(0, 256, (n, blocks, 16), uint8), rng.integers(-9, 10, 32 * blocks)
    want = (np.concatenate([weights & 15, weights >> 4], 2).reshape(n, -1) - np.int32(8)) @ x
    y = output(n)
    args = [Buffer(weights), Buffer(x.astype(float32)), y, int32(blocks)]
    return Case([Launch("multiply", args, (32 * n,), (32,))], [Expect(y, want)])


WORKLOADS = [
    matmul_transposed,
    interpreter,
    breadth_first,
    alignment,
    wavefront,
    wide_vectors,
    wide_pixels,
    fft_radix4,
    curves,
    count_bright,
    substitute,
    local_sort,
    median,
    gaussian_blur,
    tone_map,
    lattice_boltzmann,
    molecules,
    softmax,
    layer_norm,
    conv_layer,
    max_pool,
    colour_cube,
    skinning,
    forest,
    road_search,
    alpha_blend,
    gelu,
    hadamard,
    page_rank,
    white_balance,
    bouncing,
    demosaic,
    matmul_blocked,
    wide_bytes,
    colour_histogram,
    density,
    cell_masses,
    lens_warp,
    depthwise,
    matmul_float4,
    deposit,
    segment_sums,
    overlaps,
    parse_fields,
    quantised_matvec,
]
