"""What a compiler process is asked to do. Each function's result follows from its arguments alone.

`folder` is where the application's relative paths start, and `level` is for `Target.named`.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from functools import partial

from .. import source_text
from ..options import OptionError, Options, Settings, parse_options
from ..signature_json import Description
from . import first_code, ir, lowering, parallel, pipeline, stored
from .abi import Specialisation, Variables
from .builtins import catalogue
from .codegen.llvm import Target
from .excess import refuse_excess
from .frontend import lexer
from .frontend.diagnostics import BuildAbandoned, Reporter
from .frontend.files import Files
from .frontend.preprocessor import preprocess
from .frontend.stream import Stream
from .incremental import Linked, Memory, Rebuild
from .job import Job
from .lowering import linking
from .products import (
    FileRecord,
    Outcome,
    Product,
    Recipe,
    StoredKernel,
    Unit,
    encode_versions,
    takes_images,
)
from .survey import Survey

_REHEARSALS = (
    "(global float *v) { v[get_global_id(0)] += 1; }",
    "(global int *v) { v[v[get_global_id(0)]] = min(max(clamp(*v, 0, 9), v[1]), v[2]); }",
    "(global float4 *v) { v[get_global_id(0)] += dot(*v, clamp(v[1], 0.0f, 1.0f)); }",
    "(global float *v) { *v = sqrt(exp(*v)) + log(fabs(v[1])) + pow(sin(v[2]), cos(v[3])); }",
    "(global float *v, local float *s) { int i = get_local_id(0); s[i] = v[get_global_id(0)];"
    " for (int n = get_local_size(0) / 2; n; n >>= 1) { barrier(CLK_LOCAL_MEM_FENCE);"
    " if (i < n) s[i] += s[i + n]; } if (!i) v[get_group_id(0)] = *s; }",
    "(global uint *v, global const uchar *b, uint n) { uint i = get_global_id(0), sum = 0;"
    " if (i >= n) return; while (i < v[i]) sum += b[i++]; v[get_global_id(0)] = rotate(sum, n);"
    " atomic_inc(v + sum); }",
    "(read_only image2d_t a, sampler_t s, write_only image2d_t b) {"
    " write_imagef(b, (int2)0, read_imagef(a, s, (float2)0)); }",
)
"""Kernels with the commonest features, whose parts a process keeps once it has them."""


class _Build:
    """One pass over a recipe. Each stage raises BuildAbandoned if it has found an error."""

    def __init__(self, recipe: Recipe, folder: str, level: str) -> None:
        self.recipe = recipe
        self.reporter = Reporter()
        self._folder = folder
        self._options = [parse_options(unit.options) for unit in recipe.units]
        self._link_options = parse_options(recipe.link_options, linking=True)
        self._settings, self._target = recipe.settings(), Target.named(level)
        self._files: list[FileRecord] = []
        self._variables = Variables()
        width = self._settings.lanes
        self._survey = Survey(
            width or self._target.lanes,
            is_width_fixed=bool(width),
            may_tile=not self._settings.sanitize,
        )

    def _heed(self, options: Options) -> None:
        self.reporter.no_warnings = options.no_warnings
        self.reporter.warnings_are_errors = options.warnings_are_errors

    def _check(self) -> None:
        if self.reporter.has_errors:
            raise BuildAbandoned

    def _stream(self, index: int) -> Stream:
        unit, options = self.recipe.units[index], self._options[index]
        self._heed(options)
        self.reporter.no_warnings |= unit.files is not None  # they were given at its compilation
        files = Files(unit.files, folder=self._folder)
        stream = preprocess(unit.sources, options, unit.headers, self.reporter, files)
        self._files.append(files.record)
        return stream

    def _modules(self) -> list[lowering.Module]:
        modules = [
            lowering.translate(self._stream(index).tokens(), options, self.reporter)
            for index, options in enumerate(self._options)
        ]
        self._check()
        if self.recipe.units[0].files is not None:
            self._heed(self._link_options)
        return modules

    def _link(self, modules: list[lowering.Module]) -> ir.Program:
        self._check()
        program = linking.link(modules, self.reporter)
        self._check()
        return program

    def _store(self, modules: list[lowering.Module]) -> tuple[list[Linked], Description]:
        """Whatever is wrong with a kernel is found here, and not when its code is generated."""
        program, store = self._link(modules), stored.Store()
        self._variables = program.variables
        kernels = [Linked(kernel.signature, store.add(kernel.entry)) for kernel in program.kernels]
        chooses_image = any(module.chooses_image for module in modules)
        for kernel, linked in zip(program.kernels, kernels, strict=True):
            has_images = takes_images(kernel.signature)
            if (chooses_image and has_images) or self._survey.may_exceed_limits(linked.entry):
                pipeline.quick_version(Job(kernel, self._settings), self._target)
        return kernels, Description({}, program.types)

    def _executable(self) -> tuple[list[Linked], Description, Rebuild | None]:
        if len(self.recipe.units) > 1 or self.recipe.units[0].files is not None:
            return *self._store(self._modules()), None
        (options,), reporter = self._options, self.reporter
        rebuild = Rebuild(stream := self._stream(0), options)
        refuse_excess(stream, rebuild.definitions, reporter)
        if not reporter.has_errors:
            rebuild.skim(options)
            if shares := rebuild.shares(parallel.allowance.processes):
                rebuild.learn(parallel.on_forks([partial(self._study, each) for each in shares]))
        tokens = rebuild.needed_tokens()
        reporter.omitted_before = partial(rebuild.omitted_before, tokens)
        reporter.omitted_exports = rebuild.omitted_exports()
        module = lowering.translate(tokens, options, reporter)
        self._check()
        if not rebuild.confirm(module):
            self.reporter = Reporter()
            self._files.clear()
            return *self._store(self._modules()), None
        kernels, description = self._store([module])
        has_variables = bool(self._variables.size)
        return rebuild.complete(kernels, reporter.diagnostics, has_variables), description, rebuild

    def _study(self, share: Rebuild) -> Memory:
        """Its messages are dropped, since what gave any is built again with the rest."""
        alone, (options,) = copy.copy(self), self._options
        alone.reporter = reporter = Reporter()
        alone._heed(options)
        with contextlib.suppress(BuildAbandoned, ir.CompileError):
            module = lowering.translate(share.needed_tokens(), options, reporter)
            alone._check()
            if share.defines(module):
                kernels, _ = alone._store([module])
                return share.findings(kernels, reporter.diagnostics, bool(alone._variables.size))
        return Memory({}, {})

    def product(self) -> bytes:
        description, facts, parts = Description({}, {}), {}, []
        if self.recipe.kind == "executable":
            kernels, description, rebuild = self._executable()
            signatures = {kernel.signature.name: kernel.signature for kernel in kernels}
            description = description._replace(signatures=signatures)
            facts = {kernel.signature.name: self._survey.facts(*kernel) for kernel in kernels}
            parts = self._survey.parts(
                rebuild.positions if rebuild else lambda part: part.positions
            )
        elif self.recipe.kind == "library":
            linking.check_library(self._modules(), self.reporter)
            self._check()
        else:
            (module,) = self._modules()
            description = Description({each.name: each for each in module.signatures}, module.types)
        log, diagnostics = self.reporter.log, tuple(self.reporter.diagnostics)
        return Product(
            log, diagnostics, description, self._files, facts, parts, self._variables
        ).encode()

    def text(self, kind: str) -> bytes:
        if kind == "preprocessed":
            text = lexer.render(self._stream(0).tokens())
            self._check()
        else:
            from . import listing  # a first build waits for every import at the top

            kernels = self._link(self._modules()).kernels
            text = listing.render(kernels, self._settings, self._target, kind)
        return source_text.encode(text)


def build(recipe: Recipe, folder: str, level: str) -> Outcome:
    """The result is an encoded `Product`."""
    outcome = _attempt(recipe, folder, level, _Build.product)
    if outcome.result:
        parallel.suggest(partial(first_code.begin, outcome.result, recipe.settings(), level))
    return outcome


def emit(recipe: Recipe, folder: str, level: str, kind: str) -> Outcome:
    """The result is UTF-8 text: the "preprocessed" source, or what `listing.render` gives."""
    return _attempt(recipe, folder, level, lambda job: job.text(kind))


def _attempt(recipe: Recipe, folder: str, level: str, make: Callable[[_Build], bytes]) -> Outcome:
    result = None
    try:
        job = _Build(recipe, folder, level)
        with contextlib.suppress(BuildAbandoned):
            try:
                result = make(job)
            except ir.CompileError as error:
                job.reporter.error(error.site, str(error))
    except OptionError as error:
        return Outcome.failure(str(error), bad_options=True)
    return Outcome(result, job.reporter.log, tuple(job.reporter.diagnostics))


def generate(
    kernel: StoredKernel,
    settings: Settings,
    level: str,
    constants: tuple[tuple[int, int], ...],
    is_draft: bool = False,
) -> bytes:
    """A kernel's first code, for any launch that has the given `Specialisation.constants`.

    A draft is the same program with the least of LLVM's work, so either can stand in for the other.
    """
    order = first_code.Order(kernel, settings, level, constants, is_draft)
    return encode_versions([first_code.make(order)])


def specialise(
    kernel: StoredKernel,
    settings: Settings,
    level: str,
    launch: Specialisation,
    wanted: range,
    is_draft: bool = False,
    is_varied: bool = False,
) -> bytes:
    """Tuned versions of a kernel, as many as are within the limits."""
    from . import specialising

    restored, target, versions = stored.restore(kernel), Target.named(level), []
    with contextlib.suppress(ir.CompileError):
        for version in specialising.specialise(
            restored, launch, settings, target, wanted, is_draft, is_varied
        ):
            versions.append(version)
    return encode_versions(versions)


def load() -> None:
    """Importing this module is what a new process spends most of its time on."""
    catalogue.names()  # every build asks for them


def rehearse(step: int, level: str) -> bool:
    """Spares later builds some of their work, in a few hundredths of a second.

    Returns whether there is another step.
    """
    source = f"kernel void k{_REHEARSALS[step]}"
    recipe = Recipe("executable", (Unit((("", source),), (), {}),))
    outcome = _attempt(recipe, "", level, _Build.product)
    assert outcome.result
    if "image" not in source:  # that code is made for a launch's own formats
        generate(Product.decode(outcome.result).stored_kernel("k"), Settings(), level, ())
    return step + 1 < len(_REHEARSALS)
