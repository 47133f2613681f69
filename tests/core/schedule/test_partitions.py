"""What an accelerator's backend is shown, and what follows when it declines."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    check,
    check_against_reference,
    make_graph,
    make_model,
    node,
    random,
    run_reference,
)
from support.probe import with_vendor
from support.programs import EXAMPLES, cli, write

WIDTH = 5
EXACT = {"rtol": 0, "atol": 0}


def with_npu(backends="npu", **options):
    return {"plugin_dir": [EXAMPLES], "backends": backends, **options}


def signs(rng, shape):
    """Small integers, which bfloat16 holds exactly."""
    return rng.integers(-1, 2, shape).astype(np.float32)


def shuffle(rng):
    """Weights that move and negate columns, so that values stay small."""
    return (np.eye(WIDTH)[rng.permutation(WIDTH)] * rng.choice([-1, 1], WIDTH)).astype(np.float32)


def network(rng, nodes, outputs=None):
    inputs = {"x": signs(rng, (3, WIDTH))}
    constants = {"u": shuffle(rng), "w": shuffle(rng), "wide": signs(rng, (WIDTH, 40))}
    model = make_model(nodes, inputs, outputs, constants=constants, shapes={"x": ["n", WIDTH]})
    return model, inputs


def partitions(steps):
    return [step.sources for step in steps if step.op == "Subgraph"]


def reasons(steps, backend):
    return {refusal.reason for s in steps for refusal in s.refusals if refusal.backend == backend}


def test_ops_are_shown_unlowered_and_unfused(rng):
    inputs = {"x": random(rng, (4, 3))}
    shapes = {"w": (3, 6), "b": (6,), "lw": (1, 8, 6), "lr": (1, 8, 2)}
    constants = {name: random(rng, shape) for name, shape in shapes.items()}
    nodes = [
        node("Gemm", "x w b", "product"),
        node("Relu", "product", "positive"),
        node("Unsqueeze", "positive one", "sequence"),
        node("LSTM", "sequence lw lr", hidden_size=2),
    ]
    model = make_model(nodes, inputs, constants=constants | {"one": np.array([1])})
    options = with_vendor("viewer", option="viewer.ops=Gemm+Relu+Unsqueeze+LSTM")
    steps = check_against_reference(model, inputs, **options)
    assert "Subgraph: cannot prepare: saw Gemm Relu Unsqueeze LSTM" in reasons(steps, "viewer")
    assert {step.backend for step in steps if not step.at_resize} <= {"cpu"}


def test_quantised_ops_are_shown_with_their_scales(rng):
    def rounded(name, denominator):
        parameters = f"s{denominator} z"
        return [
            node("QuantizeLinear", f"{name} {parameters}", f"{name}_q"),
            node("DequantizeLinear", f"{name}_q {parameters}", f"{name}_real"),
        ]

    inputs = {"x": random(rng, (1, 2, 4, 4))}
    constants = {f"s{n}": np.float32(1 / n) for n in (2, 4, 8, 16)}
    constants |= {"z": np.int8(3), "w": random(rng, (2, 2, 1, 1), np.int8)}
    nodes = [
        *rounded("x", 16),
        node("DequantizeLinear", "w s8", "w_real"),
        node("Conv", "x_real w_real", "c"),
        *rounded("c", 4),
        node("Add", "c_real x_real", "sum"),
        *rounded("sum", 2),
    ]
    model = make_model(nodes, inputs, constants=constants)
    options = with_vendor("viewer", option="viewer.ops=Conv+Add")
    steps = check_against_reference(model, inputs, **options)
    seen = "saw Conv[1/16,3][1/8,0][1/4,3] Add[1/4,3][1/16,3][1/2,3]"
    assert f"Subgraph: cannot prepare: {seen}" in reasons(steps, "viewer")


def test_the_lowering_of_an_unsupported_op_is_offered(rng):
    inputs = {"x": random(rng, (4, 3))}
    constants = {"w": random(rng, (3, 6)), "b": random(rng, (6,))}
    model = make_model([node("Gemm", "x w b")], inputs, constants=constants)
    options = with_vendor("viewer", option="viewer.ops=MatMul+Add")
    steps = check_against_reference(model, inputs, **options)
    assert "Subgraph: cannot prepare: saw MatMul Add" in reasons(steps, "viewer")


def test_shape_arithmetic_is_left_to_the_host(rng):
    inputs = {"x": random(rng, (4, 6))}
    nodes = [
        node("Shape", "x", "shape"),
        node("Add", "shape shape", "twice"),
        node("ConstantOfShape", "twice", "zeros"),
        node("Relu", "x"),
    ]
    model = make_model(nodes, inputs, "y zeros", shapes={"x": ["n", "m"]})
    options = with_vendor("viewer", option="viewer.ops=Add+Relu+Expand+Elementwise")
    steps = check_against_reference(model, inputs, **options)
    assert {r for r in reasons(steps, "viewer") if "saw" in r} == {
        "Subgraph: cannot prepare: saw Relu"
    }
    assert any(step.at_resize and step.sources == "Add" for step in steps)


def test_an_earlier_backend_goes_first(rng):
    model, inputs = network(rng, [node("Gemm", "x w", "a"), node("Relu", "a")])
    steps = check_against_reference(model, inputs, **with_npu("cpu,npu"))
    assert {step.backend for step in steps} == {"cpu"}


def test_no_path_leaves_a_partition_and_returns(rng):
    nodes = [
        node("Gemm", "x u", "a"),
        node("Abs", "a", "outside"),
        node("Relu", "a", "b"),
        node("Neg", "x", "early"),
        node("Add", "b early", "c"),
        node("Add", "c outside", "d"),
        node("Gemm", "d w"),
    ]
    model, inputs = network(rng, nodes)
    steps = check_against_reference(model, inputs, **EXACT, **with_npu())
    assert partitions(steps) == ["Gemm+Relu+Add", "Add+Gemm"]
    assert "npu-program: it has no instruction for Abs" in reasons(steps, "npu")


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(rng, seed):
    values, nodes = ["x"], []
    for op in rng.permutation(["Gemm"] * 6 + ["Add"] * 6 + ["Relu", "Abs", "Neg"] * 2):
        first, second = rng.choice(values[-4:], 2)
        others = {"Gemm": [rng.choice(["u", "w"])], "Add": [second]}.get(op, [])
        values.append(f"v{len(values)}")
        nodes.append(node(op, [first, *others], values[-1]))
    model, _ = network(rng, nodes, values[-1:0:-3])
    inputs = {"x": signs(rng, (seed % 4, WIDTH))}
    steps = check_against_reference(model, inputs, **EXACT, **with_npu(simplify=seed % 2 == 0))
    assert partitions(steps)


def test_partitions_form_in_a_loop(rng):
    carried = {"i": np.array(0), "go": np.array(True), "v": signs(rng, (3, WIDTH))}
    inner = [node("Identity", "go", "on"), node("Gemm", "v w", "a"), node("Add", "a x", "next")]
    body = make_graph(inner, carried, "on next")
    inputs = {"x": signs(rng, (3, WIDTH)), "trips": np.array(3)}
    nodes = [node("Loop", ["trips", "", "x"], body=body)]
    model = make_model(nodes, inputs, constants={"w": shuffle(rng)})
    steps = check_against_reference(model, inputs, **EXACT, **with_npu())
    assert partitions(steps) == ["Gemm+Add"]


def test_a_partition_that_is_not_accepted_is_assigned_again(rng):
    nodes = [node("Gemm", "x w", "a"), node("Neg", "a", "b"), node("Relu", "b")]
    model, inputs = network(rng, nodes)
    steps = check_against_reference(model, inputs, **EXACT, **with_npu())
    assert partitions(steps) == ["Gemm"]
    assert (steps[-1].backend, steps[-1].sources) == ("cpu", "Neg+Relu")


def test_only_the_partition_that_does_not_compile_is_assigned_again(rng, tmp_path):
    nodes = [
        node("Gemm", "x w", "a"),
        node("Neg", "a", "b"),
        node("Gemm", "b wide", "c"),
        node("Relu", "c"),
    ]
    model, inputs = network(rng, nodes)
    steps = check_against_reference(model, inputs, **EXACT, **with_npu(option="npu.sram=100"))
    assert partitions(steps) == ["Gemm"]
    assert (steps[-1].backend, steps[-1].sources) == ("cpu", "Gemm+Relu")

    reason = "cannot prepare: the weights need 480 bytes, and the SRAM has 100"
    path = write(tmp_path / "model.onnx", model)
    flags = ["--plugin-dir", EXAMPLES, "--backends", "npu", "--option", "npu.sram=100"]
    assert reason in cli("explain", path, *flags).stdout
    model, _ = network(rng, [node("Gemm", "x wide")])
    with pytest.raises(tenon.Error, match=reason):
        tenon.Model(model, **with_npu(option="npu.sram=100", strict=True))


def test_a_prepared_file_holds_the_blob_and_survives_a_decline(rng, tmp_path):
    nodes = [node("Gemm", "x w", "a"), node("Neg", "a", "b"), node("Gemm", "b wide")]
    model, inputs = network(rng, nodes)
    source, prepared = write(tmp_path / "model.onnx", model), tmp_path / "model.tenon"
    flags = ["--plugin-dir", EXAMPLES, "--backends", "npu", "--option", "npu.sram=100"]
    cli("convert", source, "-o", prepared, "--prepare", *flags)
    lines = []
    options = with_npu(option="npu.sram=100", log=lambda _, text: lines.append(text))
    steps = check(prepared, inputs, run_reference(model, inputs), prepared="trust", **options)
    assert partitions(steps) == ["Gemm"]
    assert not any("compiling" in line for line in lines)


def test_what_one_accelerator_declines_goes_to_the_next(rng):
    model, inputs = network(rng, [node("Gemm", "x w", "a"), node("Relu", "a")])
    options = with_vendor("viewer,npu", option="viewer.ops=Gemm+Relu")
    options["plugin_dir"].append(EXAMPLES)
    steps = check_against_reference(model, inputs, **EXACT, **options)
    [whole] = [step for step in steps if step.op == "Subgraph"]
    assert whole.backend == "npu"
    assert "Subgraph: cannot prepare: saw Gemm Relu" in reasons([whole], "viewer")


def test_any_kernel_may_decline_to_prepare(rng):
    inputs = {"x": random(rng, (4,))}
    names = ["declined", "kept", "declined\0too"]
    nodes = [node("Neg", f"{'xabc'[i]}", f"{'xabc'[i + 1]}", name=n) for i, n in enumerate(names)]
    steps = check_against_reference(make_model(nodes, inputs), inputs, **with_vendor("balker"))
    assert [step.backend for step in steps] == ["cpu", "balker", "cpu"]
    assert "Neg: cannot prepare: the compiler gave up" in reasons(steps, "balker")

    with pytest.raises(tenon.Error, match=r"the driver is gone \(backend balker of the"):
        tenon.Model(make_model([node("Neg", "x", name="failed")], inputs), **with_vendor("balker"))


def test_a_blob_is_compiled_once_for_its_weights(rng, tmp_path):
    def compilations(model, inputs):
        lines = []
        options = with_npu(cache_dir=tmp_path, log=lambda _, text: lines.append(text))
        check_against_reference(model, inputs, **EXACT, **options)
        return lines.count("npu: compiling 1 nodes")

    first, second = (network(rng, [node("Gemm", "x wide")]) for _ in range(2))
    assert [compilations(*case) for case in (first, first, second, second)] == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("npu.speed=1", "the backend has sram"),
        ("npu.sram=lots", "sram is a number of bytes, not lots"),
    ],
)
def test_options_are_checked(rng, option, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(network(rng, [node("Gemm", "x w")])[0], **with_npu(option=option))
