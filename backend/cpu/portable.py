"""Compiles a program for every kind of processor and system, so that no user has to."""

from __future__ import annotations

from .. import foreign
from ..compiler import abi
from ..compiler.products import Outcome, Product, Recipe
from ..errors import CLBuildProgramFailureException, CLOutOfResourcesException
from ..quick_dataclasses import replace
from . import binary, builder, compilers
from .compilers import CompilerFailure, Job, Rank
from .runtime import pool


def make(data: bytes) -> bytes:
    """From the binary of any device. Raises CLBuildException if the built-in one cannot run it."""
    recipe = builder.load(data).recipe
    recipe = replace(recipe, units=tuple(map(foreign.with_every_header, recipe.units)))
    try:
        variants = {target: _compile(recipe, target) for target in abi.PORTABLE_TARGETS}
    except CompilerFailure as failure:
        raise CLOutOfResourcesException(f"the binary cannot be made: {failure}") from None
    return binary.encode_portable(recipe, variants)


def _job(function: str, *arguments: object) -> Job:
    return Job(function, lambda: arguments)


def _compile(recipe: Recipe, target: str) -> binary.Variant:
    build = _job("compiler.entry_points:build", recipe, "", target)
    outcome: Outcome = compilers.complete([build], rank=Rank.BUILD)[0]
    if outcome.result is None:
        error = CLBuildProgramFailureException(
            f"a portable binary must build on the built-in device\n{outcome.log}"
        )
        error.log, error.diagnostics = outcome.log, outcome.diagnostics
        raise error
    product, settings = Product.decode(outcome.result), recipe.settings()
    kernels = [
        _job("compiler.entry_points:generate", product.stored_kernel(name), settings, target, ())
        for name in product.kernels
    ]
    threads, *codes = compilers.complete([_job(pool.COMPILE_LIBRARY, "pool", target), *kernels])
    return binary.Variant(threads, outcome.result, codes)
