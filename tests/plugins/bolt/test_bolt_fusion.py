"""Bolt's kernels for several layers at once, against `reference`."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    check_against_reference,
    make_model,
    node,
    random,
    run_reference,
)
from support.networks import Network


def fused(steps):
    return [step.algorithm for step in steps if step.op == "Subgraph"]


def depthwise(net, x, channels, size=3, stride=1, **attributes):
    attributes = attributes or {"pads": [size // 2] * 4}
    return net.conv(
        x, channels, channels, (size, size), group=channels, strides=[stride] * 2, **attributes
    )


def inverted_residual(net, x, channels, activation="Relu6", size=3, stride=1, **attributes):
    inputs, expanded, outputs = channels
    y = net.activate(net.conv(x, inputs, expanded), activation)
    y = net.activate(depthwise(net, y, expanded, size, stride, **attributes), activation)
    y = net.conv(y, expanded, outputs)
    return net.add("Add", y, x) if inputs == outputs and stride == 1 else y


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize(
    ("size", "channels", "options"),
    [
        ((1, 7, 7), (24, 72, 24), {}),
        ((2, 15, 13), (9, 37, 21), {"stride": 2, "activation": "HardSwish"}),
        ((1, 45, 70), (5, 50, 5), {"activation": "Swish"}),
        ((1, 31, 40), (6, 17, 40), {"size": 5, "stride": 2, "auto_pad": "SAME_UPPER"}),
        ((1, 23, 66), (6, 19, 6), {"dilations": [2, 2], "pads": [2] * 4, "activation": "Softplus"}),
        ((1, 20, 66), (6, 19, 7), {"size": 2, "stride": 3, "pads": [5, 0, 7, 1]}),
    ],
)
def test_inverted_residual(rng, force, size, channels, options, threads):
    force("fused")
    net = Network(rng)
    inverted_residual(net, net.input((size[0], channels[0], *size[1:])), channels, **options)
    assert fused(net.check("bolt", threads=threads)) == ["conv+depthwise+pointwise"]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (5, 2)])
def test_strips_that_are_made_in_several_bands(rng, force, size, stride, threads):
    force("fused")
    net = Network(rng)
    inverted_residual(net, net.input((1, 5, 70, 250)), (5, 130, 5), size=size, stride=stride)
    assert fused(net.check("bolt", threads=threads)) == ["conv+depthwise+pointwise"]


@pytest.mark.parametrize(
    ("exposed", "expected"), [(0, "depthwise+pointwise"), (1, "conv+depthwise")]
)
def test_a_value_that_is_an_output_ends_a_chain(rng, force, exposed, expected):
    force("fused")
    net = Network(rng)
    values = [net.conv(net.input((2, 7, 18, 19)), 7, 41)]
    values.append(depthwise(net, values[0], 41))
    outputs = [values[exposed], net.conv(values[1], 41, 9)]
    assert fused(net.check("bolt", outputs, threads=3)) == [expected]


def test_an_epilogue_that_reads_an_inner_value(rng, force):
    force("fused")
    net = Network(rng)
    inner = net.conv(net.input((1, 7, 9, 9)), 7, 20)
    net.conv(net.add("Add", depthwise(net, inner, 20), inner), 20, 9)
    assert fused(net.check("bolt")) == ["depthwise+pointwise"]


def test_inner_epilogues_with_operands(rng, force):
    force("fused")
    net = Network(rng)
    x = net.conv(net.input((2, 7, 30, 40)), 7, 35)
    x = net.add("PRelu", x, net.constant(random(rng, (35, 1, 1))))
    x = net.add("Mul", depthwise(net, x, 35), net.input((2, 35, 30, 40)))
    net.conv(x, 35, 9)
    assert fused(net.check("bolt", threads=3)) == ["conv+depthwise+pointwise"]


@pytest.mark.parametrize("threads", [1, 3])
def test_first_layer_with_a_pool(rng, force, threads):
    force("fused")
    net = Network(rng)
    x = net.conv(net.input((2, 3, 45, 83)), 3, 24, (7, 7), strides=[2, 2], pads=[3] * 4)
    net.add("MaxPool", net.add("Relu", x), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    assert fused(net.check("bolt", threads=threads)) == ["conv+pool"]


def squeeze_excite_block(net, x):
    y = net.activate(depthwise(net, net.activate(net.conv(x, 10, 43), "Swish"), 43, 5), "Swish")
    squeezed = net.activate(net.conv(net.add("GlobalAveragePool", y), 43, 6), "Swish")
    factors = net.add("Sigmoid", net.conv(squeezed, 6, 43))
    return net.add("Add", net.conv(net.add("Mul", factors, y), 43, 10), x)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("shape", [(1, 10, 7, 7), (3, 10, 26, 33)])
def test_squeeze_excite(rng, force, shape, threads):
    force("fused")
    net = Network(rng)
    squeeze_excite_block(net, net.input(shape))
    assert fused(net.check("bolt", threads=threads)) == ["conv+depthwise+mean", "pointwise"]


@pytest.mark.parametrize(("images", "factor_images"), [(3, 1), (1, 3)])
def test_channel_factors_broadcast_over_the_batch(rng, force, images, factor_images):
    force("fused")
    net = Network(rng)
    product = net.add("Mul", net.input((images, 20, 5, 5)), net.input((factor_images, 20, 1, 1)))
    net.conv(product, 20, 7)
    assert fused(net.check("bolt")) == ["pointwise"]


@pytest.mark.parametrize("fusion", ["fused", "separate"])
def test_a_network_at_sizes_that_change(rng, force, fusion):
    force(fusion)
    net = Network(rng)
    x = net.conv(net.input((1, 3, 8, 8)), 3, 12, (3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    x = net.conv(depthwise(net, net.activate(x, "Relu6"), 12), 12, 10)
    squeeze_excite_block(net, inverted_residual(net, x, (10, 30, 10)))
    model = net.model(shapes={"input0": ("batch", 3, "height", "width")})
    loaded = tenon.Model(model, backends="bolt", threads=2)
    session = tenon.Session(loaded)
    for shape in [(1, 3, 32, 32), (2, 3, 1, 1), (1, 3, 7, 150), (0, 3, 4, 4)]:
        inputs = {"input0": random(rng, shape)}
        assert_close(session.run(inputs), run_reference(model, inputs))
    assert len(fused(loaded.steps())) == (4 if fusion == "fused" else 0)


def shuffle(net, x, channels, groups, order=(0, 2, 1, 3, 4)):
    grouped = net.add("Reshape", x, net.constant([-1, groups, channels // groups, 9, 9], np.int64))
    swapped = net.add("Transpose", grouped, perm=order)
    return net.add("Reshape", swapped, net.constant([-1, channels, 9, 9], np.int64))


def channel_slice(net, x, *bounds):
    """`bounds` are the start, the end, the axis and perhaps the step."""
    return net.add("Slice", x, *(net.constant([bound], np.int64) for bound in bounds))


def shuffles(steps):
    return [step.sources for step in steps if step.kernel == "shuffle"]


@pytest.mark.parametrize("groups", [2, 3, 21])
def test_shuffle_between_a_concat_and_slices(rng, force, groups):
    force("fused")
    net = Network(rng)
    joined = net.add("Concat", net.input((2, 29, 9, 9)), net.input((2, 55, 9, 9)), axis=1)
    x = shuffle(net, joined, 84, groups)
    halves = [channel_slice(net, x, 0, 41, 1), channel_slice(net, x, -43, 1000, -3)]
    steps = net.check("bolt", [halves[0], net.conv(halves[1], 43, 5), x], threads=3)
    assert shuffles(steps) == ["Concat+Reshape+Transpose+Reshape+Slice+Slice"]


def test_shuffle_before_a_split(rng, force):
    force("fused")
    net = Network(rng)
    x = shuffle(net, net.input((1, 38, 9, 9)), 38, 2)
    net.nodes.append(node("Split", [x, net.constant([5, 33], np.int64)], "low high", axis=1))
    assert shuffles(net.check("bolt")) == ["Reshape+Transpose+Reshape+Split"]


@pytest.mark.parametrize("bounds", [(1, 8, 2), (0, 20, 1, 2)])
def test_other_slices_stay_outside_a_shuffle(rng, force, bounds):
    force("fused")
    net = Network(rng)
    channel_slice(net, shuffle(net, net.input((1, 20, 9, 9)), 20, 2), *bounds)
    assert shuffles(net.check("bolt")) == ["Reshape+Transpose+Reshape"]


def test_a_transpose_of_pixels_is_no_shuffle(rng, force):
    force("fused")
    net = Network(rng)
    shuffle(net, net.input((1, 20, 9, 9)), 20, 2, order=(0, 2, 1, 4, 3))
    assert shuffles(net.check("bolt")) == []


@pytest.mark.parametrize("channels", [31, 30, 7])
@pytest.mark.parametrize("has_depthwise", [False, True])
def test_an_infinity_that_a_clamp_removes_leaves_nothing_in_padding(rng, channels, has_depthwise):
    inputs = {"x": random(rng, (2, 32, 12, 12))}
    inputs["x"][:, 0, 4, 4] = -np.inf
    constants = {
        "expand": random(rng, (channels, 32, 1, 1)),
        "filter": random(rng, (channels, 1, 3, 3)),
        "project": random(rng, (32, channels, 1, 1)),
        "low": np.float32(0),
        "high": np.float32(6),
    }
    nodes = [
        node("Conv", "x expand", "wide"),
        node("Clip", "wide low high", "clamped"),
        node("Conv", "clamped filter", "filtered", group=channels),
        node("Conv", ["filtered" if has_depthwise else "clamped", "project"]),
    ]
    model = make_model(nodes, inputs, constants=constants)
    assert np.isfinite(run_reference(model, inputs)[0]).all()
    check_against_reference(model, inputs, backends="bolt", atol=1e-3)


def test_swish_of_extreme_values():
    values = np.array([-3e38, -1e10, -90, -79, 0, 79, 3e38, np.nan], np.float32)
    inputs = {"x": np.broadcast_to(values, (1, 16, 3, 8)).copy()}
    nodes = [node("Conv", "x w", "c", group=16), node("Sigmoid", "c", "s"), node("Mul", "c s")]
    model = make_model(nodes, inputs, constants={"w": np.ones((16, 1, 1, 1), np.float32)})
    check_against_reference(model, inputs, backends="bolt")
