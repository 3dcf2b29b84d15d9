"""A quick slice of the mutation fuzzer."""

from differential.generator import generate

import jocl

from .mutation import complaint, mutate, source_files


def test_a_damaged_source_builds_or_fails_with_a_position():
    corpus = source_files("samples") + [generate(seed).source for seed in range(8)]
    platform = jocl.CLPlatform.list_platforms(backend="llvmlite")[0]
    with jocl.CLContext.create(platform=platform) as context:
        complaints = {seed: complaint(context, mutate(seed, corpus)) for seed in range(100)}
    assert {seed: text for seed, text in complaints.items() if text} == {}
