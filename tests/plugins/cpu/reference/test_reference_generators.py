"""The reference kernels that make a tensor from a few numbers: Range and Random."""

import numpy as np
import pytest
from onnx import TensorProto

from support.graphs import assert_close
from support.single_op import SingleOp


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32])
@pytest.mark.parametrize(
    "bounds", [(1, 9, 3), (9, 1, -2), (3, 3, 1), (5, 1, 1), (-30000, 30000, 7000)]
)
def test_range(bounds, dtype):
    case = SingleOp("Range", *np.array(bounds, dtype))
    assert_close(case.on_reference(), [np.arange(*bounds).astype(dtype)])


def draw(op, **attributes):
    return SingleOp(op, shape=[100_000], **attributes).on_reference()[0].astype(np.float64)


def test_uniform_numbers_stay_below_the_bound_after_rounding():
    x = draw("RandomUniform", low=2.0, high=4.0, dtype=TensorProto.FLOAT16, seed=1.0)
    assert x.min() >= 2
    assert x.max() < 4
    np.testing.assert_allclose(np.quantile(x, [0.25, 0.5, 0.75]), [2.5, 3, 3.5], atol=0.02)


def test_normal_numbers_have_the_stated_spread():
    x = draw("RandomNormal", mean=5.0, scale=2.0, seed=1.0)
    np.testing.assert_allclose(
        np.quantile(x, [0.0228, 0.1587, 0.5, 0.8413]), [1, 3, 5, 7], atol=0.08
    )


def test_a_seed_fixes_the_numbers():
    first = draw("RandomUniform", seed=1.0)
    assert np.array_equal(first, draw("RandomUniform", seed=1.0))
    assert not np.array_equal(first, draw("RandomUniform", seed=1.5))
