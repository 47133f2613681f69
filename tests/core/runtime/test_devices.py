"""Transfers, waits, islands and resident tensors, on a device that works only when waited for."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    backends_of,
    check_against_reference,
    make_model,
    node,
    random,
    run_reference,
)
from support.probe import with_probe

ON_DEVICE = [node("Neg", "x", "n"), node("Add", "n w", "a"), node("Transpose", "a")]


@pytest.fixture
def inputs(rng):
    return {"x": random(rng, (5, 7))}


@pytest.fixture
def model(rng, inputs):
    return make_model(ON_DEVICE, inputs, constants={"w": random(rng, (5, 7))})


def traced_session(model, **options):
    """A session, and the list that collects what its device is asked to do."""
    trace = []
    options = with_probe("lazy", log=lambda _, text: trace.append(text.split()[-1]), **options)
    return tenon.Session(tenon.Model(model, **options)), trace


def test_a_run_copies_once_each_way_and_waits_once(model, inputs):
    session, trace = traced_session(model, strict=True)
    trace.clear()
    assert_close(session.run(inputs), run_reference(model, inputs))
    assert trace == ["upload", "download", "finish"]


def test_resident_tensors_are_not_copied_in_a_run(model, inputs):
    session, trace = traced_session(model, resident=True)
    session.bind(inputs)
    trace.clear()
    session.execute()
    assert trace == ["finish"]
    assert_close(session.outputs(), run_reference(model, inputs))


def test_a_resident_output_feeds_the_next_run(rng):
    x = random(rng, (6, 6))
    nodes = [node("Transpose", "x", "t"), node("Neg", "t", "n"), node("Add", "n x")]
    session, _ = traced_session(make_model(nodes, {"x": x}), resident=True)
    [result] = session.run({"x": x})
    for _ in range(3):
        session.bind({"x": session.tensors()[0]})
        session.execute()
        result = result - result.T
        assert_close(session.outputs(), [result])


def test_host_and_device_take_turns(inputs):
    nodes = [
        node("Softmax", "x", "s"),
        node("Add", "s x", "a"),
        node("Softmax", "x", "other", axis=0),
        node("Exp", "a", "e"),
        node("Add", "e other", "b"),
        node("NonZero", "b", "where"),
        node("Neg", "a"),
    ]
    model = make_model(nodes, inputs, "y where b x")
    steps = check_against_reference(model, inputs, **with_probe("lazy"))
    assert backends_of(steps, "Add") == {"lazy"}


def test_two_devices_pass_values_through_the_host(model, inputs):
    steps = check_against_reference(model, inputs, **with_probe("negator,lazy"))
    assert [step.op for step in steps[:5]] == ["Upload", "Neg", "Download", "Upload", "Add"]


@pytest.mark.parametrize("start", [3, 4])
def test_slices_and_concats_keep_the_alignment_of_the_device(rng, start):
    inputs = {"x": random(rng, (start + 8,))}
    nodes = [
        node("Split", "x sizes", "head tail"),
        node("Neg", "head", "a"),
        node("Neg", "tail", "b"),
        node("Concat", "a b", "both", axis=0),
        node("Add", "both x"),
    ]
    model = make_model(nodes, inputs, constants={"sizes": np.array([start, 8])})
    steps = check_against_reference(model, inputs, **with_probe("lazy", strict=True))
    assert (steps[-3].algorithm == "in-place") == (start == 4)


@pytest.mark.parametrize(("outputs", "backend"), [("y", "cpu"), ("y t", "lazy")])
def test_an_island_goes_back_to_the_host_unless_it_is_at_an_end(rng, outputs, backend):
    inputs = {"x": random(rng, (3, 8))}
    nodes = [node("Softmax", "x", "s"), node("Transpose", "s", "t"), node("Softmax", "t")]
    model = make_model(nodes, inputs, outputs)
    steps = check_against_reference(model, inputs, **with_probe("lazy"))
    assert backends_of(steps, "Raster") == {backend}


def test_callbacks_see_the_tensors_of_a_device(model, inputs):
    session, _ = traced_session(model)
    seen = {}
    session.set_callbacks(after=lambda event: seen.update({event.op: event.outputs()[0]}))
    session.run(inputs)
    assert_close([seen["Neg"]], [-inputs["x"]])


def test_a_full_device_is_an_error_that_the_session_survives(rng):
    source = make_model([node("Neg", "x")], {"x": random(rng, (1,))}, shapes={"x": ["n"]})
    session, _ = traced_session(source, option={"lazy.memory": "1000"})
    with pytest.raises(tenon.Error, match=r"it is full \(backend lazy\)") as failure:
        session.run({"x": random(rng, (1000,))})
    assert failure.value.status == tenon.Status.OUT_OF_MEMORY
    small = random(rng, (10,))
    assert_close(session.run({"x": small}), [-small])


@pytest.mark.parametrize(
    ("option", "message"),
    [("lazy.speed=1", "has memory"), ("absent.x=1", "not found"), ("memory=1", "such as")],
)
def test_an_option_that_no_backend_declares_is_refused(model, option, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(model, **with_probe("lazy", option=option))
