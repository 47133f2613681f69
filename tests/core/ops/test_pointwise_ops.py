"""Pointwise ops: exactness in every dtype, the edges of their formulas, and immediates."""

import numpy as np
import pytest

from support.graphs import random
from support.single_op import int64
from support.single_ops import single

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def edges(dtype) -> np.ndarray:
    """The ends of the range, and the neighbours of the powers of two at which floats give out."""
    info = np.iinfo(dtype)
    near = [sign * (2**power + 1) for power in (0, 7, 24, 31, 32, 53, 62) for sign in (1, -1)]
    numbers = [0, 1, info.min, info.max, info.max - 1, *near]
    return np.array([n for n in numbers if info.min <= n <= info.max], dtype)


EXACT = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Equal": np.equal,
    "Less": np.less,
    "GreaterOrEqual": np.greater_equal,
    "BitwiseXor": np.bitwise_xor,
}


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("op", EXACT)
def test_integer_arithmetic_is_exact_and_wraps(op, dtype):
    x = edges(dtype)
    single(op, x[:, None], x).check([EXACT[op](x[:, None], x)])
    single(op, x, x[4]).check([EXACT[op](x, x[4])])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_signed_integers_never_pass_through_floats(dtype):
    x = edges(dtype)
    single("Sign", x).check([np.sign(x)])
    single("Abs", x).check([np.abs(x)])
    single("Relu", x).check([np.maximum(x, 0)])
    single("Clip", x, x[2] + 1, x[4]).check([np.clip(x, x[2] + 1, x[4])])
    single("Where", x > 0, x, x[4]).check([np.where(x > 0, x, x[4])])
    single("Mod", x, dtype(-7)).check([np.mod(x, dtype(-7))])
    single("Mod", x, dtype(-7), fmod=1).check([np.fmod(x, dtype(-7))])
    quotients = [abs(int(n)) // 7 * (1 if n > 0 else -1) for n in x]
    single("Div", x, dtype(7)).check([np.array(quotients, dtype)])


def test_integer_powers_are_exact():
    single("Pow", int64(3, -3, 2), int64(39, 39, 62)).check([int64(3**39, -(3**39), 2**62)])
    single("Pow", int64(3), np.int32(39)).check([int64(3**39)])


def test_an_odd_exponent_stays_odd():
    single("Pow", np.float32([-1]), np.int64(2**24 + 1)).check([np.float32([-1])])
    single("Pow", np.float16([-1]), np.int32(2049)).check([np.float16([-1])])


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 2, 3, -1, 2.5])
@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 1)])
def test_constant_exponents(rng, exponent, shape):
    x = np.abs(random(rng, (2, 3))) + np.float32(0.1)
    y = np.full(shape, exponent, np.float32)
    single("Pow", x, y).check([x**y])


@pytest.mark.parametrize("x_shape", [(), (3,), (0, 2)])
@pytest.mark.parametrize("y_shape", [(), (1,), (1, 1, 1)])
def test_a_constant_of_one_element_still_broadcasts(rng, x_shape, y_shape):
    x, y = random(rng, x_shape), random(rng, y_shape)
    single("Sub", x, y).check([x - y])


def test_clip_keeps_its_rank_and_lets_the_upper_bound_win():
    single("Clip", np.float32(5), np.float32([0]), np.float32([2])).check([np.float32(2)])
    single("Clip", np.float32([-3, 0, 3]), np.float32(2), np.float32(1)).check([np.ones(3, "f")])
    single("Clip", np.float32([-3, 3]), None, np.float32(1)).check([np.float32([-3, 1])])


EXTREMES = np.array([-1e4, -100, -20, -1e-6, 0, 1e-6, 0.7, 20, 100, 1e4, np.nan])
ACTIVATIONS = {
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Swish": lambda x: x * np.exp(-np.logaddexp(0, -x)),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "Elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "Celu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("op", ACTIVATIONS)
def test_activations_neither_overflow_nor_cancel_nor_hide_nan(op):
    expected = ACTIVATIONS[op](EXTREMES).astype(np.float32)
    single(op, EXTREMES.astype(np.float32)).check([expected], rtol=1e-5, atol=1e-30)


@pytest.mark.parametrize("negative", [0, 1])
@pytest.mark.parametrize("positive", [0, 1])
def test_is_inf(negative, positive):
    x = np.float32([-np.inf, 3e38, np.nan, np.inf])
    op = single("IsInf", x, detect_negative=negative, detect_positive=positive)
    op.check([np.array([negative, 0, 0, positive], bool)])


F, N = np.zeros((2, 3), np.float32), np.zeros((2, 3), np.int32)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (single("Add", F, N), "they must agree"),
        (single("Add", F, F.T), "do not broadcast"),
        (single("Add", F > 0, F > 0), "must be a numeric type"),
        (single("Exp", N), "must be a floating-point type"),
        (single("And", N, N), "must be bool"),
        (single("Where", F, F, F), "the condition is float32"),
        (single("Clip", F, F), "must be a scalar"),
        (single("PRelu", F[0], F), "the slope has the shape 2x3"),
        (single("Gelu", F, approximate="fast"), "must be one of none, tanh"),
        (single("BitShift", N, N), "direction"),
        (single("BitCast", F, to=7, opset=26), "differ in size"),
        (single("Cast", F, to=2**32 + 1), "4294967297"),
    ],
)
def test_malformed_nodes(op, cause):
    op.check_refused(cause)
