"""Idle, repeated and decided nodes go, and shape arithmetic collapses."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    check,
    check_against_reference,
    make_graph,
    make_model,
    node,
    random,
    run_tenon,
)

CONSTANTS = {
    "zero": np.float32(0),
    "minus_zero": np.float32(-0.0),
    "one": np.float32(1),
    "also_one": np.float32(1),
    "ones": np.ones((2, 1, 1), np.float32),
    "no_pads": np.int64([0, 0, 0, 0]),
    "shifting_pads": np.int64([0, 1, 0, -1]),
    "copies": np.int64([0, -1]),
    "once": np.int64([1, 1]),
    "first": np.int64([0]),
    "back": np.int64([-1]),
    "past_end": np.int64([2**63 - 1]),
    "before_start": np.int64([-(2**63)]),
    "index_0": np.int64(0),
    "index_1": np.int64(1),
    "index_last": np.int64(-1),
    "index_9": np.int64(9),
    "pair": np.int64(2),
    "lengths": np.int64([1, 3, 1]),
}


def model_of(nodes, inputs, outputs=None):
    return make_model(nodes, inputs, outputs, constants=CONSTANTS, shapes={"x": ["n", 5]})


def steps_of(rng, nodes, outputs=None) -> list[tenon.Step]:
    inputs = {"x": random(rng, (5, 5))}
    return check_against_reference(model_of(nodes, inputs, outputs), inputs)


def ops_of(steps) -> list[str]:
    return [op for step in steps for op in step.sources.split("+")]


def around(middle):
    return [node("Softmax", "x", "a"), middle, node("Tanh", "b")]


@pytest.mark.parametrize(
    "idle",
    [
        node("Identity", "a", "b"),
        node("Cast", "a", "b", to=1),
        node("Add", "minus_zero a", "b"),
        node("Sub", "a zero", "b"),
        node("Mul", "one a", "b"),
        node("Div", "a one", "b"),
        node("Reshape", "a copies", "b"),
        node("Flatten", "a", "b"),
        node("Expand", "a once", "b"),
        node("Tile", "a once", "b"),
        node("Concat", "a", "b", axis=0),
        node("Pad", "a no_pads", "b"),
        node("Slice", "a first past_end", "b"),
        node("Transpose", "a", "b", perm=[0, 1]),
    ],
    ids=lambda idle: idle.op_type,
)
def test_an_idle_node_goes(rng, idle):
    assert set(ops_of(steps_of(rng, around(idle)))) == {"Softmax", "Tanh"}


@pytest.mark.parametrize(
    "busy",
    [
        node("Sub", "zero a", "b"),
        node("Div", "one a", "b"),
        node("Mul", "a ones", "b"),
        node("Pad", "a shifting_pads", "b"),
        node("Slice", "a back before_start first back", "b"),
        node("Transpose", "a", "b"),
    ],
    ids=lambda busy: busy.op_type,
)
def test_a_node_that_only_looks_idle_stays(rng, busy):
    assert busy.op_type in ops_of(steps_of(rng, around(busy)))


def test_adding_zero_clears_the_sign_of_a_zero():
    inputs = {"x": np.full((1, 5), -0.0, np.float32)}
    [y] = run_tenon(model_of([node("Add", "x zero")], inputs), inputs)
    assert not np.signbit(y).any()


def test_repeats_merge_through_equal_constants(rng):
    nodes = [
        node("Add", "x one", "a"),
        node("Add", "x also_one", "b"),
        node("Softmax", "a", "c"),
        node("Softmax", "b", "d"),
        node("Softmax", "b", "e", axis=0),
    ]
    ops = ops_of(steps_of(rng, nodes, "c d e"))
    assert (ops.count("Add"), ops.count("Softmax")) == (1, 2)


def test_random_nodes_do_not_merge(rng):
    inputs = {"x": random(rng, (5, 5))}
    nodes = [node("RandomNormalLike", "x", name) for name in "ab"]
    first, second = run_tenon(model_of(nodes, inputs, "a b"), inputs)
    assert not np.array_equal(first, second)


def test_shape_arithmetic_does_not_grow_with_depth(rng):
    def at_resize(layers: int) -> list[tenon.Step]:
        nodes = [node("Identity", "x", "v0")]
        for i in range(layers):
            nodes += [
                node("Softmax", f"v{i}", f"soft{i}"),
                node("Shape", f"soft{i}", f"dims{i}"),
                node("Gather", f"dims{i} index_0", f"rows{i}"),
                node("Unsqueeze", f"rows{i} first", f"listed{i}"),
                node("Concat", f"back listed{i}", f"request{i}", axis=0),
                node("Reshape", f"soft{i} request{i}", f"turned{i}"),
                node("Transpose", f"turned{i}", f"v{i + 1}"),
            ]
        return [step for step in steps_of(rng, nodes) if step.at_resize]

    deep = at_resize(6)
    assert len(deep) == len(at_resize(1))
    assert [step.inputs for step in deep if step.op == "Shape"] == [("x",)]


@pytest.mark.parametrize(("index", "taken"), [("index_1", "Tanh"), ("index_0", "If")])
def test_a_branch_that_a_known_dimension_decides_is_spliced(rng, index, taken):
    branches = {
        "then_branch": make_graph([node("Tanh", "x", "then")], {}),
        "else_branch": make_graph([node("Sigmoid", "x", "else")], {}),
    }
    nodes = [
        node("Shape", "x", "dims"),
        node("Gather", f"dims {index}", "length"),
        node("Greater", "length pair", "is_long"),
        node("If", "is_long", **branches),
    ]
    ops = ops_of(steps_of(rng, nodes))
    assert taken in ops
    assert (ops == ["Tanh"]) == (taken == "Tanh")


@pytest.mark.parametrize("position", ["index_0", "index_1", "index_last"])
@pytest.mark.parametrize(
    "maker",
    [
        node("SequenceConstruct", "x a x", "parts"),
        node("SplitToSequence", "a", "parts", axis=1),
        node("SplitToSequence", "a", "parts", axis=-1, keepdims=0),
        node("SplitToSequence", "a pair", "parts", axis=1),
        node("SplitToSequence", "a lengths", "parts", axis=1),
    ],
    ids=["construct", "ones", "squeezed", "pairs", "lengths"],
)
def test_a_constant_position_needs_no_sequence(rng, maker, position):
    nodes = [node("Tanh", "x", "a"), maker, node("SequenceAt", f"parts {position}")]
    assert not any("Sequence" in step.op for step in steps_of(rng, nodes))


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("index", ["index_0", "index_1", "index_last"])
def test_a_gather_at_a_constant_is_a_raster(rng, index, axis):
    inputs = {"x": random(rng, (3, 5))}
    model = model_of([node("Gather", f"x {index}", axis=axis)], inputs)
    steps = check(model, inputs, [np.take(inputs["x"], CONSTANTS[index], axis)])
    assert {step.op for step in steps} == {"Raster"}


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Gather", "x index_9", axis=0)],
        [node("Gather", "x index_9", axis=1)],
        [node("SplitToSequence", "x", "parts", axis=1), node("SequenceAt", "parts index_9")],
        [node("SequenceConstruct", "x x", "parts"), node("SequenceAt", "parts index_9")],
    ],
)
def test_an_index_out_of_range_is_still_an_error(rng, nodes):
    inputs = {"x": random(rng, (3, 5))}
    with pytest.raises(tenon.Error, match=nodes[-1].op_type):
        run_tenon(model_of(nodes, inputs), inputs)
