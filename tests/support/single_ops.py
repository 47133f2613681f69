"""Runs one op in each way that changes its lowering: with more or less known when it loads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import tenon
from support.graphs import assert_close, make_model, node, run_onnxruntime, run_reference, run_tenon


def ints(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


@dataclass
class SingleOp:
    """A node and its operands, of which None is omitted."""

    node: onnx.NodeProto
    inputs: dict[str, np.ndarray]
    opset: int

    def model(self, **options) -> bytes:
        return make_model([self.node], self.inputs, opset=self.opset, **options)

    def run(self) -> list[np.ndarray]:
        return run_tenon(self.model(), self.inputs)

    def on_onnxruntime(self) -> list[np.ndarray]:
        return run_onnxruntime(self.model(), self.inputs)

    def on_onnx_evaluator(self) -> list[np.ndarray]:
        results = ReferenceEvaluator(self.model()).run(None, self.inputs)
        return [np.asarray(result) for result in results]

    def variants(self, ranked: Sequence[int], fixed: Sequence[int]):
        """Each way's name, model and inputs."""
        yield "static shapes", self.model(), self.inputs
        symbols = {
            name: [f"{name}_{axis}" for axis in range(array.ndim)]
            for name, array in self.inputs.items()
            if int(name[1:]) not in fixed
        }
        yield "symbolic dimensions", self.model(shapes=symbols), self.inputs
        no_ranks = {
            name: dims if int(name[1:]) in ranked else None for name, dims in symbols.items()
        }
        yield "unknown ranks", self.model(shapes=no_ranks), self.inputs
        first, *others = self.inputs
        if others:
            fed = {first: self.inputs[first]}
            constants = {name: self.inputs[name] for name in others}
            model = make_model([self.node], fed, opset=self.opset, constants=constants)
            yield "constant operands", model, fed

    def check(
        self,
        expected: Sequence[np.ndarray] | None = None,
        *,
        ranked: Sequence[int] = (),
        fixed: Sequence[int] = (),
        **tolerances: float,
    ) -> None:
        """Every way gives `expected`, or else what ONNX Runtime gives.

        The op needs to know the ranks of the `ranked` inputs, and the shapes of the `fixed` ones.
        """
        expected = self.on_onnxruntime() if expected is None else [np.asarray(x) for x in expected]
        for way, model, inputs in self.variants(ranked, fixed):
            for run in (run_reference, run_tenon):
                try:
                    assert_close(run(model, inputs), expected, **tolerances)
                except (AssertionError, tenon.Error) as failure:
                    failure.add_note(f"with {way}, in {run.__name__}")
                    raise

    def check_refused(self, cause: str) -> None:
        """Loading fails with a message that names the op and `cause`."""
        with pytest.raises(tenon.Error) as refusal:
            tenon.Model(self.model())
        assert refusal.value.status in (tenon.Status.INVALID_MODEL, tenon.Status.UNSUPPORTED)
        assert self.node.op_type in str(refusal.value)
        assert cause in str(refusal.value)


def single(op: str, *operands, outputs: int = 1, opset: int = 24, **attributes) -> SingleOp:
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    inputs = {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name}
    return SingleOp(node(op, names, [f"y{i}" for i in range(outputs)], **attributes), inputs, opset)
