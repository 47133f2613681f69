"""The cuda plugin's attention, norms and Softmax, on a GPU."""

import numpy as np
import pytest
from onnx import TensorProto

from support.dense import DTYPES, Graph, attention, norm
from support.graphs import node, random

ROW_OPS = ["LayerNormalization", "RMSNormalization", "Softmax", "LogSoftmax"]


def attend(graph: Graph, dtype: str = "float16") -> None:
    """The weights are rounded to the dtype before they multiply V, whose values reach about 4."""
    steps = graph.check(dtype, atol={"float16": 2e-3, "bfloat16": 1.6e-2}[dtype])
    assert "ScaledAttention-tensor-cores" in [step.kernel for step in steps]


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 150), (9, 5), (64, 64), (197, 197)])
def test_attention_lengths(rng, queries, keys, is_causal):
    attend(attention(rng, queries, keys, is_causal=is_causal))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("size", "value_size"), [(5, 7), (32, 32), (40, 80), (256, 128)])
def test_attention_head_sizes(rng, size, value_size, dtype):
    attend(attention(rng, 20, 70, size=size, value_size=value_size), dtype)


def test_attention_with_grouped_heads_and_a_softcap(rng):
    attend(attention(rng, 30, 50, heads=6, groups=2, softcap=1.5))


@pytest.mark.parametrize("window", [3, 70])
def test_attention_within_a_window(rng, window):
    inputs = {name: random(rng, (1, 200, 32)) for name in "qkv"}
    constants = {"last": np.int32([199]), "total": np.array(200, np.int32)}
    operands = ["q", "k", "v", "", "", "last", "total"]
    heads = {"num_heads": 2, "kv_num_heads": 2, "local_window_size": window}
    grouped = node(
        "GroupQueryAttention", operands, "y keys values", domain="com.microsoft", **heads
    )
    attend(Graph([grouped], inputs, constants, {"outputs": "y"}))


@pytest.mark.parametrize("keys", [132, 131])
@pytest.mark.parametrize("hidden", [False, -np.inf, -3.0])
@pytest.mark.parametrize("pattern", ["random", "first keys", "last keys", "triangle"])
def test_attention_masks(rng, keys, hidden, pattern):
    position = np.arange(keys)
    seen = {
        "random": random(rng, (2, 2, 20, keys), bool),
        "first keys": (position > 100).reshape(1, 1, 1, -1),
        "last keys": (position < np.array([[50], [0]])).reshape(2, 1, 1, -1),
        "triangle": position < np.arange(20)[:, None],
    }[pattern]
    mask = seen if hidden is False else np.where(seen, 0, hidden).astype(np.float32)
    attend(attention(rng, 20, keys, mask=mask))


def test_attention_spreads_evenly_over_keys_that_all_have_the_lowest_mask(rng):
    seen = np.arange(70) < np.array([[50], [0]]).reshape(2, 1, 1, 1)
    graph = attention(rng, 20, 70, mask=np.where(seen, 0, np.finfo(np.float32).min))
    casts = [node("Cast", name, f"{name}16", to=TensorProto.FLOAT16) for name in "qkv"]
    nodes = [*casts, node("Attention", "q16 k16 v16 mask")]
    steps = Graph(nodes, graph.inputs, {}, graph.model_options).check("float32", atol=3e-3)
    assert "ScaledAttention-tensor-cores" in [step.kernel for step in steps]


@pytest.mark.parametrize("order", [[0, 2, 1, 3], [0, 1, 3, 2]])
def test_attention_of_transposed_views(rng, order):
    graph = attention(rng, 40, 72, mask=random(rng, (2, 1, 40, 72)))
    inputs = {
        name: np.ascontiguousarray(array.transpose(order)) for name, array in graph.inputs.items()
    }
    views = [node("Transpose", name, f"{name}_view", perm=order) for name in inputs]
    nodes = [*views, node("Attention", [f"{name}_view" for name in inputs])]
    attend(Graph(nodes, inputs, {}, graph.model_options))


def test_attention_of_views_that_are_not_aligned(rng):
    starts = {"q": 1, "k": 8, "v": 20}
    constants = {"axes": np.array([3])}
    for name, start in starts.items():
        constants |= {f"{name}_start": np.array([start]), f"{name}_end": np.array([start + 16])}
    nodes = [node("Slice", f"x {name}_start {name}_end axes", name) for name in starts]
    inputs = {"x": random(rng, (1, 2, 30, 40))}
    attend(Graph([*nodes, node("Attention", "q k v")], inputs, constants, {"opset": 23}))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ROW_OPS)
def test_row_ops(rng, op, dtype):
    assert [step.kernel for step in norm(rng, op, (3, 5, 200)).check(dtype, atol=1e-5)] == ["Rows"]


@pytest.mark.parametrize("op", ["LayerNormalization", "Softmax"])
@pytest.mark.parametrize("shape", [(8,), (7, 24), (5, 768), (400, 768), (2, 20000)], ids=str)
def test_row_lengths(rng, op, shape):
    assert [step.kernel for step in norm(rng, op, shape).check("float32", atol=1e-5)] == ["Rows"]


@pytest.mark.parametrize("outputs", ["n", "s n"])
@pytest.mark.parametrize("residual", [(3, 5, 64), (5, 64), (3, 5, 1)], ids=str)
def test_a_residual_and_a_norm_are_one_kernel(rng, residual, outputs):
    before = [node("Add", "x r", "s")]
    graph = norm(
        rng, "LayerNormalization", (3, 5, 64), before, outputs=outputs, r=random(rng, residual)
    )
    assert [step.kernel for step in graph.check("float16")] == ["Rows-fused"]


@pytest.mark.parametrize("before", [[], [node("Mul", "x x", "s")]], ids=["alone", "squared"])
def test_a_norm_takes_in_the_cast_after_it(rng, before):
    after = [node("Cast", "n", to=TensorProto.FLOAT16)]
    graph = norm(rng, "RMSNormalization", (4, 64), before, after)
    assert [step.kernel for step in graph.check("float32", atol=4e-3)] == ["Rows-fused"]


def test_a_norm_whose_result_is_also_read_keeps_its_cast_apart(rng):
    after = [node("Cast", "n", to=TensorProto.FLOAT16)]
    graph = norm(rng, "RMSNormalization", (4, 64), (), after, outputs="n y")
    assert [step.op for step in graph.check("float32", atol=8e-3)] == [
        "RMSNormalization",
        "Elementwise",
    ]
