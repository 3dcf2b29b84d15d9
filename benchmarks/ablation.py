"""What each of the compiler's optimisations gains: `python benchmarks/ablation.py [NAME ...]`.

Each is left out in turn. The workloads whose code then changes are timed with and without it, as
the best of their tuned versions, and the one that loses most is named. A few optimisations serve
first code, and are timed on that. Two serve the build, and are timed on that of a long kernel.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from drivers import Jocl
from jocl.backend.compiler import listing, lowering, pipeline, specialising
from jocl.backend.compiler.codegen.efforts import Effort
from jocl.backend.compiler.codegen.llvm import Target
from jocl.backend.compiler.frontend.diagnostics import Reporter
from jocl.backend.compiler.frontend.preprocessor import preprocess
from jocl.backend.compiler.ir import Kernel
from jocl.backend.compiler.lowering.linking import link
from jocl.backend.optimisations import Optimisation
from jocl.backend.options import Options, parse_options
from large_programs import cases
from measure import Prepared
from spec import Workload, load_workloads

HERE = Path(__file__).parent
FOLDERS = ".", "more", "applications", "algorithms", "styles", "ports", "idioms"
FILES = [f"{folder}/workloads.py" for folder in FOLDERS]
ENOUGH = 1.25
"""A loss that shows the optimisation to be needed, so that no further workload is tried."""
TUNED = [f"now:{version}" for version in range(5)]
OF_BUILD = {"share-calls", "dead-code"}
UNTIMED = {"stretches", "bypass-caches"}
"""One serves only a build in a compiler process, which short_jobs.py times. The other is only in a
variation, which run.py reaches with ports/large_fade."""
OF_FIRST_CODE = {"scalar-lists", "pairs", "prove-bounds", "gather-bytes"}


def kernels_of(source: str, options: Options) -> list[Kernel]:
    reporter = Reporter()
    tokens = preprocess([("", source)], options, {}, reporter).tokens()
    return link([lowering.translate(tokens, options, reporter)], reporter).kernels


def tuned_text(workload: Workload, option: str) -> list[str]:
    options = parse_options(option.split())
    return [
        f"{module.is_in_order} {module}"
        for kernel in kernels_of(workload.source.read_text(), options)
        for module, _ in specialising.tuned_modules(
            kernel, listing.typical_launch(kernel), options.settings, Target.host()
        )
    ]


def build_time(option: str) -> float:
    options = parse_options(option.split())
    kernels, times = kernels_of(cases()["long_kernel"].source, options), []
    for _ in range(3):
        start = time.process_time()
        written = pipeline.quick_module(kernels, options.settings, Target.host())
        pipeline.compile_quickly(*written, Effort.QUICK)
        times.append(time.process_time() - start)
    return min(times)


def best_time(driver: Jocl, workload: Workload, option: str, modes: list[str]) -> float:
    case, source, times = workload.case(), workload.source.read_text(), []
    for mode in modes:
        os.environ["JOCL_TUNE"] = mode
        times += Prepared(driver, source, case, option, renames=False).round(5)
    return min(times)


def main(arguments: list[str]) -> None:
    """An argument is a name, or NAME:WORKLOAD to try only that workload."""
    workloads = {name: each for file in FILES for name, each in load_workloads(HERE / file).items()}
    driver = Jocl()
    for argument in arguments or [it.value for it in Optimisation if it not in UNTIMED]:
        name, _, only = argument.partition(":")
        option, worst = f"-jocl-disable={name}", (1.0, "none")
        modes = ["off"] if name in OF_FIRST_CODE else TUNED
        titles = [only] if only else list(workloads)
        if name in OF_BUILD:
            titles, worst = [], (build_time(option) / build_time(""), "a long kernel's build")
        for title in titles:
            workload = workloads[title]
            is_unseen = modes != TUNED or name == "steady-arguments"  # in a typical launch's text
            if only or is_unseen or tuned_text(workload, option) != tuned_text(workload, ""):
                without, normal = (
                    best_time(driver, workload, each, modes) for each in (option, "")
                )
                worst = max(worst, (without / normal, title))
                if worst[0] >= ENOUGH:
                    break
        print(f"{name:20}{worst[1]:22}{worst[0]:6.2f} times as long without it", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
