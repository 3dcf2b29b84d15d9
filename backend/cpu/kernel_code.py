"""The machine code of one kernel, as jobs for the compiler whose results the cache keeps."""

from __future__ import annotations

import weakref
from functools import partial

from ..compiler.abi import Specialisation
from ..compiler.products import Position, Product
from ..options import Settings
from . import cache, host
from .compilers import Job

Constants = tuple[tuple[int, int], ...]
"""As `Specialisation.constants`."""

FEW_KERNELS = 4
"""The build of a program with no more than this many includes their machine code."""
_LONG_KERNEL = 3000
"""Statements. A longer kernel, or one of many, begins with a draft: code that LLVM makes in under
half the time, and that runs at a half to a fifth of the speed."""
_FORMATS_FACTOR = 4
"""How much shorter a kernel with images gets once their formats are known."""
_MAX_FORMATS = 3
"""A kernel that meets more sets of image formats than this gets code that handles them all."""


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
        self.has_images = any(each.kind == "image" for each in self.signature.parameters)
        self._product, self.settings = product, settings
        self._first: dict[tuple[Constants, bool], Job] = {}
        self._paired: dict[Constants, tuple[Job, Job]] = {}
        """Each draft with the job that has been told to supersede it."""
        length = self.facts.length // (_FORMATS_FACTOR if self.has_images else 1)
        is_costly = len(product.kernels) > FEW_KERNELS or length > _LONG_KERNEL
        self._gets_drafts = is_costly and settings.optimise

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
