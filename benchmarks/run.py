"""Times jocl side by side with other OpenCL runtimes; docs/performance.md describes the method."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import report
from remote import HERE, Failure, Remote
from report import Result, Row
from spec import load_workloads

ROUNDS = 3
PAUSE = 0.1  # seconds for the previous runtime's threads to stop spinning

Step = Callable[[Remote, Result], None]


def interleave(remotes: Sequence[Remote], steps: Sequence[Step]) -> Row:
    """Takes each step on every driver in turn, starting with a different driver each time."""
    row = {remote.name: Result() for remote in remotes}
    for turn, step in enumerate(steps):
        first = turn % len(remotes)
        for remote in *remotes[first:], *remotes[:first]:
            result = row[remote.name]
            if result.failure is None:
                time.sleep(PAUSE)
                try:
                    step(remote, result)
                    remote.wait_for_rest()
                except Failure as failure:
                    result.fail(str(failure))
    return row


def time_workload(remotes: Sequence[Remote], path: Path, name: str, repeats: int) -> Row:
    def prepare(remote: Remote, result: Result) -> None:
        result.add("cold", remote.call("prepare", str(path), name))

    def repeat(remote: Remote, result: Result) -> None:
        result.add("run", *remote.call("round", repeats))

    return interleave(remotes, [prepare, *[repeat] * ROUNDS])


def time_overheads(remotes: Sequence[Remote]) -> Row:
    def step(remote: Remote, result: Result) -> None:
        figures = remote.call("overheads")
        time.sleep(PAUSE)
        for metric, value in (figures | remote.process_times()).items():
            result.add(metric, value)

    return interleave(remotes, [step] * ROUNDS)


def benchmark(remotes: Sequence[Remote], args: argparse.Namespace) -> int:
    devices, failures = {}, []
    for remote in remotes:
        try:
            devices[remote.name] = remote.start()
        except Failure as failure:
            failures.append(f"{remote.name} is unavailable: {failure}")
        print(f"{remote.name}: {devices.get(remote.name, 'unavailable')}")
    if not devices:
        sys.exit("\n".join(failures))
    remotes, drivers = [remote for remote in remotes if remote.name in devices], list(devices)

    rows = {}
    print(report.heading("run, ms", drivers))
    for name in args.names:
        rows[name] = time_workload(remotes, args.workloads, name, args.repeats)
        print(report.workload_line(name, rows[name], "run"), flush=True)
    print(*report.summary_lines(rows, drivers, "run"), sep="\n")
    print(report.heading("cold build + run, ms", drivers))
    print(*(report.workload_line(name, row, "cold") for name, row in rows.items()), sep="\n")
    print(*report.summary_lines(rows, drivers, "cold"), sep="\n", flush=True)
    overheads = time_overheads(remotes)
    print(*report.overhead_lines(overheads), sep="\n")

    for name, row in (rows | {"overheads": overheads}).items():
        failures += [f"{name} on {driver}: {r.failure}" for driver, r in row.items() if r.failure]
    for text in failures:
        print(f"FAILED {text}")
    if args.json:
        record = {
            "devices": devices,
            "subject": report.subject_of(drivers),
            "options": args.options,
            "scores": {metric: report.score(rows, drivers, metric) for metric in ("run", "cold")},
            "failures": failures,
            "workloads": rows,
            "overheads": overheads,
        }
        args.json.write_text(json.dumps(record, indent=1, default=asdict) + "\n")
    return 1 if failures else 0


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--drivers", default="jocl,pocl,intel", help="names from drivers.py, comma-separated")
    add("-k", default="", metavar="TEXT", help="only workloads whose name contains TEXT")
    add("--repeats", type=int, default=5, metavar="N", help=f"in each of {ROUNDS} rounds")
    add("--json", type=Path, metavar="FILE", help="also write every sample here, in seconds")
    add("--workloads", type=Path, default=HERE / "workloads.py", metavar="FILE.py")
    add("--options", default="", metavar="TEXT", help="build options, for jocl drivers only")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="when a step counts as hung")
    words = iter(sys.argv[1:])  # build options start with a dash, which argparse would refuse
    args = parser.parse_args([f"{w}={next(words, '')}" if w == "--options" else w for w in words])
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not args.workloads.is_file():
        parser.error(f"no such file: {args.workloads}")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"no such folder: {args.json.parent}")
    args.names = [name for name in load_workloads(args.workloads) if args.k in name]
    if not args.names:
        parser.error(f"no workload matches {args.k!r}")
    return args


def main() -> int:
    args = parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jocl-bench-")))
        remotes = []
        for name in dict.fromkeys(filter(None, args.drivers.split(","))):
            options = args.options if report.is_jocl(name) else ""
            remotes.append(Remote(name, options, args.timeout, scratch))
            stack.callback(remotes[-1].close)
        return benchmark(remotes, args)


if __name__ == "__main__":
    sys.exit(main())
