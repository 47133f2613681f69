"""Recording and replay, a caller's stream, and runs that do not wait, on a lazy device."""

import numpy as np
import pytest
from onnx import parser

import tenon
from support.graphs import assert_close, make_model, node, random, run_reference
from support.probe import with_probe

CHAIN = [node("Transpose", "x", "t"), node("Neg", "t", "n"), node("Add", "n z")]
EVENTS = {"record", "update", "replay"}


class Traced:
    """A model on the `recorder` backend, and what its device has been asked to do."""

    def __init__(self, source, **options):
        self.source = source
        self.lines = []
        log = {"log": lambda _, text: self.lines.append(text)}
        self.model = tenon.Model(source, **with_probe("recorder", **log, **options))
        self.session = tenon.Session(self.model)

    def take(self, wanted=None):
        words = [line.split()[-1] for line in self.lines]
        self.lines.clear()
        return [word for word in words if wanted is None or word in wanted]

    def check_run(self, inputs, session=None):
        """Returns what the run recorded and replayed."""
        self.take()
        assert_close((session or self.session).run(inputs), run_reference(self.source, inputs))
        return self.take(EVENTS)


def squares(rng, size=6):
    return {"x": random(rng, (size, size)), "z": random(rng, (size, size))}


def chain(rng, **options):
    shapes = {"x": ["n", "n"], "z": ["n", "n"]}
    return Traced(make_model(CHAIN, squares(rng), shapes=shapes), **options)


@pytest.mark.parametrize("resident", [False, True])
def test_a_plan_is_recorded_whole_on_its_second_use(rng, resident):
    traced = chain(rng, resident=resident)
    runs = [traced.check_run(squares(rng)) for _ in range(4)]
    assert runs == [[], ["record", "replay"], ["replay"], ["replay"]]


def test_each_shape_keeps_its_recording_until_the_arena_moves(rng):
    traced = chain(rng)
    runs = [traced.check_run(squares(rng, size)) for size in (4, 4, 9, 9, 4, 9, 4)]
    recorded = ["record", "replay"]
    assert runs == [[], recorded, [], recorded, recorded, ["replay"], ["replay"]]


def test_sessions_record_apart(rng):
    traced = chain(rng)
    other = tenon.Session(traced.model)
    runs = [traced.check_run(squares(rng), each) for each in [traced.session, other] * 3]
    assert runs == [[], [], ["record", "replay"], ["record", "replay"], ["replay"], ["replay"]]


def test_an_output_that_is_fed_back_soon_needs_no_recording(rng):
    traced = chain(rng, resident=True)
    inputs = squares(rng)
    [result] = traced.session.run(inputs)
    for _ in range(6):
        traced.take()
        traced.session.bind({"x": traced.session.tensors()[0]})
        traced.session.execute()
        result = inputs["z"] - result.T
        assert_close(traced.session.outputs(), [result])
    assert traced.take(EVENTS) == ["replay"]


def test_a_recording_is_updated_when_addresses_keep_changing(rng):
    traced = chain(rng, resident=True)
    inputs = squares(rng)
    traced.session.run(inputs)
    makers = [tenon.Session(traced.model) for _ in range(6)]
    made = [maker.run(squares(rng))[0] for maker in makers]
    traced.take()
    for maker, x in zip(makers, made, strict=True):
        traced.session.bind({"x": maker.tensors()[0]})
        traced.session.execute()
        assert_close(traced.session.outputs(), [inputs["z"] - x.T])
    assert traced.take({"record", "update"}) == ["record"] * 4 + ["update"] * 2


def test_callbacks_see_every_step_of_a_recorded_plan(rng):
    traced = chain(rng)
    for _ in range(2):
        traced.check_run(squares(rng))
    seen = []
    traced.session.set_callbacks(after=lambda event: seen.append(event.op))
    assert traced.check_run(squares(rng)) == []
    assert seen == [step.op for step in traced.model.steps()]
    traced.session.set_callbacks()
    assert traced.check_run(squares(rng)) == ["replay"]


def test_a_device_that_cannot_record_runs_as_usual(rng):
    traced = chain(rng, option={"recorder.refuses": "yes"})
    assert [traced.check_run(squares(rng)) for _ in range(3)] == [[], ["record"], []]


def test_a_random_op_draws_anew_between_two_replays(rng):
    inputs = {"x": np.zeros((4, 4), np.float32)}
    nodes = [
        node("Transpose", "x", "t"),
        node("Neg", "t", "n"),
        node("RandomUniformLike", "n", "r"),
        node("Add", "n r", "a"),
        node("Neg", "a"),
    ]
    traced = Traced(make_model(nodes, inputs), strict=True, simplify=False)
    draws = {traced.session.run(inputs)[0][0, 0] for _ in range(5)}
    assert len(draws) == 5
    assert "replay" in traced.take()


def test_stages_around_a_data_dependent_op(rng):
    nodes = [
        *CHAIN,
        node("Relu", "y", "positive"),
        node("NonZero", "positive", "where"),
        node("Cast", "where", "places", to=1),
        node("Transpose", "places", "rows"),
        node("Neg", "rows", "result"),
    ]
    traced = Traced(make_model(nodes, squares(rng)))
    first, second = squares(rng), squares(rng)
    runs = [traced.check_run(inputs) for inputs in [first, second] * 3]
    assert runs[-1] == ["replay", "replay"]


def test_the_body_of_a_loop_is_replayed(rng):
    source = parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21]>
    g (float[5, 5] x) => (float[] y) <int64 trips = {6}, bool yes = {1}> {
      y = Loop (trips, yes, x) <body = body (int64 i, bool on, float[5, 5] u) =>
          (bool next, float[5, 5] v) {
        next = Identity (on)
        t = Transpose (u)
        n = Neg (t)
        v = Add (n, u)
      }>
    }""").SerializeToString()
    events = Traced(source).check_run({"x": random(rng, (5, 5))})
    assert events.count("replay") == 5


def test_resident_runs_are_enqueued_on_the_callers_stream_without_a_wait(rng):
    traced = chain(rng, resident=True)
    inputs = squares(rng)
    traced.session.bind(inputs)
    traced.take()
    traced.session.set_stream("recorder", 7)
    for _ in range(3):
        traced.session.enqueue()
    traced.session.wait()
    assert traced.take() == ["stream7", "record", "replay", "replay", "finish"]
    assert_close(traced.session.outputs(), run_reference(traced.source, inputs))


@pytest.mark.parametrize(
    ("backend", "message"), [("lazy", "takes no stream"), ("cpu", "no device")]
)
def test_a_stream_needs_a_device_that_takes_one(rng, backend, message):
    session = tenon.Session(tenon.Model(make_model(CHAIN, squares(rng)), **with_probe("lazy")))
    with pytest.raises(tenon.Error, match=message):
        session.set_stream(backend, 0)
