"""The fused attention kernel, against the lowering on `reference`."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    backends_of,
    check,
    make_model,
    node,
    random,
    relative_error,
    run_reference,
)

LOWEST = np.finfo(np.float32).min


def heads(rng, queries, keys, size=8, value_size=None, *, dtype=np.float32):
    """Two batches of four heads in two groups."""
    shapes = {"q": (2, 4, queries, size), "k": (2, 2, keys, size)}
    shapes["v"] = (2, 2, keys, value_size or size)
    return {name: random(rng, shape, dtype) for name, shape in shapes.items()}


def check_attention(gpu, inputs, *, variant=None, tolerance=1e-5, **attributes) -> tenon.Step:
    model = make_model([node("Attention", list(inputs), **attributes)], inputs, opset=23)
    expected = run_reference(model, inputs)
    options = gpu.options(variant=variant)
    steps = check(model, inputs, expected, rtol=tolerance, atol=tolerance, **options)
    [step] = [step for step in steps if step.op == "ScaledAttention"]
    return step


@pytest.mark.parametrize(("size", "value_size"), [(8, 8), (5, 3), (4, 70)])
def test_heads_of_any_size(gpu, rng, size, value_size):
    check_attention(gpu, heads(rng, 3, 70, size, value_size))


@pytest.mark.parametrize("variant", ["32x32/4", "16x64/2", "4x16/1"])
def test_causal_attention_in_each_kind_of_tile(gpu, rng, variant):
    inputs = {name: array[:1, :1] for name, array in heads(rng, 69, 69).items()}
    assert check_attention(gpu, inputs, variant=variant, is_causal=1).algorithm == variant


@pytest.mark.parametrize("shape", [(5, 37), (2, 1, 1, 37), (1, 4, 5, 37)], ids=str)
def test_a_float_mask(gpu, rng, shape):
    """Minus infinity in a whole row gives zeros, and the lowest float a plain mean."""
    mask = rng.choice(np.array([0, -1.5, LOWEST, -np.inf], np.float32), shape)
    rows = mask.reshape(-1, 37)
    rows[0], rows[1] = -np.inf, LOWEST
    check_attention(gpu, {**heads(rng, 5, 37), "mask": mask}, variant="4x16/1")


def test_a_bool_mask_and_a_cap(gpu, rng):
    mask = random(rng, (2, 1, 5, 9), bool)
    mask[1, 0, 2] = False
    check_attention(gpu, {**heads(rng, 5, 9), "mask": mask}, softcap=0.7)


def test_float16_scores_may_pass_its_range(gpu, rng):
    inputs = heads(rng, 5, 20, dtype=np.float16)
    inputs["q"], inputs["k"] = (np.round(300 * inputs[name]) for name in "qk")
    check_attention(gpu, inputs, tolerance=2e-3, scale=1.0)


@pytest.mark.parametrize(("new", "past"), [(40, 0), (3, 37)])
def test_a_sliding_window_over_a_cache(gpu, rng, new, past):
    inputs = {"q": random(rng, (1, new, 16)), **{name: random(rng, (1, new, 8)) for name in "kv"}}
    inputs |= {name: random(rng, (1, 1, past, 8)) for name in ("past_k", "past_v")}
    inputs |= {"last": np.int32([39]), "total": np.array(40, np.int32)}
    attributes = {"num_heads": 2, "kv_num_heads": 1, "local_window_size": 18}
    outputs = "y present_k present_v"
    only = node("GroupQueryAttention", list(inputs), outputs, domain="com.microsoft", **attributes)
    model = make_model([only], inputs)
    options = {**gpu.options(variant="4x16/1"), "strict": False}
    steps = check(model, inputs, run_reference(model, inputs), **options)
    assert backends_of(steps, "ScaledAttention") == {gpu.backend}


def test_many_keys_are_shared_among_work_groups(gpu, rng):
    inputs = {name: array[:1, :1] for name, array in heads(rng, 2, 400).items()}
    inputs["mask"] = np.stack([np.arange(400) % 300 > 270, np.zeros(400, bool)])
    step = check_attention(gpu, inputs)
    if "split" not in step.algorithm:
        pytest.skip("the device has one compute unit")


@pytest.mark.parametrize("start", [0, 1])
def test_views_of_one_projection_are_read_in_place(gpu, rng, start):
    """From an offset that suits wide loads, and from one that does not."""
    inputs = {"x": random(rng, (2, 7, 52))}
    constants = {"sizes": np.array([start, 16, 16, 16, 4 - start])}
    nodes = [
        node("Split", "x sizes", "before q k v after", axis=2),
        node("Attention", "q k v", q_num_heads=2, kv_num_heads=2),
    ]
    steps = gpu.check("ScaledAttention", nodes, inputs, constants=constants, opset=23)
    assert {step.algorithm for step in steps if step.op == "Raster"} <= {"", "alias", "composed"}


def test_a_lower_precision_keeps_the_mask_and_narrows_the_rest(gpu, rng):
    inputs = {"x": random(rng, (2, 6, 16)), "mask": np.zeros((2, 1, 6, 6), np.float32)}
    inputs["mask"][0, 0, :, 3:] = inputs["mask"][1, 0, 0] = LOWEST
    constants = {"w": random(rng, (16, 16)) / 4, "scale": 1 + random(rng, (16,)) / 8}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Attention", "p p p mask", "a", q_num_heads=2, kv_num_heads=2),
        node("Add", "a p", "sum"),
        node("LayerNormalization", "sum scale", "normed"),
        node("Relu", "normed"),
    ]
    model = make_model(nodes, inputs, constants=constants, opset=23)
    for precision, dtype, error in (("fp16", "float16", 3e-3), ("bf16", "bfloat16", 2e-2)):
        loaded = tenon.Model(model, precision=precision, **gpu.options())
        [actual] = tenon.Session(loaded).run(inputs)
        assert relative_error(actual, run_reference(model, inputs)[0]) < error
        ops = ("MatMul", "ScaledAttention", "LayerNormalization", "Subgraph")
        assert [step.dtype for step in loaded.steps() if step.op in ops] == [dtype] * 3


def test_heads_too_large_for_local_memory_are_lowered(gpu, rng):
    inputs = {name: random(rng, (1, 1, 2, 40_000)) / 8 for name in "qk"}
    inputs["v"] = random(rng, (1, 1, 2, 4))
    if "Oclgrind" in gpu.require_devices():
        pytest.skip("it is slow there, and has no kernel of its own")
    gpu.check("Softmax", [node("Attention", "q k v")], inputs, opset=23, atol=1e-5)
