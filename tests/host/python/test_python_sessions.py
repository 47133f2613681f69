"""What the binding adds around a run: threads, cancelling, traces, pools, pickles and its stubs."""

import ast
import gc
import json
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.endless import COUNTER, OPTIONS, trips
from support.graphs import assert_close, make_model, node, random, run_onnxruntime
from support.probe import with_probe
from support.programs import DIGITS, EXAMPLES, run_python
from tenon import _native

PATH = DIGITS / "digits.onnx"
X = {"x": np.ones((2, 2), np.float32)}
NEG = make_model([node("Neg", "x")], X)


def test_other_threads_go_on_during_a_run_and_can_only_cancel_it():
    session = tenon.Session(tenon.Model(COUNTER, **OPTIONS))
    session.bind(trips())
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.execute)
        try:
            with pytest.raises(tenon.Error, match="the session is running"):
                while not run.done():
                    session.bind(trips())
            for call in (session.execute, session.release):
                with pytest.raises(tenon.Error, match="the session is running"):
                    call()
        finally:
            session.cancel()
    assert run.exception().status == tenon.Status.CANCELLED
    session.cancel()
    session.withdraw_cancel()
    assert session.run(trips(3)) == [3]


def test_a_callback_cannot_start_a_run_inside_a_run():
    session = tenon.Session(tenon.Model(NEG))
    session.set_callbacks(before=lambda _: session.execute())
    with pytest.raises(tenon.Error, match="the session is running"):
        session.run(X)


def test_callbacks_that_refer_to_their_owner_do_not_keep_it_alive():
    class Owner:
        def __init__(self):
            self.calls = 0
            self.session = tenon.Session(tenon.Model(NEG, **with_probe("lazy", log=self.count)))
            self.session.set_callbacks(after=self.count)

        def count(self, *_):
            self.calls += 1

    owner = Owner()
    gc.collect()
    owner.calls = 0
    owner.session.run(X)
    assert owner.calls > 1
    watcher = weakref.ref(owner)
    del owner
    gc.collect()
    assert watcher() is None


def test_an_exception_in_the_log_is_printed_and_the_run_goes_on(monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    model = tenon.Model(NEG, **with_probe("lazy", log=lambda *_: 1 / 0))
    assert_close(tenon.Session(model).run(X), [-X["x"]])
    assert set(seen) == {ZeroDivisionError}
    del model
    gc.collect()


def test_a_trace_holds_the_runs_inside_its_block(tmp_path):
    session = tenon.Session(tenon.Model(make_model([node("Softmax", "x")], X)))
    session.run(X)
    with session.trace(tmp_path / "trace.json"):
        session.run()
        session.run()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events].count("Softmax") == 2


def test_models_share_a_pool_also_after_pickling():
    pool = tenon.Pool(3)
    before = set(Path("/proc/self/task").iterdir())
    models = [tenon.Model(NEG, pool=pool) for _ in range(4)]
    assert set(Path("/proc/self/task").iterdir()) <= before
    copies = pickle.loads(pickle.dumps(models))
    assert len(set(Path("/proc/self/task").iterdir()) - before) == 2
    assert [model.thread_count for model in models + copies] == [3] * 8
    with pytest.raises(tenon.Error, match="-1 threads"):
        tenon.Pool(-1)


def test_exact_plugin_files_replace_the_search():
    cpu = tenon.library_path().parent / "tenon" / "libtenon_cpu.so"
    report = tenon.plugins(plugin=[cpu], discover=False)
    assert {backend.name for backend in report.backends} == {"cpu", "reference"}


def test_sessions_pickle_into_another_process(rng, tmp_path, monkeypatch):
    feed = {"image": random(rng, (3, 1, 8, 8))}
    settings = tenon.SessionOptions(intra_op_num_threads=3, log_severity_level=2)
    monkeypatch.chdir(DIGITS)
    sessions = [
        tenon.Session(tenon.Model("digits.onnx", threads=5)),
        tenon.InferenceSession(PATH.read_bytes(), settings, ["CPUExecutionProvider"]),
    ]
    code = """import pickle
(ours, theirs), feed = pickle.load(sys.stdin.buffer)
threads = ours.model.thread_count, theirs.model.thread_count
pickle.dump((threads, ours.run(feed) + theirs.run(None, feed)), sys.stdout.buffer)"""
    answer = run_python(code, input=pickle.dumps((sessions, feed)), cwd=tmp_path)
    threads, results = pickle.loads(answer.stdout)
    assert threads == (5, 3)
    assert_close(results, run_onnxruntime(PATH.read_bytes(), feed) * 2)


def test_an_error_pickles():
    with pytest.raises(tenon.Error) as caught:
        tenon.Model(b"")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (tenon.Status.INVALID_MODEL, str(caught.value))


def test_installed_packages_add_plugins_and_a_broken_one_is_named(tmp_path):
    (tmp_path / "acme.py").write_text(f"def folder(): return {str(EXAMPLES)!r}")
    (record := tmp_path / "acme-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tenon.plugins]\nacme = acme:folder\nbroken = absent")
    (tmp_path / "m.onnx").write_bytes(make_model([node("Threshold", "x", domain="com.example")], X))
    code = """import tenon, tenon.__main__
print(tenon.InferenceSession("m.onnx").run(None, {"x": [[0, 1], [2, 0]]})[0].tolist())
print(len(tenon.plugins(discover=False).backends), flush=True)
tenon.__main__.main()"""
    result = run_python(code, "explain", "m.onnx", cwd=tmp_path)
    assert result.stdout.startswith(b"[[0.0, 1.0], [2.0, 0.0]]\n0\n")
    assert b"Threshold" in result.stdout
    assert b'"broken" (absent) is skipped: ModuleNotFoundError' in result.stderr


def test_a_process_ends_quietly_with_results_and_a_model_alive():
    code = """import tenon, numpy
session = tenon.Session(tenon.Model(sys.argv[1], threads=2, log=print))
session.results = session.run({"image": numpy.zeros((1, 1, 8, 8), "f")}), session"""
    assert run_python(code, PATH).stderr == b""


def test_a_process_ends_quietly_while_daemon_threads_run():
    code = """import tenon, numpy, threading
session = tenon.InferenceSession(sys.argv[1], threads=2)
started = threading.Semaphore(0)
def serve():
    while True:
        session.run(None, {"image": numpy.zeros((8, 1, 8, 8), "f")})
        started.release()
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
for _ in range(30):
    started.acquire()"""
    assert run_python(code, PATH).stderr == b""


def test_the_stub_declares_what_the_module_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(tree):
        kinds = ast.FunctionDef | ast.ClassDef
        return {each.name: each for each in tree.body if isinstance(each, kinds)}

    stub = declared(ast.parse(Path(tenon.__file__).with_name("_native.pyi").read_text()))
    assert public(stub) == public(vars(_native))
    for name, definition in stub.items():
        if isinstance(definition, ast.ClassDef):
            assert public(declared(definition)) == public(vars(getattr(_native, name)))
