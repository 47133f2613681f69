"""Throughput and latency with concurrent sessions, for each way of giving them threads.

Each client is a thread that starts a run as soon as its last one ends. Both runtimes release the
interpreter's lock while they run.
"""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import onnxruntime

from bench import c_api, native
from bench.models.workloads import Array, Workload
from bench.runtimes import onnxruntime_runner
from bench.tasks.speed import TENON_TOLERANCE, relative_error
from bench.timing import seconds_of, wait_until_idle

TURN_SECONDS = 0.5


@dataclass
class Client:
    run: Callable[[], object]
    outputs: Callable[[], list[Array]]


@dataclass
class Serving:
    model: str
    threads: int
    clients: int
    runtime: str
    arrangement: str
    runs: int
    runs_per_second: float
    median_milliseconds: float
    p99_milliseconds: float


def _tenon(workload: Workload, threads: int, count: int) -> dict[str, list[Client]]:
    shapes = [
        f"{name}={'x'.join(map(str, array.shape))}" for name, array in workload.inputs.items()
    ]
    load = functools.partial(c_api.load, workload.model, shape=shapes)
    shared = c_api.Handle("pool_create", threads)
    openmp_for = native.compiled("openmp_for.c", "-fopenmp").openmp_for
    models = {
        "one model, no pool": [load(threads=1)] * count,
        "one model, its own pool": [load(threads=threads)] * count,
        "one model, OpenMP": [load(c_api.Handle("pool_wrap", threads, openmp_for, None))] * count,
        "a model each, a pool each": [load(threads=threads) for _ in range(count)],
        "a model each, one pool": [load(shared) for _ in range(count)],
    }

    def client(model: c_api.Handle) -> Client:
        session = c_api.Session(model, workload.inputs)
        return Client(session.run, session.outputs)

    return {name: list(map(client, each)) for name, each in models.items()}


def _onnxruntime(workload: Workload, threads: int, count: int) -> dict[str, list[Client]]:
    models = {
        "one model, no pool": [onnxruntime_runner.load(workload, 1)] * count,
        "one model, its own pool": [onnxruntime_runner.load(workload, threads)] * count,
        "a model each, a pool each": [
            onnxruntime_runner.load(workload, threads) for _ in range(count)
        ],
    }

    def client(model: onnxruntime.InferenceSession) -> Client:
        binding = onnxruntime_runner.bind(model, workload)
        return Client(lambda: model.run_with_iobinding(binding), binding.copy_outputs_to_cpu)

    return {name: list(map(client, each)) for name, each in models.items()}


def _turn(clients: Sequence[Client], threads: ThreadPoolExecutor) -> tuple[list[float], float]:
    """The seconds of each run, and of the whole turn."""
    gate = threading.Barrier(len(clients))

    def serve(client: Client) -> tuple[list[float], float, float]:
        client.run()
        gate.wait()
        start = time.perf_counter()
        times = [seconds_of(client.run)]
        while time.perf_counter() < start + TURN_SECONDS:
            times.append(seconds_of(client.run))
        return times, start, time.perf_counter()

    wait_until_idle()
    times, starts, ends = zip(*threads.map(serve, clients), strict=True)
    return [each for own in times for each in own], max(ends) - min(starts)


def measure(workload: Workload, threads: int, count: int, rounds: int) -> list[Serving]:
    """Arrangements take turns, and every client's last answer must be ONNX Runtime's."""
    arrangements = {
        (runtime, name): clients
        for runtime, make in {"onnxruntime": _onnxruntime, "tenon": _tenon}.items()
        for name, clients in make(workload, threads, count).items()
    }
    oracle = next(iter(arrangements.values()))[0]
    for clients in arrangements.values():
        for client in clients:
            client.run()  # a failure is raised here, and leaves no client waiting at the gate
    turns: dict[tuple[str, str], list[tuple[list[float], float]]] = {k: [] for k in arrangements}
    with ThreadPoolExecutor(count) as pool:
        for key in list(arrangements) * rounds:
            turns[key].append(_turn(arrangements[key], pool))

    rows = []
    for key, clients in arrangements.items():
        for client in clients:
            if not (error := relative_error(client.outputs(), oracle.outputs())) <= TENON_TOLERANCE:
                raise RuntimeError(f"{key}: its outputs differ from ONNX Runtime's by {error:.1e}")
        times = np.concatenate([own for own, _ in turns[key]]) * 1e3
        rate = len(times) / sum(seconds for _, seconds in turns[key])
        median, p99 = map(float, np.percentile(times, [50, 99]))
        rows.append(Serving(workload.name, threads, count, *key, len(times), rate, median, p99))
    return rows
