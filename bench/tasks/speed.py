"""Runs one workload on Tenon and its peers: first compares the outputs, then times the runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bench.models.workloads import Array, Workload
from bench.runtimes import TITLES, runner_class
from bench.runtimes.runner import Base
from bench.timing import median_seconds

TENON_TOLERANCE = 1e-4
# A peer may approximate a function such as GELU. It is timed, and the report gives its error.
PEER_TOLERANCE = 1e-2
# Of a quantised model's outputs, the share that may be off by over a tenth of their range.
QUANTISED_TOLERANCE = 0.02


@dataclass
class Comparison:
    model: str
    threads: int
    milliseconds: dict[str, float] = field(default_factory=dict)
    # Against the oracle, for the worst output: relative_error, or share_far_off if it is quantised.
    errors: dict[str, float] = field(default_factory=dict)
    # Why a runtime was not timed.
    failures: dict[str, str] = field(default_factory=dict)

    def fastest_peer(self) -> str | None:
        peers = [name for name in self.milliseconds if name != "tenon"]
        return min(peers, key=self.milliseconds.__getitem__, default=None)

    def speedup(self) -> float | None:
        """The fastest peer's time over Tenon's."""
        peer = self.fastest_peer()
        if peer is None or "tenon" not in self.milliseconds:
            return None
        return self.milliseconds[peer] / self.milliseconds["tenon"]


def relative_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """Shapes are not compared, since some peers drop the batch axis."""
    errors = []
    for got, wanted in zip(actual, expected, strict=True):
        wide = wanted.astype(np.float64)
        difference = got.reshape(wide.shape) - wide
        errors.append(np.linalg.norm(difference) / (np.linalg.norm(wide) or 1.0))
    return float(np.max(errors))


def share_far_off(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    shares = []
    for got, wanted in zip(actual, expected, strict=True):
        wide = wanted.astype(np.float64)
        shares.append(np.mean(~(np.abs(got.reshape(wide.shape) - wide) <= np.ptp(wide) / 10)))
    return float(np.max(shares))


def _outputs(runner: Base) -> list[Array]:
    """Those of a second run, which is the kind that is timed."""
    runner.run()
    runner.run()
    return runner.outputs()


def load_checked(workload: Workload, names: Sequence[str], result: Comparison) -> dict[str, Base]:
    """The runners that give ONNX Runtime's answer, or LiteRT's. `result` learns about them all."""
    oracle_name = "litert" if workload.is_tflite else "onnxruntime"
    oracle = runner_class(oracle_name)(workload, result.threads)
    measure = share_far_off if workload.is_quantised else relative_error
    expected = _outputs(oracle)
    runners = {}
    for name in names:
        try:
            is_oracle = name == oracle_name
            runner = oracle if is_oracle else runner_class(name)(workload, result.threads)
            error = measure(_outputs(runner), expected)
        except Exception as failure:
            result.failures[name] = " ".join(str(failure).split())[:300] or repr(failure)
            continue
        tolerance = TENON_TOLERANCE if name == "tenon" else PEER_TOLERANCE
        if error <= (QUANTISED_TOLERANCE if workload.is_quantised else tolerance):
            result.errors[name] = error
            runners[name] = runner
        else:
            result.failures[name] = (
                f"its outputs differ from {TITLES[oracle_name]}'s by {error:.1e}"
            )
    return runners


def compare(workload: Workload, peers: Sequence[str], threads: int, rounds: int) -> Comparison:
    result = Comparison(workload.name, threads)
    readers = [name for name in peers if name == "litert" or not workload.is_tflite]
    runners = load_checked(workload, ["tenon", *readers], result)
    medians = median_seconds({name: runner.run for name, runner in runners.items()}, rounds)
    result.milliseconds = {name: seconds * 1e3 for name, seconds in medians.items()}
    return result
