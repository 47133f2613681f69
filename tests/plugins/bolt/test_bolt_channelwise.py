"""Bolt's kernels that treat each channel alone, against `reference`."""

import numpy as np
import pytest

from support.networks import Network


def kernels(steps):
    return [step.kernel for step in steps]


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [3, 5, 7])
@pytest.mark.parametrize("width", [4, 5, 7, 8, 14, 17])
def test_depthwise_tiles(rng, size, stride, width):
    net = Network(rng)
    x = net.input((1, 19, 6, width * stride - width % 2 * (stride - 1)))
    window = {"pads": [size // 2] * 4, "strides": [stride] * 2}
    net.activate(net.conv(x, 19, 19, (size, size), group=19, **window), "Relu6")
    assert [step.algorithm for step in net.check("bolt", threads=1)] == ["depthwise"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "kernel", "attributes"),
    [
        ((2, 35, 40, 41), (3, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ((1, 7, 9, 12), (2, 5), {"dilations": [3, 1], "strides": [3, 1]}),
        ((1, 7, 9, 25), (3, 3), {"dilations": [2, 2], "pads": [2, 2, 2, 2]}),
        ((1, 16, 3, 8), (3, 3), {"pads": [4, 2, 0, 5]}),
        ((1, 20, 2, 2), (5, 5), {"pads": [2, 2, 2, 2]}),
        ((2, 9, 60), (31,), {"pads": [15, 15]}),
    ],
)
def test_depthwise_windows(rng, shape, kernel, attributes, threads):
    net = Network(rng)
    y = net.conv(net.input(shape), shape[1], shape[1], kernel, group=shape[1], **attributes)
    net.activate(y, "Swish")
    assert [step.algorithm for step in net.check("bolt", threads=threads)] == ["depthwise"]


@pytest.mark.parametrize(
    ("op", "kind"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 19, 23, 30), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((1, 19, 14, 14), {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
        ((1, 19, 9, 16), {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ((1, 19, 9, 16), {"kernel_shape": [5, 5], "pads": [2, 2, 2, 2]}),
        (
            (1, 5, 8, 9),
            {"kernel_shape": [3, 4], "strides": [2, 3], "pads": [1, 0, 1, 2], "ceil_mode": 1},
        ),
        ((1, 5, 9, 21), {"kernel_shape": [2, 3], "dilations": [3, 2]}),
        ((1, 5, 7, 7), {"kernel_shape": [4, 2], "auto_pad": "SAME_LOWER"}),
        ((2, 33, 41), {"kernel_shape": [5], "strides": [3], "pads": [4, 2]}),
    ],
)
def test_pool(rng, op, kind, shape, attributes):
    net = Network(rng)
    x = net.input(shape)
    net.inputs[x].flat[[40, 99]] = [np.nan, -np.inf]
    net.add(op, x, **kind, **attributes)
    assert [step.algorithm for step in net.check("bolt", threads=2)] == ["pool"]


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("op", ["ReduceMean", "ReduceSum", "ReduceMax"])
@pytest.mark.parametrize("shape", [(2, 37, 7, 7), (1, 5, 41, 33), (3, 16, 3), (1, 9, 2, 3, 4)])
def test_global_pool(rng, op, shape, keepdims):
    net = Network(rng)
    x = net.input(shape)
    net.inputs[x] += 1
    axes = [-1, *range(2, len(shape) - 1)]
    net.add(op, x, net.constant(axes, np.int64), keepdims=keepdims)
    assert kernels(net.check("bolt", threads=2)) == ["global-pool"]


@pytest.mark.parametrize(
    ("shape", "scales", "attributes"),
    [
        ((2, 19, 5, 6), [1, 1, 2, 2], {"mode": "nearest"}),
        ((1, 19, 5, 6), [1, 1, 2.5, 0.7], {"mode": "linear"}),
        (
            (1, 7, 5, 6),
            [1, 1, 3, 3],
            {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        ),
        ((1, 7, 12, 11), [1, 1, 0.5, 0.4], {"mode": "cubic", "antialias": 1}),
        ((2, 7, 3, 3), [2, 1, 1, 2], {"mode": "linear"}),
        ((2, 17, 9), [1, 1, 4], {"mode": "linear"}),
    ],
)
def test_resize(rng, shape, scales, attributes):
    net = Network(rng)
    net.add("Resize", net.input(shape), "", net.constant(scales), **attributes)
    assert kernels(net.check("bolt", threads=2)) == ["resize"]


def test_resize_of_channels_is_left_to_others(rng):
    net = Network(rng)
    net.add("Resize", net.input((1, 4, 3, 3)), "", net.constant([1, 1.2, 2, 2]), mode="linear")
    assert net.check("bolt") == []
