"""Builds for the built-in device: from the cache if it can, else in a compiler process."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Mapping, Sequence

from .. import interface
from ..compiler.products import Outcome, Product, Recipe, Unit
from ..errors import CLBuildProgramFailureException, CLOutOfResourcesException
from ..interface import BuildRequest, BuildResult, Cancellation, HostArray
from ..options import SANITIZE, OptionError, parse_options, working_folder
from ..quick_dataclasses import replace
from . import binary, cache, compilers, host
from .compilers import CompilerFailure, Job, Rank
from .kernel_code import ProgramJobs
from .runtime import memory, pool
from .runtime.kernel import Kernel

EMIT_KINDS = ("preprocessed", "ir", "llvm", "asm", "report")


class Code(interface.Code):
    """A program, and the jobs that make its kernels' machine code. Dropping it stops them."""

    def __init__(self, contents: binary.Contents, data: bytes | None = None) -> None:
        """`data` is the binary that `contents` came from, if any."""
        self._data = data
        self.recipe, self.product, codes = contents
        self.binary_type = self.recipe.binary_type
        self.signatures, self.types = self.product.description if self.product else ({}, {})
        self._kernels: dict[str, Kernel] = {}
        self._variables: HostArray | None = None
        self._lock = threading.Lock()
        self.jobs = ProgramJobs(self.product, self.recipe.settings()) if self.product else None
        if self.jobs and codes:
            for job, code in zip(self.jobs.take_all(), codes, strict=False):
                job.finish(code)

    def generate(self, stop: Cancellation) -> BuildResult:
        """Waits for the code of a few kernels, and leaves that of many to the background."""
        assert self.product and self.jobs
        try:
            compilers.complete(self.jobs.awaited(), stop)
        except CompilerFailure as failure:
            return _failed(Outcome.failure(str(failure)))
        self.jobs.start_in_spare_time()
        return BuildResult(self, self.product.log, self.product.diagnostics)

    def to_bytes(self) -> bytes:
        if self._data is None:
            assert self.product and self.jobs
            try:
                codes = compilers.complete(self.jobs.take_all(), rank=Rank.EXPECTED)
            except CompilerFailure as failure:
                raise CLOutOfResourcesException(f"the binary cannot be made: {failure}") from None
            self._data = binary.encode(self.recipe, self.product, codes)
        return self._data

    def create_kernel(self, name: str) -> Kernel:
        """Kernels of one name are one object, so that they share what tuning learns."""
        if name not in self._kernels:
            assert self.jobs
            jobs = self.jobs.of(name)
            if not jobs.has_images and not (job := jobs.soonest()).recall():
                compilers.start([job], Rank.EXPECTED)
            self._kernels.setdefault(name, Kernel(jobs, self._find_variables()))
        return self._kernels[name]

    @property
    def variable_bytes(self) -> int:
        return self.product.variables.size if self.product else 0

    def _find_variables(self) -> HostArray | None:
        assert self.product
        with self._lock:
            if self._variables is None and self.product.variables.size:
                self._variables = memory.create_variables(self.product.variables)
        return self._variables

    def afresh(self) -> Code:
        """The same program, with variables of its own."""
        twin = copy.copy(self)
        twin._kernels, twin._variables = {}, None
        return twin if self.product and self.product.variables.size else self


def load(data: bytes) -> Code:
    """Of this device, or of a driver. Raises CL_INVALID_BINARY."""
    if not data.startswith(binary.ENVELOPE.magic):
        from .. import foreign  # it brings part of the compiler

        return Code(binary.Contents(foreign.for_built_in(data)), data)
    contents, threads = binary.decode(data)
    if threads:
        pool.supply_pool(threads)
    return Code(contents, data)


def build(request: BuildRequest, stop: Cancellation) -> BuildResult:
    inputs = [code for code in request.inputs if isinstance(code, Code)]
    if request.step == "link":
        kind = "library" if "-create-library" in request.options else "executable"
        units = tuple(unit for code in inputs for unit in code.recipe.units)
        return _make(Recipe(kind, units, request.options), request.folder, stop)
    if inputs:
        return _build_binary(inputs[0].afresh(), request.options, stop)
    unit = Unit(request.sources, request.options, dict(request.headers))
    kind = "object" if request.step == "compile" else "executable"
    return _make(Recipe(kind, (unit,)), request.folder, stop)


def _build_binary(code: Code, options: tuple[str, ...], stop: Cancellation) -> BuildResult:
    """The options are checked, but those that made the binary apply."""
    if options:
        try:
            parse_options(options)
        except OptionError as error:
            return _failed(Outcome.failure(str(error), bad_options=True))
    recipe = _sanitized(code.recipe, asked=SANITIZE in options)
    return (
        code.generate(stop) if code.product and recipe is code.recipe else _make(recipe, "", stop)
    )


def _sanitized(recipe: Recipe, asked: bool = False) -> Recipe:
    asked |= os.environ.get("JOCL_SANITIZE", "") not in ("", "0")
    if not asked or recipe.kind != "executable" or SANITIZE in recipe.link_options:
        return recipe
    return replace(recipe, link_options=(*recipe.link_options, SANITIZE))


def _make(recipe: Recipe, folder: str, stop: Cancellation) -> BuildResult:
    recipe = _sanitized(recipe)
    key = cache.key("program", recipe.digest)
    if product := _recall(key, recipe, folder):
        return _code_of(recipe, product).generate(stop)
    outcome = _compile("build", recipe, folder, stop=stop)
    if outcome.result is None:
        return _failed(outcome)
    code = _code_of(recipe, Product.decode(outcome.result))
    assert code.jobs
    compilers.start([job for job in code.jobs.awaited() if not job.recall()], Rank.AWAITED)
    cache.write_soon({key: outcome.result})
    return code.generate(stop)


def _code_of(recipe: Recipe, product: Product) -> Code:
    return Code(binary.Contents(recipe.with_files(product.files), product))


def _recall(key: str, recipe: Recipe, folder: str) -> Product | None:
    data = cache.read(key)
    if data is None:
        return None
    product = Product.decode(data)
    pairs = zip(recipe.units, product.files, strict=True)
    is_fresh = all(unit.files is not None or host.are_current(read, folder) for unit, read in pairs)
    return product if is_fresh else None


def _compile(
    function: str, recipe: Recipe, folder: str, *details: str, stop: Cancellation | None = None
) -> Outcome:
    arguments = recipe, folder or working_folder(), host.vector_level(), *details
    job = Job(f"compiler.entry_points:{function}", lambda: arguments)
    try:
        outcome: Outcome = compilers.complete([job], stop, Rank.BUILD)[0]
    except CompilerFailure as failure:
        return Outcome.failure(str(failure))
    return outcome


def _failed(outcome: Outcome) -> BuildResult:
    return BuildResult(None, outcome.log, outcome.diagnostics, outcome.bad_options)


def emit(
    kind: str,
    sources: Sequence[tuple[str, str]],
    options: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> tuple[str, str]:
    """A program at one of the stages in EMIT_KINDS, and the log. Raises CLBuildException."""
    recipe = Recipe("executable", (Unit(tuple(sources), tuple(options), dict(headers or {})),))
    outcome = _compile("emit", recipe, "", kind)
    if outcome.result is None:
        error = CLBuildProgramFailureException(f"the build failed\n{outcome.log}")
        error.log, error.diagnostics = outcome.log, outcome.diagnostics
        raise error
    return outcome.result.decode("utf-8", "replace"), outcome.log
