"""The reference backend loses nothing: integers stay exact and wrap, and floats are summed wide."""

import numpy as np
import pytest
from onnx import TensorProto

from support.graphs import assert_close
from support.single_op import SingleOp, float32, int64

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
BIG = 2**53 + 1


def exactly(case, *expected):
    assert_close(case.on_reference(), [np.asarray(each) for each in expected], rtol=0, atol=0)


def edge_values(dtype):
    limits = np.iinfo(dtype)
    near_zero = [-7, -2, -1, 0, 1, 2, 7]
    candidates = [limits.min, limits.min + 1, *near_zero, 2**31, BIG, limits.max - 1, limits.max]
    return [value for value in candidates if limits.min <= value <= limits.max]


def wrapped(numbers, dtype):
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


def truncated_quotient(x, y):
    return 0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("op", "attributes", "meaning"),
    [
        ("Add", {}, lambda x, y: x + y),
        ("Sub", {}, lambda x, y: x - y),
        ("Mul", {}, lambda x, y: x * y),
        ("Div", {}, truncated_quotient),
        ("Mod", {}, lambda x, y: x % y if y else 0),
        ("Mod", {"fmod": 1}, lambda x, y: x - truncated_quotient(x, y) * y if y else 0),
        ("Max", {}, max),
        ("Min", {}, min),
        ("BitwiseXor", {}, lambda x, y: x ^ y),
    ],
)
def test_integer_arithmetic_is_exact_and_wraps(op, attributes, meaning, dtype):
    values = edge_values(dtype)
    x = np.array(values, dtype)
    expected = wrapped([meaning(a, b) for a in values for b in values], dtype)
    exactly(SingleOp(op, x[:, None], x, **attributes), expected.reshape(len(x), len(x)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_signs_and_comparisons_are_exact(dtype):
    x = np.array(edge_values(dtype), dtype)
    exactly(SingleOp("Sign", x), np.sign(x))
    exactly(SingleOp("Abs", x), np.abs(x))
    exactly(SingleOp("Less", x[:, None], x), x[:, None] < x)
    exactly(SingleOp("Equal", x[:, None], x), x[:, None] == x)


def test_integer_powers_and_shifts():
    exactly(
        SingleOp("Pow", int64(3, -1, 1, 2, -1), int64(39, -3, -5, -1, -2)),
        int64(3**39, -1, 1, 0, 1),
    )
    x, distances = np.full(3, 2**64 - 1, np.uint64), np.array([63, 64, 200], np.uint64)
    exactly(SingleOp("BitShift", x, distances, direction="RIGHT"), wrapped([1, 0, 0], np.uint64))
    exactly(SingleOp("BitShift", x, distances, direction="LEFT"), wrapped([2**63, 0, 0], np.uint64))


def test_every_primitive_keeps_int64_exact():
    x = int64(BIG, BIG - 1, BIG + 2)
    exactly(SingleOp("ReduceSum", x), int64(3 * BIG + 1))
    exactly(SingleOp("ReduceMean", x), int64(BIG))
    exactly(SingleOp("ReduceMax", x), int64(BIG + 2))
    exactly(SingleOp("ReduceL1", -x), int64(3 * BIG + 1))
    exactly(SingleOp("ReduceProd", x), wrapped([BIG * (BIG - 1) * (BIG + 2)], np.int64))
    exactly(SingleOp("ArgMin", x), int64(1))
    exactly(SingleOp("CumSum", x, np.int64(0)), np.cumsum(x))
    exactly(SingleOp("MatMul", x, int64(1, -1, 1)), np.int64(BIG + 3))
    exactly(SingleOp("TopK", x, int64(2), outputs=2), int64(BIG + 2, BIG), int64(2, 0))
    exactly(SingleOp("Unique", x), np.sort(x))
    exactly(SingleOp("Range", x[0], x[2], np.int64(1)), int64(BIG, BIG + 1))
    exactly(SingleOp("Resize", x, None, float32(2)), np.repeat(x, 2))
    exactly(SingleOp("ScatterElements", x, int64(0), int64(2), reduction="add"), x + int64(2, 0, 0))


def test_uint64_orders_without_a_sign():
    x = np.array([1, 2**63 + 1, 2**63], np.uint64)
    exactly(SingleOp("ArgMax", x), int64(1))
    exactly(SingleOp("ReduceMin", x), x[:1])


def test_casts_to_integers_truncate_and_saturate():
    x = float32(-1e30, -1.9, 1.9, 300, np.inf, np.nan)
    exactly(SingleOp("Cast", x, to=TensorProto.INT8), np.array([-128, -1, 1, 127, 127, 0], np.int8))
    exactly(SingleOp("Cast", x, to=TensorProto.INT64), int64(-(2**63), -1, 1, 300, 2**63 - 1, 0))


def test_narrowing_casts_round_once():
    # Each lies just past a tie, onto which a stop at a type in between would move it.
    x = np.array([1 + 2.0**-11 + 2.0**-40, 1e300, 1e-300])
    exactly(
        SingleOp("Cast", x, to=TensorProto.FLOAT16), np.array([1 + 2.0**-10, np.inf, 0], np.float16)
    )
    exactly(
        SingleOp("Cast", int64(2**60 + 2**36 + 1), to=TensorProto.FLOAT), float32(2.0**60 + 2.0**37)
    )


def test_bit_casts_keep_every_bit():
    words = np.arange(2**16, dtype=np.uint16)
    (halves,) = SingleOp("BitCast", words, to=TensorProto.FLOAT16, opset=26).on_reference()
    np.testing.assert_array_equal(halves.view(np.uint16), words)


@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 2.0**30), (np.float16, 60000)])
def test_float_sums_are_wide(dtype, large):
    x = np.array([large, large, 1, -large, -large], dtype)
    ones = np.ones_like(x)
    exactly(SingleOp("ReduceSum", x), ones[:1])
    exactly(SingleOp("MatMul", x, ones), ones[0])
    exactly(SingleOp("Conv", x[None, None], ones[None, None]), ones[None, None, :1])
