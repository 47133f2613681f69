"""The movement ops against NumPy, with operands as constants and as inputs, and their refusals."""

import itertools

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, check, make_model, node, random, run_tenon

MOST = 2**63 - 1
LEAST = -(2**63)


def ints(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


def counting(*shape: int) -> np.ndarray:
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def check_op(op, x, operands, expected, **attributes):
    """With everything known at load, with symbolic dimensions, and with nothing known."""
    named = {f"operand{i}": array for i, array in enumerate(operands) if array is not None}
    names = ["" if array is None else f"operand{i}" for i, array in enumerate(operands)]
    nodes = [node(op, ["x", *names], [f"y{i}" for i in range(len(expected))], **attributes)]
    for shape in (x.shape, [f"d{axis}" for axis in range(x.ndim)]):
        model = make_model(nodes, {"x": x}, constants=named, shapes={"x": shape})
        check(model, {"x": x}, expected, rtol=0, atol=0)
    inputs = {"x": x, **named}
    check(make_model(nodes, inputs, shapes=dict.fromkeys(inputs)), inputs, expected, rtol=0, atol=0)


def specified_indices(length: int, start: int, end: int, step: int) -> range:
    """As ONNX words it. NumPy differs for a backward start before the first element."""
    start += length if start < 0 else 0
    end += length if end < 0 else 0
    if step > 0:
        return range(min(max(start, 0), length), min(max(end, 0), length), step)
    return range(min(max(start, 0), length - 1), min(max(end, -1), length - 1), step)


@pytest.mark.parametrize("step", [1, 2, 7, MOST, -1, -2, -7, LEAST])
def test_slice_clamps_every_start_and_end(step):
    inputs = {"x": counting(2, 5), "start": ints(0), "end": ints(0)}
    model = make_model(
        [node("Slice", "x start end axes steps")],
        inputs,
        constants={"axes": ints(-1), "steps": ints(step)},
        shapes={"x": [2, "n"]},
    )
    session = tenon.Session(tenon.Model(model))
    bounds = [LEAST, -6, -5, -1, 0, 2, 4, 5, 6, MOST]
    for length, start, end in itertools.product([0, 1, 5], bounds, bounds):
        x = counting(2, length)
        actual = session.run({"x": x, "start": ints(start), "end": ints(end)})
        assert_close(actual, [x[:, list(specified_indices(length, start, end, step))]])


def test_slice_reverses_several_axes():
    x = counting(3, 4, 5)
    operands = [ints(-1, MOST), ints(LEAST, 0), ints(2, 0), ints(-1, -2)]
    check_op("Slice", x, operands, [x[:0:-2, :, ::-1]])


def test_an_empty_slice_goes_on_through_other_ops():
    x = counting(4, 9)
    nodes = [
        node("Slice", "x six two axes", "empty"),
        node("Relu", "empty", "still"),
        node("Concat", "still x still", "y", axis=1),
    ]
    constants = {"six": ints(6), "two": ints(2), "axes": ints(1)}
    check(make_model(nodes, {"x": x}, "still y", constants=constants), {"x": x}, [x[:, :0], x])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize(
    "pads", [(0, 1, 2, 0, 2, 1), (2, 9, 0, 3, 0, 11), (0, -1, 2, 1, 3, -2), (0, -1, -1, 0, -1, 0)]
)
def test_pad_crops_and_then_makes_its_border(mode, pads):
    x = counting(1, 4, 5)
    pairs = list(zip(pads[:3], pads[3:], strict=True))
    kept = x[tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs)]
    expected = np.pad(kept, np.maximum(pairs, 0), mode)
    check_op("Pad", x, [ints(*pads)], [expected], mode=mode)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8, np.int64, bool])
def test_pad_with_a_value_along_named_axes(rng, dtype):
    x = random(rng, (2, 3, 4), dtype)
    expected = np.pad(x, [(2, 0), (0, 0), (1, 3)], constant_values=1)
    check_op("Pad", x, [ints(1, 2, 3, 0), np.ones((), dtype), ints(-1, 0)], [expected])


def test_pad_keeps_the_sign_of_a_zero():
    constants = {"pads": ints(1, 0), "value": np.float32(-0.0)}
    inputs = {"x": counting(2)}
    [y] = run_tenon(make_model([node("Pad", "x pads value")], inputs, constants=constants), inputs)
    assert list(np.signbit(y)) == [True, False, False]


@pytest.mark.parametrize(("length", "pads"), [(0, (1, 2)), (3, (-5, 5)), (3, (4, -4))])
def test_pad_with_nothing_left_is_all_border(length, pads):
    check_op("Pad", counting(length), [ints(*pads), np.float32(7)], [np.full(3, 7, np.float32)])


def test_changes_of_shape():
    x = counting(2, 1, 6)
    check_op("Reshape", x, [ints(0, -1, 2)], [x.reshape(2, 3, 2)])
    check_op("Reshape", counting(1, 1), [ints()], [counting(1).reshape(())])
    check_op("Reshape", counting(3, 0), [ints(0, 4)], [counting(0, 4)], allowzero=1)
    check_op("Flatten", x, [], [x.reshape(12, 1)], axis=3)
    check_op("Squeeze", x, [], [x.reshape(2, 6)])
    check_op("Unsqueeze", x, [ints(-1, 0)], [x.reshape(1, 2, 1, 6, 1)])


def test_repeats():
    x = counting(2, 1, 3)
    check_op("Tile", x, [ints(2, 3, 2)], [np.tile(x, (2, 3, 2))])
    check_op("Tile", x, [ints(1, 0, 2)], [counting(2, 0, 6)])
    check_op("Expand", x, [ints(2, 1, 4, 1)], [x * np.ones((2, 1, 4, 1), np.float32)])


def test_split_into_uneven_and_empty_parts():
    x = counting(2, 7)
    check_op("Split", x, [], np.split(x, [3, 6], axis=1), axis=1, num_outputs=3)
    check_op("Split", x, [ints(2, 0, 5)], np.split(x, [2, 2], axis=1), axis=-1)


@pytest.mark.parametrize("first", [0, -1, 4])
def test_a_computed_dimension_may_be_zero_or_minus_one(first):
    """What the model then reads as the shape must be the real one."""
    inputs = {"x": counting(4, 6), "first": ints(first), "second": ints(6)}
    nodes = [
        node("Concat", "first second", "request", axis=0),
        node("Reshape", "x request", "y"),
        node("Shape", "y", "dims"),
    ]
    model = make_model(nodes, inputs, "y dims", shapes={"x": ["rows", "columns"]})
    check(model, inputs, [inputs["x"], ints(4, 6)])


def test_a_run_that_would_break_what_was_inferred_is_refused():
    nodes = [
        node("Shape", "x", "length", start=1),
        node("Concat", "length rest", "request", axis=0),
        node("Reshape", "x request"),
    ]
    inputs = {"x": counting(3, 0)}
    model = make_model(nodes, inputs, constants={"rest": ints(-1)}, shapes={"x": [3, "n"]})
    session = tenon.Session(tenon.Model(model))
    assert session.run({"x": counting(3, 2)})[0].shape == (2, 3)
    with pytest.raises(tenon.Error, match="is computed as 0"):
        session.run(inputs)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Reshape", [ints(5, -1)], {}, "counts of elements differ"),
        ("Reshape", [ints(-1, -1)], {}, "only one dimension may be -1"),
        ("Reshape", [ints(-2, -12)], {}, "below -1"),
        ("Reshape", [ints(0, 0, 0, 0, 0)], {}, "copies dimension 4"),
        ("Reshape", [ints(0, -1)], {"allowzero": 1}, "could be anything"),
        ("Reshape", [ints(2**62, 2**62)], {}, "does not fit in 64 bits"),
        ("Reshape", [ints(4, 6).reshape(1, 2)], {}, "must be a list"),
        ("Reshape", [np.float32([24])], {}, "must be int64"),
        ("Flatten", [], {"axis": 5}, "axis 5 is out of range"),
        ("Squeeze", [ints(1)], {}, "is not 1"),
        ("Unsqueeze", [ints(1, -5)], {}, "named twice"),
        ("Transpose", [], {"perm": [0, 1]}, "perm has 2 values"),
        ("Transpose", [], {"perm": [0, 1, 1, 2]}, "named twice"),
        ("Concat", [counting(1, 2, 3, 5)], {"axis": 1}, "does not join"),
        ("Concat", [ints(1)], {"axis": 0}, "must agree"),
        ("Split", [ints(3)], {"axis": 1}, "adds up to 3"),
        ("Slice", [ints(0), ints(1), ints(0), ints(0)], {}, "step along axis 0 is 0"),
        ("Slice", [ints(0, 0), ints(1)], {}, "must agree"),
        ("Pad", [ints(1, 1)], {}, "needs two for each of 4 axes"),
        ("Pad", [ints(0, -3, 0, 0, 0, 0, 0, 0)], {}, "would have the shape"),
        ("Pad", [ints(0, -2, 0, 0, 0, 1, 0, 0)], {"mode": "edge"}, "no element"),
        ("Pad", [ints(*[0] * 8)], {"mode": "mirror"}, "mirror"),
        ("Tile", [ints(1, 1, -1, 1)], {}, "negative"),
        ("Expand", [ints(5, 4)], {}, "do not broadcast"),
        ("Expand", [ints(2**40, 2**20, 1, 1, 1, 1)], {}, "too large"),
        ("DepthToSpace", [], {"blocksize": 2}, "not a multiple of 4"),
        ("SpaceToDepth", [], {"blocksize": 0}, "must be positive"),
    ],
)
def test_bad_operands_are_refused(op, operands, attributes, message):
    named = {f"operand{i}": array for i, array in enumerate(operands)}
    inputs = {"x": counting(1, 2, 3, 4)}
    nodes = [node(op, ["x", *named], **attributes)]
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(make_model(nodes, inputs, constants=named))
    with pytest.raises(tenon.Error, match=message):
        run_tenon(make_model(nodes, inputs | named), inputs | named)
