"""What the scheduler merges, and the formats that it picks."""

import pytest

from support.graphs import check_against_reference, make_model, node, random
from support.probe import with_probe


def chain(op, count):
    return [node(op, f"v{i}", f"v{i + 1}") for i in range(count)]


def running(steps):
    return [step for step in steps if not step.at_resize]


def conversions(steps):
    return [step for step in steps if step.sources == "Convert"]


@pytest.fixture
def dense_layer(rng):
    inputs = {"x": random(rng, (3, 20)), "skip": random(rng, (3, 17))}
    constants = {"w": random(rng, (20, 17)), "b": random(rng, (17,))}
    nodes = [
        node("MatMul", "x w", "product"),
        node("Add", "product b", "biased"),
        node("Sigmoid", "biased", "gate"),
        node("Mul", "biased gate", "swish"),
        node("Add", "skip swish"),
    ]
    return nodes, inputs, constants


def test_a_diamond_of_pointwise_ops_becomes_one_epilogue(dense_layer):
    nodes, inputs, constants = dense_layer
    [step] = check_against_reference(make_model(nodes, inputs, constants=constants), inputs)
    assert step.op == "MatMul"


@pytest.mark.parametrize("exposed", ["product", "biased", "gate"])
def test_an_output_is_never_fused_away(dense_layer, exposed):
    nodes, inputs, constants = dense_layer
    model = make_model(nodes, inputs, ["y", exposed], constants=constants)
    steps = check_against_reference(model, inputs)
    assert any(exposed in step.outputs for step in steps)


def test_an_operand_that_may_enlarge_the_result_is_no_epilogue(rng):
    inputs = {"x": random(rng, (1, 20)), "other": random(rng, (4, 17))}
    model = make_model(
        [node("MatMul", "x w", "product"), node("Add", "product other")],
        inputs,
        constants={"w": random(rng, (20, 17))},
        shapes={"x": ["n", 20], "other": ["n", 17]},
    )
    steps = check_against_reference(model, inputs)
    assert [step.op for step in steps] == ["MatMul", "Elementwise"]


def test_a_long_chain_is_cut_into_few_steps(rng):
    inputs = {"v0": random(rng, (50,))}
    steps = check_against_reference(make_model(chain("Tanh", 300), inputs), inputs)
    assert 1 < len(steps) < 10


@pytest.mark.parametrize(("length", "format_", "count"), [(1, "plain", 0), (2, "channels-last", 2)])
def test_a_format_is_used_only_where_it_repays_its_conversions(rng, length, format_, count):
    inputs = {"v0": random(rng, (2, 5, 31, 33))}
    model = make_model(chain("Abs", length), inputs)
    steps = check_against_reference(model, inputs, **with_probe())
    assert {step.format for step in steps if step.op == "Abs"} == {format_}
    assert len(conversions(steps)) == count


def test_readers_share_a_conversion(rng):
    inputs = {"v0": random(rng, (2, 5, 31, 33))}
    nodes = [*chain("Abs", 3), node("Relu", "v3", "a"), node("Sign", "v3", "b")]
    steps = check_against_reference(make_model(nodes, inputs, "a b v3"), inputs, **with_probe())
    assert [step.format for step in conversions(steps)] == ["channels-last", "plain"]


def test_a_format_passes_through_a_concat(rng):
    inputs = {"v0": random(rng, (2, 5, 31, 33))}
    nodes = [
        *chain("Abs", 3),
        node("Concat", "v2 v3", "both", axis=1),
        node("Abs", "both", "more"),
        node("Abs", "more"),
    ]
    steps = check_against_reference(make_model(nodes, inputs), inputs, **with_probe())
    assert {step.format for step in steps if step.op == "Abs"} == {"channels-last"}
    assert [step.format for step in steps].count("plain") == 1


def test_overlapping_subgraph_claims_do_not_share_a_node(rng):
    inputs = {"v0": random(rng, (4, 5))}
    model = make_model(chain("Relu", 5), inputs)
    steps = check_against_reference(model, inputs, **with_probe("pairs"))
    assert sorted(step.op for step in running(steps)) == ["Relu", "Subgraph", "Subgraph"]


def test_a_subgraph_is_told_of_an_inner_value_that_is_needed(rng):
    inputs = {"v0": random(rng, (4, 5))}
    model = make_model(chain("Relu", 2), inputs, "v1 v2")
    steps = check_against_reference(model, inputs, **with_probe("pairs"))
    assert [step.op for step in steps] == ["Relu", "Relu"]
