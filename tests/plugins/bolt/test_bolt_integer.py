"""Between integer convolutions, values stay 8-bit and channels-last."""

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node, random, run_reference
from support.quantised import Qdq, kernels_of, random_bytes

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
    convolutions = [i for i, step in enumerate(steps) if step.kernel == "integer-conv"]
    inside = steps[convolutions[0] : convolutions[-1] + 1]
    assert {(step.dtype, step.format) for step in inside} == {(dtype.__name__, "channels-last")}
    assert "Convert" not in {step.sources for step in inside}


def test_a_picture_is_quantised_into_channels_last(rng, dtype):
    g = Qdq(rng)
    g.inputs["picture"] = 3 * random(rng, (2, 3, 53, 47))
    conv(g, g.rounded("picture", dtype), (8, 3, 3, 3), dtype)
    assert kernels_of(g.check(threads=2))[:2] == ["quantise", "integer-conv"]


@pytest.mark.parametrize(("border", "is_folded"), [(0, True), (1, False)])
@pytest.mark.parametrize("groups", [1, 6])
def test_a_border_of_zeros_joins_the_convolution(rng, dtype, groups, border, is_folded):
    g = Qdq(rng)
    x = g.input((2, 6, 7, 8), dtype)
    parameters = g.nodes[-1].input[1:]
    padded = g.op("Pad", x, g.constant([0, 0, 0, 2, 0, 0, 1, 1]), g.constant(np.float32(border)))
    x = g.op("DequantizeLinear", g.op("QuantizeLinear", padded, *parameters), *parameters)
    conv(g, x, (6, 6 // groups, 3, 3), dtype, group=groups, strides=[2, 2], pads=[1, 0, 0, 1])
    assert any("Pad" in step.sources for step in g.check() if step.op == "Conv") == is_folded


@pytest.mark.parametrize(
    ("image", "weight", "attributes"),
    [
        ((2, 8, 9, 7), (117, 8, 1, 1), {}),
        ((1, 64, 14, 13), (64, 64, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 20, 6, 7), (20, 1, 3, 3), {"group": 20, "auto_pad": "SAME_LOWER"}),
        ((3, 6, 11), (40, 3, 1), {"group": 2}),
    ],
)
@pytest.mark.parametrize("other_dtype", [np.uint8, np.int8])
def test_a_convolution_adds_its_residual(rng, dtype, other_dtype, image, weight, attributes):
    g = Qdq(rng)
    x = g.input(image, dtype)
    residual = conv(g, x, (weight[0], image[1], *[1] * (len(image) - 2)), other_dtype)
    terms = [conv(g, x, weight, dtype, **attributes), residual]
    total = g.op("Add", *(terms if other_dtype is np.uint8 else reversed(terms)))
    g.rounded(g.op("Relu", total), dtype, 2 * STEP)
    kernels = kernels_of(g.check(threads=2))
    assert "integer-conv-add" in kernels
    assert "quantised-arithmetic" not in kernels


def test_a_residual_that_is_the_input_or_is_read_again(rng, dtype):
    g = Qdq(rng)
    x = conv(g, g.input((1, 5, 12, 12), dtype), (80, 5, 1, 1), dtype)
    first = g.rounded(g.op("Add", x, conv(g, x, (80, 80, 3, 3), dtype, pads=[1, 1, 1, 1])), dtype)
    second = g.rounded(g.op("Add", x, conv(g, first, (80, 80, 1, 1), dtype)), dtype)
    g.rounded(g.op("Sub", second, x), dtype)
    assert kernels_of(g.check()).count("integer-conv-add") == 2


def test_a_residual_may_broadcast_at_other_shapes(rng, dtype):
    g = Qdq(rng)
    result = conv(g, g.input((1, 4, 5, 5), dtype), (20, 4, 1, 1), dtype)
    g.rounded(g.op("Add", result, g.input((1, 20, 5, 5), dtype)), dtype)
    shapes = {"x0": ["a", 4, "b", "c"], "x1": ["d", 20, "e", "f"]}
    model = make_model(g.nodes, g.inputs, constants=g.constants, shapes=shapes)
    loaded = tenon.Model(model)
    assert "integer-conv-add" in kernels_of(loaded.steps())
    for own, other in [
        ((3, 6, 7), (3, 6, 7)),
        ((3, 6, 7), (1, 1, 7)),
        ((1, 6, 1), (3, 6, 7)),
        ((1, 6, 7), (3, 1, 7)),
        ((1, 6, 7), (0, 6, 7)),
    ]:
        inputs = {
            "x0": random_bytes(rng, (own[0], 4, *own[1:]), dtype),
            "x1": random_bytes(rng, (other[0], 20, *other[1:]), dtype),
        }
        actual = tenon.Session(loaded).run(inputs)
        np.testing.assert_array_equal(actual, run_reference(model, inputs))


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("other", [(2, 19, 30, 11), (2, 19, 1, 1), (19, 1, 11), (11,), ()])
@pytest.mark.parametrize("backend", ["bolt", "cpu"])
def test_arithmetic(rng, dtype, op, other, backend):
    g = Qdq(rng)
    g.rounded(g.op(op, g.input(other, np.int8, 2**-7), g.input((2, 19, 30, 11), dtype)), dtype)
    assert "quantised-arithmetic" in kernels_of(g.check(backends=backend))


@pytest.mark.parametrize("ratio", [500, 1e6, 1e8])
def test_a_sum_of_scales_that_lie_far_apart(dtype, ratio):
    least = np.iinfo(dtype).min
    inputs = {
        "a": np.full(256, least + 229, dtype),
        "b": np.arange(least, least + 256).astype(dtype),
    }
    constants = {"sa": np.float32(0.013 * ratio), "za": inputs["a"][0]}
    constants |= {"s": np.float32(0.01), "z": dtype(least + 91)}
    nodes = [
        node("DequantizeLinear", "a sa za", "x"),
        node("DequantizeLinear", "b s z", "w"),
        node("Add", "x w", "sum"),
        node("QuantizeLinear", "sum s z"),
    ]
    model = make_model(nodes, inputs, constants=constants)
    steps = check(model, inputs, [inputs["b"]], rtol=0, atol=0)
    assert ("quantised-arithmetic" in kernels_of(steps)) == (ratio == 500)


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
