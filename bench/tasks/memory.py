"""Measures peak resident memory, with each runtime in a fresh process."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tenon
from bench.models.workloads import Array, Workload
from bench.runtimes import runner_class, tenon_runner

RUNTIMES = ("tenon", "onnxruntime")


@dataclass
class PeakMemory:
    model: str
    threads: int
    mebibytes: dict[str, float]


def status_mebibytes(key: str) -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[key].split()[0]) / 1024


def _load_and_run(
    runtime: str,
    workload: Workload,
    threads: int,
    runs: Sequence[dict[str, Array]],
    options: tenon.Options,
) -> float:
    tenon_runner.Runner.options = options
    load = runner_class(runtime)
    before = status_mebibytes("VmRSS")
    runner: Any = load(workload, threads)
    for inputs in runs:
        run_on(runner, inputs)
    return status_mebibytes("VmHWM") - before


def run_on(runner: Any, inputs: dict[str, Array]) -> None:
    """Runs one of RUNTIMES on inputs of any shape."""
    if isinstance(runner, tenon_runner.Runner):
        runner.session.run(inputs)
    else:
        runner.session.run(None, inputs)


def growth(
    runtime: str, workload: Workload, threads: int, runs: Sequence[dict[str, Array]]
) -> float:
    """The MiB by which loading and running raise the peak of a process that has the package."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        options = tenon_runner.Runner.options
        return pool.submit(_load_and_run, runtime, workload, threads, runs, options).result()


def measure(workload: Workload, threads: int) -> PeakMemory:
    runs = [workload.inputs] * 3
    peaks = {runtime: growth(runtime, workload, threads, runs) for runtime in RUNTIMES}
    return PeakMemory(workload.name, threads, peaks)
