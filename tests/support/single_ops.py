"""Runs one op in each way that changes its lowering: with more or less known when it loads."""

from collections.abc import Sequence

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, make_model, run_reference, run_tenon
from support.single_op import SingleOp


class VariedOp(SingleOp):
    def run(self) -> list[np.ndarray]:
        return run_tenon(self.model, self.inputs)

    def variants(self, ranked: Sequence[int], fixed: Sequence[int]):
        """Each way's name, model and inputs."""
        yield "static shapes", self.model, self.inputs
        symbols = {
            name: [f"{name}_{axis}" for axis in range(array.ndim)]
            for name, array in self.inputs.items()
            if int(name[1:]) not in fixed
        }
        yield "symbolic dimensions", self.model_with(shapes=symbols), self.inputs
        no_ranks = {
            name: dims if int(name[1:]) in ranked else None for name, dims in symbols.items()
        }
        yield "unknown ranks", self.model_with(shapes=no_ranks), self.inputs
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
            tenon.Model(self.model)
        assert refusal.value.status in (tenon.Status.INVALID_MODEL, tenon.Status.UNSUPPORTED)
        assert self.node.op_type in str(refusal.value)
        assert cause in str(refusal.value)


def single(op: str, *operands, opset: int = 24, **keywords) -> VariedOp:
    return VariedOp(op, *operands, opset=opset, **keywords)
