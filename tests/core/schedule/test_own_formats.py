"""Formats that backends define, on the host and on a device."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    check_against_reference,
    make_graph,
    make_model,
    node,
    random,
    run_reference,
)
from support.probe import with_vendor

each_backend = pytest.mark.parametrize(
    "backend", ["mirror", "mirror-kernel", "card", "card-kernel"]
)


def ops(steps):
    return " ".join(step.op for step in steps if not step.at_resize)


@each_backend
@pytest.mark.parametrize("shape", [(), (7,), (2, 3, 5), (2, 0, 5)])
def test_values_and_constants_are_converted_once(rng, backend, shape):
    inputs = {"x": random(rng, shape)}
    nodes = [node("Neg", "x", "a"), node("Add", "a w", "b"), node("Neg", "b")]
    model = make_model(nodes, inputs, constants={"w": random(rng, shape)})
    steps = check_against_reference(model, inputs, **with_vendor(backend, strict=True))
    assert ops(steps) == {
        "card": "Convert Upload Neg Add Neg Download Convert",
        "card-kernel": "Upload Convert Neg Add Neg Convert Download",
    }.get(backend, "Convert Neg Add Neg Convert")
    assert {step.format for step in steps if step.op in ("Neg", "Add")} == {f"{backend}.reversed"}


def test_the_kernel_converts_in_runs_but_not_constants(rng):
    inputs = {"x": random(rng, (6,))}
    nodes = [node("Neg", "x", "a"), node("Add", "a w", "b"), node("Neg", "b")]
    model = make_model(nodes, inputs, constants={"w": random(rng, (6,))})
    lines = []
    options = with_vendor("mirror-kernel", log=lambda _, text: lines.append(text))
    tenon.Session(tenon.Model(model, **options)).run(inputs)
    assert lines.count("mirror-kernel: convert") == 2


@pytest.mark.parametrize(("length", "format_"), [(1, "plain"), (2, "mirror.reversed")])
def test_it_is_used_only_where_it_repays_its_conversions(rng, length, format_):
    inputs = {"v0": random(rng, (300, 40))}
    nodes = [node("Add", f"v{i} v{i}", f"v{i + 1}") for i in range(length)]
    steps = check_against_reference(make_model(nodes, inputs), inputs, **with_vendor("mirror"))
    assert {step.format for step in steps if step.op == "Add"} == {format_}


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("card", "Convert Upload Neg Download Convert Upload Floor Download"),
        ("card-kernel", "Upload Convert Neg Convert Floor Download"),
    ],
)
def test_a_device_without_the_kernel_converts_through_the_host(rng, backend, expected):
    inputs = {"x": 5 * random(rng, (4, 9))}
    model = make_model([node("Neg", "x", "a"), node("Floor", "a")], inputs)
    assert ops(check_against_reference(model, inputs, **with_vendor(backend))) == expected


@each_backend
@pytest.mark.parametrize("resident", [False, True])
def test_it_meets_rasters_other_formats_and_other_devices(rng, backend, resident):
    inputs = {"x": 5 * random(rng, (2, 5, 31, 33))}
    nodes = [
        node("Neg", "x", "a"),
        *(node("Abs", source, target) for source, target in ("ab", "bc", "cd")),
        node("Neg", "d", "e"),
        node("Concat", "a e", "both", axis=1),
        node("Transpose", "both", "turned"),
        node("Floor", "turned", "f"),
        node("Neg", "f"),
    ]
    model = make_model(nodes, inputs, "y a x", shapes={"x": ["n", 5, 31, 33]})
    options = with_vendor(f"{backend},probe,lazy", resident=resident)
    steps = check_against_reference(model, inputs, **options)
    assert {"channels-last", f"{backend}.reversed"} <= {step.format for step in steps}


@each_backend
def test_it_outlives_a_stage_and_enters_branches(rng, backend):
    inputs = {"x": random(rng, (3, 4))}
    branches = {
        "then_branch": make_graph([node("Neg", "a", "negated")], {}),
        "else_branch": make_graph([node("Add", "a a", "doubled")], {}),
    }
    nodes = [
        node("Neg", "x", "a"),
        node("ReduceSum", "x", "sum", keepdims=0),
        node("Greater", "sum zero", "positive"),
        node("If", "positive", "chosen", **branches),
        node("Add", "chosen a", "b"),
        node("Neg", "b"),
    ]
    model = make_model(nodes, inputs, "y chosen", constants={"zero": np.float32(0)})
    for x in (inputs["x"], -inputs["x"]):
        check_against_reference(model, {"x": x}, **with_vendor(backend))


@each_backend
def test_taps_and_callbacks_see_the_real_values(rng, backend):
    x = random(rng, (3, 7))
    model = make_model([node("Neg", "x", "a"), node("Neg", "a")], {"x": x})
    session = tenon.Session(tenon.Model(model, **with_vendor(backend, tap="a")))
    seen = []
    session.set_callbacks(
        before=lambda event: seen.extend(event.inputs() if event.op == "Neg" else []),
        after=lambda event: seen.extend(event.outputs() if event.op == "Neg" else []),
    )
    assert_close(session.run({"x": x}), [x, -x])
    assert_close(seen, [x, -x, -x, x])


def test_a_value_of_unknown_rank_stays_plain(rng):
    inputs = {"x": random(rng, (3, 7))}
    model = make_model([node("Neg", "x")], inputs, shapes={"x": None})
    [step] = check_against_reference(model, inputs, **with_vendor("mirror"))
    assert step.backend == "cpu"


def test_no_other_backend_may_use_it(rng):
    inputs = {"x": random(rng, (3, 7))}
    model = make_model([node("Neg", "x")], inputs)
    with pytest.raises(tenon.Error, match=r"borrower: Neg: input 0 cannot be mirror\.reversed"):
        tenon.Model(model, **with_vendor("borrower", strict=True))
    loaded = tenon.Model(model, **with_vendor("borrower"))
    assert_close(tenon.Session(loaded).run(inputs), run_reference(model, inputs))
