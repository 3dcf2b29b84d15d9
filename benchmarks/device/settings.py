"""What the bounds checks cost, and what all threads gain over one, on the tuned workloads."""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from remote import HERE, Remote
from spec import load_workloads

ROUNDS = 15
SETTINGS = [("", {}), ("-jocl-unchecked", {}), ("", {"JOCL_THREADS": "1"})]


def slowdowns(remotes: list[Remote], name: str) -> tuple[float, float]:
    """Each ratio is within one short round, which the machine's drift affects alike."""
    for remote in remotes:
        remote.call("prepare", str(HERE / "workloads.py"), name)
        for _ in range(3):  # in which the versions race, and then the winner's variations
            remote.call("round", 20)
            remote.wait_for_rest()
    checks, threads = [], []
    for _ in range(ROUNDS):
        times = []
        for remote in remotes:
            time.sleep(0.01)
            times.append(statistics.median(remote.call("round", 3)))
        default, unchecked, one_thread = times
        checks.append(default / unchecked)
        threads.append(one_thread / default)
    return statistics.median(checks), statistics.median(threads)


def main() -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        remotes = []
        for options, variables in SETTINGS:
            remotes.append(Remote("jocl", options, 60, scratch))
            remotes[-1].env |= {"JOCL_TUNE": "now", **variables}
            stack.callback(remotes[-1].close)
        print(f"{'':16}{'checked/unchecked':>20}{'one thread/all':>20}")
        rows = []
        for name in load_workloads(HERE / "workloads.py"):
            rows.append(slowdowns(remotes, name))
            print(f"{name:16}{rows[-1][0]:20.2f}{rows[-1][1]:20.2f}", flush=True)
        checks, threads = map(statistics.geometric_mean, zip(*rows, strict=True))
        print(f"{'geometric mean':16}{checks:20.2f}{threads:20.2f}")


if __name__ == "__main__":
    main()
