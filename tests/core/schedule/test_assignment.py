"""Who gets each node: order, lowerings, refusals, strictness, precision."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    backends_of,
    check,
    check_against_reference,
    make_model,
    node,
    random,
    relative_error,
    run_reference,
    run_tenon,
)
from support.probe import with_probe


def relu_model(rng, shape):
    inputs = {"x": random(rng, shape)}
    return make_model([node("Relu", "x")], inputs), inputs


def test_a_backend_claims_an_op_by_name(rng):
    model, inputs = relu_model(rng, (2, 5))
    steps = check(model, inputs, [np.maximum(inputs["x"], 0)], **with_probe())
    assert [(step.op, step.backend) for step in steps] == [("Relu", "probe")]


def test_an_earlier_backend_covers_the_op_with_its_lowering(rng):
    model, inputs = relu_model(rng, (2, 5))
    steps = check_against_reference(model, inputs, **with_probe("cpu,probe"))
    assert [(step.op, step.backend) for step in steps] == [("Elementwise", "cpu")]


def test_a_backend_on_request_is_not_a_default(rng):
    model, inputs = relu_model(rng, (2, 5))
    steps = check_against_reference(model, inputs, plugin_dir=with_probe()["plugin_dir"])
    assert backends_of(steps, "Relu") == set()


def test_a_refusal_follows_the_node_into_its_lowering(rng):
    model, inputs = relu_model(rng, (2, 3, 4))
    [step] = check_against_reference(model, inputs, **with_probe())
    assert step.backend == "cpu"
    assert any(each.backend == "probe" and "rank 3" in each.reason for each in step.refusals)


def test_strict_names_the_step_and_the_refusal(rng):
    model, _ = relu_model(rng, (2, 3, 4))
    with pytest.raises(tenon.Error, match=r"(?s)strict.*\(Relu\) needs cpu.*dislikes rank 3"):
        tenon.Model(model, **with_probe(strict=True))


def test_strict_allows_shape_arithmetic(rng):
    inputs = {"x": random(rng, (2, 6))}
    nodes = [node("Shape", "x", "s"), node("Mul", "s two", "t"), node("Tile", "x t")]
    model = make_model(nodes, inputs, constants={"two": np.int64(2)}, shapes={"x": ["n", "m"]})
    steps = check_against_reference(model, inputs, backends="cpu", strict=True)
    assert {step.backend for step in steps if step.at_resize} == {"core", "reference"}


@pytest.mark.parametrize(
    ("name", "message"), [("absent", 'backend "absent" was not found'), ("broken", "unplugged")]
)
def test_a_backend_that_was_asked_for_must_be_there(rng, name, message):
    model, _ = relu_model(rng, (2, 5))
    with pytest.raises(tenon.Error, match=message) as failure:
        tenon.Model(model, **with_probe(name))
    assert failure.value.status == tenon.Status.NO_BACKEND


def test_half_floats_are_widened_for_the_fast_kernels(rng):
    inputs = {"x": random(rng, (5, 24), np.float16)}
    weights = {"w": random(rng, (24, 7), np.float16)}
    model = make_model([node("MatMul", "x w")], inputs, constants=weights)
    steps = check_against_reference(model, inputs, rtol=2e-3, atol=1e-3)
    assert backends_of(steps, "MatMul") == {"cpu"}


@pytest.mark.parametrize(("precision", "epsilon"), [("fp16", 2.0**-11), ("bf16", 2.0**-8)])
def test_a_lower_precision_rounds_and_keeps_the_interface(rng, precision, epsilon):
    inputs = {"x": random(rng, (9, 64))}
    model = make_model([node("MatMul", "x w")], inputs, constants={"w": random(rng, (64, 33))})
    [exact] = run_reference(model, inputs)
    [rounded] = run_tenon(model, inputs, precision=precision)
    assert rounded.dtype == np.float32
    assert epsilon / 10 < relative_error(rounded, exact) < 2 * epsilon


def test_half_precision_is_kept_between_layers_but_not_for_masks_or_squares(rng):
    mask = np.where(np.arange(8) < 3, 0, np.finfo(np.float32).min).astype(np.float32)
    inputs = {"x": random(rng, (8, 16)) * 30, "mask": np.minimum(mask, mask[:, None])}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Relu", "p", "r"),
        node("Add", "r mask", "masked"),
        node("Mul", "r r", "square"),
        node("ReduceSum", "square", "energy"),
    ]
    model = make_model(nodes, inputs, "masked energy", constants={"w": random(rng, (16, 8)) * 4})
    exact = run_reference(model, inputs)
    masked, energy = run_tenon(model, inputs, precision="fp16")
    assert exact[1] > np.finfo(np.float16).max
    assert relative_error(energy, exact[1]) < 2e-3
    assert relative_error(masked, exact[0]) < 1e-6
    steps = tenon.Model(model, precision="fp16", backends="reference", simplify=False).steps()
    assert {step.dtype for step in steps if step.sources == "Relu"} >= {"float16"}


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_mask_that_gemm_adds_is_not_narrowed(rng, is_constant):
    mask = {"mask": np.full((4, 8), np.finfo(np.float32).min)}
    inputs = {"x": random(rng, (4, 16)), **({} if is_constant else mask)}
    constants = {"w": random(rng, (16, 8)), **(mask if is_constant else {})}
    nodes = [node("Gemm", "x w mask", "scores"), node("Softmax", "scores")]
    model = make_model(nodes, inputs, constants=constants)
    check(model, inputs, [np.full((4, 8), 0.125, np.float32)], precision="fp16")
