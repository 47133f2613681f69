"""The cpu backend's LayerNormalization and RMSNormalization."""

import numpy as np
import pytest

from support.graphs import check, make_model, node, random
from support.kernels import check_on_cpu

shapes = pytest.mark.parametrize(
    ("shape", "axis", "parameter_shape"),
    [
        ((3, 5), -1, (5,)),
        ((2, 67, 384), -1, (384,)),
        ((3, 7, 211), 1, (7, 211)),
        ((3, 7, 19), 1, (19,)),
        ((3, 7, 19), -2, (7, 1)),
        ((19, 19), 1, (19, 1)),
        ((6, 33), 0, (1,)),
    ],
    ids=str,
)


@shapes
@pytest.mark.parametrize(("inputs", "outputs"), [("x s", "y"), ("x s b", "y mean inverse")])
def test_layer_normalization(rng, shape, axis, parameter_shape, inputs, outputs):
    nodes = [node("LayerNormalization", inputs, outputs, axis=axis)]
    constants = {"s": random(rng, parameter_shape), "b": random(rng, parameter_shape)}
    check_on_cpu("LayerNormalization", nodes, {"x": random(rng, shape)}, constants=constants)


def test_empty_rows_with_a_broadcast_scale_still_have_statistics(rng):
    nodes = [node("LayerNormalization", "x s b", "y mean inverse", axis=1)]
    constants = {"s": random(rng, (7, 1)), "b": random(rng, (7, 1))}
    check_on_cpu("LayerNormalization", nodes, {"x": random(rng, (3, 7, 0))}, constants=constants)


@shapes
def test_rms_normalization(rng, shape, axis, parameter_shape):
    nodes = [node("Abs", "x", "t"), node("RMSNormalization", "t s", axis=axis, epsilon=0.01)]
    inputs = {"x": random(rng, shape), "s": random(rng, parameter_shape)}
    check_on_cpu("RMSNormalization", nodes, inputs, opset=23)


@pytest.mark.parametrize(
    ("op", "attributes"), [("InstanceNormalization", {}), ("GroupNormalization", {"num_groups": 3})]
)
def test_norms_of_images(rng, op, attributes):
    nodes = [node(op, "x s b", **attributes)]
    constants = {"s": random(rng, (6,)), "b": random(rng, (6,))}
    inputs = {"x": random(rng, (2, 6, 17, 19))}
    check_on_cpu("LayerNormalization", nodes, inputs, constants=constants)


def test_a_large_mean_does_not_swamp_the_variance():
    deviations = np.tile(np.array([-1, 1], np.float32), (3, 128))
    inputs = {"x": 10_000 + deviations, "s": np.ones(256, np.float32)}
    model = make_model([node("LayerNormalization", "x s", epsilon=0.0)], inputs)
    check(model, inputs, [deviations], backends="cpu", strict=True)
