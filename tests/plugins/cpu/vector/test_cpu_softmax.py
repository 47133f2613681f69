"""The cpu backend's Softmax, along rows, short rows and columns."""

import numpy as np
import pytest

from support.graphs import node, random
from support.kernels import check_on_cpu, sprinkle

both_ops = pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])


@both_ops
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1,), 0),
        ((4421, 2), 1),
        ((301, 5), -1),
        ((3, 45, 17), -1),
        ((211, 128), 1),
        ((3, 9001), 1),
        ((2, 21, 19, 31), 1),
        ((70, 3), 0),
    ],
    ids=str,
)
def test_shapes(rng, op, shape, axis):
    nodes = [node("Abs", "x", "t"), node(op, "t", axis=axis)]
    check_on_cpu("Softmax", nodes, {"x": 100 + 5 * random(rng, shape)}, atol=1e-6)


@both_ops
@pytest.mark.parametrize(("shape", "axis"), [((90, 3), 1), ((90, 19), 1), ((19, 90), 0)], ids=str)
def test_masks_and_special_values(rng, op, shape, axis):
    x = sprinkle(rng, random(rng, shape), [-np.inf, -3e38, -1e4, np.nan, np.inf])
    x[0, :] = x[:, 0] = -np.inf
    check_on_cpu("Softmax", [node(op, "x", axis=axis)], {"x": x})
