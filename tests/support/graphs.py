"""Builds small ONNX models, runs them on Tenon and on its two oracles, and compares the results.

inputs = {"x": random(rng, (1, 3, 8, 8))}
weights = {"w": random(rng, (4, 3, 3, 3))}
model = make_model([node("Conv", "x w", "y", pads=[1, 1, 1, 1])], inputs, constants=weights)
steps = check_against_reference(model, inputs, backends="cpu")
assert backends_of(steps, "Conv") == {"cpu"}
"""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tenon

OPSET = 21
IR_VERSION = 10
# A second run reuses the plan and its memory. A slow simulator has nothing more to find in it.
RUNS = 1 if "TENON_CHECK_ONCE" in os.environ else 2

Arrays = Mapping[str, np.ndarray]
Names = str | Sequence[str]


def _names(names: Names) -> list[str]:
    return names.split() if isinstance(names, str) else list(names)


def random(rng: np.random.Generator, shape: Sequence[int], dtype=np.float32) -> np.ndarray:
    """Standard normal values, small integers, or coin flips, as suits the dtype."""
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if kind in "iu":
        return np.asarray(rng.integers(0 if kind == "u" else -8, 9, shape)).astype(dtype)
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def node(op: str, inputs: Names, outputs: Names = "y", **attributes) -> onnx.NodeProto:
    """Names are a list ("" omits an operand) or a string split at spaces."""
    converted = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
    }
    return helper.make_node(op, _names(inputs), _names(outputs), **converted)


def make_graph(
    nodes: Sequence[onnx.NodeProto],
    inputs: Arrays,
    outputs: Names | None = None,
    *,
    constants: Arrays | None = None,
    shapes: Mapping[str, Sequence[int | str | None] | None] | None = None,
) -> onnx.GraphProto:
    """A graph whose inputs have the types of the given arrays.

    Outputs are untyped and default to those of the last node. `shapes` overrides an input's
    declared shape: a string is a symbolic dimension, and None an unknown dimension or rank.
    """
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(array.dtype),
            (shapes or {}).get(name, array.shape),
        )
        for name, array in inputs.items()
    ]
    names = [name for name in nodes[-1].output if name] if outputs is None else _names(outputs)
    initializers = [
        numpy_helper.from_array(np.asarray(array), name)
        for name, array in (constants or {}).items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in names]
    return helper.make_graph(nodes, "test", declared, results, initializers)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Arrays,
    outputs: Names | None = None,
    *,
    opset: int = OPSET,
    **graph_options,
) -> bytes:
    """A serialised model of `make_graph`'s graph, importing version 1 of any custom domain."""
    domains = sorted({each.domain for each in nodes} - {""})
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    graph = make_graph(nodes, inputs, outputs, **graph_options)
    model = helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)
    return model.SerializeToString()


def run_tenon(model: bytes, inputs: Arrays, **options) -> list[np.ndarray]:
    return tenon.Session(tenon.Model(model, **options)).run(inputs)


def run_reference(model: bytes, inputs: Arrays) -> list[np.ndarray]:
    """The graph as it was imported, on the scalar kernels."""
    return run_tenon(model, inputs, backends="reference", strict=True, simplify=False, threads=1)


def run_onnxruntime(model: bytes, inputs: Arrays) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(None, dict(inputs))


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The norm of the difference over the norm of what was expected."""
    wide = expected.astype(np.float64)
    return float(np.linalg.norm(actual.astype(np.float64) - wide) / (np.linalg.norm(wide) or 1.0))


def assert_close(
    actual: Sequence[np.ndarray],
    expected: Sequence[np.ndarray],
    *,
    rtol: float = 1e-4,
    atol: float = 1e-5,
) -> None:
    """Two lists of outputs agree: in dtype and shape, exactly in integers, and NaN with NaN."""
    assert len(actual) == len(expected)
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        where = f"output {index}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, err_msg=where)
        else:
            wide = got.astype(np.float64), wanted.astype(np.float64)
            np.testing.assert_allclose(*wide, rtol=rtol, atol=atol, err_msg=where)


def check(
    model: bytes,
    inputs: Arrays,
    expected: Sequence[np.ndarray],
    *,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    **options,
) -> list[tenon.Step]:
    """Asserts that Tenon gives `expected` in a first and a second run, and returns its steps."""
    loaded = tenon.Model(model, **options)
    session = tenon.Session(loaded)
    for _ in range(RUNS):
        assert_close(session.run(inputs), expected, rtol=rtol, atol=atol)
    return loaded.steps()


def check_against_reference(model: bytes, inputs: Arrays, **options) -> list[tenon.Step]:
    return check(model, inputs, run_reference(model, inputs), **options)


def check_against_onnxruntime(model: bytes, inputs: Arrays, **options) -> list[tenon.Step]:
    return check(model, inputs, run_onnxruntime(model, inputs), **options)


def backends_of(steps: Sequence[tenon.Step], op: str) -> set[str]:
    """The backends that run an op, shape arithmetic aside."""
    return {step.backend for step in steps if step.op == op and not step.at_resize}
