"""The cpu backend's Reduce and ArgReduce."""

import numpy as np
import pytest

from support.graphs import node, random
from support.kernels import check_on_cpu, sprinkle
from support.single_op import int64

every_kind = pytest.mark.parametrize(
    "kind", ["Sum", "Mean", "Max", "Min", "Prod", "SumSquare", "L1", "L2", "LogSumExp"]
)
NOT_FINITE = [np.nan, np.inf, -np.inf]


def check(kind, x, axes, **attributes):
    nodes = [node(f"Reduce{kind}", "x axes", **attributes)]
    check_on_cpu("Reduce", nodes, {"x": x}, constants={"axes": int64(*axes)}, rtol=2e-5)


@every_kind
@pytest.mark.parametrize(
    "axes", [(), (0,), (1,), (-1,), (2, 3), (0, 2), (1, 3), (0, 1, 3)], ids=str
)
def test_axes(rng, kind, axes):
    check(kind, 1 + random(rng, (3, 35, 5, 67)) / 100, axes, keepdims=len(axes) % 2)


@every_kind
@pytest.mark.parametrize("axis", [0, 1])
def test_special_values(rng, kind, axis):
    x = sprinkle(rng, rng.uniform(0.5, 2, (19, 21)).astype(np.float32), NOT_FINITE)
    x[0, :] = x[:, 0] = -np.inf
    check(kind, x, [axis])


@every_kind
def test_an_axis_of_one_or_none(rng, kind):
    check(kind, random(rng, (5, 1, 7)), [1])
    check(kind, random(rng, (5, 0, 7)), [1])
    check(kind, random(rng, (5, 0)), [1])


@pytest.mark.parametrize("shape", [(2_000_003, 1), (100_003, 3)], ids=str)
def test_long_sums_keep_their_small_terms(shape):
    check("Sum", np.full(shape, 0.1, np.float32), [0])


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_reduce_breaks_ties_as_asked(rng, op, axis, last):
    x = np.round(random(rng, (3, 150, 77)))
    x[0] = sprinkle(rng, x[0], NOT_FINITE)
    check_on_cpu("ArgReduce", [node(op, "x", axis=axis, select_last_index=last)], {"x": x})
