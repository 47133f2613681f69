"""Forks, exits and dlclose, as a Python program meets them."""

import re
import subprocess
import sys

import numpy as np
import pytest

import tenon
from support.gpu import OPENCL
from support.graphs import make_model, node
from support.programs import BUILD, DIGITS, cli, run_python, write

PATH = DIGITS / "digits.onnx"
START = """import gc, multiprocessing, os, signal, threading, numpy, tenon
feed = {"image": numpy.linspace(0, 1, 1024, dtype="f").reshape(16, 1, 8, 8)}
"""


def test_forked_workers_use_their_parents_session_while_its_threads_run():
    code = """session = tenon.InferenceSession(sys.argv[1], threads=2)
[expected] = session.run(None, feed)
def serve():
    while True:
        session.run(None, feed)
def work(_):
    own = tenon.InferenceSession(sys.argv[1], threads=2)
    return [each.run(None, feed)[0] for each in (session, own)]
threading.Thread(target=serve, daemon=True).start()
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as workers:
    numpy.testing.assert_array_equal(workers.map(work, range(4)), [[expected] * 2] * 4)"""
    run_python(START + code, PATH)


@pytest.mark.parametrize("backend", ["lazy", "opencl"])
def test_a_device_that_the_parent_started_is_refused_in_a_child(backend, tmp_path):
    if backend == "opencl":
        OPENCL.require_devices()
    x = {"x": np.ones(1, np.float32)}
    model = write(tmp_path / "model.onnx", make_model([node("Neg", "x")], x, shapes={"x": ["n"]}))
    code = """import warnings
warnings.filterwarnings("ignore", ".* is multi-threaded")  # Python's own, from 3.12
def start(backends=sys.argv[1]):
    return tenon.Session(tenon.Model(sys.argv[2], backends=backends, plugin_dir=sys.argv[3]))
def works(session, length=2):
    return session.run({"x": numpy.ones(length, "f")})[0].tolist() == [-1] * length
def holds_in_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(not check())
    return os.waitpid(child, 0)[1] == 0
def refuses():
    global session
    for attempt in (lambda: works(session), lambda: works(session, 3), start):
        try:
            attempt()
        except tenon.Error as error:
            print(error.status.name, error, flush=True)
    del session
    gc.collect()
    return works(start("cpu"))
assert holds_in_child(lambda: works(start()))
session = start()
assert works(session) and holds_in_child(refuses) and works(session)"""
    result = run_python(START + code, backend, model, BUILD / "test-plugins" / "probe")
    refusal = f'NO_BACKEND .*"{backend}" was started before this process was forked'
    assert len(re.findall(refusal, result.stdout.decode())) == 3
    assert result.stderr == b""


@pytest.mark.parametrize("pause", ["None", "time.sleep(0.001)"])
def test_a_process_ends_quietly_while_daemon_threads_are_called_back(pause):
    """Without a pause they meet the exit as they enter a callback, and with one inside it."""
    code = f"""import time
started = threading.Semaphore(0)
def called(*arguments):
    started.release()
    {pause}
def run():
    session = tenon.Session(tenon.Model(sys.argv[1], threads=2))
    session.set_callbacks(called, called)
    while True:
        session.run(feed)
def load():
    while True:
        tenon.Model(sys.argv[1], threads=1, tune="fast", log=called, progress=called)
for target in (run, run, run, load):
    threading.Thread(target=target, daemon=True).start()
for _ in range(200):
    started.acquire()"""
    assert run_python(START + code, PATH).stderr == b""


def test_the_library_outlasts_dlclose():
    code = """import ctypes, _ctypes, sys
def load():
    library = ctypes.CDLL(sys.argv[1])
    model = ctypes.c_void_p()
    assert library.tenon_model_load(sys.argv[2].encode(), None, ctypes.byref(model)) == 0
    _ctypes.dlclose(library._handle)
    return model
model = load()
assert "libtenon.so" in open("/proc/self/maps").read()
load()
ctypes.CDLL(sys.argv[1]).tenon_model_destroy(model)"""
    subprocess.run([sys.executable, "-c", code, tenon.library_path(), PATH], check=True)


UNFIT_FOR_A_GUEST = {
    "__cxa_guard_acquire": "a function's static hangs a forked child: use sdk::made_once",
    "__cxa_thread_atexit": "a thread_local with a destructor aborts when memory runs out",
    "basic_filebuf|fstream": "a stream's descriptor is not closed on exec: use read_file",
    "directory_iterator": "it terminates when memory runs out: use list_folder",
}


LIBRARIES = [BUILD / "lib" / "libtenon.so", *sorted((BUILD / "lib" / "tenon").glob("*.so"))]


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_the_libraries_import_nothing_unfit_for_a_guest(library):
    imported = cli("--dynamic", "--undefined-only", "--demangle", library, program="nm")
    assert "operator new" in imported.stdout
    found = [why for what, why in UNFIT_FOR_A_GUEST.items() if re.search(what, imported.stdout)]
    assert found == []
