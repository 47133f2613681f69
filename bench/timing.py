"""Times several functions in interleaved turns, so that a noisy machine treats them alike."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping

TURN_SECONDS = 0.05
MIN_RUNS_IN_TURN = 2


def wait_until_idle() -> None:
    """Returns once no thread of this process is spinning, as pools do for a while after work."""
    nap = 0.005
    deadline = time.perf_counter() + 1
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return
    print("warning: a thread pool is still spinning after a second", file=sys.stderr)


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _turn(run: Callable[[], object]) -> list[float]:
    """An untimed run wakes the pool and fills the caches; timed runs follow."""
    wait_until_idle()
    run()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while len(times) < MIN_RUNS_IN_TURN or time.perf_counter() < end:
        times.append(seconds_of(run))
    return times


def median_seconds(runs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each function has one turn a round, and each round starts one place further on."""
    names = list(runs)
    times: dict[str, list[float]] = {name: [] for name in names}
    for start in range(rounds):
        for offset in range(len(names)):
            name = names[(start + offset) % len(names)]
            times[name] += _turn(runs[name])
    return {name: statistics.median(samples) for name, samples in times.items()}
