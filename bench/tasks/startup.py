"""Times start-up in fresh processes: the load and the first run, less a steady run.

Files are in the page cache, and the runtime's package is imported before the clock starts.
"""

import dataclasses
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tenon
from bench.models import workloads
from bench.models.workloads import Array, Workload
from bench.runtimes import runner_class, tenon_runner
from bench.timing import seconds_of

DEFAULT_NAMES = ("resnet50", "bert_32")
STEADY_RUNS = 3
# For the norm of the difference over the norm of ONNX Runtime's output.
TOLERANCE = 1e-4
PEER = "ONNX Runtime"
PREPARED = "Tenon, prepared"


@dataclasses.dataclass(frozen=True)
class Start:
    """Seconds. The load alone is the steadier figure, since no run is subtracted from it."""

    whole: float
    load: float


def _start(
    runtime: str, workload: Workload, threads: int, options: tenon.Options
) -> tuple[Start, list[Array]]:
    tenon_runner.Runner.options = options
    load = runner_class(runtime)
    start = time.perf_counter()
    runner = load(workload, threads)
    loaded = time.perf_counter() - start
    runner.run()
    first = time.perf_counter() - start
    steady = statistics.median(seconds_of(runner.run) for _ in range(STEADY_RUNS))
    return Start(first - steady, loaded), [np.array(output) for output in runner.outputs()]


def _contenders(workload: Workload, threads: int, folder: Path) -> dict[str, tuple[str, Path]]:
    prepared = folder / "prepared.tenon"
    shapes = {name: array.shape for name, array in workload.inputs.items() if array.ndim}
    options: tenon.Options = {**tenon_runner.Runner.options, "threads": threads, "shape": shapes}
    tenon.convert(workload.model, prepared, prepare=True, **options)
    return {
        PEER: ("onnxruntime", workload.model),
        "Tenon, .onnx": ("tenon", workload.model),
        "Tenon, a copy of prepared": ("tenon", shutil.copyfile(prepared, folder / "copy.tenon")),
        PREPARED: ("tenon", prepared),
    }


def measure(workload: Workload, threads: int, rounds: int) -> dict[str, Start]:
    """Each contender's medians. A wrong answer is an error."""
    times: dict[str, list[Start]] = {}
    expected: list[Array] = []
    with tempfile.TemporaryDirectory() as folder:
        contenders = _contenders(workload, threads, Path(folder))
        for title, (runtime, path) in list(contenders.items()) * rounds:
            job = dataclasses.replace(workload, model=path)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                options = tenon_runner.Runner.options
                start, outputs = pool.submit(_start, runtime, job, threads, options).result()
            expected = expected or outputs
            for got, wanted in zip(outputs, expected, strict=True):
                wide = wanted.astype(np.float64)
                if not np.linalg.norm(got - wide) <= TOLERANCE * np.linalg.norm(wide):
                    raise SystemExit(f"{workload.name}: the outputs of {title} are wrong")
            times.setdefault(title, []).append(start)
    return {
        title: Start(
            statistics.median(each.whole for each in starts),
            statistics.median(each.load for each in starts),
        )
        for title, starts in times.items()
    }


def report(names: Sequence[str], thread_counts: Sequence[int], rounds: int) -> str:
    lines: list[str] = []
    for workload in map(workloads.find, names):
        for threads in thread_counts:
            row = measure(workload, threads, rounds)
            if not lines:
                titles = " | ".join(f"{title}, ms" for title in row)
                lines.append(f"| Model | Threads | {titles} | Prepared over {PEER} |")
                lines.append("| --- |" + " --: |" * (len(row) + 2))
            figures = " | ".join(
                f"{each.whole * 1e3:.0f} ({each.load * 1e3:.1f})" for each in row.values()
            )
            share = row[PREPARED].whole / row[PEER].whole
            lines.append(f"| {workload.name} | {threads} | {figures} | {share:.2f} |")
    return "\n".join([*lines, "", "The load alone is in brackets."])
