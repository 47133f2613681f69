"""`tenon check-plugin` finds each kind of flaw, and passes what has none."""

import shlex
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.graphs import make_model, node, run_onnxruntime
from support.programs import BUILD, CHECKOUT, EXAMPLES, cli, cli_json, write

FLAWED = BUILD / "test-plugins" / "flawed" / "libtenon_flawed.so"
THRESHOLD = EXAMPLES / "libtenon_threshold.so"
X = np.linspace(-1, 2, 15, dtype=np.float32).reshape(3, 5)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(library, *flags, status):
    """The rows of the report, but that of the symbols."""
    report = cli_json("check-plugin", library, "--no-timing", *flags, status=status)
    return [row for row in report["checks"] if row["check"] != "symbols"]


def make_case(folder, model, given, expected):
    write(folder / "model.onnx", model)
    for name, array in (("input_0.pb", given), ("output_0.pb", expected)):
        write(folder / "test_data_set_0" / name, numpy_helper.from_array(array).SerializeToString())
    return folder


def threshold_case(folder, expected):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, X.shape) for name in "xy")
    step = helper.make_node("Threshold", ["x"], ["y"], domain="com.example", level=1.0)
    model = helper.make_model(helper.make_graph([step], "case", [x], [y]))
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    model.opset_import[0].version = 21
    return make_case(folder, model.SerializeToString(), X, expected)


def build_plugin(folder, extra_source):
    source = (CHECKOUT / "sdk" / "examples" / "row_sum.c").read_text() + extra_source
    library = folder / "libtenon_row_sum.so"
    command = ["cc", "-shared", "-fPIC", f"-I{CHECKOUT}/sdk/include", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return library


@pytest.mark.parametrize(
    ("backend", "words"),
    [
        ("value", ["1 of", "elements differ"]),
        ("secret-half", ["elements differ"]),
        ("overrun", ["wrote past the end of output 0"]),
        ("underrun", ["wrote 4 bytes before the start of output 0"]),
        ("overread", ["no memory after the end of each buffer"]),
        ("unwritten", ["left 1 of", "output 0 unwritten"]),
        ("changed-input", ["changed input 0"]),
        ("scratch-overrun", ["wrote past the end of its scratch"]),
        ("stale-scratch", ["nan, but"]),
        ("exit", ["ended the process"]),
        ("in-place", ["elements differ", "in place"]),
        ("strides", ["with strided inputs"]),
        ("candidate", ['as the candidate "second"']),
        ("epilogue", ["elements differ"]),
        ("padding", ["padding lane 7 of output 0"]),
        ("race", ["while sessions ran at once"]),
        ("trusting-gather", ["must be refused"]),
        ("subgraph", ["elements differ"]),
        ("device-overrun", ["wrote past the end of output 0"]),
    ],
)
def test_a_flaw_is_found_and_its_saved_case_shows_it_again(backend, words):
    row = check(FLAWED, "--backend", backend, status=1)[-1]
    assert row["verdict"] == "failed"
    for word in words:
        assert word in row["reason"]
    _, _, library, *flags = shlex.split(row["replay"])
    (again,) = check(library, *flags, status=1)
    assert words[-1] in again["reason"]


def test_a_crash_and_a_hang_are_findings_and_the_rest_still_runs():
    backends = ["--backend=crash", "--backend=hang", "--backend=aloof"]
    crash, hang, aloof = check(FLAWED, *backends, "--count=1", "--timeout", 2, status=1)
    assert crash["reason"].startswith(("it crashed: Segmentation fault", "it ended the process"))
    assert crash["reason"].endswith("(in test_data_set_0)")
    assert hang["reason"] == "it hung: nothing happened for 2 s (in test_data_set_0)"
    assert aloof["verdict"] == "unchecked"


def test_a_saved_case_is_an_onnx_case_with_the_right_outputs(tmp_path):
    (row,) = check(FLAWED, "--backend", "value", "--output", "it's here", status=1)
    folder = tmp_path / row["saved"]
    assert folder.parent.name == "it's here"
    assert shlex.split(row["replay"])[-1] == row["saved"]
    graph = onnx.load(folder / "model.onnx").graph
    assert "Neg" in {node.op_type for node in graph.node}
    given, expected = (
        numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    (peer,) = run_onnxruntime((folder / "model.onnx").read_bytes(), {graph.input[0].name: given})
    np.testing.assert_array_equal(expected, peer)
    cli("verify", folder)
    cli("verify", folder, "--plugin", FLAWED, "--backends", "value", status=1)
    assert check(FLAWED, "--backend=value", "--replay", folder, "--in-process", status=1)
    (sound,) = check(FLAWED, "--backend=sound", "--kernel=Neg", "--replay", folder, status=0)
    assert sound["verdict"] == "passed"


def test_the_seed_decides_the_cases():
    reasons = [
        check(FLAWED, "--backend=secret-half", "--seed", seed, status=1)[0]["reason"]
        for seed in (1, 1, 2)
    ]
    assert reasons[0] == reasons[1] != reasons[2]


def test_sound_backends_pass_at_their_declared_precision():
    names = ["sound", "sound-blocks", "sound-gather", "sound-half", "sound-device"]
    rows = check(FLAWED, *(f"--backend={name}" for name in names), "--count=8", status=0)
    assert [row["verdict"] for row in rows] == ["passed"] * 6
    assert (rows[0]["cases"], rows[0]["covered"], rows[0]["candidates"]) == (9, ["in place"], 2)


def test_copies_that_forget_their_offset_are_found():
    (row,) = check(FLAWED, "--backend", "device-copy", status=1)
    assert row["check"] == "copies"
    assert "differs from what was uploaded" in row["reason"]


def test_a_backend_that_cannot_start_fails():
    (row,) = check(FLAWED, "--backend", "unplugged", status=1)
    assert "the board is unplugged" in row["reason"]


def test_a_kernel_that_no_case_reaches_is_not_passed():
    flags = ["--backend=aloof", "--count=1", "--require-all"]
    lines = cli("check-plugin", FLAWED, *flags, status=1).stdout.splitlines()
    assert lines[-3].split()[:3] == ["unchecked", "aloof", "Softmax"]
    assert "no case reached it" in lines[-2]
    assert "is not in the mood" in lines[-2]
    assert lines[-1] == "1 passed, 0 failed, 1 unchecked"


def test_a_custom_op_passes_only_with_its_authors_cases(tmp_path):
    (alone,) = check(THRESHOLD, "--count=4", status=0)
    assert (alone["verdict"], alone["cases"]) == ("unchecked", 5)
    threshold_case(tmp_path / "cases" / "right", np.where(X > 1, X, 0))
    rows = check(THRESHOLD, "--count=4", "--cases=cases", "--require-all", status=0)
    assert [(row["check"], row["cases"]) for row in rows] == [("kernel", 6), ("case", 1)]


def test_an_authors_case_that_fails_speaks_for_no_kernel(tmp_path):
    folder = threshold_case(tmp_path / "wrong", X)
    kernel, case = check(THRESHOLD, "--count=1", "--cases", folder, status=1)
    assert (kernel["verdict"], case["verdict"]) == ("unchecked", "failed")
    assert shlex.split(case["replay"])[-2:] == ["--replay", str(folder)]


def test_a_whole_model_is_guarded_and_one_that_misses_the_backend_is_not_passed(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Neg", "a", "b"), node("Transpose", "b")]
    make_case(tmp_path / "cases" / "hit", make_model(nodes, {"x": X}), X, -abs(X).T)
    make_case(tmp_path / "cases" / "miss", make_model([node("Abs", "x")], {"x": X}), X, abs(X))
    _, hit, miss = check(FLAWED, "--backend=underrun", "--cases=cases", status=1)
    assert "before the start of output 0" in hit["reason"]
    assert miss["verdict"] == "unchecked"


def test_the_table_gives_the_speed_beside_cpu():
    flags = ["check-plugin", FLAWED, "--backend=sound", "--count=1"]
    row = cli_json(*flags)["checks"][1]
    assert row["us"] > 0
    assert row["cpu_us"] > 0
    heading, _, line, _ = cli(*flags).stdout.splitlines()
    assert line[heading.index("speed") + len("speed") - 1] == "x"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int stray(void) { return 1; }", "it exports stray;"),
        ("int shared_counter = 1;", "it exports shared_counter;"),
        (
            "const char* tenon_version(void);\n"
            "__attribute__((constructor)) static void ask(void) { tenon_version(); }",
            "it needs tenon_version",
        ),
    ],
)
def test_stray_symbols_are_found(source, words, tmp_path):
    library = build_plugin(tmp_path, source)
    symbols = cli_json("check-plugin", library, "--count=1", status=1)["checks"][0]
    assert words in symbols["reason"]


def test_a_file_that_does_not_load_is_a_finding(tmp_path):
    crashing = (
        "#include <stdlib.h>\n__attribute__((constructor)) static void die(void) { abort(); }"
    )
    (row,) = check(build_plugin(tmp_path, crashing), status=1)
    assert (row["check"], row["reason"]) == ("loading", "it crashed: Aborted")
    (row,) = check(write(tmp_path / "notes.so", b"no library"), status=1)
    assert "no ELF header" in row["reason"]


@pytest.mark.parametrize("flag", ["--backend=absent", "--kernel=Absent", "--count=0", "--option=x"])
def test_wrong_calls(flag):
    cli("check-plugin", THRESHOLD, flag, status=2)


@pytest.mark.parametrize(("flag", "present"), [("--backend", "sound"), ("--kernel", "Neg")])
def test_a_wrong_name_among_right_ones_is_named(flag, present):
    flags = ["--backend=sound", flag, present, flag, "Absent"]
    assert '"Absent"' in cli("check-plugin", FLAWED, *flags, status=2).stderr
