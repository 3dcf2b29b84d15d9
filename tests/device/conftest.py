"""Fixtures for the device's tests."""

import weakref

import pytest

from jocl.backend.compiler.abi import GEOMETRY_WORDS
from jocl.backend.cpu import compilers, host
from jocl.backend.cpu.runtime import kernel as kernels
from jocl.backend.cpu.runtime import tuning
from jocl.backend.cpu.runtime.queue import Queue


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("JOCL_CACHE_DIR", str(tmp_path / "cache é"))
    monkeypatch.delenv("JOCL_CACHE_SIZE", raising=False)
    return tmp_path / "cache é"


class JobNames(list):
    """Programs that were built before `clear` may still use spare time, and do not count."""

    def __init__(self):
        self.clear()

    def clear(self):
        self.fresh = weakref.WeakSet()
        super().clear()


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs that programs send to the compiler.

    On a loaded machine one that is slow in spare time is begun again, and counts once.
    """
    sent, create, begin = JobNames(), compilers.Job.__init__, compilers._Compiler.begin

    def note_creation(job, *arguments, **keywords):
        create(job, *arguments, **keywords)
        sent.fresh.add(job)

    def note_start(compiler, reference, rank, request, key):
        name, fresh = request.function.partition(":")[2], sent.fresh
        if (job := reference()) in fresh and name != "compile_library":
            fresh.discard(job)
            sent.append("draft" if name == "generate" and request.arguments[-1] is True else name)
        begin(compiler, reference, rank, request, key)

    monkeypatch.setattr(compilers.Job, "__init__", note_creation)
    monkeypatch.setattr(compilers._Compiler, "begin", note_start)
    return sent


@pytest.fixture
def tuning_at_once(monkeypatch):
    """Tuning is on, and does not wait for spare time, of which a test may leave none."""
    monkeypatch.setenv("JOCL_TUNE", "on")
    monkeypatch.setattr(tuning, "_URGENT_NANOSECONDS_PER_BYTE", 0)
    monkeypatch.setattr(tuning, "_LESS_URGENT_NANOSECONDS", tuning.HOT_NANOSECONDS)


def older_levels():
    _, _, level = (host.portable_target() or "").partition("/")
    return {"avx512": ["avx2", "sse2"], "avx2": ["sse2"]}.get(level, [])


@pytest.fixture(params=["", *older_levels()])
def vector_level(request, monkeypatch):
    """Each vector unit that this processor can stand in for, with cache entries of its own."""
    stamp = f"{host.stamp()} {request.param}"
    monkeypatch.setenv("JOCL_ISA", request.param)
    monkeypatch.setattr(host, "stamp", lambda: stamp)


@pytest.fixture
def tallied(monkeypatch):
    """Gives the indices of the parameters that have had a copy or a journal `since` a launch."""
    commands, launch = [], Queue.launch

    def spy(queue, bound, track):
        event = launch(queue, bound, True)
        commands.append(event._command)
        return event if track else None

    def indices(since=0):
        masks = [each.geometry[GEOMETRY_WORDS["tallies"]] for each in commands[since:]]
        return {index for index in range(3) for mask in masks if mask >> index & 1}

    monkeypatch.setattr(Queue, "launch", spy)
    monkeypatch.setattr(kernels, "_MAX_HOST_STEPS", 0)  # the host may stand in for a slow worker
    return indices
