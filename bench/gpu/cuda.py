"""Times networks in fp16 on an NVIDIA GPU, beside torch.compile.

    python -m bench.gpu.cuda [--models NAME...] [--batches N...]

PyTorch's graph is frozen and replayed as a CUDA Graph, and Tenon is tuned. Tensors stay on the GPU,
and a run is timed from its launch until the host knows that it is done. Each case compiles in a
process of its own; then they take turns with the GPU.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

import tenon
from bench.gpu import cuda_networks
from bench.models.workloads import Array
from bench.runtimes.tenon_runner import PROGRAM
from bench.timing import median_seconds, seconds_of

TOLERANCE = 1e-2
HEADER = """\
| model | batch | Tenon (ms) | torch.compile (ms) | ratio | untuned (ms) | error | torch's error |
|---|--:|--:|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Case:
    name: str
    batch: int

    def inputs(self) -> dict[str, Array]:
        return cuda_networks.inputs(self.name, self.batch)


def compile_in_torch(case: Case) -> tuple[Callable[[], None], Array, Array]:
    """A run, its result, and the network's result in float32."""
    import torch
    import torch._inductor.config

    torch._inductor.config.freezing = True
    torch.backends.cudnn.allow_tf32 = False
    network = cuda_networks.build(case.name).cuda()
    inputs = [torch.from_numpy(array).cuda() for array in case.inputs().values()]
    exact = network(*inputs).cpu().numpy()

    layout = {"memory_format": torch.channels_last}
    halves = [x.to(torch.float16, **layout) if x.is_floating_point() else x for x in inputs]
    compiled = torch.compile(network.half().to(**layout), dynamic=False)
    for _ in range(3):
        compiled(*halves)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compiled(*halves)

    # The graph holds only the addresses of its inputs and weights.
    def run(_kept: object = (halves, compiled)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    run()
    return run, result.float().cpu().numpy(), exact


def load_in_tenon(case: Case, tune: str) -> tenon.Session:
    import torch

    inputs = case.inputs()
    model = tenon.Model(
        cuda_networks.onnx_file(case.name),
        backends="cuda",
        strict=True,
        precision="fp16",
        resident=True,
        shape={key: array.shape for key, array in inputs.items()},
        tune=tune,
    )
    session = tenon.Session(model)
    session.bind({key: torch.from_numpy(array).cuda() for key, array in inputs.items()})
    session.execute()
    return session


def error_of(result: Array, exact: Array) -> float:
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


def measure(case: Case, exported: Any, compiled: Any, turn: Any) -> tuple[str, float]:
    """A row of the table, and Tenon's error. The last three are an event, a barrier and a lock."""
    import torch

    try:
        with torch.no_grad():
            torch_run, torch_result, exact = compile_in_torch(case)
        exported.wait()
        untuned = load_in_tenon(case, "off")
        # This compiles the candidates. Its timings are spoilt by the other processes.
        load_in_tenon(case, "fast")
    finally:
        compiled.wait()
    with turn:
        tuned = load_in_tenon(case, "fast")
        runs = {"tenon": tuned.execute, "torch": torch_run, "untuned": untuned.execute}
        ms = {name: 1e3 * seconds for name, seconds in median_seconds(runs, rounds=4).items()}
        error = max(error_of(session.output(0), exact) for session in (tuned, untuned))
    row = (
        f"| {case.name} | {case.batch} | {ms['tenon']:.3f} | {ms['torch']:.3f} "
        f"| {ms['torch'] / ms['tenon']:.2f} | {ms['untuned']:.3f} "
        f"| {error:.1e} | {error_of(torch_result, exact):.1e} |"
    )
    return row, error


def first_result_seconds(name: str) -> float:
    """The whole life of a process that runs the network once, from a warm cache."""
    flags = ["--generate", "--backends", "cuda", "--precision", "fp16", "--tune", "fast"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(PROGRAM), "run", str(cuda_networks.onnx_file(name)), *flags]

        def run() -> None:
            subprocess.run([*command, "--cache-dir", folder], check=True, capture_output=True)

        run()
        return statistics.median(seconds_of(run) for _ in range(3))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.gpu.cuda",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = cuda_networks.NAMES
    parser.add_argument("--models", nargs="+", default=names, choices=names, metavar="NAME")
    parser.add_argument("--batches", nargs="+", default=[1, 64], type=int, metavar="N")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    cases = [Case(*each) for each in itertools.product(arguments.models, arguments.batches)]
    threads = str(max(2, (os.cpu_count() or 1) // len(cases)))
    for variable in ("OMP_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(variable, threads)
    context = multiprocessing.get_context("spawn")
    workers = len(cases) + len(arguments.models)
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        exported = manager.Event()
        shared = (exported, manager.Barrier(len(cases)), manager.Lock())
        futures = [pool.submit(measure, case, *shared) for case in cases]
        try:
            list(pool.map(cuda_networks.onnx_file, arguments.models))
        finally:
            exported.set()
        print(HEADER, flush=True)
        errors = []
        for case, future in zip(cases, futures, strict=True):
            failure = future.exception()
            row, error = (f"{case} failed: {failure}", np.inf) if failure else future.result()
            print(row, flush=True)
            errors.append(error)
    first = arguments.models[0]
    print(f"\nFirst result of {first} with a warm cache: {first_result_seconds(first):.2f} s")
    return int(not all(error <= TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
