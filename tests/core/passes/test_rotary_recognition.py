"""Rotary embedding is recognised as exporters spell it, and only where the tables allow that."""

import numpy as np
import pytest

from support.graphs import backends_of, check_against_onnxruntime, make_model, node, random

CONSTANTS = {"zero": [0], "half": [4], "end": [2**63 - 1], "last": [-1], "halves": [4, 4]}
SLICES = [node("Slice", "x zero half last", "low"), node("Slice", "x half end last", "high")]
SPLIT = [node("Split", "x halves", "low high", axis=3)]
TWICE = [
    node("Concat", "angles angles", "twice", axis=-1),
    node("Cos", "twice", "cos"),
    node("Sin", "twice", "sin"),
]


def is_recognised(inputs, tables=TWICE, halves=SLICES, turned="negated low", **options):
    nodes = [
        *tables,
        *halves,
        node("Neg", "high", "negated"),
        node("Concat", turned, "turned", axis=-1),
        node("Mul", "x cos", "straight"),
        node("Mul", "sin turned", "across"),
        node("Add", "straight across"),
    ]
    constants = CONSTANTS | options.pop("constants", {})
    model = make_model(nodes, inputs, constants=constants, **options)
    return backends_of(check_against_onnxruntime(model, inputs), "RotaryEmbedding") == {"cpu"}


def operands(rng, angles=(2, 1, 5, 4), x=(2, 3, 5, 8)):
    return {"x": random(rng, x), "angles": random(rng, angles)}


@pytest.mark.parametrize("halves", [SLICES, SPLIT])
@pytest.mark.parametrize("angles", [(2, 1, 5, 4), (1, 5, 4), (5, 4), (2, 3, 1, 4), (4,)])
def test_tables_that_hold_each_angle_twice(rng, angles, halves):
    assert is_recognised(operands(rng, angles), halves=halves)


def test_tables_that_enlarge_the_input(rng):
    shapes = {"x": ["a", 3, "b", 8], "angles": ["c", 1, "d", 4]}
    assert is_recognised(operands(rng, x=(1, 3, 1, 8)), shapes=shapes)


@pytest.mark.parametrize("has_equal_halves", [True, False])
def test_constant_tables_are_compared(rng, has_equal_halves):
    table = np.tile(random(rng, (9, 4)), 2)
    table[8, 7] += not has_equal_halves
    inputs = {"x": random(rng, (2, 3, 5, 8)), "positions": np.array([8, 1, 2, 3, 4])}
    tables = [node("Gather", "table positions", "cos"), node("Sin", "cos", "sin")]
    assert is_recognised(inputs, tables, constants={"table": table}) == has_equal_halves


def test_what_only_looks_like_it_is_left_alone(rng):
    assert not is_recognised(operands(rng), turned="low negated")
    assert not is_recognised(operands(rng), turned="negated high")
    assert not is_recognised(operands(rng, (2, 3, 5, 4)))
    unlike = [node("Neg", "angles", "other"), node("Concat", "angles other", "twice", axis=3)]
    assert not is_recognised(operands(rng), [*unlike, *TWICE[1:]])
