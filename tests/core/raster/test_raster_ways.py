"""Each way to run a Raster is taken where it applies, and shows in the steps."""

import numpy as np
import pytest

from support.graphs import check_against_onnxruntime, make_model, node, random


def ways(nodes, inputs, constants=None, **options) -> dict[str, str]:
    """The algorithm of each Raster, by the op that it stands for."""
    model = make_model(nodes, inputs, constants=constants)
    steps = check_against_onnxruntime(model, inputs, atol=1e-4, **options)
    return {step.sources: step.algorithm for step in steps if step.op == "Raster"}


def between_softmaxes(*moves):
    return [node("Softmax", "x", "a"), *moves, node("Softmax", "b")]


@pytest.mark.parametrize(
    "move",
    [
        node("Flatten", "a", "b", axis=2),
        node("Slice", "a one three", "b"),
        node("Transpose", "a", "b", perm=[1, 0, 2]),
    ],
    ids=lambda move: move.op_type,
)
def test_a_contiguous_result_is_an_alias(rng, move):
    constants = {"one": np.int64([1]), "three": np.int64([3])}
    inputs = {"x": random(rng, (4, 1, 6))}
    assert ways(between_softmaxes(move), inputs, constants) == {move.op_type: "alias"}


def test_a_chain_is_composed_into_its_last_move(rng):
    nodes = between_softmaxes(
        node("Transpose", "a", "turned", perm=[2, 0, 1]),
        node("Pad", "turned pads", "padded"),
        node("Tile", "padded repeats", "b"),
    )
    constants = {"pads": np.int64([0, 1, 0, 0, 0, 2]), "repeats": np.int64([1, 1, 2])}
    found = ways(nodes, {"x": random(rng, (4, 5, 6))}, constants)
    assert found == {"Transpose": "composed", "Pad": "composed", "Tile": "general"}


@pytest.mark.parametrize(
    ("axis", "length", "way"), [(0, 6, "in-place"), (1, 6, "fused"), (1, 7, "general")]
)
def test_the_ways_of_a_plain_concat(rng, axis, length, way):
    nodes = between_softmaxes(node("Softmax", "z", "c"), node("Concat", "a c", "b", axis=axis))
    inputs = {"x": random(rng, (4, 6)), "z": random(rng, (4, length))}
    assert ways(nodes, inputs) == {"Concat": way}


@pytest.mark.parametrize(
    ("batch", "channels", "way"), [(1, 32, "in-place"), (2, 32, "blit"), (2, 35, "general")]
)
def test_the_ways_of_a_blocked_concat(rng, batch, channels, way):
    nodes = [
        node("Conv", "x first", "a", pads=[1] * 4),
        node("Conv", "x second", "b", pads=[1] * 4),
        node("Concat", "a b", "joined", axis=1),
        node("Conv", "joined last", pads=[1] * 4),
    ]
    shapes = {"first": (channels, 32), "second": (21, 32), "last": (32, channels + 21)}
    constants = {name: random(rng, (*shape, 3, 3)) / 16 for name, shape in shapes.items()}
    found = ways(nodes, {"x": random(rng, (batch, 32, 14, 14))}, constants, backends="bolt")
    assert found.pop("Concat") == way
    assert set(found.values()) == {"convert"}


@pytest.mark.parametrize("backends", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("border", "way"),
    [(np.uint8(128), "fused"), (np.int64(-1), "fused"), (np.int32(128), "general")],
    ids=repr,
)
def test_a_border_of_one_repeated_byte_is_a_filling(rng, border, way, backends):
    """The Concat's two regions are alike, so the way shows whether the border has any."""
    inputs = {name: random(rng, (4, 6), border.dtype) for name in "ab"}
    nodes = [node("Concat", "a b", "joined", axis=1), node("Pad", "joined pads border")]
    constants = {"pads": np.int64([1, 2, 0, 3]), "border": border}
    assert ways(nodes, inputs, constants, backends=backends)["Pad"] == way


@pytest.mark.parametrize(("inner", "outer"), [(7, 0), (0, 7), (7, 9), (7, 7)])
def test_a_border_within_a_border_keeps_its_own_value(rng, inner, outer):
    nodes = [node("Pad", "x pads inner", "once"), node("Pad", "once pads outer")]
    constants = {"pads": np.int64([1, 2, 1, 1]), "inner": np.uint8(inner), "outer": np.uint8(outer)}
    assert ways(nodes, {"x": random(rng, (4, 6), np.uint8)}, constants)
