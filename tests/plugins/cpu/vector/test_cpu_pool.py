"""The cpu backend's Pool, with one to three spatial axes."""

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node, random, run_tenon
from support.kernels import check_on_cpu, sprinkle

WINDOWS = [
    ((2, 3, 101), {"kernel_shape": [5], "strides": [3], "pads": [2, 1]}),
    ((1, 2, 5003), {"kernel_shape": [4], "dilations": [2]}),
    ((1, 9, 64, 64), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((2, 5, 33, 35), {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    (
        (1, 7, 14, 17),
        {"kernel_shape": [3, 4], "strides": [3, 2], "pads": [1, 0, 1, 2], "ceil_mode": 1},
    ),
    ((1, 40, 13, 13), {"kernel_shape": [5, 5], "pads": [2, 2, 2, 2]}),
    ((1, 3, 20, 77), {"kernel_shape": [4, 4], "strides": [4, 4], "auto_pad": "SAME_UPPER"}),
    ((1, 3, 9, 10), {"kernel_shape": [2, 3], "strides": [1, 2], "auto_pad": "SAME_LOWER"}),
    ((1, 3, 19, 23), {"kernel_shape": [3, 2], "dilations": [2, 3], "pads": [2, 1, 0, 1]}),
    ((1, 4, 7, 6), {"kernel_shape": [7, 5]}),
    ((2, 2, 7, 9, 19), {"kernel_shape": [3, 2, 3], "strides": [2, 1, 2], "pads": [1] * 6}),
]


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
def test_max(rng, shape, window):
    x = sprinkle(rng, random(rng, shape) - 3, [np.nan, np.inf, -np.inf, -np.inf])
    check_on_cpu("Pool", [node("MaxPool", "x", **window)], {"x": x}, rtol=0, atol=0)


@pytest.mark.parametrize("counts_padding", [0, 1])
@pytest.mark.parametrize(("shape", "window"), WINDOWS)
def test_average(rng, shape, window, counts_padding):
    nodes = [node("AveragePool", "x", count_include_pad=counts_padding, **window)]
    check_on_cpu("Pool", nodes, {"x": random(rng, shape)})


def test_a_padded_row_whose_size_would_wrap_round_is_refused():
    side = 1518500250  # its square is just over 2^61
    window = {"kernel_shape": [side + 1], "dilations": [side], "auto_pad": "SAME_UPPER"}
    inputs = {"x": np.ones((1, 1, 2), np.float32)}
    with pytest.raises(tenon.Error, match="memory"):
        run_tenon(make_model([node("MaxPool", "x", **window)], inputs), inputs, threads=2)
