"""Outputs that a session feeds back as inputs: caches that grow in place, and all other states."""

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, make_graph, make_model, node, random, run_reference
from support.probe import with_probe

PLACES = {"host": {}, "lazy": with_probe("lazy"), "recorder": with_probe("recorder")}
GROWING = {"x": [2, "n", 4], "past": [2, "m", 4]}


@pytest.fixture(params=PLACES)
def place(request):
    return PLACES[request.param]


def zeros(*shape):
    return np.zeros(shape, np.float32)


def appender(more_nodes=(), outputs="y present"):
    """The Negs around the cache are steps that do not change as it grows."""
    nodes = [
        node("Neg", "x", "a"),
        node("Add", "a x", "b"),
        node("Add", "a b", "fresh"),
        node("Concat", "past fresh", "present", axis=1),
        node("Slice", "present from to axis", "last"),
        node("Neg", "last", "c"),
        node("Neg", "c", "d"),
        node("Add", "d c", "e"),
        node("Add", "e c", "y"),
        *more_nodes,
    ]
    constants = {"from": [-1], "to": [2**62], "axis": [1]}
    inputs = {"x": zeros(2, 1, 4), "past": zeros(2, 0, 4)}
    return make_model(nodes, inputs, outputs, constants=constants, shapes=GROWING)


def scatterer(mode="linear"):
    nodes = [
        node("Neg", "x", "fresh"),
        node("TensorScatter", "past fresh at", "present", axis=1, mode=mode),
        node("Neg", "present", "y"),
    ]
    inputs = {"x": zeros(2, 1, 4), "at": np.zeros(2, np.int64), "past": zeros(2, 6, 4)}
    return make_model(nodes, inputs, "y present", shapes={"x": GROWING["x"]}, opset=24)


def accumulator():
    nodes = [node("Add", "h0 x", "hn"), node("Neg", "hn", "y")]
    shapes = {"x": ["batch", 4], "h0": ["batch", 4]}
    return make_model(nodes, {"x": zeros(3, 4), "h0": zeros(3, 4)}, "hn y", shapes=shapes)


def session_of(model, carry="auto", **options):
    return tenon.Session(tenon.Model(model, carry=carry, **options))


def cache_steps(session):
    return [step for step in session.model.steps() if step.algorithm == "cache"]


def test_a_state_is_neither_an_input_nor_an_output():
    model = tenon.Model(accumulator(), carry="auto")
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["x", "y"]
    assert [(port.name, port.shape) for port in model.states] == [("h0", ("batch", 4))]


def test_a_state_starts_from_zeros_and_again_after_a_reset(rng, place):
    session = session_of(accumulator(), **place)
    for batch in (3, 5):
        assert session.get_state() == {}
        total = zeros(batch, 4)
        for _ in range(5):
            total += (x := random(rng, (batch, 4)))
            assert_close(session.run({"x": x}), [-total])
        assert_close([session.get_state()["h0"]], [total])
        session.reset_state()


def test_a_cache_grows_through_several_capacities(rng, place):
    session = session_of(appender(), **place)
    assert len(cache_steps(session)) == 1
    for _ in range(2):
        expected = zeros(2, 0, 4)
        for count in (3, *[1] * 16, 2, 1, 40, 1, 1, 1, 1, 1, 0, 1):
            x = random(rng, (2, count, 4))
            expected = np.concatenate([expected, -x], axis=1)
            assert_close(session.run({"x": x}), [-expected[:, -1:]])
        assert_close([session.get_state()["past"]], [expected])
        session.reset_state()


def test_a_cache_stays_on_its_device(rng):
    trace = []
    session = session_of(appender(), **with_probe("lazy", log=lambda _, text: trace.append(text)))
    assert session.model.states[0].device == "lazy"
    for _ in range(20):
        trace.clear()
        session.run({"x": random(rng, (2, 1, 4))})
    assert [text.split()[-1] for text in trace] == ["upload", "download", "finish"]


def test_a_device_replays_the_steps_that_a_growing_cache_leaves_alone(rng):
    trace = []
    options = with_probe("recorder", log=lambda _, text: trace.append(text.split()[-1]))
    session = session_of(appender(), **options)
    for _ in range(8):
        trace.clear()
        session.run({"x": random(rng, (2, 1, 4))})
    assert trace == ["upload", "replay", "replay", "download", "finish"]


def test_a_long_sequence_leaves_the_model_s_other_plans_in_its_cache(rng):
    """A plan is recorded only when it is used again."""
    trace = []
    options = with_probe("recorder", log=lambda _, text: trace.append(text.split()[-1]))
    session = session_of(appender(), **options)
    for count in (3, *[1] * 40):
        session.run({"x": random(rng, (2, count, 4))})
    session.reset_state()
    trace.clear()
    session.run({"x": random(rng, (2, 3, 4))})
    assert "record" in trace


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_a_scatter_updates_its_cache_in_place(rng, place, mode):
    model = scatterer(mode)
    session = session_of(model, **place)
    assert len(cache_steps(session)) == 1
    past = zeros(2, 6, 4)
    wrapping = [(3, [5, 10])] if mode == "circular" else []
    for count, at in [(2, [0, 0]), (1, [2, 1]), (1, [3, 3]), (3, [1, 3]), *wrapping, (1, [0, 5])]:
        inputs = {"x": random(rng, (2, count, 4)), "at": np.array(at)}
        y, past = run_reference(model, inputs | {"past": past})
        assert_close(session.run(inputs), [y])
    assert_close([session.get_state()["past"]], [past])


def test_a_cache_that_others_read_is_carried_by_copying(rng, place):
    session = session_of(appender([node("Neg", "past", "old")], "old present"), **place)
    assert cache_steps(session) == []
    expected = zeros(2, 0, 4)
    for count in (2, 1, 1, 7, 1, 1, 1):
        x = random(rng, (2, count, 4))
        assert_close(session.run({"x": x}), [-expected])
        expected = np.concatenate([expected, -x], axis=1)


@pytest.mark.parametrize("outputs", ["y present", "z present"])
def test_a_cache_that_an_if_updates_can_be_read_after_it(rng, outputs):
    branches = {
        "then_branch": make_graph([node("Concat", "past x", "longer", axis=1)], {}),
        "else_branch": make_graph([node("Concat", "x x", "new", axis=1)], {}),
    }
    nodes = [node("If", "goes_on", "present", **branches), node("Neg", "present", "y")]
    nodes.append(node("Identity", "present", "z"))
    inputs = {"x": zeros(2, 1, 4), "goes_on": np.array(True), "past": zeros(2, 0, 4)}
    model = make_model(nodes, inputs, outputs, shapes=GROWING)
    session, past = session_of(model), inputs["past"]
    assert len(cache_steps(session)) == 2
    for count, goes_on in [(15, True), (1, True), (1, True), (3, False), (1, True), (0, False)]:
        inputs = {"x": random(rng, (2, count, 4)), "goes_on": np.array(goes_on)}
        expected, past = run_reference(model, inputs | {"past": past})
        assert_close(session.run(inputs), [expected])
    assert_close([session.get_state()["past"]], [past])


def test_a_sliding_window_starts_empty_and_stops_growing(rng):
    nodes = [
        node("Concat", "past x", "all", axis=1),
        node("Slice", "all from to axis", "present"),
        node("ReduceSum", "all axis", "y"),
    ]
    inputs = {"x": zeros(2, 1, 4), "past": zeros(2, 0, 4)}
    constants = {"from": [-3], "to": [2**62], "axis": [1]}
    session = session_of(
        make_model(nodes, inputs, "y present", constants=constants, shapes=GROWING)
    )
    xs = random(rng, (2, 9, 4))
    for i in range(9):
        expected = xs[:, max(i - 3, 0) : i + 1].sum(axis=1, keepdims=True)
        assert_close(session.run({"x": xs[:, i : i + 1]}), [expected])


def test_shapes_that_change_only_in_some_runs_are_followed(rng):
    nodes = [
        node("Slice", "present zero to axis three", "thirds"),
        node("Neg", "thirds", "n"),
        node("Exp", "n", "z"),
    ]
    model = make_model(
        [node("Concat", "past x", "present", axis=1), *nodes]
        + [node("Softmax", f"s{i}" if i else "x", f"s{i + 1}") for i in range(8)],
        {"x": zeros(2, 1, 4), "past": zeros(2, 0, 4)},
        "z s8 present",
        constants={"zero": [0], "to": [2**62], "axis": [1], "three": [3]},
        shapes=GROWING,
    )
    session = session_of(model)
    xs = random(rng, (2, 12, 4))
    for i in range(12):
        assert_close(session.run({"x": xs[:, i : i + 1]})[:1], [np.exp(-xs[:, : i + 1 : 3])])


@pytest.mark.parametrize("make", [appender, scatterer, accumulator])
def test_a_cancelled_run_leaves_the_state_as_it_was(rng, place, make):
    stopped, whole = session_of(make(), **place), session_of(make(), **place)
    for count in (15, 1, 1, 1):
        shape = (3, 4) if make is accumulator else (2, count % 5 if make is scatterer else count, 4)
        inputs = {"x": random(rng, shape)} | ({"at": np.array([1, 2])} if make is scatterer else {})
        before = stopped.get_state()
        steps = []
        whole.set_callbacks(after=steps.append)
        expected = whole.run(inputs)
        for last in range(len(steps)):
            stops = iter([False] * last + [True])
            stopped.set_callbacks(after=lambda _, stops=stops: next(stops))
            with pytest.raises(tenon.Error) as failure:
                stopped.run(inputs)
            assert failure.value.status == tenon.Status.CANCELLED
            np.testing.assert_equal(stopped.get_state(), before)
        stopped.set_callbacks()
        assert_close(stopped.run(inputs), expected)


def test_a_failed_run_leaves_the_state_as_it_was(rng):
    session = session_of(scatterer())
    session.run({"x": random(rng, (2, 6, 4)), "at": np.array([0, 0])})
    before = session.get_state()
    with pytest.raises(tenon.Error, match="2 entries from position 5 do not fit a cache of 6"):
        session.run({"x": random(rng, (2, 2, 4)), "at": np.array([0, 5])})
    session.bind_outputs({"y": zeros(3)})
    with pytest.raises(tenon.Error, match="its buffer holds 12"):
        session.run({"at": np.array([0, 4])})
    np.testing.assert_equal(session.get_state(), before)


def test_enqueued_runs_each_get_the_state_of_the_last(rng):
    session = session_of(appender(), resident=True, **with_probe("lazy"))
    session.bind({"x": (x := random(rng, (2, 1, 4)))})
    for _ in range(20):
        session.enqueue()
    assert_close([session.get_state()["past"]], [np.tile(-x, (1, 20, 1))])


def test_a_state_can_be_given_to_another_session(rng, place):
    model = tenon.Model(appender(), carry={"present": "past"}, **place)
    first, second = tenon.Session(model), tenon.Session(model)
    first.run({"x": random(rng, (2, 5, 4))})
    second.set_state(first.get_state())
    x = random(rng, (2, 1, 4))
    assert_close(second.run({"x": x}), first.run({"x": x}))
    np.testing.assert_equal(second.get_state(), first.get_state())


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ("present", "must be auto, or an output and an input"),
        ("future*=past*", 'pairs no output with an input; the outputs are "y", "present"'),
        (["present=past", "y=past"], 'feeds the input "past" twice'),
        ("*=past", 'feeds the input "past" twice'),
        ("present=at", r'"present" \(float32 2x6x4\) cannot be carried to the input "at"'),
    ],
)
def test_a_wrong_pair_is_refused(carry, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(scatterer(), carry=carry)


def test_a_wrong_state_is_refused():
    session = session_of(scatterer())
    with pytest.raises(tenon.Error, match=r'state "past": it has the shape 2x5x4'):
        session.set_state({"past": zeros(2, 5, 4)})
    with pytest.raises(tenon.Error, match='has no state "x"; it has "past"'):
        session.set_state({"x": zeros(2, 1, 4)})
    with pytest.raises(tenon.Error, match="carry in an InferenceSession"):
        tenon.InferenceSession(scatterer(), carry="auto")


def test_an_output_that_no_longer_fits_its_input_fails_the_run():
    inputs = {"x": zeros(2), "h0": zeros(2)}
    model = make_model(
        [node("Neg", "x", "hn"), node("Neg", "h0")], inputs, "y hn", shapes={"x": ["n"]}
    )
    with pytest.raises(tenon.Error, match=r'"h0" would get the shape 3, but must be \[2\]'):
        session_of(model).run({"x": zeros(3)})


def test_many_states_keep_apart():
    """Every other one is a cache, and each has a pair of its own in `carry`."""
    names = range(40)
    nodes = [node("Add", ["x", f"c{i}"], f"fresh{i}") for i in names]
    for i in names:
        op, attributes = ("Concat", {"axis": 1}) if i % 2 else ("Add", {})
        nodes.append(node(op, [f"past{i}", f"fresh{i}"], f"present{i}", **attributes))
    inputs = {"x": zeros(2, 1)} | {f"past{i}": zeros(2, 1) for i in names}
    shapes = {"x": ["batch", 1]} | {f"past{i}": ["batch", "m" if i % 2 else 1] for i in names}
    outputs = ["fresh0", *(f"present{i}" for i in reversed(names))]
    constants = {f"c{i}": np.float32(i) for i in names}
    model = make_model(nodes, inputs, outputs, constants=constants, shapes=shapes)
    session = session_of(model, carry=[f"present{i}=past{i}" for i in names])
    for x in (100, 200):
        session.run({"x": np.full((3, 1), x, np.float32)})
    states = session.get_state()
    for i in names:
        row = [100 + i, 200 + i] if i % 2 else [300 + 2 * i]
        assert states[f"past{i}"].tolist() == [row] * 3
