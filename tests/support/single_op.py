"""A model of one node, with its inputs.

(y,) = SingleOp("Gather", data, indices, axis=1).on_reference()
"""

from functools import cached_property

import numpy as np
from onnx.reference import ReferenceEvaluator

from support.graphs import OPSET, make_model, node, run_onnxruntime, run_reference


def int64(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


def float32(*numbers: float) -> np.ndarray:
    return np.array(numbers, np.float32)


class SingleOp:
    """Every operand is an input of the graph, so that nothing is folded. None omits one."""

    def __init__(self, op: str, *operands, outputs: int = 1, opset: int = OPSET, **attributes):
        names = ["" if array is None else f"x{i}" for i, array in enumerate(operands)]
        self.inputs = {
            name: np.asarray(array) for name, array in zip(names, operands, strict=True) if name
        }
        self.node = node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
        self.opset = opset

    @cached_property
    def model(self) -> bytes:
        return self.model_with()

    def model_with(self, **graph_options) -> bytes:
        return make_model([self.node], self.inputs, opset=self.opset, **graph_options)

    def on_reference(self) -> list[np.ndarray]:
        return run_reference(self.model, self.inputs)

    def on_onnxruntime(self) -> list[np.ndarray]:
        return run_onnxruntime(self.model, self.inputs)

    def on_onnx_evaluator(self) -> list[np.ndarray]:
        return [np.asarray(each) for each in ReferenceEvaluator(self.model).run(None, self.inputs)]
