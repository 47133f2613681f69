"""Norms and Gelu are recognised as exporters spell them, and their look-alikes are not."""

import math

import numpy as np
import pytest

from support.graphs import check_against_reference, make_model, node, random

CONSTANTS = {
    "last": np.int64([-1]),
    "last_two": np.int64([3, 2]),
    "channels": np.int64([1]),
    "epsilon": np.float32(0.01),
    "half": np.float32(0.5),
    "minus_half": np.float32(-0.5),
    "one": np.float32(1),
    "two": np.float32(2),
    "three": np.float32(3),
    "root_two": np.float32(math.sqrt(2)),
    "root_half": np.float32(math.sqrt(0.5)),
    "slope": np.float32(math.sqrt(2 / math.pi)),
    "cubic": np.float32(0.044715),
}


def ops_left(rng, program: str, **constants) -> set[str]:
    """The ops that the steps stand for. A program reads "y = Mul a b; ...".

    Every axis has the same length, so that an operand fits along any of them.
    """
    statements = [statement.split() for statement in program.split(";")]
    nodes = [node(op, operands, result) for result, _, op, *operands in statements]
    inputs = {"x": random(rng, (4, 4, 4, 4))}
    parameters = {"gamma": random(rng, (4,)), "beta": random(rng, (4,))}
    model = make_model(nodes, inputs, constants=CONSTANTS | parameters | constants)
    steps = check_against_reference(model, inputs)
    return {op for step in steps for op in step.sources.split("+")}


CENTRE = "mean = ReduceMean x last; d = Sub x mean"
SPREAD = "square = Pow d two; variance = ReduceMean square last; v = Add variance epsilon"
DIVIDE = "s = Sqrt v; z = Div d s"
AFFINE = "scaled = Mul z gamma; y = Add scaled beta"
LAYER_NORM = f"{CENTRE}; {SPREAD}; {DIVIDE}; {AFFINE}"


@pytest.mark.parametrize(
    "program",
    [
        LAYER_NORM,
        f"{CENTRE}; {SPREAD}; {DIVIDE}",
        f"{CENTRE}; {SPREAD}; s = Sqrt v; again = Sub x mean; z = Div again s; {AFFINE}",
        f"{CENTRE}; {SPREAD}; s = Sqrt v; r = Reciprocal s; z = Mul r d; y = Mul gamma z",
        f"{CENTRE}; {SPREAD}; r = Pow v minus_half; z = Mul d r; y = Add beta z",
        LAYER_NORM.replace("Pow d two", "Mul d d"),
        f"{CENTRE}; {SPREAD}; s = Sqrt v; r = Reciprocal s; f = Mul r gamma; a = Mul x f;"
        "b = Mul mean f; c = Sub beta b; y = Add a c",
    ],
    ids=["torch", "bare", "two differences", "reciprocal", "power", "product", "tensorflow"],
)
def test_layer_normalization(rng, program):
    assert ops_left(rng, program) == {"LayerNormalization"}


def test_layer_normalization_over_two_axes(rng):
    parameters = {"gamma": random(rng, (1, 4, 4)), "beta": random(rng, (4, 4))}
    program = LAYER_NORM.replace("last", "last_two")
    assert ops_left(rng, program, **parameters) == {"LayerNormalization"}


@pytest.mark.parametrize("division", [DIVIDE, "s = Sqrt v; r = Div one s; z = Mul d r"])
def test_rms_normalization(rng, division):
    program = f"d = Identity x; {SPREAD}; {division}; y = Mul gamma z"
    assert ops_left(rng, program) == {"RMSNormalization"}


@pytest.mark.parametrize("shape", [(4, 1, 1), (4, 1), (4, 1, 1, 1), (4, 4), (1, 1, 1, 1, 4)])
@pytest.mark.parametrize(("parameter", "op"), [("gamma", "Mul"), ("beta", "Add")])
def test_a_parameter_along_other_axes_stays_outside(rng, parameter, op, shape):
    assert op in ops_left(rng, LAYER_NORM, **{parameter: random(rng, shape)})


def test_a_scale_after_the_bias_stays_outside(rng):
    program = f"{CENTRE}; {SPREAD}; {DIVIDE}; shifted = Add z beta; y = Mul shifted gamma"
    assert ops_left(rng, program) == {"LayerNormalization", "Mul"}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("last", "channels"),
        ("x last", "x last_two"),
        ("square last", "square channels"),
        ("Sub x mean", "Sub mean x"),
        ("ReduceMean square", "ReduceSum square"),
        ("Pow d two", "Pow x two"),
        ("Div d s", "Div x s"),
        ("Div d s", "Mul d s"),
        ("Add variance epsilon", "Add variance square"),
    ],
)
def test_look_alikes_of_layer_normalization(rng, right, wrong):
    assert "LayerNormalization" not in ops_left(rng, LAYER_NORM.replace(right, wrong))


ERF = "u = Div x root_two; g = Erf u"
TANH = "c = Pow x three; k = Mul cubic c; t = Add x k; u = Mul slope t; g = Tanh u"
GATE = "p = Add g one; q = Mul x p; y = Mul q half"


@pytest.mark.parametrize(
    "gate",
    [
        ERF,
        "u = Mul root_half x; g = Erf u",
        TANH,
        TANH.replace("c = Pow x three", "b = Mul x x; c = Mul b x"),
        "a = Mul x cubic; b = Mul a x; c = Add one b; d = Mul x slope; u = Mul d c; g = Tanh u",
    ],
)
@pytest.mark.parametrize(
    "product",
    [
        GATE,
        "p = Add one g; q = Mul x half; y = Mul q p",
        "p = Add g one; q = Div p two; y = Mul x q",
    ],
)
def test_gelu(rng, gate, product):
    assert ops_left(rng, f"{gate}; {product}") == {"Gelu"}


@pytest.mark.parametrize(
    ("program", "constants"),
    [
        (f"{ERF}; {GATE}", {"root_two": np.float32(1.414)}),
        (f"{ERF}; {GATE}", {"half": np.float32(0.51)}),
        (f"{ERF}; {GATE}", {"one": np.float32([1, 1, 1, 2])}),
        (f"{ERF}; {GATE}", {"one": np.ones((1, 1, 1, 1, 1), np.float32)}),
        (f"{TANH}; {GATE}", {"cubic": np.float32(0.045)}),
        (f"{TANH}; {GATE}", {"three": np.float32(2)}),
        (f"{ERF.replace('Erf', 'Tanh')}; {GATE}", {}),
        (f"other = Neg x; {ERF}; {GATE.replace('x', 'other')}", {}),
    ],
)
def test_look_alikes_of_gelu(rng, program, constants):
    assert "Gelu" not in ops_left(rng, program, **constants)
