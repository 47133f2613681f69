"""The composite ops that work by positions: indexing, geometry, losses and signals."""

import numpy as np
import onnx
import pytest

import tenon
from support.graphs import check_against_onnxruntime, make_model, node, random
from support.single_op import int64
from support.single_ops import single


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_hardmax_takes_the_first_of_equals(rng, axis):
    single("Hardmax", np.float32(rng.integers(0, 2, (3, 4, 5))), axis=axis).check()


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_one_hot_counts_back_and_ignores_what_is_out_of_range(axis):
    indices = int64(0, 3, 4, -1, -4, -5).reshape(2, 3)
    single("OneHot", indices, np.float32(4), np.float32([-2, 7]), axis=axis).check()


@pytest.mark.parametrize("k", [-(2**63), -1, 0, 2, 2**63 - 1])
def test_diagonals(rng, k):
    x = random(rng, (2, 3, 4))
    near = np.clip(k, -9, 9)
    single("Trilu", x, np.int64(k)).check([np.triu(x, near)])
    single("Trilu", x > 0, np.int64(k), upper=0).check([np.tril(x > 0, near)])
    single("EyeLike", x[0], k=k, dtype=6).check([np.eye(3, 4, near, np.int32)])


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("condition", [[0, 0], [1, 0, 1]])
def test_compress(rng, axis, condition):
    x = random(rng, (3, 4))
    single("Compress", x, np.bool_(condition), axis=axis).check([np.compress(condition, x, axis)])


@pytest.mark.parametrize("time_axis", [0, 1])
def test_reverse_sequence(rng, time_axis):
    x = random(rng, (4, 3, 2)).swapaxes(0, time_axis).copy()
    axes = {"time_axis": time_axis, "batch_axis": 1 - time_axis}
    single("ReverseSequence", x, int64(4, 1, 2), **axes).check()
    for length in (-1, 5):
        with pytest.raises(tenon.Error, match="ReverseSequence"):
            single("ReverseSequence", x, int64(length, 1, 2), **axes).run()


@pytest.mark.parametrize(
    ("size", "window", "gives_shape"),
    [
        (6, {"kernel_shape": [2, 2], "strides": [2, 2]}, False),
        (5, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, False),
        (6, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, True),
    ],
)
def test_max_unpool_puts_maxima_back(rng, size, window, gives_shape):
    x = random(rng, (2, 3, size, size))
    maxima, indices = single("MaxPool", x, outputs=2, **window).on_onnxruntime()
    expected = np.zeros_like(x)
    expected.flat[indices] = maxima
    shape = int64(*x.shape) if gives_shape else None
    single("MaxUnpool", maxima, indices, shape, **window).check([expected])


@pytest.mark.parametrize("source", ["MaxPool", "pytorch"])
@pytest.mark.parametrize("dims", [(2, 3, 5, 7), ("n", "c", "h", "w")])
def test_max_unpool_inverts_a_pool_that_left_a_border_out(rng, source, dims):
    x, window = random(rng, (2, 3, 5, 7)), {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        node("MaxPool", "x", "maxima found", **window),
        node("Abs" if source == "pytorch" else "Identity", "found", "indices"),
        node("Shape", "x", "shape"),
        node("MaxUnpool", "maxima indices shape", **window),
    ]
    model = onnx.load_from_string(make_model(nodes, {"x": x}, shapes={"x": dims}))
    model.producer_name = source
    check_against_onnxruntime(model.SerializeToString(), {"x": x})


@pytest.mark.parametrize(("shape", "axes"), [((2, 7, 3), None), ((6, 2), [-1, 0])])
def test_center_crop_pad(rng, shape, axes):
    op = single("CenterCropPad", random(rng, (5, 4, 3)), int64(*shape), axes=axes)
    op.check(op.on_onnx_evaluator())


@pytest.mark.parametrize("size", [(2, 1, 3, 4), (2, 1, 2, 3, 4)])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_affine_grid(rng, size, align_corners):
    theta = random(rng, (2, len(size) - 2, len(size) - 1))
    single("AffineGrid", theta, int64(*size), align_corners=align_corners).check(fixed=[1])


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_an_ignored_target_costs_nothing_even_at_minus_infinity(rng, op, reduction):
    x, targets, weights = random(rng, (2, 4, 3)), int64(1, -100, 3, 2, 1, -100), random(rng, (4,))
    x[:, 0] = -np.inf
    case = single(
        op, x, targets.reshape(2, 3), abs(weights), reduction=reduction, ignore_index=-100
    )
    case.check(case.on_onnx_evaluator())


@pytest.mark.parametrize(
    ("op", "window"), [("HannWindow", np.hanning), ("BlackmanWindow", np.blackman)]
)
def test_windows(op, window):
    single(op, np.int32(9), periodic=0, output_datatype=11).check([window(9)], atol=1e-12)
    single(op, np.int64(8)).check([np.float32(window(9)[:-1])])


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft(rng, parts, onesided):
    signal, window = random(rng, (2, 21, parts)), random(rng, (6,))
    samples = signal @ np.array([1, 1j])[:parts]
    frames = np.lib.stride_tricks.sliding_window_view(samples, 6, axis=1)[:, ::4]
    for operands, spectrum in [([window], frames * window), ([None, np.int64(6)], frames)]:
        bins = np.fft.fft(spectrum)[..., : 4 if onesided else 6]
        expected = np.float32(np.stack([bins.real, bins.imag], -1))
        single("STFT", signal, np.int64(4), *operands, onesided=onesided).check([expected])


X = np.zeros((2, 3, 4), np.float32)
INDICES = X.astype(np.int64)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (single("Hardmax", X, axis=3), "out of range"),
        (single("OneHot", X, int64(2, 2), X[0, 0, :2]), "must be a scalar"),
        (single("OneHot", X, int64(2), X[0, 0]), "must have the shape 2"),
        (single("EyeLike", X), "must have rank 2"),
        (single("Trilu", X[0, 0]), "rank 2 or more"),
        (single("Compress", X, int64(1)), "must be bool"),
        (single("ReverseSequence", X, int64(1, 1, 1), time_axis=1), "one must be 0"),
        (single("ReverseSequence", X, int64(1, 1)), "sequence_lens has the shape 2"),
        (single("MaxUnpool", X, INDICES[:1], kernel_shape=[2]), "the indices has the shape"),
        (single("MaxUnpool", X, INDICES, kernel_shape=[2], strides=[0]), "the least allowed is 1"),
        (single("CenterCropPad", X, int64(1)), "must have the shape 3"),
        (single("AffineGrid", X, int64(1, 1, 1, 1)), "must have the shape 5"),
        (single("NegativeLogLikelihoodLoss", X, INDICES), "the target has the shape"),
        (single("STFT", X[..., :1], np.float32(1)), "must be int32 or int64"),
    ],
)
def test_malformed_nodes(op, cause):
    op.check_refused(cause)


@pytest.mark.parametrize(
    "op",
    [
        single("NegativeLogLikelihoodLoss", X, INDICES[:1, 0]),
        single("ReverseSequence", X, int64(1)),
        single("TensorScatter", X, X[:1]),
        single("BatchNormalization", X, X[0, :, 0], X[0, :, 0], X[0, :, 0], X[0, :1, 0]),
    ],
)
def test_a_mismatch_that_only_a_run_shows_fails_the_run(op):
    shapes = {name: [None] * array.ndim for name, array in op.inputs.items()}
    session = tenon.Session(tenon.Model(op.model_with(shapes=shapes)))
    with pytest.raises(tenon.Error, match=op.node.op_type):
        session.run(op.inputs)
