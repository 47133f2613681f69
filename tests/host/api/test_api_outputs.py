"""Outputs in the caller's buffers, and outputs that the caller takes."""

import ctypes
import mmap

import numpy as np
import pytest

from bench.c_api import Failure, Handle, Session, Tensor, call, library, load
from support.graphs import assert_close, make_graph, make_model, node, random, run_reference
from support.probe import with_probe

SENTINEL = np.float32(-77)
STEP_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)

BODY = make_graph(
    [node("Identity", "on", "still"), node("Neg", "state", "next")],
    {"trip": np.array(0), "on": np.array(True), "state": np.zeros((4, 6), np.float32)},
    "still next",
)
CONSTANTS = {
    "w": np.arange(24, dtype=np.float32).reshape(4, 6),
    "zero": np.array([0]),
    "one": np.array([1]),
    "three": np.array([3]),
    "trips": np.array(3),
    "flat": np.array([24]),
}
NEG = node("Neg", "x", "n")
# The nodes, and the outputs.
GRAPHS = {
    "computed": ([NEG], "n"),
    "input": ([node("Identity", "x")], "y"),
    "constant": ([NEG, node("Identity", "w")], "y n"),
    "reshaped": ([NEG, node("Reshape", "n flat")], "y"),
    "twice": ([NEG, node("Reshape", "n flat")], "n y"),
    "part": ([NEG, node("Slice", "n one three zero")], "y"),
    "part and whole": ([NEG, node("Slice", "n one three zero")], "y n"),
    "pieces and whole": ([NEG, node("Add", "x w", "a"), node("Concat", "n a", axis=0)], "n a y"),
    "empty": ([NEG, node("Slice", "n one one zero")], "y n"),
    "decided by data": ([node("Relu", "x", "r"), node("NonZero", "r")], "r y"),
    "loop": ([node("Loop", ["trips", "", "x"], body=BODY)], "y"),
}
ON_DEVICE = ["computed", "reshaped", "twice", "part", "part and whole", "pieces and whole"]


def case(name: str) -> bytes:
    nodes, outputs = GRAPHS[name]
    return make_model(nodes, {"x": CONSTANTS["w"]}, outputs, constants=CONSTANTS)


def new_input(rng):
    return {"x": random(rng, (4, 6))}


def bind(session: Session, index: int, buffer: np.ndarray):
    call("session_set_output", session, index, buffer, buffer.nbytes)


class Taken(Handle):
    def __init__(self, session: Session, index: int):
        self.destroy = library.tenon_tensor_destroy
        call("session_take_output", session, index, ctypes.byref(self))
        self.tensor = Tensor.from_address(self.value)


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("bound", [slice(None), slice(1), slice(-1, None)])
def test_bound_outputs_arrive_and_the_others_are_not_in_the_callers_memory(name, bound, rng):
    model = case(name)
    session = Session(load(model), {})
    for _ in range(3):
        session.bind(new_input(rng))
        expected = run_reference(model, session.inputs)
        indices = range(len(expected))
        guarded = {i: np.full(expected[i].size + 2, -77, expected[i].dtype) for i in indices[bound]}
        for i, buffer in guarded.items():
            bind(session, i, buffer[1:-1])
        session.run()
        assert_close(session.outputs(), expected)
        for i, buffer in guarded.items():
            assert buffer.tolist() == [-77, *expected[i].flat, -77]
            buffer.fill(0)
        for i in set(indices) - set(guarded):
            assert_close([session.output(i).read()], [expected[i]])


@pytest.mark.parametrize("name", ["computed", "reshaped"])
def test_the_kernel_itself_writes_the_callers_buffer(name, rng):
    session = Session(load(case(name)), new_input(rng))
    buffer = np.zeros(24, np.float32)
    bind(session, 0, buffer)
    seen = []
    after_step = STEP_CALLBACK(lambda *_: seen.append(buffer.copy()) or 0)
    call("session_set_callbacks", session, None, after_step, None)
    session.run()
    assert_close(seen, [-session.inputs["x"].ravel()])
    assert session.output(0).memory == buffer.ctypes.data


def test_an_output_can_be_given_back_to_the_session(rng):
    session = Session(load(case("computed")), new_input(rng))
    buffer = np.full(24, SENTINEL)
    bind(session, 0, buffer)
    call("session_set_output", session, 0, None, 0)
    session.run()
    assert_close(session.outputs(), [-session.inputs["x"]])
    assert (buffer == SENTINEL).all()


def test_a_buffer_that_is_too_small_is_not_written(rng):
    session = Session(load(case("computed")), new_input(rng))
    buffer = np.full(24, SENTINEL)
    bind(session, 0, buffer[:23])
    with pytest.raises(
        Failure, match='"n" has the shape 4x6 and 96 bytes, but its buffer holds 92'
    ):
        session.run()
    assert (buffer == SENTINEL).all()
    assert session.output(0) is None
    bind(session, 0, buffer)
    session.run()


def test_wrong_buffers_are_named(rng):
    session = Session(load(case("twice")), new_input(rng))
    buffer = np.zeros(48, np.float32)
    with pytest.raises(Failure, match="there is no output 2"):
        bind(session, 2, buffer)
    with pytest.raises(Failure, match="not aligned to 4 bytes"):
        bind(session, 0, buffer.view(np.uint8)[1:])
    with pytest.raises(Failure, match="is in host memory"):
        call("session_set_device_output", session, 0, buffer, 0, 96)
    bind(session, 0, session.inputs["x"][3:])
    with pytest.raises(Failure, match='output "n" overlaps that of input "x"'):
        session.run()
    bind(session, 0, buffer[:25])
    bind(session, 1, buffer[24:])
    with pytest.raises(Failure, match='output "y" overlaps that of output "n"'):
        session.run()
    bind(session, 0, buffer[:24])
    session.run()


def test_inputs_may_overlap_one_another_but_hide_no_overlap_with_an_output():
    memory = np.arange(24, dtype=np.float32)
    inputs = {"long": memory[4:20], "short": memory[6:7]}
    nodes = [node("Add", "long short", "sum"), node("ReduceMax", "sum")]
    session = Session(load(make_model(nodes, inputs)), inputs)
    for start in (4, 10, 19):
        bind(session, 0, memory[start : start + 1])
        with pytest.raises(Failure, match='output "y" overlaps that of input "long"'):
            session.run()
    for start in (3, 20):
        bind(session, 0, memory[start : start + 1])
        session.run()
        assert memory[start] == 25


def test_a_state_passes_between_two_buffers(rng):
    state, spare = random(rng, (4, 6)), np.empty((4, 6), np.float32)
    expected = state + 5 * CONSTANTS["w"]
    model = make_model([node("Add", "x w")], {"x": state}, constants=CONSTANTS)
    session = Session(load(model), {})
    for _ in range(5):
        session.bind({"x": state})
        bind(session, 0, spare)
        session.run()
        state, spare = spare, state
    assert_close([state], [expected])


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in GRAPHS]
    + [(name, with_probe("lazy", resident=True)) for name in ON_DEVICE],
)
def test_taken_outputs_outlive_later_runs_the_session_and_the_model(name, options, rng):
    model = case(name)
    session = Session(load(model, **options), {})
    taken, expected = [], []
    for _ in range(4):
        session.bind(new_input(rng))
        session.run()
        results = run_reference(model, session.inputs)
        taken += [Taken(session, i) for i in range(len(results))]
        expected += results
        del taken[0], expected[0]  # its memory goes to the next run
        session.run()
        taken.append(Taken(session, 0))
        expected.append(results[0])
    del session
    assert_close([each.tensor.read() for each in taken], expected)
    assert len({each.tensor.memory for each in taken}) == len(taken)


def test_taking_copies_nothing_and_a_destroyed_output_is_used_again(rng):
    inputs = {"x": random(rng, (512, 512))}
    session = Session(load(make_model([node("Neg", "x")], inputs)), inputs)
    session.run()
    made_at = session.output(0).memory
    taken = Taken(session, 0)
    assert taken.tensor.memory == made_at
    assert session.output(0) is None
    del taken
    with mmap.mmap(-1, inputs["x"].nbytes):  # it would fill the hole that freeing left
        session.run()
    assert session.output(0).memory == made_at


def test_what_cannot_be_taken_is_refused(rng):
    session = Session(load(case("twice")), new_input(rng))
    with pytest.raises(Failure, match="no successful run has given it"):
        Taken(session, 0)
    buffer = np.zeros(24, np.float32)
    bind(session, 1, buffer)
    session.run()
    Taken(session, 0)
    with pytest.raises(Failure, match="taken already"):
        Taken(session, 0)
    with pytest.raises(Failure, match="in the application's buffer"):
        Taken(session, 1)


@pytest.mark.parametrize("name", ON_DEVICE)
def test_resident_outputs_go_to_the_callers_memory_on_the_device(name, rng):
    model = case(name)
    session = Session(load(model, **with_probe("lazy", resident=True)), new_input(rng))
    session.run()
    sizes = [array.nbytes for array in session.outputs()]
    buffers = [Taken(session, i) for i in range(len(sizes))]
    for i, buffer in enumerate(buffers):
        place = buffer.tensor.memory, buffer.tensor.offset, sizes[i]
        call("session_set_device_output", session, i, *place)
    session.bind(new_input(rng))
    session.run()
    assert_close([each.tensor.read() for each in buffers], run_reference(model, session.inputs))
    with pytest.raises(Failure, match="must be on the device"):
        bind(session, 0, np.zeros(48, np.float32))
