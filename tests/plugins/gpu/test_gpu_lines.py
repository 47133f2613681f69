"""The GPU kernels that combine elements: reductions, Softmax, norms, scans, pools and Resize."""

import numpy as np
import pytest

from support.graphs import check, make_model, node, random, run_reference
from support.kernels import sprinkle
from support.single_op import SingleOp, float32, int64

# Teams of one lane and of a whole group, on contiguous and on strided lines, with idle teams.
LINES = [((3, 1), 1), ((37, 5), -1), ((3, 1500), 1), ((2, 700, 3), 1), ((33, 2, 41), 0)]
HALF = {"rtol": 2e-3, "atol": 1e-4}


@pytest.mark.parametrize(
    "kind", ["Sum", "Mean", "Max", "Min", "Prod", "SumSquare", "L1", "L2", "LogSumExp"]
)
def test_reduce(gpu, rng, kind):
    x = 1 + random(rng, (3, 20, 7, 9)) / 8
    for axes in ([3], [2, 3], [1], [0, 2], [-3, -1]):
        gpu.check_single_op(SingleOp(f"Reduce{kind}", x, int64(*axes), keepdims=0))
    gpu.check_single_op(SingleOp(f"Reduce{kind}", sprinkle(rng, -x, [np.nan, -np.inf]), int64(3)))
    gpu.check_single_op(SingleOp(f"Reduce{kind}", np.zeros((2, 0, 3), np.float32), int64(1)))


@pytest.mark.parametrize(("kind", "dtype"), [("Mean", "int32"), ("Prod", "int64"), ("Min", "bool")])
def test_reduce_of_other_dtypes(gpu, rng, kind, dtype):
    x = random(rng, (5, 3, 40), dtype)
    for axes in ([1], [2]):
        gpu.check_single_op(
            SingleOp(f"Reduce{kind}", x if dtype == "bool" else x | 1, int64(*axes))
        )
    gpu.check_single_op(SingleOp(f"Reduce{kind}", x[:, :0], int64(1)))


def test_a_float16_sum_of_squares_may_pass_the_range_of_float16(gpu, rng):
    x = 900 * random(rng, (3, 600), np.float16)
    gpu.check_single_op(SingleOp("ReduceL2", x, int64(1)), **HALF)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_reduce_breaks_ties_and_finds_nan(gpu, rng, op, last):
    for shape, axis in LINES:
        x = random(rng, shape, np.int32).astype(np.float32)
        for values in (x, sprinkle(rng, x, [np.nan])):
            gpu.check_single_op(SingleOp(op, values, axis=axis, select_last_index=last))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_softmax(gpu, rng, op, dtype):
    for shape, axis in LINES:
        x = sprinkle(rng, 100 + 5 * random(rng, shape, dtype), [-np.inf])
        gpu.check_single_op(SingleOp(op, x, axis=axis), **(HALF if dtype == "float16" else {}))


def test_a_mask_of_the_lowest_float_gives_no_nan_at_fp16(gpu, rng):
    mask = np.where(rng.random((4, 1, 16)) < 0.5, np.float32(-3.4e38), np.float32(0))
    mask[0] = -3.4e38
    inputs = {"x": random(rng, (4, 16, 16)), "mask": mask}
    constants = {"scale": np.ones(16, np.float32)}
    nodes = [node("LayerNormalization", "x scale", "n"), node("Add", "n mask", "t")]
    model = make_model([*nodes, node("Softmax", "t")], inputs, constants=constants)
    expected = run_reference(model, inputs)
    assert np.isfinite(expected[0]).all()
    check(model, inputs, expected, rtol=5e-3, atol=1e-4, precision="fp16", **gpu.options())


@pytest.mark.parametrize(
    ("shape", "axis", "scale"),
    [((37, 384), -1, (384,)), ((3, 5, 7), 1, (5, 7)), ((3, 5, 7), 2, (5, 1))],
    ids=str,
)
def test_layer_norm(gpu, rng, shape, axis, scale):
    operands = 30 + random(rng, shape), random(rng, scale), random(rng, scale)
    gpu.check_single_op(SingleOp("LayerNormalization", *operands, axis=axis, outputs=3), atol=3e-5)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_float16_norms_of_large_values(gpu, rng, op):
    inputs = {"x": 9000 * random(rng, (5, 768), np.float16), "s": random(rng, (768,), np.float16)}
    gpu.check(op, [node(op, "x s")], inputs, opset=23, **HALF)


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_cumulative_sum(gpu, rng, exclusive, reverse):
    for shape, axis in LINES:
        x = random(rng, shape, np.int32).astype(np.float32)
        gpu.check_single_op(
            SingleOp("CumSum", x, np.int64(axis), exclusive=exclusive, reverse=reverse)
        )


def test_cumulative_product_wraps(gpu, rng):
    x = random(rng, (3, 70), np.int32) | 1
    gpu.check_single_op(SingleOp("CumProd", x, np.int64(1), opset=26))


@pytest.mark.parametrize(("dtype", "delta"), [("float32", 0.1), ("int32", 3)])
def test_range(gpu, dtype, delta):
    gpu.check_single_op(SingleOp("Range", *np.array([-7, 900, delta], dtype)))


WINDOWS = [
    ((2, 3, 13), {"kernel_shape": [4], "strides": [3], "pads": [1, 2], "ceil_mode": 1}),
    ((1, 5, 17, 18), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((1, 2, 9, 8), {"kernel_shape": [2, 3], "dilations": [3, 2], "auto_pad": "SAME_LOWER"}),
    ((2, 2, 5, 6, 7), {"kernel_shape": [2, 3, 2], "strides": [2, 2, 3], "ceil_mode": 1}),
]


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
    ids=str,
)
def test_pool(gpu, rng, op, options):
    for shape, window in WINDOWS:
        x = sprinkle(rng, random(rng, shape) - 2, [np.nan, -np.inf])
        gpu.check_single_op(SingleOp(op, x, **window, **options))


def test_max_pool_of_integers(gpu, rng):
    shape, window = WINDOWS[1]
    gpu.check_single_op(SingleOp("MaxPool", random(rng, shape, np.int8) - 9, **window))


@pytest.mark.parametrize(
    ("scales", "attributes"),
    [
        ((1, 1, 2, 2), {"mode": "nearest"}),
        ((1, 2, 0.7, 1), {"mode": "nearest", "nearest_mode": "ceil"}),
        ((1, 1, 1, 2.5), {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
        ((2, 1.5, 0.6, 1.7), {"mode": "linear"}),
        ((1, 1, 0.4, 0.3), {"mode": "cubic", "antialias": 1}),
    ],
    ids=str,
)
def test_resize(gpu, rng, scales, attributes):
    x = random(rng, (2, 3, 10, 11))
    gpu.check_single_op(SingleOp("Resize", x, None, float32(*scales), **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_extrapolates_outside_a_crop(gpu, rng, mode):
    operands = random(rng, (2, 6, 7)), float32(0, -0.3, 0.2, 1, 0.8, 1.4), None, int64(2, 9, 5)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    gpu.check_single_op(SingleOp("Resize", *operands, mode=mode, **crop))
