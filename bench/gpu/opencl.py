"""Times networks on an OpenCL device, after checking them against ONNX Runtime.

    python -m bench.gpu.opencl [--models NAME...] [--tune EFFORT...] [--precision P...]

Each row takes two processes. The first compiles and tunes into an empty cache. The second starts
from that cache, and gives the time to its first result and the times of its runs.
"""

import argparse
import itertools
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

import tenon
from bench.models import workloads
from bench.runtimes import runner_class
from bench.tasks.speed import TENON_TOLERANCE, relative_error
from bench.timing import median_seconds

TOLERANCES = {"fp32": TENON_TOLERANCE, "fp16": 5e-2}
HEADER = """\
| model | precision | tune | run (ms) | error | first start (s) | second start (s) | redone |
|---|---|---|--:|--:|--:|--:|--:|"""


@dataclass
class Visit:
    """What one process saw."""

    # From having an OpenCL context to having the first result.
    start_seconds: float
    # Programs compiled and candidates timed.
    work_count: int
    run_seconds: float
    outputs: list[workloads.Array]


def visit(workload: workloads.Workload, options: tenon.Options) -> Visit:
    context_opener = workloads.matmul(1, 1, 1).model
    with tempfile.TemporaryDirectory() as folder:
        tenon.Model(context_opener, backends="opencl", option=options["option"], cache_dir=folder)
    lines: list[str] = []
    logged: tenon.Options = {**options, "log": lambda _, line: lines.append(line)}
    start = time.perf_counter()
    session = tenon.Session(tenon.Model(workload.model, **logged))
    session.bind(workload.inputs)
    session.execute()
    start_seconds = time.perf_counter() - start
    work_count = sum("compiled the kernel" in line or "timed " in line for line in lines)
    run_seconds = median_seconds({"tenon": session.execute}, rounds=15)["tenon"]
    return Visit(start_seconds, work_count, run_seconds, session.outputs())


def in_new_process(function: Callable[..., Visit], *arguments: object) -> Visit:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.gpu.opencl",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--models", nargs="+", default=["random_resnet50", "mobilenet_v2"], metavar="NAME")
    add("--tune", nargs="+", default=["off", "fast"], choices=("off", "fast", "exhaustive"))
    add("--precision", nargs="+", default=["fp32"], choices=tuple(TOLERANCES))
    add("--batch", type=int, default=1)
    add("--device", help="as for --option opencl.device")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    print(HEADER, flush=True)
    all_agree = True
    for name in arguments.models:
        workload = workloads.find(name, arguments.batch)
        oracle = runner_class("onnxruntime")(workload, 1)
        oracle.run()
        for precision, effort in itertools.product(arguments.precision, arguments.tune):
            with tempfile.TemporaryDirectory() as folder:
                options: tenon.Options = {
                    "backends": "opencl",
                    "option": [f"opencl.device={arguments.device}"] if arguments.device else [],
                    "shape": {key: array.shape for key, array in workload.inputs.items()},
                    "precision": precision,
                    "tune": effort,
                    "cache_dir": folder,
                }
                first = in_new_process(visit, workload, options)
                second = in_new_process(visit, workload, options)
            error = relative_error(second.outputs, oracle.outputs())
            all_agree &= error <= TOLERANCES[precision]
            print(
                f"| {workload.name} | {precision} | {effort} | {second.run_seconds * 1e3:.3f} "
                f"| {error:.0e} | {first.start_seconds:.1f} | {second.start_seconds:.2f} "
                f"| {second.work_count} |",
                flush=True,
            )
    return int(not all_agree)


if __name__ == "__main__":
    sys.exit(main())
