"""Times data movement on an NVIDIA GPU as a share of the driver's own copy, after checking it.

    python -m bench.gpu.cuda_moves [--mebibytes N] [--dtypes float16 float32]

It needs PyTorch with CUDA, which holds the tensors, gives the expected results, and is timed too.
A rate counts the bytes that a move must read and write.
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

import tenon

TARGET = 0.8
ROUNDS = 7
RUNS_IN_TURN = 5


@dataclass
class Move:
    name: str
    op: str
    shapes: Sequence[tuple[int, ...]]
    in_torch: Callable[..., torch.Tensor]
    constants: list[list[int]] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    def model(self, dtype: str) -> bytes:
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        inputs = [
            helper.make_tensor_value_info(f"x{i}", code, s) for i, s in enumerate(self.shapes)
        ]
        constants = [
            numpy_helper.from_array(np.array(numbers, np.int64), f"c{i}")
            for i, numbers in enumerate(self.constants)
        ]
        names = [each.name for each in inputs] + [each.name for each in constants]
        node = helper.make_node(self.op, names, ["y"], **self.attributes)
        output = helper.make_empty_tensor_value_info("y")
        graph = helper.make_graph([node], self.name, inputs, [output], constants)
        opsets = [onnx.OperatorSetIdProto(version=21)]
        return bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def permutation(name: str, shape: tuple[int, ...], order: list[int]) -> Move:
    return Move(name, "Transpose", [shape], lambda x: x.permute(order), [], {"perm": order})


def moves(count: int) -> Iterator[Move]:
    """Each has about `count` elements. Slices and pads start at odd places."""
    image = (count // (256 * 64 * 64), 256, 64, 64)
    halves = [(count // 512, 256)] * 2
    yield Move("concat", "Concat", halves, lambda a, b: torch.cat((a, b), 1), [], {"axis": 1})
    bounds = [[1, 1], [63, 63], [2, 3]]
    yield Move("slice", "Slice", [image], lambda x: x[:, :, 1:63, 1:63], bounds)
    border = [[0, 0, 1, 1, 0, 0, 1, 1]]
    yield Move("pad", "Pad", [image], lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1)), border)
    yield permutation("NCHW to NHWC", image, [0, 2, 3, 1])
    yield permutation("attention heads", (count // (512 * 16 * 64), 512, 16, 64), [0, 2, 1, 3])
    yield Move("add", "Add", [image, image], torch.add)


def device_seconds(runs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Medians of interleaved turns. An untimed run keeps the GPU busy while a turn is enqueued."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            run()
            start.record()
            for _ in range(RUNS_IN_TURN):
                run()
            stop.record()
            stop.synchronize()
            samples[name].append(start.elapsed_time(stop) / 1e3 / RUNS_IN_TURN)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure(move: Move, dtype: str, size: int) -> bool:
    """Prints a row, and returns whether it meets the target."""
    inputs = [torch.randn(s, dtype=getattr(torch, dtype), device="cuda") for s in move.shapes]
    expected = move.in_torch(*inputs).contiguous()
    output = torch.zeros_like(expected)
    session = tenon.Session(
        tenon.Model(move.model(dtype), backends="cuda", strict=True, resident=True)
    )
    session.bind({f"x{i}": tensor for i, tensor in enumerate(inputs)})
    session.bind_outputs({"y": output})
    session.execute()
    if not torch.equal(output, expected):
        raise SystemExit(f"{move.name} in {dtype} gives a wrong result")

    source = torch.randint(256, (size,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    seconds = device_seconds(
        {
            "copy": lambda: target.copy_(source),
            "tenon": session.enqueue,
            "torch": lambda: move.in_torch(*inputs).contiguous(),
        }
    )
    session.wait()
    moved = output.nbytes + sum(min(tensor.nbytes, output.nbytes) for tensor in inputs)
    copy_rate = 2 * size / seconds["copy"]
    share, peer_share = (moved / seconds[name] / copy_rate for name in ("tenon", "torch"))
    print(
        f"| {move.name} | {dtype} | {seconds['tenon'] * 1e3:.3f} | {copy_rate / 1e12:.2f} "
        f"| {share:.0%} | {peer_share:.0%} |",
        flush=True,
    )
    return bool(share >= TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench.gpu.cuda_moves",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--mebibytes", type=int, default=1024)
    parser.add_argument("--dtypes", nargs="+", default=["float16", "float32"])
    arguments = parser.parse_args()
    size = arguments.mebibytes << 20
    print("| move | dtype | time (ms) | copy (TB/s) | Tenon's share | PyTorch's share |")
    print("|---|---|--:|--:|--:|--:|")
    results = [
        measure(move, dtype, size)
        for dtype in arguments.dtypes
        for move in moves(size // np.dtype(dtype).itemsize)
    ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
