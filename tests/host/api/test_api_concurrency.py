"""Pools, sessions that share a model, and cancelling from another thread."""

import ctypes
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenon
from bench.c_api import Failure, Handle, Session, call, library, load
from support.graphs import assert_close, make_graph, make_model, node, random, run_reference

WORK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
PARALLEL_FOR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, WORK, ctypes.c_void_p)


@pytest.fixture
def inputs(rng):
    return {"x": random(rng, (1, 16, 40, 40))}


@pytest.fixture
def model(rng, inputs):
    nodes = [node("Conv", "x w", "c", pads=[1, 1, 1, 1]), node("Softmax", "c")]
    return make_model(nodes, inputs, constants={"w": random(rng, (32, 16, 3, 3)) / 12})


def thread_ids() -> set[str]:
    return set(os.listdir("/proc/self/task"))


def check_at_once(models: list[Handle], model: bytes, inputs):
    def check(loaded: Handle, factor: int):
        session = Session(loaded, {"x": inputs["x"] * factor})
        expected = run_reference(model, session.inputs)
        for _ in range(10):
            session.run()
            assert_close(session.outputs(), expected)

    with ThreadPoolExecutor(len(models)) as threads:
        list(threads.map(check, models, range(1, len(models) + 1)))


def test_models_share_a_pool_and_keep_it_alive(model, inputs):
    before = thread_ids()
    pool = Handle("pool_create", 4)
    models = [load(model, pool) for _ in range(3)]
    del pool
    assert len(thread_ids() - before) == 3
    assert library.tenon_model_thread_count(models[0]) == 4
    check_at_once(models, model, inputs)


def test_without_one_each_model_has_its_own(model, inputs):
    before = thread_ids()
    models = [load(model, threads=3) for _ in range(2)]
    assert len(thread_ids() - before) == 4
    check_at_once(models, model, inputs)


@pytest.mark.parametrize("thread_count", [3, 40])
@pytest.mark.parametrize("is_threaded", [False, True])
def test_the_applications_parallel_for_does_the_work(thread_count, is_threaded, model, inputs):
    counts = []
    with ThreadPoolExecutor(3) as own:

        @PARALLEL_FOR
        def parallel_for(_, count, work, data):
            counts.append(count)
            list((own.map if is_threaded else map)(lambda i: work(data, i), range(count)[::-1]))

        before = thread_ids()
        loaded = load(model, Handle("pool_wrap", thread_count, parallel_for, None))
        assert is_threaded or thread_ids() <= before
        counts.clear()
        check_at_once([loaded, loaded], model, inputs)
    assert 2 <= min(counts) <= max(counts) <= thread_count


def test_wrong_pools_are_refused(model):
    with pytest.raises(Failure, match="threads is 3 but the pool has 2"):
        load(model, Handle("pool_create", 2), threads=3)
    with pytest.raises(Failure, match="must be from 0 to 1024"):
        Handle("pool_create", 1025)
    with pytest.raises(Failure, match="must be from 1 to 1024"):
        Handle("pool_wrap", 0, PARALLEL_FOR(print), None)
    with pytest.raises(Failure, match="`parallel_for` is a null pointer"):
        Handle("pool_wrap", 2, None, None)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_many_sessions_share_one_copy_of_the_weights(rng):
    weights = random(rng, (2048, 2048))
    inputs = {"x": random(rng, (1, 2048))}
    expected = inputs["x"] @ weights
    loaded = load(make_model([node("MatMul", "x w")], inputs, constants={"w": weights}), threads=1)
    before = resident_bytes()
    sessions = [Session(loaded, inputs) for _ in range(16)]
    for session in sessions:
        session.run()
        assert_close(session.outputs(), [expected], atol=1e-3)
    assert resident_bytes() - before < weights.nbytes / 2


def assert_cancelled(run):
    with pytest.raises(Failure, match="the run was cancelled") as failure:
        run()
    assert failure.value.status == tenon.Status.CANCELLED


@pytest.mark.parametrize("op", ["Neg", "Identity"])
def test_another_thread_stops_an_endless_loop_and_the_session_runs_again(op):
    state = np.ones(3, np.float32)
    ports = {"trip": np.array(0), "on": np.array(True), "state": state}
    body = make_graph([node("Identity", "on", "still"), node(op, "state")], ports, "still y")
    inputs = {"trips": np.array(2**62), "x": state}
    model = make_model([node("Loop", ["trips", "", "x"], "last", body=body)], inputs)
    session = Session(load(model, max_trips="none"), inputs)
    threading.Timer(0.05, library.tenon_session_cancel, [session]).start()
    assert_cancelled(session.run)
    assert session.output(0) is None
    session.bind({"trips": np.array(4)})
    session.run()
    assert_close(session.outputs(), [state])


def test_no_kernel_starts_after_a_cancel(model, inputs):
    session = Session(load(model), inputs)
    steps = []

    @ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
    def after_step(_, event):
        steps.append(event)
        library.tenon_session_cancel(session)
        return 0

    call("session_set_callbacks", session, None, after_step, None)
    assert_cancelled(session.run)
    assert len(steps) == 1


def test_an_early_cancel_stops_one_run_unless_it_is_withdrawn(model, inputs):
    session = Session(load(model), inputs)
    library.tenon_session_cancel(session)
    assert_cancelled(session.run)
    session.run()
    library.tenon_session_cancel(session)
    library.tenon_session_withdraw_cancel(session)
    session.run()
    assert_close(session.outputs(), run_reference(model, inputs))
