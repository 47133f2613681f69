"""The cpu backend's LSTM and GRU against their lowerings on the reference."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    check_against_onnxruntime,
    check_against_reference,
    make_model,
    node,
    random,
    run_tenon,
)
from support.products import only_step

KINDS = {
    "lstm": ("LSTM", {}),
    "gru": ("GRU", {}),
    "gru_linear_before_reset": ("GRU", {"linear_before_reset": 1}),
}


def make_layer(rng, kind, sizes, *, optional=True, lengths=None, outputs=None, **attributes):
    """A model and its inputs. `sizes` gives the steps, batch, features and hidden units."""
    op, own_attributes = KINDS[kind]
    steps, batch, features, hidden = sizes
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = hidden * (4 if op == "LSTM" else 3)
    order = slice(None, None, -1 if attributes.get("layout") else 1)
    states = ["h", "c"] if op == "LSTM" else ["h"]

    inputs = {"x": random(rng, (*(steps, batch)[order], features))}
    constants = {
        "w": random(rng, (directions, rows, features)) / features**0.5,
        "r": random(rng, (directions, rows, hidden)) / hidden**0.5,
    }
    if optional:
        constants["b"] = random(rng, (directions, 2 * rows))
        inputs |= {name: random(rng, (*(directions, batch)[order], hidden)) for name in states}
    if lengths is not None:
        inputs["lengths"] = np.array(lengths, np.int32)
    given = inputs | constants
    operands = [name if name in given else "" for name in ["x", "w", "r", "b", "lengths", *states]]
    outputs = outputs or ["y", *(f"last_{name}" for name in states)]
    layer = node(op, operands, outputs, hidden_size=hidden, **own_attributes, **attributes)
    return make_model([layer], inputs, constants=constants), inputs


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("sizes", [(1, 1, 257, 128), (5, 3, 7, 1), (4, 14, 20, 37)])
@pytest.mark.parametrize("kind", KINDS)
def test_directions_and_sizes(rng, kind, sizes, direction):
    model, inputs = make_layer(rng, kind, sizes, direction=direction)
    only_step(check_against_reference(model, inputs, backends="cpu", threads=3), KINDS[kind][0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {"optional": False},
        {"outputs": ["", "last_h"]},
        {"outputs": ["y"]},
        {"layout": 1, "direction": "bidirectional"},
        {"layout": 1, "direction": "bidirectional", "lengths": [2, 4, 0]},
    ],
)
def test_optional_operands_and_layout(rng, kind, options):
    model, inputs = make_layer(rng, kind, (4, 3, 6, 19), **options)
    only_step(check_against_reference(model, inputs, backends="cpu"), KINDS[kind][0])


@pytest.mark.parametrize("kind", KINDS)
def test_sequences_of_unequal_length(rng, kind):
    options = {"lengths": [5, 1, 2, 3], "direction": "bidirectional"}
    model, inputs = make_layer(rng, kind, (5, 4, 6, 19), **options)
    only_step(check_against_onnxruntime(model, inputs, backends="cpu"), KINDS[kind][0])


@pytest.mark.parametrize("length", [-1, 6])
def test_a_length_outside_the_sequence_is_an_error(rng, length):
    model, inputs = make_layer(rng, "lstm", (5, 2, 3, 4), lengths=[2, length])
    with pytest.raises(tenon.Error, match=f"{length} in sequence_lens is out of range for 5 steps"):
        run_tenon(model, inputs, backends="cpu")


@pytest.mark.parametrize(
    "attributes", [{"clip": 0.5}, {"input_forget": 1}, {"activations": ["Sigmoid", "Relu", "Tanh"]}]
)
def test_rare_attributes_are_left_to_the_lowering(rng, attributes):
    model, inputs = make_layer(rng, "lstm", (3, 2, 5, 8), **attributes)
    steps = check_against_onnxruntime(model, inputs, backends="cpu")
    assert "recurrent" not in {step.kernel for step in steps}
