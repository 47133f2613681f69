"""Running a session: inputs of every kind, wrong inputs, callbacks and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, make_model, node, random, run_onnxruntime
from support.programs import DIGITS
from tenon._tensors import COMPUTED_DTYPES

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)
W = np.array([[1, 0], [2, 1], [0, 3]], np.float32)
NODES = [node("MatMul", "x w", "product", name="multiply"), node("Softmax", "product", name="soft")]
MODEL = make_model(NODES, {"x": X}, constants={"w": W}, shapes={"x": ["rows", 3]})
EXPECTED = run_onnxruntime(MODEL, {"x": X})


@pytest.fixture
def session():
    return tenon.Session(tenon.Model(MODEL))


def failure(call, *arguments) -> tenon.Error:
    with pytest.raises(tenon.Error) as caught:
        call(*arguments)
    return caught.value


@pytest.mark.parametrize("dtype", COMPUTED_DTYPES.values(), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_passes_through(dtype, shape, rng):
    inputs = {"x": random(rng, shape, dtype)}
    model = tenon.Model(make_model([node("Transpose", "x")], inputs))
    assert_close(tenon.Session(model).run(inputs), [inputs["x"].T], rtol=0, atol=0)


@pytest.mark.parametrize("array", [np.asfortranarray(X), X.astype(">f4"), X.repeat(2, 1)[:, ::2]])
def test_arrays_may_have_any_layout(session, array):
    assert_close(session.run({"x": array}), EXPECTED)


def test_bound_inputs_are_read_by_each_run_and_left_alone(session):
    bound = np.zeros_like(X)
    session.run({"x": bound})
    bound[:] = X
    session.execute()
    assert_close(session.outputs(), EXPECTED)
    assert (bound == X).all()


@pytest.mark.parametrize(
    ("inputs", "causes"),
    [
        ({}, ['"x"']),
        ({"z": X}, ['"z"', "x"]),
        ({"x": X.astype(np.int64)}, ['"x"', "int64", "float32"]),
        ({"x": X.astype(np.complex64)}, ['"x"', "complex64"]),
        ({"x": X[0]}, ['"x"', "3"]),
        ({"x": np.zeros((2, 4), np.float32)}, ['"x"', "4", "3"]),
    ],
)
def test_a_wrong_input_is_named_and_the_session_runs_again(session, inputs, causes):
    error = failure(session.run, inputs)
    assert error.status == tenon.Status.INVALID_INPUT
    assert all(cause in str(error) for cause in causes), str(error)
    assert_close(session.run({"x": X}), EXPECTED)


def test_a_tap_is_a_further_output():
    model = tenon.Model(MODEL, tap=["product"])
    assert [port.name for port in model.outputs] == ["y", "product"]
    assert_close(tenon.Session(model).run({"x": X}), [*EXPECTED, X @ W])


def test_callbacks_see_each_step_with_its_tensors_and_time(session):
    before, after = [], []
    session.set_callbacks(
        before=lambda event: before.append((event, event.inputs()[0])),
        after=lambda event: after.append((event, event.outputs()[0])),
    )
    session.run({"x": X})
    steps = session.model.steps()
    for events in (before, after):
        assert [(event.name, event.op) for event, _ in events] == [
            ("multiply", "MatMul"),
            ("soft", "Softmax"),
        ]
        assert all(steps[event.step].name == event.name for event, _ in events)
    assert_close([tensor for _, tensor in before], [X, X @ W])
    assert_close([tensor for _, tensor in after], [X @ W, *EXPECTED])
    assert all(event.seconds == 0 for event, _ in before)
    assert all(event.seconds > 0 for event, _ in after)
    assert after[0][0].flops == 2 * 2 * 3 * 2
    assert "gone" in str(failure(after[0][0].outputs))


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_callback_stops_the_run(session, when):
    seen = []
    session.set_callbacks(**{when: lambda event: seen.append(event.op) or True})
    assert failure(session.run, {"x": X}).status == tenon.Status.CANCELLED
    assert seen == ["MatMul"]
    failure(session.outputs)
    session.set_callbacks()
    assert_close(session.run({"x": X}), EXPECTED)


def test_an_exception_in_a_callback_reaches_the_caller(session):
    session.set_callbacks(after=lambda event: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        session.run({"x": X})


def test_sessions_in_several_threads_share_one_model(rng):
    path = DIGITS / "digits.onnx"
    model = tenon.Model(path, threads=2)
    batches = [{"image": random(rng, (size, 1, 8, 8))} for size in range(1, 9)]

    def run_all(_):
        session = tenon.Session(model)
        return [session.run(batch)[0] for batch in batches * 5]

    expected = [run_onnxruntime(path.read_bytes(), batch)[0] for batch in batches] * 5
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(run_all, range(4)):
            assert_close(results, expected)
