"""`tenon explain`, `tenon bench` and `tenon diff`."""

import re

import numpy as np
import pytest

from support.decoders import Decoder
from support.graphs import make_graph, make_model, node, random
from support.programs import BUILD, DIGITS, cli, cli_error, cli_json, write

MODEL = DIGITS / "digits.onnx"
X = {"x": np.zeros((2, 3), np.float32)}
FAULTY = ["--plugin-dir", BUILD / "test-plugins" / "faulty", "--backends", "faulty"]
needs_faulty = pytest.mark.skipif(not FAULTY[1].exists(), reason="needs TENON_BUILD_TESTS")


def test_explain_gives_the_ports_and_who_runs_each_step():
    report = cli_json("explain", MODEL)
    assert report["inputs"] == [{"name": "image", "dtype": "float32", "shape": ["batch", 1, 8, 8]}]
    assert all({"name", "op", "backend", "format", "declined"} <= set(s) for s in report["steps"])
    assert [step["sources"] for step in report["steps"] if step["op"] == "Conv"] == [
        "Conv+Relu"
    ] * 2
    assert "reference" not in {step["backend"] for step in report["steps"]}
    assert "float32 [batch, 1, 8, 8]" in cli("explain", MODEL).stdout


def test_model_flags_reach_the_schedule():
    flags = ["--backends", "reference", "--strict", "--no-simplify", "--shape", "image=5x1x8x8"]
    steps = cli_json("explain", MODEL, *flags)["steps"]
    assert {step["backend"] for step in steps} == {"reference"}
    assert "Relu" in {step["sources"] for step in steps}
    assert steps[-1]["shape"] == "5x10"


@needs_faulty
def test_explain_gives_refusals_and_strict_makes_them_errors(tmp_path):
    path = write(tmp_path / "m.onnx", make_model([node("Softmax", "x", axis=0)], X))
    (step,) = cli_json("explain", path, *FAULTY)["steps"]
    assert any(
        each["backend"] == "faulty" and "last" in each["reason"] for each in step["declined"]
    )
    assert "faulty declined" in cli("explain", path, *FAULTY).stdout
    assert "last axis" in cli_error("explain", path, *FAULTY, "--strict")


def test_shape_arithmetic_is_listed_apart(tmp_path):
    nodes = [
        node("Shape", "x", "shape"),
        node("Mul", "shape shape", "squared"),
        node("ConstantOfShape", "squared", "zeros"),
        node("Softmax", "zeros"),
    ]
    path = write(tmp_path / "m.onnx", make_model(nodes, X, shapes={"x": ["n", 3]}))
    report = cli_json("explain", path)
    assert any("Mul" in step["sources"] for step in report["shape_steps"])
    assert not any("Mul" in step["sources"] for step in report["steps"])


def test_names_stay_text(tmp_path):
    name = 'a"];\n\x1b[2J\\ <é> &amp; ?'
    model = make_model([node("Softmax", "x", name=name)], X).replace(b"; ?", b"; \xff")
    path = write(tmp_path / "m.onnx", model)
    assert cli_json("explain", path)["steps"][0]["name"] == name.replace("?", "\ufffd")
    assert "\x1b" not in cli("explain", path).stdout
    first, *statements, last = cli("explain", path, "--dot").stdout.splitlines()
    assert (first, last) == ("digraph model {", "}")
    box = r'  n\d \[label="([^"\\]|\\.)*", shape=\w+\];'
    assert [s for s in statements if not re.fullmatch(box, s)] == ["  n0 -> n1;", "  n1 -> n2;"]


def test_bench_gives_its_figures():
    figures = cli_json("bench", MODEL, "--runs", 7, "--threads", 2)
    assert (figures["runs"], figures["threads"]) == (7, 2)
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p99_ms"]
    assert min(figures["load_ms"], figures["first_run_ms"], figures["peak_rss_mb"]) > 0


def test_bench_carries_a_state_from_run_to_run(tmp_path):
    inputs = dict.fromkeys(["x", "past"], np.zeros(3, np.float32))
    nodes = [node("Concat", "past x", "present", axis=0), node("Neg", "present")]
    model = write(
        tmp_path / "m.onnx", make_model(nodes, inputs, "y present", shapes={"past": ["n"]})
    )
    result = cli("bench", model, "--carry", "auto", "--runs", 3, "--profile")
    assert "cache" in result.stdout
    assert 'input "past"' not in result.stderr


def test_a_decoder_is_timed_and_explained_with_an_empty_cache(rng, tmp_path):
    model = write(tmp_path / "m.onnx", Decoder(rng, "concat").model)
    flags = ["--carry", "auto", "--shape", "x=1x5x64", "--shape", "mask=1x1x5x5"]
    assert cli_json("bench", model, *flags, "--runs", 3, "--profile")["runs"] == 3
    assert "do not fit" not in cli("explain", model, *flags).stderr


def test_explain_makes_no_plan_for_an_input_that_no_memory_holds(tmp_path):
    inputs = {name: np.ones((1, 1, 1, 1), np.float32) for name in "xw"}
    nodes = [node("Conv", "x w", auto_pad="SAME_UPPER")]
    model = make_model(nodes, inputs, shapes={"w": [1, 1, 2**20, 2**20]})
    notice = cli("explain", write(tmp_path / "m.onnx", model)).stderr
    assert "do not fit" in notice
    assert "max-memory" in notice


def test_the_profile_gives_time_share_and_rate_for_each_step():
    profile = cli_json("bench", MODEL, "--runs", 3, "--profile")["profile"]
    assert sum(step["share"] for step in profile) == pytest.approx(1)
    (classifier,) = (step for step in profile if step["op"] == "MatMul")
    assert classifier["gflops"] * classifier["ms"] * 1e6 == pytest.approx(2 * 256 * 10)
    assert "GFLOP/s" in cli("bench", MODEL, "--runs", 1, "--profile").stdout


@pytest.mark.parametrize(
    "against", [[], ["--against", "backends=cpu"], ["--against=simplify=false"]]
)
def test_diff_finds_nothing_in_a_sound_model(against):
    printed = cli("diff", MODEL, *against).stdout
    assert int(re.match(r"no difference in (\d+) values", printed)[1]) >= 4


@needs_faulty
def test_diff_names_the_first_step_that_differs(tmp_path):
    nodes = [
        node("Exp", "x", "a"),
        node("Softmax", "a", "b", name="first"),
        node("Softmax", "b", name="second"),
    ]
    path = write(tmp_path / "m.onnx", make_model(nodes, X))
    printed = cli("diff", path, *FAULTY, status=1).stdout
    assert printed.startswith('step "first" (Softmax on faulty') and "relative error" in printed
    cli("diff", path, *FAULTY, "--tolerance", 100)


def test_diff_names_the_first_step_that_gives_nan(tmp_path):
    nodes = [
        node("Softmax", "x", "a"),
        node("Neg", "a", "b"),
        node("Sqrt", "b", "root"),
        node("Softmax", "root", name="later"),
    ]
    printed = cli("diff", write(tmp_path / "m.onnx", make_model(nodes, X)), status=1).stdout
    assert '"root" is NaN in 6 of 6 elements, and the baseline has NaN too' in printed


def test_diff_ignores_values_that_lowerings_make(tmp_path, rng):
    inputs = {"x": random(rng, (5, 1, 3))}
    weights = {"w": random(rng, (1, 12, 3)), "r": random(rng, (1, 12, 4))}
    gru = node("GRU", "x w r", hidden_size=4, activations=["HardSigmoid", "Softsign"])
    cli("diff", write(tmp_path / "m.onnx", make_model([gru], inputs, constants=weights)))


def test_diff_pairs_the_trips_of_a_loop(tmp_path):
    carried = {"trip": np.int64(0), "go": np.bool_(True), "value": X["x"]}
    body = make_graph([node("Softmax", "value", "next")], carried, "go next")
    nodes = [node("Loop", ["trips", "", "x"], body=body)]
    path = write(tmp_path / "m.onnx", make_model(nodes, X, constants={"trips": np.int64(3)}))
    printed = cli("diff", path).stdout
    assert int(re.match(r"no difference in (\d+) values", printed)[1]) >= 4
