"""The com.microsoft ops of ONNX Runtime's quantiser, against ONNX Runtime."""

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node, random, run_onnxruntime, run_tenon
from support.quantised import random_bytes

IMAGE = "x s z t u"
PAIR = "x s z v t u t z"
WINDOW = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}


def values(rng, dtype):
    least = np.iinfo(dtype).min
    inputs = {
        "x": random_bytes(rng, (2, 5, 6, 7), dtype),
        "v": random_bytes(rng, (2, 5, 6, 7), dtype),
        "a": random_bytes(rng, (7, 7), dtype),
        "f": random(rng, (2, 3, 7)),
        "flags": random(rng, (2, 5, 6, 7), bool),
    }
    constants = {
        "s": np.float32(0.021),
        "t": np.float32(0.047),
        "fine": np.float32(1 / 256),
        "least": dtype(least),
        "z": dtype(least + 120),
        "u": dtype(least + 101),
        "w": rng.integers(-60, 60, (7, 7)).astype(np.int8),
        "ws": rng.uniform(0.004, 0.008, 7).astype(np.float32),
        "wz": np.zeros(7, np.int8),
        "c": rng.integers(-9000, 9000, 7).astype(np.int32),
        "b": random(rng, (7,)),
    }
    return inputs, constants


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("op", "operands", "attributes", "kernel"),
    [
        ("QLinearAdd", PAIR, {}, "quantised-arithmetic"),
        ("QLinearMul", PAIR, {}, "quantised-arithmetic"),
        ("QLinearSigmoid", "x s z fine least", {}, "lookup"),
        ("QLinearLeakyRelu", IMAGE, {"alpha": 0.2}, "lookup"),
        ("QLinearWhere", "flags " + PAIR, {}, "elementwise"),
        ("QLinearGlobalAveragePool", IMAGE, {}, "integer-global-pool"),
        ("QLinearGlobalAveragePool", IMAGE, {"channels_last": 1}, "integer-global-pool"),
        ("QLinearAveragePool", IMAGE, WINDOW, "integer-pool"),
        ("QLinearAveragePool", IMAGE, WINDOW | {"channels_last": 1}, "integer-pool"),
        ("QLinearSoftmax", "x s z fine least", {"axis": 1, "opset": 13}, "softmax"),
        ("QLinearSoftmax", "x s z fine least", {"axis": 2, "opset": 11}, "softmax"),
        ("QLinearConcat", "t u x s z v t u", {"axis": 1}, "lookup"),
        ("QGemm", "a s z w ws wz c t u", {"transB": 1}, "integer-linear"),
        ("QGemm", "a s z w ws wz c", {}, "integer-linear"),
        ("QGemm", "a s z w ws wz c", {"transA": 1, "alpha": 0.5}, "matmul"),
        ("MatMulIntegerToFloat", "a w s ws z wz b", {}, "integer-linear"),
        ("DynamicQuantizeMatMul", "f w ws wz b", {}, "integer-linear"),
        ("DynamicQuantizeMatMul", "f w s", {}, "integer-linear"),
        ("QuantizeLinear", "f s z", {}, "quantise"),
        ("DequantizeLinear", "x s z", {}, "elementwise"),
        ("DequantizeLinear", "w ws wz", {"axis": 0}, None),
    ],
)
def test_op(rng, dtype, op, operands, attributes, kernel):
    inputs, constants = values(rng, dtype)
    nodes = [node(op, operands, domain="com.microsoft", **attributes)]
    model = make_model(nodes, inputs, constants=constants)
    (actual,), (expected,) = run_tenon(model, inputs), run_onnxruntime(model, inputs)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    slack = 1e-5 if expected.dtype == np.float32 else 1
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), 1e-5, slack)
    assert kernel is None or kernel in {step.kernel for step in tenon.Model(model).steps()}


def test_a_missing_scale_is_named(rng):
    inputs, constants = values(rng, np.uint8)
    nodes = [node("QLinearAdd", "x s z v", domain="com.microsoft")]
    with pytest.raises(tenon.Error, match=r"QLinearAdd.*scale is missing"):
        tenon.Model(make_model(nodes, inputs, constants=constants))
