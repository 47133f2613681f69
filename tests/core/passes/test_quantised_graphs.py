"""Conversions fold into quantised nodes, and values stay integer through moves and clamps."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    check_against_reference,
    make_model,
    node,
    random,
    run_onnxruntime,
    run_tenon,
)

PARAMETERS = {
    "s": np.float32(0.05),
    "z": np.uint8(120),
    "t": np.float32(0.11),
    "nought": np.uint8(0),
    "low": np.float32(-1),
    "high": np.float32(2),
}


def pixels(rng, shape):
    return rng.integers(0, 256, shape).astype(np.uint8)


def dequantise(name):
    return node("DequantizeLinear", [name, "s", "z"], f"{name}f")


def steps_of(nodes, inputs, slack=0, **constants):
    """Checks the result against ONNX Runtime's, to within `slack` steps of the output's scale."""
    model = make_model(nodes, inputs, constants=PARAMETERS | constants)
    (actual,), (expected,) = run_tenon(model, inputs), run_onnxruntime(model, inputs)
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), 1e-4, slack + 1e-4)
    return tenon.Model(model).steps()


@pytest.mark.parametrize(
    ("move", "constants"),
    [
        (node("Transpose", "xf", "m", perm=[0, 2, 3, 1]), {}),
        (node("Concat", "xf xf", "m", axis=1), {}),
        (node("Pad", "xf pads", "m"), {"pads": np.int64([0, 1, 2, 0, 0, 0, 1, 3])}),
        (node("MaxPool", "xf", "m", kernel_shape=[2, 2], pads=[1, 1, 0, 0]), {}),
        (node("Gather", "xf at", "m", axis=2), {"at": np.int64([3, 0])}),
        (node("Resize", ["xf", "", "by"], "m"), {"by": np.float32([1, 1, 2, 2])}),
    ],
    ids=lambda each: getattr(each, "op_type", ""),
)
def test_moves_stay_integer(rng, move, constants):
    nodes = [dequantise("x"), move, node("QuantizeLinear", "m s z")]
    steps = steps_of(nodes, {"x": pixels(rng, (1, 3, 4, 5))}, **constants)
    assert {step.dtype for step in steps} == {"uint8"}
    assert "Elementwise" not in {step.op for step in steps}


def test_a_border_that_is_not_zero(rng):
    nodes = [dequantise("x"), node("Pad", "xf pads high", "m"), node("QuantizeLinear", "m s z")]
    steps = steps_of(nodes, {"x": pixels(rng, (2, 3))}, pads=np.int64([1, 0, 0, 2]))
    assert [step.op for step in steps] == ["Raster"]


def test_floats_are_quantised_before_they_are_padded(rng):
    nodes = [node("Pad", "x pads low", "m"), node("QuantizeLinear", "m s z")]
    steps = steps_of(nodes, {"x": random(rng, (2, 3))}, pads=np.int64([1, 0, 0, 2]))
    assert [step.op for step in steps] == ["Elementwise", "Raster"]


def test_a_concat_of_different_scales(rng):
    nodes = [
        dequantise("x"),
        node("DequantizeLinear", "w t z", "wf"),
        node("Concat", "xf wf", "m", axis=0),
        node("QuantizeLinear", "m s z"),
    ]
    steps_of(nodes, {"x": pixels(rng, (2, 9)), "w": pixels(rng, (3, 9))})


@pytest.mark.parametrize(
    ("clamp", "zero_point", "is_left"),
    [
        (node("Relu", "x", "m"), "nought", False),
        (node("Relu", "x", "m"), "z", True),
        (node("Clip", "x low high", "m"), "z", True),
        (node("Clip", ["x", "", "high"], "m"), "nought", True),
    ],
)
def test_clamps(rng, clamp, zero_point, is_left):
    nodes = [clamp, node("QuantizeLinear", ["m", "s", zero_point])]
    steps = steps_of(nodes, {"x": 5 * random(rng, (300,))})
    assert any(clamp.op_type in step.sources for step in steps) == is_left


def weights(rng, shape, channels):
    return {
        "w": rng.integers(-60, 60, shape).astype(np.int8),
        "ws": rng.uniform(0.001, 0.002, channels).astype(np.float32),
        "wz": np.zeros(channels, np.int8),
    }


def test_a_convolution_between_conversions(rng):
    nodes = [
        dequantise("x"),
        node("DequantizeLinear", "w ws wz", "wf", axis=0),
        node("Conv", "xf wf b", "c", pads=[1, 1, 1, 1]),
        node("Relu", "c", "r"),
        node("QuantizeLinear", "r t nought"),
    ]
    constants = weights(rng, (8, 5, 3, 3), 8) | {"b": random(rng, (8,))}
    steps_of(nodes, {"x": pixels(rng, (1, 5, 6, 7))}, slack=1, **constants)


def test_weights_that_are_transposed_after_dequantising_stay_integers(rng):
    nodes = [
        node("DequantizeLinear", "w ws wz", "wf", axis=0),
        node("Transpose", "wf", "wt"),
        node("MatMul", "x wt"),
    ]
    steps = steps_of(nodes, {"x": random(rng, (3, 20))}, **weights(rng, (24, 20), 24))
    assert [step.op for step in steps] == ["Linear"]


def test_dynamic_quantisation(rng):
    nodes = [
        node("DynamicQuantizeLinear", "x", "q qs qz"),
        node("MatMulInteger", "q w qz wz", "sums"),
        node("Cast", "sums", "f", to=1),
        node("Mul", "qs ws", "both"),
        node("Mul", "f both", "p"),
        node("Add", "b p"),
    ]
    constants = weights(rng, (20, 24), 24) | {"b": random(rng, (24,))}
    steps = steps_of(nodes, {"x": random(rng, (2, 3, 20))}, **constants)
    assert "reference" not in {step.backend for step in steps}


def test_a_cache_is_updated_in_floats(rng):
    inputs = {"q": random(rng, (1, 3, 16)), "k": pixels(rng, (1, 3, 8))}
    sizes = {"num_heads": 2, "kv_num_heads": 1, "domain": "com.microsoft"}
    attention = node("GroupQueryAttention", ["q", "kf", "kf", "", "", "last", "total"], **sizes)
    constants = PARAMETERS | {"last": np.int32([2]), "total": np.int32(3)}
    model = make_model([dequantise("k"), attention], inputs, constants=constants)
    check_against_reference(model, inputs)
