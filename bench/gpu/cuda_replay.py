"""Times a chain of tiny kernels on an NVIDIA GPU, to show what launching costs in each way.

    python -m bench.gpu.cuda_replay

It needs PyTorch with CUDA, which holds the tensors.
"""

import itertools
import statistics
import time
from collections.abc import Callable

import torch
from onnx import parser

import tenon
from bench.timing import median_seconds

KERNELS = 100
SHAPE = (32, 32)
# The backend's options, and the number of input buffers that take turns.
WAYS = {
    "a graph": ([], 1),
    "a graph, `cuda.overlap=false`": (["cuda.overlap=false"], 1),
    "graphs for 4 buffers in turn": ([], 4),
    "a graph that is updated for each of 8 buffers in turn": ([], 8),
    "`cuda.graphs=false`": (["cuda.graphs=false"], 1),
}


def chain() -> bytes:
    """Softmaxes are not fused."""
    nodes = "\n".join(f"t{i + 1} = Softmax (t{i})" for i in range(KERNELS))
    graph = f"chain (float{list(SHAPE)} t0) => (float[] t{KERNELS}) {{ {nodes} }}"
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    return bytes(model.SerializeToString())


def runner(option: list[str], buffer_count: int, host_seconds: list[float]) -> Callable[[], None]:
    """The function makes one run, and appends how long enqueueing took."""
    model = tenon.Model(chain(), backends="cuda", strict=True, resident=True, option=option)
    session = tenon.Session(model)
    buffers = itertools.cycle([torch.randn(SHAPE, device="cuda") for _ in range(buffer_count)])

    def run() -> None:
        session.bind({"t0": next(buffers)})
        start = time.perf_counter()
        session.enqueue()
        host_seconds.append(time.perf_counter() - start)
        session.wait()

    return run


def main() -> None:
    on_host: dict[str, list[float]] = {name: [] for name in WAYS}
    runs = {name: runner(*way, on_host[name]) for name, way in WAYS.items()}
    whole = median_seconds(runs, rounds=5)
    print("| launched as | enqueue (µs) | bind, enqueue and wait (µs) |\n|---|--:|--:|")
    for name in WAYS:
        print(
            f"| {name} | {statistics.median(on_host[name]) * 1e6:.0f} | {whole[name] * 1e6:.0f} |"
        )


if __name__ == "__main__":
    main()
