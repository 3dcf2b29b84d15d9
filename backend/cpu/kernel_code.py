"""Jobs that make the machine code of a program's kernels. The cache keeps their results."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from functools import partial
from itertools import islice

from ..compiler.abi import Specialisation
from ..compiler.products import Position, Product
from ..options import Settings
from . import cache, compilers, host
from .compilers import Job, Rank

Constants = tuple[tuple[int, int], ...]
"""As `Specialisation.constants`."""

_MAX_FORMATS = 3
"""A kernel that meets more sets of image formats than this gets code that handles them all."""
_ALL_FORMATS_DELAY = 2.0
"""Seconds. Code for every image format is long and seldom needed, so it lets tuning go first."""
_BATCH = 50
"""Kernels whose jobs for spare time are made together. The objects for hundreds at once would set
off a full garbage collection, which stops the application's threads too."""


def _supersede(draft: weakref.ref[Job], ordinary: weakref.ref[Job]) -> None:
    """A draft that has been overtaken, as when a binary is made, need not be compiled."""
    waiting, made = draft(), ordinary()
    if waiting and made and not made.failure:
        waiting.finish(made.result)


def _arguments(
    product: Product, name: str, settings: Settings, *details: object
) -> tuple[object, ...]:
    return product.stored_kernel(name), settings, host.vector_level(), *details


class KernelJobs:
    """Each job gives what `products.decode_versions` reads. Dropping this stops them."""

    def __init__(self, product: Product, name: str, settings: Settings) -> None:
        self.signature = product.description.signatures[name]
        self.facts = product.kernels[name]
        self.has_images = product.has_images(name)
        self._product, self.settings = product, settings
        self._first: dict[tuple[Constants, bool], Job] = {}
        self._paired: dict[Constants, tuple[Job, Job]] = {}
        """Each draft with the job that has been told to supersede it."""
        self._gets_drafts = product.is_costly(name) and settings.optimise

    def position(self, site: Position) -> Position:
        return self._product.position(self.signature.name, site)

    def generic(self) -> Job:
        """Quickly made code that is good for any launch."""
        return self._first_code((), is_draft=False)

    def ordinary(self, constants: Constants) -> Job:
        """The first code for a launch. That for its own image formats is short."""
        return self._first_code(self._suitable(constants), is_draft=False)

    def soonest(self, constants: Constants = ()) -> Job:
        """That, or else a draft of it if the kernel gets one."""
        ordinary = self.ordinary(constants)
        if not self._gets_drafts or ordinary.recall():
            return ordinary
        draft = self._first_code(suitable := self._suitable(constants), is_draft=True)
        if self._paired.get(suitable) != (draft, ordinary):
            self._paired[suitable] = draft, ordinary
            ordinary.when_done(partial(_supersede, weakref.ref(draft), weakref.ref(ordinary)))
        return draft

    def _suitable(self, constants: Constants) -> Constants:
        known = {each for each, _ in list(self._first)}
        if constants in known or not constants:
            return constants
        is_generic = not self.has_images or len(known) > _MAX_FORMATS or self.generic().recall()
        return () if is_generic else constants

    def _first_code(self, constants: Constants, *, is_draft: bool) -> Job:
        key = constants, is_draft
        job = self._first.get(key) or self._first.setdefault(key, self._job("generate", *key))
        if job.failure:  # the compiler may only have been killed
            job = self._first[key] = self._job("generate", *key)
        return job

    def tuned(self, launch: Specialisation, wanted: range, *, is_draft: bool = False) -> Job:
        return self._job("specialise", launch, wanted, is_draft)

    def variations(self, launch: Specialisation, number: int) -> Job:
        """Of the tuned version of that number."""
        is_draft, is_varied = False, True
        return self._job("specialise", launch, range(number, number + 1), is_draft, is_varied)

    def key(self, *details: object) -> str:
        return cache.key(self.facts.digest, repr(self.settings), repr(details))

    def _job(self, function: str, *details: object) -> Job:
        # Not a closure, whose many cells would bring on a full garbage collection sooner.
        arguments = partial(_arguments, self._product, self.signature.name, self.settings, *details)
        return Job(f"compiler.entry_points:{function}", arguments, self.key(function, *details))


class ProgramJobs:
    """The jobs of all a program's kernels, made as they are needed. Dropping this stops them."""

    def __init__(self, product: Product, settings: Settings) -> None:
        self._product, self._settings = product, settings
        self._kernels: dict[str, KernelJobs] = {}
        self._has_all_generic = False

    def of(self, name: str) -> KernelJobs:
        return self._kernels.get(name) or self._kernels.setdefault(
            name, KernelJobs(self._product, name, self._settings)
        )

    def take_all(self) -> list[Job]:
        """Each kernel's generic job. The caller sees to them, so none is left for spare time."""
        self._has_all_generic = True
        return [self.of(name).generic() for name in self._product.kernels]

    def awaited(self) -> list[Job]:
        """Those that the build has to wait for."""
        return [self.of(name).soonest() for name in self._product.awaited]

    def start_in_spare_time(self) -> None:
        for with_images, delay in (False, 0.0), (True, _ALL_FORMATS_DELAY):
            ProgramJobs._start_batch(weakref.ref(self), self._names(with_images=with_images), delay)

    def _names(self, *, with_images: bool) -> Iterator[str]:
        product = self._product
        return iter([name for name in product.kernels if product.has_images(name) == with_images])

    @staticmethod
    def _start_batch(
        reference: weakref.ref[ProgramJobs], names: Iterator[str], delay: float = 0.0
    ) -> None:
        """The end of each batch starts the next."""
        program = reference()
        while program and not program._has_all_generic and (batch := [*islice(names, _BATCH)]):
            kernels = map(program.of, batch)
            jobs = [each.generic() if each.has_images else each.soonest() for each in kernels]
            compilers.start(jobs, Rank.SPARE_TIME, delay)
            if pending := [job for job in jobs if not job.is_done]:
                pending[-1].when_done(partial(ProgramJobs._start_batch, reference, names))
                return
