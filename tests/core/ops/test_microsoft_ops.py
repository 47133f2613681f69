"""ONNX Runtime's own ops give ONNX Runtime's results."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    backends_of,
    make_model,
    node,
    random,
    run_onnxruntime,
    run_reference,
    run_tenon,
)


def model_of(op, inputs, outputs="y", domain="com.microsoft", **attributes):
    """An input that is None is omitted."""
    names = ["" if array is None else name for name, array in inputs.items()]
    given = {name: array for name, array in inputs.items() if array is not None}
    call = node(op, names, outputs, **attributes)
    call.domain = domain
    return make_model([call], given), given


def compare(op, inputs, outputs="y", **attributes):
    model, given = model_of(op, inputs, outputs, **attributes)
    expected = run_onnxruntime(model, given)
    assert_close(run_reference(model, given), expected)
    assert_close(run_tenon(model, given), expected)
    return tenon.Model(model).steps()


def arrays(rng, **shapes):
    return {name: None if shape is None else random(rng, shape) for name, shape in shapes.items()}


@pytest.mark.parametrize("bias", [None, (8,)])
@pytest.mark.parametrize("skip", [(2, 3, 8), (3, 8)])
def test_skip_norms(rng, skip, bias):
    inputs = arrays(rng, x=(2, 3, 8), skip=skip, gamma=(8,), beta=(8,), bias=bias)
    compare("SkipLayerNormalization", inputs, ["y", "", "", "sum"], epsilon=0.01)
    del inputs["beta"]
    compare("SkipSimplifiedLayerNormalization", inputs, ["y", "", "", "sum"], epsilon=0.01)


def test_simplified_norm(rng):
    inputs = arrays(rng, x=(2, 3, 8), scale=(3, 8))
    compare("SimplifiedLayerNormalization", inputs, domain="", axis=1, epsilon=0.01)


@pytest.mark.parametrize("is_full", [False, True])
def test_embed_norm(rng, is_full):
    inputs = {
        "ids": np.int32([[1, 4, 2], [0, 3, 3]]),
        "segments": np.int32([[0, 1, 1], [0, 0, 1]]),
        **arrays(rng, words=(5, 8), places=(6, 8), kinds=(2, 8), gamma=(8,), beta=(8,)),
        "mask": np.int32([[1, 1, 0], [1, 0, 0]]),
        "positions": np.int32([[5, 1, 2]]),
    }
    if not is_full:
        inputs |= dict.fromkeys(["segments", "kinds", "mask", "positions"])
    compare("EmbedLayerNormalization", inputs, "y counts sum")


@pytest.mark.parametrize(
    ("op", "bias"),
    [
        ("Gelu", None),
        ("BiasGelu", (8,)),
        ("FastGelu", None),
        ("FastGelu", (8,)),
        ("QuickGelu", None),
    ],
)
def test_activations(rng, op, bias):
    compare(op, arrays(rng, x=(3, 8)) | (arrays(rng, bias=bias) if bias else {}))


@pytest.mark.parametrize(
    "flags", ["", "transA", "transB", "transBatchA transBatchB", "transA transBatchA transBatchB"]
)
def test_fused_matmul(rng, flags):
    inputs = arrays(rng, a=(3, 3, 3, 3), b=(3, 3, 3, 3))
    compare("FusedMatMul", inputs, alpha=0.3, **dict.fromkeys(flags.split(), 1))


KEY_MASKS = {
    "none": None,
    "ends": np.int32([5, 2]),
    "by key": np.int32([[1, 1, 1, 0, 1], [0, 1, 1, 0, 0]]),
    "by query": np.tril(np.ones((2, 5, 5), np.int32)),
}


@pytest.mark.parametrize(
    "mask", [*KEY_MASKS.values(), np.int32([5, 4, 1, 2])], ids=[*KEY_MASKS, "ends and starts"]
)
def test_attention(rng, mask):
    inputs = arrays(rng, x=(2, 5, 6), weights=(6, 28), bias=(28,)) | {"mask": mask, "past": None}
    inputs |= arrays(rng, scores=(1, 2, 5, 5))
    steps = compare("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.1)
    assert backends_of(steps, "ScaledAttention") == {"cpu"}


@pytest.mark.parametrize("rows", [1, 2])
def test_a_mask_of_one_column_hides_no_key(rng, rows):
    inputs = arrays(rng, x=(2, 5, 6), weights=(6, 24), bias=(24,))
    compare("Attention", inputs | {"mask": np.ones((rows, 1), np.int32)}, num_heads=2)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", [None, np.int32([[1] * 7, [0, 0, 1, 1, 1, 1, 1]])])
def test_attention_with_a_past(rng, mask, unidirectional):
    inputs = arrays(rng, x=(2, 3, 6), weights=(6, 24), bias=(24,)) | {"mask": mask}
    inputs |= arrays(rng, past=(2, 2, 2, 4, 4))
    compare("Attention", inputs, "y present", num_heads=2, unidirectional=unidirectional)


def test_the_projections_before_multi_head_attention_become_one_product(rng):
    inputs = arrays(rng, x=(2, 3, 8))
    constants = arrays(rng, wq=(8, 8), wk=(8, 8), wv=(8, 8), bias=(24,))
    nodes = [node("MatMul", f"x w{name}", name) for name in "qkv"]
    nodes.append(node("MultiHeadAttention", "q k v bias", num_heads=2, domain="com.microsoft"))
    model = make_model(nodes, inputs, constants=constants)
    assert_close(run_tenon(model, inputs), run_onnxruntime(model, inputs))
    assert [step.op for step in tenon.Model(model).steps()].count("MatMul") == 1


@pytest.mark.parametrize("mask", KEY_MASKS.values(), ids=KEY_MASKS)
def test_multi_head_attention(rng, mask):
    inputs = arrays(rng, q=(2, 5, 8), k=(2, 5, 8), v=(2, 5, 12), bias=(28,)) | {"mask": mask}
    compare("MultiHeadAttention", inputs | arrays(rng, scores=(2, 1, 5, 5)), num_heads=2)


def test_multi_head_attention_with_a_past(rng):
    inputs = arrays(rng, q=(2, 3, 8), k=(2, 3, 8), v=(2, 3, 8), bias=None, mask=None, scores=None)
    inputs |= arrays(rng, past_k=(2, 2, 4, 4), past_v=(2, 2, 4, 4))
    compare("MultiHeadAttention", inputs, "y keys values", num_heads=2, unidirectional=1)


def test_multi_head_attention_to_keys_by_head(rng):
    inputs = arrays(rng, q=(2, 3, 8), k=(2, 2, 5, 4), v=(2, 2, 5, 4), bias=(24,))
    compare("MultiHeadAttention", inputs, num_heads=2)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [np.int64([2]), np.int64([[4, 0, 1], [2, 3, 4]])])
@pytest.mark.parametrize(
    ("shape", "pairs", "attributes"),
    [
        ((2, 3, 16), 4, {}),
        ((2, 2, 3, 8), 4, {}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4}),
    ],
)
def test_rotary_embedding(rng, shape, pairs, attributes, positions, interleaved):
    inputs = arrays(rng, x=shape) | {"positions": positions}
    inputs |= arrays(rng, cos=(6, pairs), sin=(6, pairs))
    compare("RotaryEmbedding", inputs, interleaved=interleaved, **attributes)


def group_query_inputs(rng, new, capacity, lengths):
    batch = len(lengths)
    inputs = arrays(rng, q=(batch, new, 64), k=(batch, new, 32), v=(batch, new, 32))
    past = None if capacity is None else (batch, 2, capacity, 16)
    inputs |= arrays(rng, past_k=past, past_v=past)
    for item, length in enumerate(lengths if past else []):
        inputs["past_k"][item, :, length - new :] = inputs["past_v"][item, :, length - new :] = 0
    return inputs | {"last": np.int32(lengths) - 1, "total": np.array(max(lengths), np.int32)}


@pytest.mark.parametrize(
    "attributes", [{}, {"local_window_size": 3, "softcap": 2.0}, {"do_rotary": 1, "scale": 0.1}]
)
@pytest.mark.parametrize(
    ("new", "capacity", "lengths"),
    [
        (130, None, [130, 130]),
        (5, 0, [5]),
        (1, 6, [7]),
        (2, 6, [8]),
        (1, 6, [7, 3]),
        (20, 6, [26]),
        (1, 10, [5, 7]),
    ],
    ids=["no past", "prompt", "token", "two tokens", "ragged", "second prompt", "spare room"],
)
def test_group_query_attention(rng, new, capacity, lengths, attributes):
    inputs = group_query_inputs(rng, new, capacity, lengths)
    if "do_rotary" in attributes:
        inputs |= arrays(rng, cos=(130, 8), sin=(130, 8))
    compare(
        "GroupQueryAttention", inputs, "y keys values", num_heads=4, kv_num_heads=2, **attributes
    )


def test_group_query_attention_packed_with_a_bias(rng):
    inputs = group_query_inputs(rng, 1, 4, [5, 5]) | arrays(rng, q=(2, 1, 128), k=None, v=None)
    inputs |= arrays(rng, cos=None, sin=None, positions=None, bias=(2, 1, 1, 5))
    compare("GroupQueryAttention", inputs, "y keys values", num_heads=4, kv_num_heads=2)


def test_a_cache_that_may_slide_gives_what_a_whole_one_does(rng):
    inputs = group_query_inputs(rng, 1, 6, [7])
    sizes = {"num_heads": 4, "kv_num_heads": 2, "local_window_size": 3}
    whole, given = model_of("GroupQueryAttention", inputs, "y keys values", **sizes)
    sliding, _ = model_of("GroupQueryAttention", inputs, sliding_window_cache=1, **sizes)
    assert_close(run_tenon(sliding, given), run_onnxruntime(whole, given)[:1])


def test_several_tokens_after_uneven_pasts_are_refused(rng):
    inputs = group_query_inputs(rng, 2, 4, [6, 4])
    model, given = model_of("GroupQueryAttention", inputs, num_heads=4, kv_num_heads=2)
    with pytest.raises(tenon.Error, match="GroupQueryAttention"):
        run_tenon(model, given)


def test_variants_are_refused_by_name(rng):
    inputs = group_query_inputs(rng, 1, 4, [5])
    model, _ = model_of(
        "GroupQueryAttention", inputs, num_heads=4, kv_num_heads=2, smooth_softmax=1
    )
    with pytest.raises(tenon.Error, match="smooth_softmax is not supported"):
        tenon.Model(model)
