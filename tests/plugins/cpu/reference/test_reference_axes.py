"""The reference kernels that work along axes: reductions, scans, Softmax, DFT and Det."""

import numpy as np
import pytest

from support.graphs import assert_close, random
from support.single_op import SingleOp, float32, int64

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceSumSquare": lambda x, axes: np.sum(x * x, axes),
    "ReduceL1": lambda x, axes: np.sum(np.abs(x), axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.sum(x * x, axes)),
    "ReduceLogSum": lambda x, axes: np.log(np.sum(x, axes)),
    "ReduceLogSumExp": lambda x, axes: np.log(np.sum(np.exp(x), axes)),
}


@pytest.mark.parametrize("axes", [(), (0,), (-1,), (3, 0), (1, 2), (0, 1, 2, 3)])
@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions(rng, op, axes):
    x = rng.random((2, 3, 1, 5)) + 0.5
    case = SingleOp(op, x, int64(*axes), keepdims=0, noop_with_empty_axes=1)
    assert_close(case.on_reference(), [np.asarray(REDUCTIONS[op](x, axes))], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.int32, 1),
        ("ReduceMax", np.float16, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMax", np.bool_, False),
        ("ReduceMin", np.bool_, True),
        ("ReduceLogSumExp", np.float32, -np.inf),
    ],
)
def test_reducing_nothing_gives_the_identity(op, dtype, identity):
    case = SingleOp(op, np.zeros((2, 0), dtype), int64(1))
    assert_close(case.on_reference(), [np.full((2, 1), identity, dtype)])


def test_exponentials_do_not_overflow():
    x = float32(1000, 1000, -np.inf)
    assert_close(SingleOp("ReduceLogSumExp", x).on_reference(), [float32(1000 + np.log(2))])
    assert_close(SingleOp("Softmax", x).on_reference(), [float32(0.5, 0.5, 0)])
    assert_close(SingleOp("LogSoftmax", float32(0, -1000)).on_reference(), [float32(0, -1000)])


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_nan_wins_an_extreme_wherever_it_is(op):
    x = np.where(np.eye(3), np.nan, 1)
    assert_close(SingleOp(op, x, int64(1)).on_reference(), [np.full((3, 1), np.nan)])


@pytest.mark.parametrize("select_last_index", [0, 1])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_arg_reductions_break_ties(rng, op, select_last_index):
    case = SingleOp(
        op, rng.integers(0, 3, (3, 9, 2), np.int32), axis=1, select_last_index=select_last_index
    )
    assert_close(case.on_reference(), case.on_onnx_evaluator())


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("op", ["CumSum", "CumProd"])
def test_scans(rng, op, exclusive, reverse):
    case = SingleOp(
        op, random(rng, (2, 5, 3)), np.int32(-2), exclusive=exclusive, reverse=reverse, opset=26
    )
    assert_close(case.on_reference(), case.on_onnx_evaluator())


def parts(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 13, 400, 1024])
def test_dft_of_any_length(rng, length):
    x = random(rng, (2, 13, 3, 2), np.float64)
    signal = x[..., 0] + 1j * x[..., 1]
    for operand, attributes, expected in [
        (x, {}, parts(np.fft.fft(signal, length, 1))),
        (x, {"inverse": 1}, parts(np.fft.ifft(signal, length, 1))),
        (x[..., :1], {"onesided": 1}, parts(np.fft.rfft(signal.real, length, 1))),
        (x, {"inverse": 1, "onesided": 1}, np.fft.irfft(signal, length, 1)[..., None]),
    ]:
        case = SingleOp("DFT", operand, np.int64(length), np.int64(-3), **attributes)
        assert_close(case.on_reference(), [expected], rtol=0, atol=1e-12)


def test_mel_weight_matrix():
    case = SingleOp("MelWeightMatrix", *int64(40, 400, 16000), *float32(20, 7600))
    assert_close(case.on_reference(), case.on_onnx_evaluator())


def test_determinants(rng):
    x = random(rng, (3, 5, 5), np.float64)
    x[0, 0, 0] = 0
    x[1, 2] = 0
    assert_close(SingleOp("Det", x).on_reference(), [np.linalg.det(x)], rtol=1e-12, atol=0)
