"""The reference kernels that take or give indices: gathers, scatters and selections."""

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, random
from support.single_op import SingleOp, float32, int64


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gathers_along_an_axis(rng, axis, dtype):
    x = random(rng, (3, 4, 5), dtype)
    indices = rng.integers(-3, 3, (2, 3, 4), np.int32)
    assert_close(
        SingleOp("Gather", x, indices, axis=axis).on_reference(), [np.take(x, indices, axis)]
    )
    case = SingleOp("GatherElements", x, indices, axis=axis)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize(
    ("batch_dims", "indices"), [(0, (2,)), (0, (2, 5, 3)), (1, (3, 2, 2)), (2, (3, 4, 1))]
)
def test_gather_nd(rng, batch_dims, indices):
    case = SingleOp(
        "GatherND", random(rng, (3, 4, 5, 6)), rng.integers(-3, 3, indices), batch_dims=batch_dims
    )
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters_apply_repeated_indices_in_order(rng, reduction):
    x, indices = random(rng, (3, 4)), rng.integers(-3, 3, (7, 1))
    for case in (
        SingleOp("ScatterElements", x, indices, random(rng, (7, 1)), reduction=reduction),
        SingleOp("ScatterND", x, indices, random(rng, (7, 4)), reduction=reduction),
    ):
        assert_close(case.on_reference(), case.on_onnx_evaluator())


@pytest.mark.parametrize("index", [3, -4, 2**32, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize(
    "op", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"]
)
def test_an_index_out_of_range_is_named(op, index):
    indices = int64(0, index)[:, None] if op.endswith("ND") else int64(0, index)
    updates = [float32(8, 9)] if op.startswith("Scatter") else []
    with pytest.raises(tenon.Error, match=f"index {index} is out of range") as caught:
        SingleOp(op, float32(1, 2, 3), indices, *updates).on_reference()
    assert caught.value.status == tenon.Status.INVALID_INPUT


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("axis", "k"), [(0, 3), (1, 4), (-1, 0), (-1, 1)])
def test_top_k_prefers_the_earlier_of_equals(rng, axis, k, largest):
    x = rng.integers(0, 4, (3, 20, 2)).astype(np.float32)
    order = np.argsort(-x if largest else x, axis, kind="stable").take(range(k), axis)
    case = SingleOp("TopK", x, int64(k), outputs=2, axis=axis, largest=largest)
    assert_close(case.on_reference(), [np.take_along_axis(x, order, axis), order])


def test_nan_is_the_highest_value():
    x = float32(1, np.nan, np.inf, np.nan)
    assert SingleOp("TopK", x, int64(3), outputs=2).on_reference()[1].tolist() == [1, 3, 2]
    assert_close(SingleOp("Unique", x).on_reference(), [float32(1, np.inf, np.nan)])


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(7,), (2, 3, 4), (0, 3)])
def test_non_zero(rng, shape, share):
    x = rng.random(shape) < share
    assert_close(SingleOp("NonZero", x).on_reference(), [np.array(np.nonzero(x))])


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("attributes", [{}, {"axis": 0}, {"axis": -2}])
def test_unique(rng, attributes, is_sorted):
    x = rng.integers(0, 2, (2, 24, 2))
    case = SingleOp("Unique", x, outputs=4, sorted=is_sorted, **attributes)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize(("limit", "least_score"), [(0, 0), (3, 0.2), (2**62, 0.5), (5, 2)])
def test_non_max_suppression(rng, limit, least_score, center_point_box):
    boxes, scores = rng.random((2, 30, 4), np.float32), rng.random((2, 3, 30), np.float32)
    limits = int64(limit), float32(0.3), float32(least_score)
    case = SingleOp("NonMaxSuppression", boxes, scores, *limits, center_point_box=center_point_box)
    assert_close(case.on_reference(), case.on_onnxruntime())


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf(rng, mode):
    case = SingleOp(
        "TfIdfVectorizer",
        rng.integers(0, 3, (2, 12)),
        mode=mode,
        min_gram_length=1,
        max_gram_length=3,
        max_skip_count=2,
        ngram_counts=[0, 2, 6],
        pool_int64s=[0, 2, 0, 1, 2, 2, 0, 1, 2],
        ngram_indexes=[0, 1, 2, 3, 4],
        weights=[0.5, 1.5, 2.5, 3.5, 4.5],
    )
    assert_close(case.on_reference(), case.on_onnxruntime())
