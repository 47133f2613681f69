"""Expressions after a convolution, in plain format and in channel blocks with padding lanes."""

import numpy as np
import pytest

from support.graphs import backends_of, check_against_reference, make_model, node, random

CHANNELS = 21
SHAPE = (2, CHANNELS, 9, 31)

# Each leads from "c" to "t", and may read "e".
CHAINS = {
    "add_relu": [node("Add", "e c", "a"), node("Relu", "a", "t")],
    "swish": [node("Add", "c e", "a"), node("Sigmoid", "a", "s"), node("Mul", "s a", "t")],
    "prelu": [node("PRelu", "c e", "t")],
    "head_then_more": [node("HardSwish", "c", "a"), node("Div", "a e", "t")],
    "result_needed_again": [
        node("Add", "c e", "a"),
        node("Relu", "a", "r"),
        node("Mul", "r c", "t"),
    ],
    "gate_of_another_value": [
        node("Add", "c e", "a"),
        node("Sigmoid", "a", "s"),
        node("Mul", "s c", "t"),
    ],
    "select": [node("Less", "c e", "m"), node("Exp", "c", "a"), node("Where", "m a e", "t")],
}


@pytest.mark.parametrize("backend", ["cpu", "bolt"])
@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(
    "shape",
    [(1,), (CHANNELS, 1, 1), (2, CHANNELS, 1, 1), (2, 1, 9, 31), (31,), SHAPE[1:], SHAPE],
    ids=str,
)
@pytest.mark.parametrize("outputs", ["y", "y c"], ids=["epilogue", "own_step"])
def test_chains_with_a_broadcast_operand(rng, backend, chain, shape, outputs):
    nodes = [node("Conv", "x w", "c"), *CHAINS[chain], node("Conv", "t v")]
    inputs = {"x": random(rng, (2, 16, 9, 31)), "e": rng.uniform(0.5, 2, shape).astype(np.float32)}
    weights = {
        "w": random(rng, (CHANNELS, 16, 1, 1)) / 8,
        "v": random(rng, (16, CHANNELS, 1, 1)) / 8,
    }
    model = make_model(nodes, inputs, outputs, constants=weights)
    steps = check_against_reference(model, inputs, backends=backend, threads=2)
    assert backends_of(steps, "Conv") == {backend}
    assert "reference" not in backends_of(steps, "Elementwise")
