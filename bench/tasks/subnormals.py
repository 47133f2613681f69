"""Products with subnormal weights or activations, against the same products with normal ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import tenon
from bench.models.workloads import Array
from bench.timing import median_seconds

# Scales of the activations and the weights. The least normal float32 is about 1e-38.
SCALES = {
    "normal": (1.0, 1.0),
    "weights": (1.0, 1e-40),
    "activations": (1e-40, 1.0),
    "results": (1e-21, 1e-21),
}


@dataclass(frozen=True)
class Product:
    title: str
    backend: str
    op: str
    activations: tuple[int, ...]
    weights: tuple[int, ...]
    group: int = 1

    def model(self, weights: Array) -> bytes:
        node = helper.make_node(self.op, ["x", "w"], ["y"])
        if self.group != 1:
            node.attribute.append(helper.make_attribute("group", self.group))
        graph = helper.make_graph(
            [node],
            "product",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.activations)],
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(weights, "w")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        return bytes(model.SerializeToString())


PRODUCTS = (
    Product("MatMul 64x256x256", "cpu", "MatMul", (64, 256), (256, 256)),
    Product("Conv 3x3", "cpu", "Conv", (1, 32, 28, 28), (32, 32, 3, 3)),
    Product("Conv 3x3", "bolt", "Conv", (1, 32, 28, 28), (32, 32, 3, 3)),
    Product("Depthwise 3x3", "bolt", "Conv", (1, 64, 56, 56), (64, 1, 3, 3), group=64),
)


def runs(product: Product, kind: str, threads: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    x, weights = (
        (rng.standard_normal(shape) * scale).astype(np.float32)
        for shape, scale in zip((product.activations, product.weights), SCALES[kind], strict=True)
    )
    model = product.model(weights)
    ours = tenon.Session(tenon.Model(model, backends=product.backend, threads=threads))
    ours.bind({"x": x})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    theirs = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return {f"tenon {kind}": ours.execute, f"peer {kind}": lambda: theirs.run(None, {"x": x})}


def _row(product: Product, threads: int, rounds: int) -> str:
    timed = {name: run for kind in SCALES for name, run in runs(product, kind, threads).items()}
    seconds = median_seconds(timed, rounds)
    ratios = (
        ", ".join(
            f"{seconds[f'{runtime} {kind}'] / seconds[f'{runtime} normal']:.2f}"
            for kind in list(SCALES)[1:]
        )
        for runtime in ("tenon", "peer")
    )
    return f"| {product.title} | {product.backend} | {threads} | {' | '.join(ratios)} |"


def report(thread_counts: Sequence[int], rounds: int) -> str:
    lines = [
        "Time with subnormal weights, activations and results, over that with none.",
        "",
        "| Product | Backend | Threads | Tenon | ONNX Runtime |",
        "| --- | --- | --: | --: | --: |",
    ]
    lines += [_row(product, threads, rounds) for product in PRODUCTS for threads in thread_counts]
    return "\n".join(lines)
