"""Reshapes and constant factors around a product move out of its way."""

import numpy as np
import pytest

from support.graphs import check_against_reference, make_model, node, random


def ops_around(rng, product, rows=(-1, 6), back=(2, 3, 6), bias=(6,)) -> list[str]:
    nodes = [
        node("Reshape", "x rows", "flat"),
        product,
        node("Reshape", "made back", "shaped"),
        node("Relu", "shaped"),
    ]
    inputs = {"x": random(rng, (2, 3, 6))}
    constants = {
        "w": random(rng, (rows[1], 6)),
        "b": random(rng, bias),
        "rows": np.int64(rows),
        "back": np.int64(back),
    }
    steps = check_against_reference(make_model(nodes, inputs, constants=constants), inputs)
    return [step.op for step in steps]


@pytest.mark.parametrize(
    "product",
    [
        node("MatMul", "flat w", "made"),
        node("Gemm", "flat w", "made"),
        node("Gemm", "flat w b", "made", transB=1),
    ],
)
def test_a_flattened_product_takes_its_epilogue(rng, product):
    assert ops_around(rng, product) == ["MatMul"]


@pytest.mark.parametrize(
    ("attributes", "shapes"),
    [
        ({"transA": 1}, {}),
        ({"alpha": 2.0}, {}),
        ({"beta": 2.0}, {}),
        ({}, {"bias": (6, 1)}),
        ({}, {"back": (3, 2, 6)}),
        ({}, {"rows": (-1, 3), "back": (2, 3, 12)}),
    ],
)
def test_other_flattened_products_stay(rng, attributes, shapes):
    assert "Raster" in ops_around(rng, node("Gemm", "flat w b", "made", **attributes), **shapes)


@pytest.mark.parametrize(
    ("factor", "moves"), [(0.35, True), (-2.0, True), (1e-6, False), ([1, 2, 3, 4], False)]
)
def test_the_scale_of_attention_heads_follows_their_product(rng, factor, moves):
    nodes = [
        node("Transpose", "q", "queries", perm=[1, 0, 2]),
        node("Transpose", "k", "keys", perm=[1, 2, 0]),
        node("Mul", "queries factor", "a"),
        node("Mul", "factor keys", "b"),
        node("MatMul", "a b"),
    ]
    inputs = {"q": random(rng, (4, 3, 4)), "k": random(rng, (4, 3, 4))}
    model = make_model(nodes, inputs, constants={"factor": np.float32(factor)})
    steps = check_against_reference(model, inputs)
    assert ("Elementwise" not in [step.op for step in steps]) == moves


@pytest.mark.parametrize(
    "positions",
    [
        [node("Slice", "table start length", "positions")],
        [
            node("Squeeze", "length", "limit"),
            node("Range", "zero limit one", "indices"),
            node("Gather", "table indices", "positions"),
        ],
    ],
    ids=["slice", "range"],
)
def test_position_embeddings_are_known_not_to_enlarge_a_product(rng, positions):
    nodes = [
        node("Shape", "x", "length", end=1),
        *positions,
        node("MatMul", "x w", "made"),
        node("Add", "made positions"),
    ]
    inputs = {"x": random(rng, (5, 6))}
    numbers = {"start": np.int64([0]), "zero": np.int64(0), "one": np.int64(1)}
    constants = numbers | {"w": random(rng, (6, 6)), "table": random(rng, (9, 6))}
    model = make_model(nodes, inputs, constants=constants, shapes={"x": ["length", 6]})
    assert check_against_reference(model, inputs)[-1].sources == "MatMul+Add"
