"""Measures one core's multiply-add peak, and a large MatMul and BERT-base as shares of it."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench import native
from bench.models import encoders, workloads
from bench.tasks.speed import Comparison, load_checked
from bench.timing import median_seconds

M, K, N = 512, 768, 3072
BERT_LENGTH = 128
BURST_ROUNDS = 2_000_000


@dataclass
class PeakShare:
    model: str
    peak_gflops: float
    gflops: dict[str, float]
    failures: dict[str, str]


def _compile_burst() -> Callable[[], float]:
    """A function that keeps the core at its peak for a few milliseconds and returns its FLOP."""
    burst = native.compiled("fma_peak.c", "-march=native", "-ffp-contract=fast").fma_burst
    burst.restype = ctypes.c_double
    return lambda: float(burst(ctypes.c_int64(BURST_ROUNDS), ctypes.byref(ctypes.c_float(0.5))))


def _measure(
    workload: workloads.Workload, flops: int, peers: Sequence[str], rounds: int
) -> PeakShare:
    checks = Comparison(workload.name, threads=1)
    runners = load_checked(workload, ["tenon", *peers], checks)
    burst = _compile_burst()
    runs = {name: runner.run for name, runner in runners.items()}
    seconds = median_seconds({"peak": burst, **runs}, rounds)
    gflops = {name: flops / seconds[name] / 1e9 for name in runners}
    return PeakShare(workload.name, burst() / seconds["peak"] / 1e9, gflops, checks.failures)


def measure_all(peers: Sequence[str], rounds: int) -> list[PeakShare]:
    return [
        _measure(workloads.matmul(M, K, N), 2 * M * K * N, peers, rounds),
        _measure(workloads.bert(BERT_LENGTH), encoders.bert_flops(BERT_LENGTH), peers, rounds),
    ]
