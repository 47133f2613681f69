"""`tenon verify` passes what is right and fails what is not."""

import json

import numpy as np
import pytest
from onnx import numpy_helper

from support.graphs import make_model, node
from support.programs import cli, write

X = np.array([1, 2, 100, np.inf, np.nan], np.float32)


def make_case(folder, given, expected, **data):
    """A model that returns its input, so that `given` is compared with `expected`."""
    write(folder / "model.onnx", make_model([node("Identity", "x")], {"x": given}))
    for name, array in (("input_0.pb", given), ("output_0.pb", expected)):
        write(folder / "test_data_set_0" / name, numpy_helper.from_array(array).SerializeToString())
    if data:
        (folder / "data.json").write_text(json.dumps(data))
    return folder


def changed(index, value):
    array = X.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("given", "expected", "data", "passes"),
    [
        (X, X, {"rtol": 0, "atol": 0}, True),
        (X, changed(2, 100.05), {}, True),
        (X, changed(2, 100.2), {}, False),
        (X, changed(2, 100.2), {"rtol": 0.01}, True),
        (X, changed(0, 1.4), {"atol": 0.5}, True),
        (X, changed(0, 9), {"max_mismatch": 0.2}, True),
        (X, changed(0, 9), {"max_mismatch": 0.19}, False),
        (X, changed(0, np.nan), {}, False),
        (X, changed(0, np.inf), {}, False),
        (X, changed(3, -np.inf), {}, False),
        (X, changed(4, 0), {}, False),
        (X, X[None], {}, False),
        (X, X.astype(np.float64), {}, False),
        (np.array([2**62]), np.array([2**62 + 1]), {}, False),
        (np.array([0, 255], np.uint8), np.array([2, 253], np.uint8), {"atol": 2}, True),
        (np.array([0], np.uint8), np.array([255], np.uint8), {"atol": 2}, False),
        (X, X, {"rtol": "loose"}, False),
    ],
)
def test_outputs_are_judged_by_the_cases_tolerances(given, expected, data, passes, tmp_path):
    result = cli("verify", make_case(tmp_path, given, expected, **data), status=int(not passes))
    assert result.stdout.splitlines()[-1] == f"{int(passes)} passed, {int(not passes)} failed"


def test_a_failure_names_the_element_and_flags_override_the_case(tmp_path):
    case = make_case(tmp_path, X, changed(1, 2.5), atol=0.1)
    assert "element 1 is 2, but 2.5 was expected" in cli("verify", case, status=1).stdout
    cli("verify", case, "--atol", 1)


def test_every_data_set_is_checked(tmp_path):
    wrong = make_case(tmp_path / "wrong", X, changed(0, 9))
    case = make_case(tmp_path / "case", X, X)
    (wrong / "test_data_set_0").rename(case / "test_data_set_1")
    assert "test_data_set_1" in cli("verify", case, status=1).stdout


def test_a_state_is_carried_through_the_data_sets_by_their_numbers(tmp_path):
    one = np.ones(1, np.float32)
    nodes = [node("Add", "x h0", "hn"), node("Neg", "hn")]
    write(tmp_path / "model.onnx", make_model(nodes, {"x": one, "h0": one}, "y hn"))
    for number in range(12):
        for name, array in (("input_0.pb", one), ("output_0.pb", -one - number)):
            serialised = numpy_helper.from_array(array).SerializeToString()
            write(tmp_path / f"test_data_set_{number}" / name, serialised)
    cli("verify", tmp_path, "--carry", "hn=h0")


def test_incomplete_cases_fail_and_the_rest_still_run(tmp_path):
    cases = tmp_path / "cases"
    for name in ("model.onnx", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"):
        (make_case(cases / ("no " + name.replace("/", " ")), X, X) / name).unlink()
    (make_case(cases / "no data", X, X) / "test_data_set_0").rename(cases / "no data" / "other")
    make_case(cases / "whole", X, X)
    (cases / ".git").mkdir()
    lines = cli("verify", tmp_path / "absent", cases, status=1).stdout.splitlines()
    assert lines[-2:] == [f"PASS {cases / 'whole'}", "1 passed, 5 failed"]
