"""Shows how time and memory grow with a model's nodes, for graphs of many forms.

Each is loaded, run, explained and destroyed in a fresh process, on a thread with a small stack.
"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tenon
from bench.models.large_graphs import FORMS, TFLITE_FORMS
from bench.tasks.memory import status_mebibytes

SIZES = (10_000, 100_000)
STACK_BYTES = 128 * 1024
STAGES = ("load", "first run", "second run", "explain", "destroy")
# Caches and the allocator's thresholds make linear work look up to about this much worse.
MOST_EXCESS = 2.0


def _walk(path: Path) -> list[float]:
    """The processor seconds of each of STAGES."""
    times = [time.thread_time()]
    model = tenon.Model(path, threads=1)
    times.append(time.thread_time())
    session = tenon.Session(model)
    inputs = {port.name: np.ones(port.hint_shape or (), port.dtype) for port in model.inputs}
    for _ in range(2):
        session.run(inputs)
        times.append(time.thread_time())
    model.steps()
    times.append(time.thread_time())
    del session, model
    times.append(time.thread_time())
    return [float(each) for each in np.diff(times)]


def _measure_here(path: Path) -> list[float]:
    before = status_mebibytes("VmRSS")
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        seconds = thread.submit(_walk, path).result()
    return [*seconds, status_mebibytes("VmHWM") - before]


def measure(build: Callable[[int], bytes], size: int, converts: bool) -> list[float]:
    """The seconds of each of STAGES, and then the MiB by which they raise the peak."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        path.write_bytes(build(size))
        if converts:
            tenon.convert(path, path.with_suffix(".tenon"))
            path = path.with_suffix(".tenon")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_measure_here, path).result()


def _models() -> Iterable[tuple[str, Callable[[int], bytes], bool]]:
    yield from ((name, build, False) for name, build in FORMS.items())
    yield from ((f"{name}, TFLite", build, False) for name, build in TFLITE_FORMS.items())
    for name in ("products", "inputs and outputs"):
        yield f"{name}, .tenon", FORMS[name], True


def report(sizes: Sequence[int] = SIZES) -> bool:
    """Prints the figures of the larger size, each with its ratio to the smaller's. Returns whether
    the total time and the memory of every model are linear."""
    columns = (*(f"{stage}, s" for stage in STAGES), "peak, MiB")
    print(f"| {sizes[1]:,} nodes (times {sizes[0]:,}) | {' | '.join(columns)} |")
    print("|---|" + "--:|" * len(columns))
    most_ratio = MOST_EXCESS * sizes[1] / sizes[0]
    is_linear = True
    for name, build, converts in _models():
        small, large = (measure(build, size, converts) for size in sizes)
        cells = [f"{b:.3g} ({b / max(a, 1e-6):.0f}x)" for a, b in zip(small, large, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        is_linear &= sum(large[:-1]) < most_ratio * sum(small[:-1])
        is_linear &= large[-1] < most_ratio * small[-1]
    return is_linear
