"""SequenceMap, whose sequences exist only inside a graph."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    make_graph,
    make_model,
    node,
    random,
    run_reference,
    run_tenon,
)
from support.single_op import int64


def mapping_model(inputs) -> bytes:
    """Maps two sequences, a tensor and a captured value to two sequences of different dtypes."""
    steps = [node("Mul", "a b", "product"), node("Sum", "product c outer", "total")]
    steps.append(node("Shape", "a", "dims"))
    parameters = dict.fromkeys("abc", inputs["x"])
    body = make_graph(steps, parameters, "total dims", shapes=dict.fromkeys(parameters))
    nodes = [
        node("SplitToSequence", "x x_parts", "xs"),
        node("SplitToSequence", "y y_parts", "ys"),
        node("SequenceMap", "xs ys row", "totals shapes", body=body),
        node("ConcatFromSequence", "totals", "joined", axis=0),
        node("ConcatFromSequence", "shapes", "stacked", axis=0, new_axis=1),
    ]
    return make_model(nodes, inputs, "joined stacked")


@pytest.fixture
def inputs(rng):
    shapes = {"x": (6, 2), "y": (6, 2), "row": (2,), "outer": (2,)}
    arrays = {name: random(rng, shape) for name, shape in shapes.items()}
    return arrays | {"x_parts": int64(1, 3, 2), "y_parts": int64(1, 3, 2)}


@pytest.mark.parametrize("run", [run_reference, run_tenon])
def test_items_of_different_shapes(inputs, run):
    joined = inputs["x"] * inputs["y"] + inputs["row"] + inputs["outer"]
    assert_close(run(mapping_model(inputs), inputs), [joined, np.int64([[1, 2], [3, 2], [2, 2]])])


def test_sequences_of_different_lengths_fail_the_run(inputs):
    inputs["y_parts"] = int64(1, 3, 2, 0)
    with pytest.raises(tenon.Error, match="totals"):
        run_tenon(mapping_model(inputs), inputs)
