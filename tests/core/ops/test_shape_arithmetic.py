"""What is concluded about shapes when a model loads is true in every run."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from support.graphs import assert_close, make_model, node, run_reference, run_tenon
from support.single_op import int64

ARITHMETIC = ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"]
COMPARISONS = ["Equal", "Less", "LessOrEqual", "Greater"]
NUMBERS = [0, 1, -1, 2, -3, 2**61 - 1, 2**63 - 1]


@pytest.mark.parametrize("op", ARITHMETIC)
def test_comparisons_of_symbolic_results_agree_with_kernels(op):
    """Every pair of operands meets in `op`, and its results meet every operand in a comparison."""
    constants = {f"k{i}": int64(number) for i, number in enumerate(NUMBERS)}
    nodes = [
        node("Shape", "x", "rows", end=1),
        node("Shape", "x", "columns", start=1),
        node("Sub", "rows columns", "difference"),
        node("Identity", "data", "any"),
        node("Cast", "any", "narrow", to=TensorProto.INT32),
        node("Cast", "narrow", "wide", to=TensorProto.INT64),
    ]
    symbols = ["rows", "columns", "difference", "any", "wide"]
    operands = [*symbols, *constants]
    nodes.append(node("Concat", operands, "all", axis=0))
    outputs = []
    for a, b in itertools.product(operands, repeat=2):
        nodes.append(node(op, [a, b], f"{a}_{b}"))
        if a in symbols or b in symbols:
            outputs += [f"{a}_{b}_{comparison}" for comparison in COMPARISONS]
            nodes += [node(c, [f"{a}_{b}", "all"], f"{a}_{b}_{c}") for c in COMPARISONS]
    feeds = [
        {"x": np.zeros(shape, np.float32), "data": int64(number)}
        for shape, number in [((0, 1), -1), ((2, 5), 2**32 + 2), ((3, 2), -7)]
    ]
    model = make_model(nodes, feeds[0], outputs, constants=constants, shapes={"x": ["m", "n"]})
    session = tenon.Session(tenon.Model(model))
    for feed in feeds:
        rows, columns = feed["x"].shape
        values = [rows, columns, rows - columns, feed["data"][0], feed["data"].astype("i4")[0]]
        assert_close(
            session.run(feed), expected_comparisons(op, int64(*values, *NUMBERS), len(values))
        )


def expected_comparisons(op: str, operands: np.ndarray, symbol_count: int) -> list[np.ndarray]:
    a, b = operands[:, None], operands[None, :]
    with np.errstate(divide="ignore"):
        results = {
            "Add": a + b,
            "Sub": a - b,
            "Mul": a * b,
            "Div": np.sign(a) * np.sign(b) * (abs(a) // abs(b)),
            "Mod": a % b,
            "Min": np.minimum(a, b),
            "Max": np.maximum(a, b),
        }[op]
    return [
        compare(results[i, j], operands)
        for i, j in np.ndindex(results.shape)
        if min(i, j) < symbol_count
        for compare in (np.equal, np.less, np.less_equal, np.greater)
    ]


def expand_as_pytorch_does(target: str) -> list:
    """A -1 in the target keeps the input's dimension."""
    return [
        node("Equal", [target, "minus_one"], "keeps"),
        node("Where", ["keeps", "one", target], "shape"),
        node("Expand", "value shape", "y"),
    ]


CONSTANTS = {"minus_one": int64(-1), "one": int64(1), "value": np.float32(7), "two": int64(2)}


def test_a_dimension_is_known_not_to_be_minus_one():
    inputs = {"x": np.zeros((2, 3), np.float32)}
    nodes = [node("Shape", "x", "target"), *expand_as_pytorch_does("target")]
    nodes += [node("Shape", "y", "after"), node("Sub", "after target", "change")]
    nodes.append(node("ConstantOfShape", "change", "empty"))
    model = make_model(nodes, inputs, "y empty", constants=CONSTANTS, shapes={"x": ["m", "n"]})
    assert tenon.Model(model).outputs[1].shape == (0, 0)
    assert run_tenon(model, inputs)[0].shape == (2, 3)


def test_a_difference_may_be_minus_one():
    inputs = {"x": np.zeros((1, 5), np.float32)}
    nodes = [node("Shape", "x", "dims"), node("Sub", "dims two", "target")]
    nodes += expand_as_pytorch_does("target")
    model = make_model(nodes, inputs, constants=CONSTANTS, shapes={"x": ["m", "n"]})
    for run in (run_reference, run_tenon):
        assert run(model, inputs)[0].shape == (1, 3)
