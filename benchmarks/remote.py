"""Drivers in subprocesses: a crash or a hang becomes a `Failure`, and the next call restarts."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

from device.family import family_time

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    """A wrong result, an exception, a crash or a hang in a driver's process."""


class Child:
    """A script of this folder that answers in lines of JSON."""

    def __init__(self, script: str, args: Sequence[str], env: dict[str, str], log: Path) -> None:
        self.log = log
        command, pipe = [sys.executable, str(HERE / script), *args], subprocess.PIPE
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, env=env, bufsize=0
            )
        self.lines: queue.Queue[bytes | None] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"'):
                    self.lines.put(line)
        self.lines.put(None)

    def send(self, request: Sequence[Any]) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # `receive` reports the death
            self.process.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self, timeout: float) -> Any:
        try:
            line = self.lines.get(timeout=timeout)
        except queue.Empty:
            self.close(patience=0)
            raise Failure(f"hung: no answer in {timeout:g} s") from None
        if line is None:
            self.close()
            last_words = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise Failure(f"crashed with status {self.process.returncode} {last_words}".strip())
        reply = json.loads(line)
        if "error" in reply:
            raise Failure(reply["error"])
        return reply["value"]

    def close(self, patience: float = 5) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Remote:
    """One driver's long-lived worker. Everything it writes goes under `scratch`."""

    def __init__(self, name: str, options: str, timeout: float, scratch: Path) -> None:
        self.name, self.options, self.timeout = name, options, timeout
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.child: Child | None = None
        self.env = {
            **os.environ,
            **self._own_runtime_only(),
            "PYTHONPATH": os.pathsep.join([str(HERE), *_inherited_path()]),
            "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),  # as if installed, for everyone
            "PYTHONDONTWRITEBYTECODE": "",
            "OPENBLAS_NUM_THREADS": "1",  # references must not leave threads spinning
        }

    def _own_runtime_only(self) -> dict[str, str]:
        """Spares a runtime the time to load its rivals, if an ICD file is named after it."""
        vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
        platform = self.name.rpartition(":")[2].lower()
        files = [file for file in vendors.glob("*.icd") if platform in file.name.lower()]
        for file in files:
            shutil.copy(file, self.folder)
        return {"OCL_ICD_VENDORS": str(self.folder)} if files else {}

    def _with_empty_caches(self) -> dict[str, str]:
        names = "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"
        return self.env | {name: tempfile.mkdtemp(dir=self.folder) for name in names}

    def start(self) -> str:
        """Returns the name of the device."""
        self.close()
        self.child = Child("worker.py", [], self._with_empty_caches(), self.folder / "worker.log")
        return str(self.call("open", self.name, self.options))

    def call(self, method: str, *args: Any) -> Any:
        if self.child is None:
            self.start()
        assert self.child
        self.child.send([method, *args])
        try:
            return self.child.receive(self.timeout)
        except Failure:
            self.close()  # a failed kernel may have damaged the process
            raise

    def wait_for_rest(self) -> None:
        """Lets background work such as tuning end, so that it slows no other driver's turn."""
        times: list[int] = []
        while self.child and (len(times) < 2 or times[-1] != times[-2]):
            sleep(0.1 * bool(times))
            times.append(family_time(self.child.process.pid))

    def process_times(self) -> dict[str, float]:
        """From process start to a first result: with empty caches, then with what that left."""
        env, args = self._with_empty_caches(), [self.name, self.options, uuid.uuid4().hex[:12]]
        times = {}
        for state in "process_cold", "process_cached":
            start = perf_counter()
            child = Child("first_result.py", args, env, self.folder / "first_result.log")
            with contextlib.closing(child):
                child.receive(self.timeout)
                times[state] = perf_counter() - start
        return times

    def close(self) -> None:
        if self.child is not None:
            self.child.close()
            self.child = None


def _inherited_path() -> list[str]:
    return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
