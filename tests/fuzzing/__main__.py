"""The command for long runs. The first source to fail in each way is reduced and printed."""

import argparse
import os
import re
import sys
import tempfile

import jocl

from ..differential.generator import generate
from .mutation import complaint, embedded_sources, mutate, reduce, source_files


def kind_of(log):
    return log and re.sub(r"\d+|'.*'", "", log.strip().splitlines()[-1])


def fuzz(context, seeds):
    """How many seeds failed."""
    corpus = source_files("samples", "tests") + embedded_sources("jocl", "samples", "tests")
    corpus += [generate(seed).source for seed in range(20)]
    kinds = []
    for seed in seeds:
        source = mutate(seed, corpus)
        kind = kind_of(complaint(context, source))
        if kind and kind not in kinds:
            source = reduce(source, lambda text, k=kind: kind_of(complaint(context, text)) == k)
            print(f"---- seed {seed}\n{source}\n----\n{complaint(context, source)}", flush=True)
        kinds.append(kind)
    return sum(map(bool, kinds))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing", description=__doc__)
    parser.add_argument("--seeds", default="0:1000", help="FIRST:END")
    seeds = range(*map(int, parser.parse_args().seeds.split(":")))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        platform = jocl.CLPlatform.list_platforms(backend="llvmlite")[0]
        with jocl.CLContext.create(platform=platform) as context:
            failed = fuzz(context, seeds)
    print(f"{len(seeds)} sources, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
