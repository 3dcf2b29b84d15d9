"""Filters, build configurations, many devices at once, and dispatchers to event loops."""

from ..callbacks.dispatchers import AsyncioDispatcher, QtDispatcher, TkDispatcher
from ..futures import CLFuture
from .barrier import MultiQueueBarrier
from .builder import CLProgramBuilder
from .filters import CLDeviceFilters, CLPlatformFilters
from .info import CLInfo
from .multi_context import CLMultiContext
from .pool import (
    CLCommandQueuePool,
    CLQueueContext,
    CLQueueContextFactory,
    CLSimpleQueueContext,
    CLTask,
)

__all__ = [
    "AsyncioDispatcher",
    "CLCommandQueuePool",
    "CLDeviceFilters",
    "CLFuture",
    "CLInfo",
    "CLMultiContext",
    "CLPlatformFilters",
    "CLProgramBuilder",
    "CLQueueContext",
    "CLQueueContextFactory",
    "CLSimpleQueueContext",
    "CLTask",
    "MultiQueueBarrier",
    "QtDispatcher",
    "TkDispatcher",
]
