"""Copies, CUDA Graphs, threads, and PyTorch's tensors and streams, on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.gpu import CUDA
from support.graphs import assert_close, make_model, node, random
from support.single_op import int64

CHAIN = [node("Neg", "x", "n"), node("Transpose", "n", "t"), node("Softmax", "t", "s")]


@pytest.fixture(autouse=True)
def needs_a_device():
    CUDA.require_devices()


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    return module


def load(nodes, inputs, shapes=None, **options) -> tuple[tenon.Model, list[str]]:
    """A model, and the list that collects its log."""
    lines = []
    options = {**CUDA.options(), "threads": 4, "log": lambda _, text: lines.append(text), **options}
    return tenon.Model(make_model(nodes, inputs, shapes=shapes), **options), lines


def chain(**options) -> tuple[tenon.Model, list[str]]:
    return load(CHAIN, {"x": np.zeros((1, 1), np.float32)}, {"x": ["m", "n"]}, **options)


def chain_result(x: np.ndarray) -> np.ndarray:
    return np.exp(-x.T) / np.exp(-x.T).sum(axis=1, keepdims=True)


def test_replays_follow_new_values_at_every_size(rng):
    """The copies range from less than one piece of the staging buffer to more than all of it."""
    model, lines = chain()
    session = tenon.Session(model)
    for rows in (1, 2001, 15_001, 25_001, 7, 2001):
        for _ in range(3):
            x = random(rng, (rows, 100))
            assert_close(session.run({"x": x}), [chain_result(x)])
    assert not any("not recorded" in line for line in lines)


def test_sessions_record_and_replay_on_several_threads(rng):
    model, lines = chain()

    def work(seed):
        own = np.random.default_rng(seed)
        session = tenon.Session(model)
        for run in range(60):
            x = random(own, (5 + run // 6, 40))
            assert_close(session.run({"x": x}), [chain_result(x)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert not any("not recorded" in line for line in lines)


def test_a_bad_index_fails_one_replay_alone(rng):
    inputs = {"x": random(rng, (6,)), "i": int64(5)}
    session = tenon.Session(load([node("Gather", "x i", "g"), node("Neg", "g")], inputs)[0])
    for _ in range(3):
        assert_close(session.run(inputs), [-inputs["x"][5:]])
        with pytest.raises(tenon.Error, match=r"index 6 is out of range .* size 6"):
            session.run({"i": int64(6)})


def test_a_step_is_timed_by_the_device(rng):
    seconds = {}
    session = tenon.Session(chain()[0])
    session.set_callbacks(after=lambda event: seconds.update({event.op: event.seconds}))
    session.run({"x": random(rng, (3, 4))})
    assert 0 < seconds["Softmax"] < 60


def test_running_out_of_device_memory_fails_that_run_alone():
    inputs = {"a": np.ones((2, 1), np.float32), "b": np.ones((1, 2), np.float32)}
    nodes = [node("Add", "a b", "sums"), node("ReduceSum", "sums")]
    session = tenon.Session(load(nodes, inputs, {"a": ["n", 1], "b": [1, "n"]})[0])
    side = np.ones((600_000, 1), np.float32)
    with pytest.raises(tenon.Error, match="the device is out of memory"):
        session.run({"a": side, "b": side.T})
    assert session.run(inputs)[0] == 8


@pytest.mark.parametrize("has_own_stream", [False, True])
def test_runs_on_pytorchs_tensors_are_in_order_with_its_work(torch, has_own_stream):
    """Each run has new addresses, and nothing waits until the end."""
    model, lines = chain(resident=True)
    session = tenon.Session(model)
    stream = torch.cuda.Stream() if has_own_stream else torch.cuda.default_stream()
    session.set_stream("cuda", stream.cuda_stream)
    pairs = []
    with torch.cuda.stream(stream):
        for _ in range(9):
            x = torch.randn(1500, 2000, device="cuda").tanh()
            y = torch.empty(2000, 1500, device="cuda")
            session.bind({"x": x})
            session.bind_outputs({"s": y})
            session.enqueue()
            pairs.append((x, y, y.clone()))
        for x, _, copy in pairs:
            torch.testing.assert_close(copy, torch.softmax(-x.T, 1))
    session.wait()
    assert not any("not recorded" in line for line in lines)


def test_a_tensor_that_is_not_aligned_is_refused(torch):
    session = tenon.Session(chain(resident=True)[0])
    with pytest.raises(tenon.Error, match="not aligned to 16 bytes"):
        session.bind({"x": torch.zeros(13, device="cuda")[1:].view(3, 4)})
