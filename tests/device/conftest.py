"""Fixtures for the device's tests."""

import pytest

from jocl.backend.cpu.process import Process
from jocl.backend.cpu.runtime import tuning


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("JOCL_CACHE_DIR", str(tmp_path / "cache é"))
    monkeypatch.delenv("JOCL_CACHE_SIZE", raising=False)
    return tmp_path / "cache é"


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs that programs send to the compiler.

    On a loaded machine one that is slow in spare time is begun again, and counts once.
    """
    sent, running, ask = [], [], Process.ask

    def spy(self, request):
        name = request.function.partition(":")[2]
        is_again = request._replace(in_spare_time=True) in running
        if name not in ("load", "rehearse", "compile_library") and not is_again:
            sent.append("draft" if name == "generate" and request.arguments[-1] is True else name)
        running.append(request)
        try:
            return ask(self, request)
        finally:
            running.remove(request)

    monkeypatch.setattr(Process, "ask", spy)
    return sent


@pytest.fixture
def tuning_at_once(monkeypatch):
    """Tuning is on, and does not wait for spare time, of which a test may leave none."""
    monkeypatch.setenv("JOCL_TUNE", "on")
    monkeypatch.setattr(tuning, "_URGENT_NANOSECONDS_PER_BYTE", 0)
    monkeypatch.setattr(tuning, "_LESS_URGENT_NANOSECONDS", tuning.HOT_NANOSECONDS)
