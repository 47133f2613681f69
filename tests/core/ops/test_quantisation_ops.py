"""Quantisation rounds to even and saturates, and integer products are exact."""

import itertools

import numpy as np
import pytest

from support.graphs import random
from support.single_ops import single

BYTES = list(itertools.product([np.uint8, np.int8], repeat=2))


def extremes(rng, shape, dtype) -> np.ndarray:
    """Mostly the greatest value, so that neighbouring products overflow 16 bits together."""
    info = np.iinfo(dtype)
    return np.asarray(
        rng.choice([info.min, info.max - 1, info.max], shape, p=[0.1, 0.2, 0.7]), dtype
    )


def full_range(rng, shape, dtype) -> np.ndarray:
    info = np.iinfo(dtype)
    return np.asarray(rng.integers(info.min, info.max, shape, endpoint=True), dtype)


def centred(x: np.ndarray, zero_point) -> np.ndarray:
    return x.astype(np.int64) - zero_point


def quantised(steps: np.ndarray, zero_point: np.ndarray) -> np.ndarray:
    info = np.iinfo(zero_point.dtype)
    return np.clip(np.rint(steps) + zero_point, info.min, info.max).astype(zero_point.dtype)


@pytest.mark.parametrize(("a_type", "b_type"), BYTES)
def test_matmul_neither_saturates_nor_rounds(rng, a_type, b_type):
    a, b = extremes(rng, (2, 3, 4001), a_type), extremes(rng, (4001, 5), b_type)
    product = centred(a, 0) @ centred(b, 0)
    assert abs(product).max() > 2**24
    single("MatMulInteger", a, b).check([product.astype(np.int32)])


@pytest.mark.parametrize(("a_type", "b_type"), BYTES)
@pytest.mark.parametrize(
    ("rows", "columns"), [((), ()), ((1,), (1,)), ((3,), (3,)), ((3, 1), (1, 3))]
)
def test_matmul_zero_points(rng, a_type, b_type, rows, columns):
    a, b = full_range(rng, (3, 3), a_type), full_range(rng, (3, 3), b_type)
    a_zero, b_zero = full_range(rng, rows, a_type), full_range(rng, columns, b_type)
    product = centred(a, a_zero.reshape(-1, 1)) @ centred(b, b_zero)
    single("MatMulInteger", a, b, a_zero, b_zero).check([product.astype(np.int32)], ranked=[2, 3])


@pytest.mark.parametrize(("x_type", "w_type"), BYTES)
def test_conv_pads_with_the_zero_point_and_is_exact(rng, x_type, w_type):
    x, w = extremes(rng, (1, 900, 4), x_type), extremes(rng, (2, 900, 3), w_type)
    x_zero, w_zero = x_type(3), w_type([1, 5])
    padded = np.pad(centred(x, x_zero), [(0, 0), (0, 0), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, axis=2)
    sums = np.einsum("ncik,mck->nmi", windows, centred(w, w_zero[:, None, None]))
    single("ConvInteger", x, w, x_zero, w_zero, pads=[1, 1]).check([sums.astype(np.int32)])

    x_scale, w_scale, y_scale = np.float32(2**-8), np.float32([2**-9, 2**-13]), np.float32(4)
    bias, y_zero = np.int32([1 << 20, -(1 << 25)]), x_type(7)
    y = quantised((sums + bias[:, None]) * (x_scale * w_scale / y_scale)[:, None], y_zero)
    operands = x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias
    single("QLinearConv", *operands, pads=[1, 1]).check([y])


def test_qlinear_matmul_by_column(rng):
    a, b = full_range(rng, (2, 3, 9), np.uint8), full_range(rng, (9, 4), np.int8)
    b_scale, b_zero = np.float32(2.0 ** -np.arange(4, 8)), np.int8([0, 1, -2, 3])
    y = quantised(centred(a, 120) @ centred(b, b_zero) * b_scale / 4, np.uint8(101))
    operands = a, np.float32(0.5), np.uint8(120), b, b_scale, b_zero, np.float32(2), np.uint8(101)
    single("QLinearMatMul", *operands).check([y])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_ties_round_to_even_before_the_zero_point_is_added(dtype):
    x = np.float32([-1e30, -7, -5, -1, 1, 3, 5, 1e6, np.inf])
    single("QuantizeLinear", x, np.float32(2), dtype(5)).check([quantised(x / 2, dtype(5))])


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((3,), {}),
        ((2,), {"axis": 0}),
        ((7,), {"axis": -1}),
        ((2, 3, 3), {"axis": 2, "block_size": 3}),
    ],
)
def test_parameters_by_axis_and_by_block(rng, shape, attributes):
    scale, zero_point = abs(random(rng, shape)) / 9, full_range(rng, shape, np.int8)
    single("QuantizeLinear", random(rng, (2, 3, 7)), scale, zero_point, **attributes).check()
    x = full_range(rng, (2, 3, 7), np.int8)
    single("DequantizeLinear", x, scale, zero_point, **attributes).check()


@pytest.mark.parametrize("x", [[0, 0], [1, 2.5], [-3, -1], [-1, 0.3, 7]])
def test_dynamic_quantisation(x):
    single("DynamicQuantizeLinear", np.float32(x), outputs=3).check()


X, Q, ONE = np.zeros((2, 4), np.float32), np.zeros((2, 4), np.uint8), np.float32(1)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (single("QuantizeLinear", X, X[0], axis=0), "the scale has the shape 4"),
        (single("QuantizeLinear", X, X, block_size=2), "must have the shape 2x2"),
        (single("QuantizeLinear", X, ONE, np.int8(0), output_dtype=2), "but output_dtype is uint8"),
        (single("DequantizeLinear", X, ONE), "must be an integer type"),
        (single("DequantizeLinear", Q, ONE, np.int8(0)), "the zero point is int8"),
        (single("MatMulInteger", Q, X.T), "input 1 is float32"),
        (single("MatMulInteger", Q, Q.T, Q[0]), "must have the shape 2"),
    ],
)
def test_malformed_nodes(op, cause):
    op.check_refused(cause)
