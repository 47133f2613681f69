"""The reference convolutions, pools and matrix products, against the specification and peers."""

import itertools
import math

import numpy as np
import pytest

from support.graphs import assert_close, random
from support.single_op import SingleOp, int64


def pool_by_definition(x, kernel, stride, dilation, pads, ceil_mode):
    """The maxima, and the averages without and with padding; None if a window is all padding."""
    span = (kernel - 1) * dilation + 1
    rounded = math.ceil if ceil_mode else math.floor
    count = rounded((len(x) + sum(pads) - span) / stride) + 1
    starts = [i * stride - pads[0] for i in range(count)]
    results = []
    for start in starts:
        if ceil_mode and start >= len(x):
            continue
        taps = [tap for tap in range(start, start + span, dilation) if tap < len(x) + pads[1]]
        values = [x[tap] for tap in taps if 0 <= tap < len(x)]
        if not values:
            return None
        results.append((max(values), sum(values) / len(values), sum(values) / len(taps)))
    return np.array(results, np.float32).T.reshape(3, 1, 1, -1)


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(("kernel", "dilation"), [(1, 1), (2, 1), (3, 1), (2, 2)])
def test_pool_windows_at_the_edges(rng, kernel, dilation, ceil_mode):
    checked = 0
    for length, stride, *pads in itertools.product([4, 5], [1, 2, 3], [0, 1], [0, 1]):
        # All below zero, so that padding would win a maximum if it took part.
        x = -1 - rng.random((1, 1, length), np.float32)
        expected = pool_by_definition(x[0, 0], kernel, stride, dilation, pads, ceil_mode)
        if expected is None:
            continue
        window = {
            "kernel_shape": [kernel],
            "strides": [stride],
            "dilations": [dilation],
            "pads": pads,
            "ceil_mode": ceil_mode,
        }
        cases = [
            SingleOp("MaxPool", x, **window),
            SingleOp("AveragePool", x, **window),
            SingleOp("AveragePool", x, count_include_pad=1, **window),
        ]
        assert_close([case.on_reference()[0] for case in cases], list(expected))
        checked += 1
    assert checked >= 6


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 9), (2, 3, 9, 14), (1, 2, 4, 5, 6)])
def test_max_pool_indices(rng, shape, storage_order):
    rank = len(shape) - 2
    case = SingleOp(
        "MaxPool",
        random(rng, shape),
        outputs=2,
        kernel_shape=[2] * rank,
        pads=[1] * rank + [0] * rank,
        storage_order=storage_order,
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pools(rng, p):
    x = random(rng, (2, 3, 6, 7))
    for case in SingleOp("LpPool", x, kernel_shape=[2, 3], p=p), SingleOp("GlobalLpPool", x, p=p):
        assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize(
    ("shape", "weight", "attributes"),
    [
        ((2, 4, 41), (6, 2, 3), {"group": 2, "dilations": [2], "pads": [3, 1]}),
        ((1, 3, 13, 12), (5, 3, 3, 2), {"strides": [2, 1], "pads": [0, 1, 2, 0]}),
        ((1, 3, 8, 8), (6, 1, 3, 3), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ((1, 2, 5, 4, 6), (3, 2, 2, 3, 2), {"auto_pad": "SAME_UPPER"}),
    ],
)
def test_conv(rng, shape, weight, attributes):
    operands = random(rng, shape), random(rng, weight), random(rng, weight[:1])
    case = SingleOp("Conv", *operands, **attributes)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(
    ("kernel", "stride", "dilation"), [(2, 1, 1), (3, 2, 1), (4, 2, 1), (4, 3, 1), (3, 2, 2)]
)
def test_conv_transpose_crops_the_right_side(rng, auto_pad, kernel, stride, dilation):
    x, w = random(rng, (1, 2, 5)), random(rng, (2, 3, kernel))
    whole = np.zeros((1, 3, 4 * stride + (kernel - 1) * dilation + 1), np.float32)
    for i, tap in itertools.product(range(5), range(kernel)):
        whole[0, :, i * stride + tap * dilation] += x[0, :, i] @ w[:, :, tap]
    surplus = whole.shape[2] - 5 * stride
    begin = surplus // 2 if auto_pad == "SAME_UPPER" else surplus - surplus // 2
    case = SingleOp(
        "ConvTranspose", x, w, auto_pad=auto_pad, strides=[stride], dilations=[dilation]
    )
    assert_close(case.on_reference(), [whole[:, :, begin : begin + 5 * stride]])


@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1, 0, 2, 1]},
        {"output_padding": [1, 2]},
        {"output_shape": [8, 13]},
        {"dilations": [2, 1]},
    ],
)
def test_grouped_conv_transpose(rng, attributes):
    operands = random(rng, (2, 4, 4, 5)), random(rng, (4, 3, 3, 2)), random(rng, (6,))
    case = SingleOp("ConvTranspose", *operands, group=2, strides=[2, 3], **attributes)
    assert_close(case.on_reference(), case.on_onnxruntime())


def test_deform_conv(rng):
    x, w, bias = random(rng, (2, 4, 7, 8)), random(rng, (6, 2, 2, 3)), random(rng, (6,))
    offset, mask = random(rng, (2, 24, 7, 6)), random(rng, (2, 12, 7, 6))
    case = SingleOp(
        "DeformConv", x, w, offset, bias, mask, group=2, offset_group=2, pads=[1, 0, 0, 0]
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


def test_col2im(rng):
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    case = SingleOp("Col2Im", random(rng, (2, 18, 32)), int64(7, 9), int64(3, 2), **window)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 5), (5, 70)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((5, 0), (0, 7)),
        ((2, 5, 0), (0,)),
        ((0,), (0,)),
        ((0, 3), (3, 2)),
    ],
)
def test_matmul(rng, a, b, dtype):
    a, b = random(rng, a, dtype), random(rng, b, dtype)
    assert_close(SingleOp("MatMul", a, b).on_reference(), [np.asarray(a @ b)])


@pytest.mark.parametrize(("op", "weight"), [("Conv", (2, 0, 1)), ("ConvTranspose", (0, 2, 1))])
def test_a_convolution_of_no_channels_is_its_bias(rng, op, weight):
    bias = random(rng, (2,))
    case = SingleOp(op, random(rng, (1, 0, 3)), random(rng, weight), bias)
    assert_close(case.on_reference(), [np.tile(bias[None, :, None], 3)])
