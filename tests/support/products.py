"""What the tests of matrix products and convolutions share: exact inputs, and epilogues."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx

import tenon
from support.graphs import node


def whole_numbers(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Floats whose products sum exactly in any order."""
    return np.asarray(rng.integers(-3, 4, shape), dtype=np.float32)


def only_step(steps: Sequence[tenon.Step], op: str) -> tenon.Step:
    """The one step that runs `op`, which must be the cpu backend's."""
    (step,) = [step for step in steps if step.op == op]
    assert step.backend == "cpu"
    return step


# Each leads from "p", the product, to "y". It may read "bias", which varies along the axis that the
# op's own bias would, "full", of the output's shape, and the scalars of EPILOGUE_SCALARS.
EPILOGUES: dict[str, Callable[[], list[onnx.NodeProto]]] = {
    "bias": lambda: [node("Add", "p bias")],
    "relu": lambda: [node("Relu", "p")],
    "bias_residual_clip": lambda: [
        node("Add", "bias p", "q"),
        node("Add", "q full", "r"),
        node("Clip", "r low high"),
    ],
    "bias_gelu": lambda: [node("Add", "p bias", "q"), node("Gelu", "q")],
    "hard_swish_then_residual": lambda: [node("HardSwish", "p", "q"), node("Add", "q full")],
    "no_head": lambda: [node("Mul", "p bias", "q"), node("Sub", "full q")],
    "product_used_twice": lambda: [node("Add", "p bias", "q"), node("Max", "q p")],
}

EPILOGUE_SCALARS = {"low": np.float32(-5), "high": np.float32(6)}
