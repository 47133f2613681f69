"""The random ops have the distributions that they promise. Bounds are five standard errors."""

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node, run_tenon
from support.single_ops import single

COUNT = 10_000
ONES = np.ones(COUNT, np.float32)


def test_uniform():
    (y,) = single("RandomUniform", shape=[100, 100], low=2.0, high=5.0, seed=1.0).run()
    assert (y.shape, y.dtype) == ((100, 100), np.float32)
    assert 2 <= y.min() < 2.01
    assert 4.99 < y.max() <= 5
    assert y.mean() == pytest.approx(3.5, abs=0.045)


def test_normal():
    (y,) = single("RandomNormalLike", ONES.astype(np.float64), mean=3.0, scale=2.0, seed=1.0).run()
    assert (y.shape, y.dtype) == (ONES.shape, np.float64)
    assert (y.mean(), y.std()) == pytest.approx((3, 2), abs=0.1)


def test_bernoulli():
    (y,) = single("Bernoulli", np.float32([0, 0.2, 1])[:, None] * ONES, dtype=9, seed=1.0).run()
    assert y.dtype == bool
    assert tuple(y.mean(1)) == (0, pytest.approx(0.2, abs=0.02), 1)


def test_multinomial():
    logits = np.float32([[500, 500 + np.log(3), -np.inf], [-np.inf, -np.inf, 0]])
    (y,) = single("Multinomial", logits, sample_size=COUNT, seed=1.0).run()
    assert (y.shape, y.dtype) == ((2, COUNT), np.int32)
    assert set(y[0]) == {0, 1}
    assert y[0].mean() == pytest.approx(0.75, abs=0.022)
    assert set(y[1]) == {2}


def test_dropout():
    y, mask = single("Dropout", ONES, np.float32(0.75), True, outputs=2, seed=1).run()
    assert mask.mean() == pytest.approx(0.25, abs=0.022)
    np.testing.assert_array_equal(y, mask * 4)
    single("Dropout", ONES, np.float32(0.75), False, outputs=2).check([ONES, ONES > 0])


def test_a_seed_repeats():
    first, again, other = (
        single("RandomNormalLike", ONES, seed=s).run()[0] for s in (1.0, 1.0, 2.0)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_unseeded_ops_are_neither_merged_nor_folded():
    nodes = [node("RandomUniformLike", "ones", name) for name in "ab"]
    model = make_model(nodes, {}, "a b", constants={"ones": ONES})
    assert not np.array_equal(*run_tenon(model, {}))
    session = tenon.Session(tenon.Model(model))
    assert not np.array_equal(session.run({})[0].copy(), session.run({})[0])


def test_malformed_nodes():
    single("RandomUniform").check_refused('"shape" must be given')
    single("RandomNormalLike", ONES > 0).check_refused("must be a floating-point type")
    single("Multinomial", ONES).check_refused("must have rank 2")
    single("Multinomial", ONES[None], sample_size=0).check_refused("must be 1 or more")
