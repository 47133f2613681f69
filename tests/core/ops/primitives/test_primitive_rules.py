"""The primitives' rules stop malformed nodes, and follow shapes that are known only in part."""

import re

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node, random
from support.single_op import SingleOp, float32, int64


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def indices(*shape):
    return zeros(*shape, dtype=np.int64)


IMAGE = zeros(1, 4, 5, 5)
WEIGHT = zeros(2, 4, 3, 3)
MATRIX = zeros(2, 3)
GRAMS = {
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 0,
    "pool_int64s": [1, 2, 3],
}

MALFORMED = [
    ("Conv", [MATRIX, MATRIX], {}, "must have rank 3 or more"),
    ("Conv", [IMAGE, zeros(2, 4, 3)], {}, "the weight has the shape 2x4x3 but must have rank 4"),
    ("Conv", [IMAGE, zeros(2, 3, 3, 3)], {}, "channel count is 4 but must be 3"),
    ("Conv", [IMAGE, zeros(3, 2, 3, 3)], {"group": 2}, "do not divide into 2 groups"),
    ("Conv", [IMAGE, WEIGHT], {"group": 0}, "group has the value 0"),
    ("Conv", [IMAGE, WEIGHT, zeros(3)], {}, "the bias has the shape 3 but must have the shape 2"),
    ("Conv", [IMAGE, WEIGHT], {"strides": [1, 0]}, "strides has the value 0"),
    ("Conv", [IMAGE, WEIGHT], {"dilations": [1, 2**62]}, "dilations has the value"),
    ("Conv", [IMAGE, WEIGHT], {"pads": [1, 1]}, "pads has 2 values"),
    ("Conv", [IMAGE, WEIGHT], {"pads": [0, 0, -1, 0]}, "pads has the value -1"),
    ("Conv", [IMAGE, WEIGHT], {"kernel_shape": [3, 2]}, "kernel_shape is 2 but must be 3"),
    ("Conv", [IMAGE, WEIGHT], {"auto_pad": "SAME"}, '"auto_pad" is "SAME"'),
    ("Conv", [IMAGE, zeros(2, 4, 6, 1)], {}, "the window spans 6 elements"),
    ("Conv", [IMAGE, zeros(2, 4, 0, 1)], {}, "the kernel's size has the value 0"),
    ("Conv", [IMAGE, WEIGHT.astype(np.float64)], {}, "they must agree"),
    ("ConvTranspose", [IMAGE, WEIGHT], {}, "channel count is 4 but must be 2"),
    ("ConvTranspose", [IMAGE, zeros(4, 1, 1, 1)], {"pads": [9] * 4}, "would have the shape"),
    ("ConvTranspose", [IMAGE, zeros(4, 1, 1, 1)], {"output_padding": [1]}, "output_padding has 1"),
    ("DeformConv", [IMAGE, WEIGHT, zeros(1, 9, 3, 3)], {}, "must have the shape 1x18x3x3"),
    (
        "Col2Im",
        [zeros(1, 4, 8), int64(4, 4), int64(2, 2)],
        {},
        "count of columns is 8 but must be 9",
    ),
    ("Col2Im", [zeros(1, 5, 9), int64(4, 4), int64(2, 2)], {}, "length of a column is 5"),
    (
        "MaxPool",
        [IMAGE],
        {"kernel_shape": [2, 2, 2]},
        "kernel_shape has 3 values but the input has 2 spatial axes",
    ),
    ("MaxPool", [IMAGE], {}, '"kernel_shape" must be given'),
    ("LpPool", [IMAGE], {"kernel_shape": [2, 2], "p": 0}, "p has the value 0"),
    ("GlobalMaxPool", [zeros(3)], {}, "a batch axis and a channel axis"),
    ("MatMul", [MATRIX, MATRIX], {}, "inner dimensions of 2x3 and 2x3 differ"),
    ("MatMul", [zeros(), MATRIX], {}, "must have rank 1 or more"),
    ("MatMul", [zeros(2, 1, 1), zeros(3, 1, 1)], {}, "do not broadcast"),
    ("Det", [MATRIX], {}, "not square"),
    ("ReduceSum", [MATRIX, int64(2)], {}, "axis 2 is out of range"),
    ("ReduceSum", [MATRIX, int64(1, -1)], {}, "axis 1 is named twice"),
    ("ArgMax", [zeros(0, 2)], {}, "axis 0 is empty"),
    ("Softmax", [MATRIX], {"axis": -3}, "axis -3 is out of range"),
    ("Softmax", [indices(2)], {}, "input 0 is int64"),
    ("CumSum", [MATRIX, np.int64(2)], {}, "axis 2 is out of range"),
    ("CumSum", [MATRIX, int64()], {}, "must be one number"),
    ("Gather", [MATRIX, MATRIX], {}, "must be int32 or int64"),
    ("Gather", [zeros(), indices()], {}, "axis 0 is out of range"),
    ("GatherElements", [MATRIX, indices(1, 4)], {}, "exceed the data"),
    ("GatherND", [MATRIX, indices(3)], {}, "an index has 3 coordinates"),
    ("GatherND", [MATRIX, indices(3, 1)], {"batch_dims": 1}, "is 3 but must be 2"),
    ("ScatterElements", [MATRIX, indices(2, 2), MATRIX], {}, "must have the shape 2x2"),
    ("ScatterND", [MATRIX, indices(1, 1), MATRIX], {}, "must have the shape 1x3"),
    ("ScatterND", [MATRIX, indices(2, 1), MATRIX], {"reduction": "mean"}, '"reduction" is "mean"'),
    ("Resize", [MATRIX], {}, "exactly one of scales and sizes"),
    ("Resize", [MATRIX, None, float32(1, 1), int64(1, 1)], {}, "exactly one of scales and sizes"),
    ("Resize", [MATRIX, None, float32(2)], {}, "scales has the shape 1 but must have the shape 2"),
    ("Resize", [MATRIX, None, float32(1, np.nan)], {}, "the scale nan"),
    ("Resize", [MATRIX, None, None, int64(1, -1)], {}, "sizes has the value -1"),
    ("Resize", [zeros(2, 0), None, None, int64(2, 2)], {}, "cannot be resized"),
    ("GridSample", [IMAGE, zeros(1, 2, 2, 3)], {}, "last dimension is 3 but must be 2"),
    ("GridSample", [IMAGE, zeros(2, 2, 2, 2)], {}, "batch size is 2 but must be 1"),
    ("RoiAlign", [IMAGE, zeros(2, 4), indices(1)], {}, "batch_indices has the shape 1"),
    ("MaxRoiPool", [IMAGE, zeros(2, 4)], {"pooled_shape": [1, 1]}, "must have the shape 2x5"),
    ("NonMaxSuppression", [zeros(1, 3, 4), zeros(1, 1, 4)], {}, "must have the shape 1x4x4"),
    ("TopK", [MATRIX, int64(4)], {"outputs": 2}, "k is 4 but axis 1 has 3"),
    ("TopK", [MATRIX, int64(-1)], {"outputs": 2}, "k is -1"),
    ("Unique", [MATRIX], {"axis": 2}, "axis 2 is out of range"),
    ("DFT", [zeros(4, 3)], {}, "must be 1 or 2"),
    ("DFT", [zeros(4, 1), np.int64(0)], {}, "length has the value 0"),
    ("DFT", [zeros(4, 1), None, np.int64(-1)], {}, "cannot be transformed"),
    ("Range", list(int64(0, 5, 0)), {}, "delta is zero"),
    ("Range", list(float32(0, np.inf, 1)), {}, "no finite length"),
    (
        "TfIdfVectorizer",
        [indices(3)],
        {**GRAMS, "ngram_counts": [0, 2], "ngram_indexes": [0, 1]},
        "whole 2-grams",
    ),
    (
        "TfIdfVectorizer",
        [indices(3)],
        {**GRAMS, "ngram_counts": [0, 1], "ngram_indexes": [0]},
        "the pool has 2 n-grams",
    ),
]


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "cause"),
    MALFORMED,
    ids=[f"{case[0]}: {case[3]}" for case in MALFORMED],
)
def test_a_malformed_node_is_refused_with_its_cause(op, operands, attributes, cause):
    with pytest.raises(tenon.Error, match=re.escape(cause)) as caught:
        SingleOp(op, *operands, **attributes).on_reference()
    assert op in str(caught.value)


def test_what_could_not_be_checked_on_loading_is_checked_before_a_run():
    conv = [node("Conv", "x w")]
    model = tenon.Model(make_model(conv, {"x": IMAGE}, constants={"w": WEIGHT}, shapes={"x": None}))
    with pytest.raises(tenon.Error, match="channel count is 3 but must be 4"):
        tenon.Session(model).run({"x": zeros(1, 3, 5, 5)})


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4), (1, 2, 3, 4, 5)])
def test_a_global_pool_takes_an_input_of_unknown_rank(rng, shape):
    x = random(rng, shape)
    model = make_model([node("GlobalAveragePool", "x")], {"x": x}, shapes={"x": None})
    check(model, {"x": x}, [x.mean(tuple(range(2, x.ndim)), keepdims=True)])


def test_gather_follows_the_known_part_of_a_shape(rng):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape picks", "dims"),
        node("ConstantOfShape", "dims"),
    ]
    inputs = {"x": random(rng, (2, 3, 4))}
    model = make_model(nodes, inputs, constants={"picks": int64(-1, 1)}, shapes={"x": ["n", 3, 4]})
    assert list(tenon.Model(model).outputs[0].shape) == [4, 3]
