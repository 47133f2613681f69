"""A run with shapes that the session has seen allocates nothing."""

import numpy as np
import pytest

from support.graphs import make_graph, make_model, node, random
from support.programs import BUILD, DIGITS, cli, write

COUNTER = BUILD / "bin" / "tenon_count_allocations"


def digits(rng):
    return (DIGITS / "digits.onnx").read_bytes()


def inverted_residual(rng):
    sizes = {"expand": (96, 16, 1, 1), "depthwise": (96, 1, 3, 3), "project": (16, 96, 1, 1)}
    weights = {name: random(rng, size) for name, size in sizes.items()}
    weights["dense"] = random(rng, (32, 32, 3, 3))
    nodes = [
        node("Conv", "x expand", "a"),
        node("HardSwish", "a", "b"),
        node("Conv", "b depthwise", "c", group=96, pads=[1] * 4),
        node("Conv", "c project", "d"),
        node("Add", "d x", "e"),
        node("Concat", "e x", "f", axis=1),
        node("Conv", "f dense", "g"),
        node("GlobalAveragePool", "g"),
    ]
    inputs = {"x": random(rng, (1, 16, 28, 28))}
    return make_model(nodes, inputs, constants=weights, shapes={"x": ["n", 16, 28, 28]})


def attention(rng):
    constants = {
        "table": random(rng, (10, 64)),
        "w": random(rng, (64, 64)),
        "gamma": random(rng, (64,)),
        "heads": np.array([-1, 4, 16]),
    }
    nodes = [
        node("Gather", "table ids", "embedded"),
        node("LayerNormalization", "embedded gamma", "normal"),
        node("MatMul", "normal w", "projected"),
        node("Reshape", "projected heads", "split"),
        node("Transpose", "split", "q", perm=[1, 0, 2]),
        node("Transpose", "split", "k", perm=[1, 2, 0]),
        node("MatMul", "q k", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights q", "mixed"),
        node("Shape", "normal", "shape"),
        node("Reshape", "mixed shape", "merged"),
        node("Gelu", "merged"),
    ]
    inputs = {"ids": np.zeros(1, np.int64)}
    return make_model(nodes, inputs, constants=constants, shapes={"ids": ["n"]})


def lstm(rng):
    weights = {"w": random(rng, (1, 64, 8)), "r": random(rng, (1, 64, 16))}
    nodes = [node("LSTM", "x w r", hidden_size=16)]
    inputs = {"x": random(rng, (1, 1, 8))}
    return make_model(nodes, inputs, constants=weights, shapes={"x": ["n", 1, 8]})


def branch(rng):
    then, otherwise = (make_graph([node(op, "x", op)], {}) for op in ("Exp", "Tanh"))
    nodes = [
        node("ReduceSum", "x", "sum", keepdims=0),
        node("Greater", "sum zero", "positive"),
        node("If", "positive", then_branch=then, else_branch=otherwise),
    ]
    constants = {"zero": np.float32(0)}
    return make_model(nodes, {"x": random(rng, (1,))}, constants=constants, shapes={"x": ["n"]})


def data_dependent(rng):
    nodes = [node("Exp", "x", "e"), node("NonZero", "e", "where"), node("Neg", "where")]
    return make_model(nodes, {"x": random(rng, (1,))}, shapes={"x": ["n"]})


@pytest.mark.skipif(not COUNTER.exists(), reason="needs TENON_BUILD_TESTS and no sanitiser")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "make", [digits, inverted_residual, attention, lstm, branch, data_dependent]
)
def test_seen_shapes_allocate_nothing(make, threads, rng, tmp_path):
    model = write(tmp_path / "model.onnx", make(rng))
    printed = cli(model, threads, 2, 2, 7, 7, 2, 7, program=COUNTER).stdout
    first, again, other, *later = map(int, printed.split())
    assert first > 0 and other > 0, "a new shape makes a plan, which the counter must see"
    assert (again, *later) == (0, 0, 0, 0)


@pytest.mark.skipif(not COUNTER.exists(), reason="needs TENON_BUILD_TESTS and no sanitiser")
def test_a_state_of_one_shape_is_carried_without_allocating(tmp_path, monkeypatch):
    monkeypatch.setenv("CARRY", "auto")
    inputs = dict.fromkeys(["x", "h0"], np.zeros(4, np.float32))
    nodes = [node("Add", "x h0", "hn"), node("Tanh", "hn")]
    model = write(tmp_path / "model.onnx", make_model(nodes, inputs, "y hn"))
    first, *later = map(int, cli(model, 1, 4, 4, 4, 4, program=COUNTER).stdout.split())
    assert first > 0
    assert later == [0, 0, 0]
