"""Between integer convolutions, values stay 8-bit and channels-last."""

import numpy as np
import pytest

from support.quantised import Qdq, kernels_of

pytestmark = pytest.mark.parametrize("dtype", [np.uint8, np.int8])

STEP = 2**-5


def conv(g, x, shape, dtype, **attributes):
    return g.rounded(g.op("Conv", x, g.weights(shape), g.bias(shape[0]), **attributes), dtype)


def test_a_network_has_no_conversions_inside(rng, dtype):
    g = Qdq(rng)
    x = conv(g, g.input((1, 3, 18, 18), dtype), (24, 3, 3, 3), dtype)
    x = g.rounded(g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), dtype)
    wide = g.rounded(g.op("Abs", conv(g, x, (40, 24, 1, 1), dtype)), dtype)
    wide = conv(g, wide, (40, 1, 3, 3), dtype, group=40, pads=[1, 1, 1, 1])
    factors = conv(g, g.rounded(g.op("GlobalAveragePool", wide), dtype), (40, 40, 1, 1), dtype)
    narrow = conv(g, g.rounded(g.op("Mul", wide, factors), dtype), (24, 40, 1, 1), dtype)
    x = g.rounded(g.op("Relu", g.op("Add", x, narrow)), dtype)
    conv(g, g.rounded(g.op("Concat", x, wide, axis=1), dtype), (8, 64, 1, 1), dtype)
    steps = g.check()
    convolutions = [i for i, step in enumerate(steps) if step.op == "Conv"]
    inside = steps[convolutions[0] : convolutions[-1] + 1]
    assert {(step.dtype, step.format) for step in inside} == {(dtype.__name__, "channels-last")}
    assert "Convert" not in {step.sources for step in inside}


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("other", [(2, 19, 30, 11), (2, 19, 1, 1), (19, 1, 11), (11,), ()])
@pytest.mark.parametrize("backend", ["bolt", "cpu"])
def test_arithmetic(rng, dtype, op, other, backend):
    g = Qdq(rng)
    g.rounded(g.op(op, g.input(other, np.int8, 2**-7), g.input((2, 19, 30, 11), dtype)), dtype)
    assert "quantised-arithmetic" in kernels_of(g.check(backends=backend))


def test_an_activation_is_a_table(rng, dtype):
    g = Qdq(rng)
    g.rounded(g.op("HardSwish", g.input((1, 7, 31, 9), scale=0.043)), dtype, 0.021)
    g.nodes.pop()
    assert kernels_of(g.check()) == ["lookup"]


@pytest.mark.parametrize(
    ("op", "attributes", "kernel"),
    [
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}, "integer-pool"),
        (
            "AveragePool",
            {
                "kernel_shape": [3, 2],
                "strides": [2, 3],
                "pads": [1, 1, 0, 0],
                "ceil_mode": 1,
                "count_include_pad": 1,
            },
            "integer-pool",
        ),
        ("GlobalAveragePool", {}, "integer-global-pool"),
    ],
)
def test_means(rng, dtype, op, attributes, kernel):
    """At one scale, only a mean of an even count can be a tie, and so a step away."""
    g = Qdq(rng)
    g.rounded(g.op(op, g.input((2, 37, 11, 9), dtype, STEP), **attributes), dtype, STEP)
    assert kernel in kernels_of(g.check(atol=STEP if attributes else 0))


def test_a_maximum_pool(rng, dtype):
    g = Qdq(rng)
    g.op("MaxPool", g.input((2, 70, 11, 9), dtype), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    assert "integer-pool" in kernels_of(g.check())


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize(rng, dtype, mode):
    g = Qdq(rng)
    scales = g.constant(np.float32([1, 1, 2, 4]))
    g.rounded(g.op("Resize", g.input((2, 21, 5, 6), dtype), "", scales, mode=mode), dtype)
    assert "integer-resize" in kernels_of(g.check())


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("axis", "select_last_index"), [(1, 0), (-1, 0), (-1, 1)])
def test_a_search_reads_the_integers(rng, dtype, op, axis, select_last_index):
    g = Qdq(rng)
    g.op(op, g.input((2, 21, 5, 300), dtype), axis=axis, select_last_index=select_last_index)
    assert "byte-search" in kernels_of(g.check())
