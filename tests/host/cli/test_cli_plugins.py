"""Plugins as a user meets them: none present, one dropped into a folder, and broken files."""

import os
import re
import shutil

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, make_model, node, run_tenon
from support.programs import DIGITS, EXAMPLES, PROGRAM, cli, cli_error, cli_json, write

X = np.array([[0.1, 0.9, 0.3], [2, -1, 0.2]], np.float32)
THRESHOLD = EXAMPLES / "libtenon_threshold.so"


@pytest.fixture
def bare(tmp_path):
    """A copy of the program and the library, with no plugin beside them."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").mkdir()
    for library in tenon.library_path().parent.glob("libtenon.so*"):
        shutil.copy(library, tmp_path / "lib", follow_symlinks=False)
    return shutil.copy(PROGRAM, tmp_path / "bin")


@pytest.fixture
def custom(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Threshold", "a", domain="com.example", level=0.25)]
    return write(tmp_path / "custom.onnx", make_model(nodes, {"x": X}))


def backend_names(report):
    return [backend["name"] for backend in report["backends"]]


def skipped_files(report):
    """The reason for each, less the bundled GPU backends for which this machine has no device."""
    return {
        entry["path"]: entry["reason"]
        for entry in report["skipped"]
        if not re.match('the backend "(cuda|opencl)" cannot start', entry["reason"])
    }


def test_the_bundled_backends_are_listed():
    report = cli_json("plugins")
    assert {"cpu", "reference"} <= set(backend_names(report))
    assert "threshold" not in backend_names(report)
    assert skipped_files(report) == {}
    for backend in report["backends"]:
        assert os.path.isfile(backend["path"]) and backend["kernels"] and "device" in backend
    assert backend_names(report) == [backend.name for backend in tenon.plugins().backends]
    assert "Softmax" in cli("plugins", "--kernels").stdout


def test_with_no_plugin_run_says_so_and_where_it_looked(bare, tmp_path):
    (tmp_path / "empty").mkdir()
    arguments = ["run", DIGITS / "digits.onnx", "--generate", "--plugin-dir", tmp_path / "empty"]
    message = cli_error(*arguments, program=bare)
    assert "no backend was found" in message
    assert str(tmp_path / "lib" / "tenon") in message and str(tmp_path / "empty") in message
    assert cli_json("plugins", program=bare)["backends"] == []


def test_a_plugin_dropped_into_a_folder_runs_its_op(custom, tmp_path):
    folder = tmp_path / "my plugins"
    folder.mkdir()
    np.save(tmp_path / "x.npy", X)
    arguments = ["run", custom, "--input", tmp_path / "x.npy", "--output", tmp_path]
    assert "Threshold" in cli_error(*arguments, "--plugin-dir", folder)

    shutil.copy(THRESHOLD, folder)
    cli(*arguments, "--plugin-dir", folder)
    assert_close([np.load(tmp_path / "output_0.npy")], [np.where(abs(X) > 0.25, abs(X), 0)])
    steps = cli_json("explain", custom, "--plugin-dir", folder)["steps"]
    assert (steps[-1]["op"], steps[-1]["backend"]) == ("com.example::Threshold", "threshold")


def test_plugins_come_from_the_environment_and_never_the_working_folder(custom):
    cli("run", custom, "--generate", env={**os.environ, "TENON_PLUGIN_PATH": str(EXAMPLES)})
    for path in ("", ":"):
        environment = {**os.environ, "TENON_PLUGIN_PATH": path}
        assert "Threshold" in cli_error("run", custom, "--generate", cwd=EXAMPLES, env=environment)


def test_the_plugin_in_c_gives_its_own_shapes():
    nodes = [node("RowSum", "x", domain="com.example")]
    model = make_model(nodes, {"x": X}, shapes={"x": None})
    for x in (X, X[0], X[:, :0]):
        expected = [np.asarray(x.sum(-1))]
        assert_close(run_tenon(model, {"x": x}, plugin_dir=EXAMPLES), expected)
    with pytest.raises(tenon.Error, match="at least one axis"):
        run_tenon(model, {"x": X[0, 0]}, plugin_dir=EXAMPLES)


def test_files_that_are_no_plugins_are_skipped_with_the_cause(tmp_path):
    whole = THRESHOLD.read_bytes()
    files = {
        "text": (b"This is not a library.\n" * 10, "ELF"),
        "half": (whole[: len(whole) // 2], "truncated"),
        "start": (whole[:100], "truncated"),
        "entryless": (whole.replace(b"tenon_plugin_entry", b"other_plugin_entry"), "plugin_entry"),
        "needy": (whole.replace(b"libstdc++.so.6", b"libabsent.so.6"), "libabsent"),
    }
    for name, (content, _) in files.items():
        write(tmp_path / f"libtenon_{name}.so", content)
    report = cli_json("plugins", "--plugin-dir", tmp_path)
    reasons = skipped_files(report)
    assert len(reasons) == len(files)
    for name, (_, cause) in files.items():
        assert cause in reasons[str(tmp_path / f"libtenon_{name}.so")]

    result = cli("run", DIGITS / "digits.onnx", "--generate", "--plugin-dir", tmp_path)
    assert "libtenon_half.so" in result.stderr


def test_of_two_backends_with_one_name_the_first_wins(tmp_path):
    first, second = (write(tmp_path / n / THRESHOLD.name, THRESHOLD.read_bytes()) for n in "ba")
    report = cli_json("plugins", "--plugin-dir", first.parent, "--plugin-dir", second.parent)
    paths = [backend["path"] for backend in report["backends"] if backend["name"] == "threshold"]
    assert paths == [str(first)]
    assert list(skipped_files(report)) == [str(second)]
