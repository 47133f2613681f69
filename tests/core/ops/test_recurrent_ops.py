"""RNN, GRU and LSTM with every attribute, and Scan, which they lower to."""

import numpy as np
import pytest

import tenon
from support.graphs import make_graph, node, random, run_reference, run_tenon
from support.single_ops import single

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
LENGTH, BATCH, FEATURES, HIDDEN = 4, 3, 2, 5


def operands(rng, op: str, directions: int = 1) -> list[np.ndarray]:
    width = GATES[op] * HIDDEN
    state = (directions, BATCH, HIDDEN)
    shapes = [(LENGTH, BATCH, FEATURES), (directions, width, FEATURES), (directions, width, HIDDEN)]
    shapes += [(directions, 2 * width), state]
    if op == "LSTM":
        shapes += [state, (directions, 3 * HIDDEN)]
    arrays = [random(rng, shape) / 2 for shape in shapes]
    return [*arrays[:4], np.int32([4, 1, 3]), *arrays[4:]]


def layer(op: str, arrays, **attributes):
    return single(op, *arrays, outputs=3 if op == "LSTM" else 2, hidden_size=HIDDEN, **attributes)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("count", [3, 5, 8])
def test_directions_lengths_and_layouts(rng, op, direction, count):
    arrays = operands(rng, op, 2 if direction == "bidirectional" else 1)[:count]
    time_first = layer(op, arrays, direction=direction)
    y, *states = time_first.on_onnxruntime()
    time_first.check([y, *states])
    swapped = [x.swapaxes(0, 1).copy() if i in (0, 5, 6) else x for i, x in enumerate(arrays)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    layer(op, swapped, direction=direction, layout=1).check(expected)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.3}),
        ("GRU", {"clip": 0.3}),
        ("LSTM", {"clip": 0.3}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"input_forget": 1}),
    ],
)
def test_attributes(rng, op, attributes):
    layer(op, operands(rng, op), **attributes).check()


# Each with its parameters, and its formula in the specification.
ACTIVATIONS = {
    "Relu": ([], [], lambda x: np.maximum(x, 0)),
    "Tanh": ([], [], np.tanh),
    "Sigmoid": ([], [], lambda x: 1 / (1 + np.exp(-x))),
    "Affine": ([0.3], [0.1], lambda x: 0.3 * x + 0.1),
    "LeakyRelu": ([0.2], [], lambda x: np.where(x >= 0, x, 0.2 * x)),
    "ThresholdedRelu": ([0.25], [], lambda x: np.where(x >= 0.25, x, 0)),
    "ScaledTanh": ([0.8], [1.5], lambda x: 0.8 * np.tanh(1.5 * x)),
    "HardSigmoid": ([0.4], [0.3], lambda x: np.clip(0.4 * x + 0.3, 0, 1)),
    "Elu": ([0.7], [], lambda x: np.where(x >= 0, x, 0.7 * np.expm1(x))),
    "Softsign": ([], [], lambda x: x / (1 + abs(x))),
    "Softplus": ([], [], lambda x: np.log1p(np.exp(x))),
}


def specified(op: str, x, w, r, f, g=None, h=None) -> np.ndarray:
    """Y of one forward direction without biases."""
    state = cell = np.zeros((BATCH, HIDDEN))
    steps = []
    for row in x:
        sums = np.split(row @ w[0].T + state @ r[0].T, GATES[op], axis=1)
        if op == "RNN":
            state = f(sums[0])
        elif op == "GRU":
            candidate = row @ w[0, -HIDDEN:].T + (f(sums[1]) * state) @ r[0, -HIDDEN:].T
            state = (1 - f(sums[0])) * g(candidate) + f(sums[0]) * state
        else:
            cell = f(sums[2]) * cell + f(sums[0]) * g(sums[3])
            state = f(sums[1]) * h(cell)
        steps.append(state)
    return np.float32(steps)[:, None]


@pytest.mark.parametrize(("op", "count"), [("RNN", 1), ("GRU", 2), ("LSTM", 3)])
@pytest.mark.parametrize("first", range(len(ACTIVATIONS)))
def test_every_activation_in_every_place(rng, op, count, first):
    names = (2 * list(ACTIVATIONS))[first : first + count]
    alphas, betas, formulas = zip(*(ACTIVATIONS[name] for name in names), strict=True)
    parameters = {
        name: [number for each in lists for number in each] or None
        for name, lists in [("activation_alpha", alphas), ("activation_beta", betas)]
    }
    arrays = operands(rng, op)[:3]
    case = single(op, *arrays, hidden_size=HIDDEN, activations=names, **parameters)
    case.check([specified(op, *arrays, *formulas)])


@pytest.mark.parametrize("op", GATES)
def test_no_steps_leave_the_initial_states(rng, op):
    x, w, r, b, _, *states = operands(rng, op)[:7]
    y = np.zeros((0, 1, BATCH, HIDDEN), np.float32)
    layer(op, [x[:0], w, r, b, None, *states]).check([y, *states])


@pytest.mark.parametrize("run", [run_reference, run_tenon])
@pytest.mark.parametrize("length", [-1, LENGTH + 1])
def test_a_length_outside_the_sequence_fails_the_run(rng, run, length):
    op = layer("GRU", [*operands(rng, "GRU")[:4], np.int32([1, length, 1])])
    with pytest.raises(tenon.Error, match="GRU"):
        run(op.model, op.inputs)


@pytest.mark.parametrize(
    ("spoilt", "role"),
    [
        (1, "W"),
        (2, "R"),
        (3, "B"),
        (4, "sequence_lens"),
        (5, "initial_h"),
        (6, "initial_c"),
        (7, "P"),
    ],
)
def test_operands_of_the_wrong_shape(rng, spoilt, role):
    arrays = operands(rng, "LSTM")
    arrays[spoilt] = arrays[spoilt][..., 1:]
    layer("LSTM", arrays).check_refused(f"{role} has the shape")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"activations": ["Tanh"]}, "names 1 activations but needs 2"),
        ({"activations": ["Tanh", "Cube"]}, '"Cube" is unknown'),
        ({"direction": "up"}, "must be one of"),
        ({"layout": 2}, "must be 0 or 1"),
        ({"clip": -1.0}, "must not be negative"),
    ],
)
def test_wrong_attributes(rng, attributes, cause):
    layer("GRU", operands(rng, "GRU"), **attributes).check_refused(cause)


def running_sum(state, x, y, **attributes):
    """Adds up the products of the slices of `x` and `y`, and gives each partial sum."""
    nodes = [node("Mul", "a b", "product"), node("Add", "sum product", "next")]
    nodes.append(node("Identity", "next", "partial"))
    inputs = dict.fromkeys(["sum", "a", "b"], state)
    body = make_graph(nodes, inputs, "next partial", shapes=dict.fromkeys(inputs))
    return single("Scan", state, x, y, outputs=2, body=body, **{"num_scan_inputs": 2, **attributes})


@pytest.mark.parametrize("length", [0, 1, 4])
@pytest.mark.parametrize(("axis", "backwards"), [(0, 0), (1, 1), (-1, 0)])
def test_scan_axes_and_directions(rng, length, axis, backwards):
    state, x, y = random(rng, (2, 3)), random(rng, (length, 2, 3)), random(rng, (length, 2, 3))
    order = slice(None, None, -1 if backwards else 1)
    products = x[order] * y
    op = running_sum(
        state,
        np.moveaxis(x, 0, axis).copy(),
        y,
        scan_input_axes=[axis, 0],
        scan_input_directions=[backwards, 0],
        scan_output_axes=[axis],
        scan_output_directions=[backwards],
    )
    partial = np.moveaxis((state + products.cumsum(0))[order], 0, axis)
    op.check([state + products.sum(0), partial], ranked=[0, 1, 2])


def test_malformed_scans(rng):
    state, x = random(rng, (3,)), random(rng, (4, 3))
    running_sum(state, x, x[1:]).check_refused("the lengths 4 and 3")
    running_sum(state, x, x, scan_input_axes=[0]).check_refused("has 1 values but must have 2")
