"""Graphs for the cuda plugin's dense kernels, in any float dtype, and their check in float32."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper

import tenon
from support.gpu import CUDA
from support.graphs import Arrays, assert_close, make_model, node, random, run_reference
from support.products import EPILOGUE_SCALARS, EPILOGUES, whole_numbers

DTYPES = {
    "float32": np.dtype(np.float32),
    "float16": np.dtype(np.float16),
    "bfloat16": helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16),
}
# Two roundings: a library's result is rounded before the rest of its epilogue.
ROUNDING = {"float32": 1e-5, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def _converted(arrays: Arrays, *dtypes: np.dtype) -> Arrays:
    for dtype in dtypes:
        arrays = {
            name: array if array.dtype.kind in "biu" else np.asarray(array).astype(dtype)
            for name, array in arrays.items()
        }
    return arrays


@dataclass(frozen=True)
class Graph:
    nodes: Sequence[onnx.NodeProto]
    inputs: Arrays
    constants: Arrays = field(default_factory=dict)
    model_options: Mapping = field(default_factory=dict)

    def model(self, *dtypes: np.dtype) -> tuple[bytes, Arrays]:
        """With its floats converted to each dtype in turn."""
        inputs = _converted(self.inputs, *dtypes)
        constants = _converted(self.constants, *dtypes)
        return make_model(self.nodes, inputs, constants=constants, **self.model_options), inputs

    def check(
        self, dtype: str, *, atol: float = 1e-3, load: Mapping | None = None, **backend_options
    ) -> list[tenon.Step]:
        """Runs directly, recorded and replayed. Returns the steps, without copies."""
        CUDA.require_devices()
        exact = run_reference(*self.model(DTYPES[dtype], np.float32))
        expected = [each.astype(np.float32) for each in exact]
        model, inputs = self.model(DTYPES[dtype])
        loaded = tenon.Model(model, **CUDA.options(**backend_options), **(load or {}))
        session = tenon.Session(loaded)
        for _ in range(3):
            results = [each.astype(np.float32) for each in session.run(inputs)]
            assert_close(results, expected, rtol=ROUNDING[dtype], atol=atol)
        return [step for step in loaded.steps() if step.op not in ("Upload", "Download", "Raster")]


def _with_epilogue(rng, product, inputs, constants, epilogue: str | None, bias_shape) -> Graph:
    """`product` makes "p"."""
    if epilogue is None:
        return Graph([product], inputs, constants)
    [result] = run_reference(*Graph([product], inputs, constants).model())
    nodes = [product, *EPILOGUES[epilogue]()]
    if any("full" in each.input for each in nodes):
        inputs = {**inputs, "full": whole_numbers(rng, result.shape)}
    return Graph(
        nodes, inputs, {**constants, **EPILOGUE_SCALARS, "bias": whole_numbers(rng, bias_shape)}
    )


def conv(rng, x_shape, w_shape, epilogue: str | None = None, has_bias=True, **attributes) -> Graph:
    """Of whole numbers, so that the sums are exact."""
    constants = {"w": whole_numbers(rng, w_shape)}
    if has_bias:
        constants["b"] = whole_numbers(rng, w_shape[:1])
    product = node("Conv", ["x", *constants], "p", **attributes)
    bias_shape = (w_shape[0], *[1] * (len(w_shape) - 2))
    inputs = {"x": whole_numbers(rng, x_shape)}
    return _with_epilogue(rng, product, inputs, constants, epilogue, bias_shape)


def matmul(rng, a_shape, b_shape, epilogue: str | None = None, is_constant=True) -> Graph:
    a, b = {"a": whole_numbers(rng, a_shape)}, {"b": whole_numbers(rng, b_shape)}
    inputs, constants = (a, b) if is_constant else (a | b, {})
    product = node("MatMul", "a b", "p")
    return _with_epilogue(rng, product, inputs, constants, epilogue, b_shape[-1:])


def attention(
    rng, queries, keys, *, heads=2, groups=2, size=64, value_size=64, mask=None, **attributes
) -> Graph:
    inputs = {
        "q": random(rng, (2, heads, queries, size)),
        "k": random(rng, (2, groups, keys, size)),
        "v": random(rng, (2, groups, keys, value_size)),
    }
    if mask is not None:
        inputs["mask"] = mask
    return Graph([node("Attention", list(inputs), **attributes)], inputs, {}, {"opset": 23})


def norm(rng, op: str, shape, before=(), after=(), outputs=None, **extra_inputs) -> Graph:
    """`before` leads from "x" to "s", and `after` from "n" onwards."""
    constants = {"scale": random(rng, shape[-1:]), "shift": random(rng, shape[-1:])}
    factors = {"LayerNormalization": ["scale", "shift"], "RMSNormalization": ["scale"]}.get(op, [])
    nodes = [*before, node(op, ["s" if before else "x", *factors], "n"), *after]
    inputs = {"x": 3 * random(rng, shape) + 1, **extra_inputs}
    return Graph(nodes, inputs, constants, {"opset": 23, "outputs": outputs})
