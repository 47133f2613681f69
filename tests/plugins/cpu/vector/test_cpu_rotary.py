"""The cpu backend's RotaryEmbedding against its lowering on `reference`."""

import numpy as np
import pytest

import tenon
from support.graphs import backends_of, check_against_reference, make_model, node, random, run_tenon


def rotate(inputs, before=(), names=None, **attributes):
    nodes = [*before, node("RotaryEmbedding", names or list(inputs), **attributes)]
    steps = check_against_reference(make_model(nodes, inputs, opset=23), inputs, threads=2)
    assert backends_of(steps, "RotaryEmbedding") == {"cpu"}


def tables(rng, *shape):
    return {"cos": random(rng, shape), "sin": random(rng, shape)}


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("size", "rotated"), [(2, 0), (64, 0), (74, 0), (40, 6)])
def test_head_sizes(rng, size, rotated, interleaved):
    inputs = {"x": random(rng, (2, 3, 70, size))} | tables(rng, 2, 70, (rotated or size) // 2)
    rotate(inputs, interleaved=interleaved, rotary_embedding_dim=rotated)


@pytest.mark.parametrize("batch", [1, 2])
def test_packed_heads_with_positions(rng, batch):
    inputs = {"x": random(rng, (2, 5, 3 * 36))} | tables(rng, 9, 18)
    rotate(inputs | {"positions": rng.integers(0, 9, (batch, 5))}, num_heads=3)


@pytest.mark.parametrize("perm", [[0, 2, 1, 3], [3, 1, 2, 0]])
def test_a_view_is_read_where_it_lies(rng, perm):
    inputs = {"x": random(rng, (6, 5, 5, 6))} | tables(rng, 1, 5, 3)
    rotate(inputs, [node("Transpose", "x", "t", perm=perm)], "t cos sin")


def test_a_position_past_the_tables_is_refused(rng):
    inputs = {"x": random(rng, (1, 1, 2, 4))} | tables(rng, 9, 2) | {"at": np.array([[0, 9]])}
    model = make_model([node("RotaryEmbedding", list(inputs))], inputs, opset=23)
    with pytest.raises(tenon.Error, match="index 9 is out of range"):
        run_tenon(model, inputs)
