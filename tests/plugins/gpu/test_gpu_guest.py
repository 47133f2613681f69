"""A GPU backend inside someone's process: threads, failures, memory, idleness, forks and exits."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.gpu import CUDA, OPENCL
from support.graphs import make_model, node, random, relative_error, run_reference
from support.programs import run_python, write
from support.single_op import int64

ROWS = 256
WAYS = {"opencl": (OPENCL, None), "cuda": (CUDA, None), "cuda-libraries": (CUDA, "library:0")}
START = """import ctypes, gc, json, os, signal, subprocess, threading, time, numpy, tenon
options = json.loads(sys.argv[2])
def start(**more):
    return tenon.Session(tenon.Model(sys.argv[1], **options | more))
def run(session):
    return session.run({"i": numpy.arange(2)})[0].tolist()
"""


@dataclass(frozen=True)
class Subject:
    """A model of the rows that its input "i" picks."""

    path: Path
    options: dict
    is_on_nvidia: bool

    def load(self) -> tenon.Model:
        return tenon.Model(self.path, **self.options)

    def run_script(self, code: str, *arguments) -> str:
        result = run_python(START + code, self.path, json.dumps(self.options), *arguments)
        assert result.stderr == b""
        return result.stdout.decode()


@pytest.fixture(params=WAYS)
def subject(request, rng, tmp_path) -> Subject:
    """It has products only on a real GPU, since PoCL takes seconds to compile each."""
    gpu, algorithm = WAYS[request.param]
    is_on_nvidia = "NVIDIA" in gpu.require_devices()
    options = {**gpu.options(algorithm=algorithm), "threads": 2}
    constants = {"table": random(rng, (ROWS, 16, 8, 8))}
    nodes = [node("Gather", "table i", "g"), node("Neg", "g", "n")]
    if is_on_nvidia:
        options["precision"] = "fp16"
        constants |= {"w": random(rng, (16, 16, 3, 3)) / 12, "m": random(rng, (8, 8)) / 3}
        nodes += [node("Conv", "n w", "c", pads=[1] * 4), node("Relu", "c", "r")]
        nodes += [node("MatMul", "r m", "p"), node("Softmax", "p", "s")]
    model = make_model(nodes, {"i": int64(0)}, constants=constants, shapes={"i": ["n"]})
    return Subject(write(tmp_path / "model.onnx", model), options, is_on_nvidia)


def test_eight_sessions_in_eight_threads_give_the_serial_results(subject, rng):
    """The threads meet each shape for the first time together, and record and replay it."""
    feeds = [
        [{"i": rng.integers(0, ROWS, 1 + run // 4 % 5)} for run in range(40)] for _ in range(8)
    ]
    model = subject.load()
    together = threading.Barrier(len(feeds))

    def work(own_feeds) -> list[np.ndarray]:
        together.wait()
        session = tenon.Session(model)
        return [session.run(feed)[0] for feed in own_feeds]

    with ThreadPoolExecutor(len(feeds)) as pool:
        results = list(pool.map(work, feeds))
    serial = tenon.Session(subject.load())
    for own_feeds, own_results in zip(feeds, results, strict=True):
        for feed, result in zip(own_feeds, own_results, strict=True):
            np.testing.assert_array_equal(result, serial.run(feed)[0])
    [expected] = run_reference(subject.path.read_bytes(), feeds[0][-1])
    assert relative_error(results[0][-1], expected) < 1e-2


def fail_by_index(session: tenon.Session) -> None:
    session.run({"i": int64(1, ROWS)})


def cancel_at_once(session: tenon.Session) -> None:
    session.cancel()
    session.run({"i": int64(1, 2)})


def stop_after_a_step(session: tenon.Session) -> None:
    session.set_callbacks(after=lambda event: event.op == "Gather")
    try:
        session.run({"i": int64(1, 2)})
    finally:
        session.set_callbacks()


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (fail_by_index, "INVALID_INPUT"),
        (cancel_at_once, "CANCELLED"),
        (stop_after_a_step, "CANCELLED"),
    ],
)
def test_a_session_works_after_a_run_that_did_not(subject, spoil, status):
    """That run is in turn the plan's first, the one that is recorded, and a replay."""
    model, feed = subject.load(), {"i": int64(3, -1)}
    [expected] = tenon.Session(model).run(feed)
    for runs_before in range(3):
        session = tenon.Session(model)
        for _ in range(runs_before):
            session.run(feed)
        with pytest.raises(tenon.Error) as failure:
            spoil(session)
        assert failure.value.status.name == status
        for _ in range(3):
            np.testing.assert_array_equal(session.run(feed)[0], expected)


def test_a_cancelled_run_leaves_no_bad_index_to_the_next(subject):
    """The other thread's requests land at any point of a run."""
    session, feed = tenon.Session(subject.load()), {"i": int64(3, -1)}
    [expected] = session.run(feed)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(100):
            request = pool.submit(session.cancel)
            with pytest.raises(tenon.Error):
                fail_by_index(session)
            request.result()
            session.withdraw_cancel()
            np.testing.assert_array_equal(session.run(feed)[0], expected)


GROWTH = """def device_bytes():
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    lines = subprocess.check_output(query, text=True).splitlines()
    return int(dict(line.split(", ") for line in lines)[str(os.getpid())]) << 20
def footprint():
    gc.collect()
    host = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return numpy.array([host, device_bytes() if sys.argv[4] == "True" else 0])
count = int(sys.argv[3])
for i in range(max(count // 10, warm_up)):
    repeat(i)
before = footprint()
for i in range(count):
    repeat(i)
print(*footprint() - before)"""
# More shapes come round than the cache of plans keeps, and some runs fail.
RUNS = """session = start()
warm_up = 160  # once round the shapes, for each of which a driver may compile
def repeat(i):
    try:
        count = 1 + i // 4 % 40 if i % 1000 < 160 else 2
        session.run({"i": numpy.arange(count) + 999 * (i % 100 == 1)})
    except tenon.Error:
        assert i % 100 == 1
"""
LOADS = """warm_up = 20
def repeat(i):
    session = start()
    for _ in range(3):
        session.run({"i": numpy.arange(2)})
"""


@pytest.mark.parametrize(("code", "count"), [(RUNS, 100_000), (LOADS, 1000)], ids=["runs", "loads"])
def test_memory_is_flat(subject, code, count):
    """PoCL is slow, and gets a part of the count. A model's weights are 0.5 MB or more."""
    count //= 1 if subject.is_on_nvidia else 100
    host, device = map(int, subject.run_script(code + GROWTH, count, subject.is_on_nvidia).split())
    assert host < 8 << 20
    assert device <= 0


def test_an_idle_process_uses_no_cpu(subject):
    code = """session = start()
for _ in range(3):
    run(session)
time.sleep(0.05)
before = time.process_time()
time.sleep(0.3)
print(time.process_time() - before)"""
    assert float(subject.run_script(code)) < 0.01


FORKS = """import warnings
warnings.simplefilter("ignore")  # Python's own, of a fork beside threads
def fork():
    child = os.fork()
    signal.alarm(60)
    return child
def report(attempt):
    try:
        attempt()
    except tenon.Error as error:
        print(error.status.name, error)
"""


def test_a_forked_child_is_refused_and_can_leave(subject):
    """It destroys what it inherited, and runs the exit handlers."""
    code = """session = start()
expected = [run(session) for _ in range(3)]
if fork() == 0:
    report(lambda: run(session))
    del session
    gc.collect()
    report(start)
    sys.exit()
assert os.wait()[1] == 0
assert [run(session) for _ in range(3)] == expected"""
    if not subject.is_on_nvidia:
        pytest.skip("tests/host/guest forks beside PoCL")
    lines = subject.run_script(FORKS + code).splitlines()
    refusal = f'NO_BACKEND .*"{subject.options["backends"]}" was started before this process'
    assert [bool(re.match(refusal, line)) for line in lines] == [True, True]


def test_a_child_that_is_forked_first_has_the_gpu(subject):
    code = """if fork() == 0:
    print(run(start()))
    sys.exit()
assert os.wait()[1] == 0
print(run(start()))"""
    if not subject.is_on_nvidia:
        pytest.skip("tests/host/guest forks beside PoCL")
    in_child, in_parent = subject.run_script(FORKS + code).splitlines()
    assert in_child == in_parent


def test_a_fork_after_another_library_started_cuda_is_named(subject):
    code = """assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
if fork() == 0:
    report(start)
    sys.exit()
assert os.wait()[1] == 0"""
    if subject.options["backends"] != "cuda":
        pytest.skip("OpenCL has a driver of its own")
    assert re.match("NO_BACKEND .* was forked after any library", subject.run_script(FORKS + code))


def test_a_process_exits_while_its_threads_run(subject):
    code = """running = threading.Semaphore(0)
model = start().model
def serve():
    session = tenon.Session(model)
    for _ in range(3):
        run(session)
    running.release()
    while True:
        try:
            run(session)
        except tenon.Error:
            time.sleep(1)
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
for _ in range(3):
    running.acquire()
ctypes.CDLL(None).exit(0)"""
    if not subject.is_on_nvidia:
        pytest.skip("what a driver does at exit is known only of NVIDIA's")
    subject.run_script(code)


def test_a_prepared_file_holds_the_programs(subject, tmp_path):
    options = {**subject.options, "shape": {"i": (2,)}}
    prepared = tmp_path / "model.tenon"
    tenon.convert(subject.path, prepared, prepare=True, **options)
    code = "print(run(start(log=lambda _, line: print(line))))"
    *log, result = replace(subject, path=prepared).run_script(code).splitlines()
    assert any("loaded the stored kernel" in line for line in log)
    assert not any("compiled the kernel" in line for line in log)
    assert json.loads(result) == tenon.Session(subject.load()).run({"i": int64(0, 1)})[0].tolist()
