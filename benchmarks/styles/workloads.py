"""Kernels written in styles on which jocl was once slow, or still is.

Pass this file as --workloads.
"""

from __future__ import annotations

import json
from itertools import pairwise

import numpy as np
from numpy import float32, float64, int16, int32, int64, uint8, uint32, uint64
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from drivers import Local
from spec import EPS, Buffer, Case, Expect, Launch, output, sample, uniform


class _ExpectSampledBytes(Expect):
    """Compares only `rows`: where 255 is a valid result, it does not mean an unwritten byte."""

    def check(self, got: np.ndarray) -> None:
        Expect(self.memory, self.want, self.tolerance).check(got[self.rows])


def rgbe_exposure(rng: Generator) -> Case:
    n, gains = 4_000_037, np.array([1.5, 1.25, 0.75], float32)  # the products are exact
    pixels, out = rng.integers(0, 256, (n, 4), uint8), output((n, 4), uint8)
    pixels[:, 3] = np.where(pixels[:, 3] < 8, 0, pixels[:, 3] // 8 + 112)
    colors = np.ldexp(pixels[:, :3].astype(float32), pixels[:, 3:].astype(int32) - 136) * gains
    brightest = colors.max(1, keepdims=True)
    exponents = np.frexp(brightest)[1]
    encoded = np.hstack([np.ldexp(colors, 8 - exponents).astype(int32), exponents + 128])
    lit = (brightest > 0) & (pixels[:, 3:] > 0)
    launch = Launch("expose", [Buffer(pixels), out, uint32(n), *gains], (32_768,))
    return Case([launch], [Expect(out, encoded * lit)])


def yin_pitch(rng: Generator) -> Case:
    frames, hop, window, lags = 1000, 160, 512, 256
    time = np.arange(frames * hop + window + lags)
    pcm = (9000 * np.sin(time * 0.07) + rng.normal(0, 900, time.size)).astype(int16)
    out, rows = output((frames, lags)), sample(rng, frames, 30)
    windows = sliding_window_view(pcm.astype(float), window)
    differences = np.array(
        [((windows[start : start + lags] - windows[start]) ** 2).sum(1) for start in rows * hop]
    )
    want = differences * np.arange(lags) / differences.cumsum(1).clip(1)
    want[:, 0] = 1
    scratch = [Local(2 * (window + lags)), Local(4 * lags)]
    args = [Buffer(pcm), out, *scratch, int32(hop), int32(window)]
    # A quotient of two sums of positive terms, each fewer than 80 roundings deep.
    expect = Expect(out, want, 2e-5 * want, rows)
    return Case([Launch("yin", args, (frames * lags,), (lags,))], [expect])


def canny_tiles(rng: Generator) -> Case:
    width, height, low, high = 1023, 767, 40, 80
    y, x = np.ogrid[:height, :width]
    waves = (120 + 90 * np.sin(x / 17).astype(float32) * np.cos(y / 23).astype(float32)).astype(
        uint8
    )
    image, out = waves + rng.integers(0, 20, waves.shape, uint8), output(waves.shape, uint8)
    patches = sliding_window_view(np.pad(image.astype(int32), 2, "edge"), (3, 3))
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    gradients = np.array([np.einsum("yxji,ji->yx", patches, taps) for taps in (sobel, sobel.T)])
    around = sliding_window_view(abs(gradients).sum(0), (3, 3))
    magnitude, (across, down) = around[..., 1, 1], gradients[:, 1:-1, 1:-1]

    def peaks(dx: int, dy: int) -> np.ndarray:
        return (magnitude > around[..., 1 - dy, 1 - dx]) & (
            magnitude >= around[..., 1 + dy, 1 + dx]
        )

    horizontal, vertical = abs(down) * 128 < abs(across) * 53, abs(down) * 128 > abs(across) * 309
    ridges = np.select(
        [horizontal, vertical, (across ^ down) < 0],
        [peaks(1, 0), peaks(0, 1), peaks(-1, 1)],
        peaks(1, 1),
    )
    want = (ridges & (magnitude > low)) * (1 + (magnitude > high))
    args = [Buffer(image), out, int32(width), int32(height), int32(low), int32(high)]
    return Case([Launch("canny", args, (width, height), (16, 16))], [Expect(out, want)])


def halfpel_compensate(rng: Generator) -> Case:
    width, height, border = 3840, 2160, 16
    stride, blocks = width + 2 * border, width // 8
    frame = rng.integers(0, 256, (height + 2 * border, stride), uint8)
    vectors = rng.integers(-20, 20, (height // 8, blocks, 2), int16)
    out, rows, columns = output((height, width), uint8), sample(rng, height, 60), np.arange(width)
    dx, dy = np.moveaxis(vectors[rows // 8][:, columns // 8].astype(int), -1, 0)
    x, y = columns + border + (dx >> 1), rows[:, None] + border + (dy >> 1)
    taps = np.array([[0, 0, 32, 0, 0, 0], [1, -5, 20, 20, -5, 1]])  # at whole and at half pixels
    total = sum(
        taps[dx & 1, i] * taps[dy & 1, j] * frame[y + j - 2, x + i - 2] for j, i in np.ndindex(6, 6)
    )
    want = ((total + 512) >> 10).clip(0, 255)
    args = [Buffer(frame), int32(stride), Buffer(vectors), out, int32(blocks)]
    launch = Launch("predict", args, (blocks, height))
    return Case([launch], [_ExpectSampledBytes(out, want, rows=rows)])


def pyramid_down(rng: Generator) -> Case:
    width, height, out_width, out_height = 1535, 1023, 768, 512
    top, left, stride, taps = 1, 3, width + 9, (1, 4, 6, 4, 1)
    image = rng.integers(0, 256, (top + height, stride, 4), uint8)
    region = image[top:, left : left + width].astype(int32)
    padded = np.pad(region, [(2, 2), (2, 2), (0, 0)], "reflect")
    total = sum(
        taps[j] * taps[i] * padded[j : j + height : 2, i : i + width : 2]
        for j, i in np.ndindex(5, 5)
    )
    out = output((out_height, out_width, 4), uint8)
    source = [Buffer(image), *map(int32, (4 * stride, 4 * (top * stride + left), height, width))]
    target = [out, *map(int32, (4 * out_width, 0, out_height, out_width))]
    launch = Launch("pyr_down", [*source, *target], (out_width, out_height), (32, 8))
    return Case([launch], [Expect(out, (total + 128) >> 8)])


def _implicit_step(n: int, rate: float) -> np.ndarray:
    neighbors = np.eye(n, k=1) + np.eye(n, k=-1)
    return np.linalg.inv((1 + 2 * rate) * np.eye(n) - rate * neighbors)


def adi_single_items(rng: Generator) -> Case:
    height, width = 397, 451
    want = rng.random((height, width))
    field, launches = Buffer(want.copy(), "inout"), []
    for rate in 0.5, 0.8, 1.3:
        want = _implicit_step(height, rate) @ want @ _implicit_step(width, rate)
        for lines, length, along, across in (height, width, 1, width), (width, height, width, 1):
            args = [field, int32(length), int64(along), int64(across), float64(rate)]
            launches.append(Launch("sweep", args, (lines,), (1,)))
    # Six diagonally dominant solves in double, of values below 1: rounding errors do not grow.
    return Case(launches, [Expect(field, want, 1e-10 * (1 + abs(want)))])


def q5_expert_rows(rng: Generator) -> Case:
    experts, rows, columns, chosen = 4, 701, 86 * 32, np.array([2, 0, 3, 2, 1], int32)
    layout = [("scale", "f2"), ("minimum", "f2"), ("high_bits", uint32), ("nibbles", uint8, 16)]
    blocks = np.zeros((experts, rows, columns // 32), layout)
    blocks["scale"] = uniform(rng, 0.002, 0.01, blocks.shape)
    blocks["minimum"] = uniform(rng, -0.1, 0, blocks.shape)
    blocks["high_bits"] = rng.integers(0, 2**32, blocks.shape, uint32)
    blocks["nibbles"] = rng.integers(0, 256, (*blocks.shape, 16), uint8)
    tokens, out = uniform(rng, -1, 1, (chosen.size, columns)), output((chosen.size, rows))
    low = np.concatenate([blocks["nibbles"] & 15, blocks["nibbles"] >> 4], -1)
    high = np.unpackbits(blocks["high_bits"].copy()[..., None].view(uint8), -1, bitorder="little")
    scale, minimum = (blocks[name].astype(float32)[..., None] for name in ("scale", "minimum"))
    weights = ((low | high << 4) * scale + minimum).reshape(experts, rows, columns)
    want = np.einsum("trc,tc->tr", weights[chosen], tokens.astype(float))
    matrices = [Buffer(blocks.view(uint8)), uint64(blocks.strides[1]), uint64(blocks.strides[0])]
    args = [*matrices, Buffer(chosen), Buffer(tokens), out, int32(columns), Local(4 * 32)]
    launch = Launch("mul_mat_id", args, (rows * 32, chosen.size), (32, 1))
    # The terms cancel, hence the absolute part: about 20 roundings deep, in sums of order 10.
    return Case([launch], [Expect(out, want, 1e-4 * (1 + abs(want)))])


def su3_plaquette(rng: Generator) -> Case:
    side = 12
    links, out = uniform(rng, -0.7, 0.7, (side, side, side, side, 4, 3, 3, 2)), output(side**4)
    matrices = links.astype(float).view(complex)[..., 0]

    def path(first: int, second: int) -> np.ndarray:
        return matrices[..., first, :, :] @ np.roll(matrices[..., second, :, :], -1, 3 - first)

    want = sum(
        (path(mu, nu) * path(nu, mu).conj()).real.sum((-1, -2))
        for mu in range(4)
        for nu in range(mu)
    )
    launch = Launch("plaquette", [Buffer(links), out, int32(side)], (side**4,))
    # 54 additions, each of which rounds a sum of order 10 by about 1e-6.
    return Case([launch], [Expect(out, want.ravel(), 2e-4)])


def gray_scott(rng: Generator) -> Case:
    height, width, diffusion, feed, kill = 384, 480, (1, 0.5), 0.055, 0.062
    layout = [(name, float32) for name in ("du", "dv", "feed", "kill")]
    rates = np.array([(*diffusion, feed, kill)], layout)
    rates.flags.writeable = False  # so that the struct argument is hashable
    start = uniform(rng, 0, 1, (height, width, 2)) * np.array([1, 0.4], float32)
    source, target = Buffer(start, "inout"), output(start.shape)
    stencil = np.array([[0.05, 0.2, 0.05], [0.2, -1, 0.2], [0.05, 0.2, 0.05]])
    want, launches = start.astype(float), []
    for _ in range(6):
        laplacian = sum(
            stencil[j, i] * np.roll(want, (j - 1, i - 1), (0, 1)) for j, i in np.ndindex(3, 3)
        )
        substrate, catalyst = want[..., 0], want[..., 1]
        reacted = substrate * catalyst**2
        change = [feed * (1 - substrate) - reacted, reacted - (feed + kill) * catalyst]
        want = want + laplacian * diffusion + np.stack(change, -1)
        args = [source, target, rates[0], int32(width), int32(height)]
        launches.append(Launch("react", args, (width, height), (16, 16)))
        source, target = target, source
    # Six steps of about 20 roundings each, on values of order 1.
    return Case(launches, [Expect(source, want, 2e-5)])


def factorization_machine(rng: Generator) -> Case:
    n, features = 50_000, 100_000
    starts = np.append(0, rng.integers(8, 40, n).cumsum()).astype(int32)
    picks = (features * rng.random(starts[-1]) ** 3).astype(int32)
    values, weights = uniform(rng, 0, 1, int(starts[-1])), uniform(rng, -0.3, 0.3, features)
    factors, out, rows = uniform(rng, -0.3, 0.3, (features, 16)), output(n), sample(rng, n, 2000)

    def score(row: int) -> float:
        own = slice(starts[row], starts[row + 1])
        terms = factors[picks[own]].astype(float) * values[own, None]
        return weights[picks[own]].astype(float) @ values[own] + np.triu(terms @ terms.T, 1).sum()

    want = 1 / (1 + np.exp(1 - np.array([score(row) for row in rows])))
    args = [*map(Buffer, (starts, picks, values, weights, factors)), float32(-1), out, int32(n)]
    return Case([Launch("predict", args, (n,), (256,))], [Expect(out, want, 2e-5, rows)])


def stockham_512(rng: Generator) -> Case:
    n = 1200
    signals, out = uniform(rng, -1, 1, (n, 512, 2)), output((n, 512, 2))
    want = np.fft.fft(signals.astype(float).view(complex)[..., 0])
    launch = Launch("fft512", [Buffer(signals), out], (n * 64,), (64,))
    return Case([launch], [Expect(out, np.dstack([want.real, want.imag]), 3e-4)])


def zfft_radix8_passes(rng: Generator) -> Case:
    rows, n = 96, 4096
    signals = rng.uniform(-1, 1, (rows, n, 2))
    turns = Buffer(np.exp(-2j * np.pi * np.arange(n) / n).view(float64))
    chain = [Buffer(signals), *[output(signals.shape, float64), output(signals.shape, float64)] * 2]
    launches = [
        Launch("pass8", [*chain[k : k + 2], turns, int32(8**k)], (n // 8, rows), (64, 1))
        for k in range(4)
    ]
    want = np.fft.fft(signals.view(complex)[..., 0])
    return Case(launches, [Expect(chain[-1], np.dstack([want.real, want.imag]), 1e-11)])


def batcher_key_value(rng: Generator) -> Case:
    n = 600
    keys = rng.permutation(n * 256).astype(uint32).reshape(n, 256)
    ordered, places = output(keys.shape, uint32), output(keys.shape, uint32)
    launch = Launch("batcher", [Buffer(keys), ordered, places], (n * 128,), (128,))
    return Case([launch], [Expect(ordered, np.sort(keys)), Expect(places, np.argsort(keys))])


def fm_index_search(rng: Generator) -> Case:
    n, count, length = 1 << 18, 40_000, 20
    text = rng.integers(0, 4, n, uint8)  # it is circular, and 30 symbols tell its rotations apart
    keys = sum(np.roll(text, -i).astype(int64) << 2 * (29 - i) for i in range(30))
    last = text[keys.argsort() - 1]
    seen = np.vstack([np.zeros(4, int64), (last[:, None] == np.arange(4)).cumsum(0)])
    blocks = np.zeros(n // 64 + 1, [("count", uint32, 4), ("lo", uint64), ("hi", uint64)])
    blocks["count"] = seen[::64]
    for bit, plane in enumerate(("lo", "hi")):
        blocks[plane][:-1] = np.packbits(last >> bit & 1, bitorder="little").view(uint64)
    smaller = seen[-1].cumsum() - seen[-1]
    queries = text[rng.integers(0, n - length, (count, 1)) + np.arange(length)]
    queries ^= rng.random(queries.shape) < 0.02
    want, out = np.tile([0, n], (count, 1)), output((count, 2), uint32)
    for symbols in queries.T[::-1, :, None]:
        want = np.where(want[:, :1] < want[:, 1:], smaller[symbols] + seen[want, symbols], want)
    tables = Buffer(blocks.view(uint8)), Buffer(smaller.astype(uint32))
    args = [*tables, uint32(n), Buffer(queries), int32(length), out]
    return Case([Launch("backward_search", args, (count,))], [Expect(out, want)])


def json_escape(rng: Generator) -> Case:
    n, slot = 40_000, 6 * 60 + 2
    starts = np.append(0, rng.integers(4, 61, n).cumsum()).astype(int32)
    chars = rng.integers(32, 127, starts[-1], uint8)
    is_rare = rng.random(chars.size) < 0.04
    chars[is_rare] = rng.choice([10, 10, 10, 10, 9, 9, 13, 8, 12, 1, 27], is_rare.sum())
    text = chars.tobytes().decode()
    strings = [json.dumps(text[start:end]).encode() for start, end in pairwise(starts)]
    want = np.frombuffer(b"".join(each.ljust(slot, b"\xff") for each in strings), uint8)
    slots, lengths = output(n * slot, uint8), output(n, int32)
    args = [Buffer(chars), Buffer(starts), int32(n), slots, int32(slot), lengths]
    expects = [Expect(slots, want), Expect(lengths, np.array([len(each) for each in strings]))]
    return Case([Launch("escape", args, (n,), (128,))], expects)


def neighbour_boxes(rng: Generator) -> Case:
    cells, each = np.indices((3, 3, 2)).reshape(3, -1).T, 100
    n, want = len(cells), []
    points, charges = uniform(rng, 0.1, 1, (n, each, 4)), uniform(rng, 0.1, 1, (n, each))
    boxes, forces = np.zeros((n, 28), int32), Buffer(np.zeros((n, each, 4), float32), "inout")
    for box, cell in enumerate(cells):
        near = np.flatnonzero(abs(cells - cell).max(1) <= 1)
        boxes[box, : len(near) + 1] = len(near), *near
        own, others = points[box].astype(float64), points[near].astype(float64).reshape(-1, 4)
        squares = own[:, :1] + others[:, 0] - own[:, 1:] @ others[:, 1:].T
        weights = charges[near].ravel() * np.exp(-0.5 * squares)
        total = weights.sum(1, keepdims=True)
        want.append(np.hstack([total, 2 * (own[:, 1:] * total - weights @ others[:, 1:])]))
    args = [float32(0.5), Buffer(boxes), Buffer(points), Buffer(charges), forces]
    expect = Expect(forces, np.array(want), 1e-3 * (1 + np.abs(want)))
    return Case([Launch("interact", args, (n * 128,), (128,))], [expect])


def pearson_key_hashes(rng: Generator) -> Case:
    n, table = 150_000, rng.permutation(256).astype(uint8)
    lengths, out = rng.integers(4, 48, n), output(n, uint32)
    starts = np.append(0, lengths.cumsum()).astype(int32)
    keys, want = rng.integers(0, 256, starts[-1], uint8), np.tile(np.arange(4, dtype=uint8), (n, 1))
    for at in range(lengths.max()):
        longer = np.flatnonzero(lengths > at)
        want[longer] = table[want[longer] ^ keys[starts[longer] + at, None]]
    args = [Buffer(keys), Buffer(starts), Buffer(table), out, int32(n)]
    return Case([Launch("pearson", args, (n,), (128,))], [Expect(out, want.view(uint32)[:, 0])])


def postfix_filters(rng: Generator) -> Case:
    n, programs, width = 60_000, 200, 40
    chosen, columns = rng.integers(0, programs, n, uint32), rng.integers(0, 2**32, (4, n), uint32)
    code, want = np.full((programs, width), 15, np.uint16), np.zeros(n, uint32)
    binary = {2: np.add, 3: np.multiply, 4: np.bitwise_xor, 5: np.maximum}
    for program in range(programs):
        rows, stack = np.flatnonzero(chosen == program), []
        for at in range(rng.integers(12, width)):
            depth, operand = len(stack), int(rng.integers(4096))
            op = rng.choice(
                [0, 1, 1] * (depth < 8) + [*binary] * (depth > 1) + [6, 7] * (depth > 0)
            )
            code[program, at] = operand << 4 | op
            if op in binary:
                stack.append(binary[op](stack.pop(), stack.pop()))
            elif op < 2:
                stack.append(
                    columns[operand & 3, rows] if op else np.full(rows.size, operand, uint32)
                )
            else:
                stack.append(stack.pop() >> (operand & 7) if op == 6 else ~stack.pop())
        want[rows] = stack[-1]
    out = output(n, uint32)
    args = [Buffer(code), Buffer(chosen), Buffer(columns), out, uint32(n), uint32(width)]
    return Case([Launch("evaluate", args, (n,), (128,))], [Expect(out, want)])


def matmul_float16(rng: Generator) -> Case:
    n = 512
    a, b, c = uniform(rng, -1, 1, (n, n)), uniform(rng, -1, 1, (n, n)), output((n, n))
    args = [Buffer(a), Buffer(b), c, int32(n), int32(n)]
    want = a.astype(float64) @ b
    launch = Launch("multiply", args, (n // 16, n), (1, 1))
    return Case([launch], [Expect(c, want, 1e-4 * (1 + np.abs(want)))])


def reach_source_masks(rng: Generator) -> Case:
    n, rounds = 100_000, 9
    degrees = rng.geometric(0.2, n) - 1
    sources, targets = np.repeat(np.arange(n), degrees), rng.integers(0, n, degrees.sum(), int32)
    masks = np.zeros(n, uint32)
    masks[rng.choice(n, 32, replace=False)] = 1 << np.arange(32)
    front, seen, following = (Buffer(each.copy(), "inout") for each in (masks, masks, 0 * masks))
    reached = masks
    for _ in range(rounds):
        offered = np.zeros(n, uint32)
        np.bitwise_or.at(offered, targets, masks[sources])
        masks, reached = offered & ~reached, reached | offered
    graph = Buffer(np.append(0, degrees.cumsum()).astype(int32)), Buffer(targets)
    state = [front, seen, following, int32(n)]
    step = [Launch("spread", [*graph, *state], (n,), (256,)), Launch("commit", state, (n,), (256,))]
    return Case(step * rounds, [Expect(seen, reached), Expect(front, masks)])


def oil_paint(rng: Generator) -> Case:
    width, height, radius, levels = 320, 240, 3, 16
    pixels = rng.integers(0, 256, (height, width, 4), uint8)
    bins = pixels @ np.array([77, 150, 29, 0]) >> 12
    window, margin = (2 * radius + 1,) * 2, (radius, radius)
    near_bins = sliding_window_view(np.pad(bins, radius, constant_values=levels), window)
    near_pixels = sliding_window_view(np.pad(pixels, (margin, margin, (0, 0))), window, (0, 1))
    best = np.argmax([(near_bins == level).sum((2, 3)) for level in range(levels)], 0)
    chosen = (near_bins == best[..., None, None])[:, :, None]
    want = (near_pixels * chosen).sum((3, 4)) // chosen.sum((3, 4))
    out = output(pixels.shape, uint8)
    launch = Launch("oilify", [Buffer(pixels), out, int32(radius)], (width, height), (16, 8))
    return Case([launch], [_ExpectSampledBytes(out, want, rows=np.arange(height))])


def q4_blocks(rng: Generator) -> Case:
    height, count = 4096, 128
    blocks = np.zeros((height, count), [("scale", float32), ("q", uint8, 16)])
    blocks["scale"] = uniform(rng, 0.01, 0.05, (height, count))
    blocks["q"] = rng.integers(0, 256, (height, count, 16), uint8)
    x, y, rows = uniform(rng, -1, 1, count * 32), output(height), sample(rng, height, 600)
    nibbles, scales = blocks[rows]["q"], blocks[rows]["scale"]
    weights = (np.dstack([nibbles & 15, nibbles >> 4]) - 8.0) * scales[..., None]
    args = [Buffer(blocks.view(uint8)), Buffer(x), y, int32(count)]
    launch = Launch("gemv_q4", args, (height * 32,), (32,))
    return Case([launch], [Expect(y, weights.reshape(len(rows), -1) @ x, 5e-4, rows)])


def ring_filter(rng: Generator) -> Case:
    n, head = 300_007, 777
    ring, taps, out = uniform(rng, -1, 1, n), uniform(rng, -1, 1, 31), output(n)
    args = [Buffer(ring), int32(n), int32(head), Buffer(taps), int32(taps.size), out]
    want = sum(float(tap) * np.roll(ring, -head - at).astype(float) for at, tap in enumerate(taps))
    return Case([Launch("fir", args, (n,))], [Expect(out, want, taps.size**2 * EPS)])


def binary_descriptors(rng: Generator) -> Case:
    side, n = 512, 16_384
    image, points = rng.integers(0, 256, side**2, uint8), rng.integers(16, side - 16, (n, 2), int32)
    offsets, words = rng.integers(-15, 16, (512, 2)) @ [1, side], output((n, 8), uint32)
    pixels = image[(points @ [1, side])[:, None] + offsets]
    want = np.packbits(pixels[:, ::2] < pixels[:, 1::2], axis=1, bitorder="little")
    args = [Buffer(image), int32(side), Buffer(points), Buffer(offsets.astype(int32)), words]
    want = np.ascontiguousarray(want).view(uint32)
    return Case([Launch("describe", args, (n,))], [Expect(words, want)])


def hex_digits(rng: Generator) -> Case:
    data = rng.integers(0, 256, 2**22, uint8)
    text, want = output(2 * data.size, uint8), np.frombuffer(data.tobytes().hex().encode(), uint8)
    return Case([Launch("spell", [Buffer(data), text], (data.size // 8,))], [Expect(text, want)])


WORKLOADS = [
    rgbe_exposure,
    yin_pitch,
    canny_tiles,
    halfpel_compensate,
    pyramid_down,
    adi_single_items,
    q5_expert_rows,
    su3_plaquette,
    gray_scott,
    factorization_machine,
    stockham_512,
    zfft_radix8_passes,
    batcher_key_value,
    fm_index_search,
    json_escape,
    neighbour_boxes,
    pearson_key_hashes,
    postfix_filters,
    matmul_float16,
    reach_source_masks,
    oil_paint,
    q4_blocks,
    ring_filter,
    binary_descriptors,
    hex_digits,
]
