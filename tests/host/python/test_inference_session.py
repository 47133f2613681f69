"""InferenceSession answers as ONNX Runtime does, and names what it lacks."""

import json
import queue
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import parser

import tenon
from support.endless import COUNTER, OPTIONS, trips
from support.graphs import assert_close, make_model, node, random
from support.probe import with_probe
from support.programs import DIGITS
from tenon._tensors import COMPUTED_DTYPES, NARROW_DTYPES

CPU = "CPUExecutionProvider"
PATH = DIGITS / "digits.onnx"
X = np.array([[1, -2, 3]], np.float32)
TWO = make_model([node("Neg", "x", "a"), node("Abs", "x", "b")], {"x": X}, "a b")


def both(source):
    return tenon.InferenceSession(source), onnxruntime.InferenceSession(source, providers=[CPU])


def ports(session):
    return [
        [(each.name, each.type, each.shape, str(each)) for each in listed]
        for listed in (session.get_inputs(), session.get_outputs())
    ]


@pytest.mark.parametrize("source", [PATH, str(PATH), PATH.read_bytes()], ids=type)
def test_one_program_runs_on_either_import(source, rng):
    image = random(rng, (5, 1, 8, 8))

    def program(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        options.inter_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        session = ort.InferenceSession(source, sess_options=options, providers=[CPU])
        feed = {session.get_inputs()[0].name: image}
        results = session.run([session.get_outputs()[0].name], feed, ort.RunOptions())
        threads = session.get_session_options().intra_op_num_threads
        assert CPU in ort.get_available_providers()
        facts = ports(session), session.get_providers(), session.get_provider_options(), threads
        return results, facts

    (results, facts), (expected, expected_facts) = program(tenon), program(onnxruntime)
    assert_close(results, expected)
    assert facts == expected_facts


@pytest.mark.parametrize("dtype", COMPUTED_DTYPES.values(), ids=str)
def test_type_strings(dtype):
    ours, theirs = both(make_model([node("Identity", "x")], {"x": X.astype(np.int8).astype(dtype)}))
    assert ports(ours) == ports(theirs)


@pytest.mark.parametrize("code", NARROW_DTYPES)
def test_type_strings_of_narrow_dtypes(code):
    model = make_model([node("Identity", "x")], {"x": np.ones(3, NARROW_DTYPES[code])}, opset=25)
    [port] = tenon.InferenceSession(model).get_inputs()
    assert port.type == f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"


@pytest.mark.parametrize(
    "graph",
    [
        "(float x) => (float y) { y = Neg (x) }",
        "(float[] x) => (float[] y) { y = Neg (x) }",
        "(float[n, ?, 0] x) => (float[n, ?, 0] y) { y = Neg (x) }",
        "(float[2, 3] x) => (float[rows, columns] y) { y = Transpose (x) }",
        "(float[n, 3] x) => (float[] y) { y = Transpose (x) }",
        "(float[n, 3] x) => (float[?, ?] y) { y = Neg (x) }",
        "(float[n, 3] x) => (int64[2, count] y) { y = NonZero (x) }",
        "(float[n, 6] x, int64[2] to) => (float[m, 3] y) { y = Reshape (x, to) }",
        "(float[n] x, int64[k] to) => (float[m, 3] y) { y = Reshape (x, to) }",
        "(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add (x, w) }",
    ],
)
def test_shapes(graph, tmp_path):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
    ours, theirs = both(model.SerializeToString())
    assert ports(ours) == ports(theirs)
    onnx.save(model, tmp_path / "m.onnx")
    tenon.convert(tmp_path / "m.onnx", tmp_path / "m.tenon")
    converted = tenon.InferenceSession(tmp_path / "m.tenon")
    assert (ports(converted), converted.get_modelmeta()) == (ports(ours), ours.get_modelmeta())


@pytest.mark.parametrize("is_described", [False, True])
def test_model_metadata(is_described):
    model = onnx.load_from_string(TWO)
    if is_described:
        model.producer_name, model.domain, model.model_version = "Zoë", "org.example", 7
        model.doc_string, model.graph.doc_string = "of the model", "of the graph"
        onnx.helper.set_model_props(model, {"labels": "cat,dog", "version": "mine"})
    ours, theirs = (session.get_modelmeta() for session in both(model.SerializeToString()))
    assert vars(ours) == {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}


@pytest.mark.parametrize("names", [None, [], ["b"], ["b", "a"], ("a",)])
@pytest.mark.parametrize("x", [X, X.tolist(), [[1, 2, 3]]])
def test_outputs_by_name_and_inputs_as_lists(names, x):
    ours, theirs = both(TWO)
    assert_close(ours.run(names, {"x": x}), theirs.run(names, {"x": x}))


@pytest.mark.parametrize(
    ("names", "feed", "kind", "cause"),
    [
        (None, {}, ValueError, r"\['x'\]"),
        ("a", {"x": X}, TypeError, "a list"),
        (["c"], {"x": X}, tenon.Error, 'no output "c"'),
        (None, {"x": X, "z": X}, tenon.Error, 'no input "z"'),
        (None, {"x": X.astype(np.float64)}, tenon.Error, "float64"),
        (None, {"x": X.T}, tenon.Error, "shape"),
    ],
)
def test_a_wrong_call_is_named_and_no_earlier_input_stands_in(names, feed, kind, cause):
    session = tenon.InferenceSession(TWO)
    session.run(None, {"x": X})
    with pytest.raises(kind, match=cause):
        session.run(names, feed)
    assert_close(session.run(["a"], {"x": X}), [-X])


def test_many_threads_run_at_once_and_keep_their_results(rng):
    ours, theirs = both(PATH)
    feeds = [{"image": random(rng, (1 + index % 7, 1, 8, 8))} for index in range(400)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda feed, session=ours: session.run(None, feed)[0], feeds))
    del ours
    assert_close(results, [theirs.run(None, feed)[0] for feed in feeds])


def test_a_session_holds_no_input_after_a_run():
    session = tenon.InferenceSession(TWO)
    x = X.copy()
    watcher = weakref.ref(x)
    session.run(None, {"x": x})
    del x
    assert watcher() is None


def test_terminate_stops_only_the_runs_with_those_options():
    session = tenon.InferenceSession(COUNTER, **OPTIONS)
    options = tenon.RunOptions()
    answers = queue.Queue()
    for tag in "ab":
        session.run_async(None, trips(), lambda *answer: answers.put(answer), tag, options)
    try:
        assert session.run(None, trips(3)) == [3]
    finally:
        threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    stopped = sorted(answers.get(timeout=60) for _ in "ab")
    assert [answer[:2] for answer in stopped] == [([], "a"), ([], "b")]
    assert all("cancel" in answer[2] for answer in stopped)
    with pytest.raises(tenon.Error, match="cancel"):
        session.run(None, trips(3), options)
    options.terminate = False
    session.run_async(None, trips(4), lambda *answer: answers.put(answer), "c", options)
    assert answers.get(timeout=60) == ([4], "c", "")


def test_options_reach_the_model(capsys):
    options = tenon.SessionOptions()
    options.intra_op_num_threads = 3
    chain = make_model([node("Neg", "x", "n"), node("Abs", "n")], {"x": X})
    fused = tenon.InferenceSession(chain, options).model
    options.graph_optimization_level = tenon.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = tenon.InferenceSession(chain, options).model
    assert (fused.thread_count, len(fused.steps()), len(plain.steps())) == (3, 1, 2)
    options.log_severity_level, options.logid = 0, "mine"
    tenon.InferenceSession(chain, options, **with_probe("lazy")).run(None, {"x": X})
    assert "[mine] " in capsys.readouterr().err


def test_the_default_log_level_serves_sessions_that_state_none(capsys):
    def is_logged(options):
        session = tenon.InferenceSession(TWO, options, **with_probe("lazy"))
        session.disable_fallback()
        session.run(None, {"x": X})
        del session
        return "[tenon] " in capsys.readouterr().err

    tenon.set_default_logger_severity(0)
    try:
        assert is_logged(None)
        assert not is_logged(tenon.SessionOptions(log_severity_level=3))
    finally:
        tenon.set_default_logger_severity(-1)
    assert not is_logged(None)


def test_the_available_providers_are_among_all():
    assert {CPU} <= set(tenon.get_available_providers()) <= set(tenon.get_all_providers())


def test_profiling_writes_a_chrome_trace(tmp_path):
    options = tenon.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    session = tenon.InferenceSession(make_model([node("Neg", "x")], {"x": X}), options)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: session.run(None, {"x": X}), range(6)))
    path = Path(session.end_profiling())
    assert path.parent == tmp_path
    assert [each["name"] for each in json.loads(path.read_text())["traceEvents"]].count("Neg") == 6
    assert session.end_profiling() == ""
    assert_close(session.run(None, {"x": X}), [-X])


def test_every_session_option_of_onnxruntime_is_there_with_its_default():
    ours, theirs = tenon.SessionOptions(), onnxruntime.SessionOptions()
    for name in dir(theirs):
        if name[0] != "_" and not callable(default := getattr(theirs, name)):
            assert getattr(ours, name) == getattr(default, "value", default), name


def test_an_option_that_tenon_lacks_is_named():
    options = tenon.SessionOptions()
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_free_dimension_override_by_name("batch", 4)
    with pytest.warns(UserWarning) as caught:
        session = tenon.InferenceSession(TWO, options, [(CPU, {"use_arena": 0})])
    names = ["enable_mem_pattern", "session.disable_prepacking", "batch=4", "use_arena"]
    for name, warning in zip(names, caught, strict=True):
        assert name in str(warning.message) and warning.filename == __file__
    with pytest.raises(AttributeError, match="intra_op_threads"):
        options.intra_op_threads = 2
    with pytest.raises(tenon.Error, match="register_custom_ops_library"):
        options.register_custom_ops_library("ops.so")
    with pytest.raises(tenon.Error, match="io_binding"):
        session.io_binding()
    with pytest.raises(tenon.Error, match="optimized_model_filepath"):
        tenon.InferenceSession(TWO, tenon.SessionOptions(optimized_model_filepath="out.onnx"))
    with pytest.raises(tenon.Error, match=r"disabled.optimizers"):
        tenon.InferenceSession(TWO, disabled_optimizers=["ConstantFolding"])


def test_providers_choose_backends_in_order():
    def backend_of_neg():
        return next(step.backend for step in session.model.steps() if "Neg" in step.sources)

    folders = with_probe()["plugin_dir"]
    with pytest.warns(UserWarning, match="TensorrtExecutionProvider is not available"):
        session = tenon.InferenceSession(
            TWO, providers=["TensorrtExecutionProvider", "lazy"], plugin_dir=folders
        )
    assert (session.get_providers(), backend_of_neg()) == (["lazy", CPU], "lazy")
    with pytest.raises(tenon.Error, match="CoreMLExecutionProvider is not available"):
        session.set_providers(["CoreMLExecutionProvider"])
    assert_close(session.run(["a"], {"x": X}), [-X])
    session.set_providers([CPU, "lazy"])
    assert (session.get_providers(), backend_of_neg()) == ([CPU], "cpu")


def test_device_id_chooses_the_device():
    provider = "OpenCLExecutionProvider"
    if provider not in tenon.get_available_providers():
        pytest.skip("there is no OpenCL device")
    session = tenon.InferenceSession(TWO, None, [provider], [{"device_id": 0}])
    assert {step.backend for step in session.model.steps()} == {"opencl"}
    with pytest.raises(tenon.Error, match="99"):
        tenon.InferenceSession(TWO, providers=[(provider, {"device_id": 99})])
