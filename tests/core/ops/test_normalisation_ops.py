"""The normalisations, against their formulas in float64."""

import numpy as np
import pytest

from support.graphs import random
from support.single_ops import single


def standardise(x: np.ndarray, axes, epsilon: float = 1e-5) -> np.ndarray:
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.fixture(params=["float32", "float16", "float32 far from zero", "float16 of large values"])
def data(request, rng) -> tuple[np.ndarray, dict[str, float]]:
    """An input and the tolerances for it. Large values' squares and sums overflow float16."""
    x = random(rng, (2, 6, 5, 40))
    return {
        "float32": (x, {}),
        "float16": (x.astype(np.float16), {"rtol": 1e-3}),
        "float32 far from zero": (x + 1000, {"atol": 2e-3}),
        "float16 of large values": ((x * 5000 + 20000).astype(np.float16), {"rtol": 1e-3}),
    }[request.param]


@pytest.mark.parametrize("axis", [0, 2, -1, -3])
def test_layer(rng, data, axis):
    x, tolerances = data
    axes = tuple(range(axis % 4, 4))
    scale, bias = (random(rng, x.shape[axis:], x.dtype) for _ in range(2))
    wide = x.astype(np.float64)
    expected = [
        (standardise(x, axes) * scale + bias).astype(x.dtype),
        wide.mean(axes, keepdims=True).astype(np.float32),
        ((wide.var(axes, keepdims=True) + 1e-5) ** -0.5).astype(np.float32),
    ]
    single("LayerNormalization", x, scale, bias, axis=axis, outputs=3).check(expected, **tolerances)


@pytest.mark.parametrize("scale_shape", [(), (40,), (6, 1, 1)])
def test_rms(rng, data, scale_shape):
    x, tolerances = data
    scale = random(rng, scale_shape, x.dtype)
    wide = x.astype(np.float64)
    y = wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 1e-5) * scale
    single("RMSNormalization", x, scale).check([y.astype(x.dtype)], **tolerances)


@pytest.mark.parametrize("groups", [1, 3, 6])
def test_group_and_instance(rng, data, groups):
    x, tolerances = data
    scale, bias = (random(rng, (6,), x.dtype) for _ in range(2))
    y = standardise(x.reshape(2, groups, -1), 2).reshape(x.shape)
    expected = [(y * scale[:, None, None] + bias[:, None, None]).astype(x.dtype)]
    single("GroupNormalization", x, scale, bias, num_groups=groups).check(expected, **tolerances)
    if groups == 6:
        single("InstanceNormalization", x, scale, bias).check(expected, **tolerances)


def test_mean_variance(data):
    x, tolerances = data
    expected = standardise(x, (0, 2, 3), epsilon=0).astype(x.dtype)
    single("MeanVarianceNormalization", x).check([expected], **tolerances)


@pytest.mark.parametrize("p", [1, 2])
def test_lp(data, p):
    x, tolerances = data
    y = x / np.linalg.norm(x.astype(np.float64), p, axis=1, keepdims=True)
    x[0] = y[0] = 0
    single("LpNormalization", x, axis=1, p=p).check([y.astype(x.dtype)], **tolerances)


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5), (2, 3, 2, 2, 3)])
@pytest.mark.parametrize("training", [0, 1])
def test_batch(rng, shape, training):
    scale, bias, mean, variance = np.abs(random(rng, (4, 3)))
    operands = random(rng, shape), scale, bias, mean, variance
    op = single("BatchNormalization", *operands, training_mode=training, outputs=1 + 2 * training)
    op.check(op.on_onnx_evaluator())


@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 5, 3, 4)])
@pytest.mark.parametrize(("size", "beta"), [(1, 0.5), (3, 0.75), (4, 0.6), (9, 1.0)])
def test_lrn(rng, shape, size, beta):
    x = random(rng, shape)
    windows = [x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1] for c in range(5)]
    sums = np.stack([(window**2).sum(1) for window in windows], 1)
    op = single("LRN", x, size=size, alpha=0.5, beta=beta, bias=2.0)
    op.check([x / (2 + 0.5 / size * sums) ** beta])


X, C = np.zeros((2, 6, 4), np.float32), np.zeros(6, np.float32)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (single("LayerNormalization", X, C), "the scale has the shape 6"),
        (single("LayerNormalization", X, X, axis=3), "axis 3 is out of range"),
        (single("RMSNormalization", X, X[None]), "does not broadcast to 2x6x4"),
        (single("BatchNormalization", X, C, C, C[:5], C), "the mean has the shape 5"),
        (single("InstanceNormalization", X, C, C[:1]), "the bias has the shape 1"),
        (single("GroupNormalization", X, C, C, num_groups=4), "do not divide into 4 groups"),
        (single("GroupNormalization", X, C, C, num_groups=0), "must be 1 or more"),
        (single("LpNormalization", X, p=3), "must be 1 or 2"),
        (single("LRN", C, size=3), "rank 2 or more"),
    ],
)
def test_malformed_nodes(op, cause):
    op.check_refused(cause)
