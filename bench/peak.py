"""Measures one core's multiply-add peak, and a large MatMul as a share of it."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import workloads
from .speed import Comparison, load_checked
from .timing import median_seconds

M, K, N = 512, 768, 3072
BURST_ROUNDS = 2_000_000


@dataclass
class PeakShare:
    model: str
    peak_gflops: float
    gflops: dict[str, float]
    failures: dict[str, str]


def _compile_burst() -> Callable[[], float]:
    """A function that keeps the core at its peak for a few milliseconds and returns its FLOP."""
    source = Path(__file__).with_name("fma_peak.c")
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/fma_peak.so"
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        burst = ctypes.CDLL(library).fma_burst
    burst.restype = ctypes.c_double
    return lambda: float(burst(ctypes.c_int64(BURST_ROUNDS), ctypes.byref(ctypes.c_float(0.5))))


def measure(peers: Sequence[str], rounds: int) -> PeakShare:
    workload = workloads.matmul(M, K, N)
    checks = Comparison(workload.name, threads=1)
    runners = load_checked(workload, ["tenon", *peers], checks)
    burst = _compile_burst()
    runs = {name: runner.run for name, runner in runners.items()}
    seconds = median_seconds({"peak": burst, **runs}, rounds)
    gflops = {name: 2 * M * K * N / seconds[name] / 1e9 for name in runners}
    return PeakShare(workload.name, burst() / seconds["peak"] / 1e9, gflops, checks.failures)
