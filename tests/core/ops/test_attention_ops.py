"""Attention, its masks, and the ops that go with it in a language model."""

import numpy as np
import pytest

from support.graphs import assert_close, check, make_model, node, random, run_reference
from support.single_op import int64
from support.single_ops import single


def heads(rng, query_heads=4, key_heads=2, dtype=np.float32) -> list[np.ndarray]:
    shapes = [(2, query_heads, 3, 8), (2, key_heads, 5, 8), (2, key_heads, 5, 6)]
    return [random(rng, shape, dtype) for shape in shapes]


def packed(x: np.ndarray) -> np.ndarray:
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], -1)


@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("is_packed", [False, True])
def test_groups_past_and_a_short_mask(rng, key_heads, causal, is_packed):
    q, k, v = heads(rng, key_heads=key_heads)
    others = random(rng, (2, 1, 3, 6)), k[:, :, :2] * 2, v[:, :, :2] * 2
    attributes = {"is_causal": causal, "qk_matmul_output_mode": 2, "softcap": 3.0}
    if is_packed:
        q, k, v = packed(q), packed(k), packed(v)
        attributes |= {"q_num_heads": 4, "kv_num_heads": key_heads}
    op = single("Attention", q, k, v, *others, outputs=4, **attributes)
    op.check(op.on_onnx_evaluator())


def test_padded_keys_are_ignored(rng):
    op = single("Attention", *heads(rng), np.zeros((2, 1, 3, 5), "f"), None, None, int64(2, 5))
    op.check(op.on_onnx_evaluator())


def test_float16_scores_do_not_overflow(rng):
    q, k, v = heads(rng, dtype=np.float16)
    operands = [q * 300, k * 300, v]
    wide = single("Attention", *(x.astype(np.float64) for x in operands)).on_onnx_evaluator()
    single("Attention", *operands).check([wide[0].astype(np.float16)], rtol=1e-3)


@pytest.mark.parametrize("low", [-1e30, -3.4e38, np.finfo(np.float32).min])
def test_a_finite_mask_over_a_whole_row_gives_the_mean(rng, low):
    """Such a mask swallows the scores, so all keys weigh the same: it is not minus infinity."""
    q, k, v = heads(rng, 2, 2)
    mask = np.zeros((3, 5), np.float32)
    mask[0, 2:] = mask[1] = low
    op = single("Attention", q, k, v, mask, scale=1.0)
    expected = op.on_onnx_evaluator()
    np.testing.assert_allclose(expected[0][:, :, 1], v.mean(2), atol=1e-6)
    op.check(expected)

    nodes = [node("MatMul", "q k", "scores"), node("Add", "scores mask", "masked")]
    nodes += [node("Softmax", "masked", "weights"), node("MatMul", "weights v", "y")]
    inputs = {"q": q, "k": k.swapaxes(2, 3).copy(), "v": v, "mask": mask}
    model = make_model(nodes, inputs)
    check(model, inputs, expected)
    assert_close(run_reference(model, inputs), expected)


def test_a_query_that_sees_no_key_gets_zeros(rng):
    q, k, v = heads(rng)
    allowed = np.ones((3, 5), bool)
    allowed[1] = False
    expected = single("Attention", q, k, v).on_onnx_evaluator()
    expected[0][:, :, 1] = 0
    single("Attention", q, k, v, allowed).check(expected)
    single("Attention", q, k, v, np.float32(np.where(allowed, 0, -np.inf))).check(expected)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 4])
@pytest.mark.parametrize("is_packed", [False, True])
def test_rotary_embedding(rng, interleaved, rotated, is_packed):
    x = heads(rng)[0]
    tables = random(rng, (2, 10, (rotated or 8) // 2))
    op = single(
        "RotaryEmbedding",
        packed(x) if is_packed else x,
        *tables,
        rng.integers(0, 10, (2, 3)),
        interleaved=interleaved,
        rotary_embedding_dim=rotated,
        num_heads=4 if is_packed else None,
    )
    op.check(op.on_onnx_evaluator())


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention(rng, rule):
    q, k, v = (random(rng, (2, 3, width)) / 2 for width in (16, 8, 6))
    decay = -abs(random(rng, (2, 3, 8))) if "gated" in rule else None
    beta = random(rng, (2, 3, 2)) if "delta" in rule else None
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    past = random(rng, (2, 2, 4, 3))
    op = single("LinearAttention", q, k, v, past, decay, beta, outputs=2, opset=27, **attributes)
    op.check(op.on_onnx_evaluator())


@pytest.mark.parametrize("length", [1, 6])
def test_causal_conv(rng, length):
    x, w, b = random(rng, (2, 3, length)), random(rng, (3, 1, 4)), random(rng, (3,))
    op = single("CausalConvWithState", x, w, b, outputs=2, opset=27, activation="silu")
    op.check(op.on_onnx_evaluator(), fixed=[1])


@pytest.mark.parametrize(("mode", "starts"), [("linear", (0, 3)), ("circular", (4, 9))])
def test_tensor_scatter(rng, mode, starts):
    cache, update = random(rng, (2, 3, 5, 4)), random(rng, (2, 3, 2, 4))
    op = single("TensorScatter", cache, update, int64(*starts), mode=mode)
    op.check(op.on_onnx_evaluator())


def test_malformed_nodes(rng):
    q, k, v = heads(rng)
    single("Attention", *heads(rng, 4, 3)).check_refused("do not divide among 3 key heads")
    single("Attention", q, k[..., 1:], v).check_refused("K has the shape")
    single("Attention", q, k, v, None, k).check_refused("must be given together")
    single("Attention", q, k, v, np.ones((3, 6), bool)).check_refused("the mask has the shape")
    single("Attention", *map(packed, (q, k, v))).check_refused("q_num_heads")
    single("RotaryEmbedding", q, q[0], q[0]).check_refused("cos_cache has the shape")
    single("RotaryEmbedding", q, q[0], q[0], rotary_embedding_dim=3).check_refused("must be even")
    single("TensorScatter", q, q, axis=0).check_refused("must not be the batch axis")
