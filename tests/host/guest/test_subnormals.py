"""Products on the fast CPU backends take subnormal numbers for zero, and nothing else does."""

import numpy as np
import pytest

from support.graphs import backends_of, check, make_model, node, run_reference

SUBNORMAL = np.float32(2.0**-140)
LARGE = np.float32(2.0**100)
SHAPES = {"MatMul": ((256, 64), (64, 64)), "Conv": ((1, 64, 32, 32), (64, 64, 1, 1))}


@pytest.mark.parametrize(("x", "w"), [(LARGE, SUBNORMAL), (SUBNORMAL, LARGE)])
@pytest.mark.parametrize(("op", "backend"), [("MatMul", "cpu"), ("Conv", "cpu"), ("Conv", "bolt")])
def test_products_flush_them_on_every_thread_but_reference_does_not(op, backend, x, w):
    inputs = {"x": np.full(SHAPES[op][0], x)}
    model = make_model([node(op, "x w")], inputs, constants={"w": np.full(SHAPES[op][1], w)})
    [exact] = run_reference(model, inputs)
    assert np.all(exact == 64 * 2.0**-40)
    steps = check(model, inputs, [np.zeros_like(exact)], atol=0, backends=backend, threads=3)
    assert backends_of(steps, op) == {backend}


def test_the_steps_after_a_product_keep_them_on_every_thread():
    inputs = {"a": np.ones((256, 256), np.float32), "x": np.full(1 << 18, SUBNORMAL)}
    nodes = [node("MatMul", "a a", "p"), node("Add", "x x")]
    expected = [256 * inputs["a"], 2 * inputs["x"]]
    check(make_model(nodes, inputs, "p y"), inputs, expected, rtol=0, atol=0, threads=3)
