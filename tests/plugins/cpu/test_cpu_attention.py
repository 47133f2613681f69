"""The cpu backend's attention against the lowering on `reference`."""

import os

import numpy as np
import pytest

import tenon
from support.graphs import backends_of, check_against_reference, make_model, node, random

LOWEST = np.finfo(np.float32).min


def operands(rng, queries, keys, heads=2, groups=2, size=16, value_size=16, batch=2):
    return {
        "q": random(rng, (batch, heads, queries, size)),
        "k": random(rng, (batch, groups, keys, size)),
        "v": random(rng, (batch, groups, keys, value_size)),
    }


def attend(inputs, before=(), names=None, threads=2, **attributes):
    nodes = [*before, node("Attention", names or list(inputs), **attributes)]
    model = make_model(nodes, inputs, opset=23)
    steps = check_against_reference(model, inputs, backends="cpu", threads=threads)
    assert backends_of(steps, "ScaledAttention") == {"cpu"}
    return next(step.algorithm for step in steps if step.op == "ScaledAttention")


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize(
    ("queries", "keys"), [(1, 1), (1, 150), (2, 70), (9, 5), (17, 17), (65, 137), (590, 590)]
)
def test_lengths(rng, queries, keys, is_causal):
    attend(operands(rng, queries, keys), is_causal=is_causal)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize(("size", "value_size"), [(1, 1), (5, 7), (33, 80), (800, 16)])
def test_head_sizes(rng, queries, size, value_size):
    attend(operands(rng, queries, 23, size=size, value_size=value_size))


@pytest.mark.parametrize(("queries", "algorithm"), [(2, "by rows"), (30, "tiled")])
@pytest.mark.parametrize(("heads", "groups"), [(6, 2), (40, 1)])
def test_grouped_heads(rng, queries, algorithm, heads, groups):
    chosen = attend(operands(rng, queries, 50, heads, groups), softcap=1.5)
    # Scalar code may have a single lane, which no count of queries leaves idle.
    assert chosen == algorithm or os.environ.get("TENON_MAX_ISA") == "scalar"


@pytest.mark.parametrize("queries", [2, 70])
@pytest.mark.parametrize("hidden", [False, -np.inf, LOWEST, -3.0])
@pytest.mark.parametrize("pattern", ["random", "first keys", "last keys", "triangle", "all"])
def test_masks(rng, queries, hidden, pattern):
    position = np.arange(300)
    seen = {
        "random": random(rng, (2, 2, queries, 300), bool),
        "first keys": (position > 220).reshape(1, 1, 1, -1),
        "last keys": (position < np.array([[50], [0]])).reshape(2, 1, 1, -1),
        "triangle": position < np.arange(queries)[:, None],
        "all": np.zeros((queries, 300), bool),
    }[pattern]
    mask = seen if hidden is False else np.where(seen, 0, hidden).astype(np.float32)
    attend(operands(rng, queries, 300) | {"mask": mask})


@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("order", [[0, 2, 1, 3], [0, 1, 3, 2]])
def test_strided_operands(rng, queries, order):
    inputs = operands(rng, queries, 110) | {"mask": random(rng, (2, 1, queries, 110))}
    inputs = {name: np.ascontiguousarray(array.transpose(order)) for name, array in inputs.items()}
    views = [node("Transpose", name, f"{name}_view", perm=order) for name in inputs]
    attend(inputs, views, [f"{name}_view" for name in inputs])


@pytest.mark.parametrize("queries", [1, 40])
def test_scores_that_rise_from_block_to_block(rng, queries):
    inputs = operands(rng, queries, 400)
    inputs["mask"] = np.linspace(-300, 0, 400, dtype=np.float32).reshape(1, -1)
    attend(inputs, threads=1)


def test_memory_is_linear_in_the_length(rng):
    """All the scores of 8,192 tokens would take 256 MB."""
    inputs = operands(rng, 8192, 8192, heads=1, groups=1, batch=1)
    shapes = {name: [1, 1, None, 16] for name in inputs}
    model = make_model([node("Attention", "q k v", is_causal=1)], inputs, opset=23, shapes=shapes)
    session = tenon.Session(tenon.Model(model, threads=2))

    def resident_bytes():
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * 4096

    before = resident_bytes()
    (result,) = session.run(inputs)
    assert resident_bytes() - before < 16 << 20
    weights = np.exp(inputs["k"][0, 0, :5001] @ inputs["q"][0, 0, 5000] / 4)
    expected = weights @ inputs["v"][0, 0, :5001] / weights.sum()
    np.testing.assert_allclose(result[0, 0, 5000], expected, rtol=1e-4, atol=1e-5)
