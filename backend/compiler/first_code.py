"""A kernel's first code, which a process may begin before it is asked to.

A small program's build waits for its code. The application first has to hear of the build's result
and look in its cache, and meanwhile the process writes the LLVM text that it expects to be needed.
"""

from __future__ import annotations

from typing import NamedTuple

from ..options import Settings
from . import pipeline, stored
from .abi import KernelCode, MachineCode, Specialisation
from .codegen.efforts import Effort
from .codegen.llvm import Target
from .codegen.text import Module
from .products import Product, StoredKernel

_Written = tuple[Module, dict[str, KernelCode]]


class Order(NamedTuple):
    """As the arguments of `entry_points.generate`."""

    kernel: StoredKernel
    settings: Settings
    level: str
    constants: tuple[tuple[int, int], ...] = ()
    is_draft: bool = False

    def write(self) -> _Written:
        kernels, target = [stored.restore(self.kernel)], Target.named(self.level)
        launch = Specialisation(None, (1, 1, 1), self.constants)
        return pipeline.quick_module(kernels, self.settings, target, launch, self.is_draft)


_begun: dict[str, tuple[Order, _Written]] = {}
_latest_digests: set[str] = set()


def begin(encoded: bytes, settings: Settings, level: str) -> None:
    """For the first kernel of a `Product` that is short, and that the build before did not have."""
    product = Product.decode(encoded)
    new = [name for name in product.awaited if product.kernels[name].digest not in _latest_digests]
    _latest_digests.clear()
    _latest_digests.update(product.kernels[name].digest for name in product.awaited)
    _begun.clear()
    if new and not product.is_costly(new[0]):
        order = Order(product.stored_kernel(new[0]), settings, level)
        _begun[new[0]] = order, order.write()


def make(order: Order) -> MachineCode:
    expected, written = _begun.pop(order.kernel.signature.name, (None, None))
    module, codes = written if written and expected == order else order.write()
    return pipeline.compile_quickly(
        module, codes, Effort.MINIMAL if order.is_draft else Effort.QUICK
    )
