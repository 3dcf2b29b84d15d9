"""Kernels that live on tables, private arrays and 64-bit numbers. Pass this file as --workloads."""

from __future__ import annotations

import hashlib
import zlib
from itertools import pairwise

import numpy as np
from numpy import float32, int32, uint8, uint32, uint64
from numpy.random import Generator

from spec import Buffer, Case, Expect, Launch, output, uniform


def time_warp(rng: Generator) -> Case:
    n, length, band = 6144, 48, 6
    series, query = uniform(rng, -1, 1, n + length), uniform(rng, -1, 1, length)
    earlier = np.full((length + 1, n), np.inf)
    earlier[0] = 0
    for i in range(1, length + 1):
        row = np.full_like(earlier, np.inf)
        for j in range(max(1, i - band), min(length, i + band) + 1):
            best = np.minimum(np.minimum(earlier[j - 1], earlier[j]), row[j - 1])
            row[j] = (query[i - 1] - series[j - 1 : j - 1 + n]) ** 2 + best
        earlier = row
    out = output(n)
    launch = Launch("dtw", [Buffer(series), Buffer(query), out, int32(band)], (n,))
    return Case([launch], [Expect(out, earlier[-1], 1e-5 * earlier[-1])])


def top_k(rng: Generator) -> Case:
    rows, n = 128, 12_000
    logits = rng.standard_normal((rows, n), float32)
    values, ids = output((rows, 8)), output((rows, 8), int32)
    order = np.argsort(-logits, 1, kind="stable")[:, :8]
    launch = Launch("topk_rows", [Buffer(logits), values, ids, int32(n)], (rows * 64,), (64,))
    return Case(
        [launch], [Expect(ids, order), Expect(values, np.take_along_axis(logits, order, 1))]
    )


def modular_power(rng: Generator) -> Case:
    n = 24_576
    odd, out = rng.integers(2**56, 2**63, n, uint64) | uint64(1), output(n, uint64)
    want = np.array([pow(3, each - 1, each) for each in odd.tolist()], uint64)
    return Case([Launch("fermat", [Buffer(odd), out, uint32(3)], (n,))], [Expect(out, want)])


def sobol_points(rng: Generator) -> Case:
    dimensions, n = 24, 50_000
    odd = rng.integers(0, 2**32, (dimensions, 32), uint32) | 1
    directions, index = odd << np.arange(31, -1, -1).astype(uint32), np.arange(n, dtype=uint32)
    gray, points = index ^ index >> 1, np.zeros((dimensions, n), uint32)
    for bit in range(16):
        points ^= directions[:, bit, None] * (gray >> bit & 1)
    out = output((dimensions, n))
    launch = Launch("sobol", [Buffer(directions), out, uint32(n)], (1024, dimensions), (64, 1))
    return Case([launch], [Expect(out, (points >> 8) / 2**24)])


def packet_crc(rng: Generator) -> Case:
    n = 10_000
    starts = np.append(0, rng.integers(40, 1200, n).cumsum()).astype(uint32)
    data, out = rng.integers(0, 256, starts[-1], uint8), output(n, uint32)
    want = np.array([zlib.crc32(data[start:end]) for start, end in pairwise(starts)], uint32)
    launch = Launch("crc32_packets", [Buffer(data), Buffer(starts), out, uint32(n)], (n,), (64,))
    return Case([launch], [Expect(out, want)])


def keccak(rng: Generator) -> Case:
    n, constants, register = 20_480, [0] * 24, 1
    for round, bit in np.ndindex(24, 7):
        constants[round] |= (register & 1) << (1 << bit) - 1
        register = register << 1 ^ (0x171 if register & 128 else 0)
    messages, out = rng.integers(0, 2**64, (n, 8), uint64), output((n, 4), uint64)
    digests = b"".join(hashlib.sha3_256(message).digest() for message in messages)
    args = [Buffer(messages), out, Buffer(np.array(constants, uint64))]
    want = np.frombuffer(digests, uint64).reshape(n, 4)
    return Case([Launch("sha3_256", args, (n,), (64,))], [Expect(out, want)])


def lorenz_ensemble(rng: Generator) -> Case:
    n, steps, h = 4000, 50, 0.01
    state, forcing = Buffer(rng.normal(2, 3, (10, n)), "inout"), rng.uniform(6, 10, n)

    def slope(x: np.ndarray) -> np.ndarray:
        return (np.roll(x, -1, 0) - np.roll(x, 2, 0)) * np.roll(x, 1, 0) - x + forcing

    x = state.data
    for _ in range(steps):
        first = slope(x)
        second = slope(x + h / 2 * first)
        third = slope(x + h / 2 * second)
        x = x + h / 6 * (first + 2 * (second + third) + slope(x + h * third))
    args = [state, Buffer(forcing), int32(n), int32(steps), np.float64(h)]
    return Case([Launch("rk4", args, (n,), (64,))], [Expect(state, x, 1e-9)])


def batched_cholesky(rng: Generator) -> Case:
    count, n = 2000, 24
    roots, out = uniform(rng, -1, 1, (count, n, n)), output((count, n, n))
    matrices = roots @ roots.swapaxes(1, 2) + 4 * np.eye(n, dtype=float32)
    launch = Launch("potrf_batched", [Buffer(matrices), out], (count * n,), (n,))
    return Case([launch], [Expect(out, np.linalg.cholesky(matrices.astype(float)), 1e-4)])


def _fnv_1a(word: bytes) -> int:
    state = 2166136261
    for letter in word:
        state = (state ^ letter) * 16777619 & 0xFFFFFFFF
    return state


def word_count(rng: Generator) -> Case:
    slots, lengths = 16381, rng.integers(2, 10, 8000)
    words = sorted({rng.integers(97, 123, length, uint8).tobytes() for length in lengths})
    hashes = np.array([_fnv_1a(word) | 1 for word in words], uint32)
    picks = rng.permutation(len(words))[(len(words) ** rng.random(240_000)).astype(int) - 1]
    text = np.frombuffer(b" ".join(words[pick] for pick in picks.tolist()), uint8).copy()
    keys, counts = (Buffer(np.zeros(slots, uint32), "inout") for _ in range(2))
    out, alike = output(len(words), uint32), np.unique(hashes, return_inverse=True)[1]
    counted = [Buffer(text), int32(text.size), keys, counts, uint32(slots)]
    launches = [
        Launch("count_words", counted, (text.size,), (256,)),
        Launch("look_up", [Buffer(hashes), keys, counts, out, uint32(slots)], (len(words),)),
    ]
    return Case(launches, [Expect(out, np.bincount(alike[picks], minlength=len(words))[alike])])


def register_machine(rng: Generator) -> Case:
    n, length = 16384, 64
    code, items = rng.integers(0, 2**16, (n, length), np.uint16), np.arange(n, dtype=uint32)
    reg, out = items + np.arange(8, dtype=uint32)[:, None], output(n, uint32)
    for word in code.T.astype(uint32):
        to, a, b = word >> 3 & 7, reg[word >> 6 & 7, items], reg[word >> 9 & 7, items]
        results = a + b, a - b, a * b, a // np.maximum(b, 1), a ^ b, np.maximum(a, b)
        reg[to, items] = np.choose((word & 7).astype(int), [*results, reg[to, items], word >> 6])
    launch = Launch("execute", [Buffer(code), out, int32(length)], (n,), (64,))
    return Case([launch], [Expect(out, reg[0])])


WORKLOADS = [
    time_warp,
    top_k,
    modular_power,
    sobol_points,
    packet_crc,
    keccak,
    lorenz_ensemble,
    batched_cholesky,
    word_count,
    register_machine,
]
